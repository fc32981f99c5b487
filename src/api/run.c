#include "api/run.h"

#include "api/code/shared_pool.h"
#include "api/donors.h"
#include "api/extract.h"
#include "api/failed_writes.h"
#include "api/tiering.h"
#include "ir/interpret.h"
#include "passes/passes.h"
#include "support/numbers.h"

/* It lies in the graph's arena. Its lists are reused, so a run of known code allocates only its
 * results. */
typedef struct tg_runner {
    tg_code_cache cache;
    tg_tiering tiering;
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
                         const tg_executable *executable)
{
    runner *r = g->runner;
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

/* The module lies in the runner's `interpreted`. */
static tg_module lower(tg_graph *g, const tg_history *history, tg_values roots)
{
    tg_ir *ir = &g->runner->interpreted;
    tg_module module = tg_extract_history(ir, g, history, roots);
    module.body = tg_lower_modules(ir, NULL, module.body);
    return module;
}

static void run_interpreter(tg_graph *g, const tg_history *history, tg_values roots,
                            tg_module module)
{
    tg_ir *ir = &g->runner->interpreted;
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

static void run_tiered(tg_graph *g, const tg_history *history, tg_values roots, tg_run_kind kind)
{
    runner *r = g->runner;
    for (int i = 0; kind != TG_RUN_WHOLE && i < roots.count; i++)
        roots.at[i]->predecessor = NULL;
    tg_find_donors(&r->donors, &g->arena, history, roots);
    const tg_executable *executable = tg_find_code(&r->cache, g, history, roots, r->donors.states);
    if (executable && kind == TG_RUN_UNREAD_STEP)
        tg_note_hot_step(&r->tiering);
    if (!executable && kind == TG_RUN_UNREAD_STEP) {
        tg_module module = lower(g, history, roots);
        if (tg_stays_cold(&r->tiering, r->cache.wanted_hash, &r->interpreted, module.body)) {
            run_interpreter(g, history, roots, module);
            return;
        }
        tg_ir_free(&r->interpreted);
    }
    if (!executable)
        executable = tg_add_code(&r->cache, g, history, roots, r->donors.states);
    run_compiled(g, history, roots, executable);
}

void tg_run_history(tg_graph *g, const tg_history *history, tg_values roots, tg_run_kind kind)
{
    if (!g->runner)
        g->runner = TG_NEW(&g->arena, runner, 1);
    runner *r = g->runner;
    if (g->options.interpret || g->bounds_work)
        run_interpreter(g, history, roots, lower(g, history, roots));
    else
        run_tiered(g, history, roots, kind);
    bool was_in_doubt = false;
    for (int i = 0; i < roots.count; i++) {
        was_in_doubt |= roots.at[i]->may_fail || tg_fallback_of(roots.at[i]);
        tg_value_fill(&g->values, roots.at[i], r->results.at[i]);
    }
    r->results.count = 0;
    if (was_in_doubt)
        tg_confirm_writes(history);
}

bool tg_steps_keep_changing(const tg_graph *g)
{
    return g->runner && tg_is_churning(&g->runner->tiering);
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
    if (!r)
        return;
    tg_code_cache_move_keys(&r->cache, move, data);
    r->tiering.cold_count = 0; /* their hashes were of the old addresses */
}

void tg_runner_free(runner *r)
{
    if (!r)
        return;
    tg_code_cache_free(&r->cache);
    tg_workspace_free(&r->workspace);
}
