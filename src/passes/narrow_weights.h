/* Weights of 8 or 16 bits stay that narrow in memory, and kernels decode them as they load them.
 * Folding or storing the decoded values would multiply the bytes that a run reads. */
#ifndef TG_PASSES_NARROW_WEIGHTS_H
#define TG_PASSES_NARROW_WEIGHTS_H

#include "ir/graph.h"

/* Whether `node` is the last step so far in decoding a large narrow constant, or a view of one: a
 * cast, or a difference from or product with something that repeats, such as a scale by channel. */
bool tg_widens_weights(const tg_node *node);

/* The narrow elements that `node`, a view of decoded weights, stands for, in its shape. Any other
 * node gives itself. */
const tg_node *tg_before_decoding(tg_ir *ir, const tg_node *node);

/* `node` again, but decoded from `narrow`, which equals tg_before_decoding(node). */
const tg_node *tg_decoded_from(tg_ir *ir, const tg_node *node, const tg_node *narrow);

#endif
