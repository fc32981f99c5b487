#include "api/realize.h"

#include "api/extract.h"
#include "api/failed_writes.h"
#include "api/handle.h"
#include "api/pieces.h"
#include "api/run.h"
#include "api/tuple.h"
#include "tgraph/tensor.h"

typedef struct {
    tg_graph *graph;
    tg_tensor *const *tensors;
    int count;
} request;

/* Each value that has no data, once. */
static void list_roots(const request *wanted)
{
    tg_graph *g = wanted->graph;
    tg_values *roots = &g->roots;
    uint64_t walk = ++g->values.walks;
    roots->count = 0;
    for (int i = 0; i < wanted->count; i++) {
        tg_handle_check(g, wanted->tensors[i]);
        tg_value *value = tg_handle_value(wanted->tensors[i]);
        if (value->walk != walk && value->kind != TG_VALUE_DATA && value->kind != TG_VALUE_CONSTANT)
            TG_PUSH(&g->arena, *roots, value);
        value->walk = walk;
    }
}

/* A loop that reads a result in each step, but never the state that it writes, would compile an
 * ever longer history. So the last write to a tensor that one run passes is kept by the next run
 * that needs it. A write that is passed only once, as to a temporary, still fuses.
 *
 * From a tensor's second write that may fail, each is kept at once. It is the fallback of the next,
 * and if it stayed pending it would hold data that the next run wants to overwrite. */
static void keep_repeated_writes(tg_graph *g)
{
    TG_EACH (root, g->roots) {
        (*root)->was_passed = false; /* it is kept anyway */
        tg_fallback *fallback = tg_fallback_of(*root);
        if (fallback)
            fallback->was_passed = false;
    }
    for (int i = g->history.order.count - 1; i >= 0; i--) {
        tg_value *value = g->history.order.at[i];
        if (value->kind != TG_VALUE_PENDING || !value->written_to)
            continue;
        const tg_fallback *fallback = tg_fallback_of(value);
        if (value->was_passed || (fallback && fallback->was_passed))
            TG_PUSH(&g->arena, g->roots, value);
        value->was_passed = value->written_to->walk != value->walk;
        value->written_to->walk = value->walk;
    }
}

/* The rest of a loop that ran in pieces finds their code. */
static bool goes_in_pieces(const tg_history *history)
{
    enum { SHORT_HISTORY = 64 };
    if (history->order.count > TG_LONGEST_PROGRAM)
        return true;
    for (int i = 0; history->order.count > SHORT_HISTORY && i < history->order.count; i++)
        if (history->order.at[i]->is_in_loop && history->order.at[i]->kind == TG_VALUE_PENDING)
            return true;
    return false;
}

static void realize(void *data)
{
    const request *wanted = data;
    tg_graph *g = wanted->graph;
    list_roots(wanted);
    if (!g->roots.count)
        return;

    tg_history_walk(&g->history, &g->arena, &g->values, g->roots);
    if (tg_add_effects(g, &g->roots))
        tg_history_walk(&g->history, &g->arena, &g->values, g->roots);
    if (goes_in_pieces(&g->history) && !g->bounds_work) {
        tg_check_computable(&g->history);
        tg_realize_in_pieces(g, &g->history, g->roots, TG_WORK_WANTED);
    } else {
        keep_repeated_writes(g);
        tg_run_history(g, &g->history, g->roots, TG_RUN_WHOLE);
        TG_EACH (root, g->roots)
            tg_value_commit(&g->values, *root);
    }
    tg_drop_effects(g, false);
}

tg_status tg_realize_for(const char *call, tg_tensor *const *tensors, int count)
{
    if (count == 0)
        return TG_OK;
    tg_graph *g = tg_graph_among(tensors, count);
    if (g)
        g->roots.count = 0; /* a graph that has failed before runs nothing */
    tg_status status = tg_graph_try(g, call, realize, &(request){g, tensors, count});
    if (g && status)
        tg_run_recover(g);
    if (g && status == TG_ERR_RANGE && !g->bounds_work)
        tg_undo_failed_writes(g, g->roots, count == 1 ? *tensors : NULL);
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
