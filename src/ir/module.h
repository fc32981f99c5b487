/* A whole program: a region with names for its inputs and outputs. */
#ifndef TG_IR_MODULE_H
#define TG_IR_MODULE_H

#include "ir/graph.h"

/* A condition on symbolic dimensions that could not be proven, so each run checks it. */
typedef struct {
    tg_dim at_least_zero;
    const char *message; /* names the operation that needs it */
} tg_requirement;

typedef TG_VEC(tg_requirement) tg_requirements;
typedef TG_VEC(const char *) tg_names;

/* An output that is the next value of an input, and is written to that input's buffer. */
typedef struct {
    int input, output;
} tg_state;

typedef TG_VEC(tg_state) tg_states;

typedef struct {
    const tg_region *body;
    tg_names input_names, output_names;
    TG_VEC(tg_dim) symbols; /* every symbolic dimension, as runs pass them; computed ones last */
    tg_requirements requirements;
    tg_states states;
} tg_module;

/* Fails unless the two types are equal, and neither side is paired already. */
void tg_add_state(tg_ir *ir, tg_states *states, tg_state state, const tg_type *input,
                  const tg_type *output);

int tg_state_of_output(const tg_module *module, int output); /* its input, or -1 */
int tg_symbol_number(const tg_module *module, tg_dim symbol);

/* The `length` nodes that end the results. */
tg_nodes tg_lengths_of(const tg_region *body);

int tg_given_symbol_count(const tg_module *module); /* of those that are not computed */

/* The results with those moved to the front: the order in which they can be computed. */
tg_nodes tg_lengths_first(tg_ir *ir, const tg_region *body);

/* How many of the lengths a run must have computed to know `value`. */
int tg_lengths_needed(const tg_ir *ir, const tg_region *body, tg_dim value);

/* Collects the symbols and requirements of `body`, before any pass can drop their source. */
tg_module tg_module_of(tg_ir *ir, const tg_region *body, tg_names inputs, tg_names outputs);

/* A module that is being put together: `tg_module_builder builder = {ir}` is empty. */
typedef struct {
    tg_ir *ir;
    tg_module module;
    tg_map symbols_by_name, scanned_dims, conditions, scanned_regions;
    int length_count; /* of the `length` nodes in those */
} tg_module_builder;

/* Adds the symbols in `value` that are new. Fails if one name has two ranges. */
void tg_module_add_symbols(tg_module_builder *builder, tg_dim value);

/* Adds a requirement, unless it is proven or known. Fails with `message` if it cannot hold. */
void tg_module_require(tg_module_builder *builder, tg_dim at_least_zero, const char *message);

/* tg_module_of, after what the builder already holds. */
tg_module tg_module_finish(tg_module_builder *builder, const tg_region *body, tg_names inputs,
                           tg_names outputs);

#endif
