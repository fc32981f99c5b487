/* f16 and bf16 are only for storage: sums run in f32, and weights widen as they are loaded. */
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
        in[i] = tg_ir_cast(ir, node->in[i], tg_working_dtype(node->in[i]->type->dtype));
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

static bool moves_first_operand(const tg_node *node)
{
    return (tg_op_is(node->op, TG_VIEW) && node->op != TG_OP_CONCAT) || node->op == TG_OP_BUFFER;
}

bool tg_widens_weights(const tg_node *node)
{
    enum { SMALL_BYTES = 4096, MOST_VIEWS = 32 };
    if (node->op != TG_OP_CAST || node->type->dtype != TG_F32 || !is_half(node->in[0]))
        return false;
    node = node->in[0];
    for (int views = 0; views < MOST_VIEWS && moves_first_operand(node); views++)
        node = node->in[0];
    return node->op == TG_OP_CONSTANT && node->attrs->constant.data->size > SMALL_BYTES;
}

/* move(widen(weights)) -> widen(move(weights)) */
static const tg_node *widen_last(void *ir, const tg_node *original, const tg_node *node)
{
    (void)original;
    if (!moves_first_operand(node) || !tg_widens_weights(node->in[0]))
        return node;
    const tg_node *in[] = {node->in[0]->in[0], NULL};
    if (node->op == TG_OP_PAD) {
        if (node->in[1] != tg_ir_scalar(ir, TG_F32, 0))
            return node;
        in[1] = tg_ir_scalar(ir, in[0]->type->dtype, 0);
    }
    return tg_ir_cast(ir, tg_ir_with_inputs(ir, node, in), TG_F32);
}

const tg_region *tg_keep_half_weights(tg_ir *ir, const tg_target *target, const tg_region *body)
{
    (void)target;
    return tg_rewrite(ir, body, widen_last, ir);
}
