#include "passes/passes.h"

#include "ir/regions.h"
#include "ir/walk.h"
#include "passes/narrow_weights.h"

enum {
    MOST_GROWTH = 4,          /* of a value over the stored elements that it is made from */
    FREE_RESULT = 1 << 12,    /* elements that are worth storing wherever they come from */
    FREE_TEMPORARY = 1 << 22, /* elements that are worth holding while folding */
};

/* Reading through one of these costs nothing. Padding and joining cost a test an element. */
static bool is_free_view(const tg_node *node)
{
    return tg_op_is(node->op, TG_VIEW) && node->op != TG_OP_PAD && node->op != TG_OP_CONCAT;
}

static bool is_worth_folding(tg_constants *constants, const tg_node *node)
{
    const tg_constness *facts = tg_constness_of(constants, node);
    if (!facts->is_constant || !node->type || node->op == TG_OP_CONSTANT ||
        node->op == TG_OP_IOTA || is_free_view(node) || tg_widens_weights(node))
        return false;
    int64_t allowed = MOST_GROWTH * facts->source;
    return node->op == TG_OP_BUFFER || ((facts->count <= allowed || facts->count <= FREE_RESULT) &&
                                        (facts->peak <= allowed || facts->peak <= FREE_TEMPORARY));
}

static bool is_frontier(void *constants, const tg_node *node)
{
    return is_worth_folding(constants, node);
}

static const tg_node *take_value(void *values, const tg_node *original, const tg_node *rebuilt)
{
    const tg_node *value = tg_map_get(values, original);
    return value ? value : rebuilt;
}

typedef struct {
    tg_ir *ir;
    tg_nodes nodes;
} survivors;

static const tg_region *keep_region(void *data, const tg_region *region);

/* NOLINTNEXTLINE(misc-no-recursion): only as deep as regions nest */
static void keep(survivors *kept, const tg_node *node)
{
    TG_PUSH(&kept->ir->arena, kept->nodes, node);
    if (tg_op_is(node->op, TG_CONTROL))
        tg_rewritten_regions(node, keep_region, kept);
}

/* NOLINTNEXTLINE(misc-no-recursion): only as deep as regions nest */
static const tg_region *keep_region(void *data, const tg_region *region)
{
    survivors *kept = data;
    tg_order order = tg_order_of(kept->ir, region->results);
    TG_EACH (node, order)
        keep(kept, *node);
    return region;
}

/* Gives `values` a constant node for each of `frontier`, computing those that the cache lacks. */
static void evaluate(tg_constants *constants, tg_folding options, tg_nodes frontier, tg_nodes kept,
                     tg_map *values)
{
    tg_ir *ir = constants->ir;
    tg_nodes missing = {};
    TG_VEC(tg_bytes) keys = {};
    TG_EACH (node, frontier) {
        tg_bytes key = options.cache ? tg_fold_key(ir, *node) : (tg_bytes){};
        const tg_node *shared =
            key.size ? tg_fold_cache_find(options.cache, ir, key, (*node)->type) : NULL;
        if (shared) {
            tg_map_put(&ir->arena, values, *node, shared);
        } else {
            TG_PUSH(&ir->arena, missing, *node);
            TG_PUSH(&ir->arena, keys, key);
        }
    }
    if (!missing.count)
        return;

    tg_nodes folded = tg_fold_nodes(constants, options, missing, kept);
    for (int i = 0; i < missing.count; i++) {
        const tg_node *value = folded.at[i];
        if (keys.at[i].size)
            value = tg_fold_cache_add(options.cache, ir, keys.at[i], value);
        tg_map_put(&ir->arena, values, missing.at[i], value);
    }
}

/* The one bool that decides a fallback for all its elements, if that is a constant. */
static const tg_node *constant_guard(tg_constants *constants, const tg_node *node)
{
    if (node->op != TG_OP_FALLBACK || node->in[0]->op != TG_OP_BROADCAST)
        return NULL;
    const tg_node *guard = node->in[0]->in[0];
    return !tg_node_rank(guard) && tg_constness_of(constants, guard)->is_constant ? guard : NULL;
}

static const tg_node *take_chosen_form(void *verdicts, const tg_node *original,
                                       const tg_node *rebuilt)
{
    const tg_node *verdict = tg_map_get(verdicts, original);
    double is_needed;
    return verdict && tg_is_uniform(verdict, &is_needed) ? rebuilt->in[is_needed != 0 ? 1 : 2]
                                                         : rebuilt;
}

/* These go first, so that the constants of a form that is not taken are never computed. */
static const tg_region *decide_fallbacks(tg_constants *constants, const tg_compiler *compiler,
                                         const tg_region *body)
{
    tg_ir *ir = constants->ir;
    tg_order order = tg_order_of(ir, body->results);
    tg_nodes fallbacks = {}, guards = {};
    TG_EACH (node, order) {
        const tg_node *guard = constant_guard(constants, *node);
        if (guard) {
            TG_PUSH(&ir->arena, fallbacks, *node);
            TG_PUSH(&ir->arena, guards, guard);
        }
    }
    if (!guards.count)
        return body;
    guards = tg_fold_nodes(constants, (tg_folding){compiler}, guards, (tg_nodes){});
    tg_map verdicts = {};
    for (int i = 0; i < guards.count; i++)
        tg_map_put(&ir->arena, &verdicts, fallbacks.at[i], guards.at[i]);
    return tg_rewrite(ir, body, take_chosen_form, &verdicts);
}

/* Only the values that the rest of the graph reads are stored. */
const tg_region *tg_fold_constants(tg_ir *ir, const tg_folding *folding, const tg_region *body)
{
    tg_folding options = folding ? *folding : (tg_folding){};
    tg_constants constants = {ir};
    body = decide_fallbacks(&constants, options.compiler, body);
    tg_order order = tg_order_within(ir, body->results, is_frontier, &constants);
    tg_nodes frontier = {};
    survivors kept = {ir};
    TG_EACH (node, order) {
        if (is_worth_folding(&constants, *node))
            TG_PUSH(&ir->arena, frontier, *node);
        else if (options.consumes)
            keep(&kept, *node);
    }
    if (!frontier.count)
        return body;

    tg_map values = {};
    evaluate(&constants, options, frontier, kept.nodes, &values);
    return tg_rewrite(ir, body, take_value, &values);
}
