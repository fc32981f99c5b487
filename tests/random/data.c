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
    case DATA_UNIFORM:
        return (double)source.seed;
    default:
        return value;
    }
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
    double share_of_specials = source.seed % 2 ? 0.3 : 2 / ((double)count + 2);
    for (int64_t i = 0; i < count; i++) {
        double value = next_value(state, source, share_of_specials);
        if (tg_dtype_is(part, TG_UNSIGNED))
            value = fabs(value);
        tg_element_set(part, blob->bytes, i, part == TG_BOOL ? value > 0 : value);
    }
    return blob;
}
