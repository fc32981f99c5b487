/* Several units, each for a CPU of its own, as one object file. */
#include "codegen/emit.h"
#include "codegen/weights.h"
#include "ir/loop_walk.h"
#include "support/numbers.h"

#include <stdlib.h>
#include <string.h>

enum {
    FRAME_SLACK = 64 + 16, /* beyond what LLVM reports: realigning, and the call itself */
    LEAF_SLACK = 512,      /* the red zone, or the frame of a supplied routine */
};

typedef struct {
    tg_arena *arena; /* for the result */
    const tg_scoped_unit *units;
    int count;
    tg_object_data data;
    tg_object object;

    tg_map frames; /* by symbol, an int64_t of bytes */
} emission;

/* The C API tells the size of a frame only as a warning, which reads
 *     ... stack frame size (BYTES) exceeds limit (0) in function 'SYMBOL' */
static bool note_frame(void *data, const char *message)
{
    emission *job = data;
    static const char before_size[] = "stack frame size (", before_symbol[] = "in function '";
    const char *size = strstr(message, before_size), *symbol = strstr(message, before_symbol);
    if (!size || !symbol)
        return false;
    symbol += strlen(before_symbol);
    int64_t *bytes = tg_map_find(&job->frames, symbol, strcspn(symbol, "'"));
    if (bytes)
        *bytes = strtoll(size + strlen(before_size), NULL, 10);
    return bytes;
}

static void enter(tg_emitter *e, const tg_scoped_unit *unit)
{
    e->target = unit->target;
    e->has = tg_features_of(unit->target);
    e->scope = unit->scope;
}

/* Gives the place of each routine's frame size. */
static int64_t *declare_unit(tg_emitter *e, emission *job, const tg_unit *unit)
{
    TG_EACH (global, unit->globals)
        tg_llvm_table(e, tg_scoped_name(e, global->name),
                      LLVMConstStringInContext2(e->context, global->bytes, global->size, true));

    int64_t *frames = TG_NEW(e->arena, int64_t, unit->routines.count);
    for (int i = 0; i < unit->routines.count; i++) {
        tg_value function = tg_declare_routine(e, unit->routines.at[i]);
        if (!unit->routines.at[i]->exported)
            LLVMSetLinkage(function, LLVMInternalLinkage);
        tg_set_option(e, function, "warn-stack-size", "0");
        size_t length;
        const char *symbol = LLVMGetValueName2(function, &length);
        tg_map_set(e->arena, &job->frames, symbol, length, &frames[i]);
    }
    return frames;
}

static bool makes_calls(tg_arena *arena, const tg_routine *routine)
{
    tg_instr_list instrs = tg_list_instrs(arena, routine);
    TG_EACH (instr, instrs)
        if ((*instr)->kind == TG_DO_CALL)
            return true;
    return false;
}

/* Nothing recurses, so a stack holds each caller at most once, and then one leaf. */
static int64_t stack_bound(tg_arena *arena, const tg_unit *unit, const int64_t *frames)
{
    int64_t callers = 0, leaf = 0;
    for (int i = 0; i < unit->routines.count; i++) {
        if (makes_calls(arena, unit->routines.at[i]))
            callers += frames[i] + FRAME_SLACK;
        else
            leaf = tg_greater(leaf, frames[i] + FRAME_SLACK);
    }
    return callers + leaf;
}

static void emit_in(tg_arena *scratch, void *data)
{
    emission *job = data;
    const tg_target *baseline = tg_find_target(scratch, job->units[0].target->triple, NULL);
    LLVMTargetMachineRef machine = tg_create_machine(scratch, baseline);
    tg_emitter e = tg_begin_module(scratch, baseline, machine);
    *e.diagnostics = (tg_diagnostics){note_frame, job};
    tg_add_weights(&e, job->data);

    int64_t **frames = TG_NEW(scratch, int64_t *, job->count);
    for (int i = 0; i < job->count; i++) {
        enter(&e, &job->units[i]);
        frames[i] = declare_unit(&e, job, &job->units[i].unit);
    }
    for (int i = 0; i < job->count; i++) {
        enter(&e, &job->units[i]);
        TG_EACH (routine, job->units[i].unit.routines)
            tg_define_routine(&e, *routine);
    }
    enter(&e, &(tg_scoped_unit){.target = baseline});
    tg_define_processor_routines(&e);

    tg_code code = tg_finish_module(job->arena, &e, machine, TG_CODE_OBJECT);
    job->object.file = tg_complete_object(job->arena, baseline, code, job->data);

    int64_t deepest = 0;
    for (int i = 1; i < job->count; i++)
        deepest = tg_greater(deepest, stack_bound(scratch, &job->units[i].unit, frames[i]));
    job->object.stack_bytes =
        stack_bound(scratch, &job->units[0].unit, frames[0]) + deepest + LEAF_SLACK;
}

tg_object tg_emit_object(tg_arena *arena, const tg_scoped_unit *units, int count,
                         tg_object_data data)
{
    emission job = {arena, units, count, data};
    tg_with_scratch(emit_in, &job);
    return job.object;
}
