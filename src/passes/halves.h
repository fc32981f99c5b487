/* What passes share about half precision. */
#ifndef TG_PASSES_HALVES_H
#define TG_PASSES_HALVES_H

#include "ir/graph.h"

/* The same op with f32 in place of each f16 or bf16 operand. */
const tg_node *tg_on_widened_operands(tg_ir *ir, const tg_node *node);

#endif
