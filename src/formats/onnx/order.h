/* ONNX asks for nodes in topological order, but converters append theirs at the end. */
#ifndef TG_FORMATS_ONNX_ORDER_H
#define TG_FORMATS_ONNX_ORDER_H

#include "formats/onnx/importer.h"

/* The positions of the nodes, each after those whose outputs it or its bodies read. Nodes that are
 * in order keep it. Fails on a cycle. */
const size_t *tg_onnx_order(tg_onnx_importer *importer, TgOnnx__NodeProto *const *nodes,
                            size_t count);

#endif
