/* The tensor graph: immutable, hash-consed nodes in SSA form. */
#ifndef TG_IR_GRAPH_H
#define TG_IR_GRAPH_H

#include "ir/attrs.h"

typedef struct tg_node {
    tg_op op;
    int id;              /* above those of its inputs */
    const tg_type *type; /* NULL for a tuple */
    const tg_attrs *attrs;
    int in_count;
    bool may_fail; /* false only if no data can make it fail, nor anything that it depends on */
    const struct tg_node *in[];
} tg_node;

typedef TG_VEC(const tg_node *) tg_nodes;

/* A closed graph: it reads nothing but its parameters, of which the i-th is param{index = i}.
 * Regions share nodes, so what is known of a node holds within one region only. */
typedef struct tg_region {
    tg_nodes params, results;
} tg_region;

/* The one way to make a node. Checks the operands and attributes, the op's own struct or NULL,
 * and fails with a message that names the op, the types and the cause. */
const tg_node *tg_ir_node(tg_ir *ir, tg_op op, const void *attrs, const tg_node *const *in,
                          int in_count);

/* The same operation on other inputs. */
const tg_node *tg_ir_with_inputs(tg_ir *ir, const tg_node *node, const tg_node *const *in);

const tg_region *tg_ir_region(tg_ir *ir, tg_nodes params, tg_nodes results);

/* How many results a tuple has. Any other node is its own one result. */
int tg_result_count(tg_ir *ir, const tg_node *node);

/* Whether the node itself, leaving aside its regions, has operands that can be out of range. */
bool tg_checks_data(const tg_node *node);

static inline int tg_node_rank(const tg_node *node)
{
    return node->type->shape.count;
}

static inline tg_dim tg_node_length(const tg_node *node, int64_t axis)
{
    return node->type->shape.at[axis];
}

/* The axes whose length is not 1. */
static inline tg_axes tg_long_axes(const tg_node *node)
{
    tg_axes axes = {};
    for (int axis = 0; axis < tg_node_rank(node); axis++)
        if (tg_node_length(node, axis) != 1)
            tg_ints_push(&axes, axis);
    return axes;
}

#endif
