/* Keys for a model that draws random numbers and was given none. */
#ifndef TG_API_CALLS_RANDOM_H
#define TG_API_CALLS_RANDOM_H

#include "tgraph/graph.h"

/* An unpredictable key. Lazy tensors all see one value of it, and a program that is made of them
 * draws another in each run. Failures unwind. */
tg_tensor *tg_fresh_key(tg_graph *g);

#endif
