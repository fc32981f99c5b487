#include "ir/module.h"

#include "ir/fields.h"
#include "ir/infer.h"
#include "ir/walk.h"
#include "support/limits.h"

#include <assert.h>
#include <string.h>

static bool is_first_sight(tg_ir *ir, tg_map *seen, tg_dim value)
{
    if (tg_map_find(seen, &value, sizeof value))
        return false;
    tg_map_set(&ir->arena, seen, &value, sizeof value, seen);
    return true;
}

static tg_dim add_symbol(void *data, const tg_atom *symbol)
{
    tg_module_builder *builder = data;
    tg_arena *arena = &builder->ir->arena;
    assert(symbol->kind == TG_ATOM_SYMBOL);
    size_t length = strlen(symbol->name);
    const tg_atom *known = tg_map_find(&builder->symbols_by_name, symbol->name, length);
    if (known && known != symbol)
        tg_fail(TG_ERR_ARG, "the dimension %s is declared with two different ranges", symbol->name);
    if (!known) {
        tg_check_limit(builder->module.symbols.count + 1, TG_MAX_DIMENSIONS, "symbolic dimensions");
        tg_map_set(arena, &builder->symbols_by_name, symbol->name, length, symbol);
        TG_PUSH(arena, builder->module.symbols, symbol->alone);
    }
    return symbol->alone;
}

void tg_module_add_symbols(tg_module_builder *builder, tg_dim value)
{
    if (!tg_is_number(value) && is_first_sight(builder->ir, &builder->scanned_dims, value))
        tg_expr_map(builder->ir, builder->ir, value, add_symbol, builder);
}

void tg_module_require(tg_module_builder *builder, tg_dim at_least_zero, const char *message)
{
    tg_ir *ir = builder->ir;
    if (!is_first_sight(ir, &builder->conditions, at_least_zero) ||
        tg_expr_at_most(ir, 0, at_least_zero))
        return;
    if (tg_expr_at_most(ir, at_least_zero, -1))
        tg_fail(TG_ERR_SHAPE, "%s", message);
    tg_module_add_symbols(builder, at_least_zero);
    TG_PUSH(&ir->arena, builder->module.requirements,
            (tg_requirement){at_least_zero, tg_format(&ir->arena, "%s", message)});
}

static void scan_dims(tg_module_builder *builder, const tg_ints *dims)
{
    TG_EACH (dim, *dims)
        tg_module_add_symbols(builder, *dim);
}

static void scan_region(tg_module_builder *builder, const tg_region *region);

static void scan_attributes(tg_module_builder *builder, const tg_node *node)
{
    TG_EACH (field, *tg_op_fields(node->op)) {
        if (field->kind == TG_FIELD_DIM)
            tg_module_add_symbols(builder, TG_FIELD(const tg_dim, node->attrs, field));
        else if (field->kind == TG_FIELD_DIMS)
            scan_dims(builder, &TG_FIELD(const tg_ints, node->attrs, field));
        else if (field->kind == TG_FIELD_TYPE)
            scan_dims(builder, &TG_FIELD(const tg_type *const, node->attrs, field)->shape);
        else if (field->kind == TG_FIELD_REGION)
            scan_region(builder, TG_FIELD(const tg_region *const, node->attrs, field));
    }
}

static void scan_region(tg_module_builder *builder, const tg_region *region)
{
    tg_ir *ir = builder->ir;
    if (tg_map_get(&builder->scanned_regions, region))
        return;
    tg_map_put(&ir->arena, &builder->scanned_regions, region, region);

    tg_order order = tg_order_of_region(ir, region);
    TG_EACH (node, order) {
        scan_attributes(builder, *node);
        builder->length_count += (*node)->op == TG_OP_LENGTH;
        tg_requirements stated = {};
        tg_typing typing = tg_typing_of(ir, *node);
        typing.requirements = &stated;
        tg_infer(&typing);
        TG_EACH (requirement, stated)
            tg_module_require(builder, requirement->at_least_zero, requirement->message);
    }
}

/* In the order of a run, no computed symbol may be met before its own node. */
static void check_lengths(tg_ir *ir, const tg_region *body)
{
    tg_module_builder seen = {ir};
    tg_nodes lengths = tg_lengths_of(body);
    int count = 0;
    tg_order order =
        tg_order_of_region(ir, tg_ir_region(ir, body->params, tg_lengths_first(ir, body)));
    TG_EACH (node, order) {
        if ((*node)->op == TG_OP_LENGTH) {
            const tg_length_attrs *length = &(*node)->attrs->length;
            const char *name = tg_expr_atom(ir, length->symbol)->name;
            tg_module_add_symbols(&seen, length->bound);
            if (lengths.at[count++] != *node ||
                tg_map_find(&seen.symbols_by_name, name, strlen(name)))
                tg_fail(TG_ERR_ARG,
                        "the length %s must be computed once, before any use, in the order of the "
                        "outputs",
                        name);
        }
        scan_attributes(&seen, *node);
    }
}

static void put_computed_symbols_last(tg_module *module)
{
    tg_nodes lengths = tg_lengths_of(module->body);
    TG_EACH (length, lengths) {
        tg_dim symbol = (*length)->attrs->length.symbol;
        for (int i = tg_symbol_number(module, symbol); i + 1 < module->symbols.count; i++)
            module->symbols.at[i] = module->symbols.at[i + 1];
        module->symbols.at[module->symbols.count - 1] = symbol;
    }
}

tg_module tg_module_finish(tg_module_builder *builder, const tg_region *body, tg_names inputs,
                           tg_names outputs)
{
    assert(inputs.count == body->params.count && outputs.count == body->results.count);
    builder->module.body = body;
    builder->module.input_names = inputs;
    builder->module.output_names = outputs;
    scan_region(builder, body);
    if (builder->length_count != tg_lengths_of(body).count)
        tg_fail(TG_ERR_ARG, "each computed length must be one of the module's last outputs");
    if (builder->length_count)
        check_lengths(builder->ir, body);
    put_computed_symbols_last(&builder->module);
    return builder->module;
}

tg_module tg_module_of(tg_ir *ir, const tg_region *body, tg_names inputs, tg_names outputs)
{
    return tg_module_finish(&(tg_module_builder){ir}, body, inputs, outputs);
}

void tg_add_state(tg_ir *ir, tg_states *states, tg_state state, const tg_type *input,
                  const tg_type *output)
{
    if (input != output)
        tg_fail(input->dtype == output->dtype ? TG_ERR_SHAPE : TG_ERR_DTYPE,
                "a state of %s cannot be replaced by %s", tg_type_text(ir, input),
                tg_type_text(ir, output));
    TG_EACH (other, *states)
        if (other->input == state.input || other->output == state.output)
            tg_fail(TG_ERR_ARG, "the %s is part of a state already",
                    other->input == state.input ? "input" : "output");
    TG_PUSH(&ir->arena, *states, state);
}

int tg_state_of_output(const tg_module *module, int output)
{
    TG_EACH (state, module->states)
        if (state->output == output)
            return state->input;
    return -1;
}

int tg_symbol_number(const tg_module *module, tg_dim symbol)
{
    int number = 0;
    while (module->symbols.at[number] != symbol)
        number++;
    return number;
}

tg_nodes tg_lengths_of(const tg_region *body)
{
    int first = body->results.count;
    while (first && body->results.at[first - 1]->op == TG_OP_LENGTH)
        first--;
    return (tg_nodes){body->results.at + first, body->results.count - first};
}

int tg_given_symbol_count(const tg_module *module)
{
    return module->symbols.count - tg_lengths_of(module->body).count;
}

tg_nodes tg_lengths_first(tg_ir *ir, const tg_region *body)
{
    tg_nodes roots = {};
    int count = body->results.count, others = count - tg_lengths_of(body).count;
    for (int i = 0; i < count; i++)
        TG_PUSH(&ir->arena, roots, body->results.at[(others + i) % count]);
    return roots;
}

int tg_lengths_needed(const tg_ir *ir, const tg_region *body, tg_dim value)
{
    tg_nodes lengths = tg_lengths_of(body);
    int count = tg_is_number(value) ? 0 : lengths.count;
    while (count && !tg_expr_uses(ir, value, lengths.at[count - 1]->attrs->length.symbol))
        count--;
    return count;
}
