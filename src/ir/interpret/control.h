/* Branches and loops in the interpreter. */
#ifndef TG_IR_INTERPRET_CONTROL_H
#define TG_IR_INTERPRET_CONTROL_H

#include "ir/graph.h"
#include "ir/interpret/array.h"

/* Gives the results of a region, which last as long as `arena`. */
typedef struct {
    tg_array *(*evaluate)(void *data, tg_arena *arena, const tg_region *region,
                          const tg_array *arguments);
    void *data;
} tg_region_evaluator;

/* Fills `out`, whose dtypes and shapes are those of the results. */
void tg_compute_control(tg_arena *arena, const tg_node *node, const tg_array *out,
                        const tg_array *in, int64_t steps, tg_region_evaluator regions);

#endif
