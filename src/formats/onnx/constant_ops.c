/* Operators that make a tensor from attributes and lengths. */
#include "formats/onnx/node.h"

#include "support/numbers.h"

#include <inttypes.h>
#include <math.h>

static tg_onnx_array list_array(tg_dtype dtype, size_t count, const void *elements)
{
    return (tg_onnx_array){{(void *)elements, dtype, TG_SHAPE((int64_t)count)}};
}

static tg_onnx_array tensor_attribute(tg_onnx_node *node, const TgOnnx__AttributeProto *value)
{
    if (!value->t)
        tg_fail(TG_ERR_FORMAT, "the attribute 'value' holds no tensor");
    return tg_onnx_decode_tensor(&node->importer->store, value->t);
}

static tg_onnx_array constant_attribute(tg_onnx_node *node)
{
    const TgOnnx__AttributeProto *value = TG_ONNX_ATTRIBUTE(node, "value", TENSOR);
    if (value)
        return tensor_attribute(node, value);
    value = TG_ONNX_ATTRIBUTE(node, "value_float", FLOAT);
    if (value)
        return (tg_onnx_array){{(void *)&value->f, TG_F32}};
    value = TG_ONNX_ATTRIBUTE(node, "value_int", INT);
    if (value)
        return (tg_onnx_array){{(void *)&value->i, TG_I64}};
    value = TG_ONNX_ATTRIBUTE(node, "value_floats", FLOATS);
    if (value)
        return list_array(TG_F32, value->n_floats, value->floats);
    value = TG_ONNX_ATTRIBUTE(node, "value_ints", INTS);
    if (value)
        return list_array(TG_I64, value->n_ints, value->ints);
    tg_onnx_check_attributes(node);
    tg_fail(TG_ERR_FORMAT, "the attribute 'value' is missing");
}

static void constant(tg_onnx_node *node, tg_onnx_value *output)
{
    tg_onnx_set_constant(node->importer, output, constant_attribute(node));
}

static int clamp_axis(int axis, int rank)
{
    return (int)tg_greater(0, tg_lesser(axis < 0 ? axis + rank : axis, rank));
}

static void shape(tg_onnx_node *node, tg_onnx_value *output)
{
    tg_shape lengths = tg_shape_of(node->inputs.at[0]->tensor);
    int start = clamp_axis(tg_onnx_int(node, "start", 0), lengths.count);
    int end = clamp_axis(tg_onnx_int(node, "end", lengths.count), lengths.count);
    tg_onnx_set_dims(node->importer, output, TG_I64, TG_SHAPE(tg_greater(end - start, 0)),
                     lengths.at + start);
}

static void size(tg_onnx_node *node, tg_onnx_value *output)
{
    tg_dim count = tg_element_count(node->inputs.at[0]->tensor);
    tg_onnx_set_dims(node->importer, output, TG_I64, TG_SCALAR_SHAPE, &count);
}

static tg_tensor *constant_of_shape(tg_onnx_node *node)
{
    tg_shape lengths = tg_onnx_short_list(tg_onnx_input_lengths(node, 0));
    const TgOnnx__AttributeProto *value = TG_ONNX_ATTRIBUTE(node, "value", TENSOR);
    if (!value)
        return tg_zeros(node->g, TG_F32, lengths);
    tg_buffer fill = tensor_attribute(node, value).buffer;
    if (tg_buffer_bytes(&fill) != tg_dtype_size(fill.dtype))
        tg_fail(TG_ERR_SHAPE, "the attribute 'value' must have one element");
    return tg_broadcast_to(tg_constant(node->g, fill.dtype, TG_SCALAR_SHAPE, fill.data), lengths);
}

/* Floats are counted in f64, as PyTorch and ONNX Runtime do: 1/25 is a little less in f32, so 26
 * such steps start below 1. */
static tg_tensor *real_range(tg_onnx_node *node)
{
    double start = tg_onnx_input_real(node, 0), step = tg_onnx_input_real(node, 2);
    double span = tg_onnx_input_real(node, 1) - start, count = ceil(span / step);
    if (step == 0 || !(count < (double)TG_DIM_LIMIT))
        tg_fail(TG_ERR_ARG, "a range of %g cannot be taken in steps of %g", span, step);
    tg_tensor *position = tg_iota(node->g, TG_F64, TG_SHAPE((int64_t)fmax(count, 0)), 0);
    return tg_onnx_like_input(node, tg_affine(position, step, start));
}

/* In u64, which holds the distance between any two i64. */
static tg_tensor *integer_count(tg_tensor *start, tg_tensor *limit, tg_tensor *step)
{
    tg_tensor *low = tg_minimum(start, limit), *high = tg_maximum(start, limit);
    tg_tensor *span = tg_sub(tg_cast(high, TG_U64), tg_cast(low, TG_U64));
    tg_tensor *stride = tg_maximum_scalar(tg_cast(tg_abs(step), TG_U64), 1);
    tg_tensor *count = tg_cast(tg_add_scalar(tg_div(tg_sub_scalar(span, 1), stride), 1), TG_I64);
    tg_tensor *approaches =
        tg_where(tg_lt_scalar(step, 0), tg_gt(start, limit), tg_lt(start, limit));
    return tg_where(approaches, count, tg_scalar_like(count, 0));
}

static tg_tensor *real_count(tg_tensor *start, tg_tensor *limit, tg_tensor *step)
{
    return tg_cast(tg_relu(tg_ceil(tg_div(tg_sub(limit, start), step))), TG_I64);
}

/* A range whose length the data decides, such as a predicted duration. */
static tg_tensor *late_range(tg_onnx_node *node)
{
    bool is_real = tg_dtype_is(tg_onnx_input_dtype(node, 0), TG_FLOAT);
    tg_dtype wide = is_real ? TG_F64 : TG_I64;
    tg_tensor *start = tg_cast(tg_onnx_input(node, 0), wide);
    tg_tensor *step = tg_cast(tg_onnx_input(node, 2), wide);
    tg_tensor *count =
        (is_real ? real_count : integer_count)(start, tg_cast(tg_onnx_input(node, 1), wide), step);
    /* A step of 0 gives a negative length, which the run refuses. */
    count = tg_where(tg_eq_scalar(step, 0), tg_scalar_like(count, -1), count);
    tg_tensor *position =
        tg_arange(node->g, wide, 0, tg_onnx_computed_length(node, count, TG_NO_BOUND), 1);
    return tg_onnx_like_input(node, tg_flatten(tg_add(tg_mul(position, step), start)));
}

/* Its ends may be too large for lengths, as times in nanoseconds are. */
static tg_tensor *known_integer_range(tg_onnx_node *node)
{
    int64_t start = tg_onnx_input_number(node, 0, 0), limit = tg_onnx_input_number(node, 1, 0);
    int64_t step = tg_onnx_input_number(node, 2, 0);
    if (!step)
        tg_fail(TG_ERR_ARG, "a range cannot be taken in steps of 0");
    tg_graph *scratch = node->importer->scratch, *g = node->g;
    const int64_t *count = tg_data(integer_count(tg_integer(scratch, TG_I64, start),
                                                 tg_integer(scratch, TG_I64, limit),
                                                 tg_integer(scratch, TG_I64, step)));
    tg_raise_graph_error(scratch);
    if (*count < 0 || !tg_dim_is_number(*count))
        tg_fail(TG_ERR_ARG, "the range from %" PRId64 " to %" PRId64 " is too long", start, limit);
    tg_tensor *offset = tg_mul(tg_arange(g, TG_I64, 0, *count, 1), tg_integer(g, TG_I64, step));
    return tg_onnx_like_input(node, tg_add(offset, tg_integer(g, TG_I64, start)));
}

static tg_tensor *range(tg_onnx_node *node)
{
    tg_onnx_only(node, "stash_type", TG_ONNX__TENSOR_PROTO__DATA_TYPE__FLOAT);
    if (tg_onnx_is_late(node, 0) || tg_onnx_is_late(node, 1) || tg_onnx_is_late(node, 2))
        return late_range(node);
    tg_dtype dtype = tg_onnx_input_dtype(node, 0);
    if (tg_dtype_is(dtype, TG_FLOAT))
        return real_range(node);
    tg_dim start = tg_onnx_input_dim(node, 0), limit = tg_onnx_input_dim(node, 1);
    if (tg_onnx_is_saturated(start) || tg_onnx_is_saturated(limit) ||
        tg_onnx_is_saturated(tg_onnx_input_dim(node, 2)))
        return known_integer_range(node);
    return tg_arange(node->g, dtype, start, limit, tg_onnx_input_number(node, 2, 0));
}

static tg_tensor *eye_like(tg_onnx_node *node)
{
    tg_tensor *x = tg_onnx_input(node, 0);
    tg_onnx_expect_count("the shape of the input", tg_rank(x), 2);
    tg_tensor *diagonal = tg_sub(tg_iota(node->g, TG_I64, tg_shape_of(x), 1),
                                 tg_iota(node->g, TG_I64, tg_shape_of(x), 0));
    return tg_onnx_declare_output(
        node, 0, tg_eq_scalar(diagonal, tg_onnx_int(node, "k", 0)),
        tg_onnx_dtype_attribute(node, "dtype", tg_onnx_input_dtype(node, 0)));
}

static tg_tensor *one_hot(tg_onnx_node *node)
{
    tg_tensor *indices = tg_cast(tg_onnx_input(node, 0), TG_I64);
    tg_dim depth = tg_onnx_input_dim(node, 1);
    int axis = tg_onnx_axis(tg_onnx_int(node, "axis", -1), tg_rank(indices) + 1);
    if (tg_onnx_opset(node) >= 11)
        indices = tg_where(tg_lt_scalar(indices, 0), tg_add(indices, tg_from_dim(node->g, depth)),
                           indices);

    indices = tg_unsqueeze(indices, axis);
    tg_raise_graph_error(node->g);
    tg_shape lengths = tg_shape_of(indices);
    lengths.at[axis] = depth;
    tg_tensor *values = tg_reshape(tg_onnx_input(node, 2), TG_SHAPE(2));
    tg_tensor *chosen = tg_where(tg_eq(indices, tg_iota(node->g, TG_I64, lengths, axis)),
                                 tg_narrow(values, 0, 1, 1), tg_narrow(values, 0, 0, 1));
    return tg_onnx_declare_output(node, 0, chosen, tg_onnx_input_dtype(node, 2));
}

const tg_onnx_operator tg_onnx_constant_ops[] = {
    {"Constant", 1, 0, 0, .define = constant},
    {"Shape", 1, 1, 1, .define = shape},
    {"Size", 1, 1, 1, .define = size},
    {"ConstantOfShape", 9, 1, 1, constant_of_shape},
    {"Range", 11, 3, 3, range},
    {"EyeLike", 9, 1, 1, eye_like},
    {"OneHot", 9, 3, 3, one_hot},
    {0},
};
