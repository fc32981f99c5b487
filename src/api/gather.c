/* Picking elements by indices that are data. */
#include "api/arrange.h"
#include "api/check.h"
#include "api/conform.h"
#include "ir/build.h"
#include "tgraph/index.h"
#include "tgraph/tensor.h"

#include <string.h>

enum { INDEXED = -1 };

/* Negative indices count from `length`. One that is still outside is left for the gather to find.
 */
static const tg_node *wrapped(tg_ir *ir, const tg_node *indices, tg_dim length)
{
    if (!tg_dtype_is(indices->type->dtype, TG_INTEGER))
        tg_fail(TG_ERR_DTYPE, "the indices are %s, not integers",
                tg_dtype_name(indices->type->dtype));
    if (tg_dtype_is(indices->type->dtype, TG_UNSIGNED))
        return indices;

    indices = tg_ir_cast(ir, indices, TG_I64);
    const tg_node *is_negative =
        tg_ir_binary(ir, TG_OP_LT, indices, tg_ir_filled(ir, indices->type, 0));
    const tg_node *from_end =
        tg_ir_binary(ir, TG_OP_ADD, indices, tg_filled_with_dim(ir, indices->type, length));
    return tg_ir_select(ir, is_negative, from_end, indices);
}

/* Indexes `count` axes of in[0] from `first` on by the other operands, which have one shape. Their
 * axes take the place of those. */
static const tg_node *indexed(tg_ir *ir, const tg_node **in, int first, int count)
{
    const tg_shape *source = &in[0]->type->shape, *inserted = &in[1]->type->shape;
    tg_shape shape = tg_spliced(source, first, count, inserted);
    tg_axes places = tg_ints_span(first, first + inserted->count);
    tg_axes kept = tg_axes_other(&places, shape.count), marks = tg_ints_filled(count, INDEXED);
    for (int i = 0; i < count; i++)
        in[1 + i] =
            tg_ir_broadcast(ir, wrapped(ir, in[1 + i], source->at[first + i]), shape, places);
    tg_gather_attrs gather = {tg_spliced(&kept, first, 0, &marks)};
    return tg_ir_node(ir, TG_OP_GATHER, &gather, in, 1 + count);
}

static const tg_node *build_take(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    return indexed(ir, in, tg_checked_axis(*(const int *)call->args, tg_node_rank(in[0])), 1);
}

tg_tensor *tg_take(tg_tensor *x, tg_tensor *indices, int axis)
{
    return TG_RECORD("take", build_take, TG_OPERANDS(x, indices), .args = &axis);
}

static const tg_node *build_gather(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    int count = call->count - 1;
    if (count > tg_node_rank(in[0]))
        tg_fail(TG_ERR_SHAPE, "%d indices are too many for rank %d", count, tg_node_rank(in[0]));
    tg_stretch_all(ir, in + 1, count, call);
    return indexed(ir, in, 0, count);
}

tg_tensor *tg_gather(tg_tensor *x, tg_tensor *const *indices, int count)
{
    if (!indices || count < 1 || count > TG_MAX_RANK) {
        tg_graph_fail(tg_graph_of(x), TG_ERR_ARG, "gather: the indices are not a list of 1 to %d",
                      TG_MAX_RANK);
        return NULL;
    }
    tg_tensor *operands[1 + TG_MAX_RANK] = {x};
    memcpy((void *)(operands + 1), (const void *)indices, (size_t)count * sizeof *operands);
    return TG_RECORD("gather", build_gather, operands, 1 + count);
}

static const tg_node *build_take_along_axis(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    const tg_node *x = in[0], *indices = in[1];
    int rank = tg_node_rank(x), axis = tg_checked_axis(*(const int *)call->args, rank);
    if (tg_node_rank(indices) != rank)
        tg_fail(TG_ERR_SHAPE, "the indices have rank %d, not %d", tg_node_rank(indices), rank);

    tg_shape across = x->type->shape;
    across.at[axis] = tg_node_length(indices, axis);
    tg_shape shape = tg_common_shape(ir, &across, &indices->type->shape), source = shape;
    if (tg_would_stretch(&across, &shape) || tg_would_stretch(&indices->type->shape, &shape))
        tg_refuse_if_strict(call, "broadcasting");
    source.at[axis] = tg_node_length(x, axis);

    in[0] = tg_stretched(ir, x, &source);
    in[1] = tg_stretched(ir, wrapped(ir, indices, source.at[axis]), &shape);
    tg_gather_attrs gather = {tg_ints_span(0, rank)};
    gather.follows.at[axis] = INDEXED;
    return tg_ir_node(ir, TG_OP_GATHER, &gather, in, 2);
}

tg_tensor *tg_take_along_axis(tg_tensor *x, tg_tensor *indices, int axis)
{
    return TG_RECORD("take_along_axis", build_take_along_axis, TG_OPERANDS(x, indices),
                     .args = &axis);
}
