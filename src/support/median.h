/* The middle of some measurements. */
#ifndef TG_SUPPORT_MEDIAN_H
#define TG_SUPPORT_MEDIAN_H

#include <stddef.h>

/* Sorts the values, of which there is at least one. */
double tg_median(double *values, size_t count);

#endif
