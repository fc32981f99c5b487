/* Running reductions along one axis: element i of the result combines elements 0 to i. */
#ifndef TGRAPH_CUMULATIVE_H
#define TGRAPH_CUMULATIVE_H

#include "tgraph/graph.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    bool reverse;   /**< Runs from the last element to the first. */
    bool exclusive; /**< Leaves element i out, so the run starts with the reduction of nothing. */
} tg_cumulative_options;

/** Bools and integers give i64. Floats accumulate in f64, so long sums stay accurate. */
TG_API TG_NODISCARD tg_tensor *tg_cumsum(tg_tensor *x, int axis,
                                         const tg_cumulative_options *options);
TG_API TG_NODISCARD tg_tensor *tg_cumprod(tg_tensor *x, int axis,
                                          const tg_cumulative_options *options);

/** Of reals and bools. Everything from a NaN on is NaN. */
TG_API TG_NODISCARD tg_tensor *tg_cummax(tg_tensor *x, int axis,
                                         const tg_cumulative_options *options);
TG_API TG_NODISCARD tg_tensor *tg_cummin(tg_tensor *x, int axis,
                                         const tg_cumulative_options *options);

#ifdef __cplusplus
}
#endif

#endif
