#include "api/code/executable.h"

#include "api/code/disk_cache.h"
#include "api/code/image.h"
#include "codegen/codegen.h"
#include "passes/pipeline.h"
#include "support/numbers.h"

#include <inttypes.h>

typedef struct {
    tg_ir *ir;
    tg_executable_options options;
    tg_executable *executable;
} compilation;

static tg_bytes compile_folded(tg_arena *scratch, const compilation *job, tg_ir *work,
                               tg_module module, const tg_externals *externals)
{
    const tg_executable_options *options = &job->options;
    module.body = tg_run_pipeline(
        work, options->target, module.body,
        (tg_pipeline_options){.start_after = TG_FOLD_PASS, .verify = options->verify});
    tg_driver driver = tg_build_driver(
        work, options->target, &module,
        (tg_driver_options){.exported = true, .observed = options->observed, .in_process = true});
    if (options->observed)
        job->executable->driver = tg_arena_copy(&work->arena, &driver, sizeof driver);
    tg_report_progress(work, TG_GENERATING_CODE, 0, 1);
    return tg_image_of(scratch, work, options->target, &driver, externals);
}

/* The passes take far more memory than their result, so they work in a context that goes when they
 * end. An observer, though, wants to know what they made. */
static void compile(tg_arena *scratch, void *data)
{
    const compilation *job = data;
    const tg_executable_options *options = &job->options;
    tg_ir *work = options->observed ? job->ir : tg_ir_branch(scratch, job->ir);
    /* Or the first run would add its workspace to all that the passes touched. */
    scratch->discards_pages = work->arena.discards_pages = work->expr_arena.discards_pages = true;
    tg_module folded = job->executable->module;
    folded.body = tg_run_pipeline(work, options->target, folded.body,
                                  (tg_pipeline_options){TG_FOLD_PASS, .verify = options->verify,
                                                        .folding = options->folding});

    tg_words key = {scratch};
    bool may_cache = tg_put_image_origin(&key, options->target) && !options->observed;
    tg_externals externals = tg_put_fingerprint(&key, work, &folded);
    const char *folder = may_cache ? tg_disk_cache_folder(scratch) : NULL;
    tg_bytes image = {};
    if (folder)
        image = tg_disk_cache_find(scratch, folder, tg_bytes_of_words(&key));
    if (!image.at) {
        image = compile_folded(scratch, job, work, folded, &externals);
        if (folder)
            tg_disk_cache_add(scratch, folder, tg_bytes_of_words(&key), image);
    }
    tg_load_image(job->executable, job->ir, scratch, image, &externals);
}

const tg_executable *tg_executable_new(tg_ir *ir, const tg_module *module,
                                       tg_executable_options options)
{
    options.target = options.target ? options.target : tg_host_target();
    tg_executable *executable = TG_NEW(&ir->arena, tg_executable, 1);
    *executable = (tg_executable){ir, *module, tg_conditions_of(ir, module)};
    tg_with_scratch(compile, &(compilation){ir, options, executable});
    return executable;
}

typedef struct {
    const tg_module *module;
    const int64_t *values;
} valuation;

static tg_dim value_of(void *data, const tg_atom *symbol)
{
    const valuation *known = data;
    return known->values[tg_symbol_number(known->module, symbol->alone)];
}

int64_t tg_executable_evaluate(const tg_executable *executable, const int64_t *symbols,
                               tg_dim value)
{
    if (tg_is_number(value))
        return value;
    return tg_expr_evaluate(executable->ir, value, value_of,
                            &(valuation){&executable->module, symbols});
}

[[noreturn]] static void report_broken(const tg_executable *executable, const int64_t *symbols,
                                       const tg_condition *condition)
{
    tg_error error;
    tg_set_error(&error, TG_ERR_SHAPE, "%s", condition->message);
    const char *joint = ", but";
    for (int i = 0; i < executable->module.symbols.count; i++) {
        tg_dim symbol = executable->module.symbols.at[i];
        if (!tg_expr_uses(executable->ir, condition->at_least_zero, symbol))
            continue;
        tg_set_error(&error, TG_ERR_SHAPE, "%s%s %s is %" PRId64, error.message, joint,
                     tg_expr_atom(executable->ir, symbol)->name, symbols[i]);
        joint = " and";
    }
    tg_fail(condition->stage ? TG_ERR_RANGE : TG_ERR_SHAPE, "%s", error.message);
}

void tg_executable_check(const tg_executable *executable, const int64_t *symbols)
{
    TG_EACH (condition, executable->conditions)
        if (!condition->stage &&
            tg_executable_evaluate(executable, symbols, condition->at_least_zero) < 0)
            report_broken(executable, symbols, condition);
}

static size_t stage_bytes(const tg_executable *executable, const int64_t *symbols,
                          const tg_threads *threads, int stage)
{
    const tg_stage_size *size = &executable->stage_sizes[stage];
    int64_t shared = tg_executable_evaluate(executable, symbols, size->shared_bytes);
    int64_t each = tg_executable_evaluate(executable, symbols, size->bytes_per_thread);
    int64_t count = threads ? tg_greater(threads->count, 1) : 1;
    if (each && count > (TG_DIM_LIMIT - shared) / each)
        tg_fail(TG_ERR_MEMORY, "the workspace of %" PRId64 " threads is too large", count);
    return (size_t)(shared + count * each);
}

size_t tg_executable_workspace_bytes(const tg_executable *executable, const int64_t *symbols,
                                     const tg_threads *threads)
{
    return stage_bytes(executable, symbols, threads, 0);
}

typedef struct {
    tg_supplier supplier;
    const tg_executable *executable;
    const tg_run *run;
    tg_workspace *workspace; /* of the latest stage */
    int stage;
    tg_error *error;
} supply;

static void prepare_stage(void *data)
{
    supply *s = data;
    const tg_run *run = s->run;
    s->workspace = tg_workspace_next(s->workspace);
    tg_workspace_reserve(s->workspace,
                         stage_bytes(s->executable, run->symbols, run->threads, s->stage));
    if (run->begin_stage)
        run->begin_stage(run->data, s->stage);
}

/* A failure must not unwind through compiled code, which may even be on another thread. */
static void *supply_stage(tg_supplier *self, int64_t stage)
{
    supply *s = (supply *)self;
    s->stage = (int)stage;
    return tg_try(s->error, prepare_stage, s) ? NULL : s->workspace->blob->bytes;
}

void tg_executable_run(const tg_executable *executable, const tg_run *run)
{
    tg_executable_check(executable, run->symbols);
    tg_workspace_age(run->workspace);
    void *workspace = tg_workspace_reserve(run->workspace,
                                           stage_bytes(executable, run->symbols, run->threads, 0));
    tg_error error;
    supply later = {{supply_stage}, executable, run, run->workspace, .error = &error};
    int32_t code = executable->entry(run->symbols, run->tensors, workspace, run->threads,
                                     run->observer, &later.supplier);
    int condition = code - TG_FIRST_CONDITION;
    if (condition >= 0 && condition < executable->conditions.count)
        report_broken(executable, run->symbols, &executable->conditions.at[condition]);
    if (code == TG_FAULT_MEMORY)
        tg_fail(error.status, "%s", error.message);
    if (code)
        tg_fail(TG_ERR_RANGE, "%s", executable->fault_messages.at[code]);
}
