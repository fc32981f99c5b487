/* atan2 and hypot: the polar coordinates of a point. */
#include "codegen/maths/coefficients.h"
#include "codegen/maths/maths.h"

/* Mirrors the point into the first octant, where the tangent is at most 1. */
tg_value tg_emit_atan2(tg_emitter *e, tg_value y, tg_value x)
{
    tg_value across = magnitude(e, x), up = magnitude(e, y);
    tg_value is_steep = compare(e, up, LLVMRealOGT, across);
    tg_value tangent = divide(e, choose(e, is_steep, across, up), choose(e, is_steep, up, across));

    /* Two zeros have the tangent 0, and two infinities 1. */
    tg_value on_diagonal = choose(e, equals(e, up, 0), up, real(x, 1));
    tangent = choose(e, compare(e, up, LLVMRealOEQ, across), on_diagonal, tangent);

    tg_value square = mul(e, tangent, tangent);
    tg_value angle =
        mul_add(e, mul(e, tangent, square), polynomial(e, atan_series, square), tangent);
    angle = choose(e, is_steep, sub(e, real(x, M_PI_2), angle), angle);
    angle = choose(e, sign_is_set(e, x), sub(e, real(x, M_PI), angle), angle);
    return flip_sign(e, angle, y);
}

/* Works in units of a power of two near the longer side, so that its square is in range. */
tg_value tg_emit_hypot(tg_emitter *e, tg_value x, tg_value y)
{
    tg_value across = magnitude(e, x), up = magnitude(e, y);
    tg_value longer = choose(e, compare(e, up, LLVMRealOGT, across), up, across);
    double limit = ldexp(1, exponent_bias(x) - 1);
    tg_value unit = keep_bits(e, bits_of(e, clamp(e, longer, 1 / limit, limit)), ~fraction_mask(x));
    tg_value twice_bias = integer(e, unit, (uint64_t)exponent_bias(x) << (fraction_bits(x) + 1));
    tg_value inverse = from_bits(e, sub(e, twice_bias, unit));

    tg_value a = mul(e, x, inverse), b = mul(e, y, inverse);
    tg_value root = tg_emit_sqrt(e, mul_add(e, a, a, mul(e, b, b)));
    tg_value is_infinite = either(e, equals(e, across, INFINITY), equals(e, up, INFINITY));
    return choose(e, is_infinite, real(x, INFINITY), mul(e, root, from_bits(e, unit)));
}
