/* The precision of f16 and bf16 between the nodes of a model.
 *
 * Converters leave whole norms in halves, and count on the runtime to compute wider. So a half is
 * either stored (a weight, an input, the result of a Cast) or computed. A computed one is carried
 * as f32, and rounded only where it leaves the nodes:
 *
 *     x: f16                      stored
 *     s = Mul(x, x)               carried as mul(f32(x), f32(x))
 *     y = Sqrt(s)                 carried as sqrt(s), and an output as f16(y)
 *
 * An operator that only moves elements leaves stored halves as they are, so no weight or cache is
 * copied in f32.
 *
 * A converter also puts casts around the operators that it keeps in f32, and those must not round
 * either. So an operator that computes reads past a Cast to a half, and only another Cast, a move
 * or an output sees it rounded:
 *
 *     h = Cast(m), of an f32      stored, with m as its `uncast`
 *     y = Sqrt(h)                 carried as sqrt(m)
 *     w = Cast(h), to f32         f32(f16(m)) */
#ifndef TG_FORMATS_ONNX_HALVES_H
#define TG_FORMATS_ONNX_HALVES_H

#include "formats/onnx/importer.h"

/* The tensor that nodes read: unrounded if the value is a computed half. Fails as
 * tg_onnx_tensor_of does. */
tg_tensor *tg_onnx_carried(const tg_onnx_value *value);

/* Gives a value its tensors. `dtype` is the model's, for which `carried` may be an f32. */
void tg_onnx_set_carried(tg_onnx_value *value, tg_tensor *carried, tg_dtype dtype);

/* Sets the `uncast` of the output of a Cast or CastLike to `dtype`. */
void tg_onnx_note_cast(tg_onnx_node *node, tg_dtype dtype);

/* Casts the node's operands, which are carried tensors, to the dtypes that its operator takes. */
void tg_onnx_prepare_operands(tg_onnx_node *node);

/* Notes in the scope which values are outputs of `graph`, or are only moved on their way to one. */
void tg_onnx_find_outgoing(tg_onnx_importer *importer, const TgOnnx__GraphProto *graph);
bool tg_onnx_is_outgoing(const tg_onnx_importer *importer, const TgOnnx__NodeProto *node);

#endif
