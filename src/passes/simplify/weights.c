/* The scale of quantized weights, moved behind their sum. No scale or shift moves the other way:
 * weights of ones divided by 9 no longer count exactly, and (x + c) - c is how programs round. */
#include "passes/simplify/rules.h"

#include "ir/element.h"
#include "passes/narrow_weights.h"

#include <float.h>
#include <math.h>

/* Beyond this, a scale could overflow or vanish on one side of the sum and not on the other. */
static const double EXTREME_SCALE = 0x1p30;

/* For each axis of a product, that of its operand `weights`, or -1. */
static tg_axes weight_axes_of(const tg_node *product, int weights)
{
    if (product->op == TG_OP_CONV) {
        tg_axes axes = tg_ints_filled(tg_node_rank(product), -1);
        axes.at[1] = 0;
        return axes;
    }
    const tg_dot_attrs *dot = &product->attrs->dot;
    const tg_axes *batch = weights ? &dot->rhs_batch : &dot->lhs_batch;
    const tg_axes *contract = weights ? &dot->rhs_contract : &dot->lhs_contract;
    tg_axes own = tg_axes_free(batch, contract, tg_node_rank(product->in[weights]));
    tg_axes other = tg_ints_filled(tg_node_rank(product) - batch->count - own.count, -1);
    tg_axes free_axes = weights ? tg_ints_join(&other, &own) : tg_ints_join(&own, &other);
    return tg_ints_join(batch, &free_axes);
}

static bool is_constant(tg_simplifier *s, const tg_node *node)
{
    return tg_constness_of(&s->constants, node)->is_constant;
}

bool tg_scale_may_follow_sum(tg_simplifier *s, tg_op op, const tg_node *scale)
{
    const tg_node *known = tg_known_value(s, tg_spread_of(s, scale).source);
    /* A factor of 0 would lose the sign of the sum. */
    double smallest = op == TG_OP_DIV ? 1 / EXTREME_SCALE : DBL_TRUE_MIN;
    int64_t count = known ? tg_expr_product(s->ir, &known->type->shape) : 0;
    for (int64_t i = 0; i < count; i++) {
        double size =
            fabs(tg_element_get(known->type->dtype, known->attrs->constant.data->bytes, i));
        if (!(size >= smallest && size <= EXTREME_SCALE))
            return false;
    }
    return true;
}

/* product(x, w * c) -> product(x, w) * c, for narrow weights. They are not folded, so their scale
 * would cost a multiplication and a register at every step. This changes rounding. */
const tg_node *tg_scale_afterwards(tg_simplifier *s, const tg_node *node)
{
    int weights = node->op == TG_OP_CONV || is_constant(s, node->in[1]);
    const tg_node *scaled = node->in[weights], *operands[] = {node->in[0], node->in[1]};
    tg_dtype dtype = node->type->dtype;
    if ((dtype != TG_F32 && dtype != TG_F64) || scaled->op != TG_OP_MUL ||
        !is_constant(s, scaled) || tg_before_decoding(s->ir, scaled) == scaled)
        return NULL;
    int side = scaled->in[0]->op == TG_OP_BROADCAST;
    if (!tg_scale_may_follow_sum(s, TG_OP_MUL, scaled->in[1 - side]))
        return NULL;
    tg_spread spread = tg_spread_of(s, scaled->in[1 - side]);
    tg_axes weight_axes = weight_axes_of(node, weights);
    TG_EACH (axis, spread.axes) {
        *axis = tg_ints_find(&weight_axes, *axis);
        if (*axis < 0)
            return NULL;
    }
    operands[weights] = scaled->in[side];
    return tg_ir_binary(s->ir, TG_OP_MUL, tg_ir_with_inputs(s->ir, node, operands),
                        tg_ir_broadcast(s->ir, spread.source, node->type->shape, spread.axes));
}
