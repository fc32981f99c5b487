#include "api/check.h"
#include "api/conform.h"
#include "api/nn/fit.h"
#include "tgraph/tgraph.h"

#include <math.h>

enum { Q, K, V, MASK, BIAS };
enum { BATCH, HEADS, ROWS, COLUMNS, RANK };

static const tg_attention_options default_options;

static const tg_node *build_attention(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    const tg_attention_options *options = call->args;
    tg_attention_attrs attention = {options->scale, options->softcap, options->causal};
    tg_dim batch = tg_length_or_zero(in[Q], BATCH), keys = tg_length_or_zero(in[K], ROWS);
    tg_fit_length(ir, &in[K], BATCH, batch);
    tg_fit_length(ir, &in[K], COLUMNS, tg_length_or_zero(in[Q], COLUMNS));
    tg_fit_shape(ir, &in[V], TG_SHAPE(batch, tg_length_or_zero(in[K], HEADS), keys));

    /* Checks q, k and v, from which the shape of the scores comes. */
    tg_shape scores = tg_ir_node(ir, TG_OP_ATTENTION, &attention, in, MASK)->type->shape;
    scores.at[COLUMNS] = keys;
    if (in[MASK] && in[MASK]->type->dtype != TG_BOOL)
        tg_fail(TG_ERR_DTYPE, "masked_out must be bool; a float mask is a bias");
    if (in[BIAS])
        tg_check_family(in[BIAS]->type->dtype, TG_FLOAT);
    for (int i = MASK; i <= BIAS; i++)
        if (in[i])
            in[i] = tg_stretched(ir, in[i], &scores);
    return tg_build_layer(ir, in, call, &attention);
}

static tg_tensor *record_attention(const char *name, tg_tensor *q, tg_tensor *k, tg_tensor *v,
                                   const tg_attention_options *options)
{
    return TG_RECORD(name, build_attention,
                     TG_OPERANDS(q, k, v, options->masked_out, options->bias), .optional = 2,
                     .op = TG_OP_ATTENTION, .args = options);
}

tg_tensor *tg_attention(tg_tensor *q, tg_tensor *k, tg_tensor *v,
                        const tg_attention_options *options)
{
    return record_attention("attention", q, k, v, options ? options : &default_options);
}

static tg_tensor *widened(tg_tensor *x)
{
    return tg_cast(x, tg_working_dtype(tg_dtype_of(x)));
}

static tg_tensor *spread_like(tg_tensor *x, tg_tensor *like)
{
    return tg_broadcast_to(x, tg_shape_of(like));
}

static tg_tensor *replaced(tg_tensor *x, tg_tensor *where, double value)
{
    return tg_where(spread_like(where, x), spread_like(tg_scalar_like(x, value), x), x);
}

/* k or v with a head for each head of q. */
static tg_tensor *for_each_head(tg_tensor *x, tg_dim heads)
{
    tg_shape shape = tg_shape_of(x);
    if (shape.count != RANK || shape.at[HEADS] == heads)
        return x;
    tg_dim copies = tg_dim_div(tg_graph_of(x), heads, shape.at[HEADS]);
    tg_shape split =
        TG_SHAPE(shape.at[BATCH], shape.at[HEADS], copies, shape.at[ROWS], shape.at[COLUMNS]);
    shape.at[HEADS] = heads;
    return tg_reshape(tg_broadcast_in_dim(x, split, TG_AXES(0, 1, 3, 4)), shape);
}

static tg_tensor *future_keys(tg_tensor *scores, tg_causal causal)
{
    tg_graph *g = tg_graph_of(scores);
    tg_dim queries = tg_length(scores, ROWS), keys = tg_length(scores, COLUMNS);
    tg_dim earlier = causal == TG_CAUSAL_BOTTOM_RIGHT ? tg_dim_sub(g, keys, queries) : 0;
    tg_tensor *query = tg_iota(g, TG_I64, TG_SHAPE(queries, keys), 0);
    tg_tensor *key = tg_iota(g, TG_I64, TG_SHAPE(queries, keys), 1);
    return tg_gt(key, tg_add(query, spread_like(tg_from_dim(g, earlier), query)));
}

static tg_tensor *scores_of(tg_tensor *q, tg_tensor *k, const tg_attention_options *options)
{
    tg_tensor *depth = tg_cast(tg_from_dim(tg_graph_of(q), tg_length(q, COLUMNS)), tg_dtype_of(q));
    tg_tensor *scale = options->scale ? tg_scalar_like(q, options->scale) : tg_rsqrt(depth);
    tg_tensor *scores = tg_matmul(tg_mul(q, spread_like(scale, q)), tg_swap_axes(k, ROWS, COLUMNS));
    if (options->softcap)
        scores = tg_mul_scalar(tg_tanh(tg_div_scalar(scores, options->softcap)), options->softcap);
    if (options->masked_out)
        scores = replaced(scores, options->masked_out, -INFINITY);
    if (options->causal)
        scores = replaced(scores, future_keys(scores, options->causal), -INFINITY);
    return options->bias ? tg_add(scores, spread_like(widened(options->bias), scores)) : scores;
}

tg_tensor *tg_attention_fallback(tg_tensor *q, tg_tensor *k, tg_tensor *v,
                                 const tg_attention_options *options)
{
    options = options ? options : &default_options;
    tg_tensor *checked = record_attention("attention_fallback", q, k, v, options);
    if (!checked)
        return NULL;
    tg_release(checked);

    tg_graph *g = tg_graph_of(q);
    tg_dim heads = tg_length(q, HEADS);
    tg_scope_begin(g);
    tg_tensor *scores = scores_of(widened(q), for_each_head(widened(k), heads), options);
    tg_tensor *is_blind = tg_all(tg_eq_scalar(scores, -INFINITY), TG_AXES(COLUMNS), TG_KEEP_AXES);
    /* A NaN in such a row, though it is not chosen, would reach the gradient of v. */
    tg_tensor *weights = tg_softmax(replaced(scores, is_blind, 0), COLUMNS);
    tg_tensor *means = tg_matmul(weights, for_each_head(widened(v), heads));
    tg_tensor *result = tg_keep(tg_cast(replaced(means, is_blind, 0), tg_dtype_of(q)));
    tg_scope_end(g);
    return result;
}
