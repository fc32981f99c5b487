/* Activation functions and the softmax family. */
#include "formats/onnx/node.h"

static tg_tensor *relu(tg_tensor *x)
{
    return tg_dtype_is(tg_dtype_of(x), TG_FLOAT) ? tg_relu(x) : tg_maximum_scalar(x, 0);
}

static tg_tensor *leaky_relu(tg_onnx_node *node)
{
    return tg_leaky_relu(tg_onnx_input(node, 0), tg_onnx_real(node, "alpha", 0.01F));
}

static tg_tensor *parametric_relu(tg_tensor *x, tg_tensor *slope)
{
    return tg_where(tg_lt_scalar(x, 0), tg_mul(x, tg_broadcast_to(slope, tg_shape_of(x))), x);
}

static tg_tensor *thresholded_relu(tg_onnx_node *node)
{
    tg_tensor *x = tg_onnx_input(node, 0);
    return tg_where(tg_gt_scalar(x, tg_onnx_real(node, "alpha", 1)), x, tg_scalar_like(x, 0));
}

static tg_tensor *elu(tg_onnx_node *node)
{
    return tg_elu(tg_onnx_input(node, 0), tg_onnx_real(node, "alpha", 1));
}

static tg_tensor *selu(tg_onnx_node *node)
{
    double alpha = tg_onnx_real(node, "alpha", 1.67326319F);
    double gamma = tg_onnx_real(node, "gamma", 1.05070102F);
    return tg_mul_scalar(tg_elu(tg_onnx_input(node, 0), alpha), gamma);
}

static tg_tensor *celu(tg_onnx_node *node)
{
    tg_tensor *x = tg_onnx_input(node, 0);
    double alpha = tg_onnx_real(node, "alpha", 1);
    return tg_where(tg_gt_scalar(x, 0), x, tg_mul_scalar(tg_expm1(tg_div_scalar(x, alpha)), alpha));
}

static tg_tensor *hard_sigmoid(tg_onnx_node *node)
{
    double alpha = tg_onnx_real(node, "alpha", 0.2F);
    double beta = tg_onnx_real(node, "beta", 0.5F);
    return tg_clamp_scalar(tg_affine(tg_onnx_input(node, 0), alpha, beta), 0, 1);
}

static tg_tensor *hard_swish(tg_tensor *x)
{
    return tg_mul(x, tg_clamp_scalar(tg_affine(x, 1.0 / 6, 0.5), 0, 1));
}

/* The gated forms of an activation multiply it by their second input. */
static tg_tensor *gated(tg_onnx_node *node, tg_tensor *gate)
{
    bool is_gated = tg_onnx_has_input(node, 1);
    return is_gated ? tg_mul(gate, tg_onnx_input(node, 1)) : gate;
}

static tg_tensor *swish(tg_onnx_node *node)
{
    tg_tensor *x = tg_onnx_input(node, 0);
    return gated(node, tg_mul(x, tg_sigmoid(tg_mul_scalar(x, tg_onnx_real(node, "alpha", 1)))));
}

static tg_tensor *gelu(tg_onnx_node *node)
{
    bool approximate = TG_ONNX_CHOICE(node, "approximate", "none", "tanh");
    return gated(node, (approximate ? tg_gelu_tanh : tg_gelu)(tg_onnx_input(node, 0)));
}

static tg_tensor *softsign(tg_tensor *x)
{
    return tg_div(x, tg_add_scalar(tg_abs(x), 1));
}

static tg_tensor *mish(tg_tensor *x)
{
    return tg_mul(x, tg_tanh(tg_softplus(x)));
}

static tg_tensor *shrink(tg_onnx_node *node)
{
    tg_tensor *x = tg_onnx_input(node, 0);
    double bias = tg_onnx_real(node, "bias", 0);
    double threshold = tg_onnx_real(node, "lambd", 0.5F);
    tg_tensor *upper =
        tg_where(tg_gt_scalar(x, threshold), tg_sub_scalar(x, bias), tg_scalar_like(x, 0));
    return tg_where(tg_lt_scalar(x, -threshold), tg_add_scalar(x, bias), upper);
}

/* Before opset 13, all the axes from `axis` on count as one. */
static tg_tensor *along_axis(tg_onnx_node *node, tg_tensor *(*function)(tg_tensor *x, int axis))
{
    tg_tensor *x = tg_onnx_input(node, 0);
    bool merges_axes = tg_onnx_opset(node) < 13;
    int axis = tg_onnx_axis(tg_onnx_int(node, "axis", merges_axes ? 1 : -1), tg_rank(x));
    if (!merges_axes || axis == tg_rank(x) - 1)
        return function(x, axis);

    tg_shape merged = tg_shape_of(x);
    merged.at[axis] = tg_onnx_span_size(x, axis, merged.count);
    merged.count = axis + 1;
    return tg_reshape(function(tg_reshape(x, merged), axis), tg_shape_of(x));
}

static tg_tensor *softmax(tg_onnx_node *node)
{
    return along_axis(node, tg_softmax);
}

static tg_tensor *log_softmax(tg_onnx_node *node)
{
    return along_axis(node, tg_log_softmax);
}

static tg_tensor *mark_maximum(tg_tensor *x, int axis)
{
    tg_tensor *position = tg_iota(tg_graph_of(x), TG_I64, tg_shape_of(x), axis);
    return tg_cast(tg_eq(position, tg_argmax(x, axis, TG_KEEP_AXES)), tg_dtype_of(x));
}

static tg_tensor *hardmax(tg_onnx_node *node)
{
    return along_axis(node, mark_maximum);
}

const tg_onnx_operator tg_onnx_activation_ops[] = {
    {"Relu", 1, 1, 1, tg_onnx_unary, .unary = relu},
    {"LeakyRelu", 1, 1, 1, leaky_relu},
    {"PRelu", 7, 2, 2, tg_onnx_binary, .binary = parametric_relu},
    {"ThresholdedRelu", 10, 1, 1, thresholded_relu},
    {"Elu", 1, 1, 1, elu},
    {"Selu", 6, 1, 1, selu},
    {"Celu", 12, 1, 1, celu},
    {"Sigmoid", 1, 1, 1, tg_onnx_unary, .unary = tg_sigmoid},
    {"HardSigmoid", 1, 1, 1, hard_sigmoid},
    {"HardSwish", 14, 1, 1, tg_onnx_unary, .unary = hard_swish},
    {"Swish", 24, 1, 1, swish},
    {"Gelu", 20, 1, 1, gelu},
    {"SwiGLU", 28, 2, 2, swish},
    {"GeGLU", 29, 2, 2, gelu},
    {"Softplus", 1, 1, 1, tg_onnx_unary, .unary = tg_softplus},
    {"Softsign", 1, 1, 1, tg_onnx_unary, .unary = softsign},
    {"Mish", 18, 1, 1, tg_onnx_unary, .unary = mish},
    {"Shrink", 9, 1, 1, shrink},
    {"Softmax", 1, 1, 1, softmax},
    {"LogSoftmax", 1, 1, 1, log_softmax},
    {"Hardmax", 1, 1, 1, hardmax},
    {0},
};
