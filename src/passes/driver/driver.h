/* From a fused module to a unit of the loop IR: its kernels, its weights, and the driver that calls
 * them. The JIT and object files hold the same driver, so compiled code needs no runtime. */
#ifndef TG_PASSES_DRIVER_DRIVER_H
#define TG_PASSES_DRIVER_DRIVER_H

#include "passes/driver/weights.h"
#include "passes/plan/plan.h"
#include "passes/schedule/schedule.h"
#include "tgraph/threads.h"

/* Hears of the end of each step of the outermost region. */
typedef struct tg_observer {
    void (*step_done)(struct tg_observer *self, int64_t step);
} tg_observer;

/* Gives the workspace of each stage after the first, or NULL to end the run. It may also fill in
 * the pointers to outputs whose shapes have become known. */
typedef struct tg_supplier {
    void *(*supply)(struct tg_supplier *self, int64_t stage);
} tg_supplier;

/* The routine named TG_DRIVER_ENTRY. It returns a code of the driver's `faults`. It trusts
 * `symbols`, the given ones, to meet the conditions that need no computed length.
 * `tensors` holds the inputs, then the outputs. `threads` may be NULL. */
typedef int32_t tg_driver_entry(const int64_t *symbols, void *const *tensors, void *workspace,
                                const tg_threads *threads, tg_observer *observer,
                                tg_supplier *supplier);
#define TG_DRIVER_ENTRY "run"

typedef struct {
    bool exported; /* the entry is visible outside the unit */
    bool observed; /* the entry calls its observer; otherwise it ignores it */
    /* C functions are found by address, and later stages ask the supplier. Otherwise they go by
     * name, and the one workspace has room for all stages at their bounds. */
    bool in_process;
    /* For an object: constants join this block, and the entry takes its address for a supplier. */
    tg_weights *weights;
    const tg_weights *tables; /* with those: the constants that lie at TG_TABLES instead */
    const tg_faults *faults;  /* if not NULL, another driver's, to go on from */
} tg_driver_options;

typedef struct {
    tg_dim shared_bytes, bytes_per_thread;
} tg_stage_size;

typedef struct {
    tg_plan plan;
    const tg_schedule **schedules; /* by step; equal kernels share one */
    int kernel_count;              /* of distinct ones */
    tg_dim shared_bytes;           /* a run needs this much workspace, */
    tg_dim bytes_per_thread;       /* and this much more for each of its threads */
    tg_stage_size *stage_sizes;
    TG_VEC(const tg_function *) functions; /* the user's that it calls */
    tg_faults faults;
    tg_unit unit;
} tg_driver;

tg_driver tg_build_driver(tg_ir *ir, const tg_target *target, const tg_module *fused,
                          tg_driver_options options);

#endif
