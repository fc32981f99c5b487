/* The parts of tgraph-run. Each fails the tool on an error. */
#ifndef TGRAPH_TOOLS_RUN_H
#define TGRAPH_TOOLS_RUN_H

#include "cli.h"

/* A program with a buffer for each of its inputs and outputs. */
typedef struct {
    tg_program *program;
    const tg_signature *signature;
    const tg_buffer *given;
    tg_buffer *inputs, *outputs; /* a state is in both, as a copy of the given one */
} session;

/* run.c */
void run_once(const session *run);
session first_run(tg_program *program, const tg_buffer *given);
void free_buffers(const session *run);

/* run_files.c */
tg_buffer read_array(const char *path);
void write_outputs(const session *run, const char *folder);

/* run_timing.c */
typedef struct {
    int64_t runs;
    double median_ms, least_ms;
} benchmark;

double now_ms(void);
benchmark run_benchmark(const session *run, double seconds);
void print_profile(const session *run);

/* run_check.c: the largest error of the outputs against the interpreter, if none is too large. */
double check_outputs(const session *run);

#endif
