#include "codegen/target.h"

#include "codegen/codegen.h"
#include "support/build_id.h"
#include "support/fork.h"
#include "support/text.h"

#include <assert.h>
#include <fnmatch.h>
#include <llvm-c/Core.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static const char X86[] = "x86_64", ARM[] = "aarch64";

#define SSE4 "+sse4.1"
#define AVX SSE4 ",+avx"
#define AVX2 AVX ",+avx2,+fma,+f16c"
#define AVX512 AVX2 ",+avx512f,+avx512bw"

/* A named CPU only tunes the code. Its instructions are those of its level, which a run can test
 * for. The features are those that we ask about, and the mark tells a host of that level. */
static const struct {
    const char *cpu, *features, *mark;
} x86_levels[] = {
    [TG_X86_BASELINE] = {"x86-64", "+sse2", "+sse2"}, [TG_X86_V2] = {"x86-64-v2", SSE4, "+sse4.2"},
    [TG_X86_AVX] = {"x86-64-v2", AVX, "+avx"},        [TG_X86_V3] = {"x86-64-v3", AVX2, "+avx2"},
    [TG_X86_V4] = {"x86-64-v4", AVX512, "+avx512bw"},
};

/* LLVM's C API can neither list CPUs nor tell their features, and it prints or aborts on a name
 * that it does not know. The first row of an architecture is its baseline. */
static const struct {
    const char *architecture, *name;
    int level, l1_kib, l2_kib;
} cpus[] = {
    {X86, "x86-64", TG_X86_BASELINE, 32, 256},
    {X86, "x86-64-v2", TG_X86_V2, 32, 256},
    {X86, "x86-64-v3", TG_X86_V3, 32, 512},
    {X86, "x86-64-v4", TG_X86_V4, 32, 1024},
    {X86, "nehalem", TG_X86_V2, 32, 256},
    {X86, "tremont", TG_X86_V2, 32, 512},
    {X86, "sandybridge", TG_X86_AVX, 32, 256},
    {X86, "ivybridge", TG_X86_AVX, 32, 256},
    {X86, "haswell", TG_X86_V3, 32, 256},
    {X86, "broadwell", TG_X86_V3, 32, 256},
    {X86, "skylake", TG_X86_V3, 32, 256},
    {X86, "alderlake", TG_X86_V3, 48, 1280},
    {X86, "raptorlake", TG_X86_V3, 48, 2048},
    {X86, "meteorlake", TG_X86_V3, 48, 2048},
    {X86, "skylake-avx512", TG_X86_V4, 32, 1024},
    {X86, "cascadelake", TG_X86_V4, 32, 1024},
    {X86, "icelake-client", TG_X86_V4, 48, 512},
    {X86, "icelake-server", TG_X86_V4, 48, 1280},
    {X86, "tigerlake", TG_X86_V4, 48, 1280},
    {X86, "sapphirerapids", TG_X86_V4, 48, 2048},
    {X86, "emeraldrapids", TG_X86_V4, 48, 2048},
    {X86, "graniterapids", TG_X86_V4, 48, 2048},
    {X86, "znver1", TG_X86_V3, 32, 512},
    {X86, "znver2", TG_X86_V3, 32, 512},
    {X86, "znver3", TG_X86_V3, 32, 512},
    {X86, "znver4", TG_X86_V4, 32, 1024},
    {X86, "znver5", TG_X86_V4, 48, 1024},
    {ARM, "generic", 0, 32, 256},
    {ARM, "cortex-a53", 0, 32, 128},
    {ARM, "cortex-a55", 0, 32, 128},
    {ARM, "cortex-a72", 0, 32, 256},
    {ARM, "cortex-a76", 0, 64, 512},
    {ARM, "cortex-a78", 0, 64, 256},
    {ARM, "neoverse-n1", 0, 64, 1024},
    {ARM, "neoverse-n2", 0, 64, 512},
    {ARM, "neoverse-v1", 0, 64, 1024},
    {ARM, "neoverse-v2", 0, 64, 1024},
    {ARM, "apple-m1", 0, 128, 2048},
    {ARM, "apple-m2", 0, 128, 4096},
    {ARM, "apple-m3", 0, 128, 4096},
};

#define ANY_X86 "@(x86_64|amd64)"
#define ANY_ARM "@(aarch64|arm64)"
#define LINUX "?(?(-+([a-z0-9]))-linux)?(-gnu|-musl)"
#define MACOS "?(-apple)-@(darwin|macos|macosx)*([0-9.])"
#define WINDOWS "?(-pc|-w64|-unknown)-@(windows?(-msvc|-gnu)|mingw32)"

/* Our objects are the same for every vendor and C library. For MSVC, LLVM would export each
 * floating-point constant and ask for _fltused, so Windows objects are all written as for GNU. */
static const struct {
    const char *pattern, *triple;
} spellings[] = {
    {ANY_X86 LINUX, "x86_64-unknown-linux-gnu"}, {ANY_ARM LINUX, "aarch64-unknown-linux-gnu"},
    {ANY_X86 MACOS, "x86_64-apple-macos10.13"},  {ANY_ARM MACOS, "aarch64-apple-macos11"},
    {ANY_X86 WINDOWS, "x86_64-pc-windows-gnu"},
};

#if defined(__x86_64__)
static const char host_triple[] = "x86_64-unknown-linux-gnu";
#elif defined(__aarch64__)
static const char host_triple[] = "aarch64-unknown-linux-gnu";
#else
#error "tgraph runs on x86-64 and AArch64"
#endif

/* Planning for more would repeat work that a run on fewer threads has to pay for. */
enum { FEW_CORES = 4 };

static tg_target host;

static const char *architecture_of(const char *triple)
{
    return strncmp(triple, X86, strlen(X86)) ? ARM : X86;
}

tg_object_format tg_format_of(const tg_target *target)
{
    if (strstr(target->triple, "-apple-"))
        return TG_MACH_O;
    return strstr(target->triple, "-windows-") ? TG_COFF : TG_ELF;
}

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
    bool is_arm = architecture_of(target->triple) == ARM;
    bool is_avx512 = has_feature(target, "+avx512bw");
    return (tg_features){
        .is_x86 = !is_arm,
        .fma = is_arm || has_feature(target, "+fma"),
        .rounding = is_arm || has_feature(target, "+sse4.1"),
        .half_casts = is_arm || has_feature(target, "+f16c"),
        .masked_loads = has_feature(target, "+avx"),
        .mask_registers = is_avx512,
        .byte_dots = has_feature(target, is_arm      ? "+dotprod"
                                         : is_avx512 ? "+avx512vnni"
                                                     : "+avxvnni"),
        .integer_vector_bytes = is_avx512                      ? 64
                                : has_feature(target, "+avx2") ? 32
                                                               : 16,
    };
}

static tg_target describe(const char *triple, const char *cpu, const char *features)
{
    tg_target target = {.triple = triple, .cpu = cpu, .features = features};
    tg_features has = tg_features_of(&target);
    target.vector_bytes = has.mask_registers ? 64 : has_feature(&target, "+avx") ? 32 : 16;
    target.vector_registers = has.mask_registers || !has.is_x86 ? 32 : 16;
    target.has_fma = has.fma;
    target.byte_products.group = has.byte_dots ? 4 : 2;
    target.byte_products.rows = !has.is_x86 ? TG_I8 : has.byte_dots ? TG_U8 : TG_I16;
    target.byte_products.small_quads = has.is_x86 && has.integer_vector_bytes >= 32;
    return target;
}

/* A name implies extensions that the system may have turned off, such as SVE. On x86 the host's
 * features take those back, but on AArch64 LLVM lists only what is there. */
const char *tg_instructions_of(const tg_target *target)
{
    if (architecture_of(target->triple) == ARM)
        return "generic";
    return target->cpu == tg_host_target()->cpu ? target->cpu : x86_levels[target->level].cpu;
}

static int64_t cache_bytes(int level, int64_t if_unknown)
{
    long bytes = sysconf(level);
    return bytes > 0 ? bytes : if_unknown;
}

/* The text lasts as long as the process. On AArch64, LLVM does not look for the dot products. */
static const char *host_features(void)
{
    const char *features = LLVMGetHostCPUFeatures();
#ifdef __aarch64__
    static char extended[256];
    if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP &&
        snprintf(extended, sizeof extended, "%s,+dotprod", features) < (int)sizeof extended) {
        LLVMDisposeMessage((char *)features);
        return extended;
    }
#endif
    return features;
}

static void describe_host(void)
{
    host = describe(host_triple, LLVMGetHostCPUName(), host_features());
    for (int level = 0; level < TG_COUNT_OF(x86_levels); level++)
        if (has_feature(&host, x86_levels[level].mark))
            host.level = level;
    host.l1_bytes = cache_bytes(_SC_LEVEL1_DCACHE_SIZE, 32 << 10);
    host.l2_bytes = cache_bytes(_SC_LEVEL2_CACHE_SIZE, 256 << 10);
    host.cores = sysconf(_SC_NPROCESSORS_CONF) < FEW_CORES ? 2 : FEW_CORES;
}

const tg_target *tg_host_target(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    tg_delay_forks();
    pthread_once(&once, describe_host);
    tg_allow_forks();
    return &host;
}

static const char *find_triple(const char *spelling)
{
    for (int i = 0; i < TG_COUNT_OF(spellings); i++)
        if (!fnmatch(spellings[i].pattern, spelling, FNM_EXTMATCH))
            return spellings[i].triple;
    tg_fail(TG_ERR_ARG,
            "unknown target '%s': choose x86_64-linux-gnu, aarch64-linux-gnu, x86_64-apple-macos, "
            "arm64-apple-macos or x86_64-pc-windows",
            spelling);
}

static const tg_target *describe_row(tg_arena *arena, const char *triple, int row)
{
    int level = cpus[row].level;
    tg_target target =
        describe(triple, cpus[row].name,
                 cpus[row].architecture == X86 ? x86_levels[level].features : "+neon");
    target.level = level;
    target.l1_bytes = (int64_t)cpus[row].l1_kib << 10;
    target.l2_bytes = (int64_t)cpus[row].l2_kib << 10;
    target.cores = FEW_CORES;
    return tg_arena_copy(arena, &target, sizeof target);
}

const tg_target *tg_find_target(tg_arena *arena, const char *triple, const char *cpu)
{
    triple = triple ? find_triple(triple) : host_triple;
    if (cpu && !strcmp(cpu, "native")) {
        if (strcmp(triple, host_triple) != 0)
            tg_fail(TG_ERR_ARG, "the CPU 'native' belongs to %s, not to %s", host_triple, triple);
        return tg_host_target();
    }

    tg_text known = {arena};
    for (int i = 0; i < TG_COUNT_OF(cpus); i++) {
        if (cpus[i].architecture != architecture_of(triple))
            continue;
        if (!cpu || !strcmp(cpu, cpus[i].name))
            return describe_row(arena, triple, i);
        tg_text_add(&known, "%s%s", known.length ? ", " : "", cpus[i].name);
    }
    tg_fail(TG_ERR_ARG, "unknown CPU '%s' for %s: choose from %s", cpu, triple,
            tg_text_string(&known));
}

static int highest_level_first(const void *a, const void *b)
{
    return (*(const tg_target *const *)b)->level - (*(const tg_target *const *)a)->level;
}

tg_targets tg_find_targets(tg_arena *arena, const char *triple, const char *cpu_list)
{
    const tg_target *baseline = tg_find_target(arena, triple, NULL);
    if (!cpu_list)
        cpu_list = tg_features_of(baseline).is_x86 ? "x86-64-v4,x86-64-v3,x86-64" : baseline->cpu;

    tg_targets targets = {};
    char *rest = tg_format(arena, "%s", cpu_list);
    for (const char *name; (name = strsep(&rest, ","));) {
        const tg_target *target = tg_find_target(arena, triple, name);
        if (target == tg_host_target() && (rest || targets.count))
            tg_fail(TG_ERR_ARG, "the CPU 'native' is for this machine alone, so it stands alone");
        TG_EACH (other, targets)
            if ((*other)->level == target->level)
                tg_fail(TG_ERR_ARG,
                        "the CPUs %s and %s get the same instructions, so name only one of them",
                        (*other)->cpu, name);
        TG_PUSH(arena, targets, target);
    }
    assert(targets.at);
    qsort((void *)targets.at, (size_t)targets.count, sizeof *targets.at, highest_level_first);
    return targets;
}

tg_llvm_build tg_this_llvm(void)
{
    tg_llvm_build llvm = {.id = tg_build_id((const void *)LLVMGetVersion)};
    LLVMGetVersion(&llvm.version[0], &llvm.version[1], &llvm.version[2]);
    return llvm;
}

static void register_back_ends(void)
{
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeX86AsmParser();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
}

void tg_register_back_ends(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_back_ends);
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
    tg_delay_forks_during(arena);
    tg_register_back_ends();
    LLVMTargetRef back_end;
    char *message;
    if (LLVMGetTargetFromTriple(target->triple, &back_end, &message))
        tg_fail(TG_ERR_INTERNAL, "LLVM: %s", tg_keep_message(arena, message));

    /* Higher levels take longer and gain nothing on our IR; level None is several times slower. */
    LLVMTargetMachineRef machine = LLVMCreateTargetMachine(
        back_end, target->triple, tg_instructions_of(target), target->features,
        LLVMCodeGenLevelLess, LLVMRelocPIC, LLVMCodeModelSmall);
    tg_arena_defer(arena, dispose_machine, machine);
    return machine;
}
