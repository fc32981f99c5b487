/* The tasks of a phase are split into one range for each worker. A worker drains its own range
 * first, so neighbouring tiles stay on one core, and then the others', so any one worker can finish
 * a run alone. It waits only for tasks that another has claimed, and so is running. */
#include "passes/driver/worker.h"

tg_instr *tg_word_address(tg_builder *b, tg_instr *words, int64_t index)
{
    return tg_do_offset(b, words, tg_do_int(b, index), TG_WORD_BYTES);
}

tg_instr *tg_load_word(tg_builder *b, tg_dtype dtype, tg_instr *words, int64_t index)
{
    return tg_do_load(b, TG_SCALAR_OF(dtype), tg_word_address(b, words, index), NULL);
}

void tg_store_word(tg_builder *b, tg_instr *words, int64_t index, tg_instr *value)
{
    tg_do_store(b, tg_word_address(b, words, index), value, NULL);
}

void tg_bind_symbols(tg_builder *b, const tg_module *module, tg_instr *values)
{
    for (int i = 0; i < module->symbols.count; i++)
        tg_bind(b, module->symbols.at[i], tg_load_word(b, TG_I64, values, i));
}

static void call_kernel(tg_builder *b, tg_instr *worker, tg_instr *kernel, tg_instr *tensors,
                        tg_instr *task)
{
    tg_instr *arguments[] = {tensors, tg_load_word(b, TG_POINTER, worker, TG_FIELD_SYMBOLS),
                             tg_word_address(b, worker, TG_FIELD_FAULT),
                             tg_load_word(b, TG_POINTER, worker, TG_FIELD_SCRATCH), task};
    tg_do_call(b, TG_NO_VALUE, kernel, arguments, TG_COUNT_OF(arguments));
}

void tg_do_all_tasks(tg_builder *b, tg_instr *worker, tg_instr *kernel, tg_instr *tensors,
                     tg_instr *task_count)
{
    if (tg_instr_is_int(task_count, 1)) {
        call_kernel(b, worker, kernel, tensors, tg_do_int(b, 0));
        return;
    }
    call_kernel(b, worker, kernel, tensors, tg_begin_loop(b, tg_do_int(b, 0), task_count, 1));
    tg_end(b);
}

typedef struct {
    tg_builder b;
    tg_instr *worker, *kernel, *tensors, *task_count, *phase, *worker_count;
    int64_t counter_row_bytes;
} dispatcher;

static tg_instr *add(dispatcher *d, tg_instr *x, tg_instr *y)
{
    return tg_do_binary(&d->b, TG_OP_ADD, x, y);
}

/* ceil(task_count * owner / worker_count), so that a lone task belongs to the first worker. */
static tg_instr *range_start(dispatcher *d, tg_instr *owner)
{
    tg_instr *scaled = tg_do_binary(&d->b, TG_OP_MUL, d->task_count, owner);
    tg_instr *raised = add(d, scaled, add(d, d->worker_count, tg_do_int(&d->b, -1)));
    return tg_do_binary(&d->b, TG_OP_DIV, raised, d->worker_count);
}

/* Runs the unclaimed tasks in the range of `owner`, and gives their number. */
static tg_instr *drain(dispatcher *d, tg_instr *owner)
{
    tg_builder *b = &d->b;
    tg_instr *one = tg_do_int(b, 1);
    tg_instr *start = range_start(d, owner), *end = range_start(d, add(d, owner, one));
    tg_instr *counters = tg_load_word(b, TG_POINTER, d->worker, TG_FIELD_COUNTERS);
    tg_instr *column = tg_do_offset(b, counters, d->phase, TG_WORD_BYTES);
    tg_instr *counter = tg_do_offset(b, column, owner, d->counter_row_bytes);

    tg_begin_loop(b, start, end, 1);
    tg_instr *done = tg_do_carry(b, tg_do_int(b, 0));
    tg_instr *task = add(d, start, tg_do_atomic_add(b, counter, one));
    tg_do_break_if(b, tg_do_binary(b, TG_OP_LE, end, task));
    call_kernel(b, d->worker, d->kernel, d->tensors, task);
    tg_set_next(b, done, add(d, done, one));
    tg_end(b);
    return tg_do_final(b, done);
}

/* A worker that has fallen behind has seen the goal reached, and passes with no atomic write. */
static void share_tasks(dispatcher *d)
{
    tg_builder *b = &d->b;
    tg_instr *finished = tg_load_word(b, TG_POINTER, d->worker, TG_FIELD_FINISHED);
    tg_instr *goal = add(d, tg_load_word(b, TG_I64, d->worker, TG_FIELD_GOAL), d->task_count);
    tg_instr *seen_before = tg_load_word(b, TG_I64, d->worker, TG_FIELD_SEEN);
    tg_instr *self = tg_load_word(b, TG_I64, d->worker, TG_FIELD_INDEX);

    tg_instr *turn = tg_begin_loop(b, self, add(d, self, d->worker_count), 1);
    tg_instr *seen = tg_do_carry(b, seen_before);
    tg_do_break_if(b, tg_do_binary(b, TG_OP_LE, goal, seen));
    tg_instr *done = drain(d, tg_do_binary(b, TG_OP_REM, turn, d->worker_count));
    tg_set_next(b, seen, add(d, tg_do_atomic_add(b, finished, done), done));
    tg_end(b);

    tg_store_word(b, d->worker, TG_FIELD_SEEN, tg_do_final(b, seen));
    tg_store_word(b, d->worker, TG_FIELD_GOAL, goal);
    tg_do_await(b, finished, goal);
}

tg_routine *tg_build_dispatch(tg_ir *ir, int64_t counter_row_bytes)
{
    dispatcher d = {tg_begin_routine(ir, TG_DISPATCH, TG_NO_VALUE),
                    .counter_row_bytes = counter_row_bytes};
    tg_builder *b = &d.b;
    d.worker = tg_do_argument(b, TG_POINTER);
    d.kernel = tg_do_argument(b, TG_POINTER);
    d.tensors = tg_do_argument(b, TG_POINTER);
    d.task_count = tg_do_argument(b, TG_I64);
    d.phase = tg_do_argument(b, TG_I64);
    d.worker_count = tg_load_word(b, TG_I64, d.worker, TG_FIELD_WORKER_COUNT);

    tg_begin_if(b, tg_do_binary(b, TG_OP_EQ, d.worker_count, tg_do_int(b, 1)));
    tg_do_all_tasks(b, d.worker, d.kernel, d.tensors, d.task_count);
    tg_do_return(b, NULL);
    tg_end(b);

    share_tasks(&d);
    return b->routine;
}
