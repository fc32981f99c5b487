#include "formats/onnx/message.h"

#include "formats/onnx/outline.h"
#include "support/limits.h"

/* protobuf-c has no limits of its own, but it allocates for each message that it enters. So its
 * allocator keeps them, and unwinds straight through it: all that it holds is in the arena. */
enum { OWN_BLOB_BYTES = 4096, FREE_ALLOWANCE = 1 << 20 };

typedef struct {
    tg_onnx_store *store;
    uintptr_t stack_base;
    size_t allowance;
} unpacking;

static void *allocate(void *data, size_t size)
{
    unpacking *state = data;
    if (state->stack_base - (uintptr_t)__builtin_frame_address(0) > TG_MAX_ONNX_STACK_BYTES)
        tg_fail(TG_ERR_UNSUPPORTED, "its graphs or types are nested too deeply");
    if (size > state->allowance)
        tg_fail(TG_ERR_UNSUPPORTED, "it unpacks to over %d times its size",
                TG_MAX_ONNX_UNPACKED_GROWTH);
    state->allowance -= size;

    tg_onnx_store *store = state->store;
    if (size < OWN_BLOB_BYTES)
        return tg_alloc(store->arena, size, 1);
    tg_blob *blob = tg_blob_defer(store->arena, tg_blob_new(size));
    tg_map_put(store->arena, &store->blobs, blob->bytes, blob);
    return blob->bytes;
}

static void leave_to_arena(void *data, void *memory)
{
    (void)data;
    (void)memory;
}

static void check_size(size_t size)
{
    tg_check_limit((int64_t)size, TG_MAX_ONNX_BYTES, "bytes in a protobuf message");
}

void *tg_onnx_unpack(tg_onnx_store *store, const ProtobufCMessageDescriptor *type, tg_bytes bytes)
{
    check_size(bytes.size);
    size_t source_size = store->file ? store->file->size : bytes.size;
    unpacking state = {store, (uintptr_t)__builtin_frame_address(0),
                       FREE_ALLOWANCE + TG_MAX_ONNX_UNPACKED_GROWTH * source_size};
    ProtobufCAllocator allocator = {allocate, leave_to_arena, &state};
    return protobuf_c_message_unpack(type, &allocator, bytes.size, bytes.at);
}

typedef struct {
    tg_onnx_store *store;
    const ProtobufCMessageDescriptor *type;
    void *message;
} file_unpacking;

static void unpack_outline(tg_arena *scratch, void *data)
{
    file_unpacking *job = data;
    tg_bytes outline = tg_onnx_outline(scratch, job->store->file, job->type);
    if (outline.at)
        job->message = tg_onnx_unpack(job->store, job->type, outline);
}

void *tg_onnx_unpack_file(tg_onnx_store *store, const ProtobufCMessageDescriptor *type,
                          const tg_reader *file)
{
    check_size(file->size);
    store->file = file;
    file_unpacking job = {store, type};
    tg_with_scratch(unpack_outline, &job);
    return job.message;
}
