/* Operators that read images at coordinates that are data. */
#include "formats/onnx/windows.h"

#include <math.h>

enum { MOST_TAPS = 4, MOST_CORNERS = 64 };

/* The elements that one axis blends. A tap where `inside` is false counts as 0. */
typedef struct {
    int count;
    tg_tensor *index[MOST_TAPS], *weight[MOST_TAPS], *inside[MOST_TAPS];
} taps;

typedef enum { LINEAR, NEAREST, CUBIC } filter;
typedef enum { ZEROS, BORDER, REFLECTION } padding;

typedef struct {
    filter filter;
    padding padding;
    bool align_corners;
} sampling;

static tg_tensor *weight_at(filter kind, tg_tensor *distance, bool is_outer)
{
    if (kind != CUBIC)
        return kind == LINEAR ? tg_scalar_sub(1, distance) : tg_scalar_like(distance, 1);
    /* The cubic with the coefficient -0.75, by its roots. */
    tg_tensor *near = tg_sub_scalar(distance, 1);
    if (is_outer)
        return tg_mul(tg_mul_scalar(near, -0.75), tg_square(tg_sub_scalar(distance, 2)));
    return tg_mul(near, tg_sub_scalar(tg_mul(tg_affine(distance, 1.25, -1), distance), 1));
}

/* The mirrors are the outermost elements if corners align, and else their outer edges. */
static tg_tensor *reflected(tg_tensor *place, tg_tensor *last, bool align_corners)
{
    tg_tensor *period = tg_affine(last, 2, align_corners ? 0 : 2);
    place = tg_remainder(place, period);
    return tg_minimum(place, tg_sub(tg_sub_scalar(period, align_corners ? 0 : 1), place));
}

static taps taps_around(tg_tensor *u, tg_dim length, sampling how)
{
    static const int counts[] = {[LINEAR] = 2, [NEAREST] = 1, [CUBIC] = 4};
    tg_tensor *last = tg_sub_scalar(tg_onnx_length_like(u, length), 1);
    tg_tensor *first =
        how.filter == NEAREST ? tg_round(u) : tg_sub_scalar(tg_floor(u), how.filter == CUBIC);
    taps axis = {counts[how.filter]};
    for (int i = 0; i < axis.count; i++) {
        tg_tensor *place = tg_add_scalar(first, i);
        axis.weight[i] = weight_at(how.filter, tg_abs(tg_sub(u, place)), i == 0 || i == 3);
        if (how.padding == REFLECTION)
            place = reflected(place, last, how.align_corners);
        tg_tensor *clamped = tg_clamp(place, tg_scalar_like(u, 0), last);
        axis.index[i] = tg_cast(clamped, TG_I32);
        axis.inside[i] = how.padding == ZEROS ? tg_eq(clamped, place) : NULL;
    }
    return axis;
}

/* Combines the weighted corners of x [N, C, spatial...]. `sample` and the taps of each spatial
 * axis broadcast to one shape, and the result has that shape and then the channels. */
static tg_tensor *blend(tg_tensor *x, tg_tensor *sample, const taps *axes,
                        tg_tensor *(*combine)(tg_tensor *, tg_tensor *))
{
    int rank = tg_rank(x) - 2, corners = 1;
    for (int axis = 0; axis < rank; axis++)
        corners *= axes[axis].count;
    if (corners > MOST_CORNERS)
        tg_fail(TG_ERR_UNSUPPORTED, "blending %d elements is not supported", corners);
    x = tg_onnx_move_axis(x, 1, -1);

    tg_tensor *result = NULL;
    for (int corner = 0; corner < corners; corner++) {
        tg_tensor *indices[TG_MAX_RANK] = {sample}, *weight = tg_scalar_like(x, 1);
        tg_tensor *inside = tg_cast(weight, TG_BOOL);
        for (int axis = 0, rest = corner; axis < rank; rest /= axes[axis++].count) {
            int tap = rest % axes[axis].count;
            indices[axis + 1] = axes[axis].index[tap];
            weight = tg_mul(weight, axes[axis].weight[tap]);
            if (axes[axis].inside[tap])
                inside = tg_logical_and(inside, axes[axis].inside[tap]);
        }
        tg_tensor *term = tg_mul(tg_gather(x, indices, rank + 1), tg_unsqueeze(weight, -1));
        term = tg_where(tg_unsqueeze(inside, -1), term, tg_scalar_like(term, 0));
        result = corner ? combine(result, term) : term;
    }
    return result;
}

static tg_tensor *grid_sample(tg_onnx_node *node)
{
    bool is_flat = tg_onnx_opset(node) < 20;
    sampling how = {
        TG_ONNX_CHOICE(node, "mode", is_flat ? "bilinear" : "linear", "nearest",
                       is_flat ? "bicubic" : "cubic"),
        TG_ONNX_CHOICE(node, "padding_mode", "zeros", "border", "reflection"),
        tg_onnx_int(node, "align_corners", 0),
    };
    tg_tensor *x = tg_onnx_input(node, 0), *grid = tg_onnx_input(node, 1);
    tg_shape image = tg_onnx_spatial_shape(x);
    tg_onnx_expect_rank(node, 1, tg_rank(x));
    if (tg_length(grid, -1) != image.count)
        tg_fail(TG_ERR_SHAPE, "the grid must end with an axis of %d coordinates", image.count);

    taps axes[TG_MAX_RANK];
    for (int axis = 0; axis < image.count; axis++) {
        tg_tensor *length = tg_onnx_length_like(grid, image.at[axis]);
        tg_tensor *twice = tg_mul(tg_add_scalar(tg_onnx_column(grid, image.count - 1 - axis), 1),
                                  tg_sub_scalar(length, how.align_corners));
        axes[axis] =
            taps_around(tg_affine(twice, 0.5, how.align_corners ? 0 : -0.5), image.at[axis], how);
    }
    tg_tensor *sample = tg_arange(node->g, TG_I32, 0, tg_length(x, 0), 1);
    tg_tensor *result = blend(x, tg_onnx_along(sample, 0, image.count + 1), axes, tg_add);
    tg_raise_graph_error(node->g);
    return tg_onnx_move_axis(result, -1, 1);
}

static tg_tensor *affine_grid(tg_onnx_node *node)
{
    tg_tensor *theta = tg_onnx_input(node, 0);
    tg_shape size = tg_onnx_short_list(tg_onnx_input_dims(node, 1));
    if (size.count != 4)
        tg_onnx_expect_count("size", size.count, 5);
    int rank = size.count - 2;
    tg_axes spatial = tg_ints_span(2, size.count);
    tg_shape image = tg_ints_pick(&size, &spatial);
    bool align_corners = tg_onnx_int(node, "align_corners", 0);

    /* Each point as (x, y, [z,] 1). */
    tg_tensor *coordinates[TG_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        tg_tensor *position = tg_iota(node->g, tg_dtype_of(theta), image, axis);
        tg_tensor *span = tg_sub_scalar(tg_onnx_length_like(theta, image.at[axis]), align_corners);
        position = tg_div(tg_affine(position, 2, !align_corners), tg_maximum_scalar(span, 1));
        coordinates[rank - 1 - axis] = tg_sub_scalar(position, 1);
    }
    coordinates[rank] = tg_ones(node->g, tg_dtype_of(theta), image);
    tg_tensor *operands[] = {tg_expect_shape(theta, TG_SHAPE(size.at[0], rank, rank + 1)),
                             tg_stack(coordinates, rank + 1, -1)};
    return tg_einsum("nij,...j->n...i", operands, 2);
}

/* One axis of RoiAlign. Its tensors lie within [region, row, column, sample down, sample across].
 */
typedef struct {
    taps taps;
    tg_tensor *count;   /* of the samples of a bin */
    tg_tensor *is_used; /* false for those that only larger regions have */
} region_axis;

static region_axis sample_regions(tg_onnx_node *node, int axis, const char *bins_name)
{
    tg_graph *g = node->g;
    bool legacy = tg_onnx_opset(node) < 16 || TG_ONNX_CHOICE(node, "coordinate_transformation_mode",
                                                             "half_pixel", "output_half_pixel");
    tg_tensor *corners = tg_affine(tg_onnx_input(node, 1), tg_onnx_real(node, "spatial_scale", 1),
                                   legacy ? 0 : -0.5);
    tg_tensor *start = tg_onnx_along(tg_onnx_column(corners, 1 - axis), 0, 5);
    tg_tensor *extent = tg_sub(tg_onnx_along(tg_onnx_column(corners, 3 - axis), 0, 5), start);
    int bins = tg_onnx_count(node, bins_name, 1);
    tg_tensor *bin_size = tg_div_scalar(legacy ? tg_maximum_scalar(extent, 1) : extent, bins);

    tg_dim samples = tg_onnx_int(node, "sampling_ratio", 0);
    tg_tensor *count =
        samples > 0 ? tg_onnx_length_like(start, samples) : tg_maximum_scalar(tg_ceil(bin_size), 0);
    if (samples <= 0) {
        tg_tensor *most = tg_cast(tg_max(count, TG_ALL_AXES, TG_DROP_AXES), TG_I64);
        samples = tg_onnx_computed_length(node, tg_maximum_scalar(most, 1), TG_NO_BOUND);
    }
    tg_tensor *bin = tg_onnx_along(tg_arange(g, tg_dtype_of(start), 0, bins, 1), 1 + axis, 5);
    tg_tensor *step = tg_onnx_along(tg_arange(g, tg_dtype_of(start), 0, samples, 1), 3 + axis, 5);
    tg_tensor *u = tg_add(tg_add(start, tg_mul(bin, bin_size)),
                          tg_div(tg_mul(tg_add_scalar(step, 0.5), bin_size), count));

    /* Up to one element outside the image, a sample reads the edge. */
    tg_dim length = tg_length(tg_onnx_input(node, 0), 2 + axis);
    tg_tensor *end = tg_onnx_length_like(u, length);
    tg_tensor *clamped = tg_clamp(u, tg_scalar_like(u, 0), tg_sub_scalar(end, 1));
    region_axis result = {taps_around(clamped, length, (sampling){LINEAR, BORDER}), count,
                          tg_lt(step, count)};
    result.taps.inside[0] = tg_logical_and(tg_ge_scalar(u, -1), tg_le(u, end));
    result.taps.inside[1] = result.taps.inside[0];
    return result;
}

/* The maximum is over the weighted corners, not over the samples, as ONNX defines it. */
static tg_tensor *roi_align(tg_onnx_node *node)
{
    tg_onnx_expect_rank(node, 0, 4);
    tg_onnx_expect_rank(node, 1, 2);
    bool takes_maximum = TG_ONNX_CHOICE(node, "mode", "avg", "max");
    region_axis down = sample_regions(node, 0, "output_height");
    region_axis across = sample_regions(node, 1, "output_width");
    tg_tensor *samples =
        blend(tg_onnx_input(node, 0), tg_onnx_along(tg_onnx_input(node, 2), 0, 5),
              (taps[]){down.taps, across.taps}, takes_maximum ? tg_maximum : tg_add);
    samples = tg_where(tg_unsqueeze(tg_logical_and(down.is_used, across.is_used), -1), samples,
                       tg_scalar_like(samples, takes_maximum ? -INFINITY : 0));

    tg_tensor *count = tg_onnx_along(tg_flatten(tg_mul(down.count, across.count)), 0, 4);
    tg_tensor *bins = takes_maximum ? tg_max(samples, TG_AXES(3, 4), TG_DROP_AXES)
                                    : tg_div(tg_sum(samples, TG_AXES(3, 4), TG_DROP_AXES), count);
    bins = tg_where(tg_gt_scalar(count, 0), bins, tg_scalar_like(bins, 0));
    return tg_permute(bins, TG_AXES(0, 3, 1, 2));
}

const tg_onnx_operator tg_onnx_sample_ops[] = {
    {"GridSample", 16, 2, 2, grid_sample},
    {"AffineGrid", 20, 2, 2, affine_grid},
    {"RoiAlign", 10, 3, 3, roi_align},
    {0},
};
