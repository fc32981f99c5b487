/* Operators that write elements at indices that are data. */
#include "formats/onnx/node.h"

/* Writes `updates` into `x` at the node's indices. */
typedef tg_tensor *writer(tg_onnx_node *node, tg_tensor *x, tg_tensor *updates,
                          tg_scatter_mode mode);

static tg_tensor *write_along_axis(tg_onnx_node *node, tg_tensor *x, tg_tensor *updates,
                                   tg_scatter_mode mode)
{
    return tg_put_along_axis(x, tg_onnx_input(node, 1), updates, tg_onnx_int(node, "axis", 0),
                             mode);
}

static tg_tensor *write_at_tuples(tg_onnx_node *node, tg_tensor *x, tg_tensor *updates,
                                  tg_scatter_mode mode)
{
    tg_tensor *by_axis[TG_MAX_RANK];
    int count = tg_onnx_split_tuples(tg_onnx_input(node, 1), tg_rank(x), by_axis);
    return tg_scatter(x, by_axis, count, updates, mode);
}

/* A mean includes the element that was there. That of integers rounds down. */
static tg_tensor *scatter(tg_onnx_node *node, writer *write)
{
    static const tg_scatter_mode modes[] = {TG_SCATTER_REPLACE, TG_SCATTER_ADD, TG_SCATTER_MUL,
                                            TG_SCATTER_MAX, TG_SCATTER_MIN};
    int reduction = TG_ONNX_CHOICE(node, "reduction", "none", "add", "mul", "max", "min", "mean");
    tg_tensor *x = tg_onnx_input(node, 0), *updates = tg_onnx_input(node, 2);
    if (!reduction)
        return write(node, x, updates, TG_SCATTER_REPLACE);
    if (reduction < TG_COUNT_OF(modes))
        return write(node, tg_onnx_widened(x), tg_onnx_widened(updates), modes[reduction]);

    tg_dtype wide = tg_dtype_is(tg_dtype_of(x), TG_FLOAT) ? TG_F64 : TG_I64;
    tg_tensor *sums = write(node, tg_cast(x, wide), tg_cast(updates, wide), TG_SCATTER_ADD);
    tg_tensor *counts = write(node, tg_ones(node->g, wide, tg_shape_of(x)),
                              tg_scalar(node->g, wide, 1), TG_SCATTER_ADD);
    return tg_onnx_like_input(
        node, tg_div(wide == TG_I64 ? tg_sub(sums, tg_remainder(sums, counts)) : sums, counts));
}

static tg_tensor *scatter_elements(tg_onnx_node *node)
{
    return scatter(node, write_along_axis);
}

static tg_tensor *scatter_nd(tg_onnx_node *node)
{
    return scatter(node, write_at_tuples);
}

/* Writes a run of positions into a cache, from another start in each sample. */
static tg_tensor *tensor_scatter(tg_onnx_node *node)
{
    tg_graph *g = node->g;
    tg_tensor *cache = tg_onnx_input(node, 0), *update = tg_onnx_input(node, 1);
    int rank = tg_rank(cache), axis = tg_onnx_axis(tg_onnx_int(node, "axis", -2), rank);
    if (axis == 0)
        tg_fail(TG_ERR_ARG, "the axis of the sequence cannot be that of the batch");

    tg_shape leading = tg_shape_of(update);
    leading.count = axis + 1;
    tg_tensor *by_axis[TG_MAX_RANK];
    for (int i = 0; i <= axis; i++)
        by_axis[i] = tg_iota(g, TG_I64, leading, i);
    if (tg_onnx_has_input(node, 2))
        by_axis[axis] = tg_add(by_axis[axis], tg_onnx_along(tg_onnx_input(node, 2), 0, axis + 1));
    if (TG_ONNX_CHOICE(node, "mode", "linear", "circular"))
        by_axis[axis] = tg_remainder(by_axis[axis], tg_from_dim(g, tg_length(cache, axis)));
    return tg_scatter(cache, by_axis, axis + 1, update, TG_SCATTER_REPLACE);
}

const tg_onnx_operator tg_onnx_scatter_ops[] = {
    {"Scatter", 9, 3, 3, scatter_elements, .halves = TG_HALVES_MOVED},
    {"ScatterElements", 11, 3, 3, scatter_elements, .halves = TG_HALVES_MOVED},
    {"ScatterND", 11, 3, 3, scatter_nd, .halves = TG_HALVES_MOVED},
    {"TensorScatter", 24, 2, 3, tensor_scatter, .halves = TG_HALVES_MOVED},
    {0},
};
