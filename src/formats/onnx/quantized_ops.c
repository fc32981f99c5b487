/* Integers that stand for reals by a scale and a zero point, and codes packed into words.
 *
 * Codes are widened by casts. The compiler leaves those to the kernels that read them, and where
 * both operands of a product are codes, it multiplies them as they are. */
#include "formats/onnx/windows.h"

#include <stdckdint.h>

/* Input `index`, spread over `x`: it is one number, or one for each position or block of `axis`. */
static tg_tensor *spread(tg_onnx_node *node, int index, const tg_tensor *x, int axis)
{
    tg_tensor *parameter = tg_onnx_input(node, index);
    int block = tg_onnx_int(node, "block_size", 0);
    if (tg_element_count(parameter) == 1)
        return tg_reshape(parameter, TG_SCALAR_SHAPE);
    axis = tg_onnx_axis(axis, tg_rank(x));
    if (block < 0)
        tg_fail(TG_ERR_ARG, "block_size=%d is negative", block);
    if (!block)
        return tg_rank(parameter) == 1 ? tg_onnx_along(parameter, axis, tg_rank(x)) : parameter;
    tg_dim padded = tg_dim_mul(node->g, tg_length(parameter, axis), block);
    return tg_narrow(tg_onnx_repeat_each(parameter, axis, padded), axis, 0, tg_length(x, axis));
}

/* Input `index` in `dtype`, less the zero point in input `zero_index`, if there is one. */
static tg_tensor *centred(tg_onnx_node *node, int index, int zero_index, int axis, tg_dtype dtype)
{
    tg_tensor *x = tg_cast(tg_onnx_input(node, index), dtype);
    if (!tg_onnx_has_input(node, zero_index))
        return x;
    return tg_sub(x, tg_cast(spread(node, zero_index, x, axis), dtype));
}

/* Rounds, shifts and saturates. A cast from a float does the last. */
static tg_tensor *quantized(tg_tensor *steps, tg_tensor *zero_point)
{
    tg_tensor *whole = tg_round(tg_onnx_widened(steps));
    return tg_cast(tg_add(whole, tg_cast(zero_point, tg_dtype_of(whole))), tg_dtype_of(zero_point));
}

static tg_tensor *quantize(tg_onnx_node *node)
{
    tg_onnx_dismiss(node, "saturate"); /* concerns only the floats of 8 bits */
    tg_tensor *x = tg_onnx_input(node, 0);
    int axis = tg_onnx_int(node, "axis", 1);
    tg_dtype scale_dtype = tg_onnx_input_dtype(node, 1);
    tg_dtype precision = tg_onnx_dtype_attribute(
        node, "precision", tg_dtype_is(scale_dtype, TG_FLOAT) ? scale_dtype : TG_F64);
    tg_dtype dtype = tg_onnx_dtype_attribute(node, "output_dtype", TG_U8);
    return quantized(tg_div(tg_cast(x, precision), tg_cast(spread(node, 1, x, axis), precision)),
                     tg_onnx_has_input(node, 2) ? spread(node, 2, x, axis)
                                                : tg_scalar(node->g, dtype, 0));
}

static tg_tensor *dequantize(tg_onnx_node *node)
{
    int axis = tg_onnx_int(node, "axis", 1);
    tg_tensor *steps = centred(node, 0, 2, axis, TG_F32);
    return tg_onnx_declare_output(
        node, 0, tg_mul(steps, spread(node, 1, steps, axis)),
        tg_onnx_dtype_attribute(node, "output_dtype", tg_onnx_input_dtype(node, 1)));
}

static tg_tensor *quantize_dynamically(tg_onnx_node *node)
{
    tg_tensor *x = tg_onnx_input(node, 0);
    tg_tensor *low = tg_minimum_scalar(tg_min(x, TG_ALL_AXES, TG_DROP_AXES), 0);
    tg_tensor *high = tg_maximum_scalar(tg_max(x, TG_ALL_AXES, TG_DROP_AXES), 0);
    tg_tensor *scale = tg_where(tg_eq(high, low), tg_scalar_like(x, 1),
                                tg_div_scalar(tg_sub(high, low), UINT8_MAX));
    tg_tensor *zero_point = tg_cast(tg_round(tg_div(tg_neg(low), scale)), TG_U8);
    tg_onnx_set_output(node, 1, scale);
    tg_onnx_set_output(node, 2, zero_point);
    return quantized(tg_div(x, scale), zero_point);
}

static tg_tensor *integer_matmul(tg_onnx_node *node)
{
    return tg_matmul(centred(node, 0, 2, -2, TG_I32), centred(node, 1, 3, -1, TG_I32));
}

static tg_tensor *integer_conv(tg_onnx_node *node)
{
    tg_conv_options options = tg_onnx_conv_options(node, tg_onnx_input(node, 1));
    return tg_conv(centred(node, 0, 2, 1, TG_I32), centred(node, 1, 3, 0, TG_I32), NULL, &options);
}

/* The inputs of the two QLinear operators. */
enum { X, X_SCALE, X_ZERO, W, W_SCALE, W_ZERO, Y_SCALE, Y_ZERO, BIAS };

static tg_tensor *requantized(tg_onnx_node *node, tg_tensor *sums, int row_axis, int column_axis)
{
    tg_tensor *scale =
        tg_mul(spread(node, X_SCALE, sums, row_axis), spread(node, W_SCALE, sums, column_axis));
    scale = tg_div(scale, spread(node, Y_SCALE, sums, row_axis));
    return quantized(tg_mul(sums, scale), spread(node, Y_ZERO, sums, row_axis));
}

static tg_tensor *quantized_matmul(tg_onnx_node *node)
{
    tg_tensor *sums =
        tg_matmul(centred(node, X, X_ZERO, -2, TG_F32), centred(node, W, W_ZERO, -1, TG_F32));
    return requantized(node, sums, -2, -1);
}

static tg_tensor *quantized_conv(tg_onnx_node *node)
{
    tg_conv_options options = tg_onnx_conv_options(node, tg_onnx_input(node, W));
    tg_tensor *sums =
        tg_conv(centred(node, X, X_ZERO, 1, TG_F32), centred(node, W, W_ZERO, 0, TG_F32),
                tg_cast(tg_onnx_input(node, BIAS), TG_F32), &options);
    return requantized(node, sums, 1, 1);
}

/* Numbers of `count` digits along the last axis, with the least significant first. */
typedef struct {
    int64_t base;
    int count;
} numeral;

enum { MOST_DIGITS = 63 };

static tg_tensor *place_values(tg_graph *g, numeral form)
{
    int64_t values[MOST_DIGITS] = {1};
    for (int i = 1; i < form.count; i++)
        values[i] = values[i - 1] * form.base;
    return tg_constant(g, TG_I64, TG_SHAPE(form.count), values);
}

static tg_tensor *to_digits(tg_graph *g, tg_tensor *numbers, numeral form)
{
    tg_tensor *shifted = tg_div(tg_unsqueeze(numbers, -1), place_values(g, form));
    return tg_onnx_merge_last(tg_fmod(shifted, tg_integer(g, TG_I64, form.base)));
}

/* Missing digits are 0. */
static tg_tensor *from_digits(tg_graph *g, tg_tensor *digits, numeral form)
{
    tg_shape shape = tg_shape_of(digits);
    tg_dim length = tg_length(digits, -1), count = tg_dim_ceil_div(g, length, form.count);
    tg_dim missing = tg_dim_sub(g, tg_dim_mul(g, count, form.count), length);
    tg_raise_graph_error(g);
    shape.at[shape.count - 1] = count;
    tg_ints_push(&shape, form.count);
    digits = tg_reshape(tg_pad(digits, TG_INTS(0), TG_INTS(missing), NULL), shape);
    return tg_sum(tg_mul(digits, place_values(g, form)), TG_AXES(-1), TG_DROP_AXES);
}

/* Codes make up a group, which is written in bits, and bits make up the words. */
typedef struct {
    numeral codes, group_bits, word_bits;
    int axis;
} packing;

static packing read_packing(tg_onnx_node *node, tg_dtype word)
{
    int bits = tg_onnx_int(node, "bits", 0);
    if (bits < 0 || bits > CHAR_BIT)
        tg_fail(TG_ERR_ARG, "bits=%d is outside 1..%d", bits, CHAR_BIT);
    if (word != TG_U8 && word != TG_U32)
        tg_fail(TG_ERR_DTYPE, "words are u8 or u32, not %s", tg_dtype_name(word));
    numeral codes =
        bits ? (numeral){1 << bits, 1}
             : (numeral){tg_onnx_count(node, "radix", 0), tg_onnx_count(node, "group_size", 0)};
    int64_t groups = 1;
    for (int i = 0; i < codes.count; i++)
        if (codes.base < 2 || ckd_mul(&groups, groups, codes.base))
            tg_fail(TG_ERR_ARG, "'radix' to the power of 'group_size' must be in 2..2^63-1");
    int width = 64 - __builtin_clzll((uint64_t)groups - 1);
    return (packing){
        codes, {2, width}, {2, CHAR_BIT * (int)tg_dtype_size(word)}, tg_onnx_int(node, "axis", -1)};
}

static tg_tensor *pack(tg_onnx_node *node)
{
    tg_graph *g = node->g;
    tg_dtype word = tg_onnx_dtype_attribute(node, "output_type", TG_U8);
    packing form = read_packing(node, word);
    tg_tensor *codes = tg_swap_axes(tg_cast(tg_onnx_input(node, 0), TG_I64), form.axis, -1);
    tg_tensor *bits = to_digits(g, from_digits(g, codes, form.codes), form.group_bits);
    return tg_swap_axes(tg_cast(from_digits(g, bits, form.word_bits), word), form.axis, -1);
}

static tg_tensor *unpack(tg_onnx_node *node)
{
    tg_graph *g = node->g;
    packing form = read_packing(node, tg_onnx_input_dtype(node, 0));
    tg_tensor *words = tg_swap_axes(tg_cast(tg_onnx_input(node, 0), TG_I64), form.axis, -1);
    tg_tensor *groups = from_digits(g, to_digits(g, words, form.word_bits), form.group_bits);
    tg_tensor *codes =
        tg_narrow(to_digits(g, groups, form.codes), -1, 0, tg_onnx_input_dim(node, 1));
    return tg_swap_axes(tg_cast(codes, TG_U8), form.axis, -1);
}

const tg_onnx_operator tg_onnx_quantized_ops[] = {
    {"QuantizeLinear", 10, 2, 3, quantize},
    {"DequantizeLinear", 10, 2, 3, dequantize},
    {"DynamicQuantizeLinear", 11, 1, 1, quantize_dynamically},
    {"MatMulInteger", 10, 2, 4, integer_matmul},
    {"ConvInteger", 10, 2, 4, integer_conv},
    {"QLinearMatMul", 10, 8, 8, quantized_matmul},
    {"QLinearConv", 10, 8, 9, quantized_conv},
    {"Pack", 29, 1, 1, pack},
    {"Unpack", 29, 2, 2, unpack},
    {0},
};
