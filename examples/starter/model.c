/* Runs the same layer from an object file, on the small pool of libtgraph-runtime. */
#include "dense.h"

#include <stdio.h>
#include <stdlib.h>
#include <tgraph/threads.h>

int main(void)
{
    float y[2];
    const dense_args args = {.batch = 1, .x = (float[]){1, 2}, .y = y};
    tg_threads *threads = tg_threads_new(0);
    if (!threads)
        return 1;
    void *workspace = aligned_alloc(64, dense_workspace_bytes(&args, threads->count));
    int code = dense_run(&args, workspace, threads);
    if (code)
        fprintf(stderr, "%s\n", dense_error(code));
    else
        printf("%g %g from an object file\n", y[0], y[1]);
    free(workspace);
    tg_threads_free(threads);
    return code != 0;
}
