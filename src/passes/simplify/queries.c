/* What rules ask of the graph. */
#include "passes/simplify/rules.h"

const tg_node *tg_known_value(tg_simplifier *s, const tg_node *node)
{
    /* Values that share a long history would each evaluate it again. */
    enum { DEEPEST = 32, MOST_ELEMENTS = 1 << 16 };
    if (node->op == TG_OP_CONSTANT)
        return node;
    const tg_constness *facts = tg_constness_of(&s->constants, node);
    if (!facts->is_constant || facts->depth > DEEPEST || facts->peak > MOST_ELEMENTS)
        return NULL;
    return tg_evaluate_constants(s->ir, (tg_nodes){&node, 1}).at[0];
}

tg_spread tg_spread_of(tg_simplifier *s, const tg_node *node)
{
    if (node->op == TG_OP_BROADCAST)
        return (tg_spread){node->in[0], node->attrs->broadcast.axes};
    tg_axes axes = tg_long_axes(node);
    if (axes.count == tg_node_rank(node))
        return (tg_spread){node, axes};
    const tg_node *squeezed = tg_ir_reshape(s->ir, node, tg_ints_pick(&node->type->shape, &axes));
    return (tg_spread){tg_simplified(s, squeezed), axes};
}

bool tg_is_empty(const tg_node *node)
{
    return tg_ints_find(&node->type->shape, 0) >= 0;
}
