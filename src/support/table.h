/* Hash tables that grow inside an arena. A zeroed one is empty. */
#ifndef TG_SUPPORT_TABLE_H
#define TG_SUPPORT_TABLE_H

#include "support/arena.h"

uint64_t tg_hash(const void *bytes, size_t size, uint64_t seed);

/* A set of items, each found by its hash and a test of equality. */
typedef struct {
    struct tg_table_entry *entries;
    size_t count, capacity;
} tg_table;

typedef bool tg_matches(const void *item, const void *key);

void *tg_table_find(const tg_table *table, uint64_t hash, tg_matches *matches, const void *key);
void tg_table_add(tg_arena *arena, tg_table *table, uint64_t hash, void *item);
tg_table tg_table_copy(tg_arena *arena, const tg_table *table); /* of the same items */

/* A map from strings of bytes, which it copies, to pointers. Absent keys give NULL. */
typedef struct {
    tg_table table;
} tg_map;

void *tg_map_find(const tg_map *map, const void *key, size_t key_size);
void tg_map_set(tg_arena *arena, tg_map *map, const void *key, size_t key_size, const void *value);

/* The same with a pointer as the key. */
void *tg_map_get(const tg_map *map, const void *pointer);
void tg_map_put(tg_arena *arena, tg_map *map, const void *pointer, const void *value);

#endif
