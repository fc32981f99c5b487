/* Moves values across the border of a branch or loop: constants in, and the packing of weights out.
 */
#include "passes/passes.h"

#include "ir/build.h"
#include "ir/regions.h"
#include "ir/walk.h"
#include "passes/constants.h"

/* A branch or loop that is being given other captures. */
typedef struct {
    tg_ir *ir;
    const tg_node *node;
    tg_nodes operands;
    tg_map stand_ins; /* for nodes of its regions */
} recapture;

static recapture keep_operands(tg_ir *ir, const tg_node *node, int count)
{
    recapture r = {ir, node};
    for (int i = 0; i < count; i++)
        TG_PUSH(&ir->arena, r.operands, node->in[i]);
    return r;
}

static const tg_node *capture(recapture *r, const tg_node *outside)
{
    int index = r->operands.count - tg_first_passed(r->node);
    TG_PUSH(&r->ir->arena, r->operands, outside);
    return tg_ir_param(r->ir, index, outside->type);
}

static const tg_node *take_stand_in(void *data, const tg_node *original, const tg_node *rebuilt)
{
    const recapture *r = data;
    const tg_node *stand_in = tg_map_get(&r->stand_ins, original);
    return stand_in ? stand_in : rebuilt;
}

static const tg_region *with_stand_ins(void *data, const tg_region *region)
{
    recapture *r = data;
    int skipped = tg_first_passed(r->node), unchanged = tg_first_captured(r->node) - skipped;
    tg_nodes params = {};
    for (int i = 0; i < r->operands.count - skipped; i++)
        TG_PUSH(&r->ir->arena, params,
                i < unchanged ? region->params.at[i]
                              : tg_ir_param(r->ir, i, r->operands.at[skipped + i]->type));
    return tg_ir_region(r->ir, params, tg_rewrite(r->ir, region, take_stand_in, r)->results);
}

static const tg_node *recaptured(recapture *r)
{
    tg_attrs attrs = tg_rewritten_regions(r->node, with_stand_ins, r);
    return tg_ir_node(r->ir, r->node->op, &attrs, r->operands.at, r->operands.count);
}

static const tg_region *sink_within(void *data, const tg_region *region);

/* NOLINTNEXTLINE(misc-no-recursion): only as deep as regions nest */
static const tg_node *sink_into(void *data, const tg_node *original, const tg_node *node)
{
    (void)original;
    tg_constants *constants = data;
    tg_ir *ir = constants->ir;
    if (!tg_op_is(node->op, TG_CONTROL))
        return node;
    recapture r = keep_operands(ir, node, tg_first_captured(node));
    for (int i = r.operands.count; i < node->in_count; i++) {
        const tg_node *operand = node->in[i];
        bool is_constant = tg_constness_of(constants, operand)->is_constant;
        tg_map_put(&ir->arena, &r.stand_ins,
                   tg_ir_param(ir, i - tg_first_passed(node), operand->type),
                   is_constant ? operand : capture(&r, operand));
    }
    node = recaptured(&r);
    tg_attrs attrs = tg_rewritten_regions(node, sink_within, constants);
    return tg_ir_node(ir, node->op, &attrs, node->in, node->in_count);
}

/* NOLINTNEXTLINE(misc-no-recursion): only as deep as regions nest */
static const tg_region *sink_within(void *data, const tg_region *region)
{
    tg_constants *constants = data;
    return tg_rewrite(constants->ir, region, sink_into, constants);
}

const tg_region *tg_sink_constants(tg_ir *ir, const tg_target *target, const tg_region *body)
{
    (void)target;
    return tg_has_nested(ir, body) ? sink_within(&(tg_constants){ir}, body) : body;
}

/* Nothing here can fail, so it is harmless to compute for a loop that never runs. */
static bool may_hoist(const tg_node *node)
{
    return tg_op_is(node->op, TG_VIEW | TG_LEAF) || node->op == TG_OP_BUFFER ||
           node->op == TG_OP_CAST;
}

/* What `node` is outside the loop, or NULL if it changes from trip to trip. */
static const tg_node *outside_of(const recapture *r, const tg_node *node, const tg_map *known)
{
    if (node->op == TG_OP_PARAM) {
        int index = node->attrs->param.index;
        return index >= tg_first_captured(r->node) ? r->node->in[index] : NULL;
    }
    if (!may_hoist(node))
        return NULL;
    const tg_node **in = TG_NEW(&r->ir->arena, const tg_node *, node->in_count);
    for (int i = 0; i < node->in_count; i++) {
        in[i] = tg_map_get(known, node->in[i]);
        if (!in[i])
            return NULL;
    }
    return tg_ir_with_inputs(r->ir, node, in);
}

static const tg_node *hoist_from(void *ir, const tg_node *original, const tg_node *node)
{
    (void)original;
    if (node->op != TG_OP_SCAN && node->op != TG_OP_WHILE)
        return node;
    recapture r = keep_operands(ir, node, node->in_count);
    const tg_region *body =
        node->op == TG_OP_SCAN ? node->attrs->scan.body : node->attrs->loop.body;
    tg_order order = tg_order_of(ir, body->results);
    tg_map outside = {};
    TG_EACH (inner, order) {
        const tg_node *value = outside_of(&r, *inner, &outside);
        if (value)
            tg_map_put(&r.ir->arena, &outside, *inner, value);
        if (value && value->op == TG_OP_BUFFER && (*inner)->op == TG_OP_BUFFER)
            tg_map_put(&r.ir->arena, &r.stand_ins, *inner, capture(&r, value));
    }
    return recaptured(&r);
}

const tg_region *tg_hoist_packing(tg_ir *ir, const tg_target *target, const tg_region *body)
{
    (void)target;
    return tg_has_nested(ir, body) ? tg_rewrite(ir, body, hoist_from, ir) : body;
}
