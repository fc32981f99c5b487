#include "passes/lower/lower.h"

#include <math.h>

/* [B, H, rows, columns] as [B, G, H / G, rows, columns], so that k and v need no copies. */
static const tg_node *by_shared_head(tg_ir *ir, const tg_node *x, tg_dim shared)
{
    const tg_dim *at = x->type->shape.at;
    if (at[1] == shared)
        return x;
    return tg_ir_reshape(ir, x,
                         TG_SHAPE(at[0], shared, tg_expr_div(ir, at[1], shared), at[2], at[3]));
}

/* Contracts the last axis of x with `axis` of k or v. */
static const tg_node *per_head(tg_ir *ir, const tg_node *x, const tg_node *shared, int axis,
                               tg_ints diagonal)
{
    tg_dot_attrs dot = {TG_AXES(tg_node_rank(x) - 1), TG_AXES(axis), TG_AXES(0, 1), TG_AXES(0, 1),
                        diagonal};
    return tg_ir_dot(ir, x, shared, dot);
}

static const tg_node *scaled_queries(tg_ir *ir, const tg_node *q, double scale)
{
    if (scale)
        return scaled(ir, q, scale);
    const tg_node *depth = tg_ir_cast(ir, tg_ir_size(ir, tg_node_length(q, 3)), q->type->dtype);
    const tg_node *factor = reciprocal(ir, tg_ir_unary(ir, TG_OP_SQRT, depth));
    return times(ir, q, along(ir, factor, q, TG_NO_INTS));
}

/* How far past its own position a query sees, if there is a limit. */
static tg_ints diagonal_of(tg_ir *ir, const tg_node *node)
{
    tg_causal causal = node->attrs->attention.causal;
    tg_dim cached = tg_expr_sub(ir, tg_node_length(node->in[1], 2), tg_node_length(node->in[0], 2));
    return causal ? TG_INTS(causal == TG_CAUSAL_BOTTOM_RIGHT ? cached : 0) : TG_NO_INTS;
}

static const tg_node *future_keys(tg_ir *ir, const tg_node *scores, tg_dim diagonal)
{
    int last = tg_node_rank(scores) - 1;
    const tg_node *query = positions(ir, TG_I64, scores->type->shape, last - 1);
    return less(ir, plus(ir, query, length_as(ir, query, diagonal)),
                positions(ir, TG_I64, scores->type->shape, last));
}

static const tg_node *hide(tg_ir *ir, const tg_node *scores, const tg_node *hidden)
{
    return tg_ir_select(ir, hidden, number(ir, scores, -INFINITY), scores);
}

static const tg_node *scores_of(tg_ir *ir, const tg_node *node)
{
    const tg_attention_attrs *attention = &node->attrs->attention;
    const tg_node *k = node->in[1], *mask = NULL, *bias = NULL;
    tg_dim shared = tg_node_length(k, 1);
    for (int i = 3; i < node->in_count; i++)
        *(node->in[i]->type->dtype == TG_BOOL ? &mask : &bias) =
            by_shared_head(ir, node->in[i], shared);

    /* The queries are fewer than the scores, but a scale above 1 could make them overflow. */
    bool grows = fabs(attention->scale) > 1;
    const tg_node *q = grows ? node->in[0] : scaled_queries(ir, node->in[0], attention->scale);
    const tg_node *scores = per_head(ir, by_shared_head(ir, q, shared), k, 3, TG_NO_INTS);
    if (grows)
        scores = scaled(ir, scores, attention->scale);
    if (attention->softcap) {
        const tg_node *ratio = scaled(ir, scores, 1 / attention->softcap);
        scores = scaled(ir, tg_ir_unary(ir, TG_OP_TANH, ratio), attention->softcap);
    }
    if (mask)
        scores = hide(ir, scores, mask);
    tg_ints diagonal = diagonal_of(ir, node);
    if (diagonal.count)
        scores = hide(ir, scores, future_keys(ir, scores, diagonal.at[0]));
    return bias ? plus(ir, scores, bias) : scores;
}

/* The rows that give zeros in place of NaN, or NULL. With no keys at all, each is an empty sum. */
static const tg_node *zero_rows(tg_ir *ir, const tg_node *node, const tg_node *peak,
                                const tg_node *factor)
{
    const tg_node *infinity = number(ir, factor, INFINITY);
    switch (node->attrs->attention.undefined) {
    case TG_UNDEFINED_ZERO_IF_BLIND:
        return equal(ir, peak, number(ir, peak, -INFINITY));
    case TG_UNDEFINED_ZERO:
        return tg_ir_unary(ir, TG_OP_NOT, less(ir, factor, infinity));
    default:
        return tg_expr_at_most(ir, 1, tg_node_length(node->in[1], 2)) ? NULL
                                                                      : equal(ir, factor, infinity);
    }
}

/* The weights are normalized after they meet v, where there are fewer elements to scale. A row with
 * no key to see has a peak of -inf. If it is to give zeros, so do its weights, and nothing in it
 * is infinite, which would make the gradients of k and v NaN. */
static const tg_node *attend(tg_ir *ir, const tg_node *node, bool detaches_peak)
{
    const tg_node *scores = scores_of(ir, node);
    tg_axes keys = TG_AXES(tg_node_rank(scores) - 1);
    const tg_node *peak = tg_ir_reduce(ir, TG_OP_MAXIMUM, scores, keys);

    const tg_node *base = detaches_peak ? tg_ir_unary(ir, TG_OP_DETACH, peak) : peak;
    tg_undefined_rows undefined = node->attrs->attention.undefined;
    if (undefined == TG_UNDEFINED_ZERO_IF_BLIND || undefined == TG_UNDEFINED_ZERO)
        base = tg_ir_select(ir, equal(ir, peak, number(ir, peak, -INFINITY)), number(ir, peak, 0),
                            base);
    const tg_node *weights =
        tg_ir_unary(ir, TG_OP_EXP, minus(ir, scores, across(ir, base, scores, keys)));
    tg_ints diagonal = diagonal_of(ir, node);
    if (diagonal.count) /* They are 0 already, but this lets kernels skip them. */
        weights = tg_ir_select(ir, future_keys(ir, scores, diagonal.at[0]), number(ir, weights, 0),
                               weights);
    const tg_node *total = tg_ir_reduce(ir, TG_OP_ADD, weights, keys);
    const tg_node *is_zero = zero_rows(ir, node, peak, reciprocal(ir, total));
    if (is_zero)
        total = tg_ir_select(ir, is_zero, number(ir, total, 1), total);

    const tg_node *sums = per_head(ir, weights, node->in[2], 2, diagonal);
    const tg_node *means = over(ir, sums, across(ir, total, sums, keys));
    if (is_zero)
        means = tg_ir_select(ir, across(ir, is_zero, sums, keys), number(ir, sums, 0), means);
    return tg_ir_reshape(ir, means, node->type->shape);
}

const tg_node *tg_lower_attention(tg_ir *ir, const tg_node *node)
{
    return attend(ir, node, false);
}

/* The result is the same below any peak, so its gradient would only cancel. */
const tg_node *tg_attention_below_fixed_peak(tg_ir *ir, const tg_node *node)
{
    return attend(ir, node, true);
}
