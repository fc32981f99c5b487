/* Small rearrangements that several builders share. */
#ifndef TG_API_ARRANGE_H
#define TG_API_ARRANGE_H

#include "ir/graph.h"

/* `ints` with `count` items from `position` on replaced by `items`. */
tg_ints tg_spliced(const tg_ints *ints, int position, int count, const tg_ints *items);

/* `ints` with 1s in front, up to `count` items. */
tg_ints tg_ones_before(const tg_ints *ints, int count);

/* How far each axis steps through dense, row-major elements. */
tg_ints tg_dense_strides(tg_ir *ir, const tg_shape *shape);

/* `x` with a new axis of length 1. */
const tg_node *tg_with_axis(tg_ir *ir, const tg_node *x, int axis);

/* x[start + i * step] for i below `length`, along one axis. */
const tg_node *tg_stepped(tg_ir *ir, const tg_node *x, int axis, tg_dim start, tg_dim length,
                          int64_t step);

const tg_node *tg_reversed(tg_ir *ir, const tg_node *x, int axis);

/* How many of start, start + step, ... come before `end`. */
tg_dim tg_step_count(tg_ir *ir, tg_dim start, tg_dim end, int64_t step);

#endif
