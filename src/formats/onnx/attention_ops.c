/* Attention, and the operators that prepare its operands. */
#include "formats/onnx/node.h"

#include <math.h>

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, KEY_COUNTS };

/* An input as [batch, head, position, element]. One of rank 3 is cut into `heads_name` heads. */
static tg_tensor *by_head(tg_onnx_node *node, int index, const char *heads_name)
{
    tg_tensor *x = tg_onnx_input(node, index);
    if (tg_rank(x) == 3)
        return tg_swap_axes(tg_onnx_split_last(x, tg_onnx_count(node, heads_name, 0)), 1, 2);
    tg_onnx_expect_rank(node, index, 4);
    tg_onnx_dismiss(node, heads_name);
    return x;
}

/* Undoes by_head for the first input. */
static tg_tensor *like_first_input(tg_onnx_node *node, tg_tensor *x)
{
    return tg_rank(tg_onnx_input(node, 0)) == 4 ? x : tg_onnx_merge_last(tg_swap_axes(x, 1, 2));
}

static tg_tensor *with_past(tg_onnx_node *node, int index, int past_index)
{
    tg_tensor *x = by_head(node, index, "kv_num_heads");
    if (!tg_onnx_has_input(node, past_index))
        return x;
    /* A cache of halves stays one, and the new rows are rounded to join it. */
    tg_tensor *past = tg_onnx_input(node, past_index);
    return tg_concat((tg_tensor *[]){past, tg_cast(x, tg_dtype_of(past))}, 2, 2);
}

static void hide(tg_attention_options *options, tg_tensor *hidden)
{
    options->masked_out = options->masked_out ? tg_logical_or(options->masked_out, hidden) : hidden;
}

/* A mask that is too short hides the keys past its end. */
static void apply_mask(tg_onnx_node *node, tg_attention_options *options, tg_dim keys)
{
    tg_tensor *mask = tg_onnx_input(node, MASK);
    bool is_bool = tg_onnx_input_dtype(node, MASK) == TG_BOOL;
    tg_dim missing = tg_dim_max(node->g, tg_dim_sub(node->g, keys, tg_length(mask, -1)), 0);
    if (!is_bool)
        mask = tg_onnx_like_input(node, mask);
    mask = tg_pad(mask, TG_INTS(0), TG_INTS(missing),
                  &(tg_pad_options){.value = is_bool ? 0 : -INFINITY});
    if (is_bool)
        hide(options, tg_logical_not(mask));
    else
        options->bias = mask;
}

static int window_size(tg_onnx_node *node, const char *name)
{
    int size = tg_onnx_int(node, name, -1);
    if (size < -1)
        tg_fail(TG_ERR_ARG, "%s=%d is below -1", name, size);
    return size;
}

/* Hides keys by where they are: in the future, outside the window, or in the padding. */
static void apply_positions(tg_onnx_node *node, tg_attention_options *options, tg_dim queries,
                            tg_dim keys)
{
    tg_graph *g = node->g;
    tg_dim past =
        tg_onnx_has_input(node, PAST_KEY) ? tg_length(tg_onnx_input(node, PAST_KEY), 2) : 0;
    tg_tensor *key = tg_iota(g, TG_I64, TG_SHAPE(keys), 0);
    tg_tensor *first_query = tg_from_dim(g, past);
    bool has_counts = tg_onnx_has_input(node, KEY_COUNTS);
    if (has_counts) {
        tg_tensor *counts = tg_onnx_along(tg_onnx_input(node, KEY_COUNTS), 0, 4);
        hide(options, tg_ge(key, counts));
        first_query = tg_sub(counts, tg_from_dim(g, queries));
    }

    int left = window_size(node, "left_window_size");
    int right = window_size(node, "right_window_size");
    if (tg_onnx_int(node, "is_causal", 0)) {
        bool ends_together = tg_dim_add(g, past, queries) == keys;
        if (!has_counts && (past == 0 || ends_together))
            options->causal = past == 0 ? TG_CAUSAL_TOP_LEFT : TG_CAUSAL_BOTTOM_RIGHT;
        right = options->causal ? -1 : 0;
    }
    tg_tensor *query = tg_add(tg_iota(g, TG_I64, TG_SHAPE(queries, 1), 0), first_query);
    if (left >= 0)
        hide(options, tg_gt_scalar(tg_sub(query, key), left));
    if (right >= 0)
        hide(options, tg_gt_scalar(tg_sub(key, query), right));
    if (options->causal && tg_onnx_has_output(node, 3))
        hide(options, tg_gt(key, query));
}

/* The scores as they are after one of the steps that tg_attention keeps to itself. */
static tg_tensor *scores_at(int step, tg_tensor *q, tg_tensor *k,
                            const tg_attention_options *options)
{
    enum { PRODUCT, CAPPED, BIASED, NORMALIZED };
    k = tg_onnx_repeat_each(k, 1, tg_length(q, 1));
    tg_tensor *scale = options->scale ? tg_scalar_like(q, options->scale)
                                      : tg_rsqrt(tg_onnx_length_like(q, tg_length(q, 3)));
    tg_tensor *scores = tg_matmul(tg_mul(q, scale), tg_swap_axes(k, 2, 3));
    if (step >= CAPPED && options->softcap)
        scores = tg_mul_scalar(tg_tanh(tg_div_scalar(scores, options->softcap)), options->softcap);
    if (step >= BIASED && options->bias)
        scores = tg_add(scores, options->bias);
    if (step >= BIASED && options->masked_out)
        scores = tg_where(options->masked_out, tg_scalar_like(q, -INFINITY), scores);
    if (step < NORMALIZED)
        return scores;
    tg_tensor *is_blind = tg_eq_scalar(tg_max(scores, TG_AXES(3), TG_KEEP_AXES), -INFINITY);
    return tg_where(is_blind, tg_scalar_like(q, 0), tg_softmax(scores, 3));
}

static tg_tensor *attention(tg_onnx_node *node)
{
    if (tg_onnx_has_input(node, PAST_KEY) != tg_onnx_has_input(node, PAST_VALUE))
        tg_fail(TG_ERR_FORMAT, "'past_key' and 'past_value' must come together");
    tg_tensor *q = tg_onnx_widened(by_head(node, QUERY, "q_num_heads"));
    tg_tensor *k = with_past(node, KEY, PAST_KEY), *v = with_past(node, VALUE, PAST_VALUE);
    tg_onnx_set_output(node, 1, k);
    tg_onnx_set_typed_output(node, 2, v, tg_onnx_input_dtype(node, VALUE));

    tg_attention_options options = {tg_onnx_real(node, "scale", 0),
                                    fmax(tg_onnx_real(node, "softcap", 0), 0)};
    if (TG_ONNX_ATTRIBUTE(node, "scale", FLOAT))
        options.scale = TG_EXACTLY(options.scale);
    if (tg_onnx_has_input(node, MASK))
        apply_mask(node, &options, tg_length(k, 2));
    apply_positions(node, &options, tg_length(q, 2), tg_length(k, 2));

    /* The softmax never runs in less than f32, so only f64 asks for anything. */
    bool in_f64 = tg_onnx_dtype_attribute(node, "softmax_precision", TG_F32) == TG_F64;
    tg_dtype dtype = in_f64 ? TG_F64 : tg_dtype_of(q);
    q = tg_cast(q, dtype);
    k = tg_cast(k, dtype);
    options.bias = tg_cast(options.bias, dtype);

    int step = tg_onnx_int(node, "qk_matmul_output_mode", 0);
    if (step < 0 || step > 3)
        tg_onnx_only(node, "qk_matmul_output_mode", 0);
    if (tg_onnx_has_output(node, 3))
        tg_onnx_set_output(node, 3, tg_onnx_like_input(node, scores_at(step, q, k, &options)));
    tg_tensor *result = tg_attention(q, k, tg_cast(v, dtype), &options);
    return like_first_input(node, tg_onnx_like_input(node, result));
}

/* A table of cosines or sines as [batch, 1, position, pair]. */
static tg_tensor *rotation_table(tg_onnx_node *node, int index, tg_dim pairs)
{
    tg_tensor *table = tg_onnx_input(node, index);
    if (tg_onnx_has_input(node, 3))
        table = tg_embedding(table, tg_onnx_input(node, 3));
    return tg_onnx_widened(tg_unsqueeze(tg_narrow(table, 2, 0, pairs), 1));
}

static tg_tensor *rotary_embedding(tg_onnx_node *node)
{
    tg_tensor *x = tg_onnx_widened(by_head(node, 0, "num_heads"));
    tg_dim width = tg_onnx_int(node, "rotary_embedding_dim", 0);
    width = width ? width : tg_length(x, 3);
    tg_dim pairs = tg_dim_div(node->g, width, 2);
    tg_tensor *cosine = rotation_table(node, 1, pairs), *sine = rotation_table(node, 2, pairs);

    bool interleaved = tg_onnx_int(node, "interleaved", 0);
    int pair_axis = interleaved ? 4 : 3, other_axis = interleaved ? 3 : 4;
    tg_tensor *paired = tg_onnx_split_last(tg_narrow(x, 3, 0, width), interleaved ? pairs : 2);
    tg_shape signs_shape = TG_SHAPE(1, 1, 1, 2, 2);
    signs_shape.at[other_axis] = 1;
    tg_tensor *signs = tg_affine(tg_iota(node->g, tg_dtype_of(x), signs_shape, pair_axis), 2, -1);
    tg_tensor *turned = tg_add(
        tg_mul(paired, tg_unsqueeze(cosine, pair_axis)),
        tg_mul(tg_flip(paired, TG_AXES(pair_axis)), tg_mul(tg_unsqueeze(sine, pair_axis), signs)));
    tg_tensor *parts[] = {tg_onnx_merge_last(turned), tg_slice(x, 3, width, TG_END, 1)};
    return like_first_input(node, tg_concat(parts, 2, 3));
}

const tg_onnx_operator tg_onnx_attention_ops[] = {
    {"Attention", 23, 3, 7, attention, .halves = TG_HALVES_CARRIED},
    {"RotaryEmbedding", 23, 3, 4, rotary_embedding, .halves = TG_HALVES_CARRIED},
    {0},
};
