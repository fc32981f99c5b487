/* Floats that are computed from symbolic lengths, such as floor(height * 1.5), as exact fractions.
 * Lengths are taken to be small enough that a float holds them exactly. */
#ifndef TG_FORMATS_ONNX_FRACTIONS_H
#define TG_FORMATS_ONNX_FRACTIONS_H

#include "formats/onnx/importer.h"

typedef struct tg_onnx_fractions {
    tg_onnx_list numerators;
    int64_t denominator;
} tg_onnx_fractions;

/* Whether it is f32 or f64. Halves would round ordinary lengths. */
bool tg_onnx_is_real(const tg_onnx_value *value);

/* The elements of a small value that is tracked or has no obstacle. The denominator is 0 for a
 * float such as 0.7, with so many digits that products with it round. */
tg_onnx_fractions tg_onnx_fractions_of(tg_onnx_importer *importer, tg_onnx_value *value);

/* Tracks the elements of a float, unless the denominator is too large. Its tensor stays. */
void tg_onnx_set_fractions(tg_onnx_importer *importer, tg_onnx_value *value,
                           const tg_dim *numerators, int64_t denominator);

#endif
