/* The lowering of each module op, and the shorthands in which they are written. */
#ifndef TG_PASSES_LOWER_LOWER_H
#define TG_PASSES_LOWER_LOWER_H

#include "ir/build.h"

/* Spells a module op in primitives. The result may spell its lengths otherwise. */
typedef const tg_node *tg_lowering(tg_ir *ir, const tg_node *node);

tg_lowering tg_lower_module; /* any of those below, on any dtype, to the node's own type */

tg_lowering tg_lower_detach, tg_lower_bound;
tg_lowering tg_lower_relu, tg_lower_leaky_relu, tg_lower_elu, tg_lower_silu, tg_lower_gelu,
    tg_lower_gelu_tanh, tg_lower_softplus;
tg_lowering tg_lower_softmax, tg_lower_log_softmax, tg_lower_row_norm, tg_lower_batch_norm,
    tg_lower_group_norm;
tg_lowering tg_lower_linear, tg_lower_embedding, tg_lower_attention;
tg_lowering tg_lower_biased_conv, tg_lower_conv_transpose, tg_lower_deform_conv;
tg_lowering tg_lower_unfold, tg_lower_max_pool, tg_lower_max_pool_indices, tg_lower_avg_pool,
    tg_lower_adaptive_avg_pool;
tg_lowering tg_lower_interpolate, tg_lower_ctc_loss;
tg_lowering tg_lower_threefry;

/* For gradients: the same values, in a form that is cheaper or safer to differentiate. */
tg_lowering tg_attention_below_fixed_peak, tg_max_pool_by_selection, tg_group_norm_by_rows;

/* A layer or RMS norm before its scale and bias, and what each row was multiplied by. */
typedef struct {
    const tg_node *normal, *factor;
} tg_normalized;

tg_normalized tg_normalize_rows(tg_ir *ir, const tg_node *norm);

#define TG_SHORTHAND(name, op)                                                       \
    static inline const tg_node *name(tg_ir *ir, const tg_node *a, const tg_node *b) \
    {                                                                                \
        return tg_ir_binary(ir, TG_OP_##op, a, b);                                   \
    }
TG_SHORTHAND(plus, ADD)
TG_SHORTHAND(minus, SUB)
TG_SHORTHAND(times, MUL)
TG_SHORTHAND(over, DIV)
TG_SHORTHAND(maximum, MAXIMUM)
TG_SHORTHAND(minimum, MINIMUM)
TG_SHORTHAND(equal, EQ)
TG_SHORTHAND(less, LT)
TG_SHORTHAND(both, AND)
#undef TG_SHORTHAND

/* NULL if the operand, an optional one, is absent. */
static inline const tg_node *operand(const tg_node *node, int index)
{
    return index < node->in_count ? node->in[index] : NULL;
}

/* Fills the type of `like`. */
static inline const tg_node *number(tg_ir *ir, const tg_node *like, double value)
{
    return tg_ir_filled(ir, like->type, value);
}

/* Fills the type of `like` with a length, which may be symbolic. */
static inline const tg_node *length_as(tg_ir *ir, const tg_node *like, tg_dim length)
{
    const tg_node *scalar = tg_ir_cast(ir, tg_ir_size(ir, length), like->type->dtype);
    return tg_ir_broadcast(ir, scalar, like->type->shape, TG_NO_INTS);
}

static inline const tg_node *positions(tg_ir *ir, tg_dtype dtype, tg_shape shape, int axis)
{
    return tg_ir_iota(ir, tg_ir_type(ir, dtype, &shape), axis);
}

/* x in the shape of `like`, where its own axes are `axes`. */
static inline const tg_node *along(tg_ir *ir, const tg_node *x, const tg_node *like, tg_axes axes)
{
    return tg_ir_broadcast(ir, x, like->type->shape, axes);
}

/* x in the shape of `like`, from which a reduction of `axes` made it. */
static inline const tg_node *across(tg_ir *ir, const tg_node *x, const tg_node *like, tg_axes axes)
{
    return along(ir, x, like, tg_axes_other(&axes, tg_node_rank(like)));
}

static inline const tg_node *scaled(tg_ir *ir, const tg_node *x, double factor)
{
    return times(ir, x, number(ir, x, factor));
}

static inline const tg_node *shifted(tg_ir *ir, const tg_node *x, double addend)
{
    return plus(ir, x, number(ir, x, addend));
}

static inline const tg_node *reciprocal(tg_ir *ir, const tg_node *x)
{
    return over(ir, number(ir, x, 1), x);
}

static inline const tg_node *mean_over(tg_ir *ir, const tg_node *x, tg_axes axes)
{
    tg_shape lengths = tg_ints_pick(&x->type->shape, &axes);
    const tg_node *sum = tg_ir_reduce(ir, TG_OP_ADD, x, axes);
    return over(ir, sum, length_as(ir, sum, tg_expr_product(ir, &lengths)));
}

/* `bias` lies along `axis`, or is NULL. */
static inline const tg_node *biased(tg_ir *ir, const tg_node *x, const tg_node *bias, int axis)
{
    return bias ? plus(ir, x, along(ir, bias, x, TG_AXES(axis))) : x;
}

#endif
