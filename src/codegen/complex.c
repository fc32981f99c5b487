/* A complex number is the integer that holds its bits, so that it moves like any other element.
 * A pass has spelled its arithmetic on the parts, except where an op accumulates whole numbers. */
#include "codegen/emit.h"

static tg_value interleave(tg_emitter *e, tg_value real_part, tg_value imag_part)
{
    int lanes = tg_llvm_lanes(real_part), *picks = TG_NEW(e->arena, int, 2 * lanes);
    for (int i = 0; i < 2 * lanes; i++)
        picks[i] = i / 2 + i % 2 * lanes;
    tg_dtype dtype = tg_llvm_width(real_part) == 64 ? TG_C128 : TG_C64;
    return LLVMBuildBitCast(e->builder, tg_llvm_shuffle(e, real_part, imag_part, picks, 2 * lanes),
                            type_like(e, real_part, dtype), "");
}

static tg_value as_parts(tg_emitter *e, tg_value z, tg_dtype dtype)
{
    LLVMTypeRef type = tg_llvm_type(e, (tg_value_type){tg_dtype_part(dtype), 2 * tg_llvm_lanes(z)});
    return LLVMBuildBitCast(e->builder, z, type, "");
}

static tg_value part_of(tg_emitter *e, tg_value z, tg_dtype dtype, int part)
{
    int lanes = tg_llvm_lanes(z), *picks = TG_NEW(e->arena, int, lanes);
    for (int i = 0; i < lanes; i++)
        picks[i] = 2 * i + part;
    tg_value parts = as_parts(e, z, dtype);
    return tg_llvm_shuffle(e, parts, parts, picks, lanes);
}

tg_value tg_emit_complex(tg_emitter *e, tg_op op, tg_dtype dtype, const tg_value *in)
{
    if (op == TG_OP_COMPLEX)
        return interleave(e, in[0], in[1]);
    if (op == TG_OP_REAL || op == TG_OP_IMAG)
        return part_of(e, in[0], dtype, op == TG_OP_IMAG);
    if (op == TG_OP_ADD) {
        tg_value sum = add(e, as_parts(e, in[0], dtype), as_parts(e, in[1], dtype));
        return LLVMBuildBitCast(e->builder, sum, LLVMTypeOf(in[0]), "");
    }
    if (op != TG_OP_MUL)
        tg_fail(TG_ERR_INTERNAL, "no code for %s of complex numbers", tg_op_text(op));

    tg_value a = part_of(e, in[0], dtype, 0), b = part_of(e, in[0], dtype, 1);
    tg_value c = part_of(e, in[1], dtype, 0), d = part_of(e, in[1], dtype, 1);
    return interleave(e, mul_add(e, a, c, negate(e, mul(e, b, d))), mul_add(e, a, d, mul(e, b, c)));
}
