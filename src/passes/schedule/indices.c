#include "passes/schedule/indices.h"

#include <assert.h>

tg_dim tg_flat_index(tg_ir *ir, const tg_shape *shape, const tg_ints *index)
{
    tg_dim flat = 0;
    for (int axis = 0; axis < shape->count; axis++)
        flat = tg_expr_mul_add(ir, flat, shape->at[axis], index->at[axis]);
    return flat;
}

bool tg_is_always_empty(const tg_ir *ir, const tg_shape *shape)
{
    TG_EACH (length, *shape)
        if (tg_expr_range(ir, *length).max < 1)
            return true;
    return false;
}

tg_ints tg_unflatten_index(tg_ir *ir, const tg_shape *shape, tg_dim flat)
{
    int outermost = 0;
    while (outermost < shape->count - 1 && shape->at[outermost] == 1)
        outermost++;
    tg_ints index = tg_ints_filled(shape->count, 0);
    for (int axis = shape->count - 1; axis >= outermost; axis--) {
        tg_dim outer = axis > outermost ? tg_expr_div(ir, flat, shape->at[axis]) : 0;
        index.at[axis] = tg_expr_sub(ir, flat, tg_expr_mul(ir, outer, shape->at[axis]));
        flat = outer;
    }
    return index;
}

void tg_place_positions(tg_ints *index, const tg_axes *axes, const tg_dim *positions)
{
    for (int i = 0; i < axes->count; i++)
        index->at[axes->at[i]] = positions[i];
}

/* Runs of axes that hold as many elements on both sides are taken apart, so that a quotient in one
 * stays out of the others. */
static tg_ints reshaped_index(tg_ir *ir, const tg_shape *shape, const tg_ints *index,
                              const tg_shape *inner_shape)
{
    tg_ints inner = tg_ints_filled(inner_shape->count, 0);
    tg_dim flat = 0, elements = 1;
    for (int axis = shape->count - 1, end = inner.count; axis >= 0; axis--) {
        flat = tg_expr_mul_add(ir, index->at[axis], elements, flat);
        elements = tg_expr_mul(ir, elements, shape->at[axis]);
        int start = end;
        for (tg_dim held = 1; start >= 0 && held != elements;)
            held = --start < 0 ? 0 : tg_expr_mul(ir, held, inner_shape->at[start]);
        if (start < 0 && axis > 0)
            continue;
        tg_axes run = tg_ints_span(axis ? start : 0, end);
        tg_shape lengths = tg_ints_pick(inner_shape, &run);
        tg_ints positions = tg_unflatten_index(ir, &lengths, flat);
        tg_place_positions(&inner, &run, positions.at);
        end = start;
        flat = 0;
        elements = 1;
    }
    return inner;
}

tg_ints tg_index_through(tg_ir *ir, const tg_node *view, const tg_ints *index)
{
    const tg_attrs *attrs = view->attrs;
    tg_ints inner = *index;
    inner.count = tg_node_rank(view->in[0]);
    switch (view->op) {
    case TG_OP_BROADCAST:
        return tg_ints_pick(index, &attrs->broadcast.axes);
    case TG_OP_RESHAPE:
        return reshaped_index(ir, &view->type->shape, index, &view->in[0]->type->shape);
    case TG_OP_TRANSPOSE:
        tg_place_positions(&inner, &attrs->transpose.order, index->at);
        return inner;
    case TG_OP_SLICE:
        for (int axis = 0; axis < inner.count; axis++)
            inner.at[axis] = tg_expr_mul_add(ir, index->at[axis], attrs->slice.step.at[axis],
                                             attrs->slice.start.at[axis]);
        return inner;
    case TG_OP_WINDOW:
        for (int i = 0; i < attrs->window.axes.count; i++) {
            tg_dim *position = &inner.at[attrs->window.axes.at[i]];
            tg_dim tap = tg_expr_mul(ir, index->at[inner.count + i], attrs->window.dilation.at[i]);
            *position = tg_expr_mul_add(ir, *position, attrs->window.stride.at[i], tap);
        }
        return inner;
    default:
        assert(view->op == TG_OP_REFINE);
        return inner;
    }
}
