/* Unpacking ONNX's protobuf messages, within bounds on nesting and memory. */
#ifndef TG_FORMATS_ONNX_MESSAGE_H
#define TG_FORMATS_ONNX_MESSAGE_H

#include "formats/onnx/onnx.pb-c.h"
#include "support/file.h"
#include "support/reader.h"
#include "support/table.h"

/* Where the messages of one file live. A large field is a blob of its own, so that a weight can
 * outlive the rest without another copy. */
typedef struct {
    tg_arena *arena;
    const char *path; /* of the model, or NULL if it came from memory */
    bool maps_external_data;
    const tg_reader *file; /* that has the elements of large tensors, or NULL */
    tg_map blobs;          /* by their bytes */
    tg_map external_files; /* a tg_reader, by the location that the model gives */
    tg_map parts;          /* a blob for each range of a file that has been read */
} tg_onnx_store;

/* The message, which does not refer to `bytes`, or NULL if they are malformed. */
void *tg_onnx_unpack(tg_onnx_store *store, const ProtobufCMessageDescriptor *type, tg_bytes bytes);

/* The same from a file, which the store reads again for the elements of large tensors. */
void *tg_onnx_unpack_file(tg_onnx_store *store, const ProtobufCMessageDescriptor *type,
                          const tg_reader *file);

/* A string field, where absent means empty. */
static inline const char *tg_onnx_text(const char *field)
{
    return field ? field : "";
}

#endif
