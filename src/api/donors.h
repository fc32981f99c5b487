/* Writing in place for real: a result takes over the memory of the data that it replaces in its
 * tensor, if nothing can read that data once the results are there. */
#ifndef TG_API_DONORS_H
#define TG_API_DONORS_H

#include "api/value.h"
#include "ir/module.h"

/* One may be used again and again, and then stops allocating. */
typedef struct {
    tg_values of_roots; /* NULL where a result needs memory of its own */
    tg_states states;   /* the same pairs, numbered as in tg_extract_history */
    TG_VEC(struct tg_fate) fates;
} tg_donors;

/* `history` must be the latest walk, from `roots`. */
void tg_find_donors(tg_donors *donors, tg_arena *arena, const tg_history *history, tg_values roots);

#endif
