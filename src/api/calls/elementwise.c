#include "tgraph/elementwise.h"

#include "api/check.h"
#include "api/conform.h"
#include "ir/build.h"
#include "tgraph/nn.h"
#include "tgraph/tensor.h"

#include <math.h>

/* Exponents up to this are compiled in, so that the simplifier can turn them into products. */
enum { LARGEST_FIXED_EXPONENT = 16 };

static void conform(tg_ir *ir, const tg_node **in, const tg_call *call, unsigned families)
{
    tg_promote_all(ir, in, call->count, call);
    tg_check_family(in[0]->type->dtype, families);
    tg_stretch_all(ir, in, call->count, call);
}

static const tg_node *build_plain(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    conform(ir, in, call, TG_ANY);
    return tg_build_op(ir, in, call);
}

static const tg_node *build_real(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    conform(ir, in, call, TG_REAL);
    return tg_build_op(ir, in, call);
}

static const tg_node *build_swapped(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    conform(ir, in, call, TG_ANY);
    return tg_ir_binary(ir, call->op, in[1], in[0]);
}

static const tg_node *build_logical(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    for (int i = 0; i < call->count; i++)
        in[i] = tg_ir_cast(ir, in[i], TG_BOOL);
    return build_plain(ir, in, call);
}

/* C's remainder, moved by one divisor where their signs differ. */
static const tg_node *build_remainder(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    const tg_node *rest = build_real(ir, in, call), *divisor = in[1];
    const tg_node *signs_differ =
        tg_ir_binary(ir, TG_OP_XOR, tg_ir_with_number(ir, TG_OP_LT, rest, 0),
                     tg_ir_with_number(ir, TG_OP_LT, divisor, 0));
    const tg_node *moves =
        tg_ir_binary(ir, TG_OP_AND, signs_differ, tg_ir_with_number(ir, TG_OP_NE, rest, 0));
    return tg_ir_select(ir, moves, tg_ir_binary(ir, TG_OP_ADD, rest, divisor), rest);
}

static const tg_node *build_parts(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    conform(ir, in, call, TG_NUMERIC);
    return call->op == TG_OP_REAL ? tg_ir_real(ir, in[0]) : tg_ir_imag(ir, in[0]);
}

static const tg_node *build_conj(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    conform(ir, in, call, TG_NUMERIC);
    return tg_ir_conj(ir, in[0]);
}

static const tg_node *build_angle(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    conform(ir, in, call, TG_INEXACT);
    return tg_ir_binary(ir, call->op, tg_ir_imag(ir, in[0]), tg_ir_real(ir, in[0]));
}

static const tg_node *modulus(tg_ir *ir, const tg_node *z)
{
    return tg_ir_binary(ir, TG_OP_HYPOT, tg_ir_real(ir, z), tg_ir_imag(ir, z));
}

static const tg_node *build_abs(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    bool is_complex = tg_dtype_is(in[0]->type->dtype, TG_COMPLEX);
    return is_complex ? modulus(ir, in[0]) : tg_build_op(ir, in, call);
}

static const tg_node *complex_sign(tg_ir *ir, const tg_node *z)
{
    const tg_node *size = modulus(ir, z);
    const tg_node *is_zero = tg_ir_with_number(ir, TG_OP_EQ, size, 0);
    size = tg_ir_select(ir, is_zero, tg_ir_filled(ir, size->type, INFINITY), size);
    return tg_ir_binary(ir, TG_OP_COMPLEX, tg_ir_binary(ir, TG_OP_DIV, tg_ir_real(ir, z), size),
                        tg_ir_binary(ir, TG_OP_DIV, tg_ir_imag(ir, z), size));
}

/* What is neither above nor below zero is its own sign, which keeps NaN. */
static const tg_node *build_sign(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    conform(ir, in, call, TG_NUMERIC);
    if (tg_dtype_is(in[0]->type->dtype, TG_COMPLEX))
        return complex_sign(ir, in[0]);
    const tg_node *x = tg_ir_unary(ir, TG_OP_DETACH, in[0]), *one = tg_ir_filled(ir, x->type, 1);
    const tg_node *is_positive = tg_ir_binary(ir, TG_OP_LT, tg_ir_filled(ir, x->type, 0), x);
    const tg_node *others =
        tg_ir_select(ir, tg_ir_with_number(ir, TG_OP_LT, x, 0), tg_ir_unary(ir, TG_OP_NEG, one), x);
    return tg_ir_select(ir, is_positive, one, others);
}

static const tg_node *build_square(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    conform(ir, in, call, TG_FLOAT);
    return tg_ir_binary(ir, call->op, in[0], in[0]);
}

static const tg_node *build_reciprocal(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    conform(ir, in, call, TG_FLOAT);
    return tg_ir_binary(ir, call->op, tg_ir_filled(ir, in[0]->type, 1), in[0]);
}

static const tg_node *build_rsqrt(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    tg_dtype dtype = in[0]->type->dtype;
    in[0] = tg_ir_widened(ir, in[0]);
    const tg_node *root = tg_build_op(ir, in, call);
    return tg_ir_cast(ir, tg_ir_binary(ir, TG_OP_DIV, tg_ir_filled(ir, root->type, 1), root),
                      dtype);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): it takes the pointer type for a product */
#define UNARY(name, id, build)                                            \
    tg_tensor *tg_##name(tg_tensor *x)                                    \
    {                                                                     \
        return TG_RECORD(#name, build, TG_OPERANDS(x), .op = TG_OP_##id); \
    }

#define BINARY(name, id, build)                                              \
    tg_tensor *tg_##name(tg_tensor *a, tg_tensor *b)                         \
    {                                                                        \
        return TG_RECORD(#name, build, TG_OPERANDS(a, b), .op = TG_OP_##id); \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

static tg_tensor *with_scalar(const char *name, tg_call_builder *build, tg_op op, tg_tensor *x,
                              double scalar)
{
    return tg_record_with_scalars(&(tg_call){name, build, TG_OPERANDS(x), .op = op}, &scalar, 1);
}

#define BINARY_AND_SCALAR(name, id, build)                                 \
    BINARY(name, id, build)                                                \
    tg_tensor *tg_##name##_scalar(tg_tensor *x, double scalar)             \
    {                                                                      \
        return with_scalar(#name "_scalar", build, TG_OP_##id, x, scalar); \
    }

#define CALL_OF_1 UNARY
#define CALL_OF_2 BINARY
#define TG_FUNCTION(id, name, inputs, ...) CALL_OF_##inputs(name, id, build_plain)
#define TG_ACTIVATION(id, name, ...) UNARY(name, id, tg_build_op)
#include "ir/ops.def"

UNARY(neg, NEG, build_plain)
UNARY(abs, ABS, build_abs)
UNARY(real, REAL, build_parts)
UNARY(imag, IMAG, build_parts)
UNARY(conj, COMPLEX, build_conj)
UNARY(angle, ATAN2, build_angle)
UNARY(sign, SELECT, build_sign)
UNARY(square, MUL, build_square)
UNARY(reciprocal, DIV, build_reciprocal)
UNARY(rsqrt, SQRT, build_rsqrt)
UNARY(logical_not, NOT, build_logical)
UNARY(bitwise_not, NOT, build_plain)

BINARY(pow, POW, build_plain)
BINARY(complex, COMPLEX, build_plain)
BINARY(remainder, REM, build_remainder)
BINARY(fmod, REM, build_plain)
BINARY(logical_and, AND, build_logical)
BINARY(logical_or, OR, build_logical)
BINARY(logical_xor, XOR, build_logical)
BINARY(bitwise_and, AND, build_plain)
BINARY(bitwise_or, OR, build_plain)
BINARY(bitwise_xor, XOR, build_plain)
BINARY(shift_left, SHL, build_plain)
BINARY(shift_right, SHR, build_plain)

BINARY_AND_SCALAR(add, ADD, build_plain)
BINARY_AND_SCALAR(sub, SUB, build_plain)
BINARY_AND_SCALAR(mul, MUL, build_plain)
BINARY_AND_SCALAR(div, DIV, build_plain)
BINARY_AND_SCALAR(maximum, MAXIMUM, build_real)
BINARY_AND_SCALAR(minimum, MINIMUM, build_real)
BINARY_AND_SCALAR(eq, EQ, build_plain)
BINARY_AND_SCALAR(ne, NE, build_plain)
BINARY_AND_SCALAR(lt, LT, build_plain)
BINARY_AND_SCALAR(le, LE, build_plain)
BINARY_AND_SCALAR(gt, LT, build_swapped)
BINARY_AND_SCALAR(ge, LE, build_swapped)

tg_tensor *tg_scalar_sub(double scalar, tg_tensor *x)
{
    return with_scalar("scalar_sub", build_swapped, TG_OP_SUB, x, scalar);
}

tg_tensor *tg_scalar_div(double scalar, tg_tensor *x)
{
    return with_scalar("scalar_div", build_swapped, TG_OP_DIV, x, scalar);
}

static const tg_node *build_fixed_power(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    double exponent = *(const double *)call->args;
    if (exponent < 0 && tg_dtype_is(in[0]->type->dtype, TG_INTEGER))
        tg_fail(TG_ERR_ARG, "the exponent %g of an integer is negative", exponent);
    return tg_ir_with_number(ir, TG_OP_POW, in[0], exponent);
}

tg_tensor *tg_pow_scalar(tg_tensor *x, double scalar)
{
    bool is_refused = scalar < 0 && x && tg_dtype_is(tg_dtype_of(x), TG_INTEGER);
    if (scalar == trunc(scalar) && (is_refused || fabs(scalar) <= LARGEST_FIXED_EXPONENT))
        return TG_RECORD("pow_scalar", build_fixed_power, TG_OPERANDS(x), .args = &scalar);
    return with_scalar("pow_scalar", build_plain, TG_OP_POW, x, scalar);
}

static const tg_node *build_clamp(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    conform(ir, in, call, TG_REAL);
    const tg_node *x = in[1] ? tg_ir_binary(ir, TG_OP_AT_LEAST, in[0], in[1]) : in[0];
    return in[2] ? tg_ir_binary(ir, TG_OP_AT_MOST, x, in[2]) : x;
}

tg_tensor *tg_clamp(tg_tensor *x, tg_tensor *low, tg_tensor *high)
{
    return TG_RECORD("clamp", build_clamp, TG_OPERANDS(x, low, high), .optional = 2);
}

tg_tensor *tg_clamp_scalar(tg_tensor *x, double low, double high)
{
    const char *name = "clamp_scalar";
    tg_tensor *least = low == -INFINITY ? NULL : tg_scalar_operand(name, x, low);
    tg_tensor *most = high == INFINITY ? NULL : tg_scalar_operand(name, x, high);
    tg_tensor *result = TG_RECORD(name, build_clamp, TG_OPERANDS(x, least, most), .optional = 2,
                                  .has_scalars = true);
    tg_release(least);
    tg_release(most);
    return result;
}

static const tg_node *build_affine(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    conform(ir, in, call, TG_REAL);
    tg_dtype dtype = in[0]->type->dtype;
    for (int i = 0; i < call->count; i++)
        in[i] = tg_ir_widened(ir, in[i]);
    const tg_node *product = tg_ir_binary(ir, TG_OP_MUL, in[0], in[1]);
    return tg_ir_cast(ir, tg_ir_binary(ir, TG_OP_ADD, product, in[2]), dtype);
}

tg_tensor *tg_affine(tg_tensor *x, double scale, double shift)
{
    return tg_record_with_scalars(&(tg_call){"affine", build_affine, TG_OPERANDS(x)},
                                  (double[]){scale, shift}, 2);
}

static const tg_node *build_where(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    if (in[0]->type->dtype != TG_BOOL)
        tg_fail(TG_ERR_DTYPE, "the condition is %s, not bool", tg_dtype_name(in[0]->type->dtype));
    tg_promote_all(ir, in + 1, 2, call);
    tg_stretch_all(ir, in, 3, call);
    return tg_ir_select(ir, in[0], in[1], in[2]);
}

tg_tensor *tg_where(tg_tensor *condition, tg_tensor *a, tg_tensor *b)
{
    return TG_RECORD("where", build_where, TG_OPERANDS(condition, a, b));
}

static const tg_node *build_cast(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    const tg_cast_attrs *cast = call->args;
    tg_check_dtype(cast->to);
    return cast->to == in[0]->type->dtype ? in[0] : tg_build_op(ir, in, call);
}

static const tg_node *build_convert(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    tg_dtype from = in[0]->type->dtype;
    const tg_node *cast = build_cast(ir, in, call);
    if (!tg_converts_safely(from, cast->type->dtype))
        tg_fail(TG_ERR_DTYPE, "%s does not hold every %s; tg_cast accepts the loss",
                tg_dtype_name(cast->type->dtype), tg_dtype_name(from));
    return cast;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): it takes the pointer type for a product */
#define CONVERSION(name, id, build)                                      \
    tg_tensor *tg_##name(tg_tensor *x, tg_dtype to)                      \
    {                                                                    \
        return TG_RECORD(#name, build, TG_OPERANDS(x), .op = TG_OP_##id, \
                         .args = &(tg_cast_attrs){to});                  \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

CONVERSION(cast, CAST, build_cast)
CONVERSION(convert, CAST, build_convert)
CONVERSION(bitcast, BITCAST, build_cast)
