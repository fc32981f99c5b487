/* What one task costs in arithmetic and memory traffic, for the search in blocking.c. */
#ifndef TG_PASSES_SCHEDULE_TASK_COST_H
#define TG_PASSES_SCHEDULE_TASK_COST_H

#include "passes/schedule/stage.h"

typedef struct {
    tg_ir *ir;
    const tg_target *target;
    tg_stages stages;
    tg_ints lengths; /* of the result, with a guess for each symbolic one */
    tg_box *boxes;   /* what a task computes of each stage */
} tg_planner;

double tg_task_cycles(const tg_planner *p, const tg_ints *blocks);
double tg_block_count(const tg_planner *p, const tg_ints *blocks, int axis);

/* About the bytes that a read touches while its stage computes `box`. */
double tg_bytes_of_read(const tg_ir *ir, const tg_stage *stage, const tg_box *box,
                        const tg_read *read);

/* Whether only a fallback makes the read. */
bool tg_is_rare(const tg_stage *stage, const tg_read *read);

#endif
