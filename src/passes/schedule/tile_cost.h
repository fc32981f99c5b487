/* What a tile costs and whether it fits the registers, for the search in nest.c. */
#ifndef TG_PASSES_SCHEDULE_TILE_COST_H
#define TG_PASSES_SCHEDULE_TILE_COST_H

#include "passes/estimate.h"
#include "passes/schedule/nest.h"

#include <math.h>

enum { TG_UNROLLED_TAPS = 7, TG_SELECTED_COPIES = 32, TG_FEW_TERMS = 4 };

/* The stride of lanes that are not evenly spaced. */
#define TG_SCATTERED INT64_MAX

typedef struct {
    tg_ir *ir;
    const tg_target *target;
    const tg_formula *formula;
    tg_dim *exprs; /* by term, then for the store: the offset or value that indices go into */
    int expr_count;
    bool *is_inner; /* by term: whether the reduction repeats it */
    bool reduces;   /* as a rule, not only in a fallback */
    int lanes;
} tg_chooser;

static inline tg_dim loop_extent(const tg_chooser *c, const tg_loop *loop)
{
    return tg_loop_extent(c->ir, c->formula, loop);
}

/* Along a loop that selects, each copy has other terms, so as a rule a term stands once. */
static inline int copies_along(const tg_nest *nest, tg_axis_set axes, bool selected_too)
{
    int copies = 1;
    TG_EACH (loop, *nest)
        if (loop->copies > 1 && tg_loop_axes(loop) & axes)
            copies *= loop->copies / (selected_too || !loop->period ? 1 : loop->period);
    return copies;
}

static inline double trips(const tg_chooser *c, const tg_loop *loop)
{
    return ceil(tg_likely_length(c->ir, loop_extent(c, loop)) / tg_loop_step(loop));
}

/* Of the loops from `level` in. `strides` is by expression, and NULL if no loop has lanes. */
double tg_nest_cycles(const tg_chooser *c, tg_nest *nest, const int64_t *strides, int level);

bool tg_tile_fits(const tg_chooser *c, const tg_nest *nest);

#endif
