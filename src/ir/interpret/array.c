#include "ir/interpret/array.h"

#include "support/numbers.h"

#include <stdckdint.h>
#include <stdlib.h>
#include <string.h>

static bool is_empty(const tg_shape *shape)
{
    return tg_ints_find(shape, 0) >= 0;
}

int64_t tg_array_bytes(tg_dtype dtype, const tg_shape *shape)
{
    int64_t bytes = is_empty(shape) ? 0 : (int64_t)tg_dtype_size(dtype);
    TG_EACH (length, *shape)
        if (ckd_mul(&bytes, bytes, *length) || !tg_is_number(bytes))
            tg_fail(TG_ERR_ARG, "the size of a tensor overflows at an axis of length %lld",
                    (long long)*length);
    return bytes;
}

tg_array tg_array_over(tg_blob *blob, tg_dtype dtype, const tg_shape *shape)
{
    tg_array x = {.dtype = dtype, .shape = *shape, .strides.count = shape->count, .blob = blob};
    int64_t stride = is_empty(shape) ? 0 : (int64_t)tg_dtype_size(dtype);
    for (int axis = shape->count - 1; axis >= 0; axis--) {
        x.strides.at[axis] = stride;
        stride *= shape->at[axis];
    }
    return x;
}

tg_array tg_array_new(tg_arena *arena, tg_dtype dtype, const tg_shape *shape)
{
    tg_blob *blob = tg_blob_new((size_t)tg_array_bytes(dtype, shape));
    return tg_array_over(tg_blob_defer(arena, blob), dtype, shape);
}

static bool continues(const struct tg_outer_axis *inner, const tg_array *arrays, int count,
                      int axis)
{
    for (int i = 0; i < count; i++)
        if (arrays[i].strides.at[axis] != inner->step[i] * inner->length)
            return false;
    return true;
}

tg_rows tg_rows_of(const tg_array *arrays, int count)
{
    const tg_shape *shape = &arrays[0].shape;
    if (is_empty(shape))
        return (tg_rows){.done = true};

    struct tg_outer_axis merged[TG_MAX_RANK + 1] = {{.length = 1}};
    int last = 0;
    for (int axis = shape->count - 1; axis >= 0; axis--) {
        if (shape->at[axis] == 1)
            continue;
        if (continues(&merged[last], arrays, count, axis)) {
            merged[last].length *= shape->at[axis];
            continue;
        }
        last += merged[last].length > 1;
        merged[last].length = shape->at[axis];
        for (int i = 0; i < count; i++)
            merged[last].step[i] = arrays[i].strides.at[axis];
    }

    tg_rows rows = {.length = merged[0].length, .outer_count = last};
    memcpy(rows.step, merged[0].step, sizeof rows.step);
    memcpy(rows.outer, merged + 1, (size_t)last * sizeof *merged);
    for (int i = 0; i < TG_MAX_ROW_ARRAYS; i++) {
        const tg_array *x = &arrays[i < count ? i : 0]; /* spare cursors stand still */
        rows.at[i] = (char *)x->blob->bytes + x->offset;
    }
    return rows;
}

void tg_rows_next(tg_rows *rows)
{
    for (struct tg_outer_axis *axis = rows->outer; axis < rows->outer + rows->outer_count; axis++) {
        int64_t move = axis->position + 1 < axis->length ? 1 : -axis->position;
        axis->position += move;
        for (int i = 0; i < TG_MAX_ROW_ARRAYS; i++)
            rows->at[i] += move * axis->step[i];
        if (move == 1)
            return;
    }
    rows->done = true;
}

/* Inlined for each size, so that an element moves in one instruction. */
static inline void copy_row(const tg_rows *rows, size_t size)
{
    char *to = rows->at[0];
    const char *from = rows->at[1];
    int64_t to_step = rows->step[0], from_step = rows->step[1], length = rows->length;
    for (int64_t i = 0; i < length; i++)
        memcpy(to + i * to_step, from + i * from_step, size);
}

static void copy_rows(tg_array to, tg_array from)
{
    size_t size = tg_dtype_size(to.dtype);
    for (tg_rows rows = tg_rows_of((tg_array[]){to, from}, 2); !rows.done; tg_rows_next(&rows)) {
        if (rows.step[0] == (int64_t)size && rows.step[1] == (int64_t)size)
            memcpy(rows.at[0], rows.at[1], (size_t)rows.length * size);
        else if (size == sizeof(float))
            copy_row(&rows, sizeof(float));
        else if (size == sizeof(double))
            copy_row(&rows, sizeof(double));
        else
            copy_row(&rows, size);
    }
}

void tg_array_copy(const tg_array *to, const tg_array *from)
{
    enum { CACHE_LINE = 64, STRIP = 32 };
    int last = to->shape.count - 1;
    if (last < 1 || llabs(from->strides.at[last]) < CACHE_LINE) {
        copy_rows(*to, *from);
        return;
    }

    /* A row takes one element of each cache line, so go by strips whose lines stay in cache. */
    for (int64_t start = 0; start < to->shape.at[last]; start += STRIP) {
        int64_t length = tg_lesser(STRIP, to->shape.at[last] - start);
        copy_rows(tg_array_narrow(to, last, start, length),
                  tg_array_narrow(from, last, start, length));
    }
}

static bool fills_its_blob(const tg_array *x)
{
    tg_rows rows = tg_rows_of(x, 1);
    bool in_order = rows.length == 1 || rows.step[0] == (int64_t)tg_dtype_size(x->dtype);
    return in_order && !rows.outer_count &&
           tg_array_bytes(x->dtype, &x->shape) == (int64_t)x->blob->size;
}

tg_array tg_array_dense(tg_arena *arena, const tg_array *x)
{
    if (fills_its_blob(x))
        return tg_array_over(x->blob, x->dtype, &x->shape);
    tg_array dense = tg_array_new(arena, x->dtype, &x->shape);
    tg_array_copy(&dense, x);
    return dense;
}

tg_array tg_array_broadcast(const tg_array *x, const tg_shape *shape, const tg_axes *axes)
{
    tg_array view = *x;
    view.shape = *shape;
    view.strides = tg_ints_filled(shape->count, 0);
    for (int axis = 0; axis < axes->count; axis++)
        if (x->shape.at[axis] != 1)
            view.strides.at[axes->at[axis]] = x->strides.at[axis];
    return view;
}

/* Succeeds if the new axes only split the runs of evenly spaced elements in x. */
static bool find_strides(const tg_array *x, const tg_shape *shape, tg_ints *strides)
{
    tg_rows rows = tg_rows_of(x, 1);
    if (rows.done)
        return false;

    int64_t left = rows.length, stride = rows.step[0];
    const struct tg_outer_axis *next = rows.outer;
    *strides = tg_ints_filled(shape->count, 0);
    for (int axis = shape->count - 1; axis >= 0; axis--) {
        if (left == 1 && shape->at[axis] > 1) {
            left = next->length;
            stride = next->step[0];
            next++;
        }
        if (left % shape->at[axis])
            return false;
        strides->at[axis] = stride;
        stride *= shape->at[axis];
        left /= shape->at[axis];
    }
    return true;
}

tg_array tg_array_reshape(tg_arena *arena, const tg_array *x, const tg_shape *shape)
{
    tg_array view = *x;
    view.shape = *shape;
    if (find_strides(x, shape, &view.strides))
        return view;
    return tg_array_over(tg_array_dense(arena, x).blob, x->dtype, shape);
}

tg_array tg_array_transpose(const tg_array *x, const tg_axes *order)
{
    tg_array view = *x;
    view.shape = tg_ints_pick(&x->shape, order);
    view.strides = tg_ints_pick(&x->strides, order);
    return view;
}

/* A step that is never taken may be of any size, so it must not be multiplied out. */
static int64_t stride_by(int64_t stride, int64_t step, int64_t length)
{
    return length > 1 ? stride * step : 0;
}

tg_array tg_array_slice(const tg_array *x, const tg_slice_attrs *slice)
{
    if (is_empty(&slice->shape))
        return tg_array_over(x->blob, x->dtype, &slice->shape);

    tg_array view = *x;
    view.shape = slice->shape;
    for (int axis = 0; axis < x->shape.count; axis++) {
        int64_t stride = x->strides.at[axis];
        view.offset += slice->start.at[axis] * stride;
        view.strides.at[axis] = stride_by(stride, slice->step.at[axis], view.shape.at[axis]);
    }
    return view;
}

tg_array tg_array_narrow(const tg_array *x, int axis, int64_t start, int64_t length)
{
    tg_array view = *x;
    view.shape.at[axis] = length;
    view.offset += start * x->strides.at[axis];
    return view;
}

tg_array tg_array_window(const tg_array *x, const tg_window_attrs *window)
{
    tg_array view = *x;
    for (int i = 0; i < window->axes.count; i++) {
        int64_t axis = window->axes.at[i], size = window->size.at[i], stride = x->strides.at[axis];
        int64_t extent = window->dilation.at[i] * (size - 1) + 1;
        int64_t count = tg_floor_div(x->shape.at[axis] - extent, window->stride.at[i]) + 1;
        view.shape.at[axis] = count;
        view.strides.at[axis] = stride_by(stride, window->stride.at[i], count);
        tg_ints_push(&view.shape, size);
        tg_ints_push(&view.strides, stride_by(stride, window->dilation.at[i], size));
    }
    return view;
}
