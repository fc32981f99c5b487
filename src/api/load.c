/* Loading IR text. The module's body becomes one prototype, applied to new inputs. */
#include "api/handle.h"
#include "ir/parse.h"
#include "ir/transfer.h"
#include "support/file.h"
#include "support/limits.h"

typedef struct {
    tg_graph *graph;
    const char *path; /* NULL for text in memory */
    tg_bytes text;
    tg_ir parsed;
} loading;

static tg_dim declare_symbol(void *g, const tg_atom *symbol)
{
    return tg_declare_symbol(g, symbol->name, symbol->range);
}

/* Before any is added, so that a clash leaves the interface as it was. */
static void check_names(const tg_graph *g, const tg_module *module)
{
    TG_EACH (name, module->input_names)
        tg_interface_check(g, &g->inputs, *name);
    for (int i = 0; i < module->output_names.count - tg_lengths_of(module->body).count; i++)
        tg_interface_check(g, &g->outputs, module->output_names.at[i]);
}

static void add_module(tg_graph *g, const tg_module *module, tg_arena *scratch)
{
    tg_state before = {g->inputs.list.count, g->outputs.list.count};
    tg_values inputs = {};
    for (int i = 0; i < module->input_names.count; i++) {
        tg_tensor *input =
            tg_declare_input(g, module->input_names.at[i], module->body->params.at[i]->type);
        TG_PUSH(scratch, inputs, input->value);
    }
    tg_tensor *holder = tg_handle_new(g);
    for (int i = 0; i < module->output_names.count; i++) {
        tg_handle_bind(holder, tg_value_pending(&g->values, module->body, i, inputs.at));
        if (module->body->results.at[i]->op == TG_OP_LENGTH)
            TG_PUSH(&g->arena, g->lengths, tg_value_retain(holder->value));
        else
            tg_interface_add(g, &g->outputs, module->output_names.at[i], holder->value);
    }
    tg_release(holder);

    TG_EACH (state, module->states)
        TG_PUSH(&g->arena, g->states,
                (tg_state){before.input + state->input, before.output + state->output});
    TG_EACH (symbol, module->symbols)
        TG_PUSH(&g->arena, g->declared_symbols, *symbol);
    TG_EACH (requirement, module->requirements)
        TG_PUSH(&g->arena, g->requirements, *requirement);
}

static void load(void *data)
{
    loading *source = data;
    tg_graph *g = source->graph;
    tg_ir *parsed = &source->parsed;
    if (source->path)
        source->text = tg_file_read(&parsed->arena, source->path);
    tg_module module = tg_parse_module(parsed, source->path ? source->path : "text",
                                       source->text.at, source->text.size);
    tg_check_limit((int64_t)module.input_names.count * module.output_names.count, TG_MAX_TEXT_PORTS,
                   "pairs of an input and an output");
    check_names(g, &module);
    module = tg_transfer_module(&(tg_transfer){&g->ir, parsed, declare_symbol, g, &g->functions},
                                &module);
    add_module(g, &module, &parsed->arena);
}

static tg_status load_from(loading source)
{
    tg_status status = tg_graph_try(source.graph, NULL, load, &source);
    tg_ir_free(&source.parsed);
    return status;
}

tg_status tg_load_text(tg_graph *g, const char *text, size_t size)
{
    if (!text)
        return tg_graph_fail(g, TG_ERR_ARG, "load_text: the text is NULL");
    return load_from((loading){g, .text = {text, size}});
}

tg_status tg_load_text_file(tg_graph *g, const char *path)
{
    if (!path)
        return tg_graph_fail(g, TG_ERR_ARG, "load_text_file: the path is NULL");
    return load_from((loading){g, path});
}
