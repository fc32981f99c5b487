/* The guards that keep Winograd's form to the numerical contract. Its transforms add up the pixels
 * of a whole tile and the taps of a whole filter, so a result errs in proportion to those, and not
 * to its own terms. Each guard gives a bool that is true where the two may differ by much, or where
 * a sum could be exact, and there the direct form is taken. */
#ifndef TG_PASSES_LAYOUT_GUARD_H
#define TG_PASSES_LAYOUT_GUARD_H

#include "passes/layout/conv.h"

/* guard_filters.c: one bool, which is true unless the weights look learned. */
const tg_node *tg_has_irregular_filter(const tg_convolution *c);

/* [C]: the sum of the magnitudes of each input channel's weights. */
const tg_node *tg_channel_norms(const tg_convolution *c);

/* By spatial axis. With 3 taps and 6 points, a tile has 4 results and reaches 6 pixels. */
typedef struct {
    tg_ints results;
    tg_ints reach; /* in steps of the dilation */
} tg_winograd_tiles;

/* guard_tiles.c: [N, tiles...], true where a window may have little of its tile's energy.
 * Irregular weights make it true everywhere, unless they are known. */
const tg_node *tg_uneven_tiles(const tg_convolution *c, const tg_winograd_tiles *tiles);

/* guard_gradient.c: one bool for the gradient of the weights, which is true unless each element is
 * seen to have terms of the usual size. NULL if looking would cost what Winograd saves. The
 * `windows` of x are [N, out..., taps..., C], and the cotangent is [N, out..., O]. */
const tg_node *tg_has_sparse_weight_gradient(const tg_convolution *c, const tg_node *windows,
                                             const tg_node *cotangent);

#endif
