#include "passes/lower/lower.h"

#include <math.h>

static const tg_node *positive_part(tg_ir *ir, const tg_node *x)
{
    return maximum(ir, x, number(ir, x, 0));
}

/* x where x > 0, else factor * otherwise */
static const tg_node *two_sided(tg_ir *ir, const tg_node *node, const tg_node *otherwise)
{
    const tg_node *x = node->in[0];
    return tg_ir_select(ir, less(ir, number(ir, x, 0), x), x,
                        scaled(ir, otherwise, node->attrs->negative_side.factor));
}

static const tg_node *gated(tg_ir *ir, const tg_node *x, const tg_node *logit)
{
    return times(ir, x, tg_ir_unary(ir, TG_OP_SIGMOID, logit));
}

const tg_node *tg_lower_detach(tg_ir *ir, const tg_node *node)
{
    (void)ir;
    return node->in[0];
}

const tg_node *tg_lower_at_least(tg_ir *ir, const tg_node *node)
{
    return maximum(ir, node->in[0], node->in[1]);
}

const tg_node *tg_lower_at_most(tg_ir *ir, const tg_node *node)
{
    return minimum(ir, node->in[0], node->in[1]);
}

const tg_node *tg_lower_relu(tg_ir *ir, const tg_node *node)
{
    return positive_part(ir, node->in[0]);
}

const tg_node *tg_lower_leaky_relu(tg_ir *ir, const tg_node *node)
{
    return two_sided(ir, node, node->in[0]);
}

const tg_node *tg_lower_elu(tg_ir *ir, const tg_node *node)
{
    return two_sided(ir, node, tg_ir_unary(ir, TG_OP_EXPM1, node->in[0]));
}

const tg_node *tg_lower_silu(tg_ir *ir, const tg_node *node)
{
    return gated(ir, node->in[0], node->in[0]);
}

const tg_node *tg_lower_gelu(tg_ir *ir, const tg_node *node)
{
    const tg_node *x = node->in[0];
    const tg_node *error_function = tg_ir_unary(ir, TG_OP_ERF, scaled(ir, x, M_SQRT1_2));
    return times(ir, x, shifted(ir, scaled(ir, error_function, 0.5), 0.5));
}

/* (1 + tanh(u)) / 2 = sigmoid(2u), which is cheaper and does not cancel for negative u. */
const tg_node *tg_lower_gelu_tanh(tg_ir *ir, const tg_node *node)
{
    const tg_node *x = node->in[0];
    double linear = 2 * sqrt(M_2_PI), cubic = 0.044715 * linear;
    return gated(ir, x, times(ir, x, shifted(ir, scaled(ir, times(ir, x, x), cubic), linear)));
}

/* max(x, 0) + log1p(exp(-|x|)) */
const tg_node *tg_lower_softplus(tg_ir *ir, const tg_node *node)
{
    const tg_node *x = node->in[0];
    const tg_node *exponent = tg_ir_unary(ir, TG_OP_NEG, tg_ir_unary(ir, TG_OP_ABS, x));
    const tg_node *excess = tg_ir_unary(ir, TG_OP_LOG1P, tg_ir_unary(ir, TG_OP_EXP, exponent));
    return plus(ir, positive_part(ir, x), excess);
}
