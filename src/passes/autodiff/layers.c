/* Gradients of module ops. One has a rule of its own if its lowering would give an unstable or
 * wasteful gradient. Where a rule can read the result in place of the operand it does, so that the
 * operand need not be stored. */
#include "passes/autodiff/rules.h"

#include <math.h>

const tg_gradient_rule tg_gradient_of_lowered = {.stand_in = tg_lower_module};
const tg_gradient_rule tg_gradient_of_group_norm = {.stand_in = tg_group_norm_by_rows};
const tg_gradient_rule tg_gradient_of_attention = {.stand_in = tg_attention_below_fixed_peak};
const tg_gradient_rule tg_gradient_of_max_pool = {.stand_in = tg_max_pool_by_selection};

static const tg_node *relu_adjoint(tg_ir *ir, const tg_node *node, const tg_node *g, int index)
{
    (void)index;
    return except_where(ir, is_zero(ir, node), g);
}

const tg_gradient_rule tg_gradient_of_relu = {relu_adjoint};

static const tg_node *elu_adjoint(tg_ir *ir, const tg_node *node, const tg_node *g, int index)
{
    const tg_node *x = node->in[index], *is_positive = less(ir, number(ir, x, 0), x);
    const tg_node *decay = tg_ir_unary(ir, TG_OP_EXP, except_where(ir, is_positive, x));
    const tg_node *slope = scaled(ir, decay, node->attrs->negative_side.factor);
    return tg_ir_select(ir, is_positive, g, times(ir, g, slope));
}

const tg_gradient_rule tg_gradient_of_elu = {elu_adjoint};

static const tg_node *softplus_adjoint(tg_ir *ir, const tg_node *node, const tg_node *g, int index)
{
    return times(ir, g, tg_ir_unary(ir, TG_OP_SIGMOID, node->in[index]));
}

const tg_gradient_rule tg_gradient_of_softplus = {softplus_adjoint};

/* The slope of x * sigmoid(u), given x * du/dx. */
static const tg_node *gated_slope(tg_ir *ir, const tg_node *u, const tg_node *growth)
{
    const tg_node *gate = tg_ir_unary(ir, TG_OP_SIGMOID, u);
    return times(ir, gate, shifted(ir, times(ir, growth, complement(ir, gate)), 1));
}

static const tg_node *silu_adjoint(tg_ir *ir, const tg_node *node, const tg_node *g, int index)
{
    return times(ir, g, gated_slope(ir, node->in[index], node->in[index]));
}

const tg_gradient_rule tg_gradient_of_silu = {silu_adjoint};

static const tg_node *gelu_tanh_adjoint(tg_ir *ir, const tg_node *node, const tg_node *g, int index)
{
    /* Past this the slope is exactly 0 or 1, and further on the cube would overflow. */
    const double saturated = 30, linear = 2 * sqrt(M_2_PI), cubic = 0.044715 * linear;
    const tg_node *x = node->in[index];
    x = minimum(ir, maximum(ir, x, number(ir, x, -saturated)), number(ir, x, saturated));
    const tg_node *square = times(ir, x, x);
    const tg_node *u = times(ir, x, shifted(ir, scaled(ir, square, cubic), linear));
    const tg_node *growth = times(ir, x, shifted(ir, scaled(ir, square, 3 * cubic), linear));
    return times(ir, g, gated_slope(ir, u, growth));
}

const tg_gradient_rule tg_gradient_of_gelu_tanh = {gelu_tanh_adjoint};

static const tg_node *row_totals(tg_ir *ir, const tg_node *softmax, const tg_node *x)
{
    tg_axes axes = TG_AXES(softmax->attrs->softmax.axis);
    return across(ir, summed(ir, x, axes), x, axes);
}

static const tg_node *softmax_adjoint(tg_ir *ir, const tg_node *node, const tg_node *g, int index)
{
    (void)index;
    return times(ir, node, minus(ir, g, row_totals(ir, node, times(ir, g, node))));
}

const tg_gradient_rule tg_gradient_of_softmax = {softmax_adjoint};

static const tg_node *log_softmax_adjoint(tg_ir *ir, const tg_node *node, const tg_node *g,
                                          int index)
{
    (void)index;
    return minus(ir, g, times(ir, tg_ir_unary(ir, TG_OP_EXP, node), row_totals(ir, node, g)));
}

const tg_gradient_rule tg_gradient_of_log_softmax = {log_softmax_adjoint};

static bool is_same_within_rows(const tg_node *x, int first_axis)
{
    if (x->op != TG_OP_BROADCAST)
        return false;
    const tg_axes *axes = &x->attrs->broadcast.axes;
    for (int i = 0; i < axes->count; i++)
        if (axes->at[i] >= first_axis && tg_node_length(x->in[0], i) != 1)
            return false;
    return true;
}

/* factor * (g - mean(g) - normal * mean(g * normal)), with g scaled. A scale that is the same
 * within each row, as in batch normalization, is applied last: the two sums are then also the
 * gradients of the bias and the scale. */
static const tg_node *row_norm_adjoint(tg_ir *ir, const tg_node *node, const tg_node *g, int index)
{
    tg_normalized rows = tg_normalize_rows(ir, node);
    if (index)
        return index == 1 ? times(ir, g, rows.normal) : g;

    int first_axis = node->attrs->norm.first_axis;
    tg_axes axes = tg_ints_span(first_axis, tg_node_rank(node));
    const tg_node *scale = operand(node, 1), *factor = across(ir, rows.factor, g, axes);
    if (scale && is_same_within_rows(scale, first_axis))
        factor = times(ir, factor, scale);
    else if (scale)
        g = times(ir, g, scale);

    const tg_node *alignment = across(ir, mean_over(ir, times(ir, g, rows.normal), axes), g, axes);
    if (node->op == TG_OP_LAYER_NORM)
        g = minus(ir, g, across(ir, mean_over(ir, g, axes), g, axes));
    return times(ir, minus(ir, g, times(ir, rows.normal, alignment)), factor);
}

const tg_gradient_rule tg_gradient_of_row_norm = {row_norm_adjoint};
