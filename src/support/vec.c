#include "support/vec.h"

#include <limits.h>
#include <string.h>

void *tg_vec_grow(tg_arena *arena, const void *items, int *capacity, size_t item_size)
{
    if (*capacity > INT_MAX / 2)
        tg_fail(TG_ERR_MEMORY, "a list cannot grow past %d items", *capacity);
    int grown = *capacity ? 2 * *capacity : 4;
    void *moved = tg_alloc(arena, (size_t)grown, item_size);
    if (*capacity)
        memcpy(moved, items, (size_t)*capacity * item_size);
    *capacity = grown;
    return moved;
}
