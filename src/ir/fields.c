#include "ir/fields.h"

#include "ir/literal.h"

#include <string.h>

const char *tg_field_value_name(const tg_field *field, int value)
{
    if (field->kind == TG_FIELD_DTYPE)
        return tg_dtype_name((tg_dtype)value);
    if (field->kind == TG_FIELD_OP)
        return (unsigned)value < TG_OP_COUNT ? tg_op_text((tg_op)value) : NULL;
    for (int i = 0; field->names[i]; i++)
        if (i == value)
            return field->names[i];
    return NULL;
}

tg_function tg_function_of(tg_c_address address, const char *name)
{
    tg_function function = {address};
    for (size_t i = 0; name && name[i]; i++) {
        if (i + 1 == sizeof function.name || !tg_is_word_char(name[i]) || tg_is_digit(*name))
            tg_fail(TG_ERR_ARG, "the name \"%.200s\" is not a C identifier of up to %zu characters",
                    name, sizeof function.name - 1);
        function.name[i] = name[i];
    }
    return function;
}

static void check_integer(const tg_ir *ir, tg_op op, const tg_field *field, int64_t value)
{
    bool plain = field->kind == TG_FIELD_INTS;
    if (plain ? !tg_is_number(value) : !tg_expr_is_valid(ir, value))
        tg_fail(TG_ERR_ARG, "%s: %s holds %lld, which is too large or is %s", tg_op_text(op),
                field->name, (long long)value, plain ? "symbolic" : "a dimension of another graph");
}

static void check_list(const tg_ir *ir, tg_op op, const tg_field *field, const tg_ints *list)
{
    if (list->count < 0 || list->count > TG_MAX_RANK)
        tg_fail(TG_ERR_ARG, "%s: %s has %d entries, but a list has 0 to %d", tg_op_text(op),
                field->name, list->count, TG_MAX_RANK);
    TG_EACH (value, *list)
        check_integer(ir, op, field, *value);
}

void tg_attrs_check(const tg_ir *ir, tg_op op, const void *attrs)
{
    TG_EACH (field, *tg_op_fields(op)) {
        switch (field->kind) {
        case TG_FIELD_DIM:
            check_integer(ir, op, field, TG_FIELD(const tg_dim, attrs, field));
            break;
        case TG_FIELD_INTS:
        case TG_FIELD_DIMS:
            check_list(ir, op, field, &TG_FIELD(const tg_ints, attrs, field));
            break;
        case TG_FIELD_ENUM:
        case TG_FIELD_DTYPE:
        case TG_FIELD_OP:
            if (!tg_field_value_name(field, TG_FIELD(const int, attrs, field)))
                tg_fail(TG_ERR_ARG, "%s: %d is not a choice for %s", tg_op_text(op),
                        TG_FIELD(const int, attrs, field), field->name);
            break;
        default:
            break;
        }
    }
}

typedef struct {
    const void *at;
    size_t size;
} byte_span;

/* The bytes that tell one value of a field from another. */
static byte_span identity_of(const tg_field *field, const void *attrs)
{
    if (field->kind == TG_FIELD_INTS || field->kind == TG_FIELD_DIMS) {
        const tg_ints *list = &TG_FIELD(const tg_ints, attrs, field);
        return (byte_span){list->at, (size_t)list->count * sizeof *list->at};
    }
    if (field->kind == TG_FIELD_BLOB) {
        const tg_blob *blob = TG_FIELD(tg_blob *const, attrs, field);
        if (blob->size <= TG_SMALL_BLOB_BYTES)
            return (byte_span){blob->bytes, blob->size};
    }
    return (byte_span){&TG_FIELD(const char, attrs, field), field->size};
}

uint64_t tg_attrs_hash(tg_op op, const void *attrs, uint64_t seed)
{
    TG_EACH (field, *tg_op_fields(op)) {
        byte_span bytes = identity_of(field, attrs);
        seed = tg_hash(bytes.at, bytes.size, seed);
    }
    return seed;
}

bool tg_attrs_equal(tg_op op, const void *a, const void *b)
{
    TG_EACH (field, *tg_op_fields(op)) {
        byte_span left = identity_of(field, a), right = identity_of(field, b);
        if (left.size != right.size || (left.size && memcmp(left.at, right.at, left.size) != 0))
            return false;
    }
    return true;
}

static tg_blob *keep_blob(tg_arena *arena, tg_blob *blob)
{
    if (blob->size > TG_SMALL_BLOB_BYTES)
        return tg_blob_defer(arena, tg_blob_retain(blob));
    tg_blob *copy = tg_blob_defer(arena, tg_blob_new(blob->size));
    if (blob->size)
        memcpy(copy->bytes, blob->bytes, blob->size);
    return copy;
}

const tg_attrs *tg_attrs_copy(tg_arena *arena, tg_op op, const void *attrs)
{
    const tg_fields *fields = tg_op_fields(op);
    if (!fields->count)
        return NULL;
    void *copy = tg_arena_copy(arena, attrs, fields->size);
    TG_EACH (field, *fields)
        if (field->kind == TG_FIELD_BLOB)
            TG_FIELD(tg_blob *, copy, field) = keep_blob(arena, TG_FIELD(tg_blob *, copy, field));
    return copy;
}
