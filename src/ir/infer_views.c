/* The type rules of views. */
#include "ir/infer.h"

#include <limits.h>

static const tg_shape *source_shape(const tg_typing *t)
{
    return &t->in[0]->type->shape;
}

static const tg_type *view_type(const tg_typing *t, const tg_shape *shape)
{
    TG_EACH (length, *shape)
        if (tg_expr_range(t->ir, *length).max < 0)
            tg_reject(t, TG_ERR_SHAPE, "the shape %s has a negative length",
                      tg_ints_text(t->ir, shape));
    return tg_ir_type(t->ir, t->in[0]->type->dtype, shape);
}

const tg_type *tg_infer_broadcast(const tg_typing *t)
{
    const tg_broadcast_attrs *broadcast = &t->attrs->broadcast;
    const tg_shape *source = source_shape(t);
    tg_check_count(t, "axes", &broadcast->axes, source->count);
    tg_check_axes(t, "axes", &broadcast->axes, broadcast->shape.count);
    for (int i = 0; i < source->count; i++) {
        tg_dim length = broadcast->shape.at[broadcast->axes.at[i]];
        if (source->at[i] != 1 && source->at[i] != length)
            tg_reject(t, TG_ERR_SHAPE, "axis %d is %s, so it cannot become axis %d of %s", i,
                      tg_expr_text(t->ir, source->at[i]), (int)broadcast->axes.at[i],
                      tg_ints_text(t->ir, &broadcast->shape));
    }
    return view_type(t, &broadcast->shape);
}

const tg_type *tg_infer_reshape(const tg_typing *t)
{
    const tg_type *type = view_type(t, &t->attrs->reshape.shape);
    tg_dim before = tg_expr_product(t->ir, source_shape(t));
    tg_dim after = tg_expr_product(t->ir, &type->shape);
    TG_REQUIRE_EQUAL(t, before, after, "the shape %s has %s elements but must have %s",
                     tg_ints_text(t->ir, &type->shape), tg_expr_text(t->ir, after),
                     tg_expr_text(t->ir, before));
    return type;
}

const tg_type *tg_infer_refine(const tg_typing *t)
{
    const tg_shape *source = source_shape(t), *shape = &t->attrs->reshape.shape;
    tg_check_count(t, "shape", shape, source->count);
    for (int i = 0; i < source->count; i++)
        TG_REQUIRE_EQUAL(t, source->at[i], shape->at[i], "axis %d is %s and must equal %s", i,
                         tg_expr_text(t->ir, source->at[i]), tg_expr_text(t->ir, shape->at[i]));
    return view_type(t, shape);
}

const tg_type *tg_infer_transpose(const tg_typing *t)
{
    const tg_axes *order = &t->attrs->transpose.order;
    tg_check_count(t, "order", order, source_shape(t)->count);
    tg_check_axes(t, "order", order, order->count);
    tg_shape shape = tg_ints_pick(source_shape(t), order);
    return view_type(t, &shape);
}

/* A length that turns out to be 0 still passes, if it starts within a step of the axis. */
static void require_slice_inside(const tg_typing *t, int axis)
{
    tg_ir *ir = t->ir;
    const tg_slice_attrs *slice = &t->attrs->slice;
    tg_dim count = slice->shape.at[axis], first = slice->start.at[axis];
    int64_t step = slice->step.at[axis];
    if (step == 0)
        tg_reject(t, TG_ERR_ARG, "the step on axis %d is 0", axis);
    if (count == 0)
        return;

    tg_dim last = tg_expr_mul_add(ir, tg_expr_sub(ir, count, 1), step, first);
    tg_dim lowest = step > 0 ? first : last, highest = step > 0 ? last : first;
    tg_dim length = source_shape(t)->at[axis], end = tg_expr_add(ir, highest, 1);
    TG_REQUIRE_AT_MOST(t, 0, lowest, "position %s on axis %d must not be negative",
                       tg_expr_text(ir, lowest), axis);
    TG_REQUIRE_AT_MOST(t, end, length, "position %s must lie in axis %d, of length %s",
                       tg_expr_text(ir, highest), axis, tg_expr_text(ir, length));
}

const tg_type *tg_infer_slice(const tg_typing *t)
{
    const tg_slice_attrs *slice = &t->attrs->slice;
    int rank = source_shape(t)->count;
    tg_check_count(t, "shape", &slice->shape, rank);
    tg_check_count(t, "start", &slice->start, rank);
    tg_check_count(t, "step", &slice->step, rank);
    const tg_type *type = view_type(t, &slice->shape);
    for (int axis = 0; axis < rank; axis++)
        require_slice_inside(t, axis);
    return type;
}

const tg_type *tg_infer_window(const tg_typing *t)
{
    const tg_window_attrs *window = &t->attrs->window;
    tg_shape shape = *source_shape(t);
    tg_check_axes(t, "axes", &window->axes, shape.count);
    tg_check_list(t, "size", &window->size, window->axes.count, 1);
    tg_check_list(t, "stride", &window->stride, window->axes.count, 1);
    tg_check_list(t, "dilation", &window->dilation, window->axes.count, 1);
    for (int i = 0; i < window->axes.count; i++) {
        int64_t axis = window->axes.at[i];
        shape.at[axis] = tg_window_count(t, axis, shape.at[axis], window->size.at[i],
                                         window->stride.at[i], window->dilation.at[i]);
    }
    shape = tg_ints_join(&shape, &window->size);
    return view_type(t, &shape);
}

const tg_type *tg_infer_pad(const tg_typing *t)
{
    const tg_pad_attrs *pad = &t->attrs->pad;
    tg_shape shape = *source_shape(t);
    tg_check_same_dtypes(t);
    if (tg_node_rank(t->in[1]))
        tg_reject(t, TG_ERR_SHAPE, "the value to pad with must be a scalar");
    tg_check_list(t, "before", &pad->before, shape.count, 0);
    tg_check_list(t, "after", &pad->after, shape.count, 0);
    for (int i = 0; i < shape.count; i++)
        shape.at[i] = tg_expr_add(t->ir, shape.at[i],
                                  tg_expr_add(t->ir, pad->before.at[i], pad->after.at[i]));
    return view_type(t, &shape);
}

const tg_type *tg_infer_concat(const tg_typing *t)
{
    tg_check_input_count(t, 1, INT_MAX);
    tg_check_same_dtypes(t);
    tg_shape shape = *source_shape(t);
    int joined = t->attrs->concat.axis;
    tg_check_axis(t, "axis", joined, shape.count);
    for (int i = 1; i < t->in_count; i++) {
        const tg_shape *part = &t->in[i]->type->shape;
        if (part->count != shape.count)
            tg_reject(t, TG_ERR_SHAPE, "operand %d has rank %d but the first has rank %d", i,
                      part->count, shape.count);
        for (int axis = 0; axis < shape.count; axis++)
            if (axis != joined && part->at[axis] != shape.at[axis])
                tg_reject(t, TG_ERR_SHAPE, "axis %d is %s in operand %d but %s in the first", axis,
                          tg_expr_text(t->ir, part->at[axis]), i,
                          tg_expr_text(t->ir, shape.at[axis]));
        shape.at[joined] = tg_expr_add(t->ir, shape.at[joined], part->at[joined]);
    }
    return view_type(t, &shape);
}
