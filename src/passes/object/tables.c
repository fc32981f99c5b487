#include "passes/object/tables.h"

#include "ir/walk.h"

/* A huge page. The system may map that much around any byte, so a smaller table saves nothing. */
enum { SMALLEST_TABLE = 2 << 20 };

tg_weights tg_tables_of(tg_ir *ir, const tg_region *folded)
{
    tg_order order = tg_order_of_region(ir, folded);
    int *lookups = TG_NEW(&ir->arena, int, order.count);
    TG_EACH (node, order)
        if ((*node)->op == TG_OP_GATHER)
            lookups[tg_position(&order, (*node)->in[0])]++;

    tg_weights tables = {};
    for (int i = 0; i < order.count; i++) {
        const tg_node *node = order.at[i];
        if (node->op == TG_OP_CONSTANT && lookups[i] == order.uses[i] &&
            node->attrs->constant.data->size >= SMALLEST_TABLE)
            tg_weights_offset(&ir->arena, &tables, node->attrs->constant.data);
    }
    return tables;
}
