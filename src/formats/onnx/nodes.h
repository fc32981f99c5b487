/* Importing lists of nodes: the model's graph, the bodies of its branches and loops, and its
 * functions, which are expanded where they are called. */
#ifndef TG_FORMATS_ONNX_NODES_H
#define TG_FORMATS_ONNX_NODES_H

#include "formats/onnx/importer.h"

void tg_onnx_import_nodes(tg_onnx_importer *importer, const TgOnnx__GraphProto *graph);

/* Imports `body` on `inputs`, within sight of the present scope, and gives its outputs. */
tg_onnx_values tg_onnx_import_body(tg_onnx_importer *importer, const TgOnnx__GraphProto *body,
                                   tg_onnx_values inputs);

/* Lets random operators draw anew for each value of `step`. Gives the scope to restore. */
tg_onnx_scope tg_onnx_enter_step(tg_onnx_importer *importer, tg_tensor *step);

/* Imports a body as that step of an unrolled loop. */
tg_onnx_values tg_onnx_import_step(tg_onnx_importer *importer, const TgOnnx__GraphProto *body,
                                   tg_onnx_values inputs, int step);

/* A value that only a run can compute, because it depends on `obstacle`. */
tg_onnx_value *tg_onnx_late_value(tg_onnx_importer *importer, tg_tensor *tensor,
                                  const char *obstacle);

/* The same for a tensor that stands for one of `dtype`, as in tg_onnx_set_carried. */
tg_onnx_value *tg_onnx_late_carried(tg_onnx_importer *importer, tg_tensor *carried, tg_dtype dtype,
                                    const char *obstacle);

/* A scalar that is known at import. */
tg_onnx_value *tg_onnx_number_value(tg_onnx_importer *importer, tg_dtype dtype, tg_dim number);

/* Fails if the value is a sequence or an empty optional. */
tg_tensor *tg_onnx_tensor_of(const tg_onnx_value *value);

/* Counts work that the size of the file does not bound, and fails past the limit. `names` are
 * the cheaper things: operands, attributes and the items of sequences. */
void tg_onnx_count_expansion(tg_onnx_importer *importer, size_t nodes, size_t names);

#endif
