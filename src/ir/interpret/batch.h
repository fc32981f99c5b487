/* Runs of elements, widened so that each op is written once for a family of dtypes. */
#ifndef TG_IR_INTERPRET_BATCH_H
#define TG_IR_INTERPRET_BATCH_H

#include "ir/type.h"

#include <complex.h>

enum { TG_BATCH_LENGTH = 256 };

/* Bools and integers extend to 64 bits by their own signedness. */
typedef union {
    double real[TG_BATCH_LENGTH];
    double complex both[TG_BATCH_LENGTH];
    int64_t integer[TG_BATCH_LENGTH];
    uint64_t bits[TG_BATCH_LENGTH];
} tg_batch;

/* The elements lie `step` bytes apart, with any alignment. Storing rounds floats to nearest, and
 * keeps the low bits of integers. */
void tg_batch_load(tg_batch *batch, int count, tg_dtype dtype, const char *from, int64_t step);
void tg_batch_store(const tg_batch *batch, int count, tg_dtype dtype, char *to, int64_t step);

/* Converts elements of dtype `from`, so that storing them as `to` completes a cast. */
void tg_batch_cast(tg_batch *out, const tg_batch *in, int count, tg_dtype from, tg_dtype to);

#endif
