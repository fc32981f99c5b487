#include "ir/element.h"

#include <math.h>
#include <string.h>

static float widen_bf16(uint16_t upper_half)
{
    uint32_t bits = (uint32_t)upper_half << 16;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Rounds in double precision, since a detour through float would round twice. */
static uint16_t narrow_to_bf16(double value)
{
    enum { PRECISION = 8, LEAST_EXPONENT = -133 };
    if (isfinite(value) && value != 0) {
        int last_place = (int)fmax(ilogb(value) + 1 - PRECISION, LEAST_EXPONENT);
        value = ldexp(nearbyint(ldexp(value, -last_place)), last_place);
    }
    float narrow = (float)value;
    uint32_t bits;
    memcpy(&bits, &narrow, sizeof bits);
    return (uint16_t)(bits >> 16);
}

#define EACH_INTEGER(X)                      \
    X(TG_I8, int8_t, INT8_MIN, INT8_MAX)     \
    X(TG_I16, int16_t, INT16_MIN, INT16_MAX) \
    X(TG_I32, int32_t, INT32_MIN, INT32_MAX) \
    X(TG_I64, int64_t, INT64_MIN, INT64_MAX) \
    X(TG_U8, uint8_t, 0, UINT8_MAX)          \
    X(TG_U16, uint16_t, 0, UINT16_MAX)       \
    X(TG_U32, uint32_t, 0, UINT32_MAX)       \
    X(TG_U64, uint64_t, 0, UINT64_MAX)

double tg_element_get(tg_dtype dtype, const void *elements, int64_t position)
{
    const void *at = (const char *)elements + position * (int64_t)tg_dtype_size(dtype);
    switch (dtype) {
#define GET(id, type, min, max) \
    case id:                    \
        return (double)*(const type *)at;
        EACH_INTEGER(GET)
#undef GET
    case TG_BOOL:
        return *(const uint8_t *)at != 0;
    case TG_F16:
        return (double)*(const _Float16 *)at;
    case TG_BF16:
        return widen_bf16(*(const uint16_t *)at);
    case TG_F32:
    case TG_C64:
        return *(const float *)at;
    default:
        return *(const double *)at;
    }
}

void tg_element_set(tg_dtype dtype, void *elements, int64_t position, double value)
{
    void *at = (char *)elements + position * (int64_t)tg_dtype_size(dtype);
    memset(at, 0, tg_dtype_size(dtype));
    switch (dtype) {
#define SET(id, type, min, max)                                   \
    case id:                                                      \
        if (!isnan(value))                                        \
            *(type *)at = value <= (double)(min)   ? (min)        \
                          : value >= (double)(max) ? (max)        \
                                                   : (type)value; \
        break;
        EACH_INTEGER(SET)
#undef SET
    case TG_BOOL:
        *(uint8_t *)at = value != 0;
        break;
    case TG_F16:
        *(_Float16 *)at = (_Float16)value;
        break;
    case TG_BF16:
        *(uint16_t *)at = narrow_to_bf16(value);
        break;
    case TG_F32:
    case TG_C64:
        *(float *)at = (float)value;
        break;
    default:
        *(double *)at = value;
    }
}
