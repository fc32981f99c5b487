/* The primitives that make new elements. Each fills `out`, whose dtype and shape are given.
 * Temporary arrays go to `arena`. */
#ifndef TG_IR_INTERPRET_COMPUTE_H
#define TG_IR_INTERPRET_COMPUTE_H

#include "ir/interpret/array.h"

/* `out` may be one of the operands. */
void tg_compute_elementwise(tg_op op, const tg_array *out, const tg_array *in, int in_count);

/* A dense array with the elements of x as another dtype. */
tg_array tg_array_cast(tg_arena *arena, const tg_array *x, tg_dtype to);

void tg_compute_iota(tg_arena *arena, const tg_array *out, int axis);
void tg_compute_pad(const tg_array *out, const tg_array *x, const tg_array *value,
                    const tg_ints *before);
void tg_compute_concat(const tg_array *out, const tg_array *parts, int count, int axis);
void tg_compute_gather(tg_arena *arena, const tg_array *out, const tg_array *in,
                       const tg_axes *follows);
void tg_compute_scatter(tg_arena *arena, const tg_array *out, const tg_array *in,
                        const tg_scatter_attrs *scatter);
void tg_compute_argsort(tg_arena *arena, const tg_array *out, const tg_array *x,
                        const tg_argsort_attrs *how);

/* What elements accumulate in: the widest dtype of their family. */
tg_dtype tg_wide_dtype(tg_dtype dtype);
void tg_combine_wide(tg_op op, tg_dtype dtype, void *total, const void *x);

/* `start` has the offsets in `in` still to be added. */
void tg_compute_update_slice(const tg_array *out, const tg_array *in, tg_ints start,
                             const tg_axes *moved);

void tg_compute_apply_c(tg_arena *arena, const tg_array *out, const tg_array *in, int in_count,
                        const tg_function *function);

/* `out` is a list of all its results. */
void tg_compute_call_c(tg_arena *arena, const tg_array *out, const tg_array *in,
                       const tg_call_c_attrs *call);

/* `identity` is the scalar that an empty reduction gives. */
void tg_compute_reduce(tg_arena *arena, const tg_array *out, const tg_array *x,
                       const tg_array *identity, const tg_reduce_attrs *reduce);
void tg_compute_cumulative(tg_arena *arena, const tg_array *out, const tg_array *x,
                           const tg_array *identity, const tg_cumulative_attrs *how);
void tg_compute_dot(tg_arena *arena, const tg_array *out, const tg_array *lhs, const tg_array *rhs,
                    const tg_dot_attrs *dot);
void tg_compute_conv(tg_arena *arena, const tg_array *out, const tg_array *x,
                     const tg_array *weight, const tg_conv_attrs *conv);

#endif
