/* Views, alone and in chains that simplify and the index arithmetic must merge. */
#include "maker.h"

static const tg_node *add_transpose(maker *m, const tg_node *x)
{
    return tg_ir_transpose(m->ir, x, any_order(m, tg_node_rank(x)));
}

static const tg_node *add_reshape(maker *m, const tg_node *x)
{
    enum { MOST_AXES = 6 };
    tg_shape shape = {};
    TG_EACH (length, x->type->shape) {
        int64_t factor = choose(m, 1, 4);
        if (shape.count && chance(m, 35)) {
            shape.at[shape.count - 1] = tg_expr_mul(m->ir, shape.at[shape.count - 1], *length);
        } else if (shape.count < MOST_AXES && (*length < 0 || *length % factor == 0) &&
                   chance(m, 50)) {
            tg_ints_push(&shape, tg_expr_div(m->ir, *length, factor));
            tg_ints_push(&shape, factor);
        } else {
            tg_ints_push(&shape, *length);
        }
    }
    tg_axes order = chance(m, 25) ? any_order(m, shape.count) : tg_ints_span(0, shape.count);
    return tg_ir_reshape(m->ir, x, tg_ints_pick(&shape, &order));
}

static const tg_node *add_slice(maker *m, const tg_node *x)
{
    tg_ir *ir = m->ir;
    int rank = tg_node_rank(x);
    tg_slice_attrs slice = {shape_of(x), tg_ints_filled(rank, 0), tg_ints_filled(rank, 1)};
    for (int64_t cuts = choose(m, 1, 2); cuts > 0; cuts--) {
        int axis = any_axis(m, x);
        tg_dim length = tg_node_length(x, axis);
        int64_t stride = ONE_OF(m, int64_t, 1, 1, 1, 2, 2, 3, 5);
        tg_dim skipped = chance(m, 20) ? tg_expr_div(ir, length, 2) : choose(m, 0, 2);
        tg_dim rest = tg_expr_sub(ir, tg_expr_sub(ir, length, skipped), chance(m, 30));
        bool backward = chance(m, 30);
        slice.shape.at[axis] = tg_expr_ceil_div(ir, rest, stride);
        slice.start.at[axis] =
            backward ? tg_expr_sub(ir, length, tg_expr_add(ir, skipped, 1)) : skipped;
        slice.step.at[axis] = backward ? -stride : stride;
    }
    return tg_ir_slice(ir, x, slice);
}

/* A kernel must not write these over x. */
static const tg_node *add_own_mirror(maker *m, const tg_node *x)
{
    x = in_family(m, x, TG_NUMERIC);
    int rank = tg_node_rank(x), axis = any_axis(m, x);
    tg_slice_attrs flip = {shape_of(x), tg_ints_filled(rank, 0), tg_ints_filled(rank, 1)};
    flip.start.at[axis] = tg_expr_sub(m->ir, tg_node_length(x, axis), 1);
    flip.step.at[axis] = -1;
    const tg_node *moved = chance(m, 50) ? tg_ir_reshape(m->ir, add_transpose(m, x), shape_of(x))
                                         : tg_ir_slice(m->ir, x, flip);
    return plus(m->ir, x, moved);
}

static const tg_node *add_pad(maker *m, const tg_node *x)
{
    tg_ints before = tg_ints_filled(tg_node_rank(x), 0), after = before;
    for (int64_t sides = choose(m, 1, 3); sides > 0; sides--) {
        tg_ints *side = chance(m, 50) ? &after : &before;
        int axis = any_axis(m, x);
        side->at[axis] = chance(m, 20) ? any_length(m) : choose(m, 1, 3);
    }
    const tg_node *value = chance(m, 20) ? new_leaf(m, dtype_of(x), TG_SCALAR_SHAPE)
                                         : tg_ir_scalar(m->ir, dtype_of(x), chance(m, 30));
    return tg_ir_pad(m->ir, x, value, before, after);
}

static const tg_node *add_concat(maker *m, const tg_node *x)
{
    enum { MANY = 18 };
    const tg_node *parts[MANY];
    int count = chance(m, 2) ? MANY : (int)choose(m, 2, 3), axis = any_axis(m, x);
    for (int i = 0; i < count; i++) {
        tg_shape shape = shape_of(x);
        shape.at[axis] = any_length(m);
        parts[i] = chance(m, 40) ? new_leaf(m, dtype_of(x), shape) : partner_for(m, x);
    }
    parts[choose(m, 0, count - 1)] = x;
    return tg_ir_concat(m->ir, parts, count, axis);
}

static const tg_node *add_broadcast(maker *m, const tg_node *x)
{
    tg_shape shape = shape_of(x);
    TG_EACH (length, shape)
        if (*length == 1 && chance(m, 50))
            *length = any_length(m);
    tg_ints_push(&shape, any_length(m));
    tg_axes order = any_order(m, shape.count), landings = tg_axes_inverse(&order);
    landings.count--;
    return tg_ir_broadcast(m->ir, x, tg_ints_pick(&shape, &order), landings);
}

static const tg_node *add_window(maker *m, const tg_node *x)
{
    tg_window_attrs window = {TG_AXES(any_axis(m, x))};
    tg_ints_push(&window.size, chance(m, 10) ? any_length(m) : choose(m, 1, 3));
    tg_ints_push(&window.stride, choose(m, 1, 3));
    tg_ints_push(&window.dilation, choose(m, 1, 2));
    return tg_ir_window(m->ir, x, window);
}

/* Spells one length as the number, or the symbol, that it equals in the first run. */
static const tg_node *add_refine(maker *m, const tg_node *x)
{
    tg_shape shape = shape_of(x);
    tg_dim *length = &shape.at[any_axis(m, x)];
    *length = tg_is_number(*length) && m->runs->symbols[0] && *length == m->runs->values[0]
                  ? m->runs->symbols[0]
                  : tg_expr_evaluate(m->ir, *length, value_in_run, m->runs);
    return NODE(m, REFINE, &(tg_reshape_attrs){shape}, x);
}

/* Most rules merge two views of one kind. */
static const tg_node *add_pair(maker *m, const tg_node *x)
{
    step *make = ONE_OF(m, step *, add_slice, add_slice, add_pad, add_transpose, add_reshape,
                        add_broadcast, add_concat);
    x = make(m, x);
    return chance(m, 25) ? add_slice(m, x) : make(m, x);
}

static const tg_node *add_chain(maker *m, const tg_node *x)
{
    for (int64_t count = choose(m, 2, 4); count > 0; count--)
        x = grow_by(m, view_steps + 1, x);
    return x;
}

const weighted_step view_steps[] = {
    {add_chain, 8},  {add_pair, 8},       {add_transpose, 5}, {add_reshape, 5},
    {add_slice, 6},  {add_pad, 4},        {add_concat, 3},    {add_broadcast, 3},
    {add_window, 2}, {add_own_mirror, 2}, {add_refine, 1},    {0},
};
