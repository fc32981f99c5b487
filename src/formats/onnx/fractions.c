#include "formats/onnx/fractions.h"

#include <math.h>

enum {
    LARGEST_DENOMINATOR = 1 << 12,
    LARGEST_CONSTANT_DENOMINATOR = 64,
    LARGEST_NUMERATOR = 1 << 20
};

bool tg_onnx_is_real(const tg_onnx_value *value)
{
    return tg_dtype_of(value->tensor) == TG_F32 || tg_dtype_of(value->tensor) == TG_F64;
}

static bool scale_to_integers(const double *reals, int count, int64_t factor, tg_dim *integers)
{
    for (int i = 0; i < count; i++) {
        double scaled = reals[i] * (double)factor;
        if (scaled != floor(scaled) || fabs(scaled) > LARGEST_NUMERATOR)
            return false;
        integers[i] = (tg_dim)scaled;
    }
    return true;
}

tg_onnx_fractions tg_onnx_fractions_of(tg_onnx_importer *importer, tg_onnx_value *value)
{
    if (value->fractions)
        return *value->fractions;
    if (!tg_onnx_is_real(value))
        return (tg_onnx_fractions){tg_onnx_dims(importer, value), 1};

    int count = (int)tg_element_count(value->tensor);
    const double *reals = tg_onnx_elements(importer, value, TG_F64);
    tg_dim *numerators = TG_NEW(importer->store.arena, tg_dim, count);
    for (int64_t denominator = 1; denominator <= LARGEST_CONSTANT_DENOMINATOR; denominator *= 2)
        if (scale_to_integers(reals, count, denominator, numerators))
            return (tg_onnx_fractions){{numerators, count}, denominator};
    return (tg_onnx_fractions){};
}

void tg_onnx_set_fractions(tg_onnx_importer *importer, tg_onnx_value *value,
                           const tg_dim *numerators, int64_t denominator)
{
    int count = (int)tg_element_count(value->tensor);
    for (int i = 0; i < count; i++)
        if (tg_onnx_is_saturated(numerators[i]))
            return;
    if (denominator > LARGEST_DENOMINATOR)
        return;
    tg_arena *arena = importer->store.arena;
    tg_onnx_list list = {tg_arena_copy(arena, numerators, (size_t)count * sizeof *numerators),
                         count};
    value->fractions =
        tg_arena_copy(arena, &(tg_onnx_fractions){list, denominator}, sizeof *value->fractions);
}
