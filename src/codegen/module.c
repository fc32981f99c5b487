/* A unit as an LLVM module, and that module as a file. */
#include "codegen/emit.h"

#include <llvm-c/Analysis.h>
#include <string.h>

static void dispose_context(void *context)
{
    LLVMContextDispose(context);
}

static void dispose_builder(void *builder)
{
    LLVMDisposeBuilder(builder);
}

static void dispose_buffer(void *buffer)
{
    LLVMDisposeMemoryBuffer(buffer);
}

/* Without this, a context prints an error and ends the process. */
static void note_diagnostic(LLVMDiagnosticInfoRef diagnostic, void *data)
{
    tg_diagnostics *noted = data;
    char *message = LLVMGetDiagInfoDescription(diagnostic);
    if (LLVMGetDiagInfoSeverity(diagnostic) <= LLVMDSWarning &&
        !(noted->claims && noted->claims(noted->data, message)))
        tg_set_error(&noted->complaint, TG_ERR_INTERNAL, "LLVM: %s", message);
    LLVMDisposeMessage(message);
}

tg_emitter tg_begin_module(tg_arena *arena, const tg_target *target, LLVMTargetMachineRef machine)
{
    tg_emitter e = {arena, target, tg_features_of(target), .context = LLVMContextCreate()};
    tg_arena_defer(arena, dispose_context, e.context);
    e.module = LLVMModuleCreateWithNameInContext("tgraph", e.context); /* goes with its context */
    e.builder = LLVMCreateBuilderInContext(e.context);
    tg_arena_defer(arena, dispose_builder, e.builder);
    e.diagnostics = TG_NEW(arena, tg_diagnostics, 1);
    LLVMContextSetDiagnosticHandler(e.context, note_diagnostic, e.diagnostics);

    LLVMSetTarget(e.module, target->triple);
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(machine);
    LLVMSetModuleDataLayout(e.module, layout);
    LLVMDisposeTargetData(layout);
    return e;
}

static void verify_module(tg_emitter *e)
{
    char *message;
    bool is_broken = LLVMVerifyModule(e->module, LLVMReturnStatusAction, &message);
    tg_keep_message(e->arena, message);
    if (is_broken)
        tg_fail(TG_ERR_INTERNAL, "invalid LLVM IR: %s", message);
}

tg_code tg_finish_module(tg_arena *arena, tg_emitter *e, LLVMTargetMachineRef machine,
                         tg_code_format format)
{
    verify_module(e); /* the back end would crash on what this reports */
    if (format == TG_CODE_LLVM_IR) {
        const char *text = tg_keep_message(arena, LLVMPrintModuleToString(e->module));
        return (tg_code){text, strlen(text)};
    }

    LLVMCodeGenFileType type = format == TG_CODE_OBJECT ? LLVMObjectFile : LLVMAssemblyFile;
    LLVMMemoryBufferRef buffer; /* a copy, which LLVM ends with a NUL */
    char *message;
    if (LLVMTargetMachineEmitToMemoryBuffer(machine, e->module, type, &message, &buffer))
        tg_fail(TG_ERR_INTERNAL, "LLVM: %s", tg_keep_message(e->arena, message));
    tg_arena_defer(arena, dispose_buffer, buffer);
    if (e->diagnostics->complaint.status)
        tg_fail(TG_ERR_INTERNAL, "%s", e->diagnostics->complaint.message);
    return (tg_code){LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer)};
}

typedef struct {
    tg_arena *arena; /* for the result */
    const tg_target *target;
    const tg_unit *unit;
    tg_code_format format;
    bool is_part;
    tg_code code;
} emission;

static void emit_in(tg_arena *scratch, void *data)
{
    emission *job = data;
    LLVMTargetMachineRef machine = tg_create_machine(scratch, job->target);
    tg_emitter e = tg_begin_module(scratch, job->target, machine);
    e.shares_maths = true;
    TG_EACH (routine, job->unit->routines) {
        tg_value function = tg_declare_routine(&e, *routine);
        if (!(*routine)->exported && !job->is_part)
            LLVMSetLinkage(function, LLVMInternalLinkage);
    }
    TG_EACH (routine, job->unit->routines)
        tg_define_routine(&e, *routine);
    if (job->is_part) {
        tg_define_processor_routines(&e);
        tg_show_to_thread_sanitizer(&e, machine);
    }
    job->code = tg_finish_module(job->arena, &e, machine, job->format);
}

static tg_code emit(emission job)
{
    tg_with_scratch(emit_in, &job);
    return job.code;
}

tg_code tg_emit_unit(tg_arena *arena, const tg_target *target, const tg_unit *unit,
                     tg_code_format format)
{
    return emit((emission){arena, target, unit, format});
}

tg_code tg_emit_part(tg_arena *arena, const tg_target *target, const tg_unit *part)
{
    return emit((emission){arena, target, part, TG_CODE_OBJECT, .is_part = true});
}
