#include "formats/models.h"

#include "folder.h"
#include "support/vec.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static tg_arena arena;
static TgOnnx__ModelProto *model;
static TG_VEC(TgOnnx__GraphProto *) outer_graphs;

#define NEW(type, ...) ((type *)tg_arena_copy(&arena, &(type)__VA_ARGS__, sizeof(type)))

/* Appends to a repeated field, whose room doubles at each power of two. */
#define APPEND(message, field, item)                                                               \
    do {                                                                                           \
        size_t count = (message)->n_##field++;                                                     \
        if ((count & (count - 1)) == 0) {                                                          \
            void *grown = tg_alloc(&arena, 2 * count + 1, sizeof *(message)->field);               \
            (message)->field =                                                                     \
                count ? memcpy(grown, (message)->field, count * sizeof *(message)->field) : grown; \
        }                                                                                          \
        (message)->field[count] = (item);                                                          \
    } while (0)

static char *copy(const char *text)
{
    return tg_format(&arena, "%s", text);
}

#define EACH_WORD(word, text)                                          \
    for (char *rest, *(word) = strtok_r(copy(text), " ", &rest); word; \
         (word) = strtok_r(NULL, " ", &rest))

TgOnnx__ModelProto *new_model(int opset)
{
    tg_arena_free(&arena);
    outer_graphs.count = outer_graphs.capacity = 0;
    model = NEW(TgOnnx__ModelProto, TG_ONNX__MODEL_PROTO__INIT);
    model->graph = NEW(TgOnnx__GraphProto, TG_ONNX__GRAPH_PROTO__INIT);
    APPEND(model, opset_import,
           NEW(TgOnnx__OperatorSetIdProto, TG_ONNX__OPERATOR_SET_ID_PROTO__INIT));
    model->opset_import[0]->has_version = true;
    model->opset_import[0]->version = opset;
    return model;
}

static TgOnnx__ValueInfoProto *new_value(const char *name)
{
    TgOnnx__ValueInfoProto *value = NEW(TgOnnx__ValueInfoProto, TG_ONNX__VALUE_INFO_PROTO__INIT);
    value->name = copy(name);
    return value;
}

static TgOnnx__TensorShapeProto__Dimension *new_axis(char *word)
{
    TgOnnx__TensorShapeProto__Dimension *axis =
        NEW(TgOnnx__TensorShapeProto__Dimension, TG_ONNX__TENSOR_SHAPE_PROTO__DIMENSION__INIT);
    if (isdigit(*word)) {
        axis->value_case = TG_ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
        axis->dim_value = strtoll(word, NULL, 10);
    } else if (*word != '?') {
        axis->value_case = TG_ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM;
        axis->dim_param = word;
    }
    return axis;
}

void add_input(const char *name, int element_type, const char *shape)
{
    TgOnnx__TypeProto__Tensor *type =
        NEW(TgOnnx__TypeProto__Tensor, TG_ONNX__TYPE_PROTO__TENSOR__INIT);
    type->has_elem_type = true;
    type->elem_type = element_type;
    type->shape = NEW(TgOnnx__TensorShapeProto, TG_ONNX__TENSOR_SHAPE_PROTO__INIT);
    EACH_WORD(word, shape)
    APPEND(type->shape, dim, new_axis(word));

    TgOnnx__ValueInfoProto *input = new_value(name);
    input->type = NEW(TgOnnx__TypeProto, TG_ONNX__TYPE_PROTO__INIT);
    input->type->value_case = TG_ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    input->type->tensor_type = type;
    APPEND(model->graph, input, input);
}

void add_output(const char *name)
{
    APPEND(model->graph, output, new_value(name));
}

static TgOnnx__TensorProto *add_initializer(const char *name, int element_type, const char *shape,
                                            size_t *element_count)
{
    TgOnnx__TensorProto *tensor = NEW(TgOnnx__TensorProto, TG_ONNX__TENSOR_PROTO__INIT);
    tensor->name = copy(name);
    tensor->has_data_type = true;
    tensor->data_type = element_type;
    *element_count = 1;
    EACH_WORD(word, shape)
    {
        APPEND(tensor, dims, strtoll(word, NULL, 10));
        *element_count *= (size_t)tensor->dims[tensor->n_dims - 1];
    }
    APPEND(model->graph, initializer, tensor);
    return tensor;
}

TgOnnx__TensorProto *add_floats(const char *name, const char *shape, const char *values)
{
    size_t count = 0;
    TgOnnx__TensorProto *tensor = add_initializer(name, ONNX_TYPE(FLOAT), shape, &count);
    float *elements = TG_NEW(&arena, float, count);
    tensor->has_raw_data = true;
    tensor->raw_data = (ProtobufCBinaryData){count * sizeof(float), (uint8_t *)elements};
    EACH_WORD(word, values)
    *elements++ = strtof(word, NULL);
    return tensor;
}

TgOnnx__TensorProto *add_random_floats(const char *name, const char *shape, double min, double max)
{
    TgOnnx__TensorProto *tensor = add_floats(name, shape, "");
    for (size_t i = 0; i < tensor->raw_data.len / sizeof(float); i++)
        ((float *)tensor->raw_data.data)[i] = (float)random_real(min, max);
    return tensor;
}

TgOnnx__TensorProto *add_integers(const char *name, const char *shape, const char *values)
{
    size_t count = 0;
    TgOnnx__TensorProto *tensor = add_initializer(name, ONNX_TYPE(INT64), shape, &count);
    int64_t *elements = tensor->int64_data = TG_NEW(&arena, int64_t, count);
    tensor->n_int64_data = count;
    EACH_WORD(word, values)
    *elements++ = strtoll(word, NULL, 10);
    return tensor;
}

static void add_external_field(TgOnnx__TensorProto *tensor, const char *key, const char *value)
{
    TgOnnx__StringStringEntryProto *field =
        NEW(TgOnnx__StringStringEntryProto, TG_ONNX__STRING_STRING_ENTRY_PROTO__INIT);
    field->key = copy(key);
    field->value = copy(value);
    APPEND(tensor, external_data, field);
}

void move_to_file(TgOnnx__TensorProto *tensor, const char *location, const char *offset)
{
    tensor->has_raw_data = false;
    tensor->has_data_location = true;
    tensor->data_location = TG_ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL;
    add_external_field(tensor, "location", location);
    add_external_field(tensor, "offset", offset);
}

TgOnnx__NodeProto *add_node(const char *op, const char *inputs, const char *outputs)
{
    TgOnnx__NodeProto *node = NEW(TgOnnx__NodeProto, TG_ONNX__NODE_PROTO__INIT);
    node->op_type = copy(op);
    EACH_WORD(word, inputs)
    APPEND(node, input, word + (*word == '-'));
    EACH_WORD(word, outputs)
    APPEND(node, output, word + (*word == '-'));
    APPEND(model->graph, node, node);
    return node;
}

static TgOnnx__AttributeProto *add_attribute(const char *name,
                                             TgOnnx__AttributeProto__AttributeType type)
{
    TgOnnx__AttributeProto *attribute = NEW(TgOnnx__AttributeProto, TG_ONNX__ATTRIBUTE_PROTO__INIT);
    attribute->name = copy(name);
    attribute->has_type = true;
    attribute->type = type;
    APPEND(model->graph->node[model->graph->n_node - 1], attribute, attribute);
    return attribute;
}

#define ADD_ATTRIBUTE(name, type) \
    add_attribute(name, TG_ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__##type)

void add_cast(const char *input, const char *output, int element_type)
{
    add_node("Cast", input, output);
    with_int("to", element_type);
}

void with_int(const char *name, int64_t value)
{
    TgOnnx__AttributeProto *attribute = ADD_ATTRIBUTE(name, INT);
    attribute->has_i = true;
    attribute->i = value;
}

void with_real(const char *name, float value)
{
    TgOnnx__AttributeProto *attribute = ADD_ATTRIBUTE(name, FLOAT);
    attribute->has_f = true;
    attribute->f = value;
}

void with_ints(const char *name, const char *values)
{
    TgOnnx__AttributeProto *attribute = ADD_ATTRIBUTE(name, INTS);
    EACH_WORD(word, values)
    APPEND(attribute, ints, strtoll(word, NULL, 10));
}

void with_text(const char *name, const char *value)
{
    TgOnnx__AttributeProto *attribute = ADD_ATTRIBUTE(name, STRING);
    attribute->has_s = true;
    attribute->s = (ProtobufCBinaryData){strlen(value), (uint8_t *)copy(value)};
}

void with_graph(const char *name, TgOnnx__GraphProto *body)
{
    ADD_ATTRIBUTE(name, GRAPH)->g = body;
}

void begin_body(void)
{
    TG_PUSH(&arena, outer_graphs, model->graph);
    model->graph = NEW(TgOnnx__GraphProto, TG_ONNX__GRAPH_PROTO__INIT);
}

TgOnnx__GraphProto *end_body(const char *inputs, const char *outputs)
{
    TgOnnx__GraphProto *body = model->graph;
    EACH_WORD(word, inputs)
    APPEND(body, input, new_value(word));
    EACH_WORD(word, outputs)
    APPEND(body, output, new_value(word));
    model->graph = outer_graphs.at[--outer_graphs.count];
    return body;
}

void end_function(const char *name, const char *inputs, const char *outputs)
{
    const TgOnnx__GraphProto *body = end_body("", "");
    TgOnnx__FunctionProto *function = NEW(TgOnnx__FunctionProto, TG_ONNX__FUNCTION_PROTO__INIT);
    function->name = copy(name);
    function->domain = "local";
    function->node = body->node;
    function->n_node = body->n_node;
    EACH_WORD(word, inputs)
    APPEND(function, input, word);
    EACH_WORD(word, outputs)
    APPEND(function, output, word);
    APPEND(model, functions, function);
}

void add_call(const char *function, const char *inputs, const char *outputs)
{
    add_node(function, inputs, outputs)->domain = "local";
}

void with_reference(const char *name, const char *attribute_of_call)
{
    ADD_ATTRIBUTE(name, UNDEFINED)->ref_attr_name = copy(attribute_of_call);
}

tg_bytes model_bytes(void)
{
    uint8_t *bytes = tg_alloc(&arena, tg_onnx__model_proto__get_packed_size(model), 1);
    return (tg_bytes){bytes, tg_onnx__model_proto__pack(model, bytes)};
}

void save_model(const char *path)
{
    tg_bytes bytes = model_bytes();
    write_bytes(path, bytes.at, bytes.size);
}

tg_status import_model(const tg_onnx_options *options)
{
    tg_bytes bytes = model_bytes();
    return tg_load_onnx(graph, bytes.at, bytes.size, options);
}

tg_tensor *import_output(const char *name)
{
    add_output(name);
    ck_assert_msg(import_model(NULL) == TG_OK, "%s", tg_graph_error(graph));
    return tg_graph_find_output(graph, name);
}
