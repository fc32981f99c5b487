#include "tgraph/aot.h"

#include "api/c_names.h"
#include "api/graph.h"
#include "api/object_header.h"
#include "api/options.h"
#include "codegen/codegen.h"
#include "passes/driver/exports.h"
#include "passes/pipeline.h"
#include "support/file.h"

#include <string.h>

typedef struct {
    tg_graph *g;
    const char *path;
    const tg_compile_options *options;
    tg_ir ir;
} request;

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

static void write_object(void *data)
{
    request *job = data;
    tg_ir *ir = &job->ir;
    tg_arena *arena = &ir->arena;
    const char *stem = without_extension(arena, job->path), *slash = strrchr(stem, '/');
    const char *prefix = tg_c_word(arena, slash ? slash + 1 : stem, "model");
    const tg_target *target = tg_chosen_target(arena, job->options);
    tg_module module = tg_chosen_module(ir, job->g, job->options);
    require_bounds(ir, &module);

    module.body = tg_run_pipeline(ir, target, module.body, (tg_pipeline_options){0});
    tg_driver driver = tg_build_driver(ir, target, &module, (tg_driver_options){0});
    int64_t workspace_bytes = tg_most_workspace_bytes(ir, &driver);
    if (!tg_is_number(workspace_bytes))
        tg_fail(TG_ERR_ARG, "at the upper bounds of the dimensions the workspace is too large");
    tg_add_exports(ir, &module, &driver, prefix);

    /* Both are complete before either is written, and the one that may fill a disk goes first. */
    tg_code object = tg_emit_unit(arena, target, &driver.unit, TG_CODE_OBJECT);
    const char *header = tg_object_header(ir, &module, target, prefix, workspace_bytes);
    tg_file_write(arena, job->path, &(tg_bytes){object.bytes, object.size}, 1);
    tg_file_write(arena, tg_format(arena, "%s.h", stem), &(tg_bytes){header, strlen(header)}, 1);
}

tg_status tg_write_object(tg_graph *g, const char *path, const tg_compile_options *options)
{
    request job = {g, path, tg_options_or_defaults(options)};
    tg_status status = tg_graph_try(g, NULL, write_object, &job);
    tg_ir_free(&job.ir);
    return status;
}
