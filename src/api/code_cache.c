#include "api/code_cache.h"

#include "api/code/folding_compiler.h"
#include "api/dump/dump.h"
#include "api/extract.h"

#include <stdlib.h>
#include <string.h>

/* Code keeps the graph that it came from, which may have a million nodes. */
enum { MOST_IR_BYTES = 1 << 30 };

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

/* Types and prototypes are interned for the life of the graph, so their addresses identify them.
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

static bool is_full(const tg_code_cache *cache)
{
    size_t bytes = 0;
    for (int i = 0; i < cache->count; i++)
        bytes += cache->entries[i]->ir.arena.total;
    return cache->count == TG_CODE_CACHE_SIZE || bytes > MOST_IR_BYTES;
}

static int make_room(tg_code_cache *cache)
{
    while (is_full(cache)) {
        int oldest = 0;
        for (int i = 1; i < cache->count; i++)
            if (cache->entries[i]->used_at < cache->entries[oldest]->used_at)
                oldest = i;
        free_entry(cache->entries[oldest]);
        cache->count--;
        cache->entries[oldest] = cache->entries[cache->count];
        cache->hashes[oldest] = cache->hashes[cache->count];
    }
    return cache->count++;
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
    entry->executable = tg_executable_new(
        &entry->ir, &module, (tg_executable_options){.folding = {&tg_folding_compiler}});
    entry->key.at = tg_arena_copy(&entry->ir.arena, cache->wanted.at, bytes_of(&cache->wanted));
    entry->key.count = cache->wanted.count;
    g->compilations++;
    cache->unfinished = NULL;
    return entry;
}

const tg_executable *tg_code_for(tg_code_cache *cache, tg_graph *g, const tg_history *history,
                                 tg_values roots, tg_states states)
{
    describe(&cache->wanted, &g->ir.arena, history, roots, states);
    uint64_t hash = tg_hash(cache->wanted.at, bytes_of(&cache->wanted), 0);
    tg_cached_code *entry = find(cache, hash);
    if (!entry) {
        entry = compile(cache, g, history, roots, states);
        int slot = make_room(cache);
        cache->hashes[slot] = hash;
        cache->entries[slot] = entry;
    }
    entry->used_at = ++cache->uses;
    return entry->executable;
}

void tg_code_cache_recover(tg_code_cache *cache)
{
    free_entry(cache->unfinished);
    cache->unfinished = NULL;
}

void tg_code_cache_free(tg_code_cache *cache)
{
    for (int i = 0; i < cache->count; i++)
        free_entry(cache->entries[i]);
}
