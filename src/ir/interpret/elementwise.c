/* The meaning of each elementwise op. */
#include "ir/interpret/batch.h"
#include "ir/interpret/compute.h"
#include "support/numbers.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

/* A case that sets `out->member` from each a of `lhs` and b of `rhs`. */
#define RULE(op, member, formula)                                 \
    case TG_OP_##op:                                              \
        for (int i = 0; i < count; i++) {                         \
            typeof(*lhs) a = lhs[i], b [[maybe_unused]] = rhs[i]; \
            out->member[i] = (formula);                           \
        }                                                         \
        break

static void apply_to_reals(tg_op op, tg_batch *out, const double *lhs, const double *rhs, int count)
{
    switch (op) {
        RULE(ADD, real, a + b);
        RULE(SUB, real, a - b);
        RULE(MUL, real, (a * b));
        RULE(DIV, real, a / b);
        RULE(REM, real, fmod(a, b));
        RULE(POW, real, pow(a, b));
        RULE(MAXIMUM, real, a > b || isnan(a) ? a : b);
        RULE(MINIMUM, real, a < b || isnan(a) ? a : b);
        RULE(EQ, bits, a == b);
        RULE(NE, bits, a != b);
        RULE(LT, bits, a < b);
        RULE(LE, bits, a <= b);
        RULE(NEG, real, -a);
        RULE(ABS, real, fabs(a));
        RULE(COMPLEX, both, __builtin_complex(a, b));
#define TG_FUNCTION(id, name, inputs, traits, dtypes, value, gradient) RULE(id, real, value);
#include "ir/ops.def"
    default:
        assert(!"an elementwise op on floats has no meaning");
    }
}

/* Near 0, the plain forms of these two lose the real part to cancellation. */
static double complex complex_expm1(double complex z)
{
    double x = creal(z), y = cimag(z);
    if (fabs(x) < 1)
        return __builtin_complex(expm1(x) * cos(y) - 2 * pow(sin(y / 2), 2), exp(x) * sin(y));
    return cexp(z) - 1;
}

static double complex complex_log1p(double complex z)
{
    double x = creal(z), y = cimag(z);
    if (cabs(z) < 0.5)
        return __builtin_complex(log1p(x * (2 + x) + y * y) / 2, atan2(y, 1 + x));
    return clog(1 + z);
}

static void apply_to_complex(tg_op op, tg_batch *out, const double complex *lhs,
                             const double complex *rhs, int count)
{
    switch (op) {
        RULE(ADD, both, a + b);
        RULE(SUB, both, a - b);
        RULE(MUL, both, (a * b));
        RULE(DIV, both, a / b);
        RULE(POW, both, b == 0 ? 1 : cpow(a, b));
        RULE(EQ, bits, a == b);
        RULE(NE, bits, a != b);
        RULE(NEG, both, -a);
        RULE(REAL, real, creal(a));
        RULE(IMAG, real, cimag(a));
        RULE(SQRT, both, csqrt(a));
        RULE(EXP, both, cexp(a));
        RULE(EXPM1, both, complex_expm1(a));
        RULE(LOG, both, clog(a));
        RULE(LOG1P, both, complex_log1p(a));
        RULE(SIN, both, csin(a));
        RULE(COS, both, ccos(a));
        RULE(TANH, both, ctanh(a));
    default:
        assert(!"an elementwise op on complex numbers has no meaning");
    }
}

static bool is_less(uint64_t a, uint64_t b, bool is_signed)
{
    return is_signed ? (int64_t)a < (int64_t)b : a < b;
}

static uint64_t quotient(tg_op op, uint64_t a, uint64_t b, bool is_signed)
{
    if (!b)
        tg_fail(TG_ERR_RANGE, "%s: an integer divisor is 0", tg_op_text(op));
    if (!is_signed)
        return a / b;
    return (int64_t)b == -1 ? -a : (uint64_t)((int64_t)a / (int64_t)b); /* MIN / -1 would trap */
}

static uint64_t power(uint64_t base, uint64_t exponent, bool is_signed)
{
    if (is_less(exponent, 0, is_signed))
        tg_fail(TG_ERR_RANGE, "pow: the integer exponent %" PRId64 " is negative",
                (int64_t)exponent);
    uint64_t product = 1;
    for (; exponent; exponent >>= 1, base *= base)
        if (exponent & 1)
            product *= base;
    return product;
}

static uint64_t shifted_right(uint64_t a, uint64_t count, bool is_signed)
{
    uint64_t fill = is_less(a, 0, is_signed) ? UINT64_MAX : 0;
    return count < 64 ? ((a ^ fill) >> count) ^ fill : fill;
}

/* Unsigned arithmetic wraps, and its low bits are right for every width and for signed types. */
static void apply_to_integers(tg_op op, tg_batch *out, const uint64_t *lhs, const uint64_t *rhs,
                              int count, tg_dtype dtype)
{
    bool is_signed = tg_dtype_is(dtype, TG_SIGNED);
    switch (op) {
        RULE(ADD, bits, a + b);
        RULE(SUB, bits, a - b);
        RULE(MUL, bits, (a * b));
        RULE(DIV, bits, quotient(op, a, b, is_signed));
        RULE(REM, bits, a - b * quotient(op, a, b, is_signed));
        RULE(POW, bits, power(a, b, is_signed));
        RULE(MAXIMUM, bits, is_less(a, b, is_signed) ? b : a);
        RULE(MINIMUM, bits, is_less(a, b, is_signed) ? a : b);
        RULE(AND, bits, (a & b));
        RULE(OR, bits, a | b);
        RULE(XOR, bits, a ^ b);
        RULE(SHL, bits, b < 64 ? a << b : 0);
        RULE(SHR, bits, shifted_right(a, b, is_signed));
        RULE(EQ, bits, a == b);
        RULE(NE, bits, a != b);
        RULE(LT, bits, is_less(a, b, is_signed));
        RULE(LE, bits, !is_less(b, a, is_signed));
        RULE(NOT, bits, dtype == TG_BOOL ? !a : ~a);
        RULE(NEG, bits, -a);
        RULE(ABS, bits, is_less(a, 0, is_signed) ? -a : a);
    default:
        assert(!"an elementwise op on integers has no meaning");
    }
}

static void select_from(tg_batch *out, const tg_batch *in, int count, tg_dtype dtype)
{
    bool is_complex = tg_dtype_is(dtype, TG_COMPLEX);
    for (int i = 0; i < count; i++) {
        const tg_batch *chosen = in[0].bits[i] ? &in[1] : &in[2];
        if (is_complex)
            out->both[i] = chosen->both[i];
        else
            out->bits[i] = chosen->bits[i];
    }
}

static void apply(tg_op op, tg_batch *out, tg_dtype out_dtype, const tg_batch *in, int in_count,
                  tg_dtype dtype, int count)
{
    const tg_batch *last = &in[in_count - 1];
    if (op == TG_OP_SELECT || op == TG_OP_FALLBACK)
        select_from(out, in, count, out_dtype);
    else if (op == TG_OP_CAST)
        tg_batch_cast(out, in, count, dtype, out_dtype);
    else if (tg_dtype_is(dtype, TG_FLOAT))
        apply_to_reals(op, out, in->real, last->real, count);
    else if (tg_dtype_is(dtype, TG_COMPLEX))
        apply_to_complex(op, out, in->both, last->both, count);
    else
        apply_to_integers(op, out, in->bits, last->bits, count, dtype);
}

void tg_compute_elementwise(tg_op op, const tg_array *out, const tg_array *in, int in_count)
{
    assert(in_count > 0 && in_count < TG_MAX_ROW_ARRAYS);
    tg_array arrays[TG_MAX_ROW_ARRAYS];
    for (int i = 0; i < in_count; i++)
        arrays[i] = in[i];
    arrays[in_count] = *out;

    tg_batch operands[TG_MAX_ROW_ARRAYS - 1], results;
    for (tg_rows rows = tg_rows_of(arrays, in_count + 1); !rows.done; tg_rows_next(&rows)) {
        for (int64_t start = 0; start < rows.length; start += TG_BATCH_LENGTH) {
            int count = (int)tg_lesser(TG_BATCH_LENGTH, rows.length - start);
            for (int i = 0; i < in_count; i++)
                tg_batch_load(&operands[i], count, in[i].dtype, rows.at[i] + start * rows.step[i],
                              rows.step[i]);
            apply(op, &results, out->dtype, operands, in_count, in->dtype, count);
            tg_batch_store(&results, count, out->dtype,
                           rows.at[in_count] + start * rows.step[in_count], rows.step[in_count]);
        }
    }
}

tg_array tg_array_cast(tg_arena *arena, const tg_array *x, tg_dtype to)
{
    tg_array out = tg_array_new(arena, to, &x->shape);
    tg_compute_elementwise(TG_OP_CAST, &out, x, 1);
    return out;
}
