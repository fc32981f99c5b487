/* Fitting the arguments of a layer to its type rule, which reports whatever cannot be fitted. */
#ifndef TG_API_NN_FIT_H
#define TG_API_NN_FIT_H

#include "api/record.h"

/* Spells an axis of `*x` as `length` if the two may be equal, so that each run checks them. Does
 * nothing if the operand or the axis is absent. */
void tg_fit_length(tg_ir *ir, const tg_node **x, int axis, tg_dim length);
void tg_fit_shape(tg_ir *ir, const tg_node **x, tg_shape shape);

/* The length of an axis, which may count from the end, or 0 if there is no such axis. */
tg_dim tg_length_or_zero(const tg_node *x, int axis);

/* A list by spatial axis of `image`, written out. An empty one gives `otherwise`. */
tg_ints tg_by_spatial_axis(tg_ir *ir, const tg_node *image, const tg_ints *list, tg_ints otherwise);

/* The op of the call on the operands that are present. */
const tg_node *tg_build_layer(tg_ir *ir, const tg_node **in, const tg_call *call,
                              const void *attrs);

#endif
