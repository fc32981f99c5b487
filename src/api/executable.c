#include "api/executable.h"

#include "codegen/codegen.h"
#include "passes/pipeline.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <pthread.h>

static void free_jit(void *jit)
{
    tg_jit_free(jit);
}

const tg_executable *tg_executable_new(tg_ir *ir, const tg_module *module,
                                       tg_executable_options options)
{
    const tg_target *target = options.target ? options.target : tg_host_target();
    tg_module fused = *module;
    fused.body =
        tg_run_pipeline(ir, target, module->body, (tg_pipeline_options){.verify = options.verify});

    tg_executable *executable = TG_NEW(&ir->arena, tg_executable, 1);
    *executable = (tg_executable){ir, *module, tg_conditions_of(ir, module)};
    tg_driver_options driver = {.exported = true, .observed = options.observed};
    executable->driver = tg_build_driver(ir, target, &fused, driver);

    tg_jit *jit = tg_jit_compile(target, &executable->driver.unit, tg_core_count());
    tg_arena_defer(&ir->arena, free_jit, jit);
    executable->entry = (tg_driver_entry *)tg_jit_find(jit, TG_DRIVER_ENTRY);
    return executable;
}

static tg_threads *shared_pool;

static void make_shared_pool(void)
{
    shared_pool = tg_pool_new(0);
}

const tg_threads *tg_shared_threads(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_shared_pool);
    if (!shared_pool)
        tg_fail(TG_ERR_MEMORY, "out of memory for the thread pool");
    return shared_pool;
}

typedef struct {
    const tg_module *module;
    const int64_t *values;
} valuation;

static tg_dim value_of(void *data, const tg_atom *symbol)
{
    const valuation *known = data;
    int at = 0;
    while (known->module->symbols.at[at] != symbol->alone)
        at++;
    return known->values[at];
}

int64_t tg_executable_evaluate(const tg_executable *executable, const int64_t *symbols,
                               tg_dim value)
{
    if (tg_is_number(value))
        return value;
    return tg_expr_evaluate(executable->ir, value, value_of,
                            &(valuation){&executable->module, symbols});
}

static _Noreturn void report_broken(const tg_executable *executable, const int64_t *symbols,
                                    const tg_requirement *condition)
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
    tg_fail(error.status, "%s", error.message);
}

void tg_executable_check(const tg_executable *executable, const int64_t *symbols)
{
    TG_EACH (condition, executable->conditions)
        if (tg_executable_evaluate(executable, symbols, condition->at_least_zero) < 0)
            report_broken(executable, symbols, condition);
}

size_t tg_executable_workspace_bytes(const tg_executable *executable, const int64_t *symbols,
                                     const tg_threads *threads)
{
    int64_t shared = tg_executable_evaluate(executable, symbols, executable->driver.shared_bytes);
    int64_t each = tg_executable_evaluate(executable, symbols, executable->driver.bytes_per_thread);
    int64_t count = threads ? tg_greater(threads->count, 1) : 1;
    if (each && count > (TG_DIM_LIMIT - shared) / each)
        tg_fail(TG_ERR_MEMORY, "the workspace of %" PRId64 " threads is too large", count);
    return (size_t)(shared + count * each);
}

void tg_executable_run_observed(const tg_executable *executable, const int64_t *symbols,
                                void *const *tensors, const tg_threads *threads,
                                tg_blob **workspace, tg_observer *observer)
{
    tg_executable_check(executable, symbols);
    size_t bytes = tg_executable_workspace_bytes(executable, symbols, threads);
    if (!*workspace || (*workspace)->size < bytes) {
        /* Doubling keeps a length that grows by one each run from allocating each run. */
        size_t doubled = *workspace ? 2 * (*workspace)->size : 0;
        tg_blob_release(*workspace);
        *workspace = NULL;
        *workspace = tg_blob_new(bytes > doubled ? bytes : doubled);
    }
    tg_fault fault = executable->entry(symbols, tensors, (*workspace)->bytes, threads, observer);
    if (fault)
        tg_fail(TG_ERR_RANGE, "%s", tg_fault_message(fault));
}

void tg_executable_run(const tg_executable *executable, const int64_t *symbols,
                       void *const *tensors, const tg_threads *threads, tg_blob **workspace)
{
    tg_executable_run_observed(executable, symbols, tensors, threads, workspace, NULL);
}
