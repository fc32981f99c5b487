/* Reductions, dots and convolutions. Each lays its operands out as dense matrices of a wide dtype,
 * and rounds once at the end. */
#include "ir/interpret/compute.h"

#include "support/numbers.h"

#include <complex.h>
#include <string.h>

tg_dtype tg_wide_dtype(tg_dtype dtype)
{
    if (tg_dtype_is(dtype, TG_INEXACT))
        return tg_dtype_is(dtype, TG_FLOAT) ? TG_F64 : TG_C128;
    return tg_dtype_is(dtype, TG_SIGNED) ? TG_I64 : TG_U64;
}

static tg_array widened(tg_arena *arena, const tg_array *x, tg_axes order)
{
    tg_array view = tg_array_transpose(x, &order);
    return tg_array_cast(arena, &view, tg_wide_dtype(x->dtype));
}

static int64_t count_along(const tg_array *x, tg_axes axes)
{
    tg_shape lengths = tg_ints_pick(&x->shape, &axes);
    return tg_array_bytes(TG_U8, &lengths);
}

static tg_axes three_lists(const tg_axes *first, const tg_axes *second, const tg_axes *third)
{
    tg_axes two = tg_ints_join(first, second);
    return tg_ints_join(&two, third);
}

void tg_compute_reduce(tg_arena *arena, const tg_array *out, const tg_array *x,
                       const tg_array *identity, const tg_reduce_attrs *reduce)
{
    tg_axes kept = tg_axes_other(&reduce->axes, x->shape.count);
    int64_t rows = count_along(x, reduce->axes);
    if (!rows) {
        tg_array spread = tg_array_broadcast(identity, &out->shape, &TG_NO_INTS);
        tg_array_copy(out, &spread);
        return;
    }

    /* Folds the last half of the rows onto the first, until one is left. */
    tg_array wide = widened(arena, x, tg_ints_join(&reduce->axes, &kept));
    tg_array matrix = tg_array_over(wide.blob, wide.dtype, &TG_SHAPE(rows, count_along(x, kept)));
    for (; rows > 1; rows -= rows / 2) {
        tg_array halves[] = {tg_array_narrow(&matrix, 0, 0, rows / 2),
                             tg_array_narrow(&matrix, 0, rows - rows / 2, rows / 2)};
        tg_compute_elementwise(reduce->combine, &halves[0], halves, 2);
    }
    tg_array first_row = tg_array_over(wide.blob, wide.dtype, &out->shape);
    tg_compute_elementwise(TG_OP_CAST, out, &first_row, 1);
}

/* sums[b] = lhs[b % lhs_count] times rhs[b]: [rows, depth] by [depth, columns], for `count` b. */
typedef struct {
    int64_t count, lhs_count, rows, depth, columns;
    /* With a diagonal: the length of its axis i, and the rows from one position on it to the next.
     */
    int64_t diagonal, positions, rows_between;
} products;

static int64_t depth_of_row(const products *p, int64_t row)
{
    if (!p->positions)
        return p->depth;
    return tg_lesser(p->depth, row / p->rows_between % p->positions + p->diagonal + 1);
}

#define ADD_PRODUCTS(type)                                                                         \
    for (int64_t b = 0; b < p.count; b++)                                                          \
        for (int64_t row = 0; row < p.rows; row++)                                                 \
            for (int64_t k = 0, end = depth_of_row(&p, b * p.rows + row); k < end; k++) {          \
                type factor = ((const type *)lhs)[(b % p.lhs_count * p.rows + row) * p.depth + k]; \
                const type *from = (const type *)rhs + (b * p.depth + k) * p.columns;              \
                typeof(factor) *to = (type *)sums + (b * p.rows + row) * p.columns;                \
                for (int64_t column = 0; column < p.columns; column++)                             \
                    to[column] += factor * from[column];                                           \
            }

static void multiply(tg_arena *arena, const tg_array *out, const void *lhs, const void *rhs,
                     products p)
{
    tg_array wide = tg_array_new(arena, tg_wide_dtype(out->dtype), &out->shape);
    void *sums = memset(wide.blob->bytes, 0, wide.blob->size);
    if (wide.dtype == TG_F64) {
        ADD_PRODUCTS(double)
    } else if (wide.dtype == TG_C128) {
        ADD_PRODUCTS(double complex)
    } else {
        ADD_PRODUCTS(uint64_t)
    }
    tg_compute_elementwise(TG_OP_CAST, out, &wide, 1);
}

void tg_compute_dot(tg_arena *arena, const tg_array *out, const tg_array *lhs, const tg_array *rhs,
                    const tg_dot_attrs *dot)
{
    tg_axes rows = tg_axes_free(&dot->lhs_batch, &dot->lhs_contract, lhs->shape.count);
    tg_axes columns = tg_axes_free(&dot->rhs_batch, &dot->rhs_contract, rhs->shape.count);
    tg_array left = widened(arena, lhs, three_lists(&dot->lhs_batch, &rows, &dot->lhs_contract));
    tg_array right =
        widened(arena, rhs, three_lists(&dot->rhs_batch, &dot->rhs_contract, &columns));
    int64_t count = count_along(lhs, dot->lhs_batch);
    products p = {count, count, count_along(lhs, rows), count_along(lhs, dot->lhs_contract),
                  count_along(rhs, columns)};
    if (dot->diagonal.count) {
        tg_axes order = tg_ints_join(&dot->lhs_batch, &rows);
        int axis = lhs->shape.count - 2;
        tg_axes later = tg_ints_span(tg_ints_find(&order, axis) + 1, order.count);
        p.diagonal = dot->diagonal.at[0];
        p.positions = lhs->shape.at[axis];
        p.rows_between = count_along(lhs, tg_ints_pick(&order, &later));
    }
    multiply(arena, out, left.blob->bytes, right.blob->bytes, p);
}

static tg_array zero_padded(tg_arena *arena, const tg_array *x, const tg_conv_attrs *conv)
{
    tg_shape shape = x->shape;
    for (int i = 0; i < conv->before.count; i++)
        shape.at[2 + i] += conv->before.at[i] + conv->after.at[i];
    tg_ints before = tg_ints_join(&TG_INTS(0, 0), &conv->before);

    tg_array zero = tg_array_new(arena, x->dtype, &TG_SCALAR_SHAPE);
    memset(zero.blob->bytes, 0, zero.blob->size);
    tg_array padded = tg_array_new(arena, x->dtype, &shape);
    tg_compute_pad(&padded, x, &zero, &before);
    return padded;
}

/* For each sample and group: weights [outputs, channels * taps] by [channels * taps, windows]. */
void tg_compute_conv(tg_arena *arena, const tg_array *out, const tg_array *x,
                     const tg_array *weight, const tg_conv_attrs *conv)
{
    int rank = x->shape.count;
    tg_axes spatial = tg_ints_span(2, rank), taps = tg_ints_span(rank, 2 * rank - 2);
    tg_window_attrs window = {spatial, tg_ints_pick(&weight->shape, &spatial), conv->stride,
                              conv->dilation};
    tg_array padded = zero_padded(arena, x, conv);
    tg_array windows = tg_array_window(&padded, &window);

    tg_array left = widened(arena, weight, tg_ints_span(0, rank));
    tg_array right = widened(arena, &windows, three_lists(&TG_AXES(0, 1), &taps, &spatial));
    multiply(arena, out, left.blob->bytes, right.blob->bytes,
             (products){x->shape.at[0] * conv->groups, conv->groups,
                        weight->shape.at[0] / conv->groups,
                        count_along(weight, tg_ints_span(1, rank)), count_along(out, spatial)});
}
