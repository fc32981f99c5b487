/* tgraph-run's --bench and --profile. */
#include "run.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { MIN_RUNS = 5, MAX_SAMPLES = 1 << 20, MAX_PROFILE_RUNS = 200, PROFILE_MS = 500 };

double now_ms(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec * 1e-6;
}

static double time_run(const session *run)
{
    double start = now_ms();
    run_once(run);
    return now_ms() - start;
}

static int compare_times(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

/* The median is of the latest MAX_SAMPLES runs, so that a long benchmark takes no more memory. */
benchmark run_benchmark(const session *run, double seconds)
{
    double *samples = allocate(MAX_SAMPLES, sizeof *samples);
    int64_t runs = 0;
    for (double end = now_ms() + seconds * 1e3; runs < MIN_RUNS || now_ms() < end; runs++)
        samples[runs % MAX_SAMPLES] = time_run(run);

    size_t count = runs < MAX_SAMPLES ? (size_t)runs : MAX_SAMPLES;
    qsort(samples, count, sizeof *samples, compare_times);
    benchmark result = {runs, samples[count / 2], samples[0]};
    free(samples);
    return result;
}

static void print_figures(const tg_kernel_profile *kernel, double total_seconds)
{
    double nanoseconds = fmax(kernel->seconds * 1e9, 1);
    printf("%10.4f %5.1f%% %8.1f %7.1f", kernel->seconds * 1e3,
           100 * kernel->seconds / fmax(total_seconds, 1e-9), kernel->flops / nanoseconds,
           kernel->bytes / nanoseconds);
}

void print_profile(const session *run)
{
    int count = tg_program_kernel_count(run->program);
    int runs = (int)fmax(MIN_RUNS, fmin(PROFILE_MS / time_run(run), MAX_PROFILE_RUNS));
    tg_kernel_profile *kernels = allocate((size_t)count, sizeof *kernels);
    tg_error error;
    if (tg_program_profile(run->program, run->inputs, run->outputs, runs, kernels, &error) != TG_OK)
        fail("%s", error.message);

    tg_kernel_profile total = {0};
    for (int i = 0; i < count; i++) {
        total.seconds += kernels[i].seconds;
        total.flops += kernels[i].flops;
        total.bytes += kernels[i].bytes;
    }
    printf("%10s %6s %8s %7s %6s  %-10s %s\n", "ms", "share", "GFLOP/s", "GB/s", "tasks", "kernel",
           "operations: types");
    for (const tg_kernel_profile *kernel = kernels; kernel < kernels + count; kernel++) {
        print_figures(kernel, total.seconds);
        printf(" %6" PRId64 "  %-10s %s: %s\n", kernel->tasks, kernel->name, kernel->operations,
               kernel->types);
    }
    print_figures(&total, total.seconds);
    printf("%9stotal, each the median of %d runs\n", "", runs);
    free(kernels);
}
