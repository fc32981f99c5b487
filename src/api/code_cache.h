/* The compiled code of a graph, found by the structure of what it computes. A zeroed cache is
 * empty. When it is full, the code that went unused for longest is freed. Code also goes with any
 * constant that it was compiled for, since nothing can ask for it again. */
#ifndef TG_API_CODE_CACHE_H
#define TG_API_CODE_CACHE_H

#include "api/code/executable.h"
#include "api/graph.h"

enum { TG_CODE_CACHE_SIZE = 256 };

typedef TG_VEC(uint64_t) tg_code_key;

typedef struct {
    tg_code_key key;
    uint64_t used_at;
    tg_ir ir; /* owns the key and the code */
    const tg_executable *executable;
    tg_values constants; /* not references */
} tg_cached_code;

typedef struct {
    uint64_t hashes[TG_CODE_CACHE_SIZE]; /* apart from the entries, to be scanned quickly */
    tg_cached_code *entries[TG_CODE_CACHE_SIZE];
    int count;
    uint64_t uses;
    size_t constant_bytes; /* of the entries' constants, each counted once */
    tg_code_key wanted;    /* by the latest tg_find_code */
    uint64_t wanted_hash;
    tg_cached_code *unfinished; /* being compiled, and here to be freed if that fails */
} tg_code_cache;

/* Code for tg_extract_history on these arguments, with these states, or NULL if there is none.
 * It is valid until code is next added, while the constants in `history` live. */
const tg_executable *tg_find_code(tg_code_cache *cache, tg_graph *g, const tg_history *history,
                                  tg_values roots, tg_states states);

/* Compiles what the latest tg_find_code did not find, given the same arguments. */
const tg_executable *tg_add_code(tg_code_cache *cache, tg_graph *g, const tg_history *history,
                                 tg_values roots, tg_states states);

/* Gives the address that a type or a prototype now has. */
typedef const void *tg_mover(void *data, const void *old, bool is_type);

/* Replaces each of those in the keys. */
void tg_code_cache_move_keys(tg_code_cache *cache, tg_mover *move, void *data);

/* Frees what a failure of tg_add_code left. */
void tg_code_cache_recover(tg_code_cache *cache);

void tg_code_cache_free(tg_code_cache *cache);

#endif
