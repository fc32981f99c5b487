/* First steps that are large enough for what only large graphs get: Winograd's form, packed and
 * narrow weights, stages that share a kernel, sums in parts, and several tasks. */
#include "maker.h"

#include "passes/autodiff/autodiff.h"

static tg_dim rows_up_to(maker *m, int64_t most)
{
    return m->runs->symbols[0] && chance(m, 40) ? m->runs->symbols[0] : choose(m, 1, most);
}

static const tg_node *new_image(maker *m, tg_dtype dtype)
{
    static const int64_t longest[] = {300, 22, 7};
    int spatial = ONE_OF(m, int, 2, 2, 2, 1, 3);
    tg_shape shape = TG_SHAPE(choose(m, 1, 2));
    tg_ints_push(&shape, chance(m, 50) ? choose(m, 3, 40) : 8 * choose(m, 1, 4));
    while (shape.count < 2 + spatial)
        tg_ints_push(&shape, shape.count == 2 ? rows_up_to(m, longest[spatial - 1])
                                              : choose(m, 4, longest[spatial - 1]));
    return new_input(m, dtype, shape);
}

static tg_dtype any_float(maker *m)
{
    return chance(m, 20) ? any_dtype(m, TG_FLOAT) : TG_F32;
}

/* With stride 1, and padded to keep the size. */
static const tg_node *same_conv(maker *m, const tg_node *x, tg_dim outputs, int64_t taps,
                                int groups)
{
    int spatial = tg_node_rank(x) - 2;
    tg_ints ones = tg_ints_filled(spatial, 1), kernel = tg_ints_filled(spatial, taps);
    tg_conv_attrs conv = {ones, ones, tg_ints_filled(spatial, taps / 2),
                          tg_ints_filled(spatial, (taps - 1) / 2), groups};
    tg_shape shape = tg_ints_join(&TG_SHAPE(outputs, tg_node_length(x, 1) / groups), &kernel);
    return convolved(m, x, new_weights(m, dtype_of(x), shape), conv);
}

static const tg_node *add_any_conv(maker *m, const tg_node *x)
{
    (void)x;
    const tg_node *image = new_image(m, any_float(m));
    return chance(m, 30) ? add_quantized_product(m, image) : add_conv(m, image);
}

static const tg_node *add_residual_conv(maker *m, const tg_node *x)
{
    x = new_image(m, TG_F32);
    const tg_node *y = same_conv(m, x, tg_node_length(x, 1), ONE_OF(m, int64_t, 3, 3, 2, 4, 5), 1);
    return chance(m, 50) ? add_activation(m, plus(m->ir, x, y)) : y;
}

static data_source mostly_uneven_data(maker *m)
{
    data_source source = any_data(m);
    if (chance(m, 75))
        source.kind = ONE_OF(m, data_kind, DATA_OUTLIERS, DATA_HOLES, DATA_COUNTS);
    return source;
}

/* Any kind of data and weights in a shape that takes Winograd's form, and often the gradient of the
 * weights, for which it has enough positions. */
static const tg_node *add_guarded_conv(maker *m, const tg_node *x)
{
    bool is_line = chance(m, 25);
    tg_shape shape = TG_SHAPE(choose(m, 1, 3));
    tg_ints_push(&shape, choose(m, 12, 24));
    tg_ints_push(&shape, is_line ? choose(m, 200, 600) : rows_up_to(m, 16));
    if (!is_line)
        tg_ints_push(&shape, choose(m, 20, 40));
    data_source data = mostly_uneven_data(m);
    x = input_of(m, TG_F32, shape, data);

    int spatial = shape.count - 2;
    int64_t taps = is_line ? choose(m, 4, 9) : ONE_OF(m, int64_t, 3, 3, 3, 2, 5);
    tg_ints ones = tg_ints_filled(spatial, 1), kernel = tg_ints_filled(spatial, taps);
    tg_conv_attrs conv = {ones, ones, tg_ints_filled(spatial, choose(m, 0, taps - 1)), .groups = 1};
    conv.after = tg_ints_filled(spatial, choose(m, 0, taps));
    shape = tg_ints_join(&TG_SHAPE(choose(m, 16, 32), shape.at[1]), &kernel);
    if (data.kind == DATA_COUNTS && chance(m, 60))
        return convolved(m, x, constant_of(m, TG_F32, shape, data), conv);
    if (chance(m, 60))
        return convolved(m, x, new_weights(m, TG_F32, shape), conv);
    const tg_node *weights = new_input(m, TG_F32, shape), *y = convolved(m, x, weights, conv);
    const tg_node *cotangent = input_of(m, TG_F32, shape_of(y), mostly_uneven_data(m));
    return tg_pull_back(m->ir, (tg_nodes){&y, 1}, &cotangent, (tg_nodes){&weights, 1},
                        (bool[]){true})[0];
}

static const tg_node *add_inverted_block(maker *m, const tg_node *x)
{
    x = new_image(m, any_float(m));
    int wide = (int)choose(m, 8, 48);
    x = add_activation(m, same_conv(m, x, wide, 1, 1));
    x = chance(m, 50) ? same_conv(m, x, wide, 3, wide) : grow_by(m, image_steps, x);
    return chance(m, 50) ? same_conv(m, x, choose(m, 1, 24), 1, 1) : x;
}

static const tg_node *add_product(maker *m, const tg_node *x)
{
    tg_shape shape = TG_SHAPE(rows_up_to(m, 100));
    tg_ints_push(&shape, chance(m, 15) ? choose(m, 1000, 3000) : choose(m, 16, 300));
    x = new_input(m, any_dtype(m, TG_NUMERIC), shape);
    return chance(m, 50) ? grow_by(m, sum_steps, x) : add_dot(m, x);
}

/* As when a decoder makes its next token. */
static const tg_node *add_few_rows(maker *m, const tg_node *x)
{
    tg_shape shape = TG_SHAPE(choose(m, 1, 8));
    tg_ints_push(&shape, choose(m, 200, 700));
    x = new_input(m, any_float(m), shape);
    shape = TG_SHAPE(shape.at[1], choose(m, 100, 700));
    tg_dot_attrs dot = {TG_AXES(1), TG_AXES(0)};
    return tg_ir_dot(m->ir, x, any_weights(m, dtype_of(x), shape), dot);
}

static const tg_node *add_long_rows(maker *m, const tg_node *x)
{
    tg_shape shape = TG_SHAPE(choose(m, 1, 3));
    tg_ints_push(&shape, choose(m, 20000, 170000));
    if (chance(m, 40))
        shape = TG_SHAPE(shape.at[1] / 300, 300 * shape.at[0]);
    x = new_input(m, any_dtype(m, TG_ANY), shape);
    return grow_by(m, ONE_OF(m, const weighted_step *, sum_steps, indexing_steps, layer_steps), x);
}

static const tg_node *add_long_attention(maker *m, const tg_node *x)
{
    (void)x;
    tg_shape shape = TG_SHAPE(1, choose(m, 1, 4));
    tg_ints_push(&shape, rows_up_to(m, 130));
    tg_ints_push(&shape, ONE_OF(m, int64_t, 8, 16, 20, 32, 64));
    return add_attention(m, input_of(m, any_float(m), shape, plain_data(m)));
}

const weighted_step large_steps[] = {
    {add_product, 6},        {add_any_conv, 4},      {add_residual_conv, 3},
    {add_inverted_block, 2}, {add_long_rows, 4},     {add_long_attention, 2},
    {add_few_rows, 2},       {add_guarded_conv, 12}, {0},
};
