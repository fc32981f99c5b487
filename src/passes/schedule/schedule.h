/* From a kernel of the tensor graph to a routine of the loop IR. */
#ifndef TG_PASSES_SCHEDULE_SCHEDULE_H
#define TG_PASSES_SCHEDULE_SCHEDULE_H

#include "ir/loop.h"
#include "ir/module.h"
#include "ir/target.h"
#include "passes/schedule/faults.h"

/* The routine is
 *     void kernel(void *const *tensors, const int64_t *symbols, int32_t *fault, void *scratch,
 *                 int64_t task);
 * `tensors` holds the operands, then the results, which overlap nothing but what they may
 * overwrite. `symbols` is in the module's order. Tasks may run in any order or at once, each thread
 * with its own scratch. On bad data it leaves a code of `faults` in `fault`. */
typedef struct {
    const tg_routine *routine;
    tg_dim task_count;
    tg_dim scratch_bytes; /* aligned to 64 */
    tg_dim work;          /* about the cycles that all tasks take together */
} tg_schedule;

tg_schedule tg_schedule_kernel(tg_ir *ir, const tg_target *target, const tg_module *module,
                               tg_faults *faults, const tg_region *kernel, const char *name);

/* Whether the result of a kernel may be written over one of its operands. */
bool tg_kernel_may_overwrite(tg_ir *ir, const tg_region *kernel, int operand);

/* tg_schedule_kernel for an opaque op with no regions to run. `callee` is the symbol of the C
 * function that it calls, if any. */
tg_schedule tg_schedule_opaque(tg_ir *ir, const tg_target *target, const tg_module *module,
                               tg_faults *faults, const tg_node *node, tg_step_role role,
                               const char *name, const char *callee);

#endif
