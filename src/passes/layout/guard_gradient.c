/* An element of the gradient of the weights sums the products of one channel of x and one of the
 * cotangent over all positions, and errs by a few roundings of the product of their L2 norms at
 * worst. A sample of the positions gives a lower bound on its own terms. There each factor counts
 * as a part of its channel's root mean square, up to 1: so an outlier shrinks all the others, and
 * cannot stand in for them. */
#include "passes/layout/guard_formulas.h"

#include "passes/estimate.h"
#include "support/numbers.h"

#include <float.h>
#include <math.h>

enum { FEWEST_SAMPLES = 128, SHORTEST_STEP = 4, LONGEST_STEP = 64 };

/* The samples of an element must add up to this part of one product of the usual size. */
static const double LEAST_EVIDENCE = 0.25;

/* Two channels with a larger norm could overflow a transform of their products. */
static const double HUGE_NORM = 0x1p50;

static bool visits_all_places(const tg_shape *positions, int64_t step)
{
    for (int i = 1; i < positions->count; i++)
        if (tg_is_number(positions->at[i]) && tg_gcd(step, positions->at[i]) > 1)
            return false;
    return true;
}

/* A step through the flattened positions that comes to every row and column in turn. */
static int64_t sampling_step(const tg_ir *ir, const tg_shape *positions)
{
    int64_t step = (int64_t)fmin(tg_likely_elements(ir, positions) / FEWEST_SAMPLES, LONGEST_STEP);
    while (step > 1 && !visits_all_places(positions, step))
        step--;
    return step;
}

/* x is [N, places..., rest...], and its sample [samples, rest...]. */
static const tg_node *sample_of(tg_ir *ir, const tg_node *x, const tg_shape *positions,
                                int64_t step)
{
    tg_axes rest = tg_ints_span(positions->count, tg_node_rank(x));
    tg_shape shape = tg_ints_pick(&x->type->shape, &rest);
    shape = tg_ints_join(&TG_SHAPE(tg_expr_product(ir, positions)), &shape);
    tg_slice_attrs slice = {shape, tg_ints_filled(shape.count, 0), tg_ints_filled(shape.count, 1)};
    slice.shape.at[0] = tg_expr_ceil_div(ir, shape.at[0], step);
    slice.step.at[0] = step;
    return tg_ir_slice(ir, tg_ir_reshape(ir, x, shape), slice);
}

/* By the last axis. It is 0 only for a channel of zeros. */
static const tg_node *norms_of(tg_ir *ir, const tg_node *x)
{
    const tg_node *squares =
        tg_ir_select(ir, is_zero(ir, x), x, shifted(ir, times(ir, x, x), FLT_MIN));
    return unfused(
        ir, tg_ir_unary(ir, TG_OP_SQRT, reduced(ir, TG_OP_ADD, squares, 0, tg_node_rank(x) - 1)));
}

/* What each element of a sample counts for, from 0 to 1. A channel of zeros gives zeros in either
 * form, so it counts in full. */
static const tg_node *evidence_of(tg_ir *ir, const tg_node *sample, const tg_node *norms,
                                  tg_dim positions, bool needs_fine_bits)
{
    tg_axes last = TG_AXES(tg_node_rank(sample) - 1);
    const tg_node *scale =
        over(ir, tg_ir_unary(ir, TG_OP_SQRT, length_as(ir, norms, positions)), norms);
    scale = tg_ir_select(ir, less(ir, norms, number(ir, norms, HUGE_NORM)), scale,
                         number(ir, norms, NAN));
    const tg_node *size = size_of(ir, sample), *one = number(ir, sample, 1);
    norms = along(ir, norms, sample, last);
    const tg_node *part = minimum(ir, times(ir, size, along(ir, scale, sample, last)), one);
    if (needs_fine_bits)
        part = tg_ir_select(ir, is_zero(ir, lost_bits(ir, size, norms)), number(ir, part, 0), part);
    return tg_ir_select(ir, is_zero(ir, norms), one, part);
}

const tg_node *tg_has_sparse_weight_gradient(const tg_convolution *c, const tg_node *windows,
                                             const tg_node *cotangent)
{
    tg_ir *ir = c->ir;
    tg_shape positions = tg_ints_join(&TG_SHAPE(tg_node_length(c->x, 0)), &c->lengths);
    int64_t step = sampling_step(ir, &positions);
    if (step < SHORTEST_STEP)
        return NULL;
    tg_dim count = tg_expr_product(ir, &positions);
    const tg_node *lhs =
        evidence_of(ir, sample_of(ir, windows, &positions, step), norms_of(ir, c->x), count, true);
    const tg_node *rhs = evidence_of(ir, sample_of(ir, cotangent, &positions, step),
                                     norms_of(ir, cotangent), count, false);
    const tg_node *evidence =
        tg_dot_in_slabs(c->layout, tg_ir_dot(ir, lhs, rhs, (tg_dot_attrs){TG_AXES(0), TG_AXES(0)}));
    const tg_node *least = reduced(ir, TG_OP_MINIMUM, evidence, 0, tg_node_rank(evidence));
    return not_at_most(ir, number(ir, least, LEAST_EVIDENCE), least);
}
