#include "ir/interpret/batch.h"

#include "ir/element.h"

#include <string.h>

static uint16_t bf16_bits(double value)
{
    uint16_t bits;
    tg_element_set(TG_BF16, &bits, 0, value);
    return bits;
}

/* Each dtype: its C type, its member of tg_batch, and how an element x widens and narrows. */
/* clang-format off */
#define EACH_DTYPE(X)                                                                 \
    X(TG_F32,  float,          real,    x,                              x)            \
    X(TG_F64,  double,         real,    x,                              x)            \
    X(TG_F16,  _Float16,       real,    x,                              x)            \
    X(TG_BF16, uint16_t,       real,    tg_element_get(TG_BF16, &x, 0), bf16_bits(x)) \
    X(TG_BOOL, uint8_t,        bits,    x != 0,                         x != 0)       \
    X(TG_I8,   int8_t,         integer, (int64_t)x,                     x)            \
    X(TG_I16,  int16_t,        integer, x,                              x)            \
    X(TG_I32,  int32_t,        integer, x,                              x)            \
    X(TG_I64,  int64_t,        integer, x,                              x)            \
    X(TG_U8,   uint8_t,        bits,    x,                              x)            \
    X(TG_U16,  uint16_t,       bits,    x,                              x)            \
    X(TG_U32,  uint32_t,       bits,    x,                              x)            \
    X(TG_U64,  uint64_t,       bits,    x,                              x)            \
    X(TG_C64,  float complex,  both,    x,                              x)            \
    X(TG_C128, double complex, both,    x,                              x)
/* clang-format on */

#define LOAD(dtype, type, member, widened, narrowed) \
    case dtype:                                      \
        for (int i = 0; i < count; i++) {            \
            type x;                                  \
            memcpy(&x, from + i * step, sizeof x);   \
            batch->member[i] = (widened);            \
        }                                            \
        break;

#define STORE(dtype, type, member, widened, narrowed)        \
    case dtype:                                              \
        for (int i = 0; i < count; i++) {                    \
            typeof(batch->member[0]) x = batch->member[i];   \
            type element = (type)(narrowed);                 \
            memcpy(to + i * step, &element, sizeof element); \
        }                                                    \
        break;

void tg_batch_load(tg_batch *batch, int count, tg_dtype dtype, const char *from, int64_t step)
{
    switch (dtype) {
        EACH_DTYPE(LOAD)
    default:
        unreachable();
    }
}

void tg_batch_store(const tg_batch *batch, int count, tg_dtype dtype, char *to, int64_t step)
{
    switch (dtype) {
        EACH_DTYPE(STORE)
    default:
        unreachable();
    }
}

static void set_integer(tg_batch *out, int i, tg_dtype to, double value)
{
    tg_batch wide;
    uint64_t element;
    tg_element_set(to, &element, 0, value);
    tg_batch_load(&wide, 1, to, (const char *)&element, 0);
    out->bits[i] = wide.bits[0];
}

/* Going to float by way of double would round twice. */
static double integer_as_real(const tg_batch *in, int i, bool is_signed, tg_dtype to)
{
    if (to != TG_F32 && to != TG_C64)
        return is_signed ? (double)in->integer[i] : (double)in->bits[i];
    return is_signed ? (float)in->integer[i] : (float)in->bits[i];
}

void tg_batch_cast(tg_batch *out, const tg_batch *in, int count, tg_dtype from, tg_dtype to)
{
    bool from_float = tg_dtype_is(from, TG_FLOAT), from_complex = tg_dtype_is(from, TG_COMPLEX);
    bool to_float = tg_dtype_is(to, TG_FLOAT), to_complex = tg_dtype_is(to, TG_COMPLEX);
    bool from_signed = tg_dtype_is(from, TG_SIGNED);
    if (tg_dtype_is(from, TG_BITS) && tg_dtype_is(to, TG_BITS)) {
        memcpy(out->bits, in->bits, (size_t)count * sizeof *in->bits);
        return;
    }

    for (int i = 0; i < count; i++) {
        double complex x = from_complex ? in->both[i]
                           : from_float ? in->real[i]
                                        : integer_as_real(in, i, from_signed, to);
        if (to_float)
            out->real[i] = creal(x);
        else if (to_complex)
            out->both[i] = x;
        else if (to == TG_BOOL)
            out->bits[i] = x != 0;
        else
            set_integer(out, i, to, creal(x));
    }
}
