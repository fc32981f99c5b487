#include "passes/object/denormals.h"

#include "passes/driver/worker.h"

#define FLUSHING_HOOK "flushing_parallel_for"
#define FLUSHING_TASK "flushing_task"

/* The words of a tg_threads, then those that the flushing hook adds. It is its own pool. */
enum { PARALLEL_FOR, POOL, COUNT, CALLERS_THREADS, CALLERS_MODE, TASK, TASK_DATA, WORD_COUNT };

static tg_instr *swap_mode(tg_builder *b, tg_instr *mode)
{
    return tg_do_call(b, TG_SCALAR_OF(TG_I64), tg_do_address(b, TG_SWAP_DENORMAL_MODE), &mode, 1);
}

static const tg_routine *build_task(tg_ir *ir)
{
    tg_builder builder = tg_begin_routine(ir, FLUSHING_TASK, TG_NO_VALUE), *b = &builder;
    tg_instr *hook = tg_do_argument(b, TG_POINTER), *index = tg_do_argument(b, TG_I32);
    tg_instr *before = swap_mode(b, tg_do_int(b, TG_FLUSH_DENORMALS));
    tg_instr *arguments[] = {tg_load_word(b, TG_POINTER, hook, TASK_DATA), index};
    tg_do_call(b, TG_NO_VALUE, tg_load_word(b, TG_POINTER, hook, TASK), arguments, 2);
    swap_mode(b, before);
    return b->routine;
}

/* The caller's hook runs in the caller's mode, since any thread that it starts inherits that. */
static const tg_routine *build_hook(tg_ir *ir)
{
    tg_builder builder = tg_begin_routine(ir, FLUSHING_HOOK, TG_NO_VALUE), *b = &builder;
    tg_instr *hook = tg_do_argument(b, TG_POINTER), *tasks = tg_do_argument(b, TG_I32);
    tg_store_word(b, hook, TASK, tg_do_argument(b, TG_POINTER));
    tg_store_word(b, hook, TASK_DATA, tg_do_argument(b, TG_POINTER));

    tg_instr *threads = tg_load_word(b, TG_POINTER, hook, CALLERS_THREADS);
    tg_instr *arguments[] = {tg_load_word(b, TG_POINTER, threads, POOL), tasks,
                             tg_do_address(b, FLUSHING_TASK), hook};
    tg_instr *before = swap_mode(b, tg_load_word(b, TG_I64, hook, CALLERS_MODE));
    tg_do_call(b, TG_NO_VALUE, tg_load_word(b, TG_POINTER, threads, PARALLEL_FOR), arguments,
               TG_COUNT_OF(arguments));
    swap_mode(b, before);
    return b->routine;
}

tg_flushing tg_begin_flushing(tg_builder *b, tg_unit *unit, tg_instr *threads)
{
    TG_PUSH(&b->ir->arena, unit->routines, build_task(b->ir));
    TG_PUSH(&b->ir->arena, unit->routines, build_hook(b->ir));

    tg_instr *hook = tg_do_local(b, (int64_t)WORD_COUNT * TG_WORD_BYTES);
    tg_instr *before = swap_mode(b, tg_do_int(b, TG_FLUSH_DENORMALS));
    tg_store_word(b, hook, PARALLEL_FOR, tg_do_address(b, FLUSHING_HOOK));
    tg_store_word(b, hook, POOL, hook);
    tg_store_word(b, hook, COUNT, tg_do_int(b, 1));
    tg_store_word(b, hook, CALLERS_THREADS, threads);
    tg_store_word(b, hook, CALLERS_MODE, before);
    tg_begin_if(b, tg_do_binary(b, TG_OP_NE, threads, tg_do_bits(b, threads->type, 0)));
    tg_store_word(b, hook, COUNT, tg_load_word(b, TG_I32, threads, COUNT));
    tg_end(b);
    return (tg_flushing){hook, before};
}

void tg_end_flushing(tg_builder *b, tg_flushing flushing)
{
    swap_mode(b, flushing.mode_before);
}
