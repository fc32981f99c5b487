/* The tasks of an offer are split into one range for each worker. A worker drains its own range
 * first, so neighbouring tiles stay on one core, and then the others', so the leader can finish
 * alone. It waits only for helpers that are inside the gate, and so are running. */
#include "passes/driver/worker.h"

/* The gate holds its turn times TURN, less the helpers inside. It is open on odd turns. */
enum { TURN_BITS = 20, TURN = 1 << TURN_BITS };
static const int64_t LAST_TURN = INT64_C(1) << 41;

#define DRAIN "drain"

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

/* LLVM's scheduler is very slow over a long run of loads and stores, so that becomes a loop. */
void tg_move_words(tg_builder *b, tg_unit *unit, tg_instr *to, tg_instr *from, tg_word_moves moves)
{
    enum { LONGEST_RUN = 16 };
    if (moves.count <= LONGEST_RUN) {
        TG_EACH (move, moves)
            tg_store_word(b, to, move->to, tg_load_word(b, TG_POINTER, from, move->from));
        return;
    }
    const char *name = tg_format(&b->ir->arena, "moves_%d", unit->globals.count);
    TG_PUSH(&b->ir->arena, unit->globals,
            (tg_global){name, moves.at, (size_t)moves.count * sizeof *moves.at});

    tg_instr *i = tg_begin_loop(b, tg_do_int(b, 0), tg_do_int(b, moves.count), 1);
    tg_instr *move = tg_do_offset(b, tg_do_address(b, name), i, sizeof *moves.at);
    tg_instr *second = tg_do_offset(b, move, tg_do_int(b, offsetof(tg_word_move, from)), 1);
    tg_instr *slot = tg_do_load(b, TG_SCALAR_OF(TG_I32), move, NULL);
    tg_instr *source = tg_do_load(b, TG_SCALAR_OF(TG_I32), second, NULL);
    tg_store_word(b, tg_do_offset(b, to, slot, TG_WORD_BYTES), 0,
                  tg_load_word(b, TG_POINTER, tg_do_offset(b, from, source, TG_WORD_BYTES), 0));
    tg_end(b);
}

void tg_bind_symbols(tg_builder *b, const tg_module *module, tg_instr *values)
{
    for (int i = 0; i < module->symbols.count; i++)
        tg_bind(b, module->symbols.at[i], tg_load_word(b, TG_I64, values, i));
}

tg_instr *tg_load_fault(tg_builder *b, tg_instr *run)
{
    return tg_load_word(b, TG_I32, tg_do_pin(b, run), TG_RUN_FAULT);
}

static tg_instr *row_of(tg_builder *b, tg_instr *run, tg_instr *worker)
{
    tg_instr *row_bytes = tg_load_word(b, TG_I64, run, TG_RUN_ROW_BYTES);
    return tg_do_offset(b, tg_load_word(b, TG_POINTER, run, TG_RUN_ROWS),
                        tg_do_binary(b, TG_OP_MUL, worker, row_bytes), 1);
}

static void call_kernel(tg_builder *b, tg_instr *run, tg_instr *worker, tg_instr *kernel,
                        tg_instr *tensors, tg_instr *task)
{
    tg_instr *scratch = tg_do_offset(b, row_of(b, run, worker), tg_do_int(b, 1), TG_ALIGNMENT);
    tg_instr *arguments[] = {tensors, tg_load_word(b, TG_POINTER, run, TG_RUN_SYMBOLS),
                             tg_word_address(b, run, TG_RUN_FAULT), scratch, task};
    tg_do_call(b, TG_NO_VALUE, kernel, arguments, TG_COUNT_OF(arguments));
}

void tg_do_all_tasks(tg_builder *b, tg_instr *run, tg_instr *kernel, tg_instr *tensors,
                     tg_instr *task_count)
{
    tg_instr *zero = tg_do_int(b, 0);
    if (tg_instr_is_int(task_count, 1)) {
        call_kernel(b, run, zero, kernel, tensors, zero);
        return;
    }
    call_kernel(b, run, zero, kernel, tensors, tg_begin_loop(b, zero, task_count, 1));
    tg_end(b);
}

static tg_instr *plus(tg_builder *b, tg_instr *x, int64_t amount)
{
    return tg_do_binary(b, TG_OP_ADD, x, tg_do_int(b, amount));
}

/* ceil(task_count * owner / worker_count) */
static tg_instr *range_start(tg_builder *b, tg_instr *run, tg_instr *owner)
{
    tg_instr *worker_count = tg_load_word(b, TG_I64, run, TG_RUN_WORKER_COUNT);
    tg_instr *task_count = tg_load_word(b, TG_I64, run, TG_RUN_TASK_COUNT);
    tg_instr *raised = tg_do_mul_add(b, task_count, owner, plus(b, worker_count, -1));
    return tg_do_binary(b, TG_OP_DIV, raised, worker_count);
}

/* void drain(run, int64_t worker): runs tasks of the offer until none is unclaimed. */
static tg_routine *build_drain(tg_ir *ir)
{
    tg_builder builder = tg_begin_routine(ir, DRAIN, TG_NO_VALUE), *b = &builder;
    tg_instr *run = tg_do_argument(b, TG_POINTER), *self = tg_do_argument(b, TG_I64);
    tg_instr *worker_count = tg_load_word(b, TG_I64, run, TG_RUN_WORKER_COUNT);

    tg_instr *turn = tg_begin_loop(b, self, tg_do_binary(b, TG_OP_ADD, self, worker_count), 1);
    tg_instr *owner = tg_do_binary(b, TG_OP_REM, turn, worker_count);
    tg_instr *start = range_start(b, run, owner), *end = range_start(b, run, plus(b, owner, 1));
    tg_begin_loop(b, start, end, 1);
    tg_instr *claimed = tg_do_atomic_add(b, row_of(b, run, owner), tg_do_int(b, 1));
    tg_instr *task = tg_do_binary(b, TG_OP_ADD, start, claimed);
    tg_do_break_if(b, tg_do_binary(b, TG_OP_LE, end, task));
    call_kernel(b, run, self, tg_load_word(b, TG_POINTER, run, TG_RUN_KERNEL),
                tg_load_word(b, TG_POINTER, run, TG_RUN_TABLE), task);
    tg_end(b);
    tg_end(b);
    return b->routine;
}

static void call_drain(tg_builder *b, tg_instr *run, tg_instr *worker)
{
    tg_do_call(b, TG_NO_VALUE, tg_do_address(b, DRAIN), (tg_instr *[]){run, worker}, 2);
}

/* Gives the turn that the gate was at. */
static tg_instr *move_gate(tg_builder *b, tg_instr *run, int64_t amount)
{
    tg_instr *old = tg_do_atomic_add(b, tg_word_address(b, run, TG_RUN_GATE), tg_do_int(b, amount));
    return tg_do_binary(b, TG_OP_SHR, plus(b, old, TURN / 2), tg_do_int(b, TURN_BITS));
}

static void await_gate(tg_builder *b, tg_instr *run, tg_instr *turn, int64_t helpers_allowed)
{
    tg_instr *level = tg_do_mul_add(b, turn, tg_do_int(b, TURN), tg_do_int(b, -helpers_allowed));
    tg_do_await(b, tg_word_address(b, run, TG_RUN_GATE), level);
}

static tg_routine *build_dispatch(tg_ir *ir)
{
    tg_builder builder = tg_begin_routine(ir, TG_DISPATCH, TG_NO_VALUE), *b = &builder;
    tg_instr *run = tg_do_argument(b, TG_POINTER), *kernel = tg_do_argument(b, TG_POINTER);
    tg_instr *tensors = tg_do_argument(b, TG_POINTER), *task_count = tg_do_argument(b, TG_I64);
    tg_instr *is_large = tg_do_argument(b, TG_BOOL), *zero = tg_do_int(b, 0);
    tg_instr *worker_count = tg_load_word(b, TG_I64, run, TG_RUN_WORKER_COUNT);

    tg_instr *useful = tg_do_binary(b, TG_OP_MINIMUM, worker_count, task_count);
    tg_instr *is_lone = tg_do_binary(b, TG_OP_LE, useful, tg_do_int(b, 1));
    tg_begin_if(b, tg_do_binary(b, TG_OP_OR, is_lone, tg_do_unary(b, TG_OP_NOT, is_large)));
    tg_do_all_tasks(b, run, kernel, tensors, task_count);
    tg_do_return(b, NULL);
    tg_end(b);

    tg_do_store(b, row_of(b, run, tg_begin_loop(b, zero, worker_count, 1)), zero, NULL);
    tg_end(b);
    tg_store_word(b, run, TG_RUN_KERNEL, kernel);
    tg_store_word(b, run, TG_RUN_TABLE, tensors);
    tg_store_word(b, run, TG_RUN_TASK_COUNT, task_count);
    move_gate(b, run, TURN);
    call_drain(b, run, zero);
    await_gate(b, run, plus(b, move_gate(b, run, TURN), 1), 0);
    return b->routine;
}

static void help(tg_builder *b, tg_instr *run, tg_instr *self)
{
    tg_instr *one = tg_do_int(b, 1);
    tg_begin_loop(b, tg_do_int(b, 0), tg_do_int(b, LAST_TURN), 1);
    tg_instr *awaited = tg_do_carry(b, one);
    await_gate(b, run, awaited, TURN / 2);
    tg_instr *turn = move_gate(b, run, -1);
    tg_begin_if(b, tg_do_cast(b, tg_do_binary(b, TG_OP_AND, turn, one), TG_BOOL));
    call_drain(b, run, self);
    tg_end(b);
    move_gate(b, run, 1);
    tg_do_break_if(b, tg_do_binary(b, TG_OP_LE, tg_do_int(b, LAST_TURN), turn));
    tg_set_next(b, awaited, tg_do_binary(b, TG_OP_OR, plus(b, turn, 1), one));
    tg_end(b);
}

/* Workers are numbered as they arrive, so the leader is 0. */
static tg_routine *build_join(tg_ir *ir)
{
    tg_builder builder = tg_begin_routine(ir, TG_JOIN, TG_NO_VALUE), *b = &builder;
    tg_instr *run = tg_do_argument(b, TG_POINTER);
    tg_do_argument(b, TG_I32);
    tg_instr *self = tg_do_atomic_add(b, tg_word_address(b, run, TG_RUN_ARRIVALS), tg_do_int(b, 1));
    tg_begin_if(b, tg_do_cast(b, self, TG_BOOL));
    help(b, run, self);
    tg_do_return(b, NULL);
    tg_end(b);

    tg_do_call(b, TG_NO_VALUE, tg_do_address(b, TG_LEAD), &run, 1);
    move_gate(b, run, LAST_TURN * TURN);
    return b->routine;
}

void tg_add_worker_routines(tg_ir *ir, tg_unit *unit)
{
    TG_PUSH(&ir->arena, unit->routines, build_drain(ir));
    TG_PUSH(&ir->arena, unit->routines, build_dispatch(ir));
    TG_PUSH(&ir->arena, unit->routines, build_join(ir));
}
