#include "api/record.h"

#include "api/backlog.h"
#include "api/compact.h"
#include "api/handle.h"
#include "ir/build.h"
#include "support/text.h"
#include "tgraph/tensor.h"

#include <assert.h>
#include <string.h>

enum { MOST_REMEMBERED_OPERANDS = 4, MOST_SHOWN_OPERANDS = 8 };

/* All that the prototype of a call without `args` depends on. It has no padding. */
typedef struct {
    tg_call_builder *build;
    int32_t op;
    int16_t count, has_scalars;
    const tg_type *types[MOST_REMEMBERED_OPERANDS];
} signature;

static const tg_region *build_prototype(tg_graph *g, const tg_call *call)
{
    tg_ir *ir = &g->ir;
    g->params.count = g->operand_nodes.count = 0;
    for (int i = 0; i < call->count; i++) {
        const tg_node *param = NULL;
        if (call->operands[i]) {
            param = tg_ir_param(ir, g->params.count, call->operands[i]->value->type);
            TG_PUSH(&g->arena, g->params, param);
        }
        TG_PUSH(&g->arena, g->operand_nodes, param);
    }
    const tg_node *result = call->build(ir, g->operand_nodes.at, call);
    return tg_ir_region(ir, g->params, (tg_nodes){&result, 1});
}

static const tg_region *find_prototype(tg_graph *g, const tg_call *call)
{
    if (call->args || call->count > MOST_REMEMBERED_OPERANDS)
        return build_prototype(g, call);

    signature key = {call->build, (int32_t)call->op, (int16_t)call->count, call->has_scalars};
    for (int i = 0; i < call->count; i++)
        key.types[i] = call->operands[i] ? call->operands[i]->value->type : NULL;
    const tg_region *prototype = tg_map_find(&g->prototypes, &key, sizeof key);
    if (!prototype) {
        prototype = build_prototype(g, call);
        tg_map_set(&g->ir.arena, &g->prototypes, &key, sizeof key, prototype);
    }
    return prototype;
}

typedef struct {
    const tg_call *call;
    tg_tensor *result;
} recording;

static void record(void *data)
{
    recording *state = data;
    const tg_call *call = state->call;
    tg_graph *g = call->graph;

    g->operand_values.count = 0;
    for (int i = 0; i < call->count; i++) {
        if (!call->operands[i] && i >= call->count - call->optional)
            continue;
        tg_handle_check(g, call->operands[i]);
        TG_PUSH(&g->arena, g->operand_values, tg_handle_value(call->operands[i]));
    }

    const tg_region *prototype = find_prototype(g, call);
    tg_tensor *result = tg_handle_new(g);
    result->value = tg_value_pending(&g->values, prototype, 0, g->operand_values.at);
    if (call->is_view) {
        assert(call->count == 1 && call->operands[0]);
        result->base = call->operands[0];
        result->base->references++;
        result->view = prototype;
    }
    state->result = result;
}

const char *tg_cause_in(const char *message, tg_op op)
{
    size_t length = strlen(tg_op_text(op));
    if (!strncmp(message, tg_op_text(op), length) && !strncmp(message + length, ": ", 2))
        return message + length + 2;
    const char *name_end = message + strspn(message, "abcdefghijklmnopqrstuvwxyz0123456789_");
    const char *operands_end = *name_end == '(' ? strstr(name_end, "): ") : NULL;
    return operands_end ? operands_end + strlen("): ") : message;
}

static const char *operand_text(tg_graph *g, const tg_tensor *x)
{
    if (!x)
        return "NULL";
    return x->graph == g && x->value ? tg_type_text(&g->ir, x->value->type) : "?";
}

static void blame_call(tg_arena *arena, void *data)
{
    const tg_call *call = data;
    tg_graph *g = call->graph;
    int count = call->count;
    while (count > call->count - call->optional && !call->operands[count - 1])
        count--;

    tg_text text = {arena};
    for (int i = 0; i < count && i < MOST_SHOWN_OPERANDS; i++)
        tg_text_add(&text, "%s%s", i ? ", " : "(", operand_text(g, call->operands[i]));
    if (count)
        tg_text_add(&text, "%s)", count > MOST_SHOWN_OPERANDS ? ", ..." : "");
    tg_set_error(&g->error, g->error.status, "%s%s: %s", call->name, tg_text_string(&text),
                 tg_cause_in(g->error.message, call->op));
}

tg_tensor *tg_record(tg_call *call)
{
    if (!call->graph)
        call->graph = tg_graph_among(call->operands, call->count);
    if (!call->graph || call->graph->error.status)
        return NULL;

    tg_limit_backlog(call->graph);
    tg_limit_ir(call->graph);
    recording state = {call};
    if (tg_try(&call->graph->error, record, &state))
        tg_try_in_arena(NULL, blame_call, call);
    return state.result;
}

tg_tensor *tg_record_with_scalars(tg_call *call, const double *scalars, int count)
{
    assert(call->count == 1 && count < MOST_REMEMBERED_OPERANDS);
    tg_tensor *operands[MOST_REMEMBERED_OPERANDS] = {call->operands[0]};
    for (int i = 0; i < count; i++)
        operands[1 + i] = tg_scalar_operand(call->name, operands[0], scalars[i]);

    tg_call extended = *call;
    extended.operands = operands;
    extended.count = 1 + count;
    extended.has_scalars = true;
    tg_tensor *result = tg_record(&extended);
    for (int i = 0; i < count; i++)
        tg_release(operands[1 + i]);
    return result;
}

const tg_node *tg_build_op(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    int present = 0;
    for (int i = 0; i < call->count; i++)
        if (in[i])
            in[present++] = in[i];
    return tg_ir_node(ir, call->op, call->args, in, present);
}
