/* Picking elements out of tensors, and putting tensors together. The results are not views:
 * writing to one leaves its operands alone. Axes and lengths follow the rules of shape.h. */
#ifndef TGRAPH_INDEX_H
#define TGRAPH_INDEX_H

#include "tgraph/graph.h"

#ifdef __cplusplus
extern "C" {
#endif

/** As the end of a slice: through the last element, or backwards through the first. */
#define TG_END INT64_MAX
#define TG_BEGINNING INT64_MIN

/** x[start:end:step] along `axis`, as in Python: negative positions count from the end, and
 *  positions beyond the axis are clamped. They may be symbolic. TG_ERR_ARG if `step` is 0. */
TG_API TG_NODISCARD tg_tensor *tg_slice(tg_tensor *x, int axis, tg_dim start, tg_dim end,
                                        int64_t step);

/** Exactly `length` positions from `start`, which must all exist. */
TG_API TG_NODISCARD tg_tensor *tg_narrow(tg_tensor *x, int axis, tg_dim start, tg_dim length);

/** `x` with `update` in place of that slice. `update` has the dtype of `x`, and broadcasts to the
 *  shape of the slice. */
TG_API TG_NODISCARD tg_tensor *tg_slice_update(tg_tensor *x, int axis, tg_dim start, tg_dim end,
                                               int64_t step, tg_tensor *update);

/** `x` with `update`, of the same dtype and rank, written over it from position start[i] of each
 *  axis on. `offsets` is NULL, or has for each axis NULL or one integer that is added to the start.
 *  An offset that is negative or takes the update outside `x` is TG_ERR_RANGE.
 *  Where `x` is a state or is not needed again, this costs only the part that is written. */
TG_API TG_NODISCARD tg_tensor *tg_dynamic_update_slice(tg_tensor *x, tg_tensor *update,
                                                       tg_ints start, tg_tensor *const *offsets);

/** Cuts `axis` into `count` parts of `lengths`, which add up to it, or of one length if
 *  `lengths` is NULL. Fills `parts`, with NULL on failure. */
TG_API tg_status tg_split(tg_tensor *x, int axis, const tg_dim *lengths, int count,
                          tg_tensor **parts);

/** Reverses each of `axes`. */
TG_API TG_NODISCARD tg_tensor *tg_flip(tg_tensor *x, tg_axes axes);

/** Joins one or more tensors along `axis`. Their other lengths are equal, and dtypes promote. */
TG_API TG_NODISCARD tg_tensor *tg_concat(tg_tensor *const *parts, int count, int axis);

/** Joins tensors of one shape along a new axis. */
TG_API TG_NODISCARD tg_tensor *tg_stack(tg_tensor *const *parts, int count, int axis);

/** Repeats the whole of `x` repeats[i] times along axis i. The shorter of the shape and
 *  `repeats` gets 1s in front. */
TG_API TG_NODISCARD tg_tensor *tg_tile(tg_tensor *x, tg_ints repeats);

typedef enum {
    TG_PAD_CONSTANT, /**< With `value`. */
    TG_PAD_REFLECT,  /**< Mirrors without repeating the border, by less than the length. */
    TG_PAD_EDGE,     /**< Repeats the border, which must exist. */
} tg_pad_mode;

typedef struct {
    tg_pad_mode mode;
    double value;
} tg_pad_options;

/** Adds before[i] and after[i] positions around each of the last axes, listed in axis order.
 *  TG_ERR_ARG if an amount is negative, or the mode does not allow it. */
TG_API TG_NODISCARD tg_tensor *tg_pad(tg_tensor *x, tg_ints before, tg_ints after,
                                      const tg_pad_options *options);

/** Pads with the one element of `value`, which has the dtype of `x`. */
TG_API TG_NODISCARD tg_tensor *tg_pad_with(tg_tensor *x, tg_ints before, tg_ints after,
                                           tg_tensor *value);

/** Pads the last two axes. */
TG_API TG_NODISCARD tg_tensor *tg_pad2d(tg_tensor *x, tg_dim left, tg_dim right, tg_dim top,
                                        tg_dim bottom, const tg_pad_options *options);

/* Indices are integers, and negative ones count from the end. One outside its axis is
 * TG_ERR_RANGE when the result is computed. */

/** Replaces `axis` by the axes of `indices`: result[i, j..., k] = x[i, indices[j...], k]. */
TG_API TG_NODISCARD tg_tensor *tg_take(tg_tensor *x, tg_tensor *indices, int axis);

/** result[i, j, k] = x[i, indices[i, j, k], k]. The ranks are equal, and the other axes
 *  broadcast. */
TG_API TG_NODISCARD tg_tensor *tg_take_along_axis(tg_tensor *x, tg_tensor *indices, int axis);

/** Indexes the first `count` axes by tensors that broadcast together:
 *  result[j..., k...] = x[indices[0][j...], indices[1][j...], k...]. */
TG_API TG_NODISCARD tg_tensor *tg_gather(tg_tensor *x, tg_tensor *const *indices, int count);

#ifdef __cplusplus
}
#endif

#endif
