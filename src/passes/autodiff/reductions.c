/* Gradients of reductions, whole and running. Products never divide, so zeros are ordinary. */
#include "passes/autodiff/rules.h"

static const tg_node *running(tg_ir *ir, const tg_node *x, tg_cumulative_attrs how)
{
    return tg_ir_node(ir, TG_OP_CUMULATIVE, &how, &x, 1);
}

static const tg_node *product_by_axis(tg_ir *ir, const tg_node *node)
{
    tg_axes axes = node->attrs->reduce.axes;
    if (node->attrs->reduce.combine != TG_OP_MUL || axes.count == 1)
        return NULL;
    const tg_node *x = node->in[0];
    for (int axis = tg_node_rank(x) - 1; axis >= 0; axis--)
        if (tg_ints_find(&axes, axis) >= 0)
            x = tg_ir_reduce(ir, TG_OP_MUL, x, TG_AXES(axis));
    return x;
}

static const tg_node *reduce_adjoint(tg_ir *ir, const tg_node *node, const tg_node *g, int index)
{
    const tg_node *x = node->in[index];
    tg_axes axes = node->attrs->reduce.axes;
    if (node->attrs->reduce.combine == TG_OP_ADD)
        return across(ir, g, x, axes);
    if (node->attrs->reduce.combine == TG_OP_MUL) {
        tg_cumulative_attrs before = {TG_OP_MUL, (int)axes.at[0], .exclusive = true},
                            after = before;
        after.reverse = true;
        const tg_node *others = times(ir, running(ir, x, before), running(ir, x, after));
        return times(ir, across(ir, g, x, axes), others);
    }
    /* Extremes that tie share equally. With a NaN there are none, and 0 / 0 passes it on. */
    const tg_node *wins = tg_ir_cast(ir, equal(ir, x, across(ir, node, x, axes)), x->type->dtype);
    return times(ir, wins, across(ir, over(ir, g, summed(ir, wins, axes)), x, axes));
}

const tg_gradient_rule tg_gradient_of_reduce = {reduce_adjoint, product_by_axis};

static const tg_node *cumsum_adjoint(tg_ir *ir, const tg_node *node, const tg_node *g, int index)
{
    (void)index;
    tg_cumulative_attrs how = node->attrs->cumulative;
    how.reverse = !how.reverse;
    return running(ir, g, how);
}

/* x moved on in the direction of the run, with the identity behind it. */
static const tg_node *delayed(tg_ir *ir, const tg_node *x, const tg_cumulative_attrs *how,
                              int64_t steps)
{
    const tg_node *identity = tg_ir_identity(ir, how->combine, x->type->dtype);
    tg_dim length = tg_node_length(x, how->axis), delay = tg_expr_min(ir, steps, length);
    tg_dim before = how->reverse ? 0 : delay, after = how->reverse ? delay : 0;
    return tg_ir_narrow(ir, tg_ir_pad_axis(ir, x, identity, how->axis, before, after), how->axis,
                        after, length);
}

/* After each round, an element is the product of twice as many. */
static const tg_node *product_by_doubling(tg_ir *ir, const tg_node *node)
{
    const tg_cumulative_attrs *how = &node->attrs->cumulative;
    const tg_node *x = node->in[0];
    int64_t longest = tg_expr_range(ir, tg_node_length(x, how->axis)).max;
    for (int64_t reach = 1; reach < longest; reach *= 2)
        x = times(ir, x, delayed(ir, x, how, reach));
    return x;
}

/* Each result is the latest element that set or matched the record. */
static const tg_node *extreme_by_position(tg_ir *ir, const tg_node *node)
{
    tg_cumulative_attrs how = node->attrs->cumulative;
    const tg_node *x = node->in[0];
    const tg_node *is_record =
        tg_ir_binary(ir, TG_OP_OR, equal(ir, x, node), tg_ir_binary(ir, TG_OP_NE, x, x));
    how.combine = how.reverse ? TG_OP_MINIMUM : TG_OP_MAXIMUM;
    const tg_node *never = along(ir, tg_ir_identity(ir, how.combine, TG_I64), x, TG_NO_INTS);
    const tg_node *here = positions(ir, TG_I64, x->type->shape, how.axis);
    const tg_node *latest = running(ir, tg_ir_select(ir, is_record, here, never), how);
    return tg_ir_gather_along(ir, x, latest, how.axis);
}

static const tg_node *cumulative_stand_in(tg_ir *ir, const tg_node *node)
{
    tg_cumulative_attrs how = node->attrs->cumulative;
    if (how.combine == TG_OP_ADD)
        return NULL;
    if (!how.exclusive)
        return how.combine == TG_OP_MUL ? product_by_doubling(ir, node)
                                        : extreme_by_position(ir, node);
    how.exclusive = false;
    return delayed(ir, running(ir, node->in[0], how), &how, 1);
}

const tg_gradient_rule tg_gradient_of_cumulative = {cumsum_adjoint, cumulative_stand_in};
