/* Each tap of a learned filter has weights of about the filter's mean size on most channels,
 * none of them zero and no two alike. So a pixel with some energy gives every result that reads
 * it terms of some magnitude, which is what the guard of the tiles counts on. */
#include "passes/layout/guard_formulas.h"

#include <float.h>
#include <math.h>

/* A weight below this part of the mean counts 1 against its tap, and one that is zero or repeats
 * the next channel's counts 4. A filter may have fewer than half as many as it has weights, and so
 * may each tap, unless its channels are too few to tell. */
static const double NEGLIGIBLE = 0x1p-8, ARTIFICIAL = 4;

/* A filter may have this many zeros by chance. Weights that are each more than a DOMINANT part of
 * its total may make up half of it. */
static const double MOST_ZEROS = 2, DOMINANT = 0.125;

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

/* All that follow give a value for each filter, from the magnitudes `size` and their `total`. */

static const tg_node *sum_of_filter(tg_ir *ir, const tg_node *x)
{
    return sum_of_taps(ir, sum_of_channels(ir, x));
}

/* Integers below 2^23 count whatever their total, since a sum of a few of them is exact. */
static const tg_node *sums_exactly(tg_ir *ir, const tg_node *size, const tg_node *total)
{
    total = minimum(ir, total, number(ir, total, 1 / FLT_EPSILON));
    return is_zero(ir, sum_of_filter(ir, lost_bits(ir, size, along(ir, total, size, TG_AXES(2)))));
}

static const tg_node *is_lopsided(const tg_convolution *c, const tg_node *weights,
                                  const tg_node *total)
{
    tg_ir *ir = c->ir;
    int64_t pairs = c->inputs - 1, count = tg_node_length(weights, 0) * c->inputs;
    const tg_node *own = size_of(ir, tg_ir_narrow(ir, weights, 1, 0, pairs));
    const tg_node *next = size_of(ir, tg_ir_narrow(ir, weights, 1, 1, pairs));
    const tg_node *floor =
        along(ir, scaled(ir, total, NEGLIGIBLE / (double)count), own, TG_AXES(2));
    const tg_node *demerits =
        tg_ir_select(ir, either(ir, is_zero(ir, own), equal(ir, own, next)),
                     number(ir, own, ARTIFICIAL), tg_ir_cast(ir, less(ir, own, floor), TG_F32));
    const tg_node *by_tap = sum_of_channels(ir, demerits);
    double half = ((double)pairs - 0.5) / 2;
    return either(ir,
                  not_at_most(ir, tg_ir_reduce(ir, TG_OP_MAXIMUM, by_tap, TG_AXES(0)),
                              number(ir, total, fmax(half, ARTIFICIAL - 1))),
                  not_at_most(ir, mean_over(ir, by_tap, TG_AXES(0)), number(ir, total, half)));
}

/* Each zero on a channel that other filters read is a step towards 1, and so is each dominant
 * weight, by its part of the total. */
static const tg_node *has_gaps_or_spikes(const tg_convolution *c, const tg_node *size,
                                         const tg_node *total)
{
    tg_ir *ir = c->ir;
    const tg_node *norms = tg_channel_norms(c), *zero = number(ir, norms, 0);
    const tg_node *gap =
        tg_ir_select(ir, less(ir, zero, norms), number(ir, norms, 1.0 / MOST_ZEROS), zero);
    const tg_node *part =
        times(ir, size, along(ir, unfused(ir, reciprocal(ir, total)), size, TG_AXES(2)));
    const tg_node *spike = tg_ir_select(ir, less(ir, number(ir, part, DOMINANT), part),
                                        scaled(ir, part, 2), number(ir, part, 0));
    const tg_node *steps =
        tg_ir_select(ir, is_zero(ir, size), along(ir, unfused(ir, gap), size, TG_AXES(1)), spike);
    return not_at_most(ir, sum_of_filter(ir, steps), number(ir, total, 1));
}

const tg_node *tg_has_irregular_filter(const tg_convolution *c)
{
    tg_ir *ir = c->ir;
    const tg_node *weights = flat_weights(c), *size = size_of(ir, weights);
    const tg_node *total = unfused(ir, sum_of_filter(ir, size));
    const tg_node *is_irregular =
        either(ir, either(ir, sums_exactly(ir, size, total), is_lopsided(c, weights, total)),
               has_gaps_or_spikes(c, size, total));
    /* A filter of zeros gives zeros in either form. */
    const tg_node *is_live = not_at_most(ir, total, number(ir, total, 0));
    return reduced(ir, TG_OP_MAXIMUM, both(ir, is_live, is_irregular), 0, 1);
}

const tg_node *tg_channel_norms(const tg_convolution *c)
{
    return tg_ir_reduce(c->ir, TG_OP_ADD, size_of(c->ir, flat_weights(c)), TG_AXES(0, 2));
}
