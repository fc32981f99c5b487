#include "ir/walk.h"

#include <assert.h>

typedef struct {
    const tg_node *node;
    int next_input, input_count;
} visit;

/* What tg_order.positions holds for each node. */
typedef struct {
    int position, uses;
} entry;

typedef struct {
    tg_arena *arena;
    tg_node_test *is_boundary;
    void *data;
    tg_map entries;
    TG_VEC(visit) stack;
} walker;

static void reach(walker *w, const tg_node *node)
{
    entry *known = tg_map_get(&w->entries, node);
    if (!known) {
        known = TG_NEW(w->arena, entry, 1);
        tg_map_put(w->arena, &w->entries, node, known);
        bool stops = w->is_boundary && w->is_boundary(w->data, node);
        TG_PUSH(w->arena, w->stack, (visit){node, 0, stops ? 0 : node->in_count});
    }
    known->uses++;
}

tg_order tg_order_within(tg_ir *ir, tg_nodes roots, tg_node_test *is_boundary, void *data)
{
    walker w = {&ir->arena, is_boundary, data};
    tg_nodes listed = {0};
    TG_EACH (root, roots) {
        reach(&w, *root);
        while (w.stack.count) {
            visit *top = &w.stack.at[w.stack.count - 1];
            if (top->next_input < top->input_count) {
                reach(&w, top->node->in[top->next_input++]);
            } else {
                TG_PUSH(w.arena, listed, top->node);
                w.stack.count--;
            }
        }
    }

    tg_order order = {listed.at, listed.count, TG_NEW(w.arena, int, listed.count), w.entries};
    for (int i = 0; i < listed.count; i++) {
        entry *known = tg_map_get(&w.entries, listed.at[i]);
        known->position = i;
        order.uses[i] = known->uses;
    }
    return order;
}

tg_order tg_order_of(tg_ir *ir, tg_nodes roots)
{
    return tg_order_within(ir, roots, NULL, NULL);
}

tg_order tg_order_of_region(tg_ir *ir, const tg_region *region)
{
    tg_nodes roots = {0};
    TG_EACH (param, region->params)
        TG_PUSH(&ir->arena, roots, *param);
    TG_EACH (result, region->results)
        TG_PUSH(&ir->arena, roots, *result);
    return tg_order_of(ir, roots);
}

int tg_position(const tg_order *order, const tg_node *node)
{
    const entry *known = tg_map_get(&order->positions, node);
    return known ? known->position : -1;
}

static tg_nodes rewrite_roots(tg_ir *ir, tg_nodes roots, tg_rewriter *rewrite, void *data)
{
    tg_order order = tg_order_of(ir, roots);
    const tg_node **replacements = TG_NEW(&ir->arena, const tg_node *, order.count);
    tg_nodes inputs = {0};
    for (int i = 0; i < order.count; i++) {
        const tg_node *node = order.at[i];
        inputs.count = 0;
        for (int j = 0; j < node->in_count; j++)
            TG_PUSH(&ir->arena, inputs, replacements[tg_position(&order, node->in[j])]);
        replacements[i] = rewrite(data, node, tg_ir_with_inputs(ir, node, inputs.at));
        assert(replacements[i]->type == node->type);
    }

    tg_nodes results = {0};
    TG_EACH (root, roots)
        TG_PUSH(&ir->arena, results, replacements[tg_position(&order, *root)]);
    return results;
}

const tg_region *tg_rewrite(tg_ir *ir, const tg_region *region, tg_rewriter *rewrite, void *data)
{
    return tg_ir_region(ir, region->params, rewrite_roots(ir, region->results, rewrite, data));
}

static const tg_node *pass_argument(void *data, const tg_node *original, const tg_node *rebuilt)
{
    const tg_node *const *arguments = (const tg_node *const *)data;
    return original->op == TG_OP_PARAM ? arguments[original->attrs->param.index] : rebuilt;
}

tg_nodes tg_inline(tg_ir *ir, const tg_region *region, const tg_node *const *arguments)
{
    return rewrite_roots(ir, region->results, pass_argument, (void *)arguments);
}
