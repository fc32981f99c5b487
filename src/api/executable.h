/* A module compiled into this process. Failures unwind. */
#ifndef TG_API_EXECUTABLE_H
#define TG_API_EXECUTABLE_H

#include "passes/driver/conditions.h"
#include "passes/driver/driver.h"

typedef struct tg_executable {
    const tg_ir *ir;
    tg_module module; /* as it was before the passes */
    tg_conditions conditions;
    tg_driver driver;
    tg_driver_entry *entry;
} tg_executable;

typedef struct {
    const tg_target *target; /* one that this machine can run; NULL for its own */
    bool verify;             /* after each pass */
    bool observed;           /* the code reports each step, and so needs an observer */
} tg_executable_options;

/* Runs every pass and loads the code. The result lives until `ir` is freed, and reads it. */
const tg_executable *tg_executable_new(tg_ir *ir, const tg_module *module,
                                       tg_executable_options options);

/* The library's one pool, with a thread for each core that was allowed at the first call. */
const tg_threads *tg_shared_threads(void);

/* `symbols` has a value for each of the module's symbols, and `tensors` points at its inputs, then
 * its outputs. `threads` is NULL for this thread alone. `*workspace`, which starts as NULL, is
 * replaced when it is too small; one may serve many executables, but one run at a time.
 * Fails on a broken bound or requirement, and with TG_ERR_RANGE on bad data. */
void tg_executable_run(const tg_executable *executable, const int64_t *symbols,
                       void *const *tensors, const tg_threads *threads, tg_blob **workspace);

/* The same for observed code. */
void tg_executable_run_observed(const tg_executable *executable, const int64_t *symbols,
                                void *const *tensors, const tg_threads *threads,
                                tg_blob **workspace, tg_observer *observer);

/* Fails with TG_ERR_SHAPE if `symbols` break a bound or requirement. */
void tg_executable_check(const tg_executable *executable, const int64_t *symbols);

int64_t tg_executable_evaluate(const tg_executable *executable, const int64_t *symbols,
                               tg_dim value);
size_t tg_executable_workspace_bytes(const tg_executable *executable, const int64_t *symbols,
                                     const tg_threads *threads);

#endif
