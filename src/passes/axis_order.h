/* The order in which the axes of a value would best lie in memory: that of its main source. So a
 * convolution's channels stay innermost through all that follows it, and no transpose is run. */
#ifndef TG_PASSES_AXIS_ORDER_H
#define TG_PASSES_AXIS_ORDER_H

#include "ir/graph.h"

typedef struct {
    double strides[TG_MAX_RANK]; /* 0 along an axis that repeats */
    double weight;               /* how much it counts against the wishes of other operands */
} tg_layout_wish;

/* `operands` has a wish for each input of the node. */
tg_layout_wish tg_wish_of(const tg_ir *ir, const tg_node *node,
                          const tg_layout_wish *const *operands);

/* Outermost first. Axes of length 1 keep their places. */
tg_axes tg_wished_order(const tg_node *node, const tg_layout_wish *wish);

#endif
