/* Folded values, such as packed weights, that compilations share. A value is found by the ops and
 * constants that it was computed from, for as long as some code holds it: the cache itself keeps
 * none alive. One thread uses a cache at a time, but any may free the code. A zeroed one is empty.
 */
#ifndef TG_PASSES_FOLD_CACHE_H
#define TG_PASSES_FOLD_CACHE_H

#include "ir/graph.h"
#include "support/file.h"

typedef struct {
    tg_arena arena;
    TG_VEC(struct tg_fold_entry) entries;
    tg_map blobs;  /* by key */
    int survivors; /* of the last compaction */
} tg_fold_cache;

/* The key of a node that depends on constants alone. It is empty if the value is too small to be
 * worth sharing, or its history too long. */
tg_bytes tg_fold_key(tg_ir *ir, const tg_node *node);

/* A constant node of `type`, or NULL. */
const tg_node *tg_fold_cache_find(const tg_fold_cache *cache, tg_ir *ir, tg_bytes key,
                                  const tg_type *type);

/* Gives the node to use in place of `constant`, since only that one keeps the value findable. */
const tg_node *tg_fold_cache_add(tg_fold_cache *cache, tg_ir *ir, tg_bytes key,
                                 const tg_node *constant);

void tg_fold_cache_free(tg_fold_cache *cache);

#endif
