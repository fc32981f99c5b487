/* The primitives that put elements in place without changing them. */
#include "ir/interpret/compute.h"

#include <inttypes.h>
#include <string.h>

void tg_compute_iota(tg_arena *arena, const tg_array *out, int axis)
{
    tg_array line = tg_array_new(arena, TG_I64, &TG_SHAPE(out->shape.at[axis]));
    int64_t *positions = line.blob->bytes;
    for (int64_t i = 0; i < line.shape.at[0]; i++)
        positions[i] = i;
    tg_array spread = tg_array_broadcast(&line, &out->shape, &TG_AXES(axis));
    tg_compute_elementwise(TG_OP_CAST, out, &spread, 1);
}

static void fill_part(const tg_array *x, int axis, int64_t start, int64_t end,
                      const tg_array *value)
{
    tg_array part = tg_array_narrow(x, axis, start, end - start);
    tg_array spread = tg_array_broadcast(value, &part.shape, &TG_NO_INTS);
    tg_array_copy(&part, &spread);
}

void tg_compute_pad(const tg_array *out, const tg_array *x, const tg_array *value,
                    const tg_ints *before)
{
    tg_array inside = *out;
    for (int axis = 0; axis < x->shape.count; axis++) {
        int64_t start = before->at[axis], length = x->shape.at[axis];
        fill_part(&inside, axis, 0, start, value);
        fill_part(&inside, axis, start + length, out->shape.at[axis], value);
        inside = tg_array_narrow(&inside, axis, start, length);
    }
    tg_array_copy(&inside, x);
}

void tg_compute_concat(const tg_array *out, const tg_array *parts, int count, int axis)
{
    int64_t start = 0;
    for (const tg_array *part = parts; part < parts + count; part++) {
        tg_array place = tg_array_narrow(out, axis, start, part->shape.at[axis]);
        tg_array_copy(&place, part);
        start += part->shape.at[axis];
    }
}

/* Adds to each offset the distance to the element that its index selects along an axis of x. */
static void add_offsets(tg_arena *arena, int64_t *offsets, const tg_array *indices,
                        const tg_array *x, int axis)
{
    const tg_blob *wide = tg_array_cast(arena, indices, TG_I64).blob;
    const int64_t *index = wide->bytes;
    for (size_t i = 0; i < wide->size / sizeof *index; i++) {
        bool negative = index[i] < 0 && tg_dtype_is(indices->dtype, TG_SIGNED);
        if ((uint64_t)index[i] >= (uint64_t)x->shape.at[axis])
            tg_fail(TG_ERR_RANGE,
                    "gather: index %s%" PRIu64 " is outside axis %d, of length %" PRId64,
                    negative ? "-" : "", negative ? -(uint64_t)index[i] : (uint64_t)index[i], axis,
                    x->shape.at[axis]);
        offsets[i] += index[i] * x->strides.at[axis];
    }
}

void tg_compute_gather(tg_arena *arena, const tg_array *out, const tg_array *in,
                       const tg_axes *follows)
{
    const tg_array *x = in, *indices = in + 1;
    size_t size = tg_dtype_size(out->dtype);
    int64_t *offsets = TG_NEW(arena, int64_t, out->blob->size / size);
    tg_array base = tg_array_broadcast(x, &out->shape, &TG_NO_INTS);
    for (int axis = 0; axis < follows->count; axis++) {
        if (follows->at[axis] < 0)
            add_offsets(arena, offsets, indices++, x, axis);
        else
            base.strides.at[follows->at[axis]] += x->strides.at[axis];
    }

    for (tg_rows rows = tg_rows_of((tg_array[]){*out, base}, 2); !rows.done; tg_rows_next(&rows))
        for (int64_t i = 0; i < rows.length; i++)
            memcpy(rows.at[0] + i * rows.step[0], rows.at[1] + i * rows.step[1] + *offsets++, size);
}
