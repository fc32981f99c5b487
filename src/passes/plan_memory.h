/* Puts the kernels of a fused region in order, and gives every tensor a place in memory. */
#ifndef TG_PASSES_PLAN_MEMORY_H
#define TG_PASSES_PLAN_MEMORY_H

#include "ir/graph.h"

typedef enum {
    TG_PLACE_ARGUMENT,  /* the caller's buffer number `at`: the inputs, then the outputs */
    TG_PLACE_CONSTANT,  /* the plan's constant number `at` */
    TG_PLACE_WORKSPACE, /* `at` bytes into the workspace, a multiple of TG_ALIGNMENT */
} tg_place_kind;

typedef struct {
    tg_place_kind kind;
    tg_dim at;
} tg_place;

typedef struct {
    const tg_region *kernel;
    TG_VEC(tg_place) tensors; /* its operands, then its results */
} tg_step;

typedef struct {
    TG_VEC(tg_step) steps;
    TG_VEC(const tg_blob *) constants;
    tg_dim workspace_bytes; /* a multiple of TG_ALIGNMENT */
} tg_plan;

tg_plan tg_plan_memory(tg_ir *ir, const tg_region *fused);

#endif
