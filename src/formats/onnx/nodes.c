#include "formats/onnx/nodes.h"

#include "formats/onnx/functions.h"
#include "formats/onnx/halves.h"
#include "formats/onnx/node.h"
#include "formats/onnx/order.h"
#include "support/limits.h"

/* What a function's input is bound to where a call does not give it. */
static tg_onnx_value left_out = {"an input", .obstacle = "left out"};

tg_onnx_value *tg_onnx_late_value(tg_onnx_importer *importer, tg_tensor *tensor,
                                  const char *obstacle)
{
    tg_onnx_value value = {.tensor = tensor, .obstacle = obstacle};
    return tg_arena_copy(importer->store.arena, &value, sizeof value);
}

tg_onnx_value *tg_onnx_late_carried(tg_onnx_importer *importer, tg_tensor *carried, tg_dtype dtype,
                                    const char *obstacle)
{
    tg_onnx_value *value = tg_onnx_late_value(importer, NULL, obstacle);
    tg_onnx_set_carried(value, carried, dtype);
    tg_raise_graph_error(importer->graph);
    return value;
}

tg_onnx_value *tg_onnx_number_value(tg_onnx_importer *importer, tg_dtype dtype, tg_dim number)
{
    tg_onnx_value *value = TG_NEW(importer->store.arena, tg_onnx_value, 1);
    tg_onnx_set_dims(importer, value, dtype, TG_SCALAR_SHAPE, &number);
    return value;
}

tg_tensor *tg_onnx_tensor_of(const tg_onnx_value *value)
{
    if (!value->tensor)
        tg_fail(TG_ERR_UNSUPPORTED, "'%s' is %s, which is not supported here", value->name,
                value->obstacle);
    return value->tensor;
}

static void connect_inputs(tg_onnx_node *node)
{
    const TgOnnx__NodeProto *proto = node->proto;
    const tg_onnx_operator *op = node->op;
    if (proto->n_input > (size_t)op->max_inputs)
        tg_fail(TG_ERR_FORMAT, "it has %zu inputs but takes at most %d", proto->n_input,
                op->max_inputs);
    for (size_t i = 0; i < proto->n_input; i++) {
        const char *name = proto->input[i];
        tg_onnx_value *input = *name ? tg_onnx_lookup(node->importer, name) : NULL;
        TG_PUSH(tg_onnx_arena(node), node->inputs, input == &left_out ? NULL : input);
    }
    bool all_required = op->max_inputs == TG_VARIADIC && op->min_inputs && node->inputs.count;
    tg_onnx_require_inputs(node, 0, all_required ? node->inputs.count : op->min_inputs);
}

static void define_outputs(tg_onnx_node *node)
{
    const char *obstacle = NULL;
    bool is_constant = true;
    for (int i = 0; i < node->inputs.count && !obstacle; i++) {
        if (tg_onnx_reads_input(node, i)) {
            obstacle = node->inputs.at[i]->obstacle;
            is_constant &= node->inputs.at[i]->is_constant;
        }
    }

    for (int i = 0; i < node->outputs.count; i++) {
        const char *name = node->proto->output[i];
        if (!*name)
            continue;
        node->outputs.at[i] = tg_onnx_define(node->importer, name);
        *node->outputs.at[i] = (tg_onnx_value){name, .producer = node, .obstacle = obstacle,
                                               .is_constant = is_constant};
    }
    if (!node->outputs.at[0] && (node->op->define || node->op->fold))
        tg_fail(TG_ERR_FORMAT, "output 0 is missing");
}

/* That of the float outputs, unless the operator declares another. */
static tg_dtype first_float_dtype(const tg_onnx_node *node)
{
    TG_EACH (input, node->inputs)
        if (*input && tg_dtype_is(tg_dtype_of((*input)->tensor), TG_FLOAT))
            return tg_dtype_of((*input)->tensor);
    return TG_F32;
}

static void record_in_model(tg_onnx_node *node)
{
    tg_dtype dtype = first_float_dtype(node);
    for (int i = 0; i < node->outputs.count; i++)
        node->output_dtypes[i] = dtype;
    tg_onnx_record(node, node->importer->graph);
    for (int i = 0; i < node->outputs.count; i++)
        if (node->outputs.at[i])
            tg_onnx_set_carried(node->outputs.at[i], node->results[i], node->output_dtypes[i]);
    tg_raise_graph_error(node->g);
}

[[noreturn]] static void refuse_output(const char *name)
{
    tg_fail(TG_ERR_UNSUPPORTED, "the output '%s' is not supported", name);
}

static void compute_outputs(tg_onnx_node *node)
{
    for (int i = 0; i < node->inputs.count; i++)
        node->operands[i] = node->inputs.at[i] ? tg_onnx_carried(node->inputs.at[i]) : NULL;
    define_outputs(node);
    if (node->op->define)
        node->op->define(node, node->outputs.at[0]);
    else
        record_in_model(node);

    tg_onnx_check_attributes(node);
    TG_EACH (output, node->outputs)
        if (*output && !(*output)->tensor)
            refuse_output((*output)->name);
    tg_onnx_fold(node);
}

static void bind_outputs(tg_onnx_importer *importer, const TgOnnx__NodeProto *proto,
                         tg_onnx_values outputs)
{
    for (size_t i = 0; i < proto->n_output; i++) {
        if (!*proto->output[i])
            continue;
        if (i >= (size_t)outputs.count || !outputs.at[i] || outputs.at[i] == &left_out)
            refuse_output(proto->output[i]);
        tg_onnx_bind(importer, proto->output[i], outputs.at[i]);
    }
}

static void apply_operator(tg_onnx_importer *importer, const TgOnnx__NodeProto *proto,
                           const tg_onnx_operator *op)
{
    tg_arena *arena = importer->store.arena;
    if (!proto->n_output)
        tg_fail(TG_ERR_FORMAT, "output 0 is missing");
    tg_onnx_node *node = TG_NEW(arena, tg_onnx_node, 1);
    *node = (tg_onnx_node){
        .importer = importer,
        .proto = proto,
        .op = op,
        .opset = importer->scope.opset,
        .outputs = {TG_NEW(arena, tg_onnx_value *, proto->n_output), (int)proto->n_output},
        .attribute_was_read = TG_NEW(arena, bool, proto->n_attribute),
        .is_outgoing = tg_onnx_is_outgoing(importer, proto),
        .output_dtypes = TG_NEW(arena, tg_dtype, proto->n_output),
        .g = importer->graph,
        .operands = TG_NEW(arena, tg_tensor *, proto->n_input),
        .results = TG_NEW(arena, tg_tensor *, proto->n_output),
    };
    connect_inputs(node);
    if (!op->choose) {
        compute_outputs(node);
        return;
    }
    op->choose(node);
    tg_onnx_check_attributes(node);
    bind_outputs(importer, proto, node->outputs);
}

void tg_onnx_count_expansion(tg_onnx_importer *importer, size_t nodes, size_t names)
{
    enum { NAMES_PER_NODE = 32 };
    importer->expansion += (int64_t)(nodes * NAMES_PER_NODE + names);
    tg_check_limit(importer->expansion / NAMES_PER_NODE, TG_MAX_ONNX_EXPANDED_NODES,
                   "nodes in expanded bodies, functions and sequences");
}

/* Starts an empty scope, and gives the one that it replaces. */
static const tg_onnx_scope *enter_scope(tg_onnx_importer *importer)
{
    const tg_onnx_scope *outer =
        tg_arena_copy(importer->store.arena, &importer->scope, sizeof importer->scope);
    if (++importer->scope.depth > TG_MAX_ONNX_NESTING)
        tg_fail(TG_ERR_UNSUPPORTED, "nesting over %d bodies and functions is not supported",
                TG_MAX_ONNX_NESTING);
    importer->scope.values = importer->scope.outgoing = (tg_map){};
    importer->scope.outer = outer;
    return outer;
}

static void import_nodes(tg_onnx_importer *importer, TgOnnx__NodeProto *const *nodes, size_t count);

/* NOLINTNEXTLINE(misc-no-recursion): enter_scope bounds the depth */
static void call_function(tg_onnx_importer *importer, const TgOnnx__NodeProto *call)
{
    tg_arena *arena = importer->store.arena;
    const tg_onnx_function *function = tg_onnx_find_function(importer, call);
    if (!function)
        tg_fail(TG_ERR_UNSUPPORTED, "the operator is not supported");
    const TgOnnx__FunctionProto *proto = function->proto;
    if (call->n_input > proto->n_input)
        tg_fail(TG_ERR_FORMAT, "it has %zu inputs but takes at most %zu", call->n_input,
                proto->n_input);
    tg_onnx_values inputs = {}, outputs = {};
    for (size_t i = 0; i < proto->n_input; i++) {
        bool is_given = i < call->n_input && *call->input[i];
        TG_PUSH(arena, inputs, is_given ? tg_onnx_lookup(importer, call->input[i]) : &left_out);
    }

    tg_onnx_count_expansion(importer, 0, proto->n_input + proto->n_output);
    const tg_onnx_scope *caller = enter_scope(importer);
    importer->scope.outer = NULL;
    importer->scope.opset = function->opset;
    importer->scope.attributes = tg_onnx_call_attributes(arena, function, call);
    for (int i = 0; i < inputs.count; i++)
        tg_onnx_bind(importer, proto->input[i], inputs.at[i]);
    import_nodes(importer, proto->node, proto->n_node);
    for (size_t i = 0; i < proto->n_output; i++)
        TG_PUSH(arena, outputs, tg_onnx_lookup(importer, proto->output[i]));
    importer->scope = *caller;
    bind_outputs(importer, call, outputs);
}

/* NOLINTNEXTLINE(misc-no-recursion): enter_scope bounds the depth */
static void import_nodes(tg_onnx_importer *importer, TgOnnx__NodeProto *const *nodes, size_t count)
{
    tg_arena *arena = importer->store.arena;
    const char *around = importer->place;
    bool is_nested = importer->scope.depth > 0;
    const size_t *order = tg_onnx_order(importer, nodes, count);
    for (size_t i = 0; i < count; i++) {
        const TgOnnx__NodeProto *node = nodes[order[i]];
        importer->place =
            tg_format(arena, "%s (opset %d) at %s", tg_onnx_text(node->op_type),
                      importer->scope.opset, tg_onnx_node_label(arena, node, order[i]));
        importer->node_count++;
        if (is_nested) {
            tg_onnx_count_expansion(importer, 1,
                                    node->n_input + node->n_output + node->n_attribute);
            node = tg_onnx_resolve_attributes(arena, node, &importer->scope.attributes);
        }
        const tg_onnx_operator *op = tg_onnx_find_operator(node, importer->scope.opset);
        if (op)
            apply_operator(importer, node, op);
        else
            call_function(importer, node);
    }
    importer->place = around;
}

void tg_onnx_import_nodes(tg_onnx_importer *importer, const TgOnnx__GraphProto *graph)
{
    tg_onnx_find_outgoing(importer, graph);
    import_nodes(importer, graph->node, graph->n_node);
}

tg_onnx_values tg_onnx_import_body(tg_onnx_importer *importer, const TgOnnx__GraphProto *body,
                                   tg_onnx_values inputs)
{
    tg_onnx_expect_count("the list of the body's inputs", (int)body->n_input, inputs.count);
    tg_onnx_count_expansion(importer, 1 + body->n_initializer, body->n_input + body->n_output);
    const char *place = importer->place;
    const tg_onnx_scope *outer = enter_scope(importer);
    for (int i = 0; i < inputs.count; i++)
        tg_onnx_bind(importer, tg_onnx_text(body->input[i]->name), inputs.at[i]);
    for (size_t i = 0; i < body->n_initializer; i++)
        tg_onnx_import_initializer(importer, body->initializer[i]);
    importer->place = place;
    tg_onnx_import_nodes(importer, body);

    tg_onnx_values outputs = {};
    for (size_t i = 0; i < body->n_output; i++)
        TG_PUSH(importer->store.arena, outputs,
                tg_onnx_lookup(importer, tg_onnx_text(body->output[i]->name)));
    importer->scope = *outer;
    return outputs;
}

tg_onnx_scope tg_onnx_enter_step(tg_onnx_importer *importer, tg_tensor *step)
{
    tg_onnx_scope outer = importer->scope;
    importer->scope.seeded_key = tg_random_stream(outer.seeded_key, step);
    importer->scope.unseeded_key = tg_random_stream(outer.unseeded_key, step);
    return outer;
}

tg_onnx_values tg_onnx_import_step(tg_onnx_importer *importer, const TgOnnx__GraphProto *body,
                                   tg_onnx_values inputs, int step)
{
    tg_onnx_scope outer = tg_onnx_enter_step(importer, tg_integer(importer->graph, TG_I64, step));
    tg_onnx_values outputs = tg_onnx_import_body(importer, body, inputs);
    importer->scope = outer;
    return outputs;
}
