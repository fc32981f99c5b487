#include "guarded.h"

#include "support/numbers.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct {
    char *start;
    size_t size;
} pages;

static void unmap(void *data)
{
    const pages *all = data;
    munmap(all->start, all->size);
}

static void protect(pages some, int protection)
{
    if (mprotect(some.start, some.size, protection))
        tg_fail(TG_ERR_MEMORY, "cannot protect %zu bytes", some.size);
}

static pages dirty_pages(tg_arena *arena, size_t size)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    pages *all = TG_NEW(arena, pages, 1);
    all->size = (size_t)tg_round_up((int64_t)size, (int64_t)page) + 2 * page;
    all->start = mmap(NULL, all->size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (all->start == MAP_FAILED)
        tg_fail(TG_ERR_MEMORY, "cannot map %zu bytes", size);
    tg_arena_defer(arena, unmap, all);

    pages usable = {all->start + page, all->size - 2 * page};
    protect(usable, PROT_READ | PROT_WRITE);
    memset(usable.start, 0xff, usable.size);
    return usable;
}

static void *place(pages usable, size_t size, guarded_side side)
{
    return usable.start + (side == GUARD_END ? usable.size - size : 0);
}

void *guarded_dirt(tg_arena *arena, size_t size, guarded_side side)
{
    return place(dirty_pages(arena, size), size, side);
}

void *guarded_copy(tg_arena *arena, const tg_blob *source, guarded_side side, guarded_access access)
{
    pages usable = dirty_pages(arena, source->size);
    void *copy = memcpy(place(usable, source->size, side), source->bytes, source->size);
    if (access == READ_ONLY)
        protect(usable, PROT_READ);
    return copy;
}
