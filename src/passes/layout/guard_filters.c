/* Each tap of a learned filter has weights of about the filter's mean size on most channels,
 * none of them zero and no two alike. So a pixel with some energy gives every result that reads
 * it terms of some magnitude, which is what the guard of the tiles counts on. */
#include "passes/layout/guard.h"

#include <math.h>

/* A weight below this part of the mean counts 1 against its tap, and one that is zero or repeats
 * the next channel's counts 4. A filter may have fewer than half as many as it has weights, and so
 * may each tap, unless its channels are too few to tell. */
static const double NEGLIGIBLE = 0x1p-8, ARTIFICIAL = 4;

/* [taps, C, O] */
static const tg_node *flat_weights(const tg_convolution *c)
{
    tg_shape shape = TG_SHAPE(tg_expr_product(c->ir, &c->taps), c->inputs, c->outputs);
    return tg_ir_reshape(c->ir, tg_weights_by_tap(c), shape);
}

/* A task for each tap then reads whole rows, where one for some filters would read columns. */
static const tg_node *sum_of_channels(tg_ir *ir, const tg_node *x)
{
    return unfused(ir, tg_ir_reduce(ir, TG_OP_ADD, x, TG_AXES(1)));
}

static const tg_node *sum_of_taps(tg_ir *ir, const tg_node *x)
{
    return tg_ir_reduce(ir, TG_OP_ADD, x, TG_AXES(0));
}

const tg_node *tg_has_irregular_filter(const tg_convolution *c)
{
    tg_ir *ir = c->ir;
    const tg_node *weights = flat_weights(c);
    const tg_node *size = size_of(ir, weights);
    const tg_node *total = unfused(ir, sum_of_taps(ir, sum_of_channels(ir, size)));
    const tg_node *lost = lost_bits(ir, size, along(ir, total, size, TG_AXES(2)));
    const tg_node *is_exact = is_zero(ir, sum_of_taps(ir, sum_of_channels(ir, lost)));

    int64_t pairs = c->inputs - 1, count = tg_node_length(size, 0) * c->inputs;
    const tg_node *own = size_of(ir, tg_ir_narrow(ir, weights, 1, 0, pairs));
    const tg_node *next = size_of(ir, tg_ir_narrow(ir, weights, 1, 1, pairs));
    const tg_node *floor =
        along(ir, scaled(ir, total, NEGLIGIBLE / (double)count), own, TG_AXES(2));
    const tg_node *demerits =
        tg_ir_select(ir, either(ir, is_zero(ir, own), equal(ir, own, next)),
                     number(ir, own, ARTIFICIAL), tg_ir_cast(ir, less(ir, own, floor), TG_F32));
    const tg_node *by_tap = sum_of_channels(ir, demerits);
    double half = ((double)pairs - 0.5) / 2;
    const tg_node *is_lopsided =
        either(ir,
               not_at_most(ir, tg_ir_reduce(ir, TG_OP_MAXIMUM, by_tap, TG_AXES(0)),
                           number(ir, total, fmax(half, ARTIFICIAL - 1))),
               not_at_most(ir, mean_over(ir, by_tap, TG_AXES(0)), number(ir, total, half)));

    /* A filter of zeros gives zeros in either form. */
    const tg_node *is_live = not_at_most(ir, total, number(ir, total, 0));
    return reduced(ir, TG_OP_MAXIMUM, both(ir, is_live, either(ir, is_exact, is_lopsided)), 0, 1);
}

const tg_node *tg_channel_norms(const tg_convolution *c)
{
    return tg_ir_reduce(c->ir, TG_OP_ADD, size_of(c->ir, flat_weights(c)), TG_AXES(0, 2));
}
