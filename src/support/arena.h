/* Memory that is freed all at once. A zeroed tg_arena is empty and ready for use. */
#ifndef TG_SUPPORT_ARENA_H
#define TG_SUPPORT_ARENA_H

#include "support/error.h"

typedef struct {
    struct tg_chunk *chunks;
    struct tg_cleanup *cleanups;
    char *next;
    size_t room;
    size_t total;
    bool discards_pages; /* when it is freed; see pages.h */
} tg_arena;

/* Zeroed memory for `count` items, aligned for any type. Fails with TG_ERR_MEMORY. */
[[gnu::returns_nonnull]] void *tg_alloc(tg_arena *arena, size_t count, size_t item_size);
#define TG_NEW(arena, type, count) ((type *)tg_alloc(arena, (size_t)(count), sizeof(type)))

void *tg_arena_copy(tg_arena *arena, const void *bytes, size_t size);
char *tg_format(tg_arena *arena, const char *format, ...) TG_PRINTF(2, 3);

/* Hands `resource` to the arena, which releases the latest first. If that fails, releases it now.
 */
void tg_arena_defer(tg_arena *arena, void (*release)(void *resource), void *resource);

/* Leaves the arena empty. */
void tg_arena_free(tg_arena *arena);

/* tg_try with a temporary arena that is freed however `body` ends. */
tg_status tg_try_in_arena(tg_error *error, void (*body)(tg_arena *arena, void *data), void *data);

/* The same, but a failure goes on unwinding. */
void tg_with_scratch(void (*body)(tg_arena *scratch, void *data), void *data);

#endif
