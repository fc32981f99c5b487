/* Keeping memory level while pending work that nobody reads piles up. */
#ifndef TG_API_BACKLOG_H
#define TG_API_BACKLOG_H

#include "api/graph.h"

/* Realizes the loops whose history takes much more memory than their results would, and drops
 * history that no gradient can use. It never fails: what it cannot compute is left to its reader.
 */
void tg_reduce_backlog(tg_graph *g);

/* Does that if values have grown enough to pay for looking at them all. The caller must have a
 * reference to each value that it will use, and no walk in progress. */
static inline void tg_limit_backlog(tg_graph *g)
{
    if (g->values.growth >= g->allowed_growth)
        tg_reduce_backlog(g);
}

/* Realizes those of `values` that can be computed unasked, and if `only_readers`, that hold trained
 * data in their history, which a step can then overwrite. It never fails either. */
void tg_realize_unasked(tg_graph *g, tg_values values, bool only_readers);

enum { TG_LEAST_ALLOWED_GROWTH = 2 << 20 };

#endif
