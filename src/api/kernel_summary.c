#include "api/kernel_summary.h"

#include "ir/build.h"
#include "ir/walk.h"
#include "support/text.h"

static tg_dim element_count(tg_ir *ir, const tg_node *node)
{
    return tg_expr_product(ir, &node->type->shape);
}

static tg_dim flops_of(tg_ir *ir, const tg_node *node)
{
    if (node->op == TG_OP_DOT) {
        tg_shape summed = tg_ints_pick(&node->in[0]->type->shape, &node->attrs->dot.lhs_contract);
        tg_dim products = tg_expr_mul(ir, element_count(ir, node), tg_expr_product(ir, &summed));
        return tg_expr_mul(ir, products, 2);
    }
    if (node->op == TG_OP_REDUCE || tg_op_is(node->op, TG_ELEMENTWISE))
        return element_count(ir, node->in[0]);
    return 0;
}

static const char *list_operations(tg_ir *ir, const tg_order *order)
{
    int counts[TG_OP_COUNT] = {0};
    TG_EACH (node, *order)
        counts[(*node)->op] += !tg_op_is((*node)->op, TG_LEAF | TG_VIEW);
    counts[TG_OP_BUFFER] = 0;

    tg_text text = {&ir->arena};
    TG_EACH (node, *order) {
        int *count = &counts[(*node)->op];
        if (*count)
            tg_text_add(&text, "%s%s", text.length ? " " : "", tg_op_text((*node)->op));
        if (*count > 1)
            tg_text_add(&text, "*%d", *count);
        *count = 0;
    }
    return text.length ? text.bytes : "copy";
}

/* Lists the types of `nodes`, and gives their bytes. */
static tg_dim list_types(tg_ir *ir, tg_text *text, tg_nodes nodes)
{
    tg_dim bytes = 0;
    TG_EACH (node, nodes) {
        tg_text_add(text, "%s%s", node == nodes.at ? "" : ", ", tg_type_text(ir, (*node)->type));
        bytes = tg_expr_add(ir, bytes, tg_type_bytes(ir, (*node)->type));
    }
    return bytes;
}

tg_kernel_summary tg_summarize_step(tg_ir *ir, const tg_node *step)
{
    tg_kernel_summary summary = {tg_op_text(step->op)};
    if (step->op == TG_OP_KERNEL) {
        tg_order order = tg_order_of(ir, step->attrs->call.body->results);
        summary.operations = list_operations(ir, &order);
        TG_EACH (node, order)
            summary.flops = tg_expr_add(ir, summary.flops, flops_of(ir, *node));
    }

    tg_text types = {&ir->arena};
    tg_dim read = list_types(ir, &types, (tg_nodes){(const tg_node **)step->in, step->in_count});
    tg_text_add(&types, "%s-> ", types.length ? " " : "");
    summary.bytes = tg_expr_add(ir, read, list_types(ir, &types, tg_ir_results(ir, step)));
    summary.types = types.bytes;
    return summary;
}
