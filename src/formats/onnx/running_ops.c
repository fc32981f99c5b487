/* Operators whose result at each position sums up the positions before it. */
#include "formats/onnx/node.h"

#include <math.h>

typedef tg_tensor *cumulative(tg_tensor *x, int axis, const tg_cumulative_options *options);

static tg_tensor *accumulate(tg_onnx_node *node, cumulative *run)
{
    tg_tensor *x = tg_onnx_input(node, 0);
    int axis = tg_onnx_axis(tg_onnx_input_number(node, 1, 0), tg_rank(x));
    tg_cumulative_options options = {tg_onnx_int(node, "reverse", 0),
                                     tg_onnx_int(node, "exclusive", 0)};
    return tg_onnx_like_input(node, run(x, axis, &options));
}

static tg_tensor *running_sum(tg_onnx_node *node)
{
    return accumulate(node, tg_cumsum);
}

static tg_tensor *running_product(tg_onnx_node *node)
{
    return accumulate(node, tg_cumprod);
}

/* Equal infinities have no difference. */
static void add_logarithms(tg_tensor **total, tg_tensor *const *row, tg_tensor **output,
                           void *context)
{
    (void)context;
    tg_tensor *gap = tg_where(tg_eq(*total, *row), tg_scalar_like(*row, 0), tg_sub(*total, *row));
    *total = tg_add(tg_maximum(*total, *row), tg_softplus(tg_neg(tg_abs(gap))));
    *output = *total;
}

static tg_tensor *running_log_sum_exp(tg_onnx_node *node)
{
    int axis = tg_onnx_int(node, "axis", 0);
    tg_tensor *rows = tg_swap_axes(tg_cast(tg_onnx_input(node, 0), TG_F64), 0, axis);
    tg_shape shape = tg_shape_of(rows);
    tg_axes others = tg_axes_other(&TG_AXES(0), shape.count);
    tg_tensor *total = tg_full(node->g, TG_F64, tg_ints_pick(&shape, &others), -INFINITY);
    tg_tensor *totals = NULL;
    tg_scan(node->g, &(tg_scan_arguments){&total, &rows, &totals, 1, 1, 1}, add_logarithms, NULL);
    return tg_onnx_like_input(node, tg_swap_axes(totals, 0, axis));
}

static tg_tensor *causal_conv(tg_onnx_node *node)
{
    tg_graph *g = node->g;
    tg_onnx_expect_rank(node, 0, 3);
    tg_tensor *x = tg_onnx_input(node, 0), *weights = tg_onnx_input(node, 1);
    int dilation = tg_onnx_count(node, "dilation", 1);
    tg_dim length = tg_length(x, 2);
    tg_dim history = tg_dim_mul(g, tg_dim_sub(g, tg_length(weights, 2), 1), dilation);
    tg_shape state = TG_SHAPE(tg_length(x, 0), tg_length(x, 1), history);
    tg_tensor *past = tg_onnx_has_input(node, 3) ? tg_expect_shape(tg_onnx_input(node, 3), state)
                                                 : tg_zeros(g, tg_dtype_of(x), state);
    x = tg_concat((tg_tensor *[]){past, x}, 2, 2);
    tg_onnx_set_output(node, 1, tg_narrow(x, 2, length, history));

    /* A convolution has at least one window, so an input that may be empty gets a spare one. */
    tg_conv_options options = {.dilation = TG_INTS(dilation),
                               .padding_end = TG_INTS(tg_dim_lower_bound(g, length) == 0),
                               .groups = tg_onnx_channel_count(node)};
    x = tg_conv(x, weights, tg_onnx_input(node, 2), &options);
    x = tg_narrow(x, 2, 0, length);
    return TG_ONNX_CHOICE(node, "activation", "none", "silu", "swish") ? tg_silu(x) : x;
}

/* Linear attention. Its state is [sample, head, key element, value element]. */
enum { QUERY, KEY, VALUE, PAST_STATE, DECAY, RATE };

typedef struct {
    bool decays, corrects;
} update_rule;

/* Each row is [sample, head, element], but a head of the state may have several queries. */
static void attend_linearly(tg_tensor **state, tg_tensor *const *rows, tg_tensor **outputs,
                            void *context)
{
    const update_rule *rule = context;
    tg_tensor *const *optional = rows + PAST_STATE;
    tg_tensor *value = tg_unsqueeze(rows[VALUE], 2);
    if (rule->decays)
        *state = tg_mul(*state, tg_unsqueeze(tg_exp(*optional++), 3));
    if (rule->corrects)
        value = tg_mul(tg_unsqueeze(*optional, 3),
                       tg_sub(value, tg_matmul(tg_unsqueeze(rows[KEY], 2), *state)));
    *state = tg_add(*state, tg_mul(tg_unsqueeze(rows[KEY], 3), value));
    outputs[0] = tg_matmul(rows[QUERY], *state);
    outputs[1] = *state;
}

/* An input as [step, sample, head, element]. */
static tg_tensor *by_step(tg_onnx_node *node, int index, tg_dim heads)
{
    tg_onnx_expect_rank(node, index, 3);
    tg_tensor *x = tg_cast(tg_onnx_input(node, index), TG_F32);
    return tg_swap_axes(tg_onnx_split_last(x, heads), 0, 1);
}

static update_rule read_update_rule(tg_onnx_node *node)
{
    enum { GATED_DELTA, GATED, DELTA, LINEAR };
    int name = TG_ONNX_CHOICE(node, "update_rule", "gated_delta", "gated", "delta", "linear");
    update_rule rule = {name <= GATED, name == GATED_DELTA || name == DELTA};
    if (rule.decays != tg_onnx_has_input(node, DECAY) ||
        rule.corrects != tg_onnx_has_input(node, RATE))
        tg_fail(TG_ERR_FORMAT, "the inputs 'decay' and 'beta' do not fit 'update_rule'");
    return rule;
}

static tg_tensor *linear_attention(tg_onnx_node *node)
{
    tg_graph *g = node->g;
    tg_onnx_dismiss(node, "chunk_size");
    update_rule rule = read_update_rule(node);
    int query_heads = tg_onnx_count(node, "q_num_heads", 0);
    int key_heads = tg_onnx_count(node, "kv_num_heads", 0);
    int heads =
        tg_onnx_int(node, "v_num_heads", 0) ? tg_onnx_count(node, "v_num_heads", 0) : key_heads;

    tg_tensor *q = by_step(node, QUERY, query_heads);
    tg_dim steps = tg_length(q, 0), samples = tg_length(q, 1), depth = tg_length(q, 3);
    double scale = tg_onnx_real(node, "scale", 0);
    q = scale ? tg_mul_scalar(q, scale) : tg_mul(q, tg_rsqrt(tg_onnx_length_like(q, depth)));
    q = tg_reshape(q, TG_SHAPE(steps, samples, key_heads, query_heads / key_heads, depth));
    tg_tensor *rows[RATE] = {tg_onnx_repeat_each(q, 2, heads),
                             tg_onnx_repeat_each(by_step(node, KEY, key_heads), 2, heads),
                             by_step(node, VALUE, heads)};
    int count = PAST_STATE;
    if (rule.decays)
        rows[count++] = by_step(node, DECAY, heads);
    if (rule.corrects)
        rows[count++] = by_step(node, RATE, tg_length(tg_onnx_input(node, RATE), -1));

    bool has_past = tg_onnx_has_input(node, PAST_STATE);
    tg_dtype state_dtype = tg_onnx_input_dtype(node, has_past ? PAST_STATE : QUERY);
    tg_shape shape = TG_SHAPE(samples, heads, depth, tg_length(rows[VALUE], 3));
    tg_tensor *state =
        has_past ? tg_cast(tg_onnx_input(node, PAST_STATE), TG_F32) : tg_zeros(g, TG_F32, shape);
    tg_tensor *outputs[2];
    tg_scan(g, &(tg_scan_arguments){&state, rows, outputs, 1, count, 2}, attend_linearly, &rule);
    tg_onnx_set_typed_output(node, 1, state, state_dtype);
    tg_onnx_set_typed_output(node, 2, tg_swap_axes(outputs[1], 0, 1), state_dtype);
    tg_tensor *output = tg_onnx_merge_last(tg_onnx_merge_last(outputs[0]));
    return tg_onnx_like_input(node, tg_swap_axes(output, 0, 1));
}

const tg_onnx_operator tg_onnx_running_ops[] = {
    {"CumSum", 11, 2, 2, running_sum},
    {"CumProd", 26, 2, 2, running_product},
    {"LogCumSumExp", 29, 1, 1, running_log_sum_exp},
    {"CausalConvWithState", 27, 2, 4, causal_conv},
    {"LinearAttention", 27, 3, 6, linear_attention},
    {0},
};
