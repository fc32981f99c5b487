/* Small compositions of tensor calls that several operators share. */
#ifndef TG_FORMATS_ONNX_COMPOSE_H
#define TG_FORMATS_ONNX_COMPOSE_H

#include "tgraph/tgraph.h"

/* Halves as f32. */
tg_tensor *tg_onnx_widened(tg_tensor *x);

/* A length as a scalar in the graph and dtype of `x`. */
tg_tensor *tg_onnx_length_like(tg_tensor *x, tg_dim length);

/* The product of the lengths from `first` up to but without `end`. */
tg_dim tg_onnx_span_size(const tg_tensor *x, int first, int end);

/* A vector as the one long axis of a tensor of that rank. */
tg_tensor *tg_onnx_along(tg_tensor *vector, int axis, int rank);

tg_tensor *tg_onnx_move_axis(tg_tensor *x, int64_t from, int64_t to);

/* [..., parts * n] to [..., parts, n], and back. */
tg_tensor *tg_onnx_split_last(tg_tensor *x, tg_dim parts);
tg_tensor *tg_onnx_merge_last(tg_tensor *x);

/* x[..., index] */
tg_tensor *tg_onnx_column(tg_tensor *x, int index);

/* Stretches `axis` to `length`, a multiple of its own, by repeating each position in place. */
tg_tensor *tg_onnx_repeat_each(tg_tensor *x, int axis, tg_dim length);

/* Fills `by_axis` with the columns of `tuples`, of which there are 1 to `most`, and counts them. */
int tg_onnx_split_tuples(tg_tensor *tuples, int most, tg_tensor **by_axis);

#endif
