#include "api/realize.h"

#include "api/code/shared_pool.h"
#include "api/code_cache.h"
#include "api/donors.h"
#include "api/extract.h"
#include "api/handle.h"
#include "api/tuple.h"
#include "ir/interpret.h"
#include "passes/passes.h"
#include "support/numbers.h"
#include "tgraph/tensor.h"

/* It lies in the graph's arena. Its lists are reused, so a run of known code allocates only its
 * results. */
typedef struct tg_realizer {
    tg_code_cache cache;
    tg_workspace workspace;
    tg_values roots;
    tg_history history;
    tg_donors donors;
    bool is_overwriting; /* the donors, in a run that has not yet succeeded */
    TG_VEC(void *) addresses;
    TG_VEC(tg_blob *) results; /* by root */
    tg_ir interpreted;
} realizer;

static tg_blob **add_result(tg_graph *g)
{
    realizer *r = g->realizer;
    TG_PUSH(&g->ir.arena, r->results, NULL);
    return &r->results.at[r->results.count - 1];
}

static void run_compiled(tg_graph *g)
{
    realizer *r = g->realizer;
    tg_find_donors(&r->donors, &g->ir.arena, &r->history, r->roots);
    const tg_executable *executable =
        tg_code_for(&r->cache, g, &r->history, r->roots, r->donors.states);

    r->addresses.count = 0;
    TG_EACH (value, r->history.order)
        if ((*value)->kind == TG_VALUE_DATA)
            TG_PUSH(&g->ir.arena, r->addresses, (*value)->bytes);
    for (int i = 0; i < r->roots.count; i++) {
        const tg_value *donor = r->donors.of_roots.at[i];
        tg_blob **result = add_result(g);
        *result = donor ? tg_blob_retain(donor->blob) : tg_blob_new(tg_value_size(r->roots.at[i]));
        TG_PUSH(&g->ir.arena, r->addresses, (*result)->bytes);
    }

    tg_threads threads = *tg_shared_threads();
    if (g->options.threads)
        threads.count = (int)tg_lesser(g->options.threads, threads.count);
    r->is_overwriting = true;
    tg_executable_run(executable, &(tg_run){NULL, r->addresses.at, &threads, &r->workspace});
    r->is_overwriting = false;
}

static void run_interpreter(tg_graph *g)
{
    realizer *r = g->realizer;
    tg_ir *ir = &r->interpreted;
    tg_module module = tg_extract_history(ir, g, &r->history, r->roots);
    module.body = tg_lower_modules(ir, NULL, module.body);

    TG_VEC(tg_blob *) inputs = {0};
    TG_EACH (value, r->history.order)
        if ((*value)->kind == TG_VALUE_DATA)
            TG_PUSH(&ir->arena, inputs, tg_value_blob(&ir->arena, *value));
    tg_blob **outputs = g->bounds_work
                            ? tg_evaluate_briefly(ir, &ir->arena, module.body->results, inputs.at)
                            : tg_interpret(ir, &ir->arena, &module, inputs.at, NULL);
    for (int i = 0; i < r->roots.count; i++) {
        tg_blob **result = add_result(g);
        *result = tg_blob_retain(outputs[i]);
    }
}

typedef struct {
    tg_graph *graph;
    tg_tensor *const *tensors;
    int count;
} request;

/* Each value that has no data, once. */
static void list_roots(const request *wanted)
{
    tg_graph *g = wanted->graph;
    tg_values *roots = &g->realizer->roots;
    uint64_t walk = ++g->values.walks;
    roots->count = 0;
    for (int i = 0; i < wanted->count; i++) {
        tg_handle_check(g, wanted->tensors[i]);
        tg_value *value = tg_handle_value(wanted->tensors[i]);
        if (value->walk != walk && value->kind != TG_VALUE_DATA && value->kind != TG_VALUE_CONSTANT)
            TG_PUSH(&g->ir.arena, *roots, value);
        value->walk = walk;
    }
}

/* A loop that reads a result in each step, but never the state that it writes, would compile an
 * ever longer history. So the last write to a tensor that one run passes is kept by the next run
 * that needs it. A write that is passed only once, as to a temporary, still fuses. */
static void keep_repeated_writes(tg_graph *g)
{
    realizer *r = g->realizer;
    TG_EACH (root, r->roots)
        (*root)->was_passed = false; /* it is kept anyway */
    for (int i = r->history.order.count - 1; i >= 0; i--) {
        tg_value *value = r->history.order.at[i];
        if (value->kind != TG_VALUE_PENDING || !value->written_to)
            continue;
        if (value->was_passed) {
            value->predecessor = NULL; /* nobody asked for it, so a failed run must lose nothing */
            TG_PUSH(&g->ir.arena, r->roots, value);
        }
        value->was_passed = value->written_to->walk != value->walk;
        value->written_to->walk = value->walk;
    }
}

static void realize(void *data)
{
    const request *wanted = data;
    tg_graph *g = wanted->graph;
    if (!g->realizer)
        g->realizer = TG_NEW(&g->ir.arena, realizer, 1);
    realizer *r = g->realizer;
    list_roots(wanted);
    if (!r->roots.count)
        return;

    tg_history_walk(&r->history, &g->ir.arena, &g->values, r->roots);
    if (tg_add_effects(g, &r->roots))
        tg_history_walk(&r->history, &g->ir.arena, &g->values, r->roots);
    keep_repeated_writes(g);
    if (g->options.interpret || g->bounds_work)
        run_interpreter(g);
    else
        run_compiled(g);
    for (int i = 0; i < r->roots.count; i++)
        tg_value_fill(&g->values, r->roots.at[i], r->results.at[i]);
    r->results.count = 0;
    tg_drop_effects(g, false);
}

static void tidy_up(realizer *r)
{
    for (int i = 0; r->is_overwriting && i < r->roots.count; i++)
        if (r->donors.of_roots.at[i])
            r->donors.of_roots.at[i]->kind = TG_VALUE_LOST;
    r->is_overwriting = false;
    while (r->results.count)
        tg_blob_release(r->results.at[--r->results.count]);
    tg_code_cache_recover(&r->cache);
    tg_ir_free(&r->interpreted);
}

tg_status tg_realize_for(const char *call, tg_tensor *const *tensors, int count)
{
    if (count == 0)
        return TG_OK;
    tg_graph *g = tg_graph_among(tensors, count);
    tg_status status = tg_graph_try(g, call, realize, &(request){g, tensors, count});
    if (g && g->realizer)
        tidy_up(g->realizer);
    return status;
}

tg_status tg_realize_all(tg_tensor *const *tensors, int count)
{
    return tg_realize_for("realize_all", tensors, count);
}

tg_status tg_realize(tg_tensor *x)
{
    return tg_realize_for("realize", &x, 1);
}

void tg_realizer_free(realizer *r)
{
    if (!r)
        return;
    tg_code_cache_free(&r->cache);
    tg_workspace_free(&r->workspace);
}
