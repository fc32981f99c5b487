#include "ir/print.h"

#include "ir/fields.h"
#include "ir/literal.h"
#include "ir/transfer.h"
#include "ir/walk.h"

#include <string.h>

enum { MOST_LISTED_ELEMENTS = 64, INDENT = 4 };

typedef struct {
    tg_text *text;
    tg_ir *ir;
    tg_print_options options;
    int indent;
} printer;

/* The names of the values in one region. */
typedef struct {
    tg_order order;
    const char **names;
} scope;

static const char *name_of(const scope *s, const tg_node *node)
{
    return s->names[tg_position(&s->order, node)];
}

/* False for bits that no numeral spells, such as the payload of a NaN. */
static bool has_numerals(tg_dtype part, const tg_blob *data)
{
    size_t size = tg_dtype_size(part);
    for (size_t offset = 0; offset < data->size; offset += size) {
        const char *element = (const char *)data->bytes + offset;
        double read_back;
        if (!tg_numeral_read(tg_numeral_of(part, element).at, part, &read_back) ||
            memcmp(&read_back, element, size) != 0)
            return false;
    }
    return true;
}

static void print_hex(printer *p, const tg_blob *data)
{
    enum { BYTES_A_LINE = 48 };
    const uint8_t *bytes = data->bytes;
    tg_text_add(p->text, "hex\"");
    for (size_t start = 0; start < data->size; start += BYTES_A_LINE) {
        char line[2 * BYTES_A_LINE + 1] = {};
        for (size_t i = 0; i < BYTES_A_LINE && start + i < data->size; i++) {
            line[2 * i] = "0123456789abcdef"[bytes[start + i] >> 4];
            line[2 * i + 1] = "0123456789abcdef"[bytes[start + i] & 15];
        }
        if (data->size > BYTES_A_LINE)
            tg_text_add(p->text, "\n%*s", p->indent + INDENT, "");
        tg_text_add(p->text, "%s", line);
    }
    tg_text_add(p->text, "\"");
}

static void print_element(printer *p, tg_dtype dtype, const char *element)
{
    tg_dtype part = tg_dtype_part(dtype);
    if (part == dtype)
        tg_text_add(p->text, "%s", tg_numeral_of(dtype, element).at);
    else
        tg_text_add(p->text, "(%s, %s)", tg_numeral_of(part, element).at,
                    tg_numeral_of(part, element + tg_dtype_size(part)).at);
}

static void print_data(printer *p, const tg_type *type, const tg_blob *data)
{
    size_t size = tg_dtype_size(type->dtype), count = data->size / size;
    if (count > MOST_LISTED_ELEMENTS && p->options.elide_constants) {
        tg_text_add(p->text, "...");
    } else if (count > MOST_LISTED_ELEMENTS || !has_numerals(tg_dtype_part(type->dtype), data)) {
        print_hex(p, data);
    } else if (!type->shape.count) {
        print_element(p, type->dtype, data->bytes);
    } else {
        tg_text_add(p->text, "[");
        for (size_t i = 0; i < count; i++) {
            tg_text_add(p->text, "%s", i ? ", " : "");
            print_element(p, type->dtype, (const char *)data->bytes + i * size);
        }
        tg_text_add(p->text, "]");
    }
}

static void print_region(printer *p, const tg_region *region, const tg_module *names);

static void print_nested(printer *p, const tg_region *region)
{
    tg_text_add(p->text, "{\n");
    p->indent += INDENT;
    print_region(p, region, NULL);
    p->indent -= INDENT;
    tg_text_add(p->text, "%*s}", p->indent, "");
}

static void print_value(printer *p, const tg_field *field, const tg_attrs *attrs)
{
    switch (field->kind) {
    case TG_FIELD_INT:
        tg_text_add(p->text, "%d", TG_FIELD(const int, attrs, field));
        break;
    case TG_FIELD_BOOL:
        print_element(p, TG_BOOL, &TG_FIELD(const char, attrs, field));
        break;
    case TG_FIELD_DOUBLE:
        print_element(p, TG_F64, &TG_FIELD(const char, attrs, field));
        break;
    case TG_FIELD_ENUM:
    case TG_FIELD_DTYPE:
    case TG_FIELD_OP:
        tg_text_add(p->text, "%s", tg_field_value_name(field, TG_FIELD(const int, attrs, field)));
        break;
    case TG_FIELD_DIM:
        tg_text_add(p->text, "%s", tg_expr_text(p->ir, TG_FIELD(const tg_dim, attrs, field)));
        break;
    case TG_FIELD_INTS:
    case TG_FIELD_DIMS:
        tg_text_add(p->text, "%s", tg_ints_text(p->ir, &TG_FIELD(const tg_ints, attrs, field)));
        break;
    case TG_FIELD_TYPE:
        tg_text_add(p->text, "%s",
                    tg_type_text(p->ir, TG_FIELD(const tg_type *const, attrs, field)));
        break;
    case TG_FIELD_BLOB:
        print_data(p, TG_FIELD(const tg_type *const, attrs, field - 1),
                   TG_FIELD(tg_blob *const, attrs, field));
        break;
    case TG_FIELD_FUNCTION:
        tg_text_add(p->text, "\"%s\"", TG_FIELD(const tg_function, attrs, field).name);
        break;
    case TG_FIELD_REGION:
        print_nested(p, TG_FIELD(const tg_region *const, attrs, field));
        break;
    }
}

static bool goes_without_saying(const tg_node *node, const tg_field *field)
{
    if (field->kind == TG_FIELD_INTS || field->kind == TG_FIELD_DIMS)
        return !TG_FIELD(const tg_ints, node->attrs, field).count;
    if (field->is_rare)
        return !memcmp(&TG_FIELD(const char, node->attrs, field), &(uint64_t){}, field->size);
    if (field->kind == TG_FIELD_FUNCTION)
        return !*TG_FIELD(const tg_function, node->attrs, field).name;
    if (field->kind == TG_FIELD_BOOL)
        return !TG_FIELD(const bool, node->attrs, field);
    return field->kind == TG_FIELD_TYPE && tg_op_is(node->op, TG_LEAF);
}

static void print_node(printer *p, const scope *s, const tg_node *node)
{
    tg_text_add(p->text, "%*s%s%%%s", p->indent, "", node->op == TG_OP_PARAM ? "input " : "",
                name_of(s, node));
    if (node->type)
        tg_text_add(p->text, ": %s", tg_type_text(p->ir, node->type));
    if (node->op == TG_OP_PARAM) {
        tg_text_add(p->text, "\n");
        return;
    }

    tg_text_add(p->text, " = %s(", tg_op_text(node->op));
    int arguments = 0;
    for (int i = 0; i < node->in_count; i++)
        tg_text_add(p->text, "%s%%%s", arguments++ ? ", " : "", name_of(s, node->in[i]));
    TG_EACH (field, *tg_op_fields(node->op)) {
        if (goes_without_saying(node, field))
            continue;
        tg_text_add(p->text, "%s%s=", arguments++ ? ", " : "", field->name);
        print_value(p, field, node->attrs);
    }
    tg_text_add(p->text, ")\n");
}

/* `names` is NULL for a nested region, whose inputs and outputs go by position. */
static void print_region(printer *p, const tg_region *region, const tg_module *names)
{
    tg_arena *arena = &p->ir->arena;
    scope s = {tg_order_of_region(p->ir, region)};
    s.names = TG_NEW(arena, const char *, s.order.count);
    int named = names ? region->params.count : 0;
    for (int i = 0; i < s.order.count; i++) {
        s.names[i] = i < named ? tg_name_literal(arena, names->input_names.at[i])
                               : tg_format(arena, "%d", i - named);
        print_node(p, &s, s.order.at[i]);
    }
    for (int i = 0; i < region->results.count; i++) {
        tg_text_add(p->text, "%*soutput ", p->indent, "");
        if (names)
            tg_text_add(p->text, "%s = ", tg_name_literal(arena, names->output_names.at[i]));
        tg_text_add(p->text, "%%%s", name_of(&s, region->results.at[i]));
        int input = names ? tg_state_of_output(names, i) : -1;
        if (input >= 0)
            tg_text_add(p->text, " replaces %%%s", s.names[input]);
        tg_text_add(p->text, "\n");
    }
}

static void print_symbol(printer *p, const tg_atom *symbol)
{
    tg_range range = symbol->range;
    tg_text_add(p->text, "dim %s", symbol->name);
    if (range.min != 0 || tg_is_number(range.max))
        tg_text_add(p->text, " in %s..%s",
                    tg_is_number(range.min) ? tg_expr_text(p->ir, range.min) : "",
                    tg_is_number(range.max) ? tg_expr_text(p->ir, range.max) : "");
    tg_text_add(p->text, "\n");
}

static tg_dim quote_symbol(void *data, const tg_atom *symbol)
{
    tg_ir *ir = data;
    return tg_expr_symbol(ir, tg_name_literal(&ir->arena, symbol->name), symbol->range);
}

typedef struct {
    printer printer;
    const tg_ir *from;
    const tg_module *module;
} print_job;

/* Prints a copy, in which symbols have quoted names and which states every requirement that
 * parsing will find. */
static void print_copy(void *data)
{
    print_job *job = data;
    printer *p = &job->printer;
    tg_module copy =
        tg_transfer_module(&(tg_transfer){p->ir, job->from, quote_symbol, p->ir}, job->module);
    tg_module_builder builder = {p->ir};
    builder.module.states = copy.states;
    TG_EACH (symbol, copy.symbols)
        tg_module_add_symbols(&builder, *symbol);
    TG_EACH (requirement, copy.requirements)
        tg_module_require(&builder, requirement->at_least_zero, requirement->message);
    copy = tg_module_finish(&builder, copy.body, copy.input_names, copy.output_names);

    TG_EACH (symbol, copy.symbols)
        print_symbol(p, tg_expr_atom(p->ir, *symbol));
    TG_EACH (requirement, copy.requirements)
        tg_text_add(p->text, "require %s >= 0 %s\n",
                    tg_expr_text(p->ir, requirement->at_least_zero),
                    tg_quoted(&p->ir->arena, requirement->message));
    tg_text_add(p->text, "%s", copy.symbols.count ? "\n" : "");
    print_region(p, copy.body, &copy);
}

void tg_print_module(tg_text *text, const tg_ir *ir, const tg_module *module,
                     tg_print_options options)
{
    tg_ir scratch = {};
    tg_error error;
    tg_status status =
        tg_try(&error, print_copy, &(print_job){{text, &scratch, options}, ir, module});
    tg_ir_free(&scratch);
    if (status)
        tg_fail(status, "%s", error.message);
}
