/* exp and its kin. They write an exponent as n ln 2 + r, with n an integer and r small. */
#include "codegen/maths/coefficients.h"
#include "codegen/maths/double_word.h"
#include "codegen/maths/maths.h"

typedef struct {
    tg_value n;
    tg_value bits; /* whose lowest ones hold n plus an offset */
} octave;

/* n is the integer nearest to x / unit. */
static octave nearest_octave(tg_emitter *e, tg_value x, double unit, int offset)
{
    tg_value sum = mul_add(e, x, real(x, 1 / unit), rounder(x, offset));
    return (octave){sub(e, sum, rounder(x, offset)), bits_of(e, sum)};
}

/* The power of two whose exponent field is in the lowest of `bits`. */
static tg_value with_exponent(tg_emitter *e, tg_value bits)
{
    return from_bits(e, shift(e, LLVMShl, bits, fraction_bits(bits)));
}

/* At the lower bound the factors of scale_by_octave are exactly 0, so that the large negative
 * arguments of a masked softmax cause no slow underflow. */
static tg_value clamp_exponent(tg_emitter *e, tg_value x)
{
    return clamp(e, x, -2 * exponent_bias(x) * M_LN2, (exponent_bias(x) + 2) * M_LN2);
}

/* x 2^n, for an offset of twice the bias. 2^n spans more than the normal floats, so it is applied
 * as two factors, each with half of n. */
static tg_value scale_by_octave(tg_emitter *e, tg_value x, octave at)
{
    tg_value halved = shift(e, LLVMShl, at.bits, fraction_bits(x) - 1);
    tg_value first = both(e, halved, bits_of(e, real(x, INFINITY)));
    tg_value second = sub(e, bits_of(e, with_exponent(e, at.bits)), first);
    return mul(e, mul(e, x, from_bits(e, first)), from_bits(e, second));
}

tg_value tg_emit_exp(tg_emitter *e, tg_value x)
{
    x = clamp_exponent(e, x);
    octave at = nearest_octave(e, x, M_LN2, 2 * exponent_bias(x));
    tg_value r = subtract_multiple(e, x, at.n, ln2_pieces);
    return scale_by_octave(e, mul_add(e, r, polynomial(e, exp_series, r), real(x, 1)), at);
}

tg_value tg_emit_precise_exp(tg_emitter *e, tg_value high, tg_value low)
{
    const double *ln2 = ln2_pieces[is_f64(high)].at;
    high = clamp_exponent(e, high);
    octave at = nearest_octave(e, high, M_LN2, 2 * exponent_bias(high));
    double_word r = exact_sum(e, mul_add(e, at.n, real(high, -ln2[0]), high),
                              mul_add(e, at.n, real(high, -ln2[1]), low));
    double_word linear = exact_sum(e, real(high, 1), r.high);
    tg_value rest = mul_add(e, mul(e, r.high, r.high), polynomial(e, expm1_series, r.high),
                            mul_add(e, r.low, linear.high, linear.low));
    return scale_by_octave(e, add(e, linear.high, rest), at);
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
    tg_value h = with_exponent(e, at.bits);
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
    tg_value q_past_one = mul(e, square, polynomial(e, coth_series, square));

    tg_value s = with_exponent(e, at.bits);
    /* Spelled so that it is -0 for n = 0, which keeps the sign of a zero argument. */
    tg_value below = negate(e, sub(e, real(x, 1), s)), above = plus(e, s, 1);
    tg_value numerator = add(e, below, mul_add(e, below, q_past_one, mul(e, above, r)));
    return divide(e, numerator, add(e, above, mul_add(e, above, q_past_one, mul(e, below, r))));
}

/* With x = n ln 2 + r and q = r coth(r/2), exp(x) = 2^n (q + r) / (q - r), so one division serves
 * both exp and exp(x) / (exp(x) + 1). Both terms are raised so that 2^n is never a denormal. */
tg_value tg_emit_sigmoid(tg_emitter *e, tg_value x)
{
    int raised = fraction_bits(x) + 4, offset = exponent_bias(x) + raised;
    x = clamp(e, x, -offset * M_LN2, raised * M_LN2);
    octave at = nearest_octave(e, x, M_LN2, offset);
    tg_value r = subtract_multiple(e, x, at.n, ln2_pieces), square = mul(e, r, r);
    tg_numbers of_half = coth_series[is_f64(x)];
    for (int i = 0; i < of_half.count; i++)
        of_half.at[i] = ldexp(of_half.at[i], -1 - 2 * i);
    tg_value q = mul_add(e, square, evaluate(e, &of_half, square), real(x, 2));
    tg_value odds = mul(e, with_exponent(e, at.bits), add(e, q, r));
    return divide(e, odds, mul_add(e, sub(e, q, r), real(x, ldexp(1, raised)), odds));
}

/* erf(a) = a P(a) / (a P(a) + Q(a)). As Q fades, so does the effect of rounding in P, which in a
 * plain ratio of polynomials would pass 4 ulp. */
static tg_value erf_by_ratio(tg_emitter *e, tg_value a)
{
    tg_value odds = mul(e, a, evaluate(e, &erf_numerator, a));
    return divide(e, odds, add(e, odds, evaluate(e, &erf_complement, a)));
}

/* erf(a) = -expm1(-a - a P(a)). This is slower, but in f64 the terms of Q would cancel too much. */
static tg_value erf_by_exponent(tg_emitter *e, tg_value a)
{
    tg_value exponent = negate(e, mul_add(e, a, evaluate(e, &erf_exponent, a), a));
    octave at = nearest_octave(e, exponent, M_LN2, exponent_bias(a));
    tg_value expm1_r = reduced_expm1(e, mul_add(e, at.n, real(a, -M_LN2), exponent));
    tg_value s = with_exponent(e, at.bits);
    return mul_add(e, negate(e, s), expm1_r, sub(e, real(a, 1), s));
}

tg_value tg_emit_erf(tg_emitter *e, tg_value x)
{
    tg_value a = at_most(e, magnitude(e, x), real(x, erf_limits[is_f64(x)]));
    return flip_sign(e, is_f64(x) ? erf_by_exponent(e, a) : erf_by_ratio(e, a), x);
}
