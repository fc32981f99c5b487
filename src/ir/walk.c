#include "ir/walk.h"

#include "support/limits.h"

#include <assert.h>

typedef struct {
    const tg_node *node;
    int next_input, input_count;
} visit;

/* The slot of `node`, or the empty one where it belongs. */
static int *slot_of(const tg_order *order, const tg_node *node)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    size_t mask = order->slot_count - 1, i = ((uint64_t)node->id * golden_ratio >> 32) & mask;
    while (order->slots[i] && order->at[order->slots[i] - 1] != node)
        i = (i + 1) & mask;
    return &order->slots[i];
}

/* The lists have room for half as many nodes as there are slots. */
static void make_room(tg_arena *arena, tg_order *order)
{
    enum { FEWEST_SLOTS = 16 };
    size_t slot_count = order->count ? 2 * order->slot_count : FEWEST_SLOTS;
    tg_order grown = {TG_NEW(arena, const tg_node *, slot_count / 2), order->count,
                      TG_NEW(arena, int, slot_count / 2), TG_NEW(arena, int, slot_count),
                      slot_count};
    for (int i = 0; i < order->count; i++) {
        grown.at[i] = order->at[i];
        grown.uses[i] = order->uses[i];
        *slot_of(&grown, order->at[i]) = i + 1;
    }
    *order = grown;
}

typedef struct {
    tg_arena *arena;
    tg_node_test *is_boundary;
    void *data;
    tg_order order;
    TG_VEC(visit) stack;
} walker;

/* A graph has no cycles, so no node is reached again before it is listed. */
static void reach(walker *w, const tg_node *node)
{
    int position = tg_position(&w->order, node);
    if (position >= 0) {
        w->order.uses[position]++;
        return;
    }
    bool stops = w->is_boundary && w->is_boundary(w->data, node);
    TG_PUSH(w->arena, w->stack, (visit){node, 0, stops ? 0 : node->in_count});
}

static void list(walker *w, const tg_node *node)
{
    tg_order *order = &w->order;
    tg_check_node_count(order->count + 1);
    if (2 * (size_t)order->count == order->slot_count)
        make_room(w->arena, order);
    order->at[order->count] = node;
    order->uses[order->count] = 1;
    *slot_of(order, node) = order->count + 1;
    order->count++;
}

static tg_order walk(walker w, tg_nodes roots)
{
    TG_EACH (root, roots) {
        reach(&w, *root);
        while (w.stack.count) {
            visit *top = &w.stack.at[w.stack.count - 1];
            if (top->next_input < top->input_count) {
                reach(&w, top->node->in[top->next_input++]);
            } else {
                list(&w, top->node);
                w.stack.count--;
            }
        }
    }
    return w.order;
}

tg_order tg_order_within(tg_ir *ir, tg_nodes roots, tg_node_test *is_boundary, void *data)
{
    return walk((walker){&ir->arena, is_boundary, data}, roots);
}

tg_order tg_order_of(tg_ir *ir, tg_nodes roots)
{
    return tg_order_within(ir, roots, NULL, NULL);
}

tg_order tg_order_of_region(tg_ir *ir, const tg_region *region)
{
    tg_nodes roots = {};
    TG_EACH (param, region->params)
        TG_PUSH(&ir->arena, roots, *param);
    TG_EACH (result, region->results)
        TG_PUSH(&ir->arena, roots, *result);
    return tg_order_of(ir, roots);
}

int tg_position(const tg_order *order, const tg_node *node)
{
    return order->count ? *slot_of(order, node) - 1 : -1;
}

typedef struct {
    tg_ir *ir;
    tg_nodes roots;
    tg_rewriter *rewrite;
    void *data;
    tg_nodes results;
} rewriting;

static void rewrite_in_order(tg_arena *scratch, void *data)
{
    rewriting *job = data;
    tg_order order = walk((walker){scratch}, job->roots);
    const tg_node **replacements = TG_NEW(scratch, const tg_node *, order.count);
    tg_nodes inputs = {};
    int known_before = job->ir->node_count;
    for (int i = 0; i < order.count; i++) {
        tg_check_node_count(job->ir->node_count - known_before); /* one op may become thousands */
        const tg_node *node = order.at[i];
        inputs.count = 0;
        for (int j = 0; j < node->in_count; j++)
            TG_PUSH(scratch, inputs, replacements[tg_position(&order, node->in[j])]);
        replacements[i] =
            job->rewrite(job->data, node, tg_ir_with_inputs(job->ir, node, inputs.at));
        assert(replacements[i]->type == node->type);
    }
    TG_EACH (root, job->roots)
        TG_PUSH(&job->ir->arena, job->results, replacements[tg_position(&order, *root)]);
}

static tg_nodes rewrite_roots(tg_ir *ir, tg_nodes roots, tg_rewriter *rewrite, void *data)
{
    rewriting job = {ir, roots, rewrite, data};
    tg_with_scratch(rewrite_in_order, &job);
    return job.results;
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
