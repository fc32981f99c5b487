/* The module ops that are not about images. */
#include "maker.h"

const tg_node *add_activation(maker *m, const tg_node *x)
{
    tg_op op = ONE_OF(m, tg_op, TG_OP_RELU, TG_OP_LEAKY_RELU, TG_OP_ELU, TG_OP_SIGMOID, TG_OP_SILU,
                      TG_OP_GELU, TG_OP_GELU_TANH, TG_OP_SOFTPLUS, TG_OP_DETACH, TG_OP_AT_LEAST,
                      TG_OP_AT_MOST);
    x = in_family(m, x, tg_op_dtypes(op));
    if (tg_op_input_count(op) == 2)
        return tg_ir_binary(m->ir, op, x, partner_for(m, x));
    tg_negative_side_attrs side = {ONE_OF(m, double, 0.1, 1, 0, -2)};
    return tg_ir_node(m->ir, op, &side, &x, 1);
}

static const tg_node *add_softmax(maker *m, const tg_node *x)
{
    x = in_family(m, x, TG_FLOAT);
    tg_op op = chance(m, 30) ? TG_OP_LOG_SOFTMAX : TG_OP_SOFTMAX;
    return tg_ir_node(m->ir, op, &(tg_softmax_attrs){any_axis(m, x)}, &x, 1);
}

static const tg_node *add_row_norm(maker *m, const tg_node *x)
{
    x = in_family(m, x, TG_FLOAT);
    tg_op op = chance(m, 40) ? TG_OP_RMS_NORM : TG_OP_LAYER_NORM;
    tg_norm_attrs norm = {any_axis(m, x), 1e-5};
    const tg_node *in[] = {x, partner_for(m, x), partner_for(m, x)};
    return tg_ir_node(m->ir, op, &norm, in, (int)choose(m, 1, 3));
}

static const tg_node *add_channel_norm(maker *m, const tg_node *x)
{
    x = in_family(m, with_rank(m, x, 2, 5), TG_FLOAT);
    const tg_node *in[5] = {x};
    for (int i = 1; i < TG_COUNT_OF(in); i++)
        in[i] = new_weights(m, dtype_of(x), TG_SHAPE(tg_node_length(x, 1)));
    if (chance(m, 50)) {
        tg_group_norm_attrs norm = {(int)choose(m, 1, 3), 1e-5};
        return tg_ir_node(m->ir, TG_OP_GROUP_NORM, &norm, in, (int)choose(m, 1, 3));
    }
    in[2] = tg_ir_unary(m->ir, TG_OP_ABS, in[2]);
    return tg_ir_node(m->ir, TG_OP_BATCH_NORM, &(tg_batch_norm_attrs){1e-3}, in,
                      (int)choose(m, 3, 5));
}

static const tg_node *add_linear(maker *m, const tg_node *x)
{
    x = in_family(m, with_rank(m, x, 1, 4), TG_FLOAT);
    tg_dim features = any_length(m);
    const tg_node *in[] = {
        x, new_weights(m, dtype_of(x), TG_SHAPE(tg_node_length(x, tg_node_rank(x) - 1), features)),
        new_weights(m, dtype_of(x), TG_SHAPE(features))};
    return tg_ir_node(m->ir, TG_OP_LINEAR, NULL, in, (int)choose(m, 2, 3));
}

static const tg_node *add_embedding(maker *m, const tg_node *x)
{
    x = in_family(m, with_rank(m, x, 2, 2), TG_FLOAT);
    tg_shape shape = any_shape(m, (int)choose(m, 0, 2));
    return NODE(m, EMBEDDING, NULL, x, any_indices(m, shape, tg_node_length(x, 0)));
}

const tg_node *add_attention(maker *m, const tg_node *x)
{
    x = in_family(m, with_rank(m, x, 4, 4), TG_FLOAT);
    const tg_dim *q = x->type->shape.at;
    tg_dim shared = chance(m, 30) ? 1 : q[1], keys = chance(m, 60) ? any_length(m) : q[2];
    tg_dim width = chance(m, 40) ? any_length(m) : q[3];
    const tg_node *in[5] = {x, new_leaf(m, dtype_of(x), TG_SHAPE(q[0], shared, keys, q[3])),
                            new_leaf(m, dtype_of(x), TG_SHAPE(q[0], shared, keys, width))};
    int count = 3;
    if (chance(m, 25))
        in[count++] = new_broadcast_leaf(m, TG_BOOL, TG_SHAPE(q[0], q[1], q[2], keys));
    if (chance(m, 25))
        in[count++] = new_broadcast_leaf(m, dtype_of(x), TG_SHAPE(q[0], q[1], q[2], keys));
    tg_attention_attrs attention = {ONE_OF(m, double, 0, 0.125, -0.3)};
    attention.softcap = chance(m, 10) ? 5 : 0;
    attention.causal = (tg_causal)choose(m, 0, TG_CAUSAL_BOTTOM_RIGHT);
    attention.undefined = (tg_undefined_rows)choose(m, 0, TG_UNDEFINED_ZERO);
    return tg_ir_node(m->ir, TG_OP_ATTENTION, &attention, in, count);
}

static const tg_node *add_threefry(maker *m, const tg_node *x)
{
    x = in_family(m, x, TG_UNSIGNED);
    tg_threefry_attrs threefry = {chance(m, 50)};
    return NODE(m, THREEFRY, &threefry, new_leaf(m, TG_U64, TG_SCALAR_SHAPE), x);
}

static const tg_node *add_ctc_loss(maker *m, const tg_node *x)
{
    tg_ir *ir = m->ir;
    x = in_family(m, with_rank(m, x, 3, 3), TG_FLOAT);
    const tg_dim *at = x->type->shape.at;
    tg_dim labels = choose(m, 1, 3), blank = tg_expr_sub(ir, at[2], 1);
    if (!tg_is_number(blank))
        return x;
    const tg_node *in[] = {x, any_indices(m, TG_SHAPE(at[1], labels), blank),
                           any_indices(m, TG_SHAPE(at[1]), tg_expr_add(ir, at[0], 1)),
                           any_indices(m, TG_SHAPE(at[1]), labels + 1)};
    return tg_ir_node(ir, TG_OP_CTC_LOSS, &(tg_ctc_attrs){(int)blank, chance(m, 50)}, in, 4);
}

const weighted_step layer_steps[] = {
    {add_activation, 30}, {add_softmax, 10},
    {add_row_norm, 8},    {add_channel_norm, 8},
    {add_linear, 5},      {add_embedding, 4},
    {add_attention, 7},   {add_threefry, 1},
    {add_ctc_loss, 1},    {0},
};
