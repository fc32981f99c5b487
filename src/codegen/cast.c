/* Casts between any two real dtypes or bool. None calls a library or gives poison. */
#include "codegen/emit.h"

#include <math.h>

enum {
    F16_INFINITY = 0x7c00,
    F16_NAN = 0x7e00,
    F16_SMALLEST_NORMAL = 0x0400,
    F16_SIGN = 0x8000,
    F16_SHIFT = 23 - 10,           /* from its fraction to that of an f32 */
    F16_REBIAS = (127 - 15) << 23, /* from its exponent to that of an f32 */
    BF16_NAN = 0x7fc0,
};

static LLVMTypeRef native_half(tg_emitter *e, tg_value like)
{
    LLVMTypeRef half = LLVMHalfTypeInContext(e->context);
    return tg_llvm_lanes(like) > 1 ? LLVMVectorType(half, (unsigned)tg_llvm_lanes(like)) : half;
}

static tg_value f16_to_f32(tg_emitter *e, tg_value x)
{
    if (e->has.half_casts)
        return convert(e, LLVMFPExt, LLVMBuildBitCast(e->builder, x, native_half(e, x), ""),
                       TG_F32);

    x = convert(e, LLVMZExt, x, TG_U32);
    tg_value size = keep_bits(e, x, F16_SIGN - 1);
    tg_value is_finite = compare_ints(e, size, LLVMIntSLT, integer(e, x, F16_INFINITY));
    tg_value rebias =
        choose(e, is_finite, integer(e, x, F16_REBIAS), integer(e, x, 2ULL * F16_REBIAS));
    tg_value normal = from_bits(e, add(e, shift(e, LLVMShl, size, F16_SHIFT), rebias));
    tg_value denormal = mul(e, convert(e, LLVMSIToFP, size, TG_F32), real(normal, 0x1p-24));
    tg_value is_denormal = compare_ints(e, size, LLVMIntSLT, integer(e, x, F16_SMALLEST_NORMAL));
    return copy_sign(e, choose(e, is_denormal, denormal, normal),
                     from_bits(e, shift(e, LLVMShl, x, 16)));
}

/* bits / 2^count, to the nearest, with ties to even. */
static tg_value round_off(tg_emitter *e, tg_value bits, int count)
{
    tg_value is_odd = keep_bits(e, shift(e, LLVMLShr, bits, count), 1);
    tg_value nudge = add(e, is_odd, integer(e, bits, (UINT64_C(1) << (count - 1)) - 1));
    return shift(e, LLVMLShr, add(e, bits, nudge), count);
}

static tg_value f32_to_f16(tg_emitter *e, tg_value x)
{
    if (e->has.half_casts)
        return convert(e, LLVMBitCast, LLVMBuildFPTrunc(e->builder, x, native_half(e, x), ""),
                       TG_F16);

    tg_value size = at_most(e, magnitude(e, x), real(x, 0x1p16)), bits = bits_of(e, size);
    tg_value normal = round_off(e, sub(e, bits, integer(e, bits, F16_REBIAS)), F16_SHIFT);
    /* The last place of 0.5 is the spacing of f16's denormals, so the sum rounds to them. */
    tg_value denormal = sub(e, bits_of(e, add(e, size, real(x, 0.5))), bits_of(e, real(x, 0.5)));
    tg_value half = choose(e, compare(e, size, LLVMRealOLT, real(x, 0x1p-14)), denormal, normal);
    half = choose(e, is_nan(e, x), integer(e, bits, F16_NAN), half);
    tg_value sign = keep_bits(e, shift(e, LLVMLShr, bits_of(e, x), 16), F16_SIGN);
    return convert(e, LLVMTrunc, either(e, half, sign), TG_F16);
}

static tg_value bf16_to_f32(tg_emitter *e, tg_value x)
{
    return from_bits(e, shift(e, LLVMShl, convert(e, LLVMZExt, x, TG_U32), 16));
}

static tg_value f32_to_bf16(tg_emitter *e, tg_value x)
{
    tg_value rounded = round_off(e, bits_of(e, x), 16);
    rounded = choose(e, is_nan(e, x), integer(e, rounded, BF16_NAN), rounded);
    return convert(e, LLVMTrunc, rounded, TG_BF16);
}

/* An f64 as an f32 of two more digits than f16 has, the last set if any was lost, so that rounding
 * it again is exact. So few digits also fit where the f32 is denormal. */
static tg_value round_to_odd(tg_emitter *e, tg_value x)
{
    const uint64_t lost = (UINT64_C(1) << (52 - 12)) - 1;
    tg_value bits = bits_of(e, x),
             sticky = add(e, keep_bits(e, bits, lost), integer(e, bits, lost));
    return convert(e, LLVMFPTrunc, from_bits(e, keep_bits(e, either(e, bits, sticky), ~lost)),
                   TG_F32);
}

/* Saturates, and turns NaN into 0. On x86 LLVM's saturating casts would go lane by lane. */
static tg_value float_to_integer(tg_emitter *e, tg_value x, tg_dtype to)
{
    bool is_signed = tg_dtype_is(to, TG_SIGNED);
    int width = 8 * (int)tg_dtype_size(to), value_bits = width - is_signed;
    double past = ldexp(1, value_bits);
    double last = tg_llvm_width(x) == 32 ? nextafterf((float)past, 0) : nextafter(past, 0);

    tg_value within = clamp(e, x, is_signed ? -past : 0, last);
    within = choose(e, is_nan(e, x), zero(x), within);
    if (width < 32)
        return convert(e, LLVMTrunc, convert(e, LLVMFPToSI, within, TG_I32), to);
    tg_value whole = convert(e, is_signed ? LLVMFPToSI : LLVMFPToUI, within, to);
    if (past - last <= 1)
        return whole;
    return choose(e, compare(e, x, LLVMRealOGE, real(x, past)),
                  integer(e, whole, UINT64_MAX >> (64 - value_bits)), whole);
}

/* Between dtypes that LLVM computes with. */
static tg_value cast_native(tg_emitter *e, tg_value x, tg_dtype from, tg_dtype to)
{
    bool from_float = tg_dtype_is(from, TG_FLOAT), to_float = tg_dtype_is(to, TG_FLOAT);
    if (to == TG_BOOL)
        return from_float ? compare(e, x, LLVMRealUNE, zero(x))
                          : compare_ints(e, x, LLVMIntNE, zero(x));
    if (from_float)
        return to_float ? LLVMBuildFPCast(e->builder, x, type_like(e, x, to), "")
                        : float_to_integer(e, x, to);
    if (!to_float)
        return LLVMBuildIntCast2(e->builder, x, type_like(e, x, to), tg_dtype_is(from, TG_SIGNED),
                                 "");
    if (from == TG_BOOL) {
        tg_value like = LLVMGetPoison(type_like(e, x, to));
        return choose(e, x, real(like, 1), zero(like));
    }
    return convert(e, tg_dtype_is(from, TG_SIGNED) ? LLVMSIToFP : LLVMUIToFP, x, to);
}

/* A 64-bit integer with its low bits gathered into one where an f64 would have to round them. */
static tg_value keep_sticky(tg_emitter *e, tg_value x, tg_dtype dtype)
{
    enum { LOW_BITS = (1 << 12) - 1 };
    tg_value sticky = add(e, keep_bits(e, x, LOW_BITS), integer(e, x, LOW_BITS));
    tg_value shortened = keep_bits(e, either(e, x, sticky), ~(uint64_t)LOW_BITS);
    tg_value size = magnitude(e, cast_native(e, x, dtype, TG_F64));
    return choose(e, compare(e, size, LLVMRealOGE, real(size, 0x1p53)), shortened, x);
}

/* An f32 that rounds to the same half as `x` does. */
static tg_value toward_half(tg_emitter *e, tg_value x, tg_dtype from)
{
    if (from == TG_F32 || tg_dtype_size(from) < 4)
        return cast_native(e, x, from, TG_F32);
    if (from == TG_I64 || from == TG_U64)
        x = keep_sticky(e, x, from);
    return round_to_odd(e, cast_native(e, x, from, TG_F64));
}

/* Rounding twice is exact unless the first gives a tie, which is rare, as a NaN is. */
static tg_value f64_to_bf16(tg_emitter *e, tg_value x)
{
    tg_value near = convert(e, LLVMFPTrunc, x, TG_F32), bits = bits_of(e, near);
    tg_value raised = add(e, bits, integer(e, bits, 1 << 15));
    tg_value is_tie =
        LLVMBuildICmp(e->builder, LLVMIntEQ, keep_bits(e, raised, 0xffff), zero(bits), "");
    tg_value usual = convert(e, LLVMTrunc, shift(e, LLVMLShr, raised, 16), TG_BF16);
    tg_branch branch =
        tg_llvm_begin_if(e, tg_llvm_any(e, either(e, is_tie, is_nan(e, near))), true);
    tg_value exact = f32_to_bf16(e, round_to_odd(e, x));
    tg_llvm_end_if(e, &branch);
    return tg_llvm_merge(e, &branch, exact, usual);
}

tg_value tg_emit_cast(tg_emitter *e, tg_value x, tg_dtype from, tg_dtype to)
{
    if (from == to)
        return x;
    if (is_half(from)) {
        x = from == TG_F16 ? f16_to_f32(e, x) : bf16_to_f32(e, x);
        from = TG_F32;
    }
    if (!is_half(to))
        return cast_native(e, x, from, to);
    if (from == TG_F64 && to == TG_BF16)
        return f64_to_bf16(e, x);
    x = toward_half(e, x, from);
    return to == TG_F16 ? f32_to_f16(e, x) : f32_to_bf16(e, x);
}
