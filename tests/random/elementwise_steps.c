/* Elementwise ops, and what simplify's identities on them should and should not match. */
#include "maker.h"

#include "ir/element.h"

#include <math.h>

/* The sign and payload of a NaN are unspecified, and a signalling one is no ordinary input. */
static const tg_node *without_nans(tg_ir *ir, const tg_node *x)
{
    if (!tg_dtype_is(dtype_of(x), TG_FLOAT))
        return x;
    return tg_ir_select(ir, equal(ir, x, x), x, number(ir, x, 1));
}

static const tg_node *add_bitcast(maker *m, const tg_node *x)
{
    x = without_nans(m->ir, in_family(m, x, TG_REAL));
    tg_dtype to = (tg_dtype)choose(m, 0, TG_DTYPE_COUNT - 1);
    while (!tg_dtype_is(to, TG_REAL) || tg_dtype_size(to) != tg_dtype_size(dtype_of(x)))
        to = (tg_dtype)((to + 1) % TG_DTYPE_COUNT);
    return without_nans(m->ir, NODE(m, BITCAST, &(tg_cast_attrs){to}, x));
}

static const tg_node *add_casts(maker *m, const tg_node *x)
{
    for (int64_t count = choose(m, 1, 3); count > 0; count--)
        x = tg_ir_cast(m->ir, x, (tg_dtype)choose(m, 0, TG_DTYPE_COUNT - 1));
    return x;
}

static const tg_node *add_select(maker *m, const tg_node *x)
{
    const tg_node *condition = new_broadcast_leaf(m, TG_BOOL, shape_of(x));
    bool falls_back = tg_dtype_is(dtype_of(x), TG_FLOAT) && chance(m, 30);
    return (falls_back ? tg_ir_fallback : tg_ir_select)(m->ir, condition, x, partner_for(m, x));
}

/* With a second operand that cannot make a range error. */
static const tg_node *combined(maker *m, tg_op op, const tg_node *a, const tg_node *b)
{
    tg_ir *ir = m->ir;
    if (tg_dtype_is(dtype_of(a), TG_INTEGER) && (op == TG_OP_DIV || op == TG_OP_REM))
        b = tg_ir_select(ir, equal(ir, b, number(ir, b, 0)), number(ir, b, 3), b);
    if (tg_dtype_is(dtype_of(a), TG_INTEGER) && op == TG_OP_POW)
        b = maximum(ir, b, number(ir, b, 0));
    const tg_node *y = tg_ir_binary(ir, op, a, b);
    return dtype_of(y) == TG_BOOL && chance(m, 60) ? tg_ir_select(ir, y, a, partner_for(m, a)) : y;
}

static bool needs_no_attributes(tg_op op)
{
    return tg_op_is(op, TG_ELEMENTWISE) && op != TG_OP_CAST && op != TG_OP_BITCAST &&
           op != TG_OP_SELECT && op != TG_OP_FALLBACK;
}

/* As a rule one that the dtype has. */
static tg_op any_elementwise_op(maker *m, tg_dtype dtype)
{
    unsigned families = chance(m, 15) ? TG_ANY : 0;
    tg_op ops[TG_OP_COUNT] = {};
    int count = 0;
    for (tg_op op = 0; op < TG_OP_COUNT; op++)
        if (needs_no_attributes(op) && tg_dtype_is(dtype, tg_op_dtypes(op) | families))
            ops[count++] = op;
    return ops[choose(m, 0, count - 1)];
}

static const tg_node *add_any_op(maker *m, const tg_node *x)
{
    tg_op op = any_elementwise_op(m, dtype_of(x));
    x = in_family(m, x, tg_op_dtypes(op));
    bool needs_positive =
        op == TG_OP_SQRT || op == TG_OP_LOG || op == TG_OP_LOG1P || op == TG_OP_POW;
    if (needs_positive && tg_dtype_is(dtype_of(x), TG_FLOAT) && chance(m, 70))
        x = tg_ir_unary(m->ir, TG_OP_ABS, x);
    if (tg_op_input_count(op) == 1)
        return tg_ir_unary(m->ir, op, x);
    const tg_node *other = partner_for(m, x);
    return chance(m, 30) ? combined(m, op, other, x) : combined(m, op, x, other);
}

const tg_node *add_arithmetic(maker *m, const tg_node *x)
{
    tg_op op = ONE_OF(m, tg_op, TG_OP_ADD, TG_OP_SUB, TG_OP_MUL, TG_OP_MAXIMUM);
    x = in_family(m, x, tg_op_dtypes(op));
    return tg_ir_binary(m->ir, op, x, partner_for(m, x));
}

/* One number throughout, or else in all places but the last. */
static const tg_node *nearly_uniform(maker *m, const tg_node *like, double value)
{
    tg_ir *ir = m->ir;
    tg_dim count = tg_expr_product(ir, &like->type->shape);
    if (!chance(m, 25) || count < 1)
        return number(ir, like, value);
    tg_blob *data = make_data(ir, like->type, plain_data(m));
    for (int64_t i = 0, end = count - chance(m, 50); i < end; i++)
        tg_element_set(dtype_of(like), data->bytes, i, value);
    return tg_ir_constant(ir, like->type, data);
}

static const tg_node *add_notable_number(maker *m, const tg_node *x)
{
    tg_op op =
        ONE_OF(m, tg_op, TG_OP_ADD, TG_OP_SUB, TG_OP_MUL, TG_OP_DIV, TG_OP_POW, TG_OP_POW,
               TG_OP_REM, TG_OP_AND, TG_OP_OR, TG_OP_XOR, TG_OP_SHL, TG_OP_SHR, TG_OP_MAXIMUM);
    x = in_family(m, x, tg_op_dtypes(op));
    double value = ONE_OF(m, double, 0, 0, -0.0, 1, 1, -1, 2, 0.5, 3, 4, 5, -2, -0.5, 1.5, 8, 32,
                          64, 0x1p-15, 0x1p15, 0x1p127, 0x1p-127, INFINITY, -INFINITY, NAN);
    const tg_node *other = nearly_uniform(m, x, value);
    return chance(m, 25) ? combined(m, op, other, x) : combined(m, op, x, other);
}

static const tg_node *add_involutions(maker *m, const tg_node *x)
{
    for (int i = 0; i < 2; i++) {
        tg_op op = ONE_OF(m, tg_op, TG_OP_NEG, TG_OP_NOT, TG_OP_ABS);
        x = tg_dtype_is(dtype_of(x), tg_op_dtypes(op)) ? tg_ir_unary(m->ir, op, x) : x;
    }
    return x;
}

/* Borders, triangles and bands, in dtypes that may be too narrow to count in. */
static const tg_node *add_mask_by_position(maker *m, const tg_node *x)
{
    tg_ir *ir = m->ir;
    tg_dtype dtype = chance(m, 30) ? any_dtype(m, TG_REAL) : TG_I64;
    const tg_node *a = positions(ir, dtype, shape_of(x), any_axis(m, x));
    if (chance(m, 30))
        a = scaled(ir, a, ONE_OF(m, double, 2, -1, 3, 100));
    const tg_node *b =
        chance(m, 20) ? length_as(ir, a, any_length(m)) : number(ir, a, (double)choose(m, -2, 4));
    if (chance(m, 60))
        b = plus(ir, positions(ir, dtype, shape_of(x), any_axis(m, x)), b);
    const tg_node *mask =
        tg_ir_binary(ir, ONE_OF(m, tg_op, TG_OP_LT, TG_OP_LE, TG_OP_EQ, TG_OP_NE), a, b);
    const tg_node *other = partner_for(m, x);
    return chance(m, 50) ? tg_ir_select(ir, mask, other, x) : tg_ir_select(ir, mask, x, other);
}

static const tg_node *add_positions(maker *m, const tg_node *x)
{
    x = in_family(m, x, TG_NUMERIC);
    return plus(m->ir, x, positions(m->ir, dtype_of(x), shape_of(x), any_axis(m, x)));
}

const weighted_step elementwise_steps[] = {
    {add_arithmetic, 5},     {add_any_op, 10},
    {add_notable_number, 5}, {add_casts, 3},
    {add_select, 1},         {add_mask_by_position, 3},
    {add_involutions, 1},    {add_positions, 1},
    {add_bitcast, 1},        {0},
};
