/* ONNX's element types, and the elements of a TensorProto wherever it keeps them. */
#ifndef TG_FORMATS_ONNX_TENSOR_H
#define TG_FORMATS_ONNX_TENSOR_H

#include "formats/onnx/message.h"
#include "tgraph/program.h"

/* Fails with TG_ERR_UNSUPPORTED, naming the type, if tgraph has no such dtype. */
tg_dtype tg_onnx_dtype(int64_t element_type);

/* Elements that last as long as the store, or while someone retains `blob`, if there is one. */
typedef struct {
    tg_buffer buffer;
    tg_blob *blob;
} tg_onnx_array;

tg_onnx_array tg_onnx_decode_tensor(tg_onnx_store *store, const TgOnnx__TensorProto *tensor);

#endif
