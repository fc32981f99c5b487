/* exp and the functions built on it. All write their argument as n ln 2 + r, with n an integer. */
#include "codegen/maths/coefficients.h"
#include "codegen/maths/maths.h"

typedef struct {
    tg_value n;
    tg_value power_bits; /* n plus an offset, in the place of a float's exponent */
} octave;

/* n is the integer nearest to x / unit. */
static octave nearest_octave(tg_emitter *e, tg_value x, double unit, int offset)
{
    tg_value sum = mul_add(e, x, real(x, 1 / unit), rounder(x, offset));
    return (octave){sub(e, sum, rounder(x, offset)),
                    shift(e, LLVMShl, bits_of(e, sum), fraction_bits(x))};
}

/* 2^n spans more than the normal floats, so it is applied as two factors, the outer one being
 * 2^half or 2^-half. At the lower clamp the inner one is exactly 0, so that the large negative
 * arguments of a masked softmax cause no slow underflow. */
tg_value tg_emit_exp(tg_emitter *e, tg_value x, tg_value low)
{
    int bias = exponent_bias(x), half = (bias + 1) / 2;
    tg_value outer = choose(e, sign_is_set(e, x), power_of_two(x, -half), power_of_two(x, half));
    x = clamp(e, x, -(bias + half) * M_LN2, (bias + 2) * M_LN2);

    octave at = nearest_octave(e, x, M_LN2, 2 * bias);
    tg_value r = subtract_multiple(e, x, at.n, ln2_pieces);
    if (low)
        r = add(e, r, low);
    tg_value inner = from_bits(e, sub(e, at.power_bits, bits_of(e, outer)));
    tg_value exp_r = mul_add(e, r, polynomial(e, exp_series, r), real(x, 1));
    return mul(e, mul(e, exp_r, inner), outer);
}

static tg_value reduced_expm1(tg_emitter *e, tg_value r)
{
    return mul_add(e, mul(e, r, r), polynomial(e, expm1_series, r), r);
}

/* expm1(x) = 2 (h expm1(r) + h - 1/2) with h = 2^(n-1), which is finite whenever the result is. */
tg_value tg_emit_expm1(tg_emitter *e, tg_value x)
{
    int bias = exponent_bias(x), digits = fraction_bits(x) + 1;
    tg_value within = clamp(e, x, -(digits + 2) * M_LN2, (bias + 1.25) * M_LN2);
    octave at = nearest_octave(e, within, M_LN2, bias - 1);
    tg_value h = from_bits(e, at.power_bits);
    tg_value expm1_r = reduced_expm1(e, subtract_multiple(e, within, at.n, ln2_pieces));
    tg_value half = mul_add(e, h, expm1_r, plus(e, h, -0.5));
    /* Halving would lose a denormal's last bit, and the sum the sign of a zero. */
    return choose(e, is_below(e, magnitude(e, x), ldexp(1, -digits)), x, add(e, half, half));
}

/* With x = n ln(2)/2 + r, s = 2^n and q = r coth(r), which needs few terms:
 *     tanh(x) = ((s - 1) q + (s + 1) r) / ((s + 1) q + (s - 1) r)
 * tanh flattens as n grows, so with FMA one word of ln 2 is enough. */
tg_value tg_emit_tanh(tg_emitter *e, tg_value x)
{
    double saturated = (fraction_bits(x) + 4) * M_LN2 / 2;
    x = clamp(e, x, -saturated, saturated);
    octave at = nearest_octave(e, x, M_LN2 / 2, exponent_bias(x));
    tg_value r = e->has.fma ? mul_add(e, at.n, real(x, -M_LN2 / 2), x)
                            : subtract_multiple(e, x, times(e, at.n, 0.5), ln2_pieces);
    tg_value square = mul(e, r, r);
    tg_value q = mul_add(e, square, polynomial(e, coth_series, square), real(x, 1));

    tg_value s = from_bits(e, at.power_bits);
    /* Spelled so that it is -0 for n = 0, which keeps the sign of a zero argument. */
    tg_value below = negate(e, sub(e, real(x, 1), s)), above = plus(e, s, 1);
    return divide(e, mul_add(e, below, q, mul(e, above, r)),
                  mul_add(e, above, q, mul(e, below, r)));
}

/* erf(a) = -expm1(-a - a P(a)). One formula covers the whole range, since expm1 is accurate near 0
 * and damps every error as a grows. */
tg_value tg_emit_erf(tg_emitter *e, tg_value x)
{
    tg_value a = at_most(e, magnitude(e, x), real(x, is_f64(x) ? 6 : 4));
    tg_value exponent = negate(e, mul_add(e, a, polynomial(e, erf_series, a), a));
    octave at = nearest_octave(e, exponent, M_LN2, exponent_bias(x));
    tg_value expm1_r = reduced_expm1(e, mul_add(e, at.n, real(x, -M_LN2), exponent));
    tg_value s = from_bits(e, at.power_bits);
    return flip_sign(e, mul_add(e, negate(e, s), expm1_r, sub(e, real(x, 1), s)), x);
}
