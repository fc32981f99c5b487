/* Gradients of elementwise ops. At kinks they follow PyTorch. */
#include "ir/fields.h"
#include "passes/autodiff/rules.h"

#include <math.h>

/* A rule that is one formula in the node y, its first and last operands a and b, g and `index`. */
#define FORMULA(name, ...)                                                                         \
    static const tg_node *name##_adjoint(tg_ir *ir, const tg_node *y, const tg_node *g, int index) \
    {                                                                                              \
        const tg_node *a = y->in[0], *b = y->in[y->in_count - 1];                                  \
        (void)ir, (void)a, (void)b, (void)g, (void)index;                                          \
        return __VA_ARGS__;                                                                        \
    }                                                                                              \
    const tg_gradient_rule tg_gradient_of_##name = {name##_adjoint};

FORMULA(copy, g)
FORMULA(neg, negated(ir, g))
FORMULA(sub, index ? negated(ir, g) : g)
FORMULA(mul, times(ir, g, y->in[1 - index]))
FORMULA(div, index ? negated(ir, times(ir, over(ir, g, b), y)) : over(ir, g, b))
FORMULA(select, index == 1 ? only_where(ir, a, g) : except_where(ir, a, g))
FORMULA(cast, tg_ir_cast(ir, g, a->type->dtype))
FORMULA(complex, index ? tg_ir_imag(ir, g) : tg_ir_real(ir, g))
FORMULA(part, y->op == TG_OP_REAL ? tg_ir_binary(ir, TG_OP_COMPLEX, g, number(ir, g, 0))
                                  : tg_ir_binary(ir, TG_OP_COMPLEX, number(ir, g, 0), g))
FORMULA(abs, tg_ir_select(ir, less(ir, a, number(ir, a, 0)), negated(ir, g),
                          only_where(ir, less(ir, number(ir, a, 0), a), g)))

/* a - trunc(a / b) * b, with the whole number recovered from the result. */
static const tg_node *rem_adjoint(tg_ir *ir, const tg_node *node, const tg_node *g, int index)
{
    if (index == 0)
        return g;
    const tg_node *quotient = over(ir, minus(ir, node, node->in[0]), node->in[1]);
    return times(ir, g, tg_ir_unary(ir, TG_OP_ROUND, quotient));
}

const tg_gradient_rule tg_gradient_of_rem = {rem_adjoint};

/* p * x^(p - 1). The slope of x^0 is 0 even where 1 / x is not finite. */
static const tg_node *slope_in_base(tg_ir *ir, const tg_node *x, const tg_node *p)
{
    const tg_node *inverse = reciprocal(ir, x), *lower = shifted(ir, p, -1);
    const tg_node *is_finite = is_zero(ir, minus(ir, inverse, inverse));
    lower = tg_ir_select(ir, is_zero(ir, p), only_where(ir, is_finite, lower), lower);
    return times(ir, p, tg_ir_binary(ir, TG_OP_POW, x, lower));
}

/* x^p * log(x), which tends to 0 at x = 0 unless p is negative. */
static const tg_node *slope_in_exponent(tg_ir *ir, const tg_node *node)
{
    const tg_node *x = node->in[0], *p = tg_ir_real(ir, node->in[1]);
    const tg_node *is_flat =
        both(ir, is_zero(ir, x), tg_ir_binary(ir, TG_OP_LE, number(ir, p, 0), p));
    const tg_node *base = tg_ir_select(ir, is_flat, number(ir, x, 1), x);
    return times(ir, node, tg_ir_unary(ir, TG_OP_LOG, base));
}

FORMULA(pow, times(ir, g, index ? slope_in_exponent(ir, y) : slope_in_base(ir, a, b)))

static const tg_node *extremum_adjoint(tg_ir *ir, const tg_node *node, const tg_node *g, int index)
{
    const tg_node *own = node->in[index], *other = node->in[1 - index];
    const tg_node *loses = node->op == TG_OP_MAXIMUM ? less(ir, own, other) : less(ir, other, own);
    return except_where(ir, loses, tg_ir_select(ir, equal(ir, own, other), scaled(ir, g, 0.5), g));
}

const tg_gradient_rule tg_gradient_of_extremum = {extremum_adjoint};

static const tg_node *bound_adjoint(tg_ir *ir, const tg_node *node, const tg_node *g, int index)
{
    bool is_lower = node->op == TG_OP_AT_LEAST;
    const tg_node *low = node->in[is_lower], *high = node->in[!is_lower];
    return only_where(ir, index ? less(ir, high, low) : tg_ir_binary(ir, TG_OP_LE, low, high), g);
}

const tg_gradient_rule tg_gradient_of_bound = {bound_adjoint};

/* The divisor is made infinite at the origin, where both functions then have the gradient 0. */
static const tg_node *radius_of(tg_ir *ir, const tg_node *node)
{
    const tg_node *radius = tg_ir_binary(ir, TG_OP_HYPOT, node->in[0], node->in[1]);
    return tg_ir_select(ir, is_zero(ir, radius), number(ir, radius, INFINITY), radius);
}

static const tg_node *pulled_through_angle(tg_ir *ir, const tg_node *node, const tg_node *g,
                                           int index)
{
    const tg_node *radius = radius_of(ir, node);
    const tg_node *side = index ? negated(ir, node->in[0]) : node->in[1];
    return times(ir, over(ir, g, radius), over(ir, side, radius));
}

#define TG_FUNCTION(id, name, inputs, traits, dtypes, value, gradient) FORMULA(name, gradient)
#include "ir/ops.def"

static const tg_node *apply_c_adjoint(tg_ir *ir, const tg_node *node, const tg_node *g, int index)
{
    const tg_apply_c_attrs *apply = &node->attrs->apply_c;
    tg_apply_c_attrs derivative = {index ? apply->by_second : apply->by_first};
    if (!tg_function_exists(&derivative.function))
        tg_fail(TG_ERR_ARG, "the C function %s has no derivative by its %s argument",
                *apply->function.name ? apply->function.name : "without a name",
                index ? "second" : "first");
    g = times(ir, g, tg_ir_node(ir, TG_OP_APPLY_C, &derivative, node->in, node->in_count));
    return tg_node_rank(node->in[index]) ? g : summed(ir, g, tg_ints_span(0, tg_node_rank(g)));
}

const tg_gradient_rule tg_gradient_of_apply_c = {apply_c_adjoint};
