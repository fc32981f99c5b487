/* What can go wrong in a run, before it starts and on the way. */
#ifndef TG_PASSES_DRIVER_CONDITIONS_H
#define TG_PASSES_DRIVER_CONDITIONS_H

#include "passes/schedule/schedule.h"

typedef TG_VEC(tg_requirement) tg_conditions;

/* All that the symbols must meet. Their bounds come first, since the requirements assume them. */
tg_conditions tg_conditions_of(tg_ir *ir, const tg_module *module);

enum { TG_FAULT_COUNT = TG_FAULT_EXPONENT + 1 };

const char *tg_fault_message(tg_fault fault);

#endif
