#include "ir/fingerprint.h"

#include "ir/fields.h"
#include "ir/walk.h"

typedef struct {
    tg_words *words;
    tg_ir *ir;
    tg_externals externals;

    /* Regions are put one after another, each once, and named by their place in this list. */
    TG_VEC(const tg_region *) regions;
    tg_map region_numbers;
} writer;

static void put_external(writer *w, const void *address, tg_blob *blob)
{
    tg_arena *arena = w->words->arena;
    const tg_external *external = tg_map_get(&w->externals.by_address, address);
    if (!external) {
        tg_external added = {address, blob, w->externals.list.count};
        external = tg_arena_copy(arena, &added, sizeof added);
        tg_map_put(arena, &w->externals.by_address, address, external);
        TG_PUSH(arena, w->externals.list, external);
    }
    tg_put_word(w->words, external->number);
}

static void put_blob(writer *w, tg_blob *blob)
{
    if (blob->size <= TG_SMALL_BLOB_BYTES)
        tg_put_bytes(w->words, blob->bytes, blob->size);
    else
        put_external(w, blob->bytes, blob);
}

static void put_function(writer *w, const tg_function *function)
{
    tg_put_text(w->words, function->name);
    tg_put_word(w->words, function->address != NULL);
    if (function->address)
        put_external(w, (const void *)function->address, NULL);
}

static int number_of(writer *w, const tg_region *region)
{
    tg_arena *arena = w->words->arena;
    const int *number = tg_map_get(&w->region_numbers, region);
    if (!number) {
        number = tg_arena_copy(arena, &w->regions.count, sizeof *number);
        tg_map_put(arena, &w->region_numbers, region, number);
        TG_PUSH(arena, w->regions, region);
    }
    return *number;
}

static void put_dims(writer *w, const tg_ints *dims)
{
    tg_put_word(w->words, dims->count);
    TG_EACH (dim, *dims)
        tg_put_dim(w->words, w->ir, *dim);
}

static void put_field(writer *w, const tg_field *field, const tg_attrs *attrs)
{
    switch (field->kind) {
    case TG_FIELD_INT:
    case TG_FIELD_BOOL:
    case TG_FIELD_DOUBLE:
    case TG_FIELD_ENUM:
    case TG_FIELD_DTYPE:
    case TG_FIELD_OP:
        tg_put_bytes(w->words, &TG_FIELD(const char, attrs, field), field->size);
        break;
    case TG_FIELD_DIM:
        tg_put_dim(w->words, w->ir, TG_FIELD(const tg_dim, attrs, field));
        break;
    case TG_FIELD_INTS:
    case TG_FIELD_DIMS:
        put_dims(w, &TG_FIELD(const tg_ints, attrs, field));
        break;
    case TG_FIELD_TYPE:
        tg_put_word(w->words, TG_FIELD(const tg_type *const, attrs, field)->dtype);
        put_dims(w, &TG_FIELD(const tg_type *const, attrs, field)->shape);
        break;
    case TG_FIELD_BLOB:
        put_blob(w, TG_FIELD(tg_blob *const, attrs, field));
        break;
    case TG_FIELD_REGION:
        tg_put_word(w->words, number_of(w, TG_FIELD(const tg_region *const, attrs, field)));
        break;
    case TG_FIELD_FUNCTION:
        put_function(w, &TG_FIELD(const tg_function, attrs, field));
        break;
    }
}

static void put_positions(writer *w, const tg_order *order, const tg_node *const *nodes, int count)
{
    tg_put_word(w->words, count);
    for (int i = 0; i < count; i++)
        tg_put_word(w->words, tg_position(order, nodes[i]));
}

/* The type of a node follows from the rest. */
static void put_region(writer *w, const tg_region *region)
{
    tg_order order = tg_order_of_region(w->ir, region);
    tg_put_word(w->words, order.count);
    TG_EACH (node, order) {
        tg_put_word(w->words, (*node)->op);
        put_positions(w, &order, (*node)->in, (*node)->in_count);
        TG_EACH (field, *tg_op_fields((*node)->op))
            put_field(w, field, (*node)->attrs);
    }
    put_positions(w, &order, region->params.at, region->params.count);
    put_positions(w, &order, region->results.at, region->results.count);
}

tg_externals tg_put_fingerprint(tg_words *words, tg_ir *ir, const tg_module *module)
{
    tg_put_word(words, module->symbols.count);
    TG_EACH (symbol, module->symbols) {
        tg_put_dim(words, ir, *symbol);
        tg_put_word(words, tg_map_get(&ir->batch_symbols, tg_expr_atom(ir, *symbol)) != NULL);
    }
    tg_put_word(words, module->requirements.count);
    TG_EACH (requirement, module->requirements) {
        tg_put_dim(words, ir, requirement->at_least_zero);
        tg_put_text(words, requirement->message);
    }
    tg_put_bytes(words, module->states.at, (size_t)module->states.count * sizeof(tg_state));

    writer w = {words, ir};
    number_of(&w, module->body);
    for (int i = 0; i < w.regions.count; i++)
        put_region(&w, w.regions.at[i]);
    return w.externals;
}
