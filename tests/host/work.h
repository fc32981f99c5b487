/* What the host asks of the library in these tests. Nothing here uses Check, so any thread or
 * child may call it. */
#ifndef TG_TESTS_HOST_WORK_H
#define TG_TESTS_HOST_WORK_H

#include "harness.h"
#include "tgraph/tgraph.h"

#include <stdlib.h>

/* Enough for a run to use threads. */
enum { SIDE = 128 };

/* Ones again, by two kernels. */
static inline tg_tensor *normalized_square(tg_tensor *ones)
{
    return tg_div(tg_matmul(ones, ones), tg_sum(ones, TG_AXES(1), TG_KEEP_AXES));
}

static inline bool all_are_one(const float *values, int64_t count)
{
    for (int64_t i = 0; values && i < count; i++)
        if (values[i] != 1)
            return false;
    return values;
}

static inline float *new_ones(int64_t count)
{
    float *ones = malloc((size_t)count * sizeof *ones);
    for (int64_t i = 0; ones && i < count; i++)
        ones[i] = 1;
    return ones;
}

/* Builds, compiles, runs and frees a graph. Each `side` needs other code. */
static inline bool computes_lazily(int64_t side)
{
    tg_graph *g = tg_graph_new(NULL);
    float *ones = new_ones(side * side);
    tg_tensor *square = normalized_square(tg_from_data(g, TG_F32, TG_SHAPE(side, side), ones));
    bool is_right = all_are_one(tg_data(square), side * side);
    free(ones);
    tg_graph_free(g);
    return is_right;
}

static inline tg_program *new_squaring_program(void)
{
    tg_graph *g = tg_graph_new(NULL);
    tg_output(g, "y", normalized_square(tg_input(g, "x", TG_F32, TG_SHAPE(SIDE, SIDE))));
    return tg_graph_into_program(g, NULL, NULL);
}

static inline bool runs_right(tg_program *squaring)
{
    tg_buffer x = {new_ones(SIDE * SIDE), TG_F32, TG_SHAPE(SIDE, SIDE)}, y = {};
    bool is_right = !tg_program_produce(squaring, &x, &y, NULL) && all_are_one(y.data, SIDE * SIDE);
    free(x.data);
    free(y.data);
    return is_right;
}

#endif
