/* Writing the text form of the tensor graph, which docs/ir.md describes. */
#ifndef TG_IR_PRINT_H
#define TG_IR_PRINT_H

#include "ir/module.h"
#include "support/text.h"

typedef struct {
    bool elide_constants; /* leave out the data of large ones; such text does not parse */
} tg_print_options;

/* Appends to `text`. Only reads `ir`, so threads may share it. */
void tg_print_module(tg_text *text, const tg_ir *ir, const tg_module *module,
                     tg_print_options options);

#endif
