/* Winograd's minimal filtering: along an axis, m results of r taps take m + r - 1 products instead
 * of m * r. Data and weights are evaluated at that many points, multiplied there, and the results
 * are interpolated. Each axis is transformed on its own, by sums of slices, so any rank works.
 *
 * The sums would spread a NaN or infinity over a tile. A result that is not finite is therefore
 * taken from the direct form, which kernels compute only for tiles that have one. */
#include "passes/layout/conv.h"

#include "passes/estimate.h"
#include "passes/narrow_weights.h"

#include <assert.h>
#include <math.h>

enum { MOST_POINTS = 6, MOST_AXES = 3 };

/* Each axis of six points multiplies the rounding error by about three. */
enum { MOST_LONG_AXES = 2 };

/* Zero, pairs of opposite sign, and infinity. With six, these err half as much as 1 and 2. */
static const double FOUR_POINTS[] = {0, 1, -1}, SIX_POINTS[] = {0, 0.625, -0.625, 1.5, -1.5};

/* Cycles on one core, for each vector that a transform stores and each byte of weights. */
static const double TRANSFORM_CYCLES = 3, WEIGHT_BYTE_CYCLES = 1.0 / 6, STAGE_CYCLES = 2000;

typedef struct {
    int count;
    const tg_node *at[MOST_POINTS];
} slabs;

static const double *finite_points(int count)
{
    return count == 4 ? FOUR_POINTS : SIX_POINTS;
}

/* The coefficients, lowest first, of the product of (x - p) over the finite points but one. */
static void vanishing_polynomial(int points, int except, double *coefficients)
{
    for (int i = 0; i < points; i++)
        coefficients[i] = i == 0;
    for (int root = 0; root < points - 1; root++)
        for (int i = points - 1; i >= 0 && root != except; i--)
            coefficients[i] =
                (i ? coefficients[i - 1] : 0) - finite_points(points)[root] * coefficients[i];
}

/* The sum of weights[i] * x[i] over every `step`th i from `first`; NULL if all weights are 0. */
static const tg_node *combination(tg_ir *ir, const slabs *x, const double *weights, int first,
                                  int step)
{
    const tg_node *sum = NULL;
    for (int scaled = 0; scaled < 2; scaled++)
        for (int i = first; i < x->count; i += step) {
            if (weights[i] == 0 || scaled != (weights[i] != 1))
                continue;
            const tg_node *term = x->at[i];
            assert(term);
            if (scaled)
                term = tg_ir_binary(ir, TG_OP_MUL, term, tg_ir_filled(ir, term->type, weights[i]));
            sum = sum ? tg_ir_binary(ir, TG_OP_ADD, sum, term) : term;
        }
    return sum;
}

typedef void row_of_matrix(int points, int point, int length, double *weights);

static void data_row(int points, int point, int length, double *weights)
{
    (void)length;
    vanishing_polynomial(points, point, weights);
}

static void weight_row(int points, int point, int length, double *weights)
{
    const double *at = finite_points(points);
    double scale = 1;
    for (int other = 0; other < points - 1 && point < points - 1; other++)
        scale /= other == point ? 1 : at[point] - at[other];
    for (int tap = 0; tap < length; tap++)
        weights[tap] = point < points - 1 ? scale * pow(at[point], tap) : tap == length - 1;
}

/* The rows of opposite points differ only in the sign of their odd terms. */
static slabs evaluated(tg_ir *ir, const slabs *x, int points, row_of_matrix *row)
{
    slabs values = {points};
    double weights[MOST_POINTS];
    for (int point = 0; point < points; point++) {
        row(points, point, x->count, weights);
        if (point == 0 || point == points - 1) {
            values.at[point] = combination(ir, x, weights, 0, 1);
            continue;
        }
        const tg_node *even = combination(ir, x, weights, 0, 2),
                      *odd = combination(ir, x, weights, 1, 2);
        values.at[point] = tg_ir_binary(ir, TG_OP_ADD, even, odd);
        values.at[++point] = tg_ir_binary(ir, TG_OP_SUB, even, odd);
    }
    return values;
}

static slabs interpolated(tg_ir *ir, const slabs *products, int count)
{
    int points = products->count;
    slabs paired = *products, results = {count};
    for (int point = 1; point < points - 1; point += 2) {
        paired.at[point] =
            tg_ir_binary(ir, TG_OP_ADD, products->at[point], products->at[point + 1]);
        paired.at[point + 1] =
            tg_ir_binary(ir, TG_OP_SUB, products->at[point], products->at[point + 1]);
    }
    for (int power = 0; power < count; power++) {
        double weights[MOST_POINTS] = {power == 0};
        weights[points - 1] = power == count - 1;
        for (int point = 1; point < points - 1; point += 2)
            weights[point + power % 2] = pow(finite_points(points)[point], power);
        results.at[power] = combination(ir, &paired, weights, 0, 1);
    }
    return results;
}

static slabs slabs_of(tg_ir *ir, const tg_node *x, int axis)
{
    slabs parts = {(int)tg_node_length(x, axis)};
    for (int i = 0; i < parts.count; i++)
        parts.at[i] = tg_ir_narrow(ir, x, axis, i, 1);
    return parts;
}

static const tg_node *with_axis_moved(tg_ir *ir, const tg_node *x, int from, int to)
{
    tg_axes others = tg_axes_other(&TG_AXES(from), tg_node_rank(x)), order = {0};
    for (int i = 0; i <= others.count; i++)
        tg_ints_push(&order, i == to ? from : others.at[i - (i > to)]);
    return tg_ir_transpose(ir, x, order);
}

static const tg_node *stored(tg_ir *ir, const tg_node *x)
{
    return tg_ir_unary(ir, TG_OP_BUFFER, x);
}

static int results_per_tile(const tg_convolution *c, const tg_ints *points, int axis)
{
    return (int)(points->at[axis] - c->taps.at[axis] + 1);
}

/* [N, in..., C] as [points..., N, tiles..., C]. An axis of one tap has one point. A cotangent has
 * the lengths of the result, and plays the part of the weights: its tiles do not overlap. */
static const tg_node *transformed_tiles(const tg_convolution *c, const tg_ints *points,
                                        const tg_node *x, bool is_cotangent, bool stores_last)
{
    tg_ir *ir = c->ir;
    for (int i = 0; i < c->spatial; i++) {
        int axis = 2 * i + 1, step = results_per_tile(c, points, i);
        tg_ints before = tg_ints_filled(tg_node_rank(x), 0), after = before;
        tg_dim covered = tg_expr_mul(ir, tg_expr_ceil_div(ir, c->lengths.at[i], step), step);
        after.at[axis] = tg_expr_sub(ir, covered, c->lengths.at[i]);
        if (!is_cotangent) {
            before.at[axis] = c->attrs->before.at[i];
            after.at[axis] = tg_expr_add(ir, after.at[axis], c->attrs->after.at[i]);
        }
        x = tg_ir_pad(ir, x, tg_ir_scalar(ir, x->type->dtype, 0), before, after);
        tg_ints size = TG_INTS(is_cotangent ? step : points->at[i]);
        x = tg_ir_window(ir, x, (tg_window_attrs){TG_AXES(axis), size, TG_INTS(step), TG_INTS(1)});
        x = with_axis_moved(ir, x, tg_node_rank(x) - 1, i);
        if (points->at[i] == 1)
            continue;
        slabs inputs = slabs_of(ir, x, i);
        slabs values =
            evaluated(ir, &inputs, (int)points->at[i], is_cotangent ? weight_row : data_row);
        x = tg_ir_concat(ir, values.at, values.count, i);
        if (stores_last || i < c->spatial - 1)
            x = stored(ir, x);
    }
    return x;
}

/* [taps..., C, O] as [points..., C, O] */
static const tg_node *transformed_weights(const tg_convolution *c, const tg_ints *points,
                                          const tg_node *weights)
{
    for (int axis = 0; axis < c->spatial; axis++) {
        if (points->at[axis] == 1)
            continue;
        slabs taps = slabs_of(c->ir, weights, axis);
        slabs values = evaluated(c->ir, &taps, (int)points->at[axis], weight_row);
        weights = tg_ir_concat(c->ir, values.at, values.count, axis);
    }
    return weights;
}

/* [points..., N, tiles..., O] as [N, out..., O]. The last transform is left to fuse with readers.
 */
static const tg_node *transformed_back(const tg_convolution *c, const tg_ints *points,
                                       const tg_node *y)
{
    tg_ir *ir = c->ir;
    int n = c->spatial;
    tg_axes interleaved = TG_AXES(n);
    tg_shape shape = TG_SHAPE(tg_node_length(y, n));
    for (int axis = 0; axis < n; axis++) {
        int count = results_per_tile(c, points, axis);
        if (points->at[axis] > 1) {
            slabs products = slabs_of(ir, stored(ir, y), axis),
                  results = interpolated(ir, &products, count);
            y = tg_ir_concat(ir, results.at, results.count, axis);
        }
        interleaved = tg_ints_join(&interleaved, &TG_AXES(n + 1 + axis, axis));
        tg_ints_push(&shape, tg_expr_mul(ir, tg_node_length(y, n + 1 + axis), count));
    }
    tg_ints_push(&interleaved, 2 * n + 1);
    tg_ints_push(&shape, c->outputs);
    y = tg_ir_reshape(ir, tg_ir_transpose(ir, y, interleaved), shape);
    for (int axis = 0; axis < n; axis++)
        y = tg_ir_narrow(ir, y, 1 + axis, 0, c->lengths.at[axis]);
    return y;
}

/* Cycles on one core. With no points, those of the direct form. */
static double estimate(const tg_convolution *c, const tg_ints *points)
{
    const tg_ir *ir = c->ir;
    double lanes =
        (double)c->layout->target->vector_bytes / (double)tg_dtype_size(c->x->type->dtype);
    double rows = tg_is_batch_size(ir, tg_node_length(c->x, 0))
                      ? 1
                      : tg_likely_length(ir, tg_node_length(c->x, 0));
    double matrices = 1, stages = 0;
    for (int axis = 0; axis < c->spatial; axis++) {
        matrices *= (double)(points ? points : &c->taps)->at[axis];
        rows *= ceil(tg_likely_length(ir, c->lengths.at[axis]) /
                     (points ? results_per_tile(c, points, axis) : 1));
        stages += points && points->at[axis] > 1;
    }
    double weights = matrices * (double)c->inputs * (double)c->outputs;
    double products = weights * fmax(rows, 4) / (2 * lanes);
    double streaming = weights * (double)tg_dtype_size(c->x->type->dtype) * WEIGHT_BYTE_CYCLES;
    double transformed = matrices * rows * (double)(c->inputs + c->outputs) +
                         (c->weights_are_known ? 0 : 2 * weights);
    return fmax(products, streaming) + 0.25 * fmin(products, streaming) +
           stages * (TRANSFORM_CYCLES * transformed / lanes + 2 * STAGE_CYCLES);
}

static bool is_eligible(const tg_convolution *c)
{
    bool eligible = c->groups == 1 && c->spatial <= MOST_AXES && c->inputs > 0 && c->outputs > 0 &&
                    c->x->type->dtype == TG_F32 && tg_type_bytes(c->ir, c->x->type) != 0;
    for (int axis = 0; axis < c->spatial; axis++)
        eligible = eligible && c->attrs->stride.at[axis] == 1 && c->attrs->dilation.at[axis] == 1 &&
                   c->taps.at[axis] > 0 && c->taps.at[axis] < MOST_POINTS;
    return eligible;
}

/* The number of points on each axis; none if the direct form is about as quick. */
static tg_ints choose_points(const tg_convolution *c)
{
    tg_ints best = {0};
    double least = 0.85 * estimate(c, NULL);
    for (int choice = 0; choice < 1 << c->spatial; choice++) {
        tg_ints points = c->taps;
        for (int axis = 0; axis < c->spatial; axis++)
            if (c->taps.at[axis] > 1)
                points.at[axis] = choice >> axis & 1 || c->taps.at[axis] > 3 ? 6 : 4;
        int long_axes = 0;
        TG_EACH (count, points)
            long_axes += *count == MOST_POINTS;
        double cycles = estimate(c, &points);
        if (cycles < least && long_axes <= MOST_LONG_AXES) {
            least = cycles;
            best = points;
        }
    }
    return best;
}

const tg_node *tg_winograd(const tg_convolution *c)
{
    tg_ir *ir = c->ir;
    int n = c->spatial;
    /* Transformed weights would take up to 16 times the memory of quantized ones. */
    bool is_quantized = tg_dtype_size(tg_before_decoding(ir, c->weights)->type->dtype) == 1;
    tg_ints points = is_eligible(c) && !is_quantized ? choose_points(c) : TG_NO_INTS;
    if (!points.count)
        return NULL;

    tg_axes batch = tg_ints_span(0, n);
    tg_shape shape = tg_ints_join(&c->taps, &TG_SHAPE(c->inputs, c->outputs));
    const tg_node *weights = tg_ir_reshape(ir, tg_weights_by_tap(c), shape);
    const tg_node *products = tg_packed_dot(
        c->layout, transformed_tiles(c, &points, c->x, false, true),
        transformed_weights(c, &points, weights),
        &(tg_dot_attrs){TG_AXES(2 * n + 1), TG_AXES(n), batch, batch}, c->weights_are_known);
    const tg_node *fast = transformed_back(c, &points, products);

    return tg_repaired(ir, fast, tg_ir_reshape(ir, tg_conv_as_sum(c), fast->type->shape));
}

const tg_node *tg_winograd_of_weights(const tg_convolution *c, const tg_node *cotangent)
{
    tg_ir *ir = c->ir;
    int n = c->spatial;
    tg_ints points = is_eligible(c) ? choose_points(c) : TG_NO_INTS;
    if (!points.count)
        return NULL;

    tg_axes batch = tg_ints_span(0, n), tiles = tg_ints_span(n, 2 * n + 1);
    /* Packing stores both operands. */
    const tg_node *data = transformed_tiles(c, &points, c->x, false, false);
    cotangent = transformed_tiles(c, &points, cotangent, true, false);
    const tg_node *y = tg_dot_in_slabs(
        c->layout, tg_ir_dot(ir, data, cotangent, (tg_dot_attrs){tiles, tiles, batch, batch}));
    for (int axis = 0; axis < n; axis++) {
        if (points.at[axis] == 1)
            continue;
        slabs products = slabs_of(ir, stored(ir, y), axis);
        slabs taps = interpolated(ir, &products, (int)c->taps.at[axis]);
        y = tg_ir_concat(ir, taps.at, taps.count, axis);
    }
    return y;
}

const tg_node *tg_repaired(tg_ir *ir, const tg_node *fast, const tg_node *direct)
{
    const tg_node *is_finite = tg_ir_binary(ir, TG_OP_LT, tg_ir_unary(ir, TG_OP_ABS, fast),
                                            tg_ir_filled(ir, fast->type, INFINITY));
    return tg_ir_select(ir, is_finite, fast, direct);
}
