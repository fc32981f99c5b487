#include "support/arena.h"

#include "support/pages.h"
#include "support/sanitizers.h"

#include <stdarg.h>
#include <stdckdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SMALLEST_CHUNK = 4 << 10, LARGEST_CHUNK = 1 << 20 };

struct tg_chunk {
    struct tg_chunk *older;
    size_t size;
    alignas(max_align_t) char bytes[];
};

struct tg_cleanup {
    struct tg_cleanup *older;
    void (*release)(void *resource);
    void *resource;
};

static char *add_chunk(tg_arena *arena, size_t size)
{
    struct tg_chunk *chunk = calloc(1, sizeof *chunk + size);
    if (!chunk)
        return NULL;
    chunk->older = arena->chunks;
    chunk->size = size;
    arena->chunks = chunk;
    arena->total += size;
    TG_POISON(chunk->bytes, size);
    return chunk->bytes;
}

static void *take_room(tg_arena *arena, size_t size)
{
    size = (size / alignof(max_align_t) + (size % alignof(max_align_t) || !size)) *
           alignof(max_align_t);
    if (size > arena->room) {
        size_t grown = arena->total < LARGEST_CHUNK ? arena->total + SMALLEST_CHUNK : LARGEST_CHUNK;
        if (size > grown / 2)
            return add_chunk(arena, size);
        char *fresh = add_chunk(arena, grown);
        if (!fresh)
            return NULL;
        arena->next = fresh;
        arena->room = grown;
    }
    void *memory = arena->next;
    arena->next += size;
    arena->room -= size;
    return memory;
}

static void *alloc_or_null(tg_arena *arena, size_t size)
{
    void *memory = take_room(arena, size + TG_RED_ZONE);
    if (memory)
        TG_UNPOISON(memory, size);
    return memory;
}

void *tg_alloc(tg_arena *arena, size_t count, size_t item_size)
{
    size_t size;
    bool sane = !ckd_mul(&size, count, item_size) && size < TG_DIM_LIMIT;
    void *memory = sane ? alloc_or_null(arena, size) : NULL;
    if (!memory)
        tg_fail(TG_ERR_MEMORY, "out of memory for %zu items of %zu bytes", count, item_size);
    return memory;
}

void *tg_arena_copy(tg_arena *arena, const void *bytes, size_t size)
{
    void *copy = tg_alloc(arena, size, 1);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *tg_format(tg_arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);

    char *text = tg_alloc(arena, size, 1);
    va_start(args, format);
    vsnprintf(text, size, format, args);
    va_end(args);
    return text;
}

void tg_arena_defer(tg_arena *arena, void (*release)(void *resource), void *resource)
{
    struct tg_cleanup *cleanup = alloc_or_null(arena, sizeof *cleanup);
    if (!cleanup) {
        release(resource);
        tg_fail(TG_ERR_MEMORY, "out of memory");
    }
    *cleanup = (struct tg_cleanup){arena->cleanups, release, resource};
    arena->cleanups = cleanup;
}

void tg_arena_free(tg_arena *arena)
{
    for (struct tg_cleanup *cleanup = arena->cleanups; cleanup; cleanup = cleanup->older)
        cleanup->release(cleanup->resource);
    while (arena->chunks) {
        struct tg_chunk *older = arena->chunks->older;
        if (arena->discards_pages)
            tg_discard_pages(arena->chunks->bytes, arena->chunks->size);
        free(arena->chunks);
        arena->chunks = older;
    }
    *arena = (tg_arena){};
}

typedef struct {
    tg_arena arena;
    void (*body)(tg_arena *arena, void *data);
    void *data;
} arena_call;

static void call_with_arena(void *data)
{
    arena_call *call = data;
    call->body(&call->arena, call->data);
}

tg_status tg_try_in_arena(tg_error *error, void (*body)(tg_arena *arena, void *data), void *data)
{
    arena_call call = {.body = body, .data = data};
    tg_status status = tg_try(error, call_with_arena, &call);
    tg_arena_free(&call.arena);
    return status;
}

void tg_with_scratch(void (*body)(tg_arena *scratch, void *data), void *data)
{
    tg_error error;
    if (tg_try_in_arena(&error, body, data))
        tg_fail(error.status, "%s", error.message);
}
