/* Operators that give the same elements another shape or order. */
#include "formats/onnx/node.h"
#include "formats/onnx/stretch.h"

static tg_tensor *reshape(tg_onnx_node *node)
{
    tg_tensor *x = tg_onnx_input(node, 0);
    tg_shape shape = tg_onnx_short_list(tg_onnx_input_dims(node, 1));
    if (!tg_onnx_int(node, "allowzero", 0))
        for (int axis = 0; axis < shape.count; axis++)
            shape.at[axis] = shape.at[axis] ? shape.at[axis] : tg_length(x, axis);
    return tg_reshape(x, shape);
}

static tg_tensor *flatten(tg_onnx_node *node)
{
    tg_tensor *x = tg_onnx_input(node, 0);
    int rank = tg_rank(x);
    int axis = tg_onnx_int(node, "axis", 1);
    axis = axis == rank ? rank : tg_onnx_axis(axis, rank);
    return tg_reshape(x, TG_SHAPE(tg_onnx_span_size(x, 0, axis), tg_onnx_span_size(x, axis, rank)));
}

/* Without `axes`, the rank of the result would change with the value of a symbol that may be 1. */
static tg_tensor *squeeze_all(tg_onnx_node *node, tg_tensor *x)
{
    tg_shape shape = tg_shape_of(x);
    TG_EACH (length, shape)
        if (!tg_dim_is_number(*length) && tg_dim_lower_bound(node->g, *length) <= 1)
            tg_fail(TG_ERR_UNSUPPORTED, "without 'axes', it must be known whether %s is 1",
                    tg_dim_text(node->g, *length));
    return tg_squeeze(x);
}

static tg_tensor *squeeze(tg_onnx_node *node)
{
    tg_tensor *x = tg_onnx_input(node, 0);
    tg_axes axes = tg_onnx_moved_axes(node, "axes", 1, 13, tg_rank(x));
    if (!axes.count)
        return squeeze_all(node, x);
    for (int axis = tg_rank(x) - 1; axis >= 0; axis--)
        if (tg_ints_find(&axes, axis) >= 0)
            x = tg_squeeze_axis(x, axis);
    return x;
}

static tg_tensor *unsqueeze(tg_onnx_node *node)
{
    tg_tensor *x = tg_onnx_input(node, 0);
    int rank = tg_rank(x) + tg_onnx_moved_dims(node, "axes", 1, 13).count;
    tg_axes axes = tg_onnx_moved_axes(node, "axes", 1, 13, rank);
    tg_shape shape = TG_NO_INTS;
    for (int axis = 0, kept = 0; axis < rank; axis++)
        tg_ints_push(&shape, tg_ints_find(&axes, axis) >= 0 ? 1 : tg_length(x, kept++));
    return tg_reshape(x, shape);
}

static tg_tensor *transpose(tg_onnx_node *node)
{
    tg_tensor *x = tg_onnx_input(node, 0);
    tg_axes order = tg_onnx_axes(tg_onnx_ints(node, "perm"), tg_rank(x));
    if (!order.count)
        for (int axis = tg_rank(x) - 1; axis >= 0; axis--)
            tg_ints_push(&order, axis);
    return tg_permute(x, order);
}

static tg_tensor *expand(tg_onnx_node *node)
{
    return tg_onnx_broadcast(tg_onnx_input(node, 0),
                             tg_onnx_short_list(tg_onnx_input_dims(node, 1)));
}

static tg_tensor *tile(tg_onnx_node *node)
{
    tg_tensor *x = tg_onnx_input(node, 0);
    tg_ints repeats = tg_onnx_short_list(tg_onnx_input_lengths(node, 1));
    tg_onnx_expect_count("repeats", repeats.count, tg_rank(x));
    return tg_tile(x, repeats);
}

typedef struct {
    tg_dim batch, channels, height, width, block;
    bool channels_first; /* whether a channel's block is adjacent along the depth, as in CRD */
} blocked_image;

static blocked_image read_blocked_image(tg_onnx_node *node)
{
    tg_shape shape = tg_shape_of(tg_onnx_input(node, 0));
    tg_onnx_expect_count("the shape of the input", shape.count, 4);
    int block = tg_onnx_count(node, "blocksize", 0);
    bool channels_first = TG_ONNX_CHOICE(node, "mode", "DCR", "CRD");
    return (blocked_image){shape.at[0], shape.at[1], shape.at[2],
                           shape.at[3], block,       channels_first};
}

static tg_tensor *depth_to_space(tg_onnx_node *node)
{
    blocked_image image = read_blocked_image(node);
    tg_graph *g = node->g;
    tg_dim block = image.block;
    tg_dim channels = tg_dim_div(g, image.channels, block * block);
    tg_shape split = image.channels_first
                         ? TG_SHAPE(image.batch, channels, block, block, image.height, image.width)
                         : TG_SHAPE(image.batch, block, block, channels, image.height, image.width);
    tg_axes order = image.channels_first ? TG_AXES(0, 1, 4, 2, 5, 3) : TG_AXES(0, 3, 4, 1, 5, 2);
    return tg_reshape(tg_permute(tg_reshape(tg_onnx_input(node, 0), split), order),
                      TG_SHAPE(image.batch, channels, tg_dim_mul(g, image.height, block),
                               tg_dim_mul(g, image.width, block)));
}

static tg_tensor *space_to_depth(tg_onnx_node *node)
{
    blocked_image image = read_blocked_image(node);
    tg_graph *g = node->g;
    tg_dim block = image.block;
    tg_dim height = tg_dim_div(g, image.height, block);
    tg_dim width = tg_dim_div(g, image.width, block);
    tg_shape split = TG_SHAPE(image.batch, image.channels, height, block, width, block);
    tg_axes order = image.channels_first ? TG_AXES(0, 1, 3, 5, 2, 4) : TG_AXES(0, 3, 5, 1, 2, 4);
    tg_dim depth = tg_dim_mul(g, image.channels, block * block);
    return tg_reshape(tg_permute(tg_reshape(tg_onnx_input(node, 0), split), order),
                      TG_SHAPE(image.batch, depth, height, width));
}

const tg_onnx_operator tg_onnx_shape_ops[] = {
    {"Reshape", 5, 2, 2, reshape, TG_FOLD_MOVE},
    {"Flatten", 1, 1, 1, flatten, TG_FOLD_MOVE},
    {"Squeeze", 1, 1, 2, squeeze, TG_FOLD_MOVE},
    {"Unsqueeze", 1, 1, 2, unsqueeze, TG_FOLD_MOVE},
    {"Transpose", 1, 1, 1, transpose, TG_FOLD_MOVE},
    {"Expand", 8, 2, 2, expand, TG_FOLD_MOVE},
    {"Tile", 6, 2, 2, tile, TG_FOLD_MOVE},
    {"DepthToSpace", 1, 1, 1, depth_to_space, .halves = TG_HALVES_MOVED},
    {"SpaceToDepth", 1, 1, 1, space_to_depth, .halves = TG_HALVES_MOVED},
    {0},
};
