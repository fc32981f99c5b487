#include "ir/type.h"

#include "support/limits.h"
#include "support/text.h"

#include <stdckdint.h>
#include <string.h>

static const struct {
    const char *name;
    size_t size;
    unsigned family;
} dtypes[TG_DTYPE_COUNT] = {
    [TG_F32] = {"f32", 4, TG_FLOAT},      [TG_F64] = {"f64", 8, TG_FLOAT},
    [TG_F16] = {"f16", 2, TG_FLOAT},      [TG_BF16] = {"bf16", 2, TG_FLOAT},
    [TG_BOOL] = {"bool", 1, TG_LOGICAL},  [TG_I8] = {"i8", 1, TG_SIGNED},
    [TG_I16] = {"i16", 2, TG_SIGNED},     [TG_I32] = {"i32", 4, TG_SIGNED},
    [TG_I64] = {"i64", 8, TG_SIGNED},     [TG_U8] = {"u8", 1, TG_UNSIGNED},
    [TG_U16] = {"u16", 2, TG_UNSIGNED},   [TG_U32] = {"u32", 4, TG_UNSIGNED},
    [TG_U64] = {"u64", 8, TG_UNSIGNED},   [TG_C64] = {"c64", 8, TG_COMPLEX},
    [TG_C128] = {"c128", 16, TG_COMPLEX},
};

const char *tg_dtype_name(tg_dtype dtype)
{
    return (unsigned)dtype < TG_DTYPE_COUNT ? dtypes[dtype].name : NULL;
}

size_t tg_dtype_size(tg_dtype dtype)
{
    return (unsigned)dtype < TG_DTYPE_COUNT ? dtypes[dtype].size : 0;
}

bool tg_dtype_is(tg_dtype dtype, unsigned families)
{
    return (unsigned)dtype < TG_DTYPE_COUNT && (dtypes[dtype].family & families);
}

tg_dtype tg_dtype_part(tg_dtype dtype)
{
    if (dtype == TG_C64)
        return TG_F32;
    return dtype == TG_C128 ? TG_F64 : dtype;
}

tg_dtype tg_working_dtype(tg_dtype dtype)
{
    return dtype == TG_F16 || dtype == TG_BF16 ? TG_F32 : dtype;
}

static void check_lengths(tg_ir *ir, const tg_type *type)
{
    TG_EACH (length, type->shape)
        if (!tg_expr_is_valid(ir, *length))
            tg_fail(TG_ERR_SHAPE, "length %lld is too large, or is a dimension of another graph",
                    (long long)*length);

    /* Empty axes count as 1, so that the strides of an empty tensor cannot overflow either. */
    int64_t bytes = (int64_t)tg_dtype_size(type->dtype);
    TG_EACH (length, type->shape) {
        tg_range range = tg_expr_range(ir, *length);
        if (range.max < 0)
            tg_fail(TG_ERR_SHAPE, "%s has a negative length", tg_type_text(ir, type));
        if (range.min > 1 && (ckd_mul(&bytes, bytes, range.min) || bytes >> TG_MAX_TENSOR_BITS))
            tg_fail(TG_ERR_ARG, "%s is too large: a tensor has less than 2^%d bytes",
                    tg_type_text(ir, type), TG_MAX_TENSOR_BITS);
    }
}

static bool same_type(const void *item, const void *key)
{
    const tg_type *a = item, *b = key;
    return a->dtype == b->dtype && tg_ints_equal(&a->shape, &b->shape);
}

const tg_type *tg_ir_type(tg_ir *ir, tg_dtype dtype, const tg_shape *shape)
{
    if (!tg_dtype_name(dtype))
        tg_fail(TG_ERR_DTYPE, "%d is not a dtype", (int)dtype);
    if (shape->count < 0 || shape->count > TG_MAX_RANK)
        tg_fail(TG_ERR_UNSUPPORTED, "rank %d is outside 0 to %d", shape->count, TG_MAX_RANK);

    tg_type wanted = {dtype, {shape->count}};
    size_t size = (size_t)shape->count * sizeof *shape->at;
    memcpy(wanted.shape.at, shape->at, size);
    uint64_t hash = tg_hash(shape->at, size, dtype);
    tg_type *type = tg_table_find(&ir->type_table, hash, same_type, &wanted);
    if (type)
        return type;

    check_lengths(ir, &wanted);
    type = tg_arena_copy(&ir->arena, &wanted, sizeof wanted);
    tg_table_add(&ir->arena, &ir->type_table, hash, type);
    return type;
}

tg_dim tg_type_bytes(tg_ir *ir, const tg_type *type)
{
    return tg_expr_mul(ir, tg_expr_product(ir, &type->shape), (tg_dim)tg_dtype_size(type->dtype));
}

tg_dtype tg_position_dtype(tg_ir *ir, tg_dim length)
{
    return tg_expr_at_most(ir, length, INT32_MAX) ? TG_I32 : TG_I64;
}

const char *tg_type_text(tg_ir *ir, const tg_type *type)
{
    return tg_format(&ir->arena, "%s%s", tg_dtype_name(type->dtype),
                     tg_ints_text(ir, &type->shape));
}

const char *tg_ints_text(tg_ir *ir, const tg_ints *ints)
{
    tg_text text = {&ir->arena};
    tg_text_add(&text, "[");
    for (int i = 0; i < ints->count; i++)
        tg_text_add(&text, "%s%s", i ? "," : "", tg_expr_text(ir, ints->at[i]));
    tg_text_add(&text, "]");
    return tg_text_string(&text);
}

void tg_ints_push(tg_ints *ints, int64_t value)
{
    if (ints->count >= TG_MAX_RANK)
        tg_fail(TG_ERR_UNSUPPORTED, "a tensor would have more than %d axes", TG_MAX_RANK);
    ints->at[ints->count++] = value;
}

tg_ints tg_ints_filled(int count, int64_t value)
{
    tg_ints filled = {};
    for (int i = 0; i < count; i++)
        tg_ints_push(&filled, value);
    return filled;
}

tg_ints tg_ints_span(int first, int end)
{
    tg_ints span = {};
    for (int i = first; i < end; i++)
        tg_ints_push(&span, i);
    return span;
}

tg_ints tg_ints_join(const tg_ints *head, const tg_ints *tail)
{
    tg_ints joined = *head;
    TG_EACH (value, *tail)
        tg_ints_push(&joined, *value);
    return joined;
}

tg_ints tg_ints_pick(const tg_ints *ints, const tg_axes *axes)
{
    tg_ints picked = {};
    TG_EACH (axis, *axes)
        tg_ints_push(&picked, ints->at[*axis]);
    return picked;
}

tg_axes tg_axes_other(const tg_axes *axes, int rank)
{
    tg_axes other = {};
    for (int axis = 0; axis < rank; axis++)
        if (tg_ints_find(axes, axis) < 0)
            tg_ints_push(&other, axis);
    return other;
}

tg_axes tg_axes_free(const tg_axes *batch, const tg_axes *contract, int rank)
{
    tg_axes paired = tg_ints_join(batch, contract);
    return tg_axes_other(&paired, rank);
}

tg_axes tg_axes_inverse(const tg_axes *permutation)
{
    tg_axes inverse = {permutation->count};
    for (int i = 0; i < permutation->count; i++)
        inverse.at[permutation->at[i]] = i;
    return inverse;
}

int tg_ints_find(const tg_ints *ints, int64_t value)
{
    for (int i = 0; i < ints->count; i++)
        if (ints->at[i] == value)
            return i;
    return -1;
}

bool tg_ints_equal(const tg_ints *a, const tg_ints *b)
{
    return a->count == b->count && !memcmp(a->at, b->at, (size_t)a->count * sizeof *a->at);
}
