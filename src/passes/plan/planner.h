/* What the files that make a plan share. */
#ifndef TG_PASSES_PLAN_PLANNER_H
#define TG_PASSES_PLAN_PLANNER_H

#include "passes/plan/order.h"
#include "passes/plan/slots.h"

typedef struct {
    bool is_open;          /* the commit is still to come */
    int steps_before;      /* that precede the commit, and are not yet planned */
    bool *is_saved;        /* by parameter: all of its old value is in the undo log */
    tg_steps undo;         /* of the present stage, the oldest first */
    TG_VEC(tg_place) log;  /* the slots that hold old elements */
    tg_nodes held_indices; /* which say where those belong */
} tg_transaction;

typedef struct tg_planner {
    tg_ir *ir;
    struct tg_planner *outermost; /* keeps the constants */
    tg_flow flow;
    tg_nodes remaining; /* the step that is being planned, then those after it */
    tg_plan plan;
    tg_slots slots;
    tg_map constant_places;
    tg_place *places;        /* by position */
    const tg_node **tenants; /* by argument: the live value there, if any */
    bool *bequeathed;        /* by position: a result has taken over its memory */
    bool is_loop_body;       /* a state may end in its output's buffer; the loop then swaps them */
    tg_transaction transaction;
} tg_planner;

/* memory.c */
tg_place tg_allocate_place(tg_planner *p, tg_dim bytes);
tg_step tg_copy_step(tg_ir *ir, const tg_type *type, tg_place from, tg_place to);
void tg_end_use(tg_planner *p, const tg_node *value); /* the last one frees its place */

/* transaction.c */
void tg_begin_transaction(tg_planner *p);

/* Appends a step to the plan. If it writes a state, what makes that safe goes first. */
void tg_append_step(tg_planner *p, tg_step step);

/* Moves on from the first of the remaining steps. */
void tg_finish_step(tg_planner *p);

void tg_end_stage(tg_planner *p);

#endif
