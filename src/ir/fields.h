/* What each struct of attributes holds. These lists alone drive checking, hashing, equality,
 * copying, printing, parsing and transfer. */
#ifndef TG_IR_FIELDS_H
#define TG_IR_FIELDS_H

#include "ir/attrs.h"

typedef enum {
    TG_FIELD_INT,      /* int */
    TG_FIELD_BOOL,     /* bool */
    TG_FIELD_DOUBLE,   /* double */
    TG_FIELD_ENUM,     /* an enum that counts from 0, with a name for each value */
    TG_FIELD_DIM,      /* tg_dim */
    TG_FIELD_INTS,     /* tg_ints of plain numbers */
    TG_FIELD_DIMS,     /* tg_ints of tg_dim */
    TG_FIELD_DTYPE,    /* tg_dtype */
    TG_FIELD_OP,       /* tg_op */
    TG_FIELD_TYPE,     /* const tg_type * */
    TG_FIELD_BLOB,     /* tg_blob *, holding a tensor of the type in the field before it */
    TG_FIELD_REGION,   /* const tg_region * */
    TG_FIELD_FUNCTION, /* tg_function, of which text holds just the name */
} tg_field_kind;

typedef struct {
    const char *name;
    size_t offset, size;
    tg_field_kind kind;
    const char *const *names; /* of an enum's values, ended by NULL */
    bool is_rare;             /* a double that text leaves out when it is 0 */
} tg_field;

typedef struct tg_fields {
    const tg_field *at;
    int count;
    size_t size; /* of the struct */
} tg_fields;

#define TG_OP(id, text, inputs, traits, dtypes, attributes, ...) \
    extern const tg_fields tg_##attributes##_fields;
#include "ir/ops.def"

/* The field within a struct of attributes, as an lvalue of `type`. */
#define TG_FIELD(type, attrs, field) (*(type *)((char *)(attrs) + (field)->offset))

/* Blobs of up to this size are copied, and equal if their bytes are. */
enum { TG_SMALL_BLOB_BYTES = 256 };

/* The name of a value of an enum, dtype or op field, or NULL if there is no such value. */
const char *tg_field_value_name(const tg_field *field, int value);

/* Fails unless `name` is NULL, empty or a C identifier that fits. */
tg_function tg_function_of(tg_c_address address, const char *name);

static inline bool tg_function_exists(const tg_function *function)
{
    return function->address || *function->name;
}

/* Fails unless each field holds a value of its kind. The functions below rely on that. */
void tg_attrs_check(const tg_ir *ir, tg_op op, const void *attrs);

uint64_t tg_attrs_hash(tg_op op, const void *attrs, uint64_t seed);
bool tg_attrs_equal(tg_op op, const void *a, const void *b);

/* A copy that lives, with its blobs, as long as the arena. */
const tg_attrs *tg_attrs_copy(tg_arena *arena, tg_op op, const void *attrs);

#endif
