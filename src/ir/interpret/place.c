/* The primitives that put elements in place. */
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

/* The elements of `x` that a gather or a scatter reaches, one for each of `shape`. */
typedef struct {
    const char *name;
    const tg_array *x;
    const tg_shape *shape;
    bool from_end;
    tg_array base;    /* where they would be if every index were 0 */
    int64_t *offsets; /* from there, in row-major order */
} reach;

/* Adds to each offset the distance to the element that its index selects along an axis of x. */
static void add_offsets(tg_arena *arena, const reach *r, const tg_array *indices, int axis)
{
    tg_axes all = tg_ints_span(0, r->shape->count);
    tg_array stretched = tg_array_broadcast(indices, r->shape, &all);
    const tg_blob *wide = tg_array_cast(arena, &stretched, TG_I64).blob;
    const int64_t *given = wide->bytes, length = r->x->shape.at[axis];
    for (size_t i = 0; i < wide->size / sizeof *given; i++) {
        bool negative = given[i] < 0 && tg_dtype_is(indices->dtype, TG_SIGNED);
        int64_t index = negative && r->from_end ? given[i] + length : given[i];
        if ((uint64_t)index >= (uint64_t)length)
            tg_fail(TG_ERR_RANGE, "%s: index %s%" PRIu64 " is outside axis %d, of length %" PRId64,
                    r->name, negative ? "-" : "",
                    negative ? -(uint64_t)given[i] : (uint64_t)given[i], axis, length);
        r->offsets[i] += index * r->x->strides.at[axis];
    }
}

static void locate(tg_arena *arena, reach *r, const tg_array *indices, const tg_axes *follows)
{
    r->offsets = TG_NEW(arena, int64_t, tg_array_bytes(TG_U8, r->shape));
    r->base = tg_array_broadcast(r->x, r->shape, &TG_NO_INTS);
    for (int axis = 0; axis < follows->count; axis++) {
        if (follows->at[axis] < 0)
            add_offsets(arena, r, indices++, axis);
        else
            r->base.strides.at[follows->at[axis]] += r->x->strides.at[axis];
    }
}

void tg_compute_gather(tg_arena *arena, const tg_array *out, const tg_array *in,
                       const tg_axes *follows)
{
    reach r = {"gather", in, &out->shape};
    locate(arena, &r, in + 1, follows);
    size_t size = tg_dtype_size(out->dtype);
    for (tg_rows rows = tg_rows_of((tg_array[]){*out, r.base}, 2); !rows.done; tg_rows_next(&rows))
        for (int64_t i = 0; i < rows.length; i++)
            memcpy(rows.at[0] + i * rows.step[0], rows.at[1] + i * rows.step[1] + *r.offsets++,
                   size);
}

void tg_compute_scatter(tg_arena *arena, const tg_array *out, const tg_array *in,
                        const tg_scatter_attrs *scatter)
{
    bool replaces = scatter->mode == TG_SCATTER_REPLACE;
    tg_dtype dtype = replaces ? out->dtype : tg_wide_dtype(out->dtype);
    tg_array target = replaces ? *out : tg_array_new(arena, dtype, &out->shape);
    tg_array updates = tg_array_cast(arena, &in[1], dtype), start = tg_array_cast(arena, in, dtype);
    tg_array_copy(&target, &start);

    reach r = {"scatter", &target, &updates.shape, scatter->from_end};
    locate(arena, &r, in + 2, &scatter->follows);
    for (tg_rows rows = tg_rows_of((tg_array[]){r.base, updates}, 2); !rows.done;
         tg_rows_next(&rows))
        for (int64_t i = 0; i < rows.length; i++) {
            char *to = rows.at[0] + i * rows.step[0] + *r.offsets++;
            const char *update = rows.at[1] + i * rows.step[1];
            if (replaces)
                memcpy(to, update, tg_dtype_size(dtype));
            else
                tg_combine_wide(tg_scatter_combiner(scatter->mode), dtype, to, update);
        }
    if (!replaces)
        tg_compute_elementwise(TG_OP_CAST, out, &target, 1);
}

void tg_compute_update_slice(const tg_array *out, const tg_array *in, tg_ints start,
                             const tg_axes *moved)
{
    const tg_array *update = &in[1];
    for (int i = 0; i < moved->count; i++) {
        int64_t axis = moved->at[i], offset = *(const int64_t *)tg_array_first(&in[2 + i]);
        int64_t room = out->shape.at[axis] - update->shape.at[axis] - start.at[axis];
        if (offset < 0 || offset > room)
            tg_fail(TG_ERR_RANGE,
                    "update_slice: the offset %" PRId64 " on axis %d is outside 0..%" PRId64,
                    offset, (int)axis, room);
        start.at[axis] += offset;
    }
    tg_array_copy(out, &in[0]);
    tg_slice_attrs slice = {update->shape, start, tg_ints_filled(start.count, 1)};
    tg_array place = tg_array_slice(out, &slice);
    tg_array_copy(&place, update);
}
