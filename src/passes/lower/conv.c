/* Convolutions with a bias, and transposed ones. */
#include "passes/lower/lower.h"
#include "support/numbers.h"

const tg_node *tg_lower_biased_conv(tg_ir *ir, const tg_node *node)
{
    return biased(ir, tg_ir_node(ir, TG_OP_CONV, node->attrs, node->in, 2), node->in[2], 1);
}

/* A transposed convolution splits into phases. On each axis, phase p is the outputs at
 * p + v * stride. Only some evenly spaced taps reach those, and with them in reverse order it is an
 * ordinary convolution of stride 1, so nothing is multiplied by a zero between inputs. */
typedef struct {
    int64_t taps; /* may be 0 */
    int64_t last_tap, tap_step;
    int64_t dilation;
    int64_t before, after; /* of padding, or negative where inputs go unused */
} axis_phase;

static axis_phase phase_of_axis(const tg_conv_transpose_attrs *conv, int i, int64_t size,
                                int64_t phase)
{
    int64_t stride = conv->stride.at[i], dilation = conv->dilation.at[i];
    int64_t common = tg_gcd(stride, dilation), first_output = phase + conv->before.at[i];
    axis_phase p = {.tap_step = stride / common, .dilation = dilation / common};

    int64_t first_tap = 0, candidates = tg_lesser(size, p.tap_step);
    while (first_tap < candidates && (first_output - first_tap * dilation) % stride)
        first_tap++;
    if (first_tap == candidates)
        return p;
    p.taps = tg_ceil_div(size - first_tap, p.tap_step);
    p.last_tap = first_tap + (p.taps - 1) * p.tap_step;

    /* Output v meets the first tap at input v + lead. A phase has n + growth outputs. */
    int64_t lead = (first_output - first_tap * dilation) / stride;
    int64_t beyond_last_input =
        (size - 1) * dilation + conv->output_padding.at[i] - conv->before.at[i] - conv->after.at[i];
    int64_t growth = tg_floor_div(beyond_last_input, stride);
    p.before = (p.taps - 1) * p.dilation - lead;
    p.after = growth + lead;
    return p;
}

/* [C, O / groups, taps...] as [O, C / groups, taps...]. */
static const tg_node *outputs_first(tg_ir *ir, const tg_node *weight, int groups)
{
    tg_shape shape = weight->type->shape;
    tg_axes spatial = tg_ints_span(2, shape.count), moved = tg_ints_span(3, shape.count + 1);
    tg_shape taps = tg_ints_pick(&shape, &spatial);
    tg_dim inputs = tg_expr_div(ir, shape.at[0], groups), outputs = shape.at[1];
    weight = tg_ir_reshape(ir, weight, tg_ints_join(&TG_SHAPE(groups, inputs, outputs), &taps));
    weight = tg_ir_transpose(ir, weight, tg_ints_join(&TG_AXES(0, 2, 1), &moved));
    return tg_ir_reshape(ir, weight,
                         tg_ints_join(&TG_SHAPE(tg_expr_mul(ir, groups, outputs), inputs), &taps));
}

/* Phases are numbered in row-major order over the strides. */
static const tg_node *convolve_phase(tg_ir *ir, const tg_node *node, const tg_node *weight,
                                     const tg_type *type, int64_t phase)
{
    const tg_conv_transpose_attrs *transposed = &node->attrs->conv_transpose;
    int rank = tg_node_rank(node);
    tg_ints zeros = tg_ints_filled(rank, 0), ones = tg_ints_filled(rank, 1);
    tg_ints list = tg_ints_filled(rank - 2, 1);
    tg_conv_attrs conv = {list, list, list, list, transposed->groups};
    tg_slice_attrs taps = {weight->type->shape, zeros, ones}, wanted = {type->shape, zeros, ones};

    for (int axis = rank - 1, i = rank - 3; i >= 0; axis--, i--) {
        int64_t stride = transposed->stride.at[i];
        axis_phase p = phase_of_axis(transposed, i, tg_node_length(weight, axis), phase % stride);
        phase /= stride;
        if (!p.taps)
            return tg_ir_filled(ir, type, 0);
        taps.shape.at[axis] = p.taps;
        taps.start.at[axis] = p.last_tap;
        taps.step.at[axis] = -p.tap_step;
        conv.dilation.at[i] = p.dilation;
        conv.before.at[i] = tg_greater(p.before, 0);
        conv.after.at[i] = tg_greater(p.after, 0);
        wanted.start.at[axis] = tg_greater(-p.before, 0);
    }
    const tg_node *x = node->in[0];
    tg_shape input = x->type->shape;
    input.at[1] = tg_expr_mul(ir, tg_node_length(weight, 1), conv.groups);
    const tg_node *in[] = {tg_ir_reshape(ir, x, input), tg_ir_slice(ir, weight, taps)};
    return tg_ir_slice(ir, tg_ir_node(ir, TG_OP_CONV, &conv, in, 2), wanted);
}

/* Equal phases [N, O, v...] as one tensor [N, O, v * stride...]. It is stored with the phases
 * still axes of their own and the channels last, so that whole vectors come from one phase. */
static const tg_node *interleave(tg_ir *ir, const tg_node **phases, int count,
                                 const tg_ints *stride)
{
    if (count == 1)
        return phases[0];
    tg_shape shape = phases[0]->type->shape;
    const tg_node *stacked =
        tg_ir_reshape(ir, tg_ir_concat(ir, phases, count, 0), tg_ints_join(stride, &shape));
    int spatial = stride->count;
    tg_axes order = TG_AXES(spatial);
    tg_shape joined = TG_SHAPE(shape.at[0]);
    for (int i = 0; i < spatial; i++) {
        tg_ints_push(&order, spatial + 2 + i);
        tg_ints_push(&order, i);
        tg_ints_push(&joined, tg_expr_mul(ir, shape.at[2 + i], stride->at[i]));
    }
    tg_ints_push(&order, spatial + 1);
    tg_ints_push(&joined, shape.at[1]);
    const tg_node *stored = tg_ir_stored(ir, tg_ir_transpose(ir, stacked, order));
    tg_axes places = tg_ints_span(1, spatial + 1);
    return tg_ir_transpose(ir, tg_ir_reshape(ir, stored, joined),
                           tg_ints_join(&TG_AXES(0, spatial + 1), &places));
}

/* Whether every phase has the same number of taps, side by side. */
static bool has_equal_phases(const tg_node *node)
{
    const tg_conv_transpose_attrs *conv = &node->attrs->conv_transpose;
    bool equal = conv->groups == 1 && 2 * tg_node_rank(node) - 2 <= TG_MAX_RANK;
    for (int i = 0; i < conv->stride.count; i++) {
        tg_dim taps = tg_node_length(node->in[1], 2 + i);
        equal = equal && conv->dilation.at[i] == 1 && taps > 0 && taps % conv->stride.at[i] == 0;
    }
    return equal;
}

/* [C, O, taps...] as [phases... * O, C, taps of a phase...], in reverse order. */
static const tg_node *phases_as_outputs(tg_ir *ir, const tg_node *weight, const tg_ints *stride)
{
    int n = stride->count;
    tg_shape split = TG_SHAPE(tg_node_length(weight, 0), tg_node_length(weight, 1));
    tg_shape shape =
        TG_SHAPE(tg_expr_mul(ir, split.at[1], tg_expr_product(ir, stride)), split.at[0]);
    tg_slice_attrs reversed = {.start = TG_INTS(0, 0), .step = TG_INTS(1, 1)};
    tg_axes phases = {0}, rest = TG_AXES(1, 0);
    for (int i = 0; i < n; i++) {
        int64_t taps = tg_node_length(weight, 2 + i) / stride->at[i];
        tg_ints_push(&rest, split.count);
        tg_ints_push(&phases, split.count + 1);
        split = tg_ints_join(&split, &TG_SHAPE(taps, stride->at[i]));
        tg_ints_push(&shape, taps);
        tg_ints_push(&reversed.start, taps - 1);
        tg_ints_push(&reversed.step, -1);
    }
    reversed.shape = shape;
    weight = tg_ir_transpose(ir, tg_ir_reshape(ir, weight, split), tg_ints_join(&phases, &rest));
    return tg_ir_slice(ir, tg_ir_reshape(ir, weight, shape), reversed);
}

/* Equal phases read the same windows, so they are the output channels of one convolution. */
static const tg_node *convolve_all_phases(tg_ir *ir, const tg_node *node)
{
    const tg_conv_transpose_attrs *transposed = &node->attrs->conv_transpose;
    const tg_ints *stride = &transposed->stride;
    int n = stride->count;
    const tg_node *weight = phases_as_outputs(ir, node->in[1], stride);
    tg_ints ones = tg_ints_filled(n, 1);
    tg_conv_attrs conv = {ones, ones, ones, ones, 1};
    tg_slice_attrs wanted = {node->type->shape, tg_ints_filled(n + 2, 0), tg_ints_filled(n + 2, 1)};
    for (int i = 0; i < n; i++) {
        int64_t reach = tg_node_length(weight, 2 + i) - 1;
        int64_t unused = tg_lesser(transposed->before.at[i] / stride->at[i], reach);
        int64_t growth = transposed->output_padding.at[i] - transposed->after.at[i];
        conv.before.at[i] = reach - unused;
        conv.after.at[i] = tg_greater(reach - tg_floor_div(-growth, stride->at[i]), 0);
        wanted.start.at[2 + i] = transposed->before.at[i] - unused * stride->at[i];
    }
    const tg_node *y =
        tg_ir_node(ir, TG_OP_CONV, &conv, (const tg_node *[]){node->in[0], weight}, 2);

    tg_shape joined = y->type->shape, split = tg_ints_join(&TG_SHAPE(joined.at[0]), stride);
    tg_ints_push(&split, joined.at[1] = tg_node_length(node, 1));
    tg_axes order = TG_AXES(0, n + 1);
    for (int i = 0; i < n; i++) {
        order = tg_ints_join(&order, &TG_AXES(split.count, 1 + i));
        tg_ints_push(&split, joined.at[2 + i]);
        joined.at[2 + i] = tg_expr_mul(ir, joined.at[2 + i], stride->at[i]);
    }
    y = biased(ir, tg_ir_transpose(ir, tg_ir_reshape(ir, y, split), order), operand(node, 2), 1);
    return tg_ir_slice(ir, tg_ir_reshape(ir, y, joined), wanted);
}

const tg_node *tg_lower_conv_transpose(tg_ir *ir, const tg_node *node)
{
    if (has_equal_phases(node))
        return convolve_all_phases(ir, node);
    const tg_conv_transpose_attrs *conv = &node->attrs->conv_transpose;
    tg_shape shape = node->type->shape;
    for (int i = 0; i < conv->stride.count; i++)
        shape.at[2 + i] = tg_expr_ceil_div(ir, shape.at[2 + i], conv->stride.at[i]);
    const tg_type *type = tg_ir_type(ir, node->type->dtype, &shape);
    const tg_node *weight = outputs_first(ir, node->in[1], conv->groups);

    int count = (int)tg_expr_product(ir, &conv->stride);
    const tg_node **phases = TG_NEW(&ir->arena, const tg_node *, count);
    for (int i = 0; i < count; i++)
        phases[i] = biased(ir, convolve_phase(ir, node, weight, type, i), operand(node, 2), 1);

    tg_slice_attrs wanted = {node->type->shape, tg_ints_filled(shape.count, 0),
                             tg_ints_filled(shape.count, 1)};
    return tg_ir_slice(ir, interleave(ir, phases, count, &conv->stride), wanted);
}
