/* How the threads of a run share its work. The first to arrive leads: it walks the steps, takes
 * every branch and loop, and offers the tasks of each large kernel to the others, who only help. */
#ifndef TG_PASSES_DRIVER_WORKER_H
#define TG_PASSES_DRIVER_WORKER_H

#include "ir/loop_build.h"
#include "ir/module.h"

/* The fields of a run's record, eight bytes each. */
typedef enum {
    TG_RUN_SYMBOLS,
    TG_RUN_FAULT,
    TG_RUN_WORKER_COUNT,
    TG_RUN_ROWS, /* points at a row for each worker: a line with its claim counter, then scratch */
    TG_RUN_ROW_BYTES,
    TG_RUN_TENSORS,
    TG_RUN_OBSERVER,
    TG_RUN_SUPPLIER,
    TG_RUN_WEIGHTS = TG_RUN_SUPPLIER, /* which an object has instead */

    /* The offer has a cache line of its own. */
    TG_RUN_GATE,
    TG_RUN_KERNEL,
    TG_RUN_TABLE,
    TG_RUN_TASK_COUNT,
    TG_RUN_ARRIVALS,
    TG_RUN_WORKSPACE,
    TG_RUN_FIELD_COUNT,
} tg_run_field;

enum { TG_WORD_BYTES = 8 };

tg_instr *tg_word_address(tg_builder *b, tg_instr *words, int64_t index);
tg_instr *tg_load_word(tg_builder *b, tg_dtype dtype, tg_instr *words, int64_t index);
void tg_store_word(tg_builder *b, tg_instr *words, int64_t index, tg_instr *value);

typedef struct {
    int32_t to, from;
} tg_word_move;

typedef TG_VEC(tg_word_move) tg_word_moves;

/* Copies pointers from one array to another. May add a global to `unit`. */
void tg_move_words(tg_builder *b, tg_unit *unit, tg_instr *to, tg_instr *from, tg_word_moves moves);

/* Gives the module's symbols their values from an array of i64. */
void tg_bind_symbols(tg_builder *b, const tg_module *module, tg_instr *values);

/* The run's fault so far, an i32. */
tg_instr *tg_load_fault(tg_builder *b, tg_instr *run);

/* Calls `kernel` for each task below `task_count`, on the leader alone. */
void tg_do_all_tasks(tg_builder *b, tg_instr *run, tg_instr *kernel, tg_instr *tensors,
                     tg_instr *task_count);

/* The leader's routine
 *     void dispatch(run, kernel, tensors, int64_t task_count, bool is_large);
 * which returns when all the tasks are done. */
#define TG_DISPATCH "dispatch"

/* The task for the parallel-for hook,
 *     void join(run, int index);
 * where the first to arrive calls void lead(run). The gate and the arrivals start at zero. */
#define TG_JOIN "join"
#define TG_LEAD "lead"

/* Adds `dispatch`, `join` and what they need, except `lead`. */
void tg_add_worker_routines(tg_ir *ir, tg_unit *unit);

#endif
