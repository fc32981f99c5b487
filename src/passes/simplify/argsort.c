/* The rule that lets threads share the search for the first few of a long row. */
#include "passes/simplify/rules.h"

#include "passes/estimate.h"

enum {
    LEAST_LENGTH = 1 << 16,
    LEAST_LENGTH_PER_RESULT = 256, /* or sorting the finalists costs more than sharing gains */
    MOST_ROWS = 3,
};

static const tg_node *picked(tg_simplifier *s, const tg_node *x, const tg_node *positions)
{
    return tg_ir_gather_along(s->ir, x, positions, tg_node_rank(x) - 1);
}

/* argsort(x) -> finalists[argsort(x[finalists])], where the finalists are the first of each
 * segment. Equal ones are listed in the order of their positions, so it stays stable. */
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
