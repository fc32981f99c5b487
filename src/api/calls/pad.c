#include "api/arrange.h"
#include "api/check.h"
#include "api/conform.h"
#include "ir/build.h"
#include "tgraph/index.h"

typedef struct {
    tg_pad_attrs amounts; /* of the last axes */
    tg_pad_mode mode;
} padding;

static tg_ints on_every_axis(tg_ir *ir, const tg_ints *amounts, int rank)
{
    tg_check_dims(ir, amounts);
    if (amounts->count > rank)
        tg_fail(TG_ERR_ARG, "%d amounts are too many for rank %d", amounts->count, rank);
    TG_EACH (amount, *amounts)
        if (tg_expr_at_most(ir, *amount, -1))
            tg_fail(TG_ERR_ARG, "the amount %s is negative", tg_expr_text(ir, *amount));
    tg_ints zeros = tg_ints_filled(rank - amounts->count, 0);
    return tg_ints_join(&zeros, amounts);
}

static tg_pad_attrs checked_amounts(tg_ir *ir, const tg_node *x, const tg_pad_attrs *given)
{
    tg_pad_attrs amounts = {on_every_axis(ir, &given->before, tg_node_rank(x)),
                            on_every_axis(ir, &given->after, tg_node_rank(x))};
    if (given->before.count != given->after.count)
        tg_fail(TG_ERR_ARG, "%s before and %s after are not pairs",
                tg_ints_text(ir, &given->before), tg_ints_text(ir, &given->after));
    return amounts;
}

static const tg_node *build_constant_pad(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    const padding *given = call->args;
    tg_pad_attrs amounts = checked_amounts(ir, in[0], &given->amounts);
    if (!in[1])
        in[1] = tg_ir_scalar(ir, in[0]->type->dtype, 0);
    if (in[1]->type->dtype != in[0]->type->dtype)
        tg_fail(TG_ERR_DTYPE, "the value has another dtype");
    if (tg_expr_product(ir, &in[1]->type->shape) != 1)
        tg_fail(TG_ERR_SHAPE, "the value is not one element");
    return tg_ir_pad(ir, in[0], tg_ir_reshape(ir, in[1], TG_SCALAR_SHAPE), amounts.before,
                     amounts.after);
}

static const tg_node *mirror(tg_ir *ir, const tg_node *x, int axis, tg_dim amount, bool is_after)
{
    tg_dim length = tg_node_length(x, axis);
    if (tg_expr_at_most(ir, length, amount))
        tg_fail(TG_ERR_ARG, "axis %d of length %s is too short to reflect by %s", axis,
                tg_expr_text(ir, length), tg_expr_text(ir, amount));
    return tg_stepped(ir, x, axis, is_after ? tg_expr_sub(ir, length, 2) : amount, amount, -1);
}

static const tg_node *border(tg_ir *ir, const tg_node *x, int axis, tg_dim amount, bool is_after)
{
    tg_shape shape = x->type->shape;
    if (shape.at[axis] == 0)
        tg_fail(TG_ERR_ARG, "axis %d is empty, so it has no edge", axis);
    x = tg_ir_narrow(ir, x, axis, is_after ? tg_expr_sub(ir, shape.at[axis], 1) : 0, 1);
    shape.at[axis] = amount;
    return tg_stretched(ir, x, &shape);
}

static const tg_node *build_copying_pad(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    const padding *given = call->args;
    if (given->mode != TG_PAD_REFLECT && given->mode != TG_PAD_EDGE)
        tg_fail(TG_ERR_ARG, "%d is not a mode of padding", (int)given->mode);
    auto margin = given->mode == TG_PAD_REFLECT ? mirror : border;

    const tg_node *x = in[0];
    tg_pad_attrs amounts = checked_amounts(ir, x, &given->amounts);
    for (int axis = 0; axis < tg_node_rank(x); axis++) {
        const tg_node *parts[3];
        int count = 0;
        if (amounts.before.at[axis])
            parts[count++] = margin(ir, x, axis, amounts.before.at[axis], false);
        parts[count++] = x;
        if (amounts.after.at[axis])
            parts[count++] = margin(ir, x, axis, amounts.after.at[axis], true);
        x = tg_ir_concat(ir, parts, count, axis);
    }
    return x;
}

static tg_tensor *pad(const char *name, tg_tensor *x, tg_pad_attrs amounts,
                      const tg_pad_options *options)
{
    padding given = {amounts, options ? options->mode : TG_PAD_CONSTANT};
    if (given.mode != TG_PAD_CONSTANT)
        return TG_RECORD(name, build_copying_pad, TG_OPERANDS(x), .args = &given);

    /* The default zero is compiled in, where the passes can see it. */
    tg_tensor *value = options ? tg_scalar_operand(name, x, options->value) : NULL;
    tg_tensor *result =
        TG_RECORD(name, build_constant_pad, TG_OPERANDS(x, value), .optional = 1, .args = &given);
    tg_release(value);
    return result;
}

tg_tensor *tg_pad(tg_tensor *x, tg_ints before, tg_ints after, const tg_pad_options *options)
{
    return pad("pad", x, (tg_pad_attrs){before, after}, options);
}

tg_tensor *tg_pad2d(tg_tensor *x, tg_dim left, tg_dim right, tg_dim top, tg_dim bottom,
                    const tg_pad_options *options)
{
    return pad("pad2d", x, (tg_pad_attrs){TG_INTS(top, left), TG_INTS(bottom, right)}, options);
}

tg_tensor *tg_pad_with(tg_tensor *x, tg_ints before, tg_ints after, tg_tensor *value)
{
    return TG_RECORD("pad_with", build_constant_pad, TG_OPERANDS(x, value),
                     .args = &(padding){{before, after}});
}
