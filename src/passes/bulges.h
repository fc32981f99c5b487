/* A bulge is a few buffers that are far larger than what they are made from and than what is made
 * of them, such as the scores and weights of an attention. Within one kernel they take only a
 * task's scratch, so memory grows with the inputs and not with the product of their lengths. */
#ifndef TG_PASSES_BULGES_H
#define TG_PASSES_BULGES_H

#include "ir/walk.h"

/* `operands` has what each buffer of `order` reads from memory, by position. So has the result the
 * bulge that ends in each buffer, if any: that buffer first, and each before those that it reads.
 */
const tg_nodes *tg_find_bulges(tg_ir *ir, const tg_order *order, const tg_nodes *operands,
                               tg_nodes results);

#endif
