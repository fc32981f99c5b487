/* A profile in Chrome's trace event format: one complete event for each kernel, in microseconds. */
#include "tgraph/program.h"

#include "formats/json.h"
#include "support/file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Perfetto drops an event that overlaps another, as rounding to nanoseconds could make it do. */
static const double GAP = 0.002;

typedef struct {
    const tg_kernel_profile *kernels;
    int count;
    const char *path;
} request;

static json_t *event_of(tg_arena *arena, const tg_kernel_profile *kernel, double start)
{
    const char *name = tg_format(arena, "%s: %s", kernel->name, kernel->operations);
    json_error_t fault;
    errno = 0;
    json_t *event = json_pack_ex(
        &fault, 0, "{s:s, s:s, s:i, s:i, s:f, s:f, s:{s:s, s:I, s:f, s:f, s:f, s:f}}", "name", name,
        "ph", "X", "pid", 1, "tid", 1, "ts", start, "dur", kernel->seconds * 1e6, "args", "types",
        kernel->types, "tasks", (json_int_t)kernel->tasks, "flops", kernel->flops, "bytes",
        kernel->bytes, "arithmetic_us", kernel->arithmetic_seconds * 1e6, "memory_us",
        kernel->memory_seconds * 1e6);
    if (!event)
        tg_fail(errno == ENOMEM ? TG_ERR_MEMORY : TG_ERR_ARG, "cannot trace %s: %s", kernel->name,
                fault.text);
    return event;
}

static void save_trace(tg_arena *arena, void *data)
{
    const request *job = data;
    if (!job->path || job->count < 0 || (job->count && !job->kernels))
        tg_fail(TG_ERR_ARG, "a trace needs a path and a list of kernels");
    json_t *events = tg_json_defer(arena, json_array());
    double start = 0;
    for (int i = 0; i < job->count; i++) {
        if (json_array_append_new(events, event_of(arena, &job->kernels[i], start)))
            tg_fail(TG_ERR_MEMORY, "out of memory");
        start += job->kernels[i].seconds * 1e6 + GAP;
    }
    char *text = json_dumps(tg_json_defer(arena, json_pack("{s:O}", "traceEvents", events)), 0);
    if (!text)
        tg_fail(TG_ERR_MEMORY, "out of memory");
    tg_arena_defer(arena, free, text);
    tg_file_write(arena, job->path, &(tg_bytes){text, strlen(text)}, 1);
}

tg_status tg_profile_save_trace(const tg_kernel_profile *kernels, int count, const char *path,
                                tg_error *error)
{
    return tg_try_in_arena(error, save_trace, &(request){kernels, count, path});
}
