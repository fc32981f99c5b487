/* From the bytes of a model to the inputs and outputs of a graph. */
#include "api/graph.h"
#include "formats/identify.h"
#include "formats/onnx/node.h"

#include <inttypes.h>

enum { NEWEST_OPSET = 29 };

/* A model that has only operators of other domains needs no default opset, and gets 0. */
static int default_opset(const TgOnnx__ModelProto *model)
{
    for (size_t i = 0; i < model->n_opset_import; i++) {
        const TgOnnx__OperatorSetIdProto *opset = model->opset_import[i];
        if (!tg_onnx_is_default_domain(opset->domain))
            continue;
        if (opset->version < 1 || opset->version > NEWEST_OPSET)
            tg_fail(TG_ERR_UNSUPPORTED, "opset %" PRId64 " is not supported; the newest is %d",
                    opset->version, NEWEST_OPSET);
        return (int)opset->version;
    }
    return 0;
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
        TG_PUSH(tg_onnx_arena(node), node->inputs,
                *name ? tg_onnx_lookup(node->importer, name) : NULL);
    }

    bool all_required = op->max_inputs == TG_VARIADIC && node->inputs.count;
    for (int i = 0; i < (all_required ? node->inputs.count : op->min_inputs); i++)
        if (!tg_onnx_has_input(node, i))
            tg_fail(TG_ERR_FORMAT, "input %d is missing", i);
}

static void define_outputs(tg_onnx_node *node)
{
    const char *obstacle = NULL;
    for (int i = 0; i < node->inputs.count && !obstacle; i++)
        if (tg_onnx_reads_input(node, i))
            obstacle = node->inputs.at[i]->obstacle;

    for (size_t i = 0; i < node->proto->n_output; i++) {
        const char *name = node->proto->output[i];
        tg_onnx_value *output = *name ? tg_onnx_define(node->importer, name) : NULL;
        if (output)
            *output = (tg_onnx_value){name, .producer = node, .obstacle = obstacle};
        TG_PUSH(tg_onnx_arena(node), node->outputs, output);
    }
    if (!node->outputs.count || !node->outputs.at[0])
        tg_fail(TG_ERR_FORMAT, "output 0 is missing");
}

static void record_in_model(tg_onnx_node *node)
{
    for (int i = 0; i < node->inputs.count; i++)
        node->operands[i] = node->inputs.at[i] ? node->inputs.at[i]->tensor : NULL;
    tg_onnx_record(node, node->importer->graph);
    for (int i = 0; i < node->outputs.count; i++)
        if (node->outputs.at[i])
            node->outputs.at[i]->tensor = node->results[i];
}

static void import_node(tg_onnx_importer *importer, const TgOnnx__NodeProto *proto)
{
    tg_arena *arena = importer->store.arena;
    tg_onnx_node *node = TG_NEW(arena, tg_onnx_node, 1);
    *node = (tg_onnx_node){
        .importer = importer,
        .proto = proto,
        .op = tg_onnx_find_operator(proto, importer->opset),
        .attribute_was_read = TG_NEW(arena, bool, proto->n_attribute),
        .operands = TG_NEW(arena, tg_tensor *, proto->n_input),
        .results = TG_NEW(arena, tg_tensor *, proto->n_output),
    };
    connect_inputs(node);
    define_outputs(node);
    if (node->op->define)
        node->op->define(node, node->outputs.at[0]);
    else
        record_in_model(node);

    tg_onnx_check_attributes(node);
    TG_EACH (output, node->outputs)
        if (*output && !(*output)->tensor)
            tg_fail(TG_ERR_UNSUPPORTED, "the output '%s' is not supported", (*output)->name);
    tg_onnx_fold(node);
}

static void import_output(tg_onnx_importer *importer, const TgOnnx__ValueInfoProto *output)
{
    const char *name = tg_onnx_text(output->name);
    importer->place = tg_format(importer->store.arena, "output '%s'", name);
    tg_output(importer->graph, name, tg_onnx_lookup(importer, name)->tensor);
    tg_raise_graph_error(importer->graph);
}

typedef struct {
    tg_onnx_importer importer;
    const tg_onnx_options *options;
    tg_bytes bytes; /* unless there is a path */
    tg_arena arena, file;
} import_job;

static const TgOnnx__ModelProto *unpack_model(import_job *job)
{
    tg_onnx_store *store = &job->importer.store;
    tg_bytes bytes = store->path ? tg_file_read(&job->file, store->path) : job->bytes;
    const TgOnnx__ModelProto *model =
        tg_onnx_unpack(store, &tg_onnx__model_proto__descriptor, bytes);
    /* The opsets come after the graph, so a file that is cut between two fields lacks them. */
    if (!model || !model->graph || !model->n_opset_import)
        tg_refuse_file(bytes.at, bytes.size, "an ONNX model");
    tg_arena_free(&job->file);
    return model;
}

static void import_model(void *data)
{
    import_job *job = data;
    tg_onnx_importer *importer = &job->importer;
    const TgOnnx__ModelProto *model = unpack_model(job);
    const TgOnnx__GraphProto *graph = model->graph;
    importer->opset = default_opset(model);
    tg_onnx_check_operators(&job->arena, model, importer->opset);

    importer->scratch = tg_scratch_graph(&job->arena);
    tg_onnx_import_inputs(importer, graph, job->options);
    for (size_t i = 0; i < graph->n_node; i++) {
        importer->place = tg_format(&job->arena, "%s (opset %d) at %s", graph->node[i]->op_type,
                                    importer->opset, tg_onnx_node_label(&job->arena, graph, i));
        import_node(importer, graph->node[i]);
    }
    for (size_t i = 0; i < graph->n_output; i++)
        import_output(importer, graph->output[i]);
}

/* An operator goes on after a tensor call has failed, so the error of that call is the cause. */
static void explain(const tg_onnx_importer *importer, tg_error *error)
{
    tg_graph *graphs[] = {importer->scratch, importer->graph};
    for (int i = 0; i < TG_COUNT_OF(graphs); i++)
        if (graphs[i] && tg_graph_status(graphs[i]) != TG_OK)
            tg_set_error(error, tg_graph_status(graphs[i]), "%s", tg_graph_error(graphs[i]));
    if (importer->place)
        tg_set_error(error, error->status, "%s: %s", importer->place, error->message);
    if (importer->store.path && (importer->place || error->status != TG_ERR_IO))
        tg_set_error(error, error->status, "%s: %s", importer->store.path, error->message);
}

static bool is_list(const void *items, int count)
{
    return count == 0 || (count > 0 && items);
}

static tg_status import(tg_graph *g, const char *path, tg_bytes bytes,
                        const tg_onnx_options *options)
{
    static const tg_onnx_options defaults;
    options = options ? options : &defaults;
    if (!path && !bytes.at)
        return tg_graph_fail(g, TG_ERR_ARG, "load_onnx: the model is NULL");
    if (!is_list(options->dimensions, options->dimension_count) ||
        !is_list(options->inputs, options->input_count))
        return tg_graph_fail(g, TG_ERR_ARG, "load_onnx: a list of the options is NULL or negative");
    if (tg_graph_status(g) != TG_OK)
        return tg_graph_status(g);

    import_job job = {{.store = {&job.arena, path}, .graph = g}, options, bytes};
    tg_error error;
    tg_scope_begin(g);
    if (tg_try(&error, import_model, &job) != TG_OK) {
        explain(&job.importer, &error);
        tg_graph_clear_error(g);
        tg_graph_fail(g, error.status, "%s", error.message);
    }
    tg_scope_end(g);
    tg_arena_free(&job.file);
    tg_arena_free(&job.arena);
    return tg_graph_status(g);
}

tg_status tg_load_onnx_file(tg_graph *g, const char *path, const tg_onnx_options *options)
{
    return import(g, path, (tg_bytes){0}, options);
}

tg_status tg_load_onnx(tg_graph *g, const void *bytes, size_t size, const tg_onnx_options *options)
{
    return import(g, NULL, (tg_bytes){bytes, size}, options);
}
