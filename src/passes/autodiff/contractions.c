/* The gradients of contractions are contractions, so they take the same tuned paths. */
#include "passes/autodiff/rules.h"

/* The axes of `own` that are paired with those of `other`, in the order that those lie. */
static tg_axes in_order_of(const tg_axes *own, const tg_axes *other)
{
    tg_axes sorted = {};
    for (int axis = 0; axis < TG_MAX_RANK; axis++)
        if (tg_ints_find(other, axis) >= 0)
            tg_ints_push(&sorted, own->at[tg_ints_find(other, axis)]);
    return sorted;
}

/* x, whose axes stand for first, second and third, with them back in order. */
static const tg_node *sorted_from(tg_ir *ir, const tg_node *x, const tg_axes *first,
                                  const tg_axes *second, const tg_axes *third)
{
    tg_axes order = tg_ints_join(first, second);
    order = tg_ints_join(&order, third);
    return tg_ir_transpose(ir, x, tg_axes_inverse(&order));
}

/* g takes the side of the operand that it stands for, so a plain product needs no transpose. */
static const tg_node *dot_adjoint(tg_ir *ir, const tg_node *node, const tg_node *g, int index)
{
    const tg_dot_attrs *dot = &node->attrs->dot;
    const tg_node *lhs = node->in[0], *rhs = node->in[1];
    tg_axes rows = tg_axes_free(&dot->lhs_batch, &dot->lhs_contract, tg_node_rank(lhs));
    tg_axes columns = tg_axes_free(&dot->rhs_batch, &dot->rhs_contract, tg_node_rank(rhs));
    int batched = dot->lhs_batch.count, first_column = batched + rows.count;
    tg_axes batch = tg_ints_span(0, batched);
    if (index == 0) {
        tg_dot_attrs over_columns = {tg_ints_span(first_column, tg_node_rank(g)), columns, batch,
                                     dot->rhs_batch};
        tg_axes depth = in_order_of(&dot->lhs_contract, &dot->rhs_contract);
        return sorted_from(ir, tg_ir_dot(ir, g, rhs, over_columns), &dot->lhs_batch, &rows, &depth);
    }
    tg_dot_attrs over_rows = {rows, tg_ints_span(batched, first_column), dot->lhs_batch, batch};
    tg_axes depth = in_order_of(&dot->rhs_contract, &dot->lhs_contract);
    return sorted_from(ir, tg_ir_dot(ir, lhs, g, over_rows), &dot->rhs_batch, &depth, &columns);
}

const tg_gradient_rule tg_gradient_of_dot = {dot_adjoint};

static const tg_node *to_input(tg_ir *ir, const tg_node *node, const tg_node *g)
{
    const tg_conv_attrs *conv = &node->attrs->conv;
    const tg_node *x = node->in[0], *weights = node->in[1];
    int rank = tg_node_rank(x);
    tg_conv_transpose_attrs back = {conv->stride, conv->dilation, conv->before,
                                    conv->after,  conv->stride,   conv->groups};
    tg_slice_attrs wanted = {x->type->shape, tg_ints_filled(rank, 0), tg_ints_filled(rank, 1)};
    for (int i = 0; i < rank - 2; i++) {
        tg_dim before = conv->before.at[i], after = conv->after.at[i];
        tg_dim padded = tg_expr_add(ir, tg_node_length(x, 2 + i), tg_expr_add(ir, before, after));
        tg_dim last_tap = tg_expr_mul(ir, tg_expr_sub(ir, tg_node_length(weights, 2 + i), 1),
                                      conv->dilation.at[i]);
        tg_dim unread = tg_expr_mod(ir, tg_expr_sub(ir, padded, tg_expr_add(ir, last_tap, 1)),
                                    conv->stride.at[i]);
        back.output_padding.at[i] = unread;
        /* A transposed convolution takes plain numbers, so make too much and cut it. */
        if (!tg_is_number(unread) || !tg_is_number(before) || !tg_is_number(after)) {
            back.output_padding.at[i] = conv->stride.at[i] - 1;
            back.before.at[i] = back.after.at[i] = 0;
            wanted.start.at[2 + i] = before;
        }
    }
    const tg_node *in[] = {g, weights};
    return tg_ir_slice(ir, tg_ir_node(ir, TG_OP_CONV_TRANSPOSE, &back, in, 2), wanted);
}

static tg_axes channels_last(int spatial)
{
    tg_axes order = tg_ints_span(1, spatial + 3);
    order.at[0] = 0;
    order.at[spatial + 1] = 1;
    return order;
}

/* [N, places..., C] as [N, places..., groups, C / groups] */
static const tg_node *in_groups(tg_ir *ir, const tg_node *x, int groups)
{
    tg_shape shape = x->type->shape;
    tg_ints_push(&shape, tg_expr_div(ir, shape.at[shape.count - 1], groups));
    shape.at[shape.count - 2] = groups;
    return tg_ir_reshape(ir, x, shape);
}

/* [N, out..., groups, taps..., inputs]. The rows of the product then lie together in memory. */
static const tg_node *windows_of(tg_ir *ir, const tg_node *node)
{
    const tg_conv_attrs *conv = &node->attrs->conv;
    int n = conv->stride.count;
    tg_ints before = tg_ints_filled(n + 2, 0), after = before;
    tg_shape taps = {};
    for (int i = 0; i < n; i++) {
        before.at[1 + i] = conv->before.at[i];
        after.at[1 + i] = conv->after.at[i];
        tg_ints_push(&taps, tg_node_length(node->in[1], 2 + i));
    }
    const tg_node *x = tg_ir_transpose(ir, node->in[0], channels_last(n));
    x = tg_ir_pad(ir, x, tg_ir_scalar(ir, x->type->dtype, 0), before, after);
    x = tg_ir_window(ir, in_groups(ir, x, conv->groups),
                     (tg_window_attrs){tg_ints_span(1, n + 1), taps, conv->stride, conv->dilation});
    tg_axes order = tg_axes_other(&TG_AXES(n + 2), 2 * n + 3);
    tg_ints_push(&order, n + 2);
    return tg_ir_transpose(ir, x, order);
}

/* With one input a group there is no product of matrices, and the groups must fill the lanes. */
static const tg_node *depthwise_products(tg_ir *ir, const tg_node *windows, const tg_node *g, int n)
{
    tg_shape shape = windows->type->shape;
    tg_ints_push(&shape, tg_node_length(g, n + 2));
    tg_axes own = tg_ints_span(0, n + 2);
    tg_ints_push(&own, shape.count - 1);
    windows = tg_ir_broadcast(ir, windows, shape, tg_ints_span(0, shape.count - 1));
    return summed(ir, times(ir, windows, along(ir, g, windows, own)), tg_ints_span(0, n + 1));
}

/* Contracts the windows of the input with g, over the batch and the places. */
static const tg_node *to_weights(tg_ir *ir, const tg_node *node, const tg_node *g)
{
    const tg_node *weights = node->in[1], *windows = windows_of(ir, node);
    int n = tg_node_rank(node) - 2, groups = node->attrs->conv.groups;
    g = in_groups(ir, tg_ir_transpose(ir, g, channels_last(n)), groups);
    tg_axes places = tg_ints_span(0, n + 1), group = TG_AXES(n + 1), taps = tg_ints_span(1, n + 1);
    const tg_node *sums = /* [groups, taps..., inputs, outputs] */
        groups > 1 && tg_node_length(weights, 1) == 1
            ? depthwise_products(ir, windows, g, n)
            : tg_ir_dot(ir, windows, g, (tg_dot_attrs){places, places, group, group});
    sums = tg_ir_transpose(ir, sums, tg_ints_join(&TG_AXES(0, n + 2, n + 1), &taps));
    return tg_ir_reshape(ir, sums, weights->type->shape);
}

static const tg_node *conv_adjoint(tg_ir *ir, const tg_node *node, const tg_node *g, int index)
{
    return index ? to_weights(ir, node, g) : to_input(ir, node, g);
}

const tg_gradient_rule tg_gradient_of_conv = {conv_adjoint};
