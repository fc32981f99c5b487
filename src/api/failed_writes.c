#include "api/failed_writes.h"

#include "api/backlog.h"
#include "api/gradients/variable.h"
#include "api/tuple.h"

#include <stdlib.h>

static void hold(tg_tensor *x, tg_value **slot, tg_value *value)
{
    tg_value *old = *slot;
    *slot = value ? tg_value_retain(value) : NULL;
    tg_value_release(&x->graph->values, old);
}

static bool reads_directly(const tg_value *reader, const tg_value *value)
{
    for (int i = 0; i < reader->in_count; i++)
        if (reader->in[i] == value)
            return true;
    return false;
}

void tg_keep_fallback(tg_tensor *x, const tg_value *next)
{
    const tg_graph *g = x->graph;
    tg_fallback *fallback = &x->fallback;
    if (!next->may_fail || !x->value->may_fail)
        tg_handle_drop_fallback(x);
    /* A step of training has a journal instead, and nothing in a body is realized. */
    if (!next->may_fail || g->journal || g->body_depth)
        return;
    if (!fallback->safe) {
        hold(x, &fallback->safe, x->value);
        fallback->safe_at = g->writes;
    } else if (x->value->written_to != x || !reads_directly(next, x->value)) {
        hold(x, &fallback->superseded, x->value);
        fallback->superseded_at = x->changed_at;
    }
}

/* When `value` was written to `x`, or 0 if it was not. */
static uint64_t time_of_write(const tg_tensor *x, const tg_value *value)
{
    if (value == x->fallback.superseded)
        return x->fallback.superseded_at;
    return value->written_to == x ? value->written_at : 0;
}

static void advance_fallback(tg_tensor *x, tg_value *computed)
{
    tg_fallback *fallback = &x->fallback;
    uint64_t written_at = time_of_write(x, computed);
    if (!fallback->safe || written_at <= fallback->safe_at)
        return;
    hold(x, &fallback->safe, computed);
    fallback->safe_at = written_at;
    if (fallback->superseded_at <= written_at)
        hold(x, &fallback->superseded, NULL);
}

void tg_confirm_writes(const tg_history *history)
{
    TG_EACH (entry, history->order) {
        tg_value *value = *entry;
        tg_tensor *x = value->written_to;
        value->may_fail = false;
        if (!x || !x->fallback.safe)
            continue;
        if (x->value->kind == TG_VALUE_DATA)
            tg_handle_drop_fallback(x);
        else if (value == x->value)
            x->fallback.was_passed = true;
        else
            advance_fallback(x, value);
    }
}

typedef struct {
    tg_tensor *tensor;
    bool is_at_fault; /* known without computing it again, which an impure call forbids */
} suspect;

/* Computes the writes to a tensor one by one. Its fallback moves up to each that succeeds. */
static void undo_if_failing(tg_arena *arena, void *data)
{
    const suspect *s = data;
    tg_tensor *x = s->tensor;
    tg_graph *g = x->graph;
    tg_value *latest[] = {x->fallback.superseded ? x->fallback.superseded : x->value, x->value};
    tg_history history = {};
    tg_history_walk(&history, arena, &g->values, (tg_values){latest, TG_COUNT_OF(latest)});
    tg_values writes = {};
    TG_EACH (value, history.order)
        if (*value == x->value || time_of_write(x, *value) > x->fallback.safe_at)
            TG_PUSH(arena, writes, *value);
    TG_EACH (write, writes) {
        tg_realize_unasked(g, (tg_values){write, 1}, false);
        if ((*write)->kind == TG_VALUE_DATA)
            advance_fallback(x, *write);
    }

    if (x->value->kind == TG_VALUE_DATA) {
        tg_handle_drop_fallback(x);
    } else if (x->value->kind == TG_VALUE_FAILED || s->is_at_fault) {
        tg_handle_bind(x, tg_value_retain(x->fallback.safe));
        hold(x, &x->fallback.superseded, NULL);
        x->changed_at = ++g->writes;
        if (x->variable && tg_variable_of(x->value) != x)
            tg_variable_restart(x);
    }
}

/* In this order, each tensor starts from what was found for those that it reads. */
static int earliest_first(const void *a, const void *b)
{
    int left = ((const suspect *)a)->tensor->value->position;
    int right = ((const suspect *)b)->tensor->value->position;
    return left - right;
}

typedef struct {
    tg_graph *graph;
    tg_values roots;
    const tg_tensor *sole;
} failed_run;

/* Each impure call waits for the one before it, so one that cannot be made would fail all others.
 */
static void abandon_impure_calls(tg_graph *g)
{
    tg_drop_effects(g, true);
    tg_value_release(&g->values, g->token);
    g->token = NULL;
}

static void undo_writes(tg_arena *arena, void *data)
{
    const failed_run *run = data;
    tg_graph *g = run->graph;
    tg_history_walk(&(tg_history){}, arena, &g->values, run->roots);
    bool doubts_calls = g->token && g->token->walk == g->values.walks && g->token->may_fail;
    TG_VEC(suspect) suspects = {};
    for (tg_tensor *x = g->newest_tensor; x; x = x->older)
        if (x->fallback.safe && x->value->walk == g->values.walks)
            TG_PUSH(arena, suspects, (suspect){x, x == run->sole});
    if (suspects.count)
        qsort(suspects.at, (size_t)suspects.count, sizeof *suspects.at, earliest_first);
    TG_EACH (s, suspects)
        if (s->tensor->fallback.safe)
            tg_with_scratch(undo_if_failing, s);
    if (doubts_calls)
        abandon_impure_calls(g);
}

void tg_undo_failed_writes(tg_graph *g, tg_values roots, const tg_tensor *sole)
{
    while (sole && sole->base)
        sole = sole->base;
    tg_try_in_arena(NULL, undo_writes, &(failed_run){g, roots, sole});
}
