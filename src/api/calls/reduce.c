#include "tgraph/reduce.h"

#include "api/arrange.h"
#include "api/check.h"
#include "api/conform.h"
#include "ir/build.h"
#include "tgraph/tensor.h"

typedef struct reduction reduction;

/* Drops how->axes, which are ascending. */
typedef const tg_node *reducer(tg_ir *ir, const tg_node *x, const reduction *how);

struct reduction {
    reducer *reduce;
    tg_op combine;
    tg_axes axes;
    tg_reduced_axes reduced;
    int correction;
};

static const tg_node *combined(tg_ir *ir, const tg_node *x, const reduction *how)
{
    return how->axes.count ? tg_ir_reduce(ir, how->combine, x, how->axes) : x;
}

/* `reduced` repeated along the axes that it lost from `x`. */
static const tg_node *restored(tg_ir *ir, const tg_node *reduced, const tg_node *x,
                               const reduction *how)
{
    return tg_ir_broadcast(ir, reduced, x->type->shape, tg_axes_other(&how->axes, tg_node_rank(x)));
}

static const tg_node *accumulate(tg_ir *ir, const tg_node *x, const reduction *how)
{
    if (tg_dtype_is(x->type->dtype, TG_BITS))
        return combined(ir, tg_ir_cast(ir, x, TG_I64), how);
    return tg_ir_cast(ir, combined(ir, tg_ir_widened(ir, x), how), x->type->dtype);
}

static const tg_node *sum_over_count(tg_ir *ir, const tg_node *x, const reduction *how, int less)
{
    tg_shape lengths = tg_ints_pick(&x->type->shape, &how->axes);
    tg_dim count = tg_expr_max(ir, tg_expr_sub(ir, tg_expr_product(ir, &lengths), less), 0);
    const tg_node *sum = combined(ir, x, how);
    return tg_ir_binary(ir, TG_OP_DIV, sum, tg_ir_filled_with_dim(ir, sum->type, count));
}

static const tg_node *mean(tg_ir *ir, const tg_node *x, const reduction *how)
{
    tg_check_family(x->type->dtype, TG_INEXACT);
    return tg_ir_cast(ir, sum_over_count(ir, tg_ir_widened(ir, x), how, 0), x->type->dtype);
}

/* In two passes, because the mean of squares less the squared mean cancels. */
static const tg_node *variance(tg_ir *ir, const tg_node *x, const reduction *how)
{
    tg_check_family(x->type->dtype, TG_FLOAT);
    const tg_node *wide = tg_ir_widened(ir, x);
    const tg_node *distance =
        tg_ir_binary(ir, TG_OP_SUB, wide, restored(ir, mean(ir, wide, how), x, how));
    const tg_node *squares = tg_ir_binary(ir, TG_OP_MUL, distance, distance);
    return tg_ir_cast(ir, sum_over_count(ir, squares, how, how->correction), x->type->dtype);
}

static const tg_node *extreme(tg_ir *ir, const tg_node *x, const reduction *how)
{
    tg_check_family(x->type->dtype, TG_ORDERED);
    return combined(ir, x, how);
}

static const tg_node *truth(tg_ir *ir, const tg_node *x, const reduction *how)
{
    return combined(ir, tg_ir_cast(ir, x, TG_BOOL), how);
}

/* The least position that holds the extreme. If that is NaN, only NaNs qualify. */
static const tg_node *position_of_extreme(tg_ir *ir, const tg_node *x, const reduction *how)
{
    int axis = (int)how->axes.at[0];
    if (tg_node_length(x, axis) == 0)
        tg_fail(TG_ERR_SHAPE, "axis %d is empty", axis);
    x = tg_refined_axis(ir, x, axis, tg_expr_max(ir, tg_node_length(x, axis), 1));

    const tg_node *is_extreme =
        tg_ir_binary(ir, TG_OP_EQ, x, restored(ir, extreme(ir, x, how), x, how));
    if (tg_dtype_is(x->type->dtype, TG_FLOAT))
        is_extreme = tg_ir_binary(ir, TG_OP_OR, is_extreme, tg_ir_binary(ir, TG_OP_NE, x, x));
    return tg_ir_first_true(ir, is_extreme, axis);
}

static const tg_node *build_reduction(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    reduction how = *(const reduction *)call->args;
    if (how.reduced != TG_DROP_AXES && how.reduced != TG_KEEP_AXES)
        tg_fail(TG_ERR_ARG, "%d is neither TG_DROP_AXES nor TG_KEEP_AXES", (int)how.reduced);

    int rank = tg_node_rank(in[0]);
    tg_axes kept = {};
    if (!tg_ints_equal(&TG_ALL_AXES, &how.axes)) {
        how.axes = tg_checked_axes(&how.axes, rank);
        kept = tg_axes_other(&how.axes, rank);
    }
    how.axes = tg_axes_other(&kept, rank);

    const tg_node *result = how.reduce(ir, in[0], &how);
    if (how.reduced == TG_DROP_AXES)
        return result;
    tg_shape shape = in[0]->type->shape;
    TG_EACH (axis, how.axes)
        shape.at[*axis] = 1;
    return tg_ir_broadcast(ir, result, shape, kept);
}

static tg_tensor *record(const char *name, tg_tensor *x, const reduction *how)
{
    return TG_RECORD(name, build_reduction, TG_OPERANDS(x), .args = how);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): it takes the pointer type for a product */
#define REDUCTION(name, reduce, combine)                                               \
    tg_tensor *tg_##name(tg_tensor *x, tg_axes axes, tg_reduced_axes reduced)          \
    {                                                                                  \
        return record(#name, x, &(reduction){reduce, TG_OP_##combine, axes, reduced}); \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

REDUCTION(sum, accumulate, ADD)
REDUCTION(product, accumulate, MUL)
REDUCTION(mean, mean, ADD)
REDUCTION(max, extreme, MAXIMUM)
REDUCTION(min, extreme, MINIMUM)
REDUCTION(any, truth, MAXIMUM)
REDUCTION(all, truth, MINIMUM)

tg_tensor *tg_variance(tg_tensor *x, tg_axes axes, int correction, tg_reduced_axes reduced)
{
    return record("variance", x, &(reduction){variance, TG_OP_ADD, axes, reduced, correction});
}

tg_tensor *tg_argmax(tg_tensor *x, int axis, tg_reduced_axes reduced)
{
    return record("argmax", x,
                  &(reduction){position_of_extreme, TG_OP_MAXIMUM, TG_AXES(axis), reduced});
}

tg_tensor *tg_argmin(tg_tensor *x, int axis, tg_reduced_axes reduced)
{
    return record("argmin", x,
                  &(reduction){position_of_extreme, TG_OP_MINIMUM, TG_AXES(axis), reduced});
}

tg_tensor *tg_sum_flagged(tg_tensor *x, const bool *flags, int count)
{
    if (count < 0 || count > tg_rank(x) || (count && !flags)) {
        tg_graph_fail(tg_graph_of(x), TG_ERR_ARG, "sum_flagged: %d flags%s do not fit rank %d",
                      count, flags ? "" : " at NULL", tg_rank(x));
        return NULL;
    }
    reduction how = {accumulate, TG_OP_ADD};
    for (int axis = 0; axis < count; axis++)
        if (flags[axis])
            tg_ints_push(&how.axes, axis);
    return record("sum_flagged", x, &how);
}
