/* Strassen's product: the quarters of the result come from seven products of sums of quarters, in
 * place of eight.
 *
 * The sums mix each row with another, and each column too, so an element errs in proportion to the
 * longest row times the longest column. The direct sum errs in proportion to the sum of its own
 * |a b|. Each run therefore bounds the ratio of the two, and takes the direct form if that is
 * large: for sparse or unevenly scaled operands, and for any that are not finite. */
#include "passes/layout/layout.h"

#include "ir/formulas.h"

/* Guarding, summing or joining an element takes as long as this many products, for each byte of a
 * vector. What is left of the eighth must also make up for the runs that fail the guard. */
static const double PRODUCTS_PER_MOVED_BYTE = 1.25, SAVED = 0.125, WORTHWHILE = 0.05;

/* Each sum of |a b| must be this part of the longest row times the longest column. */
static const double LEAST_PART = 1.0 / 16;

/* Within this of 1, squared lengths leave no overflow or underflow to matter. */
static const double SAFE_RANGE = 0x1p60;

typedef struct {
    const tg_node *at[2][2];
} quarters;

static tg_axes free_axes(const tg_node *x, const tg_axes *contract)
{
    return tg_axes_other(contract, tg_node_rank(x));
}

static tg_dim elements_along(tg_ir *ir, const tg_node *x, tg_axes axes)
{
    tg_shape lengths = tg_ints_pick(&x->type->shape, &axes);
    return tg_expr_product(ir, &lengths);
}

static const tg_node *as_matrix(tg_ir *ir, const tg_node *x, tg_axes rows, tg_axes columns)
{
    return tg_ir_reshape(ir, tg_ir_transpose(ir, x, tg_ints_join(&rows, &columns)),
                         TG_SHAPE(elements_along(ir, x, rows), elements_along(ir, x, columns)));
}

static quarters quarters_of(tg_ir *ir, const tg_node *x)
{
    tg_ints odd = TG_INTS(tg_node_length(x, 0) % 2, tg_node_length(x, 1) % 2);
    x = tg_ir_pad(ir, x, tg_ir_scalar(ir, x->type->dtype, 0), TG_INTS(0, 0), odd);
    int64_t rows = tg_node_length(x, 0) / 2, columns = tg_node_length(x, 1) / 2;
    quarters q;
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < 2; j++)
            q.at[i][j] =
                tg_ir_narrow(ir, tg_ir_narrow(ir, x, 0, i * rows, rows), 1, j * columns, columns);
    return q;
}

static const tg_node *joined(tg_ir *ir, const quarters *q, int64_t rows, int64_t columns)
{
    const tg_node *halves[] = {tg_ir_concat(ir, q->at[0], 2, 1), tg_ir_concat(ir, q->at[1], 2, 1)};
    return tg_ir_narrow(ir, tg_ir_narrow(ir, tg_ir_concat(ir, halves, 2, 0), 0, 0, rows), 1, 0,
                        columns);
}

static const tg_node *product(const tg_layout *layout, const tg_node *a, const tg_node *b)
{
    a = tg_ir_stored(layout->ir, a);
    return tg_dot_in_slabs(layout,
                           tg_ir_dot(layout->ir, a, b, (tg_dot_attrs){TG_AXES(1), TG_AXES(0)}));
}

/* The products stay apart, so that only two of their operands are in memory at a time. */
static const tg_node *by_seven_products(const tg_layout *layout, const tg_node *lhs,
                                        const tg_node *rhs)
{
    tg_ir *ir = layout->ir;
    quarters a = quarters_of(ir, lhs), b = quarters_of(ir, rhs);
    const tg_node *m[] = {
        product(layout, plus(ir, a.at[0][0], a.at[1][1]), plus(ir, b.at[0][0], b.at[1][1])),
        product(layout, plus(ir, a.at[1][0], a.at[1][1]), b.at[0][0]),
        product(layout, a.at[0][0], minus(ir, b.at[0][1], b.at[1][1])),
        product(layout, a.at[1][1], minus(ir, b.at[1][0], b.at[0][0])),
        product(layout, plus(ir, a.at[0][0], a.at[0][1]), b.at[1][1]),
        product(layout, minus(ir, a.at[1][0], a.at[0][0]), plus(ir, b.at[0][0], b.at[0][1])),
        product(layout, minus(ir, a.at[0][1], a.at[1][1]), plus(ir, b.at[1][0], b.at[1][1])),
    };
    quarters c = {{
        {plus(ir, minus(ir, plus(ir, m[0], m[3]), m[4]), m[6]), plus(ir, m[2], m[4])},
        {plus(ir, m[1], m[3]), plus(ir, plus(ir, minus(ir, m[0], m[1]), m[2]), m[5])},
    }};
    return joined(ir, &c, tg_node_length(lhs, 0), tg_node_length(rhs, 1));
}

/* Of the rows or columns of an operand. */
typedef struct {
    const tg_node *least_square, *greatest_square; /* of a length */
    const tg_node *cosine, *sine; /* of the widest angle between their magnitudes and all ones */
} spread;

static const tg_node *root(tg_ir *ir, const tg_node *x)
{
    return tg_ir_unary(ir, TG_OP_SQRT, x);
}

static spread spread_of(tg_ir *ir, const tg_node *x, tg_axes contract)
{
    const tg_node *magnitudes = tg_ir_unary(ir, TG_OP_ABS, x);
    const tg_node *sums = tg_reduce_in_parts(ir, tg_ir_reduce(ir, TG_OP_ADD, magnitudes, contract));
    const tg_node *squares =
        tg_reduce_in_parts(ir, tg_ir_reduce(ir, TG_OP_ADD, times(ir, x, x), contract));
    double depth = (double)elements_along(ir, x, contract);
    tg_axes all = tg_ints_span(0, tg_node_rank(sums));
    const tg_node *cosine =
        tg_ir_reduce(ir, TG_OP_MINIMUM, over(ir, sums, root(ir, scaled(ir, squares, depth))), all);
    const tg_node *rest = minus(ir, number(ir, cosine, 1), times(ir, cosine, cosine));
    return (spread){tg_ir_reduce(ir, TG_OP_MINIMUM, squares, all),
                    tg_ir_reduce(ir, TG_OP_MAXIMUM, squares, all), cosine,
                    root(ir, maximum(ir, rest, number(ir, rest, 0)))};
}

static const tg_node *is_in_range(tg_ir *ir, const spread *s)
{
    return both(ir, less(ir, number(ir, s->least_square, 1 / SAFE_RANGE), s->least_square),
                less(ir, s->greatest_square, number(ir, s->greatest_square, SAFE_RANGE)));
}

/* The angle between the magnitudes of a row and of a column is at most the sum of their angles to
 * all ones. So the sum of |a b| is at least the cosine of that, times both lengths. */
static const tg_node *is_safe(tg_ir *ir, const tg_node *dot)
{
    spread a = spread_of(ir, dot->in[0], dot->attrs->dot.lhs_contract);
    spread b = spread_of(ir, dot->in[1], dot->attrs->dot.rhs_contract);
    const tg_node *cosine = minus(ir, times(ir, a.cosine, b.cosine), times(ir, a.sine, b.sine));
    const tg_node *evenness = root(ir, times(ir, over(ir, a.least_square, a.greatest_square),
                                             over(ir, b.least_square, b.greatest_square)));
    const tg_node *part = times(ir, cosine, evenness);
    return both(ir, less(ir, number(ir, part, LEAST_PART), part),
                both(ir, is_in_range(ir, &a), is_in_range(ir, &b)));
}

/* A branch takes its operands from memory, so a transpose is better done within it. */
static const tg_node *untransposed(const tg_node *x)
{
    return x->op == TG_OP_TRANSPOSE ? x->in[0] : x;
}

const tg_node *tg_guarded_strassen(const tg_layout *layout, const tg_node *dot)
{
    tg_ir *ir = layout->ir;
    const tg_dot_attrs *axes = &dot->attrs->dot;
    const tg_node *in[3] = {is_safe(ir, dot)}, *params[2], *sides[2];
    for (int i = 0; i < 2; i++) {
        const tg_node *x = dot->in[i];
        in[1 + i] = untransposed(x);
        params[i] = tg_ir_param(ir, i, in[1 + i]->type);
        sides[i] = x == in[1 + i] ? params[i] : tg_ir_with_inputs(ir, x, &params[i]);
    }
    const tg_node *direct = tg_dot_in_slabs(layout, tg_ir_with_inputs(ir, dot, sides));
    const tg_node *fast = by_seven_products(
        layout,
        as_matrix(ir, sides[0], free_axes(sides[0], &axes->lhs_contract), axes->lhs_contract),
        as_matrix(ir, sides[1], axes->rhs_contract, free_axes(sides[1], &axes->rhs_contract)));
    fast = tg_ir_reshape(ir, fast, dot->type->shape);
    tg_cond_attrs branches = {
        tg_ir_region(ir, (tg_nodes){params, 2, 2}, (tg_nodes){&fast, 1, 1}),
        tg_ir_region(ir, (tg_nodes){params, 2, 2}, (tg_nodes){&direct, 1, 1})};
    return tg_ir_result(ir, tg_ir_node(ir, TG_OP_COND, &branches, in, 3), 0);
}

/* Weights would need their sums beside them, which more than doubles their memory. A matrix times
 * its own transpose would no longer be symmetric to the bit. */
static bool is_eligible(const tg_layout *layout, const tg_node *dot)
{
    tg_dtype dtype = dot->type->dtype;
    for (int i = 0; i < 2; i++)
        if (tg_is_known(layout, dot->in[i]) || tg_is_unfolded(dot->in[i]) ||
            tg_type_bytes(layout->ir, dot->in[i]->type) <= 0)
            return false;
    return (dtype == TG_F32 || dtype == TG_F64) && !dot->attrs->dot.lhs_batch.count &&
           !dot->attrs->dot.diagonal.count && untransposed(dot->in[0]) != untransposed(dot->in[1]);
}

bool tg_strassen_pays(const tg_layout *layout, const tg_node *dot)
{
    if (!is_eligible(layout, dot))
        return false;
    const tg_dot_attrs *axes = &dot->attrs->dot;
    tg_dim lengths[] = {
        elements_along(layout->ir, dot->in[0], free_axes(dot->in[0], &axes->lhs_contract)),
        elements_along(layout->ir, dot->in[0], axes->lhs_contract),
        elements_along(layout->ir, dot->in[1], free_axes(dot->in[1], &axes->rhs_contract))};
    double gain = SAVED;
    for (int i = 0; i < TG_COUNT_OF(lengths); i++)
        gain -= PRODUCTS_PER_MOVED_BYTE * layout->target->vector_bytes / (double)lengths[i];
    return gain >= WORTHWHILE;
}
