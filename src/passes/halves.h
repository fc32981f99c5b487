/* What passes share about half precision. */
#ifndef TG_PASSES_HALVES_H
#define TG_PASSES_HALVES_H

#include "ir/graph.h"

/* The same op with f32 in place of each f16 or bf16 operand. */
const tg_node *tg_on_widened_operands(tg_ir *ir, const tg_node *node);

/* Whether this is a cast to f32 of a large half constant, or of a view of one. Such a cast is
 * neither folded nor stored, since either would double the bytes that a run reads. */
bool tg_widens_weights(const tg_node *node);

#endif
