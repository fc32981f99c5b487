/* The reference interpreter: the oracle of every pass and kernel, and the constant folder.
 *
 * It knows the primitives, kernels and buffers, so lower module ops first. Each op rounds its
 * result once, from arithmetic in double or in 64-bit integers. Bad data fails with TG_ERR_RANGE.
 */
#ifndef TG_IR_INTERPRET_H
#define TG_IR_INTERPRET_H

#include "ir/module.h"

/* What parameters and symbols stand for. Zeroed, it serves for a graph that has neither. */
typedef struct {
    tg_blob *const *arguments; /* dense, by the index of the parameter */
    const tg_dim *symbols;
    const int64_t *symbol_values;
    int symbol_count;
} tg_bindings;

/* One dense blob for each root. Values on the way are freed after their last use. The list and a
 * reference to each blob belong to `owner`. A blob may be that of a constant, of an argument or of
 * another root, so do not write to it. The bindings must meet the requirements of the graph. */
tg_blob **tg_evaluate(tg_ir *ir, tg_arena *owner, tg_nodes roots, tg_bindings bindings);

/* The same where all lengths are plain numbers. Fails with TG_ERR_UNSUPPORTED rather than take more
 * steps than tg_allowed_steps gives for the elements of the arguments and constants. */
tg_blob **tg_evaluate_briefly(tg_ir *ir, tg_arena *owner, tg_nodes roots,
                              tg_blob *const *arguments);

/* The elements of a node whose lengths are plain numbers, or for a contraction its products. */
double tg_interpreter_steps(const tg_node *node);

/* tg_evaluate for the outputs of a module, given a value for each of its given symbols. Fails
 * with TG_ERR_SHAPE if those values break a requirement or an input has another size. */
tg_blob **tg_interpret(tg_ir *ir, tg_arena *owner, const tg_module *module, tg_blob *const *inputs,
                       const int64_t *symbol_values);

#endif
