/* Layers that are one primitive and perhaps a bias. */
#include "passes/lower/lower.h"

const tg_node *tg_lower_linear(tg_ir *ir, const tg_node *node)
{
    int last = tg_node_rank(node) - 1;
    tg_dot_attrs dot = {.lhs_contract = TG_AXES(last), .rhs_contract = TG_AXES(0)};
    return biased(ir, tg_ir_dot(ir, node->in[0], node->in[1], dot), operand(node, 2), last);
}

const tg_node *tg_lower_embedding(tg_ir *ir, const tg_node *node)
{
    int last = tg_node_rank(node) - 1;
    const tg_node *in[] = {node->in[0], along(ir, node->in[1], node, tg_ints_span(0, last))};
    return tg_ir_node(ir, TG_OP_GATHER, &(tg_gather_attrs){TG_AXES(-1, last)}, in, 2);
}

const tg_node *tg_lower_biased_conv(tg_ir *ir, const tg_node *node)
{
    return biased(ir, tg_ir_node(ir, TG_OP_CONV, node->attrs, node->in, 2), node->in[2], 1);
}
