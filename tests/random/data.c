#include "data.h"

#include "ir/element.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The last two are past the range of some dtypes, where they saturate. */
static const double SPECIALS[] = {NAN,  INFINITY, -INFINITY, 0.0,     -0.0,    -1,
                                  1e-7, 1e-42,    1e-310,    FLT_MAX, -FLT_MAX};

static double next_value(unsigned short *state, data_source source, double share_of_specials)
{
    double value = 8 * erand48(state) - 4;
    switch (source.kind) {
    case DATA_WHOLE:
        return round(value);
    case DATA_SPECIAL:
        return erand48(state) < share_of_specials ? SPECIALS[nrand48(state) % TG_COUNT_OF(SPECIALS)]
                                                  : value;
    case DATA_WIDE:
        return ldexp(value, (int)(nrand48(state) % 17) - 8);
    case DATA_OUTLIERS:
        return erand48(state) < share_of_specials ? value * pow(10, (double)(1 + source.seed % 9))
                                                  : value;
    case DATA_COUNTS:
        return (double)(nrand48(state) % (source.seed % 2 ? 2 : 2 + source.seed % 255));
    case DATA_UNIFORM:
        return (double)source.seed;
    default:
        return value;
    }
}

typedef struct {
    tg_ints first, end;
} box;

/* It spans about half of the axes, as a hole in an image spans its channels. */
static box any_box(unsigned short *state, const tg_shape *shape)
{
    box b = {tg_ints_filled(shape->count, 0), *shape};
    for (int axis = 0; axis < shape->count; axis++) {
        if (!shape->at[axis] || nrand48(state) % 4 < (axis < shape->count - 2 ? 3 : 1))
            continue;
        b.first.at[axis] = nrand48(state) % shape->at[axis];
        b.end.at[axis] = b.first.at[axis] + 1 + nrand48(state) % shape->at[axis];
    }
    return b;
}

static bool is_inside(const box *b, const tg_shape *shape, int64_t position)
{
    for (int axis = shape->count - 1; axis >= 0; position /= shape->at[axis--])
        if (position % shape->at[axis] < b->first.at[axis] ||
            position % shape->at[axis] >= b->end.at[axis])
            return false;
    return true;
}

tg_blob *make_data(tg_ir *ir, const tg_type *type, data_source source)
{
    tg_blob *blob = tg_blob_defer(&ir->arena, tg_blob_new((size_t)tg_type_bytes(ir, type)));
    uint64_t hash = tg_hash(&source.seed, sizeof source.seed, 0);
    unsigned short state[3];
    memcpy(state, &hash, sizeof state);
    if (source.kind == DATA_WIDE && tg_dtype_is(type->dtype, TG_INTEGER)) {
        for (size_t i = 0; i < blob->size; i++)
            ((uint8_t *)blob->bytes)[i] = (uint8_t)(nrand48(state) >> 16);
        return blob;
    }

    tg_dtype part = tg_dtype_part(type->dtype);
    int64_t count = (int64_t)(blob->size / tg_dtype_size(part));
    /* Only a few show which results they reach. Many meet each other. */
    double share_of_specials =
        source.seed % 2 && source.kind == DATA_SPECIAL ? 0.3 : 2 / ((double)count + 2);
    box hole = any_box(state, &type->shape);
    int64_t parts = part == type->dtype ? 1 : 2;
    for (int64_t i = 0; i < count; i++) {
        double value = next_value(state, source, share_of_specials);
        if (source.kind == DATA_HOLES &&
            is_inside(&hole, &type->shape, i / parts) == (source.seed % 3 > 0))
            value = 0;
        if (tg_dtype_is(part, TG_UNSIGNED))
            value = fabs(value);
        tg_element_set(part, blob->bytes, i, part == TG_BOOL ? value > 0 : value);
    }
    return blob;
}
