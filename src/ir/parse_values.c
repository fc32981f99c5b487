#include "ir/parse_values.h"

#include "support/limits.h"

#include <string.h>

void tg_read_deeper(tg_reader *r)
{
    if (++r->depth > TG_MAX_TEXT_NESTING)
        tg_fail(TG_ERR_UNSUPPORTED, "the text nests more than %d deep", TG_MAX_TEXT_NESTING);
}

int64_t tg_read_integer(tg_reader *r)
{
    int64_t value;
    tg_scan_number(&r->scanner, TG_I64, &value);
    if (!tg_is_number(value))
        tg_fail(TG_ERR_FORMAT, "%lld is too large: a length stays below 2^60", (long long)value);
    return value;
}

static tg_dim limit_terms(const tg_reader *r, tg_dim value)
{
    if (tg_expr_of(r->ir, value).count > TG_MAX_TEXT_TERMS)
        tg_fail(TG_ERR_UNSUPPORTED, "a length has more than %d terms", TG_MAX_TEXT_TERMS);
    return value;
}

static tg_dim read_extremum(tg_reader *r, bool is_minimum)
{
    tg_dim left = tg_read_dim(r);
    tg_scan_expect(&r->scanner, ",");
    tg_dim right = tg_read_dim(r);
    tg_scan_expect(&r->scanner, ")");
    return is_minimum ? tg_expr_min(r->ir, left, right) : tg_expr_max(r->ir, left, right);
}

static tg_dim read_factor(tg_reader *r)
{
    tg_scanner *s = &r->scanner;
    if (tg_is_digit(tg_scan_peek(s)))
        return tg_read_integer(r);
    if (tg_scan_accept(s, "(")) {
        tg_dim inner = tg_read_dim(r);
        tg_scan_expect(s, ")");
        return inner;
    }

    const char *name = tg_scan_name(s, "a length");
    bool is_minimum = !strcmp(name, "min");
    if ((is_minimum || !strcmp(name, "max")) && tg_scan_accept(s, "("))
        return read_extremum(r, is_minimum);
    const tg_dim *dim = tg_map_find(&r->dims, name, strlen(name));
    if (!dim)
        tg_fail(TG_ERR_FORMAT, "the dimension %s is not declared by a dim statement",
                tg_name_literal(s->arena, name));
    return *dim;
}

static tg_dim read_term(tg_reader *r)
{
    tg_dim term = read_factor(r);
    for (;; term = limit_terms(r, term)) {
        if (tg_scan_accept(&r->scanner, "*"))
            term = tg_expr_mul(r->ir, term, read_factor(r));
        else if (tg_scan_accept(&r->scanner, "/"))
            term = tg_expr_div(r->ir, term, read_factor(r));
        else
            return term;
    }
}

tg_dim tg_read_dim(tg_reader *r)
{
    tg_read_deeper(r);
    tg_dim sum = tg_scan_peek(&r->scanner) == '-' ? 0 : read_term(r);
    for (;; sum = limit_terms(r, sum)) {
        if (tg_scan_accept(&r->scanner, "+"))
            sum = tg_expr_add(r->ir, sum, read_term(r));
        else if (tg_scan_accept(&r->scanner, "-"))
            sum = tg_expr_sub(r->ir, sum, read_term(r));
        else
            break;
    }
    r->depth--;
    return sum;
}

tg_ints tg_read_dims(tg_reader *r)
{
    tg_ints dims = {};
    tg_scan_expect(&r->scanner, "[");
    if (tg_scan_accept(&r->scanner, "]"))
        return dims;
    do
        tg_ints_push(&dims, tg_read_dim(r));
    while (tg_scan_accept(&r->scanner, ","));
    tg_scan_expect(&r->scanner, "]");
    return dims;
}

const tg_type *tg_read_type(tg_reader *r)
{
    for (tg_dtype dtype = 0; dtype < TG_DTYPE_COUNT; dtype++) {
        if (!tg_scan_accept(&r->scanner, tg_dtype_name(dtype)))
            continue;
        const char *start = r->scanner.blamed;
        tg_shape shape = tg_read_dims(r);
        r->scanner.blamed = start;
        return tg_ir_type(r->ir, dtype, &shape);
    }
    tg_scan_fail(&r->scanner, "a type such as f32[2,3]");
}

static void read_element(tg_scanner *s, tg_dtype dtype, char *element)
{
    tg_dtype part = tg_dtype_part(dtype);
    if (part == dtype) {
        tg_scan_number(s, dtype, element);
        return;
    }
    tg_scan_expect(s, "(");
    tg_scan_number(s, part, element);
    tg_scan_expect(s, ",");
    tg_scan_number(s, part, element + tg_dtype_size(part));
    tg_scan_expect(s, ")");
}

static void read_elements(tg_scanner *s, tg_dtype dtype, char *elements, int64_t count)
{
    tg_scan_expect(s, "[");
    for (int64_t i = 0; i < count; i++) {
        if (i && !tg_scan_accept(s, ","))
            tg_scan_fail(s, tg_format(s->arena, "',' and element %lld of %lld", (long long)i + 1,
                                      (long long)count));
        read_element(s, dtype, elements + i * (int64_t)tg_dtype_size(dtype));
    }
    if (!tg_scan_accept(s, "]"))
        tg_scan_fail(s, tg_format(s->arena, "']' after %lld elements", (long long)count));
}

tg_blob *tg_read_data(tg_reader *r, const tg_type *type)
{
    tg_scanner *s = &r->scanner;
    if (tg_scan_accept(s, "..."))
        tg_fail(TG_ERR_FORMAT, "the data of this constant was left out when it was printed");
    tg_dim count = tg_expr_product(r->ir, &type->shape);
    if (!tg_is_number(count))
        tg_fail(TG_ERR_SHAPE, "a constant cannot have the symbolic type %s",
                tg_type_text(r->ir, type));
    /* So that a short text cannot claim much memory. */
    if (count > s->end - s->at)
        tg_fail(TG_ERR_FORMAT, "the rest of the text is too short for the %lld elements of %s",
                (long long)count, tg_type_text(r->ir, type));

    tg_blob *data =
        tg_blob_defer(&r->ir->arena, tg_blob_new((size_t)count * tg_dtype_size(type->dtype)));
    if (tg_scan_accept(s, "hex"))
        tg_scan_hex(s, data->bytes, data->size);
    else if (type->shape.count)
        read_elements(s, type->dtype, data->bytes, count);
    else
        read_element(s, type->dtype, data->bytes);
    for (int64_t i = 0; type->dtype == TG_BOOL && i < count; i++)
        if (((const uint8_t *)data->bytes)[i] > 1)
            tg_fail(TG_ERR_FORMAT, "byte %lld of a bool constant is neither 00 nor 01",
                    (long long)i + 1);
    return data;
}
