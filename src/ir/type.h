/* Dtypes and tensor types. */
#ifndef TG_IR_TYPE_H
#define TG_IR_TYPE_H

#include "ir/expr.h"

/* Families of dtypes, as bits of a set. */
enum {
    TG_LOGICAL = 1,
    TG_SIGNED = 2,
    TG_UNSIGNED = 4,
    TG_FLOAT = 8,
    TG_COMPLEX = 16,
    TG_INTEGER = TG_SIGNED | TG_UNSIGNED,
    TG_BITS = TG_LOGICAL | TG_INTEGER,
    TG_REAL = TG_INTEGER | TG_FLOAT,
    TG_ORDERED = TG_LOGICAL | TG_REAL,
    TG_INEXACT = TG_FLOAT | TG_COMPLEX,
    TG_NUMERIC = TG_REAL | TG_COMPLEX,
    TG_ANY = TG_LOGICAL | TG_NUMERIC,
};

bool tg_dtype_is(tg_dtype dtype, unsigned families);

/* Whether it is an integer all of whose values fit in i16. */
static inline bool tg_dtype_is_narrow(tg_dtype dtype)
{
    return dtype == TG_I8 || dtype == TG_U8 || dtype == TG_I16;
}

/* What arithmetic on `dtype` is done in: f32 for f16 and bf16, else that dtype. */
tg_dtype tg_working_dtype(tg_dtype dtype);

/* The dtype of each half of a complex number; any other dtype is its own part. */
tg_dtype tg_dtype_part(tg_dtype dtype);

/* Every tensor is dense and row-major; any other layout is a view of one that is. */
typedef struct {
    tg_dtype dtype;
    tg_shape shape;
} tg_type;

/* Fails on a bad dtype, a rank past the limit, a negative length or a size that overflows. */
const tg_type *tg_ir_type(tg_ir *ir, tg_dtype dtype, const tg_shape *shape);

tg_dim tg_type_bytes(tg_ir *ir, const tg_type *type);

/* The narrower of i32 and i64 that holds `length`, and so any position before it. */
tg_dtype tg_position_dtype(tg_ir *ir, tg_dim length);

const char *tg_type_text(tg_ir *ir, const tg_type *type); /* "f32[batch,784]" */
const char *tg_ints_text(tg_ir *ir, const tg_ints *ints); /* "[batch,784]" */

/* Fails with TG_ERR_UNSUPPORTED past TG_MAX_RANK. */
void tg_ints_push(tg_ints *ints, int64_t value);
tg_ints tg_ints_filled(int count, int64_t value);
tg_ints tg_ints_span(int first, int end);                       /* first, ..., end - 1 */
tg_ints tg_ints_join(const tg_ints *head, const tg_ints *tail); /* head, then tail */
tg_ints tg_ints_pick(const tg_ints *ints, const tg_axes *axes); /* ints[axes[i]] */
tg_axes tg_axes_other(const tg_axes *axes, int rank);           /* those not listed, ascending */
tg_axes tg_axes_inverse(const tg_axes *permutation);
int tg_ints_find(const tg_ints *ints, int64_t value); /* its position, or -1 */
bool tg_ints_equal(const tg_ints *a, const tg_ints *b);

/* The axes of an operand of a contraction that are neither batched nor contracted, ascending. */
tg_axes tg_axes_free(const tg_axes *batch, const tg_axes *contract, int rank);

#endif
