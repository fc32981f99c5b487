/* The nonlinear functions of complex numbers. */
#ifndef TG_PASSES_LOWER_COMPLEX_FUNCTIONS_H
#define TG_PASSES_LOWER_COMPLEX_FUNCTIONS_H

#include "ir/formulas.h"

typedef struct {
    const tg_node *real, *imag;
} tg_parts;

/* op(z) or op(z, w), for an elementwise op. */
tg_parts tg_complex_function(tg_ir *ir, tg_op op, tg_parts z, tg_parts w);

#endif
