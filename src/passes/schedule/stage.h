/* A stage computes one buffer. A kernel is a last stage, whose buffer is its result, and earlier
 * ones of which each task computes just the box that it needs, into scratch memory. */
#ifndef TG_PASSES_SCHEDULE_STAGE_H
#define TG_PASSES_SCHEDULE_STAGE_H

#include "passes/schedule/nest.h"

/* An index of the form (constant + the sum of weights[a] * axis a) / divisor. */
typedef struct {
    int64_t divisor; /* 0 if the index has some other form */
    int64_t constant;
    int64_t *weights;
} tg_linear_index;

typedef struct {
    const tg_term *load;
    tg_linear_index *index;
    tg_axis_set repeated; /* the axes that an earlier read of the source indexes alike */
} tg_read;

typedef struct {
    tg_formula formula;
    tg_nest nest;
    TG_VEC(tg_read) reads;
} tg_stage;

enum { TG_MAX_STAGES = 13 };

/* The last stage first, and each before those that it reads. */
typedef TG_VEC(const tg_stage *) tg_stages;

const tg_stage *tg_stage_of(tg_ir *ir, const tg_target *target, const tg_node *buffer);

/* The same for a kernel's result, which no stage reads. So it may take the shape that it had before
 * a last reshape joined some axes, which is the same in memory and has simpler indices. */
const tg_stage *tg_last_stage_of(tg_ir *ir, const tg_target *target, const tg_node *buffer);

/* The part of an axis that a task touches: `width` positions, from `offset` plus the sum of
 * slopes[a] * the task's block number along axis a of the result. It may overhang the axis. */
typedef struct {
    int64_t width; /* 0 for the whole axis */
    int64_t offset;
    int64_t slopes[TG_MAX_RANK];
} tg_interval;

typedef struct {
    tg_interval at[TG_MAX_RANK];
} tg_box;

/* What a read touches while its stage computes `box`. */
void tg_box_of_read(const tg_stage *stage, const tg_box *box, const tg_read *read, tg_box *touched);

/* The box of each stage when the result is cut into `blocks`, of which 0 leaves an axis whole. */
void tg_infer_boxes(tg_stages stages, const tg_ints *blocks, tg_box *boxes);

/* Which of a loop's axes begins the unbroken run of positions that `box` has along the rest. */
int tg_run_start(const tg_loop *loop, const tg_box *box);

bool tg_stage_reads(const tg_stage *reader, const tg_stage *source);
int tg_last_reader(tg_stages stages, int stage);            /* the last to run, so the lowest */
int tg_find_stage(tg_stages stages, const tg_node *buffer); /* -1 if it is not among them */

#endif
