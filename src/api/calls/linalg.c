#include "tgraph/linalg.h"

#include "api/arrange.h"
#include "api/check.h"
#include "api/conform.h"
#include "ir/build.h"

/* Gives each pair of axes one spelling of its length. */
static void pair_axes(tg_ir *ir, const tg_node **in, const char *role, const tg_axes *lhs_axes,
                      const tg_axes *rhs_axes)
{
    if (lhs_axes->count != rhs_axes->count)
        tg_fail(TG_ERR_ARG, "lhs has %d %s axes but rhs has %d", lhs_axes->count, role,
                rhs_axes->count);
    for (int i = 0; i < lhs_axes->count; i++) {
        int left = (int)lhs_axes->at[i], right = (int)rhs_axes->at[i];
        tg_dim a = tg_node_length(in[0], left), b = tg_node_length(in[1], right);
        if (!tg_may_be_equal(ir, a, b))
            tg_fail(TG_ERR_SHAPE, "%s lhs axis %d is %s but rhs axis %d is %s", role, left,
                    tg_expr_text(ir, a), right, tg_expr_text(ir, b));
        in[0] = tg_refined_axis(ir, in[0], left, tg_plainer_length(ir, a, b));
        in[1] = tg_refined_axis(ir, in[1], right, tg_plainer_length(ir, a, b));
    }
}

static void check_roles(const tg_axes *contract, const tg_axes *batch, const char *side)
{
    TG_EACH (axis, *contract)
        if (tg_ints_find(batch, *axis) >= 0)
            tg_fail(TG_ERR_ARG, "%s axis %d is both contracted and a batch axis", side, (int)*axis);
}

static const tg_node *build_dot_general(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    const tg_dot_options *given = call->args;
    int lhs_rank = tg_node_rank(in[0]), rhs_rank = tg_node_rank(in[1]);
    tg_dot_attrs dot = {
        .lhs_contract = tg_checked_axes(&given->lhs_contract, lhs_rank),
        .rhs_contract = tg_checked_axes(&given->rhs_contract, rhs_rank),
        .lhs_batch = tg_checked_axes(&given->lhs_batch, lhs_rank),
        .rhs_batch = tg_checked_axes(&given->rhs_batch, rhs_rank),
    };
    check_roles(&dot.lhs_contract, &dot.lhs_batch, "lhs");
    check_roles(&dot.rhs_contract, &dot.rhs_batch, "rhs");
    tg_promote_all(ir, in, 2, call);
    pair_axes(ir, in, "contracted", &dot.lhs_contract, &dot.rhs_contract);
    pair_axes(ir, in, "batch", &dot.lhs_batch, &dot.rhs_batch);
    return tg_ir_dot(ir, in[0], in[1], dot);
}

tg_tensor *tg_dot_general(tg_tensor *lhs, tg_tensor *rhs, const tg_dot_options *options)
{
    static const tg_dot_options outer_product;
    return TG_RECORD("dot_general", build_dot_general, TG_OPERANDS(lhs, rhs),
                     .args = options ? options : &outer_product);
}

static tg_shape leading_shape(const tg_node *matrices)
{
    tg_shape shape = matrices->type->shape;
    shape.count -= 2;
    return shape;
}

/* Broadcasts two stacks of matrices to one shape of stack. */
static void match_stacks(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    tg_shape stacks[] = {leading_shape(in[0]), leading_shape(in[1])};
    tg_shape common = tg_common_shape(ir, &stacks[0], &stacks[1]);
    for (int i = 0; i < 2; i++) {
        if (tg_would_stretch(&stacks[i], &common))
            tg_refuse_if_strict(call, "broadcasting");
        tg_shape shape = tg_spliced(&in[i]->type->shape, 0, stacks[i].count, &common);
        in[i] = tg_stretched(ir, in[i], &shape);
    }
}

static const tg_node *build_matmul(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    int lhs_rank = tg_node_rank(in[0]), rhs_rank = tg_node_rank(in[1]);
    if (lhs_rank == 0 || rhs_rank == 0)
        tg_fail(TG_ERR_SHAPE, "%s has rank 0", lhs_rank ? "rhs" : "lhs");
    tg_promote_all(ir, in, 2, call);
    tg_dot_attrs dot = {TG_AXES(lhs_rank - 1), TG_AXES(rhs_rank > 1 ? rhs_rank - 2 : 0)};
    pair_axes(ir, in, "contracted", &dot.lhs_contract, &dot.rhs_contract);

    /* Against a single matrix the leading axes are just more rows, which makes one large product.
     */
    if (lhs_rank > 2 && rhs_rank == 2)
        tg_refuse_if_strict(call, "broadcasting");
    if (lhs_rank == 1 || rhs_rank <= 2)
        return tg_ir_dot(ir, in[0], in[1], dot);

    match_stacks(ir, in, call);
    int rank = tg_node_rank(in[0]);
    tg_axes batch = tg_ints_span(0, rank - 2);
    return tg_ir_dot(ir, in[0], in[1],
                     (tg_dot_attrs){TG_AXES(rank - 1), TG_AXES(rank - 2), batch, batch});
}

tg_tensor *tg_matmul(tg_tensor *lhs, tg_tensor *rhs)
{
    return TG_RECORD("matmul", build_matmul, TG_OPERANDS(lhs, rhs));
}
