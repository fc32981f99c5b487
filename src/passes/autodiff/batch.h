/* Computing a graph for many values of some inputs at once, as a Jacobian does for its rows. */
#ifndef TG_PASSES_AUTODIFF_BATCH_H
#define TG_PASSES_AUTODIFF_BATCH_H

#include "ir/graph.h"

/* `type` with a first axis of `count` more. */
const tg_type *tg_batch_type(tg_ir *ir, const tg_type *type, tg_dim count);

/* The `outputs` for each of `count` cases, stacked along a new first axis. Each parameter from
 * `first_param` on gives way to one that is stacked likewise. */
tg_nodes tg_batched(tg_ir *ir, tg_nodes outputs, int first_param, tg_dim count);

#endif
