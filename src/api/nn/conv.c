/* Convolutions, and the unfolding of their windows. */
#include "api/nn/fit.h"
#include "ir/build.h"
#include "tgraph/nn.h"

enum { CHANNELS = 1 };

static const tg_conv_options default_options;

static tg_conv_attrs conv_attrs(tg_ir *ir, const tg_node *x, const tg_conv_options *options)
{
    options = options ? options : &default_options;
    tg_ints before = tg_by_spatial_axis(ir, x, &options->padding, TG_INTS(0));
    return (tg_conv_attrs){
        .stride = tg_by_spatial_axis(ir, x, &options->stride, TG_INTS(1)),
        .dilation = tg_by_spatial_axis(ir, x, &options->dilation, TG_INTS(1)),
        .before = before,
        .after = tg_by_spatial_axis(ir, x, &options->padding_end, before),
        .groups = options->groups ? options->groups : 1,
    };
}

/* The operands begin with x and the weight, and end with the bias. */
static void fit_channels(tg_ir *ir, const tg_node **in, const tg_call *call, int groups)
{
    tg_fit_length(ir, &in[0], CHANNELS, tg_expr_mul(ir, tg_length_or_zero(in[1], 1), groups));
    tg_fit_length(ir, &in[call->count - 1], 0, tg_length_or_zero(in[1], 0));
}

static const tg_node *build_conv(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    tg_conv_attrs conv = conv_attrs(ir, in[0], call->args);
    fit_channels(ir, in, call, conv.groups);
    return tg_build_layer(ir, in, call, &conv);
}

tg_tensor *tg_conv(tg_tensor *x, tg_tensor *weight, tg_tensor *bias, const tg_conv_options *options)
{
    return TG_RECORD("conv", build_conv, TG_OPERANDS(x, weight, bias), .optional = 1,
                     .op = bias ? TG_OP_BIASED_CONV : TG_OP_CONV, .args = options);
}

static const tg_node *build_conv_transpose(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    const tg_conv_transpose_options *options =
        call->args ? call->args : &(tg_conv_transpose_options){};
    tg_conv_attrs conv =
        conv_attrs(ir, in[0],
                   &(tg_conv_options){options->stride, options->dilation, options->padding,
                                      options->padding_end, options->groups});
    tg_ints extra = tg_by_spatial_axis(ir, in[0], &options->output_padding, TG_INTS(0));
    tg_fit_length(ir, &in[0], CHANNELS, tg_length_or_zero(in[1], 0));
    tg_fit_length(ir, &in[2], 0, tg_expr_mul(ir, tg_length_or_zero(in[1], 1), conv.groups));
    return tg_build_layer(ir, in, call,
                          &(tg_conv_transpose_attrs){conv.stride, conv.dilation, conv.before,
                                                     conv.after, extra, conv.groups});
}

tg_tensor *tg_conv_transpose(tg_tensor *x, tg_tensor *weight, tg_tensor *bias,
                             const tg_conv_transpose_options *options)
{
    return TG_RECORD("conv_transpose", build_conv_transpose, TG_OPERANDS(x, weight, bias),
                     .optional = 1, .op = TG_OP_CONV_TRANSPOSE, .args = options);
}

typedef struct {
    const tg_conv_options *options;
    int offset_groups;
} deform_args;

static const tg_node *build_deform_conv(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    enum { OFFSET = 2, MASK };
    const deform_args *args = call->args;
    if (tg_node_rank(in[0]) != 4)
        tg_fail(TG_ERR_SHAPE, "the input must have rank 4");
    if (args->offset_groups < 1)
        tg_fail(TG_ERR_ARG, "offset_groups is %d but must be at least 1", args->offset_groups);
    tg_deform_conv_attrs deform = {conv_attrs(ir, in[0], args->options), args->offset_groups};
    fit_channels(ir, in, call, deform.conv.groups);

    tg_shape points = tg_ir_node(ir, TG_OP_CONV, &deform.conv, in, 2)->type->shape;
    points.at[CHANNELS] = tg_expr_product(
        ir, &TG_INTS(args->offset_groups, tg_node_length(in[1], 2), tg_node_length(in[1], 3)));
    if (!in[MASK])
        in[MASK] = tg_ir_filled(ir, tg_ir_type(ir, in[0]->type->dtype, &points), 1);
    tg_fit_shape(ir, &in[MASK], points);
    points.at[CHANNELS] = tg_expr_mul(ir, points.at[CHANNELS], 2);
    tg_fit_shape(ir, &in[OFFSET], points);
    return tg_build_layer(ir, in, call, &deform);
}

tg_tensor *tg_deform_conv2d(tg_tensor *x, tg_tensor *offset, int offset_groups, tg_tensor *mask,
                            tg_tensor *weight, tg_tensor *bias, const tg_conv_options *options)
{
    return TG_RECORD("deform_conv2d", build_deform_conv, TG_OPERANDS(x, weight, offset, mask, bias),
                     .optional = 2, .op = TG_OP_DEFORM_CONV,
                     .args = &(deform_args){options, offset_groups});
}

typedef struct {
    const tg_ints *kernel;
    const tg_conv_options *options;
} unfold_args;

static const tg_node *build_unfold(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    const unfold_args *args = call->args;
    tg_conv_attrs conv = conv_attrs(ir, in[0], args->options);
    if (conv.groups != 1)
        tg_fail(TG_ERR_ARG, "groups is %d, but unfolding has no groups", conv.groups);
    tg_ints size = tg_by_spatial_axis(ir, in[0], args->kernel, TG_NO_INTS);
    return tg_build_layer(
        ir, in, call,
        &(tg_sliding_attrs){size, conv.stride, conv.dilation, conv.before, conv.after});
}

tg_tensor *tg_unfold(tg_tensor *x, tg_ints kernel, const tg_conv_options *options)
{
    return TG_RECORD("unfold", build_unfold, TG_OPERANDS(x), .op = TG_OP_UNFOLD,
                     .args = &(unfold_args){&kernel, options});
}
