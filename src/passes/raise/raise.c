#include "passes/passes.h"

#include "ir/walk.h"
#include "passes/raise/raise.h"

enum { MOST_RULES = 4 };

static tg_raising *const rules_by_op[TG_OP_COUNT][MOST_RULES] = {
    [TG_OP_MUL] = {tg_raise_silu, tg_raise_gelu, tg_raise_softmax, tg_raise_norm},
    [TG_OP_DIV] = {tg_raise_gelu, tg_raise_softmax, tg_raise_norm},
    [TG_OP_SUB] = {tg_raise_log_softmax},
    [TG_OP_DOT] = {tg_raise_attention},
};

static const tg_node *raised(tg_raiser *r, const tg_node *node)
{
    tg_raising *const *rules = rules_by_op[node->op];
    for (int i = 0; i < MOST_RULES && rules[i] && tg_dtype_is(node->type->dtype, TG_FLOAT); i++) {
        const tg_node *module = rules[i](r, node);
        if (module)
            return module;
    }
    return node;
}

typedef struct {
    tg_raiser raiser;
    tg_order order;
} raising;

static const tg_node *raise_node(void *data, const tg_node *original, const tg_node *rebuilt)
{
    raising *job = data;
    tg_raiser *r = &job->raiser;
    const tg_node *node = raised(r, rebuilt);
    if (node->op == TG_OP_SOFTMAX)
        tg_map_put(&r->ir->arena, &r->uses, node,
                   &job->order.uses[tg_position(&job->order, original)]);
    return node;
}

const tg_region *tg_raise_modules(tg_ir *ir, const tg_target *target, const tg_region *body)
{
    (void)target;
    raising job = {{ir, {ir}}, tg_order_of(ir, body->results)};
    return tg_rewrite(ir, body, raise_node, &job);
}
