/* Rules that absorb constant scales and shifts by channel, such as a batch norm, into the weights
 * and bias of a convolution or product. They change rounding, and the sign of a zero. */
#include "passes/simplify/rules.h"

#include "ir/element.h"
#include "passes/narrow_weights.h"

#include <float.h>
#include <math.h>

/* Larger constants could overflow a weight or bias where the original result was finite. */
static const double largest_constant = 0x1p30;

enum { MOST_STEPS = 16 }; /* from weights back to their constant */

/* product + shift, where the product is a conv or dot with constant weights that nothing else
 * reads. The shift may be NULL. */
typedef struct {
    const tg_node *product, *shift;
    int weights;         /* which operand they are */
    tg_axes weight_axes; /* for each axis of the product, that of the weights, or -1 */
} layer;

static tg_axes dot_weight_axes(const tg_node *product, int weights)
{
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

static bool match_any_product(tg_simplifier *s, const tg_node *node, layer *found)
{
    tg_dtype dtype = node->type->dtype;
    if ((node->op != TG_OP_CONV && node->op != TG_OP_DOT) || (dtype != TG_F32 && dtype != TG_F64))
        return false;
    *found = (layer){node, NULL, node->op == TG_OP_CONV || is_constant(s, node->in[1])};
    if (node->op == TG_OP_DOT) {
        found->weight_axes = dot_weight_axes(node, found->weights);
    } else {
        found->weight_axes = tg_ints_filled(tg_node_rank(node), -1);
        found->weight_axes.at[1] = 0;
    }
    return is_constant(s, node->in[found->weights]);
}

static bool match_product(tg_simplifier *s, const tg_node *node, layer *found)
{
    return match_any_product(s, node, found) && tg_has_one_use(s, node);
}

/* Whether no element of a constant is too large, or, as a divisor, too small. A factor of 0 would
 * lose the sign of the sum. */
static bool is_modest(tg_simplifier *s, const tg_node *constant, tg_op op)
{
    double smallest = op == TG_OP_DIV ? 1 / largest_constant : op == TG_OP_MUL ? DBL_TRUE_MIN : 0;
    const void *elements = constant->attrs->constant.data->bytes;
    int64_t count = tg_expr_product(s->ir, &constant->type->shape);
    for (int64_t i = 0; i < count; i++) {
        double size = fabs(tg_element_get(constant->type->dtype, elements, i));
        if (!(size >= smallest && size <= largest_constant))
            return false;
    }
    return true;
}

bool tg_scale_may_follow_sum(tg_simplifier *s, tg_op op, const tg_node *scale)
{
    const tg_node *known = tg_known_value(s, tg_spread_of(s, scale).source);
    return !known || is_modest(s, known, op);
}

/* Whether `node`, an operand of `op`, is a modest constant that varies only along axes of the
 * weights. */
static bool is_by_channel(tg_simplifier *s, const layer *l, const tg_node *node, tg_op op)
{
    if (!is_constant(s, node->op == TG_OP_BROADCAST ? node->in[0] : node))
        return false;
    tg_spread spread = tg_spread_of(s, node);
    TG_EACH (axis, spread.axes)
        if (l->weight_axes.at[*axis] < 0)
            return false;
    const tg_node *known = tg_known_value(s, spread.source);
    return known && is_modest(s, known, op);
}

/* The positions that the varying operand of a binary op may have. */
static int sides_of(const tg_node *node)
{
    return tg_op_is(node->op, TG_COMMUTATIVE) ? 2 : 1;
}

static bool match_layer(tg_simplifier *s, const tg_node *node, layer *found)
{
    if (node->op != TG_OP_ADD && node->op != TG_OP_SUB)
        return match_product(s, node, found);
    for (int side = 0; side < sides_of(node) && tg_has_one_use(s, node); side++) {
        const tg_node *shift = node->in[1 - side];
        if (!match_product(s, node->in[side], found) || !is_by_channel(s, found, shift, node->op))
            continue;
        found->shift =
            node->op == TG_OP_SUB ? tg_simplified(s, tg_ir_unary(s->ir, TG_OP_NEG, shift)) : shift;
        return true;
    }
    return false;
}

static const tg_node *scale_layer(tg_simplifier *s, const layer *l, tg_op op, const tg_node *scale)
{
    tg_ir *ir = s->ir;
    const tg_node *operands[] = {l->product->in[0], l->product->in[1]};
    const tg_node *weights = operands[l->weights];
    tg_spread spread = tg_spread_of(s, scale);
    const tg_node *factors = tg_ir_broadcast(ir, spread.source, weights->type->shape,
                                             tg_ints_pick(&l->weight_axes, &spread.axes));
    operands[l->weights] = tg_simplified(s, tg_ir_binary(ir, op, weights, factors));
    const tg_node *product = tg_ir_with_inputs(ir, l->product, operands);
    if (!l->shift)
        return product;
    return tg_ir_binary(ir, TG_OP_ADD, product,
                        tg_simplified(s, tg_ir_binary(ir, op, l->shift, scale)));
}

static bool is_narrow(tg_simplifier *s, const layer *l)
{
    const tg_node *weights = l->product->in[l->weights];
    return tg_before_decoding(s->ir, weights) != weights;
}

/* product(x, w * c) -> product(x, w) * c, for narrow weights. They are not folded, so their scale
 * would cost a multiplication and a register at every step. */
const tg_node *tg_scale_afterwards(tg_simplifier *s, const tg_node *node)
{
    layer l;
    if (!match_any_product(s, node, &l) || node->in[l.weights]->op != TG_OP_MUL ||
        !is_narrow(s, &l))
        return NULL;
    const tg_node *scaled = node->in[l.weights], *operands[] = {node->in[0], node->in[1]};
    int side = scaled->in[0]->op == TG_OP_BROADCAST;
    if (!tg_scale_may_follow_sum(s, TG_OP_MUL, scaled->in[1 - side]))
        return NULL;
    tg_spread spread = tg_spread_of(s, scaled->in[1 - side]);
    TG_EACH (axis, spread.axes) {
        *axis = tg_ints_find(&l.weight_axes, *axis);
        if (*axis < 0)
            return NULL;
    }
    operands[l.weights] = scaled->in[side];
    return tg_ir_binary(s->ir, TG_OP_MUL, tg_ir_with_inputs(s->ir, node, operands),
                        tg_ir_broadcast(s->ir, spread.source, node->type->shape, spread.axes));
}

/* Judged by the constant that they are made from, since evaluating them would take long. */
static bool has_modest_weights(tg_simplifier *s, const layer *l)
{
    const tg_node *source = l->product->in[l->weights];
    for (int i = 0; i < MOST_STEPS && source->in_count; i++)
        source = source->in[0];
    return source->op != TG_OP_CONSTANT || is_modest(s, source, TG_OP_ADD);
}

/* (product(x, w) + b) * c -> product(x, w * c) + b * c, and the same for a division.
 * Weights that something else reads are left alone, since they would be stored twice. */
const tg_node *tg_scale_weights(tg_simplifier *s, const tg_node *node)
{
    for (int side = 0; side < sides_of(node); side++) {
        const tg_node *scale = node->in[1 - side];
        layer l;
        if (match_layer(s, node->in[side], &l) && tg_has_one_use(s, l.product->in[l.weights]) &&
            !is_narrow(s, &l) && is_by_channel(s, &l, scale, node->op) && has_modest_weights(s, &l))
            return scale_layer(s, &l, node->op, scale);
    }
    return NULL;
}

/* (product + b) + c -> product + (b + c), and the same for a subtraction */
const tg_node *tg_merge_shifts(tg_simplifier *s, const tg_node *node)
{
    for (int side = 0; side < sides_of(node); side++) {
        const tg_node *shift = node->in[1 - side];
        layer l;
        if (match_layer(s, node->in[side], &l) && l.shift && is_by_channel(s, &l, shift, node->op))
            return tg_ir_binary(s->ir, TG_OP_ADD, l.product,
                                tg_simplified(s, tg_ir_binary(s->ir, node->op, l.shift, shift)));
    }
    return NULL;
}
