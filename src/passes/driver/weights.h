/* The weights of an object as one block, which the code for all its CPUs shares. */
#ifndef TG_PASSES_DRIVER_WEIGHTS_H
#define TG_PASSES_DRIVER_WEIGHTS_H

#include "support/blob.h"
#include "support/file.h"
#include "support/table.h"

/* A zeroed one is empty. */
typedef struct {
    tg_pieces pieces;
    int64_t size;
    tg_map offsets; /* by blob, an int64_t */
} tg_weights;

/* Where `blob` lies in the block, which it joins if it is new. A multiple of TG_ALIGNMENT. */
int64_t tg_weights_offset(tg_arena *arena, tg_weights *weights, const tg_blob *blob);

/* A file of weights is this header, then the block. */
typedef struct {
    char magic[8];
    uint64_t version;
    uint64_t size; /* of the block */
    uint64_t hash; /* of the block */
    char padding[TG_ALIGNMENT - 32];
} tg_weights_header;

tg_weights_header tg_weights_header_of(const tg_weights *weights);

#endif
