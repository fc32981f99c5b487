/* The interpreter's values: strided views of blobs, with plain numbers for lengths.
 * A function that makes a blob hands it to the arena that it is given. */
#ifndef TG_IR_INTERPRET_ARRAY_H
#define TG_IR_INTERPRET_ARRAY_H

#include "ir/attrs.h"

typedef struct {
    tg_dtype dtype;
    tg_shape shape;
    tg_ints strides; /* in bytes */
    tg_blob *blob;
    int64_t offset; /* of the first element, in bytes */
} tg_array;

static inline void *tg_array_first(const tg_array *x)
{
    return (char *)x->blob->bytes + x->offset;
}

/* Fails with TG_ERR_ARG if the size overflows. */
int64_t tg_array_bytes(tg_dtype dtype, const tg_shape *shape);

tg_array tg_array_over(tg_blob *blob, tg_dtype dtype, const tg_shape *shape);  /* dense */
tg_array tg_array_new(tg_arena *arena, tg_dtype dtype, const tg_shape *shape); /* uninitialized */

/* The same elements as the whole of a blob, in row-major order. Copies only if it must. */
tg_array tg_array_dense(tg_arena *arena, const tg_array *x);

void tg_array_copy(const tg_array *to, const tg_array *from);

/* The views of attrs.h. Only a reshape may have to copy. */
tg_array tg_array_broadcast(const tg_array *x, const tg_shape *shape, const tg_axes *axes);
tg_array tg_array_reshape(tg_arena *arena, const tg_array *x, const tg_shape *shape);
tg_array tg_array_transpose(const tg_array *x, const tg_axes *order);
tg_array tg_array_slice(const tg_array *x, const tg_slice_attrs *slice);
tg_array tg_array_narrow(const tg_array *x, int axis, int64_t start, int64_t length);
tg_array tg_array_window(const tg_array *x, const tg_window_attrs *window);

enum { TG_MAX_ROW_ARRAYS = 4 };

/* A walk over arrays of one shape, in row-major order, a row at a time. Axes that lie end to end
 * in all the arrays count as one, so rows are long.
 *
 *     for (tg_rows rows = tg_rows_of(arrays, count); !rows.done; tg_rows_next(&rows)) */
typedef struct {
    bool done;
    int64_t length;
    char *at[TG_MAX_ROW_ARRAYS];
    int64_t step[TG_MAX_ROW_ARRAYS];

    int outer_count;
    struct tg_outer_axis {
        int64_t length, position, step[TG_MAX_ROW_ARRAYS];
    } outer[TG_MAX_RANK]; /* the fastest first */
} tg_rows;

tg_rows tg_rows_of(const tg_array *arrays, int count);
void tg_rows_next(tg_rows *rows);

#endif
