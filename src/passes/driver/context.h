/* What the files that write a driver share. */
#ifndef TG_PASSES_DRIVER_CONTEXT_H
#define TG_PASSES_DRIVER_CONTEXT_H

#include "passes/driver/driver.h"
#include "passes/driver/worker.h"

/* In cycles, over the shared steps: a run pays about this much to wake a sleeping thread. */
enum { TG_LEAST_SHARED_RUN = 20000 };

typedef struct {
    tg_ir *ir;
    const tg_target *target;
    const tg_module *module;
    tg_driver_options options;
    tg_driver driver;
    tg_map schedules[TG_ROLE_COUNT]; /* by kernel, or by an opaque op on parameters */
    int routine_count;
    bool dispatches; /* some step is offered to other threads */

    /* Of the steps written since these were last cleared. */
    tg_dim scratch_bytes, shared_work;
} tg_driver_context;

/* A routine of the leader: void routine(run, void **tensors, void **workspaces). */
typedef struct {
    tg_driver_context *c;
    tg_builder b;
    tg_instr *run, *tensors, *workspaces;
} tg_leader;

/* steps.c */
tg_leader tg_begin_leader(tg_driver_context *c, const char *stem);
void tg_call_leader(tg_builder *b, const tg_routine *routine, tg_instr *run, tg_instr *tensors,
                    tg_instr *workspaces);

/* Runs some steps of a plan. Its tensors are the plan's arguments, and it has a workspace for each
 * stage. */
const tg_routine *tg_build_steps(tg_driver_context *c, const tg_steps *steps, int first, int end);

/* control.c: runs a branch or loop. Its tensors are those of the step. */
const tg_routine *tg_build_control(tg_driver_context *c, const tg_step *step);

#endif
