/* The liberties of docs/numerics.md as a graph: one in which each op that may round errs at random,
 * by up to the most that it may. How far that moves a result is the graph's conditioning there. */
#ifndef TG_TESTS_RANDOM_ROUNDING_H
#define TG_TESTS_RANDOM_ROUNDING_H

#include "ir/graph.h"

/* `body` holds only primitives. The result is for the interpreter alone. */
const tg_region *with_random_rounding(tg_ir *ir, const tg_region *body);

/* Sets the errors of the next evaluation. */
void begin_rounding_sample(int sample);

#endif
