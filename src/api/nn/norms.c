/* Softmax and the norms. */
#include "api/check.h"
#include "api/conform.h"
#include "api/nn/fit.h"
#include "ir/build.h"
#include "tgraph/nn.h"

static const tg_node *build_softmax(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    int axis = tg_checked_axis(*(const int *)call->args, tg_node_rank(in[0]));
    return tg_build_layer(ir, in, call, &(tg_softmax_attrs){axis});
}

tg_tensor *tg_softmax(tg_tensor *x, int axis)
{
    return TG_RECORD("softmax", build_softmax, TG_OPERANDS(x), .op = TG_OP_SOFTMAX, .args = &axis);
}

tg_tensor *tg_log_softmax(tg_tensor *x, int axis)
{
    return TG_RECORD("log_softmax", build_softmax, TG_OPERANDS(x), .op = TG_OP_LOG_SOFTMAX,
                     .args = &axis);
}

/* The last two operands are the scale and the bias. In the IR, a bias needs a scale before it. */
static const tg_node *build_norm(tg_ir *ir, const tg_node **in, const tg_call *call,
                                 const void *attrs)
{
    const tg_node **scale = &in[call->count - 2], *bias = in[call->count - 1];
    if (bias && !*scale)
        *scale = tg_ir_filled(ir, bias->type, 1);
    return tg_build_layer(ir, in, call, attrs);
}

static const tg_node *build_row_norm(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    tg_norm_attrs norm = *(const tg_norm_attrs *)call->args;
    norm.first_axis = tg_checked_axis(norm.first_axis, tg_node_rank(in[0]));
    for (int i = 1; i < call->count; i++)
        if (in[i])
            in[i] = tg_stretched(ir, in[i], &in[0]->type->shape);
    return build_norm(ir, in, call, &norm);
}

tg_tensor *tg_layer_norm(tg_tensor *x, int first_axis, tg_tensor *scale, tg_tensor *bias,
                         double epsilon)
{
    return TG_RECORD("layer_norm", build_row_norm, TG_OPERANDS(x, scale, bias), .optional = 2,
                     .op = TG_OP_LAYER_NORM, .args = &(tg_norm_attrs){first_axis, epsilon});
}

tg_tensor *tg_rms_norm(tg_tensor *x, int first_axis, tg_tensor *scale, double epsilon)
{
    return TG_RECORD("rms_norm", build_row_norm, TG_OPERANDS(x, scale, NULL), .optional = 2,
                     .op = TG_OP_RMS_NORM, .args = &(tg_norm_attrs){first_axis, epsilon});
}

static const tg_node *build_channel_norm(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    for (int i = 1; i < call->count; i++)
        tg_fit_length(ir, &in[i], 0, tg_length_or_zero(in[0], 1));
    return build_norm(ir, in, call, call->args);
}

tg_tensor *tg_batch_norm(tg_tensor *x, tg_tensor *mean, tg_tensor *variance, tg_tensor *scale,
                         tg_tensor *bias, double epsilon)
{
    return TG_RECORD("batch_norm", build_channel_norm, TG_OPERANDS(x, mean, variance, scale, bias),
                     .optional = 2, .op = TG_OP_BATCH_NORM,
                     .args = &(tg_batch_norm_attrs){epsilon});
}

tg_tensor *tg_group_norm(tg_tensor *x, int groups, tg_tensor *scale, tg_tensor *bias,
                         double epsilon)
{
    return TG_RECORD("group_norm", build_channel_norm, TG_OPERANDS(x, scale, bias), .optional = 2,
                     .op = TG_OP_GROUP_NORM, .args = &(tg_group_norm_attrs){groups, epsilon});
}

/* The floor is under the root, so that the gradient at a vector of zeros is finite. */
static const tg_node *build_normalize(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    const double least_length = 1e-12;
    const tg_type *type = in[0]->type;
    tg_check_family(type->dtype, TG_FLOAT);
    tg_axes along = TG_AXES(tg_checked_axis(*(const int *)call->args, type->shape.count));

    const tg_node *x = tg_ir_widened(ir, in[0]);
    const tg_node *sum = tg_ir_reduce(ir, TG_OP_ADD, tg_ir_binary(ir, TG_OP_MUL, x, x), along);
    const tg_node *least = tg_ir_filled(ir, sum->type, least_length * least_length);
    const tg_node *length =
        tg_ir_unary(ir, TG_OP_SQRT, tg_ir_binary(ir, TG_OP_MAXIMUM, sum, least));
    length = tg_ir_broadcast(ir, length, type->shape, tg_axes_other(&along, type->shape.count));
    return tg_ir_cast(ir, tg_ir_binary(ir, TG_OP_DIV, x, length), type->dtype);
}

tg_tensor *tg_normalize(tg_tensor *x, int axis)
{
    return TG_RECORD("normalize", build_normalize, TG_OPERANDS(x), .args = &axis);
}
