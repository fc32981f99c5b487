/* Views: the same elements under another shape. They copy nothing, and share writes in place with
 * their base.
 *
 * Negative axes count from the end, and a bad or repeated axis is TG_ERR_ARG. Lengths that cannot
 * fit are TG_ERR_SHAPE; where that depends on a symbol, each run checks it. */
#ifndef TGRAPH_SHAPE_H
#define TGRAPH_SHAPE_H

#include "tgraph/graph.h"

#ifdef __cplusplus
extern "C" {
#endif

/** The same row-major sequence of elements. One length may be -1, which takes what is left. */
TG_API TG_NODISCARD tg_tensor *tg_reshape(tg_tensor *x, tg_shape shape);

/** Rank 1. A scalar gets the shape [1]. */
TG_API TG_NODISCARD tg_tensor *tg_flatten(tg_tensor *x);

/** Drops every axis whose length is the number 1. */
TG_API TG_NODISCARD tg_tensor *tg_squeeze(tg_tensor *x);

/** Drops one axis, which must have length 1. */
TG_API TG_NODISCARD tg_tensor *tg_squeeze_axis(tg_tensor *x, int axis);

/** Inserts an axis of length 1, which becomes axis `axis` of the result. */
TG_API TG_NODISCARD tg_tensor *tg_unsqueeze(tg_tensor *x, int axis);

/** States that `x` has `shape`, so that later calls can rely on it. */
TG_API TG_NODISCARD tg_tensor *tg_expect_shape(tg_tensor *x, tg_shape shape);

/** Axis i of the result is axis order[i] of `x`. */
TG_API TG_NODISCARD tg_tensor *tg_permute(tg_tensor *x, tg_axes order);

/** Exchanges two axes. */
TG_API TG_NODISCARD tg_tensor *tg_swap_axes(tg_tensor *x, int first, int second);

/** [m, n] gives [n, m]. Any other rank is TG_ERR_SHAPE. */
TG_API TG_NODISCARD tg_tensor *tg_transpose(tg_tensor *x);

/** Stretches `x` to exactly `shape`, aligned at the right. */
TG_API TG_NODISCARD tg_tensor *tg_broadcast_to(tg_tensor *x, tg_shape shape);

/** The same, but `shape` may stretch too: [3, 1] with [4] gives [3, 4]. */
TG_API TG_NODISCARD tg_tensor *tg_broadcast(tg_tensor *x, tg_shape shape);

/** Axis j of `x` lands on axis axes[j] of `shape`, where it has the same length or stretches
 *  from 1. The other axes repeat. */
TG_API TG_NODISCARD tg_tensor *tg_broadcast_in_dim(tg_tensor *x, tg_shape shape, tg_axes axes);

/** Fills `results` with each of `count` tensors stretched to their common shape. */
TG_API tg_status tg_broadcast_tensors(tg_tensor *const *tensors, int count, tg_tensor **results);

/* Queries. On failure they give an empty list, and the graph keeps the error. */

/** The shape that `count` shapes broadcast to. */
TG_API tg_shape tg_broadcast_shapes(tg_graph *g, const tg_shape *shapes, int count);

/** The shape of `x` with 1s in front, up to `rank`. TG_ERR_ARG if `x` has more axes. */
TG_API tg_shape tg_padded_shape(const tg_tensor *x, int rank);

/** How far each axis steps through the row-major elements of the base: 0 where it repeats. A
 *  reshape that no strides describe counts as a new base. They say nothing about memory, whose
 *  layout the compiler chooses. */
TG_API tg_ints tg_strides_of(const tg_tensor *x);

/** The strides that tg_broadcast_to(x, shape) would have. */
TG_API tg_ints tg_broadcast_strides(const tg_tensor *x, tg_shape shape);

#ifdef __cplusplus
}
#endif

#endif
