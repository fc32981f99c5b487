/* A deformable convolution gathers the sample of each tap, then mixes them as channels. */
#include "passes/lower/lower.h"

/* The axes of the samples. Their coordinates have all but CHANNEL. */
enum { BATCH, GROUP, CHANNEL, TAP_Y, TAP_X, OUT_Y, OUT_X };

/* One of the two pixels beside a coordinate. Outside the image it is a zero just past the end. */
typedef struct {
    const tg_node *index, *weight;
} neighbour;

/* `side` is 0 for rows and 1 for columns. */
static const tg_node *coordinates(tg_ir *ir, const tg_node *node, tg_shape shape, int side)
{
    const tg_conv_attrs *conv = &node->attrs->conv;
    const tg_dim *at = shape.at;
    const tg_node *pairs =
        tg_ir_reshape(ir, node->in[2], TG_SHAPE(at[0], at[1], at[2], at[3], 2, at[4], at[5]));
    const tg_node *offset = tg_ir_reshape(ir, tg_ir_narrow(ir, pairs, 4, side, 1), shape);

    tg_dtype dtype = node->type->dtype;
    const tg_node *tap = positions(ir, dtype, shape, TAP_Y - 1 + side);
    const tg_node *output = positions(ir, dtype, shape, OUT_Y - 1 + side);
    const tg_node *padded = plus(ir, scaled(ir, output, (double)conv->stride.at[side]),
                                 scaled(ir, tap, (double)conv->dilation.at[side]));
    return plus(ir, minus(ir, padded, length_as(ir, padded, conv->before.at[side])), offset);
}

static neighbour neighbour_of(tg_ir *ir, const tg_node *u, tg_dim length, bool is_upper)
{
    const tg_node *lower = tg_ir_unary(ir, TG_OP_FLOOR, u);
    const tg_node *fraction = minus(ir, u, lower);
    const tg_node *pixel = is_upper ? shifted(ir, lower, 1) : lower;
    const tg_node *weight = is_upper ? fraction : minus(ir, number(ir, u, 1), fraction);

    /* The coordinate decides, since a NaN fails the test there but would cast to 0. */
    const tg_node *index = tg_ir_cast(ir, pixel, TG_I64), *end = length_as(ir, index, length);
    const tg_node *near = less(ir, number(ir, u, -1), is_upper ? u : lower);
    const tg_node *inside = both(ir, near, less(ir, index, end));
    return (neighbour){tg_ir_select(ir, inside, index, end),
                       tg_ir_select(ir, inside, weight, number(ir, u, 0))};
}

static const tg_node *samples_of(tg_ir *ir, const tg_node *node, tg_shape shape)
{
    const tg_dim *input = node->in[0]->type->shape.at;
    tg_shape grouped = TG_SHAPE(input[0], shape.at[GROUP], shape.at[CHANNEL], input[2], input[3]);
    const tg_node *image = tg_ir_pad(ir, tg_ir_reshape(ir, node->in[0], grouped),
                                     tg_ir_scalar(ir, node->type->dtype, 0), TG_INTS(0, 0, 0, 0, 0),
                                     TG_INTS(0, 0, 0, 1, 1));

    tg_axes shared = tg_axes_other(&TG_AXES(CHANNEL), shape.count);
    tg_shape points = tg_ints_pick(&shape, &shared);
    const tg_node *mask = tg_ir_reshape(ir, node->in[3], points), *sum = NULL;
    for (int corner = 0; corner < 4; corner++) {
        neighbour row = neighbour_of(ir, coordinates(ir, node, points, 0), input[2], corner / 2);
        neighbour column = neighbour_of(ir, coordinates(ir, node, points, 1), input[3], corner % 2);
        const tg_node *in[] = {image, tg_ir_broadcast(ir, row.index, shape, shared),
                               tg_ir_broadcast(ir, column.index, shape, shared)};
        tg_gather_attrs gather = {TG_AXES(BATCH, GROUP, CHANNEL, -1, -1)};
        const tg_node *pixels = tg_ir_node(ir, TG_OP_GATHER, &gather, in, 3);
        const tg_node *weight = times(ir, times(ir, row.weight, column.weight), mask);
        const tg_node *term = times(ir, pixels, along(ir, weight, pixels, shared));
        sum = sum ? plus(ir, sum, term) : term;
    }
    return sum;
}

const tg_node *tg_lower_deform_conv(tg_ir *ir, const tg_node *node)
{
    const tg_deform_conv_attrs *deform = &node->attrs->deform_conv;
    const tg_dim *out = node->type->shape.at, *kernel = node->in[1]->type->shape.at;
    tg_dim block = tg_expr_div(ir, tg_node_length(node->in[0], 1), deform->offset_groups);
    const tg_node *samples = samples_of(
        ir, node,
        TG_SHAPE(out[0], deform->offset_groups, block, kernel[2], kernel[3], out[2], out[3]));

    tg_dim depth = tg_expr_product(ir, &TG_INTS(kernel[1], kernel[2], kernel[3]));
    tg_dim channels = tg_expr_mul(ir, depth, deform->conv.groups);
    const tg_node *in[] = {tg_ir_reshape(ir, samples, TG_SHAPE(out[0], channels, out[2], out[3])),
                           tg_ir_reshape(ir, node->in[1], TG_SHAPE(out[1], depth, 1, 1))};
    tg_conv_attrs pointwise = {TG_INTS(1, 1), TG_INTS(1, 1), TG_INTS(0, 0), TG_INTS(0, 0),
                               deform->conv.groups};
    return biased(ir, tg_ir_node(ir, TG_OP_CONV, &pointwise, in, 2), operand(node, 4), 1);
}
