#include "tgraph/aot.h"

#include "api/code/folding_compiler.h"
#include "api/graph.h"
#include "api/object/aot.h"
#include "api/object/c_names.h"
#include "api/object/object_header.h"
#include "api/options.h"
#include "codegen/codegen.h"
#include "passes/driver/conditions.h"
#include "passes/object/tables.h"
#include "passes/pipeline.h"

#include <assert.h>
#include <string.h>

static const char *without_extension(tg_arena *arena, const char *path)
{
    const char *dot = path ? strrchr(path, '.') : NULL;
    if (!dot || (strcmp(dot, ".o") != 0 && strcmp(dot, ".obj") != 0))
        tg_fail(TG_ERR_ARG, "the path of an object must end in .o or .obj, but it is %s",
                path ? path : "NULL");
    return tg_format(arena, "%.*s", (int)(dot - path), path);
}

static void require_bounds(const tg_ir *ir, const tg_module *module)
{
    TG_EACH (symbol, module->symbols)
        if (!tg_is_number(tg_expr_range(ir, *symbol).max))
            tg_fail(TG_ERR_ARG, "an object needs a value or an upper bound for dimension %s",
                    tg_expr_atom(ir, *symbol)->name);
}

/* Weights are packed in panels two vectors wide. Those for vectors of 32 bytes also hold whole
 * vectors of 64, so they serve both of the quick variants. */
static const tg_target *target_to_pack_for(tg_targets targets)
{
    assert(targets.at);
    TG_EACH (target, targets)
        if ((*target)->vector_bytes == 32)
            return *target;
    return targets.at[0];
}

/* The passes that make constants run just once, so that all variants read the same ones. */
static void add_variants(tg_ir *ir, tg_object_contents *object, tg_targets targets,
                         bool consumes_weights, tg_weights *weights, tg_weights *tables)
{
    const tg_region *shared = tg_run_pipeline(
        ir, target_to_pack_for(targets), object->module->body,
        (tg_pipeline_options){TG_FOLD_PASS, .folding = {&tg_folding_compiler, consumes_weights}});
    if (!object->weights_file)
        *tables = tg_tables_of(ir, shared);
    TG_EACH (target, targets) {
        tg_module fused = *object->module;
        fused.body = tg_run_pipeline(ir, *target, shared,
                                     (tg_pipeline_options){.start_after = TG_FOLD_PASS});
        tg_driver driver = tg_build_driver(
            ir, *target, &fused,
            (tg_driver_options){.weights = weights, .tables = tables, .faults = &object->faults});
        object->faults = driver.faults;
        TG_PUSH(&ir->arena, object->variants, (tg_variant){*target, driver});
    }
}

static tg_object emit(tg_ir *ir, const tg_object_contents *object, tg_object_data data)
{
    assert(object->variants.at);
    const tg_target *baseline =
        tg_find_target(&ir->arena, object->variants.at[0].target->triple, NULL);
    TG_VEC(tg_scoped_unit) units = {};
    TG_PUSH(&ir->arena, units, (tg_scoped_unit){"tg", baseline, tg_build_exports(ir, object)});
    TG_EACH (variant, object->variants)
        TG_PUSH(&ir->arena, units,
                (tg_scoped_unit){variant->target->cpu, variant->target, variant->driver.unit});
    tg_report_progress(ir, TG_GENERATING_CODE, 0, 1);
    return tg_emit_object(&ir->arena, units.at, units.count, data);
}

static tg_pieces joined(tg_arena *arena, tg_bytes first, tg_pieces rest)
{
    tg_pieces all = {};
    TG_PUSH(arena, all, first);
    TG_EACH (piece, rest)
        TG_PUSH(arena, all, *piece);
    return all;
}

void tg_write_module_object(tg_ir *ir, const tg_module *module, const char *path,
                            const tg_compile_options *options, bool consumes_weights)
{
    tg_arena *arena = &ir->arena;
    const char *stem = without_extension(arena, path), *slash = strrchr(stem, '/');
    tg_targets targets = tg_find_targets(arena, options->target, options->cpu);
    require_bounds(ir, module);
    tg_weights_header weights_header;
    tg_object_contents object = {
        .module = module,
        .prefix = tg_c_word(arena, slash ? slash + 1 : stem, "model"),
        .arguments = tg_arguments_of(ir, module, options->weights),
        .weights_file = options->weights ? &weights_header : NULL,
        .faults = tg_faults_of(ir, module),
        .flushes_denormals = options->flush_denormals,
    };
    tg_weights weights = {}, tables = {};
    add_variants(ir, &object, targets, consumes_weights, &weights, &tables);
    int64_t workspace_bytes = tg_most_workspace_bytes(ir, &object);

    TG_VEC(tg_file) files = {};
    if (options->weights) {
        weights_header = tg_weights_header_of(&weights);
        tg_bytes start = {&weights_header, sizeof weights_header};
        TG_PUSH(arena, files, (tg_file){options->weights, joined(arena, start, weights.pieces)});
    }
    tg_object_data inside = {options->weights ? (tg_pieces){} : weights.pieces, tables.pieces};
    tg_object code = emit(ir, &object, inside);
    const char *header = tg_object_header(ir, &object, workspace_bytes, code.stack_bytes);
    TG_PUSH(arena, files, (tg_file){path, code.file});
    tg_bytes text = {header, strlen(header)};
    TG_PUSH(arena, files, (tg_file){tg_format(arena, "%s.h", stem), {&text, 1}});
    tg_files_write(files.at, files.count);
}

typedef struct {
    tg_graph *g;
    const char *path;
    const tg_compile_options *options;
    bool consumes_weights;
    tg_ir ir;
    tg_module module;
} request;

static void take_module(void *data)
{
    request *job = data;
    job->module = tg_chosen_module(&job->ir, job->g, job->options);
}

static void write_object(void *data)
{
    request *job = data;
    tg_write_module_object(&job->ir, &job->module, job->path, job->options, job->consumes_weights);
}

tg_status tg_write_object(tg_graph *g, const char *path, const tg_compile_options *options)
{
    request job = {g, path, tg_options_or_defaults(options)};
    tg_status status = tg_graph_try(g, NULL, take_module, &job);
    if (!status)
        status = tg_graph_try(g, NULL, write_object, &job);
    tg_ir_free(&job.ir);
    return status;
}

tg_status tg_graph_into_object(tg_graph *g, const char *path, const tg_compile_options *options,
                               tg_error *error)
{
    request job = {g, path, tg_options_or_defaults(options), .consumes_weights = true};
    tg_status status = tg_graph_try_last(g, take_module, &job, error);
    if (!status)
        status = tg_try(error, write_object, &job);
    tg_ir_free(&job.ir);
    return status;
}
