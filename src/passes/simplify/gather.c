/* The rule that turns a gather at evenly spaced positions into views. */
#include "passes/simplify/rules.h"

#include "ir/element.h"

/* The positions start + i * step, where i runs along `axis` of the result, or is 0 if that is -1.
 */
typedef struct {
    int64_t start, step, axis;
} progression;

static bool is_listed_progression(const tg_node *constant, int64_t count, progression *found)
{
    const double largest_exact = 0x1p53;
    tg_dtype dtype = constant->type->dtype;
    const void *elements = constant->attrs->constant.data->bytes;
    double start = tg_element_get(dtype, elements, 0);
    double step = count > 1 ? tg_element_get(dtype, elements, 1) - start : 1;
    for (int64_t i = 0; i < count; i++) {
        double position = tg_element_get(dtype, elements, i);
        if (position < 0 || position >= largest_exact || position != start + (double)i * step)
            return false;
    }
    found->start = (int64_t)start;
    found->step = (int64_t)step;
    return step != 0;
}

/* An iota of a narrow dtype may be too long to count in it. */
static bool counts_exactly(tg_simplifier *s, const tg_node *iota)
{
    int value_bits = 8 * (int)tg_dtype_size(iota->type->dtype) - 1;
    tg_dim length = tg_node_length(iota, iota->attrs->iota.axis);
    return value_bits == 63 || tg_expr_at_most(s->ir, length, INT64_C(1) << value_bits);
}

static bool is_progression(tg_simplifier *s, const tg_node *index, progression *found)
{
    tg_spread spread = index->op == TG_OP_IOTA
                           ? (tg_spread){index, tg_ints_span(0, tg_node_rank(index))}
                           : tg_spread_of(s, index);
    if (spread.source->op == TG_OP_IOTA) {
        *found = (progression){0, 1, spread.axes.at[spread.source->attrs->iota.axis]};
        return counts_exactly(s, spread.source);
    }
    const tg_node *listed = spread.axes.count <= 1 ? tg_known_value(s, spread.source) : NULL;
    found->axis = spread.axes.count ? spread.axes.at[0] : -1;
    return listed &&
           is_listed_progression(listed, spread.axes.count ? tg_node_length(listed, 0) : 1, found);
}

/* gather(x, progressions) -> broadcast(slice(x)), where no position can be out of range */
const tg_node *tg_gather_as_slice(tg_simplifier *s, const tg_node *node)
{
    tg_ir *ir = s->ir;
    const tg_node *x = node->in[0], *const *next_index = node->in + 1;
    tg_slice_attrs slice = {};
    tg_axes targets = {};
    for (int axis = 0; axis < tg_node_rank(x); axis++) {
        progression read = {0, 1, node->attrs->gather.follows.at[axis]};
        bool is_indexed = read.axis < 0;
        if (is_indexed && !is_progression(s, *next_index++, &read))
            return NULL;
        if (tg_ints_find(&targets, read.axis) >= 0)
            return NULL; /* a diagonal */

        tg_dim count = read.axis < 0 ? 1 : tg_node_length(node, read.axis);
        tg_dim last = tg_expr_mul_add(ir, tg_expr_sub(ir, count, 1), read.step, read.start);
        tg_dim end = tg_expr_add(ir, read.step > 0 ? last : read.start, 1);
        if (is_indexed && !tg_expr_at_most(ir, end, tg_node_length(x, axis)))
            return NULL;
        tg_ints_push(&slice.shape, count);
        tg_ints_push(&slice.start, read.start);
        tg_ints_push(&slice.step, read.step);
        if (read.axis >= 0)
            tg_ints_push(&targets, read.axis);
    }

    const tg_node *part = tg_simplified(s, tg_ir_slice(ir, x, slice));
    part = tg_simplified(s, tg_ir_reshape(ir, part, tg_ints_pick(&node->type->shape, &targets)));
    return tg_ir_broadcast(ir, part, node->type->shape, targets);
}
