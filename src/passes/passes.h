/* The passes over the tensor graph. Each returns a region that computes the same results. */
#ifndef TG_PASSES_PASSES_H
#define TG_PASSES_PASSES_H

#include "ir/graph.h"
#include "ir/target.h"
#include "passes/folding.h"

typedef const tg_region *tg_graph_pass(tg_ir *ir, const tg_target *target, const tg_region *body);

/* Finds attention, norms, softmax, GELU and SiLU where they are spelled out in smaller ops. */
tg_graph_pass tg_raise_modules;

/* Leaves only primitives: no module op, kernel or buffer. */
tg_graph_pass tg_lower_modules;

/* Spells arithmetic on complex numbers on their parts. What remains of them is moved, taken
 * apart, put together, or added and multiplied straight from memory. */
tg_graph_pass tg_lower_complex;

/* Makes every op that accumulates f16 or bf16 do so in f32. */
tg_graph_pass tg_widen_halves;

/* Moves the constants that a branch or loop captures into its regions. */
tg_graph_pass tg_sink_constants;

/* Moves out of each loop the buffers that only rearrange what it captures. */
tg_graph_pass tg_hoist_packing;

/* Applies identities. */
tg_graph_pass tg_simplify;

/* Turns each convolution into a contraction over windows, and gives each contraction operands
 * that lie in memory as its tiles read them. */
tg_graph_pass tg_assign_layouts;

/* Widens 8- and 16-bit weights after they are packed, not before, so that they stay small. */
tg_graph_pass tg_keep_narrow_weights;

/* Evaluates what depends on constants alone, unless that would only spread them out. A buffer of
 * constants always becomes one. `folding` may be NULL. */
const tg_region *tg_fold_constants(tg_ir *ir, const tg_folding *folding, const tg_region *body);

/* Chooses the values that are kept in memory, and the order of their axes there. Everything
 * else is computed where it is used. */
tg_graph_pass tg_place_buffers;

/* Gathers buffers that can be computed a tile at a time into kernels. Leaves only parameters,
 * constants, kernels, opaque ops and their results; each output is a result of its own. */
tg_graph_pass tg_fuse;

#endif
