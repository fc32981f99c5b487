/* Unfolding and pooling: views and reductions of windows over a padded input. */
#include "passes/lower/lower.h"

#include <math.h>

static tg_axes spatial_axes(const tg_node *image)
{
    return tg_ints_span(2, tg_node_rank(image));
}

static tg_shape plane_of(const tg_node *image)
{
    tg_axes axes = spatial_axes(image);
    return tg_ints_pick(&image->type->shape, &axes);
}

/* Where the taps of an image's windows are. */
static tg_axes tap_axes(const tg_node *image)
{
    return tg_ints_span(tg_node_rank(image), 2 * tg_node_rank(image) - 2);
}

/* Pads the last axes of x. */
static const tg_node *padded(tg_ir *ir, const tg_node *x, double fill, const tg_ints *before,
                             const tg_ints *after)
{
    tg_ints none = tg_ints_filled(tg_node_rank(x) - before->count, 0);
    return tg_ir_pad(ir, x, tg_ir_scalar(ir, x->type->dtype, fill), tg_ints_join(&none, before),
                     tg_ints_join(&none, after));
}

/* The padding at the end, which in ceil mode is whatever the last window reaches. */
static tg_ints end_padding(tg_ir *ir, const tg_node *node)
{
    const tg_sliding_attrs *sliding = &node->attrs->sliding;
    tg_ints after = sliding->after;
    for (int i = 0; sliding->ceil_mode && i < after.count; i++) {
        tg_dim last_start =
            tg_expr_mul(ir, tg_expr_sub(ir, tg_node_length(node, 2 + i), 1), sliding->stride.at[i]);
        tg_dim last_tap = tg_expr_mul_add(ir, tg_expr_sub(ir, sliding->size.at[i], 1),
                                          sliding->dilation.at[i], last_start);
        tg_dim input_end =
            tg_expr_add(ir, sliding->before.at[i], tg_node_length(node->in[0], 2 + i));
        after.at[i] = tg_expr_max(ir, tg_expr_sub(ir, tg_expr_add(ir, last_tap, 1), input_end), 0);
    }
    return after;
}

/* The windows of `node` over the last axes of x, which has all its padding. */
static const tg_node *slide(tg_ir *ir, const tg_node *node, const tg_node *x)
{
    const tg_sliding_attrs *sliding = &node->attrs->sliding;
    int first = tg_node_rank(x) - sliding->size.count;
    tg_axes axes = tg_ints_span(first, tg_node_rank(x));
    x = tg_ir_window(ir, x,
                     (tg_window_attrs){axes, sliding->size, sliding->stride, sliding->dilation});
    for (int i = 0; sliding->ceil_mode && i < axes.count; i++)
        x = tg_ir_narrow(ir, x, first + i, 0, tg_node_length(node, 2 + i));
    return x;
}

static const tg_node *windows(tg_ir *ir, const tg_node *node, const tg_node *x, double fill)
{
    tg_ints after = end_padding(ir, node);
    return slide(ir, node, padded(ir, x, fill, &node->attrs->sliding.before, &after));
}

const tg_node *tg_lower_unfold(tg_ir *ir, const tg_node *node)
{
    const tg_node *x = node->in[0];
    tg_axes taps = tap_axes(x), counts = spatial_axes(x);
    tg_axes rows = tg_ints_join(&TG_AXES(0, 1), &taps);
    x = tg_ir_transpose(ir, windows(ir, node, x, 0), tg_ints_join(&rows, &counts));
    return tg_ir_reshape(ir, x, node->type->shape);
}

/* Windows that overlap along two axes share work if each axis is reduced on its own. */
static const tg_node *reduced_windows(tg_ir *ir, const tg_node *node, tg_op combine, double fill)
{
    const tg_sliding_attrs *sliding = &node->attrs->sliding;
    const tg_node *x = node->in[0];
    int count = sliding->size.count, overlapping = 0;
    for (int i = 0; i < count; i++)
        overlapping += sliding->size.at[i] > sliding->stride.at[i];
    if (overlapping < 2)
        return tg_ir_reduce(ir, combine, windows(ir, node, x, fill), tap_axes(node));

    tg_ints ends = end_padding(ir, node);
    for (int i = 0; i < count; i++) {
        tg_ints before = tg_ints_filled(count, 0), after = before;
        before.at[i] = sliding->before.at[i];
        after.at[i] = ends.at[i];
        x = tg_ir_window(ir, padded(ir, x, fill, &before, &after),
                         (tg_window_attrs){TG_AXES(2 + i), TG_INTS(sliding->size.at[i]),
                                           TG_INTS(sliding->stride.at[i]),
                                           TG_INTS(sliding->dilation.at[i])});
        x = tg_ir_narrow(ir, x, 2 + i, 0, tg_node_length(node, 2 + i));
        x = tg_ir_reduce(ir, combine, x, TG_AXES(2 + count));
    }
    return x;
}

const tg_node *tg_lower_max_pool(tg_ir *ir, const tg_node *node)
{
    return reduced_windows(ir, node, TG_OP_MAXIMUM, -INFINITY);
}

/* The position in the plane of each tap of `values`. Padding gets the greatest integer. */
static const tg_node *places_of_taps(tg_ir *ir, const tg_node *node, const tg_node *values)
{
    tg_shape plane = plane_of(node->in[0]);
    tg_dim size = tg_expr_product(ir, &plane);
    const tg_node *flat = positions(ir, tg_position_dtype(ir, size), TG_SHAPE(size), 0);
    const tg_node *places = windows(ir, node, tg_ir_reshape(ir, flat, plane), INFINITY);
    return along(ir, places, values, spatial_axes(values));
}

/* The place of the first element that equals the maximum, or of the last NaN. One reduction finds
 * either, since a NaN enters as the complement of its place. */
static const tg_node *winners(tg_ir *ir, const tg_node *node)
{
    const tg_node *values = windows(ir, node, node->in[0], -INFINITY);
    const tg_node *best = across(ir, tg_lower_max_pool(ir, node), values, tap_axes(node));
    const tg_node *places = places_of_taps(ir, node, values);
    const tg_node *ranks =
        tg_ir_select(ir, equal(ir, values, best), places, number(ir, places, INFINITY));
    ranks = tg_ir_select(ir, equal(ir, values, values), ranks, tg_ir_unary(ir, TG_OP_NOT, places));
    const tg_node *least = tg_ir_reduce(ir, TG_OP_MINIMUM, ranks, tap_axes(node));
    return maximum(ir, least, tg_ir_unary(ir, TG_OP_NOT, least));
}

const tg_node *tg_lower_max_pool_indices(tg_ir *ir, const tg_node *node)
{
    const tg_node *place = winners(ir, node);
    const tg_node *is_padding = equal(ir, place, number(ir, place, INFINITY));
    return tg_ir_cast(ir, tg_ir_select(ir, is_padding, number(ir, place, -1), place), TG_I64);
}

const tg_node *tg_max_pool_by_selection(tg_ir *ir, const tg_node *node)
{
    const tg_node *values = windows(ir, node, node->in[0], 0);
    const tg_node *winner =
        along(ir, winners(ir, node), values, tg_ints_span(0, tg_node_rank(node)));
    const tg_node *wins = equal(ir, places_of_taps(ir, node, values), winner);
    return tg_ir_reduce(ir, TG_OP_ADD, tg_ir_select(ir, wins, values, number(ir, values, 0)),
                        tap_axes(node));
}

/* For each window of the plane, the taps that an average counts, or 1 if there are none. */
static const tg_node *divisors(tg_ir *ir, const tg_node *node)
{
    const tg_sliding_attrs *sliding = &node->attrs->sliding;
    tg_shape counted = plane_of(node->in[0]), counts = plane_of(node);
    tg_ints before = sliding->before, after = end_padding(ir, node);
    bool all_count = true;
    for (int i = 0; i < counted.count; i++) {
        if (!node->attrs->avg_pool.exclude_padding) {
            tg_dim end = tg_expr_min(ir, after.at[i], sliding->after.at[i]);
            counted.at[i] = tg_expr_add(ir, counted.at[i], tg_expr_add(ir, before.at[i], end));
            before.at[i] = 0;
            after.at[i] = tg_expr_sub(ir, after.at[i], end);
        }
        all_count = all_count && before.at[i] == 0 && after.at[i] == 0;
    }

    const tg_node *least = tg_ir_filled(ir, tg_ir_type(ir, node->type->dtype, &counts), 1);
    if (all_count)
        return length_as(ir, least, tg_expr_product(ir, &sliding->size));
    const tg_node *ones = tg_ir_filled(ir, tg_ir_type(ir, node->type->dtype, &counted), 1);
    const tg_node *taps = slide(ir, node, padded(ir, ones, 0, &before, &after));
    tg_axes axes = tg_ints_span(counts.count, 2 * counts.count);
    return maximum(ir, tg_ir_reduce(ir, TG_OP_ADD, taps, axes), least);
}

const tg_node *tg_lower_avg_pool(tg_ir *ir, const tg_node *node)
{
    const tg_node *sums = reduced_windows(ir, node, TG_OP_ADD, 0);
    return over(ir, sums, along(ir, divisors(ir, node), sums, spatial_axes(node)));
}

/* An axis of length n, replaced by two: m cells, and the taps of each. */
typedef struct {
    const tg_node *values; /* with zeros at the taps outside a cell */
    const tg_node *sizes;  /* i64 [m] */
} cells;

/* A cell is part of a window as long as the longest, so that its taps are neighbours in memory. */
static cells split_into_cells(tg_ir *ir, const tg_node *x, int axis, tg_dim m)
{
    int rank = tg_node_rank(x);
    tg_dim n = tg_node_length(x, axis), whole = tg_expr_div(ir, n, m);
    bool is_even = tg_expr_mod(ir, n, m) == 0;
    tg_dim taps = is_even ? whole : tg_expr_min(ir, tg_expr_add(ir, whole, 2), n);
    tg_shape shape = {};
    tg_gather_attrs gather = {};
    for (int i = 0; i < rank; i++) {
        tg_ints_push(&gather.follows, i == axis ? -1 : shape.count);
        tg_ints_push(&shape, i == axis ? m : tg_node_length(x, i));
        if (i == axis)
            tg_ints_push(&shape, taps);
    }
    tg_ints_push(&gather.follows, axis + 1);

    const tg_node *cell = positions(ir, TG_I64, TG_SHAPE(m), 0);
    if (is_even)
        return (cells){tg_ir_reshape(ir, x, shape), length_as(ir, cell, taps)};

    const tg_node *scaled_start = times(ir, cell, length_as(ir, cell, n));
    const tg_node *scaled_last = plus(ir, scaled_start, length_as(ir, cell, tg_expr_sub(ir, n, 1)));
    const tg_node *start = over(ir, scaled_start, length_as(ir, cell, m));
    const tg_node *last = over(ir, scaled_last, length_as(ir, cell, m));
    const tg_node *window = minimum(ir, start, length_as(ir, cell, tg_expr_sub(ir, n, taps)));

    const tg_node *in[] = {
        tg_ir_window(ir, x,
                     (tg_window_attrs){TG_AXES(axis), TG_INTS(taps), TG_INTS(1), TG_INTS(1)}),
        tg_ir_broadcast(ir, window, shape, TG_AXES(axis))};
    const tg_node *values = tg_ir_node(ir, TG_OP_GATHER, &gather, in, 2);

    const tg_node *tap = positions(ir, TG_I64, TG_SHAPE(m, taps), 1);
    const tg_node *index = plus(ir, along(ir, window, tap, TG_AXES(0)), tap);
    const tg_node *is_outside =
        tg_ir_binary(ir, TG_OP_OR, less(ir, index, along(ir, start, tap, TG_AXES(0))),
                     less(ir, along(ir, last, tap, TG_AXES(0)), index));
    is_outside = tg_ir_stored(ir, is_outside);
    return (cells){tg_ir_select(ir, along(ir, is_outside, values, TG_AXES(axis, axis + 1)),
                                number(ir, values, 0), values),
                   shifted(ir, minus(ir, last, start), 1)};
}

const tg_node *tg_lower_adaptive_avg_pool(tg_ir *ir, const tg_node *node)
{
    const tg_shape *size = &node->attrs->adaptive_pool.size;
    const tg_node *x = node->in[0], *area = NULL;
    tg_axes taps = {};
    for (int i = 0; i < size->count; i++) {
        cells split = split_into_cells(ir, x, 2 + 2 * i, size->at[i]);
        const tg_node *side = tg_ir_cast(ir, split.sizes, node->type->dtype);
        side = tg_ir_broadcast(ir, side, *size, TG_AXES(i));
        area = area ? times(ir, area, side) : side;
        x = split.values;
        tg_ints_push(&taps, 3 + 2 * i);
    }
    const tg_node *sums = tg_ir_reduce(ir, TG_OP_ADD, x, taps);
    return over(ir, sums, along(ir, area, sums, spatial_axes(node)));
}
