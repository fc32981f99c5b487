/* Arithmetic at twice the precision, on pairs of floats. */
#ifndef TG_CODEGEN_MATHS_DOUBLE_WORD_H
#define TG_CODEGEN_MATHS_DOUBLE_WORD_H

#include "codegen/maths/floats.h"

/* The number high + low. */
typedef struct {
    tg_value high, low;
} double_word;

/* `larger` must be 0, or have an exponent no less than that of `smaller`. */
static inline double_word exact_sum(tg_emitter *e, tg_value larger, tg_value smaller)
{
    tg_value sum = add(e, larger, smaller);
    return (double_word){sum, sub(e, smaller, sub(e, sum, larger))};
}

static inline double_word exact_product(tg_emitter *e, tg_value x, tg_value y)
{
    tg_value product = mul(e, x, y), error = negate(e, product);
    if (e->has.fma)
        return (double_word){product, mul_add(e, x, y, error)};

    tg_value x_high = upper_half(e, x), x_low = sub(e, x, x_high);
    tg_value y_high = upper_half(e, y), y_low = sub(e, y, y_high);
    error = mul_add(e, x_high, y_low, mul_add(e, x_high, y_high, error));
    return (double_word){product, mul_add(e, x_low, y_low, mul_add(e, x_low, y_high, error))};
}

static inline double_word scale(tg_emitter *e, double_word x, tg_value factor)
{
    double_word product = exact_product(e, x.high, factor);
    return (double_word){product.high, mul_add(e, x.low, factor, product.low)};
}

#endif
