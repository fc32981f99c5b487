/* Resampling one axis: a gather for each tap, by a short vector of indices and one of weights.
 * Coordinates are f64. Each is one rounded quotient of exact numbers, so it is on the right side of
 * every integer and half. */
#include "passes/lower/lower.h"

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
    if (resample.mode == TG_NEAREST) {
        resample.mode = TG_NEAREST_FLOOR;
        resample.coordinates = TG_ASYMMETRIC;
    } else if (resample.mode == TG_NEAREST_EXACT) {
        resample.mode = TG_NEAREST_HALF_UP;
        resample.coordinates = TG_HALF_PIXEL;
    }
    return resample;
}

typedef struct {
    const tg_node *top, *bottom;
} ratio;

static ratio coordinates(tg_ir *ir, const tg_interpolate_attrs *resample, tg_dim length)
{
    const tg_node *o = positions(ir, TG_F64, TG_SHAPE(resample->length), 0);
    const tg_node *n = length_as(ir, o, length);
    const tg_node *m =
        resample->scale ? scaled(ir, n, resample->scale) : length_as(ir, o, resample->length);
    switch (resample->coordinates) {
    case TG_HALF_PIXEL:
        return (ratio){minus(ir, times(ir, shifted(ir, o, 0.5), n), scaled(ir, m, 0.5)), m};
    case TG_ALIGN_CORNERS: {
        const tg_node *one = number(ir, m, 1), *spans = less(ir, one, m);
        return (ratio){tg_ir_select(ir, spans, times(ir, o, shifted(ir, n, -1)), number(ir, m, 0)),
                       tg_ir_select(ir, spans, shifted(ir, m, -1), one)};
    }
    default:
        return (ratio){times(ir, o, n), m};
    }
}

/* The elements of x at whole coordinates along `axis`, or at the edge that they are past. */
static const tg_node *take(tg_ir *ir, const tg_node *x, int axis, const tg_node *places)
{
    tg_dim length = tg_node_length(x, axis);
    tg_dtype dtype = tg_position_dtype(ir, length);
    const tg_node *indices = tg_ir_cast(ir, clamped(ir, places, length), dtype);

    tg_shape shape = x->type->shape;
    tg_gather_attrs gather = {tg_ints_span(0, shape.count)};
    shape.at[axis] = tg_node_length(places, 0);
    gather.follows.at[axis] = -1;
    const tg_node *in[] = {x, tg_ir_broadcast(ir, indices, shape, TG_AXES(axis))};
    return tg_ir_node(ir, TG_OP_GATHER, &gather, in, 2);
}

/* The weight of the tap at floor(u) + tap, from its distance t to u. */
typedef const tg_node *tap_weight(tg_ir *ir, const tg_node *t, int tap);

static const tg_node *linear_weight(tg_ir *ir, const tg_node *t, int tap)
{
    (void)tap;
    return minus(ir, number(ir, t, 1), t);
}

static const tg_node *cubic_weight(tg_ir *ir, const tg_node *t, int tap)
{
    static const double inner[] = {1.25, -2.25, 0, 1}, outer[] = {-0.75, 3.75, -6, 3};
    const double *coefficients = tap == 0 || tap == 1 ? inner : outer;
    const tg_node *sum = number(ir, t, coefficients[0]);
    for (int i = 1; i < TG_COUNT_OF(inner); i++)
        sum = shifted(ir, times(ir, sum, t), coefficients[i]);
    return sum;
}

static const tg_node *sinc(tg_ir *ir, const tg_node *t)
{
    const tg_node *angle = scaled(ir, t, M_PI);
    return tg_ir_select(ir, equal(ir, t, number(ir, t, 0)), number(ir, t, 1),
                        over(ir, tg_ir_unary(ir, TG_OP_SIN, angle), angle));
}

static const tg_node *lanczos3_weight(tg_ir *ir, const tg_node *t, int tap)
{
    (void)tap;
    return times(ir, sinc(ir, t), sinc(ir, scaled(ir, t, 1.0 / 3)));
}

typedef struct {
    tap_weight *weight;
    int radius;         /* the taps are 1 - radius .. radius */
    bool drops_outside; /* else a tap past an edge reads that edge */
} filter;

enum { MOST_TAPS = 6 };

/* Distances are taken before the division, where a large coordinate would cost them digits. */
static const tg_node *blend(tg_ir *ir, const tg_node *x, int axis, ratio exact, filter f)
{
    const tg_node *u = over(ir, exact.top, exact.bottom);
    const tg_node *places[MOST_TAPS], *weights[MOST_TAPS], *total = number(ir, u, 0);
    for (int i = 0, tap = 1 - f.radius; tap <= f.radius; i++, tap++) {
        places[i] = shifted(ir, floor_of(ir, u), tap);
        const tg_node *offset = minus(ir, exact.top, times(ir, places[i], exact.bottom));
        weights[i] = f.weight(ir, tg_ir_unary(ir, TG_OP_ABS, over(ir, offset, exact.bottom)), tap);
        if (!f.drops_outside)
            continue;
        const tg_node *inside =
            equal(ir, places[i], clamped(ir, places[i], tg_node_length(x, axis)));
        weights[i] = tg_ir_select(ir, inside, weights[i], number(ir, u, 0));
        total = plus(ir, total, weights[i]);
    }

    const tg_node *sum = NULL;
    for (int i = 0; i < 2 * f.radius; i++) {
        const tg_node *weight = f.drops_outside ? over(ir, weights[i], total) : weights[i];
        const tg_node *samples = take(ir, x, axis, places[i]);
        weight = along(ir, tg_ir_cast(ir, weight, x->type->dtype), samples, TG_AXES(axis));
        sum = sum ? plus(ir, sum, times(ir, samples, weight)) : times(ir, samples, weight);
    }
    return sum;
}

/* If the result is each element of x some fixed number of times over, that number; else 0. */
static int64_t repetitions(tg_ir *ir, const tg_interpolate_attrs *resample, tg_dim length)
{
    tg_dim factor = tg_expr_div(ir, resample->length, length);
    if (!tg_is_number(factor) || tg_expr_mul(ir, factor, length) != resample->length ||
        (resample->scale && resample->scale != (double)factor))
        return 0;
    bool rounds = resample->mode == TG_NEAREST_HALF_UP || resample->mode == TG_NEAREST_HALF_DOWN;
    bool floors = resample->mode == TG_NEAREST_FLOOR;
    bool repeats = factor == 1 || (rounds && resample->coordinates == TG_HALF_PIXEL) ||
                   (floors && resample->coordinates == TG_ASYMMETRIC);
    return repeats ? factor : 0;
}

static const tg_node *repeated(tg_ir *ir, const tg_node *node, int axis, int64_t factor)
{
    const tg_node *x = node->in[0];
    if (factor == 1)
        return x;
    tg_shape shape = {0};
    for (int i = 0; i < tg_node_rank(x); i++) {
        tg_ints_push(&shape, tg_node_length(x, i));
        if (i == axis)
            tg_ints_push(&shape, factor);
    }
    x = tg_ir_broadcast(ir, x, shape, tg_axes_other(&TG_AXES(axis + 1), shape.count));
    return tg_ir_reshape(ir, x, node->type->shape);
}

const tg_node *tg_lower_interpolate(tg_ir *ir, const tg_node *node)
{
    tg_interpolate_attrs resample = in_general_form(node->attrs->interpolate);
    const tg_node *x = node->in[0];
    int axis = resample.axis;
    tg_dim length = tg_node_length(x, axis);
    int64_t factor = repetitions(ir, &resample, length);
    if (factor)
        return repeated(ir, node, axis, factor);

    ratio exact = coordinates(ir, &resample, length);
    const tg_node *u = over(ir, exact.top, exact.bottom);
    switch (resample.mode) {
    case TG_LINEAR:
        exact.top = tg_ir_select(ir, equal(ir, u, clamped(ir, u, length)), exact.top,
                                 times(ir, clamped(ir, u, length), exact.bottom));
        return blend(ir, x, axis, exact, (filter){linear_weight, 1});
    case TG_CUBIC:
        return blend(ir, x, axis, exact, (filter){cubic_weight, 2});
    case TG_LANCZOS3:
        return blend(ir, x, axis, exact, (filter){lanczos3_weight, 3, .drops_outside = true});
    case TG_NEAREST_CEIL:
        return take(ir, x, axis, tg_ir_unary(ir, TG_OP_CEIL, u));
    case TG_NEAREST_HALF_DOWN:
        return take(ir, x, axis, tg_ir_unary(ir, TG_OP_CEIL, shifted(ir, u, -0.5)));
    case TG_NEAREST_HALF_UP:
        return take(ir, x, axis, floor_of(ir, shifted(ir, u, 0.5)));
    default:
        return take(ir, x, axis, floor_of(ir, u));
    }
}
