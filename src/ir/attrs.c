/* The fields of each struct in attrs.h, in the order that the text form prints them. */
#include "ir/fields.h"

#define MEMBER(op, member) \
    #member, offsetof(tg_##op##_attrs, member), sizeof(((tg_##op##_attrs *)0)->member)
#define FIELD(op, member, kind) {MEMBER(op, member), TG_FIELD_##kind}
#define FIELDS(op, ...)                                                        \
    static const tg_field op##_fields[] = {__VA_ARGS__};                       \
    const tg_fields tg_##op##_fields = {op##_fields, TG_COUNT_OF(op##_fields), \
                                        sizeof(tg_##op##_attrs)}

const tg_fields tg_none_fields = {0};

FIELDS(param, FIELD(param, type, TYPE), FIELD(param, index, INT));
FIELDS(constant, FIELD(constant, type, TYPE), FIELD(constant, data, BLOB));
FIELDS(iota, FIELD(iota, type, TYPE), FIELD(iota, axis, INT));
FIELDS(size, FIELD(size, value, DIM));
FIELDS(cast, FIELD(cast, to, DTYPE));
FIELDS(broadcast, FIELD(broadcast, shape, DIMS), FIELD(broadcast, axes, INTS));
FIELDS(reshape, FIELD(reshape, shape, DIMS));
FIELDS(transpose, FIELD(transpose, order, INTS));
FIELDS(slice, FIELD(slice, shape, DIMS), FIELD(slice, start, DIMS), FIELD(slice, step, INTS));
FIELDS(window, FIELD(window, axes, INTS), FIELD(window, size, DIMS), FIELD(window, stride, INTS),
       FIELD(window, dilation, INTS));
FIELDS(pad, FIELD(pad, before, DIMS), FIELD(pad, after, DIMS));
FIELDS(concat, FIELD(concat, axis, INT));
FIELDS(gather, FIELD(gather, follows, INTS));
FIELDS(reduce, FIELD(reduce, combine, OP), FIELD(reduce, axes, INTS));
FIELDS(dot, FIELD(dot, lhs_contract, INTS), FIELD(dot, rhs_contract, INTS),
       FIELD(dot, lhs_batch, INTS), FIELD(dot, rhs_batch, INTS));
FIELDS(conv, FIELD(conv, stride, INTS), FIELD(conv, dilation, INTS), FIELD(conv, before, DIMS),
       FIELD(conv, after, DIMS), FIELD(conv, groups, INT));
FIELDS(call, FIELD(call, body, REGION));
FIELDS(result, FIELD(result, index, INT));
