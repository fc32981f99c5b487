/* Writing elements at indices that are data: each call mirrors one of index.h.
 *
 * The result is a new tensor of the type of `x`. `updates` has that dtype, and broadcasts to the
 * shape that the mirrored call would give. Updates apply in row-major order, whatever the number
 * of threads. Indices are integers, and negative ones count from the end. One outside its axis is
 * TG_ERR_RANGE when the result is computed. */
#ifndef TGRAPH_SCATTER_H
#define TGRAPH_SCATTER_H

#include "tgraph/graph.h"

#ifdef __cplusplus
extern "C" {
#endif

/** How an update meets the element that is already there. f16 and bf16 accumulate in f32. */
typedef enum {
    TG_SCATTER_REPLACE, /**< The last update wins. */
    TG_SCATTER_ADD,
    TG_SCATTER_MUL,
    TG_SCATTER_MAX, /**< A NaN gives NaN, here and for the minimum. */
    TG_SCATTER_MIN,
} tg_scatter_mode;

/** Mirrors tg_take: updates[i, j..., k] goes to x[i, indices[j...], k]. These are PyTorch's
 *  index_copy, index_add and index_reduce. */
TG_API TG_NODISCARD tg_tensor *tg_put(tg_tensor *x, tg_tensor *indices, tg_tensor *updates,
                                      int axis, tg_scatter_mode mode);

/** Mirrors tg_take_along_axis: updates[i, j, k] goes to x[i, indices[i, j, k], k]. The other axes
 *  of `indices` may be shorter than those of `x`, and do not stretch. These are PyTorch's scatter,
 *  scatter_add and scatter_reduce. */
TG_API TG_NODISCARD tg_tensor *tg_put_along_axis(tg_tensor *x, tg_tensor *indices,
                                                 tg_tensor *updates, int axis,
                                                 tg_scatter_mode mode);

/** Mirrors tg_gather: updates[j..., k...] goes to x[indices[0][j...], indices[1][j...], k...].
 *  This is PyTorch's index_put. */
TG_API TG_NODISCARD tg_tensor *tg_scatter(tg_tensor *x, tg_tensor *const *indices, int count,
                                          tg_tensor *updates, tg_scatter_mode mode);

#ifdef __cplusplus
}
#endif

#endif
