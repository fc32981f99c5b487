/* Which steps may fail on bad data, and how to learn that without running them. */
#ifndef TG_PASSES_PLAN_CHECKS_H
#define TG_PASSES_PLAN_CHECKS_H

#include "ir/graph.h"

/* A step that reads only indices, divisors or a condition, and whose result is of no use. It is a
 * kernel, or an opaque op to run for TG_CHECK_ONLY. */
typedef struct {
    const tg_node *node;
    int first_read; /* among its operands; those before are placeholders */
} tg_early_check;

typedef struct {
    bool may_fail;
    /* If all of these pass, so will the step. There are none if only running it can tell. */
    TG_VEC(tg_early_check) early;
} tg_checks;

tg_checks tg_checks_of(tg_ir *ir, const tg_node *step);

#endif
