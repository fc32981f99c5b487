/* The forms that a convolution can take. All have channels last. */
#ifndef TG_PASSES_LAYOUT_CONV_H
#define TG_PASSES_LAYOUT_CONV_H

#include "passes/layout/layout.h"

/* Enough to fill a line of the cache. */
enum { TG_MANY_CHANNELS = 16 };

typedef struct {
    tg_ir *ir;
    const tg_layout *layout;
    const tg_conv_attrs *attrs;
    const tg_node *x;       /* [N, in..., C] */
    const tg_node *weights; /* [O, C / groups, taps...] */
    bool weights_are_known;
    int spatial;
    tg_dim groups, inputs, outputs; /* channels, the last two for each group */
    tg_shape taps, lengths;         /* by spatial axis; the lengths are the result's */
} tg_convolution;

/* In memory as [taps..., inputs, groups, outputs]. */
const tg_node *tg_weights_by_tap(const tg_convolution *c);

/* A plain sum of products, [N, out..., groups, outputs], which copies no data. */
const tg_node *tg_conv_as_sum(const tg_convolution *c);

/* [N, out..., O] with fewer products, or NULL where that would be no quicker. It falls back on the
 * direct form in uneven tiles. Whether weights that are known suit it is left to the caller. */
const tg_node *tg_winograd(const tg_convolution *c);

/* The same for the gradient of the weights, [taps..., C, O], from a cotangent [N, out..., O]. It
 * reads no weights, and leaves its guard to the caller. */
const tg_node *tg_winograd_of_weights(const tg_convolution *c, const tg_node *cotangent);

#endif
