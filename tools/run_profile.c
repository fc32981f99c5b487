/* tgraph-run's --profile and --trace. */
#include "run.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum { MOST_RUNS = 200, PROFILE_MS = 500 };

profile take_profile(const session *run)
{
    show_progress(NULL, "profiling", 0, 1);
    profile taken = {.count = tg_program_kernel_count(run->program)};
    taken.runs = (int)fmax(MIN_RUNS, fmin(PROFILE_MS / time_run(run), MOST_RUNS));
    taken.kernels = allocate((size_t)taken.count, sizeof *taken.kernels);
    tg_error error;
    if (tg_program_profile(run->program, run->inputs, run->outputs, taken.runs, taken.kernels,
                           &error))
        fail("%s", error.message);
    return taken;
}

void write_trace(const profile *taken, const char *path)
{
    tg_error error;
    if (tg_profile_save_trace(taken->kernels, taken->count, path, &error))
        fail("%s", error.message);
}

static double ratio(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}

static double least_seconds(const tg_kernel_profile *kernel)
{
    return fmax(kernel->arithmetic_seconds, kernel->memory_seconds);
}

static void print_figures(const tg_kernel_profile *kernel, double total_seconds, double least)
{
    printf("%10.4f %5.1f%% %8.1f %7.1f %4.0f%%", kernel->seconds * 1e3,
           100 * ratio(kernel->seconds, total_seconds), ratio(kernel->flops, kernel->seconds) / 1e9,
           ratio(kernel->bytes, kernel->seconds) / 1e9, 100 * ratio(least, kernel->seconds));
}

void print_profile(const profile *taken)
{
    const tg_kernel_profile *kernels = taken->kernels, *end = kernels + taken->count;
    tg_kernel_profile total = {};
    double least = 0;
    for (const tg_kernel_profile *kernel = kernels; kernel < end; kernel++) {
        total.seconds += kernel->seconds;
        total.flops += kernel->flops;
        total.bytes += kernel->bytes;
        least += least_seconds(kernel);
    }
    printf("%10s %6s %8s %7s %12s %6s  %-10s %s\n", "ms", "share", "GFLOP/s", "GB/s",
           "of the limit", "tasks", "kernel", "operations: types");
    for (const tg_kernel_profile *kernel = kernels; kernel < end; kernel++) {
        print_figures(kernel, total.seconds, least_seconds(kernel));
        printf(" %-6s %6" PRId64 "  %-10s %s: %s\n",
               kernel->arithmetic_seconds > kernel->memory_seconds ? "FMA" : "memory",
               kernel->tasks, kernel->name, kernel->operations, kernel->types);
    }
    print_figures(&total, total.seconds, least);
    printf("%16stotal, each the median of %d runs\n", "", taken->runs);
}
