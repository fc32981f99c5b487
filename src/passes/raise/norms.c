/* Softmax, layer norm and RMS norm: a tensor divided by a statistic of each of its rows. */
#include "passes/raise/raise.h"

#include <math.h>

/* Where the axes of its operand land, but for those of length 1. */
static tg_axes landings(const tg_node *broadcast)
{
    tg_axes landed = {};
    const tg_axes *axes = &broadcast->attrs->broadcast.axes;
    for (int i = 0; i < axes->count; i++)
        if (tg_node_length(broadcast->in[0], i) != 1)
            tg_ints_push(&landed, axes->at[i]);
    return landed;
}

/* Looks through a view that keeps the elements and their order, such as one that restores reduced
 * axes with a length of 1. */
static const tg_node *without_reshape(const tg_node *node)
{
    if (node->op != TG_OP_BROADCAST)
        return node->op == TG_OP_RESHAPE ? node->in[0] : node;
    tg_axes landed = landings(node), all = tg_long_axes(node);
    return tg_ints_equal(&landed, &all) ? node->in[0] : node;
}

/* The statistic that `spread` repeats along the rows, or NULL. */
static const tg_node *statistic_of(const tg_node *spread)
{
    return spread->op == TG_OP_BROADCAST ? without_reshape(spread->in[0]) : NULL;
}

/* Whether `spread` returns each result of `reduce` to the row that it came from, given that only
 * reshapes and elementwise ops lie between the two. */
static bool spreads_back(const tg_node *spread, const tg_node *reduce)
{
    tg_axes landed = landings(spread), kept = {};
    for (int axis = 0; axis < tg_node_rank(spread); axis++)
        if (tg_node_length(spread, axis) != 1 &&
            tg_ints_find(&reduce->attrs->reduce.axes, axis) < 0)
            tg_ints_push(&kept, axis);
    return reduce->in[0]->type == spread->type && tg_ints_equal(&landed, &kept);
}

static bool is_reduction(const tg_node *node, tg_op combine)
{
    return node && node->op == TG_OP_REDUCE && node->attrs->reduce.combine == combine;
}

static bool is_number(tg_raiser *r, const tg_node *node, double wanted)
{
    double value;
    return tg_match_number(r, node, &value) && value == wanted;
}

/* x / spread(divisor), or x * spread(1 / divisor) */
typedef struct {
    const tg_node *x, *spread, *divisor;
} row_quotient;

static bool match_row_quotient(tg_raiser *r, const tg_node *node, row_quotient *found)
{
    for (int i = 0; i < (node->op == TG_OP_MUL ? 2 : 1); i++) {
        *found = (row_quotient){node->in[i], node->in[1 - i], statistic_of(node->in[1 - i])};
        if (!found->divisor)
            continue;
        if (node->op == TG_OP_DIV)
            return true;
        if (found->divisor->op == TG_OP_DIV && is_number(r, found->divisor->in[0], 1)) {
            found->divisor = without_reshape(found->divisor->in[1]);
            return true;
        }
    }
    return false;
}

/* A sum of halves is spelled as one of f32, between two casts. */
static const tg_node *without_widening(tg_ir *ir, const tg_node *node)
{
    if (node->op != TG_OP_CAST || !is_reduction(node->in[0], TG_OP_ADD))
        return node;
    const tg_node *sum = node->in[0], *terms = sum->in[0];
    bool is_widened = terms->op == TG_OP_CAST && terms->in[0]->type->dtype == node->type->dtype &&
                      sum->type->dtype == tg_working_dtype(node->type->dtype);
    return is_widened ? tg_ir_with_inputs(ir, sum, terms->in) : node;
}

/* `op` of x along one axis, if `spread` repeats along it `total`, the sum of exp(x - max(x)).
 * Without the maximum that would overflow. */
static const tg_node *softmax_of(tg_raiser *r, tg_op op, const tg_node *weights,
                                 const tg_node *spread, const tg_node *total)
{
    total = without_widening(r->ir, total);
    if (weights->op != TG_OP_EXP || weights->in[0]->op != TG_OP_SUB ||
        !is_reduction(total, TG_OP_ADD) || total->in[0] != weights || !spreads_back(spread, total))
        return NULL;

    const tg_node *x = weights->in[0]->in[0], *base = weights->in[0]->in[1];
    const tg_node *peak = statistic_of(base);
    const tg_axes *axes = &total->attrs->reduce.axes;
    if (!is_reduction(peak, TG_OP_MAXIMUM) || peak->in[0] != x || !spreads_back(base, peak) ||
        axes->count != 1 || !tg_ints_equal(axes, &peak->attrs->reduce.axes))
        return NULL;
    return tg_ir_node(r->ir, op, &(tg_softmax_attrs){(int)axes->at[0]}, &x, 1);
}

/* e / sum(e) -> softmax(x), where e = exp(x - max(x)) */
const tg_node *tg_raise_softmax(tg_raiser *r, const tg_node *node)
{
    row_quotient quotient;
    if (!match_row_quotient(r, node, &quotient))
        return NULL;
    return softmax_of(r, TG_OP_SOFTMAX, quotient.x, quotient.spread, quotient.divisor);
}

/* d - log(sum(exp(d))) -> log_softmax(x), where d = x - max(x) */
const tg_node *tg_raise_log_softmax(tg_raiser *r, const tg_node *node)
{
    const tg_node *logarithm = statistic_of(node->in[1]);
    if (!logarithm || logarithm->op != TG_OP_LOG)
        return NULL;
    return softmax_of(r, TG_OP_LOG_SOFTMAX, tg_ir_unary(r->ir, TG_OP_EXP, node->in[0]), node->in[1],
                      without_reshape(logarithm->in[0]));
}

/* The sum of which `node` is the mean, or NULL. */
static const tg_node *sum_of_mean(tg_raiser *r, const tg_node *node)
{
    if (!node)
        return NULL;
    tg_affine mean = tg_match_scaled(r, without_reshape(node));
    const tg_node *sum = without_reshape(mean.x);
    if (!is_reduction(sum, TG_OP_ADD))
        return NULL;
    tg_shape lengths = tg_ints_pick(&sum->in[0]->type->shape, &sum->attrs->reduce.axes);
    tg_dim count = tg_expr_product(r->ir, &lengths);
    return tg_is_number(count) && tg_is_about(sum, mean.scale * (double)count, 1) ? sum : NULL;
}

static bool is_square(tg_raiser *r, const tg_node *node, const tg_node *x)
{
    if (node->op == TG_OP_POW)
        return node->in[0] == x && is_number(r, node->in[1], 2);
    return node->op == TG_OP_MUL && node->in[0] == x && node->in[1] == x;
}

/* x, if `node` is x - mean(x) over `axes`, else NULL. */
static const tg_node *before_centring(tg_raiser *r, const tg_node *node, const tg_axes *axes)
{
    if (node->op != TG_OP_SUB)
        return NULL;
    const tg_node *sum = sum_of_mean(r, statistic_of(node->in[1]));
    bool is_centred = sum && sum->in[0] == node->in[0] && spreads_back(node->in[1], sum) &&
                      tg_ints_equal(axes, &sum->attrs->reduce.axes);
    return is_centred ? node->in[0] : NULL;
}

/* x / sqrt(mean(x * x) + epsilon) -> rms_norm(x), or layer_norm(y) where x = y - mean(y) */
const tg_node *tg_raise_norm(tg_raiser *r, const tg_node *node)
{
    row_quotient quotient;
    if (!match_row_quotient(r, node, &quotient) || quotient.divisor->op != TG_OP_SQRT)
        return NULL;
    /* The op multiplies by a reciprocal, which misses exact quotients unless a half rounds them. */
    if (node->op == TG_OP_DIV && tg_working_dtype(node->type->dtype) == node->type->dtype)
        return NULL;
    tg_affine power = {without_reshape(quotient.divisor->in[0]), 1};
    if (power.x->op == TG_OP_ADD)
        tg_peel_affine(r, &power);
    const tg_node *sum = sum_of_mean(r, power.x);
    if (!sum || !is_square(r, sum->in[0], quotient.x) || !spreads_back(quotient.spread, sum) ||
        !isfinite(power.shift) || power.shift < 0)
        return NULL;

    const tg_axes *axes = &sum->attrs->reduce.axes;
    tg_norm_attrs norm = {tg_node_rank(node) - axes->count, power.shift};
    tg_axes trailing = tg_ints_span(norm.first_axis, tg_node_rank(node));
    if (!axes->count || !tg_ints_equal(axes, &trailing))
        return NULL;
    const tg_node *source = before_centring(r, quotient.x, axes);
    return source ? tg_ir_node(r->ir, TG_OP_LAYER_NORM, &norm, &source, 1)
                  : tg_ir_node(r->ir, TG_OP_RMS_NORM, &norm, &quotient.x, 1);
}
