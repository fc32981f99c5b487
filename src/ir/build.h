/* Shorthands for tg_ir_node. A view that would change nothing gives back its operand. */
#ifndef TG_IR_BUILD_H
#define TG_IR_BUILD_H

#include "ir/graph.h"

const tg_node *tg_ir_param(tg_ir *ir, int index, const tg_type *type);
const tg_node *tg_ir_constant(tg_ir *ir, const tg_type *type, tg_blob *data); /* retains it */
const tg_node *tg_ir_scalar(tg_ir *ir, tg_dtype dtype, double value);
const tg_node *tg_ir_filled(tg_ir *ir, const tg_type *type, double value); /* a broadcast scalar */
const tg_node *tg_ir_iota(tg_ir *ir, const tg_type *type, int axis);
const tg_node *tg_ir_size(tg_ir *ir, tg_dim value);
const tg_node *tg_ir_filled_with_dim(tg_ir *ir, const tg_type *type, tg_dim value);

const tg_node *tg_ir_unary(tg_ir *ir, tg_op op, const tg_node *x);
const tg_node *tg_ir_binary(tg_ir *ir, tg_op op, const tg_node *a, const tg_node *b);
const tg_node *tg_ir_with_number(tg_ir *ir, tg_op op, const tg_node *x, double number);
const tg_node *tg_ir_select(tg_ir *ir, const tg_node *condition, const tg_node *a,
                            const tg_node *b);
const tg_node *tg_ir_fallback(tg_ir *ir, const tg_node *is_needed, const tg_node *direct,
                              const tg_node *fast);
const tg_node *tg_ir_cast(tg_ir *ir, const tg_node *x, tg_dtype to);
const tg_node *tg_ir_widened(tg_ir *ir, const tg_node *x); /* in its working dtype */

/* These take real numbers too. */
const tg_node *tg_ir_real(tg_ir *ir, const tg_node *z);
const tg_node *tg_ir_imag(tg_ir *ir, const tg_node *z);
const tg_node *tg_ir_conj(tg_ir *ir, const tg_node *z);

const tg_node *tg_ir_broadcast(tg_ir *ir, const tg_node *x, tg_shape shape, tg_axes axes);
const tg_node *tg_ir_reshape(tg_ir *ir, const tg_node *x, tg_shape shape);
const tg_node *tg_ir_transpose(tg_ir *ir, const tg_node *x, tg_axes order);
const tg_node *tg_ir_slice(tg_ir *ir, const tg_node *x, tg_slice_attrs slice);
const tg_node *tg_ir_narrow(tg_ir *ir, const tg_node *x, int axis, tg_dim start, tg_dim length);
const tg_node *tg_ir_window(tg_ir *ir, const tg_node *x, tg_window_attrs window);
const tg_node *tg_ir_pad(tg_ir *ir, const tg_node *x, const tg_node *value, tg_ints before,
                         tg_ints after);
const tg_node *tg_ir_pad_axis(tg_ir *ir, const tg_node *x, const tg_node *value, int axis,
                              tg_dim before, tg_dim after);
const tg_node *tg_ir_pad_zeros(tg_ir *ir, const tg_node *x, int axis, tg_dim before, tg_dim after);
const tg_node *tg_ir_concat(tg_ir *ir, const tg_node *const *parts, int count, int axis);

/* The elements at `indices` on one axis, and at their own positions on the others. */
const tg_node *tg_ir_gather_along(tg_ir *ir, const tg_node *x, const tg_node *indices, int axis);

/* The least i64 position on `axis` where a condition holds. If none, at least the length. */
const tg_node *tg_ir_first_true(tg_ir *ir, const tg_node *condition, int axis);

const tg_node *tg_ir_reduce(tg_ir *ir, tg_op combine, const tg_node *x, tg_axes axes);
const tg_node *tg_ir_dot(tg_ir *ir, const tg_node *lhs, const tg_node *rhs, tg_dot_attrs dot);
const tg_node *tg_ir_stored(tg_ir *ir, const tg_node *x); /* a buffer */
const tg_node *tg_ir_result(tg_ir *ir, const tg_node *tuple, int index);
tg_nodes tg_ir_results(tg_ir *ir, const tg_node *node); /* all of a tuple's, or the node itself */

/* Integer indices, with `length` added to the negative ones. Some may still be outside it. */
const tg_node *tg_ir_wrapped(tg_ir *ir, const tg_node *indices, tg_dim length);

/* The scalar constant that leaves any value as it is under `combine`. */
const tg_node *tg_ir_identity(tg_ir *ir, tg_op combine, tg_dtype dtype);

#endif
