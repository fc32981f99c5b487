#include "passes/driver/weights.h"

int64_t tg_weights_offset(tg_arena *arena, tg_weights *weights, const tg_blob *blob)
{
    int64_t *offset = tg_map_get(&weights->offsets, blob);
    if (!offset) {
        offset = TG_NEW(arena, int64_t, 1);
        *offset = tg_pieces_align(arena, &weights->pieces, weights->size, TG_ALIGNMENT);
        tg_map_put(arena, &weights->offsets, blob, offset);
        TG_PUSH(arena, weights->pieces, (tg_bytes){blob->bytes, blob->size});
        weights->size = *offset + (int64_t)blob->size;
    }
    return *offset;
}

tg_weights_header tg_weights_header_of(const tg_weights *weights)
{
    tg_weights_header header = {"tgraphW", .version = 1, .size = (uint64_t)weights->size};
    TG_EACH (piece, weights->pieces)
        header.hash = tg_hash(piece->at, piece->size, header.hash);
    return header;
}
