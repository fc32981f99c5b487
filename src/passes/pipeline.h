/* The order of the passes over the tensor graph, and the driver that runs them. */
#ifndef TG_PASSES_PIPELINE_H
#define TG_PASSES_PIPELINE_H

#include "passes/passes.h"

/* The last pass that may read the bytes of a large constant. Cached code counts on that, since it
 * serves all modules that then differ in nothing else. */
#define TG_FOLD_PASS "fold"

typedef struct {
    const char *stop_after;  /* the name of a pass, or NULL to run them all */
    const char *start_after; /* the last pass that has already run, or NULL */
    bool verify;             /* after each pass; an unoptimized build always does */

    /* Called, if not NULL, after each pass. */
    void (*report)(void *data, const char *pass, double seconds, const tg_region *body);
    void *data;

    tg_folding folding;
} tg_pipeline_options;

/* The name of the pass at `position` in the order, or NULL past the last. */
const char *tg_pass_name(int position);

/* Fails with TG_ERR_ARG, listing the names, if no pass is called `stop_after`. */
const tg_region *tg_run_pipeline(tg_ir *ir, const tg_target *target, const tg_region *body,
                                 tg_pipeline_options options);

#endif
