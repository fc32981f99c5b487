/* Reading the text form of the tensor graph, which docs/ir.md describes. */
#ifndef TG_IR_PARSE_H
#define TG_IR_PARSE_H

#include "ir/module.h"

/* `text` need not end with a NUL. A message starts with "source_name:line:column: ". */
tg_module tg_parse_module(tg_ir *ir, const char *source_name, const char *text, size_t size);

#endif
