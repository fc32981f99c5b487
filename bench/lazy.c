/* The cost of a lazy expression of ten small operations: built, found in the cache, run and read.
 * Prints it as JSON. */
#include "support/clock.h"
#include "support/median.h"
#include "tgraph/tgraph.h"

#include <math.h>
#include <stdio.h>

enum { LENGTH = 16, BATCHES = 301, RUNS_IN_BATCH = 500 };

static void evaluate(tg_tensor *x, tg_tensor *y, float result[LENGTH])
{
    tg_graph *g = tg_graph_of(x);
    tg_scope_begin(g);
    tg_tensor *length = tg_sqrt(tg_add(tg_mul(x, x), tg_mul(y, y)));
    tg_tensor *gap = tg_abs(tg_sub(x, y));
    tg_tensor *z = tg_tanh(tg_neg(tg_div(gap, tg_add(length, y))));
    tg_read(z, result, LENGTH * sizeof *result);
    tg_scope_end(g);
}

int main(void)
{
    float xs[LENGTH], ys[LENGTH], zs[LENGTH] = {};
    for (int i = 0; i < LENGTH; i++) {
        xs[i] = (float)i - 5;
        ys[i] = (float)i / 4 + 1;
    }
    tg_graph *g = tg_graph_new(NULL);
    tg_tensor *x = tg_from_data(g, TG_F32, TG_SHAPE(LENGTH), xs);
    tg_tensor *y = tg_from_data(g, TG_F32, TG_SHAPE(LENGTH), ys);

    double seconds[BATCHES];
    for (int batch = 0; batch < BATCHES; batch++) {
        double start = tg_seconds();
        for (int run = 0; run < RUNS_IN_BATCH; run++)
            evaluate(x, y, zs);
        seconds[batch] = (tg_seconds() - start) / RUNS_IN_BATCH;
    }

    const char *failure = tg_graph_error(g);
    for (int i = 0; i < LENGTH && !failure; i++)
        if (!(fabsf(zs[i] + tanhf(fabsf(xs[i] - ys[i]) / (hypotf(xs[i], ys[i]) + ys[i]))) < 1e-6F))
            failure = "the result is wrong";
    if (failure)
        fprintf(stderr, "%s\n", failure);
    else
        printf("{\"median_ms\": %g}\n", tg_median(seconds, BATCHES) * 1e3);
    tg_graph_free(g);
    return failure != NULL;
}
