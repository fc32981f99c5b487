/* The updates are sorted by their target, so that those of one element stand together. Running
 * products from either end of such a run then leave out one update each:
 *
 *     targets  4  4  4  7         before   1   a   ab  1
 *     updates  a  b  c  d         after    bc  c   1   1
 *
 * Nothing is divided, so every derivative of this is exact where updates are 0. */
#include "passes/autodiff/cofactors.h"

#include "passes/autodiff/rules.h"

static const tg_node *stretched(tg_ir *ir, const tg_node *x, tg_shape shape)
{
    return tg_ir_broadcast(ir, x, shape, tg_ints_span(0, shape.count));
}

/* A number for the target of each update. It has the length 1 on axes that need no telling apart.
 */
static const tg_node *target_numbers(tg_ir *ir, const tg_node *scatter,
                                     const tg_node *const *indices, const tg_axes *colliding)
{
    tg_shape shape = scatter->in[1]->type->shape;
    for (int axis = 0; axis < shape.count; axis++) {
        bool varies = tg_ints_find(colliding, axis) >= 0;
        for (int i = 0; i < scatter->in_count - 2; i++)
            varies |= tg_node_length(indices[i], axis) != 1;
        shape.at[axis] = varies ? shape.at[axis] : 1;
    }
    const tg_axes *follows = &scatter->attrs->scatter.follows;
    const tg_node *target = tg_ir_filled(ir, tg_ir_type(ir, TG_I64, &shape), 0);
    for (int axis = 0; axis < follows->count; axis++)
        if (follows->at[axis] < 0)
            target =
                plus(ir, times(ir, target, length_as(ir, target, tg_node_length(scatter, axis))),
                     stretched(ir, tg_ir_cast(ir, *indices++, TG_I64), shape));
    return target;
}

/* Joins the axes on which updates collide into the first. */
static const tg_node *in_rows(tg_ir *ir, const tg_node *x, const tg_axes *colliding)
{
    tg_axes others = tg_axes_other(colliding, tg_node_rank(x));
    tg_shape joined = tg_ints_pick(&x->type->shape, colliding);
    tg_shape row = tg_ints_pick(&x->type->shape, &others);
    return tg_ir_reshape(ir, tg_ir_transpose(ir, x, tg_ints_join(colliding, &others)),
                         tg_ints_join(&TG_SHAPE(tg_expr_product(ir, &joined)), &row));
}

static const tg_node *out_of_rows(tg_ir *ir, const tg_node *rows, const tg_shape *shape,
                                  const tg_axes *colliding)
{
    tg_axes others = tg_axes_other(colliding, shape->count);
    tg_axes order = tg_ints_join(colliding, &others);
    return tg_ir_transpose(ir, tg_ir_reshape(ir, rows, tg_ints_pick(shape, &order)),
                           tg_axes_inverse(&order));
}

static const tg_node *order_of_rows(tg_ir *ir, const tg_node *keys)
{
    tg_axes first_last = tg_ints_span(1, tg_node_rank(keys));
    tg_ints_push(&first_last, 0);
    const tg_node *columns = tg_ir_transpose(ir, keys, first_last);
    tg_argsort_attrs all = {tg_node_length(keys, 0)};
    return tg_ir_transpose(ir, tg_ir_node(ir, TG_OP_ARGSORT, &all, &columns, 1),
                           tg_axes_inverse(&first_last));
}

static const tg_node *reordered(tg_ir *ir, const tg_node *rows, const tg_node *order)
{
    return tg_ir_gather_along(ir, rows, stretched(ir, order, rows->type->shape), 0);
}

static const tg_type *row_type(tg_ir *ir, const tg_node *rows)
{
    tg_axes rest = tg_ints_span(1, tg_node_rank(rows));
    tg_shape shape = tg_ints_pick(&rows->type->shape, &rest);
    return tg_ir_type(ir, rows->type->dtype, &shape);
}

/* The product of the earlier, or the later, factors that have the same target. */
static const tg_node *product_in_run(tg_ir *ir, const tg_node *factors, const tg_node *targets,
                                     bool later)
{
    const tg_type *factor_row = row_type(ir, factors), *target_row = row_type(ir, targets);
    const tg_node *product = tg_ir_param(ir, 0, factor_row), *last = tg_ir_param(ir, 1, target_row);
    const tg_node *factor = tg_ir_param(ir, 2, factor_row),
                  *target = tg_ir_param(ir, 3, target_row);
    const tg_node *goes_on = stretched(ir, equal(ir, target, last), factor_row->shape);
    const tg_node *so_far = tg_ir_select(ir, goes_on, product, number(ir, product, 1));

    const tg_node *params[] = {product, last, factor, target};
    const tg_node *results[] = {times(ir, so_far, factor), target, so_far};
    tg_scan_attrs scan = {tg_node_length(factors, 0), .carried = 2, .sliced = 2, .reverse = later,
                          .body = tg_ir_region(ir, (tg_nodes){params, TG_COUNT_OF(params)},
                                               (tg_nodes){results, TG_COUNT_OF(results)})};
    const tg_node *in[] = {number(ir, product, 1), number(ir, last, 0), factors, targets};
    return tg_ir_result(ir, tg_ir_node(ir, TG_OP_SCAN, &scan, in, TG_COUNT_OF(in)), scan.carried);
}

const tg_node *tg_scatter_cofactors(tg_ir *ir, const tg_node *scatter,
                                    const tg_node *const *indices)
{
    const tg_node *updates = scatter->in[1];
    tg_axes colliding = tg_axes_other(&scatter->attrs->scatter.follows, tg_node_rank(updates));
    if (!colliding.count)
        return number(ir, updates, 1);

    const tg_node *targets =
        in_rows(ir, target_numbers(ir, scatter, indices, &colliding), &colliding);
    const tg_node *order = order_of_rows(ir, targets);
    const tg_node *factors =
        reordered(ir, in_rows(ir, tg_ir_widened(ir, updates), &colliding), order);
    targets = reordered(ir, targets, order);
    const tg_node *others = times(ir, product_in_run(ir, factors, targets, false),
                                  product_in_run(ir, factors, targets, true));
    others = reordered(ir, others, order_of_rows(ir, order));
    return tg_ir_cast(ir, out_of_rows(ir, others, &updates->type->shape, &colliding),
                      updates->type->dtype);
}
