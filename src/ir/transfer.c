#include "ir/transfer.h"

#include "ir/fields.h"
#include "ir/walk.h"

#include <string.h>

static tg_dim keep_symbol(void *to, const tg_atom *symbol)
{
    return tg_expr_symbol(to, symbol->name, symbol->range);
}

tg_dim tg_transfer_dim(const tg_transfer *transfer, tg_dim value)
{
    if (tg_is_number(value) || !transfer->from)
        return value;
    if (!transfer->replace)
        return tg_expr_map(transfer->to, transfer->from, value, keep_symbol, transfer->to);
    return tg_expr_map(transfer->to, transfer->from, value, transfer->replace, transfer->data);
}

static void transfer_dims(const tg_transfer *transfer, tg_ints *dims)
{
    TG_EACH (dim, *dims)
        *dim = tg_transfer_dim(transfer, *dim);
}

const tg_type *tg_transfer_type(const tg_transfer *transfer, const tg_type *type)
{
    tg_shape shape = type->shape;
    transfer_dims(transfer, &shape);
    return tg_ir_type(transfer->to, type->dtype, &shape);
}

static void find_address(const tg_map *functions, tg_function *function)
{
    const tg_function *known = tg_map_find(functions, function->name, strlen(function->name));
    if (known && !function->address)
        *function = *known;
}

/* Ready for tg_ir_node. Blobs are shared, not copied. */
static tg_attrs transfer_attrs(const tg_transfer *transfer, tg_op op, const void *attrs)
{
    const tg_fields *fields = tg_op_fields(op);
    tg_attrs moved = {};
    if (fields->count)
        memcpy(&moved, attrs, fields->size);
    TG_EACH (field, *fields) {
        if (field->kind == TG_FIELD_DIM) {
            tg_dim *dim = &TG_FIELD(tg_dim, &moved, field);
            *dim = tg_transfer_dim(transfer, *dim);
        } else if (field->kind == TG_FIELD_DIMS) {
            transfer_dims(transfer, &TG_FIELD(tg_ints, &moved, field));
        } else if (field->kind == TG_FIELD_TYPE) {
            const tg_type **type = &TG_FIELD(const tg_type *, &moved, field);
            *type = tg_transfer_type(transfer, *type);
        } else if (field->kind == TG_FIELD_REGION) {
            const tg_region **region = &TG_FIELD(const tg_region *, &moved, field);
            *region = tg_transfer_region(transfer, *region);
        } else if (field->kind == TG_FIELD_FUNCTION && transfer->functions) {
            find_address(transfer->functions, &TG_FIELD(tg_function, &moved, field));
        }
    }
    return moved;
}

static tg_nodes look_up(tg_ir *ir, const tg_order *order, const tg_node **moved,
                        const tg_node *const *nodes, int count)
{
    tg_nodes found = {TG_NEW(&ir->arena, const tg_node *, count), count, count};
    for (int i = 0; i < count; i++)
        found.at[i] = moved[tg_position(order, nodes[i])];
    return found;
}

const tg_region *tg_transfer_region(const tg_transfer *transfer, const tg_region *region)
{
    tg_ir *to = transfer->to;
    tg_order order = tg_order_of_region(to, region);
    const tg_node **moved = TG_NEW(&to->arena, const tg_node *, order.count);
    for (int i = 0; i < order.count; i++) {
        const tg_node *node = order.at[i];
        tg_attrs attrs = transfer_attrs(transfer, node->op, node->attrs);
        tg_nodes inputs = look_up(to, &order, moved, node->in, node->in_count);
        moved[i] = tg_ir_node(to, node->op, &attrs, inputs.at, inputs.count);
    }
    return tg_ir_region(to, look_up(to, &order, moved, region->params.at, region->params.count),
                        look_up(to, &order, moved, region->results.at, region->results.count));
}

static tg_names copy_names(tg_ir *ir, tg_names names)
{
    tg_names copy = {};
    TG_EACH (name, names)
        TG_PUSH(&ir->arena, copy, tg_format(&ir->arena, "%s", *name));
    return copy;
}

static void bind_symbol(const tg_transfer *transfer, tg_module_builder *builder, tg_dim symbol)
{
    tg_ir *to = transfer->to;
    const tg_atom *atom = tg_expr_atom(transfer->from, symbol);
    tg_dim value = tg_transfer_dim(transfer, symbol);
    tg_module_add_symbols(builder, value);

    const char *claim = tg_format(&to->arena, "dimension %s is %s but must be at", atom->name,
                                  tg_expr_text(to, value));
    if (tg_is_number(atom->range.min))
        tg_module_require(
            builder, tg_expr_sub(to, value, atom->range.min),
            tg_format(&to->arena, "%s least %lld", claim, (long long)atom->range.min));
    if (tg_is_number(atom->range.max))
        tg_module_require(builder, tg_expr_sub(to, atom->range.max, value),
                          tg_format(&to->arena, "%s most %lld", claim, (long long)atom->range.max));
}

tg_module tg_transfer_module(const tg_transfer *transfer, const tg_module *module)
{
    tg_ir *to = transfer->to;
    tg_module_builder builder = {to};
    TG_EACH (symbol, module->symbols)
        bind_symbol(transfer, &builder, *symbol);

    /* The body goes before the requirements, since its errors show the new lengths. */
    builder.module.body = tg_transfer_region(transfer, module->body);
    builder.module.input_names = copy_names(to, module->input_names);
    builder.module.output_names = copy_names(to, module->output_names);
    TG_EACH (state, module->states)
        TG_PUSH(&to->arena, builder.module.states, *state);
    TG_EACH (requirement, module->requirements)
        tg_module_require(&builder, tg_transfer_dim(transfer, requirement->at_least_zero),
                          requirement->message);
    return builder.module;
}
