/* The correctly rounded functions: rounding to integers, the square root and the remainder. */
#include "codegen/maths/floats.h"
#include "codegen/maths/maths.h"

/* Ties go to even. */
tg_value tg_emit_round(tg_emitter *e, tg_value x)
{
    if (e->has.rounding)
        return intrinsic(e, "llvm.roundeven", TG_VALUES(x));
    /* From this size up there are only integers, so a sum with it rounds. */
    tg_value whole = power_of_two(x, fraction_bits(x)), size = magnitude(e, x);
    tg_value rounded = flip_sign(e, sub(e, add(e, size, whole), whole), x);
    return choose(e, compare(e, size, LLVMRealOLT, whole), rounded, x);
}

tg_value tg_emit_floor(tg_emitter *e, tg_value x)
{
    if (e->has.rounding)
        return intrinsic(e, "llvm.floor", TG_VALUES(x));
    tg_value nearest = tg_emit_round(e, x);
    return sub(e, nearest, choose(e, compare(e, nearest, LLVMRealOGT, x), real(x, 1), zero(x)));
}

tg_value tg_emit_ceil(tg_emitter *e, tg_value x)
{
    if (e->has.rounding)
        return intrinsic(e, "llvm.ceil", TG_VALUES(x));
    return negate(e, tg_emit_floor(e, negate(e, x)));
}

tg_value tg_emit_sqrt(tg_emitter *e, tg_value x)
{
    return intrinsic(e, "llvm.sqrt", TG_VALUES(x));
}

/* x scaled by a power of two to lie within 1 and 2. */
static tg_value significand_of(tg_emitter *e, tg_value x)
{
    tg_value is_denormal = compare(e, x, LLVMRealOLT, smallest_normal(x));
    x = choose(e, is_denormal, mul(e, x, power_of_two(x, fraction_bits(x))), x);
    tg_value fraction = keep_bits(e, bits_of(e, x), fraction_mask(x));
    return from_bits(e, either(e, fraction, bits_of(e, real(x, 1))));
}

/* The remainder of x / y, exactly, if the quotient has at most half a significand of bits. */
static tg_value short_remainder(tg_emitter *e, tg_value x, tg_value y)
{
    tg_value quotient = negate(e, tg_emit_floor(e, divide(e, x, y))), y_high = upper_half(e, y);
    tg_value rest = mul_add(e, quotient, sub(e, y, y_high), mul_add(e, quotient, y_high, x));
    /* The division may have rounded up to an integer. */
    return choose(e, is_below(e, rest, 0), add(e, rest, y), rest);
}

/* Long division, by the divisor times whatever power of two keeps each quotient short. */
tg_value tg_emit_fmod(tg_emitter *e, tg_value x, tg_value y)
{
    tg_value dividend = magnitude(e, x), divisor = magnitude(e, y);
    tg_value is_defined =
        both(e, is_below(e, dividend, INFINITY), compare(e, divisor, LLVMRealOGT, zero(x)));
    dividend = choose(e, is_defined, dividend, real(x, NAN));
    tg_value step = mul(e, significand_of(e, divisor), power_of_two(x, 1 - fraction_bits(x) / 2));

    tg_repeat repeat = tg_llvm_begin_repeat(e);
    tg_value before = tg_llvm_variable(e, &repeat, dividend);
    tg_value leading_bit = from_bits(e, keep_bits(e, bits_of(e, before), ~fraction_mask(x)));
    tg_value multiple = at_least(e, mul(e, step, leading_bit), divisor);
    tg_value after = choose(e, compare(e, before, LLVMRealOGE, divisor),
                            short_remainder(e, before, multiple), before);
    tg_llvm_set_next(e, before, after);
    tg_llvm_repeat_while(e, &repeat, tg_llvm_any(e, compare(e, after, LLVMRealOGE, divisor)));
    return flip_sign(e, after, x);
}
