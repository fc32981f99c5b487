/* An ONNX file without its weights. protobuf-c wants a whole message in memory and copies each
 * field out of it, which would hold every weight twice. So the elements of large tensors are cut
 * out while the file is read, and are later read straight to where they stay. */
#ifndef TG_FORMATS_ONNX_OUTLINE_H
#define TG_FORMATS_ONNX_OUTLINE_H

#include "formats/onnx/onnx.pb-c.h"
#include "support/file.h"
#include "support/reader.h"

/* Where in the file a TensorProto has its elements, and as which field. */
typedef struct {
    uint32_t field, offset, size;
} tg_onnx_extent;

/* The fields of TensorProto whose bytes are the elements as they lie in memory. */
enum { TG_ONNX_FLOAT_DATA = 4, TG_ONNX_RAW_DATA = 9, TG_ONNX_DOUBLE_DATA = 10 };

/* The message of `type` in `file`, in which each such field of a page or more has become a note of
 * its extent. `at` is NULL if the file is malformed. */
tg_bytes tg_onnx_outline(tg_arena *arena, const tg_reader *file,
                         const ProtobufCMessageDescriptor *type);

/* The note in a tensor that was unpacked from the outline of `file`, or zeros. */
tg_onnx_extent tg_onnx_extent_of(const TgOnnx__TensorProto *tensor, const tg_reader *file);

#endif
