/* Chooses the order in which an einsum multiplies its operands. */
#ifndef TG_API_EINSUM_ORDER_H
#define TG_API_EINSUM_ORDER_H

#include "support/arena.h"

typedef unsigned __int128 tg_labels; /* a set, with one bit a label */

/* Operand `first` becomes its product with operand `second`, summed down to the labels `kept`. */
typedef struct {
    int first, second;
    tg_labels kept;
} tg_product_step;

typedef struct {
    const tg_labels *operands;
    int count;
    tg_labels result;
    const double *lengths; /* by label */
} tg_network;

/* One step fewer than there are operands, leaving the result in operand 0. For a few operands the
 * order has the fewest multiplications; for more it is greedy. */
tg_product_step *tg_order_products(tg_arena *arena, const tg_network *network);

#endif
