#include "api/run.h"

#include "api/code/shared_pool.h"
#include "api/donors.h"
#include "api/extract.h"
#include "api/failed_writes.h"
#include "ir/interpret.h"
#include "passes/passes.h"
#include "support/numbers.h"

/* It lies in the graph's arena. Its lists are reused, so a run of known code allocates only its
 * results. */
typedef struct tg_runner {
    tg_code_cache cache;
    tg_workspace workspace;
    tg_donors donors;
    TG_VEC(void *) addresses;
    TG_VEC(tg_blob *) results; /* by root */
    tg_ir interpreted;
} runner;

static tg_blob **add_result(tg_graph *g)
{
    runner *r = g->runner;
    TG_PUSH(&g->arena, r->results, NULL);
    return &r->results.at[r->results.count - 1];
}

static void run_compiled(tg_graph *g, const tg_history *history, tg_values roots,
                         bool may_overwrite)
{
    runner *r = g->runner;
    for (int i = 0; !may_overwrite && i < roots.count; i++)
        roots.at[i]->predecessor = NULL;
    tg_find_donors(&r->donors, &g->arena, history, roots);
    const tg_executable *executable = tg_code_for(&r->cache, g, history, roots, r->donors.states);

    r->addresses.count = 0;
    TG_EACH (value, history->order)
        if ((*value)->kind == TG_VALUE_DATA)
            TG_PUSH(&g->arena, r->addresses, (*value)->bytes);
    for (int i = 0; i < roots.count; i++) {
        const tg_value *donor = r->donors.of_roots.at[i];
        tg_blob **result = add_result(g);
        *result = donor ? tg_blob_retain(donor->blob) : tg_blob_new(tg_value_size(roots.at[i]));
        TG_PUSH(&g->arena, r->addresses, (*result)->bytes);
    }

    tg_threads threads = *tg_shared_threads();
    if (g->options.threads)
        threads.count = (int)tg_lesser(g->options.threads, threads.count);
    tg_executable_run(executable, &(tg_run){NULL, r->addresses.at, &threads, &r->workspace});
}

static void run_interpreter(tg_graph *g, const tg_history *history, tg_values roots)
{
    runner *r = g->runner;
    tg_ir *ir = &r->interpreted;
    tg_module module = tg_extract_history(ir, g, history, roots);
    module.body = tg_lower_modules(ir, NULL, module.body);

    TG_VEC(tg_blob *) inputs = {};
    TG_EACH (value, history->order)
        if ((*value)->kind == TG_VALUE_DATA)
            TG_PUSH(&ir->arena, inputs, tg_value_blob(&ir->arena, *value));
    tg_blob **outputs = g->bounds_work
                            ? tg_evaluate_briefly(ir, &ir->arena, module.body->results, inputs.at)
                            : tg_interpret(ir, &ir->arena, &module, inputs.at, NULL);
    for (int i = 0; i < roots.count; i++) {
        tg_blob **result = add_result(g);
        *result = tg_blob_retain(outputs[i]);
    }
    tg_ir_free(ir);
}

void tg_run_history(tg_graph *g, const tg_history *history, tg_values roots, bool may_overwrite)
{
    if (!g->runner)
        g->runner = TG_NEW(&g->arena, runner, 1);
    runner *r = g->runner;
    if (g->options.interpret || g->bounds_work)
        run_interpreter(g, history, roots);
    else
        run_compiled(g, history, roots, may_overwrite);
    bool was_in_doubt = false;
    for (int i = 0; i < roots.count; i++) {
        was_in_doubt |= roots.at[i]->may_fail || tg_fallback_of(roots.at[i]);
        tg_value_fill(&g->values, roots.at[i], r->results.at[i]);
    }
    r->results.count = 0;
    if (was_in_doubt)
        tg_confirm_writes(history);
}

void tg_run_recover(tg_graph *g)
{
    runner *r = g->runner;
    if (!r)
        return;
    while (r->results.count)
        tg_blob_release(r->results.at[--r->results.count]);
    tg_code_cache_recover(&r->cache);
    tg_ir_free(&r->interpreted);
}

void tg_runner_move_keys(runner *r, tg_mover *move, void *data)
{
    if (r)
        tg_code_cache_move_keys(&r->cache, move, data);
}

void tg_runner_free(runner *r)
{
    if (!r)
        return;
    tg_code_cache_free(&r->cache);
    tg_workspace_free(&r->workspace);
}
