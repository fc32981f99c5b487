#include "formats/onnx/node.h"

#include "formats/onnx/stretch.h"

#include <inttypes.h>
#include <string.h>

bool tg_onnx_has_input(const tg_onnx_node *node, int index)
{
    return index < node->inputs.count && node->inputs.at[index];
}

tg_tensor *tg_onnx_input(const tg_onnx_node *node, int index)
{
    return tg_onnx_has_input(node, index) ? node->operands[index] : NULL;
}

tg_tensor *tg_onnx_like_input(const tg_onnx_node *node, tg_tensor *x)
{
    return tg_cast(x, tg_working_dtype(tg_onnx_input_dtype(node, 0)));
}

void tg_onnx_require_inputs(const tg_onnx_node *node, int first, int end)
{
    for (int i = first; i < end; i++)
        if (!tg_onnx_has_input(node, i))
            tg_fail(TG_ERR_FORMAT, "input %d is missing", i);
}

void tg_onnx_expect_rank(const tg_onnx_node *node, int index, int rank)
{
    int given = tg_rank(tg_onnx_input(node, index));
    if (given != rank)
        tg_fail(TG_ERR_SHAPE, "input %d has rank %d, not %d", index, given, rank);
}

int tg_onnx_channel_count(const tg_onnx_node *node)
{
    tg_dim channels = tg_length(tg_onnx_input(node, 0), 1);
    if (!tg_dim_is_number(channels) || channels > INT_MAX)
        tg_fail(TG_ERR_UNSUPPORTED, "%s channels are not supported",
                tg_dim_text(node->g, channels));
    return (int)channels;
}

tg_dtype tg_onnx_input_dtype(const tg_onnx_node *node, int index)
{
    return tg_dtype_of(node->inputs.at[index]->tensor);
}

tg_onnx_list tg_onnx_input_dims(const tg_onnx_node *node, int index)
{
    if (!tg_onnx_has_input(node, index))
        return (tg_onnx_list){};
    return tg_onnx_dims(node->importer, node->inputs.at[index]);
}

tg_onnx_list tg_onnx_input_numbers(const tg_onnx_node *node, int index)
{
    /* Only a value with no symbolic element can be computed, and the failure names the cause. */
    if (tg_onnx_has_input(node, index) && node->inputs.at[index]->obstacle)
        tg_onnx_elements(node->importer, node->inputs.at[index], TG_I64);
    return tg_onnx_input_dims(node, index);
}

static tg_onnx_value *single_input(const tg_onnx_node *node, int index)
{
    tg_onnx_require_inputs(node, index, index + 1);
    tg_onnx_value *value = node->inputs.at[index];
    if (tg_element_count(value->tensor) != 1)
        tg_fail(TG_ERR_SHAPE, "'%s' must have one element", value->name);
    return value;
}

tg_dim tg_onnx_input_dim(const tg_onnx_node *node, int index)
{
    return tg_onnx_dims(node->importer, single_input(node, index)).at[0];
}

int64_t tg_onnx_input_number(const tg_onnx_node *node, int index, int64_t absent)
{
    if (!tg_onnx_has_input(node, index))
        return absent;
    const int64_t *number = tg_onnx_elements(node->importer, single_input(node, index), TG_I64);
    return *number;
}

double tg_onnx_input_real(const tg_onnx_node *node, int index)
{
    return *(const double *)tg_onnx_elements(node->importer, single_input(node, index), TG_F64);
}

bool tg_onnx_is_late(const tg_onnx_node *node, int index)
{
    return tg_onnx_has_input(node, index) && node->inputs.at[index]->obstacle &&
           !node->inputs.at[index]->dims;
}

tg_onnx_list tg_onnx_input_lengths(tg_onnx_node *node, int index)
{
    tg_tensor *x = tg_flatten(tg_onnx_input(node, index));
    tg_dim count = tg_element_count(x);
    if (!tg_onnx_is_late(node, index) || !tg_dim_is_number(count) || count > TG_MAX_RANK)
        return tg_onnx_input_dims(node, index);
    tg_dim *lengths = TG_NEW(tg_onnx_arena(node), tg_dim, count);
    for (int i = 0; i < count; i++)
        lengths[i] = tg_onnx_computed_length(node, tg_onnx_column(x, i), TG_NO_BOUND);
    return (tg_onnx_list){lengths, (int)count};
}

tg_onnx_list tg_onnx_moved_dims(tg_onnx_node *node, const char *name, int index, int since)
{
    if (tg_onnx_opset(node) >= since)
        return tg_onnx_input_dims(node, index);
    if (tg_onnx_has_input(node, index))
        tg_fail(TG_ERR_FORMAT, "'%s' is an attribute before opset %d, not an input", name, since);
    return tg_onnx_ints(node, name);
}

tg_axes tg_onnx_moved_axes(tg_onnx_node *node, const char *name, int index, int since, int rank)
{
    return tg_onnx_axes(tg_onnx_opset(node) >= since ? tg_onnx_input_numbers(node, index)
                                                     : tg_onnx_moved_dims(node, name, index, since),
                        rank);
}

bool tg_onnx_has_output(const tg_onnx_node *node, int index)
{
    return index < node->outputs.count && node->outputs.at[index];
}

void tg_onnx_set_output(tg_onnx_node *node, int index, tg_tensor *result)
{
    if (tg_onnx_has_output(node, index))
        node->results[index] = result;
}

tg_tensor *tg_onnx_declare_output(tg_onnx_node *node, int index, tg_tensor *x, tg_dtype dtype)
{
    if (index < node->outputs.count)
        node->output_dtypes[index] = dtype;
    return tg_dtype_of(x) == dtype ? x : tg_cast(x, tg_working_dtype(dtype));
}

void tg_onnx_set_typed_output(tg_onnx_node *node, int index, tg_tensor *result, tg_dtype dtype)
{
    tg_onnx_set_output(node, index, tg_onnx_declare_output(node, index, result, dtype));
}

void tg_onnx_obstruct(tg_onnx_node *node, const char *obstacle)
{
    TG_EACH (output, node->outputs) {
        if (*output && !(*output)->obstacle) {
            (*output)->obstacle = obstacle;
            (*output)->is_constant = false;
        }
    }
}

tg_dim tg_onnx_computed_length(tg_onnx_node *node, tg_tensor *count, tg_dim bound)
{
    tg_raise_graph_error(node->g);
    const char *name =
        tg_format(tg_onnx_arena(node), "%s_%d", node->op->name, node->importer->length_count++);
    tg_dim length = tg_computed_length(count, name, bound);
    if (!tg_dim_is_number(length))
        tg_onnx_obstruct(node, "a length that the data decides");
    return length;
}

static const TgOnnx__AttributeProto *read_attribute(tg_onnx_node *node, const char *name)
{
    for (size_t i = 0; i < node->proto->n_attribute; i++) {
        if (strcmp(tg_onnx_text(node->proto->attribute[i]->name), name) == 0) {
            node->attribute_was_read[i] = true;
            return node->proto->attribute[i];
        }
    }
    return NULL;
}

void tg_onnx_dismiss(tg_onnx_node *node, const char *name)
{
    read_attribute(node, name);
}

void tg_onnx_check_attributes(const tg_onnx_node *node)
{
    for (size_t i = 0; i < node->proto->n_attribute; i++)
        if (!node->attribute_was_read[i])
            tg_fail(TG_ERR_UNSUPPORTED, "the attribute '%s' is not supported",
                    tg_onnx_text(node->proto->attribute[i]->name));
}

const TgOnnx__AttributeProto *tg_onnx_attribute(tg_onnx_node *node, const char *name,
                                                TgOnnx__AttributeProto__AttributeType type)
{
    const TgOnnx__AttributeProto *attribute = read_attribute(node, name);
    if (attribute && attribute->type != type) {
        const ProtobufCEnumValue *expected = protobuf_c_enum_descriptor_get_value(
            &tg_onnx__attribute_proto__attribute_type__descriptor, (int)type);
        tg_fail(TG_ERR_FORMAT, "the attribute '%s' must have the type %s", name, expected->name);
    }
    return attribute;
}

int tg_onnx_int(tg_onnx_node *node, const char *name, int absent)
{
    const TgOnnx__AttributeProto *attribute = TG_ONNX_ATTRIBUTE(node, name, INT);
    if (!attribute)
        return absent;
    if (attribute->i < -INT_MAX || attribute->i > INT_MAX)
        tg_fail(TG_ERR_ARG, "%s=%" PRId64 " is out of range", name, attribute->i);
    return (int)attribute->i;
}

int tg_onnx_required_int(tg_onnx_node *node, const char *name)
{
    if (!read_attribute(node, name))
        tg_fail(TG_ERR_FORMAT, "the attribute '%s' is missing", name);
    return tg_onnx_int(node, name, 0);
}

void tg_onnx_only(tg_onnx_node *node, const char *name, int value)
{
    int given = tg_onnx_int(node, name, value);
    if (given != value)
        tg_fail(TG_ERR_UNSUPPORTED, "%s=%d is not supported", name, given);
}

double tg_onnx_real(tg_onnx_node *node, const char *name, float absent)
{
    const TgOnnx__AttributeProto *attribute = TG_ONNX_ATTRIBUTE(node, name, FLOAT);
    return attribute ? attribute->f : absent;
}

tg_onnx_list tg_onnx_ints(tg_onnx_node *node, const char *name)
{
    const TgOnnx__AttributeProto *attribute = TG_ONNX_ATTRIBUTE(node, name, INTS);
    if (!attribute)
        return (tg_onnx_list){};
    return tg_onnx_saturate(tg_onnx_arena(node), attribute->ints, attribute->n_ints);
}

int tg_onnx_count(tg_onnx_node *node, const char *name, int absent)
{
    int count = absent ? tg_onnx_int(node, name, absent) : tg_onnx_required_int(node, name);
    if (count < 1)
        tg_fail(TG_ERR_ARG, "%s=%d is not positive", name, count);
    return count;
}

tg_dtype tg_onnx_dtype_attribute(tg_onnx_node *node, const char *name, tg_dtype absent)
{
    int element_type = tg_onnx_int(node, name, 0);
    return element_type ? tg_onnx_dtype(element_type) : absent;
}

const TgOnnx__GraphProto *tg_onnx_body(tg_onnx_node *node, const char *name, int outputs)
{
    const TgOnnx__AttributeProto *attribute = TG_ONNX_ATTRIBUTE(node, name, GRAPH);
    if (!attribute || !attribute->g)
        tg_fail(TG_ERR_FORMAT, "the attribute '%s' is missing", name);
    tg_onnx_expect_count("the list of the body's outputs", (int)attribute->g->n_output, outputs);
    return attribute->g;
}

const char *tg_onnx_string(tg_arena *arena, ProtobufCBinaryData bytes)
{
    return bytes.len ? tg_format(arena, "%.*s", (int)bytes.len, (const char *)bytes.data) : "";
}

int tg_onnx_choice(tg_onnx_node *node, const char *name, const char *const *choices)
{
    const TgOnnx__AttributeProto *attribute = TG_ONNX_ATTRIBUTE(node, name, STRING);
    if (!attribute || !attribute->s.len)
        return 0;
    const char *given = tg_onnx_string(tg_onnx_arena(node), attribute->s);
    for (int i = 0; choices[i]; i++)
        if (strcmp(given, choices[i]) == 0)
            return i;
    tg_fail(TG_ERR_UNSUPPORTED, "%s=%s is not supported", name, given);
}

tg_ints tg_onnx_short_list(tg_onnx_list list)
{
    tg_ints ints = TG_NO_INTS;
    TG_EACH (item, list)
        tg_ints_push(&ints, *item);
    return ints;
}

int tg_onnx_axis(int64_t axis, int rank)
{
    if (axis < -rank || axis >= rank)
        tg_fail(TG_ERR_ARG, "there is no axis %" PRId64 " at rank %d", axis, rank);
    return (int)(axis < 0 ? axis + rank : axis);
}

tg_axes tg_onnx_axes(tg_onnx_list axes, int rank)
{
    tg_axes distinct = TG_NO_INTS;
    TG_EACH (given, axes) {
        int axis = tg_onnx_axis(*given, rank);
        if (tg_ints_find(&distinct, axis) >= 0)
            tg_fail(TG_ERR_ARG, "axis %d is listed twice", axis);
        tg_ints_push(&distinct, axis);
    }
    return distinct;
}

void tg_onnx_expect_count(const char *name, int count, int expected)
{
    if (count != expected)
        tg_fail(TG_ERR_SHAPE, "'%s' has %d elements but needs %d", name, count, expected);
}

tg_tensor *tg_onnx_unary(tg_onnx_node *node)
{
    return node->op->unary(tg_onnx_input(node, 0));
}

tg_tensor *tg_onnx_binary(tg_onnx_node *node)
{
    tg_tensor *result = tg_onnx_input(node, 0);
    for (int i = 1; i < node->inputs.count; i++) {
        tg_tensor *pair[] = {result, tg_onnx_input(node, i)};
        tg_onnx_stretch_operands(pair, TG_COUNT_OF(pair), 0);
        result = node->op->binary(pair[0], pair[1]);
    }
    return result;
}
