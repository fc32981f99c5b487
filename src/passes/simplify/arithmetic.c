/* Rules for elementwise ops and reductions. All keep NaNs, infinities and signed zeros, and all
 * are exact but for some powers. */
#include "passes/simplify/rules.h"

#include <float.h>
#include <math.h>

static bool has_dtype(const tg_node *node, unsigned families)
{
    return tg_dtype_is(node->type->dtype, families);
}

static bool can_fault(const tg_node *node)
{
    return has_dtype(node, TG_INTEGER) &&
           (node->op == TG_OP_DIV || node->op == TG_OP_REM || node->op == TG_OP_POW);
}

/* op(broadcast(a), broadcast(b)) -> broadcast(op(a, b)), on only the axes that a or b has */
const tg_node *tg_compute_before_broadcast(tg_simplifier *s, const tg_node *node)
{
    enum { MOST_OPERANDS = 3 };
    if (!tg_op_is(node->op, TG_ELEMENTWISE) || node->in_count > MOST_OPERANDS)
        return NULL;
    bool varies[TG_MAX_RANK] = {};
    for (int i = 0; i < node->in_count; i++) {
        if (node->in[i]->op != TG_OP_BROADCAST)
            return NULL;
        TG_EACH (axis, node->in[i]->attrs->broadcast.axes)
            varies[*axis] = true;
    }

    tg_axes kept = {};
    for (int axis = 0; axis < tg_node_rank(node); axis++) {
        if (varies[axis])
            tg_ints_push(&kept, axis);
        else if (can_fault(node) && !tg_expr_at_most(s->ir, 1, tg_node_length(node, axis)))
            return NULL; /* an empty result hides a bad divisor */
    }
    if (kept.count == tg_node_rank(node))
        return NULL;

    tg_shape shape = tg_ints_pick(&node->type->shape, &kept);
    const tg_node *operands[MOST_OPERANDS] = {};
    for (int i = 0; i < node->in_count; i++) {
        tg_axes axes = node->in[i]->attrs->broadcast.axes;
        TG_EACH (axis, axes)
            *axis = tg_ints_find(&kept, *axis);
        operands[i] = tg_simplified(s, tg_ir_broadcast(s->ir, node->in[i]->in[0], shape, axes));
    }
    const tg_node *small = tg_simplified(s, tg_ir_with_inputs(s->ir, node, operands));
    return tg_ir_broadcast(s->ir, small, node->type->shape, kept);
}

static bool is_neutral(tg_op op, const tg_node *operand)
{
    double value;
    if (!tg_is_uniform(operand, &value))
        return false;
    switch (op) {
    case TG_OP_ADD: /* -0 + 0 is 0, so of the two zeros only -0 leaves every float alone */
        return value == 0 && (signbit(value) || !has_dtype(operand, TG_FLOAT));
    case TG_OP_SUB:
    case TG_OP_OR:
        return value == 0 && !signbit(value);
    case TG_OP_AND:
        return value == 1 && has_dtype(operand, TG_LOGICAL);
    default:
        return value == 1;
    }
}

/* x + -0, x - 0, x * 1, x / 1, x & true, x | 0 -> x */
const tg_node *tg_drop_neutral_operand(tg_simplifier *s, const tg_node *node)
{
    (void)s;
    if (is_neutral(node->op, node->in[1]))
        return node->in[0];
    bool commutes = tg_op_is(node->op, TG_COMMUTATIVE);
    return commutes && is_neutral(node->op, node->in[0]) ? node->in[1] : NULL;
}

/* x / 2^k -> x * 2^-k, where 2^-k is a normal number, which no flushing of denormals can change */
const tg_node *tg_divide_by_power_of_two(tg_simplifier *s, const tg_node *node)
{
    enum { F16_MOST_EXPONENT = 14 };
    double divisor;
    int exponent;
    if (!has_dtype(node, TG_FLOAT) || !tg_is_uniform(node->in[1], &divisor) ||
        fabs(frexp(divisor, &exponent)) != 0.5)
        return NULL;
    int most = node->type->dtype == TG_F16 ? F16_MOST_EXPONENT : -FLT_MIN_EXP;
    if (exponent - 1 < -most || exponent - 1 > most)
        return NULL;
    return tg_ir_binary(s->ir, TG_OP_MUL, node->in[0],
                        tg_ir_filled(s->ir, node->type, 1 / divisor));
}

/* pow(-0, 0.5) is 0 and pow(-inf, 0.5) is inf, where a square root gives -0 and NaN. */
static const tg_node *power_of_one_half(tg_ir *ir, const tg_node *x)
{
    const tg_node *is_lowest = tg_ir_binary(ir, TG_OP_EQ, x, tg_ir_filled(ir, x->type, -INFINITY));
    const tg_node *root = tg_ir_unary(ir, TG_OP_ABS, tg_ir_unary(ir, TG_OP_SQRT, x));
    return tg_ir_select(ir, is_lowest, tg_ir_filled(ir, x->type, INFINITY), root);
}

/* pow(x, c) -> 1 / x, 1, sqrt(x), x, x * x, x * x * x or (x * x) * (x * x).
 * The last two round more than once, which 16-bit floats cannot afford. */
const tg_node *tg_expand_power(tg_simplifier *s, const tg_node *node)
{
    tg_ir *ir = s->ir;
    const tg_node *x = node->in[0];
    double exponent;
    if (!tg_is_uniform(node->in[1], &exponent))
        return NULL;
    if (exponent == 0 || exponent == 1)
        return exponent == 0 ? tg_ir_filled(ir, x->type, 1) : x;
    if (exponent == 0.5)
        return power_of_one_half(ir, x);
    if (exponent == -1 && has_dtype(x, TG_FLOAT))
        return tg_ir_binary(ir, TG_OP_DIV, tg_ir_filled(ir, x->type, 1), x);

    bool is_half = has_dtype(x, TG_FLOAT) && tg_dtype_size(x->type->dtype) == 2;
    if (exponent != 2 && (is_half || (exponent != 3 && exponent != 4)))
        return NULL;
    const tg_node *square = tg_ir_binary(ir, TG_OP_MUL, x, x);
    return exponent == 2 ? square : tg_ir_binary(ir, TG_OP_MUL, square, exponent == 3 ? x : square);
}

/* neg(neg(x)), not(not(x)) -> x */
const tg_node *tg_cancel_involution(tg_simplifier *s, const tg_node *node)
{
    (void)s;
    return node->in[0]->op == node->op ? node->in[0]->in[0] : NULL;
}

/* cast(x, the dtype of x) -> x */
const tg_node *tg_drop_idle_cast(tg_simplifier *s, const tg_node *node)
{
    (void)s;
    return node->type == node->in[0]->type ? node->in[0] : NULL;
}

/* Whether `wide` holds every value of `narrow`, and casts on from it as `narrow` would. */
static bool widens(tg_dtype narrow, tg_dtype wide)
{
    if (narrow == TG_BOOL)
        return true;
    if (tg_dtype_size(wide) <= tg_dtype_size(narrow))
        return false;
    if (tg_dtype_is(narrow, TG_UNSIGNED))
        return tg_dtype_is(wide, TG_INTEGER);
    if (tg_dtype_is(narrow, TG_SIGNED))
        return tg_dtype_is(wide, TG_SIGNED);
    return tg_dtype_is(narrow, TG_FLOAT) && tg_dtype_is(wide, TG_FLOAT);
}

/* cast(cast(x, wide), to) -> cast(x, to) */
const tg_node *tg_skip_widening(tg_simplifier *s, const tg_node *node)
{
    const tg_node *inner = node->in[0];
    if (inner->op != TG_OP_CAST || !widens(inner->in[0]->type->dtype, inner->type->dtype))
        return NULL;
    return tg_ir_cast(s->ir, inner->in[0], node->type->dtype);
}

/* select(true, a, b), select(false, b, a), select(c, a, a) -> a */
const tg_node *tg_decide_select(tg_simplifier *s, const tg_node *node)
{
    if (node->in[1] == node->in[2])
        return node->in[1];
    const tg_node *condition = node->in[0];
    condition = tg_known_value(s, condition->op == TG_OP_BROADCAST ? condition->in[0] : condition);
    double truth;
    if (!condition || !tg_is_uniform(tg_simplified(s, condition), &truth))
        return NULL;
    return truth != 0 ? node->in[1] : node->in[2];
}

/* iota < 0 -> false, which spares positions the step that wraps negative indices */
const tg_node *tg_compare_iota(tg_simplifier *s, const tg_node *node)
{
    double bound;
    if (node->in[0]->op != TG_OP_IOTA || node->in[0]->type->dtype != TG_I64 ||
        !tg_is_uniform(node->in[1], &bound) || bound > 0)
        return NULL;
    return tg_ir_filled(s->ir, node->type, 0);
}

/* reduce(no elements) -> the identity; reduce(one element) -> it */
const tg_node *tg_reduce_trivially(tg_simplifier *s, const tg_node *node)
{
    tg_ir *ir = s->ir;
    const tg_node *x = node->in[0];
    const tg_reduce_attrs *reduce = &node->attrs->reduce;
    if (tg_is_empty(x))
        return tg_ir_broadcast(ir, tg_ir_identity(ir, reduce->combine, x->type->dtype),
                               node->type->shape, TG_NO_INTS);
    TG_EACH (axis, reduce->axes)
        if (tg_node_length(x, *axis) != 1)
            return NULL;
    return tg_ir_reshape(ir, x, node->type->shape);
}

/* dot(x, w), conv(x, w) -> 0, where w has no elements */
const tg_node *tg_contract_nothing(tg_simplifier *s, const tg_node *node)
{
    return tg_is_empty(node->in[1]) ? tg_ir_filled(s->ir, node->type, 0) : NULL;
}
