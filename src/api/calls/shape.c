#include "tgraph/shape.h"

#include "api/arrange.h"
#include "api/check.h"
#include "api/conform.h"
#include "api/handle.h"
#include "ir/build.h"

#define RECORD_VIEW(name, build, x, arguments) \
    TG_RECORD(name, build, TG_OPERANDS(x), .args = (arguments), .is_view = true)

/* The length that -1 stands for beside `others`. Factors that both sides have cancel first, which
 * keeps symbols out of the divisor. */
static tg_dim remaining_length(tg_ir *ir, tg_shape lengths, tg_shape others)
{
    if (tg_ints_find(&others, 0) >= 0)
        tg_fail(TG_ERR_SHAPE, "-1 is ambiguous beside a length of 0");
    TG_EACH (other, others) {
        int same = tg_ints_find(&lengths, *other);
        if (same >= 0)
            *other = lengths.at[same] = 1;
    }
    return tg_expr_div(ir, tg_expr_product(ir, &lengths), tg_expr_product(ir, &others));
}

static const tg_node *build_reshape(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    const tg_shape *given = call->args, *from = &in[0]->type->shape;
    tg_check_dims(ir, given);
    tg_shape shape = *given;
    int open = tg_ints_find(&shape, -1);
    if (open >= 0) {
        shape.at[open] = 1;
        if (tg_ints_find(&shape, -1) >= 0)
            tg_fail(TG_ERR_SHAPE, "%s has more than one -1", tg_ints_text(ir, given));
    }
    tg_ir_type(ir, in[0]->type->dtype, &shape); /* refuses negative lengths before they divide */
    if (open >= 0)
        shape.at[open] = remaining_length(ir, *from, shape);

    tg_dim count = tg_expr_product(ir, from);
    if (!tg_may_be_equal(ir, count, tg_expr_product(ir, &shape)))
        tg_fail(TG_ERR_SHAPE, "%s elements do not make the shape %s", tg_expr_text(ir, count),
                tg_ints_text(ir, given));
    return tg_ir_reshape(ir, in[0], shape);
}

tg_tensor *tg_reshape(tg_tensor *x, tg_shape shape)
{
    return RECORD_VIEW("reshape", build_reshape, x, &shape);
}

tg_tensor *tg_flatten(tg_tensor *x)
{
    return RECORD_VIEW("flatten", build_reshape, x, &TG_SHAPE(-1));
}

static const tg_node *build_squeeze(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    (void)call;
    tg_shape shape = {};
    TG_EACH (length, in[0]->type->shape)
        if (*length != 1)
            tg_ints_push(&shape, *length);
    return tg_ir_reshape(ir, in[0], shape);
}

tg_tensor *tg_squeeze(tg_tensor *x)
{
    return RECORD_VIEW("squeeze", build_squeeze, x, NULL);
}

static const tg_node *build_squeeze_axis(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    int axis = tg_checked_axis(*(const int *)call->args, tg_node_rank(in[0]));
    tg_dim length = tg_node_length(in[0], axis);
    if (!tg_may_be_equal(ir, length, 1))
        tg_fail(TG_ERR_SHAPE, "axis %d has length %s, not 1", axis, tg_expr_text(ir, length));
    return tg_ir_reshape(ir, tg_refined_axis(ir, in[0], axis, 1),
                         tg_spliced(&in[0]->type->shape, axis, 1, &TG_NO_INTS));
}

tg_tensor *tg_squeeze_axis(tg_tensor *x, int axis)
{
    return RECORD_VIEW("squeeze_axis", build_squeeze_axis, x, &axis);
}

static const tg_node *build_unsqueeze(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    return tg_with_axis(ir, in[0],
                        tg_checked_axis(*(const int *)call->args, tg_node_rank(in[0]) + 1));
}

tg_tensor *tg_unsqueeze(tg_tensor *x, int axis)
{
    return RECORD_VIEW("unsqueeze", build_unsqueeze, x, &axis);
}

static const tg_shape *checked_shape(tg_ir *ir, const tg_node *x, const tg_shape *shape)
{
    return &tg_checked_type(ir, x->type->dtype, shape)->shape;
}

static const tg_node *build_expect_shape(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    return tg_refined(ir, in[0], checked_shape(ir, in[0], call->args));
}

tg_tensor *tg_expect_shape(tg_tensor *x, tg_shape shape)
{
    return RECORD_VIEW("expect_shape", build_expect_shape, x, &shape);
}

static const tg_node *build_permute(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    int rank = tg_node_rank(in[0]);
    tg_axes order = tg_checked_axes(call->args, rank);
    if (order.count != rank)
        tg_fail(TG_ERR_ARG, "%s is not a permutation of %d axes", tg_ints_text(ir, call->args),
                rank);
    return tg_ir_transpose(ir, in[0], order);
}

tg_tensor *tg_permute(tg_tensor *x, tg_axes order)
{
    return RECORD_VIEW("permute", build_permute, x, &order);
}

static const tg_node *build_swap_axes(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    const int *given = call->args;
    int rank = tg_node_rank(in[0]);
    int first = tg_checked_axis(given[0], rank), second = tg_checked_axis(given[1], rank);
    tg_axes order = tg_ints_span(0, rank);
    order.at[first] = second;
    order.at[second] = first;
    return tg_ir_transpose(ir, in[0], order);
}

tg_tensor *tg_swap_axes(tg_tensor *x, int first, int second)
{
    const int axes[] = {first, second};
    return RECORD_VIEW("swap_axes", build_swap_axes, x, axes);
}

static const tg_node *build_transpose(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    (void)call;
    if (tg_node_rank(in[0]) != 2)
        tg_fail(TG_ERR_SHAPE, "the rank is %d, not 2", tg_node_rank(in[0]));
    return tg_ir_transpose(ir, in[0], TG_AXES(1, 0));
}

tg_tensor *tg_transpose(tg_tensor *x)
{
    return RECORD_VIEW("transpose", build_transpose, x, NULL);
}

static const tg_node *build_broadcast_to(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    return tg_stretched(ir, in[0], checked_shape(ir, in[0], call->args));
}

tg_tensor *tg_broadcast_to(tg_tensor *x, tg_shape shape)
{
    return RECORD_VIEW("broadcast_to", build_broadcast_to, x, &shape);
}

static const tg_node *build_broadcast(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    tg_shape shape = tg_common_shape(ir, &in[0]->type->shape, checked_shape(ir, in[0], call->args));
    return tg_stretched(ir, in[0], &shape);
}

tg_tensor *tg_broadcast(tg_tensor *x, tg_shape shape)
{
    return RECORD_VIEW("broadcast", build_broadcast, x, &shape);
}

static const tg_node *build_broadcast_in_dim(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    const tg_broadcast_attrs *given = call->args;
    const tg_shape *shape = checked_shape(ir, in[0], &given->shape);
    tg_axes axes = tg_checked_axes(&given->axes, shape->count);
    if (axes.count != tg_node_rank(in[0]))
        tg_fail(TG_ERR_ARG, "%s does not place each of %d axes", tg_ints_text(ir, &given->axes),
                tg_node_rank(in[0]));
    return tg_stretched_along(ir, in[0], shape, &axes);
}

tg_tensor *tg_broadcast_in_dim(tg_tensor *x, tg_shape shape, tg_axes axes)
{
    tg_broadcast_attrs given = {shape, axes};
    return RECORD_VIEW("broadcast_in_dim", build_broadcast_in_dim, x, &given);
}

typedef struct {
    tg_graph *graph;
    tg_tensor *const *tensors;
    int count;
    tg_shape shape;
} meeting;

static void find_common_shape(void *data)
{
    meeting *all = data;
    for (int i = 0; i < all->count; i++) {
        tg_handle_check(all->graph, all->tensors[i]);
        all->shape =
            tg_common_shape(&all->graph->ir, &all->shape, &all->tensors[i]->value->type->shape);
    }
}

tg_status tg_broadcast_tensors(tg_tensor *const *tensors, int count, tg_tensor **results)
{
    const char *name = "broadcast_tensors";
    meeting all = {tg_graph_among(tensors, count), tensors, count};
    if (!results)
        return tg_graph_fail(all.graph, TG_ERR_ARG, "%s: the list of results is NULL", name);
    tg_graph_try(all.graph, name, find_common_shape, &all);
    for (int i = 0; i < count; i++)
        results[i] =
            all.graph ? RECORD_VIEW(name, build_broadcast_to, tensors[i], &all.shape) : NULL;
    return tg_graph_status(all.graph);
}
