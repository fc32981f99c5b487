/* Single elements of any dtype, as doubles. */
#ifndef TG_IR_ELEMENT_H
#define TG_IR_ELEMENT_H

#include "ir/type.h"

/* Rounds 64-bit integers past 2^53, and gives the real part of a complex number. */
double tg_element_get(tg_dtype dtype, const void *elements, int64_t position);

/* Converts as `cast` does: floats round once, to nearest; integers saturate, and NaN gives 0. */
void tg_element_set(tg_dtype dtype, void *elements, int64_t position, double value);

#endif
