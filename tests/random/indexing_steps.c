/* Ops whose positions come from data: gathers, scatters, updates and sorts. */
#include "maker.h"

/* Evenly spaced, which simplify turns into a slice, or so but for the last. */
static const tg_node *listed_positions(maker *m, tg_shape shape, int axis, int64_t length)
{
    const tg_type *type = tg_ir_type(m->ir, TG_I64, &TG_SHAPE(shape.at[axis]));
    tg_blob *data = make_data(m->ir, type, plain_data(m));
    int64_t start = choose(m, 0, length - 1), stride = choose(m, 0, 4) - 2, last = chance(m, 25);
    for (int64_t i = 0; i < shape.at[axis]; i++) {
        int64_t position = start + i * stride + (i == shape.at[axis] - 1 ? last : 0);
        ((int64_t *)data->bytes)[i] = (position % length + length) % length;
    }
    return tg_ir_broadcast(m->ir, tg_ir_constant(m->ir, type, data), shape, TG_AXES(axis));
}

static const tg_node *wide_indices(maker *m, tg_shape shape, tg_dim length)
{
    tg_ir *ir = m->ir;
    int axis = (int)choose(m, 0, shape.count - 1);
    if (shape.count && chance(m, 15) && tg_expr_at_most(ir, shape.at[axis], length))
        return positions(ir, TG_I64, shape, axis);
    if (shape.count && chance(m, 20) && shape.at[axis] > 0 && length > 0)
        return listed_positions(m, shape, axis, length);

    const tg_node *any = new_broadcast_leaf(m, TG_I64, shape);
    if (shape.count && chance(m, 40))
        any = plus(ir, any, positions(ir, TG_I64, shape, axis));
    const tg_node *rest = tg_ir_binary(ir, TG_OP_REM, any, length_as(ir, any, length));
    return chance(m, 50) ? tg_ir_wrapped(ir, rest, length) : tg_ir_unary(ir, TG_OP_ABS, rest);
}

const tg_node *any_indices(maker *m, tg_shape shape, tg_dim length)
{
    if (!tg_expr_at_most(m->ir, 1, length))
        tg_fail(TG_ERR_SHAPE, "there may be nothing to index");
    const tg_node *indices = wide_indices(m, shape, length);
    bool fits_any_dtype = tg_expr_at_most(m->ir, length, INT8_MAX);
    return fits_any_dtype && chance(m, 30) ? tg_ir_cast(m->ir, indices, any_dtype(m, TG_INTEGER))
                                           : indices;
}

/* How a gather or a scatter reaches into x. */
typedef struct {
    tg_shape shape;
    tg_axes follows;
    const tg_node *in[TG_MAX_RANK + 2];
    int count;
} reach;

static reach any_reach(maker *m, const tg_node *x, int first_index)
{
    reach r = {any_shape(m, (int)choose(m, 0, 1)), .in = {x}, .count = first_index};
    for (int axis = 0, chosen = any_axis(m, x); axis < tg_node_rank(x); axis++) {
        bool is_indexed = axis == chosen || chance(m, 15);
        tg_ints_push(&r.follows, is_indexed ? -1 : r.shape.count);
        if (!is_indexed || !chance(m, 40))
            tg_ints_push(&r.shape, is_indexed ? any_length(m) : tg_node_length(x, axis));
    }
    for (int axis = 0; axis < tg_node_rank(x); axis++)
        if (r.follows.at[axis] < 0)
            r.in[r.count++] = any_indices(m, r.shape, tg_node_length(x, axis));
    return r;
}

static const tg_node *add_gather(maker *m, const tg_node *x)
{
    reach r = any_reach(m, x, 1);
    return tg_ir_node(m->ir, TG_OP_GATHER, &(tg_gather_attrs){r.follows}, r.in, r.count);
}

static const tg_node *add_scatter(maker *m, const tg_node *x)
{
    reach r = any_reach(m, x, 2);
    r.in[1] = new_broadcast_leaf(m, dtype_of(x), r.shape);
    tg_scatter_attrs scatter = {r.follows, (tg_scatter_mode)choose(m, 0, TG_SCATTER_MIN)};
    return tg_ir_node(m->ir, TG_OP_SCATTER, &scatter, r.in, r.count);
}

static const tg_node *add_update_slice(maker *m, const tg_node *x)
{
    tg_ir *ir = m->ir;
    int axis = any_axis(m, x);
    tg_update_slice_attrs slice = {tg_ints_filled(tg_node_rank(x), 0)};
    tg_shape part = shape_of(x);
    part.at[axis] = tg_expr_min(ir, any_length(m), part.at[axis]);
    tg_dim room = tg_expr_sub(ir, tg_node_length(x, axis), part.at[axis]);
    const tg_node *update = chance(m, 30) ? tg_ir_narrow(ir, x, axis, room, part.at[axis])
                                          : new_broadcast_leaf(m, dtype_of(x), part);
    if (!chance(m, 60)) {
        slice.start.at[axis] = tg_expr_div(ir, room, choose(m, 1, 3));
        return NODE(m, UPDATE_SLICE, &slice, x, update);
    }
    slice.moved = TG_AXES(axis);
    const tg_node *offset = wide_indices(m, TG_SCALAR_SHAPE, tg_expr_add(ir, room, 1));
    return NODE(m, UPDATE_SLICE, &slice, x, update, offset);
}

static const tg_node *add_sort(maker *m, const tg_node *x)
{
    x = in_family(m, with_rank(m, x, 1, TG_MAX_RANK), TG_ORDERED);
    int last = tg_node_rank(x) - 1;
    tg_argsort_attrs sort = {tg_node_length(x, last), chance(m, 50)};
    if (chance(m, 50))
        sort.count = tg_expr_min(m->ir, sort.count, any_length(m));
    const tg_node *order = NODE(m, ARGSORT, &sort, x);
    tg_gather_attrs gather = {tg_ints_span(0, last + 1)};
    gather.follows.at[last] = -1;
    return chance(m, 50) ? NODE(m, GATHER, &gather, x, order) : order;
}

/* Data that may be a bad index, offset, divisor or exponent. All of the result is an output, so the
 * run must fail exactly if the interpreter does. */
static const tg_node *add_risk(maker *m, const tg_node *x)
{
    if (m->depth)
        return x;
    x = with_rank(m, x, 1, 1);
    tg_shape shape = TG_SHAPE(choose(m, 1, 9));
    const tg_node *risky = new_input(m, any_dtype(m, TG_INTEGER), shape), *y;
    tg_axes indexed = TG_AXES(-1);
    switch (choose(m, 0, 3)) {
    case 0:
        y = NODE(m, GATHER, &(tg_gather_attrs){indexed}, x, risky);
        break;
    case 1:
        y = NODE(m, SCATTER, &(tg_scatter_attrs){indexed}, x, new_leaf(m, dtype_of(x), shape),
                 tg_ir_wrapped(m->ir, risky, tg_node_length(x, 0)));
        break;
    case 2:
        y = NODE(m, UPDATE_SLICE, (&(tg_update_slice_attrs){TG_INTS(0), TG_AXES(0)}), x,
                 new_leaf(m, dtype_of(x), shape), new_input(m, TG_I64, TG_SCALAR_SHAPE));
        break;
    default:
        y = tg_ir_binary(m->ir, ONE_OF(m, tg_op, TG_OP_DIV, TG_OP_REM, TG_OP_POW),
                         new_leaf(m, dtype_of(risky), shape), risky);
    }
    TG_PUSH(&m->ir->arena, m->outputs, y);
    return y;
}

const weighted_step indexing_steps[] = {
    {add_gather, 10}, {add_scatter, 6}, {add_update_slice, 4}, {add_sort, 2}, {add_risk, 2}, {0},
};
