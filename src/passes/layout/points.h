/* The three transforms of Winograd's minimal filtering, along one axis of a tensor: m results of r
 * taps take m + r - 1 products instead of m * r. Data and taps are evaluated at that many points,
 * multiplied there, and the results are interpolated. All are sums of slices. */
#ifndef TG_PASSES_LAYOUT_POINTS_H
#define TG_PASSES_LAYOUT_POINTS_H

#include "ir/build.h"

/* The two numbers of points that there are. */
enum { TG_FEW_POINTS = 4, TG_MOST_POINTS = 6 };

/* The axis is as long as there are points. */
const tg_node *tg_data_at_points(tg_ir *ir, const tg_node *x, int axis);

const tg_node *tg_taps_at_points(tg_ir *ir, const tg_node *x, int axis, int points);
const tg_node *tg_results_from_points(tg_ir *ir, const tg_node *x, int axis, int count);

/* The same along two `axes`, with nothing stored in between. Any axes that lie between
 * those have a length of 1. */
const tg_node *tg_results_from_grid(tg_ir *ir, const tg_node *x, const tg_axes *axes,
                                    const tg_ints *counts);

#endif
