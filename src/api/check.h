/* Checks on what users pass, for builders. Each fails with the cause. */
#ifndef TG_API_CHECK_H
#define TG_API_CHECK_H

#include "ir/graph.h"

void tg_check_name(const char *name);
void tg_check_dtype(tg_dtype dtype);

/* That `dtype` is in one of `families`. */
void tg_check_family(tg_dtype dtype, unsigned families);

/* That a value is a number or a handle of this graph, and a list has a possible count of those. */
void tg_check_dim(const tg_ir *ir, tg_dim dim);
void tg_check_dims(const tg_ir *ir, const tg_ints *dims);

/* tg_ir_type on a dtype and shape from outside. */
const tg_type *tg_checked_type(tg_ir *ir, tg_dtype dtype, const tg_shape *shape);

/* Axes counted from the front. None may repeat. */
int tg_checked_axis(int64_t axis, int rank);
tg_axes tg_checked_axes(const tg_axes *axes, int rank);

#endif
