/* The functions that a model defines for itself. */
#ifndef TG_FORMATS_ONNX_FUNCTIONS_H
#define TG_FORMATS_ONNX_FUNCTIONS_H

#include "formats/onnx/importer.h"

typedef struct {
    const TgOnnx__FunctionProto *proto;
    int opset;
    TgOnnx__AttributeProto *const *defaults;
    size_t default_count;
} tg_onnx_function;

/* The version of the default domain in a list of imports, or `absent`. */
int tg_onnx_default_opset(TgOnnx__OperatorSetIdProto *const *imports, size_t count, int absent);

void tg_onnx_declare_functions(tg_onnx_importer *importer, const TgOnnx__ModelProto *model);

/* The function that `node` calls, or NULL. */
const tg_onnx_function *tg_onnx_find_function(tg_onnx_importer *importer,
                                              const TgOnnx__NodeProto *node);

/* The attributes that a call gives to the nodes of its function, by name. */
tg_map tg_onnx_call_attributes(tg_arena *arena, const tg_onnx_function *function,
                               const TgOnnx__NodeProto *call);

/* `node`, with each reference to an attribute of the call replaced by it, or dropped. */
const TgOnnx__NodeProto *tg_onnx_resolve_attributes(tg_arena *arena, const TgOnnx__NodeProto *node,
                                                    const tg_map *attributes);

#endif
