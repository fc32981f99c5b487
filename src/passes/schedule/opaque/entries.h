/* Stable sorts of entries in scratch memory. An entry is a signed key and then a position, both
 * i32 or both i64. */
#ifndef TG_PASSES_SCHEDULE_OPAQUE_ENTRIES_H
#define TG_PASSES_SCHEDULE_OPAQUE_ENTRIES_H

#include "passes/schedule/opaque/generator.h"

typedef struct {
    tg_builder *b;
    tg_dtype dtype;
    int lanes;              /* of the keys that are handled at once */
    tg_instr *list, *spare; /* each has room for a vector past its last entry */
    tg_instr *counters;
} tg_entries;

tg_entries tg_reserve_entries(tg_generator *g, tg_dtype dtype, tg_dim most);

/* `count` entries from `index` on, as one vector. */
tg_instr *tg_load_entries(const tg_entries *e, tg_instr *list, tg_instr *index, int count);
void tg_store_entries(const tg_entries *e, tg_instr *list, tg_instr *index, tg_instr *entries);

tg_instr *tg_entries_of(const tg_entries *e, tg_instr *keys, tg_instr *first_position);
tg_instr *tg_load_keys(const tg_entries *e, tg_instr *list, tg_instr *index, int count);

/* Each sorts the first `count` of the list, and gives where they then lie. */
typedef tg_instr *tg_entry_sort(const tg_entries *e, tg_instr *count);
tg_entry_sort tg_sort_by_ranking; /* quadratic, but in vectors and with no branch on the data */
tg_entry_sort tg_sort_by_digits;  /* linear; needs at least one entry */

#endif
