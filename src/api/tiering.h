/* Choosing between the interpreter and the compiler for a step of an unread loop that has no code.
 *
 * The first few such steps of a graph are compiled, which is all that most loops need. Where they
 * keep coming, as when shapes change from step to step, a step is cold: it is interpreted until
 * that has cost about as much as compiling it would. So whether or not it recurs, it takes at most
 * about twice the time of the better choice. Costs are counted, never timed. */
#ifndef TG_API_TIERING_H
#define TG_API_TIERING_H

#include "ir/graph.h"

enum { TG_EAGER_COMPILATIONS = 16, TG_COLD_STEPS = 1024, TG_MOST_CHURN = 64 };

/* It starts zeroed. */
typedef struct {
    int eager_compilations;
    int churn; /* rises by 2 with a step that was never seen, and falls by 1 with any other */
    int64_t cold_count;           /* so far; the lists are rings of the latest */
    uint64_t keys[TG_COLD_STEPS]; /* their hashes in the code cache */
    double costs[TG_COLD_STEPS];  /* of interpreting each, since it was last compiled */
} tg_tiering;

/* Whether to interpret `body` this time, which is then charged to `key`. It must be lowered. */
bool tg_stays_cold(tg_tiering *tiering, uint64_t key, tg_ir *ir, const tg_region *body);

/* Hears of a step that had code. */
void tg_note_hot_step(tg_tiering *tiering);

/* Whether so many of the latest steps were new that code for one alone is unlikely to be reused. */
static inline bool tg_is_churning(const tg_tiering *tiering)
{
    return tiering->churn == TG_MOST_CHURN;
}

#endif
