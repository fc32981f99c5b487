/* A module compiled into this process. Failures unwind. */
#ifndef TG_API_CODE_EXECUTABLE_H
#define TG_API_CODE_EXECUTABLE_H

#include "api/code/workspace.h"
#include "passes/driver/conditions.h"
#include "passes/driver/driver.h"
#include "passes/folding.h"

typedef struct tg_executable {
    const tg_ir *ir;
    tg_module module; /* as it was before the passes */
    tg_conditions conditions;
    tg_driver_entry *entry;
    tg_stage_size *stage_sizes;
    int step_count;
    tg_names fault_messages;     /* by code */
    TG_VEC(tg_blob *) constants; /* that the code reads, once for each reference that it holds */
    const tg_driver *driver;     /* kept only for observed code */
} tg_executable;

typedef struct {
    const tg_target *target; /* one that this machine can run; NULL for its own */
    bool verify;             /* after each pass */
    bool observed;           /* the code reports each step, and so needs an observer */
    tg_folding folding;
} tg_executable_options;

/* Runs every pass and loads the code, or runs those through folding and finds the code in the disk
 * cache. The result lives until `ir` is freed, and reads it. */
const tg_executable *tg_executable_new(tg_ir *ir, const tg_module *module,
                                       tg_executable_options options);

typedef struct {
    const int64_t *symbols;
    void *const *tensors; /* the inputs, the outputs, then each computed length within `symbols` */
    const tg_threads *threads; /* NULL for this thread alone */
    tg_workspace *workspace;   /* grows and shrinks to suit */
    tg_observer *observer;     /* for observed code */

    /* If not NULL, is called when another length is known, to make room for outputs. It may fail.
     */
    void (*begin_stage)(void *data, int stage);
    void *data;
} tg_run;

/* Fails on a broken bound or requirement, and with TG_ERR_RANGE on bad data. */
void tg_executable_run(const tg_executable *executable, const tg_run *run);

/* Fails with TG_ERR_SHAPE if `symbols` break a condition on the given ones. */
void tg_executable_check(const tg_executable *executable, const int64_t *symbols);

int64_t tg_executable_evaluate(const tg_executable *executable, const int64_t *symbols,
                               tg_dim value);
size_t tg_executable_workspace_bytes(const tg_executable *executable, const int64_t *symbols,
                                     const tg_threads *threads);

#endif
