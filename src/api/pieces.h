/* Realizing a long history in the pieces of its timeline, one small program after another.
 *
 * What one piece hands to a later one has data only until then, so the outcome is that of a single
 * run: the roots hold data, the values on the way stay pending, and a failure changes nothing.
 * All roots must be pending. */
#ifndef TG_API_PIECES_H
#define TG_API_PIECES_H

#include "api/graph.h"

/* In values. A longer history is realized in pieces, even if it came of no loop. */
enum { TG_LONGEST_PROGRAM = 1 << 15 };

typedef enum {
    TG_WORK_WANTED, /* Somebody is reading it. */
    /* Nobody is, so a range error is no failure: the values that it spoils keep it for their
     * readers, and the rest are computed. */
    TG_WORK_UNASKED,
    /* The same for a loop that goes on. Its last step stays pending, and what that reads of the
     * earlier ones, which is the state of the loop, is realized too. */
    TG_WORK_UNFINISHED,
} tg_work;

/* `history` must be a walk from `roots`. */
void tg_realize_in_pieces(tg_graph *g, const tg_history *history, tg_values roots, tg_work work);

#endif
