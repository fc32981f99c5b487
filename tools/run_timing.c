/* tgraph-run's --bench. */
#include "run.h"

#include <stdlib.h>
#include <time.h>

enum { MAX_SAMPLES = 1 << 20, PARTS = 100 };

double now_ms(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec * 1e-6;
}

double time_run(const session *run)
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
    double start = now_ms();
    for (int part = 0; part < PARTS; part++) {
        show_progress(NULL, "timing", part, PARTS);
        while (runs < MIN_RUNS || now_ms() < start + seconds * 1e3 * (part + 1) / PARTS)
            samples[runs++ % MAX_SAMPLES] = time_run(run);
    }

    size_t count = runs < MAX_SAMPLES ? (size_t)runs : MAX_SAMPLES;
    qsort(samples, count, sizeof *samples, compare_times);
    benchmark result = {runs, samples[count / 2], samples[0]};
    free(samples);
    return result;
}
