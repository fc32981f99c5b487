/* log and the functions built on it. With x = 2^k m and s = (m - 1) / (m + 1),
 * log(x) = k ln 2 + 2 atanh(s). */
#include "codegen/maths/coefficients.h"
#include "codegen/maths/double_word.h"
#include "codegen/maths/maths.h"

/* m is always within sqrt(1/2) and sqrt(2). Where log(x) is not finite, k is that result. */
typedef struct {
    tg_value k, m;
} scientific;

/* Whether x is anything but a positive normal number, by one signed comparison of its bits. */
static tg_value is_unusual(tg_emitter *e, tg_value x)
{
    tg_value nudge = sub(e, bits_of(e, real(x, -0.0)), bits_of(e, smallest_normal(x)));
    return compare_ints(e, add(e, bits_of(e, x), nudge), LLVMIntSGE,
                        add(e, bits_of(e, real(x, INFINITY)), nudge));
}

static scientific split(tg_emitter *e, tg_value x)
{
    /* An integer put into the low bits of `base` adds to its value. */
    int places = fraction_bits(x);
    tg_value base = power_of_two(x, places), usual_origin = plus(e, base, exponent_bias(x));

    tg_branch unusual = tg_llvm_begin_if(e, tg_llvm_any(e, is_unusual(e, x)), true);
    tg_value is_small = compare(e, x, LLVMRealOLT, smallest_normal(x));
    tg_value scaled = choose(e, is_small, mul(e, x, base), x);
    tg_value origin = choose(e, is_small, plus(e, usual_origin, places), usual_origin);
    origin = choose(e, equals(e, x, 0), real(x, INFINITY), origin);
    origin = choose(e, equals(e, x, INFINITY), real(x, -INFINITY), origin);
    origin = choose(e, compare(e, x, LLVMRealULT, zero(x)), real(x, NAN), origin);
    tg_llvm_end_if(e, &unusual);
    x = tg_llvm_merge(e, &unusual, scaled, x);
    origin = tg_llvm_merge(e, &unusual, origin, usual_origin);

    tg_value lowest_m = bits_of(e, real(x, M_SQRT1_2));
    tg_value moved = add(e, bits_of(e, x), sub(e, bits_of(e, real(x, 1)), lowest_m));
    tg_value exponent = either(e, shift(e, LLVMLShr, moved, places), bits_of(e, base));
    return (scientific){sub(e, from_bits(e, exponent), origin),
                        from_bits(e, add(e, keep_bits(e, moved, fraction_mask(x)), lowest_m))};
}

/* 2 s = f - s f with f = m - 1, which is exact; so the error of s touches only a small term. */
tg_value tg_emit_log(tg_emitter *e, tg_value x)
{
    scientific parts = split(e, x);
    tg_value f = plus(e, parts.m, -1);
    tg_value s = divide(e, f, plus(e, parts.m, 1)), square = mul(e, s, s);
    tg_value rest = mul_add(e, square, polynomial(e, atanh_series, square), negate(e, f));
    return mul_add(e, parts.k, real(x, M_LN2), mul_add(e, s, rest, f));
}

/* log1p(x) = log(u) + lost / u, where u is 1 + x as rounded. */
tg_value tg_emit_log1p(tg_emitter *e, tg_value x)
{
    tg_value u = plus(e, x, 1), lost = sub(e, x, plus(e, u, -1));
    tg_value correction =
        choose(e, compare(e, lost, LLVMRealONE, zero(x)), divide(e, lost, u), zero(x));
    return choose(e, equals(e, x, 0), x, add(e, tg_emit_log(e, u), correction));
}

/* (m - 1) / (m + 1) */
static double_word precise_ratio(tg_emitter *e, tg_value m)
{
    tg_value f = plus(e, m, -1);
    double_word divisor = exact_sum(e, real(m, 1), m);
    tg_value s = divide(e, f, divisor.high);
    double_word back = scale(e, divisor, s);
    tg_value inverse = mul_add(e, s, real(m, -0.5), real(m, 0.5));
    return (double_word){s, mul(e, sub(e, sub(e, f, back.high), back.low), inverse)};
}

/* pow multiplies the error of this by as much as the largest exponent, so the first two terms of
 * the series are taken in double words. */
static double_word precise_log(tg_emitter *e, scientific x)
{
    const double *ln2 = ln2_pieces[is_f64(x.m)].at, *two_thirds = two_thirds_pieces[is_f64(x.m)].at;
    double_word s = precise_ratio(e, x.m);
    double_word square = exact_product(e, s.high, s.high), cube = scale(e, square, s.high);
    double_word cubic = scale(e, cube, real(x.m, two_thirds[0]));
    double_word linear_sum = exact_sum(e, times(e, x.k, ln2[0]), times(e, s.high, 2));
    double_word cubic_sum = exact_sum(e, linear_sum.high, cubic.high);

    tg_value z = square.high, slope = mul_add(e, mul_add(e, z, z, z), real(z, 2), real(z, 2));
    tg_value tail = mul_add(e, z, polynomial(e, atanh_tail_series, z), real(z, two_thirds[1]));
    tg_value low = add(e, add(e, linear_sum.low, cubic_sum.low), cubic.low);
    low = mul_add(e, x.k, real(z, ln2[1]), mul_add(e, s.low, slope, low));
    return exact_sum(e, cubic_sum.high, mul_add(e, cube.high, tail, low));
}

/* size^y, for a size that is not negative. */
static tg_value power_of_size(tg_emitter *e, tg_value size, tg_value y)
{
    scientific parts = split(e, size);
    double_word log = precise_log(e, parts);
    log.high = choose(e, is_below(e, magnitude(e, parts.k), INFINITY), log.high, parts.k);

    double_word exponent = scale(e, log, y);
    tg_value matters = is_below(e, magnitude(e, exponent.high), exponent_bias(y));
    tg_value result =
        tg_emit_precise_exp(e, exponent.high, choose(e, matters, exponent.low, zero(y)));
    return choose(e, either(e, equals(e, size, 1), equals(e, y, 0)), real(y, 1), result);
}

static tg_value has_fraction(tg_emitter *e, tg_value x)
{
    return compare(e, tg_emit_round(e, x), LLVMRealUNE, x);
}

tg_value tg_emit_pow(tg_emitter *e, tg_value x, tg_value y)
{
    tg_value result = power_of_size(e, magnitude(e, x), y);
    tg_value is_finite_negative =
        both(e, is_below(e, x, 0), compare(e, x, LLVMRealOGT, real(x, -INFINITY)));
    tg_value for_fraction = choose(e, is_finite_negative, real(x, NAN), result);
    tg_value for_integer =
        choose(e, has_fraction(e, times(e, y, 0.5)), flip_sign(e, result, x), result);
    return choose(e, has_fraction(e, y), for_fraction, for_integer);
}
