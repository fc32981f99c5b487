/* Convolutions and pooling. */
#include "formats/onnx/node.h"

typedef enum { EXPLICIT, VALID, SAME_UPPER, SAME_LOWER } auto_pad;

/* The attributes that these operators share, each with an element for every spatial axis. */
typedef struct {
    tg_ints input, kernel, stride, dilation, before, after;
    auto_pad padding;
} windows;

static tg_shape spatial_shape(const tg_tensor *x)
{
    tg_shape shape = tg_shape_of(x);
    if (shape.count < 3)
        tg_fail(TG_ERR_SHAPE, "an input has rank %d, which leaves no spatial axis", shape.count);
    tg_axes axes = tg_ints_span(2, shape.count);
    return tg_ints_pick(&shape, &axes);
}

/* The default of each of these lists is also the least value that it may hold. */
static tg_ints by_axis(tg_onnx_node *node, const char *name, int count, int least)
{
    tg_ints given = tg_onnx_short_list(tg_onnx_ints(node, name));
    if (!given.count)
        return tg_ints_filled(count, least);
    tg_onnx_expect_count(name, given.count, count);
    TG_EACH (value, given)
        if (*value < least)
            tg_fail(TG_ERR_ARG, "'%s' holds a value below %d", name, least);
    return given;
}

static windows read_windows(tg_onnx_node *node, tg_ints kernel)
{
    windows result = {spatial_shape(tg_onnx_input(node, 0)), kernel};
    int count = result.input.count;
    tg_onnx_expect_count("kernel_shape", kernel.count, count);
    result.stride = by_axis(node, "strides", count, 1);
    result.dilation = by_axis(node, "dilations", count, 1);
    result.padding =
        TG_ONNX_CHOICE(node, "auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER");

    tg_onnx_list pads = tg_onnx_ints(node, "pads");
    result.before = result.after = tg_ints_filled(count, 0);
    if (pads.count)
        tg_onnx_expect_count("pads", pads.count, 2 * count);
    for (int i = 0; i < pads.count; i++) {
        if (pads.at[i] && result.padding != EXPLICIT)
            tg_fail(TG_ERR_FORMAT, "'pads' and 'auto_pad' are both set");
        (i < count ? &result.before : &result.after)->at[i % count] = pads.at[i];
    }
    return result;
}

/* How many positions `count` windows cover on an axis. */
static tg_dim reach(tg_graph *g, const windows *w, int axis, tg_dim count)
{
    tg_dim taps = tg_dim_mul(g, tg_dim_sub(g, w->kernel.at[axis], 1), w->dilation.at[axis]);
    tg_dim last_start = tg_dim_mul(g, tg_dim_sub(g, count, 1), w->stride.at[axis]);
    return tg_dim_add(g, tg_dim_add(g, last_start, taps), 1);
}

static void share_padding(tg_graph *g, windows *w, int axis, tg_dim total)
{
    total = tg_dim_max(g, total, 0);
    tg_dim smaller = tg_dim_div(g, total, 2);
    tg_dim larger = tg_dim_sub(g, total, smaller);
    w->before.at[axis] = w->padding == SAME_UPPER ? smaller : larger;
    w->after.at[axis] = w->padding == SAME_UPPER ? larger : smaller;
}

static windows read_sliding_windows(tg_onnx_node *node, tg_ints kernel)
{
    tg_graph *g = node->g;
    windows w = read_windows(node, kernel);
    for (int axis = 0; axis < w.input.count && w.padding >= SAME_UPPER; axis++) {
        tg_dim count = tg_dim_ceil_div(g, w.input.at[axis], w.stride.at[axis]);
        share_padding(g, &w, axis, tg_dim_sub(g, reach(g, &w, axis, count), w.input.at[axis]));
    }
    return w;
}

static tg_ints kernel_of_weights(tg_onnx_node *node)
{
    tg_ints kernel = spatial_shape(tg_onnx_input(node, 1));
    tg_ints stated = tg_onnx_short_list(tg_onnx_ints(node, "kernel_shape"));
    if (stated.count && !tg_ints_equal(&stated, &kernel))
        tg_fail(TG_ERR_SHAPE, "'kernel_shape' differs from the shape of the weights");
    return kernel;
}

/* The library takes 0 for its default, which ONNX does not allow. */
static int group_count(tg_onnx_node *node, const char *name)
{
    int groups = tg_onnx_int(node, name, 1);
    if (groups < 1)
        tg_fail(TG_ERR_ARG, "%s=%d is not positive", name, groups);
    return groups;
}

static tg_conv_options conv_options(tg_onnx_node *node)
{
    windows w = read_sliding_windows(node, kernel_of_weights(node));
    return (tg_conv_options){w.stride, w.dilation, w.before, w.after, group_count(node, "group")};
}

static tg_tensor *conv(tg_onnx_node *node)
{
    tg_conv_options options = conv_options(node);
    return tg_conv(tg_onnx_input(node, 0), tg_onnx_input(node, 1), tg_onnx_input(node, 2),
                   &options);
}

static tg_tensor *deform_conv(tg_onnx_node *node)
{
    if (tg_rank(tg_onnx_input(node, 0)) != 4)
        tg_fail(TG_ERR_UNSUPPORTED, "only two spatial axes are supported");
    tg_conv_options options = conv_options(node);
    return tg_deform_conv2d(tg_onnx_input(node, 0), tg_onnx_input(node, 2),
                            group_count(node, "offset_group"), tg_onnx_input(node, 4),
                            tg_onnx_input(node, 1), tg_onnx_input(node, 3), &options);
}

static tg_tensor *conv_transpose(tg_onnx_node *node)
{
    tg_graph *g = node->g;
    windows w = read_windows(node, kernel_of_weights(node));
    int count = w.input.count;
    tg_ints extra = by_axis(node, "output_padding", count, 0);
    tg_ints wanted = tg_onnx_short_list(tg_onnx_ints(node, "output_shape"));
    if (wanted.count)
        tg_onnx_expect_count("output_shape", wanted.count, count);

    /* A wanted length decides the padding. What it has beyond the last window goes at the end. */
    for (int axis = 0; axis < count && (wanted.count || w.padding >= SAME_UPPER); axis++) {
        tg_dim length =
            wanted.count ? wanted.at[axis] : tg_dim_mul(g, w.input.at[axis], w.stride.at[axis]);
        tg_dim full = tg_dim_add(g, reach(g, &w, axis, w.input.at[axis]), extra.at[axis]);
        share_padding(g, &w, axis, tg_dim_sub(g, full, length));
        tg_dim beyond = tg_dim_max(g, tg_dim_sub(g, length, full), 0);
        extra.at[axis] = tg_dim_add(g, extra.at[axis], beyond);
    }
    tg_conv_transpose_options options = {w.stride, w.dilation, w.before,
                                         w.after,  extra,      group_count(node, "group")};
    return tg_conv_transpose(tg_onnx_input(node, 0), tg_onnx_input(node, 1), tg_onnx_input(node, 2),
                             &options);
}

static tg_pool_options pool_options(tg_onnx_node *node, tg_ints *kernel)
{
    *kernel = tg_onnx_short_list(tg_onnx_ints(node, "kernel_shape"));
    windows w = read_sliding_windows(node, *kernel);
    /* With auto_pad, the two formulas of the specification give the same count. */
    bool ceil_mode = tg_onnx_int(node, "ceil_mode", 0) && w.padding == EXPLICIT;
    return (tg_pool_options){w.stride, w.dilation, w.before, w.after, ceil_mode};
}

static tg_tensor *average_pool(tg_onnx_node *node)
{
    tg_ints kernel;
    tg_pool_options options = pool_options(node, &kernel);
    options.exclude_padding = !tg_onnx_int(node, "count_include_pad", 0);
    return tg_avg_pool(tg_onnx_input(node, 0), kernel, &options);
}

/* ONNX counts positions through the whole of `x`, not through one plane. */
static tg_tensor *add_plane_offsets(tg_tensor *indices, const tg_tensor *x)
{
    tg_graph *g = tg_graph_of(x);
    for (int axis = 0; axis < 2; axis++) {
        tg_tensor *step = tg_from_dim(g, tg_onnx_span_size(x, axis + 1, tg_rank(x)));
        indices = tg_add(indices, tg_mul(tg_iota(g, TG_I64, tg_shape_of(indices), axis), step));
    }
    return indices;
}

static tg_tensor *max_pool(tg_onnx_node *node)
{
    tg_ints kernel;
    tg_pool_options options = pool_options(node, &kernel);
    tg_dtype dtype = tg_onnx_input_dtype(node, 0);
    tg_tensor *x = tg_onnx_input(node, 0);
    if (dtype == TG_I8 || dtype == TG_U8)
        x = tg_cast(x, TG_F32);
    if (!tg_onnx_has_output(node, 1)) {
        tg_onnx_dismiss(node, "storage_order");
        return tg_cast(tg_max_pool(x, kernel, &options), dtype);
    }

    tg_onnx_only(node, "storage_order", 0);
    tg_tensor *indices = NULL;
    tg_tensor *values = tg_max_pool_with_indices(x, kernel, &options, &indices);
    tg_onnx_set_output(node, 1, add_plane_offsets(indices, x));
    return tg_cast(values, dtype);
}

const tg_onnx_operator tg_onnx_window_ops[] = {
    {"Conv", 1, 2, 3, conv},
    {"ConvTranspose", 1, 2, 3, conv_transpose},
    {"DeformConv", 19, 3, 5, deform_conv},
    {"AveragePool", 1, 1, 1, average_pool},
    {"MaxPool", 1, 1, 1, max_pool},
    {0},
};
