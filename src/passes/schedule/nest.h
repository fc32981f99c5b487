/* The loops that compute a formula, and the tile of elements that one trip holds in registers.
 * Maps, reductions, windows and contractions differ only in the tile that suits them. */
#ifndef TG_PASSES_SCHEDULE_NEST_H
#define TG_PASSES_SCHEDULE_NEST_H

#include "ir/target.h"
#include "passes/schedule/formula.h"

enum { TG_MAX_LOOPS = 2 * TG_MAX_RANK, TG_MAX_COPIES = 16 };

/* Loads up to this many elements apart are wide loads and shuffles; others go lane by lane. */
enum { TG_SHUFFLED_STRIDE = 4 };

/* Runs over neighbouring axes of the formula as if they were one. */
typedef struct {
    tg_axes axes;
    int copies; /* of the body in a tile */
    int lanes;  /* above 1 in at most one loop */
    int period; /* if not 0, this many copies in a row each compute another part of a concat */
} tg_loop;

typedef struct {
    tg_loop *at; /* those over the buffer's axes, then those of the reduction */
    int count;
    int outer_count;
    int vector; /* the loop that has lanes, or -1 */
    int rows;   /* the outer loop whose copies share the vector loop's loads, or -1 */
    double cycles_per_element;
    double time; /* by which nests are compared */
} tg_nest;

tg_nest tg_choose_nest(tg_ir *ir, const tg_target *target, const tg_formula *formula);

tg_shape tg_loop_shape(const tg_formula *formula, const tg_loop *loop);
tg_dim tg_loop_extent(tg_ir *ir, const tg_formula *formula, const tg_loop *loop);
tg_axis_set tg_loop_axes(const tg_loop *loop);

/* A contraction's tile of fewer rows would wait for its accumulators, and be no quicker. */
enum { TG_LOWEST_TILE = 4 };

/* Whether a box may lower the tiles of this loop so that they all come out about equal. */
static inline bool tg_evens_rows(const tg_nest *nest, const tg_formula *formula,
                                 const tg_loop *loop)
{
    return nest->rows >= 0 && loop == &nest->at[nest->rows] && loop->copies > TG_LOWEST_TILE &&
           formula->reduction && formula->reduction->in_count == 2;
}

static inline int tg_loop_step(const tg_loop *loop)
{
    return loop->copies * loop->lanes;
}

#endif
