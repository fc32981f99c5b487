/* The order of the steps of a region: depth first, bent so that memory can be reused. */
#ifndef TG_PASSES_PLAN_ORDER_H
#define TG_PASSES_PLAN_ORDER_H

#include "ir/module.h"
#include "ir/walk.h"
#include "passes/plan/checks.h"

/* What is settled about a value before any has a place. -1 stands for none. */
typedef struct {
    int output; /* its number among the region's results */
    int home;   /* the caller's buffer that it should lie in, for its own sake or an heir's */
} tg_destiny;

typedef struct {
    tg_ir *ir;
    const tg_region *region;
    tg_order order;
    tg_nodes *results;     /* by position: all of a step's, used or not; empty for other nodes */
    tg_destiny *destinies; /* by position */
    bool *is_state;        /* by parameter */

    /* By position, and all zero until tg_find_checks. */
    tg_checks *checks;
    bool *precedes_commit; /* it must run before the run is known to succeed */
} tg_flow;

tg_flow tg_flow_of(tg_ir *ir, const tg_region *fused, tg_states states);

/* For a region whose states must outlast a failure. */
void tg_find_checks(tg_flow *flow);

/* The operand whose elements a result of `step` starts with, or -1. */
int tg_overwritten_operand(const tg_node *step, int result);

/* The kernels and opaque ops, in the order to run them. Of the steps that write a state, only those
 * that must precede the commit do. */
tg_nodes tg_order_steps(const tg_flow *flow);

#endif
