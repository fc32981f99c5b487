/* The gradient of each op. Throughout, `g` is the cotangent of the node's result. */
#ifndef TG_PASSES_AUTODIFF_RULES_H
#define TG_PASSES_AUTODIFF_RULES_H

#include "passes/autodiff/autodiff.h"
#include "passes/lower/lower.h"

/* The cotangent of operand `index`, or NULL for zero. On complex numbers it is written as for real
 * ones; the caller conjugates. */
typedef const tg_node *tg_adjoint(tg_ir *ir, const tg_node *node, const tg_node *g, int index);

/* The same for all operands at once. A tuple has a cotangent, or NULL, for each result. */
typedef struct {
    const tg_node *node;
    const tg_node *const *cotangents;
    const bool *wanted; /* by operand */
    const tg_node **pulled;
} tg_pulling;

typedef void tg_joint_adjoint(tg_ir *ir, const tg_pulling *pulling);

/* Other nodes that compute the same and are differentiated in its place, or NULL for none. */
typedef const tg_node *tg_stand_in(tg_ir *ir, const tg_node *node);

/* With none of these, the op has no gradient. */
typedef struct {
    tg_adjoint *adjoint;
    tg_stand_in *stand_in; /* tried first */
    tg_joint_adjoint *joint;
} tg_gradient_rule;

#define TG_OP(id, text, inputs, traits, dtypes, attributes, type_rule, gradient) \
    extern const tg_gradient_rule tg_gradient_of_##gradient;
#include "ir/ops.def"

/* For each output, whether it can change with an input that is `wanted`. */
const bool *tg_active_outputs(tg_ir *ir, tg_nodes outputs, tg_nodes inputs, const bool *wanted);

/* Zeros are chosen, not multiplied in, so that no infinity on the other side becomes NaN. */
static inline const tg_node *only_where(tg_ir *ir, const tg_node *condition, const tg_node *x)
{
    return tg_ir_select(ir, condition, x, number(ir, x, 0));
}

static inline const tg_node *except_where(tg_ir *ir, const tg_node *condition, const tg_node *x)
{
    return tg_ir_select(ir, condition, number(ir, x, 0), x);
}

static inline const tg_node *is_zero(tg_ir *ir, const tg_node *x)
{
    return equal(ir, x, number(ir, x, 0));
}

static inline const tg_node *summed(tg_ir *ir, const tg_node *x, tg_axes axes)
{
    if (!axes.count)
        return x;
    const tg_node *wide = tg_ir_widened(ir, x);
    return tg_ir_cast(ir, tg_ir_reduce(ir, TG_OP_ADD, wide, axes), x->type->dtype);
}

#endif
