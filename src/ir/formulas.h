/* Short words for building nodes, so that lowerings and gradients read like their formulas. */
#ifndef TG_IR_FORMULAS_H
#define TG_IR_FORMULAS_H

#include "ir/build.h"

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
    return tg_ir_filled_with_dim(ir, like->type, length);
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

static inline const tg_node *negated(tg_ir *ir, const tg_node *x)
{
    return tg_ir_unary(ir, TG_OP_NEG, x);
}

static inline const tg_node *scaled(tg_ir *ir, const tg_node *x, double factor)
{
    return times(ir, x, number(ir, x, factor));
}

static inline const tg_node *shifted(tg_ir *ir, const tg_node *x, double addend)
{
    return plus(ir, x, number(ir, x, addend));
}

static inline const tg_node *complement(tg_ir *ir, const tg_node *x)
{
    return minus(ir, number(ir, x, 1), x);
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
