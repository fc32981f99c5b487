/* A whole program: a region with names for its inputs and outputs. */
#ifndef TG_IR_MODULE_H
#define TG_IR_MODULE_H

#include "ir/graph.h"

/* A condition on symbolic dimensions that could not be proven, so each run checks it. */
typedef struct {
    tg_dim at_least_zero;
    const char *message; /* names the operation that needs it */
} tg_requirement;

typedef TG_VEC(const char *) tg_names;

typedef struct {
    const tg_region *body;
    tg_names input_names, output_names;
    TG_VEC(tg_dim) symbols; /* every symbolic dimension, in the order that runs pass them */
    TG_VEC(tg_requirement) requirements;
} tg_module;

/* Collects the symbols and requirements of `body`, before any pass can drop their source. */
tg_module tg_module_of(tg_ir *ir, const tg_region *body, tg_names inputs, tg_names outputs);

#endif
