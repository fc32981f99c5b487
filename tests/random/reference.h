/* What a run must give. An element is right if it has the interpreter's bits, or if rounding as
 * rounding.h does can move it half as far. So an exact result gets no tolerance, and an
 * ill-conditioned one gets what it needs. */
#ifndef TG_TESTS_RANDOM_REFERENCE_H
#define TG_TESTS_RANDOM_REFERENCE_H

#include "ir/module.h"

typedef struct {
    tg_ir *ir;
    tg_module lowered;
    tg_blob *const *inputs;
    const int64_t *symbols;
    tg_error error; /* of the interpreter, which then gives no outputs */
    tg_blob **outputs;
} reference;

reference reference_of(tg_ir *ir, const tg_module *module, tg_blob *const *inputs,
                       const int64_t *symbols);

/* Fails with TG_ERR_INTERNAL, naming an element that is wrong. */
void check_outputs(const reference *right, void *const *outputs);

#endif
