/* f16 and bf16 are only for storage: sums run in f32. */
#include "passes/halves.h"

#include "ir/build.h"
#include "ir/walk.h"
#include "passes/passes.h"

static bool is_half(const tg_node *node)
{
    return node->type && tg_working_dtype(node->type->dtype) != node->type->dtype;
}

const tg_node *tg_on_widened_operands(tg_ir *ir, const tg_node *node)
{
    const tg_node **in = TG_NEW(&ir->arena, const tg_node *, node->in_count);
    for (int i = 0; i < node->in_count; i++)
        in[i] = tg_ir_widened(ir, node->in[i]);
    return tg_ir_with_inputs(ir, node, in);
}

static bool accumulates(const tg_node *node)
{
    if (node->op == TG_OP_SCATTER)
        return node->attrs->scatter.mode != TG_SCATTER_REPLACE;
    return node->op == TG_OP_REDUCE || node->op == TG_OP_DOT || node->op == TG_OP_CONV ||
           node->op == TG_OP_CUMULATIVE;
}

static const tg_node *widen(void *ir, const tg_node *original, const tg_node *node)
{
    (void)original;
    if (!is_half(node) || !accumulates(node))
        return node;
    return tg_ir_cast(ir, tg_on_widened_operands(ir, node), node->type->dtype);
}

const tg_region *tg_widen_halves(tg_ir *ir, const tg_target *target, const tg_region *body)
{
    (void)target;
    return tg_rewrite(ir, body, widen, ir);
}
