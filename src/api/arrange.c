#include "api/arrange.h"

#include "ir/build.h"

tg_ints tg_spliced(const tg_ints *ints, int position, int count, const tg_ints *items)
{
    tg_ints head = *ints;
    head.count = position;
    tg_ints spliced = tg_ints_join(&head, items);
    for (int i = position + count; i < ints->count; i++)
        tg_ints_push(&spliced, ints->at[i]);
    return spliced;
}

tg_ints tg_ones_before(const tg_ints *ints, int count)
{
    tg_ints ones = tg_ints_filled(count > ints->count ? count - ints->count : 0, 1);
    return tg_ints_join(&ones, ints);
}

tg_ints tg_dense_strides(tg_ir *ir, const tg_shape *shape)
{
    tg_ints strides = tg_ints_filled(shape->count, 1);
    for (int i = shape->count - 1; i > 0; i--)
        strides.at[i - 1] = tg_expr_mul(ir, strides.at[i], shape->at[i]);
    return strides;
}

const tg_node *tg_with_axis(tg_ir *ir, const tg_node *x, int axis)
{
    return tg_ir_reshape(ir, x, tg_spliced(&x->type->shape, axis, 0, &TG_SHAPE(1)));
}

const tg_node *tg_stepped(tg_ir *ir, const tg_node *x, int axis, tg_dim start, tg_dim length,
                          int64_t step)
{
    int rank = tg_node_rank(x);
    tg_slice_attrs slice = {x->type->shape, tg_ints_filled(rank, 0), tg_ints_filled(rank, 1)};
    slice.shape.at[axis] = length;
    slice.start.at[axis] = length == 0 ? 0 : start;
    slice.step.at[axis] = length == 0 || length == 1 ? 1 : step;
    return tg_ir_slice(ir, x, slice);
}

const tg_node *tg_reversed(tg_ir *ir, const tg_node *x, int axis)
{
    tg_dim length = tg_node_length(x, axis);
    return tg_stepped(ir, x, axis, tg_expr_sub(ir, length, 1), length, -1);
}

tg_dim tg_step_count(tg_ir *ir, tg_dim start, tg_dim end, int64_t step)
{
    if (step == 0)
        tg_fail(TG_ERR_ARG, "the step is 0");
    tg_dim distance = step > 0 ? tg_expr_sub(ir, end, start) : tg_expr_sub(ir, start, end);
    distance = tg_expr_max(ir, distance, 0);
    if (!tg_is_number(step))
        return tg_expr_min(ir, distance, 1);
    return tg_expr_ceil_div(ir, distance, step > 0 ? step : -step);
}
