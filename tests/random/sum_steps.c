/* Reductions and contractions, and the scales, shifts and narrow weights around them. */
#include "maker.h"

static const tg_node *add_reduce(maker *m, const tg_node *x)
{
    tg_axes axes = some_axes(m, tg_node_rank(x), 30);
    if (!axes.count)
        axes = TG_AXES(any_axis(m, x));
    const tg_node *y = tg_ir_reduce(m->ir, any_combiner(m, dtype_of(x)), x, axes);
    if (dtype_of(x) == TG_BOOL || !chance(m, 40))
        return y;
    return minus(m->ir, x, across(m->ir, y, x, axes));
}

static const tg_node *add_sliding_reduce(maker *m, const tg_node *x)
{
    tg_window_attrs window = {TG_AXES(any_axis(m, x))};
    tg_ints_push(&window.size, choose(m, 2, 5));
    tg_ints_push(&window.stride, choose(m, 1, 3));
    tg_ints_push(&window.dilation, choose(m, 1, 2));
    return tg_ir_reduce(m->ir, any_combiner(m, dtype_of(x)), tg_ir_window(m->ir, x, window),
                        TG_AXES(tg_node_rank(x)));
}

static const tg_node *add_cumulative(maker *m, const tg_node *x)
{
    tg_cumulative_attrs how = {any_combiner(m, dtype_of(x))};
    how.axis = any_axis(m, x);
    how.reverse = chance(m, 30);
    how.exclusive = chance(m, 30);
    return NODE(m, CUMULATIVE, &how, x);
}

typedef const tg_node *leaf_maker(maker *m, tg_dtype dtype, tg_shape shape, data_source source);

/* One number, or one for each position of any one axis. An input is finite, as docs/numerics.md
 * asks of a scale. */
static const tg_node *by_an_axis(maker *m, leaf_maker *make, const tg_node *like)
{
    tg_axes axes = tg_node_rank(like) && chance(m, 65) ? TG_AXES(any_axis(m, like)) : TG_NO_INTS;
    tg_shape shape = tg_ints_pick(&like->type->shape, &axes);
    data_source source = chance(m, 20) && make == constant_of ? any_data(m) : plain_data(m);
    return along(m->ir, make(m, dtype_of(like), shape, source), like, axes);
}

/* Widened, and perhaps centred and scaled. */
static const tg_node *decoded(maker *m, const tg_node *narrow, tg_dtype dtype)
{
    tg_ir *ir = m->ir;
    leaf_maker *make = chance(m, 20) ? input_of : constant_of;
    const tg_node *x = tg_ir_cast(ir, narrow, dtype);
    if (chance(m, 50))
        x = minus(ir, x, tg_ir_cast(ir, by_an_axis(m, make, narrow), dtype));
    if (chance(m, tg_dtype_is(dtype, TG_FLOAT) ? 60 : 10))
        x = times(ir, x, by_an_axis(m, make, x));
    return x;
}

static const tg_node *narrow_leaf(maker *m, leaf_maker *make, tg_dtype narrow, tg_dtype dtype,
                                  tg_shape shape)
{
    return decoded(m, make(m, narrow, shape, (data_source){DATA_WIDE, plain_data(m).seed}), dtype);
}

typedef const tg_node *weights_maker(maker *m, tg_dtype dtype, tg_shape shape);

const tg_node *any_weights(maker *m, tg_dtype dtype, tg_shape shape)
{
    if (!chance(m, m->is_large ? 30 : 10))
        return new_weights(m, dtype, shape);
    return narrow_leaf(m, constant_of, ONE_OF(m, tg_dtype, TG_I8, TG_U8, TG_F16, TG_BF16), dtype,
                       shape);
}

static const tg_node *quantized_weights(maker *m, tg_dtype dtype, tg_shape shape)
{
    leaf_maker *make = chance(m, 25) ? input_of : constant_of;
    return narrow_leaf(m, make, ONE_OF(m, tg_dtype, TG_I8, TG_U8), dtype, shape);
}

static const tg_node *contracted(maker *m, const tg_node *x, weights_maker *make)
{
    tg_axes order = any_order(m, tg_node_rank(x));
    if (!chance(m, 50) && order.count)
        order = TG_AXES(order.count - 1);
    tg_dot_attrs dot = {};
    tg_shape shape = {};
    for (int i = 0; i < order.count && (i == 0 || chance(m, 35)); i++) {
        bool contracts = i == 0 ? !chance(m, 5) : chance(m, 30);
        tg_ints_push(contracts ? &dot.lhs_contract : &dot.lhs_batch, order.at[i]);
        tg_ints_push(contracts ? &dot.rhs_contract : &dot.rhs_batch, shape.count);
        tg_ints_push(&shape, tg_node_length(x, order.at[i]));
    }
    tg_shape columns = any_shape(m, ONE_OF(m, int, 1, 1, 1, 1, 0, 2));
    shape = tg_ints_join(&shape, &columns);

    tg_axes stored = any_order(m, shape.count);
    shape = tg_ints_pick(&shape, &stored);
    const tg_node *y =
        tg_ir_transpose(m->ir, make(m, dtype_of(x), shape), tg_axes_inverse(&stored));
    tg_dot_attrs swapped = {dot.rhs_contract, dot.lhs_contract, dot.rhs_batch, dot.lhs_batch};
    return chance(m, 25) ? tg_ir_dot(m->ir, y, x, swapped) : tg_ir_dot(m->ir, x, y, dot);
}

const tg_node *add_dot(maker *m, const tg_node *x)
{
    return contracted(m, in_family(m, x, TG_NUMERIC), any_weights);
}

tg_conv_attrs any_conv_attrs(maker *m, const tg_node *x, tg_shape *weights)
{
    tg_dim channels = tg_node_length(x, 1);
    tg_conv_attrs conv = {.groups = 1};
    if (channels > 0 && chance(m, 40))
        conv.groups = channels % 2 || chance(m, 60) ? (int)channels : 2;
    *weights = TG_SHAPE(conv.groups * choose(m, 1,
                                             conv.groups > 2 ? 2
                                             : m->is_large   ? 40
                                                             : 18),
                        tg_expr_div(m->ir, channels, conv.groups));
    for (int axis = 2; axis < tg_node_rank(x); axis++) {
        int64_t taps = ONE_OF(m, int64_t, 1, 2, 3, 3, 3, 4, 5), dilation = 1 + chance(m, 15);
        int64_t lacking =
            (taps - 1) * dilation + 1 - tg_expr_range(m->ir, tg_node_length(x, axis)).min;
        tg_ints_push(weights, taps);
        tg_ints_push(&conv.stride, chance(m, 25) ? choose(m, 2, 3) : 1);
        tg_ints_push(&conv.dilation, dilation);
        tg_ints_push(&conv.before, choose(m, 0, 2));
        tg_ints_push(&conv.after, lacking > 0 ? lacking : choose(m, 0, 2));
    }
    return conv;
}

const tg_node *convolved(maker *m, const tg_node *x, const tg_node *weights, tg_conv_attrs conv)
{
    if (!chance(m, 30) || !tg_dtype_is(dtype_of(x), TG_FLOAT))
        return NODE(m, CONV, &conv, x, weights);
    const tg_node *bias = new_weights(m, dtype_of(x), TG_SHAPE(tg_node_length(weights, 0)));
    return NODE(m, BIASED_CONV, &conv, x, weights, bias);
}

static const tg_node *conv_by(maker *m, const tg_node *x, weights_maker *make)
{
    tg_shape shape;
    tg_conv_attrs conv = any_conv_attrs(m, x, &shape);
    return convolved(m, x, make(m, dtype_of(x), shape), conv);
}

const tg_node *add_conv(maker *m, const tg_node *x)
{
    return conv_by(m, in_family(m, with_rank(m, x, 3, 5), tg_op_dtypes(TG_OP_CONV)), any_weights);
}

/* With bytes on both sides, these run on integers. */
const tg_node *add_quantized_product(maker *m, const tg_node *x)
{
    tg_dtype narrow = ONE_OF(m, tg_dtype, TG_U8, TG_U8, TG_I8, TG_I8, TG_I16);
    tg_dtype dtype = chance(m, 20) ? any_dtype(m, TG_REAL) : ONE_OF(m, tg_dtype, TG_F32, TG_I32);
    bool convolves = chance(m, tg_node_rank(x) > 2 ? 60 : 15);
    x = with_rank(m, x, convolves ? 3 : 1, 4);
    tg_shape shape = shape_of(x);
    if (!m->is_large)
        shape.at[convolves ? 1 : shape.count - 1] = choose(m, 3, 20);
    x = chance(m, 25) ? decoded(m, tg_ir_cast(m->ir, x, narrow), dtype)
                      : narrow_leaf(m, input_of, narrow, dtype, shape);
    if (chance(m, 20))
        x = grow_by(m, view_steps, x);
    return convolves && tg_node_rank(x) > 2 ? conv_by(m, x, quantized_weights)
                                            : contracted(m, x, quantized_weights);
}

/* Scales and shifts by channel, which must stay behind the sum. */
static const tg_node *add_scaled_product(maker *m, const tg_node *x)
{
    x = in_family(m, x, TG_FLOAT);
    x = chance(m, 35) ? add_conv(m, x) : add_dot(m, x);
    for (int64_t count = choose(m, 1, 3); count > 0; count--) {
        TG_PUSH(&m->ir->arena, m->values, x);
        tg_op op = ONE_OF(m, tg_op, TG_OP_MUL, TG_OP_ADD, TG_OP_SUB, TG_OP_DIV);
        const tg_node *other = by_an_axis(m, constant_of, x);
        x = chance(m, 25) ? tg_ir_binary(m->ir, op, other, x) : tg_ir_binary(m->ir, op, x, other);
    }
    return x;
}

const weighted_step sum_steps[] = {
    {add_reduce, 10}, {add_sliding_reduce, 3}, {add_cumulative, 3},        {add_dot, 7},
    {add_conv, 3},    {add_scaled_product, 3}, {add_quantized_product, 3}, {0},
};
