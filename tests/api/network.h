/* A small network, and ways to run it, for the tests of programs and objects. */
#ifndef TG_TESTS_API_NETWORK_H
#define TG_TESTS_API_NETWORK_H

#include "harness.h"
#include "tgraph/tgraph.h"

#include <math.h>
#include <stdlib.h>

enum { WIDTH = 72, MOST_ROWS = 300 };

static inline float *random_floats(int64_t count)
{
    float *values = malloc((size_t)(count + 1) * sizeof *values);
    ck_assert_ptr_nonnull(values);
    for (int64_t i = 0; i < count; i++)
        values[i] = (float)random_real(-0.25, 0.25);
    return values;
}

static inline tg_tensor *random_weights(tg_graph *g, int64_t rows, int64_t columns)
{
    float *values = random_floats(rows * columns);
    tg_tensor *weights = tg_constant(g, TG_F32, TG_SHAPE(rows, columns), values);
    free(values);
    return weights;
}

/* From x[rows, WIDTH] to y of the same shape. Each layer has steps that grow with the rows, and
 * small ones that need all of the step before, so a missing barrier changes the result. */
static inline tg_graph *new_network(int layers)
{
    tg_graph *g = tg_graph_new(NULL);
    tg_tensor *x = tg_input(g, "x", TG_F32, TG_SHAPE(tg_symbol(g, "rows"), WIDTH));
    for (int i = 0; i < layers; i++) {
        tg_tensor *hidden = tg_tanh(tg_matmul(x, random_weights(g, WIDTH, WIDTH)));
        tg_tensor *summary = tg_softmax(tg_sum(hidden, TG_AXES(0), TG_KEEP_AXES), -1);
        x = tg_add(hidden, tg_matmul(summary, random_weights(g, WIDTH, WIDTH)));
    }
    ck_assert_msg(!tg_output(g, "y", x), "%s", tg_graph_error(g));
    return g;
}

static inline tg_program *compile_or_fail(tg_graph *g, const tg_compile_options *options)
{
    tg_program *program = tg_compile(g, options);
    ck_assert_msg(program, "%s", tg_graph_error(g));
    return program;
}

static inline tg_buffer rows_of(float *data, int64_t rows)
{
    return (tg_buffer){data, TG_F32, TG_SHAPE(rows, WIDTH)};
}

typedef tg_status runner(tg_program *, const tg_buffer *, const tg_buffer *, tg_error *);

/* The caller frees the result. */
static inline float *network_output(runner *run, tg_program *program, float *x, int64_t rows)
{
    float *y = malloc((size_t)(rows * WIDTH + 1) * sizeof *y);
    ck_assert_ptr_nonnull(y);
    tg_buffer input = rows_of(x, rows), output = rows_of(y, rows);
    tg_error error;
    ck_assert_msg(!run(program, &input, &output, &error), "%s", error.message);
    return y;
}

/* NaN if either has one. */
static inline double largest_difference(const float *a, const float *b, int64_t count)
{
    double largest = 0;
    for (int64_t i = 0; i < count; i++) {
        double difference = fabs((double)a[i] - b[i]);
        largest = difference > largest || isnan(difference) ? difference : largest;
    }
    return largest;
}

/* A hook that runs its tasks one at a time, the last first, and counts its calls in `pool`. */
static inline void run_in_reverse(void *pool, int tasks, void (*task)(void *, int), void *data)
{
    ++*(int *)pool;
    while (tasks--)
        task(data, tasks);
}

#endif
