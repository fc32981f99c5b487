/* sin and cos. Both find r within pi/2 of 0 whose sine is the result; cos(a) is sin(a + pi/2). */
#include "codegen/maths/coefficients.h"
#include "codegen/maths/maths.h"

/* Up to here, the pieces of pi are enough. */
static double largest_moderate(const tg_emitter *e, tg_value x)
{
    return is_f64(x) ? 0x1p24 : e->has.fma ? 0x1p15 : 0x1p12;
}

static tg_value reduce_moderate(tg_emitter *e, tg_value a, bool is_cos)
{
    tg_value sum = is_cos ? add(e, mul_add(e, a, real(a, M_1_PI), real(a, 0.5)), rounder(a, 0))
                          : mul_add(e, a, real(a, M_1_PI), rounder(a, 0));
    tg_value n = sub(e, sum, rounder(a, 0));
    tg_value r = subtract_multiple(e, a, is_cos ? plus(e, n, -0.5) : n,
                                   e->has.fma ? pi_pieces : short_pi_pieces);
    tg_value sign_if_odd = shift(e, LLVMShl, bits_of(e, sum), tg_llvm_width(a) - 1);
    return xor_bits(e, r, from_bits(e, sign_if_odd));
}

enum { WIDE_BITS = 192 };

static tg_value to_wide(tg_emitter *e, tg_value word)
{
    return LLVMBuildZExt(e->builder, word, LLVMIntTypeInContext(e->context, WIDE_BITS), "");
}

/* a / pi modulo 2, with 191 bits of fraction, for a scalar f64 of at least 1. The higher bits of
 * 1 / pi would only add even integers, and the lower ones too little to matter. */
static tg_value half_turns(tg_emitter *e, tg_value a)
{
    tg_value words = LLVMConstStringInContext2(e->context, (const char *)inverse_pi_words,
                                               sizeof inverse_pi_words, true);
    tg_value bits = bits_of(e, a);
    /* A NaN may have come by a sign on its way here. */
    tg_value exponent = keep_bits(e, shift(e, LLVMLShr, bits, fraction_bits(a)), 2047);
    tg_value skipped_bits = sub(e, integer(e, bits, 2047), exponent);
    tg_value skipped_bytes = shift(e, LLVMLShr, add(e, skipped_bits, integer(e, bits, 7)), 3);
    tg_value significand =
        either(e, keep_bits(e, bits, fraction_mask(a)), integer(e, bits, fraction_mask(a) + 1));
    significand =
        to_wide(e, binary(e, LLVMShl, significand, keep_bits(e, negate(e, skipped_bits), 7)));

    tg_value address =
        LLVMBuildGEP2(e->builder, LLVMInt8TypeInContext(e->context),
                      tg_llvm_table(e, "tg.inverse_pi", words), &skipped_bytes, 1, "");
    tg_value window = LLVMBuildLoad2(e->builder, LLVMTypeOf(significand), address, "");
    LLVMSetAlignment(window, 1);
    return mul(e, significand, window);
}

/* The bits of `wide` from `first` up, as an f64. Only 63, which convert in one instruction. */
static tg_value digits_from(tg_emitter *e, tg_value wide, int first)
{
    tg_value word = convert(e, LLVMTrunc, shift(e, LLVMLShr, wide, first), TG_I64);
    return convert(e, LLVMSIToFP, keep_bits(e, word, INT64_MAX), TG_F64);
}

/* Payne and Hanek's reduction, of one f64. */
static tg_value reduce_one_huge(tg_emitter *e, tg_value a, bool is_cos)
{
    tg_value turns = half_turns(e, a);
    if (is_cos)
        turns = add(e, turns, shift(e, LLVMShl, integer(e, turns, 1), WIDE_BITS - 2));

    /* The sine is negative in odd half turns, and its size is even about their middles. */
    tg_value fraction = shift(e, LLVMShl, turns, 1);
    tg_value is_late = compare_ints(e, fraction, LLVMIntSLT, zero(turns));
    tg_value distance = choose(e, is_late, negate(e, fraction), fraction);
    tg_value angle = mul(e, shift(e, LLVMLShr, distance, 64), integer(e, turns, pi_word));

    /* `angle` has 190 bits of fraction. */
    tg_value r = add(e, times(e, digits_from(e, angle, 128), 0x1p-62),
                     times(e, digits_from(e, angle, 65), 0x1p-125));
    return choose(e, compare_ints(e, turns, LLVMIntSLT, zero(turns)), negate(e, r), r);
}

static tg_value reduce_huge(tg_emitter *e, tg_value a, bool is_cos)
{
    tg_value all =
        LLVMBuildFPCast(e->builder, at_least(e, a, real(a, 1)), type_like(e, a, TG_F64), "");
    int lanes = tg_llvm_lanes(a);
    if (lanes == 1)
        return LLVMBuildFPCast(e->builder, reduce_one_huge(e, all, is_cos), LLVMTypeOf(a), "");

    tg_repeat repeat = tg_llvm_begin_repeat(e);
    tg_value lane = tg_llvm_variable(e, &repeat, index_of(e, 0));
    tg_value before = tg_llvm_variable(e, &repeat, all);
    tg_value r = reduce_one_huge(e, LLVMBuildExtractElement(e->builder, before, lane, ""), is_cos);
    tg_value after = LLVMBuildInsertElement(e->builder, before, r, lane, "");
    tg_value next = add(e, lane, index_of(e, 1));
    tg_llvm_set_next(e, lane, next);
    tg_llvm_set_next(e, before, after);
    tg_llvm_repeat_while(e, &repeat, compare_ints(e, next, LLVMIntSLT, index_of(e, lanes)));
    return LLVMBuildFPCast(e->builder, after, LLVMTypeOf(a), "");
}

/* Of an `a` that is not negative. */
static tg_value sinusoid(tg_emitter *e, tg_value a, bool is_cos)
{
    tg_value r = reduce_moderate(e, a, is_cos);
    tg_value is_huge = compare(e, a, LLVMRealOGT, real(a, largest_moderate(e, a)));
    tg_branch huge = tg_llvm_begin_if(e, tg_llvm_any(e, is_huge), true);
    tg_value exact = reduce_huge(e, a, is_cos);
    exact = choose(e, both(e, is_huge, is_below(e, a, INFINITY)), exact, r);
    tg_llvm_end_if(e, &huge);
    r = tg_llvm_merge(e, &huge, exact, r);

    tg_value square = mul(e, r, r);
    tg_value sine = mul_add(e, mul(e, r, square), polynomial(e, sin_series, square), r);
    return clamp(e, sine, -1, 1);
}

tg_value tg_emit_sin(tg_emitter *e, tg_value x)
{
    return flip_sign(e, sinusoid(e, magnitude(e, x), false), x);
}

tg_value tg_emit_cos(tg_emitter *e, tg_value x)
{
    return sinusoid(e, magnitude(e, x), true);
}
