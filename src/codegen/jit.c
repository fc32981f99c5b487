/* Links the parts of a unit into this process. */
#include "codegen/codegen.h"
#include "codegen/jit_names.h"
#include "codegen/target.h"
#include "support/fork.h"

#include <llvm-c/Core.h>
#include <llvm-c/LLJIT.h>
#include <stdlib.h>

struct tg_jit {
    tg_arena arena;
    LLVMOrcLLJITRef linker;
    tg_error link_error;
};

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

static void create_linker(tg_jit *jit)
{
    tg_register_back_ends();
    check(jit, LLVMOrcCreateLLJIT(&jit->linker, NULL));
    tg_arena_defer(&jit->arena, dispose_linker, jit->linker);
    LLVMOrcExecutionSessionSetErrorReporter(LLVMOrcLLJITGetExecutionSession(jit->linker),
                                            note_error, jit);
    check(jit, tg_name_for_gdb(jit->linker));
}

static void define_globals(tg_arena *arena, tg_jit *jit, tg_globals globals)
{
    if (!globals.count)
        return;
    LLVMOrcCSymbolMapPair *symbols = TG_NEW(arena, LLVMOrcCSymbolMapPair, globals.count);
    for (int i = 0; i < globals.count; i++) {
        symbols[i].Name = LLVMOrcLLJITMangleAndIntern(jit->linker, globals.at[i].name);
        symbols[i].Sym.Address = (uintptr_t)globals.at[i].bytes;
    }
    LLVMOrcMaterializationUnitRef definitions =
        LLVMOrcAbsoluteSymbols(symbols, (size_t)globals.count);
    LLVMErrorRef error =
        LLVMOrcJITDylibDefine(LLVMOrcLLJITGetMainJITDylib(jit->linker), definitions);
    if (error)
        LLVMOrcDisposeMaterializationUnit(definitions);
    check(jit, error);
}

typedef struct {
    tg_jit *jit;
    tg_parts parts;
    tg_globals globals;
} request;

static void link_parts(tg_arena *arena, void *data)
{
    const request *job = data;
    tg_jit *jit = job->jit;
    tg_delay_forks_during(arena);
    create_linker(jit);
    define_globals(arena, jit, job->globals);
    TG_EACH (part, job->parts) {
        LLVMMemoryBufferRef object = LLVMCreateMemoryBufferWithMemoryRangeCopy(
            part->object.bytes, part->object.size, "tgraph");
        check(jit, LLVMOrcLLJITAddObjectFile(jit->linker, LLVMOrcLLJITGetMainJITDylib(jit->linker),
                                             object));
    }
    /* A lookup links the routine's part. It can succeed although a part that it calls did not
     * link, so each part is asked for. */
    TG_EACH (part, job->parts)
        tg_jit_find(jit, part->routine);
    TG_EACH (part, job->parts)
        tg_name_for_perf(arena, jit->linker, part->object);
}

tg_jit *tg_jit_load(tg_parts parts, tg_globals globals)
{
    request job = {calloc(1, sizeof(tg_jit)), parts, globals};
    if (!job.jit)
        tg_fail(TG_ERR_MEMORY, "out of memory");
    tg_error error;
    if (tg_try_in_arena(&error, link_parts, &job)) {
        tg_jit_free(job.jit);
        tg_fail(error.status, "%s", error.message);
    }
    return job.jit;
}

void *tg_jit_find(tg_jit *jit, const char *name)
{
    LLVMOrcExecutorAddress address;
    check(jit, LLVMOrcLLJITLookup(jit->linker, &address, name));
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): LLVM gives addresses as integers */
    return (void *)(uintptr_t)address;
}

void tg_jit_free(tg_jit *jit)
{
    if (!jit)
        return;
    tg_arena_free(&jit->arena);
    free(jit);
}
