/* Puts the kernels of a fused region in order, and gives every tensor a place in memory.
 *
 * A run that fails leaves its states as they were. The plan has a commit, after which no step can
 * fail. A step before it writes to a state only if the undo steps of its stage put that back. */
#ifndef TG_PASSES_PLAN_PLAN_H
#define TG_PASSES_PLAN_PLAN_H

#include "ir/module.h"
#include "passes/schedule/faults.h"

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
    tg_step_role role;
} tg_step;

typedef TG_VEC(tg_step) tg_steps;

/* Each computed length ends a stage, since only then are the sizes in the next one known. */
typedef struct {
    int end_step;
    tg_dim workspace_bytes; /* a multiple of TG_ALIGNMENT */
    tg_steps undo;          /* to run if this stage or a later one fails, the latest stage first */
} tg_plan_stage;

enum { TG_NO_COMMIT = -1 }; /* nothing can fail, or no state is written */

struct tg_plan {
    tg_steps steps;
    int commit_step;                   /* the first after the commit, which is in the last stage */
    TG_VEC(tg_plan_stage) stages;      /* just one in a nested region */
    TG_VEC(const tg_blob *) constants; /* of nested regions too, whose own lists are empty */
    bool *in_place;                    /* by result: it ends in the buffer of its parameter */
};

/* Each of `states` is left in the buffer of its input, and that of its output is not used. */
tg_plan tg_plan_memory(tg_ir *ir, const tg_region *fused, tg_states states);

#endif
