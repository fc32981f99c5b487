/* Losses of classifiers. */
#include "formats/onnx/node.h"

static tg_tensor *likelihood_loss(tg_onnx_node *node, tg_tensor *log_probabilities)
{
    tg_tensor *labels = tg_cast(tg_onnx_input(node, 1), TG_I64);
    const TgOnnx__AttributeProto *ignored = TG_ONNX_ATTRIBUTE(node, "ignore_index", INT);
    tg_tensor *counts = ignored ? tg_ne(labels, tg_integer(node->g, TG_I64, ignored->i))
                                : tg_ones(node->g, TG_BOOL, tg_shape_of(labels));
    labels = tg_where(counts, labels, tg_scalar_like(labels, 0));

    tg_tensor *zero = tg_scalar_like(log_probabilities, 0);
    tg_tensor *weights = tg_onnx_has_input(node, 2) ? tg_take(tg_onnx_input(node, 2), labels, 0)
                                                    : tg_scalar_like(zero, 1);
    tg_tensor *picked = tg_take_along_axis(log_probabilities, tg_unsqueeze(labels, 1), 1);
    tg_tensor *losses = tg_where(counts, tg_neg(tg_mul(tg_squeeze_axis(picked, 1), weights)), zero);

    enum { MEAN, SUM, NONE };
    int reduction = TG_ONNX_CHOICE(node, "reduction", "mean", "sum", "none");
    if (reduction != NONE)
        losses = tg_sum(losses, TG_ALL_AXES, TG_DROP_AXES);
    if (reduction == MEAN)
        losses = tg_div(losses, tg_sum(tg_where(counts, weights, zero), TG_ALL_AXES, TG_DROP_AXES));
    return losses;
}

static tg_tensor *negative_log_likelihood(tg_onnx_node *node)
{
    return likelihood_loss(node, tg_onnx_input(node, 0));
}

static tg_tensor *softmax_cross_entropy(tg_onnx_node *node)
{
    tg_tensor *log_probabilities = tg_log_softmax(tg_onnx_input(node, 0), 1);
    tg_onnx_set_output(node, 1, log_probabilities);
    return likelihood_loss(node, log_probabilities);
}

const tg_onnx_operator tg_onnx_loss_ops[] = {
    {"NegativeLogLikelihoodLoss", 12, 2, 3, negative_log_likelihood},
    {"SoftmaxCrossEntropyLoss", 12, 2, 3, softmax_cross_entropy},
    {0},
};
