/* Turning values into a module of another context, which needs nothing of the graph afterwards. */
#ifndef TG_API_EXTRACT_H
#define TG_API_EXTRACT_H

#include "api/graph.h"

/* From the named inputs, used or not, to the named outputs. All data becomes constant.
 * Fails with TG_ERR_ARG if the graph has no output. */
tg_module tg_extract_program(tg_ir *ir, tg_graph *g);

/* Fails if `history` holds a named input, the argument of a body, or a value that has failed. */
void tg_check_computable(const tg_history *history);

/* From the data in `history`, in its order, to `roots`. It must be the latest walk.
 * Fails with TG_ERR_ARG if they depend on a named input or a symbol. */
tg_module tg_extract_history(tg_ir *ir, tg_graph *g, const tg_history *history, tg_values roots);

/* What the callbacks of a branch or loop have recorded. */
typedef struct {
    uint64_t since; /* the last serial before them */
    tg_values arguments, roots;
} tg_body;

/* A region of the graph's own context. Its parameters are the arguments, then all else that it
 * needs, which is added to `captures`. */
const tg_region *tg_extract_body(tg_graph *g, tg_arena *arena, const tg_body *body,
                                 tg_values *captures);

#endif
