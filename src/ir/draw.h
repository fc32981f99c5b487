/* Drawing the tensor graph, in the language of Graphviz. */
#ifndef TG_IR_DRAW_H
#define TG_IR_DRAW_H

#include "ir/module.h"
#include "support/text.h"

/* Appends to `text`. Each kernel is a box around its operations. */
void tg_draw_module(tg_text *text, tg_ir *ir, const tg_module *module);

#endif
