/* Operators that pick elements out of tensors, or put tensors together. */
#include "formats/onnx/node.h"

/* Going backwards, ONNX clamps a start before the first element to that element. Python, whose
 * rule tg_slice follows, gives an empty slice there. */
static tg_dim clamp_backward_start(tg_graph *g, tg_dim start, tg_dim length)
{
    if (start == INT64_MIN)
        return 0;
    if (tg_dim_is_number(start) && start < -1)
        return tg_dim_max(g, tg_dim_add(g, start, length), 0);
    if (!tg_dim_is_number(start) && tg_dim_lower_bound(g, start) < -1)
        return tg_dim_max(g, start, tg_dim_sub(g, 0, length));
    return start;
}

/* Element `i` of the starts or ends, counted from the front and clamped. */
static tg_tensor *slice_end(tg_onnx_node *node, int input, int i, tg_dim length, tg_dim low,
                            tg_dim high)
{
    tg_tensor *end = tg_cast(tg_onnx_column(tg_onnx_input(node, input), i), TG_I64);
    end = tg_where(tg_lt_scalar(end, 0), tg_add(end, tg_from_dim(node->g, length)), end);
    return tg_clamp(end, tg_from_dim(node->g, low), tg_from_dim(node->g, high));
}

/* Slices one axis between ends that only a run knows. */
static tg_tensor *late_slice(tg_onnx_node *node, tg_tensor *x, int i, int axis, int64_t step)
{
    tg_graph *g = node->g;
    tg_dim length = tg_length(x, axis), last = step < 0 ? tg_dim_sub(g, length, 1) : length;
    tg_tensor *start = slice_end(node, 1, i, length, 0, last);
    tg_tensor *span = tg_sub(slice_end(node, 2, i, length, step < 0 ? -1 : 0, last), start);
    tg_tensor *stride = tg_integer(g, TG_I64, step);
    tg_tensor *count = tg_ceil(tg_div(tg_cast(span, TG_F64), tg_cast(stride, TG_F64)));
    tg_dim kept = tg_onnx_computed_length(node, tg_cast(tg_relu(count), TG_I64), length);
    return tg_take(x, tg_add(tg_mul(tg_arange(g, TG_I64, 0, kept, 1), stride), start), axis);
}

/* A list with only its count. */
static tg_onnx_list unknown_list(const tg_onnx_node *node, int index)
{
    tg_onnx_expect_rank(node, index, 1);
    tg_dim count = tg_element_count(tg_onnx_input(node, index));
    if (!tg_dim_is_number(count) || count > TG_MAX_RANK)
        tg_fail(TG_ERR_SHAPE, "input %d must have at most one element an axis", index);
    return (tg_onnx_list){NULL, (int)count};
}

static tg_tensor *slice(tg_onnx_node *node)
{
    tg_tensor *x = tg_onnx_input(node, 0);
    bool is_late = tg_onnx_is_late(node, 1) || tg_onnx_is_late(node, 2);
    tg_onnx_list starts =
        is_late ? unknown_list(node, 1) : tg_onnx_moved_dims(node, "starts", 1, 10);
    tg_onnx_list ends = is_late ? unknown_list(node, 2) : tg_onnx_moved_dims(node, "ends", 2, 10);
    tg_axes axes = tg_onnx_moved_axes(node, "axes", 3, 10, tg_rank(x));
    tg_onnx_list steps = tg_onnx_input_numbers(node, 4);
    tg_onnx_expect_count("ends", ends.count, starts.count);
    if (axes.count)
        tg_onnx_expect_count("axes", axes.count, starts.count);
    if (steps.count)
        tg_onnx_expect_count("steps", steps.count, starts.count);

    for (int i = 0; i < starts.count; i++) {
        int axis = axes.count ? (int)axes.at[i] : i;
        int64_t step = steps.count ? steps.at[i] : 1;
        if (is_late) {
            x = late_slice(node, x, i, axis, step);
            continue;
        }
        tg_dim start = starts.at[i];
        if (step < 0)
            start = clamp_backward_start(node->g, start, tg_length(x, axis));
        x = tg_slice(x, axis, start, ends.at[i], step);
    }
    return x;
}

/* Equal parts, but for the last, which takes what is left. */
static const tg_dim *divide_length(tg_onnx_node *node, tg_dim length, int count)
{
    tg_dim *lengths = TG_NEW(tg_onnx_arena(node), tg_dim, count);
    for (int i = 0; i < count; i++)
        lengths[i] = tg_dim_ceil_div(node->g, length, count);
    lengths[count - 1] = tg_dim_sub(node->g, length, tg_dim_mul(node->g, lengths[0], count - 1));
    return lengths;
}

static tg_tensor *split(tg_onnx_node *node)
{
    tg_tensor *x = tg_onnx_input(node, 0);
    int axis = tg_onnx_int(node, "axis", 0);
    int count = node->outputs.count;
    tg_onnx_expect_count("the list of outputs", count, tg_onnx_int(node, "num_outputs", count));

    tg_onnx_list lengths = tg_onnx_moved_dims(node, "split", 1, 13);
    if (lengths.count)
        tg_onnx_expect_count("split", lengths.count, count);
    else
        lengths.at =
            tg_onnx_opset(node) < 18 ? NULL : divide_length(node, tg_length(x, axis), count);
    tg_split(x, axis, lengths.at, count, node->results);
    return node->results[0];
}

static tg_tensor *concat(tg_onnx_node *node)
{
    return tg_concat(node->operands, node->inputs.count, tg_onnx_required_int(node, "axis"));
}

static tg_tensor *pad_by_wrapping(tg_tensor *x, tg_ints before, tg_ints after)
{
    tg_graph *g = tg_graph_of(x);
    for (int axis = 0; axis < before.count; axis++) {
        if (before.at[axis] == 0 && after.at[axis] == 0)
            continue;
        tg_dim length = tg_length(x, axis);
        tg_tensor *positions = tg_arange(g, TG_I64, tg_dim_sub(g, 0, before.at[axis]),
                                         tg_dim_add(g, length, after.at[axis]), 1);
        x = tg_take(x, tg_remainder(positions, tg_from_dim(g, length)), axis);
    }
    return x;
}

static tg_tensor *pad_value(tg_onnx_node *node, tg_tensor *x)
{
    if (tg_onnx_has_input(node, 2))
        return tg_onnx_input(node, 2);
    return tg_scalar_like(x, tg_onnx_opset(node) < 11 ? tg_onnx_real(node, "value", 0) : 0);
}

static tg_ints positive_part(tg_graph *g, tg_ints amounts)
{
    TG_EACH (amount, amounts)
        *amount = tg_dim_max(g, *amount, 0);
    return amounts;
}

static tg_tensor *cut_negative_pads(tg_graph *g, tg_tensor *x, tg_ints before, tg_ints after)
{
    for (int axis = 0; axis < before.count; axis++) {
        tg_dim front = tg_dim_min(g, before.at[axis], 0);
        tg_dim change = tg_dim_add(g, front, tg_dim_min(g, after.at[axis], 0));
        x = tg_narrow(x, axis, tg_dim_sub(g, 0, front), tg_dim_add(g, tg_length(x, axis), change));
    }
    return x;
}

static tg_tensor *pad(tg_onnx_node *node)
{
    tg_graph *g = node->g;
    tg_tensor *x = tg_onnx_input(node, 0);
    int rank = tg_rank(x);
    tg_axes axes = tg_onnx_has_input(node, 3) ? tg_onnx_axes(tg_onnx_input_numbers(node, 3), rank)
                                              : tg_ints_span(0, rank);
    tg_onnx_list pads = tg_onnx_moved_dims(node, "pads", 1, 11);
    tg_onnx_expect_count("pads", pads.count, 2 * axes.count);
    tg_ints before = tg_ints_filled(rank, 0);
    tg_ints after = before;
    for (int i = 0; i < axes.count; i++) {
        before.at[axes.at[i]] = pads.at[i];
        after.at[axes.at[i]] = pads.at[i + axes.count];
    }
    tg_ints front = positive_part(g, before);
    tg_ints back = positive_part(g, after);

    /* A cut may reach into a constant padding. The other modes repeat what the cut leaves. */
    enum { CONSTANT, REFLECT, EDGE, WRAP };
    int mode = TG_ONNX_CHOICE(node, "mode", "constant", "reflect", "edge", "wrap");
    tg_tensor *value = pad_value(node, x);
    if (mode == CONSTANT)
        return cut_negative_pads(g, tg_pad_with(x, front, back, value), before, after);
    x = cut_negative_pads(g, x, before, after);
    if (mode == WRAP)
        return pad_by_wrapping(x, front, back);
    return tg_pad(x, front, back, &(tg_pad_options){mode == EDGE ? TG_PAD_EDGE : TG_PAD_REFLECT});
}

static tg_tensor *gather(tg_onnx_node *node)
{
    return tg_take(tg_onnx_input(node, 0), tg_onnx_input(node, 1), tg_onnx_int(node, "axis", 0));
}

static tg_tensor *gather_elements(tg_onnx_node *node)
{
    tg_tensor *x = tg_onnx_input(node, 0);
    tg_tensor *indices = tg_onnx_input(node, 1);
    int axis = tg_onnx_axis(tg_onnx_int(node, "axis", 0), tg_rank(x));
    tg_onnx_expect_count("the shape of the indices", tg_rank(indices), tg_rank(x));
    /* The indices may cover only the start of the other axes. */
    for (int other = 0; other < tg_rank(indices); other++)
        if (other != axis)
            x = tg_narrow(x, other, 0, tg_length(indices, other));
    return tg_take_along_axis(x, indices, axis);
}

static tg_tensor *gather_nd(tg_onnx_node *node)
{
    tg_tensor *x = tg_onnx_input(node, 0);
    tg_tensor *indices = tg_onnx_input(node, 1);
    int batch_rank = tg_onnx_int(node, "batch_dims", 0);
    if (batch_rank < 0 || batch_rank >= tg_rank(indices))
        tg_fail(TG_ERR_ARG, "batch_dims=%d does not fit indices of rank %d", batch_rank,
                tg_rank(indices));

    tg_shape tuples = tg_shape_of(indices);
    tuples.count--;
    tg_tensor *by_axis[TG_MAX_RANK];
    int depth = tg_onnx_split_tuples(indices, tg_rank(x) - batch_rank, by_axis + batch_rank);
    for (int axis = 0; axis < batch_rank; axis++)
        by_axis[axis] = tg_iota(node->g, TG_I64, tuples, axis);
    return tg_gather(x, by_axis, batch_rank + depth);
}

static tg_tensor *triangle(tg_onnx_node *node)
{
    tg_tensor *x = tg_onnx_input(node, 0);
    tg_shape plane = TG_SHAPE(tg_length(x, -2), tg_length(x, -1));
    tg_tensor *diagonal =
        tg_sub(tg_iota(node->g, TG_I64, plane, 1), tg_iota(node->g, TG_I64, plane, 0));
    tg_tensor *border = tg_onnx_has_input(node, 1)
                            ? tg_reshape(tg_onnx_input(node, 1), TG_SCALAR_SHAPE)
                            : tg_scalar_like(diagonal, 0);
    tg_tensor *kept = (tg_onnx_int(node, "upper", 1) ? tg_ge : tg_le)(diagonal, border);
    return tg_where(kept, x, tg_scalar_like(x, 0));
}

/* An odd difference is made up at the end. */
static tg_tensor *center_crop_pad(tg_onnx_node *node)
{
    tg_graph *g = node->g;
    tg_tensor *x = tg_onnx_input(node, 0);
    tg_axes axes = tg_onnx_axes(tg_onnx_ints(node, "axes"), tg_rank(x));
    axes = axes.count ? axes : tg_ints_span(0, tg_rank(x));
    tg_onnx_list lengths = tg_onnx_input_dims(node, 1);
    tg_onnx_expect_count("shape", lengths.count, axes.count);
    tg_ints before = tg_ints_filled(tg_rank(x), 0), after = before;
    for (int i = 0; i < axes.count; i++) {
        int axis = (int)axes.at[i];
        tg_dim length = tg_length(x, axis), kept = tg_dim_min(g, length, lengths.at[i]);
        tg_dim added = tg_dim_sub(g, lengths.at[i], kept);
        x = tg_narrow(x, axis, tg_dim_div(g, tg_dim_sub(g, length, kept), 2), kept);
        before.at[axis] = tg_dim_div(g, added, 2);
        after.at[axis] = tg_dim_sub(g, added, before.at[axis]);
    }
    return tg_pad(x, before, after, NULL);
}

static tg_tensor *reverse_sequence(tg_onnx_node *node)
{
    tg_tensor *x = tg_onnx_input(node, 0);
    int rank = tg_rank(x), axis = tg_onnx_int(node, "time_axis", 0);
    tg_tensor *lengths =
        tg_onnx_along(tg_onnx_input(node, 1), tg_onnx_int(node, "batch_axis", 1), rank);
    tg_tensor *step =
        tg_onnx_along(tg_arange(node->g, TG_I64, 0, tg_length(x, axis), 1), axis, rank);
    tg_tensor *mirrored = tg_sub(tg_sub_scalar(lengths, 1), step);
    return tg_take_along_axis(x, tg_where(tg_lt(step, lengths), mirrored, step), axis);
}

const tg_onnx_operator tg_onnx_index_ops[] = {
    {"Slice", 1, 1, 5, slice, TG_FOLD_MOVE},
    {"Split", 2, 1, 2, split, TG_FOLD_MOVE},
    {"Concat", 1, 1, TG_VARIADIC, concat, TG_FOLD_MOVE_ALL},
    {"Pad", 2, 1, 4, pad, .halves = TG_HALVES_MOVED},
    {"Gather", 1, 2, 2, gather, TG_FOLD_MOVE},
    {"GatherElements", 11, 2, 2, gather_elements, TG_FOLD_MOVE},
    {"GatherND", 11, 2, 2, gather_nd, TG_FOLD_MOVE},
    {"Trilu", 14, 1, 2, triangle, .halves = TG_HALVES_MOVED},
    {"CenterCropPad", 18, 2, 2, center_crop_pad, .halves = TG_HALVES_MOVED},
    {"ReverseSequence", 10, 2, 2, reverse_sequence, .halves = TG_HALVES_MOVED},
    {0},
};
