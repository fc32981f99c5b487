#include "passes/axis_order.h"

#include "passes/estimate.h"
#include "passes/schedule/formula.h"

#include <math.h>

/* A contraction stores its tiles far more quickly in its own order. */
static const double CONTRACTION_WEIGHT = 1e3;

static tg_layout_wish row_major(const tg_ir *ir, const tg_node *node, double weight_per_element)
{
    tg_layout_wish wish = {.weight = 1};
    for (int axis = tg_node_rank(node) - 1; axis >= 0; axis--) {
        wish.strides[axis] = wish.weight;
        wish.weight *= fmax(1, tg_likely_length(ir, tg_node_length(node, axis)));
    }
    wish.weight *= weight_per_element;
    return wish;
}

/* An axis of the result lies where the outermost source axis that it runs along does. */
static tg_layout_wish reshaped(const tg_ir *ir, const tg_node *node, const tg_layout_wish *source)
{
    tg_layout_wish wish = row_major(ir, node, 1), dense = row_major(ir, node->in[0], 1);
    for (int axis = 0; axis < tg_node_rank(node); axis++) {
        double step = wish.strides[axis];
        double reach = step * fmax(1, tg_likely_length(ir, tg_node_length(node, axis)) - 1);
        for (int from = tg_node_rank(node->in[0]) - 1; from >= 0; from--)
            if (tg_node_length(node->in[0], from) != 1 && dense.strides[from] <= reach)
                wish.strides[axis] = source->strides[from] * step / dense.strides[from];
    }
    wish.weight = source->weight;
    return wish;
}

static tg_layout_wish picked(const tg_layout_wish *source, const tg_axes *axes)
{
    tg_layout_wish wish = {.weight = source->weight};
    for (int axis = 0; axis < axes->count; axis++)
        wish.strides[axis] = source->strides[axes->at[axis]];
    return wish;
}

static tg_layout_wish spread(const tg_node *node, const tg_layout_wish *source, const tg_axes *axes,
                             double weight)
{
    tg_layout_wish wish = {.weight = weight};
    for (int axis = 0; axis < axes->count; axis++)
        if (axes->at[axis] >= 0 && tg_node_length(node->in[0], axis) != 1)
            wish.strides[axes->at[axis]] = source->strides[axis];
    return wish;
}

/* An indexed axis takes the place of the result's axis with its number, if the ranks agree. */
static tg_layout_wish gathered(const tg_ir *ir, const tg_node *node, const tg_layout_wish *source)
{
    tg_axes follows = node->attrs->gather.follows;
    if (follows.count != tg_node_rank(node))
        return row_major(ir, node, 1);
    for (int axis = 0; axis < follows.count; axis++)
        follows.at[axis] = follows.at[axis] < 0 ? axis : follows.at[axis];
    return spread(node, source, &follows, source->weight);
}

static tg_layout_wish strongest(const tg_node *node, const tg_layout_wish *const *operands)
{
    const tg_layout_wish *best = operands[0];
    for (int i = 1; i < node->in_count && node->op != TG_OP_PAD; i++)
        if (operands[i]->weight > best->weight)
            best = operands[i];
    return *best;
}

tg_layout_wish tg_wish_of(const tg_ir *ir, const tg_node *node,
                          const tg_layout_wish *const *operands)
{
    if (node->op == TG_OP_BUFFER) {
        tg_layout_wish wish = row_major(ir, node, 1);
        wish.weight = fmax(wish.weight, operands[0]->weight);
        return wish;
    }
    if (tg_is_in_memory(node))
        return node->type ? row_major(ir, node, 1) : (tg_layout_wish){};
    switch (node->op) {
    case TG_OP_CONSTANT:
        return row_major(ir, node, 1);
    case TG_OP_IOTA:
    case TG_OP_SIZE:
        return row_major(ir, node, 0);
    case TG_OP_DOT:
        return row_major(ir, node, CONTRACTION_WEIGHT);
    case TG_OP_RESHAPE:
        return reshaped(ir, node, operands[0]);
    case TG_OP_TRANSPOSE:
        return picked(operands[0], &node->attrs->transpose.order);
    case TG_OP_BROADCAST: {
        double elements = tg_likely_elements(ir, &node->in[0]->type->shape);
        return spread(node, operands[0], &node->attrs->broadcast.axes,
                      elements < tg_likely_elements(ir, &node->type->shape)
                          ? fmin(elements, operands[0]->weight)
                          : operands[0]->weight);
    }
    case TG_OP_GATHER:
        return gathered(ir, node, operands[0]);
    case TG_OP_REDUCE: {
        tg_axes kept = tg_axes_other(&node->attrs->reduce.axes, tg_node_rank(node->in[0]));
        return picked(operands[0], &kept);
    }
    default:
        return strongest(node, operands);
    }
}

tg_axes tg_wished_order(const tg_node *node, const tg_layout_wish *wish)
{
    tg_axes order = tg_ints_span(0, tg_node_rank(node)), movable = {};
    for (int axis = 0; axis < order.count; axis++)
        if (tg_node_length(node, axis) != 1 && wish->strides[axis] > 0)
            tg_ints_push(&movable, axis);
    for (int i = 1; i < movable.count; i++)
        for (int j = i; j > 0; j--) {
            int64_t *outer = &order.at[movable.at[j - 1]], *inner = &order.at[movable.at[j]];
            if (wish->strides[*outer] >= wish->strides[*inner])
                break;
            int64_t moved = *outer;
            *outer = *inner;
            *inner = moved;
        }
    return order;
}
