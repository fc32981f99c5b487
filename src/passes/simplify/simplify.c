#include "passes/passes.h"

#include "ir/walk.h"
#include "passes/simplify/rules.h"

#include <string.h>

/* op(constants) -> constant, where all are tiny. Other rules then see plain numbers. */
static const tg_node *fold_tiny(tg_simplifier *s, const tg_node *node)
{
    enum { TINY = 64 };
    const tg_constness *facts = tg_constness_of(&s->constants, node);
    if (!facts->is_constant || facts->peak > TINY || node->op == TG_OP_IOTA ||
        node->op == TG_OP_BROADCAST)
        return NULL;
    return tg_known_value(s, node);
}

/* constant([c, c, ...]) -> broadcast(c) */
static const tg_node *shrink_uniform(tg_simplifier *s, const tg_node *node)
{
    const tg_blob *data = node->attrs->constant.data;
    size_t size = tg_dtype_size(node->type->dtype);
    if (memcmp(data->bytes, (const char *)data->bytes + size, data->size - size) != 0)
        return NULL;
    const tg_type *type = tg_ir_type(s->ir, node->type->dtype, &TG_SCALAR_SHAPE);
    const tg_node *scalar = tg_ir_constant(s->ir, type, &(tg_blob){data->bytes, size});
    return tg_ir_broadcast(s->ir, scalar, node->type->shape, TG_NO_INTS);
}

enum { MOST_RULES = 4 };

static tg_rule *const rules_by_op[TG_OP_COUNT][MOST_RULES] = {
    [TG_OP_CONSTANT] = {shrink_uniform},
    [TG_OP_ADD] = {tg_drop_neutral_operand},
    [TG_OP_SUB] = {tg_drop_neutral_operand},
    [TG_OP_MUL] = {tg_drop_neutral_operand},
    [TG_OP_DIV] = {tg_drop_neutral_operand, tg_divide_by_power_of_two},
    [TG_OP_POW] = {tg_expand_power},
    [TG_OP_AND] = {tg_drop_neutral_operand},
    [TG_OP_OR] = {tg_drop_neutral_operand},
    [TG_OP_LT] = {tg_compare_iota},
    [TG_OP_SELECT] = {tg_decide_select},
    [TG_OP_CAST] = {tg_drop_idle_cast, tg_skip_widening},
    [TG_OP_BITCAST] = {tg_drop_idle_cast},
    [TG_OP_NOT] = {tg_cancel_involution},
    [TG_OP_NEG] = {tg_cancel_involution},
    [TG_OP_BROADCAST] = {tg_merge_broadcasts, tg_squeeze_broadcast},
    [TG_OP_RESHAPE] = {tg_merge_reshapes, tg_view_uniform, tg_reshape_broadcast},
    [TG_OP_REFINE] = {tg_view_uniform},
    [TG_OP_TRANSPOSE] = {tg_merge_transposes, tg_transpose_broadcast},
    [TG_OP_SLICE] = {tg_merge_slices, tg_slice_broadcast, tg_slice_concat},
    [TG_OP_WINDOW] = {tg_view_uniform},
    [TG_OP_PAD] = {tg_pad_nothing, tg_merge_pads},
    [TG_OP_CONCAT] = {tg_drop_empty_parts},
    [TG_OP_GATHER] = {tg_gather_as_slice},
    [TG_OP_SCATTER] = {tg_scatter_nothing, tg_scatter_whole_rows, tg_scatter_from_end},
    [TG_OP_ARGSORT] = {tg_select_by_reducing, tg_select_in_segments},
    [TG_OP_REDUCE] = {tg_reduce_trivially},
    [TG_OP_DOT] = {tg_contract_nothing, tg_scale_afterwards},
    [TG_OP_CONV] = {tg_contract_nothing, tg_scale_afterwards},
};

static const tg_node *apply_rules_of_op(tg_simplifier *s, const tg_node *node);

/* Folding goes last, since it hides the structure that the others look for. */
static tg_rule *const rules_for_all[MOST_RULES] = {tg_drop_idle_view, tg_compute_before_broadcast,
                                                   apply_rules_of_op, fold_tiny};

static const tg_node *first_change(tg_simplifier *s, tg_rule *const *rules, const tg_node *node)
{
    for (int i = 0; i < MOST_RULES && rules[i]; i++) {
        const tg_node *replacement = rules[i](s, node);
        if (replacement && replacement != node)
            return replacement;
    }
    return NULL;
}

static const tg_node *apply_rules_of_op(tg_simplifier *s, const tg_node *node)
{
    return first_change(s, rules_by_op[node->op], node);
}

const tg_node *tg_simplified(tg_simplifier *s, const tg_node *node)
{
    while (node->type) {
        /* So only those rules have to think of empty results whose ops can still find bad data. */
        if (tg_is_empty(node) && !tg_op_is(node->op, TG_OVERWRITES))
            return tg_ir_filled(s->ir, node->type, 0);
        const tg_node *next = first_change(s, rules_for_all, node);
        if (!next)
            break;
        node = next;
    }
    return node;
}

static const tg_node *simplify_node(void *simplifier, const tg_node *original,
                                    const tg_node *rebuilt)
{
    (void)original;
    return tg_simplified(simplifier, rebuilt);
}

const tg_region *tg_simplify(tg_ir *ir, const tg_target *target, const tg_region *body)
{
    (void)target;
    return tg_rewrite(ir, body, simplify_node, &(tg_simplifier){ir, {ir}});
}
