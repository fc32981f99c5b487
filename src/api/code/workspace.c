#include "api/code/workspace.h"

#include <stdlib.h>

enum {
    FAIR_SHARE = 4,        /* a run that needs this many times less leaves a workspace idle */
    ALWAYS_KEPT = 1 << 20, /* bytes */
};

static void empty(tg_workspace *workspace)
{
    tg_blob *old = workspace->blob;
    workspace->blob = NULL; /* first, or a child forked in between would free it again */
    tg_blob_release(old);
}

void tg_workspace_age(tg_workspace *workspace)
{
    for (tg_workspace *stage = workspace; stage; stage = stage->next)
        if (stage->blob && stage->blob->size > ALWAYS_KEPT &&
            stage->idle_runs++ >= TG_WORKSPACE_PATIENCE)
            empty(stage);
}

void *tg_workspace_reserve(tg_workspace *workspace, size_t bytes)
{
    if (!workspace->blob || workspace->blob->size < bytes) {
        /* Doubling keeps a length that grows by one each run from allocating each run. */
        size_t doubled = workspace->blob ? 2 * workspace->blob->size : 0;
        empty(workspace);
        workspace->blob = tg_blob_new(bytes > doubled ? bytes : doubled);
    }
    if (bytes >= workspace->blob->size / FAIR_SHARE)
        workspace->idle_runs = 0;
    return workspace->blob->bytes;
}

tg_workspace *tg_workspace_next(tg_workspace *workspace)
{
    if (!workspace->next)
        workspace->next = calloc(1, sizeof *workspace);
    if (!workspace->next)
        tg_fail(TG_ERR_MEMORY, "out of memory");
    return workspace->next;
}

void tg_workspace_free(tg_workspace *workspace)
{
    tg_workspace first = *workspace;
    *workspace = (tg_workspace){};
    tg_blob_release(first.blob);
    for (tg_workspace *later = first.next, *next; later; later = next) {
        next = later->next;
        tg_blob_release(later->blob);
        free(later);
    }
}
