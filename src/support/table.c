#include "support/table.h"

#include <string.h>
#include <xxhash.h>

struct tg_table_entry {
    uint64_t hash;
    void *item;
};

uint64_t tg_hash(const void *bytes, size_t size, uint64_t seed)
{
    return XXH3_64bits_withSeed(bytes, size, seed);
}

void *tg_table_find(const tg_table *table, uint64_t hash, tg_matches *matches, const void *key)
{
    if (!table->count)
        return NULL;
    size_t mask = table->capacity - 1;
    for (size_t i = hash & mask; table->entries[i].item; i = (i + 1) & mask)
        if (table->entries[i].hash == hash && matches(table->entries[i].item, key))
            return table->entries[i].item;
    return NULL;
}

static void place(tg_table *table, struct tg_table_entry entry)
{
    size_t mask = table->capacity - 1;
    size_t i = entry.hash & mask;
    while (table->entries[i].item)
        i = (i + 1) & mask;
    table->entries[i] = entry;
    table->count++;
}

void tg_table_add(tg_arena *arena, tg_table *table, uint64_t hash, void *item)
{
    if (2 * table->count >= table->capacity) {
        tg_table grown = {.capacity = table->capacity ? 2 * table->capacity : 16};
        grown.entries = TG_NEW(arena, struct tg_table_entry, grown.capacity);
        for (size_t i = 0; i < table->capacity; i++)
            if (table->entries[i].item)
                place(&grown, table->entries[i]);
        *table = grown;
    }
    place(table, (struct tg_table_entry){hash, item});
}

tg_table tg_table_copy(tg_arena *arena, const tg_table *table)
{
    return (tg_table){
        tg_arena_copy(arena, table->entries, table->capacity * sizeof *table->entries),
        table->count, table->capacity};
}

typedef struct {
    const void *key;
    size_t key_size;
    const void *value;
} binding;

static bool same_key(const void *item, const void *key)
{
    const binding *a = item, *b = key;
    return a->key_size == b->key_size && (!a->key_size || !memcmp(a->key, b->key, a->key_size));
}

void *tg_map_find(const tg_map *map, const void *key, size_t key_size)
{
    binding wanted = {key, key_size, NULL};
    binding *found = tg_table_find(&map->table, tg_hash(key, key_size, 0), same_key, &wanted);
    return found ? (void *)found->value : NULL;
}

void tg_map_set(tg_arena *arena, tg_map *map, const void *key, size_t key_size, const void *value)
{
    binding wanted = {key, key_size, value};
    uint64_t hash = tg_hash(key, key_size, 0);
    binding *found = tg_table_find(&map->table, hash, same_key, &wanted);
    if (found) {
        found->value = value;
        return;
    }
    wanted.key = tg_arena_copy(arena, key, key_size);
    tg_table_add(arena, &map->table, hash, tg_arena_copy(arena, &wanted, sizeof wanted));
}

void *tg_map_get(const tg_map *map, const void *pointer)
{
    return tg_map_find(map, (const void *)&pointer, sizeof pointer);
}

void tg_map_put(tg_arena *arena, tg_map *map, const void *pointer, const void *value)
{
    tg_map_set(arena, map, (const void *)&pointer, sizeof pointer, value);
}
