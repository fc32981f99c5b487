#include "ir/build.h"

#include "ir/element.h"
#include "ir/infer.h"

#include <assert.h>
#include <math.h>

static bool is_identity(const tg_axes *axes, int rank)
{
    tg_axes identity = tg_ints_span(0, rank);
    return tg_ints_equal(axes, &identity);
}

static bool is_filled(const tg_ints *list, int count, int64_t value)
{
    tg_ints filled = tg_ints_filled(count, value);
    return tg_ints_equal(list, &filled);
}

const tg_node *tg_ir_param(tg_ir *ir, int index, const tg_type *type)
{
    return tg_ir_node(ir, TG_OP_PARAM, &(tg_param_attrs){type, index}, NULL, 0);
}

const tg_node *tg_ir_constant(tg_ir *ir, const tg_type *type, tg_blob *data)
{
    return tg_ir_node(ir, TG_OP_CONSTANT, &(tg_constant_attrs){type, data}, NULL, 0);
}

const tg_node *tg_ir_scalar(tg_ir *ir, tg_dtype dtype, double value)
{
    const tg_type *type = tg_ir_type(ir, dtype, &TG_SCALAR_SHAPE);
    alignas(double) char element[2 * sizeof(double)];
    tg_element_set(dtype, element, 0, value);
    /* A node copies a blob this small, so it may live on the stack. */
    return tg_ir_constant(ir, type, &(tg_blob){element, tg_dtype_size(dtype)});
}

const tg_node *tg_ir_filled(tg_ir *ir, const tg_type *type, double value)
{
    return tg_ir_broadcast(ir, tg_ir_scalar(ir, type->dtype, value), type->shape, TG_NO_INTS);
}

const tg_node *tg_ir_iota(tg_ir *ir, const tg_type *type, int axis)
{
    return tg_ir_node(ir, TG_OP_IOTA, &(tg_iota_attrs){type, axis}, NULL, 0);
}

const tg_node *tg_ir_size(tg_ir *ir, tg_dim value)
{
    return tg_ir_node(ir, TG_OP_SIZE, &(tg_size_attrs){value}, NULL, 0);
}

const tg_node *tg_ir_filled_with_dim(tg_ir *ir, const tg_type *type, tg_dim value)
{
    const tg_node *scalar = tg_ir_cast(ir, tg_ir_size(ir, value), type->dtype);
    return tg_ir_broadcast(ir, scalar, type->shape, TG_NO_INTS);
}

const tg_node *tg_ir_unary(tg_ir *ir, tg_op op, const tg_node *x)
{
    return tg_ir_node(ir, op, NULL, &x, 1);
}

const tg_node *tg_ir_binary(tg_ir *ir, tg_op op, const tg_node *a, const tg_node *b)
{
    return tg_ir_node(ir, op, NULL, (const tg_node *[]){a, b}, 2);
}

const tg_node *tg_ir_with_number(tg_ir *ir, tg_op op, const tg_node *x, double number)
{
    return tg_ir_binary(ir, op, x, tg_ir_filled(ir, x->type, number));
}

const tg_node *tg_ir_select(tg_ir *ir, const tg_node *condition, const tg_node *a, const tg_node *b)
{
    return tg_ir_node(ir, TG_OP_SELECT, NULL, (const tg_node *[]){condition, a, b}, 3);
}

const tg_node *tg_ir_fallback(tg_ir *ir, const tg_node *is_needed, const tg_node *direct,
                              const tg_node *fast)
{
    return tg_ir_node(ir, TG_OP_FALLBACK, NULL, (const tg_node *[]){is_needed, direct, fast}, 3);
}

const tg_node *tg_ir_cast(tg_ir *ir, const tg_node *x, tg_dtype to)
{
    return x->type->dtype == to ? x : tg_ir_node(ir, TG_OP_CAST, &(tg_cast_attrs){to}, &x, 1);
}

static bool is_complex(const tg_node *x)
{
    return tg_dtype_is(x->type->dtype, TG_COMPLEX);
}

const tg_node *tg_ir_widened(tg_ir *ir, const tg_node *x)
{
    return tg_ir_cast(ir, x, tg_working_dtype(x->type->dtype));
}

const tg_node *tg_ir_real(tg_ir *ir, const tg_node *z)
{
    if (z->op == TG_OP_COMPLEX)
        return z->in[0];
    return is_complex(z) ? tg_ir_unary(ir, TG_OP_REAL, z) : z;
}

const tg_node *tg_ir_imag(tg_ir *ir, const tg_node *z)
{
    if (z->op == TG_OP_COMPLEX)
        return z->in[1];
    return is_complex(z) ? tg_ir_unary(ir, TG_OP_IMAG, z) : tg_ir_filled(ir, z->type, 0);
}

const tg_node *tg_ir_conj(tg_ir *ir, const tg_node *z)
{
    if (!is_complex(z))
        return z;
    const tg_node *negated = tg_ir_unary(ir, TG_OP_NEG, tg_ir_imag(ir, z));
    return tg_ir_binary(ir, TG_OP_COMPLEX, tg_ir_real(ir, z), negated);
}

const tg_node *tg_ir_broadcast(tg_ir *ir, const tg_node *x, tg_shape shape, tg_axes axes)
{
    if (tg_ints_equal(&x->type->shape, &shape) && is_identity(&axes, shape.count))
        return x;
    return tg_ir_node(ir, TG_OP_BROADCAST, &(tg_broadcast_attrs){shape, axes}, &x, 1);
}

const tg_node *tg_ir_reshape(tg_ir *ir, const tg_node *x, tg_shape shape)
{
    if (tg_ints_equal(&x->type->shape, &shape))
        return x;
    return tg_ir_node(ir, TG_OP_RESHAPE, &(tg_reshape_attrs){shape}, &x, 1);
}

const tg_node *tg_ir_transpose(tg_ir *ir, const tg_node *x, tg_axes order)
{
    if (is_identity(&order, tg_node_rank(x)))
        return x;
    return tg_ir_node(ir, TG_OP_TRANSPOSE, &(tg_transpose_attrs){order}, &x, 1);
}

const tg_node *tg_ir_slice(tg_ir *ir, const tg_node *x, tg_slice_attrs slice)
{
    int rank = tg_node_rank(x);
    if (tg_ints_equal(&x->type->shape, &slice.shape) && is_filled(&slice.start, rank, 0) &&
        is_filled(&slice.step, rank, 1))
        return x;
    return tg_ir_node(ir, TG_OP_SLICE, &slice, &x, 1);
}

const tg_node *tg_ir_narrow(tg_ir *ir, const tg_node *x, int axis, tg_dim start, tg_dim length)
{
    int rank = tg_node_rank(x);
    assert(axis >= 0 && axis < rank);
    tg_slice_attrs slice = {x->type->shape, tg_ints_filled(rank, 0), tg_ints_filled(rank, 1)};
    slice.shape.at[axis] = length;
    slice.start.at[axis] = start;
    return tg_ir_slice(ir, x, slice);
}

const tg_node *tg_ir_window(tg_ir *ir, const tg_node *x, tg_window_attrs window)
{
    const tg_node *node = tg_ir_node(ir, TG_OP_WINDOW, &window, &x, 1);
    return window.axes.count ? node : x;
}

const tg_node *tg_ir_pad(tg_ir *ir, const tg_node *x, const tg_node *value, tg_ints before,
                         tg_ints after)
{
    const tg_node *node =
        tg_ir_node(ir, TG_OP_PAD, &(tg_pad_attrs){before, after}, (const tg_node *[]){x, value}, 2);
    return is_filled(&before, before.count, 0) && is_filled(&after, after.count, 0) ? x : node;
}

const tg_node *tg_ir_pad_axis(tg_ir *ir, const tg_node *x, const tg_node *value, int axis,
                              tg_dim before, tg_dim after)
{
    tg_ints befores = tg_ints_filled(tg_node_rank(x), 0), afters = befores;
    befores.at[axis] = before;
    afters.at[axis] = after;
    return tg_ir_pad(ir, x, value, befores, afters);
}

const tg_node *tg_ir_pad_zeros(tg_ir *ir, const tg_node *x, int axis, tg_dim before, tg_dim after)
{
    return tg_ir_pad_axis(ir, x, tg_ir_scalar(ir, x->type->dtype, 0), axis, before, after);
}

const tg_node *tg_ir_concat(tg_ir *ir, const tg_node *const *parts, int count, int axis)
{
    const tg_node *node = tg_ir_node(ir, TG_OP_CONCAT, &(tg_concat_attrs){axis}, parts, count);
    return count == 1 ? parts[0] : node;
}

const tg_node *tg_ir_gather_along(tg_ir *ir, const tg_node *x, const tg_node *indices, int axis)
{
    tg_gather_attrs gather = {tg_ints_span(0, tg_node_rank(x))};
    gather.follows.at[axis] = -1;
    return tg_ir_node(ir, TG_OP_GATHER, &gather, (const tg_node *[]){x, indices}, 2);
}

const tg_node *tg_ir_first_true(tg_ir *ir, const tg_node *condition, int axis)
{
    tg_dim length = tg_node_length(condition, axis);
    const tg_type *type = tg_ir_type(ir, tg_position_dtype(ir, length), &condition->type->shape);
    const tg_node *positions = tg_ir_select(ir, condition, tg_ir_iota(ir, type, axis),
                                            tg_ir_filled_with_dim(ir, type, length));
    return tg_ir_cast(ir, tg_ir_reduce(ir, TG_OP_MINIMUM, positions, TG_AXES(axis)), TG_I64);
}

const tg_node *tg_ir_reduce(tg_ir *ir, tg_op combine, const tg_node *x, tg_axes axes)
{
    const tg_node *node = tg_ir_node(ir, TG_OP_REDUCE, &(tg_reduce_attrs){combine, axes}, &x, 1);
    return axes.count ? node : x;
}

const tg_node *tg_ir_dot(tg_ir *ir, const tg_node *lhs, const tg_node *rhs, tg_dot_attrs dot)
{
    return tg_ir_node(ir, TG_OP_DOT, &dot, (const tg_node *[]){lhs, rhs}, 2);
}

const tg_node *tg_ir_stored(tg_ir *ir, const tg_node *x)
{
    return tg_ir_node(ir, TG_OP_BUFFER, &(tg_buffer_attrs){}, &x, 1);
}

const tg_node *tg_ir_result(tg_ir *ir, const tg_node *tuple, int index)
{
    return tg_ir_node(ir, TG_OP_RESULT, &(tg_result_attrs){index}, &tuple, 1);
}

tg_nodes tg_ir_results(tg_ir *ir, const tg_node *node)
{
    tg_nodes results = {};
    if (node->type)
        TG_PUSH(&ir->arena, results, node);
    for (tg_typing tuple = tg_typing_of(ir, node); !node->type && tg_infer(&tuple); tuple.result++)
        TG_PUSH(&ir->arena, results, tg_ir_result(ir, node, tuple.result));
    return results;
}

const tg_node *tg_ir_wrapped(tg_ir *ir, const tg_node *indices, tg_dim length)
{
    if (tg_dtype_is(indices->type->dtype, TG_UNSIGNED))
        return indices;
    indices = tg_ir_cast(ir, indices, TG_I64);
    const tg_node *is_negative =
        tg_ir_binary(ir, TG_OP_LT, indices, tg_ir_filled(ir, indices->type, 0));
    const tg_node *end =
        tg_ir_broadcast(ir, tg_ir_size(ir, length), indices->type->shape, TG_NO_INTS);
    return tg_ir_select(ir, is_negative, tg_ir_binary(ir, TG_OP_ADD, indices, end), indices);
}

const tg_node *tg_ir_identity(tg_ir *ir, tg_op combine, tg_dtype dtype)
{
    switch (combine) {
    case TG_OP_MUL:
        return tg_ir_scalar(ir, dtype, 1);
    case TG_OP_MINIMUM:
        return tg_ir_scalar(ir, dtype, INFINITY);
    case TG_OP_MAXIMUM:
        return tg_ir_scalar(ir, dtype, dtype == TG_BOOL ? 0 : -INFINITY);
    default:
        assert(combine == TG_OP_ADD);
        return tg_ir_scalar(ir, dtype, 0);
    }
}
