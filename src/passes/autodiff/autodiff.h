/* Differentiation, as a transform from nodes to nodes.
 *
 * Only reverse mode has rules. What they build is ordinary IR, so it fuses and can be
 * differentiated again. It is also linear in the cotangents, so pulling back through it gives
 * forward mode. */
#ifndef TG_PASSES_AUTODIFF_AUTODIFF_H
#define TG_PASSES_AUTODIFF_AUTODIFF_H

#include "ir/graph.h"

/* The vector-Jacobian product of `outputs`, as functions of `inputs`, behind which it does not
 * look. An output whose cotangent is NULL is left out. Gives a cotangent for each input, which is
 * NULL if it is not `wanted` or is zero whatever the data. Complex numbers follow PyTorch's
 * convention. Fails with the name of an op that lies on the way and has no gradient. */
const tg_node **tg_pull_back(tg_ir *ir, tg_nodes outputs, const tg_node *const *cotangents,
                             tg_nodes inputs, const bool *wanted);

/* Whether values of this type can have a gradient. */
static inline bool tg_is_differentiable(const tg_type *type)
{
    return tg_dtype_is(type->dtype, TG_INEXACT);
}

#endif
