/* Rules for sorts of which only the first few positions are wanted. */
#include "passes/simplify/rules.h"

#include "ir/formulas.h"
#include "passes/estimate.h"

#include <math.h>

enum {
    LEAST_LENGTH = 1 << 16,
    LEAST_LENGTH_PER_RESULT = 256, /* or sorting the finalists costs more than sharing gains */
    MOST_ROWS = 3,
};

/* argsort(x, count=1) -> first_true(x == extreme(x)), which fuses, and runs along any axis.
 * NaNs sort above infinity. */
const tg_node *tg_select_by_reducing(tg_simplifier *s, const tg_node *node)
{
    tg_ir *ir = s->ir;
    const tg_argsort_attrs *sort = &node->attrs->argsort;
    int last = tg_node_rank(node) - 1;
    if (sort->count != 1 || sort->in_segments)
        return NULL;

    const tg_node *x = tg_ir_widened(ir, node->in[0]), *candidates = x;
    bool is_float = tg_dtype_is(x->type->dtype, TG_FLOAT);
    const tg_node *is_nan = tg_ir_binary(ir, TG_OP_NE, x, x);
    if (is_float && !sort->descending)
        candidates = tg_ir_select(ir, is_nan, number(ir, x, INFINITY), x);
    const tg_node *extreme = tg_ir_reduce(ir, sort->descending ? TG_OP_MAXIMUM : TG_OP_MINIMUM,
                                          candidates, TG_AXES(last));
    const tg_node *is_first = equal(ir, x, across(ir, extreme, x, TG_AXES(last)));
    if (is_float && sort->descending)
        is_first = tg_ir_binary(ir, TG_OP_OR, is_first, is_nan);

    const tg_node *first = tg_ir_first_true(ir, is_first, last);
    const tg_node *is_found = less(ir, first, length_as(ir, first, tg_node_length(x, last)));
    return tg_ir_reshape(ir, tg_ir_select(ir, is_found, first, number(ir, first, 0)),
                         node->type->shape);
}

static const tg_node *picked(tg_simplifier *s, const tg_node *x, const tg_node *positions)
{
    return tg_ir_gather_along(s->ir, x, positions, tg_node_rank(x) - 1);
}

/* argsort(x) -> finalists[argsort(x[finalists])], where the finalists are the first of each
 * segment, so that threads share a long row. Equal ones are listed in the order of their positions,
 * so it stays stable. */
const tg_node *tg_select_in_segments(tg_simplifier *s, const tg_node *node)
{
    tg_ir *ir = s->ir;
    const tg_node *x = node->in[0];
    tg_argsort_attrs whole = node->attrs->argsort, heats = whole;
    tg_shape leading = x->type->shape;
    tg_dim length = leading.at[--leading.count];
    if (whole.in_segments || tg_likely_elements(ir, &leading) > MOST_ROWS ||
        !tg_expr_at_most(ir, LEAST_LENGTH, length) ||
        !tg_expr_at_most(ir, whole.count, tg_expr_div(ir, length, LEAST_LENGTH_PER_RESULT)))
        return NULL;

    heats.in_segments = true;
    const tg_node *finalists = tg_ir_node(ir, TG_OP_ARGSORT, &heats, &x, 1);
    const tg_node *values = picked(s, x, finalists);
    return picked(s, finalists, tg_ir_node(ir, TG_OP_ARGSORT, &whole, &values, 1));
}
