/* Slices, and their counterparts that put tensors together. */
#include "api/arrange.h"
#include "api/check.h"
#include "api/conform.h"
#include "ir/build.h"
#include "tgraph/dim.h"
#include "tgraph/index.h"
#include "tgraph/tensor.h"

typedef struct {
    int axis;
    tg_dim start, end;
    int64_t step;
} python_slice;

typedef struct {
    int axis;
    tg_dim start, length;
    int64_t step;
} span;

/* Where the sign is unknown, min(max(-position, 0), 1) tells whether it is negative. */
static tg_dim from_front(tg_ir *ir, tg_dim position, tg_dim length)
{
    tg_check_dim(ir, position);
    tg_dim is_negative = tg_expr_min(ir, tg_expr_max(ir, tg_expr_sub(ir, 0, position), 0), 1);
    return tg_expr_mul_add(ir, is_negative, length, position);
}

static tg_dim clamped_position(tg_ir *ir, tg_dim position, tg_dim length, bool backwards)
{
    tg_dim low = backwards ? -1 : 0, high = tg_expr_add(ir, length, low);
    if (position == TG_END)
        return high;
    if (position <= -TG_END)
        return low;
    return tg_expr_min(ir, tg_expr_max(ir, from_front(ir, position, length), low), high);
}

static span span_of(tg_ir *ir, const tg_node *x, const python_slice *slice)
{
    int axis = tg_checked_axis(slice->axis, tg_node_rank(x));
    tg_dim start = clamped_position(ir, slice->start, tg_node_length(x, axis), slice->step < 0);
    tg_dim end = clamped_position(ir, slice->end, tg_node_length(x, axis), slice->step < 0);
    tg_dim length = tg_step_count(ir, start, end, slice->step);

    /* A step that is never taken may be of any size, and would only overflow. */
    int64_t direction = slice->step < 0 ? -1 : 1;
    return (span){axis, start, length, tg_expr_at_most(ir, length, 1) ? direction : slice->step};
}

static const tg_node *build_slice(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    span part = span_of(ir, in[0], call->args);
    return tg_stepped(ir, in[0], part.axis, part.start, part.length, part.step);
}

tg_tensor *tg_slice(tg_tensor *x, int axis, tg_dim start, tg_dim end, int64_t step)
{
    return TG_RECORD("slice", build_slice, TG_OPERANDS(x),
                     .args = &(python_slice){axis, start, end, step});
}

static const tg_node *build_narrow(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    const span *part = call->args;
    int axis = tg_checked_axis(part->axis, tg_node_rank(in[0]));
    tg_check_dim(ir, part->length);
    tg_dim start = from_front(ir, part->start, tg_node_length(in[0], axis));
    return tg_ir_narrow(ir, in[0], axis, start, part->length);
}

tg_tensor *tg_narrow(tg_tensor *x, int axis, tg_dim start, tg_dim length)
{
    return TG_RECORD("narrow", build_narrow, TG_OPERANDS(x), .args = &(span){axis, start, length});
}

/* Puts the elements of `x` at the positions of `part`, among zeros, on an axis of `length`. */
static const tg_node *spread(tg_ir *ir, const tg_node *x, span part, tg_dim length)
{
    tg_shape shape = x->type->shape;
    shape.at[part.axis] = tg_expr_mul(ir, part.length, part.step);
    x = tg_ir_pad_zeros(ir, tg_with_axis(ir, x, part.axis + 1), part.axis + 1, 0, part.step - 1);
    x = tg_ir_pad_zeros(ir, tg_ir_reshape(ir, x, shape), part.axis, part.start, length);
    return tg_ir_narrow(ir, x, part.axis, 0, length);
}

static const tg_node *replaced(tg_ir *ir, const tg_node *x, span part, const tg_node *update)
{
    tg_dim length = tg_node_length(x, part.axis);
    if (part.step > 1) {
        const tg_node *chosen = tg_ir_filled(ir, tg_ir_type(ir, TG_BOOL, &update->type->shape), 1);
        return tg_ir_select(ir, spread(ir, chosen, part, length), spread(ir, update, part, length),
                            x);
    }
    tg_update_slice_attrs slice = {tg_ints_filled(tg_node_rank(x), 0)};
    slice.start.at[part.axis] = part.start;
    return tg_ir_node(ir, TG_OP_UPDATE_SLICE, &slice, (const tg_node *[]){x, update}, 2);
}

static const tg_node *build_slice_update(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    if (in[0]->type->dtype != in[1]->type->dtype)
        tg_fail(TG_ERR_DTYPE, "the update has another dtype");
    span part = span_of(ir, in[0], call->args);
    tg_shape shape = in[0]->type->shape;
    shape.at[part.axis] = part.length;
    const tg_node *update = tg_stretched(ir, in[1], &shape);
    if (tg_would_stretch(&in[1]->type->shape, &shape))
        tg_refuse_if_strict(call, "broadcasting");

    if (part.step < 0) {
        update = tg_reversed(ir, update, part.axis);
        part.start = tg_expr_mul_add(ir, tg_expr_sub(ir, part.length, 1), part.step, part.start);
        part.step = -part.step;
    }
    return replaced(ir, in[0], part, update);
}

tg_tensor *tg_slice_update(tg_tensor *x, int axis, tg_dim start, tg_dim end, int64_t step,
                           tg_tensor *update)
{
    return TG_RECORD("slice_update", build_slice_update, TG_OPERANDS(x, update),
                     .args = &(python_slice){axis, start, end, step});
}

static const tg_node *build_update_slice(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    tg_update_slice_attrs slice = {*(const tg_ints *)call->args};
    tg_check_dims(ir, &slice.start);
    int count = 2;
    for (int axis = 0; 2 + axis < call->count; axis++) {
        const tg_node *offset = in[2 + axis];
        if (!offset)
            continue;
        tg_check_family(offset->type->dtype, TG_INTEGER);
        if (tg_expr_product(ir, &offset->type->shape) != 1)
            tg_fail(TG_ERR_SHAPE, "the offset on axis %d must be one element", axis);
        in[count++] = tg_ir_cast(ir, tg_ir_reshape(ir, offset, TG_SCALAR_SHAPE), TG_I64);
        tg_ints_push(&slice.moved, axis);
    }
    return tg_ir_node(ir, TG_OP_UPDATE_SLICE, &slice, in, count);
}

tg_tensor *tg_dynamic_update_slice(tg_tensor *x, tg_tensor *update, tg_ints start,
                                   tg_tensor *const *offsets)
{
    tg_tensor *operands[2 + TG_MAX_RANK] = {x, update};
    int count = offsets && x ? tg_rank(x) : 0;
    for (int axis = 0; axis < count; axis++)
        operands[2 + axis] = offsets[axis];
    return TG_RECORD("dynamic_update_slice", build_update_slice, operands, 2 + count,
                     .optional = count, .args = &start);
}

typedef struct {
    int axis;
    const tg_dim *lengths;
    int count;
} division;

/* `x`, with the axis spelled as the sum of the parts. */
static const tg_node *build_divisible(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    const division *cut = call->args;
    int axis = tg_checked_axis(cut->axis, tg_node_rank(in[0]));
    if (cut->count < 1)
        tg_fail(TG_ERR_ARG, "the count of parts is %d", cut->count);

    tg_dim length = tg_node_length(in[0], axis);
    tg_dim total =
        cut->lengths ? 0 : tg_expr_mul(ir, tg_expr_div(ir, length, cut->count), cut->count);
    for (int i = 0; cut->lengths && i < cut->count; i++) {
        tg_check_dim(ir, cut->lengths[i]);
        if (tg_expr_at_most(ir, cut->lengths[i], -1))
            tg_fail(TG_ERR_SHAPE, "part %d has the length %s", i,
                    tg_expr_text(ir, cut->lengths[i]));
        total = tg_expr_add(ir, total, cut->lengths[i]);
    }
    if (!tg_may_be_equal(ir, total, length))
        tg_fail(TG_ERR_SHAPE, "%d %sparts add up to %s, but axis %d has length %s", cut->count,
                cut->lengths ? "" : "equal ", tg_expr_text(ir, total), axis,
                tg_expr_text(ir, length));
    return tg_refined_axis(ir, in[0], axis, total);
}

tg_status tg_split(tg_tensor *x, int axis, const tg_dim *lengths, int count, tg_tensor **parts)
{
    tg_graph *g = tg_graph_of(x);
    if (!parts)
        return tg_graph_fail(g, TG_ERR_ARG, "split: the list of parts is NULL");

    tg_tensor *whole = TG_RECORD("split", build_divisible, TG_OPERANDS(x),
                                 .args = &(division){axis, lengths, count});
    span part = {axis, 0, tg_dim_div(g, tg_length(whole, axis), count)};
    for (int i = 0; i < count; i++) {
        if (lengths)
            part.length = lengths[i];
        parts[i] = TG_RECORD("split", build_narrow, TG_OPERANDS(whole), .args = &part);
        part.start = tg_dim_add(g, part.start, part.length);
    }
    tg_release(whole);
    return tg_graph_status(g);
}

static const tg_node *build_flip(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    const tg_node *x = in[0];
    tg_axes axes = tg_checked_axes(call->args, tg_node_rank(x));
    TG_EACH (axis, axes)
        x = tg_reversed(ir, x, (int)*axis);
    return x;
}

tg_tensor *tg_flip(tg_tensor *x, tg_axes axes)
{
    return TG_RECORD("flip", build_flip, TG_OPERANDS(x), .args = &axes);
}

/* Gives the parts one dtype, and one spelling of each length but that of axis `free`. */
static void match_parts(tg_ir *ir, const tg_node **parts, const tg_call *call, int free)
{
    tg_promote_all(ir, parts, call->count, call);
    tg_shape shape = parts[0]->type->shape;
    for (int i = 1; i < call->count; i++) {
        if (tg_node_rank(parts[i]) != shape.count)
            tg_fail(TG_ERR_SHAPE, "part %d has rank %d, not %d", i, tg_node_rank(parts[i]),
                    shape.count);
        for (int axis = 0; axis < shape.count; axis++) {
            tg_dim length = tg_node_length(parts[i], axis);
            if (axis != free && !tg_may_be_equal(ir, length, shape.at[axis]))
                tg_fail(TG_ERR_SHAPE, "axis %d of part %d is %s, not %s", axis, i,
                        tg_expr_text(ir, length), tg_expr_text(ir, shape.at[axis]));
            shape.at[axis] = tg_plainer_length(ir, length, shape.at[axis]);
        }
    }
    for (int i = 0; i < call->count; i++) {
        if (free >= 0)
            shape.at[free] = tg_node_length(parts[i], free);
        parts[i] = tg_refined(ir, parts[i], &shape);
    }
}

static const tg_node *build_concat(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    int axis = tg_checked_axis(*(const int *)call->args, tg_node_rank(in[0]));
    match_parts(ir, in, call, axis);
    return tg_ir_concat(ir, in, call->count, axis);
}

tg_tensor *tg_concat(tg_tensor *const *parts, int count, int axis)
{
    return TG_RECORD("concat", build_concat, parts, count, .args = &axis);
}

static const tg_node *build_stack(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    int axis = tg_checked_axis(*(const int *)call->args, tg_node_rank(in[0]) + 1);
    match_parts(ir, in, call, -1);
    for (int i = 0; i < call->count; i++)
        in[i] = tg_with_axis(ir, in[i], axis);
    return tg_ir_concat(ir, in, call->count, axis);
}

tg_tensor *tg_stack(tg_tensor *const *parts, int count, int axis)
{
    return TG_RECORD("stack", build_stack, parts, count, .args = &axis);
}

static const tg_node *repeated(tg_ir *ir, const tg_node *x, int axis, tg_dim repeats)
{
    tg_shape shape = x->type->shape, copies = tg_spliced(&shape, axis, 0, &TG_SHAPE(repeats));
    shape.at[axis] = tg_expr_mul(ir, shape.at[axis], repeats);
    x = tg_ir_broadcast(ir, x, copies, tg_axes_other(&TG_AXES(axis), copies.count));
    return tg_ir_reshape(ir, x, shape);
}

static const tg_node *build_tile(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    tg_check_dims(ir, call->args);
    tg_ints repeats = tg_ones_before(call->args, tg_node_rank(in[0]));
    const tg_node *x = tg_ir_reshape(ir, in[0], tg_ones_before(&in[0]->type->shape, repeats.count));
    for (int axis = 0; axis < repeats.count; axis++) {
        if (tg_expr_at_most(ir, repeats.at[axis], -1))
            tg_fail(TG_ERR_ARG, "%s holds a negative count", tg_ints_text(ir, call->args));
        if (repeats.at[axis] != 1)
            x = repeated(ir, x, axis, repeats.at[axis]);
    }
    return x;
}

tg_tensor *tg_tile(tg_tensor *x, tg_ints repeats)
{
    return TG_RECORD("tile", build_tile, TG_OPERANDS(x), .args = &repeats);
}
