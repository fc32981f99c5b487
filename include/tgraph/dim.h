/* Symbolic lengths. They let one compiled program serve inputs of many sizes.
 *
 * A call that gives a tg_dim gives 0 on failure, and the graph keeps the error. */
#ifndef TGRAPH_DIM_H
#define TGRAPH_DIM_H

#include "tgraph/graph.h"

#ifdef __cplusplus
extern "C" {
#endif

/** The length called `name`. A new one may be anything from 0 up. */
TG_API tg_dim tg_symbol(tg_graph *g, const char *name);

/** The same within [min, max], which each run checks. A `max` of TG_DIM_LIMIT or more is no bound,
 *  and equal bounds give a plain number. TG_ERR_ARG if the name already has other bounds. */
TG_API tg_dim tg_bounded_symbol(tg_graph *g, const char *name, int64_t min, int64_t max);

#define TG_NO_BOUND (-1)

/** The one integer in `x` as a length, at most `bound`, which may be symbolic or TG_NO_BOUND.
 *
 *  If `x` depends on no input, it is realized now and the result is a plain number. Otherwise the
 *  result is a new symbol called `name`, which each run computes on its way. A value that is
 *  negative, past the bound or wrong for its uses then fails the run. An object file needs a bound.
 *  TG_ERR_UNSUPPORTED inside the body of a branch or loop. */
TG_API tg_dim tg_computed_length(tg_tensor *x, const char *name, tg_dim bound);

/** Arithmetic on numbers and symbolic lengths alike. TG_ERR_ARG on overflow. */
TG_API tg_dim tg_dim_add(tg_graph *g, tg_dim a, tg_dim b);
TG_API tg_dim tg_dim_sub(tg_graph *g, tg_dim a, tg_dim b);
TG_API tg_dim tg_dim_mul(tg_graph *g, tg_dim a, tg_dim b);
TG_API tg_dim tg_dim_min(tg_graph *g, tg_dim a, tg_dim b);
TG_API tg_dim tg_dim_max(tg_graph *g, tg_dim a, tg_dim b);

/** The quotient rounded down, rounded up, and the remainder of the first, which is never negative.
 *  TG_ERR_ARG if `b` is never positive or may be negative. */
TG_API tg_dim tg_dim_div(tg_graph *g, tg_dim a, tg_dim b);
TG_API tg_dim tg_dim_ceil_div(tg_graph *g, tg_dim a, tg_dim b);
TG_API tg_dim tg_dim_mod(tg_graph *g, tg_dim a, tg_dim b);

/** Whether `dim` is a plain number rather than a symbolic expression. */
TG_API bool tg_dim_is_number(tg_dim dim);

/** The least and the greatest value that `dim` can take; -+TG_DIM_LIMIT where it has no bound. */
TG_API int64_t tg_dim_lower_bound(tg_graph *g, tg_dim dim);
TG_API int64_t tg_dim_upper_bound(tg_graph *g, tg_dim dim);

/** Such as "2*batch+1". The text lasts as long as the graph. NULL on failure. */
TG_API const char *tg_dim_text(tg_graph *g, tg_dim dim);

#ifdef __cplusplus
}
#endif

#endif
