/* What can go wrong in a run, before it starts and on the way. */
#ifndef TG_PASSES_DRIVER_CONDITIONS_H
#define TG_PASSES_DRIVER_CONDITIONS_H

#include "passes/schedule/schedule.h"

typedef struct {
    tg_dim at_least_zero;
    const char *message;
    int stage; /* how many computed lengths it needs */
} tg_condition;

typedef TG_VEC(tg_condition) tg_conditions;

/* All that the symbols must meet. Their bounds come first, since the requirements assume them. */
tg_conditions tg_conditions_of(tg_ir *ir, const tg_module *module);

/* The codes of a run, before any kernel adds its own. */
tg_faults tg_faults_of(tg_ir *ir, const tg_module *module);

#endif
