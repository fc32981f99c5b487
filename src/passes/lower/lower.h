/* The lowering of each module op. */
#ifndef TG_PASSES_LOWER_LOWER_H
#define TG_PASSES_LOWER_LOWER_H

#include "ir/formulas.h"

/* Spells a module op in primitives. The result may spell its lengths otherwise. */
typedef const tg_node *tg_lowering(tg_ir *ir, const tg_node *node);

tg_lowering tg_lower_module; /* any of those below, on any dtype, to the node's own type */

#define TG_MODULE_OP(id, name, ...) tg_lowering tg_lower_##name;
#include "ir/ops.def"

/* For gradients: the same values, in a form that is cheaper or safer to differentiate. */
tg_lowering tg_attention_below_fixed_peak, tg_max_pool_by_selection, tg_group_norm_by_rows;

/* A layer or RMS norm before its scale and bias, and what each row was multiplied by. */
typedef struct {
    const tg_node *normal, *factor;
} tg_normalized;

tg_normalized tg_normalize_rows(tg_ir *ir, const tg_node *norm);

#endif
