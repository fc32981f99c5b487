/* Resampling one axis: a gather for each tap, by a short vector of indices and one of weights.
 * Coordinates are f64, each one rounded quotient. Only the nearest modes heed how f32 rounds. */
#include "passes/lower/lower.h"

#include <float.h>
#include <math.h>

static const tg_node *clamped(tg_ir *ir, const tg_node *u, tg_dim length)
{
    const tg_node *last = length_as(ir, u, tg_expr_sub(ir, length, 1));
    return minimum(ir, maximum(ir, u, number(ir, u, 0)), last);
}

static const tg_node *floor_of(tg_ir *ir, const tg_node *u)
{
    return tg_ir_unary(ir, TG_OP_FLOOR, u);
}

/* The two modes that ignore the coordinates, as ones that heed them. */
static tg_interpolate_attrs in_general_form(tg_interpolate_attrs resample)
{
    if (resample.mode == TG_RESAMPLE_NEAREST) {
        resample.mode = TG_RESAMPLE_NEAREST_FLOOR;
        resample.coordinates = TG_COORDINATES_ASYMMETRIC;
    } else if (resample.mode == TG_RESAMPLE_NEAREST_EXACT) {
        resample.mode = TG_RESAMPLE_NEAREST_HALF_UP;
        resample.coordinates = TG_COORDINATES_HALF_PIXEL;
    }
    return resample;
}

/* m, or what the scale makes of the length, which may be a fraction. */
static const tg_node *scaled_length(tg_ir *ir, const tg_interpolate_attrs *resample,
                                    const tg_node *n)
{
    return resample->scale ? scaled(ir, n, resample->scale) : length_as(ir, n, resample->length);
}

typedef struct {
    const tg_node *top, *bottom;
} ratio;

static const tg_node *quotient(tg_ir *ir, ratio u)
{
    return over(ir, u.top, u.bottom);
}

/* Evenly from first * (n - 1) to last * (n - 1). A lone output lies that `share` of the way. */
static ratio between(tg_ir *ir, const tg_node *o, tg_dim length, double first, double last,
                     double share)
{
    const tg_node *one = number(ir, o, 1),
                  *steps = shifted(ir, length_as(ir, o, tg_node_length(o, 0)), -1);
    o = tg_ir_select(ir, less(ir, steps, one), number(ir, o, share), o);
    steps = maximum(ir, steps, one);
    const tg_node *place = plus(ir, scaled(ir, steps, first), scaled(ir, o, last - first));
    return (ratio){times(ir, place, shifted(ir, length_as(ir, o, length), -1)), steps};
}

static const tg_node *output_positions(tg_ir *ir, const tg_interpolate_attrs *resample,
                                       tg_dim length)
{
    const tg_node *o = positions(ir, TG_F64, TG_SHAPE(resample->length), 0);
    if (resample->coordinates != TG_COORDINATES_CENTRED)
        return o;
    const tg_node *m = scaled_length(ir, resample, length_as(ir, o, length));
    return plus(ir, o, scaled(ir, minus(ir, m, length_as(ir, o, resample->length)), 0.5));
}

static ratio coordinates(tg_ir *ir, const tg_interpolate_attrs *resample, tg_dim length)
{
    const tg_node *o = output_positions(ir, resample, length);
    const tg_node *n = length_as(ir, o, length), *m = scaled_length(ir, resample, n);
    switch (resample->coordinates) {
    case TG_COORDINATES_ASYMMETRIC:
        return (ratio){times(ir, o, n), m};
    case TG_COORDINATES_ALIGN_CORNERS:
        return between(ir, o, length, 0, 1, 0);
    case TG_COORDINATES_CROP:
        return between(ir, o, length, resample->first, resample->last, 0.5);
    default:
        return (ratio){minus(ir, times(ir, shifted(ir, o, 0.5), n), scaled(ir, m, 0.5)), m};
    }
}

/* The elements of x at whole coordinates along `axis`, or at the edge that they are past. */
static const tg_node *take(tg_ir *ir, const tg_node *x, int axis, const tg_node *places)
{
    tg_dim length = tg_node_length(x, axis);
    tg_dtype dtype = tg_position_dtype(ir, length);
    const tg_node *indices = tg_ir_cast(ir, clamped(ir, places, length), dtype);

    tg_shape shape = {};
    tg_gather_attrs gather = {};
    for (int i = 0; i < tg_node_rank(x); i++) {
        tg_ints_push(&gather.follows, i == axis ? -1 : shape.count);
        shape = tg_ints_join(&shape,
                             i == axis ? &places->type->shape : &TG_SHAPE(tg_node_length(x, i)));
    }
    tg_axes axes = tg_ints_span(axis, axis + tg_node_rank(places));
    const tg_node *in[] = {x, tg_ir_broadcast(ir, indices, shape, axes)};
    return tg_ir_node(ir, TG_OP_GATHER, &gather, in, 2);
}

static const tg_node *cubic_weight(tg_ir *ir, const tg_node *t, double a)
{
    const tg_node *inner = shifted(ir, times(ir, shifted(ir, scaled(ir, t, a + 2), -1), t), -1);
    const tg_node *outer = scaled(ir, times(ir, shifted(ir, t, -2), shifted(ir, t, -2)), a);
    return times(ir, shifted(ir, t, -1),
                 tg_ir_select(ir, less(ir, t, number(ir, t, 1)), inner, outer));
}

static const tg_node *sinc(tg_ir *ir, const tg_node *t)
{
    const tg_node *angle = scaled(ir, t, M_PI);
    return tg_ir_select(ir, equal(ir, t, number(ir, t, 0)), number(ir, t, 1),
                        over(ir, tg_ir_unary(ir, TG_OP_SIN, angle), angle));
}

/* The distance from which a filter gives no weight. */
static int radius_of(tg_interpolation mode)
{
    if (mode == TG_RESAMPLE_LINEAR)
        return 1;
    return mode == TG_RESAMPLE_CUBIC ? 2 : 3;
}

static const tg_node *weight_at(tg_ir *ir, const tg_interpolate_attrs *resample, const tg_node *t)
{
    double a = resample->cubic_coefficient;
    t = minimum(ir, t, number(ir, t, radius_of(resample->mode)));
    if (resample->mode == TG_RESAMPLE_LINEAR)
        return minus(ir, number(ir, t, 1), t);
    if (resample->mode == TG_RESAMPLE_CUBIC)
        return cubic_weight(ir, t, a ? a : -0.75);
    return times(ir, sinc(ir, t), sinc(ir, scaled(ir, t, 1.0 / 3)));
}

static bool drops_outside(const tg_interpolate_attrs *resample)
{
    return resample->exclude_outside || resample->mode == TG_RESAMPLE_LANCZOS3;
}

/* The weights of the taps at `places`, whose distances from u are multiplied by `closeness`.
 * Distances are taken before the division, where a large coordinate would cost them digits. */
static const tg_node *tap_weights(tg_ir *ir, const tg_interpolate_attrs *resample, tg_dim length,
                                  ratio u, const tg_node *places, const tg_node *closeness)
{
    const tg_node *offset = over(ir, minus(ir, u.top, times(ir, places, u.bottom)), u.bottom);
    const tg_node *t = times(ir, tg_ir_unary(ir, TG_OP_ABS, offset), closeness);
    const tg_node *weights = weight_at(ir, resample, t);
    if (!drops_outside(resample))
        return weights;
    return tg_ir_select(ir, equal(ir, places, clamped(ir, places, length)), weights,
                        number(ir, t, 0));
}

enum { MOST_TAPS = 6 };

static const tg_node *blend(tg_ir *ir, const tg_interpolate_attrs *resample, const tg_node *x,
                            ratio exact)
{
    const tg_node *u = quotient(ir, exact);
    int axis = resample->axis, radius = radius_of(resample->mode);
    const tg_node *places[MOST_TAPS], *weights[MOST_TAPS], *total = number(ir, u, 0);
    for (int i = 0; i < 2 * radius; i++) {
        places[i] = shifted(ir, floor_of(ir, u), i + 1 - radius);
        weights[i] =
            tap_weights(ir, resample, tg_node_length(x, axis), exact, places[i], number(ir, u, 1));
        total = plus(ir, total, weights[i]);
    }

    const tg_node *sum = NULL;
    for (int i = 0; i < 2 * radius; i++) {
        const tg_node *weight = drops_outside(resample) ? over(ir, weights[i], total) : weights[i];
        const tg_node *samples = take(ir, x, axis, places[i]);
        weight = along(ir, tg_ir_cast(ir, weight, x->type->dtype), samples, TG_AXES(axis));
        sum = sum ? plus(ir, sum, times(ir, samples, weight)) : times(ir, samples, weight);
    }
    return sum;
}

/* A widened filter has any number of taps, so they have an axis of their own, which is summed. */
static const tg_node *blend_widely(tg_ir *ir, const tg_interpolate_attrs *resample,
                                   const tg_node *x, ratio exact)
{
    int axis = resample->axis;
    tg_dim length = tg_node_length(x, axis);
    tg_dim widening = tg_expr_ceil_div(ir, length, resample->length);
    if (resample->scale)
        widening = (tg_dim)fmin(ceil(1 / resample->scale), INT32_MAX);
    tg_dim radius = tg_expr_mul(ir, widening, radius_of(resample->mode));
    const tg_node *tap =
        positions(ir, TG_F64, TG_SHAPE(tg_expr_mul(ir, radius, 2), resample->length), 0);
    exact =
        (ratio){along(ir, exact.top, tap, TG_AXES(1)), along(ir, exact.bottom, tap, TG_AXES(1))};
    const tg_node *u = quotient(ir, exact);
    const tg_node *places =
        plus(ir, floor_of(ir, u), minus(ir, shifted(ir, tap, 1), length_as(ir, u, radius)));

    const tg_node *n = length_as(ir, u, length);
    const tg_node *closeness =
        minimum(ir, over(ir, scaled_length(ir, resample, n), n), number(ir, u, 1));
    const tg_node *weights = tap_weights(ir, resample, length, exact, places, closeness);
    const tg_node *total = tg_ir_reduce(ir, TG_OP_ADD, weights, TG_AXES(0));
    weights =
        tg_ir_cast(ir, over(ir, weights, across(ir, total, weights, TG_AXES(0))), x->type->dtype);

    const tg_node *samples = take(ir, x, axis, places);
    samples = times(ir, samples, along(ir, weights, samples, TG_AXES(axis, axis + 1)));
    return tg_ir_reduce(ir, TG_OP_ADD, samples, TG_AXES(axis));
}

/* If the result is each element of x some fixed number of times over, that number; else 0. */
static int64_t repetitions(tg_ir *ir, const tg_interpolate_attrs *resample, tg_dim length)
{
    tg_dim factor = tg_expr_div(ir, resample->length, length);
    if (resample->coordinates == TG_COORDINATES_CROP || !tg_is_number(factor) ||
        tg_expr_mul(ir, factor, length) != resample->length ||
        (resample->scale && resample->scale != (double)factor))
        return 0;
    bool rounds = resample->mode == TG_RESAMPLE_NEAREST_HALF_UP ||
                  resample->mode == TG_RESAMPLE_NEAREST_HALF_DOWN;
    bool floors = resample->mode == TG_RESAMPLE_NEAREST_FLOOR;
    bool repeats = factor == 1 || (rounds && resample->coordinates == TG_COORDINATES_HALF_PIXEL) ||
                   (floors && resample->coordinates == TG_COORDINATES_ASYMMETRIC);
    return repeats ? factor : 0;
}

static const tg_node *repeated(tg_ir *ir, const tg_node *node, int axis, int64_t factor)
{
    const tg_node *x = node->in[0];
    if (factor == 1)
        return x;
    tg_shape shape = {};
    for (int i = 0; i < tg_node_rank(x); i++) {
        tg_ints_push(&shape, tg_node_length(x, i));
        if (i == axis)
            tg_ints_push(&shape, factor);
    }
    x = tg_ir_broadcast(ir, x, shape, tg_axes_other(&TG_AXES(axis + 1), shape.count));
    return tg_ir_reshape(ir, x, node->type->shape);
}

static bool is_nearest(tg_interpolation mode)
{
    return mode != TG_RESAMPLE_LINEAR && mode != TG_RESAMPLE_CUBIC && mode != TG_RESAMPLE_LANCZOS3;
}

static const tg_node *rounded_to_f32(tg_ir *ir, const tg_node *u)
{
    return tg_ir_cast(ir, tg_ir_cast(ir, u, TG_F32), TG_F64);
}

/* The coordinates that a nearest mode rounds, where the last digit decides an element.
 *
 * A scale is itself rounded: by the f32 nearest to 1/3, output 1 lies at 2.9999999, but every
 * framework takes element 3, because it computes in f32. PyTorch multiplies by the reciprocal of
 * the scale and ONNX Runtime divides by the scale, so the modes of each follow it. Without a scale
 * the exact coordinate stands, except in ONNX's modes where both of them round away from it. */
static const tg_node *nearest_coordinates(tg_ir *ir, const tg_interpolate_attrs *given,
                                          tg_dim length, const tg_node *exact)
{
    tg_interpolate_attrs resample = in_general_form(*given);
    bool follows_pytorch = resample.mode != given->mode;
    if (resample.coordinates == TG_COORDINATES_ALIGN_CORNERS ||
        resample.coordinates == TG_COORDINATES_CROP || (follows_pytorch && !resample.scale))
        return exact;

    double half = resample.coordinates == TG_COORDINATES_ASYMMETRIC ? 0 : 0.5;
    const tg_node *o =
        rounded_to_f32(ir, shifted(ir, output_positions(ir, &resample, length), half));
    const tg_node *n = length_as(ir, o, length), *m = length_as(ir, o, resample.length);
    const tg_node *scale = resample.scale ? number(ir, o, resample.scale) : over(ir, m, n);
    const tg_node *stride = rounded_to_f32(ir, over(ir, number(ir, o, 1), scale));
    const tg_node *product = shifted(ir, rounded_to_f32(ir, times(ir, o, stride)), -half);
    const tg_node *u =
        shifted(ir, rounded_to_f32(ir, over(ir, o, rounded_to_f32(ir, scale))), -half);
    if (follows_pytorch)
        u = product;
    else if (!resample.scale) /* the median */
        u = maximum(ir, minimum(ir, u, product), minimum(ir, maximum(ir, u, product), exact));

    /* Further along, f32 no longer tells an element from its neighbours. */
    const tg_node *reach = number(ir, o, 1 << (FLT_MANT_DIG - 2));
    return tg_ir_select(ir, less(ir, maximum(ir, o, exact), reach), u, exact);
}

static const tg_node *nearest_places(tg_ir *ir, const tg_interpolate_attrs *resample,
                                     const tg_node *u)
{
    /* ONNX Runtime takes what lies this near to a half for a tie. */
    double reach =
        resample->scale && resample->mode != TG_RESAMPLE_NEAREST_EXACT ? 0.5 + 1e-6 : 0.5;
    switch (in_general_form(*resample).mode) {
    case TG_RESAMPLE_NEAREST_FLOOR:
        return floor_of(ir, u);
    case TG_RESAMPLE_NEAREST_CEIL:
        return tg_ir_unary(ir, TG_OP_CEIL, u);
    case TG_RESAMPLE_NEAREST_HALF_DOWN:
        return tg_ir_unary(ir, TG_OP_CEIL, shifted(ir, u, -reach));
    default:
        return floor_of(ir, shifted(ir, u, reach));
    }
}

static const tg_node *sample(tg_ir *ir, const tg_interpolate_attrs *resample, const tg_node *x,
                             ratio exact)
{
    const tg_node *u = quotient(ir, exact);
    tg_dim length = tg_node_length(x, resample->axis);
    if (is_nearest(resample->mode)) {
        u = nearest_coordinates(ir, resample, length, u);
        return take(ir, x, resample->axis, nearest_places(ir, resample, u));
    }
    bool enlarges =
        resample->scale ? resample->scale >= 1 : tg_expr_at_most(ir, length, resample->length);
    if (resample->antialias && !enlarges)
        return blend_widely(ir, resample, x, exact);
    if (resample->mode == TG_RESAMPLE_LINEAR)
        exact.top = tg_ir_select(ir, equal(ir, u, clamped(ir, u, length)), exact.top,
                                 times(ir, clamped(ir, u, length), exact.bottom));
    return blend(ir, resample, x, exact);
}

const tg_node *tg_lower_interpolate(tg_ir *ir, const tg_node *node)
{
    tg_interpolate_attrs resample = in_general_form(node->attrs->interpolate);
    tg_dim length = tg_node_length(node->in[0], resample.axis);
    int64_t factor = repetitions(ir, &resample, length);
    if (factor)
        return repeated(ir, node, resample.axis, factor);

    ratio exact = coordinates(ir, &resample, length);
    const tg_node *u = quotient(ir, exact),
                  *result = sample(ir, &node->attrs->interpolate, node->in[0], exact);
    if (resample.coordinates != TG_COORDINATES_CROP)
        return result;
    const tg_node *inside =
        along(ir, equal(ir, u, clamped(ir, u, length)), result, TG_AXES(resample.axis));
    return tg_ir_select(ir, inside, result, number(ir, result, resample.outside));
}
