/* The primitives whose result depends on the order of elements. Each takes them one at a time. */
#include "ir/interpret/compute.h"

#include <complex.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define ORDER_OF(a, b) (((a) > (b)) - ((a) < (b)))

/* Of elements of a wide dtype. NaN is the greatest. */
static int compare(tg_dtype dtype, const void *a, const void *b)
{
    if (dtype == TG_I64)
        return ORDER_OF(*(const int64_t *)a, *(const int64_t *)b);
    if (dtype == TG_U64)
        return ORDER_OF(*(const uint64_t *)a, *(const uint64_t *)b);
    double x = *(const double *)a, y = *(const double *)b;
    return isnan(x) || isnan(y) ? !isnan(y) - !isnan(x) : ORDER_OF(x, y);
}

static bool is_nan(tg_dtype dtype, const void *x)
{
    return dtype == TG_F64 && isnan(*(const double *)x);
}

#define COMBINE(type) \
    (*(type *)total = \
         op == TG_OP_ADD ? *(type *)total + *(const type *)x : *(type *)total * *(const type *)x)

void tg_combine_wide(tg_op op, tg_dtype dtype, void *total, const void *x)
{
    if (op == TG_OP_MAXIMUM || op == TG_OP_MINIMUM) {
        bool wins = (compare(dtype, x, total) > 0) == (op == TG_OP_MAXIMUM);
        if (!is_nan(dtype, total) && (wins || is_nan(dtype, x)))
            memcpy(total, x, tg_dtype_size(dtype));
    } else if (dtype == TG_F64) {
        COMBINE(double);
    } else if (dtype == TG_C128) {
        COMBINE(double complex);
    } else {
        COMBINE(uint64_t);
    }
}

void tg_compute_cumulative(tg_arena *arena, const tg_array *out, const tg_array *x,
                           const tg_array *identity, const tg_cumulative_attrs *how)
{
    tg_dtype dtype = tg_wide_dtype(x->dtype);
    size_t size = tg_dtype_size(dtype);
    tg_array wide = tg_array_new(arena, dtype, &x->shape),
             start = tg_array_cast(arena, identity, dtype);
    tg_compute_elementwise(TG_OP_CAST, &wide, x, 1);

    int64_t length = x->shape.at[how->axis], stride = wide.strides.at[how->axis];
    tg_array heads = tg_array_narrow(&wide, how->axis, how->reverse ? length - 1 : 0, 1);
    for (tg_rows rows = tg_rows_of(&heads, 1); !rows.done; tg_rows_next(&rows))
        for (int64_t run = 0; run < rows.length; run++) {
            double complex total, before;
            memcpy(&total, start.blob->bytes, size);
            for (int64_t i = 0; i < length; i++) {
                char *element = rows.at[0] + run * rows.step[0] + (how->reverse ? -i : i) * stride;
                memcpy(&before, &total, size);
                tg_combine_wide(how->combine, dtype, &total, element);
                memcpy(element, how->exclusive ? &before : &total, size);
            }
        }
    tg_compute_elementwise(TG_OP_CAST, out, &wide, 1);
}

typedef struct {
    const int64_t *element;
    tg_dtype dtype;
    int sign;
} entry;

static int compare_entries(const void *first, const void *second)
{
    const entry *a = first, *b = second;
    int order = a->sign * compare(a->dtype, a->element, b->element);
    return order ? order : ORDER_OF(a->element, b->element);
}

void tg_compute_argsort(tg_arena *arena, const tg_array *out, const tg_array *x,
                        const tg_argsort_attrs *how)
{
    tg_array wide = tg_array_cast(arena, x, tg_wide_dtype(x->dtype));
    int last = x->shape.count - 1, segments = how->in_segments ? TG_SEGMENTS : 1;
    int64_t length = x->shape.at[last], count = out->shape.at[last] / segments;
    entry *entries = TG_NEW(arena, entry, length);
    int64_t *next = out->blob->bytes, *end = next + out->blob->size / sizeof *next;
    for (const int64_t *row = wide.blob->bytes; next < end; row += length) {
        for (int64_t i = 0; i < length; i++)
            entries[i] = (entry){row + i, wide.dtype, how->descending ? -1 : 1};
        for (int segment = 0; segment < segments; segment++) {
            int64_t start = segment * length / segments, stop = (segment + 1) * length / segments;
            qsort(entries + start, (size_t)(stop - start), sizeof *entries, compare_entries);
            for (int64_t i = 0; i < count; i++)
                *next++ = entries[start + i].element - row;
        }
    }
}
