/* Operations on each element.
 *
 * Operands broadcast: their shapes align at the right, and each pair of lengths is equal or holds a
 * 1, else TG_ERR_SHAPE. A symbolic length never stretches; each run checks that it is equal.
 *
 * Dtypes promote along bool < integer < float < complex. Within a family the result is the smallest
 * dtype that holds both, or TG_ERR_DTYPE if there is none. A scalar takes the dtype of its tensor,
 * by the rule of tg_scalar.
 *
 * "Real" means integer or float. Integers wrap, and floats follow IEEE 754. */
#ifndef TGRAPH_ELEMENTWISE_H
#define TGRAPH_ELEMENTWISE_H

#include "tgraph/graph.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Conversion */

/** Any dtype to any other. A float loses its fraction and saturates, with NaN giving 0; a narrower
 *  integer keeps the low bits; a bool is true unless the value is zero. */
TG_API TG_NODISCARD tg_tensor *tg_cast(tg_tensor *x, tg_dtype to);

/** A cast that NumPy calls safe, such as i16 to f32 or i64 to f64. Others are TG_ERR_DTYPE. */
TG_API TG_NODISCARD tg_tensor *tg_convert(tg_tensor *x, tg_dtype to);

/** The same bits as another real dtype of the same size. */
TG_API TG_NODISCARD tg_tensor *tg_bitcast(tg_tensor *x, tg_dtype to);

/* Arithmetic, on any dtype but bool */

/** a + b, a - b, a * b and -x. */
TG_API TG_NODISCARD tg_tensor *tg_add(tg_tensor *a, tg_tensor *b);
TG_API TG_NODISCARD tg_tensor *tg_sub(tg_tensor *a, tg_tensor *b);
TG_API TG_NODISCARD tg_tensor *tg_mul(tg_tensor *a, tg_tensor *b);
TG_API TG_NODISCARD tg_tensor *tg_neg(tg_tensor *x);

/** Integer quotients round toward zero, and a divisor of 0 is TG_ERR_RANGE when it is computed. */
TG_API TG_NODISCARD tg_tensor *tg_div(tg_tensor *a, tg_tensor *b);

/** On integers, a negative exponent is TG_ERR_RANGE, or TG_ERR_ARG as a scalar. 0^0 is 1. */
TG_API TG_NODISCARD tg_tensor *tg_pow(tg_tensor *a, tg_tensor *b);

/** Of a complex number, its modulus as f32 or f64, with no overflow on the way. */
TG_API TG_NODISCARD tg_tensor *tg_abs(tg_tensor *x);

/** -1, 0 or 1, and NaN stays NaN. Of a complex number, x / |x|, or 0 at 0. */
TG_API TG_NODISCARD tg_tensor *tg_sign(tg_tensor *x);

/* Complex numbers. A real operand has the imaginary part 0. */

/** From parts of f32 or f64. */
TG_API TG_NODISCARD tg_tensor *tg_complex(tg_tensor *real, tg_tensor *imag);

/** The real part, the imaginary part and the conjugate. */
TG_API TG_NODISCARD tg_tensor *tg_real(tg_tensor *z);
TG_API TG_NODISCARD tg_tensor *tg_imag(tg_tensor *z);
TG_API TG_NODISCARD tg_tensor *tg_conj(tg_tensor *z);

/** atan2(imag(z), real(z)), in [-pi, pi]. Not on integers. */
TG_API TG_NODISCARD tg_tensor *tg_angle(tg_tensor *z);

/* Arithmetic on reals */

/** The remainder with the sign of `b`, as in Python, and with that of `a`, as in C. */
TG_API TG_NODISCARD tg_tensor *tg_remainder(tg_tensor *a, tg_tensor *b);
TG_API TG_NODISCARD tg_tensor *tg_fmod(tg_tensor *a, tg_tensor *b);

/** NaN in either operand gives NaN. */
TG_API TG_NODISCARD tg_tensor *tg_maximum(tg_tensor *a, tg_tensor *b);
TG_API TG_NODISCARD tg_tensor *tg_minimum(tg_tensor *a, tg_tensor *b);

/** minimum(maximum(x, low), high). Either bound may be NULL. */
TG_API TG_NODISCARD tg_tensor *tg_clamp(tg_tensor *x, tg_tensor *low, tg_tensor *high);

/** x * scale + shift. */
TG_API TG_NODISCARD tg_tensor *tg_affine(tg_tensor *x, double scale, double shift);

/* Arithmetic with a scalar on the right */

/** Each is the call that has its name without "_scalar". */
TG_API TG_NODISCARD tg_tensor *tg_add_scalar(tg_tensor *x, double scalar);
TG_API TG_NODISCARD tg_tensor *tg_sub_scalar(tg_tensor *x, double scalar);
TG_API TG_NODISCARD tg_tensor *tg_mul_scalar(tg_tensor *x, double scalar);
TG_API TG_NODISCARD tg_tensor *tg_div_scalar(tg_tensor *x, double scalar);
TG_API TG_NODISCARD tg_tensor *tg_pow_scalar(tg_tensor *x, double scalar);
TG_API TG_NODISCARD tg_tensor *tg_maximum_scalar(tg_tensor *x, double scalar);
TG_API TG_NODISCARD tg_tensor *tg_minimum_scalar(tg_tensor *x, double scalar);

/** -INFINITY for `low` and INFINITY for `high` are no bound, on integers too. */
TG_API TG_NODISCARD tg_tensor *tg_clamp_scalar(tg_tensor *x, double low, double high);

/* Arithmetic with a scalar on the left */

/** scalar - x and scalar / x. */
TG_API TG_NODISCARD tg_tensor *tg_scalar_sub(double scalar, tg_tensor *x);
TG_API TG_NODISCARD tg_tensor *tg_scalar_div(double scalar, tg_tensor *x);

/* Functions of floats. Outside their domain they give NaN, not an error. Those from tg_exp to
 * tg_tanh, tg_sqrt and tg_rsqrt take complex numbers too, and give the principal value. */

/** C's functions of these names. */
TG_API TG_NODISCARD tg_tensor *tg_exp(tg_tensor *x);
TG_API TG_NODISCARD tg_tensor *tg_expm1(tg_tensor *x);
TG_API TG_NODISCARD tg_tensor *tg_log(tg_tensor *x);
TG_API TG_NODISCARD tg_tensor *tg_log1p(tg_tensor *x);
TG_API TG_NODISCARD tg_tensor *tg_sin(tg_tensor *x);
TG_API TG_NODISCARD tg_tensor *tg_cos(tg_tensor *x);
TG_API TG_NODISCARD tg_tensor *tg_tanh(tg_tensor *x);
TG_API TG_NODISCARD tg_tensor *tg_erf(tg_tensor *x);
TG_API TG_NODISCARD tg_tensor *tg_sqrt(tg_tensor *x);
TG_API TG_NODISCARD tg_tensor *tg_floor(tg_tensor *x);
TG_API TG_NODISCARD tg_tensor *tg_ceil(tg_tensor *x);

/** The angle of the point (x, y), and its distance from 0, as C's functions give them. */
TG_API TG_NODISCARD tg_tensor *tg_atan2(tg_tensor *y, tg_tensor *x);
TG_API TG_NODISCARD tg_tensor *tg_hypot(tg_tensor *x, tg_tensor *y);

/** Ties go to even. */
TG_API TG_NODISCARD tg_tensor *tg_round(tg_tensor *x);

/** x * x, 1 / x and 1 / sqrt(x). */
TG_API TG_NODISCARD tg_tensor *tg_square(tg_tensor *x);
TG_API TG_NODISCARD tg_tensor *tg_reciprocal(tg_tensor *x);
TG_API TG_NODISCARD tg_tensor *tg_rsqrt(tg_tensor *x);

/* Comparisons. They give bool. With a NaN only "ne" is true. */

/** a == b, a != b, a < b, a <= b, a > b and a >= b. Complex numbers have only the first two. */
TG_API TG_NODISCARD tg_tensor *tg_eq(tg_tensor *a, tg_tensor *b);
TG_API TG_NODISCARD tg_tensor *tg_ne(tg_tensor *a, tg_tensor *b);
TG_API TG_NODISCARD tg_tensor *tg_lt(tg_tensor *a, tg_tensor *b);
TG_API TG_NODISCARD tg_tensor *tg_le(tg_tensor *a, tg_tensor *b);
TG_API TG_NODISCARD tg_tensor *tg_gt(tg_tensor *a, tg_tensor *b);
TG_API TG_NODISCARD tg_tensor *tg_ge(tg_tensor *a, tg_tensor *b);

/** The same with a scalar on the right. */
TG_API TG_NODISCARD tg_tensor *tg_eq_scalar(tg_tensor *x, double scalar);
TG_API TG_NODISCARD tg_tensor *tg_ne_scalar(tg_tensor *x, double scalar);
TG_API TG_NODISCARD tg_tensor *tg_lt_scalar(tg_tensor *x, double scalar);
TG_API TG_NODISCARD tg_tensor *tg_le_scalar(tg_tensor *x, double scalar);
TG_API TG_NODISCARD tg_tensor *tg_gt_scalar(tg_tensor *x, double scalar);
TG_API TG_NODISCARD tg_tensor *tg_ge_scalar(tg_tensor *x, double scalar);

/** `a` where the bool `condition` holds, else `b`. A NaN that is not chosen has no effect. */
TG_API TG_NODISCARD tg_tensor *tg_where(tg_tensor *condition, tg_tensor *a, tg_tensor *b);

/* Logic, on any dtype. It gives bool, and all but zero is true. */

/** Whether both, either or exactly one is true, and whether `x` is false. */
TG_API TG_NODISCARD tg_tensor *tg_logical_and(tg_tensor *a, tg_tensor *b);
TG_API TG_NODISCARD tg_tensor *tg_logical_or(tg_tensor *a, tg_tensor *b);
TG_API TG_NODISCARD tg_tensor *tg_logical_xor(tg_tensor *a, tg_tensor *b);
TG_API TG_NODISCARD tg_tensor *tg_logical_not(tg_tensor *x);

/* Bits, of bools and integers */

/** C's &, |, ^ and ~. On bools the last is logical. */
TG_API TG_NODISCARD tg_tensor *tg_bitwise_and(tg_tensor *a, tg_tensor *b);
TG_API TG_NODISCARD tg_tensor *tg_bitwise_or(tg_tensor *a, tg_tensor *b);
TG_API TG_NODISCARD tg_tensor *tg_bitwise_xor(tg_tensor *a, tg_tensor *b);
TG_API TG_NODISCARD tg_tensor *tg_bitwise_not(tg_tensor *x);

/** Integers only. A count that is negative, or the width or more, shifts every bit out. Signed
 *  integers keep their sign when shifted right. */
TG_API TG_NODISCARD tg_tensor *tg_shift_left(tg_tensor *a, tg_tensor *b);
TG_API TG_NODISCARD tg_tensor *tg_shift_right(tg_tensor *a, tg_tensor *b);

/* User functions. The callback runs once, and builds its result from the calls of this header, so
 * that it fuses like any other expression. Its operands have one shape and dtype, its result must
 * have that shape, and its temporaries are released when it returns. */

typedef tg_tensor *tg_unary_function(tg_tensor *x, void *context);
typedef tg_tensor *tg_binary_function(tg_tensor *a, tg_tensor *b, void *context);

/** function(x), function(a, b) and function(x, scalar). */
TG_API TG_NODISCARD tg_tensor *tg_apply(tg_tensor *x, tg_unary_function *function, void *context);
TG_API TG_NODISCARD tg_tensor *tg_apply_binary(tg_tensor *a, tg_tensor *b,
                                               tg_binary_function *function, void *context);
TG_API TG_NODISCARD tg_tensor *tg_apply_scalar(tg_tensor *x, double scalar,
                                               tg_binary_function *function, void *context);

#ifdef __cplusplus
}
#endif

#endif
