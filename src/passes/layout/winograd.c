/* Convolutions by Winograd's minimal filtering. Each axis is transformed on its own, so any rank
 * works. Taps that are strided or many are dealt into groups, each an ordinary short filter, and
 * the product sums over the groups as it does over the channels. */
#include "passes/layout/conv.h"

#include "ir/formulas.h"
#include "passes/estimate.h"
#include "passes/layout/guard.h"
#include "passes/layout/points.h"
#include "passes/narrow_weights.h"
#include "support/numbers.h"

#include <math.h>

enum { MOST_AXES = 3, FEW_CHANNELS = 32, MOST_RESULTS_AT_ONCE = 16 };

/* Each axis of six points multiplies the rounding error by about three. */
enum { MOST_LONG_AXES = 2 };

/* The estimate is rough, so a form has to be this much quicker than the direct one. */
static const double WORTHWHILE = 0.85;

/* Transformed weights take at most this many times the memory. */
static const double MOST_GROWTH = 9;

/* Cycles on one core, for each vector that a transform stores and each byte of weights. */
static const double TRANSFORM_CYCLES = 3, WEIGHT_BYTE_CYCLES = 1.0 / 6, STAGE_CYCLES = 2000;

/* An axis that is left alone has one point, and a group for each tap. */
typedef struct {
    int points, taps; /* of a group */
    int64_t groups;
    bool interleaved; /* group g has taps g, g + groups and so on, rather than a run of them */
} axis_form;

typedef struct {
    axis_form at[MOST_AXES];
} form;

static int results_per_tile(const axis_form *axis)
{
    return axis->points - axis->taps + 1;
}

static const tg_node *with_axis_moved(tg_ir *ir, const tg_node *x, int from, int to)
{
    tg_axes others = tg_axes_other(&TG_AXES(from), tg_node_rank(x)), order = {};
    for (int i = 0; i <= others.count; i++)
        tg_ints_push(&order, i == to ? from : others.at[i - (i > to)]);
    return tg_ir_transpose(ir, x, order);
}

/* The axis counts the windows, and their taps become axis `to`. */
static const tg_node *windows(tg_ir *ir, const tg_node *x, int axis, int to, tg_dim size,
                              int64_t stride, int64_t dilation)
{
    x = tg_ir_window(
        ir, x, (tg_window_attrs){TG_AXES(axis), TG_INTS(size), TG_INTS(stride), TG_INTS(dilation)});
    return with_axis_moved(ir, x, tg_node_rank(x) - 1, to);
}

/* The results that the last tile of an axis has too many. */
static tg_dim overhang(const tg_convolution *c, const form *f, int i)
{
    return tg_expr_mod(c->ir, tg_expr_sub(c->ir, 0, c->lengths.at[i]), results_per_tile(&f->at[i]));
}

/* An input lies with its channels first, and so does what is computed from it alone. A transform
 * has too few registers to transpose that in whole lines, so a copy does. Where the channels are
 * last already, place-buffers drops the copy. */
static const tg_node *with_channels_together(const tg_convolution *c)
{
    bool is_whole = c->x->op == TG_OP_TRANSPOSE &&
                    (!tg_op_is(c->x->in[0]->op, TG_VIEW) || c->x->in[0]->op == TG_OP_RESHAPE);
    return is_whole && c->inputs >= TG_MANY_CHANNELS ? tg_ir_stored(c->ir, c->x) : c->x;
}

/* [N, in..., C] as [points..., N, (tiles, groups)..., C] */
static const tg_node *transformed_data(const tg_convolution *c, const form *f, bool stores_last)
{
    tg_ir *ir = c->ir;
    const tg_conv_attrs *conv = c->attrs;
    const tg_node *x = with_channels_together(c);
    int n = c->spatial, last = 0;
    for (int i = 0; i < n; i++) {
        if (f->at[i].points == 1)
            x = tg_ir_pad_zeros(ir, x, 1 + i, conv->before.at[i], conv->after.at[i]);
        else
            last = i;
    }
    /* Axes that are left alone come last, so that their windows stay views. */
    int axes[MOST_AXES] = {1, 2, 3};
    for (int round = 0, done = 0; round < 2; round++)
        for (int i = 0, to = 0; i < n; i++) {
            const axis_form *a = &f->at[i];
            bool is_alone = a->points == 1;
            if (is_alone != round) {
                to += round;
                continue;
            }
            int axis = done++ + axes[i];
            int64_t stride = conv->stride.at[i];
            if (!is_alone) {
                tg_dim extra = tg_expr_mul_add(ir, overhang(c, f, i), stride,
                                               a->groups * a->taps - c->taps.at[i]);
                x = tg_ir_pad_zeros(ir, x, axis, conv->before.at[i],
                                    tg_expr_add(ir, conv->after.at[i], extra));
            }
            x = windows(ir, x, axis, axis + 1, a->groups, 1,
                        conv->dilation.at[i] * (a->interleaved ? 1 : a->taps));
            x = windows(ir, x, axis, to, a->points, stride * results_per_tile(a), stride);
            x = tg_ir_narrow(ir, x, axis + 1, 0,
                             tg_expr_ceil_div(ir, c->lengths.at[i], results_per_tile(a)));
            if (!is_alone)
                x = tg_data_at_points(ir, x, to);
            if (!is_alone && (stores_last || i < last))
                x = tg_ir_stored(ir, x);
            for (int later = i + 1; later < n; later++)
                axes[later]++;
            to++;
        }
    return x;
}

/* [N, out..., O] as [points..., N, tiles..., O]. A cotangent plays the part of the taps, so its
 * tiles do not overlap. */
static const tg_node *transformed_cotangent(const tg_convolution *c, const form *f,
                                            const tg_node *x)
{
    for (int i = 0; i < c->spatial; i++) {
        int axis = 2 * i + 1, step = results_per_tile(&f->at[i]);
        x = windows(c->ir, tg_ir_pad_zeros(c->ir, x, axis, 0, overhang(c, f, i)), axis, i, step,
                    step, 1);
        if (f->at[i].points == 1)
            continue;
        x = tg_taps_at_points(c->ir, x, i, f->at[i].points);
        if (i < c->spatial - 1)
            x = tg_ir_stored(c->ir, x);
    }
    return x;
}

/* [points..., groups..., C, O] */
static const tg_node *transformed_weights(const tg_convolution *c, const form *f)
{
    tg_ir *ir = c->ir;
    const tg_node *w = tg_ir_reshape(ir, tg_weights_by_tap(c),
                                     tg_ints_join(&c->taps, &TG_SHAPE(c->inputs, c->outputs)));
    for (int i = 0; i < c->spatial; i++) {
        const axis_form *a = &f->at[i];
        w = tg_ir_pad_zeros(ir, w, 2 * i, 0, a->groups * a->taps - c->taps.at[i]);
        w = a->interleaved ? windows(ir, w, 2 * i, i, a->taps, 1, a->groups)
                           : windows(ir, w, 2 * i, i, a->taps, a->taps, 1);
        if (a->points > 1)
            w = tg_taps_at_points(ir, w, i, a->points);
    }
    return w;
}

/* [results..., N, tiles..., O] as [N, out..., O] */
static const tg_node *untiled(const tg_convolution *c, const tg_node *y)
{
    tg_ir *ir = c->ir;
    int n = c->spatial;
    tg_axes interleaved = TG_AXES(n);
    tg_shape shape = TG_SHAPE(tg_node_length(y, n));
    for (int axis = 0; axis < n; axis++) {
        interleaved = tg_ints_join(&interleaved, &TG_AXES(n + 1 + axis, axis));
        tg_ints_push(&shape,
                     tg_expr_mul(ir, tg_node_length(y, n + 1 + axis), tg_node_length(y, axis)));
    }
    tg_ints_push(&interleaved, 2 * n + 1);
    tg_ints_push(&shape, c->outputs);
    y = tg_ir_reshape(ir, tg_ir_transpose(ir, y, interleaved), shape);
    for (int axis = 0; axis < n; axis++)
        y = tg_ir_narrow(ir, y, 1 + axis, 0, c->lengths.at[axis]);
    return y;
}

/* Whether two transforms back had best be one. That spares a pass through the cache, which matters
 * where the channels are few, but takes more code and a register for each value in between. */
static bool suits_registers(const tg_convolution *c, const tg_ints *counts)
{
    return c->inputs <= FEW_CHANNELS && counts->at[0] * counts->at[1] <= MOST_RESULTS_AT_ONCE &&
           counts->at[0] * TG_MOST_POINTS < c->layout->target->vector_registers;
}

/* [points..., N, tiles..., O] as [results..., N, tiles..., O]. The last transform is left to fuse
 * with readers. */
static const tg_node *transformed_back(const tg_convolution *c, const form *f, const tg_node *y)
{
    tg_axes axes = {};
    tg_ints counts = {};
    for (int axis = 0; axis < c->spatial; axis++)
        if (f->at[axis].points > 1) {
            tg_ints_push(&axes, axis);
            tg_ints_push(&counts, results_per_tile(&f->at[axis]));
        }
    if (axes.count == 2 && suits_registers(c, &counts))
        return tg_results_from_grid(c->ir, tg_ir_stored(c->ir, y), &axes, &counts);
    for (int i = 0; i < axes.count; i++)
        y = tg_results_from_points(c->ir, tg_ir_stored(c->ir, y), (int)axes.at[i],
                                   (int)counts.at[i]);
    return y;
}

/* Cycles on one core. */
static double estimate(const tg_convolution *c, const form *f)
{
    const tg_ir *ir = c->ir;
    double size = (double)tg_dtype_size(c->x->type->dtype),
           lanes = c->layout->target->vector_bytes / size;
    double rows = tg_is_batch_size(ir, tg_node_length(c->x, 0))
                      ? 1
                      : tg_likely_length(ir, tg_node_length(c->x, 0));
    /* Few channels leave lanes empty, or have to be shuffled. */
    double data = (double)c->inputs * fmax(1, lanes / (double)c->inputs),
           results = (double)c->outputs;
    for (int axis = 0; axis < c->spatial; axis++) {
        double step = results_per_tile(&f->at[axis]);
        rows *= ceil(tg_likely_length(ir, c->lengths.at[axis]) / step);
        data *= step * (double)c->attrs->stride.at[axis];
        results *= step;
    }
    double weights = (double)c->inputs * (double)c->outputs, transforms = 0, stages = 0;
    double most_weights = MOST_GROWTH * tg_likely_elements(ir, &c->taps) * weights;
    for (int axis = 0; axis < c->spatial; axis++) {
        const axis_form *a = &f->at[axis];
        weights *= a->points * (double)a->groups;
        if (a->points == 1)
            continue;
        double growth = (double)a->points / results_per_tile(a);
        data *= growth * (double)a->groups / (double)c->attrs->stride.at[axis];
        results *= growth;
        transforms += TRANSFORM_CYCLES * rows * (data + results) / lanes + 2 * STAGE_CYCLES;
        stages++;
    }
    transforms += c->weights_are_known ? 0 : stages * TRANSFORM_CYCLES * 2 * weights / lanes;
    double products = weights * fmax(rows, 4) / (2 * lanes);
    double streaming = weights * size * WEIGHT_BYTE_CYCLES;
    return weights > most_weights
               ? INFINITY
               : fmax(products, streaming) + 0.25 * fmin(products, streaming) + transforms;
}

/* Gives whether the axis can take that many points. */
static bool form_axis(const tg_convolution *c, int i, int points, axis_form *a)
{
    int64_t taps = c->taps.at[i], stride = c->attrs->stride.at[i];
    *a = (axis_form){1, 1, taps};
    if (points == 1)
        return true;
    int64_t groups = stride > 1 ? stride : tg_ceil_div(taps, points - 1),
            each = tg_ceil_div(taps, groups);
    if (c->attrs->dilation.at[i] > 1 || each < 2 || each >= points)
        return false;
    *a = (axis_form){points, (int)each, groups, stride > 1};
    return true;
}

static bool is_eligible(const tg_convolution *c)
{
    bool eligible = c->groups == 1 && c->spatial <= MOST_AXES && c->inputs > 1 && c->outputs > 0 &&
                    c->x->type->dtype == TG_F32 && tg_type_bytes(c->ir, c->x->type) != 0;
    /* A window that holds only padding has no terms, which the guard of the tiles would not see. */
    for (int i = 0; i < c->spatial && eligible; i++) {
        int64_t reach = (c->taps.at[i] - 1) * c->attrs->dilation.at[i];
        eligible = c->taps.at[i] > 0 && tg_expr_at_most(c->ir, c->attrs->before.at[i], reach) &&
                   tg_expr_at_most(c->ir, c->attrs->after.at[i], reach);
    }
    return eligible;
}

/* Gives whether some form is clearly quicker than the direct one, which is the first choice. */
static bool choose_form(const tg_convolution *c, bool allows_groups, form *best)
{
    static const int POINTS[] = {1, TG_FEW_POINTS, TG_MOST_POINTS};
    if (!is_eligible(c))
        return false;
    bool is_found = false;
    double least = 0;
    for (int choice = 0; choice < (int)pow(TG_COUNT_OF(POINTS), c->spatial); choice++) {
        form f = {};
        bool is_possible = true;
        int long_axes = 0;
        for (int i = 0, rest = choice; i < c->spatial; i++, rest /= TG_COUNT_OF(POINTS)) {
            is_possible &= form_axis(c, i, POINTS[rest % TG_COUNT_OF(POINTS)], &f.at[i]) &&
                           (allows_groups || (f.at[i].groups == 1 && c->attrs->stride.at[i] == 1));
            long_axes += f.at[i].points == TG_MOST_POINTS;
        }
        double cycles = estimate(c, &f);
        if (!choice) {
            least = WORTHWHILE * cycles;
        } else if (is_possible && long_axes <= MOST_LONG_AXES && cycles < least) {
            least = cycles;
            *best = f;
            is_found = true;
        }
    }
    return is_found;
}

/* [N, tiles...] */
static const tg_node *unsafe_tiles(const tg_convolution *c, const form *f)
{
    tg_winograd_tiles tiles = {};
    for (int i = 0; i < c->spatial; i++) {
        int results = results_per_tile(&f->at[i]);
        tg_ints_push(&tiles.results, results);
        tg_ints_push(&tiles.reach,
                     (results - 1) * c->attrs->stride.at[i] + f->at[i].groups * f->at[i].taps);
    }
    tg_convolution on_copy = *c;
    on_copy.x = with_channels_together(c);
    return tg_uneven_tiles(&on_copy, &tiles);
}

/* Weights that are data are judged in each run, and an irregular one costs several times the direct
 * form. Those that repeat are sure to be so, and those with the few bits of a half are likely to.
 */
static bool are_likely_irregular(const tg_node *x)
{
    while (tg_op_is(x->op, TG_VIEW) && x->op != TG_OP_BROADCAST)
        x = x->in[0];
    return x->op == TG_OP_BROADCAST ||
           (x->op == TG_OP_CAST && tg_dtype_size(x->in[0]->type->dtype) < sizeof(float));
}

const tg_node *tg_winograd(const tg_convolution *c)
{
    tg_ir *ir = c->ir;
    int n = c->spatial;
    form f;
    /* Transformed weights would take many times the memory of quantized ones. */
    bool is_quantized = tg_dtype_size(tg_before_decoding(ir, c->weights)->type->dtype) == 1;
    if (is_quantized || (!c->weights_are_known && are_likely_irregular(c->weights)) ||
        !choose_form(c, true, &f))
        return NULL;

    tg_dot_attrs dot = {{0}, tg_ints_span(n, 2 * n + 1), tg_ints_span(0, n), tg_ints_span(0, n)};
    for (int i = 0; i < n; i++)
        tg_ints_push(&dot.lhs_contract, n + 2 + 2 * i);
    tg_ints_push(&dot.lhs_contract, 3 * n + 1);
    const tg_node *products = tg_packed_dot(c->layout, transformed_data(c, &f, true),
                                            transformed_weights(c, &f), &dot, c->weights_are_known);
    const tg_node *fast = transformed_back(c, &f, products);
    const tg_node *unsafe = along(ir, unsafe_tiles(c, &f), fast, tg_ints_span(n, 2 * n + 1));
    fast = untiled(c, fast);
    return tg_ir_fallback(ir, untiled(c, unsafe),
                          tg_ir_reshape(ir, tg_conv_as_sum(c), fast->type->shape), fast);
}

const tg_node *tg_winograd_of_weights(const tg_convolution *c, const tg_node *cotangent)
{
    tg_ir *ir = c->ir;
    int n = c->spatial;
    form f;
    if (!choose_form(c, false, &f))
        return NULL;

    tg_axes batch = tg_ints_span(0, n), tiles = tg_ints_span(n, 2 * n + 1);
    /* Packing stores both operands. */
    cotangent = transformed_cotangent(c, &f, cotangent);
    tg_shape without_groups = cotangent->type->shape;
    without_groups.at[2 * n + 1] = c->inputs;
    const tg_node *data = tg_ir_reshape(ir, transformed_data(c, &f, false), without_groups);
    const tg_node *y = tg_dot_in_slabs(
        c->layout, tg_ir_dot(ir, data, cotangent, (tg_dot_attrs){tiles, tiles, batch, batch}));
    for (int axis = 0; axis < n; axis++)
        if (f.at[axis].points > 1)
            y = tg_results_from_points(ir, tg_ir_stored(ir, y), axis, f.at[axis].taps);
    return y;
}
