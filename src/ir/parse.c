#include "ir/parse.h"

#include "ir/build.h"
#include "ir/fields.h"
#include "ir/parse_values.h"
#include "support/limits.h"
#include "support/text.h"

#include <string.h>

/* What the statements of one region have said so far. Only the outermost names its outputs. */
typedef struct {
    bool is_outermost;
    tg_map values, outputs; /* by name */
    tg_nodes params, results;
    tg_names input_names, output_names;
    tg_states states;
} scope;

typedef struct {
    const char *name;
    const char *spelling; /* tells %1 from %"1", but not %x from %"x" */
    const char *at;
} value_name;

static value_name read_value_name(tg_scanner *s)
{
    if (!tg_scan_accept(s, "%"))
        tg_scan_fail(s, "a value such as %x");
    const char *at = s->blamed;
    bool is_numbered = tg_is_digit(tg_scan_peek(s));
    const char *name = is_numbered ? tg_scan_word(s, "a name") : tg_scan_name(s, "a name");
    s->blamed = at;
    return (value_name){name, is_numbered ? name : tg_name_literal(s->arena, name), at};
}

static void define(tg_scanner *s, scope *here, value_name name, const tg_node *node)
{
    size_t length = strlen(name.spelling);
    s->blamed = name.at;
    if (tg_map_find(&here->values, name.spelling, length))
        tg_fail(TG_ERR_FORMAT, "%%%s is defined twice", name.spelling);
    tg_map_set(s->arena, &here->values, name.spelling, length, node);
}

static const tg_node *read_operand(tg_scanner *s, const scope *here)
{
    const char *spelling = read_value_name(s).spelling;
    const tg_node *node = tg_map_find(&here->values, spelling, strlen(spelling));
    if (!node)
        tg_fail(TG_ERR_FORMAT, "%%%s is not defined%s", spelling,
                here->is_outermost ? "" : " in this region");
    return node;
}

static int read_choice(tg_scanner *s, const tg_field *field)
{
    tg_text choices = {s->arena};
    for (int i = 0; tg_field_value_name(field, i); i++)
        if (tg_scan_accept(s, tg_field_value_name(field, i)))
            return i;
    if (field->kind == TG_FIELD_OP)
        tg_scan_fail(s, "an operation");
    for (int i = 0; tg_field_value_name(field, i); i++)
        tg_text_add(&choices, "%s%s", i ? ", " : "one of ", tg_field_value_name(field, i));
    tg_scan_fail(s, tg_text_string(&choices));
}

static const tg_region *read_nested(tg_reader *r);

static void read_field(tg_reader *r, const tg_field *field, tg_attrs *attrs)
{
    tg_scanner *s = &r->scanner;
    switch (field->kind) {
    case TG_FIELD_INT:
        tg_scan_number(s, TG_I32, &TG_FIELD(int, attrs, field));
        break;
    case TG_FIELD_BOOL:
        tg_scan_number(s, TG_BOOL, &TG_FIELD(bool, attrs, field));
        break;
    case TG_FIELD_DOUBLE:
        tg_scan_number(s, TG_F64, &TG_FIELD(double, attrs, field));
        break;
    case TG_FIELD_ENUM:
    case TG_FIELD_DTYPE:
    case TG_FIELD_OP:
        TG_FIELD(int, attrs, field) = read_choice(s, field);
        break;
    case TG_FIELD_DIM:
        TG_FIELD(tg_dim, attrs, field) = tg_read_dim(r);
        break;
    case TG_FIELD_INTS:
    case TG_FIELD_DIMS:
        TG_FIELD(tg_ints, attrs, field) = tg_read_dims(r);
        break;
    case TG_FIELD_TYPE:
        TG_FIELD(const tg_type *, attrs, field) = tg_read_type(r);
        break;
    case TG_FIELD_BLOB:
        if (!TG_FIELD(const tg_type *, attrs, field - 1))
            tg_fail(TG_ERR_FORMAT, "%s must come before %s", field[-1].name, field->name);
        TG_FIELD(tg_blob *, attrs, field) =
            tg_read_data(r, TG_FIELD(const tg_type *, attrs, field - 1));
        break;
    case TG_FIELD_FUNCTION:
        TG_FIELD(tg_function, attrs, field) = tg_function_of(NULL, tg_scan_name(s, "a function"));
        break;
    case TG_FIELD_REGION:
        TG_FIELD(const tg_region *, attrs, field) = read_nested(r);
        break;
    }
}

/* An operation whose arguments are being read. */
typedef struct {
    tg_op op;
    tg_nodes operands;
    tg_attrs attrs;
    uint64_t given; /* a bit for each field */
} call;

static void read_attribute(tg_reader *r, call *c)
{
    const tg_fields *fields = tg_op_fields(c->op);
    const char *name = tg_scan_word(&r->scanner, "an operand or an attribute");
    for (int i = 0; i < fields->count; i++) {
        if (strcmp(fields->at[i].name, name) != 0)
            continue;
        if (c->given >> i & 1)
            tg_fail(TG_ERR_FORMAT, "%s is given twice", name);
        c->given |= UINT64_C(1) << i;
        tg_scan_expect(&r->scanner, "=");
        read_field(r, &fields->at[i], &c->attrs);
        return;
    }
    tg_text known = {r->scanner.arena};
    TG_EACH (field, *fields)
        tg_text_add(&known, "%s%s", known.length ? ", " : "; it has ", field->name);
    tg_fail(TG_ERR_FORMAT, "%s has no attribute %s%s", tg_op_text(c->op), name,
            tg_text_string(&known));
}

/* A leaf has no operands to take its type from, so it takes the one written before it. */
static void take_declared_type(call *c, const tg_type *declared)
{
    const tg_fields *fields = tg_op_fields(c->op);
    for (int i = 0; i < fields->count; i++) {
        if (fields->at[i].kind != TG_FIELD_TYPE)
            continue;
        if (!declared)
            tg_fail(TG_ERR_FORMAT, "%s needs a type, as in %%x: f32[2] = %s(...)",
                    tg_op_text(c->op), tg_op_text(c->op));
        TG_FIELD(const tg_type *, &c->attrs, &fields->at[i]) = declared;
        c->given |= UINT64_C(1) << i;
    }
}

static void check_attributes_given(const call *c)
{
    const tg_fields *fields = tg_op_fields(c->op);
    for (int i = 0; i < fields->count; i++) {
        tg_field_kind kind = fields->at[i].kind;
        bool optional = kind == TG_FIELD_INTS || kind == TG_FIELD_DIMS || kind == TG_FIELD_BOOL ||
                        kind == TG_FIELD_FUNCTION || fields->at[i].is_rare;
        if (!optional && !(c->given >> i & 1))
            tg_fail(TG_ERR_FORMAT, "%s needs the attribute %s", tg_op_text(c->op),
                    fields->at[i].name);
    }
}

static const tg_node *read_call(tg_reader *r, const scope *here, const tg_type *declared)
{
    tg_scanner *s = &r->scanner;
    call c = {(tg_op)read_choice(s, &(tg_field){.kind = TG_FIELD_OP})};
    const char *start = s->blamed;
    if (c.op == TG_OP_PARAM)
        tg_fail(TG_ERR_FORMAT, "a parameter is declared by an input statement");
    if (tg_op_is(c.op, TG_LEAF))
        take_declared_type(&c, declared);

    tg_scan_expect(s, "(");
    for (bool more = tg_scan_peek(s) != ')'; more; more = tg_scan_accept(s, ",")) {
        if (tg_scan_peek(s) == '%')
            TG_PUSH(s->arena, c.operands, read_operand(s, here));
        else
            read_attribute(r, &c);
    }
    tg_scan_expect(s, ")");

    s->blamed = start;
    check_attributes_given(&c);
    const tg_node *node = tg_ir_node(r->ir, c.op, &c.attrs, c.operands.at, c.operands.count);
    if (declared && node->type != declared)
        tg_fail(TG_ERR_SHAPE, "%s gives %s, not %s", tg_op_text(c.op),
                node->type ? tg_type_text(r->ir, node->type) : "a tuple",
                tg_type_text(r->ir, declared));
    return node;
}

static void read_definition(tg_reader *r, scope *here)
{
    tg_scanner *s = &r->scanner;
    value_name name = read_value_name(s);
    tg_check_node_count(r->ir->node_count);
    const tg_type *declared = tg_scan_accept(s, ":") ? tg_read_type(r) : NULL;
    tg_scan_expect(s, "=");
    define(s, here, name, read_call(r, here, declared));
}

static void read_input(tg_reader *r, scope *here)
{
    tg_scanner *s = &r->scanner;
    tg_arena *arena = &r->ir->arena;
    value_name name = read_value_name(s);
    if (here->is_outermost && tg_is_digit(*name.spelling))
        tg_fail(TG_ERR_FORMAT, "an input needs a name; write %%\"%s\" if that is it", name.name);
    tg_scan_expect(s, ":");
    const tg_node *param = tg_ir_param(r->ir, here->params.count, tg_read_type(r));
    define(s, here, name, param);
    TG_PUSH(arena, here->params, param);
    TG_PUSH(arena, here->input_names, tg_format(arena, "%s", name.name));
}

static void read_output(tg_reader *r, scope *here)
{
    tg_scanner *s = &r->scanner;
    tg_arena *arena = &r->ir->arena;
    if (here->is_outermost) {
        const char *name = tg_scan_name(s, "the name of the output");
        if (tg_map_find(&here->outputs, name, strlen(name)))
            tg_fail(TG_ERR_FORMAT, "there are two outputs %s", tg_name_literal(s->arena, name));
        tg_map_set(s->arena, &here->outputs, name, strlen(name), name);
        TG_PUSH(arena, here->output_names, tg_format(arena, "%s", name));
        tg_scan_expect(s, "=");
    }
    const tg_node *result = read_operand(s, here);
    if (!result->type)
        tg_fail(TG_ERR_FORMAT, "an output cannot be a tuple; take a result of it");
    if (here->is_outermost && tg_scan_accept(s, "replaces")) {
        const tg_node *input = read_operand(s, here);
        if (input->op != TG_OP_PARAM || result->op == TG_OP_LENGTH)
            tg_fail(TG_ERR_FORMAT, "only an input can be replaced, and not by a length");
        tg_add_state(r->ir, &here->states,
                     (tg_state){input->attrs->param.index, here->results.count}, input->type,
                     result->type);
    }
    TG_PUSH(arena, here->results, result);
}

static void read_statement(tg_reader *r, scope *here)
{
    tg_scanner *s = &r->scanner;
    if (tg_scan_accept(s, "input"))
        read_input(r, here);
    else if (tg_scan_accept(s, "output"))
        read_output(r, here);
    else if (tg_scan_peek(s) == '%')
        read_definition(r, here);
    else
        tg_scan_fail(s, here->is_outermost ? "dim, require, input, output or a value to define"
                                           : "input, output, a value to define or '}'");
}

static const tg_region *read_nested(tg_reader *r)
{
    scope inner = {};
    tg_scan_expect(&r->scanner, "{");
    tg_read_deeper(r);
    while (!tg_scan_accept(&r->scanner, "}"))
        read_statement(r, &inner);
    r->depth--;
    return tg_ir_region(r->ir, inner.params, inner.results);
}

static int64_t read_bound(tg_reader *r, int64_t if_absent)
{
    int first = tg_scan_peek(&r->scanner);
    return tg_is_digit(first) || first == '-' ? tg_read_integer(r) : if_absent;
}

static void read_symbol(tg_reader *r, tg_module_builder *builder)
{
    tg_scanner *s = &r->scanner;
    const char *name = tg_scan_name(s, "the name of a dimension");
    if (tg_map_find(&r->dims, name, strlen(name)))
        tg_fail(TG_ERR_FORMAT, "the dimension %s is declared twice",
                tg_name_literal(s->arena, name));

    tg_range range = {0, TG_DIM_LIMIT};
    if (tg_scan_accept(s, "in")) {
        range.min = read_bound(r, -TG_DIM_LIMIT);
        tg_scan_expect(s, "..");
        range.max = read_bound(r, TG_DIM_LIMIT);
    }
    if (range.min > range.max)
        tg_fail(TG_ERR_FORMAT, "the range %lld..%lld is empty", (long long)range.min,
                (long long)range.max);
    tg_dim symbol = tg_expr_symbol(r->ir, name, range);
    tg_map_set(s->arena, &r->dims, name, strlen(name),
               tg_arena_copy(s->arena, &symbol, sizeof symbol));
    tg_module_add_symbols(builder, symbol);
}

static void read_requirement(tg_reader *r, tg_module_builder *builder)
{
    tg_scanner *s = &r->scanner;
    const char *start = s->blamed;
    tg_dim low = tg_read_dim(r), high = low;
    if (tg_scan_accept(s, ">="))
        low = tg_read_dim(r);
    else if (tg_scan_accept(s, "<="))
        high = tg_read_dim(r);
    else
        tg_scan_fail(s, "'>=' or '<='");

    const char *message = tg_scan_peek(s) == '"'
                              ? tg_scan_string(s)
                              : tg_format(s->arena, "%s must be at most %s",
                                          tg_expr_text(r->ir, low), tg_expr_text(r->ir, high));
    s->blamed = start;
    tg_module_require(builder, tg_expr_sub(r->ir, high, low), message);
}

typedef struct {
    tg_reader reader;
    tg_module module;
} parse_job;

static void read_module(tg_arena *scratch, void *data)
{
    parse_job *job = data;
    tg_reader *r = &job->reader;
    tg_scanner *s = &r->scanner;
    s->arena = scratch;
    tg_module_builder builder = {r->ir};
    scope outermost = {.is_outermost = true};
    while (tg_scan_peek(s) >= 0) {
        if (tg_scan_accept(s, "dim"))
            read_symbol(r, &builder);
        else if (tg_scan_accept(s, "require"))
            read_requirement(r, &builder);
        else
            read_statement(r, &outermost);
    }
    if (!outermost.results.count)
        tg_scan_fail(s, "an output statement");
    const tg_region *body = tg_ir_region(r->ir, outermost.params, outermost.results);
    builder.module.states = outermost.states;
    job->module = tg_module_finish(&builder, body, outermost.input_names, outermost.output_names);
}

tg_module tg_parse_module(tg_ir *ir, const char *source_name, const char *text, size_t size)
{
    parse_job job = {{tg_scanner_of(size ? text : "", size), ir}};
    tg_error error;
    if (tg_try_in_arena(&error, read_module, &job)) {
        tg_location at = tg_scan_blamed_location(&job.reader.scanner);
        tg_fail(error.status, "%s:%zu:%zu: %s", source_name, at.line, at.column, error.message);
    }
    return job.module;
}
