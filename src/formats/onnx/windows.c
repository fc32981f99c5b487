#include "formats/onnx/windows.h"

tg_shape tg_onnx_spatial_shape(const tg_tensor *x)
{
    tg_shape shape = tg_shape_of(x);
    if (shape.count < 3)
        tg_fail(TG_ERR_SHAPE, "an input has rank %d, which leaves no spatial axis", shape.count);
    tg_axes axes = tg_ints_span(2, shape.count);
    return tg_ints_pick(&shape, &axes);
}

tg_ints tg_onnx_by_axis(tg_onnx_node *node, const char *name, int count, int least)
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

tg_onnx_windows tg_onnx_read_windows(tg_onnx_node *node, tg_shape input, tg_ints kernel)
{
    tg_onnx_windows result = {input, kernel};
    int count = result.input.count;
    tg_onnx_expect_count("kernel_shape", kernel.count, count);
    result.stride = tg_onnx_by_axis(node, "strides", count, 1);
    result.dilation = tg_onnx_by_axis(node, "dilations", count, 1);
    result.padding =
        TG_ONNX_CHOICE(node, "auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER");

    tg_onnx_list pads = tg_onnx_ints(node, "pads");
    result.before = result.after = tg_ints_filled(count, 0);
    if (pads.count)
        tg_onnx_expect_count("pads", pads.count, 2 * count);
    for (int i = 0; i < pads.count; i++) {
        if (pads.at[i] && result.padding != TG_EXPLICIT)
            tg_fail(TG_ERR_FORMAT, "'pads' and 'auto_pad' are both set");
        (i < count ? &result.before : &result.after)->at[i % count] = pads.at[i];
    }
    return result;
}

tg_dim tg_onnx_reach(tg_graph *g, const tg_onnx_windows *w, int axis, tg_dim count)
{
    tg_dim taps = tg_dim_mul(g, tg_dim_sub(g, w->kernel.at[axis], 1), w->dilation.at[axis]);
    tg_dim last_start = tg_dim_mul(g, tg_dim_sub(g, count, 1), w->stride.at[axis]);
    return tg_dim_add(g, tg_dim_add(g, last_start, taps), 1);
}

void tg_onnx_share_padding(tg_graph *g, tg_onnx_windows *w, int axis, tg_dim total)
{
    total = tg_dim_max(g, total, 0);
    tg_dim smaller = tg_dim_div(g, total, 2);
    tg_dim larger = tg_dim_sub(g, total, smaller);
    w->before.at[axis] = w->padding == TG_SAME_UPPER ? smaller : larger;
    w->after.at[axis] = w->padding == TG_SAME_UPPER ? larger : smaller;
}

tg_onnx_windows tg_onnx_sliding_windows(tg_onnx_node *node, tg_ints kernel)
{
    tg_graph *g = node->g;
    tg_onnx_windows w =
        tg_onnx_read_windows(node, tg_onnx_spatial_shape(tg_onnx_input(node, 0)), kernel);
    for (int axis = 0; axis < w.input.count && w.padding >= TG_SAME_UPPER; axis++) {
        tg_dim count = tg_dim_ceil_div(g, w.input.at[axis], w.stride.at[axis]);
        tg_onnx_share_padding(g, &w, axis,
                              tg_dim_sub(g, tg_onnx_reach(g, &w, axis, count), w.input.at[axis]));
    }
    return w;
}

tg_ints tg_onnx_kernel_of(tg_onnx_node *node, const tg_tensor *weights)
{
    tg_ints kernel = tg_onnx_spatial_shape(weights);
    tg_ints stated = tg_onnx_short_list(tg_onnx_ints(node, "kernel_shape"));
    if (stated.count && !tg_ints_equal(&stated, &kernel))
        tg_fail(TG_ERR_SHAPE, "'kernel_shape' differs from the shape of the weights");
    return kernel;
}

tg_conv_options tg_onnx_conv_options(tg_onnx_node *node, const tg_tensor *weights)
{
    tg_onnx_windows w = tg_onnx_sliding_windows(node, tg_onnx_kernel_of(node, weights));
    return (tg_conv_options){w.stride, w.dilation, w.before, w.after,
                             tg_onnx_count(node, "group", 1)};
}
