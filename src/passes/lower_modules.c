/* Spells module ops in primitives, and undoes the kernels and buffers of text from later passes. */
#include "ir/regions.h"
#include "ir/walk.h"
#include "passes/halves.h"
#include "passes/lower/lower.h"
#include "passes/passes.h"

#include <assert.h>

static tg_lowering *const lowerings[TG_OP_COUNT] = {
#define TG_MODULE_OP(id, name, ...) [TG_OP_##id] = tg_lower_##name,
#include "ir/ops.def"
};

/* Half precision is only for storage: the whole op computes in f32, and rounds once. */
const tg_node *tg_lower_module(tg_ir *ir, const tg_node *node)
{
    assert(lowerings[node->op]);
    const tg_node *source = tg_op_is(node->op, TG_EXACT) ? node : tg_on_widened_operands(ir, node);
    const tg_node *x = tg_ir_cast(ir, lowerings[node->op](ir, source), node->type->dtype);
    if (x->type == node->type)
        return x;
    return tg_ir_node(ir, TG_OP_REFINE, &(tg_reshape_attrs){node->type->shape}, &x, 1);
}

typedef struct {
    tg_ir *ir;
    tg_map inlined; /* the results of each kernel */
} lowering;

static const tg_node *inlined_result(lowering *l, const tg_node *result)
{
    const tg_node *kernel = result->in[0];
    const tg_node *const *results = (const tg_node *const *)tg_map_get(&l->inlined, kernel);
    if (!results) {
        const tg_region *body = tg_lower_modules(l->ir, NULL, kernel->attrs->call.body);
        results = tg_inline(l->ir, body, kernel->in).at;
        tg_map_put(&l->ir->arena, &l->inlined, kernel, (const void *)results);
    }
    return results[result->attrs->result.index];
}

static const tg_region *lower_region(void *ir, const tg_region *region)
{
    return tg_lower_modules(ir, NULL, region);
}

static const tg_node *lower(void *data, const tg_node *original, const tg_node *node)
{
    (void)original;
    lowering *l = data;
    if (node->op == TG_OP_BUFFER)
        return node->in[0];
    if (node->op == TG_OP_RESULT && node->in[0]->op == TG_OP_KERNEL)
        return inlined_result(l, node);
    if (tg_op_is(node->op, TG_CONTROL)) {
        tg_attrs attrs = tg_rewritten_regions(node, lower_region, l->ir);
        return tg_ir_node(l->ir, node->op, &attrs, node->in, node->in_count);
    }
    return tg_op_is(node->op, TG_MODULE) ? tg_lower_module(l->ir, node) : node;
}

const tg_region *tg_lower_modules(tg_ir *ir, const tg_target *target, const tg_region *body)
{
    (void)target;
    return tg_rewrite(ir, body, lower, &(lowering){ir});
}
