/* Resize, and Upsample, which it replaced. */
#include "formats/onnx/node.h"

#include <math.h>

/* The result, for every axis: its length, and the scale that gave it, or 0 if it was given. */
typedef struct {
    tg_shape size;
    double scale[TG_MAX_RANK];
} resizing;

static tg_dim scale_length(tg_graph *g, tg_dim length, float scale)
{
    enum { DENOMINATOR = 1 << 10, MAX_SCALE = 1 << 20 };
    if (!(scale > 0 && scale <= MAX_SCALE))
        tg_fail(TG_ERR_ARG, "the scale %g is outside 0..%d", scale, MAX_SCALE);
    float numerator = scale * DENOMINATOR;
    if (numerator == floorf(numerator))
        return tg_dim_div(g, tg_dim_mul(g, length, (int64_t)numerator), DENOMINATOR);
    if (!tg_dim_is_number(length) || length > INT32_MAX)
        tg_fail(TG_ERR_UNSUPPORTED, "scaling the length %s by %g is not supported",
                tg_dim_text(g, length), scale);
    /* In f32, as the scale is, so that 10 * 0.7 makes 7. */
    return (tg_dim)((float)length * scale);
}

static resizing resizing_by_scales(tg_onnx_node *node, tg_axes axes, const float *scales, int count)
{
    tg_onnx_expect_count("scales", count, axes.count);
    resizing result = {tg_shape_of(tg_onnx_input(node, 0))};
    for (int i = 0; i < count; i++) {
        int64_t axis = axes.at[i];
        result.size.at[axis] = scale_length(node->g, result.size.at[axis], scales[i]);
        result.scale[axis] = scales[i];
    }
    return result;
}

static resizing resizing_by_input(tg_onnx_node *node, tg_axes axes, int index)
{
    if (!tg_onnx_has_input(node, index))
        tg_fail(TG_ERR_FORMAT, "it has neither scales nor sizes");
    tg_onnx_value *scales = node->inputs.at[index];
    const float *elements = tg_onnx_elements(node->importer, scales, TG_F32);
    return resizing_by_scales(node, axes, elements, (int)tg_element_count(scales->tensor));
}

static resizing resizing_by_sizes(tg_onnx_node *node, tg_axes axes, tg_onnx_list sizes)
{
    tg_onnx_expect_count("sizes", sizes.count, axes.count);
    TG_ONNX_CHOICE(node, "keep_aspect_ratio_policy", "stretch");
    resizing result = {tg_shape_of(tg_onnx_input(node, 0))};
    for (int i = 0; i < sizes.count; i++)
        result.size.at[axes.at[i]] = sizes.at[i];
    return result;
}

static bool changes_axis(const tg_tensor *x, const resizing *to, int axis)
{
    return to->size.at[axis] != tg_length(x, axis) || (to->scale[axis] && to->scale[axis] != 1);
}

/* Resamples the axes that change, moved last, so that the others are not even blended. */
static tg_tensor *interpolate(tg_tensor *x, const resizing *to, tg_interpolate_options options)
{
    tg_axes changed = TG_NO_INTS;
    for (int axis = 0; axis < to->size.count; axis++) {
        if (changes_axis(x, to, axis)) {
            options.scale[changed.count] = to->scale[axis];
            tg_ints_push(&changed, axis);
        }
    }
    if (!changed.count)
        return x;
    tg_axes kept = tg_axes_other(&changed, to->size.count);
    tg_axes order = tg_ints_join(&kept, &changed);
    x = tg_interpolate(tg_permute(x, order), tg_ints_pick(&to->size, &changed), &options);
    return tg_permute(x, tg_axes_inverse(&order));
}

/* Up to opset 10, the nearest element is the lower when enlarging and the upper when shrinking. */
static tg_tensor *resize_without_modes(tg_onnx_node *node, resizing to)
{
    tg_interpolate_options options = {TG_LINEAR, TG_ASYMMETRIC};
    tg_tensor *x = tg_onnx_input(node, 0);
    if (TG_ONNX_CHOICE(node, "mode", "nearest", "linear"))
        return interpolate(x, &to, options);

    resizing shrinking = to;
    for (int axis = 0; axis < to.size.count; axis++) {
        if (to.scale[axis] < 1) {
            to.scale[axis] = 1;
        } else {
            shrinking.scale[axis] = 1;
            shrinking.size.at[axis] = tg_length(x, axis);
        }
    }
    options.mode = TG_NEAREST_CEIL;
    x = interpolate(x, &shrinking, options);
    options.mode = TG_NEAREST_FLOOR;
    return interpolate(x, &to, options);
}

static tg_tensor *upsample(tg_onnx_node *node)
{
    tg_axes axes = tg_ints_span(0, tg_rank(tg_onnx_input(node, 0)));
    const TgOnnx__AttributeProto *scales =
        tg_onnx_opset(node) < 9 ? TG_ONNX_ATTRIBUTE(node, "scales", FLOATS) : NULL;
    return resize_without_modes(
        node, scales ? resizing_by_scales(node, axes, scales->floats, (int)scales->n_floats)
                     : resizing_by_input(node, axes, 1));
}

static tg_interpolation read_mode(tg_onnx_node *node)
{
    static const tg_interpolation roundings[] = {TG_NEAREST_HALF_DOWN, TG_NEAREST_HALF_UP,
                                                 TG_NEAREST_FLOOR, TG_NEAREST_CEIL};
    enum { NEAREST, LINEAR, CUBIC };
    int mode = TG_ONNX_CHOICE(node, "mode", "nearest", "linear", "cubic");
    int rounding = TG_ONNX_CHOICE(node, "nearest_mode", "round_prefer_floor", "round_prefer_ceil",
                                  "floor", "ceil");
    double coefficient = tg_onnx_real(node, "cubic_coeff_a", -0.75F);
    tg_onnx_only(node, "antialias", 0);
    if (mode != CUBIC) {
        /* With at most two taps, dropping the one outside is the same as repeating the edge. */
        tg_onnx_dismiss(node, "exclude_outside");
        return mode == LINEAR ? TG_LINEAR : roundings[rounding];
    }
    tg_onnx_only(node, "exclude_outside", 0);
    if (coefficient != -0.75)
        tg_fail(TG_ERR_UNSUPPORTED, "cubic_coeff_a=%g is not supported", coefficient);
    return TG_CUBIC;
}

/* With pytorch_half_pixel, an axis that comes to one element takes the first. */
static tg_tensor *take_single_elements(tg_graph *g, tg_tensor *x, resizing *to)
{
    for (int axis = 0; axis < to->size.count; axis++) {
        tg_dim length = to->size.at[axis];
        if (length == 1) {
            x = tg_narrow(x, axis, 0, 1);
            to->scale[axis] = 0;
        } else if (!tg_dim_is_number(length) && tg_dim_lower_bound(g, length) <= 1 &&
                   changes_axis(x, to, axis) && to->scale[axis] < 1) {
            tg_fail(TG_ERR_UNSUPPORTED, "with pytorch_half_pixel, it must be known whether %s is 1",
                    tg_dim_text(g, length));
        }
    }
    return x;
}

/* Where a scale gives a fractional length, the specification and ONNX's own reference disagree on
 * align_corners, and half_pixel_symmetric parts from half_pixel. */
static void require_whole_lengths(const tg_tensor *x, const resizing *to, const char *mode)
{
    for (int axis = 0; axis < to->size.count; axis++) {
        tg_dim length = tg_length(x, axis);
        double exact = to->scale[axis] * (tg_dim_is_number(length) ? (double)length : 1);
        if (exact != floor(exact))
            tg_fail(TG_ERR_UNSUPPORTED, "%s with a scale that leaves a fraction is not supported",
                    mode);
    }
}

static tg_tensor *resize(tg_onnx_node *node)
{
    if (tg_onnx_opset(node) < 11)
        return upsample(node);

    tg_tensor *x = tg_onnx_input(node, 0);
    tg_axes axes = tg_onnx_axes(tg_onnx_ints(node, "axes"), tg_rank(x));
    axes = axes.count ? axes : tg_ints_span(0, tg_rank(x));
    tg_onnx_list sizes = tg_onnx_input_dims(node, 3);
    resizing to =
        sizes.count ? resizing_by_sizes(node, axes, sizes) : resizing_by_input(node, axes, 2);
    tg_onnx_dismiss(node, "keep_aspect_ratio_policy"); /* concerns only sizes */
    tg_onnx_dismiss(node, "extrapolation_value");      /* concerns only tf_crop_and_resize */

    enum { HALF_PIXEL, SYMMETRIC, PYTORCH, CORNERS, ASYMMETRIC };
    static const char *const names[] = {"half_pixel",         "half_pixel_symmetric",
                                        "pytorch_half_pixel", "align_corners",
                                        "asymmetric",         NULL};
    int coordinates = tg_onnx_choice(node, "coordinate_transformation_mode", names);
    tg_interpolate_options options = {read_mode(node), TG_HALF_PIXEL};
    if (coordinates == PYTORCH)
        x = take_single_elements(node->g, x, &to);
    if (coordinates == SYMMETRIC || coordinates == CORNERS)
        require_whole_lengths(x, &to, names[coordinates]);
    if (coordinates >= CORNERS)
        options.coordinates = coordinates == CORNERS ? TG_ALIGN_CORNERS : TG_ASYMMETRIC;
    return interpolate(x, &to, options);
}

const tg_onnx_operator tg_onnx_resize_ops[] = {
    {"Resize", 10, 1, 4, resize},
    {"Upsample", 7, 1, 2, upsample},
    {0},
};
