/* Derivatives of tensors by other tensors.
 *
 * A derivative is recorded like any other call. So it fuses with what it is computed from, compiles
 * into programs and object files, and can be differentiated again, to any order.
 *
 * Float and complex tensors have derivatives, the latter by PyTorch's convention. Comparisons,
 * indices and integers carry none. An operation without a gradient is an error that names it. */
#ifndef TGRAPH_GRADIENTS_H
#define TGRAPH_GRADIENTS_H

#include "tgraph/graph.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Makes `x` a variable and returns it. What is computed from it afterwards requires a gradient,
 *  and keeps its history even when realized. A write in place gives a variable a new starting
 *  point, and is not differentiated. A view stops sharing writes with its base. A tensor that was
 *  computed from one that requires a gradient stays as it is. History that leads only to values
 *  that were since overwritten may be dropped, and a gradient through it is then TG_ERR_ARG. */
TG_API tg_tensor *tg_require_grad(tg_tensor *x);

/** Whether `x` is a variable or a named input, or was computed from one. */
TG_API TG_NODISCARD bool tg_requires_grad(const tg_tensor *x);

/** The value of `x`, through which no gradient passes. */
TG_API TG_NODISCARD tg_tensor *tg_detach(tg_tensor *x);

/* Gradients that add up in variables */

/** Adds the gradient of `y` to that of each variable that it depends on. `upstream` has the shape
 *  of `y`, or is NULL if that is one real element. TG_ERR_ARG if there is no such variable. */
TG_API tg_status tg_backward(tg_tensor *y, tg_tensor *upstream);

/** What tg_backward has added up in a variable, detached. It starts as zeros. */
TG_API TG_NODISCARD tg_tensor *tg_grad_of(tg_tensor *variable);

/** Makes that sum zeros again. */
TG_API tg_status tg_zero_grad(tg_tensor *variable);

/* Derivatives as results. Each `x` must require a gradient, and is taken at its present value.
 * It is TG_ERR_ARG if no `y` depends on any `x`. Lists are filled with NULL on failure. */

/** The gradient of one real element `y`, in the shape of `x`. */
TG_API TG_NODISCARD tg_tensor *tg_grad(tg_tensor *y, tg_tensor *x);

/** Reverse mode: for each x, the sum over the ys of cotangent * dy/dx. A cotangent has the shape
 *  of its y. For ys of one real element, `cotangents` may be NULL, which stands for ones. */
TG_API tg_status tg_vjp(tg_tensor *const *ys, tg_tensor *const *cotangents, int y_count,
                        tg_tensor *const *xs, int x_count, tg_tensor **results);

/** Forward mode: for each y, the sum over the xs of dy/dx * tangent. A tangent has the shape of
 *  its x. */
TG_API tg_status tg_jvp(tg_tensor *const *xs, tg_tensor *const *tangents, int x_count,
                        tg_tensor *const *ys, int y_count, tg_tensor **results);

/** dy/dx of floats, with the axes of `y`, then those of `x`. All rows are computed together, in
 *  forward mode if `x` has fewer elements than `y`, else in reverse mode. */
TG_API TG_NODISCARD tg_tensor *tg_jacobian(tg_tensor *y, tg_tensor *x);

/** The Jacobian of the Jacobian, with the axes of `y`, then twice those of `x`. */
TG_API TG_NODISCARD tg_tensor *tg_hessian(tg_tensor *y, tg_tensor *x);

#ifdef __cplusplus
}
#endif

#endif
