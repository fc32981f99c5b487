/* Reductions. An empty list of axes reduces nothing, and a bad or repeated axis is TG_ERR_ARG.
 * f16 and bf16 accumulate in f32. */
#ifndef TGRAPH_REDUCE_H
#define TGRAPH_REDUCE_H

#include "tgraph/graph.h"

#ifdef __cplusplus
extern "C" {
#endif

/** As a list of axes to reduce: every one. */
#define TG_ALL_AXES TG_AXES(INT64_MAX)

/** What becomes of the reduced axes. */
typedef enum {
    TG_DROP_AXES,
    TG_KEEP_AXES, /**< They stay with length 1, so that the result broadcasts against `x`. */
} tg_reduced_axes;

/** Bools and integers give i64. Over no elements the sum is 0 and the product 1. */
TG_API TG_NODISCARD tg_tensor *tg_sum(tg_tensor *x, tg_axes axes, tg_reduced_axes reduced);
TG_API TG_NODISCARD tg_tensor *tg_product(tg_tensor *x, tg_axes axes, tg_reduced_axes reduced);

/** Sums over, and drops, each axis whose flag is true. Missing flags are false. */
TG_API TG_NODISCARD tg_tensor *tg_sum_flagged(tg_tensor *x, const bool *flags, int count);

/** Of floats. Over no elements it is NaN. */
TG_API TG_NODISCARD tg_tensor *tg_mean(tg_tensor *x, tg_axes axes, tg_reduced_axes reduced);

/** Of floats: the sum of squared distances from the mean, over the count less `correction`.
 *  0 gives the variance of a population, 1 that of a sample. */
TG_API TG_NODISCARD tg_tensor *tg_variance(tg_tensor *x, tg_axes axes, int correction,
                                           tg_reduced_axes reduced);

/** Of reals and bools. A NaN gives NaN. Over no elements tg_max gives the least value of the
 *  dtype, -infinity for floats, and tg_min the greatest. */
TG_API TG_NODISCARD tg_tensor *tg_max(tg_tensor *x, tg_axes axes, tg_reduced_axes reduced);
TG_API TG_NODISCARD tg_tensor *tg_min(tg_tensor *x, tg_axes axes, tg_reduced_axes reduced);

/** Whether any element, or every one, is other than zero. */
TG_API TG_NODISCARD tg_tensor *tg_any(tg_tensor *x, tg_axes axes, tg_reduced_axes reduced);
TG_API TG_NODISCARD tg_tensor *tg_all(tg_tensor *x, tg_axes axes, tg_reduced_axes reduced);

/** The i64 position of the first greatest or least element, or of the first NaN.
 *  TG_ERR_SHAPE if the axis is empty. */
TG_API TG_NODISCARD tg_tensor *tg_argmax(tg_tensor *x, int axis, tg_reduced_axes reduced);
TG_API TG_NODISCARD tg_tensor *tg_argmin(tg_tensor *x, int axis, tg_reduced_axes reduced);

#ifdef __cplusplus
}
#endif

#endif
