#include "api/tuple.h"

#include "api/handle.h"
#include "api/record.h"
#include "ir/build.h"

tg_value *tg_token(tg_graph *g)
{
    if (!g->token) {
        const tg_type *type = tg_ir_type(&g->ir, TG_TOKEN_DTYPE, &TG_SCALAR_SHAPE);
        g->token = tg_value_new(&g->values, TG_VALUE_DATA, type);
        g->token->element[0] = 0;
    }
    return g->token;
}

typedef struct {
    tg_ir *ir;
    tg_op op;
    const void *attrs;
    tg_values operands;
    const tg_region *prototype;
} application;

static void build_prototype(tg_arena *arena, void *data)
{
    application *a = data;
    tg_nodes params = {};
    TG_EACH (operand, a->operands)
        TG_PUSH(arena, params, tg_ir_param(a->ir, params.count, (*operand)->type));
    const tg_node *tuple = tg_ir_node(a->ir, a->op, a->attrs, params.at, params.count);
    a->prototype = tg_ir_region(a->ir, params, tg_ir_results(a->ir, tuple));
}

void tg_record_tuple(tg_graph *g, tg_op op, const void *attrs, tg_values operands, int token,
                     tg_tensor **results)
{
    application a = {&g->ir, op, attrs, operands};
    tg_error error;
    if (tg_try_in_arena(&error, build_prototype, &a))
        tg_fail(error.status, "%s", tg_cause_in(error.message, op));

    for (int i = 0; i < a.prototype->results.count; i++) {
        bool is_last = i + 1 == a.prototype->results.count;
        tg_tensor *result = tg_handle_new(g);
        result->value = tg_value_pending(&g->values, a.prototype, i, operands.at);
        if (token >= 0 && !g->body_depth) {
            TG_PUSH(&g->arena, g->effects, (tg_effect){result->value, is_last});
            tg_value_retain(result->value);
        }
        if (i == token) {
            tg_value_release(&g->values, g->token);
            g->token = tg_value_retain(result->value);
            tg_release(result);
        } else {
            *results++ = result;
        }
    }
}

bool tg_add_effects(tg_graph *g, tg_values *roots)
{
    int end = g->effects.count;
    while (end && g->effects.at[end - 1].value->walk != g->values.walks)
        end--;
    if (!end)
        return false;
    while (end < g->effects.count && !g->effects.at[end - 1].is_last)
        end++;

    uint64_t listed = ++g->values.walks;
    TG_EACH (root, *roots)
        (*root)->walk = listed;
    for (int i = 0; i < end; i++)
        if (g->effects.at[i].value->walk != listed)
            TG_PUSH(&g->arena, *roots, g->effects.at[i].value);
    return true;
}

void tg_drop_effects(tg_graph *g, bool all)
{
    int kept = 0;
    TG_EACH (effect, g->effects) {
        if (all || effect->value->kind != TG_VALUE_PENDING)
            tg_value_release(&g->values, effect->value);
        else
            g->effects.at[kept++] = *effect;
    }
    g->effects.count = kept;
}
