/* Ordering reals and bools along one axis, of fewer than 2^31 elements.
 *
 * Equal elements keep their order, in either direction. -0 equals +0, and NaN is greater than every
 * number. Positions are i64. */
#ifndef TGRAPH_SORT_H
#define TGRAPH_SORT_H

#include "tgraph/graph.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum { TG_ASCENDING, TG_DESCENDING } tg_direction;

/** The positions that put `x` in order. */
TG_API TG_NODISCARD tg_tensor *tg_argsort(tg_tensor *x, int axis, tg_direction direction);

/** The elements in order. Unless it is NULL, `positions` receives where each came from. */
TG_API TG_NODISCARD tg_tensor *tg_sort(tg_tensor *x, int axis, tg_direction direction,
                                       tg_tensor **positions);

/** The first `k` of those, for much less work: TG_DESCENDING gives the greatest elements.
 *  `k` may be symbolic. TG_ERR_SHAPE if it exceeds the length of the axis. */
TG_API TG_NODISCARD tg_tensor *tg_top_k(tg_tensor *x, tg_dim k, int axis, tg_direction direction,
                                        tg_tensor **positions);

#ifdef __cplusplus
}
#endif

#endif
