/* Compiles the parts of a unit side by side, then links their objects into this process. */
#include "codegen/emit.h"
#include "codegen/jit_names.h"
#include "ir/loop_walk.h"
#include "support/fork.h"
#include "support/numbers.h"
#include "support/table.h"
#include "tgraph/threads.h"

#include <llvm-c/LLJIT.h>
#include <stdlib.h>
#include <string.h>

/* In instructions: less than this compiles sooner than another thread sets up its LLVM. */
enum { SMALLEST_PART = 300, ROUTINE_COST = 40, COSTLY_OP_COST = 20 };

struct tg_jit {
    tg_arena arena;
    tg_map exports;
    tg_error link_error;
};

typedef struct {
    const tg_target *target;
    tg_unit unit;
    int64_t cost;
    tg_arena arena;
    tg_code object;
    tg_error error;
} part;

typedef TG_VEC(part) part_list;

typedef struct {
    const tg_routine *routine;
    int64_t cost;
} costed_routine;

static int64_t cost_of(tg_arena *arena, const tg_routine *routine)
{
    tg_instr_list instrs = tg_list_used_instrs(arena, routine);
    int64_t cost = ROUTINE_COST + instrs.count;
    TG_EACH (instr, instrs)
        if ((*instr)->kind == TG_DO_ELEMENTWISE && tg_op_is((*instr)->op, TG_COSTLY))
            cost += COSTLY_OP_COST;
    return cost;
}

static int dearest_first(const void *a, const void *b)
{
    const costed_routine *x = a, *y = b;
    if (x->cost != y->cost)
        return x->cost > y->cost ? -1 : 1;
    return strcmp(x->routine->name, y->routine->name);
}

static part *cheapest(part_list parts)
{
    part *best = parts.at;
    TG_EACH (each, parts)
        if (each->cost < best->cost)
            best = each;
    return best;
}

static void free_arena(void *arena)
{
    tg_arena_free(arena);
}

static part_list split(tg_arena *arena, const tg_target *target, const tg_unit *unit, int threads)
{
    int count = unit->routines.count;
    costed_routine *routines = TG_NEW(arena, costed_routine, count);
    int64_t total = 0;
    for (int i = 0; i < count; i++) {
        routines[i] = (costed_routine){unit->routines.at[i], cost_of(arena, unit->routines.at[i])};
        total += routines[i].cost;
    }
    qsort(routines, (size_t)count, sizeof *routines, dearest_first);

    int64_t worthwhile = tg_lesser(tg_lesser(threads, count), total / SMALLEST_PART);
    part_list parts = {.count = (int)tg_greater(worthwhile, 1)};
    parts.at = TG_NEW(arena, part, parts.count);
    TG_EACH (each, parts) {
        each->target = target;
        tg_arena_defer(arena, free_arena, &each->arena);
    }
    for (int i = 0; i < count; i++) {
        part *chosen = cheapest(parts);
        TG_PUSH(arena, chosen->unit.routines, routines[i].routine);
        chosen->cost += routines[i].cost;
    }
    return parts;
}

static void compile_part(void *data)
{
    part *self = data;
    self->object = tg_emit_part(&self->arena, self->target, &self->unit);
}

static void try_part(void *parts, int index)
{
    part *self = (part *)parts + index;
    tg_try(&self->error, compile_part, self);
}

static void compile_parts(part_list parts)
{
    tg_threads *threads = tg_threads_new(parts.count);
    if (!threads)
        tg_fail(TG_ERR_MEMORY, "out of memory for a thread pool");
    threads->parallel_for(threads->pool, parts.count, try_part, parts.at);
    tg_threads_free(threads);
    TG_EACH (each, parts)
        if (each->error.status)
            tg_fail(each->error.status, "%s", each->error.message);
}

/* Keeps the first error, which is the cause of those that follow. */
static void note_error(void *data, LLVMErrorRef error)
{
    tg_jit *jit = data;
    char *message = LLVMGetErrorMessage(error);
    if (!jit->link_error.status)
        tg_set_error(&jit->link_error, TG_ERR_INTERNAL, "cannot load compiled code: %s", message);
    LLVMDisposeErrorMessage(message);
}

static void check(tg_jit *jit, LLVMErrorRef error)
{
    if (!error)
        return;
    note_error(jit, error);
    tg_fail(jit->link_error.status, "%s", jit->link_error.message);
}

static void dispose_linker(void *linker)
{
    tg_delay_forks();
    if (!tg_keep_if_named(linker))
        LLVMConsumeError(LLVMOrcDisposeLLJIT(linker));
    tg_allow_forks();
}

static LLVMOrcLLJITRef create_linker(tg_jit *jit)
{
    LLVMOrcLLJITRef linker;
    check(jit, LLVMOrcCreateLLJIT(&linker, NULL));
    tg_arena_defer(&jit->arena, dispose_linker, linker);
    LLVMOrcExecutionSessionSetErrorReporter(LLVMOrcLLJITGetExecutionSession(linker), note_error,
                                            jit);
    check(jit, tg_name_for_gdb(linker));
    return linker;
}

static void define_globals(tg_arena *arena, tg_jit *jit, LLVMOrcLLJITRef linker,
                           const tg_unit *unit)
{
    int count = unit->globals.count;
    if (!count)
        return;
    LLVMOrcCSymbolMapPair *symbols = TG_NEW(arena, LLVMOrcCSymbolMapPair, count);
    for (int i = 0; i < count; i++) {
        symbols[i].Name = LLVMOrcLLJITMangleAndIntern(linker, unit->globals.at[i].name);
        symbols[i].Sym.Address = (uintptr_t)unit->globals.at[i].bytes;
    }
    LLVMOrcMaterializationUnitRef definitions = LLVMOrcAbsoluteSymbols(symbols, (size_t)count);
    LLVMErrorRef error = LLVMOrcJITDylibDefine(LLVMOrcLLJITGetMainJITDylib(linker), definitions);
    if (error)
        LLVMOrcDisposeMaterializationUnit(definitions);
    check(jit, error);
}

/* A lookup links the routine's part. It can succeed although a part that it calls did not link, so
 * every routine is looked up. */
static void find_exports(tg_jit *jit, LLVMOrcLLJITRef linker, const tg_unit *unit)
{
    TG_EACH (routine, unit->routines) {
        const char *name = (*routine)->name;
        LLVMOrcExecutorAddress address;
        check(jit, LLVMOrcLLJITLookup(linker, &address, name));
        if ((*routine)->exported)
            /* NOLINTNEXTLINE(performance-no-int-to-ptr): LLVM gives addresses as integers */
            tg_map_set(&jit->arena, &jit->exports, name, strlen(name), (void *)(uintptr_t)address);
    }
}

typedef struct {
    tg_jit *jit;
    const tg_target *target;
    const tg_unit *unit;
    int threads;
} request;

static void compile_and_link(tg_arena *arena, void *data)
{
    const request *job = data;
    tg_jit *jit = job->jit;
    part_list parts = split(arena, job->target, job->unit, job->threads);
    compile_parts(parts);

    tg_delay_forks_during(arena);
    LLVMOrcLLJITRef linker = create_linker(jit);
    define_globals(arena, jit, linker, job->unit);
    TG_EACH (each, parts) {
        LLVMMemoryBufferRef object = LLVMCreateMemoryBufferWithMemoryRangeCopy(
            each->object.bytes, each->object.size, "tgraph");
        check(jit, LLVMOrcLLJITAddObjectFile(linker, LLVMOrcLLJITGetMainJITDylib(linker), object));
    }

    find_exports(jit, linker, job->unit);
    TG_EACH (each, parts)
        tg_name_for_perf(arena, linker, each->object);
}

tg_jit *tg_jit_compile(const tg_target *target, const tg_unit *unit, int threads)
{
    request job = {calloc(1, sizeof(tg_jit)), target, unit, threads};
    if (!job.jit)
        tg_fail(TG_ERR_MEMORY, "out of memory");
    tg_error error;
    if (tg_try_in_arena(&error, compile_and_link, &job)) {
        tg_jit_free(job.jit);
        tg_fail(error.status, "%s", error.message);
    }
    return job.jit;
}

void *tg_jit_find(const tg_jit *jit, const char *name)
{
    void *address = tg_map_find(&jit->exports, name, strlen(name));
    if (!address)
        tg_fail(TG_ERR_INTERNAL, "compiled code exports no routine '%s'", name);
    return address;
}

void tg_jit_free(tg_jit *jit)
{
    if (!jit)
        return;
    tg_arena_free(&jit->arena);
    free(jit);
}
