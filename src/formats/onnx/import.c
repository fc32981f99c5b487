/* From the bytes of a model to the inputs and outputs of a graph. */
#include "api/calls/random.h"
#include "api/graph.h"
#include "formats/identify.h"
#include "formats/onnx/functions.h"
#include "formats/onnx/nodes.h"
#include "formats/onnx/operators.h"

static void import_output(tg_onnx_importer *importer, const TgOnnx__ValueInfoProto *output)
{
    const char *name = tg_onnx_text(output->name);
    importer->place = tg_format(importer->store.arena, "output '%s'", name);
    tg_output(importer->graph, name, tg_onnx_tensor_of(tg_onnx_lookup(importer, name)));
    tg_raise_graph_error(importer->graph);
}

typedef struct {
    tg_onnx_importer importer;
    const tg_onnx_options *options;
    tg_bytes bytes; /* unless there is a path */
    tg_arena arena;
} import_job;

static const TgOnnx__ModelProto *unpack_model(import_job *job)
{
    tg_onnx_store *store = &job->importer.store;
    const ProtobufCMessageDescriptor *type = &tg_onnx__model_proto__descriptor;
    const TgOnnx__ModelProto *model =
        store->path ? tg_onnx_unpack_file(store, type, tg_reader_open(store->arena, store->path))
                    : tg_onnx_unpack(store, type, job->bytes);
    /* The opsets come after the graph, so a file that is cut between two fields lacks them. */
    if (model && model->graph && model->n_opset_import)
        return model;
    if (store->file)
        tg_refuse_reader(store->file, "an ONNX model");
    tg_refuse_file(job->bytes.at, job->bytes.size, "an ONNX model");
}

/* Then a length may depend on the caller's data, and computing it is the model's real work. */
static bool feeds_tensors(const tg_onnx_options *options)
{
    for (int i = 0; i < options->input_count; i++)
        if (options->inputs[i].tensor)
            return true;
    return false;
}

static void import_model(void *data)
{
    import_job *job = data;
    tg_onnx_importer *importer = &job->importer;
    const TgOnnx__ModelProto *model = unpack_model(job);
    const TgOnnx__GraphProto *graph = model->graph;
    importer->scope.opset = tg_onnx_default_opset(model->opset_import, model->n_opset_import, 0);
    tg_onnx_declare_functions(importer, model);
    tg_onnx_check_operators(importer, model);

    importer->scratch = tg_scratch_graph(&job->arena);
    importer->scratch->bounds_work = true;
    importer->graph->bounds_work = !feeds_tensors(job->options);
    tg_onnx_import_inputs(importer, graph, job->options);
    tg_tensor *key = job->options->random_key;
    importer->scope.seeded_key = key ? key : tg_random_key(importer->graph, 0);
    importer->scope.unseeded_key = key ? key : tg_fresh_key(importer->graph);
    tg_onnx_import_nodes(importer, graph);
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

    import_job job = {
        {.store = {&job.arena, path, options->map_external_data}, .graph = g}, options, bytes};
    tg_error error;
    tg_scope_begin(g);
    if (tg_try(&error, import_model, &job) != TG_OK) {
        explain(&job.importer, &error);
        tg_graph_clear_error(g);
        tg_graph_fail(g, error.status, "%s", error.message);
    }
    g->bounds_work = false;
    tg_scope_end(g);
    tg_arena_free(&job.arena);
    return tg_graph_status(g);
}

tg_status tg_load_onnx_file(tg_graph *g, const char *path, const tg_onnx_options *options)
{
    return import(g, path, (tg_bytes){}, options);
}

tg_status tg_load_onnx(tg_graph *g, const void *bytes, size_t size, const tg_onnx_options *options)
{
    return import(g, NULL, (tg_bytes){bytes, size}, options);
}
