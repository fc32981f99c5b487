#include "passes/fold_cache.h"

#include "ir/build.h"
#include "ir/fingerprint.h"
#include "ir/walk.h"

#include <xxhash.h>

enum {
    SMALLEST_SHARED = 4096,   /* bytes */
    LARGEST_HASHED = 1 << 20, /* bytes; no pass before folding makes a larger constant */
    MOST_OPS = 512,           /* of a key, since keys do not share what they describe */
    SPARE_ENTRIES = 64,
};

struct tg_fold_entry {
    tg_bytes key;
    tg_blob *blob; /* a weak reference */
};

static bool is_past_limit(void *ops, const tg_node *node)
{
    (void)node;
    return ++*(int *)ops > MOST_OPS;
}

/* A small constant, such as the scales of a batch norm, may be made anew by each compilation, so it
 * is known by its bytes. A large one cannot change while a value made from it is findable: the code
 * that holds the value holds its sources too, and shared bytes are never written in place. */
static void put_identity(tg_words *key, tg_blob *blob)
{
    if (blob->size > LARGEST_HASHED) {
        tg_put_word(key, (int64_t)tg_blob_serial(blob));
        return;
    }
    XXH128_hash_t digest = XXH3_128bits(blob->bytes, blob->size);
    tg_put_bytes(key, &digest, sizeof digest);
}

tg_bytes tg_fold_key(tg_ir *ir, const tg_node *node)
{
    if (tg_type_bytes(ir, node->type) < SMALLEST_SHARED)
        return (tg_bytes){};
    int ops = 0;
    tg_nodes roots = {&node, 1};
    tg_order order = tg_order_within(ir, roots, is_past_limit, &ops);
    if (ops > MOST_OPS)
        return (tg_bytes){};

    tg_words key = {&ir->arena};
    tg_module module = {.body = tg_ir_region(ir, (tg_nodes){}, roots)};
    tg_externals externals = tg_put_fingerprint(&key, ir, &module);
    TG_EACH (external, externals.list)
        if (!(*external)->blob)
            tg_put_word(&key, (intptr_t)(*external)->address);
    TG_EACH (source, order)
        if ((*source)->op == TG_OP_CONSTANT)
            put_identity(&key, (*source)->attrs->constant.data);
    return tg_bytes_of_words(&key);
}

const tg_node *tg_fold_cache_find(const tg_fold_cache *cache, tg_ir *ir, tg_bytes key,
                                  const tg_type *type)
{
    tg_blob *blob = tg_map_find(&cache->blobs, key.at, key.size);
    if (!blob || !tg_blob_upgrade(blob))
        return NULL;
    return tg_ir_constant(ir, type, tg_blob_defer(&ir->arena, blob));
}

static void add_entry(tg_arena *arena, tg_fold_cache *cache, tg_bytes key, tg_blob *blob)
{
    tg_blob_defer_weak(arena, blob);
    tg_bytes copy = {tg_arena_copy(arena, key.at, key.size), key.size};
    TG_PUSH(arena, cache->entries, (struct tg_fold_entry){copy, blob});
    tg_map_set(arena, &cache->blobs, key.at, key.size, blob);
}

/* Copies the live entries into the scratch arena, which then changes places with the cache's. */
static void compact(tg_arena *scratch, void *data)
{
    tg_fold_cache *cache = data, fresh = {};
    TG_EACH (entry, cache->entries)
        if (tg_blob_holders(entry->blob))
            add_entry(scratch, &fresh, entry->key, entry->blob);
    fresh.survivors = fresh.entries.count;
    fresh.arena = *scratch;
    *scratch = cache->arena;
    *cache = fresh;
}

static void release_blob(void *blob)
{
    tg_blob_release(blob);
}

/* A weak reference keeps a blob's header, and with it any bytes in the same allocation. So it
 * refers to a wrapper. */
const tg_node *tg_fold_cache_add(tg_fold_cache *cache, tg_ir *ir, tg_bytes key,
                                 const tg_node *constant)
{
    /* A value may be the very memory of a borrowed source, which no other code must come to need.
     */
    if (!constant->attrs->constant.data->is_own)
        return constant;
    if (cache->entries.count > 2 * cache->survivors + SPARE_ENTRIES)
        tg_with_scratch(compact, cache);
    tg_blob *value = tg_blob_retain(constant->attrs->constant.data);
    tg_blob *wrapper =
        tg_blob_defer(&ir->arena, tg_blob_wrap(value->bytes, value->size, release_blob, value));
    add_entry(&cache->arena, cache, key, wrapper);
    return tg_ir_constant(ir, constant->type, wrapper);
}

void tg_fold_cache_free(tg_fold_cache *cache)
{
    tg_arena_free(&cache->arena);
    *cache = (tg_fold_cache){};
}
