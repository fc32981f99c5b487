/* How the threads of a run share its work. Each is a worker that walks through all the phases in
 * order. A phase is a number of tasks; one begins only when the last is finished. */
#ifndef TG_PASSES_DRIVER_WORKER_H
#define TG_PASSES_DRIVER_WORKER_H

#include "ir/loop_build.h"
#include "ir/module.h"

/* The fields of a worker's record on its stack, eight bytes each. */
typedef enum {
    /* The same for all workers, copied from the entry's record. */
    TG_FIELD_SYMBOLS,
    TG_FIELD_TENSORS,
    TG_FIELD_WORKSPACE,
    TG_FIELD_OBSERVER,
    TG_FIELD_FINISHED, /* points at the count of finished tasks, over all phases so far */
    TG_FIELD_WORKER_COUNT,
    TG_SHARED_FIELD_COUNT,

    TG_FIELD_FAULT = TG_SHARED_FIELD_COUNT,
    TG_FIELD_INDEX,
    TG_FIELD_SCRATCH,
    TG_FIELD_COUNTERS, /* points at a row for each worker, with a claim counter for each phase */
    TG_FIELD_GOAL,     /* the tasks in all phases that this worker has entered */
    TG_FIELD_SEEN,     /* what it last read of the count of finished tasks */
    TG_FIELD_COUNT,
} tg_worker_field;

enum { TG_WORD_BYTES = 8 };

tg_instr *tg_word_address(tg_builder *b, tg_instr *words, int64_t index);
tg_instr *tg_load_word(tg_builder *b, tg_dtype dtype, tg_instr *words, int64_t index);
void tg_store_word(tg_builder *b, tg_instr *words, int64_t index, tg_instr *value);

/* Gives the module's symbols their values from an array of i64. */
void tg_bind_symbols(tg_builder *b, const tg_module *module, tg_instr *values);

/* Calls `kernel` for each task below `task_count` on this worker alone. */
void tg_do_all_tasks(tg_builder *b, tg_instr *worker, tg_instr *kernel, tg_instr *tensors,
                     tg_instr *task_count);

/* The routine
 *     void dispatch(worker, kernel, tensors, int64_t task_count, int64_t phase);
 * which takes part in a phase and returns when all of it is done. */
tg_routine *tg_build_dispatch(tg_ir *ir, int64_t counter_row_bytes);
#define TG_DISPATCH "dispatch"

#endif
