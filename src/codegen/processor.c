/* The routines that speak to the processor itself, and so have no loop IR. */
#include "codegen/emit.h"

#include <string.h>

#define BIT(number) (UINT32_C(1) << (number))

/* The words in which an x86 processor tells its features, and the system tells which registers it
 * saves. */
enum { LEAF_1_ECX, LEAF_7_EBX, EXTENDED_ECX, XCR0, WORD_COUNT };
enum { EAX, EBX, ECX, EDX };

#define SSE3_TO_SSE4 (BIT(0) | BIT(9) | BIT(19) | BIT(20))
#define CX16_POPCNT (BIT(13) | BIT(23))
#define LAHF BIT(0)
#define OSXSAVE BIT(27)
#define XSAVE_AVX (BIT(26) | BIT(28))
#define YMM_STATE (BIT(1) | BIT(2))
#define FMA_MOVBE_F16C (BIT(12) | BIT(22) | BIT(29))
#define BMI_AVX2_BMI2 (BIT(3) | BIT(5) | BIT(8))
#define LZCNT BIT(5)
#define AVX512_F_DQ_CD_BW_VL (BIT(16) | BIT(17) | BIT(28) | BIT(30) | BIT(31))
#define ZMM_STATE (BIT(5) | BIT(6) | BIT(7))

/* What each level needs beyond the one before. */
static const uint32_t needs[][WORD_COUNT] = {
    [TG_X86_V2] = {SSE3_TO_SSE4 | CX16_POPCNT, 0, LAHF, 0},
    [TG_X86_AVX] = {OSXSAVE | XSAVE_AVX, 0, 0, YMM_STATE},
    [TG_X86_V3] = {FMA_MOVBE_F16C, BMI_AVX2_BMI2, LZCNT, 0},
    [TG_X86_V4] = {0, AVX512_F_DQ_CD_BW_VL, 0, ZMM_STATE},
};

static tg_value word(tg_emitter *e, uint32_t bits)
{
    return LLVMConstInt(LLVMInt32TypeInContext(e->context), bits, false);
}

static tg_value has_bits(tg_emitter *e, tg_value x, uint32_t bits)
{
    return compare_ints(e, LLVMBuildAnd(e->builder, x, word(e, bits), ""), LLVMIntEQ,
                        word(e, bits));
}

static tg_value assembly(tg_emitter *e, const char *text, const char *constraints,
                         LLVMTypeRef result, tg_value *in, int count)
{
    LLVMTypeRef int32 = LLVMInt32TypeInContext(e->context);
    LLVMTypeRef signature =
        LLVMFunctionType(result, (LLVMTypeRef[]){int32, int32}, (unsigned)count, false);
    tg_value code =
        LLVMGetInlineAsm(signature, text, strlen(text), constraints, strlen(constraints), true,
                         false, LLVMInlineAsmDialectATT, false);
    return LLVMBuildCall2(e->builder, signature, code, in, (unsigned)count, "");
}

static tg_value cpuid(tg_emitter *e, uint32_t leaf, unsigned from_register)
{
    LLVMTypeRef int32 = LLVMInt32TypeInContext(e->context);
    LLVMTypeRef four =
        LLVMStructTypeInContext(e->context, (LLVMTypeRef[]){int32, int32, int32, int32}, 4, false);
    tg_value all = assembly(e, "cpuid", "={ax},={bx},={cx},={dx},{ax},{cx}", four,
                            TG_VALUES(word(e, leaf), word(e, 0)));
    return LLVMBuildExtractValue(e->builder, all, from_register, "");
}

static tg_value find_x86_level(tg_emitter *e)
{
    tg_value words[WORD_COUNT];
    words[LEAF_1_ECX] = cpuid(e, 1, ECX);
    words[EXTENDED_ECX] = cpuid(e, 0x80000001, ECX);
    tg_value has_leaf_7 = compare_ints(e, cpuid(e, 0, EAX), LLVMIntUGE, word(e, 7));
    words[LEAF_7_EBX] = LLVMBuildSelect(e->builder, has_leaf_7, cpuid(e, 7, EBX), word(e, 0), "");

    tg_branch may_ask = tg_llvm_begin_if(e, has_bits(e, words[LEAF_1_ECX], OSXSAVE), false);
    tg_value saved =
        assembly(e, "xgetbv", "={ax},{cx},~{dx}", LLVMTypeOf(word(e, 0)), TG_VALUES(word(e, 0)));
    tg_llvm_end_if(e, &may_ask);
    words[XCR0] = tg_llvm_merge(e, &may_ask, saved, word(e, 0));

    tg_value level = word(e, TG_X86_V4);
    for (int lacking = TG_X86_V4; lacking > TG_X86_BASELINE; lacking--)
        for (int i = 0; i < WORD_COUNT; i++)
            if (needs[lacking][i])
                level = LLVMBuildSelect(e->builder, has_bits(e, words[i], needs[lacking][i]), level,
                                        word(e, (uint32_t)lacking - 1), "");
    return level;
}

/* A virtual machine takes microseconds over each cpuid, so the answer is kept, plus one. Threads
 * that race to store it store the same. */
static void define_cpu_level(tg_emitter *e)
{
    tg_value none = word(e, 0);
    tg_value kept = LLVMAddGlobal(e->module, LLVMTypeOf(none), TG_CPU_LEVEL ".kept");
    LLVMSetInitializer(kept, none);
    LLVMSetLinkage(kept, LLVMInternalLinkage);
    tg_value known = LLVMBuildLoad2(e->builder, LLVMTypeOf(none), kept, "");
    LLVMSetOrdering(known, LLVMAtomicOrderingMonotonic);

    tg_branch first_time = tg_llvm_begin_if(e, compare_ints(e, known, LLVMIntEQ, none), true);
    tg_value found = add(e, find_x86_level(e), word(e, 1));
    LLVMSetOrdering(LLVMBuildStore(e->builder, found, kept), LLVMAtomicOrderingMonotonic);
    tg_llvm_end_if(e, &first_time);
    LLVMBuildRet(e->builder, sub(e, tg_llvm_merge(e, &first_time, found, known), word(e, 1)));
}

/* An object cannot ask the system for entropy. Each call adds the processor's clock to a word, in
 * one atomic step, so threads get different sums even within one tick. The word's address parts
 * two programs, or two processes, that start at once. */
static void define_fresh_key(tg_emitter *e)
{
    enum { ADDRESS_TO_TOP = 16 };
    LLVMTypeRef int64 = LLVMInt64TypeInContext(e->context);
    tg_value total = LLVMAddGlobal(e->module, int64, TG_FRESH_KEY ".total");
    LLVMSetInitializer(total, LLVMConstNull(int64));
    LLVMSetLinkage(total, LLVMInternalLinkage);

    tg_value ticks = tg_llvm_intrinsic(e, "llvm.readcyclecounter", NULL, 0, NULL, 0);
    ticks = LLVMBuildOr(e->builder, ticks, integer(e, ticks, 1), "");
    tg_value before = LLVMBuildAtomicRMW(e->builder, LLVMAtomicRMWBinOpAdd, total, ticks,
                                         LLVMAtomicOrderingMonotonic, false);
    tg_value place = LLVMBuildPtrToInt(e->builder, total, int64, "");
    place = LLVMBuildShl(e->builder, place, integer(e, place, ADDRESS_TO_TOP), "");
    LLVMBuildRet(e->builder,
                 LLVMBuildXor(e->builder, LLVMBuildAdd(e->builder, before, ticks, ""), place, ""));
}

static tg_value with_bits_of(tg_emitter *e, tg_value old, tg_value wanted, uint64_t mask)
{
    tg_value differing = LLVMBuildXor(e->builder, old, wanted, "");
    return LLVMBuildXor(e->builder, old,
                        LLVMBuildAnd(e->builder, differing, integer(e, old, mask), ""), "");
}

static tg_value swap_x86_mode(tg_emitter *e, tg_value wanted)
{
    enum { DENORMALS_ARE_ZERO = BIT(6), FLUSH_TO_ZERO = BIT(15) };
    LLVMTypeRef int32 = LLVMInt32TypeInContext(e->context);
    tg_value place = LLVMBuildAlloca(e->builder, int32, "");
    tg_llvm_intrinsic(e, "llvm.x86.sse.stmxcsr", NULL, 0, &place, 1);
    tg_value old = LLVMBuildLoad2(e->builder, int32, place, "");
    wanted = convert(e, LLVMTrunc, wanted, TG_I32);
    LLVMBuildStore(e->builder, with_bits_of(e, old, wanted, DENORMALS_ARE_ZERO | FLUSH_TO_ZERO),
                   place);
    tg_llvm_intrinsic(e, "llvm.x86.sse.ldmxcsr", NULL, 0, &place, 1);
    return convert(e, LLVMZExt, old, TG_I64);
}

static tg_value swap_arm_mode(tg_emitter *e, tg_value wanted)
{
    enum { FLUSH_TO_ZERO = BIT(24) };
    tg_value old = tg_llvm_intrinsic(e, "llvm.aarch64.get.fpcr", NULL, 0, NULL, 0);
    tg_value mode = with_bits_of(e, old, wanted, FLUSH_TO_ZERO);
    tg_llvm_intrinsic(e, "llvm.aarch64.set.fpcr", NULL, 0, &mode, 1);
    return old;
}

/* A prologue passes the size of its frame in rax, and expects every register to be kept. */
static void define_stack_probe(tg_emitter *e, tg_value function)
{
    LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, tg_llvm_attribute(e, "naked", 0));
    assembly(e,
             "pushq %rcx\n"
             "xorl %ecx, %ecx\n"
             "negq %rax\n"
             "1: subq $$4096, %rcx\n"
             "cmpq %rax, %rcx\n"
             "cmovlq %rax, %rcx\n"
             "testb %al, 16(%rsp,%rcx)\n"
             "cmpq %rax, %rcx\n"
             "jne 1b\n"
             "negq %rax\n"
             "popq %rcx\n"
             "retq",
             "", LLVMVoidTypeInContext(e->context), NULL, 0);
    LLVMBuildUnreachable(e->builder);
}

/* Takes the place of any declaration that a reference has left. */
static tg_value begin_function(tg_emitter *e, const char *name, LLVMTypeRef result,
                               LLVMTypeRef parameter)
{
    tg_value function =
        tg_add_function(e, "", LLVMFunctionType(result, &parameter, parameter ? 1 : 0, false));
    tg_value declaration = LLVMGetNamedGlobal(e->module, name);
    if (declaration) {
        LLVMReplaceAllUsesWith(declaration, function);
        LLVMDeleteGlobal(declaration);
    }
    LLVMSetValueName2(function, name, strlen(name));
    LLVMSetLinkage(function, LLVMInternalLinkage);
    LLVMPositionBuilderAtEnd(e->builder,
                             LLVMAppendBasicBlockInContext(e->context, function, "entry"));
    return function;
}

void tg_define_processor_routines(tg_emitter *e)
{
    LLVMTypeRef int64 = LLVMInt64TypeInContext(e->context);
    if (LLVMGetNamedGlobal(e->module, TG_CPU_LEVEL)) { /* only x86 has more than one */
        begin_function(e, TG_CPU_LEVEL, LLVMInt32TypeInContext(e->context), NULL);
        define_cpu_level(e);
    }
    if (LLVMGetNamedGlobal(e->module, TG_SWAP_DENORMAL_MODE)) {
        tg_value wanted = LLVMGetParam(begin_function(e, TG_SWAP_DENORMAL_MODE, int64, int64), 0);
        LLVMBuildRet(e->builder, (e->has.is_x86 ? swap_x86_mode : swap_arm_mode)(e, wanted));
    }
    if (LLVMGetNamedGlobal(e->module, TG_FRESH_KEY)) {
        begin_function(e, TG_FRESH_KEY, int64, NULL);
        define_fresh_key(e);
    }
    if (tg_format_of(e->target) == TG_COFF)
        define_stack_probe(
            e, begin_function(e, TG_PROBE_STACK, LLVMVoidTypeInContext(e->context), NULL));
}
