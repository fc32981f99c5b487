/* Visiting and rebuilding graphs, without recursion and in time linear in their size. */
#ifndef TG_IR_WALK_H
#define TG_IR_WALK_H

#include "ir/graph.h"

/* The nodes that some roots depend on, each after its inputs: depth first, in operand order. */
typedef struct {
    const tg_node **at;
    int count;
    int *uses; /* by position: how many operands and roots are this node */

    int *slots; /* a hash table of positions, counted from 1 */
    size_t slot_count;
} tg_order;

tg_order tg_order_of(tg_ir *ir, tg_nodes roots);

/* With the parameters, then the results, as roots. */
tg_order tg_order_of_region(tg_ir *ir, const tg_region *region);

/* Like tg_order_of, but lists the nodes for which `is_boundary` holds without going into their
 * inputs. */
typedef bool tg_node_test(void *data, const tg_node *node);
tg_order tg_order_within(tg_ir *ir, tg_nodes roots, tg_node_test *is_boundary, void *data);

int tg_position(const tg_order *order, const tg_node *node); /* -1 if it is not there */

/* Gives the replacement for `original`, of the same type. `rebuilt` is that node on the
 * replacements of its inputs, and the answer that changes nothing more. */
typedef const tg_node *tg_rewriter(void *data, const tg_node *original, const tg_node *rebuilt);

/* Rewrites each node once, inputs first. Does not enter nested regions. */
const tg_region *tg_rewrite(tg_ir *ir, const tg_region *region, tg_rewriter *rewrite, void *data);

/* The results of a region with `arguments` in place of its parameters. */
tg_nodes tg_inline(tg_ir *ir, const tg_region *region, const tg_node *const *arguments);

#endif
