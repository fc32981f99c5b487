/* The state shared by the files that write one stage as loop IR. */
#ifndef TG_PASSES_SCHEDULE_WRITER_H
#define TG_PASSES_SCHEDULE_WRITER_H

#include "ir/loop_build.h"
#include "passes/schedule/schedule.h"
#include "passes/schedule/stage.h"

/* Where the elements of a tensor, or of a box of it, lie: densely, from `origin` on. */
typedef struct {
    tg_instr *base;
    tg_shape shape;
    tg_ints origin;
} tg_storage;

/* The copies of the body that one trip of a loop runs. */
typedef struct {
    int count;
    int current;                     /* -1 until one is selected */
    tg_dim positions[TG_MAX_COPIES]; /* of each copy's first lane */
    tg_dim live[TG_MAX_COPIES];      /* how many of its lanes exist */
    int depth;                       /* of the block that repeats it, or 0 if none does */
} tg_trip;

typedef struct {
    int code;
    tg_instr *is_bad; /* the lanes with that fault */
} tg_suspicion;

typedef struct {
    tg_ir *ir;
    tg_builder *b;
    const tg_target *target;
    const tg_map *places; /* by node */
    tg_instr *fault;
    tg_faults *faults;
    const tg_formula *formula;
    tg_nest nest;
    tg_trip trips[TG_MAX_LOOPS];
    tg_dim newest_index; /* of the loop that was opened last */
    tg_dim column_limit; /* if not 0, the last axis is needed only below it */
    tg_ints overruns;    /* by axis: how far this task goes on beyond its box */

    /* A load that streams from beyond the cache, and the rows that read each panel of it. */
    const tg_term *streamed;
    tg_dim first_row, row_tiles;

    /* The element, or vector of elements, being computed. */
    tg_dim axis_values[TG_MAX_LOOPS];
    tg_dim lane; /* the index variable that counts lanes, if there are any */
    int lanes;
    tg_dim live;

    tg_map values;                   /* of this tile, by term and position */
    tg_map settled_values;           /* the same from before the branch that is being written */
    tg_map lookups;                  /* the variable that stands for an instruction's value */
    TG_VEC(tg_suspicion) suspicions; /* since the last report */
    TG_VEC(tg_dim) varying;          /* variables that differ from lane to lane */
} tg_writer;

/* tile.c: moving about within a tile. */
void tg_select_copy(tg_writer *e, int loop, int copy);
void tg_select_element(tg_writer *e, int element);
int tg_tile_elements(const tg_writer *e);

/* A trip of `loop` over `length` positions from `first` on. */
void tg_set_trip(tg_writer *e, int loop, tg_dim first, int64_t length);

/* A trip of one vector, of which only lanes before `end` exist. */
void tg_set_partial_trip(tg_writer *e, int loop, tg_dim first, tg_dim end);

/* Opens a loop whose index, below `limit`, runs from `from` up to `to`. */
tg_dim tg_open_loop(tg_writer *e, tg_dim limit, tg_dim from, tg_dim to);

/* values.c: terms and expressions at the current element. */
tg_instr *tg_emit_term(tg_writer *e, const tg_term *term);
void tg_define_term(tg_writer *e, const tg_term *term, tg_instr *value);
void tg_report_faults(tg_writer *e); /* before the block that computed the terms ends */
tg_dim tg_expr_here(tg_writer *e, tg_dim value);
tg_dim tg_uniform_part(tg_writer *e, tg_dim value); /* with each varying variable at 0 */
tg_instr *tg_emit_holds(tg_writer *e, tg_dim at_least_zero);
tg_instr *tg_live_mask(tg_writer *e);
tg_instr *tg_emit_across_lanes(tg_writer *e, tg_op combine, tg_instr *vector);
tg_instr *tg_take_lanes(tg_writer *e, tg_instr *vector, int first, int count);

/* memory.c */
tg_dim tg_offset_here(tg_writer *e, const tg_storage *place, const tg_ints *index);
tg_instr *tg_emit_load(tg_writer *e, const tg_term *load);  /* a group comes as one word */
void tg_emit_stores(tg_writer *e, tg_instr *const *values); /* one for each element of the tile */

/* prefetch.c: at each step of the reduction, asks for a little of what the next tiles read. */
void tg_emit_prefetches(tg_writer *e);

/* reduction.c: defines the reduction's term at each element of the tile. */
void tg_emit_reduction(tg_writer *e);

/* body.c */
void tg_emit_tile(tg_writer *e);
tg_dim tg_greatest_in_tile(tg_writer *e, tg_dim value);

/* loops.c: the whole stage, over `box`, whose first position is `origin`. */
void tg_emit_stage(tg_writer *e, const tg_stage *stage, const tg_box *box, const tg_ints *origin);

#endif
