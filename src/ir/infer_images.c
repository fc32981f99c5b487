/* The type rules of the module ops on images: convolutions, pooling and resampling. */
#include "ir/infer.h"
#include "support/limits.h"

#include <math.h>

enum {
    MOST_SPATIAL_AXES = (TG_MAX_RANK - 2) / 2, /* a window doubles them */
};

/* Coordinates are quotients in double, which below this are exact enough to round. */
static const int64_t most_resampled_pairs = INT64_C(1) << 50;

static int spatial_axes(const tg_typing *t)
{
    tg_check_rank(t, 0, "the input", 3, 2 + MOST_SPATIAL_AXES);
    return tg_node_rank(t->in[0]) - 2;
}

static tg_shape batch_and_channels(const tg_typing *t)
{
    return TG_SHAPE(tg_node_length(t->in[0], 0), tg_node_length(t->in[0], 1));
}

static tg_dim extent_of(tg_ir *ir, tg_dim taps, int64_t dilation)
{
    return tg_expr_mul_add(ir, tg_expr_sub(ir, taps, 1), dilation, 1);
}

static void require_elements(const tg_typing *t, const char *whose, int axis, tg_dim length)
{
    TG_REQUIRE_AT_MOST(t, 1, length, "axis %d of %s has length %s but must have at least 1", axis,
                       whose, tg_expr_text(t->ir, length));
}

const tg_type *tg_infer_biased_conv(const tg_typing *t)
{
    const tg_type *type = tg_infer_conv(t);
    tg_check_shape(t, 2, "the bias", TG_SHAPE(type->shape.at[1]));
    return type;
}

static void check_phases(const tg_typing *t, const tg_ints *stride, const tg_shape *taps)
{
    double phases = 1;
    TG_EACH (step, *stride)
        phases *= (double)*step;
    if (phases > TG_MAX_PHASES)
        tg_reject(t, TG_ERR_UNSUPPORTED, "the product of the strides %s is past the limit of %d",
                  tg_ints_text(t->ir, stride), TG_MAX_PHASES);
    TG_EACH (count, *taps)
        if (!tg_is_number(*count))
            tg_reject(t, TG_ERR_UNSUPPORTED, "the kernel %s is symbolic",
                      tg_ints_text(t->ir, taps));
}

const tg_type *tg_infer_conv_transpose(const tg_typing *t)
{
    tg_ir *ir = t->ir;
    const tg_conv_transpose_attrs *conv = &t->attrs->conv_transpose;
    tg_check_input_count(t, 2, 3);
    tg_check_same_dtypes(t);
    int spatial = spatial_axes(t);
    tg_check_rank(t, 1, "the weight", 2 + spatial, 2 + spatial);

    const tg_shape *input = &t->in[0]->type->shape, *weight = &t->in[1]->type->shape;
    tg_axes axes = tg_ints_span(2, 2 + spatial);
    tg_shape taps = tg_ints_pick(weight, &axes);
    tg_check_list(t, "stride", &conv->stride, spatial, 1);
    tg_check_list(t, "dilation", &conv->dilation, spatial, 1);
    tg_check_list(t, "before", &conv->before, spatial, 0);
    tg_check_list(t, "after", &conv->after, spatial, 0);
    tg_check_list(t, "output_padding", &conv->output_padding, spatial, 0);
    check_phases(t, &conv->stride, &taps);
    tg_check_list(t, "the kernel", &taps, spatial, 1);
    if (input->at[1] != weight->at[0])
        tg_reject(t, TG_ERR_SHAPE, "the input has %s channels but the weights take %s",
                  tg_expr_text(ir, input->at[1]), tg_expr_text(ir, weight->at[0]));
    tg_check_groups(t, "groups", conv->groups, input->at[1], "channels");

    tg_shape shape = TG_SHAPE(input->at[0], tg_expr_mul(ir, weight->at[1], conv->groups));
    for (int i = 0; i < spatial; i++) {
        tg_dim full = tg_expr_mul_add(ir, tg_expr_sub(ir, input->at[2 + i], 1), conv->stride.at[i],
                                      extent_of(ir, taps.at[i], conv->dilation.at[i]));
        tg_dim length = tg_expr_sub(ir, tg_expr_add(ir, full, conv->output_padding.at[i]),
                                    tg_expr_add(ir, conv->before.at[i], conv->after.at[i]));
        require_elements(t, "the result", 2 + i, length);
        tg_ints_push(&shape, length);
    }
    tg_check_shape(t, 2, "the bias", TG_SHAPE(shape.at[1]));
    return tg_type_with_shape(t, &shape);
}

const tg_type *tg_infer_deform_conv(const tg_typing *t)
{
    tg_ir *ir = t->ir;
    int groups = t->attrs->deform_conv.offset_groups;
    tg_check_input_count(t, 4, 5);
    tg_check_rank(t, 0, "the input", 4, 4);
    const tg_type *type = tg_infer_conv(t);
    tg_check_groups(t, "offset_groups", groups, tg_node_length(t->in[0], 1), "channels");

    const tg_dim *out = type->shape.at, *weight = t->in[1]->type->shape.at;
    tg_dim taps = tg_expr_product(ir, &TG_INTS(groups, weight[2], weight[3]));
    tg_check_shape(t, 2, "the offset", TG_SHAPE(out[0], tg_expr_mul(ir, taps, 2), out[2], out[3]));
    tg_check_shape(t, 3, "the mask", TG_SHAPE(out[0], taps, out[2], out[3]));
    tg_check_shape(t, 4, "the bias", TG_SHAPE(out[1]));
    return type;
}

static tg_dim sliding_count(const tg_typing *t, int i)
{
    tg_ir *ir = t->ir;
    const tg_sliding_attrs *sliding = &t->attrs->sliding;
    int64_t stride = sliding->stride.at[i];
    tg_dim input_end = tg_expr_add(ir, sliding->before.at[i], tg_node_length(t->in[0], 2 + i));
    tg_dim padded = tg_expr_add(ir, input_end, sliding->after.at[i]);
    if (sliding->ceil_mode)
        padded = tg_expr_add(ir, padded, stride - 1);
    tg_dim count =
        tg_window_count(t, 2 + i, padded, sliding->size.at[i], stride, sliding->dilation.at[i]);
    if (!sliding->ceil_mode)
        return count;

    /* One window goes, if the last would start past the input. */
    tg_dim starting_inside = tg_expr_min(ir, count, tg_expr_ceil_div(ir, input_end, stride));
    count = tg_expr_max(ir, tg_expr_sub(ir, count, 1), starting_inside);
    require_elements(t, "the result", 2 + i, count);
    return count;
}

static tg_shape sliding_counts(const tg_typing *t)
{
    const tg_sliding_attrs *sliding = &t->attrs->sliding;
    int spatial = spatial_axes(t);
    tg_check_list(t, "size", &sliding->size, spatial, 1);
    tg_check_list(t, "stride", &sliding->stride, spatial, 1);
    tg_check_list(t, "dilation", &sliding->dilation, spatial, 1);
    tg_check_list(t, "before", &sliding->before, spatial, 0);
    tg_check_list(t, "after", &sliding->after, spatial, 0);
    tg_shape counts = {};
    for (int i = 0; i < spatial; i++)
        tg_ints_push(&counts, sliding_count(t, i));
    return counts;
}

const tg_type *tg_infer_unfold(const tg_typing *t)
{
    if (t->attrs->sliding.ceil_mode)
        tg_reject(t, TG_ERR_ARG, "ceil_mode is only for pooling");
    tg_shape counts = sliding_counts(t), shape = batch_and_channels(t);
    shape.at[1] = tg_expr_mul(t->ir, shape.at[1], tg_expr_product(t->ir, &t->attrs->sliding.size));
    tg_ints_push(&shape, tg_expr_product(t->ir, &counts));
    return tg_type_with_shape(t, &shape);
}

const tg_type *tg_infer_pool(const tg_typing *t)
{
    tg_shape counts = sliding_counts(t), shape = batch_and_channels(t);
    shape = tg_ints_join(&shape, &counts);
    return tg_type_with_shape(t, &shape);
}

const tg_type *tg_infer_pool_indices(const tg_typing *t)
{
    return tg_ir_type(t->ir, TG_I64, &tg_infer_pool(t)->shape);
}

const tg_type *tg_infer_adaptive_pool(const tg_typing *t)
{
    const tg_shape *size = &t->attrs->adaptive_pool.size;
    tg_check_list(t, "size", size, spatial_axes(t), 1);
    for (int axis = 2; axis < tg_node_rank(t->in[0]); axis++)
        require_elements(t, "the input", axis, tg_node_length(t->in[0], axis));
    tg_shape shape = batch_and_channels(t);
    shape = tg_ints_join(&shape, size);
    return tg_type_with_shape(t, &shape);
}

const tg_type *tg_infer_interpolate(const tg_typing *t)
{
    const tg_interpolate_attrs *resample = &t->attrs->interpolate;
    tg_shape shape = t->in[0]->type->shape;
    tg_check_axis(t, "axis", resample->axis, shape.count);
    tg_check_list(t, "the new length", &TG_INTS(resample->length), 1, 1);
    if (!isfinite(resample->scale) || resample->scale < 0)
        tg_reject(t, TG_ERR_ARG, "scale is %g but must be finite and positive", resample->scale);

    tg_dim *length = &shape.at[resample->axis];
    require_elements(t, "the input", resample->axis, *length);
    tg_dim pairs = tg_expr_mul(t->ir, *length, resample->length);
    TG_REQUIRE_AT_MOST(t, pairs, most_resampled_pairs,
                       "the product of the lengths before and after must be at most 2^50");
    *length = resample->length;
    return tg_type_with_shape(t, &shape);
}
