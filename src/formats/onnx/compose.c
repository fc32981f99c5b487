#include "formats/onnx/compose.h"

#include "formats/onnx/node.h"

tg_tensor *tg_onnx_widened(tg_tensor *x)
{
    return x ? tg_cast(x, tg_working_dtype(tg_dtype_of(x))) : NULL;
}

tg_tensor *tg_onnx_length_like(tg_tensor *x, tg_dim length)
{
    return tg_cast(tg_from_dim(tg_graph_of(x), length), tg_dtype_of(x));
}

tg_dim tg_onnx_span_size(const tg_tensor *x, int first, int end)
{
    tg_dim size = 1;
    for (int axis = first; axis < end; axis++)
        size = tg_dim_mul(tg_graph_of(x), size, tg_length(x, axis));
    return size;
}

tg_tensor *tg_onnx_along(tg_tensor *vector, int axis, int rank)
{
    tg_shape shape = tg_ints_filled(rank, 1);
    shape.at[tg_onnx_axis(axis, rank)] = tg_element_count(vector);
    return tg_reshape(vector, shape);
}

tg_tensor *tg_onnx_move_axis(tg_tensor *x, int64_t from, int64_t to)
{
    int rank = tg_rank(x), moved = tg_onnx_axis(from, rank), place = tg_onnx_axis(to, rank);
    tg_axes others = tg_axes_other(&TG_AXES(moved), rank), order = TG_NO_INTS;
    for (int axis = 0, next = 0; axis < rank; axis++)
        tg_ints_push(&order, axis == place ? moved : others.at[next++]);
    return tg_permute(x, order);
}

/* `x` with the lengths `tail` in place of its last `count`. */
static tg_tensor *with_last_lengths(tg_tensor *x, int count, tg_shape tail)
{
    tg_shape head = tg_shape_of(x);
    head.count = head.count > count ? head.count - count : 0;
    return tg_reshape(x, tg_ints_join(&head, &tail));
}

tg_tensor *tg_onnx_split_last(tg_tensor *x, tg_dim parts)
{
    return with_last_lengths(x, 1,
                             TG_SHAPE(parts, tg_dim_div(tg_graph_of(x), tg_length(x, -1), parts)));
}

tg_tensor *tg_onnx_merge_last(tg_tensor *x)
{
    return with_last_lengths(x, 2, TG_SHAPE(tg_onnx_span_size(x, -2, 0)));
}

tg_tensor *tg_onnx_column(tg_tensor *x, int index)
{
    return tg_squeeze_axis(tg_narrow(x, -1, index, 1), -1);
}

tg_tensor *tg_onnx_repeat_each(tg_tensor *x, int axis, tg_dim length)
{
    if (!x || tg_length(x, axis) == length)
        return x;
    x = tg_unsqueeze(tg_swap_axes(x, axis, -1), -1);
    x = tg_broadcast(x, TG_SHAPE(tg_dim_div(tg_graph_of(x), length, tg_length(x, -2))));
    return tg_swap_axes(with_last_lengths(x, 2, TG_SHAPE(length)), axis, -1);
}

int tg_onnx_split_tuples(tg_tensor *tuples, int most, tg_tensor **by_axis)
{
    tg_dim count = tg_length(tuples, -1);
    if (!tg_dim_is_number(count) || count < 1 || count > most)
        tg_fail(TG_ERR_SHAPE, "tuples of %s indices do not fit %d axes",
                tg_dim_text(tg_graph_of(tuples), count), most);
    for (int i = 0; i < count; i++)
        by_axis[i] = tg_onnx_column(tuples, i);
    return (int)count;
}
