/* Under a causal mask, a block of rows needs its columns only as far as its diagonal. */
#ifndef TG_PASSES_SCHEDULE_DIAGONAL_H
#define TG_PASSES_SCHEDULE_DIAGONAL_H

#include "passes/schedule/stage.h"

/* For each stage, how much of its last axis a task's later stages read; 0 if that may be all.
 * `origins` has the first position of each box. */
void tg_find_column_limits(tg_ir *ir, tg_stages stages, const tg_box *boxes, const tg_ints *origins,
                           tg_dim *limits);

#endif
