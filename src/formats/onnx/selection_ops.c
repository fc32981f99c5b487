/* Operators that select elements by their values. The data decides how many most of them give. */
#include "formats/onnx/node.h"

#include <math.h>

static const tg_cumulative_options exclusive = {.exclusive = true};

static tg_tensor *positions_in(tg_tensor *x)
{
    return tg_arange(tg_graph_of(x), TG_I64, 0, tg_length(x, 0), 1);
}

/* Where the bools of a vector are true. The false ones all land in a spare last slot. */
static tg_tensor *true_positions(tg_onnx_node *node, tg_tensor *flags)
{
    tg_graph *g = node->g;
    tg_dim length = tg_length(flags, 0);
    tg_tensor *slots = tg_where(flags, tg_cumsum(flags, 0, &exclusive), tg_from_dim(g, length));
    tg_tensor *packed = tg_put(tg_zeros(g, TG_I64, TG_SHAPE(tg_dim_add(g, length, 1))), slots,
                               positions_in(flags), 0, TG_SCATTER_REPLACE);
    tg_tensor *count = tg_sum(flags, TG_ALL_AXES, TG_DROP_AXES);
    return tg_narrow(packed, 0, 0, tg_onnx_computed_length(node, count, length));
}

/* Fills `by_axis` with the indices of the elements of `x` at row-major `positions`. */
static void unravel(tg_graph *g, tg_tensor *positions, const tg_tensor *x, tg_tensor **by_axis)
{
    for (int axis = tg_rank(x) - 1; axis >= 0; axis--) {
        tg_tensor *length = tg_from_dim(g, tg_dim_max(g, tg_length(x, axis), 1));
        by_axis[axis] = axis ? tg_fmod(positions, length) : positions;
        positions = tg_div(positions, length);
    }
}

static tg_tensor *non_zero(tg_onnx_node *node)
{
    tg_tensor *x = tg_onnx_input(node, 0), *by_axis[TG_MAX_RANK];
    tg_tensor *positions = true_positions(node, tg_flatten(tg_cast(x, TG_BOOL)));
    if (tg_rank(x) == 0)
        return tg_zeros(node->g, TG_I64, TG_SHAPE(0, tg_length(positions, 0)));
    unravel(node->g, positions, x, by_axis);
    return tg_stack(by_axis, tg_rank(x), 0);
}

/* The first input, which is flattened unless the node has an axis. */
static tg_tensor *input_with_axis(tg_onnx_node *node, int *axis)
{
    tg_tensor *x = tg_onnx_input(node, 0);
    x = TG_ONNX_ATTRIBUTE(node, "axis", INT) ? x : tg_flatten(x);
    *axis = tg_onnx_axis(tg_onnx_int(node, "axis", 0), tg_rank(x));
    return x;
}

static tg_tensor *compress(tg_onnx_node *node)
{
    int axis = 0;
    tg_tensor *x = input_with_axis(node, &axis);
    tg_onnx_expect_rank(node, 1, 1);
    return tg_take(x, true_positions(node, tg_cast(tg_onnx_input(node, 1), TG_BOOL)), axis);
}

static void sort_by_key(tg_tensor **order, tg_tensor *const *key, tg_tensor **outputs,
                        void *context)
{
    (void)outputs;
    (void)context;
    *order = tg_take(*order, tg_argsort(tg_take(*key, *order, 0), 0, TG_ASCENDING), 0);
}

/* Stable sorts by each key of [key, item], from the last key to the first. */
static tg_tensor *lexical_order(tg_graph *g, tg_tensor *keys)
{
    if (tg_length(keys, 0) == 1)
        return tg_argsort(tg_flatten(keys), 0, TG_ASCENDING);
    tg_tensor *order = tg_arange(g, TG_I64, 0, tg_length(keys, 1), 1);
    tg_scan(g, &(tg_scan_arguments){&order, &keys, NULL, 1, 1, .reverse = true}, sort_by_key, NULL);
    return order;
}

static tg_tensor *inverse_order(tg_tensor *order)
{
    return tg_put(order, order, positions_in(order), 0, TG_SCATTER_REPLACE);
}

/* Whether each item of the sorted [key, item] differs from the one before. NaNs count as equal. */
static tg_tensor *starts_run(tg_tensor *sorted, tg_tensor *positions)
{
    tg_tensor *before = tg_take(sorted, tg_maximum_scalar(tg_sub_scalar(positions, 1), 0), 1);
    tg_tensor *has_number = tg_logical_or(tg_eq(sorted, sorted), tg_eq(before, before));
    tg_tensor *differs = tg_logical_and(tg_ne(sorted, before), has_number);
    return tg_logical_or(tg_any(differs, TG_AXES(0), TG_DROP_AXES), tg_eq_scalar(positions, 0));
}

static tg_tensor *unique(tg_onnx_node *node)
{
    tg_graph *g = node->g;
    int axis = 0;
    tg_tensor *x = input_with_axis(node, &axis);
    tg_tensor *keys = tg_onnx_move_axis(x, axis, -1);
    keys =
        tg_reshape(keys, TG_SHAPE(tg_onnx_span_size(keys, 0, tg_rank(x) - 1), tg_length(x, axis)));

    tg_tensor *order = lexical_order(g, keys);
    tg_tensor *starts = starts_run(tg_take(keys, order, 1), positions_in(order));
    tg_tensor *first = tg_take(order, true_positions(node, starts), 0);
    tg_tensor *run = tg_take(tg_sub_scalar(tg_cumsum(starts, 0, NULL), 1), inverse_order(order), 0);
    if (!tg_onnx_int(node, "sorted", 1)) {
        tg_tensor *by_appearance = NULL;
        first = tg_sort(first, 0, TG_ASCENDING, &by_appearance);
        run = tg_take(inverse_order(by_appearance), run, 0);
    }
    tg_onnx_set_output(node, 1, first);
    tg_onnx_set_output(node, 2, run);
    tg_onnx_set_output(node, 3,
                       tg_put(tg_zeros(g, TG_I64, tg_shape_of(first)), run, tg_scalar_like(run, 1),
                              0, TG_SCATTER_ADD));
    return tg_take(x, first, axis);
}

static tg_dim top_count(tg_onnx_node *node)
{
    if (tg_onnx_opset(node) < 10)
        return tg_onnx_required_int(node, "k");
    tg_onnx_require_inputs(node, 1, 2);
    if (!tg_onnx_is_late(node, 1))
        return tg_onnx_input_dim(node, 1);
    return tg_onnx_computed_length(
        node, tg_onnx_input(node, 1),
        tg_length(tg_onnx_input(node, 0), tg_onnx_int(node, "axis", -1)));
}

static tg_tensor *top_k(tg_onnx_node *node)
{
    tg_onnx_dismiss(node, "sorted"); /* only allows any order */
    tg_tensor *positions = NULL;
    tg_tensor *values =
        tg_top_k(tg_onnx_input(node, 0), top_count(node), tg_onnx_int(node, "axis", -1),
                 tg_onnx_int(node, "largest", 1) ? TG_DESCENDING : TG_ASCENDING, &positions);
    tg_onnx_set_output(node, 1, positions);
    return values;
}

/* Non-maximum suppression, which picks one box of every sample and class at each step. There is a
 * spare last box, which is picked where none is left. */
typedef struct {
    tg_tensor *low[2], *high[2]; /* [sample, class, box], from the best box down */
    tg_tensor *most_steps, *most_overlap, *spare;
} suppression;

enum { STEP, CANDIDATES, PICKS, CARRIED_COUNT };

static tg_tensor *has_candidates(tg_tensor *const *carried, void *context)
{
    const suppression *boxes = context;
    return tg_logical_and(tg_lt(carried[STEP], boxes->most_steps),
                          tg_any(carried[CANDIDATES], TG_ALL_AXES, TG_DROP_AXES));
}

/* The intersection over the union of each box with the picked one. */
static tg_tensor *overlap(const suppression *boxes, tg_tensor *pick)
{
    tg_tensor *shared = tg_scalar_like(boxes->low[0], 1), *area = shared, *picked_area = shared;
    for (int axis = 0; axis < 2; axis++) {
        tg_tensor *low = tg_take_along_axis(boxes->low[axis], pick, 2);
        tg_tensor *high = tg_take_along_axis(boxes->high[axis], pick, 2);
        tg_tensor *side =
            tg_sub(tg_minimum(high, boxes->high[axis]), tg_maximum(low, boxes->low[axis]));
        shared = tg_mul(shared, tg_relu(side));
        area = tg_mul(area, tg_sub(boxes->high[axis], boxes->low[axis]));
        picked_area = tg_mul(picked_area, tg_sub(high, low));
    }
    return tg_div(shared, tg_sub(tg_add(area, picked_area), shared));
}

static void pick_boxes(tg_tensor **carried, void *context)
{
    const suppression *boxes = context;
    tg_tensor *candidates = carried[CANDIDATES];
    tg_tensor *box = tg_iota(tg_graph_of(candidates), TG_I32, tg_shape_of(candidates), 2);
    tg_tensor *pick = tg_min(tg_where(candidates, box, boxes->spare), TG_AXES(2), TG_KEEP_AXES);

    tg_tensor *gone =
        tg_logical_or(tg_eq(box, pick), tg_gt(overlap(boxes, pick), boxes->most_overlap));
    carried[CANDIDATES] = tg_logical_and(candidates, tg_logical_not(gone));
    carried[PICKS] = tg_dynamic_update_slice(carried[PICKS], pick, TG_INTS(0, 0, 0),
                                             (tg_tensor *[]){NULL, NULL, carried[STEP]});
    carried[STEP] = tg_add_scalar(carried[STEP], 1);
}

static tg_tensor *with_spare_box(tg_tensor *x)
{
    return tg_pad(x, TG_INTS(0), TG_INTS(1), NULL);
}

static tg_tensor *scalar_input(tg_onnx_node *node, int index, tg_dtype dtype)
{
    return tg_onnx_has_input(node, index) ? tg_reshape(tg_onnx_input(node, index), TG_SCALAR_SHAPE)
                                          : tg_scalar(node->g, dtype, 0);
}

/* The eligible boxes of each class from the best down, and then as many others as give all classes
 * one length. Under a threshold these are few, and the steps see no others. */
static tg_tensor *ranked_boxes(tg_onnx_node *node, tg_tensor *scores, tg_tensor *eligible)
{
    tg_tensor *counts = with_spare_box(tg_flatten(tg_sum(eligible, TG_AXES(2), TG_DROP_AXES)));
    tg_dim most = tg_onnx_computed_length(node, tg_max(counts, TG_ALL_AXES, TG_DROP_AXES),
                                          tg_length(scores, 2));
    tg_tensor *keys = tg_where(eligible, tg_neg(scores), tg_scalar_like(scores, NAN));
    tg_tensor *order = NULL;
    return tg_top_k(keys, most, 2, TG_ASCENDING, &order) ? order : NULL;
}

static tg_tensor *non_max_suppression(tg_onnx_node *node)
{
    tg_graph *g = node->g;
    tg_onnx_expect_rank(node, 1, 3);
    tg_tensor *scores = tg_onnx_input(node, 1);
    tg_tensor *eligible = tg_onnx_has_input(node, 4) ? tg_gt(scores, scalar_input(node, 4, TG_F32))
                                                     : tg_eq(scores, scores);
    tg_tensor *order = ranked_boxes(node, scores, eligible);
    tg_raise_graph_error(g);
    suppression boxes = {.most_steps = scalar_input(node, 2, TG_I64),
                         .most_overlap = scalar_input(node, 3, TG_F32),
                         .spare = tg_cast(tg_from_dim(g, tg_length(order, 2)), TG_I32)};

    tg_tensor *sides = tg_expect_shape(tg_onnx_input(node, 0),
                                       TG_SHAPE(tg_length(scores, 0), tg_length(scores, 2), 4));
    sides = tg_swap_axes(sides, 1, 2);
    bool centred = tg_onnx_int(node, "center_point_box", 0);
    for (int axis = 0; axis < 2; axis++) {
        tg_tensor *a = with_spare_box(tg_take_along_axis(tg_narrow(sides, 1, axis, 1), order, 2));
        tg_tensor *b =
            with_spare_box(tg_take_along_axis(tg_narrow(sides, 1, axis + 2, 1), order, 2));
        boxes.low[axis] = centred ? tg_sub(a, tg_mul_scalar(b, 0.5)) : tg_minimum(a, b);
        boxes.high[axis] = centred ? tg_add(a, tg_mul_scalar(b, 0.5)) : tg_maximum(a, b);
    }

    tg_tensor *candidates = with_spare_box(tg_take_along_axis(eligible, order, 2));
    tg_tensor *carried[] = {tg_scalar(g, TG_I64, 0), candidates,
                            tg_broadcast_to(boxes.spare, tg_shape_of(candidates))};
    tg_while(carried, CARRIED_COUNT, has_candidates, pick_boxes, &boxes);

    tg_tensor *picks = carried[PICKS], *triple[3];
    tg_tensor *positions = true_positions(node, tg_flatten(tg_ne(picks, boxes.spare)));
    tg_raise_graph_error(g);
    unravel(g, positions, picks, triple);
    triple[2] =
        tg_take(tg_flatten(tg_take_along_axis(with_spare_box(order), picks, 2)), positions, 0);
    return tg_stack(triple, 3, 1);
}

const tg_onnx_operator tg_onnx_selection_ops[] = {
    {"NonZero", 9, 1, 1, non_zero},
    {"Compress", 9, 2, 2, compress, .halves = TG_HALVES_MOVED},
    {"Unique", 11, 1, 1, unique},
    {"TopK", 1, 1, 2, top_k, .halves = TG_HALVES_MOVED},
    {"NonMaxSuppression", 10, 2, 5, non_max_suppression},
    {0},
};
