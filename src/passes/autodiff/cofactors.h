/* What the gradient of a scatter that multiplies needs. */
#ifndef TG_PASSES_AUTODIFF_COFACTORS_H
#define TG_PASSES_AUTODIFF_COFACTORS_H

#include "ir/graph.h"

/* For each update, the product of the others that go to the same element. `indices` stand for those
 * of the scatter, and do not count from the end. */
const tg_node *tg_scatter_cofactors(tg_ir *ir, const tg_node *scatter,
                                    const tg_node *const *indices);

#endif
