/* Evaluating large constants, such as packed weights: by compiled code, and one at a time. */
#ifndef TG_PASSES_FOLDING_H
#define TG_PASSES_FOLDING_H

#include "passes/constants.h"
#include "passes/fold_cache.h"

/* The compiler, as a pass may use it. Failures unwind. */
typedef struct {
    /* Gives code for each region, which has no symbols. It lives as long as `arena`. */
    void *const *(*compile)(tg_arena *arena, const tg_ir *ir, const tg_region *const *regions,
                            int count);
    void (*run)(void *code, void *const *tensors); /* the arguments, then the results */
} tg_compiler;

typedef struct {
    const tg_compiler *compiler; /* NULL to interpret everything */
    bool consumes; /* nothing will read the constants again that only the folded nodes need */
    tg_fold_cache *cache; /* NULL to share no values, as it must be if `consumes` */
} tg_folding;

/* tg_evaluate_constants for values of any size. The constants among `kept` are never consumed. */
tg_nodes tg_fold_nodes(tg_constants *constants, tg_folding folding, tg_nodes nodes, tg_nodes kept);

#endif
