/* A routine as an LLVM function: its control flow, and which part emits each instruction. */
#include "codegen/emit.h"
#include "codegen/shared_maths.h"
#include "ir/loop_verify.h"
#include "ir/loop_walk.h"

#include <assert.h>
#include <string.h>

enum { LONG_ROUTINE = 400 }; /* in instructions */

/* A loop or `if` whose body is being emitted. */
typedef struct {
    const tg_instr *owner;
    tg_branch branch;
    tg_repeat repeat;
    LLVMBasicBlockRef skipped_from, exit;
    TG_VEC(LLVMBasicBlockRef) broken_from;
    TG_VEC(const tg_instr *) carries;
} scope;

typedef struct {
    tg_emitter *e;
    tg_value function;
    tg_value *values, *finals; /* by the id of an instruction, and of a carry */
    TG_VEC(scope) scopes;
    tg_maths_uses maths;
    bool is_long;
} translation;

/* Between blocks, LLVM would keep lanes of 128 bits in integer registers, so c128 waits as its
 * parts. */
static tg_value held(tg_emitter *e, tg_value x, tg_value_type type)
{
    if (!x || !type.lanes || type.dtype != TG_C128)
        return x;
    LLVMTypeRef parts = tg_llvm_type(e, (tg_value_type){TG_F64, 2 * type.lanes});
    return LLVMBuildBitCast(e->builder, x, parts, "");
}

static tg_value held_operand(const translation *t, const tg_instr *instr, int position)
{
    return t->values[instr->in[position]->id];
}

/* NULL for an optional operand that is absent. */
static tg_value operand(const translation *t, const tg_instr *instr, int position)
{
    if (position >= instr->in_count)
        return NULL;
    tg_value x = held_operand(t, instr, position);
    tg_value_type type = instr->in[position]->type;
    if (type.dtype != TG_C128 || instr->kind == TG_DO_CARRY || instr->kind == TG_DO_FINAL)
        return x;
    return LLVMBuildBitCast(t->e->builder, x, tg_llvm_type(t->e, type), "");
}

/* The same for a mask. One that is equal in all lanes is cheaper as a scalar. */
static tg_value mask_operand(const translation *t, const tg_instr *instr, int position)
{
    bool is_uniform = position < instr->in_count && instr->in[position]->kind == TG_DO_SPLAT;
    return is_uniform ? operand(t, instr->in[position], 0) : operand(t, instr, position);
}

static bool is_signed(const tg_instr *instr)
{
    return tg_dtype_is(instr->type.dtype, TG_SIGNED);
}

static tg_value as_i64(const translation *t, const tg_instr *instr)
{
    return tg_emit_cast(t->e, t->values[instr->id], instr->type.dtype, TG_I64);
}

static void begin_loop(translation *t, const tg_instr *loop)
{
    tg_emitter *e = t->e;
    scope opened = {.owner = loop, .exit = tg_llvm_block(e, "endloop")};
    tg_value start = operand(t, loop, 0);
    tg_value runs = compare_ints(e, start, LLVMIntSLT, operand(t, loop, 1));
    if (!tg_llvm_is_always(runs)) {
        LLVMBasicBlockRef entry = tg_llvm_block(e, "enter");
        opened.skipped_from = LLVMGetInsertBlock(e->builder);
        LLVMBuildCondBr(e->builder, runs, entry, opened.exit);
        LLVMPositionBuilderAtEnd(e->builder, entry);
    }
    opened.repeat = tg_llvm_begin_repeat(e);
    t->values[loop->id] = tg_llvm_variable(e, &opened.repeat, start);
    TG_PUSH(e->arena, t->scopes, opened);
}

static scope *innermost_loop(const translation *t)
{
    assert(t->scopes.at);
    scope *loop = &t->scopes.at[t->scopes.count - 1];
    while (loop->owner->kind != TG_DO_LOOP)
        loop--;
    return loop;
}

static tg_value emit_carry(translation *t, const tg_instr *carry)
{
    scope *loop = innermost_loop(t);
    TG_PUSH(t->e->arena, loop->carries, carry);
    return tg_llvm_variable(t->e, &loop->repeat, held_operand(t, carry, 0));
}

static void emit_break(translation *t, tg_value condition)
{
    tg_emitter *e = t->e;
    scope *loop = innermost_loop(t);
    LLVMBasicBlockRef rest = tg_llvm_block(e, "stay");
    TG_PUSH(e->arena, loop->broken_from, LLVMGetInsertBlock(e->builder));
    LLVMBuildCondBr(e->builder, condition, loop->exit, rest);
    LLVMPositionBuilderAtEnd(e->builder, rest);
}

static tg_value final_value(translation *t, scope *loop, const tg_instr *carry,
                            LLVMBasicBlockRef latch)
{
    tg_value first = held_operand(t, carry, 0), next = held_operand(t, carry, 1);
    tg_value final = LLVMBuildPhi(t->e->builder, LLVMTypeOf(first), "");
    LLVMAddIncoming(final, &next, &latch, 1);
    if (loop->skipped_from)
        LLVMAddIncoming(final, &first, &loop->skipped_from, 1);
    TG_EACH (block, loop->broken_from)
        LLVMAddIncoming(final, &t->values[carry->id], block, 1);
    return final;
}

/* LLVM's strength reduction gains a few percent in the tight loops of a short routine. In a long
 * one it gains nothing and takes up to half of the time, yet only a global option turns it off. But
 * it skips a loop whose counter it cannot follow, and this intrinsic becomes its operand only
 * later. */
static tg_value next_counter(const translation *t, tg_value next)
{
    return t->is_long ? intrinsic(t->e, "llvm.expect", TG_VALUES(next, next)) : next;
}

static void end_loop(translation *t, scope *loop)
{
    tg_emitter *e = t->e;
    tg_value counter = t->values[loop->owner->id];
    tg_value step = integer(e, counter, (uint64_t)loop->owner->number);
    tg_value next = LLVMBuildNSWAdd(e->builder, counter, step, "");
    tg_value again = compare_ints(e, next, LLVMIntSLT, operand(t, loop->owner, 1));
    tg_llvm_set_next(e, counter, next_counter(t, next));
    TG_EACH (carry, loop->carries)
        tg_llvm_set_next(e, t->values[(*carry)->id], held_operand(t, *carry, 1));

    LLVMBasicBlockRef latch = LLVMGetInsertBlock(e->builder);
    LLVMBuildCondBr(e->builder, again, loop->repeat.head, loop->exit);
    LLVMMoveBasicBlockAfter(loop->exit, latch);
    LLVMPositionBuilderAtEnd(e->builder, loop->exit);
    TG_EACH (carry, loop->carries)
        t->finals[(*carry)->id] = final_value(t, loop, *carry, latch);
}

static void begin_if(translation *t, const tg_instr *instr)
{
    scope opened = {.owner = instr, .branch = tg_llvm_begin_if(t->e, operand(t, instr, 0), false)};
    TG_PUSH(t->e->arena, t->scopes, opened);
}

static void end_scopes_past(translation *t, int depth)
{
    assert(depth >= 0);
    while (t->scopes.count > depth) {
        scope *ending = &t->scopes.at[--t->scopes.count];
        if (ending->owner->kind == TG_DO_LOOP)
            end_loop(t, ending);
        else
            tg_llvm_end_if(t->e, &ending->branch);
    }
}

static tg_value emit_constant(tg_emitter *e, tg_value_type type, uint64_t bits)
{
    tg_value like = LLVMGetPoison(tg_llvm_type(e, type));
    if (type.dtype == TG_POINTER)
        return LLVMConstIntToPtr(LLVMConstInt(LLVMInt64TypeInContext(e->context), bits, false),
                                 LLVMTypeOf(like));
    if (tg_llvm_is_float(like))
        return from_bits(e, integer(e, bits_of(e, like), bits));
    return integer(e, like, bits);
}

static tg_value emit_lanes(tg_emitter *e, tg_value_type type)
{
    tg_value *numbers = TG_NEW(e->arena, tg_value, type.lanes);
    for (int i = 0; i < type.lanes; i++)
        numbers[i] = index_of(e, i);
    tg_value all = type.lanes > 1 ? LLVMConstVector(numbers, (unsigned)type.lanes) : numbers[0];
    return tg_emit_cast(e, all, TG_I32, type.dtype);
}

const char *tg_scoped_name(const tg_emitter *e, const char *name)
{
    return e->scope ? tg_format(e->arena, "%s.%s", e->scope, name) : name;
}

static tg_value find_symbol(tg_emitter *e, const char *name)
{
    tg_value function = LLVMGetNamedFunction(e->module, name);
    return function ? function : LLVMGetNamedGlobal(e->module, name);
}

static tg_value emit_address(tg_emitter *e, const char *symbol)
{
    bool is_c_function = !strncmp(symbol, TG_C_SYMBOL, strlen(TG_C_SYMBOL));
    const char *name = is_c_function ? symbol + strlen(TG_C_SYMBOL) : symbol;
    tg_value known = is_c_function ? NULL : find_symbol(e, tg_scoped_name(e, name));
    if (!known)
        known = find_symbol(e, name);
    if (known)
        return known;
    if (!is_c_function)
        return LLVMAddGlobal(e->module, LLVMInt8TypeInContext(e->context), name);
    /* Each call states the signature. */
    LLVMTypeRef any = LLVMFunctionType(LLVMVoidTypeInContext(e->context), NULL, 0, false);
    tg_value function = LLVMAddFunction(e->module, name, any);
    /* Or the first call would run the dynamic linker, on a stack and in a time that we promised. */
    LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                            tg_llvm_attribute(e, "nonlazybind", 0));
    return function;
}

/* Not `inbounds`: the address of a masked access may lie outside its buffer. */
static tg_value emit_offset(const translation *t, const tg_instr *instr)
{
    tg_emitter *e = t->e;
    tg_value count = as_i64(t, instr->in[1]);
    LLVMTypeRef step = LLVMInt8TypeInContext(e->context);
    if (instr->number > 1)
        step = LLVMArrayType2(step, (uint64_t)instr->number);
    else if (instr->number < 1)
        count = mul(e, count, integer(e, count, (uint64_t)instr->number));
    return LLVMBuildGEP2(e->builder, step, operand(t, instr, 0), &count, 1, "");
}

static tg_value *operands(const translation *t, const tg_instr *instr)
{
    tg_value *in = TG_NEW(t->e->arena, tg_value, instr->in_count);
    for (int i = 0; i < instr->in_count; i++)
        in[i] = operand(t, instr, i);
    return in;
}

static tg_value emit_elementwise(const translation *t, const tg_instr *instr)
{
    tg_emitter *e = t->e;
    tg_dtype dtype = instr->in[instr->in_count - 1]->type.dtype;
    if (instr->op == TG_OP_CAST)
        return tg_emit_cast(e, operand(t, instr, 0), dtype, instr->type.dtype);
    if (instr->op == TG_OP_BITCAST)
        return convert(e, LLVMBitCast, operand(t, instr, 0), instr->type.dtype);
    tg_value *in = operands(t, instr), call = tg_call_shared_maths(e, &t->maths, instr, in);
    return call ? call : tg_emit_elementwise(e, instr->op, dtype, in, instr->in_count);
}

/* C widens small integers as it passes them. NULL if `type` needs no such care. */
static LLVMAttributeRef widening(tg_emitter *e, tg_value_type type)
{
    if (type.lanes != 1 || type.dtype == TG_POINTER || tg_dtype_size(type.dtype) >= 4)
        return NULL;
    return tg_llvm_attribute(e, tg_dtype_is(type.dtype, TG_SIGNED) ? "signext" : "zeroext", 0);
}

static tg_value emit_call(const translation *t, const tg_instr *instr)
{
    tg_emitter *e = t->e;
    unsigned count = (unsigned)instr->in_count - 1;
    tg_value *in = operands(t, instr);
    LLVMTypeRef *params = TG_NEW(e->arena, LLVMTypeRef, count);
    for (unsigned i = 0; i < count; i++)
        params[i] = LLVMTypeOf(in[i + 1]);

    LLVMTypeRef signature = LLVMFunctionType(tg_llvm_type(e, instr->type), params, count, false);
    tg_value call = LLVMBuildCall2(e->builder, signature, in[0], in + 1, count, "");
    for (unsigned i = 1; i <= count; i++) {
        LLVMAttributeRef attribute = widening(e, instr->in[i]->type);
        if (attribute)
            LLVMAddCallSiteAttribute(call, i, attribute);
    }
    return call;
}

static void emit_return(tg_emitter *e, tg_value result)
{
    if (result)
        LLVMBuildRet(e->builder, result);
    else
        LLVMBuildRetVoid(e->builder);
    /* Whatever closes the block lands here, and LLVM drops it. */
    LLVMPositionBuilderAtEnd(e->builder, tg_llvm_block(e, "unreachable"));
}

/* NULL if the instruction has no value. */
static tg_value emit_instr(translation *t, const tg_instr *instr)
{
    tg_emitter *e = t->e;
    tg_value x = operand(t, instr, 0), y = operand(t, instr, 1), z = operand(t, instr, 2);
    switch (instr->kind) {
    case TG_DO_CONSTANT:
        return emit_constant(e, instr->type, (uint64_t)instr->number);
    case TG_DO_ARGUMENT:
        return LLVMGetParam(t->function, (unsigned)instr->number);
    case TG_DO_ADDRESS:
        return emit_address(e, instr->symbol);
    case TG_DO_ELEMENTWISE:
        return emit_elementwise(t, instr);
    case TG_DO_MUL_ADD:
        return tg_emit_mul_add(e, instr->type.dtype, (tg_value[]){x, y, z});
    case TG_DO_DOT_ADD:
        return tg_emit_dot_add(e, instr->in[0]->type.dtype, instr->in[1]->type.dtype, instr->number,
                               (tg_value[]){x, y, z});
    case TG_DO_SPLIT:
        return LLVMBuildBitCast(e->builder, x, tg_llvm_type(e, instr->type), "");
    case TG_DO_LANES:
        return emit_lanes(e, instr->type);
    case TG_DO_SPLAT:
        return tg_llvm_splat(e, x, instr->type.lanes);
    case TG_DO_SHUFFLE:
        return tg_llvm_shuffle(e, x, y, instr->picks, instr->type.lanes);
    case TG_DO_OFFSET:
        return emit_offset(t, instr);
    case TG_DO_LOAD:
        return tg_emit_read(e, (tg_access){instr->type, x, .mask = mask_operand(t, instr, 1)});
    case TG_DO_GATHER:
        return tg_emit_read(e, (tg_access){instr->type, x, y, z});
    case TG_DO_PIN:
        return x;
    case TG_DO_STORE:
        tg_emit_write(e, (tg_access){instr->in[1]->type, x, .mask = mask_operand(t, instr, 2)}, y);
        break;
    case TG_DO_SCATTER:
        tg_emit_write(e, (tg_access){instr->in[2]->type, x, y, operand(t, instr, 3)}, z);
        break;
    case TG_DO_PREFETCH:
        tg_emit_prefetch(e, x);
        break;
    case TG_DO_LOCAL:
        return tg_emit_local(e, instr->number);
    case TG_DO_LOOP:
        begin_loop(t, instr);
        return t->values[instr->id];
    case TG_DO_CARRY:
        return emit_carry(t, instr);
    case TG_DO_FINAL:
        return t->finals[instr->in[0]->id];
    case TG_DO_BREAK_IF:
        emit_break(t, x);
        break;
    case TG_DO_IF:
        begin_if(t, instr);
        break;
    case TG_DO_CALL:
        return emit_call(t, instr);
    case TG_DO_ATOMIC_ADD:
        return LLVMBuildAtomicRMW(e->builder, LLVMAtomicRMWBinOpAdd, x, y,
                                  LLVMAtomicOrderingAcquireRelease, false);
    case TG_DO_AWAIT:
        tg_emit_await(e, x, y, is_signed(instr->in[1]));
        break;
    case TG_DO_RETURN:
        emit_return(e, x);
        break;
    }
    return NULL;
}

void tg_set_option(tg_emitter *e, tg_value function, const char *key, const char *setting)
{
    LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                            LLVMCreateStringAttribute(e->context, key, (unsigned)strlen(key),
                                                      setting, (unsigned)strlen(setting)));
}

static void add_attribute(tg_emitter *e, tg_value function, const char *name, uint64_t number)
{
    LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                            tg_llvm_attribute(e, name, number));
}

tg_value tg_add_function(tg_emitter *e, const char *name, LLVMTypeRef signature)
{
    tg_value function = LLVMAddFunction(e->module, name, signature);
    add_attribute(e, function, "nounwind", 0);
    tg_set_option(e, function, "target-cpu", tg_instructions_of(e->target));
    tg_set_option(e, function, "target-features", e->target->features);
    tg_set_option(e, function, "tune-cpu", e->target->cpu);

    /* A large frame must not leap over the stack's guard page. On Windows LLVM can only call a
     * routine for that, and the system needs tables to walk any stack. */
    enum { ASYNCHRONOUS = 2 };
    bool is_windows = tg_format_of(e->target) == TG_COFF;
    tg_set_option(e, function, "probe-stack", is_windows ? TG_PROBE_STACK : "inline-asm");
    if (is_windows || tg_serves_gdb())
        add_attribute(e, function, "uwtable", ASYNCHRONOUS);
    /* Apple's ABI for AArch64 asks for a chain of frames. */
    if (tg_format_of(e->target) == TG_MACH_O)
        tg_set_option(e, function, "frame-pointer", "non-leaf");
    /* LLVM's tuning for most CPUs with AVX-512 would rather have 256 bits. */
    if (e->has.mask_registers) {
        tg_set_option(e, function, "prefer-vector-width", "512");
        tg_set_option(e, function, "min-legal-vector-width", "512");
    }
    return function;
}

static const char *symbol_of(const tg_emitter *e, const tg_routine *routine)
{
    return routine->exported ? routine->name : tg_scoped_name(e, routine->name);
}

tg_value tg_declare_routine(tg_emitter *e, const tg_routine *routine)
{
    LLVMTypeRef *params = TG_NEW(e->arena, LLVMTypeRef, routine->params.count);
    for (int i = 0; i < routine->params.count; i++)
        params[i] = tg_llvm_type(e, routine->params.at[i]);
    LLVMTypeRef signature = LLVMFunctionType(tg_llvm_type(e, routine->result), params,
                                             (unsigned)routine->params.count, false);
    if (find_symbol(e, symbol_of(e, routine)))
        tg_fail(TG_ERR_INTERNAL, "a unit defines '%s' twice", routine->name);
    tg_value function = tg_add_function(e, symbol_of(e, routine), signature);

    LLVMAttributeRef result_widening = widening(e, routine->result);
    if (result_widening)
        LLVMAddAttributeAtIndex(function, LLVMAttributeReturnIndex, result_widening);
    return function;
}

void tg_define_routine(tg_emitter *e, const tg_routine *routine)
{
    tg_verify_routine(e->arena, routine);
    translation t = {
        .e = e,
        .function = LLVMGetNamedFunction(e->module, symbol_of(e, routine)),
        .values = TG_NEW(e->arena, tg_value, routine->instr_count),
        .finals = TG_NEW(e->arena, tg_value, routine->instr_count),
    };
    LLVMPositionBuilderAtEnd(e->builder,
                             LLVMAppendBasicBlockInContext(e->context, t.function, "entry"));
    tg_instr_list instrs = tg_list_used_instrs(e->arena, routine);
    t.is_long = instrs.count > LONG_ROUTINE;
    if (e->shares_maths)
        t.maths = tg_count_maths(instrs);
    TG_EACH (instr, instrs) {
        end_scopes_past(&t, (*instr)->home->depth);
        t.values[(*instr)->id] = held(e, emit_instr(&t, *instr), (*instr)->type);
    }
    end_scopes_past(&t, 0);

    if (routine->result.lanes)
        LLVMBuildUnreachable(e->builder);
    else
        LLVMBuildRetVoid(e->builder);
}
