/* Functions of complex numbers, spelled on their parts. Each is accurate relative to the modulus
 * of its result, and follows the sign of a zero onto its side of a branch cut. */
#include "passes/lower/complex_functions.h"

#include "passes/constants.h"

#include <math.h>

typedef tg_parts parts;

static const tg_node *unary(tg_ir *ir, tg_op op, const tg_node *x)
{
    return tg_ir_unary(ir, op, x);
}

static const tg_node *is(tg_ir *ir, const tg_node *x, double value)
{
    return equal(ir, x, number(ir, x, value));
}

static const tg_node *unless(tg_ir *ir, const tg_node *condition, double value, const tg_node *x)
{
    return tg_ir_select(ir, condition, number(ir, x, value), x);
}

static const tg_node *negated_if(tg_ir *ir, const tg_node *condition, const tg_node *x)
{
    return tg_ir_select(ir, condition, unary(ir, TG_OP_NEG, x), x);
}

static bool is_f64(const tg_node *x)
{
    return x->type->dtype == TG_F64;
}

/* x, negated where `by` is negative or -0. */
static const tg_node *signed_like(tg_ir *ir, const tg_node *x, const tg_node *by)
{
    const tg_node *bits =
        tg_ir_node(ir, TG_OP_BITCAST, &(tg_cast_attrs){is_f64(by) ? TG_I64 : TG_I32}, &by, 1);
    return negated_if(ir, less(ir, bits, number(ir, bits, 0)), x);
}

/* A zero stays one where the growth has overflowed. */
static const tg_node *grown(tg_ir *ir, const tg_node *wave, const tg_node *growth)
{
    return tg_ir_select(ir, is(ir, wave, 0), wave, times(ir, wave, growth));
}

static parts constant(tg_ir *ir, parts like, double value)
{
    return (parts){number(ir, like.real, value), number(ir, like.real, 0)};
}

static parts product(tg_ir *ir, parts z, parts w)
{
    return (parts){minus(ir, times(ir, z.real, w.real), times(ir, z.imag, w.imag)),
                   plus(ir, times(ir, z.real, w.imag), times(ir, z.imag, w.real))};
}

/* Smith's method: dividing through by the larger part of w squares nothing. */
static parts quotient(tg_ir *ir, parts z, parts w)
{
    const tg_node *swaps = less(ir, unary(ir, TG_OP_ABS, w.real), unary(ir, TG_OP_ABS, w.imag));
    const tg_node *large = tg_ir_select(ir, swaps, w.imag, w.real);
    const tg_node *small = tg_ir_select(ir, swaps, w.real, w.imag);
    const tg_node *first = tg_ir_select(ir, swaps, z.imag, z.real);
    const tg_node *second = tg_ir_select(ir, swaps, z.real, z.imag);

    const tg_node *ratio = unless(ir, is(ir, small, 0), 0, over(ir, small, large));
    const tg_node *divisor = plus(ir, large, times(ir, small, ratio));
    const tg_node *imag = over(ir, minus(ir, second, times(ir, first, ratio)), divisor);
    return (parts){over(ir, plus(ir, first, times(ir, second, ratio)), divisor),
                   negated_if(ir, swaps, imag)};
}

/* Of the parts of a root, the larger is sqrt((|x| + |z|) / 2), in which nothing cancels. */
static parts square_root(tg_ir *ir, parts z)
{
    const tg_node *x = unary(ir, TG_OP_ABS, z.real), *y = unary(ir, TG_OP_ABS, z.imag);
    const tg_node *is_large = less(ir, number(ir, x, 1), plus(ir, x, y));
    const tg_node *scale = unless(ir, is_large, 0x1p-3, number(ir, x, 0x1p55));
    const tg_node *unscale = unless(ir, is_large, 2, number(ir, x, 0x1p-28));
    x = times(ir, x, scale);
    const tg_node *modulus = tg_ir_binary(ir, TG_OP_HYPOT, x, times(ir, y, scale));
    const tg_node *larger = times(ir, unary(ir, TG_OP_SQRT, plus(ir, x, modulus)), unscale);

    const tg_node *smaller = unless(ir, is(ir, larger, 0), 0, over(ir, y, scaled(ir, larger, 2)));
    smaller = unless(ir, is(ir, y, INFINITY), INFINITY, smaller);
    const tg_node *is_left = less(ir, z.real, number(ir, x, 0));
    return (parts){tg_ir_select(ir, is_left, smaller, larger),
                   signed_like(ir, tg_ir_select(ir, is_left, larger, smaller), z.imag)};
}

static parts exponential(tg_ir *ir, parts z)
{
    const tg_node *growth = unary(ir, TG_OP_EXP, z.real);
    return (parts){times(ir, unary(ir, TG_OP_COS, z.imag), growth),
                   grown(ir, unary(ir, TG_OP_SIN, z.imag), growth)};
}

/* e^x cos y - 1 = expm1(x) cos y - 2 sin^2(y / 2) */
static parts exponential_minus_one(tg_ir *ir, parts z)
{
    const tg_node *sine = unary(ir, TG_OP_SIN, scaled(ir, z.imag, 0.5));
    const tg_node *rise = times(ir, unary(ir, TG_OP_EXPM1, z.real), unary(ir, TG_OP_COS, z.imag));
    return (parts){minus(ir, rise, scaled(ir, times(ir, sine, sine), 2)), exponential(ir, z).imag};
}

/* A modulus as base * sqrt(1 + excess). */
typedef struct {
    const tg_node *base, *excess;
} factored;

static factored factored_modulus(tg_ir *ir, parts z)
{
    const tg_node *x = unary(ir, TG_OP_ABS, z.real), *y = unary(ir, TG_OP_ABS, z.imag);
    const tg_node *larger = maximum(ir, x, y);
    const tg_node *ratio = unless(ir, equal(ir, x, y), 1, over(ir, minimum(ir, x, y), larger));
    return (factored){larger, times(ir, ratio, ratio)};
}

static parts logarithm_of(tg_ir *ir, parts z, factored modulus)
{
    const tg_node *rest = scaled(ir, unary(ir, TG_OP_LOG1P, modulus.excess), 0.5);
    return (parts){plus(ir, unary(ir, TG_OP_LOG, modulus.base), rest),
                   tg_ir_binary(ir, TG_OP_ATAN2, z.imag, z.real)};
}

static parts logarithm(tg_ir *ir, parts z)
{
    return logarithm_of(ir, z, factored_modulus(ir, z));
}

/* Near 0, |1 + z|^2 - 1 = x (2 + x) + y^2 keeps the digits that 1 + x would round away. */
static parts logarithm_of_one_plus(tg_ir *ir, parts z)
{
    parts sum = {shifted(ir, z.real, 1), z.imag};
    factored far = factored_modulus(ir, sum);
    const tg_node *is_near = less(ir, factored_modulus(ir, z).base, number(ir, z.real, 0.5));
    const tg_node *excess =
        plus(ir, times(ir, z.real, shifted(ir, z.real, 2)), times(ir, z.imag, z.imag));
    factored modulus = {unless(ir, is_near, 1, far.base),
                        tg_ir_select(ir, is_near, excess, far.excess)};
    return logarithm_of(ir, sum, modulus);
}

static parts integer_power(tg_ir *ir, parts z, int exponent)
{
    parts power = z;
    int size = exponent < 0 ? -exponent : exponent;
    if (!size)
        return constant(ir, z, 1);
    for (int bit = 30 - __builtin_clz((unsigned)size); bit >= 0; bit--) {
        power = product(ir, power, power);
        power = size >> bit & 1 ? product(ir, power, z) : power;
    }
    return exponent < 0 ? quotient(ir, constant(ir, z, 1), power) : power;
}

static parts power(tg_ir *ir, parts z, parts w)
{
    enum { MOST_FACTORS = 16 };
    double real, imag;
    if (tg_is_uniform(w.real, &real) && tg_is_uniform(w.imag, &imag) && imag == 0 &&
        real == trunc(real) && fabs(real) <= MOST_FACTORS)
        return integer_power(ir, z, (int)real);

    parts general = exponential(ir, product(ir, w, logarithm(ir, z)));
    const tg_node *is_one = both(ir, is(ir, w.real, 0), is(ir, w.imag, 0));
    const tg_node *is_zero = both(ir, both(ir, is(ir, z.real, 0), is(ir, z.imag, 0)),
                                  less(ir, number(ir, w.real, 0), w.real));
    return (parts){unless(ir, is_one, 1, unless(ir, is_zero, 0, general.real)),
                   unless(ir, is_one, 0, unless(ir, is_zero, 0, general.imag))};
}

typedef struct {
    const tg_node *sine, *cosine;
} hyperbolic;

/* With m = expm1(|x|), sinh |x| = (m + m / (m + 1)) / 2, which is accurate near 0. */
static hyperbolic hyperbolic_of(tg_ir *ir, const tg_node *x)
{
    const tg_node *rise = unary(ir, TG_OP_EXPM1, unary(ir, TG_OP_ABS, x));
    const tg_node *finite = minimum(ir, rise, number(ir, x, 0x1p100));
    const tg_node *fall = over(ir, finite, shifted(ir, finite, 1));
    return (hyperbolic){signed_like(ir, scaled(ir, plus(ir, rise, fall), 0.5), x),
                        shifted(ir, scaled(ir, minus(ir, rise, fall), 0.5), 1)};
}

static parts sinusoid(tg_ir *ir, parts z, bool is_cosine)
{
    hyperbolic h = hyperbolic_of(ir, z.imag);
    const tg_node *sine = unary(ir, TG_OP_SIN, z.real), *cosine = unary(ir, TG_OP_COS, z.real);
    if (is_cosine)
        return (parts){times(ir, cosine, h.cosine), unary(ir, TG_OP_NEG, grown(ir, sine, h.sine))};
    return (parts){grown(ir, sine, h.cosine), times(ir, cosine, h.sine)};
}

/* (sinh x cosh x + i sin y cos y) / (sinh^2 x + cos^2 y), whose divisor cannot cancel. */
static parts hyperbolic_tangent(tg_ir *ir, parts z)
{
    double limit = is_f64(z.real) ? 350 : 43; /* the result is 1 long before e^2x overflows */
    const tg_node *x = z.real;
    hyperbolic h =
        hyperbolic_of(ir, minimum(ir, maximum(ir, x, number(ir, x, -limit)), number(ir, x, limit)));
    const tg_node *sine = unary(ir, TG_OP_SIN, z.imag), *cosine = unary(ir, TG_OP_COS, z.imag);
    const tg_node *divisor = plus(ir, times(ir, h.sine, h.sine), times(ir, cosine, cosine));
    return (parts){over(ir, times(ir, h.sine, h.cosine), divisor),
                   over(ir, times(ir, sine, cosine), divisor)};
}

tg_parts tg_complex_function(tg_ir *ir, tg_op op, tg_parts z, tg_parts w)
{
    switch (op) {
    case TG_OP_MUL:
        return product(ir, z, w);
    case TG_OP_DIV:
        return quotient(ir, z, w);
    case TG_OP_POW:
        return power(ir, z, w);
    case TG_OP_SQRT:
        return square_root(ir, z);
    case TG_OP_EXP:
        return exponential(ir, z);
    case TG_OP_EXPM1:
        return exponential_minus_one(ir, z);
    case TG_OP_LOG:
        return logarithm(ir, z);
    case TG_OP_LOG1P:
        return logarithm_of_one_plus(ir, z);
    case TG_OP_SIN:
    case TG_OP_COS:
        return sinusoid(ir, z, op == TG_OP_COS);
    case TG_OP_TANH:
        return hyperbolic_tangent(ir, z);
    default:
        tg_fail(TG_ERR_INTERNAL, "no lowering for %s of complex numbers", tg_op_text(op));
    }
}
