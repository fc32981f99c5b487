#include "random_graph.h"

#include "graphs.h"
#include "ir/build.h"

enum { LARGEST_TENSOR = 60000 };

typedef struct {
    tg_ir *ir;
    tg_dtype dtype;
    tg_dim symbol; /* 0 in a graph of known lengths */
    tg_nodes params, values;
} maker;

static bool chance(int percent)
{
    return random_int(0, 99) < percent;
}

static int any_axis(const tg_node *x)
{
    return (int)random_int(0, tg_node_rank(x) - 1);
}

static tg_dim any_length(const maker *m)
{
    static const int64_t lengths[] = {1, 1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 17, 24, 33, 64, 100};
    if (m->symbol && chance(25))
        return m->symbol;
    return chance(1) ? 0 : lengths[random_int(0, TG_COUNT_OF(lengths) - 1)];
}

static tg_axes any_order(int rank)
{
    tg_axes order = tg_ints_span(0, rank);
    for (int i = rank - 1; i > 0; i--) {
        int64_t other = random_int(0, i), moved = order.at[i];
        order.at[i] = order.at[other];
        order.at[other] = moved;
    }
    return order;
}

static bool is_too_large(const maker *m, const tg_shape *shape)
{
    return shape->count > 6 ||
           tg_expr_range(m->ir, tg_expr_product(m->ir, shape)).max > LARGEST_TENSOR;
}

static const tg_node *new_leaf(maker *m, tg_dtype dtype, tg_shape shape)
{
    const tg_type *type = tg_ir_type(m->ir, dtype, &shape);
    if (chance(30) && tg_type_bytes(m->ir, type) > 0)
        return tg_ir_constant(m->ir, type, random_tensor(m->ir, type, false));
    const tg_node *param = tg_ir_param(m->ir, m->params.count, type);
    TG_PUSH(&m->ir->arena, m->params, param);
    return param;
}

static const tg_node *new_broadcast_leaf(maker *m, tg_dtype dtype, const tg_shape *shape)
{
    tg_axes axes = {0};
    for (int axis = 0; axis < shape->count; axis++)
        if (chance(60))
            tg_ints_push(&axes, axis);
    return tg_ir_broadcast(m->ir, new_leaf(m, dtype, tg_ints_pick(shape, &axes)), *shape, axes);
}

static const tg_node *partner_for(maker *m, const tg_node *x)
{
    TG_EACH (value, m->values)
        if ((*value)->type == x->type && chance(50))
            return *value;
    return new_broadcast_leaf(m, m->dtype, &x->type->shape);
}

static const tg_node *tamed(const maker *m, const tg_node *x, double factor)
{
    if (!tg_dtype_is(m->dtype, TG_FLOAT))
        return x;
    return tg_ir_binary(m->ir, TG_OP_MUL, x, tg_ir_filled(m->ir, x->type, factor));
}

static const tg_node *add_elementwise(maker *m, const tg_node *x)
{
    static const tg_op ops[] = {TG_OP_ADD, TG_OP_SUB, TG_OP_MUL, TG_OP_MAXIMUM};
    if (chance(25))
        return tg_ir_unary(m->ir, tg_dtype_is(m->dtype, TG_FLOAT) ? TG_OP_TANH : TG_OP_NOT, x);
    if (chance(15))
        return tg_ir_select(m->ir, new_broadcast_leaf(m, TG_BOOL, &x->type->shape), x,
                            partner_for(m, x));
    tg_op op = ops[random_int(0, TG_COUNT_OF(ops) - 1)];
    return tamed(m, tg_ir_binary(m->ir, op, x, partner_for(m, x)), op == TG_OP_MUL ? 0.25 : 1);
}

static const tg_node *add_triangle(maker *m, const tg_node *x)
{
    const tg_type *positions = tg_ir_type(m->ir, TG_I64, &x->type->shape);
    const tg_node *below = tg_ir_binary(m->ir, TG_OP_LE, tg_ir_iota(m->ir, positions, any_axis(x)),
                                        tg_ir_iota(m->ir, positions, any_axis(x)));
    return tg_ir_select(m->ir, below, x, partner_for(m, x));
}

static const tg_node *add_transpose(maker *m, const tg_node *x)
{
    return tg_ir_transpose(m->ir, x, any_order(tg_node_rank(x)));
}

static const tg_node *add_reshape(maker *m, const tg_node *x)
{
    tg_shape shape = {0};
    TG_EACH (length, x->type->shape) {
        int64_t factor = random_int(1, 4);
        if (shape.count && chance(35)) {
            shape.at[shape.count - 1] = tg_expr_mul(m->ir, shape.at[shape.count - 1], *length);
        } else if (tg_is_number(*length) && *length % factor == 0 && chance(50)) {
            tg_ints_push(&shape, *length / factor);
            tg_ints_push(&shape, factor);
        } else {
            tg_ints_push(&shape, *length);
        }
    }
    tg_axes order = chance(20) ? any_order(shape.count) : tg_ints_span(0, shape.count);
    return tg_ir_reshape(m->ir, x, tg_ints_pick(&shape, &order));
}

static const tg_node *add_slice(maker *m, const tg_node *x)
{
    int rank = tg_node_rank(x), axis = any_axis(x);
    tg_slice_attrs slice = {x->type->shape, tg_ints_filled(rank, 0), tg_ints_filled(rank, 1)};
    tg_dim length = slice.shape.at[axis];
    int64_t least = tg_expr_range(m->ir, length).min, step = random_int(1, 5);
    int64_t skipped = random_int(0, least / 2);
    slice.shape.at[axis] = tg_expr_ceil_div(m->ir, tg_expr_sub(m->ir, length, skipped), step);
    bool backward = least > 0 && chance(30);
    slice.start.at[axis] = backward ? tg_expr_sub(m->ir, length, skipped + 1) : skipped;
    slice.step.at[axis] = backward ? -step : step;
    return tg_ir_slice(m->ir, x, slice);
}

static const tg_node *add_pad(maker *m, const tg_node *x)
{
    tg_ints before = tg_ints_filled(tg_node_rank(x), 0), after = before;
    before.at[any_axis(x)] = random_int(0, 9);
    after.at[any_axis(x)] = random_int(0, 3);
    return tg_ir_pad(m->ir, x, tg_ir_scalar(m->ir, m->dtype, (double)random_int(0, 1)), before,
                     after);
}

static const tg_node *add_concat(maker *m, const tg_node *x)
{
    const tg_node *parts[20];
    int count = chance(5) ? 20 : (int)random_int(2, 4), axis = any_axis(x);
    for (int i = 0; i < count; i++) {
        tg_shape shape = x->type->shape;
        shape.at[axis] = any_length(m);
        parts[i] = chance(70) || is_too_large(m, &shape) ? partner_for(m, x)
                                                         : new_leaf(m, m->dtype, shape);
    }
    parts[random_int(0, count - 1)] = x;
    return tg_ir_concat(m->ir, parts, count, axis);
}

static const tg_node *add_gather(maker *m, const tg_node *x)
{
    int axis = any_axis(x);
    tg_shape shape = x->type->shape;
    tg_dim length = shape.at[axis];
    shape.at[axis] = any_length(m);
    if (tg_expr_range(m->ir, length).min < 1 || is_too_large(m, &shape))
        return x;
    const tg_node *index = tg_ir_unary(m->ir, TG_OP_ABS, new_broadcast_leaf(m, TG_I64, &shape));
    if (chance(50))
        index =
            tg_ir_binary(m->ir, TG_OP_ADD, chance(50) ? index : tg_ir_filled(m->ir, index->type, 1),
                         tg_ir_iota(m->ir, index->type, axis));
    index = tg_ir_binary(m->ir, TG_OP_REM, index,
                         tg_ir_broadcast(m->ir, tg_ir_size(m->ir, length), shape, TG_NO_INTS));
    tg_gather_attrs gather = {tg_ints_span(0, shape.count)};
    gather.follows.at[axis] = -1;
    return tg_ir_node(m->ir, TG_OP_GATHER, &gather, (const tg_node *[]){x, index}, 2);
}

static const tg_node *reduced(maker *m, const tg_node *x, tg_axes axes)
{
    tg_shape lengths = tg_ints_pick(&x->type->shape, &axes);
    tg_range count = tg_expr_range(m->ir, tg_expr_product(m->ir, &lengths));
    if (count.min > 0 && chance(40))
        return tg_ir_reduce(m->ir, chance(50) ? TG_OP_MAXIMUM : TG_OP_MINIMUM, x, axes);
    return tamed(m, tg_ir_reduce(m->ir, TG_OP_ADD, x, axes), 1 / (double)(count.max + 1));
}

static const tg_node *add_reduce(maker *m, const tg_node *x)
{
    tg_axes axes = {0};
    for (int axis = 0, chosen = any_axis(x); axis < tg_node_rank(x); axis++)
        if (axis == chosen || chance(20))
            tg_ints_push(&axes, axis);
    const tg_node *y = reduced(m, x, axes);
    if (chance(40))
        return y;
    y = tg_ir_broadcast(m->ir, y, x->type->shape, tg_axes_other(&axes, tg_node_rank(x)));
    return tg_ir_binary(m->ir, TG_OP_SUB, x, y);
}

static const tg_node *add_pool(maker *m, const tg_node *x)
{
    int axis = any_axis(x);
    int64_t size = random_int(2, 6), dilation = random_int(1, 2);
    if (tg_expr_range(m->ir, tg_node_length(x, axis)).min <= (size - 1) * dilation)
        return x;
    tg_window_attrs window = {TG_AXES(axis), TG_INTS(size), TG_INTS(random_int(1, 3)),
                              TG_INTS(dilation)};
    return reduced(m, tg_ir_window(m->ir, x, window), TG_AXES(tg_node_rank(x)));
}

static const tg_node *add_dot(maker *m, const tg_node *x)
{
    tg_axes order = any_order(tg_node_rank(x));
    tg_dot_attrs dot = {0};
    tg_shape shape = {0};
    for (int i = 0; i < order.count && (i == 0 || chance(35)); i++) {
        bool contracts = i == 0 || chance(30);
        tg_ints_push(contracts ? &dot.lhs_contract : &dot.lhs_batch, order.at[i]);
        tg_ints_push(contracts ? &dot.rhs_contract : &dot.rhs_batch, shape.count);
        tg_ints_push(&shape, tg_node_length(x, order.at[i]));
    }
    for (int64_t free = random_int(0, 7) / 3 + chance(50); free > 0; free--)
        tg_ints_push(&shape, any_length(m));
    if (is_too_large(m, &shape))
        return x;
    tg_axes stored = any_order(shape.count);
    const tg_node *y = tg_ir_transpose(m->ir, new_leaf(m, m->dtype, tg_ints_pick(&shape, &stored)),
                                       tg_axes_inverse(&stored));
    tg_dot_attrs swapped = {dot.rhs_contract, dot.lhs_contract, dot.rhs_batch, dot.lhs_batch};
    tg_shape depth = tg_ints_pick(&shape, &dot.rhs_contract);
    return tamed(m, chance(70) ? tg_ir_dot(m->ir, x, y, dot) : tg_ir_dot(m->ir, y, x, swapped),
                 0.5 / (double)(tg_expr_range(m->ir, tg_expr_product(m->ir, &depth)).max + 1));
}

static const tg_node *add_conv(maker *m, const tg_node *x)
{
    int rank = tg_node_rank(x);
    if (rank < 3 || rank > 5 || tg_node_length(x, 1) < 1 || !tg_dtype_is(m->dtype, TG_FLOAT))
        return x;
    int64_t channels = tg_node_length(x, 1);
    tg_conv_attrs conv = {.groups = (int)(chance(30)                        ? channels
                                          : chance(30) && channels % 2 == 0 ? 2
                                                                            : 1)};
    tg_shape shape =
        TG_SHAPE(conv.groups * random_int(1, conv.groups > 2 ? 2 : 20), channels / conv.groups);
    for (int axis = 2; axis < rank; axis++) {
        int64_t taps = random_int(1, 3), dilation = random_int(1, 4) / 4 + 1;
        int64_t lacking =
            (taps - 1) * dilation + 1 - tg_expr_range(m->ir, tg_node_length(x, axis)).min;
        tg_ints_push(&shape, taps);
        tg_ints_push(&conv.stride, random_int(1, 3) / 3 + 1);
        tg_ints_push(&conv.dilation, dilation);
        tg_ints_push(&conv.before, random_int(0, 1));
        tg_ints_push(&conv.after, lacking > 0 ? lacking : random_int(0, 1));
    }
    const tg_node *in[] = {x, new_leaf(m, m->dtype, shape)};
    return tamed(m, tg_ir_node(m->ir, TG_OP_CONV, &conv, in, 2), 0.1 / (double)shape.at[1]);
}

static void grow(maker *m)
{
    static const tg_node *(*const steps[])(maker *, const tg_node *) = {
        add_elementwise, add_elementwise, add_elementwise, add_triangle, add_transpose, add_reshape,
        add_slice,       add_pad,         add_concat,      add_gather,   add_reduce,    add_reduce,
        add_pool,        add_dot,         add_dot,         add_conv,     add_conv};
    int last = m->values.count - 1;
    const tg_node *x = m->values.at[chance(80) ? last : random_int(0, last)];
    const tg_node *y = tg_node_rank(x) ? steps[random_int(0, TG_COUNT_OF(steps) - 1)](m, x)
                                       : add_elementwise(m, x);
    if (!is_too_large(m, &y->type->shape))
        TG_PUSH(&m->ir->arena, m->values, y);
}

static tg_names numbered(tg_ir *ir, const char *stem, int count)
{
    tg_names names = {0};
    for (int i = 0; i < count; i++)
        TG_PUSH(&ir->arena, names, tg_format(&ir->arena, "%s%d", stem, i));
    return names;
}

tg_module random_module(tg_ir *ir)
{
    static const tg_dtype dtypes[] = {TG_F32, TG_F32, TG_F32, TG_F32,
                                      TG_F64, TG_I32, TG_U8,  TG_I64};
    maker m = {ir, dtypes[random_int(0, TG_COUNT_OF(dtypes) - 1)]};
    if (chance(35))
        m.symbol = tg_expr_symbol(ir, "n", (tg_range){1, RANDOM_SYMBOL_MAX});

    tg_shape shape = {0};
    for (int64_t rank = random_int(1, 4); rank > 0; rank--) {
        tg_ints_push(&shape, any_length(&m));
        shape.count -= is_too_large(&m, &shape);
    }
    const tg_node *first = new_leaf(&m, m.dtype, shape);
    TG_PUSH(&ir->arena, m.values, first);
    for (int64_t steps = random_int(1, 10); steps > 0; steps--)
        grow(&m);

    tg_nodes results = {0};
    TG_PUSH(&ir->arena, results, m.values.at[m.values.count - 1]);
    while (chance(25))
        TG_PUSH(&ir->arena, results, m.values.at[random_int(0, m.values.count - 1)]);
    return tg_module_of(ir, tg_ir_region(ir, m.params, results), numbered(ir, "x", m.params.count),
                        numbered(ir, "y", results.count));
}
