/* The module ops on images. */
#include "maker.h"

static const tg_node *as_image(maker *m, const tg_node *x, int most_rank)
{
    return in_family(m, with_rank(m, x, 3, most_rank), TG_FLOAT);
}

static const tg_node *add_sliding(maker *m, const tg_node *x)
{
    x = as_image(m, x, 4);
    tg_op op =
        ONE_OF(m, tg_op, TG_OP_MAX_POOL, TG_OP_AVG_POOL, TG_OP_UNFOLD, TG_OP_MAX_POOL_INDICES);
    tg_avg_pool_attrs pool = {};
    for (int axis = 2; axis < tg_node_rank(x); axis++) {
        tg_ints_push(&pool.sliding.size, choose(m, 1, 3));
        tg_ints_push(&pool.sliding.stride, choose(m, 1, 3));
        tg_ints_push(&pool.sliding.dilation, 1 + chance(m, 20));
        tg_ints_push(&pool.sliding.before, choose(m, 0, 2));
        tg_ints_push(&pool.sliding.after, choose(m, 0, 2));
    }
    pool.sliding.ceil_mode = chance(m, 30) && op != TG_OP_UNFOLD;
    pool.exclude_padding = chance(m, 50);
    return tg_ir_node(m->ir, op, &pool, &x, 1);
}

static const tg_node *add_adaptive_pool(maker *m, const tg_node *x)
{
    x = as_image(m, x, 4);
    tg_adaptive_pool_attrs pool = {};
    for (int axis = 2; axis < tg_node_rank(x); axis++)
        tg_ints_push(&pool.size, choose(m, 1, 4));
    return NODE(m, ADAPTIVE_AVG_POOL, &pool, x);
}

static const tg_node *add_interpolate(maker *m, const tg_node *x)
{
    x = in_family(m, x, TG_FLOAT);
    tg_interpolate_attrs resample = {any_axis(m, x), .first = 0.1, .last = 1.2, .outside = 7};
    resample.length =
        chance(m, 60) ? any_length(m) : tg_expr_mul(m->ir, tg_node_length(x, resample.axis), 2);
    resample.mode = (tg_interpolation)choose(m, 0, TG_RESAMPLE_NEAREST_HALF_UP);
    resample.coordinates = (tg_coordinates)choose(m, 0, TG_COORDINATES_CROP);
    resample.antialias = chance(m, 20);
    resample.exclude_outside = chance(m, 20);
    return NODE(m, INTERPOLATE, &resample, x);
}

static const tg_node *add_conv_transpose(maker *m, const tg_node *x)
{
    x = as_image(m, x, 4);
    tg_shape shape;
    tg_conv_attrs conv = any_conv_attrs(m, x, &shape);
    tg_conv_transpose_attrs transposed = {conv.stride, conv.dilation, conv.before, conv.before,
                                          .groups = conv.groups};
    while (transposed.output_padding.count < conv.stride.count)
        tg_ints_push(&transposed.output_padding, choose(m, 0, 2));
    tg_dim outputs = shape.at[0];
    shape.at[0] = tg_node_length(x, 1);
    shape.at[1] = outputs / conv.groups;
    const tg_node *in[] = {x, new_weights(m, dtype_of(x), shape),
                           new_weights(m, dtype_of(x), TG_SHAPE(outputs))};
    return tg_ir_node(m->ir, TG_OP_CONV_TRANSPOSE, &transposed, in, (int)choose(m, 2, 3));
}

static const tg_node *add_deform_conv(maker *m, const tg_node *x)
{
    x = in_family(m, with_rank(m, x, 4, 4), TG_FLOAT);
    tg_shape shape;
    tg_deform_conv_attrs deform = {any_conv_attrs(m, x, &shape), 1};
    const tg_node *weights = new_weights(m, dtype_of(x), shape);
    tg_shape masks = shape_of(NODE(m, CONV, &deform.conv, x, weights)), offsets = masks;
    masks.at[1] = shape.at[2] * shape.at[3];
    offsets.at[1] = 2 * masks.at[1];
    const tg_node *offset = new_leaf(m, dtype_of(x), offsets);
    return NODE(m, DEFORM_CONV, &deform, x, weights, offset, new_leaf(m, dtype_of(x), masks));
}

const weighted_step image_steps[] = {
    {add_sliding, 20},       {add_interpolate, 12}, {add_adaptive_pool, 4},
    {add_conv_transpose, 4}, {add_deform_conv, 1},  {0},
};
