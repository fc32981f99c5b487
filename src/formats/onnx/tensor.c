#include "formats/onnx/tensor.h"

#include "formats/buffer.h"
#include "formats/identify.h"
#include "formats/onnx/outline.h"
#include "ir/type.h"
#include "support/vec.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>

/* By the number of TensorProto.DataType. Those from 17 on are newer than the schema may be. */
static const struct {
    tg_dtype dtype;
    const char *refused_as;
} element_types[] = {
    {.refused_as = "UNDEFINED"},
    {TG_F32},
    {TG_U8},
    {TG_I8},
    {TG_U16},
    {TG_I16},
    {TG_I32},
    {TG_I64},
    {.refused_as = "STRING"},
    {TG_BOOL},
    {TG_F16},
    {TG_F64},
    {TG_U32},
    {TG_U64},
    {TG_C64},
    {TG_C128},
    {TG_BF16},
    {.refused_as = "FLOAT8E4M3FN"},
    {.refused_as = "FLOAT8E4M3FNUZ"},
    {.refused_as = "FLOAT8E5M2"},
    {.refused_as = "FLOAT8E5M2FNUZ"},
    {.refused_as = "UINT4"},
    {.refused_as = "INT4"},
    {.refused_as = "FLOAT4E2M1"},
    {.refused_as = "FLOAT8E8M0"},
    {.refused_as = "UINT2"},
    {.refused_as = "INT2"},
};

tg_dtype tg_onnx_dtype(int64_t element_type)
{
    if (element_type < 0 || element_type >= TG_COUNT_OF(element_types))
        tg_fail(TG_ERR_UNSUPPORTED, "the element type %" PRId64 " is not supported", element_type);
    if (element_types[element_type].refused_as)
        tg_fail(TG_ERR_UNSUPPORTED, "the element type %s is not supported",
                element_types[element_type].refused_as);
    return element_types[element_type].dtype;
}

/* Types without a list of their own are spread over a wider one, an element to an entry. */
static tg_bytes narrow_list(tg_arena *arena, const void *list, size_t count, size_t entry_size,
                            tg_dtype dtype)
{
    size_t size = tg_dtype_size(dtype);
    if (size == entry_size)
        return (tg_bytes){list, count * size};
    char *elements = tg_alloc(arena, count, size);
    for (size_t i = 0; i < count; i++)
        memcpy(elements + i * size, (const char *)list + i * entry_size, size);
    return (tg_bytes){elements, count * size};
}

static tg_bytes inline_elements(tg_arena *arena, const TgOnnx__TensorProto *tensor, tg_dtype dtype)
{
    if (tensor->has_raw_data)
        return (tg_bytes){tensor->raw_data.data, tensor->raw_data.len};
    switch (dtype) {
    case TG_F32:
    case TG_C64:
        return (tg_bytes){tensor->float_data, tensor->n_float_data * sizeof(float)};
    case TG_F64:
    case TG_C128:
        return (tg_bytes){tensor->double_data, tensor->n_double_data * sizeof(double)};
    case TG_I64:
        return (tg_bytes){tensor->int64_data, tensor->n_int64_data * sizeof(int64_t)};
    case TG_U32:
    case TG_U64:
        return narrow_list(arena, tensor->uint64_data, tensor->n_uint64_data, sizeof(uint64_t),
                           dtype);
    default:
        return narrow_list(arena, tensor->int32_data, tensor->n_int32_data, sizeof(int32_t), dtype);
    }
}

static const char *external_field(const TgOnnx__TensorProto *tensor, const char *key)
{
    for (size_t i = 0; i < tensor->n_external_data; i++)
        if (strcmp(tg_onnx_text(tensor->external_data[i]->key), key) == 0)
            return tensor->external_data[i]->value;
    return NULL;
}

static size_t external_number(const TgOnnx__TensorProto *tensor, const char *key, size_t absent)
{
    const char *text = external_field(tensor, key);
    if (!text)
        return absent;
    char *end = NULL;
    long long number = strtoll(text, &end, 10);
    if (end == text || *end || number < 0)
        tg_fail(TG_ERR_FORMAT, "its external data has the %s '%s'", key, text);
    return (size_t)number;
}

static const char *resolve_path(tg_arena *arena, const char *path)
{
    char *resolved = realpath(path, NULL);
    if (!resolved)
        tg_fail_to("read", path, errno);
    tg_arena_defer(arena, free, resolved);
    return resolved;
}

static const char *folder_of(tg_arena *arena, const char *path)
{
    return dirname(tg_format(arena, "%s", path));
}

static bool is_inside(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '/' || length == 1);
}

/* A model must not read what else is on the machine. If the model is itself a link, as in the
 * cache of Hugging Face, the folder that it leads to counts as its own too. */
static const char *external_path(const tg_onnx_store *store, const char *location)
{
    tg_arena *arena = store->arena;
    if (!store->path)
        tg_fail(TG_ERR_UNSUPPORTED, "its data is in the file '%s', so load the model by its path",
                location);
    const char *folder = resolve_path(arena, folder_of(arena, store->path));
    const char *path = resolve_path(arena, tg_format(arena, "%s/%s", folder, location));
    if (!is_inside(path, folder) &&
        !is_inside(path, folder_of(arena, resolve_path(arena, store->path))))
        tg_fail(TG_ERR_FORMAT, "its external data '%s' is outside the model's folder", location);
    return path;
}

static const tg_reader *external_file(tg_onnx_store *store, const char *location)
{
    tg_reader *file = tg_map_find(&store->external_files, location, strlen(location));
    if (file)
        return file;
    file = tg_reader_open(store->arena, external_path(store, location));
    /* New data must not meet an old model, if both are being replaced. */
    tg_reader_check(store->file);
    if (store->maps_external_data)
        tg_reader_map(file);
    tg_reader_spare_descriptor(file);
    tg_map_set(store->arena, &store->external_files, location, strlen(location), file);
    return file;
}

static void check_size(size_t size, size_t expected_size)
{
    if (size != expected_size)
        tg_fail(TG_ERR_FORMAT, "it has %zu bytes of elements, but its dtype and shape need %zu",
                size, expected_size);
}

/* Tied weights, and a constant in a body that is expanded many times, are read once. */
static tg_blob *part_of(tg_onnx_store *store, const tg_reader *file, size_t offset, size_t size)
{
    const uint64_t key[] = {(uintptr_t)file, offset, size};
    tg_blob *part = tg_map_find(&store->parts, key, sizeof key);
    if (!part) {
        part = tg_reader_blob(store->arena, file, offset, size);
        tg_map_set(store->arena, &store->parts, key, sizeof key, part);
    }
    return part;
}

static tg_blob *external_elements(tg_onnx_store *store, const TgOnnx__TensorProto *tensor,
                                  size_t expected_size)
{
    const char *location = external_field(tensor, "location");
    if (!location)
        tg_fail(TG_ERR_FORMAT, "its external data has no location");
    size_t offset = external_number(tensor, "offset", 0);
    size_t length = external_number(tensor, "length", expected_size);
    const tg_reader *file = external_file(store, location);
    if (offset + length > file->size)
        tg_fail(TG_ERR_FORMAT, "'%s' is truncated: it has %zu bytes, but the tensor ends at %zu",
                location, file->size, offset + length);
    check_size(length, expected_size);
    return part_of(store, file, offset, length);
}

/* NULL unless the outline has left them in the model's file. */
static tg_blob *cut_elements(tg_onnx_store *store, const TgOnnx__TensorProto *tensor,
                             tg_dtype dtype)
{
    if (!store->file)
        return NULL;
    tg_onnx_extent extent = tg_onnx_extent_of(tensor, store->file);
    bool suits_dtype = extent.field == TG_ONNX_RAW_DATA ||
                       (extent.field == TG_ONNX_FLOAT_DATA && tg_dtype_part(dtype) == TG_F32) ||
                       (extent.field == TG_ONNX_DOUBLE_DATA && tg_dtype_part(dtype) == TG_F64);
    return suits_dtype ? part_of(store, store->file, extent.offset, extent.size) : NULL;
}

tg_onnx_array tg_onnx_decode_tensor(tg_onnx_store *store, const TgOnnx__TensorProto *tensor)
{
    if (tensor->segment)
        tg_fail(TG_ERR_UNSUPPORTED, "tensors in segments are not supported");
    tg_onnx_array array = {.buffer.dtype = tg_onnx_dtype(tensor->data_type)};
    for (size_t axis = 0; axis < tensor->n_dims; axis++)
        tg_ints_push(&array.buffer.shape, tensor->dims[axis]);
    size_t size = tg_checked_bytes(&array.buffer);

    array.blob = tensor->data_location == TG_ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL
                     ? external_elements(store, tensor, size)
                     : cut_elements(store, tensor, array.buffer.dtype);
    tg_bytes elements;
    if (array.blob) {
        elements = (tg_bytes){array.blob->bytes, array.blob->size};
    } else {
        elements = inline_elements(store->arena, tensor, array.buffer.dtype);
        array.blob = tg_map_get(&store->blobs, elements.at);
    }
    check_size(elements.size, size);
    array.buffer.data = (void *)elements.at;
    return array;
}

static void decode_tensor_file(tg_arena *arena, const tg_reader *file, tg_buffer *result)
{
    tg_onnx_store store = {arena};
    const TgOnnx__TensorProto *tensor =
        tg_onnx_unpack_file(&store, &tg_onnx__tensor_proto__descriptor, file);
    if (!tensor || !tensor->has_data_type)
        tg_refuse_reader(file, "an ONNX tensor");
    tg_buffer decoded = tg_onnx_decode_tensor(&store, tensor).buffer;
    *result = (tg_buffer){NULL, decoded.dtype, decoded.shape};
    tg_allocate_elements(result);
    if (tg_buffer_bytes(result))
        memcpy(result->data, decoded.data, tg_buffer_bytes(result));
}

tg_status tg_buffer_load_onnx(tg_buffer *buffer, const char *path, tg_error *error)
{
    return tg_load_array(path, decode_tensor_file, buffer, error);
}
