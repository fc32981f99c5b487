#include "api/options.h"

#include "api/extract.h"
#include "codegen/codegen.h"
#include "ir/transfer.h"
#include "support/numbers.h"
#include "support/text.h"

#include <inttypes.h>
#include <string.h>

const tg_compile_options *tg_options_or_defaults(const tg_compile_options *options)
{
    static const tg_compile_options defaults;
    return options ? options : &defaults;
}

static void check_list(const char *name, const void *items, int count)
{
    if (count < 0 || (count && !items))
        tg_fail(TG_ERR_ARG, "the option %s is %s but its count is %d", name, items ? "set" : "NULL",
                count);
}

/* Finds things by name, each at most once. */
typedef struct {
    const char *kind;
    tg_names names;
    tg_map entries;
    bool *taken;
} directory;

static directory directory_of(tg_arena *arena, const char *kind, tg_names names)
{
    directory d = {kind, names, .taken = TG_NEW(arena, bool, names.count)};
    for (int i = 0; i < names.count; i++)
        tg_map_set(arena, &d.entries, names.at[i], strlen(names.at[i]), &d.taken[i]);
    return d;
}

static int take(tg_arena *arena, directory *d, const char *name)
{
    if (!name)
        tg_fail(TG_ERR_ARG, "the name of a chosen %s is NULL", d->kind);
    bool *taken = tg_map_find(&d->entries, name, strlen(name));
    if (!taken) {
        tg_text known = {arena};
        TG_EACH (other, d->names)
            tg_text_add(&known, "%s%s", known.length ? ", " : "", *other);
        tg_fail(TG_ERR_ARG, "there is no %s \"%s\"; the graph has %s", d->kind, name,
                known.length ? known.bytes : "none");
    }
    if (*taken)
        tg_fail(TG_ERR_ARG, "the %s %s is given twice", d->kind, name);
    *taken = true;
    return (int)(taken - d->taken);
}

static void choose_outputs(tg_ir *ir, tg_module *module, const tg_compile_options *options)
{
    int count = module->output_names.count - tg_lengths_of(module->body).count;
    directory outputs =
        directory_of(&ir->arena, "output", (tg_names){module->output_names.at, count});
    tg_states states = {};
    tg_nodes results = {};
    tg_names names = {};
    for (int i = 0; i < options->output_count + module->output_names.count - count; i++) {
        int at = i < options->output_count ? take(&ir->arena, &outputs, options->outputs[i])
                                           : count + i - options->output_count;
        if (tg_state_of_output(module, at) >= 0)
            TG_PUSH(&ir->arena, states, (tg_state){tg_state_of_output(module, at), i});
        TG_PUSH(&ir->arena, results, module->body->results.at[at]);
        TG_PUSH(&ir->arena, names, module->output_names.at[at]);
    }
    module->body = tg_ir_region(ir, module->body->params, results);
    module->output_names = names;
    module->states = states;
}

static tg_dim narrow(tg_ir *ir, const tg_atom *symbol, const tg_dimension *asked)
{
    tg_range own = symbol->range;
    tg_range both = {tg_greater(own.min, asked->min), tg_lesser(own.max, asked->max)};
    if (both.min <= both.max && tg_is_number(both.min))
        return tg_expr_symbol(ir, symbol->name, both);

    tg_text text = {&ir->arena};
    tg_text_add(&text, "dimension %s cannot be %" PRId64, symbol->name, asked->min);
    if (asked->max != asked->min)
        tg_text_add(&text, "..%" PRId64, asked->max);
    tg_text_add(&text, ": it is at least %" PRId64, own.min);
    if (tg_is_number(own.max))
        tg_text_add(&text, " and at most %" PRId64, own.max);
    tg_fail(TG_ERR_ARG, "%s", text.bytes);
}

static tg_dim look_up_replacement(void *replacements, const tg_atom *symbol)
{
    const tg_dim *replacement = tg_map_get(replacements, symbol);
    return replacement ? *replacement : symbol->alone;
}

static tg_module bind_dimensions(tg_ir *ir, const tg_module *module,
                                 const tg_compile_options *options)
{
    tg_arena *arena = &ir->arena;
    tg_names names = {};
    TG_EACH (symbol, module->symbols)
        TG_PUSH(arena, names, tg_expr_atom(ir, *symbol)->name);
    directory dimensions = directory_of(arena, "dimension", names);

    tg_map replacements = {};
    tg_dim *values = TG_NEW(arena, tg_dim, options->dimension_count);
    for (int i = 0; i < options->dimension_count; i++) {
        const tg_dimension *asked = &options->dimensions[i];
        int at = take(arena, &dimensions, asked->name);
        if (asked->min > asked->max)
            tg_fail(TG_ERR_ARG, "the bounds %" PRId64 "..%" PRId64 " of dimension %s are reversed",
                    asked->min, asked->max, asked->name);
        const tg_atom *symbol = tg_expr_atom(ir, module->symbols.at[at]);
        values[i] = narrow(ir, symbol, asked);
        tg_map_put(arena, &replacements, symbol, &values[i]);
    }
    return tg_transfer_module(&(tg_transfer){ir, ir, look_up_replacement, &replacements}, module);
}

tg_module tg_chosen_module(tg_ir *ir, tg_graph *g, const tg_compile_options *options)
{
    check_list("dimensions", options->dimensions, options->dimension_count);
    check_list("outputs", (const void *)options->outputs, options->output_count);
    ir->progress = options->progress;
    tg_module module = tg_extract_program(ir, g);
    if (options->output_count)
        choose_outputs(ir, &module, options);
    return options->dimension_count ? bind_dimensions(ir, &module, options) : module;
}

const tg_target *tg_chosen_target(tg_arena *arena, const tg_compile_options *options)
{
    if (!options->target && !options->cpu)
        return tg_host_target();
    return tg_find_target(arena, options->target, options->cpu);
}
