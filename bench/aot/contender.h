/* What main.c times: a model with fixed shapes and one output. */
#ifndef TG_BENCH_AOT_CONTENDER_H
#define TG_BENCH_AOT_CONTENDER_H

#include <stddef.h>

typedef struct {
    void *data;
    size_t size;
} tensor;

/* `tensors` holds the inputs, then the output. */
void prepare(const tensor *tensors, int count, int threads);
void run(void);

_Noreturn void fail(const char *cause);
void *allocate(size_t size);

#endif
