#include "api/extract.h"

#include "ir/build.h"
#include "ir/transfer.h"
#include "ir/walk.h"
#include "support/limits.h"

#include <string.h>

typedef struct {
    tg_transfer transfer;
    tg_map prototypes;     /* each one's copy in the new context */
    tg_map instances;      /* the results of a prototype that has several, by its arguments */
    const tg_node **nodes; /* by position in the history */
    tg_nodes params, arguments;
} extraction;

static extraction begin(tg_ir *ir, const tg_graph *g, const tg_history *history)
{
    tg_check_node_count(history->order.count);
    return (extraction){{ir, &g->ir},
                        .nodes = TG_NEW(&ir->arena, const tg_node *, history->order.count)};
}

static void add_param(extraction *e, const tg_value *value)
{
    tg_ir *ir = e->transfer.to;
    const tg_node *param =
        tg_ir_param(ir, e->params.count, tg_transfer_type(&e->transfer, value->type));
    TG_PUSH(&ir->arena, e->params, param);
    e->nodes[value->position] = param;
}

static const tg_region *copy_of(extraction *e, const tg_region *prototype)
{
    if (e->transfer.to == e->transfer.from)
        return prototype;
    const tg_region *copy = tg_map_get(&e->prototypes, prototype);
    if (!copy) {
        copy = tg_transfer_region(&e->transfer, prototype);
        tg_map_put(&e->transfer.to->arena, &e->prototypes, prototype, copy);
    }
    return copy;
}

static const tg_node *instance_of(extraction *e, const tg_value *value)
{
    tg_ir *ir = e->transfer.to;
    const tg_region *prototype = copy_of(e, value->prototype);
    e->arguments.count = 0;
    for (int i = 0; i < value->in_count; i++)
        TG_PUSH(&ir->arena, e->arguments, e->nodes[value->in[i]->position]);
    if (prototype->results.count == 1)
        return tg_inline(ir, prototype, e->arguments.at).at[0];

    /* The call as a node is just a key, which is the same for all its results. */
    const tg_node *call = tg_ir_node(ir, TG_OP_KERNEL, &(tg_call_attrs){prototype}, e->arguments.at,
                                     e->arguments.count);
    const tg_node **results = (const tg_node **)tg_map_get(&e->instances, call);
    if (!results) {
        results = tg_inline(ir, prototype, e->arguments.at).at;
        tg_map_put(&ir->arena, &e->instances, call, (const void *)results);
    }
    return results[value->result];
}

static void refuse_argument_of_body(const tg_value *value)
{
    if (value->kind == TG_VALUE_INPUT && !value->name)
        tg_fail(TG_ERR_ARG, "the tensor depends on an argument of the body of a branch or loop, "
                            "which has no value outside it");
}

static void refuse_failed(const tg_value *value)
{
    const tg_error *error = value->bytes;
    if (value->kind == TG_VALUE_FAILED)
        tg_fail(error->status, "%s", error->message);
}

/* The node takes the only new reference, so it alone holds the bytes once the graph is freed. */
static const tg_node *constant_of(const extraction *e, const tg_value *value)
{
    refuse_argument_of_body(value);
    refuse_failed(value);
    tg_arena *arena = &e->transfer.to->arena;
    if (value->is_fresh_key)
        return tg_ir_unary(e->transfer.to, TG_OP_FRESH_KEY,
                           tg_ir_scalar(e->transfer.to, TG_U64, value->position));
    return tg_ir_constant(e->transfer.to, tg_transfer_type(&e->transfer, value->type),
                          value->blob ? value->blob : tg_value_blob(arena, value));
}

/* Each leaf that has not become a parameter becomes a constant. */
static const tg_region *finish(extraction *e, const tg_history *history, tg_values roots)
{
    tg_ir *ir = e->transfer.to;
    for (int i = 0; i < history->order.count; i++) {
        const tg_value *value = history->order.at[i];
        if (!e->nodes[i])
            e->nodes[i] =
                value->kind == TG_VALUE_PENDING ? instance_of(e, value) : constant_of(e, value);
    }
    tg_nodes results = {};
    TG_EACH (root, roots)
        TG_PUSH(&ir->arena, results, e->nodes[(*root)->position]);
    return tg_ir_region(ir, e->params, results);
}

static tg_names list_interface(tg_ir *ir, const tg_interface *interface, tg_values *values)
{
    tg_names names = {};
    TG_EACH (named, interface->list) {
        TG_PUSH(&ir->arena, names, tg_format(&ir->arena, "%s", named->name));
        TG_PUSH(&ir->arena, *values, named->value);
    }
    return names;
}

/* Each computed length is an output too, called after its symbol. */
static void name_lengths(tg_ir *ir, const tg_graph *g, const tg_region *body, tg_names *outputs)
{
    tg_nodes lengths = tg_lengths_of(body);
    TG_EACH (length, lengths) {
        const char *name = tg_expr_atom(ir, (*length)->attrs->length.symbol)->name;
        while (tg_map_find(&g->outputs.tensors, name, strlen(name)))
            name = tg_format(&ir->arena, "%s'", name);
        TG_PUSH(&ir->arena, *outputs, name);
    }
}

tg_module tg_extract_program(tg_ir *ir, tg_graph *g)
{
    if (!g->outputs.list.count)
        tg_fail(TG_ERR_ARG, "the graph has no output; name one with tg_output");

    tg_values named = {};
    tg_names inputs = list_interface(ir, &g->inputs, &named);
    tg_names outputs = list_interface(ir, &g->outputs, &named);
    TG_EACH (length, g->lengths)
        TG_PUSH(&ir->arena, named, *length);
    tg_history history = {};
    tg_history_walk(&history, &ir->arena, &g->values, named);

    extraction e = begin(ir, g, &history);
    TG_EACH (input, g->inputs.list)
        add_param(&e, input->value);
    const tg_region *body =
        finish(&e, &history, (tg_values){named.at + inputs.count, named.count - inputs.count});
    name_lengths(ir, g, body, &outputs);

    tg_module_builder builder = {ir};
    TG_EACH (state, g->states)
        TG_PUSH(&ir->arena, builder.module.states, *state);
    TG_EACH (symbol, g->declared_symbols)
        tg_module_add_symbols(&builder, tg_transfer_dim(&e.transfer, *symbol));
    TG_EACH (requirement, g->requirements)
        tg_module_require(&builder, tg_transfer_dim(&e.transfer, requirement->at_least_zero),
                          requirement->message);
    return tg_module_finish(&builder, body, inputs, outputs);
}

static tg_names numbered(tg_ir *ir, const char *stem, int count)
{
    tg_names names = {};
    for (int i = 0; i < count; i++)
        TG_PUSH(&ir->arena, names, tg_format(&ir->arena, "%s%d", stem, i));
    return names;
}

void tg_check_computable(const tg_history *history)
{
    TG_EACH (value, history->order) {
        refuse_argument_of_body(*value);
        refuse_failed(*value);
        if ((*value)->kind == TG_VALUE_INPUT)
            tg_fail(
                TG_ERR_ARG,
                "the tensor depends on the input \"%s\", which has data only when a program runs",
                (*value)->name);
    }
}

tg_module tg_extract_history(tg_ir *ir, tg_graph *g, const tg_history *history, tg_values roots)
{
    tg_check_computable(history);
    extraction e = begin(ir, g, history);
    TG_EACH (value, history->order)
        if ((*value)->kind == TG_VALUE_DATA)
            add_param(&e, *value);
    const tg_region *body = finish(&e, history, roots);
    tg_module module = tg_module_of(ir, body, numbered(ir, "data", e.params.count),
                                    numbered(ir, "result", roots.count));
    if (module.symbols.count)
        tg_fail(TG_ERR_ARG,
                "the tensor depends on the length %s, which has a value only when a program runs",
                tg_expr_text(ir, module.symbols.at[0]));
    return module;
}

const tg_region *tg_extract_body(tg_graph *g, tg_arena *arena, const tg_body *body,
                                 tg_values *captures)
{
    tg_values listed = {};
    TG_EACH (argument, body->arguments)
        TG_PUSH(arena, listed, *argument);
    TG_EACH (root, body->roots)
        TG_PUSH(arena, listed, *root);
    tg_history history = {.since = body->since};
    tg_history_walk(&history, arena, &g->values, listed);

    extraction e = begin(&g->ir, g, &history);
    TG_EACH (argument, body->arguments)
        add_param(&e, *argument);
    for (int i = body->arguments.count; i < history.order.count; i++) {
        tg_value *value = history.order.at[i];
        if (value->kind != TG_VALUE_PENDING || value->serial <= body->since) {
            add_param(&e, value);
            TG_PUSH(arena, *captures, value);
        }
    }
    return finish(&e, &history, body->roots);
}
