/* The bytes of a tensor, shared by counting references. Any thread may retain or release. */
#ifndef TG_SUPPORT_BLOB_H
#define TG_SUPPORT_BLOB_H

#include "support/arena.h"

#include <stdatomic.h>

enum { TG_ALIGNMENT = 64 };

typedef struct {
    void *bytes;
    size_t size;
    atomic_int references;
    void (*release)(void *owner);
    void *owner;
    bool is_own; /* not borrowed, and so writable */
    atomic_int weak_references;
    _Atomic uint64_t serial; /* 0 until it is asked for */
} tg_blob;

/* Memory for a tensor, aligned to TG_ALIGNMENT and released with free(). NULL if there is none. */
void *tg_aligned_alloc(size_t size);

/* Uninitialized bytes aligned to TG_ALIGNMENT, with one reference. Fails with TG_ERR_MEMORY. */
tg_blob *tg_blob_new(size_t size);

/* Borrows `bytes`. The last reference calls `release(owner)`, unless `release` is NULL. */
tg_blob *tg_blob_wrap(void *bytes, size_t size, void (*release)(void *owner), void *owner);

tg_blob *tg_blob_retain(tg_blob *blob);
void tg_blob_release(tg_blob *blob);

/* The same, where nothing is likely to want as much memory next; see pages.h. */
void tg_blob_discard(tg_blob *blob);

/* Whether the caller has the only reference, and may write to the bytes. */
bool tg_blob_is_exclusive(const tg_blob *blob);

/* Lets go of the bytes early, if the caller has the only reference and will not read them again. */
void tg_blob_vacate(tg_blob *blob);

/* Hands the caller's reference to the arena. */
tg_blob *tg_blob_defer(tg_arena *arena, tg_blob *blob);

/* The count of references, which other threads may be changing. 0 if only weak ones are left. */
int tg_blob_holders(const tg_blob *blob);

/* Gives the arena a weak reference, which keeps the struct but does not delay `release`. The caller
 * must have a reference of either kind. */
void tg_blob_defer_weak(tg_arena *arena, tg_blob *blob);

/* Takes a reference by way of a weak one, unless the last has gone. */
bool tg_blob_upgrade(tg_blob *blob);

/* A number that no other blob has had or will have. */
uint64_t tg_blob_serial(tg_blob *blob);

#endif
