/* Integer helpers. */
#ifndef TG_SUPPORT_NUMBERS_H
#define TG_SUPPORT_NUMBERS_H

#include <stdint.h>

static inline int64_t tg_lesser(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t tg_greater(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* These three take a positive `b`. */
static inline int64_t tg_floor_div(int64_t a, int64_t b)
{
    return a / b - (a % b < 0);
}

static inline int64_t tg_ceil_div(int64_t a, int64_t b)
{
    return a / b + (a % b > 0);
}

static inline int64_t tg_round_up(int64_t a, int64_t b)
{
    return tg_ceil_div(a, b) * b;
}

static inline int64_t tg_gcd(int64_t a, int64_t b)
{
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a < 0 ? -a : a;
}

#endif
