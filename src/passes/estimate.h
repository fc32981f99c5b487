/* Guesses at sizes, for choices that affect speed alone. */
#ifndef TG_PASSES_ESTIMATE_H
#define TG_PASSES_ESTIMATE_H

#include "ir/type.h"

/* A plain number is itself; a symbol counts as a moderate length within its bounds. */
double tg_likely_length(const tg_ir *ir, tg_dim length);
double tg_likely_elements(const tg_ir *ir, const tg_shape *shape);

#endif
