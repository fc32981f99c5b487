/* Rules that merge views, and move broadcasts after them. All are exact. */
#include "passes/simplify/rules.h"

#include <stdlib.h>

static const tg_node *broadcast_like(tg_simplifier *s, const tg_node *node, const tg_node *source,
                                     tg_axes axes)
{
    return tg_ir_broadcast(s->ir, source, node->type->shape, axes);
}

/* view(x) -> x, where it moves nothing */
const tg_node *tg_drop_idle_view(tg_simplifier *s, const tg_node *node)
{
    if (!tg_op_is(node->op, TG_VIEW) || node->type != node->in[0]->type)
        return NULL;
    switch (node->op) {
    case TG_OP_BROADCAST:
        return broadcast_like(s, node, node->in[0], node->attrs->broadcast.axes);
    case TG_OP_TRANSPOSE:
        return tg_ir_transpose(s->ir, node->in[0], node->attrs->transpose.order);
    case TG_OP_SLICE:
        return tg_ir_slice(s->ir, node->in[0], node->attrs->slice);
    default:
        return node->in[0];
    }
}

/* view(broadcast(scalar)) -> broadcast(scalar) */
const tg_node *tg_view_uniform(tg_simplifier *s, const tg_node *node)
{
    const tg_node *x = node->in[0];
    if (x->op == TG_OP_BROADCAST)
        x = x->in[0];
    return tg_node_rank(x) ? NULL : broadcast_like(s, node, x, TG_NO_INTS);
}

/* transpose(transpose(x, p), q) -> transpose(x, r), where r[i] = p[q[i]] */
const tg_node *tg_merge_transposes(tg_simplifier *s, const tg_node *outer)
{
    const tg_node *inner = outer->in[0];
    if (inner->op != TG_OP_TRANSPOSE)
        return NULL;
    tg_axes order = tg_ints_pick(&inner->attrs->transpose.order, &outer->attrs->transpose.order);
    return tg_ir_transpose(s->ir, inner->in[0], order);
}

/* reshape(reshape(x)) -> reshape(x) */
const tg_node *tg_merge_reshapes(tg_simplifier *s, const tg_node *outer)
{
    const tg_node *inner = outer->in[0];
    if (inner->op != TG_OP_RESHAPE)
        return NULL;
    return tg_ir_reshape(s->ir, inner->in[0], outer->type->shape);
}

/* x[a + i * p][b + j * q] -> x[a + b * p + j * p * q] */
const tg_node *tg_merge_slices(tg_simplifier *s, const tg_node *outer)
{
    enum { LONGEST_STEP = 1 << 24 }; /* so that no product overflows */
    const tg_node *inner = outer->in[0];
    if (inner->op != TG_OP_SLICE)
        return NULL;
    const tg_slice_attrs *first = &inner->attrs->slice;
    tg_slice_attrs merged = outer->attrs->slice;
    for (int axis = 0; axis < merged.shape.count; axis++) {
        int64_t step = first->step.at[axis];
        if (llabs(step) > LONGEST_STEP || llabs(merged.step.at[axis]) > LONGEST_STEP)
            return NULL;
        merged.start.at[axis] =
            tg_expr_mul_add(s->ir, merged.start.at[axis], step, first->start.at[axis]);
        merged.step.at[axis] *= step;
    }
    return tg_ir_slice(s->ir, inner->in[0], merged);
}

/* broadcast(broadcast(x, p), q) -> broadcast(x, r), where r[i] = q[p[i]] */
const tg_node *tg_merge_broadcasts(tg_simplifier *s, const tg_node *outer)
{
    const tg_node *inner = outer->in[0];
    if (inner->op != TG_OP_BROADCAST)
        return NULL;
    tg_axes axes = tg_ints_pick(&outer->attrs->broadcast.axes, &inner->attrs->broadcast.axes);
    return broadcast_like(s, outer, inner->in[0], axes);
}

/* pad(pad(x, v), v) -> pad(x, v) */
const tg_node *tg_merge_pads(tg_simplifier *s, const tg_node *outer)
{
    const tg_node *inner = outer->in[0];
    if (inner->op != TG_OP_PAD || inner->in[1] != outer->in[1])
        return NULL;
    const tg_pad_attrs *first = &inner->attrs->pad;
    tg_pad_attrs merged = outer->attrs->pad;
    for (int axis = 0; axis < merged.before.count; axis++) {
        merged.before.at[axis] = tg_expr_add(s->ir, merged.before.at[axis], first->before.at[axis]);
        merged.after.at[axis] = tg_expr_add(s->ir, merged.after.at[axis], first->after.at[axis]);
    }
    return tg_ir_pad(s->ir, inner->in[0], inner->in[1], merged.before, merged.after);
}

/* broadcast(x) -> broadcast(x without its axes of length 1), the one form that other rules see */
const tg_node *tg_squeeze_broadcast(tg_simplifier *s, const tg_node *node)
{
    tg_spread spread = tg_spread_of(s, node->in[0]);
    tg_axes axes = tg_ints_pick(&node->attrs->broadcast.axes, &spread.axes);
    return broadcast_like(s, node, spread.source, axes);
}

/* transpose(broadcast(x)) -> broadcast(x) */
const tg_node *tg_transpose_broadcast(tg_simplifier *s, const tg_node *node)
{
    const tg_node *inner = node->in[0];
    if (inner->op != TG_OP_BROADCAST)
        return NULL;
    tg_axes moves_to = tg_axes_inverse(&node->attrs->transpose.order);
    tg_axes axes = tg_ints_pick(&moves_to, &inner->attrs->broadcast.axes);
    return broadcast_like(s, node, inner->in[0], axes);
}

/* reshape(broadcast(x)) -> broadcast(x), where only axes of length 1 come and go */
const tg_node *tg_reshape_broadcast(tg_simplifier *s, const tg_node *node)
{
    const tg_node *inner = node->in[0];
    if (inner->op != TG_OP_BROADCAST)
        return NULL;
    tg_axes from = tg_long_axes(inner), to = tg_long_axes(node);
    tg_shape before = tg_ints_pick(&inner->type->shape, &from);
    tg_shape after = tg_ints_pick(&node->type->shape, &to);
    if (!tg_ints_equal(&before, &after))
        return NULL;
    tg_axes axes = inner->attrs->broadcast.axes;
    TG_EACH (axis, axes)
        *axis = to.at[tg_ints_find(&from, *axis)];
    return broadcast_like(s, node, inner->in[0], axes);
}

/* slice(broadcast(x)) -> broadcast(slice(x)) */
const tg_node *tg_slice_broadcast(tg_simplifier *s, const tg_node *node)
{
    const tg_node *inner = node->in[0];
    if (inner->op != TG_OP_BROADCAST)
        return NULL;
    const tg_axes *axes = &inner->attrs->broadcast.axes;
    const tg_slice_attrs *slice = &node->attrs->slice;
    tg_slice_attrs part = {tg_ints_pick(&slice->shape, axes), tg_ints_pick(&slice->start, axes),
                           tg_ints_pick(&slice->step, axes)};
    return broadcast_like(s, node, tg_simplified(s, tg_ir_slice(s->ir, inner->in[0], part)), *axes);
}

/* slice(concat(..., x, ...)) -> slice(x), where it provably reads x alone */
const tg_node *tg_slice_concat(tg_simplifier *s, const tg_node *node)
{
    tg_ir *ir = s->ir;
    const tg_node *joined = node->in[0];
    if (joined->op != TG_OP_CONCAT)
        return NULL;
    int axis = joined->attrs->concat.axis;
    tg_slice_attrs slice = node->attrs->slice;
    tg_dim *first = &slice.start.at[axis];
    int64_t step = slice.step.at[axis];
    tg_dim reach = tg_expr_mul(ir, tg_expr_sub(ir, slice.shape.at[axis], 1), step);
    for (int i = 0; i < joined->in_count; i++) {
        tg_dim last = tg_expr_add(ir, *first, reach), length = tg_node_length(joined->in[i], axis);
        if (!tg_expr_at_most(ir, 0, step > 0 ? *first : last))
            break;
        if (tg_expr_at_most(ir, tg_expr_add(ir, step > 0 ? last : *first, 1), length))
            return tg_ir_slice(ir, joined->in[i], slice);
        *first = tg_expr_sub(ir, *first, length);
    }
    return NULL;
}

/* pad(x, v) -> broadcast(v), where x has no elements */
const tg_node *tg_pad_nothing(tg_simplifier *s, const tg_node *node)
{
    return tg_is_empty(node->in[0]) ? broadcast_like(s, node, node->in[1], TG_NO_INTS) : NULL;
}

/* concat(..., x, ...) -> concat(..., ...), where x has no elements */
const tg_node *tg_drop_empty_parts(tg_simplifier *s, const tg_node *node)
{
    tg_nodes parts = {};
    for (int i = 0; i < node->in_count; i++)
        if (!tg_is_empty(node->in[i]))
            TG_PUSH(&s->ir->arena, parts, node->in[i]);
    return tg_ir_concat(s->ir, parts.at, parts.count, node->attrs->concat.axis);
}
