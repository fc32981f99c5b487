/* Recording ops that have several results, and keeping the order of those with side effects.
 *
 * Each impure op takes the graph's token as an operand and gives the next one as a result. */
#ifndef TG_API_TUPLE_H
#define TG_API_TUPLE_H

#include "api/graph.h"

/* The present token, which the graph holds. */
tg_value *tg_token(tg_graph *g);

/* Fills `results` with tensors in the innermost scope, leaving out result number `token`, which is
 * -1 for a pure op. Fails with the cause alone. */
void tg_record_tuple(tg_graph *g, tg_op op, const void *attrs, tg_values operands, int token,
                     tg_tensor **results);

/* An impure op must run only once, so all its results are computed together. Adds to `roots` those
 * of the ops in the latest walk, and tells whether there were any. */
bool tg_add_effects(tg_graph *g, tg_values *roots);

/* Lets go of the results that have been computed, or of all. */
void tg_drop_effects(tg_graph *g, bool all);

#endif
