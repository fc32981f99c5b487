/* Softmax and the norms. Each divides once a row, and multiplies each element. */
#include "passes/lower/lower.h"

static const tg_node *below_maximum(tg_ir *ir, const tg_node *x, tg_axes axes)
{
    return minus(ir, x, across(ir, tg_ir_reduce(ir, TG_OP_MAXIMUM, x, axes), x, axes));
}

const tg_node *tg_lower_softmax(tg_ir *ir, const tg_node *node)
{
    tg_axes axes = TG_AXES(node->attrs->softmax.axis);
    const tg_node *weights = tg_ir_unary(ir, TG_OP_EXP, below_maximum(ir, node->in[0], axes));
    const tg_node *total = tg_ir_reduce(ir, TG_OP_ADD, weights, axes);
    return times(ir, weights, across(ir, reciprocal(ir, total), node, axes));
}

/* The greatest elements weigh exactly 1 each. They are counted apart, or the first would round
 * away the small weights that make up the whole result of a confident row. */
const tg_node *tg_lower_log_softmax(tg_ir *ir, const tg_node *node)
{
    tg_axes axes = TG_AXES(node->attrs->softmax.axis);
    const tg_node *x = below_maximum(ir, node->in[0], axes), *zero = number(ir, x, 0);
    const tg_node *is_peak = equal(ir, x, zero);
    const tg_node *weights = tg_ir_unary(ir, TG_OP_EXP, x);
    const tg_node *peaks =
        tg_ir_reduce(ir, TG_OP_ADD, tg_ir_select(ir, is_peak, weights, zero), axes);
    const tg_node *rest = tg_ir_select(ir, is_peak, zero, weights);
    const tg_node *excess =
        plus(ir, shifted(ir, peaks, -1), tg_ir_reduce(ir, TG_OP_ADD, rest, axes));
    return minus(ir, x, across(ir, tg_ir_unary(ir, TG_OP_LOG1P, excess), node, axes));
}

static const tg_node *inverse_root(tg_ir *ir, const tg_node *variance, double epsilon)
{
    return reciprocal(ir, tg_ir_unary(ir, TG_OP_SQRT, shifted(ir, variance, epsilon)));
}

/* The mean goes before anything is squared, since a large one would swamp the variance. */
tg_normalized tg_normalize_rows(tg_ir *ir, const tg_node *norm)
{
    const tg_node *x = norm->in[0];
    tg_axes axes = tg_ints_span(norm->attrs->norm.first_axis, tg_node_rank(x));
    if (norm->op == TG_OP_LAYER_NORM)
        x = minus(ir, x, across(ir, mean_over(ir, x, axes), x, axes));
    const tg_node *power = mean_over(ir, times(ir, x, x), axes);
    const tg_node *factor = inverse_root(ir, power, norm->attrs->norm.epsilon);
    return (tg_normalized){times(ir, x, across(ir, factor, x, axes)), factor};
}

/* Applies the scale and the bias of a norm, which lie along `axes`. */
static const tg_node *affine(tg_ir *ir, const tg_node *x, const tg_node *node, tg_axes axes)
{
    const tg_node *scale = operand(node, 1), *bias = operand(node, 2);
    if (scale)
        x = times(ir, x, along(ir, scale, x, axes));
    return bias ? plus(ir, x, along(ir, bias, x, axes)) : x;
}

const tg_node *tg_lower_layer_norm(tg_ir *ir, const tg_node *node)
{
    const tg_node *x = tg_normalize_rows(ir, node).normal;
    return affine(ir, x, node, tg_ints_span(0, tg_node_rank(x)));
}

/* Only tg_normalize_rows tells the two apart. */
const tg_node *tg_lower_rms_norm(tg_ir *ir, const tg_node *node)
{
    return tg_lower_layer_norm(ir, node);
}

/* A layer norm whose rows are the groups. */
static const tg_node *norm_of_groups(tg_ir *ir, const tg_node *node)
{
    const tg_group_norm_attrs *norm = &node->attrs->group_norm;
    const tg_shape *shape = &node->type->shape;
    tg_axes spatial = tg_ints_span(2, shape->count);
    tg_shape split =
        TG_SHAPE(shape->at[0], norm->groups, tg_expr_div(ir, shape->at[1], norm->groups));
    tg_shape plane = tg_ints_pick(shape, &spatial);

    const tg_node *groups = tg_ir_reshape(ir, node->in[0], tg_ints_join(&split, &plane));
    return tg_ir_node(ir, TG_OP_LAYER_NORM, &(tg_norm_attrs){2, norm->epsilon}, &groups, 1);
}

const tg_node *tg_group_norm_by_rows(tg_ir *ir, const tg_node *node)
{
    const tg_node *x = norm_of_groups(ir, node);
    return affine(ir, tg_ir_reshape(ir, x, node->type->shape), node, TG_AXES(1));
}

const tg_node *tg_lower_group_norm(tg_ir *ir, const tg_node *node)
{
    const tg_node *x = tg_lower_layer_norm(ir, norm_of_groups(ir, node));
    return affine(ir, tg_ir_reshape(ir, x, node->type->shape), node, TG_AXES(1));
}

/* The mean goes first, so that an element equal to it gives exactly the bias. */
const tg_node *tg_lower_batch_norm(tg_ir *ir, const tg_node *node)
{
    const tg_node *x = node->in[0], *scale = operand(node, 3);
    const tg_node *factor = inverse_root(ir, node->in[2], node->attrs->batch_norm.epsilon);
    if (scale)
        factor = times(ir, factor, scale);
    x = minus(ir, x, along(ir, node->in[1], x, TG_AXES(1)));
    return biased(ir, times(ir, x, along(ir, factor, x, TG_AXES(1))), operand(node, 4), 1);
}
