#include "api/kernel_summary.h"

#include "ir/build.h"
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

const char *tg_list_operations(tg_ir *ir, const tg_order *order)
{
    int counts[TG_OP_COUNT] = {};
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

static const tg_node *skip_fallback(void *data, const tg_node *original, const tg_node *rebuilt)
{
    (void)data;
    return original->op == TG_OP_FALLBACK ? rebuilt->in[2] : rebuilt;
}

const tg_region *tg_usual_work(tg_ir *ir, const tg_node *kernel)
{
    return tg_rewrite(ir, kernel->attrs->call.body, skip_fallback, NULL);
}

static void add_type(tg_ir *ir, tg_text *text, const tg_node *node)
{
    tg_text_add(text, "%s%s", text->length ? ", " : "", tg_type_text(ir, node->type));
}

/* By position: the elements that are read of each value. A lookup in a table, or a slice of a
 * state, reads a small part of it. */
static tg_dim *elements_read(tg_ir *ir, const tg_order *order, tg_nodes results)
{
    tg_dim *counts = TG_NEW(&ir->arena, tg_dim, order->count);
    TG_EACH (result, results)
        counts[tg_position(order, *result)] = element_count(ir, *result);
    for (int at = order->count - 1; at >= 0; at--) {
        const tg_node *node = order->at[at];
        bool picks = node->op == TG_OP_GATHER || tg_op_is(node->op, TG_VIEW);
        for (int i = 0; i < node->in_count; i++) {
            tg_dim *count = &counts[tg_position(order, node->in[i])];
            tg_dim whole = element_count(ir, node->in[i]);
            bool is_part = picks && !*count &&
                           (node->op == TG_OP_GATHER || tg_expr_at_most(ir, counts[at], whole));
            *count = is_part ? tg_expr_min(ir, counts[at], whole) : whole;
        }
    }
    return counts;
}

static void count_operand(tg_ir *ir, tg_kernel_summary *summary, const tg_node *operand,
                          tg_dim elements)
{
    tg_dim bytes = tg_expr_mul(ir, elements, (int64_t)tg_dtype_size(operand->type->dtype));
    summary->bytes = tg_expr_add(ir, summary->bytes, bytes);
    if (operand->op == TG_OP_CONSTANT)
        summary->weight_bytes = tg_expr_add(ir, summary->weight_bytes, bytes);
}

static void count_kernel(tg_ir *ir, tg_kernel_summary *summary, const tg_node *kernel)
{
    const tg_region *body = tg_usual_work(ir, kernel);
    tg_order order = tg_order_of(ir, body->results);
    const tg_dim *read = elements_read(ir, &order, body->results);
    summary->operations = tg_list_operations(ir, &order);
    for (int at = 0; at < order.count; at++) {
        const tg_node *node = order.at[at];
        tg_dim flops = flops_of(ir, node);
        summary->flops = tg_expr_add(ir, summary->flops, flops);
        if (flops && tg_dtype_size(tg_dtype_part(node->in[0]->type->dtype)) > sizeof(float))
            summary->wide_flops = tg_expr_add(ir, summary->wide_flops, flops);
        if (node->op == TG_OP_PARAM)
            count_operand(ir, summary, kernel->in[node->attrs->param.index], read[at]);
    }
}

tg_kernel_summary tg_summarize_step(tg_ir *ir, const tg_node *step)
{
    tg_kernel_summary summary = {tg_op_text(step->op)};
    if (step->op == TG_OP_KERNEL)
        count_kernel(ir, &summary, step);

    /* An op that works in place touches only a part of its first operand, which is its result. */
    bool is_in_place = tg_op_is(step->op, TG_OVERWRITES);
    tg_text operands = {&ir->arena}, results = {&ir->arena};
    for (int i = 0; i < step->in_count; i++) {
        add_type(ir, &operands, step->in[i]);
        if (step->op != TG_OP_KERNEL && (i || !is_in_place))
            count_operand(ir, &summary, step->in[i], element_count(ir, step->in[i]));
    }
    tg_nodes outputs = tg_ir_results(ir, step);
    TG_EACH (result, outputs) {
        add_type(ir, &results, *result);
        count_operand(ir, &summary, *result,
                      element_count(ir, is_in_place ? step->in[1] : *result));
    }
    summary.types = tg_format(&ir->arena, "%s%s-> %s", tg_text_string(&operands),
                              operands.length ? " " : "", tg_text_string(&results));
    return summary;
}
