/* Arithmetic, comparisons, logic and casts. */
#include "formats/onnx/halves.h"
#include "formats/onnx/node.h"
#include "formats/onnx/stretch.h"

#include <float.h>
#include <math.h>

static tg_tensor *is_nan(tg_tensor *x)
{
    return tg_ne(x, x);
}

static tg_tensor *is_inf(tg_onnx_node *node)
{
    tg_tensor *x = tg_onnx_input(node, 0);
    tg_tensor *found = tg_zeros(node->g, TG_BOOL, tg_shape_of(x));
    if (tg_onnx_int(node, "detect_negative", 1))
        found = tg_logical_or(found, tg_eq_scalar(x, -INFINITY));
    if (tg_onnx_int(node, "detect_positive", 1))
        found = tg_logical_or(found, tg_eq_scalar(x, INFINITY));
    return found;
}

/* Whether `dtype` holds the exponent exactly, as f32 does the integer 2 of a norm. */
static bool holds_exponent(const tg_onnx_node *node, tg_dtype dtype)
{
    tg_onnx_value *exponent = node->inputs.at[1];
    tg_dtype own = tg_working_dtype(tg_dtype_of(exponent->tensor));
    if (own == dtype)
        return true;
    if (dtype != TG_F32 || !exponent->is_constant || tg_element_count(exponent->tensor) != 1)
        return false;
    double number = tg_onnx_input_real(node, 1);
    return fabs(number) <= 1 << FLT_MANT_DIG && (float)number == number;
}

/* The result has the dtype of the base. An exponent must not be rounded to that, or an odd one
 * could turn even. */
static tg_tensor *power(tg_onnx_node *node)
{
    tg_onnx_stretch_operands(node->operands, 2, 0);
    tg_tensor *base = tg_onnx_input(node, 0), *exponent = tg_onnx_input(node, 1);
    tg_dtype dtype = tg_dtype_of(base), own = tg_dtype_of(exponent), wide = dtype;
    if (tg_dtype_is(dtype, TG_INTEGER) && tg_dtype_is(own, TG_INTEGER))
        wide = tg_dtype_size(own) > tg_dtype_size(dtype) ? TG_I64 : dtype;
    else if (!holds_exponent(node, dtype))
        wide = TG_F64;
    return tg_cast(tg_pow(tg_cast(base, wide), tg_cast(exponent, wide)), dtype);
}

static tg_tensor *mod(tg_onnx_node *node)
{
    bool like_c = tg_onnx_int(node, "fmod", 0);
    tg_onnx_stretch_operands(node->operands, 2, 0);
    return (like_c ? tg_fmod : tg_remainder)(tg_onnx_input(node, 0), tg_onnx_input(node, 1));
}

static tg_tensor *mean(tg_onnx_node *node)
{
    return tg_div_scalar(tg_onnx_binary(node), node->inputs.count);
}

static tg_tensor *clip(tg_onnx_node *node)
{
    tg_tensor *x = tg_onnx_input(node, 0);
    if (tg_onnx_opset(node) >= 11)
        return tg_clamp(x, tg_onnx_input(node, 1), tg_onnx_input(node, 2));
    tg_onnx_expect_count("the list of inputs", node->inputs.count, 1);
    return tg_clamp_scalar(x, tg_onnx_real(node, "min", -FLT_MAX),
                           tg_onnx_real(node, "max", FLT_MAX));
}

static tg_tensor *bit_shift(tg_onnx_node *node)
{
    int direction = TG_ONNX_CHOICE(node, "direction", "", "LEFT", "RIGHT");
    if (!direction)
        tg_fail(TG_ERR_FORMAT, "the attribute 'direction' is missing");
    tg_onnx_stretch_operands(node->operands, 2, 0);
    return (direction == 1 ? tg_shift_left : tg_shift_right)(tg_onnx_input(node, 0),
                                                             tg_onnx_input(node, 1));
}

static tg_tensor *where(tg_onnx_node *node)
{
    tg_onnx_stretch_operands(node->operands, 3, 0);
    return tg_where(tg_onnx_input(node, 0), tg_onnx_input(node, 1), tg_onnx_input(node, 2));
}

static tg_tensor *cast_to(tg_onnx_node *node, tg_dtype dtype)
{
    /* These two concern only the floats of 8 bits, which are refused. */
    tg_onnx_dismiss(node, "saturate");
    tg_onnx_dismiss(node, "round_mode");
    tg_onnx_note_cast(node, dtype);
    /* A converter turns the casts that led a norm into f32 into ones from half to half. */
    tg_tensor *x = tg_onnx_input(node, 0);
    return dtype == tg_onnx_input_dtype(node, 0)
               ? x
               : tg_onnx_declare_output(node, 0, tg_cast(x, dtype), dtype);
}

static tg_tensor *cast(tg_onnx_node *node)
{
    return cast_to(node, tg_onnx_dtype(tg_onnx_required_int(node, "to")));
}

static tg_tensor *cast_like(tg_onnx_node *node)
{
    return cast_to(node, tg_onnx_input_dtype(node, 1));
}

static tg_tensor *bit_cast(tg_onnx_node *node)
{
    tg_tensor *x = tg_onnx_input(node, 0);
    tg_dtype dtype = tg_onnx_dtype(tg_onnx_required_int(node, "to"));
    return tg_bitcast(tg_dtype_of(x) == TG_BOOL ? tg_cast(x, TG_U8) : x, dtype);
}

const tg_onnx_operator tg_onnx_elementwise_ops[] = {
    {"Add", 1, 2, 2, tg_onnx_binary, TG_FOLD_ADD, .binary = tg_add},
    {"Sub", 1, 2, 2, tg_onnx_binary, TG_FOLD_SUB, .binary = tg_sub},
    {"Mul", 1, 2, 2, tg_onnx_binary, TG_FOLD_MUL, .binary = tg_mul},
    {"Div", 1, 2, 2, tg_onnx_binary, TG_FOLD_DIV, .binary = tg_div},
    {"Pow", 1, 2, 2, power},
    {"Mod", 10, 2, 2, mod, TG_FOLD_MOD},
    {"Sum", 1, 1, TG_VARIADIC, tg_onnx_binary, TG_FOLD_ADD, .binary = tg_add},
    {"Mean", 1, 1, TG_VARIADIC, mean, .binary = tg_add},
    {"Max", 1, 1, TG_VARIADIC, tg_onnx_binary, TG_FOLD_MAX, .binary = tg_maximum},
    {"Min", 1, 1, TG_VARIADIC, tg_onnx_binary, TG_FOLD_MIN, .binary = tg_minimum},
    {"Clip", 6, 1, 3, clip},

    {"Neg", 1, 1, 1, tg_onnx_unary, TG_FOLD_NEG, .unary = tg_neg},
    {"Abs", 1, 1, 1, tg_onnx_unary, TG_FOLD_ABS, .unary = tg_abs},
    {"Sign", 9, 1, 1, tg_onnx_unary, .unary = tg_sign},
    {"Floor", 1, 1, 1, tg_onnx_unary, TG_FOLD_FLOOR, .unary = tg_floor},
    {"Ceil", 1, 1, 1, tg_onnx_unary, TG_FOLD_CEIL, .unary = tg_ceil},
    {"Round", 11, 1, 1, tg_onnx_unary, .unary = tg_round},
    {"Reciprocal", 1, 1, 1, tg_onnx_unary, .unary = tg_reciprocal},
    {"Sqrt", 1, 1, 1, tg_onnx_unary, .unary = tg_sqrt},
    {"Exp", 1, 1, 1, tg_onnx_unary, .unary = tg_exp},
    {"Expm1", 29, 1, 1, tg_onnx_unary, .unary = tg_expm1},
    {"Log", 1, 1, 1, tg_onnx_unary, .unary = tg_log},
    {"Log1p", 29, 1, 1, tg_onnx_unary, .unary = tg_log1p},
    {"Sin", 7, 1, 1, tg_onnx_unary, .unary = tg_sin},
    {"Cos", 7, 1, 1, tg_onnx_unary, .unary = tg_cos},
    {"Tanh", 1, 1, 1, tg_onnx_unary, .unary = tg_tanh},
    {"Erf", 9, 1, 1, tg_onnx_unary, .unary = tg_erf},

    {"Equal", 1, 2, 2, tg_onnx_binary, TG_FOLD_EQ, .binary = tg_eq},
    {"Less", 1, 2, 2, tg_onnx_binary, TG_FOLD_LT, .binary = tg_lt},
    {"LessOrEqual", 12, 2, 2, tg_onnx_binary, TG_FOLD_LE, .binary = tg_le},
    {"Greater", 1, 2, 2, tg_onnx_binary, TG_FOLD_GT, .binary = tg_gt},
    {"GreaterOrEqual", 12, 2, 2, tg_onnx_binary, TG_FOLD_GE, .binary = tg_ge},
    {"IsNaN", 9, 1, 1, tg_onnx_unary, .unary = is_nan},
    {"IsInf", 10, 1, 1, is_inf},
    {"Where", 9, 3, 3, where, TG_FOLD_WHERE, .halves = TG_HALVES_MOVED},

    {"Not", 1, 1, 1, tg_onnx_unary, TG_FOLD_NOT, .unary = tg_logical_not},
    {"And", 1, 2, 2, tg_onnx_binary, TG_FOLD_MIN, .binary = tg_logical_and},
    {"Or", 1, 2, 2, tg_onnx_binary, TG_FOLD_MAX, .binary = tg_logical_or},
    {"Xor", 1, 2, 2, tg_onnx_binary, .binary = tg_logical_xor},
    {"BitwiseNot", 18, 1, 1, tg_onnx_unary, .unary = tg_bitwise_not},
    {"BitwiseAnd", 18, 2, 2, tg_onnx_binary, .binary = tg_bitwise_and},
    {"BitwiseOr", 18, 2, 2, tg_onnx_binary, .binary = tg_bitwise_or},
    {"BitwiseXor", 18, 2, 2, tg_onnx_binary, .binary = tg_bitwise_xor},
    {"BitShift", 11, 2, 2, bit_shift},

    {"Cast", 6, 1, 1, cast, TG_FOLD_CAST, .halves = TG_HALVES_CARRIED},
    {"CastLike", 15, 2, 2, cast_like, TG_FOLD_CAST, .halves = TG_HALVES_CARRIED,
     .last_input_gives_type = true},
    {"BitCast", 26, 1, 1, bit_cast, .halves = TG_HALVES_ROUNDED},
    {0},
};
