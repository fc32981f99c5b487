/* What main.c times: a model with fixed shapes and one output. */
#ifndef TG_BENCH_NATIVE_CONTENDER_H
#define TG_BENCH_NATIVE_CONTENDER_H

#include <stddef.h>

typedef struct {
    void *data;
    size_t size;
} tensor;

/* `model` is the path of its ONNX file. `tensors` holds the inputs, then the output. */
void prepare(const char *model, const tensor *tensors, int count, int threads);
void run(void);

_Noreturn void fail(const char *cause);
void *allocate(size_t size);

#endif
