/* The rewrites of the layout pass. */
#ifndef TG_PASSES_LAYOUT_LAYOUT_H
#define TG_PASSES_LAYOUT_LAYOUT_H

#include "ir/build.h"
#include "ir/target.h"

typedef struct {
    tg_ir *ir;
    const tg_target *target;
    tg_map constants; /* the nodes that depend on no parameter or symbol */
} tg_layout;

bool tg_is_known(const tg_layout *layout, const tg_node *node);

/* Whether a view repeats elements, so that a copy would hold each many times. */
bool tg_is_unfolded(const tg_node *x);

/* A product whose operand for the lanes is packed in panels, if that is worth a copy. */
const tg_node *tg_packed_dot(const tg_layout *layout, const tg_node *lhs, const tg_node *rhs,
                             const tg_dot_attrs *dot, bool rhs_is_known);

/* A dot of two quantized operands, on integers; else NULL. */
const tg_node *tg_integer_dot(const tg_layout *layout, const tg_node *product, bool rhs_is_known);

const tg_node *tg_reduce_in_parts(tg_ir *ir, const tg_node *reduce);
const tg_node *tg_dot_in_slabs(const tg_layout *layout, const tg_node *node);
const tg_node *tg_conv_over_windows(const tg_layout *layout, const tg_node *conv);

/* A dot that is the gradient of a convolution's weights, with fewer products; else NULL. */
const tg_node *tg_quick_weight_gradient(const tg_layout *layout, const tg_node *dot);

#endif
