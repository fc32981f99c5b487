/* usage: limits THREADS
 * Prints, as JSON, the peak of multiply-adds on f32 and the speed of reading memory. */
#include "api/program/machine_limits.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static void print_limits(tg_arena *arena, void *threads)
{
    tg_machine *machine = tg_machine_new(arena, threads);
    double bandwidth = tg_peak_bandwidth(machine, INFINITY);
    printf("{\"gflops\": %.1f, \"memory_gbs\": %.1f}\n", tg_peak_flops(machine) / 1e9,
           bandwidth / 1e9);
}

int main(int argc, char **argv)
{
    tg_threads *threads = argc == 2 ? tg_threads_new((int)strtol(argv[1], NULL, 10)) : NULL;
    tg_error error = {TG_ERR_ARG, "usage: limits THREADS"};
    bool failed = !threads || tg_try_in_arena(&error, print_limits, threads);
    if (failed)
        fprintf(stderr, "%s\n", error.message);
    tg_threads_free(threads);
    return failed;
}
