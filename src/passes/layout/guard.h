/* The guards that keep Winograd's form to the numerical contract. Its transforms add up the pixels
 * of a whole tile and the taps of a whole filter, so a result errs in proportion to those, and not
 * to its own terms. Each guard gives a bool that is true where the two may differ by much, or where
 * a sum could be exact, and there the direct form is taken. */
#ifndef TG_PASSES_LAYOUT_GUARD_H
#define TG_PASSES_LAYOUT_GUARD_H

#include "ir/formulas.h"
#include "passes/layout/conv.h"

/* guard_filters.c: one bool, which is true unless the weights look learned. */
const tg_node *tg_has_irregular_filter(const tg_convolution *c);

/* [C]: the sum of the magnitudes of each input channel's weights. */
const tg_node *tg_channel_norms(const tg_convolution *c);

/* By spatial axis. With 3 taps and 6 points, a tile has 4 results and reaches 6 pixels. */
typedef struct {
    tg_ints results;
    tg_ints reach; /* in steps of the dilation */
} tg_winograd_tiles;

/* guard_tiles.c: [N, tiles...], true where a window may have little of its tile's energy.
 * Irregular weights make it true everywhere, unless they are known. */
const tg_node *tg_uneven_tiles(const tg_convolution *c, const tg_winograd_tiles *tiles);

/* guard_gradient.c: one bool for the gradient of the weights, which is true unless each element is
 * seen to have terms of the usual size. NULL if looking would cost what Winograd saves. The
 * `windows` of x are [N, out..., taps..., C], and the cotangent is [N, out..., O]. */
const tg_node *tg_has_sparse_weight_gradient(const tg_convolution *c, const tg_node *windows,
                                             const tg_node *cotangent);

/* The words that the guards are written in. */

static inline const tg_node *size_of(tg_ir *ir, const tg_node *x)
{
    return tg_ir_unary(ir, TG_OP_ABS, x);
}

static inline const tg_node *either(tg_ir *ir, const tg_node *a, const tg_node *b)
{
    return tg_ir_binary(ir, TG_OP_OR, a, b);
}

/* True for a NaN too. */
static inline const tg_node *not_at_most(tg_ir *ir, const tg_node *a, const tg_node *b)
{
    return tg_ir_unary(ir, TG_OP_NOT, tg_ir_binary(ir, TG_OP_LE, a, b));
}

static inline const tg_node *is_zero(tg_ir *ir, const tg_node *x)
{
    return equal(ir, x, number(ir, x, 0));
}

static inline const tg_node *reduced(tg_ir *ir, tg_op combine, const tg_node *x, int first, int end)
{
    return tg_reduce_in_parts(ir, tg_ir_reduce(ir, combine, x, tg_ints_span(first, end)));
}

static inline const tg_node *compact(tg_ir *ir, const tg_node *x)
{
    return tg_ir_node(ir, TG_OP_BUFFER, &(tg_buffer_attrs){.compact = true}, &x, 1);
}

static inline const tg_node *unfused(tg_ir *ir, const tg_node *x)
{
    return tg_ir_node(ir, TG_OP_BUFFER, &(tg_buffer_attrs){.unfused = true}, &x, 1);
}

/* The bits of `size` that adding it to `total` loses. If no term of a sum has any, as with small
 * integers, that sum is exact in any order. */
static inline const tg_node *lost_bits(tg_ir *ir, const tg_node *size, const tg_node *total)
{
    return size_of(ir, minus(ir, minus(ir, plus(ir, total, size), total), size));
}

#endif
