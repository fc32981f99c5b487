/* The tensor graph as input for Graphviz. */
#ifndef TG_API_DUMP_DRAW_H
#define TG_API_DUMP_DRAW_H

#include "ir/module.h"
#include "support/text.h"

/* Appends to `text`. `kernel_names` may have a name for each kernel's node. */
void tg_draw_module(tg_text *text, tg_ir *ir, const tg_module *module, const tg_map *kernel_names);

#endif
