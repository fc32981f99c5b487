/* The rules of the simplify pass, and what they may ask of the graph. */
#ifndef TG_PASSES_SIMPLIFY_RULES_H
#define TG_PASSES_SIMPLIFY_RULES_H

#include "ir/build.h"
#include "passes/constants.h"

typedef struct {
    tg_ir *ir;
    tg_constants constants;
} tg_simplifier;

/* Gives a replacement of the same type, or NULL or the node itself if it does not apply. The
 * operands are simplified already. The replacement will be, but not any new node beneath it. */
typedef const tg_node *tg_rule(tg_simplifier *s, const tg_node *node);

tg_rule tg_simplified;

/* views.c */
tg_rule tg_drop_idle_view, tg_view_uniform, tg_merge_transposes, tg_merge_reshapes, tg_merge_slices,
    tg_merge_broadcasts, tg_merge_pads, tg_squeeze_broadcast, tg_transpose_broadcast,
    tg_reshape_broadcast, tg_slice_broadcast, tg_slice_concat, tg_pad_nothing, tg_drop_empty_parts;

/* arithmetic.c */
tg_rule tg_compute_before_broadcast, tg_drop_neutral_operand, tg_divide_by_power_of_two,
    tg_expand_power, tg_cancel_involution, tg_drop_idle_cast, tg_skip_widening, tg_decide_select,
    tg_compare_iota, tg_reduce_trivially, tg_contract_nothing;

/* gather.c */
tg_rule tg_gather_as_slice;

/* argsort.c */
tg_rule tg_select_by_reducing, tg_select_in_segments;

/* scatter.c */
tg_rule tg_scatter_nothing, tg_scatter_whole_rows, tg_scatter_from_end;

/* weights.c */
tg_rule tg_scale_afterwards;

/* False if the scale that `op` applies to each term is known to be so extreme that it would give
 * other infinities and NaNs on their sum. */
bool tg_scale_may_follow_sum(tg_simplifier *s, tg_op op, const tg_node *scale);

/* The node as a constant node, if it depends on constants alone and is quick to evaluate. */
const tg_node *tg_known_value(tg_simplifier *s, const tg_node *node);

/* A value as broadcast(source, axes), where no axis of the source has length 1. */
typedef struct {
    const tg_node *source;
    tg_axes axes;
} tg_spread;

tg_spread tg_spread_of(tg_simplifier *s, const tg_node *node);

bool tg_is_empty(const tg_node *node);

#endif
