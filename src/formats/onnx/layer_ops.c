/* Normalizations. */
#include "formats/onnx/node.h"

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
    return tg_onnx_like_input(node, tg_onnx_input(node, index));
}

/* Gives a statistic of the batch, and blends it into the running one of input `index`. */
static tg_tensor *track(tg_onnx_node *node, int index, tg_tensor *statistic)
{
    double momentum = tg_onnx_real(node, "momentum", 0.9F);
    tg_tensor *running = tg_add(tg_mul_scalar(tg_onnx_input(node, index), momentum),
                                tg_mul_scalar(statistic, 1 - momentum));
    tg_onnx_set_typed_output(node, index - 2, running, tg_onnx_input_dtype(node, index));
    return statistic;
}

static tg_tensor *batch_norm(tg_onnx_node *node)
{
    tg_onnx_only(node, "spatial", 1);
    tg_onnx_dismiss(node, "momentum");
    tg_tensor *x = tg_onnx_input(node, 0), *mean = parameter(node, 3),
              *variance = parameter(node, 4);
    if (tg_onnx_int(node, "training_mode", 0)) {
        tg_axes axes = tg_axes_other(&TG_AXES(1), tg_rank(x));
        mean = track(node, 3, tg_mean(x, axes, TG_DROP_AXES));
        variance = track(node, 4, tg_variance(x, axes, 0, TG_DROP_AXES));
    }
    return tg_batch_norm(x, mean, variance, parameter(node, 1), parameter(node, 2), epsilon(node));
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
        tg_onnx_set_typed_output(node, 1, tg_mean(stashed, axes, TG_KEEP_AXES), TG_F32);
        tg_onnx_set_typed_output(node, 2, tg_rsqrt(tg_add_scalar(variance, epsilon(node))), TG_F32);
    }
    return tg_layer_norm(x, first_axis, tg_onnx_input(node, 1), tg_onnx_input(node, 2),
                         epsilon(node));
}

static tg_tensor *rms_norm(tg_onnx_node *node)
{
    check_stash_type(node);
    tg_tensor *result = tg_rms_norm(tg_onnx_input(node, 0), tg_onnx_int(node, "axis", -1),
                                    parameter(node, 1), epsilon(node));
    return tg_onnx_declare_output(node, 0, result, tg_onnx_input_dtype(node, 1));
}

static tg_tensor *instance_norm(tg_onnx_node *node)
{
    return tg_group_norm(tg_onnx_input(node, 0), tg_onnx_channel_count(node),
                         tg_onnx_input(node, 1), tg_onnx_input(node, 2), epsilon(node));
}

/* Before opset 21, the scale and bias have an element for each group, not for each channel. */
static tg_tensor *by_channel(tg_onnx_node *node, int index, int groups)
{
    tg_tensor *given = tg_onnx_input(node, index);
    if (tg_onnx_opset(node) >= 21)
        return given;
    tg_shape blocks = TG_SHAPE(groups, tg_dim_div(node->g, tg_onnx_channel_count(node), groups));
    return tg_flatten(tg_broadcast_in_dim(given, blocks, TG_AXES(0)));
}

static tg_tensor *group_norm(tg_onnx_node *node)
{
    check_stash_type(node);
    int groups = tg_onnx_required_int(node, "num_groups");
    return tg_group_norm(tg_onnx_input(node, 0), groups, by_channel(node, 1, groups),
                         by_channel(node, 2, groups), epsilon(node));
}

static tg_tensor *mean_variance_norm(tg_onnx_node *node)
{
    tg_tensor *x = tg_onnx_input(node, 0);
    tg_axes axes = tg_onnx_axes(tg_onnx_ints(node, "axes"), tg_rank(x));
    axes = axes.count ? axes : TG_AXES(0, 2, 3);
    tg_tensor *deviation = tg_add_scalar(tg_sqrt(tg_variance(x, axes, 0, TG_KEEP_AXES)),
                                         tg_onnx_real(node, "epsilon", 1e-9F));
    return tg_div(tg_sub(x, tg_mean(x, axes, TG_KEEP_AXES)), deviation);
}

const tg_onnx_operator tg_onnx_layer_ops[] = {
    {"BatchNormalization", 7, 5, 5, batch_norm},
    {"LayerNormalization", 17, 2, 3, layer_norm},
    {"RMSNormalization", 23, 2, 2, rms_norm},
    {"InstanceNormalization", 1, 3, 3, instance_norm},
    {"GroupNormalization", 18, 3, 3, group_norm},
    {"MeanVarianceNormalization", 9, 1, 1, mean_variance_norm},
    {0},
};
