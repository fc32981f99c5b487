/* Only positions are sorted. The values are a gather, which fuses and has a gradient. */
#include "tgraph/sort.h"

#include "api/check.h"
#include "api/record.h"
#include "ir/build.h"

typedef struct {
    int axis;
    tg_direction direction;
    const tg_dim *count; /* NULL for all */
} ordering;

static const tg_node *build_positions(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    const ordering *how = call->args;
    int rank = tg_node_rank(in[0]), axis = tg_checked_axis(how->axis, rank);
    if (how->direction != TG_ASCENDING && how->direction != TG_DESCENDING)
        tg_fail(TG_ERR_ARG, "%d is neither TG_ASCENDING nor TG_DESCENDING", (int)how->direction);
    tg_argsort_attrs argsort = {how->count ? *how->count : tg_node_length(in[0], axis),
                                how->direction == TG_DESCENDING};
    tg_check_dim(ir, argsort.count);

    tg_axes order = tg_axes_other(&TG_AXES(axis), rank);
    tg_ints_push(&order, axis);
    const tg_node *rows = tg_ir_transpose(ir, in[0], order);
    return tg_ir_transpose(ir, tg_ir_node(ir, TG_OP_ARGSORT, &argsort, &rows, 1),
                           tg_axes_inverse(&order));
}

static const tg_node *build_values(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    int axis = tg_checked_axis(((const ordering *)call->args)->axis, tg_node_rank(in[0]));
    return tg_ir_gather_along(ir, in[0], in[1], axis);
}

static tg_tensor *ordered(const char *name, tg_tensor *x, const ordering *how,
                          tg_tensor **positions)
{
    tg_tensor *order = TG_RECORD(name, build_positions, TG_OPERANDS(x), .args = how);
    tg_tensor *values = TG_RECORD(name, build_values, TG_OPERANDS(x, order), .args = how);
    if (positions)
        *positions = values ? order : NULL;
    if (!positions || !values)
        tg_release(order);
    return values;
}

tg_tensor *tg_argsort(tg_tensor *x, int axis, tg_direction direction)
{
    return TG_RECORD("argsort", build_positions, TG_OPERANDS(x),
                     .args = &(ordering){axis, direction});
}

tg_tensor *tg_sort(tg_tensor *x, int axis, tg_direction direction, tg_tensor **positions)
{
    return ordered("sort", x, &(ordering){axis, direction}, positions);
}

tg_tensor *tg_top_k(tg_tensor *x, tg_dim k, int axis, tg_direction direction, tg_tensor **positions)
{
    return ordered("top_k", x, &(ordering){axis, direction, &k}, positions);
}
