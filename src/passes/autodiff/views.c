/* The adjoint of a view is other views and sums, so it fuses as well, and needs no scatter. */
#include "passes/autodiff/rules.h"

#include <stdlib.h>

/* Up to this many overlapping windows are added one by one. */
enum { FEW_OVERLAPS = 8 };

static const tg_node *reshape_adjoint(tg_ir *ir, const tg_node *node, const tg_node *g, int index)
{
    return tg_ir_node(ir, node->op, &(tg_reshape_attrs){node->in[index]->type->shape}, &g, 1);
}

const tg_gradient_rule tg_gradient_of_reshape = {reshape_adjoint};

static const tg_node *transpose_adjoint(tg_ir *ir, const tg_node *node, const tg_node *g, int index)
{
    (void)index;
    return tg_ir_transpose(ir, g, tg_axes_inverse(&node->attrs->transpose.order));
}

const tg_gradient_rule tg_gradient_of_transpose = {transpose_adjoint};

static const tg_node *broadcast_adjoint(tg_ir *ir, const tg_node *node, const tg_node *g, int index)
{
    const tg_node *x = node->in[index];
    const tg_axes *landed = &node->attrs->broadcast.axes;
    tg_axes kept = {}, sources = {};
    for (int axis = 0; axis < tg_node_rank(node); axis++) {
        int source = tg_ints_find(landed, axis);
        if (source >= 0 && tg_node_length(x, source) == tg_node_length(node, axis)) {
            tg_ints_push(&kept, axis);
            tg_ints_push(&sources, source);
        }
    }
    return along(ir, summed(ir, g, tg_axes_other(&kept, tg_node_rank(node))), x, sources);
}

const tg_gradient_rule tg_gradient_of_broadcast = {broadcast_adjoint};

static const tg_node *with_zeros(tg_ir *ir, const tg_node *x, int axis, tg_dim before, tg_dim after)
{
    return tg_ir_pad_zeros(ir, x, axis, before, after);
}

/* x from `start` on an axis of `length`. What would pass its end must be zeros. */
static const tg_node *placed(tg_ir *ir, const tg_node *x, int axis, tg_dim start, tg_dim length)
{
    tg_dim rest = tg_expr_sub(ir, length, tg_expr_add(ir, start, tg_node_length(x, axis)));
    return tg_ir_narrow(ir, with_zeros(ir, x, axis, start, tg_expr_max(ir, rest, 0)), axis, 0,
                        length);
}

/* x with `count` axes from `axis` on reshaped to `lengths`. */
static const tg_node *regrouped(tg_ir *ir, const tg_node *x, int axis, int count, tg_shape lengths)
{
    tg_axes first = tg_ints_span(0, axis), last = tg_ints_span(axis + count, tg_node_rank(x));
    tg_shape head = tg_ints_pick(&x->type->shape, &first);
    tg_shape tail = tg_ints_pick(&x->type->shape, &last);
    head = tg_ints_join(&head, &lengths);
    return tg_ir_reshape(ir, x, tg_ints_join(&head, &tail));
}

/* Each element followed by step - 1 zeros. */
static const tg_node *spaced(tg_ir *ir, const tg_node *x, int axis, int64_t step)
{
    if (step == 1)
        return x;
    tg_dim length = tg_node_length(x, axis);
    x = with_zeros(ir, regrouped(ir, x, axis, 1, TG_SHAPE(length, 1)), axis + 1, 0, step - 1);
    return regrouped(ir, x, axis, 2, TG_SHAPE(tg_expr_mul(ir, length, step)));
}

static const tg_node *flipped(tg_ir *ir, const tg_node *x, int axis)
{
    int rank = tg_node_rank(x);
    tg_slice_attrs slice = {x->type->shape, tg_ints_filled(rank, 0), tg_ints_filled(rank, 1)};
    slice.start.at[axis] = tg_expr_sub(ir, tg_node_length(x, axis), 1);
    slice.step.at[axis] = -1;
    return tg_ir_slice(ir, x, slice);
}

static const tg_node *slice_adjoint(tg_ir *ir, const tg_node *node, const tg_node *g, int index)
{
    const tg_slice_attrs *slice = &node->attrs->slice;
    for (int axis = 0; axis < tg_node_rank(node); axis++) {
        tg_dim length = tg_node_length(node->in[index], axis), start = slice->start.at[axis];
        int64_t step = slice->shape.at[axis] == 1 ? 1 : slice->step.at[axis];
        if (step < 0)
            start = tg_expr_sub(ir, tg_expr_sub(ir, length, 1), start);
        g = placed(ir, spaced(ir, g, axis, llabs(step)), axis, tg_expr_max(ir, start, 0), length);
        if (step < 0)
            g = flipped(ir, g, axis);
    }
    return g;
}

const tg_gradient_rule tg_gradient_of_slice = {slice_adjoint};

/* Sums x[..., j, i, ...] into position i + j, where `axis` is that of j. */
static const tg_node *overlapped(tg_ir *ir, const tg_node *x, int axis)
{
    tg_dim rows = tg_node_length(x, axis), columns = tg_node_length(x, axis + 1);
    tg_dim length = tg_expr_sub(ir, tg_expr_add(ir, rows, columns), 1);
    if (!tg_is_number(rows) || rows > FEW_OVERLAPS) {
        /* Read in rows that are one shorter, each starts one later than the last. */
        tg_dim padded = tg_expr_mul(ir, rows, tg_expr_add(ir, length, 1));
        x = regrouped(ir, with_zeros(ir, x, axis + 1, 0, rows), axis, 2, TG_SHAPE(padded));
        x = tg_ir_narrow(ir, x, axis, 0, tg_expr_mul(ir, rows, length));
        return summed(ir, regrouped(ir, x, axis, 1, TG_SHAPE(rows, length)), TG_AXES(axis));
    }
    const tg_node *sum = NULL;
    for (int j = 0; j < rows; j++) {
        const tg_node *row =
            regrouped(ir, tg_ir_narrow(ir, x, axis, j, 1), axis, 2, TG_SHAPE(columns));
        row = placed(ir, row, axis, j, length);
        sum = sum ? plus(ir, sum, row) : row;
    }
    return sum;
}

/* Undoes the windows along `axis`, whose taps are the last axis of g. Tap j * stride + r of window
 * o is position (o + j) * stride + r, so only taps of one r meet, and none is visited in vain. */
static const tg_node *unwindowed(tg_ir *ir, const tg_node *g, int axis, int64_t stride,
                                 int64_t dilation)
{
    int last = tg_node_rank(g) - 1;
    tg_dim extent = tg_expr_mul_add(ir, tg_expr_sub(ir, tg_node_length(g, last), 1), dilation, 1);
    tg_dim overlaps = tg_expr_ceil_div(ir, extent, stride);
    g = placed(ir, spaced(ir, g, last, dilation), last, 0, tg_expr_mul(ir, overlaps, stride));
    g = regrouped(ir, g, last, 1, TG_SHAPE(overlaps, stride));

    tg_axes order = tg_ints_span(0, axis), rest = tg_ints_span(axis + 1, last);
    order = tg_ints_join(&order, &TG_AXES(last, axis, last + 1));
    g = overlapped(ir, tg_ir_transpose(ir, g, tg_ints_join(&order, &rest)), axis);
    return regrouped(ir, g, axis, 2, TG_SHAPE(tg_expr_mul(ir, tg_node_length(g, axis), stride)));
}

static const tg_node *window_adjoint(tg_ir *ir, const tg_node *node, const tg_node *g, int index)
{
    const tg_window_attrs *window = &node->attrs->window;
    for (int i = window->axes.count - 1; i >= 0; i--) {
        int axis = (int)window->axes.at[i];
        g = unwindowed(ir, g, axis, window->stride.at[i], window->dilation.at[i]);
        g = placed(ir, g, axis, 0, tg_node_length(node->in[index], axis));
    }
    return g;
}

const tg_gradient_rule tg_gradient_of_window = {window_adjoint};

static const tg_node *pad_adjoint(tg_ir *ir, const tg_node *node, const tg_node *g, int index)
{
    const tg_pad_attrs *pad = &node->attrs->pad;
    const tg_shape *inner = &node->in[0]->type->shape;
    if (index == 0)
        return tg_ir_slice(ir, g,
                           (tg_slice_attrs){*inner, pad->before, tg_ints_filled(inner->count, 1)});
    const tg_node *is_border = tg_ir_pad(ir, tg_ir_filled(ir, tg_ir_type(ir, TG_BOOL, inner), 0),
                                         tg_ir_scalar(ir, TG_BOOL, 1), pad->before, pad->after);
    return summed(ir, only_where(ir, is_border, g), tg_ints_span(0, inner->count));
}

const tg_gradient_rule tg_gradient_of_pad = {pad_adjoint};

static void concat_adjoint(tg_ir *ir, const tg_pulling *pulling)
{
    const tg_node *node = pulling->node;
    int axis = node->attrs->concat.axis;
    tg_dim start = 0;
    for (int i = 0; i < node->in_count; i++) {
        tg_dim length = tg_node_length(node->in[i], axis);
        if (pulling->wanted[i])
            pulling->pulled[i] = tg_ir_narrow(ir, pulling->cotangents[0], axis, start, length);
        start = tg_expr_add(ir, start, length);
    }
}

const tg_gradient_rule tg_gradient_of_concat = {.joint = concat_adjoint};
