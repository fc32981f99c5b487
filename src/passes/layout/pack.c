/* A tile of a contraction is as a rule two vectors wide, and reads one such row of an operand at
 * each step. Packing puts those rows one after another, so that the operand streams through the
 * cache. */
#include "passes/layout/layout.h"

#include "passes/estimate.h"
#include "passes/narrow_weights.h"

#include <math.h>

/* An operand that changes from run to run is packed if this many rows will read it. */
static const double ROWS_WORTH_A_COPY = 12;

/* The rows may be packed too, from this depth and this many columns on. */
static const double DEEP = 128, WIDE = 64;

/* Rows that lie in runs are joined by a copy if they are not shallow, and meet this many columns
 * for each element of a run. */
static const double SHALLOW = 16, COLUMNS_PER_RUN = 8;

typedef struct {
    const tg_node *node;
    tg_axes batch, contract, free;
    double columns, depth;
    tg_axes group; /* a contracted axis whose elements stay side by side, or none */
    bool is_fixed; /* whether the number of columns is */
} operand;

static operand operand_of(tg_ir *ir, const tg_node *node, const tg_axes *batch,
                          const tg_axes *contract)
{
    operand x = {node, *batch, *contract, tg_axes_free(batch, contract, tg_node_rank(node))};
    tg_shape free_shape = tg_ints_pick(&node->type->shape, &x.free);
    x.columns = tg_likely_elements(ir, &free_shape);
    x.is_fixed = tg_is_number(tg_expr_product(ir, &free_shape));
    tg_shape contracted = tg_ints_pick(&node->type->shape, contract);
    x.depth = tg_likely_elements(ir, &contracted);
    return x;
}

/* [batch, contract, free] is kept as [batch, panel, contract, column within the panel, group]. */
static const tg_node *in_panels(tg_ir *ir, const operand *x, int64_t width)
{
    tg_axes paired = tg_ints_join(&x->batch, &x->contract), order = tg_ints_join(&paired, &x->free);
    const tg_shape *shape = &x->node->type->shape;
    tg_shape leading = tg_ints_pick(shape, &paired), free_shape = tg_ints_pick(shape, &x->free);
    tg_dim columns = tg_expr_product(ir, &free_shape),
           panels = tg_expr_ceil_div(ir, columns, width);
    int last = leading.count;
    order = tg_ints_join(&order, &x->group);
    tg_shape flat_shape = tg_ints_join(&leading, &TG_SHAPE(columns)),
             split_shape = tg_ints_join(&leading, &TG_SHAPE(panels, width)),
             group = tg_ints_pick(shape, &x->group);

    const tg_node *sorted = tg_ir_transpose(ir, tg_before_decoding(ir, x->node), order);
    const tg_node *flat = tg_ir_reshape(ir, sorted, tg_ints_join(&flat_shape, &group));
    tg_dim missing = tg_expr_sub(ir, tg_expr_mul(ir, panels, width), columns);
    const tg_node *padded = tg_ir_pad_zeros(ir, flat, last, 0, missing);
    const tg_node *split = tg_ir_reshape(ir, padded, tg_ints_join(&split_shape, &group));

    tg_axes in_memory = tg_ints_span(0, x->batch.count);
    tg_ints_push(&in_memory, last);
    for (int axis = x->batch.count; axis < last; axis++)
        tg_ints_push(&in_memory, axis);
    for (int axis = last + 1; axis < tg_node_rank(split); axis++)
        tg_ints_push(&in_memory, axis);

    const tg_node *packed = tg_ir_stored(ir, tg_ir_transpose(ir, split, in_memory));
    packed = tg_ir_reshape(ir, tg_ir_transpose(ir, packed, tg_axes_inverse(&in_memory)),
                           padded->type->shape);
    packed = tg_ir_reshape(ir, tg_ir_narrow(ir, packed, last, 0, columns), sorted->type->shape);
    return tg_decoded_from(ir, x->node, tg_ir_transpose(ir, packed, tg_axes_inverse(&order)));
}

/* Whether the rows are a few new positions that meet all the earlier ones, as in a decoder. */
static bool are_newest_of(tg_ir *ir, const operand *rows, const operand *all)
{
    tg_dim count =
        rows->free.count ? tg_node_length(rows->node, rows->free.at[rows->free.count - 1]) : 1;
    TG_EACH (length, all->node->type->shape)
        if (!tg_is_number(count) && !tg_is_number(*length) && *length != count &&
            tg_expr_at_most(ir, count, *length))
            return true;
    return false;
}

/* Whether the rows lie side by side and the depth far apart, as in the gradient of a weight. Each
 * step of a tile would then touch another cache line, and all of them in a few sets. */
static bool is_across_lines(const operand *rows, const operand *columns, int64_t lanes)
{
    int last = tg_node_rank(rows->node) - 1;
    if (tg_ints_find(&rows->free, last) < 0 || !rows->contract.count)
        return false;
    tg_dim side_by_side = tg_node_length(rows->node, last);
    /* Rows that a reshape has joined may also cost a division at each load. */
    bool is_dear = rows->depth >= DEEP || rows->node->op == TG_OP_RESHAPE;
    return tg_is_number(side_by_side) && side_by_side % lanes == 0 && is_dear &&
           columns->columns >= WIDE;
}

/* Whether a row's depth lies in short runs, between which the other rows come. */
static bool has_broken_depth(const tg_ir *ir, const operand *rows, const operand *columns)
{
    int axis = tg_node_rank(rows->node) - 1;
    double run = 1;
    for (; axis >= 0 && tg_ints_find(&rows->free, axis) < 0; axis--)
        run *= tg_likely_length(ir, tg_node_length(rows->node, axis));
    bool is_copied_anyway = rows->node->op == TG_OP_CONCAT;
    return run < rows->depth && rows->depth >= SHALLOW && rows->columns >= ROWS_WORTH_A_COPY &&
           columns->columns >= fmax(WIDE, is_copied_anyway ? 0 : COLUMNS_PER_RUN * run);
}

bool tg_is_unfolded(const tg_node *x)
{
    while (tg_op_is(x->op, TG_VIEW) && x->op != TG_OP_WINDOW && x->op != TG_OP_BROADCAST)
        x = x->in[0];
    return tg_op_is(x->op, TG_VIEW);
}

/* Kept as [batch, free, contract]. */
static const tg_node *row_by_row(tg_ir *ir, const operand *x)
{
    tg_axes rows = tg_ints_join(&x->batch, &x->free), order = tg_ints_join(&rows, &x->contract);
    const tg_node *stored =
        tg_ir_stored(ir, tg_ir_transpose(ir, tg_before_decoding(ir, x->node), order));
    return tg_decoded_from(ir, x->node, tg_ir_transpose(ir, stored, tg_axes_inverse(&order)));
}

/* Two as a rule. Three vectors go as one panel, since tiles of the last alone would be slow. */
static int64_t vectors_in_panel(const operand *x, int64_t lanes)
{
    int64_t vectors = (int64_t)ceil(x->columns / (double)lanes);
    return vectors == 1 || (vectors == 3 && x->is_fixed && !x->group.count) ? vectors : 2;
}

const tg_node *tg_packed_dot(const tg_layout *layout, const tg_node *lhs, const tg_node *rhs,
                             const tg_dot_attrs *dot, bool rhs_is_known)
{
    tg_ir *ir = layout->ir;
    operand left = operand_of(ir, lhs, &dot->lhs_batch, &dot->lhs_contract);
    operand right = operand_of(ir, rhs, &dot->rhs_batch, &dot->rhs_contract);
    tg_dtype dtype = dot->widens ? TG_I32 : lhs->type->dtype;
    int64_t lanes = layout->target->vector_bytes / (int64_t)tg_dtype_size(dtype);
    double few = (double)lanes / 2;
    if (dot->lhs_batch.count + dot->lhs_contract.count + 2 > TG_MAX_RANK ||
        tg_type_bytes(ir, lhs->type) == 0 || tg_type_bytes(ir, rhs->type) == 0)
        return tg_ir_dot(ir, lhs, rhs, *dot);

    bool is_worth_a_copy = left.columns >= ROWS_WORTH_A_COPY && !are_newest_of(ir, &left, &right);
    if (dot->widens && right.contract.count)
        right.group = TG_AXES(right.contract.at[--right.contract.count]);
    if (dot->widens && right.columns <= few && (rhs_is_known || is_worth_a_copy))
        rhs = in_panels(ir, &right, 1);
    else if (right.columns > few && (rhs_is_known || is_worth_a_copy))
        rhs = in_panels(ir, &right, vectors_in_panel(&right, lanes) * lanes);
    else if (left.columns > (double)lanes && tg_is_known(layout, lhs))
        lhs = in_panels(ir, &left, 2 * lanes);
    if (lhs == left.node && rhs != right.node && is_across_lines(&left, &right, lanes))
        lhs = in_panels(ir, &left, lanes);
    if (lhs == left.node && rhs != right.node && has_broken_depth(ir, &left, &right) &&
        !tg_is_unfolded(lhs))
        lhs = row_by_row(ir, &left);
    return tg_ir_dot(ir, lhs, rhs, *dot);
}
