/* The values that a model starts from: its initializers, and its inputs with their dynamic axes. */
#include "formats/onnx/importer.h"
#include "support/text.h"

#include <inttypes.h>
#include <string.h>

void tg_onnx_bind(tg_onnx_importer *importer, const char *name, tg_onnx_value *value)
{
    if (tg_map_find(&importer->scope.values, name, strlen(name)))
        tg_fail(TG_ERR_FORMAT, "'%s' is defined twice", name);
    if (!value->name)
        value->name = name;
    tg_map_set(importer->store.arena, &importer->scope.values, name, strlen(name), value);
}

tg_onnx_value *tg_onnx_define(tg_onnx_importer *importer, const char *name)
{
    tg_onnx_value *value = TG_NEW(importer->store.arena, tg_onnx_value, 1);
    tg_onnx_bind(importer, name, value);
    return value;
}

tg_onnx_value *tg_onnx_find_value(const tg_onnx_importer *importer, const char *name)
{
    for (const tg_onnx_scope *scope = &importer->scope; scope; scope = scope->outer) {
        tg_onnx_value *value = tg_map_find(&scope->values, name, strlen(name));
        if (value)
            return value;
    }
    return NULL;
}

tg_onnx_value *tg_onnx_lookup(const tg_onnx_importer *importer, const char *name)
{
    tg_onnx_value *value = tg_onnx_find_value(importer, name);
    if (!value)
        tg_fail(TG_ERR_FORMAT, "'%s' is no input, initializer or output of a node", name);
    return value;
}

typedef struct {
    tg_dimension bounds;
    const char *source; /* of those bounds, for messages */
    tg_dim fed;         /* the symbolic length that a tensor gave it, or 0 */
} dynamic_axis;

typedef struct {
    tg_onnx_importer *importer;
    tg_arena *arena;
    tg_map declarations, given; /* of inputs, by name */
    tg_map axes;                /* a dynamic_axis, by name */
    tg_text input_names, axis_names;
} interface;

static void *find(const tg_map *map, const char *name)
{
    return tg_map_find(map, name, strlen(name));
}

static void add_name(tg_text *names, tg_map *map, const char *name, const void *item)
{
    tg_text_add(names, "%s'%s'", names->length ? ", " : "", name);
    tg_map_set(names->arena, map, name, strlen(name), item);
}

static const char *listed(const tg_text *names)
{
    return names->length ? tg_text_string(names) : "none";
}

static const TgOnnx__TypeProto__Tensor *tensor_type(const TgOnnx__ValueInfoProto *input)
{
    if (!input->type)
        tg_fail(TG_ERR_FORMAT, "it has no type");
    if (input->type->value_case != TG_ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE)
        tg_fail(TG_ERR_UNSUPPORTED,
                "sequences, maps, optionals and sparse tensors are not supported");
    return input->type->tensor_type;
}

static int declared_rank(const TgOnnx__ValueInfoProto *input)
{
    const TgOnnx__TensorShapeProto *shape = tensor_type(input)->shape;
    return shape ? (int)shape->n_dim : -1;
}

/* The name of a dynamic axis. Of any other it gives NULL, and sets `length`. */
static const char *declared_axis(tg_arena *arena, const TgOnnx__ValueInfoProto *input, int axis,
                                 tg_dim *length)
{
    const TgOnnx__TensorShapeProto__Dimension *dim = tensor_type(input)->shape->dim[axis];
    if (dim->value_case == TG_ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE &&
        dim->dim_value >= 0) {
        if (!tg_dim_is_number(dim->dim_value))
            tg_fail(TG_ERR_SHAPE, "axis %d has the length %" PRId64, axis, dim->dim_value);
        *length = dim->dim_value;
        return NULL;
    }
    if (dim->value_case == TG_ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM &&
        *tg_onnx_text(dim->dim_param))
        return dim->dim_param;
    return tg_format(arena, "%s_%d", tg_onnx_text(input->name), axis);
}

static const char *enter_input(interface *model, const TgOnnx__ValueInfoProto *input)
{
    const char *name = tg_onnx_text(input->name);
    model->importer->place = tg_format(model->arena, "input '%s'", name);
    return name;
}

static void declare_input(interface *model, const TgOnnx__ValueInfoProto *input)
{
    add_name(&model->input_names, &model->declarations, enter_input(model, input), input);
    for (int i = 0; i < declared_rank(input); i++) {
        tg_dim length = 0;
        const char *name = declared_axis(model->arena, input, i, &length);
        if (!name || find(&model->axes, name))
            continue;
        dynamic_axis *axis = TG_NEW(model->arena, dynamic_axis, 1);
        axis->bounds = (tg_dimension){name, 0, TG_DIM_LIMIT};
        add_name(&model->axis_names, &model->axes, name, axis);
    }
    model->importer->place = NULL;
}

static const char *bounds_text(tg_arena *arena, tg_dimension bounds)
{
    if (bounds.min == bounds.max)
        return tg_format(arena, "%" PRId64, bounds.min);
    return tg_format(arena, "%" PRId64 "..%" PRId64, bounds.min, bounds.max);
}

static void bound_axis(interface *model, tg_dimension bounds, const char *source)
{
    dynamic_axis *axis = find(&model->axes, tg_onnx_text(bounds.name));
    if (!axis)
        tg_fail(TG_ERR_ARG, "the model has no dimension '%s'; it has %s", tg_onnx_text(bounds.name),
                listed(&model->axis_names));
    if (bounds.min < 0 || bounds.min > bounds.max || bounds.min >= TG_DIM_LIMIT)
        tg_fail(TG_ERR_ARG, "the dimension '%s' cannot be %s", bounds.name,
                bounds_text(model->arena, bounds));
    if (axis->source && (bounds.min < axis->bounds.min || bounds.max > axis->bounds.max))
        tg_fail(TG_ERR_SHAPE, "the dimension '%s' is %s by %s, but %s by %s", bounds.name,
                bounds_text(model->arena, bounds), source, bounds_text(model->arena, axis->bounds),
                axis->source);
    *axis = (dynamic_axis){bounds, source};
}

[[noreturn]] static void refuse_given(const interface *model, const TgOnnx__ValueInfoProto *input,
                                      const tg_buffer *given, tg_status status)
{
    tg_text text = {model->arena};
    tg_text_add(&text, "the model takes %s[",
                tg_dtype_name(tg_onnx_dtype(tensor_type(input)->elem_type)));
    for (int i = 0; i < declared_rank(input); i++) {
        tg_dim length = 0;
        const char *name = declared_axis(model->arena, input, i, &length);
        tg_text_add(&text, "%s%s", i ? "," : "",
                    name ? name : tg_dim_text(model->importer->graph, length));
    }
    tg_text_add(&text, "] but was given %s[", tg_dtype_name(given->dtype));
    for (int i = 0; i < given->shape.count; i++)
        tg_text_add(&text, "%s%s", i ? "," : "",
                    tg_dim_text(model->importer->graph, given->shape.at[i]));
    tg_fail(status, "%s]", tg_text_string(&text));
}

static tg_buffer type_given(const interface *model, const tg_onnx_known_input *given)
{
    if (!given->tensor) {
        tg_checked_bytes(&given->buffer);
        return given->buffer;
    }
    if (tg_graph_of(given->tensor) != model->importer->graph)
        tg_fail(TG_ERR_ARG, "its tensor belongs to another graph");
    return (tg_buffer){NULL, tg_dtype_of(given->tensor), tg_shape_of(given->tensor)};
}

static void give_length(interface *model, const char *name, tg_dim length)
{
    tg_graph *g = model->importer->graph;
    tg_dimension bounds = {name, tg_dim_lower_bound(g, length), tg_dim_upper_bound(g, length)};
    bounds.min = bounds.min < 0 ? 0 : bounds.min;
    bound_axis(model, bounds, model->importer->place);
    dynamic_axis *axis = find(&model->axes, name);
    axis->fed = tg_dim_is_number(length) ? 0 : length;
}

static void accept_given(interface *model, const tg_onnx_known_input *given)
{
    const TgOnnx__ValueInfoProto *input = find(&model->declarations, tg_onnx_text(given->name));
    if (!input)
        tg_fail(TG_ERR_ARG, "the model has no input '%s'; it has %s", tg_onnx_text(given->name),
                listed(&model->input_names));
    const char *name = enter_input(model, input);
    const tg_buffer type = type_given(model, given), *buffer = &type;
    if (buffer->dtype != tg_onnx_dtype(tensor_type(input)->elem_type))
        refuse_given(model, input, buffer, TG_ERR_DTYPE);
    if (declared_rank(input) >= 0 && declared_rank(input) != buffer->shape.count)
        refuse_given(model, input, buffer, TG_ERR_SHAPE);

    for (int i = 0; i < declared_rank(input); i++) {
        tg_dim length = buffer->shape.at[i];
        const char *axis = declared_axis(model->arena, input, i, &length);
        if (length != buffer->shape.at[i])
            refuse_given(model, input, buffer, TG_ERR_SHAPE);
        if (axis)
            give_length(model, axis, length);
    }
    tg_map_set(model->arena, &model->given, name, strlen(name), given);
    model->importer->place = NULL;
}

static tg_shape declared_shape(const interface *model, const TgOnnx__ValueInfoProto *input)
{
    if (declared_rank(input) < 0)
        tg_fail(TG_ERR_UNSUPPORTED, "the model does not state its rank, so give it a shape");
    tg_shape shape = TG_NO_INTS;
    for (int i = 0; i < declared_rank(input); i++) {
        tg_dim length = 0;
        const char *name = declared_axis(model->arena, input, i, &length);
        if (name) {
            const dynamic_axis *axis = find(&model->axes, name);
            length = axis->fed ? axis->fed
                               : tg_bounded_symbol(model->importer->graph, name, axis->bounds.min,
                                                   axis->bounds.max);
        }
        tg_ints_push(&shape, length);
    }
    return shape;
}

static void import_input(interface *model, const TgOnnx__ValueInfoProto *input)
{
    tg_onnx_importer *importer = model->importer;
    const char *name = enter_input(model, input);
    const tg_onnx_known_input *given = find(&model->given, name);
    tg_onnx_value *value = tg_onnx_define(importer, name);
    value->obstacle = importer->place;
    if (given && given->tensor) {
        value->tensor = given->tensor;
        return;
    }

    tg_dtype dtype = tg_onnx_dtype(tensor_type(input)->elem_type);
    tg_shape shape = given ? given->buffer.shape : declared_shape(model, input);
    value->tensor = tg_input(importer->graph, name, dtype, shape);
    tg_raise_graph_error(importer->graph);
    if (given && given->buffer.data) {
        value->elements = given->buffer;
        value->obstacle = NULL;
    }
}

void tg_onnx_import_initializer(tg_onnx_importer *importer, const TgOnnx__TensorProto *initializer)
{
    const char *name = tg_onnx_text(initializer->name);
    importer->place = tg_format(importer->store.arena, "initializer '%s'", name);
    tg_onnx_set_constant(importer, tg_onnx_define(importer, name),
                         tg_onnx_decode_tensor(&importer->store, initializer));
}

void tg_onnx_import_inputs(tg_onnx_importer *importer, const TgOnnx__GraphProto *graph,
                           const tg_onnx_options *options)
{
    if (graph->n_sparse_initializer)
        tg_fail(TG_ERR_UNSUPPORTED, "sparse initializers are not supported");
    tg_arena *arena = importer->store.arena;
    interface model = {importer, arena, .input_names = {arena}, .axis_names = {arena}};
    for (size_t i = 0; i < graph->n_input; i++)
        declare_input(&model, graph->input[i]);
    for (int i = 0; i < options->dimension_count; i++)
        bound_axis(&model, options->dimensions[i], "the options");
    for (int i = 0; i < options->input_count; i++)
        accept_given(&model, &options->inputs[i]);

    /* An input may have an initializer as its default, which makes it a constant unless given. */
    tg_map constants = {};
    for (size_t i = 0; i < graph->n_initializer; i++) {
        const char *name = tg_onnx_text(graph->initializer[i]->name);
        if (find(&model.given, name))
            continue;
        tg_onnx_import_initializer(importer, graph->initializer[i]);
        tg_map_set(arena, &constants, name, strlen(name), name);
    }
    for (size_t i = 0; i < graph->n_input; i++)
        if (!find(&constants, tg_onnx_text(graph->input[i]->name)))
            import_input(&model, graph->input[i]);
}
