/* Checking that a graph is well formed, and holds only what a stage of compilation allows. */
#ifndef TG_IR_VERIFY_H
#define TG_IR_VERIFY_H

#include "ir/graph.h"

typedef enum {
    TG_FORM_ANY,
    TG_FORM_PRIMITIVES, /* no module op or kernel */
    TG_FORM_KERNELS,    /* parameters, constants, kernels of primitives, opaque ops and results */
} tg_form;

/* Fails with TG_ERR_INTERNAL, naming the first fault. */
void tg_verify(tg_ir *ir, const tg_region *region, tg_form form);

#endif
