/* The vocabulary in which LLVM instructions are written. Each word works on scalars and vectors,
 * and where it makes sense on both floats and integers. LLVM folds those of constants.
 *
 * A bool is an i1, and an f16 or bf16 is the i16 that holds its bits. */
#ifndef TG_CODEGEN_VALUES_H
#define TG_CODEGEN_VALUES_H

#include "codegen/target.h"
#include "ir/loop.h"

#include <llvm-c/Core.h>

typedef struct {
    tg_arena *arena;
    const tg_target *target; /* of the routines that are being emitted */
    tg_features has;
    const char *scope; /* of their names, or NULL */
    bool shares_maths; /* not in an object, whose bound on the stack counts only routines */
    LLVMContextRef context;
    LLVMModuleRef module;
    LLVMBuilderRef builder;
    struct tg_diagnostics *diagnostics;
} tg_emitter;

typedef LLVMValueRef tg_value;

/* An array of values, then their count. */
#define TG_VALUES(...) (tg_value[]){__VA_ARGS__}, TG_COUNT_OF(((tg_value[]){__VA_ARGS__}))

LLVMTypeRef tg_llvm_type(tg_emitter *e, tg_value_type type);
LLVMTypeRef tg_llvm_element(tg_value x);
int tg_llvm_lanes(tg_value x);
int tg_llvm_width(tg_value x); /* the bits of a lane */
bool tg_llvm_is_float(tg_value x);
bool tg_llvm_is_always(tg_value mask);

tg_value tg_llvm_splat(tg_emitter *e, tg_value scalar, int lanes);

/* A pick of -1 leaves the lane undefined. */
tg_value tg_llvm_shuffle(tg_emitter *e, tg_value x, tg_value y, const int *picks, int lanes);

/* Whether any lane of `mask` is on. */
tg_value tg_llvm_any(tg_emitter *e, tg_value mask);

/* `types` are those that the intrinsic is overloaded on. */
tg_value tg_llvm_intrinsic(tg_emitter *e, const char *name, LLVMTypeRef *types, int type_count,
                           tg_value *in, int count);
LLVMAttributeRef tg_llvm_attribute(tg_emitter *e, const char *name, uint64_t number);

/* Read-only data that only this module sees, aligned to 64. */
tg_value tg_llvm_table(tg_emitter *e, const char *name, tg_value contents);

LLVMBasicBlockRef tg_llvm_block(tg_emitter *e, const char *name);

/* Code between these two runs only if `condition` holds. */
typedef struct {
    LLVMBasicBlockRef before, inside, after;
} tg_branch;

tg_branch tg_llvm_begin_if(tg_emitter *e, tg_value condition, bool is_rare);
void tg_llvm_end_if(tg_emitter *e, tg_branch *branch);
tg_value tg_llvm_merge(tg_emitter *e, const tg_branch *ended, tg_value taken, tg_value skipped);

/* Code between these two runs once, then again while `again` holds. Variables come first in it,
 * and are given their next values just before its end. */
typedef struct {
    LLVMBasicBlockRef before, head;
} tg_repeat;

tg_repeat tg_llvm_begin_repeat(tg_emitter *e);
tg_value tg_llvm_variable(tg_emitter *e, const tg_repeat *repeat, tg_value first);
void tg_llvm_set_next(tg_emitter *e, tg_value variable, tg_value next);
void tg_llvm_repeat_while(tg_emitter *e, const tg_repeat *repeat, tg_value again);

/* The type of `dtype` with the lanes of `like`. */
static inline LLVMTypeRef type_like(tg_emitter *e, tg_value like, tg_dtype dtype)
{
    return tg_llvm_type(e, (tg_value_type){dtype, tg_llvm_lanes(like)});
}

static inline tg_value index_of(tg_emitter *e, int index)
{
    return LLVMConstInt(LLVMInt32TypeInContext(e->context), (uint64_t)index, true);
}

/* Constants of the type of `like`. */
static inline tg_value real(tg_value like, double number)
{
    return LLVMConstReal(LLVMTypeOf(like), number);
}

static inline tg_value integer(tg_emitter *e, tg_value like, uint64_t bits)
{
    int width = tg_llvm_width(like);
    uint64_t kept = width < 64 ? bits & ((UINT64_C(1) << width) - 1) : bits;
    return tg_llvm_splat(e, LLVMConstInt(tg_llvm_element(like), kept, false), tg_llvm_lanes(like));
}

static inline tg_value zero(tg_value like)
{
    return LLVMConstNull(LLVMTypeOf(like));
}

/* An intrinsic that is overloaded on the type of its first operand. */
static inline tg_value intrinsic(tg_emitter *e, const char *name, tg_value *in, int count)
{
    return tg_llvm_intrinsic(e, name, (LLVMTypeRef[]){LLVMTypeOf(in[0])}, 1, in, count);
}

static inline tg_value convert(tg_emitter *e, LLVMOpcode how, tg_value x, tg_dtype to)
{
    return LLVMBuildCast(e->builder, how, x, type_like(e, x, to), "");
}

static inline tg_value bits_of(tg_emitter *e, tg_value x)
{
    return convert(e, LLVMBitCast, x, tg_llvm_width(x) == 64 ? TG_I64 : TG_I32);
}

static inline tg_value from_bits(tg_emitter *e, tg_value bits)
{
    return convert(e, LLVMBitCast, bits, tg_llvm_width(bits) == 64 ? TG_F64 : TG_F32);
}

static inline tg_value binary(tg_emitter *e, LLVMOpcode op, tg_value x, tg_value y)
{
    return LLVMBuildBinOp(e->builder, op, x, y, "");
}

/* On floats these round exactly as written. */
static inline tg_value add(tg_emitter *e, tg_value x, tg_value y)
{
    return binary(e, tg_llvm_is_float(x) ? LLVMFAdd : LLVMAdd, x, y);
}

static inline tg_value sub(tg_emitter *e, tg_value x, tg_value y)
{
    return binary(e, tg_llvm_is_float(x) ? LLVMFSub : LLVMSub, x, y);
}

static inline tg_value mul(tg_emitter *e, tg_value x, tg_value y)
{
    return binary(e, tg_llvm_is_float(x) ? LLVMFMul : LLVMMul, x, y);
}

/* LLVM's SimplifyDemandedVectorElts takes a lane to be 0 where it knows both operands to be, as
 * those of masked loads are. The fence hides that from the quotient's users, and is no instruction.
 */
static inline tg_value divide(tg_emitter *e, tg_value x, tg_value y)
{
    return intrinsic(e, "llvm.arithmetic.fence", TG_VALUES(binary(e, LLVMFDiv, x, y)));
}

static inline tg_value negate(tg_emitter *e, tg_value x)
{
    return tg_llvm_is_float(x) ? LLVMBuildFNeg(e->builder, x, "") : sub(e, zero(x), x);
}

/* Rounded once where the target can. */
static inline tg_value mul_add(tg_emitter *e, tg_value x, tg_value y, tg_value addend)
{
    if (e->has.fma && tg_llvm_is_float(x))
        return intrinsic(e, "llvm.fma", TG_VALUES(x, y, addend));
    return add(e, mul(e, x, y), addend);
}

static inline tg_value magnitude(tg_emitter *e, tg_value x)
{
    return intrinsic(e, "llvm.fabs", TG_VALUES(x));
}

static inline tg_value copy_sign(tg_emitter *e, tg_value x, tg_value from)
{
    return intrinsic(e, "llvm.copysign", TG_VALUES(x, from));
}

static inline tg_value both(tg_emitter *e, tg_value x, tg_value y)
{
    return binary(e, LLVMAnd, x, y);
}

static inline tg_value either(tg_emitter *e, tg_value x, tg_value y)
{
    return binary(e, LLVMOr, x, y);
}

static inline tg_value keep_bits(tg_emitter *e, tg_value x, uint64_t mask)
{
    return both(e, x, integer(e, x, mask));
}

static inline tg_value shift(tg_emitter *e, LLVMOpcode how, tg_value x, int count)
{
    return binary(e, how, x, integer(e, x, (uint64_t)count));
}

static inline tg_value compare(tg_emitter *e, tg_value x, LLVMRealPredicate how, tg_value y)
{
    return LLVMBuildFCmp(e->builder, how, x, y, "");
}

static inline tg_value compare_ints(tg_emitter *e, tg_value x, LLVMIntPredicate how, tg_value y)
{
    return LLVMBuildICmp(e->builder, how, x, y, "");
}

static inline tg_value is_nan(tg_emitter *e, tg_value x)
{
    return compare(e, x, LLVMRealUNO, x);
}

static inline tg_value sign_is_set(tg_emitter *e, tg_value x)
{
    tg_value bits = bits_of(e, x);
    return compare_ints(e, bits, LLVMIntSLT, zero(bits));
}

static inline tg_value choose(tg_emitter *e, tg_value condition, tg_value x, tg_value y)
{
    return LLVMBuildSelect(e->builder, condition, x, y, "");
}

/* These two take one instruction, and give NaN if `x` is NaN. The bound must not be NaN. */
static inline tg_value at_least(tg_emitter *e, tg_value x, tg_value bound)
{
    if (!e->has.is_x86)
        return intrinsic(e, "llvm.maximum", TG_VALUES(x, bound));
    return choose(e, compare(e, bound, LLVMRealOGT, x), bound, x);
}

static inline tg_value at_most(tg_emitter *e, tg_value x, tg_value bound)
{
    if (!e->has.is_x86)
        return intrinsic(e, "llvm.minimum", TG_VALUES(x, bound));
    return choose(e, compare(e, bound, LLVMRealOLT, x), bound, x);
}

static inline tg_value clamp(tg_emitter *e, tg_value x, double low, double high)
{
    return at_most(e, at_least(e, x, real(x, low)), real(x, high));
}

#endif
