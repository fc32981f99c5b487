/* The gradient of each op. Throughout, `g` is the cotangent of the node's result. */
#ifndef TG_PASSES_AUTODIFF_RULES_H
#define TG_PASSES_AUTODIFF_RULES_H

#include "passes/autodiff/autodiff.h"
#include "passes/lower/lower.h"

/* The cotangent of operand `index`, or NULL for zero. On complex numbers it is written as for real
 * ones; the caller conjugates. */
typedef const tg_node *tg_adjoint(tg_ir *ir, const tg_node *node, const tg_node *g, int index);

/* The same for all operands at once. A tuple has a cotangent, or NULL, for each result. */
typedef struct {
    const tg_node *node;
    const tg_node *const *cotangents;
    const bool *wanted; /* by operand */
    const tg_node **pulled;
} tg_pulling;

typedef void tg_joint_adjoint(tg_ir *ir, const tg_pulling *pulling);

/* Other nodes that compute the same and are differentiated in its place, or NULL for none. */
typedef const tg_node *tg_stand_in(tg_ir *ir, const tg_node *node);

/* elementwise.c */
tg_adjoint tg_adjoint_flat, tg_adjoint_copy, tg_adjoint_sub, tg_adjoint_mul, tg_adjoint_div,
    tg_adjoint_rem, tg_adjoint_pow, tg_adjoint_extremum, tg_adjoint_bound, tg_adjoint_select,
    tg_adjoint_cast, tg_adjoint_neg, tg_adjoint_abs, tg_adjoint_sqrt, tg_adjoint_exp,
    tg_adjoint_expm1, tg_adjoint_log, tg_adjoint_log1p, tg_adjoint_sin, tg_adjoint_cos,
    tg_adjoint_tanh, tg_adjoint_sigmoid, tg_adjoint_erf, tg_adjoint_atan2, tg_adjoint_hypot,
    tg_adjoint_part, tg_adjoint_complex, tg_adjoint_apply_c;

/* views.c */
tg_adjoint tg_adjoint_broadcast, tg_adjoint_reshape, tg_adjoint_transpose, tg_adjoint_slice,
    tg_adjoint_window, tg_adjoint_pad;
tg_joint_adjoint tg_adjoint_concat;

/* indexing.c */
tg_adjoint tg_adjoint_gather, tg_adjoint_scatter, tg_adjoint_update_slice;

/* reductions.c */
tg_adjoint tg_adjoint_reduce, tg_adjoint_cumsum;
tg_stand_in tg_product_by_axis, tg_cumulative_stand_in;

/* contractions.c */
tg_adjoint tg_adjoint_dot, tg_adjoint_conv;

/* layers.c */
tg_adjoint tg_adjoint_relu, tg_adjoint_elu, tg_adjoint_silu, tg_adjoint_gelu_tanh,
    tg_adjoint_softplus, tg_adjoint_softmax, tg_adjoint_log_softmax, tg_adjoint_row_norm;

/* regions.c */
tg_joint_adjoint tg_adjoint_kernel, tg_adjoint_cond, tg_adjoint_scan;

/* For each output, whether it can change with an input that is `wanted`. */
const bool *tg_active_outputs(tg_ir *ir, tg_nodes outputs, tg_nodes inputs, const bool *wanted);

static inline const tg_node *negated(tg_ir *ir, const tg_node *x)
{
    return tg_ir_unary(ir, TG_OP_NEG, x);
}

/* Zeros are chosen, not multiplied in, so that no infinity on the other side becomes NaN. */
static inline const tg_node *only_where(tg_ir *ir, const tg_node *condition, const tg_node *x)
{
    return tg_ir_select(ir, condition, x, number(ir, x, 0));
}

static inline const tg_node *except_where(tg_ir *ir, const tg_node *condition, const tg_node *x)
{
    return tg_ir_select(ir, condition, number(ir, x, 0), x);
}

static inline const tg_node *is_zero(tg_ir *ir, const tg_node *x)
{
    return equal(ir, x, number(ir, x, 0));
}

static inline const tg_node *summed(tg_ir *ir, const tg_node *x, tg_axes axes)
{
    if (!axes.count)
        return x;
    const tg_node *wide = tg_ir_cast(ir, x, tg_working_dtype(x->type->dtype));
    return tg_ir_cast(ir, tg_ir_reduce(ir, TG_OP_ADD, wide, axes), x->type->dtype);
}

static inline const tg_node *pad_axis(tg_ir *ir, const tg_node *x, const tg_node *fill, int axis,
                                      tg_dim before, tg_dim after)
{
    tg_ints starts = tg_ints_filled(tg_node_rank(x), 0), ends = starts;
    starts.at[axis] = before;
    ends.at[axis] = after;
    return tg_ir_pad(ir, x, fill, starts, ends);
}

#endif
