#include "codegen/values.h"

#include <assert.h>
#include <string.h>

static LLVMTypeRef scalar_type(LLVMContextRef context, tg_dtype dtype)
{
    if (dtype == TG_POINTER)
        return LLVMPointerTypeInContext(context, 0);
    if (dtype == TG_F32)
        return LLVMFloatTypeInContext(context);
    if (dtype == TG_F64)
        return LLVMDoubleTypeInContext(context);
    return LLVMIntTypeInContext(context, dtype == TG_BOOL ? 1 : 8 * (unsigned)tg_dtype_size(dtype));
}

LLVMTypeRef tg_llvm_type(tg_emitter *e, tg_value_type type)
{
    if (!type.lanes)
        return LLVMVoidTypeInContext(e->context);
    LLVMTypeRef scalar = scalar_type(e->context, type.dtype);
    return type.lanes == 1 ? scalar : LLVMVectorType(scalar, (unsigned)type.lanes);
}

static bool is_vector(tg_value x)
{
    return LLVMGetTypeKind(LLVMTypeOf(x)) == LLVMVectorTypeKind;
}

LLVMTypeRef tg_llvm_element(tg_value x)
{
    return is_vector(x) ? LLVMGetElementType(LLVMTypeOf(x)) : LLVMTypeOf(x);
}

int tg_llvm_lanes(tg_value x)
{
    return is_vector(x) ? (int)LLVMGetVectorSize(LLVMTypeOf(x)) : 1;
}

int tg_llvm_width(tg_value x)
{
    LLVMTypeRef element = tg_llvm_element(x);
    if (LLVMGetTypeKind(element) == LLVMIntegerTypeKind)
        return (int)LLVMGetIntTypeWidth(element);
    return LLVMGetTypeKind(element) == LLVMFloatTypeKind ? 32 : 64;
}

bool tg_llvm_is_float(tg_value x)
{
    LLVMTypeKind kind = LLVMGetTypeKind(tg_llvm_element(x));
    return kind == LLVMFloatTypeKind || kind == LLVMDoubleTypeKind;
}

bool tg_llvm_is_always(tg_value mask)
{
    return mask == LLVMConstAllOnes(LLVMTypeOf(mask));
}

tg_value tg_llvm_splat(tg_emitter *e, tg_value scalar, int lanes)
{
    if (lanes == 1)
        return scalar;
    tg_value unset = LLVMGetPoison(LLVMVectorType(LLVMTypeOf(scalar), (unsigned)lanes));
    tg_value first = LLVMBuildInsertElement(e->builder, unset, scalar, index_of(e, 0), "");
    tg_value picks = LLVMConstNull(type_like(e, unset, TG_I32));
    return LLVMBuildShuffleVector(e->builder, first, unset, picks, "");
}

/* LLVM shuffles vectors only. */
static tg_value as_vector(tg_emitter *e, tg_value x)
{
    if (is_vector(x))
        return x;
    tg_value unset = LLVMGetPoison(LLVMVectorType(LLVMTypeOf(x), 1));
    return LLVMBuildInsertElement(e->builder, unset, x, index_of(e, 0), "");
}

tg_value tg_llvm_shuffle(tg_emitter *e, tg_value x, tg_value y, const int *picks, int lanes)
{
    tg_value *indices = TG_NEW(e->arena, tg_value, lanes);
    for (int i = 0; i < lanes; i++)
        indices[i] = picks[i] < 0 ? LLVMGetPoison(LLVMInt32TypeInContext(e->context))
                                  : index_of(e, picks[i]);
    x = as_vector(e, x);
    y = as_vector(e, y);
    tg_value picked =
        LLVMBuildShuffleVector(e->builder, x, y, LLVMConstVector(indices, (unsigned)lanes), "");
    return lanes > 1 ? picked : LLVMBuildExtractElement(e->builder, picked, index_of(e, 0), "");
}

tg_value tg_llvm_any(tg_emitter *e, tg_value mask)
{
    return is_vector(mask) ? intrinsic(e, "llvm.vector.reduce.or", TG_VALUES(mask)) : mask;
}

tg_value tg_llvm_intrinsic(tg_emitter *e, const char *name, LLVMTypeRef *types, int type_count,
                           tg_value *in, int count)
{
    unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
    assert(id);
    tg_value function = LLVMGetIntrinsicDeclaration(e->module, id, types, (size_t)type_count);
    return LLVMBuildCall2(e->builder, LLVMGlobalGetValueType(function), function, in,
                          (unsigned)count, "");
}

LLVMAttributeRef tg_llvm_attribute(tg_emitter *e, const char *name, uint64_t number)
{
    unsigned kind = LLVMGetEnumAttributeKindForName(name, strlen(name));
    assert(kind);
    return LLVMCreateEnumAttribute(e->context, kind, number);
}

tg_value tg_llvm_table(tg_emitter *e, const char *name, tg_value contents)
{
    tg_value table = LLVMGetNamedGlobal(e->module, name);
    if (table)
        return table;
    table = LLVMAddGlobal(e->module, LLVMTypeOf(contents), name);
    LLVMSetInitializer(table, contents);
    LLVMSetGlobalConstant(table, true);
    LLVMSetLinkage(table, LLVMInternalLinkage);
    LLVMSetAlignment(table, 64);
    return table;
}

LLVMBasicBlockRef tg_llvm_block(tg_emitter *e, const char *name)
{
    tg_value function = LLVMGetBasicBlockParent(LLVMGetInsertBlock(e->builder));
    return LLVMAppendBasicBlockInContext(e->context, function, name);
}

/* Keeps the first successor, and the spills that it needs, out of the usual path. */
static void mark_rare(tg_emitter *e, tg_value jump)
{
    static const char kind[] = "prof", tag[] = "branch_weights";
    LLVMMetadataRef weights[] = {LLVMMDStringInContext2(e->context, tag, strlen(tag)),
                                 LLVMValueAsMetadata(index_of(e, 1)),
                                 LLVMValueAsMetadata(index_of(e, 2000))};
    LLVMMetadataRef node = LLVMMDNodeInContext2(e->context, weights, TG_COUNT_OF(weights));
    LLVMSetMetadata(jump, LLVMGetMDKindIDInContext(e->context, kind, strlen(kind)),
                    LLVMMetadataAsValue(e->context, node));
}

tg_branch tg_llvm_begin_if(tg_emitter *e, tg_value condition, bool is_rare)
{
    tg_branch branch = {.before = LLVMGetInsertBlock(e->builder)};
    branch.inside = tg_llvm_block(e, "then");
    branch.after = tg_llvm_block(e, "endif");
    tg_value jump = LLVMBuildCondBr(e->builder, condition, branch.inside, branch.after);
    if (is_rare)
        mark_rare(e, jump);
    LLVMPositionBuilderAtEnd(e->builder, branch.inside);
    return branch;
}

void tg_llvm_end_if(tg_emitter *e, tg_branch *branch)
{
    branch->inside = LLVMGetInsertBlock(e->builder);
    LLVMBuildBr(e->builder, branch->after);
    LLVMMoveBasicBlockAfter(branch->after, branch->inside);
    LLVMPositionBuilderAtEnd(e->builder, branch->after);
}

tg_value tg_llvm_merge(tg_emitter *e, const tg_branch *ended, tg_value taken, tg_value skipped)
{
    tg_value merged = LLVMBuildPhi(e->builder, LLVMTypeOf(taken), "");
    LLVMAddIncoming(merged, (tg_value[]){taken, skipped},
                    (LLVMBasicBlockRef[]){ended->inside, ended->before}, 2);
    return merged;
}

tg_repeat tg_llvm_begin_repeat(tg_emitter *e)
{
    tg_repeat repeat = {LLVMGetInsertBlock(e->builder), tg_llvm_block(e, "loop")};
    LLVMBuildBr(e->builder, repeat.head);
    LLVMPositionBuilderAtEnd(e->builder, repeat.head);
    return repeat;
}

tg_value tg_llvm_variable(tg_emitter *e, const tg_repeat *repeat, tg_value first)
{
    tg_value variable = LLVMBuildPhi(e->builder, LLVMTypeOf(first), "");
    LLVMAddIncoming(variable, &first, (LLVMBasicBlockRef[]){repeat->before}, 1);
    return variable;
}

void tg_llvm_set_next(tg_emitter *e, tg_value variable, tg_value next)
{
    LLVMAddIncoming(variable, &next, (LLVMBasicBlockRef[]){LLVMGetInsertBlock(e->builder)}, 1);
}

void tg_llvm_repeat_while(tg_emitter *e, const tg_repeat *repeat, tg_value again)
{
    LLVMBasicBlockRef after = tg_llvm_block(e, "endloop");
    LLVMBuildCondBr(e->builder, again, repeat->head, after);
    LLVMPositionBuilderAtEnd(e->builder, after);
}
