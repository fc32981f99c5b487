/* Puts the kernels of a fused region in order, and gives every tensor a place in memory. */
#ifndef TG_PASSES_PLAN_PLAN_H
#define TG_PASSES_PLAN_PLAN_H

#include "ir/module.h"

typedef enum {
    TG_PLACE_ARGUMENT,  /* the caller's buffer number `at`: the inputs, then the outputs */
    TG_PLACE_CONSTANT,  /* the plan's constant number `at` */
    TG_PLACE_WORKSPACE, /* `at` bytes into the workspace of `stage`, a multiple of TG_ALIGNMENT */
} tg_place_kind;

typedef struct {
    tg_place_kind kind;
    tg_dim at;
    int stage;
} tg_place;

typedef struct tg_plan tg_plan;

typedef struct {
    const tg_node *node; /* a kernel or an opaque op */

    /* Its operands, then its results. A result that overwrites an operand already holds it. A
     * branch or loop goes on with the workspace of its regions, then with a second buffer for each
     * carried value that its body does not update in place. */
    TG_VEC(tg_place) tensors;
    const tg_plan *regions[2]; /* in the order of the attributes */
} tg_step;

/* Each computed length ends a stage, since only then are the sizes in the next one known. */
typedef struct {
    int end_step;
    tg_dim workspace_bytes; /* a multiple of TG_ALIGNMENT */
} tg_plan_stage;

struct tg_plan {
    TG_VEC(tg_step) steps;
    TG_VEC(tg_plan_stage) stages;      /* just one in a nested region */
    TG_VEC(const tg_blob *) constants; /* of nested regions too, whose own lists are empty */
    bool *in_place;                    /* by result: it ends in the buffer of its parameter */
};

/* Each of `states` is left in the buffer of its input, and that of its output is not used. */
tg_plan tg_plan_memory(tg_ir *ir, const tg_region *fused, tg_states states);

#endif
