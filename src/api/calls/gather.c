/* Reading and writing elements at indices that are data. */
#include "api/arrange.h"
#include "api/check.h"
#include "api/conform.h"
#include "ir/build.h"
#include "tgraph/index.h"
#include "tgraph/scatter.h"
#include "tgraph/tensor.h"

#include <string.h>

enum { INDEXED = -1 };

static const tg_node *wrapped(tg_ir *ir, const tg_node *indices, tg_dim length)
{
    if (!tg_dtype_is(indices->type->dtype, TG_INTEGER))
        tg_fail(TG_ERR_DTYPE, "the indices are %s, not integers",
                tg_dtype_name(indices->type->dtype));
    return tg_ir_wrapped(ir, indices, length);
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

/* Fills `operands` with `x` and then the indices. False if those are no such list. */
static bool list_operands(const char *name, tg_tensor **operands, tg_tensor *x,
                          tg_tensor *const *indices, int count)
{
    if (!indices || count < 1 || count > TG_MAX_RANK) {
        tg_graph_fail(tg_graph_of(x), TG_ERR_ARG, "%s: the indices are not a list of 1 to %d", name,
                      TG_MAX_RANK);
        return false;
    }
    operands[0] = x;
    memcpy((void *)(operands + 1), (const void *)indices, (size_t)count * sizeof *operands);
    return true;
}

tg_tensor *tg_gather(tg_tensor *x, tg_tensor *const *indices, int count)
{
    tg_tensor *operands[1 + TG_MAX_RANK];
    if (!list_operands("gather", operands, x, indices, count))
        return NULL;
    return TG_RECORD("gather", build_gather, operands, 1 + count);
}

static int axis_along(const tg_node *x, const tg_node *indices, int axis)
{
    int rank = tg_node_rank(x);
    axis = tg_checked_axis(axis, rank);
    if (tg_node_rank(indices) != rank)
        tg_fail(TG_ERR_SHAPE, "the indices have rank %d, not %d", tg_node_rank(indices), rank);
    return axis;
}

static const tg_node *build_take_along_axis(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    const tg_node *x = in[0], *indices = in[1];
    int axis = axis_along(x, indices, *(const int *)call->args);

    tg_shape across = x->type->shape;
    across.at[axis] = tg_node_length(indices, axis);
    tg_shape shape = tg_common_shape(ir, &across, &indices->type->shape), source = shape;
    if (tg_would_stretch(&across, &shape) || tg_would_stretch(&indices->type->shape, &shape))
        tg_refuse_if_strict(call, "broadcasting");
    source.at[axis] = tg_node_length(x, axis);

    indices = tg_stretched(ir, wrapped(ir, indices, source.at[axis]), &shape);
    return tg_ir_gather_along(ir, tg_stretched(ir, x, &source), indices, axis);
}

tg_tensor *tg_take_along_axis(tg_tensor *x, tg_tensor *indices, int axis)
{
    return TG_RECORD("take_along_axis", build_take_along_axis, TG_OPERANDS(x, indices),
                     .args = &axis);
}

typedef struct {
    tg_call_builder *mirrored; /* builds a gather of all operands but the last, the updates */
    int axis;
    tg_scatter_mode mode;
} writing;

static const tg_node *build_scatter(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    const writing *how = call->args;
    if ((unsigned)how->mode > TG_SCATTER_MIN)
        tg_fail(TG_ERR_ARG, "%d is not a tg_scatter_mode", (int)how->mode);
    tg_call reading = *call;
    reading.count--;
    reading.args = &how->axis;
    const tg_node *gather = how->mirrored(ir, in, &reading), *updates = in[reading.count];
    if (tg_node_rank(updates) && tg_would_stretch(&updates->type->shape, &gather->type->shape))
        tg_refuse_if_strict(call, "broadcasting");

    in[1] = tg_stretched(ir, updates, &gather->type->shape);
    for (int i = 1; i < gather->in_count; i++)
        in[1 + i] = gather->in[i];
    tg_scatter_attrs scatter = {gather->attrs->gather.follows, how->mode};
    return tg_ir_node(ir, TG_OP_SCATTER, &scatter, in, call->count);
}

tg_tensor *tg_put(tg_tensor *x, tg_tensor *indices, tg_tensor *updates, int axis,
                  tg_scatter_mode mode)
{
    return TG_RECORD("put", build_scatter, TG_OPERANDS(x, indices, updates),
                     .args = &(writing){build_take, axis, mode});
}

static const tg_node *build_unstretched_take(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    int axis = axis_along(in[0], in[1], *(const int *)call->args);
    return tg_ir_gather_along(ir, in[0], wrapped(ir, in[1], tg_node_length(in[0], axis)), axis);
}

tg_tensor *tg_put_along_axis(tg_tensor *x, tg_tensor *indices, tg_tensor *updates, int axis,
                             tg_scatter_mode mode)
{
    return TG_RECORD("put_along_axis", build_scatter, TG_OPERANDS(x, indices, updates),
                     .args = &(writing){build_unstretched_take, axis, mode});
}

tg_tensor *tg_scatter(tg_tensor *x, tg_tensor *const *indices, int count, tg_tensor *updates,
                      tg_scatter_mode mode)
{
    tg_tensor *operands[2 + TG_MAX_RANK];
    if (!list_operands("scatter", operands, x, indices, count))
        return NULL;
    operands[1 + count] = updates;
    return TG_RECORD("scatter", build_scatter, operands, 2 + count,
                     .args = &(writing){build_gather, .mode = mode});
}
