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

/* Each pair takes its first lane from that pair of x, and its second from that of y. */
static tg_value within_pairs(tg_emitter *e, tg_value x, tg_value y, int of_x, int of_y)
{
    int lanes = tg_llvm_lanes(x), *picks = TG_NEW(e->arena, int, lanes);
    for (int i = 0; i < lanes; i += 2) {
        picks[i] = i + of_x;
        picks[i + 1] = lanes + i + of_y;
    }
    return tg_llvm_shuffle(e, x, y, picks, lanes);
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

    /* (a + bi)(c + di) = [a, b] * [c, c] + [b, a] * [-d, d], with no shuffle across pairs. */
    tg_value x = as_parts(e, in[0], dtype), y = as_parts(e, in[1], dtype);
    tg_value signs = within_pairs(e, real(y, -1), real(y, 1), 0, 1);
    tg_value crossed =
        mul(e, within_pairs(e, x, x, 1, 0), mul(e, within_pairs(e, y, y, 1, 1), signs));
    tg_value product = mul_add(e, x, within_pairs(e, y, y, 0, 0), crossed);
    return LLVMBuildBitCast(e->builder, product, LLVMTypeOf(in[0]), "");
}
