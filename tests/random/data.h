/* The elements of inputs and constants. */
#ifndef TG_TESTS_RANDOM_DATA_H
#define TG_TESTS_RANDOM_DATA_H

#include "ir/attrs.h"

typedef enum {
    DATA_PLAIN,    /* within a few units of zero */
    DATA_WHOLE,    /* small integers, so that there are ties and zeros */
    DATA_SPECIAL,  /* plain, with some NaNs, infinities, zeros and extremes */
    DATA_WIDE,     /* integers of all bits, and floats of many magnitudes */
    DATA_OUTLIERS, /* plain, with a few elements that are 10 to 10^9 times as large */
    DATA_HOLES,    /* plain, but zero in a box or everywhere else */
    DATA_COUNTS,   /* integers from 0 to 1, or to at most 255 */
    DATA_UNIFORM,  /* every element is `seed` */
} data_kind;

typedef struct {
    data_kind kind;
    int64_t seed;
} data_source;

/* The type has no symbols. The blob lives as long as `ir`. */
tg_blob *make_data(tg_ir *ir, const tg_type *type, data_source source);

#endif
