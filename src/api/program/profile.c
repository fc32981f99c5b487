/* Times each kernel where it stands in a whole run, with the caches and threads as they are there.
 */
#include "api/program/program.h"

#include "api/program/machine_limits.h"
#include "support/clock.h"
#include "support/median.h"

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

static double amount_of(const tg_program_call *call, tg_dim amount)
{
    return (double)tg_executable_evaluate(call->program->executable, call->frame->symbols, amount);
}

static tg_kernel_profile describe_step(const tg_program_call *call, int step, double seconds)
{
    const tg_executable *executable = call->program->executable;
    const int64_t *symbols = call->frame->symbols;
    const tg_schedule *schedule = executable->driver->schedules[step];
    const tg_kernel_summary *summary = &call->program->summaries[step];
    return (tg_kernel_profile){
        .name = schedule->routine->name,
        .operations = summary->operations,
        .types = summary->types,
        .tasks = tg_executable_evaluate(executable, symbols, schedule->task_count),
        .seconds = seconds,
        .flops = amount_of(call, summary->flops),
        .bytes = amount_of(call, summary->bytes),
    };
}

/* A weight was last read a whole run ago, so all the weights compete for the caches. Other operands
 * are taken to be fresh from the kernel before. */
static void add_limits(tg_arena *arena, const tg_program_call *call, tg_kernel_profile *kernels)
{
    const tg_kernel_summary *summaries = call->program->summaries;
    int step_count = tg_program_kernel_count(call->program);
    double all_weights = 0;
    for (int step = 0; step < step_count; step++)
        all_weights += amount_of(call, summaries[step].weight_bytes);

    tg_machine *machine = tg_machine_new(arena, &call->program->threads);
    double peak = tg_peak_flops(machine);
    for (int step = 0; step < step_count; step++) {
        tg_kernel_profile *kernel = &kernels[step];
        double weights = amount_of(call, summaries[step].weight_bytes);
        double others = kernel->bytes - weights;
        kernel->arithmetic_seconds =
            (kernel->flops + amount_of(call, summaries[step].wide_flops)) / peak;
        kernel->memory_seconds = weights / tg_peak_bandwidth(machine, all_weights) +
                                 others / tg_peak_bandwidth(machine, others);
    }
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
            describe_step(call, step, tg_median(seconds + (size_t)step * runs, runs));
    add_limits(arena, call, wanted->kernels);
}

tg_status tg_program_profile(tg_program *program, const tg_buffer *inputs, const tg_buffer *outputs,
                             int runs, tg_kernel_profile *kernels, tg_error *error)
{
    request wanted = {runs, kernels};
    return tg_program_try((tg_program_call){program, inputs, outputs, &wanted}, profile, error);
}
