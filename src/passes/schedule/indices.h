/* The index of an element: in memory, and through a view. */
#ifndef TG_PASSES_SCHEDULE_INDICES_H
#define TG_PASSES_SCHEDULE_INDICES_H

#include "ir/graph.h"

/* No position can be found in such a shape, whose length of 0 may be spelled with symbols. */
bool tg_is_always_empty(const tg_ir *ir, const tg_shape *shape);

/* The position of an element in a dense tensor. */
tg_dim tg_flat_index(tg_ir *ir, const tg_shape *shape, const tg_ints *index);
tg_ints tg_unflatten_index(tg_ir *ir, const tg_shape *shape, tg_dim flat);

/* Sets each of `axes` to one of `positions`. */
void tg_place_positions(tg_ints *index, const tg_axes *axes, const tg_dim *positions);

/* Where a view with one operand reads it. */
tg_ints tg_index_through(tg_ir *ir, const tg_node *view, const tg_ints *index);

#endif
