/* Pooling, and its inverse. */
#include "formats/onnx/windows.h"

#include <math.h>

static tg_pool_options pool_options(tg_onnx_node *node, tg_ints *kernel)
{
    *kernel = tg_onnx_short_list(tg_onnx_ints(node, "kernel_shape"));
    tg_onnx_windows w = tg_onnx_sliding_windows(node, *kernel);
    /* With auto_pad, the two formulas of the specification give the same count. */
    bool ceil_mode = tg_onnx_int(node, "ceil_mode", 0) && w.padding == TG_EXPLICIT;
    return (tg_pool_options){w.stride, w.dilation, w.before, w.after, ceil_mode};
}

/* Whether `ceil_mode` may add a window that passes the end padding of a dilated axis. */
static bool may_overhang_dilated(tg_onnx_node *node, tg_ints kernel, const tg_tensor *result)
{
    tg_graph *g = node->g;
    tg_onnx_windows w = tg_onnx_sliding_windows(node, kernel);
    for (int axis = 0; axis < kernel.count; axis++) {
        tg_dim padding = tg_dim_add(g, w.before.at[axis], w.after.at[axis]);
        tg_dim reach = tg_onnx_reach(g, &w, axis, tg_length(result, 2 + axis));
        tg_dim excess = tg_dim_sub(g, reach, tg_dim_add(g, w.input.at[axis], padding));
        if (w.dilation.at[axis] > 1 && w.stride.at[axis] > 1 && tg_dim_upper_bound(g, excess) > 0)
            return true;
    }
    return false;
}

/* ONNX leaves open whether taps past the padding count: its reference says so, and ONNX Runtime
 * does not. Without dilation such models come from PyTorch, where they do not either. */
static tg_tensor *average_pool(tg_onnx_node *node)
{
    tg_ints kernel;
    tg_pool_options options = pool_options(node, &kernel);
    options.exclude_padding = !tg_onnx_int(node, "count_include_pad", 0);
    tg_tensor *means = tg_avg_pool(tg_onnx_input(node, 0), kernel, &options);
    if (means && options.ceil_mode && !options.exclude_padding &&
        may_overhang_dilated(node, kernel, means))
        tg_fail(TG_ERR_UNSUPPORTED, "count_include_pad=1 is not supported where ceil_mode takes "
                                    "dilations past the padding, since runtimes differ on it");
    return means;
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

static tg_tensor *in_column_major_order(tg_tensor *indices, const tg_tensor *x)
{
    tg_tensor *result = tg_scalar_like(indices, 0);
    for (int axis = tg_rank(x) - 1; axis >= 2; axis--) {
        tg_tensor *length = tg_onnx_length_like(indices, tg_length(x, axis));
        result = tg_add(tg_mul(result, length), tg_fmod(indices, length));
        indices = tg_div(indices, length);
    }
    return result;
}

static tg_tensor *max_pool(tg_onnx_node *node)
{
    tg_ints kernel;
    tg_pool_options options = pool_options(node, &kernel);
    tg_tensor *x = tg_onnx_input(node, 0);
    tg_dtype dtype = tg_dtype_of(x);
    if (dtype == TG_I8 || dtype == TG_U8)
        x = tg_cast(x, TG_F32);
    if (!tg_onnx_has_output(node, 1)) {
        tg_onnx_dismiss(node, "storage_order");
        return tg_cast(tg_max_pool(x, kernel, &options), dtype);
    }

    tg_tensor *indices = NULL;
    tg_tensor *values = tg_max_pool_with_indices(x, kernel, &options, &indices);
    if (tg_onnx_int(node, "storage_order", 0))
        indices = in_column_major_order(indices, x);
    tg_onnx_set_output(node, 1, add_plane_offsets(indices, x));
    return tg_cast(values, dtype);
}

static tg_tensor *norm_terms(tg_onnx_node *node)
{
    return tg_pow_scalar(tg_abs(tg_onnx_input(node, 0)), tg_onnx_count(node, "p", 2));
}

static tg_tensor *norm_of(tg_onnx_node *node, tg_tensor *sums)
{
    return tg_pow_scalar(sums, 1.0 / tg_onnx_count(node, "p", 2));
}

/* With padding in place of `ceil_mode`, every mean is over the whole kernel. */
static tg_tensor *lp_pool(tg_onnx_node *node)
{
    tg_ints kernel;
    tg_pool_options options = pool_options(node, &kernel);
    tg_tensor *terms = norm_terms(node), *means = tg_avg_pool(terms, kernel, &options);
    tg_onnx_windows w = tg_onnx_sliding_windows(node, kernel);
    tg_dim taps = 1;
    for (int axis = 0; axis < kernel.count; axis++) {
        tg_dim reach = tg_onnx_reach(node->g, &w, axis, tg_length(means, 2 + axis));
        tg_dim end = tg_dim_add(node->g, w.before.at[axis], w.input.at[axis]);
        options.padding_end.at[axis] = tg_dim_max(node->g, tg_dim_sub(node->g, reach, end), 0);
        taps = tg_dim_mul(node->g, taps, kernel.at[axis]);
    }
    options.ceil_mode = false;
    means = tg_avg_pool(terms, kernel, &options);
    return norm_of(node, tg_mul(means, tg_onnx_length_like(means, taps)));
}

static tg_tensor *global_lp_pool(tg_onnx_node *node)
{
    tg_axes axes = tg_ints_span(2, 2 + tg_onnx_spatial_shape(tg_onnx_input(node, 0)).count);
    return norm_of(node, tg_sum(norm_terms(node), axes, TG_KEEP_AXES));
}

/* The indices count within the shape that the windows imply, or else within `output_shape`. */
static tg_tensor *max_unpool(tg_onnx_node *node)
{
    tg_graph *g = node->g;
    tg_tensor *x = tg_onnx_input(node, 0);
    tg_onnx_windows w = tg_onnx_read_windows(
        node, tg_onnx_spatial_shape(x), tg_onnx_short_list(tg_onnx_ints(node, "kernel_shape")));
    tg_shape shape = tg_shape_of(x);
    for (int axis = 0; axis < w.input.count; axis++)
        shape.at[2 + axis] = tg_dim_sub(g, tg_onnx_reach(g, &w, axis, w.input.at[axis]),
                                        tg_dim_add(g, w.before.at[axis], w.after.at[axis]));
    if (tg_onnx_has_input(node, 2))
        shape = tg_onnx_short_list(tg_onnx_input_dims(node, 2));
    tg_tensor *zeros = tg_flatten(tg_zeros(g, tg_dtype_of(x), shape));
    return tg_reshape(tg_put(zeros, tg_onnx_input(node, 1), x, 0, TG_SCATTER_REPLACE), shape);
}

/* Whether each position of a spatial axis lies in each bin, as [region, bin, position]. */
static tg_tensor *in_bins(tg_onnx_node *node, int axis, tg_dim bins)
{
    tg_tensor *corners =
        tg_mul_scalar(tg_onnx_input(node, 1), tg_onnx_real(node, "spatial_scale", 1));
    corners = tg_mul(tg_sign(corners), tg_floor(tg_add_scalar(tg_abs(corners), 0.5)));
    tg_tensor *start = tg_onnx_along(tg_onnx_column(corners, 2 - axis), 0, 3);
    tg_tensor *last = tg_onnx_along(tg_onnx_column(corners, 4 - axis), 0, 3);
    tg_tensor *extent = tg_maximum_scalar(tg_add_scalar(tg_sub(last, start), 1), 1);
    tg_tensor *size = tg_div(extent, tg_onnx_length_like(extent, bins));

    tg_dtype dtype = tg_dtype_of(corners);
    tg_tensor *bin = tg_iota(node->g, dtype, TG_SHAPE(bins, 1), 0);
    tg_dim length = tg_length(tg_onnx_input(node, 0), 2 + axis);
    tg_tensor *offset = tg_sub(tg_arange(node->g, dtype, 0, length, 1), start);
    return tg_logical_and(tg_ge(offset, tg_floor(tg_mul(bin, size))),
                          tg_lt(offset, tg_ceil(tg_mul(tg_add_scalar(bin, 1), size))));
}

/* Each pass takes the last axis of [region, channel, other, position] to [.., bin, other]. */
static tg_tensor *max_roi_pool(tg_onnx_node *node)
{
    tg_onnx_expect_rank(node, 0, 4);
    tg_onnx_list bins = tg_onnx_ints(node, "pooled_shape");
    tg_onnx_expect_count("pooled_shape", bins.count, 2);
    tg_tensor *samples = tg_cast(tg_onnx_column(tg_onnx_input(node, 1), 0), TG_I64);
    tg_tensor *x = tg_take(tg_onnx_input(node, 0), samples, 0);
    tg_tensor *nothing = tg_scalar_like(x, -INFINITY);
    for (int axis = 1; axis >= 0; axis--) {
        tg_tensor *inside = tg_unsqueeze(tg_unsqueeze(in_bins(node, axis, bins.at[axis]), 2), 1);
        x = tg_max(tg_where(inside, tg_unsqueeze(x, 2), nothing), TG_AXES(4), TG_DROP_AXES);
    }
    return tg_where(tg_eq(x, nothing), tg_scalar_like(x, 0), x);
}

/* Local response normalization, whose window slides over the channels. */
static tg_tensor *normalize_locally(tg_onnx_node *node)
{
    tg_tensor *x = tg_onnx_input(node, 0);
    int size = tg_onnx_count(node, "size", 0);
    tg_shape planes =
        TG_SHAPE(tg_length(x, 0), 1, tg_length(x, 1), tg_onnx_span_size(x, 2, tg_rank(x)));
    tg_pool_options options = {TG_INTS(1), .padding = TG_INTS((size - 1) / 2, 0),
                               .padding_end = TG_INTS(size / 2, 0)};
    tg_tensor *power = tg_avg_pool(tg_reshape(tg_square(x), planes), TG_INTS(size, 1), &options);
    power = tg_affine(tg_reshape(power, tg_shape_of(x)), tg_onnx_real(node, "alpha", 1e-4F),
                      tg_onnx_real(node, "bias", 1));
    return tg_div(x, tg_pow_scalar(power, tg_onnx_real(node, "beta", 0.75F)));
}

const tg_onnx_operator tg_onnx_pool_ops[] = {
    {"AveragePool", 1, 1, 1, average_pool}, {"MaxPool", 1, 1, 1, max_pool},
    {"LpPool", 2, 1, 1, lp_pool},           {"GlobalLpPool", 2, 1, 1, global_lp_pool},
    {"MaxUnpool", 9, 2, 3, max_unpool},     {"MaxRoiPool", 1, 2, 2, max_roi_pool},
    {"LRN", 1, 1, 1, normalize_locally},    {0},
};
