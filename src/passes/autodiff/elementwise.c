/* Gradients of elementwise ops. At kinks they follow PyTorch. */
#include "ir/fields.h"
#include "passes/autodiff/rules.h"

#include <math.h>

/* A rule that is one formula in the node `y`, its first operand `x`, `g` and `index`. */
#define FORMULA(name, ...)                                                                     \
    const tg_node *tg_adjoint_##name(tg_ir *ir, const tg_node *y, const tg_node *g, int index) \
    {                                                                                          \
        const tg_node *x = y->in[0];                                                           \
        (void)ir, (void)x, (void)g, (void)index;                                               \
        return __VA_ARGS__;                                                                    \
    }

FORMULA(flat, NULL)
FORMULA(copy, g)
FORMULA(neg, negated(ir, g))
FORMULA(sub, index ? negated(ir, g) : g)
FORMULA(mul, times(ir, g, y->in[1 - index]))
FORMULA(div, index ? negated(ir, times(ir, over(ir, g, y->in[1]), y)) : over(ir, g, y->in[1]))
FORMULA(select, index == 1 ? only_where(ir, x, g) : except_where(ir, x, g))
FORMULA(cast, tg_ir_cast(ir, g, x->type->dtype))
FORMULA(sqrt, over(ir, g, scaled(ir, y, 2)))
FORMULA(exp, times(ir, g, y))
FORMULA(expm1, times(ir, g, tg_ir_unary(ir, TG_OP_EXP, x)))
FORMULA(log, over(ir, g, x))
FORMULA(log1p, over(ir, g, shifted(ir, x, 1)))
FORMULA(sin, times(ir, g, tg_ir_unary(ir, TG_OP_COS, x)))
FORMULA(cos, negated(ir, times(ir, g, tg_ir_unary(ir, TG_OP_SIN, x))))
FORMULA(tanh, times(ir, g, minus(ir, number(ir, y, 1), times(ir, y, y))))
FORMULA(sigmoid, times(ir, g, times(ir, y, minus(ir, number(ir, y, 1), y))))
FORMULA(erf, times(ir, scaled(ir, g, M_2_SQRTPI),
                   tg_ir_unary(ir, TG_OP_EXP, negated(ir, times(ir, x, x)))))
FORMULA(complex, index ? tg_ir_imag(ir, g) : tg_ir_real(ir, g))
FORMULA(part, y->op == TG_OP_REAL ? tg_ir_binary(ir, TG_OP_COMPLEX, g, number(ir, g, 0))
                                  : tg_ir_binary(ir, TG_OP_COMPLEX, number(ir, g, 0), g))
FORMULA(abs, tg_ir_select(ir, less(ir, x, number(ir, x, 0)), negated(ir, g),
                          only_where(ir, less(ir, number(ir, x, 0), x), g)))

/* a - trunc(a / b) * b, with the whole number recovered from the result. */
const tg_node *tg_adjoint_rem(tg_ir *ir, const tg_node *node, const tg_node *g, int index)
{
    if (index == 0)
        return g;
    const tg_node *quotient = over(ir, minus(ir, node, node->in[0]), node->in[1]);
    return times(ir, g, tg_ir_unary(ir, TG_OP_ROUND, quotient));
}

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

FORMULA(pow, times(ir, g, index ? slope_in_exponent(ir, y) : slope_in_base(ir, x, y->in[1])))

const tg_node *tg_adjoint_extremum(tg_ir *ir, const tg_node *node, const tg_node *g, int index)
{
    const tg_node *own = node->in[index], *other = node->in[1 - index];
    const tg_node *loses = node->op == TG_OP_MAXIMUM ? less(ir, own, other) : less(ir, other, own);
    return except_where(ir, loses, tg_ir_select(ir, equal(ir, own, other), scaled(ir, g, 0.5), g));
}

const tg_node *tg_adjoint_bound(tg_ir *ir, const tg_node *node, const tg_node *g, int index)
{
    bool is_lower = node->op == TG_OP_AT_LEAST;
    const tg_node *low = node->in[is_lower], *high = node->in[!is_lower];
    return only_where(ir, index ? less(ir, high, low) : tg_ir_binary(ir, TG_OP_LE, low, high), g);
}

/* The divisor is made infinite at the origin, where both functions then have the gradient 0. */
static const tg_node *radius_of(tg_ir *ir, const tg_node *node)
{
    const tg_node *radius = tg_ir_binary(ir, TG_OP_HYPOT, node->in[0], node->in[1]);
    return tg_ir_select(ir, is_zero(ir, radius), number(ir, radius, INFINITY), radius);
}

FORMULA(hypot, times(ir, g, over(ir, y->in[index], radius_of(ir, y))))

const tg_node *tg_adjoint_atan2(tg_ir *ir, const tg_node *node, const tg_node *g, int index)
{
    const tg_node *radius = radius_of(ir, node);
    const tg_node *side = index ? negated(ir, node->in[0]) : node->in[1];
    return times(ir, over(ir, g, radius), over(ir, side, radius));
}

const tg_node *tg_adjoint_apply_c(tg_ir *ir, const tg_node *node, const tg_node *g, int index)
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
