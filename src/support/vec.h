/* Arrays that grow inside an arena. A zeroed one is empty. */
#ifndef TG_SUPPORT_VEC_H
#define TG_SUPPORT_VEC_H

#include "support/arena.h"

#define TG_VEC(type)         \
    struct {                 \
        type *at;            \
        int count, capacity; \
    }

/* Appends the last argument, which must not itself append to `vec`. */
#define TG_PUSH(arena, vec, ...)                                                         \
    do {                                                                                 \
        if ((vec).count == (vec).capacity)                                               \
            (vec).at = (typeof((vec).at))tg_vec_grow(arena, (const void *)(vec).at,      \
                                                     &(vec).capacity, sizeof *(vec).at); \
        (vec).at[(vec).count] = (__VA_ARGS__);                                           \
        (vec).count++;                                                                   \
    } while (0)

/* Points `item` at each element of anything that has `at` and `count`. */
#define TG_EACH(item, list) \
    for (typeof((list).at[0]) *(item) = (list).at; (item) - (list).at < (list).count; (item)++)

#define TG_COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))

void *tg_vec_grow(tg_arena *arena, const void *items, int *capacity, size_t item_size);

#endif
