/* Types and prototypes are interned, so a loop with ever new shapes, bounds or errors would fill
 * the graph's context. Now and then what is still in use moves to a new one, as in a copying
 * collector. */
#ifndef TG_API_COMPACT_H
#define TG_API_COMPACT_H

#include "api/graph.h"

enum { TG_LEAST_ALLOWED_IR = 2 << 20 };

/* It changes nothing if memory runs out. */
void tg_compact_ir(tg_graph *g);

/* Does that if the context has grown enough. The caller must keep no pointer into it. */
static inline void tg_limit_ir(tg_graph *g)
{
    if (g->ir.arena.total >= g->allowed_ir && !g->call_depth)
        tg_compact_ir(g);
}

#endif
