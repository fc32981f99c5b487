/* Making operands fit each other, for builders: broadcasting and promotion. */
#ifndef TG_API_CONFORM_H
#define TG_API_CONFORM_H

#include "api/record.h"

/* Whether two lengths are equal for some values of the symbols, as far as can be told. */
bool tg_may_be_equal(tg_ir *ir, tg_dim a, tg_dim b);

/* Of two lengths that must be equal, the spelling to go on with. */
tg_dim tg_plainer_length(const tg_ir *ir, tg_dim a, tg_dim b);

/* `x` with its lengths spelled as `shape`, or as `length` on one axis. Each run checks them. */
const tg_node *tg_refined(tg_ir *ir, const tg_node *x, const tg_shape *shape);
const tg_node *tg_refined_axis(tg_ir *ir, const tg_node *x, int axis, tg_dim length);

/* The shape that both broadcast to. */
tg_shape tg_common_shape(tg_ir *ir, const tg_shape *a, const tg_shape *b);

/* `x` broadcast to `shape`: with its axes landing on `axes`, or aligned at the right. */
const tg_node *tg_stretched_along(tg_ir *ir, const tg_node *x, const tg_shape *shape,
                                  const tg_axes *axes);
const tg_node *tg_stretched(tg_ir *ir, const tg_node *x, const tg_shape *shape);

/* These replace each of `count` nodes, skipping NULL, and heed the strict mode of the call's graph.
 */
void tg_promote_all(tg_ir *ir, const tg_node **nodes, int count, const tg_call *call);
void tg_stretch_all(tg_ir *ir, const tg_node **nodes, int count, const tg_call *call);

/* Whether broadcasting adds or stretches an axis, rather than only respelling lengths. */
bool tg_would_stretch(const tg_shape *from, const tg_shape *to);

/* NumPy's "safe" casts. */
bool tg_converts_safely(tg_dtype from, tg_dtype to);

/* Fails with TG_ERR_SHAPE in a strict graph, saying that `what` is implicit. */
void tg_refuse_if_strict(const tg_call *call, const char *what);

#endif
