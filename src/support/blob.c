#include "support/blob.h"

#include "support/pages.h"
#include "support/sanitizers.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20 };

/* Huge pages make both the first touch and every later stream through the bytes cheaper. */
void *tg_aligned_alloc(size_t size)
{
    void *bytes = NULL;
    if (posix_memalign(&bytes, size < HUGE_PAGE ? TG_ALIGNMENT : HUGE_PAGE, size ? size : 1))
        return NULL;
    if (size >= HUGE_PAGE)
        (void)madvise(bytes, size - size % HUGE_PAGE, MADV_HUGEPAGE);
    return bytes;
}

static tg_blob *new_in_huge_pages(size_t size)
{
    void *bytes = tg_aligned_alloc(size);
    return bytes ? tg_blob_wrap(bytes, size, free, bytes) : NULL;
}

static tg_blob *new_beside_header(size_t size)
{
    tg_blob *blob = malloc(sizeof *blob + TG_ALIGNMENT + size);
    if (!blob)
        return NULL;
    char *after = (char *)(blob + 1);
    *blob = (tg_blob){after + -(uintptr_t)after % TG_ALIGNMENT, size, 1, NULL, NULL};
    TG_POISON(after, TG_ALIGNMENT + size);
    TG_UNPOISON(blob->bytes, size);
    return blob;
}

tg_blob *tg_blob_new(size_t size)
{
    tg_blob *blob = size < HUGE_PAGE ? new_beside_header(size) : new_in_huge_pages(size);
    if (!blob)
        tg_fail(TG_ERR_MEMORY, "out of memory for a tensor of %zu bytes", size);
    blob->is_own = true;
    return blob;
}

tg_blob *tg_blob_wrap(void *bytes, size_t size, void (*release)(void *owner), void *owner)
{
    tg_blob *blob = malloc(sizeof *blob);
    if (!blob) {
        if (release)
            release(owner);
        tg_fail(TG_ERR_MEMORY, "out of memory");
    }
    *blob = (tg_blob){bytes, size, 1, release, owner};
    return blob;
}

tg_blob *tg_blob_retain(tg_blob *blob)
{
    atomic_fetch_add_explicit(&blob->references, 1, memory_order_relaxed);
    return blob;
}

/* The strong references together count as one more weak one. */
static void release_weak(void *data)
{
    tg_blob *blob = data;
    if (!atomic_load_explicit(&blob->weak_references, memory_order_acquire) ||
        !atomic_fetch_sub_explicit(&blob->weak_references, 1, memory_order_acq_rel))
        free(blob);
}

static void release_strong(tg_blob *blob, bool discards_pages)
{
    if (!blob || atomic_fetch_sub_explicit(&blob->references, 1, memory_order_acq_rel) > 1)
        return;
    if (discards_pages && blob->is_own && blob->bytes)
        tg_discard_pages(blob->bytes, blob->size);
    if (blob->release)
        blob->release(blob->owner);
    release_weak(blob);
}

void tg_blob_release(tg_blob *blob)
{
    release_strong(blob, false);
}

void tg_blob_discard(tg_blob *blob)
{
    release_strong(blob, true);
}

bool tg_blob_is_exclusive(const tg_blob *blob)
{
    return blob->is_own && atomic_load_explicit(&blob->references, memory_order_acquire) == 1;
}

void tg_blob_vacate(tg_blob *blob)
{
    if (!blob->release || atomic_load_explicit(&blob->references, memory_order_acquire) > 1)
        return;
    blob->release(blob->owner);
    blob->release = NULL;
    blob->bytes = NULL;
}

static void release_deferred(void *blob)
{
    tg_blob_release(blob);
}

tg_blob *tg_blob_defer(tg_arena *arena, tg_blob *blob)
{
    tg_arena_defer(arena, release_deferred, blob);
    return blob;
}

int tg_blob_holders(const tg_blob *blob)
{
    return atomic_load_explicit(&blob->references, memory_order_relaxed);
}

void tg_blob_defer_weak(tg_arena *arena, tg_blob *blob)
{
    atomic_fetch_add_explicit(&blob->weak_references, 1, memory_order_relaxed);
    tg_arena_defer(arena, release_weak, blob);
}

bool tg_blob_upgrade(tg_blob *blob)
{
    int holders = tg_blob_holders(blob);
    while (holders && !atomic_compare_exchange_weak(&blob->references, &holders, holders + 1)) {
    }
    return holders;
}

uint64_t tg_blob_serial(tg_blob *blob)
{
    static _Atomic uint64_t serials;
    uint64_t none = 0;
    if (!blob->serial)
        atomic_compare_exchange_strong(&blob->serial, &none, ++serials);
    return blob->serial;
}
