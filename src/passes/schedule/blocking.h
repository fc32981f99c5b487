/* How a kernel's result is cut into blocks, one for each task. One estimate of time weighs work
 * done twice, memory traffic and idle cores, and so settles cache blocking and fusion alike. */
#ifndef TG_PASSES_SCHEDULE_BLOCKING_H
#define TG_PASSES_SCHEDULE_BLOCKING_H

#include "passes/schedule/stage.h"

typedef struct {
    tg_ints blocks; /* by axis of the result; 0 leaves it whole */
    double time;    /* in cycles, on a few cores */
    double task_cycles;
    tg_ints slack; /* by axis: the last block also takes a rest of up to this length */
} tg_blocking;

tg_blocking tg_choose_blocking(tg_ir *ir, const tg_target *target, tg_stages stages);

/* Each core takes a run of tasks, so the cores divide a kernel's result, and each tensor that it
 * reads, along one axis. Gives that axis, or one of these. */
enum { TG_ONE_CORE = -1, TG_ALL_CORES = -2 };
int tg_axis_shared_out(tg_stages stages, const tg_ints *blocks, const tg_node *tensor);

/* What it costs if a tensor's writer and reader divide it differently. */
double tg_exchange_time(const tg_ir *ir, const tg_target *target, const tg_node *tensor);

#endif
