#include "codegen/shared_maths.h"

#include "codegen/emit.h"

/* A routine with no more uses than this compiles quickly anyway, and may be little but maths, so
 * that the calls would show. */
enum { MOST_INLINE_USES = 6 };

static bool is_long(const tg_instr *instr)
{
    return instr->kind == TG_DO_ELEMENTWISE && tg_op_is(instr->op, TG_COSTLY) &&
           instr->op != TG_OP_DIV && instr->op != TG_OP_SQRT &&
           tg_dtype_is(instr->type.dtype, TG_FLOAT);
}

tg_maths_uses tg_count_maths(tg_instr_list instrs)
{
    tg_maths_uses uses = {};
    TG_EACH (instr, instrs)
        if (is_long(*instr))
            uses.by_op[(*instr)->op]++;
    return uses;
}

static tg_value define(tg_emitter *e, const char *name, const tg_instr *instr)
{
    LLVMTypeRef type = tg_llvm_type(e, instr->type), params[] = {type, type};
    tg_value function =
        tg_add_function(e, name, LLVMFunctionType(type, params, (unsigned)instr->in_count, false));
    LLVMSetLinkage(function, LLVMInternalLinkage);

    LLVMBasicBlockRef caller = LLVMGetInsertBlock(e->builder);
    LLVMPositionBuilderAtEnd(e->builder,
                             LLVMAppendBasicBlockInContext(e->context, function, "entry"));
    tg_value in[TG_COUNT_OF(params)];
    LLVMGetParams(function, in);
    LLVMBuildRet(e->builder,
                 tg_emit_elementwise(e, instr->op, instr->type.dtype, in, instr->in_count));
    LLVMPositionBuilderAtEnd(e->builder, caller);
    return function;
}

tg_value tg_call_shared_maths(tg_emitter *e, const tg_maths_uses *uses, const tg_instr *instr,
                              tg_value *in)
{
    if (!is_long(instr) || uses->by_op[instr->op] <= MOST_INLINE_USES)
        return NULL;
    const char *name = tg_format(e->arena, "tg.%s.%sx%d", tg_op_text(instr->op),
                                 tg_dtype_name(instr->type.dtype), instr->type.lanes);
    tg_value function = LLVMGetNamedFunction(e->module, name);
    if (!function)
        function = define(e, name, instr);
    return LLVMBuildCall2(e->builder, LLVMGlobalGetValueType(function), function, in,
                          (unsigned)instr->in_count, "");
}
