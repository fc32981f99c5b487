/* The parts of tgraph-run. Each fails the tool on an error. */
#ifndef TGRAPH_TOOLS_RUN_H
#define TGRAPH_TOOLS_RUN_H

#include "cli.h"

/* A program with a buffer for each of its inputs and outputs. */
typedef struct {
    tg_program *program;
    const tg_signature *signature;
    tg_buffer *inputs, *outputs;
} session;

/* run.c */
void run_once(const session *run);

/* run_files.c */
tg_buffer read_array(const char *path);
void write_outputs(const session *run, const char *folder);

/* run_timing.c */
typedef struct {
    int64_t runs;
    double median_ms, least_ms;
} benchmark;

enum { MIN_RUNS = 5 };

double now_ms(void);
double time_run(const session *run); /* in milliseconds */
benchmark run_benchmark(const session *run, double seconds);

/* run_profile.c */
typedef struct {
    tg_kernel_profile *kernels; /* released with free() */
    int count, runs;
} profile;

profile take_profile(const session *run);
void print_profile(const profile *taken);
void write_trace(const profile *taken, const char *path);

#endif
