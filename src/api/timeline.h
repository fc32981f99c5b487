/* Pending work in the order that it was recorded, cut into the steps of the loop that made it.
 *
 * The loop is found in the calls themselves, so it needs neither scopes nor writes. For
 *
 *     for (...) x = tanh(x @ w + b);        dot add tanh | dot add tanh | dot add tanh | dot
 *
 * the cuts are at one run of ops, wherever it recurs. The pieces between them are alike, so they
 * share one program, however long the loop is and wherever it was interrupted. */
#ifndef TG_API_TIMELINE_H
#define TG_API_TIMELINE_H

#include "api/value.h"

typedef struct {
    tg_value *value;
    int last_reader; /* an index in the timeline; its own if it has no reader */
    bool is_root;
    bool is_inlined; /* a view, or made of constants: each piece that reads it spells it again */
} tg_event;

typedef struct {
    TG_VEC(tg_event) events;
    TG_VEC(int) cuts; /* ascending; each is the index of the first event of a piece but the first */
    int distinct_steps;  /* among the pieces */
    bool continues_loop; /* some event was left pending by an earlier run in pieces */
} tg_timeline;

/* The pending values in `history`, a walk from `roots`, which must be pending. `anchor_ops`
 * remembers the run of ops from one timeline to the next, and starts as 0. */
tg_timeline tg_timeline_of(tg_arena *arena, const tg_history *history, tg_values roots,
                           uint64_t *anchor_ops);

#endif
