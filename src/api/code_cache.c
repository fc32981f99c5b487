#include "api/code_cache.h"

#include "api/code/folding_compiler.h"
#include "api/dump/dump.h"
#include "api/extract.h"

#include <stdlib.h>
#include <string.h>

/* Code keeps the graph that it came from, which may have a million nodes, and the folded forms of
 * its constants. The bound grows with those constants, or the layers of a large model would evict
 * one another at every step. */
enum { MOST_BYTES = 1 << 30, FORMS_PER_CONSTANT = 4 };

static size_t bytes_of(const tg_code_key *key)
{
    return (size_t)key->count * sizeof *key->at;
}

static uint64_t identity_of(const tg_value *value)
{
    if (value->kind == TG_VALUE_PENDING)
        return (uintptr_t)value->prototype;
    return value->kind == TG_VALUE_DATA ? (uintptr_t)value->type : value->serial;
}

/* Types and prototypes are interned, so their addresses identify them.
 * A prototype fixes its count of operands, so no two histories spell the same words. */
static void describe(tg_code_key *key, tg_arena *arena, const tg_history *history, tg_values roots,
                     tg_states states)
{
    key->count = 0;
    TG_PUSH(arena, *key, (uint64_t)states.count);
    TG_EACH (state, states)
        TG_PUSH(arena, *key, (uint64_t)state->input << 32 | (uint64_t)state->output);
    TG_PUSH(arena, *key, (uint64_t)roots.count);
    TG_EACH (root, roots)
        TG_PUSH(arena, *key, (uint64_t)(*root)->position);
    TG_EACH (entry, history->order) {
        const tg_value *value = *entry;
        uint64_t result = value->kind == TG_VALUE_PENDING ? (uint64_t)value->result : 0;
        TG_PUSH(arena, *key, result << 32 | value->kind);
        TG_PUSH(arena, *key, identity_of(value));
        for (int i = 0; i < value->in_count; i++)
            TG_PUSH(arena, *key, (uint64_t)value->in[i]->position);
    }
}

static void move_key(const tg_code_key *key, tg_mover *move, void *data)
{
    uint64_t *word = key->at;
    word += 1 + *word; /* the states */
    word += 1 + *word; /* the roots */
    while (word < key->at + key->count) {
        tg_value_kind kind = (uint32_t)*word++;
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): a key spells addresses as words */
        const void *identity = (const void *)(uintptr_t)*word;
        if (kind == TG_VALUE_PENDING || kind == TG_VALUE_DATA)
            *word = (uintptr_t)move(data, identity, kind == TG_VALUE_DATA);
        word += 1 + (kind == TG_VALUE_PENDING ? ((const tg_region *)identity)->params.count : 0);
    }
}

void tg_code_cache_move_keys(tg_code_cache *cache, tg_mover *move, void *data)
{
    for (int i = 0; i < cache->count; i++) {
        const tg_code_key *key = &cache->entries[i]->key;
        move_key(key, move, data);
        cache->hashes[i] = tg_hash(key->at, bytes_of(key), 0);
    }
}

static tg_cached_code *find(const tg_code_cache *cache, uint64_t hash)
{
    const tg_code_key *wanted = &cache->wanted;
    for (int i = 0; i < cache->count; i++) {
        if (cache->hashes[i] != hash)
            continue;
        tg_cached_code *entry = cache->entries[i];
        if (entry->key.count == wanted->count &&
            !memcmp(entry->key.at, wanted->at, bytes_of(wanted)))
            return entry;
    }
    return NULL;
}

static void free_entry(tg_cached_code *entry)
{
    if (entry)
        tg_ir_free(&entry->ir);
    free(entry);
}

static void add_entry(tg_code_cache *cache, tg_cached_code *entry, uint64_t hash)
{
    TG_EACH (constant, entry->constants)
        if (!(*constant)->compiled_in++)
            cache->constant_bytes += tg_value_size(*constant);
    cache->hashes[cache->count] = hash;
    cache->entries[cache->count++] = entry;
}

/* The last entry moves into the slot. */
static void remove_entry(tg_code_cache *cache, int slot)
{
    tg_cached_code *entry = cache->entries[slot];
    TG_EACH (constant, entry->constants)
        if (!--(*constant)->compiled_in)
            cache->constant_bytes -= tg_value_size(*constant);
    cache->count--;
    cache->entries[slot] = cache->entries[cache->count];
    cache->hashes[slot] = cache->hashes[cache->count];
    free_entry(entry);
}

static bool has_constant(const tg_cached_code *entry, const tg_value *wanted)
{
    TG_EACH (constant, entry->constants)
        if (*constant == wanted)
            return true;
    return false;
}

static void drop_code(void *data, tg_value *constant)
{
    tg_code_cache *cache = data;
    for (int slot = cache->count - 1; constant->compiled_in; slot--)
        if (has_constant(cache->entries[slot], constant))
            remove_entry(cache, slot);
}

/* Each holder of a shared blob is charged an equal part of it. */
static size_t bytes_held(const tg_cached_code *entry)
{
    size_t bytes = entry->ir.arena.total + entry->ir.expr_arena.total;
    TG_EACH (blob, entry->executable->constants)
        bytes += (*blob)->size / (size_t)tg_blob_holders(*blob);
    return bytes;
}

static bool is_too_large(const tg_code_cache *cache)
{
    size_t bytes = 0;
    for (int i = 0; i < cache->count; i++)
        bytes += bytes_held(cache->entries[i]);
    return bytes > MOST_BYTES + FORMS_PER_CONSTANT * cache->constant_bytes;
}

static void evict_oldest(tg_code_cache *cache)
{
    int oldest = 0;
    for (int i = 1; i < cache->count; i++)
        if (cache->entries[i]->used_at < cache->entries[oldest]->used_at)
            oldest = i;
    remove_entry(cache, oldest);
}

static tg_cached_code *compile(tg_code_cache *cache, tg_graph *g, const tg_history *history,
                               tg_values roots, tg_states states)
{
    tg_cached_code *entry = calloc(1, sizeof *entry);
    if (!entry)
        tg_fail(TG_ERR_MEMORY, "out of memory");
    cache->unfinished = entry;

    tg_module module = tg_extract_history(&entry->ir, g, history, roots);
    TG_EACH (state, states)
        TG_PUSH(&entry->ir.arena, module.states, *state);
    tg_dump_if_asked(&entry->ir, &module);
    tg_folding folding = {&tg_folding_compiler, .cache = &g->folded};
    entry->executable =
        tg_executable_new(&entry->ir, &module, (tg_executable_options){.folding = folding});
    TG_EACH (value, history->order)
        if ((*value)->kind == TG_VALUE_CONSTANT)
            TG_PUSH(&entry->ir.arena, entry->constants, *value);
    entry->key.at = tg_arena_copy(&entry->ir.arena, cache->wanted.at, bytes_of(&cache->wanted));
    entry->key.count = cache->wanted.count;
    g->compilations++;
    cache->unfinished = NULL;
    return entry;
}

const tg_executable *tg_find_code(tg_code_cache *cache, tg_graph *g, const tg_history *history,
                                  tg_values roots, tg_states states)
{
    describe(&cache->wanted, &g->arena, history, roots, states);
    cache->wanted_hash = tg_hash(cache->wanted.at, bytes_of(&cache->wanted), 0);
    tg_cached_code *entry = find(cache, cache->wanted_hash);
    if (!entry)
        return NULL;
    entry->used_at = ++cache->uses;
    return entry->executable;
}

const tg_executable *tg_add_code(tg_code_cache *cache, tg_graph *g, const tg_history *history,
                                 tg_values roots, tg_states states)
{
    /* Evicting comes last, so that the new code can share the folded values of the old. */
    tg_cached_code *entry = compile(cache, g, history, roots, states);
    entry->used_at = ++cache->uses;
    g->values.drop_code = drop_code;
    g->values.code_cache = cache;
    if (cache->count == TG_CODE_CACHE_SIZE)
        evict_oldest(cache);
    add_entry(cache, entry, cache->wanted_hash);
    while (cache->count > 1 && is_too_large(cache))
        evict_oldest(cache);
    return entry->executable;
}

void tg_code_cache_recover(tg_code_cache *cache)
{
    free_entry(cache->unfinished);
    cache->unfinished = NULL;
}

void tg_code_cache_free(tg_code_cache *cache)
{
    while (cache->count)
        remove_entry(cache, 0);
}
