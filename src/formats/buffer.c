#include "formats/buffer.h"

#include <inttypes.h>
#include <stdckdint.h>
#include <stdlib.h>

size_t tg_checked_bytes(const tg_buffer *buffer)
{
    int64_t bytes = (int64_t)tg_dtype_size(buffer->dtype);
    if (!bytes)
        tg_fail(TG_ERR_ARG, "%d is not a dtype", buffer->dtype);
    if (buffer->shape.count < 0 || buffer->shape.count > TG_MAX_RANK)
        tg_fail(TG_ERR_ARG, "the rank %d is outside 0..%d", buffer->shape.count, TG_MAX_RANK);

    bool empty = false;
    for (int axis = 0; axis < buffer->shape.count; axis++) {
        int64_t length = buffer->shape.at[axis];
        if (length < 0)
            tg_fail(TG_ERR_SHAPE, "axis %d has the length %" PRId64, axis, length);
        empty |= length == 0;
        if (length && (ckd_mul(&bytes, bytes, length) || bytes >= TG_DIM_LIMIT))
            tg_fail(TG_ERR_SHAPE, "the size overflows at axis %d, of %" PRId64, axis, length);
    }
    return empty ? 0 : (size_t)bytes;
}

void tg_allocate_elements(tg_buffer *buffer)
{
    size_t size = tg_checked_bytes(buffer);
    void *bytes = tg_aligned_alloc(size);
    if (!bytes)
        tg_fail(TG_ERR_MEMORY, "out of memory for a tensor of %zu bytes", size);
    buffer->data = bytes;
}

static void allocate(void *buffer)
{
    tg_allocate_elements(buffer);
}

tg_status tg_buffer_allocate(tg_buffer *buffer, tg_error *error)
{
    if (!buffer)
        return tg_set_error(error, TG_ERR_ARG, "buffer_allocate: the buffer is NULL");
    return tg_try(error, allocate, buffer);
}

void tg_normalize_bools(const tg_buffer *buffer)
{
    uint8_t *bools = buffer->data;
    size_t count = buffer->dtype == TG_BOOL ? tg_buffer_bytes(buffer) : 0;
    for (size_t i = 0; i < count; i++)
        bools[i] = bools[i] != 0;
}

typedef struct {
    const char *path;
    tg_array_decoder *decode;
    tg_buffer result;
} array_load;

static void load_array(tg_arena *arena, void *data)
{
    array_load *load = data;
    load->decode(arena, tg_reader_open(arena, load->path), &load->result);
    tg_normalize_bools(&load->result);
}

tg_status tg_load_array(const char *path, tg_array_decoder *decode, tg_buffer *buffer,
                        tg_error *error)
{
    if (!path || !buffer)
        return tg_set_error(error, TG_ERR_ARG, "the path or the buffer to load into is NULL");
    array_load load = {path, decode};
    tg_status status = tg_try_in_arena(error, load_array, &load);
    if (status)
        free(load.result.data);
    else
        *buffer = load.result;
    if (error && status != TG_OK && status != TG_ERR_IO)
        tg_set_error(error, status, "%s: %s", path, error->message);
    return status;
}

static void free_graph(void *g)
{
    tg_graph_free(g);
}

tg_graph *tg_scratch_graph(tg_arena *arena)
{
    tg_graph *g = tg_graph_new(&(tg_graph_options){.interpret = true});
    if (!g)
        tg_fail(TG_ERR_MEMORY, "out of memory");
    tg_arena_defer(arena, free_graph, g);
    return g;
}

void tg_raise_graph_error(tg_graph *g)
{
    if (tg_graph_status(g) == TG_OK)
        return;
    tg_error error;
    tg_set_error(&error, tg_graph_status(g), "%s", tg_graph_error(g));
    tg_graph_clear_error(g);
    tg_fail(error.status, "%s", error.message);
}
