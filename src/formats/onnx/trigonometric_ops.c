/* Circular and hyperbolic functions and their inverses, in forms that neither cancel near their
 * zeros nor overflow before their results do. */
#include "formats/onnx/node.h"

#include <math.h>

/* From here on e^(x/2) + 1 rounds to e^(x/2), even in f64. */
static const double LARGE_EXPONENT = 80;

/* From here on x^2 + 1 rounds to x^2, even in f64. */
static const double LARGE_ARGUMENT = 0x1p28;

static tg_tensor *with_sign_of(tg_tensor *x, tg_tensor *magnitude)
{
    return tg_where(tg_lt_scalar(x, 0), tg_neg(magnitude),
                    tg_where(tg_eq_scalar(x, 0), x, magnitude));
}

static tg_tensor *other_leg(tg_tensor *x)
{
    return tg_sqrt(tg_mul(tg_scalar_sub(1, x), tg_add_scalar(x, 1)));
}

static tg_tensor *arcsine(tg_tensor *x)
{
    return tg_atan2(x, other_leg(x));
}

static tg_tensor *arccosine(tg_tensor *x)
{
    return tg_atan2(other_leg(x), x);
}

static tg_tensor *arctangent(tg_tensor *x)
{
    return tg_atan2(x, tg_scalar_like(x, 1));
}

static tg_tensor *tangent(tg_tensor *x)
{
    return tg_div(tg_sin(x), tg_cos(x));
}

static tg_tensor *is_large_exponent(tg_tensor *x)
{
    return tg_gt_scalar(tg_abs(x), LARGE_EXPONENT);
}

/* |x|, but half of a large one, whose power is then squared. */
static tg_tensor *safe_exponent(tg_tensor *x)
{
    return tg_where(is_large_exponent(x), tg_mul_scalar(tg_abs(x), 0.5), tg_abs(x));
}

static tg_tensor *hyperbolic_sine(tg_tensor *x)
{
    tg_tensor *t = tg_expm1(safe_exponent(x));
    tg_tensor *small = tg_mul_scalar(tg_add(t, tg_div(t, tg_add_scalar(t, 1))), 0.5);
    return with_sign_of(x, tg_where(is_large_exponent(x), tg_mul(tg_mul_scalar(t, 0.5), t), small));
}

static tg_tensor *hyperbolic_cosine(tg_tensor *x)
{
    tg_tensor *e = tg_exp(safe_exponent(x));
    tg_tensor *half = tg_mul_scalar(e, 0.5);
    return tg_where(is_large_exponent(x), tg_mul(half, e), tg_add(half, tg_scalar_div(0.5, e)));
}

/* log(1 + excess), which for a large x is log(2x). */
static tg_tensor *area(tg_tensor *x, tg_tensor *excess)
{
    tg_tensor *is_large = tg_gt_scalar(x, LARGE_ARGUMENT);
    tg_tensor *logarithm = tg_log1p(tg_where(is_large, tg_sub_scalar(x, 1), excess));
    return tg_where(is_large, tg_add_scalar(logarithm, M_LN2), logarithm);
}

static tg_tensor *area_sine(tg_tensor *x)
{
    tg_tensor *a = tg_abs(x), *square = tg_square(x);
    tg_tensor *rest = tg_div(square, tg_add_scalar(tg_sqrt(tg_add_scalar(square, 1)), 1));
    return with_sign_of(x, area(a, tg_add(a, rest)));
}

static tg_tensor *area_cosine(tg_tensor *x)
{
    tg_tensor *t = tg_sub_scalar(x, 1);
    return area(x, tg_add(t, tg_mul(tg_sqrt(t), tg_sqrt(tg_add_scalar(x, 1)))));
}

static tg_tensor *area_tangent(tg_tensor *x)
{
    tg_tensor *a = tg_abs(x);
    tg_tensor *excess = tg_div(tg_add(a, a), tg_scalar_sub(1, a));
    return with_sign_of(x, tg_mul_scalar(tg_log1p(excess), 0.5));
}

const tg_onnx_operator tg_onnx_trigonometric_ops[] = {
    {"Tan", 7, 1, 1, tg_onnx_unary, .unary = tangent},
    {"Asin", 7, 1, 1, tg_onnx_unary, .unary = arcsine},
    {"Acos", 7, 1, 1, tg_onnx_unary, .unary = arccosine},
    {"Atan", 7, 1, 1, tg_onnx_unary, .unary = arctangent},
    {"Sinh", 9, 1, 1, tg_onnx_unary, .unary = hyperbolic_sine},
    {"Cosh", 9, 1, 1, tg_onnx_unary, .unary = hyperbolic_cosine},
    {"Asinh", 9, 1, 1, tg_onnx_unary, .unary = area_sine},
    {"Acosh", 9, 1, 1, tg_onnx_unary, .unary = area_cosine},
    {"Atanh", 9, 1, 1, tg_onnx_unary, .unary = area_tangent},
    {0},
};
