/* softmax(q k^T * scale + mask) v, with the scale anywhere before the mask. */
#include "passes/raise/masks.h"

#include <math.h>

enum { RANK = 4 };

typedef struct {
    const tg_node *q, *k, *v;
    const tg_node *hidden, *bias; /* either may be NULL */
    double hidden_score;
    tg_attention_attrs attrs;
} attention;

/* [..., m, k] by [..., k, n], or by [..., n, k] where `contracted` is 1. */
static bool is_matrix_product(const tg_node *node, int contracted)
{
    int rank = tg_node_rank(node);
    if (node->op != TG_OP_DOT || rank < 2 || rank > RANK || tg_node_rank(node->in[0]) != rank)
        return false;
    const tg_dot_attrs *dot = &node->attrs->dot;
    tg_axes batch = tg_ints_span(0, rank - 2);
    return tg_ints_equal(&dot->lhs_batch, &batch) && tg_ints_equal(&dot->rhs_batch, &batch) &&
           tg_ints_equal(&dot->lhs_contract, &TG_AXES(rank - 1)) &&
           tg_ints_equal(&dot->rhs_contract, &TG_AXES(rank - 2 + contracted));
}

static tg_ints with_last_two_swapped(tg_ints ints)
{
    int64_t last = ints.at[ints.count - 1];
    ints.at[ints.count - 1] = ints.at[ints.count - 2];
    ints.at[ints.count - 2] = last;
    return ints;
}

static tg_axes matrix_swap(const tg_node *x)
{
    return with_last_two_swapped(tg_ints_span(0, tg_node_rank(x)));
}

/* PyTorch flattens the heads around its own transpose, which hides that the two cancel. */
static const tg_node *transposed(tg_ir *ir, const tg_node *x)
{
    const tg_node *inner = x->op == TG_OP_RESHAPE ? x->in[0] : x;
    int rank = tg_node_rank(x), inner_rank = tg_node_rank(inner);
    if (inner->op == TG_OP_TRANSPOSE && inner_rank >= 2) {
        tg_axes swap = matrix_swap(inner);
        if (tg_ints_equal(&inner->attrs->transpose.order, &swap) &&
            tg_node_length(inner, inner_rank - 1) == tg_node_length(x, rank - 1) &&
            tg_node_length(inner, inner_rank - 2) == tg_node_length(x, rank - 2))
            return tg_ir_reshape(ir, inner->in[0], with_last_two_swapped(x->type->shape));
    }
    return tg_ir_transpose(ir, x, matrix_swap(x));
}

static bool match_product(tg_raiser *r, const tg_node *node, attention *found)
{
    tg_affine scores = tg_match_scaled(r, node);
    bool is_transposed = is_matrix_product(scores.x, 0);
    if (!is_transposed && !is_matrix_product(scores.x, 1))
        return false;
    tg_affine q = tg_match_scaled(r, scores.x->in[0]), k = tg_match_scaled(r, scores.x->in[1]);
    found->q = q.x;
    found->k = is_transposed ? transposed(r->ir, k.x) : k.x;
    found->attrs.scale = scores.scale * q.scale * k.scale;
    return isnormal(found->attrs.scale);
}

static bool match_selected(tg_raiser *r, const tg_node *node, attention *found)
{
    if (node->op != TG_OP_SELECT)
        return match_product(r, node, found);
    for (int i = 1; i <= 2; i++) {
        if (!tg_match_number(r, node->in[i], &found->hidden_score) ||
            !tg_hides_key(found->hidden_score) || !match_product(r, node->in[3 - i], found))
            continue;
        const tg_node *chosen = node->in[0];
        if (i == 1)
            found->hidden = chosen;
        else if (chosen->op != TG_OP_BROADCAST)
            found->hidden = tg_ir_unary(r->ir, TG_OP_NOT, chosen);
        else
            found->hidden = tg_ir_broadcast(r->ir, tg_ir_unary(r->ir, TG_OP_NOT, chosen->in[0]),
                                            node->type->shape, chosen->attrs->broadcast.axes);
        return true;
    }
    return false;
}

static bool match_scores(tg_raiser *r, const tg_node *node, attention *found)
{
    if (node->op != TG_OP_ADD)
        return match_selected(r, node, found);
    for (int i = 0; i < 2; i++) {
        found->bias = node->in[1 - i];
        if (match_selected(r, node->in[i], found))
            return true;
    }
    return false;
}

/* p, if `node` is where(isnan(p), 0, p), else NULL. */
static const tg_node *without_nan_guard(tg_raiser *r, const tg_node *node)
{
    double fill;
    bool is_guard = node->op == TG_OP_SELECT && node->in[0]->op == TG_OP_NE &&
                    node->in[0]->in[0] == node->in[2] && node->in[0]->in[1] == node->in[2] &&
                    tg_match_number(r, node->in[1], &fill) && fill == 0;
    return is_guard ? node->in[2] : NULL;
}

/* The condition, spread over `result`, if `node` is where(c, 0, p) with one c for each row, which
 * is how ONNX defines rows that have no key. Else NULL. */
static const tg_node *blank_rows(tg_raiser *r, const tg_node *node, const tg_node *result)
{
    double fill;
    if (node->op != TG_OP_SELECT || node->in[0]->op != TG_OP_BROADCAST ||
        !tg_match_number(r, node->in[1], &fill) || fill != 0)
        return NULL;
    const tg_node *rows = node->in[0]->in[0];
    const tg_axes *axes = &node->in[0]->attrs->broadcast.axes;
    int along_keys = tg_ints_find(axes, tg_node_rank(node) - 1);
    if (along_keys >= 0 && tg_node_length(rows, along_keys) != 1)
        return NULL;
    return tg_ir_broadcast(r->ir, rows, result->type->shape, *axes);
}

/* Weights that something else reads must be stored, which the attention op is there to avoid. */
static bool match_weights(tg_raiser *r, const tg_node *node, attention *found)
{
    const tg_node *guarded = without_nan_guard(r, node), *softmax = guarded ? guarded : node;
    found->attrs.undefined = guarded ? TG_UNDEFINED_ZERO : TG_UNDEFINED_NAN;
    const int *uses = tg_map_get(&r->uses, softmax);
    return uses && *uses == (guarded ? 3 : 1) &&
           softmax->attrs->softmax.axis == tg_node_rank(softmax) - 1 &&
           match_scores(r, softmax->in[0], found);
}

/* Replaces constant masks by `causal`. A score that is only huge hides a key as long as the row has
 * an ordinary one, which a second mask could take away. False if such a score must be selected. */
static bool absorb_masks(tg_raiser *r, attention *found)
{
    if (found->bias) {
        tg_mask_pattern pattern = tg_mask_pattern_of(r, found->bias);
        if (pattern.is_known && (pattern.is_infinite || !found->hidden)) {
            found->attrs.causal = pattern.causal;
            found->bias = NULL;
        }
    }
    if (found->hidden && !found->attrs.causal) {
        tg_mask_pattern pattern = tg_mask_pattern_of(r, found->hidden);
        if (pattern.is_known && (isinf(found->hidden_score) || !found->bias || !pattern.causal)) {
            found->attrs.causal = pattern.causal;
            found->hidden = NULL;
        }
    }
    return !found->hidden || isinf(found->hidden_score);
}

const tg_node *tg_raise_attention(tg_raiser *r, const tg_node *node)
{
    attention found = {.v = node->in[1]};
    if (!is_matrix_product(node, 0))
        return NULL;
    const tg_node *weights = node->in[0], *blank = blank_rows(r, weights, node);
    if (!match_weights(r, blank ? weights->in[2] : weights, &found) || !absorb_masks(r, &found))
        return NULL;

    const tg_node *given[] = {found.q, found.k, found.v, found.hidden, found.bias};
    const tg_node *in[TG_COUNT_OF(given)];
    int count = 0;
    tg_shape missing = tg_ints_filled(RANK - tg_node_rank(node), 1);
    for (int i = 0; i < TG_COUNT_OF(given); i++)
        if (given[i])
            in[count++] =
                tg_ir_reshape(r->ir, given[i], tg_ints_join(&missing, &given[i]->type->shape));
    const tg_node *result = tg_ir_reshape(
        r->ir, tg_ir_node(r->ir, TG_OP_ATTENTION, &found.attrs, in, count), node->type->shape);
    return blank ? tg_ir_select(r->ir, blank, tg_ir_filled(r->ir, node->type, 0), result) : result;
}
