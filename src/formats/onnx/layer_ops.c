/* Matrix products and normalizations. */
#include "formats/onnx/node.h"

static tg_tensor *scaled(tg_tensor *x, double factor)
{
    return factor == 1 ? x : tg_mul_scalar(x, factor);
}

/* From opset 29 on, the left operand may have any rank but 0. */
static tg_tensor *gemm_operand(tg_onnx_node *node, int index, const char *transposed)
{
    tg_tensor *x = tg_onnx_input(node, index);
    if (tg_rank(x) != 2 && (index == 1 || tg_onnx_opset(node) < 29))
        tg_fail(TG_ERR_SHAPE, "input %d has rank %d, but must be a matrix", index, tg_rank(x));
    return tg_onnx_int(node, transposed, 0) && tg_rank(x) > 1 ? tg_swap_axes(x, -2, -1) : x;
}

static tg_tensor *gemm(tg_onnx_node *node)
{
    tg_tensor *a = gemm_operand(node, 0, "transA");
    tg_tensor *b = gemm_operand(node, 1, "transB");
    tg_tensor *product = scaled(tg_matmul(a, b), tg_onnx_real(node, "alpha", 1));
    double beta = tg_onnx_real(node, "beta", 1);
    if (!tg_onnx_has_input(node, 2) || beta == 0)
        return product;
    tg_tensor *addend = scaled(tg_onnx_input(node, 2), beta);
    return tg_add(product, tg_broadcast_to(addend, tg_shape_of(product)));
}

static double epsilon(tg_onnx_node *node)
{
    return tg_onnx_real(node, "epsilon", 1e-5F);
}

/* Statistics are kept in f32, or in the data's dtype if that is wider. */
static void check_stash_type(tg_onnx_node *node)
{
    int dtype = tg_onnx_int(node, "stash_type", TG_ONNX__TENSOR_PROTO__DATA_TYPE__FLOAT);
    if (dtype != TG_ONNX__TENSOR_PROTO__DATA_TYPE__DOUBLE || tg_onnx_input_dtype(node, 0) != TG_F64)
        tg_onnx_only(node, "stash_type", TG_ONNX__TENSOR_PROTO__DATA_TYPE__FLOAT);
}

/* Parameters may have another float dtype than the data. */
static tg_tensor *parameter(tg_onnx_node *node, int index)
{
    return tg_cast(tg_onnx_input(node, index), tg_onnx_input_dtype(node, 0));
}

static tg_tensor *batch_norm(tg_onnx_node *node)
{
    tg_onnx_only(node, "training_mode", 0);
    tg_onnx_only(node, "spatial", 1);
    tg_onnx_dismiss(node, "momentum");
    return tg_batch_norm(tg_onnx_input(node, 0), parameter(node, 3), parameter(node, 4),
                         parameter(node, 1), parameter(node, 2), epsilon(node));
}

static tg_tensor *layer_norm(tg_onnx_node *node)
{
    check_stash_type(node);
    tg_tensor *x = tg_onnx_input(node, 0);
    int first_axis = tg_onnx_axis(tg_onnx_int(node, "axis", -1), tg_rank(x));
    if (node->outputs.count > 1) {
        tg_axes axes = tg_ints_span(first_axis, tg_rank(x));
        tg_tensor *stashed = tg_cast(x, TG_F32);
        tg_tensor *variance = tg_variance(stashed, axes, 0, TG_KEEP_AXES);
        tg_onnx_set_output(node, 1, tg_mean(stashed, axes, TG_KEEP_AXES));
        tg_onnx_set_output(node, 2, tg_rsqrt(tg_add_scalar(variance, epsilon(node))));
    }
    return tg_layer_norm(x, first_axis, tg_onnx_input(node, 1), tg_onnx_input(node, 2),
                         epsilon(node));
}

static tg_tensor *rms_norm(tg_onnx_node *node)
{
    check_stash_type(node);
    tg_tensor *result = tg_rms_norm(tg_onnx_input(node, 0), tg_onnx_int(node, "axis", -1),
                                    parameter(node, 1), epsilon(node));
    return tg_cast(result, tg_onnx_input_dtype(node, 1));
}

static int channel_count(tg_onnx_node *node)
{
    tg_dim channels = tg_length(tg_onnx_input(node, 0), 1);
    if (!tg_dim_is_number(channels) || channels > INT_MAX)
        tg_fail(TG_ERR_UNSUPPORTED, "%s channels are not supported",
                tg_dim_text(node->g, channels));
    return (int)channels;
}

static tg_tensor *instance_norm(tg_onnx_node *node)
{
    return tg_group_norm(tg_onnx_input(node, 0), channel_count(node), tg_onnx_input(node, 1),
                         tg_onnx_input(node, 2), epsilon(node));
}

/* Before opset 21, the scale and bias have an element for each group, not for each channel. */
static tg_tensor *by_channel(tg_onnx_node *node, int index, int groups)
{
    tg_tensor *given = tg_onnx_input(node, index);
    if (tg_onnx_opset(node) >= 21)
        return given;
    tg_shape blocks = TG_SHAPE(groups, tg_dim_div(node->g, channel_count(node), groups));
    return tg_flatten(tg_broadcast_in_dim(given, blocks, TG_AXES(0)));
}

static tg_tensor *group_norm(tg_onnx_node *node)
{
    check_stash_type(node);
    int groups = tg_onnx_required_int(node, "num_groups");
    return tg_group_norm(tg_onnx_input(node, 0), groups, by_channel(node, 1, groups),
                         by_channel(node, 2, groups), epsilon(node));
}

const tg_onnx_operator tg_onnx_layer_ops[] = {
    {"MatMul", 1, 2, 2, tg_onnx_binary, .binary = tg_matmul},
    {"Gemm", 1, 2, 3, gemm},
    {"BatchNormalization", 7, 5, 5, batch_norm},
    {"LayerNormalization", 17, 2, 3, layer_norm},
    {"RMSNormalization", 23, 2, 2, rms_norm},
    {"InstanceNormalization", 1, 3, 3, instance_norm},
    {"GroupNormalization", 18, 3, 3, group_norm},
    {0},
};
