#include "codegen/target.h"

#include "codegen/codegen.h"
#include "support/text.h"

#include <fnmatch.h>
#include <llvm-c/Core.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

static const char X86[] = "x86_64-unknown-linux-gnu", ARM[] = "aarch64-unknown-linux-gnu";

#define SSE4 "+sse4.1"
#define AVX SSE4 ",+avx"
#define AVX2 AVX ",+avx2,+fma,+f16c"
#define AVX512 AVX2 ",+avx512f,+avx512bw"

/* LLVM's C API can neither list CPUs nor tell their features, and it prints or aborts on a name
 * that it does not know. The first row of an architecture is its baseline. */
static const struct {
    const char *triple, *name, *features;
    int l1_kib, l2_kib;
} cpus[] = {
    {X86, "x86-64", "", 32, 256},
    {X86, "x86-64-v2", SSE4, 32, 256},
    {X86, "x86-64-v3", AVX2, 32, 256},
    {X86, "x86-64-v4", AVX512, 32, 1024},
    {X86, "nehalem", SSE4, 32, 256},
    {X86, "sandybridge", AVX, 32, 256},
    {X86, "haswell", AVX2, 32, 256},
    {X86, "broadwell", AVX2, 32, 256},
    {X86, "skylake", AVX2, 32, 256},
    {X86, "alderlake", AVX2, 48, 1280},
    {X86, "skylake-avx512", AVX512, 32, 1024},
    {X86, "cascadelake", AVX512, 32, 1024},
    {X86, "icelake-client", AVX512, 48, 512},
    {X86, "icelake-server", AVX512, 48, 1280},
    {X86, "tigerlake", AVX512, 48, 1280},
    {X86, "sapphirerapids", AVX512, 48, 2048},
    {X86, "znver1", AVX2, 32, 512},
    {X86, "znver2", AVX2, 32, 512},
    {X86, "znver3", AVX2, 32, 512},
    {X86, "znver4", AVX512, 32, 1024},
    {X86, "znver5", AVX512, 48, 1024},
    {ARM, "generic", "+neon", 32, 256},
    {ARM, "cortex-a53", "+neon", 32, 128},
    {ARM, "cortex-a55", "+neon", 32, 128},
    {ARM, "cortex-a72", "+neon", 32, 256},
    {ARM, "cortex-a76", "+neon", 64, 512},
    {ARM, "cortex-a78", "+neon", 64, 256},
    {ARM, "neoverse-n1", "+neon", 64, 1024},
    {ARM, "neoverse-n2", "+neon", 64, 512},
    {ARM, "neoverse-v1", "+neon", 64, 1024},
    {ARM, "neoverse-v2", "+neon", 64, 1024},
    {ARM, "apple-m1", "+neon", 128, 2048},
};

/* Our objects are the same for every vendor and C library. */
static const struct {
    const char *pattern, *triple;
} spellings[] = {
    {"@(x86_64|amd64)?(-+([a-z0-9])-linux|-linux)?(-gnu|-musl)", X86},
    {"@(aarch64|arm64)?(-+([a-z0-9])-linux|-linux)?(-gnu|-musl)", ARM},
};

#if defined(__x86_64__)
#define HOST_TRIPLE X86
#elif defined(__aarch64__)
#define HOST_TRIPLE ARM
#else
#error "tgraph runs on x86-64 and AArch64"
#endif

static bool has_feature(const tg_target *target, const char *feature)
{
    size_t length = strlen(feature);
    for (const char *at = target->features; (at = strstr(at, feature)); at += length)
        if (at[length] == ',' || !at[length])
            return true;
    return false;
}

tg_features tg_features_of(const tg_target *target)
{
    bool is_arm = !strcmp(target->triple, ARM);
    return (tg_features){
        .is_x86 = !is_arm,
        .fma = is_arm || has_feature(target, "+fma"),
        .rounding = is_arm || has_feature(target, "+sse4.1"),
        .half_casts = is_arm || has_feature(target, "+f16c"),
        .masked_loads = has_feature(target, "+avx"),
        .mask_registers = has_feature(target, "+avx512bw"),
    };
}

static tg_target describe(const char *triple, const char *cpu, const char *features)
{
    tg_target target = {.triple = triple, .cpu = cpu, .features = features};
    tg_features has = tg_features_of(&target);
    target.vector_bytes = has.mask_registers ? 64 : has_feature(&target, "+avx") ? 32 : 16;
    target.vector_registers = has.mask_registers || !has.is_x86 ? 32 : 16;
    target.has_fma = has.fma;
    return target;
}

static tg_target host;

static int64_t cache_bytes(int level, int64_t if_unknown)
{
    long bytes = sysconf(level);
    return bytes > 0 ? bytes : if_unknown;
}

static void describe_host(void)
{
    host = describe(HOST_TRIPLE, LLVMGetHostCPUName(), LLVMGetHostCPUFeatures());
    host.l1_bytes = cache_bytes(_SC_LEVEL1_DCACHE_SIZE, 32 << 10);
    host.l2_bytes = cache_bytes(_SC_LEVEL2_CACHE_SIZE, 256 << 10);
}

const tg_target *tg_host_target(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, describe_host);
    return &host;
}

static const char *find_triple(const char *spelling)
{
    for (int i = 0; i < TG_COUNT_OF(spellings); i++)
        if (!fnmatch(spellings[i].pattern, spelling, FNM_EXTMATCH))
            return spellings[i].triple;
    tg_fail(TG_ERR_ARG, "unknown target '%s': choose x86_64-linux-gnu or aarch64-linux-gnu",
            spelling);
}

const tg_target *tg_find_target(tg_arena *arena, const char *triple, const char *cpu)
{
    triple = triple ? find_triple(triple) : HOST_TRIPLE;
    if (cpu && !strcmp(cpu, "native")) {
        if (triple != HOST_TRIPLE)
            tg_fail(TG_ERR_ARG, "the CPU 'native' belongs to %s, not to %s", HOST_TRIPLE, triple);
        return tg_host_target();
    }

    tg_text known = {arena};
    for (int i = 0; i < TG_COUNT_OF(cpus); i++) {
        if (cpus[i].triple != triple)
            continue;
        if (!cpu || !strcmp(cpu, cpus[i].name)) {
            tg_target target = describe(triple, cpus[i].name, cpus[i].features);
            target.l1_bytes = (int64_t)cpus[i].l1_kib << 10;
            target.l2_bytes = (int64_t)cpus[i].l2_kib << 10;
            return tg_arena_copy(arena, &target, sizeof target);
        }
        tg_text_add(&known, "%s%s", known.length ? ", " : "", cpus[i].name);
    }
    tg_fail(TG_ERR_ARG, "unknown CPU '%s' for %s: choose from %s", cpu, triple,
            tg_text_string(&known));
}

static void register_back_ends(void)
{
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
}

static void dispose_message(void *message)
{
    LLVMDisposeMessage(message);
}

const char *tg_keep_message(tg_arena *arena, char *message)
{
    tg_arena_defer(arena, dispose_message, message);
    return message;
}

static void dispose_machine(void *machine)
{
    LLVMDisposeTargetMachine(machine);
}

LLVMTargetMachineRef tg_create_machine(tg_arena *arena, const tg_target *target)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_back_ends);

    LLVMTargetRef back_end;
    char *message;
    if (LLVMGetTargetFromTriple(target->triple, &back_end, &message))
        tg_fail(TG_ERR_INTERNAL, "LLVM: %s", tg_keep_message(arena, message));

    /* Higher levels take longer and gain nothing on our IR; level None is several times slower. */
    LLVMTargetMachineRef machine =
        LLVMCreateTargetMachine(back_end, target->triple, target->cpu, target->features,
                                LLVMCodeGenLevelLess, LLVMRelocPIC, LLVMCodeModelSmall);
    tg_arena_defer(arena, dispose_machine, machine);
    return machine;
}
