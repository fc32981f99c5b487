#include "api/failed_writes.h"

#include "api/backlog.h"

/* A step of training has a journal instead, and nothing in a body is realized. */
void tg_keep_old_value(tg_tensor *x, const tg_value *next)
{
    const tg_graph *g = x->graph;
    bool is_needed = tg_value_may_fail(next) && !g->journal && !g->body_depth;
    if (!is_needed || !tg_value_may_fail(x->value))
        tg_handle_drop_old_value(x);
    if (is_needed && !x->old_value) {
        x->old_value = tg_value_retain(x->value);
        x->old_value_at = g->writes;
    }
}

tg_tensor *tg_tensor_awaiting(const tg_value *value)
{
    tg_tensor *x = value->written_to;
    return x && x->value == value && x->old_value ? x : NULL;
}

/* Computes the writes to `x` one by one. The old value moves up to each that succeeds. */
static void undo_if_failing(tg_arena *arena, void *data)
{
    tg_tensor *x = data;
    tg_graph *g = x->graph;
    tg_history history = {0};
    tg_history_walk(&history, arena, &g->values, (tg_values){&x->value, 1});
    TG_EACH (entry, history.order) {
        tg_value *value = *entry;
        if (value != x->value && (value->written_to != x || value->written_at <= x->old_value_at))
            continue;
        tg_realize_unasked(g, (tg_values){entry, 1}, false);
        if (value->kind == TG_VALUE_PENDING)
            return; /* it waits for an impure call, or memory ran out */
        if (value->kind == TG_VALUE_FAILED) {
            tg_handle_bind(x, tg_value_retain(x->old_value));
            x->changed_at = ++g->writes;
            break;
        }
        tg_handle_drop_old_value(x);
        x->old_value = tg_value_retain(value);
        x->old_value_at = value->written_at;
    }
    tg_handle_drop_old_value(x);
}

typedef struct {
    tg_graph *graph;
    tg_values roots;
} failed_run;

static void undo_writes(tg_arena *arena, void *data)
{
    const failed_run *run = data;
    tg_graph *g = run->graph;
    tg_history_walk(&(tg_history){0}, arena, &g->values, run->roots);
    TG_VEC(tg_tensor *) written = {0};
    for (tg_tensor *x = g->newest_tensor; x; x = x->older)
        if (x->old_value && x->value->walk == g->values.walks)
            TG_PUSH(arena, written, x);
    TG_EACH (x, written)
        if ((*x)->old_value && tg_value_may_fail((*x)->value))
            tg_with_scratch(undo_if_failing, *x);
}

void tg_undo_failed_writes(tg_graph *g, tg_values roots)
{
    tg_try_in_arena(NULL, undo_writes, &(failed_run){g, roots});
}
