/* Convolutions. */
#include "formats/onnx/windows.h"

static tg_tensor *conv(tg_onnx_node *node)
{
    tg_conv_options options = tg_onnx_conv_options(node, tg_onnx_input(node, 1));
    return tg_conv(tg_onnx_input(node, 0), tg_onnx_input(node, 1), tg_onnx_input(node, 2),
                   &options);
}

static tg_tensor *deform_conv(tg_onnx_node *node)
{
    if (tg_rank(tg_onnx_input(node, 0)) != 4)
        tg_fail(TG_ERR_UNSUPPORTED, "only two spatial axes are supported");
    tg_conv_options options = tg_onnx_conv_options(node, tg_onnx_input(node, 1));
    return tg_deform_conv2d(tg_onnx_input(node, 0), tg_onnx_input(node, 2),
                            tg_onnx_count(node, "offset_group", 1), tg_onnx_input(node, 4),
                            tg_onnx_input(node, 1), tg_onnx_input(node, 3), &options);
}

static tg_tensor *conv_transpose(tg_onnx_node *node)
{
    tg_graph *g = node->g;
    tg_onnx_windows w = tg_onnx_read_windows(node, tg_onnx_spatial_shape(tg_onnx_input(node, 0)),
                                             tg_onnx_kernel_of(node, tg_onnx_input(node, 1)));
    int count = w.input.count;
    tg_ints extra = tg_onnx_by_axis(node, "output_padding", count, 0);
    tg_ints wanted = tg_onnx_short_list(tg_onnx_ints(node, "output_shape"));
    if (wanted.count)
        tg_onnx_expect_count("output_shape", wanted.count, count);

    /* A wanted length decides the padding. What it has beyond the last window goes at the end. */
    for (int axis = 0; axis < count && (wanted.count || w.padding >= TG_SAME_UPPER); axis++) {
        tg_dim length =
            wanted.count ? wanted.at[axis] : tg_dim_mul(g, w.input.at[axis], w.stride.at[axis]);
        tg_dim full = tg_dim_add(g, tg_onnx_reach(g, &w, axis, w.input.at[axis]), extra.at[axis]);
        tg_onnx_share_padding(g, &w, axis, tg_dim_sub(g, full, length));
        tg_dim beyond = tg_dim_max(g, tg_dim_sub(g, length, full), 0);
        extra.at[axis] = tg_dim_add(g, extra.at[axis], beyond);
    }
    tg_conv_transpose_options options = {w.stride, w.dilation, w.before,
                                         w.after,  extra,      tg_onnx_count(node, "group", 1)};
    return tg_conv_transpose(tg_onnx_input(node, 0), tg_onnx_input(node, 1), tg_onnx_input(node, 2),
                             &options);
}

/* Adds each column into the image, at the positions that unfolding would have copied it from. */
static tg_tensor *columns_to_image(tg_onnx_node *node)
{
    tg_graph *g = node->g;
    tg_onnx_expect_rank(node, 0, 3);
    tg_tensor *columns = tg_onnx_input(node, 0);
    tg_shape image = tg_onnx_short_list(tg_onnx_input_dims(node, 1));
    tg_onnx_windows w =
        tg_onnx_read_windows(node, image, tg_onnx_short_list(tg_onnx_input_numbers(node, 2)));
    tg_shape plane = tg_ints_join(&TG_SHAPE(1, 1), &image);
    tg_dim size = tg_element_count(tg_zeros(g, TG_F64, plane));

    /* Positions count from 1, which leaves 0 for the padding. */
    tg_tensor *positions = tg_reshape(tg_arange(g, TG_F64, 1, tg_dim_add(g, size, 1), 1), plane);
    positions =
        tg_unfold(positions, w.kernel, &(tg_conv_options){w.stride, w.dilation, w.before, w.after});
    tg_dim samples = tg_length(columns, 0), taps = tg_length(positions, 1);
    tg_dim channels = tg_dim_div(g, tg_length(columns, 1), taps);
    columns = tg_reshape(columns, TG_SHAPE(samples, channels, taps, tg_length(positions, 2)));
    tg_tensor *sums =
        tg_zeros(g, tg_dtype_of(columns), TG_SHAPE(samples, channels, tg_dim_add(g, size, 1)));
    sums = tg_put(sums, tg_cast(tg_squeeze_axis(positions, 0), TG_I64), columns, 2, TG_SCATTER_ADD);
    return tg_reshape(tg_narrow(sums, 2, 1, size),
                      tg_ints_join(&TG_SHAPE(samples, channels), &image));
}

const tg_onnx_operator tg_onnx_window_ops[] = {
    {"Conv", 1, 2, 3, conv},
    {"ConvTranspose", 1, 2, 3, conv_transpose},
    {"DeformConv", 19, 3, 5, deform_conv},
    {"Col2Im", 18, 3, 3, columns_to_image},
    {0},
};
