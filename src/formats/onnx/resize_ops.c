/* Resize, and Upsample, which it replaced. */
#include "formats/onnx/node.h"

#include <math.h>

/* The result, for every axis: its length, and the scale that gave it, or 0 if it was given.
 * The last two are the ends of a crop, and hold 0 and 1 for an axis that has none. */
typedef struct {
    tg_shape size;
    double scale[TG_MAX_RANK], first[TG_MAX_RANK], last[TG_MAX_RANK];
} resizing;

static resizing unchanged(const tg_tensor *x)
{
    resizing result = {tg_shape_of(x)};
    for (int axis = 0; axis < result.size.count; axis++)
        result.last[axis] = 1;
    return result;
}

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
    resizing result = unchanged(tg_onnx_input(node, 0));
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

/* Scales all of `axes` alike, so that the result just fits within the sizes or just covers them. */
static void keep_aspect_ratio(const tg_tensor *x, tg_axes axes, bool covers, resizing *to)
{
    double scale = NAN;
    TG_EACH (axis, axes) {
        tg_dim length = tg_length(x, (int)*axis), size = to->size.at[*axis];
        if (!tg_dim_is_number(length) || !tg_dim_is_number(size))
            tg_fail(TG_ERR_UNSUPPORTED,
                    "'keep_aspect_ratio_policy' is not supported on symbolic lengths");
        scale = (covers ? fmax : fmin)(scale, (double)size / (double)length);
    }
    TG_EACH (axis, axes) {
        double size = round(scale * (double)tg_length(x, (int)*axis));
        if (!(fabs(size) < (double)TG_DIM_LIMIT))
            tg_fail(TG_ERR_SHAPE, "the lengths cannot be scaled by %g", scale);
        to->size.at[*axis] = (tg_dim)size;
        to->scale[*axis] = scale;
    }
}

static resizing resizing_by_sizes(tg_onnx_node *node, tg_axes axes, tg_onnx_list sizes)
{
    enum { STRETCH, FIT, COVER };
    tg_onnx_expect_count("sizes", sizes.count, axes.count);
    resizing result = unchanged(tg_onnx_input(node, 0));
    for (int i = 0; i < sizes.count; i++)
        result.size.at[axes.at[i]] = sizes.at[i];
    int policy =
        TG_ONNX_CHOICE(node, "keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller");
    if (policy != STRETCH)
        keep_aspect_ratio(tg_onnx_input(node, 0), axes, policy == COVER, &result);
    return result;
}

static void read_crop(tg_onnx_node *node, tg_axes axes, resizing *to)
{
    tg_onnx_require_inputs(node, 1, 2);
    const double *ends = tg_onnx_elements(node->importer, node->inputs.at[1], TG_F64);
    tg_onnx_expect_count("roi", (int)tg_element_count(node->inputs.at[1]->tensor), 2 * axes.count);
    for (int i = 0; i < axes.count; i++) {
        to->first[axes.at[i]] = ends[i];
        to->last[axes.at[i]] = ends[axes.count + i];
    }
}

static bool changes_axis(const tg_tensor *x, const resizing *to, int axis)
{
    return to->size.at[axis] != tg_length(x, axis) || (to->scale[axis] && to->scale[axis] != 1) ||
           to->first[axis] != 0 || to->last[axis] != 1;
}

/* Resamples the axes that change, moved last, so that the others are not even blended. */
static tg_tensor *interpolate(tg_tensor *x, const resizing *to, tg_interpolate_options options)
{
    tg_axes changed = TG_NO_INTS;
    for (int axis = 0; axis < to->size.count; axis++) {
        if (changes_axis(x, to, axis)) {
            options.scale[changed.count] = to->scale[axis];
            options.first[changed.count] = to->first[axis];
            options.last[changed.count] = to->last[axis];
            tg_ints_push(&changed, axis);
        }
    }
    if (!changed.count)
        return x;
    tg_axes kept = tg_axes_other(&changed, to->size.count);
    tg_axes order = tg_ints_join(&kept, &changed);
    tg_shape size = tg_ints_pick(&to->size, &changed);
    tg_dtype dtype = tg_dtype_of(x);
    if (tg_element_count(tg_zeros(tg_graph_of(x), dtype, size)) == 0)
        return tg_zeros(tg_graph_of(x), dtype, to->size);

    bool is_float = tg_dtype_is(dtype, TG_FLOAT);
    x = is_float ? x : tg_cast(x, tg_dtype_size(dtype) < sizeof(float) ? TG_F32 : TG_F64);
    x = tg_interpolate(tg_permute(x, order), size, &options);
    return tg_permute(is_float ? x : tg_cast(tg_round(x), dtype), tg_axes_inverse(&order));
}

/* Up to opset 10, the nearest element is the lower when enlarging and the upper when shrinking. */
static tg_tensor *resize_without_modes(tg_onnx_node *node, resizing to)
{
    tg_interpolate_options options = {TG_RESAMPLE_LINEAR, TG_COORDINATES_ASYMMETRIC};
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
    options.mode = TG_RESAMPLE_NEAREST_CEIL;
    x = interpolate(x, &shrinking, options);
    options.mode = TG_RESAMPLE_NEAREST_FLOOR;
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

static tg_interpolate_options read_filter(tg_onnx_node *node)
{
    static const tg_interpolation roundings[] = {
        TG_RESAMPLE_NEAREST_HALF_DOWN, TG_RESAMPLE_NEAREST_HALF_UP, TG_RESAMPLE_NEAREST_FLOOR,
        TG_RESAMPLE_NEAREST_CEIL};
    int rounding = TG_ONNX_CHOICE(node, "nearest_mode", "round_prefer_floor", "round_prefer_ceil",
                                  "floor", "ceil");
    tg_interpolation modes[] = {roundings[rounding], TG_RESAMPLE_LINEAR, TG_RESAMPLE_CUBIC};
    double cubic_coefficient = tg_onnx_real(node, "cubic_coeff_a", -0.75F);
    return (tg_interpolate_options){
        modes[TG_ONNX_CHOICE(node, "mode", "nearest", "linear", "cubic")],
        .cubic_coefficient = TG_EXACTLY(cubic_coefficient),
        .antialias = tg_onnx_int(node, "antialias", 0),
        .exclude_outside = tg_onnx_int(node, "exclude_outside", 0),
        .outside = tg_onnx_real(node, "extrapolation_value", 0),
    };
}

/* With pytorch_half_pixel, an axis that comes to one element is sampled at its first. Only a filter
 * that antialiasing widens reads the others. */
static tg_tensor *resize_to_single_elements(tg_onnx_node *node, resizing *to,
                                            tg_interpolate_options options)
{
    tg_graph *g = node->g;
    tg_tensor *x = tg_onnx_input(node, 0);
    options.coordinates = TG_COORDINATES_ASYMMETRIC;
    for (int axis = 0; axis < to->size.count; axis++) {
        tg_dim length = to->size.at[axis];
        if (length == 1) {
            resizing single = unchanged(x);
            single.size.at[axis] = 1;
            single.scale[axis] = to->scale[axis];
            x = options.antialias ? interpolate(x, &single, options) : tg_narrow(x, axis, 0, 1);
            to->scale[axis] = 0;
        } else if (!tg_dim_is_number(length) && tg_dim_lower_bound(g, length) <= 1 &&
                   changes_axis(x, to, axis) && to->scale[axis] < 1) {
            tg_fail(TG_ERR_UNSUPPORTED, "with pytorch_half_pixel, it must be known whether %s is 1",
                    tg_dim_text(g, length));
        }
    }
    return x;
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

    /* The first five are in the order of tg_coordinates. */
    enum { PYTORCH = TG_COORDINATES_CROP + 1 };
    int coordinates = TG_ONNX_CHOICE(node, "coordinate_transformation_mode", "half_pixel",
                                     "align_corners", "asymmetric", "half_pixel_symmetric",
                                     "tf_crop_and_resize", "pytorch_half_pixel");
    tg_interpolate_options options = read_filter(node);
    options.coordinates =
        coordinates == PYTORCH ? TG_COORDINATES_HALF_PIXEL : (tg_coordinates)coordinates;
    if (coordinates == PYTORCH)
        x = resize_to_single_elements(node, &to, options);
    if (coordinates == TG_COORDINATES_CROP)
        read_crop(node, axes, &to);
    return interpolate(x, &to, options);
}

const tg_onnx_operator tg_onnx_resize_ops[] = {
    {"Resize", 10, 1, 4, resize},
    {"Upsample", 7, 1, 2, upsample},
    {0},
};
