/* From a fused module to a unit of the loop IR: its kernels, its weights, and the driver that calls
 * them. The JIT and object files hold the same driver, so compiled code needs no runtime. */
#ifndef TG_PASSES_DRIVER_DRIVER_H
#define TG_PASSES_DRIVER_DRIVER_H

#include "passes/plan_memory.h"
#include "passes/schedule/schedule.h"
#include "tgraph/threads.h"

/* Each thread that sees a step finished says so, which some may do long after the first. */
typedef struct tg_observer {
    void (*step_done)(struct tg_observer *self, int64_t step);
} tg_observer;

/* The routine named TG_DRIVER_ENTRY, which returns a tg_fault. It trusts `symbols` to meet the
 * module's conditions. `tensors` holds the inputs, then the outputs. `threads` may be NULL. */
typedef int32_t tg_driver_entry(const int64_t *symbols, void *const *tensors, void *workspace,
                                const tg_threads *threads, tg_observer *observer);
#define TG_DRIVER_ENTRY "run"

typedef struct {
    bool exported; /* the entry is visible outside the unit */
    bool observed; /* the entry calls its observer; otherwise it ignores it */
} tg_driver_options;

typedef struct {
    tg_plan plan;
    const tg_schedule **schedules; /* by step; equal kernels share one */
    int kernel_count;              /* of distinct ones */
    tg_dim shared_bytes;           /* a run needs this much workspace, */
    tg_dim bytes_per_thread;       /* and this much more for each of its threads */
    tg_unit unit;
} tg_driver;

tg_driver tg_build_driver(tg_ir *ir, const tg_target *target, const tg_module *fused,
                          tg_driver_options options);

#endif
