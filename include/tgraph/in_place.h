/* Writing to a tensor.
 *
 * A write gives `x` a new value and returns `x`, or NULL on failure. Its views and its base see the
 * change; results made earlier keep the old value, even if they are not yet computed. Operands are
 * read as they were before the write, so tg_add_(x, tg_transpose(x)) is well defined.
 *
 * The shape and dtype of `x` cannot change (TG_ERR_SHAPE, TG_ERR_DTYPE), and a view that repeats
 * elements cannot be written (TG_ERR_ARG). Borrowed memory is never written.
 *
 * If no tensor still needs the old elements when `x` is realized, the new ones take their memory.
 * A write whose computation gives TG_ERR_RANGE is taken back, with those that build on it. */
#ifndef TGRAPH_IN_PLACE_H
#define TGRAPH_IN_PLACE_H

#include "tgraph/elementwise.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Gives `x` the value of `source`. This makes an in-place form of any call, and carries state
 *  from one step of a loop to the next: tg_assign(x, tg_softplus(x)). */
TG_API tg_tensor *tg_assign(tg_tensor *x, tg_tensor *source);

/* Each of these assigns the result of the call that has its name without the last underscore. */

/** Arithmetic with tensors. */
TG_API tg_tensor *tg_add_(tg_tensor *x, tg_tensor *other);
TG_API tg_tensor *tg_sub_(tg_tensor *x, tg_tensor *other);
TG_API tg_tensor *tg_mul_(tg_tensor *x, tg_tensor *other);
TG_API tg_tensor *tg_div_(tg_tensor *x, tg_tensor *other);
TG_API tg_tensor *tg_pow_(tg_tensor *x, tg_tensor *other);
TG_API tg_tensor *tg_maximum_(tg_tensor *x, tg_tensor *other);
TG_API tg_tensor *tg_minimum_(tg_tensor *x, tg_tensor *other);
TG_API tg_tensor *tg_clamp_(tg_tensor *x, tg_tensor *low, tg_tensor *high);

/** Arithmetic with scalars. */
TG_API tg_tensor *tg_add_scalar_(tg_tensor *x, double scalar);
TG_API tg_tensor *tg_sub_scalar_(tg_tensor *x, double scalar);
TG_API tg_tensor *tg_mul_scalar_(tg_tensor *x, double scalar);
TG_API tg_tensor *tg_div_scalar_(tg_tensor *x, double scalar);
TG_API tg_tensor *tg_pow_scalar_(tg_tensor *x, double scalar);
TG_API tg_tensor *tg_maximum_scalar_(tg_tensor *x, double scalar);
TG_API tg_tensor *tg_minimum_scalar_(tg_tensor *x, double scalar);
TG_API tg_tensor *tg_clamp_scalar_(tg_tensor *x, double low, double high);
TG_API tg_tensor *tg_affine_(tg_tensor *x, double scale, double shift);

/** Functions of `x` alone. */
TG_API tg_tensor *tg_neg_(tg_tensor *x);
TG_API tg_tensor *tg_abs_(tg_tensor *x);
TG_API tg_tensor *tg_sign_(tg_tensor *x);
TG_API tg_tensor *tg_exp_(tg_tensor *x);
TG_API tg_tensor *tg_expm1_(tg_tensor *x);
TG_API tg_tensor *tg_log_(tg_tensor *x);
TG_API tg_tensor *tg_log1p_(tg_tensor *x);
TG_API tg_tensor *tg_sin_(tg_tensor *x);
TG_API tg_tensor *tg_cos_(tg_tensor *x);
TG_API tg_tensor *tg_tanh_(tg_tensor *x);
TG_API tg_tensor *tg_erf_(tg_tensor *x);
TG_API tg_tensor *tg_sqrt_(tg_tensor *x);
TG_API tg_tensor *tg_floor_(tg_tensor *x);
TG_API tg_tensor *tg_ceil_(tg_tensor *x);
TG_API tg_tensor *tg_round_(tg_tensor *x);
TG_API tg_tensor *tg_square_(tg_tensor *x);
TG_API tg_tensor *tg_reciprocal_(tg_tensor *x);
TG_API tg_tensor *tg_rsqrt_(tg_tensor *x);

/** Activations. */
TG_API tg_tensor *tg_relu_(tg_tensor *x);
TG_API tg_tensor *tg_leaky_relu_(tg_tensor *x, double slope);
TG_API tg_tensor *tg_sigmoid_(tg_tensor *x);
TG_API tg_tensor *tg_silu_(tg_tensor *x);
TG_API tg_tensor *tg_gelu_(tg_tensor *x);
TG_API tg_tensor *tg_gelu_tanh_(tg_tensor *x);

/** User functions. */
TG_API tg_tensor *tg_apply_(tg_tensor *x, tg_unary_function *function, void *context);
TG_API tg_tensor *tg_apply_binary_(tg_tensor *x, tg_tensor *other, tg_binary_function *function,
                                   void *context);
TG_API tg_tensor *tg_apply_scalar_(tg_tensor *x, double scalar, tg_binary_function *function,
                                   void *context);

#ifdef __cplusplus
}
#endif

#endif
