/* Times each kernel where it stands in a whole run, with the caches and threads as they are there.
 */
#include "api/program.h"

#include "support/clock.h"

#include <stdlib.h>

typedef struct {
    tg_observer observer;
    double *ends; /* by step */
} stopwatch;

typedef struct {
    int runs;
    tg_kernel_profile *kernels;
} request;

static void note_end(tg_observer *self, int64_t step)
{
    ((stopwatch *)self)->ends[step] = tg_seconds();
}

/* Writes the time of each step to every `stride`-th element of `seconds`. */
static void time_run(const tg_program_call *call, stopwatch *watch, double *seconds, size_t stride)
{
    const tg_program *program = call->program;
    int step_count = tg_program_kernel_count(program);
    double start = tg_seconds();
    tg_program_execute(call, &watch->observer);
    for (int step = 0; step < step_count; step++) {
        double end = watch->ends[step];
        seconds[(size_t)step * stride] = end - start;
        start = end;
    }
}

static int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_doubles);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

static tg_kernel_profile describe_step(const tg_program_call *call, int step, double seconds)
{
    const tg_executable *executable = call->program->executable;
    const int64_t *symbols = call->frame->symbols;
    const tg_schedule *schedule = executable->driver.schedules[step];
    const tg_kernel_summary *summary = &call->program->summaries[step];
    return (tg_kernel_profile){
        .name = schedule->routine->name,
        .operations = summary->operations,
        .types = summary->types,
        .tasks = tg_executable_evaluate(executable, symbols, schedule->task_count),
        .seconds = seconds,
        .flops = (double)tg_executable_evaluate(executable, symbols, summary->flops),
        .bytes = (double)tg_executable_evaluate(executable, symbols, summary->bytes),
    };
}

static void profile(tg_arena *arena, const tg_program_call *call)
{
    const request *wanted = call->data;
    if (!call->program->summaries)
        tg_fail(TG_ERR_ARG, "the program was not compiled with the option `profile`");
    if (wanted->runs < 1 || !wanted->kernels)
        tg_fail(TG_ERR_ARG, "a profile needs at least one run and a list to fill");
    tg_program_accept_data(call);

    int step_count = tg_program_kernel_count(call->program);
    size_t runs = (size_t)wanted->runs;
    stopwatch watch = {{note_end}, TG_NEW(arena, double, step_count)};
    double *seconds = TG_NEW(arena, double, runs *(size_t)step_count);
    time_run(call, &watch, seconds, runs); /* warms up, and is overwritten */
    for (size_t run = 0; run < runs; run++)
        time_run(call, &watch, seconds + run, runs);
    for (int step = 0; step < step_count; step++)
        wanted->kernels[step] =
            describe_step(call, step, median(seconds + (size_t)step * runs, runs));
}

tg_status tg_program_profile(tg_program *program, const tg_buffer *inputs, const tg_buffer *outputs,
                             int runs, tg_kernel_profile *kernels, tg_error *error)
{
    request wanted = {runs, kernels};
    return tg_program_try((tg_program_call){program, inputs, outputs, &wanted}, profile, error);
}
