/* What passes know of values that depend on constants alone. */
#ifndef TG_PASSES_CONSTANTS_H
#define TG_PASSES_CONSTANTS_H

#include "ir/graph.h"

typedef struct {
    bool is_constant; /* can be computed now, at a cost in proportion; the rest holds only if so */
    int depth;        /* of the ops above the constant nodes beneath it */
    int64_t count;    /* of its elements */
    int64_t peak;     /* the most elements of any value on the way to it, itself included */
    int64_t source;   /* about how many stored elements it is made from */
    int64_t given;    /* the elements of the largest constant node beneath it */
} tg_constness;

/* Remembers its answers: `tg_constants constants = {ir}` knows nothing yet. */
typedef struct {
    tg_ir *ir;
    tg_map known;
} tg_constants;

const tg_constness *tg_constness_of(tg_constants *constants, const tg_node *node);

/* A constant node for each of `nodes`, which depend on constants alone. */
tg_nodes tg_evaluate_constants(tg_ir *ir, tg_nodes nodes);

/* Whether every element is one known real number or bool. Rounds integers past 2^53. */
bool tg_is_uniform(const tg_node *node, double *value);

#endif
