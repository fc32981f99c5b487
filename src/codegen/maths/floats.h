/* Words that let one algorithm serve f32 and f64: each takes its precision from its operand. */
#ifndef TG_CODEGEN_MATHS_FLOATS_H
#define TG_CODEGEN_MATHS_FLOATS_H

#include "codegen/values.h"

#include <math.h>

/* A polynomial's coefficients, lowest first, or the pieces that sum to a constant. */
typedef struct {
    int count;
    double at[24];
} tg_numbers;

static inline bool is_f64(tg_value x)
{
    return tg_llvm_width(x) == 64;
}

static inline int fraction_bits(tg_value x)
{
    return is_f64(x) ? 52 : 23;
}

static inline int exponent_bias(tg_value x)
{
    return is_f64(x) ? 1023 : 127;
}

static inline uint64_t fraction_mask(tg_value x)
{
    return (UINT64_C(1) << fraction_bits(x)) - 1;
}

static inline tg_value power_of_two(tg_value like, int exponent)
{
    return real(like, ldexp(1, exponent));
}

static inline tg_value smallest_normal(tg_value like)
{
    return power_of_two(like, 1 - exponent_bias(like));
}

static inline tg_value is_below(tg_emitter *e, tg_value x, double bound)
{
    return compare(e, x, LLVMRealOLT, real(x, bound));
}

static inline tg_value equals(tg_emitter *e, tg_value x, double number)
{
    return compare(e, x, LLVMRealOEQ, real(x, number));
}

static inline tg_value plus(tg_emitter *e, tg_value x, double number)
{
    return add(e, x, real(x, number));
}

static inline tg_value times(tg_emitter *e, tg_value x, double number)
{
    return mul(e, x, real(x, number));
}

static inline tg_value xor_bits(tg_emitter *e, tg_value x, tg_value y)
{
    return from_bits(e, binary(e, LLVMXor, bits_of(e, x), bits_of(e, y)));
}

/* x, negated where `by` is negative. Cheaper than copy_sign. */
static inline tg_value flip_sign(tg_emitter *e, tg_value x, tg_value by)
{
    return xor_bits(e, x, from_bits(e, both(e, bits_of(e, by), bits_of(e, real(by, -0.0)))));
}

/* The upper half of the significand, so that products of such halves are exact. */
static inline tg_value upper_half(tg_emitter *e, tg_value x)
{
    return from_bits(e, keep_bits(e, bits_of(e, x), UINT64_MAX << (fraction_bits(x) / 2 + 1)));
}

/* A long chain of Horner's is more than the CPU can overlap with its neighbours, so this first
 * pairs up terms, as Estrin does, at the price of a square each time. */
static inline tg_value evaluate(tg_emitter *e, const tg_numbers *coefficients, tg_value x)
{
    enum { LONGEST_CHAIN = 6 };
    tg_value terms[TG_COUNT_OF(coefficients->at)] = {};
    int count = coefficients->count;
    for (int i = 0; i < count; i++)
        terms[i] = real(x, coefficients->at[i]);
    for (; count > LONGEST_CHAIN; count = (count + 1) / 2, x = mul(e, x, x))
        for (int i = 0; i < count; i += 2)
            terms[i / 2] = i + 1 < count ? mul_add(e, terms[i + 1], x, terms[i]) : terms[i];

    tg_value sum = terms[count - 1];
    for (int i = count - 2; i >= 0; i--)
        sum = mul_add(e, sum, x, terms[i]);
    return sum;
}

/* `table` has a row for each precision. */
static inline tg_value polynomial(tg_emitter *e, const tg_numbers *table, tg_value x)
{
    return evaluate(e, &table[is_f64(x)], x);
}

/* x - n c, where `table` holds the pieces of c. */
static inline tg_value subtract_multiple(tg_emitter *e, tg_value x, tg_value n,
                                         const tg_numbers *table)
{
    const tg_numbers *pieces = &table[is_f64(x)];
    TG_EACH (piece, *pieces)
        x = mul_add(e, n, real(x, -*piece), x);
    return x;
}

/* Adding this to a small number rounds it to an integer, which the low bits of the sum then hold
 * with `offset` added. */
static inline tg_value rounder(tg_value like, int offset)
{
    return real(like, ldexp(1.5, fraction_bits(like)) + offset);
}

#endif
