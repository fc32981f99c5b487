/* A scatter reads its operands from memory, so these rules spare it those that it can do without.
 */
#include "passes/simplify/rules.h"

static const tg_node **operands_of(tg_simplifier *s, const tg_node *node)
{
    return (const tg_node **)tg_arena_copy(&s->ir->arena, (const void *)node->in,
                                           (size_t)node->in_count * sizeof(const tg_node *));
}

/* scatter(x, nothing) -> x */
const tg_node *tg_scatter_nothing(tg_simplifier *s, const tg_node *node)
{
    (void)s;
    return tg_is_empty(node->in[1]) ? node->in[0] : NULL;
}

static const tg_node *unrepeated(tg_simplifier *s, const tg_node *indices)
{
    if (indices->op != TG_OP_BROADCAST)
        return indices;
    const tg_axes *axes = &indices->attrs->broadcast.axes;
    tg_shape shape = tg_ints_filled(tg_node_rank(indices), 1);
    for (int axis = 0; axis < axes->count; axis++)
        shape.at[axes->at[axis]] = tg_node_length(indices->in[0], axis);
    return tg_simplified(s, tg_ir_broadcast(s->ir, indices->in[0], shape, *axes));
}

/* scatter(x, updates, broadcast(i)) -> scatter(x, updates, i with lengths of 1) */
const tg_node *tg_scatter_whole_rows(tg_simplifier *s, const tg_node *node)
{
    const tg_node **in = operands_of(s, node);
    for (int i = 2; i < node->in_count; i++)
        in[i] = unrepeated(s, in[i]);
    return tg_ir_with_inputs(s->ir, node, in);
}

static bool is_length(const tg_node *node, tg_dim length)
{
    double value;
    if (tg_is_uniform(node, &value))
        return tg_is_number(length) && value == (double)length;
    node = node->op == TG_OP_BROADCAST ? node->in[0] : node;
    return node->op == TG_OP_SIZE && node->attrs->size.value == length;
}

/* The i of select(i < 0, i + length, i), or NULL. */
static const tg_node *unwrapped(tg_simplifier *s, const tg_node *indices, tg_dim length)
{
    bool is_viewed = indices->op == TG_OP_BROADCAST || indices->op == TG_OP_RESHAPE;
    const tg_node *select = is_viewed ? indices->in[0] : indices;
    if (select->op != TG_OP_SELECT || select->type->dtype != TG_I64)
        return NULL;
    const tg_node *test = select->in[0], *sum = select->in[1], *given = select->in[2];
    if (test->op != TG_OP_LT || test->in[0] != given || !is_length(test->in[1], 0) ||
        sum->op != TG_OP_ADD || sum->in[0] != given || !is_length(sum->in[1], length))
        return NULL;
    if (given->op == TG_OP_CAST && tg_dtype_is(given->in[0]->type->dtype, TG_SIGNED))
        given = given->in[0];
    return is_viewed ? tg_simplified(s, tg_ir_with_inputs(s->ir, indices, &given)) : given;
}

/* scatter(x, updates, select(i < 0, i + length, i)) -> scatter{from_end}(x, updates, i) */
const tg_node *tg_scatter_from_end(tg_simplifier *s, const tg_node *node)
{
    tg_scatter_attrs scatter = node->attrs->scatter;
    if (scatter.from_end)
        return NULL;
    const tg_node **in = operands_of(s, node), **next = in + 2;
    for (int axis = 0; axis < scatter.follows.count; axis++) {
        if (scatter.follows.at[axis] >= 0)
            continue;
        *next = unwrapped(s, *next, tg_node_length(node, axis));
        if (!*next++)
            return NULL;
    }
    scatter.from_end = true;
    return tg_ir_node(s->ir, TG_OP_SCATTER, &scatter, in, node->in_count);
}
