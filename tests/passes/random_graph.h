/* Seeded random graphs over the primitives, with awkward and symbolic lengths. */
#ifndef TG_TESTS_PASSES_RANDOM_GRAPH_H
#define TG_TESTS_PASSES_RANDOM_GRAPH_H

#include "ir/module.h"

/* Its symbols, if any, may take values from 1 to RANDOM_SYMBOL_MAX. Inputs should lie within a
 * few units of zero, and results then stay of a modest size. */
tg_module random_module(tg_ir *ir);

enum { RANDOM_SYMBOL_MAX = 40 };

#endif
