/* Sums of products of adjacent narrow integers, by the instructions that a target has for them. */
#include "codegen/emit.h"

#include "support/text.h"

#include <llvm/Config/llvm-config.h>

typedef struct {
    tg_value x, y, addend;
    tg_dtype x_dtype, y_dtype;
    bool small; /* y is within 64 either way, so two products of bytes sum to an i16 */
} operands;

typedef tg_value form(tg_emitter *e, operands in);

static int group_of(const operands *in)
{
    return tg_llvm_lanes(in->x) / tg_llvm_lanes(in->addend);
}

static tg_value every(tg_emitter *e, tg_value x, int first, int step, int count)
{
    if (count == 1)
        return LLVMBuildExtractElement(e->builder, x, index_of(e, first), "");
    int *picks = TG_NEW(e->arena, int, count);
    for (int i = 0; i < count; i++)
        picks[i] = first + i * step;
    return tg_llvm_shuffle(e, x, x, picks, count);
}

static tg_value in_plain_steps(tg_emitter *e, operands in)
{
    tg_value products = mul(e, tg_emit_cast(e, in.x, in.x_dtype, TG_I32),
                            tg_emit_cast(e, in.y, in.y_dtype, TG_I32));
    tg_value sums = in.addend;
    for (int i = 0; i < group_of(&in); i++)
        sums = add(e, sums, every(e, products, i, group_of(&in), tg_llvm_lanes(sums)));
    return sums;
}

static tg_value by_pmaddwd(tg_emitter *e, operands in)
{
    int lanes = tg_llvm_lanes(in.addend);
    const char *name = lanes == 16  ? "llvm.x86.avx512.pmaddw.d.512"
                       : lanes == 8 ? "llvm.x86.avx2.pmadd.wd"
                                    : "llvm.x86.sse2.pmadd.wd";
    return add(e, in.addend,
               tg_llvm_intrinsic(e, name, NULL, 0,
                                 TG_VALUES(tg_emit_cast(e, in.x, in.x_dtype, TG_I16),
                                           tg_emit_cast(e, in.y, in.y_dtype, TG_I16))));
}

/* This saturates unless the products are small. */
static tg_value by_pmaddubsw(tg_emitter *e, operands in)
{
    int lanes = tg_llvm_lanes(in.addend);
    const char *name = lanes == 16  ? "llvm.x86.avx512.pmaddubs.w.512"
                       : lanes == 8 ? "llvm.x86.avx2.pmadd.ub.sw"
                                    : "llvm.x86.ssse3.pmadd.ub.sw.128";
    tg_value pairs = tg_llvm_intrinsic(e, name, NULL, 0, TG_VALUES(in.x, in.y));
    return by_pmaddwd(e, (operands){pairs, integer(e, pairs, 1), in.addend, TG_I16, TG_I16});
}

/* Until LLVM 22 the bytes are passed as words. */
static tg_value by_vpdpbusd(tg_emitter *e, operands in)
{
    LLVMTypeRef type = LLVMTypeOf(LLVM_VERSION_MAJOR < 22 ? in.addend : in.x);
    const char *name =
        tg_format(e->arena, "llvm.x86.avx512.vpdpbusd.%d", 32 * tg_llvm_lanes(in.addend));
    return tg_llvm_intrinsic(e, name, NULL, 0,
                             TG_VALUES(in.addend, LLVMBuildBitCast(e->builder, in.x, type, ""),
                                       LLVMBuildBitCast(e->builder, in.y, type, "")));
}

static tg_value by_sdot(tg_emitter *e, operands in)
{
    return tg_llvm_intrinsic(e, "llvm.aarch64.neon.sdot",
                             (LLVMTypeRef[]){LLVMTypeOf(in.addend), LLVMTypeOf(in.x)}, 2,
                             TG_VALUES(in.addend, in.x, in.y));
}

static tg_value by_smull(tg_emitter *e, operands in)
{
    tg_value products =
        mul(e, tg_emit_cast(e, in.x, TG_I8, TG_I16), tg_emit_cast(e, in.y, TG_I8, TG_I16));
    return add(e, in.addend,
               tg_llvm_intrinsic(e, "llvm.aarch64.neon.saddlp",
                                 (LLVMTypeRef[]){LLVMTypeOf(in.addend), LLVMTypeOf(products)}, 2,
                                 TG_VALUES(products)));
}

static form *form_for(const tg_features *has, const operands *in)
{
    bool are_pairs = group_of(in) == 2, are_quads = group_of(in) == 4 && has->byte_dots;
    if (has->is_x86 && are_pairs)
        return by_pmaddwd;
    if (in->y_dtype != TG_I8 || in->x_dtype != (has->is_x86 ? TG_U8 : TG_I8))
        return in_plain_steps;
    if (are_quads)
        return has->is_x86 ? by_vpdpbusd : by_sdot;
    if (in->small && group_of(in) == 4 && has->is_x86 && has->integer_vector_bytes >= 32)
        return by_pmaddubsw;
    return are_pairs ? by_smull : in_plain_steps;
}

/* An intrinsic takes one register, so longer vectors go by halves. */
/* NOLINTNEXTLINE(misc-no-recursion): only as deep as the lanes can be halved */
static tg_value by_registers(tg_emitter *e, operands in)
{
    enum { NARROWEST = 4 };
    int lanes = tg_llvm_lanes(in.addend), members = tg_llvm_lanes(in.x) / 2;
    if (lanes < NARROWEST || lanes & (lanes - 1))
        return in_plain_steps(e, in);
    if (lanes * (int)sizeof(int32_t) <= e->has.integer_vector_bytes)
        return form_for(&e->has, &in)(e, in);

    tg_value halves[2];
    for (int i = 0; i < 2; i++)
        halves[i] = by_registers(e, (operands){every(e, in.x, i * members, 1, members),
                                               every(e, in.y, i * members, 1, members),
                                               every(e, in.addend, i * lanes / 2, 1, lanes / 2),
                                               in.x_dtype, in.y_dtype, in.small});
    int *picks = TG_NEW(e->arena, int, lanes);
    for (int i = 0; i < lanes; i++)
        picks[i] = i;
    return tg_llvm_shuffle(e, halves[0], halves[1], picks, lanes);
}

tg_value tg_emit_dot_add(tg_emitter *e, tg_dtype x_dtype, tg_dtype y_dtype, bool small,
                         const tg_value *in)
{
    return by_registers(e, (operands){in[0], in[1], in[2], x_dtype, y_dtype, small});
}
