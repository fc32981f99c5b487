#include "scarcity.h"

#include "support/arena.h"

#include <errno.h>
#include <jansson.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static atomic_long requests_left = -1, arena_items, stride = 1;
static const char *_Atomic refused;

void refuse_request(long number, long arena_stride)
{
    json_set_alloc_funcs(malloc, free); /* which here is the wrapped one */
    refused = NULL;
    arena_items = 0;
    stride = arena_stride;
    requests_left = number;
}

const char *end_scarcity(void)
{
    requests_left = -1;
    return refused;
}

static bool refuses(const char *call)
{
    if (requests_left--)
        return false;
    refused = call;
    errno = ENOMEM;
    return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,misc-use-internal-linkage): the linker's names */
#define WRAP(result, name, parameters, arguments, failure)           \
    typeof(name) __real_##name, __wrap_##name;                       \
    result __wrap_##name parameters                                  \
    {                                                                \
        return refuses(#name) ? (failure) : __real_##name arguments; \
    }

WRAP(void *, malloc, (size_t size), (size), NULL)
WRAP(void *, calloc, (size_t count, size_t size), (count, size), NULL)
WRAP(void *, realloc, (void *old, size_t size), (old, size), NULL)
WRAP(void *, aligned_alloc, (size_t alignment, size_t size), (alignment, size), NULL)
WRAP(int, posix_memalign, (void **at, size_t alignment, size_t size), (at, alignment, size), ENOMEM)
WRAP(char *, strdup, (const char *text), (text), NULL)
WRAP(char *, realpath, (const char *path, char *room), (path, room), NULL)
WRAP(void *, mmap64, (void *at, size_t size, int access, int flags, int file, off64_t offset),
     (at, size, access, flags, file, offset), MAP_FAILED)
WRAP(int, pthread_create,
     (pthread_t * thread, const pthread_attr_t *options, void *(*body)(void *), void *data),
     (thread, options, body, data), EAGAIN)

/* NOLINTNEXTLINE(readability-redundant-parentheses): typeof needs them */
typeof(tg_alloc) __real_tg_alloc, __wrap_tg_alloc;

void *__wrap_tg_alloc(tg_arena *arena, size_t count, size_t item_size)
{
    if (arena_items++ % stride == 0 && refuses("tg_alloc"))
        tg_fail(TG_ERR_MEMORY, "out of memory");
    return __real_tg_alloc(arena, count, item_size);
}
/* NOLINTEND(bugprone-reserved-identifier,misc-use-internal-linkage) */
