/* Work that a tile can skip. */
#ifndef TG_PASSES_SCHEDULE_SHORTCUT_H
#define TG_PASSES_SCHEDULE_SHORTCUT_H

#include "passes/schedule/formula.h"

/* Takes the formula's fallback, if it has one and that saves work, or else looks for a mask. */
tg_shortcut tg_find_shortcut(tg_ir *ir, const tg_formula *formula);

#endif
