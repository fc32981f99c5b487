#include "api/handle.h"

tg_tensor *tg_handle_new(tg_graph *g)
{
    tg_tensor *x = LIST_FIRST(&g->spare_tensors);
    if (x) {
        LIST_REMOVE(x, link);
    } else {
        x = TG_NEW(&g->arena, tg_tensor, 1);
        x->older = g->newest_tensor;
        g->newest_tensor = x;
    }
    x->graph = g;
    x->references = 1;
    x->scope = g->scope;
    x->changed_at = x->checked_at = g->writes;
    x->fallback.was_passed = false;
    LIST_INSERT_HEAD(&g->scope->tensors, x, link);
    return x;
}

void tg_handle_bind(tg_tensor *x, tg_value *value)
{
    tg_value_release(&x->graph->values, x->value);
    x->value = value;
}

void tg_handle_drop_fallback(tg_tensor *x)
{
    if (!x->fallback.safe)
        return;
    tg_value_release(&x->graph->values, x->fallback.safe);
    tg_value_release(&x->graph->values, x->fallback.superseded);
    x->fallback.safe = x->fallback.superseded = NULL;
}

void tg_handle_detach(tg_tensor *x)
{
    LIST_REMOVE(x, link);
    x->scope = NULL;
}

void tg_handle_unlist(tg_tensor *x)
{
    if (x->is_listed)
        LIST_REMOVE(x, written);
    x->is_listed = false;
}

void tg_handle_drop(tg_tensor *x)
{
    while (x && --x->references == 0) {
        tg_tensor *base = x->base;
        x->base = NULL;
        tg_handle_bind(x, NULL);
        tg_handle_drop_fallback(x);
        tg_value_release(&x->graph->values, x->gradient);
        x->gradient = NULL;
        x->variable = 0;
        tg_handle_unlist(x);
        LIST_INSERT_HEAD(&x->graph->spare_tensors, x, link);
        x = base;
    }
}

void tg_handle_check(const tg_graph *g, const tg_tensor *x)
{
    if (!x)
        tg_fail(TG_ERR_ARG, "a tensor is NULL");
    if (x->graph != g)
        tg_fail(TG_ERR_ARG, "a tensor belongs to another graph");
    if (!x->value)
        tg_fail(TG_ERR_ARG, "a tensor was already released");
}

tg_graph *tg_graph_among(tg_tensor *const *tensors, int count)
{
    for (int i = 0; tensors && i < count; i++)
        if (tensors[i])
            return tensors[i]->graph;
    return NULL;
}

tg_tensor *tg_handle_lineage(tg_tensor *x)
{
    x->heir = NULL;
    for (; x->base; x = x->base)
        x->base->heir = x;
    return x;
}

tg_value *tg_handle_value(tg_tensor *x)
{
    tg_graph *g = x->graph;
    if (!x->base || x->checked_at == g->writes)
        return x->value;

    for (tg_tensor *view = tg_handle_lineage(x)->heir; view; view = view->heir) {
        if (view->base->changed_at > view->changed_at) {
            tg_handle_bind(view, tg_value_pending(&g->values, view->view, 0, &view->base->value));
            view->changed_at = view->base->changed_at;
        }
        view->checked_at = g->writes;
    }
    return x->value;
}

void tg_release(tg_tensor *x)
{
    if (!x || !x->scope)
        return;
    tg_handle_detach(x);
    tg_handle_drop(x);
}

tg_tensor *tg_keep(tg_tensor *x)
{
    if (x && x->scope == x->graph->scope && x->scope->outer) {
        LIST_REMOVE(x, link);
        x->scope = x->scope->outer;
        LIST_INSERT_HEAD(&x->scope->tensors, x, link);
    }
    return x;
}

static void add_inner_scope(void *data)
{
    tg_graph *g = data;
    g->scope->inner = TG_NEW(&g->arena, tg_scope, 1);
    g->scope->inner->outer = g->scope;
}

void tg_scope_begin(tg_graph *g)
{
    if (!g)
        return;
    if (!g->unopened_scopes && (g->scope->inner || !tg_try(NULL, add_inner_scope, g))) {
        g->scope = g->scope->inner;
        return;
    }
    g->unopened_scopes++;
    tg_graph_fail(g, TG_ERR_MEMORY, "scope_begin: out of memory");
}

static void empty(tg_scope *scope)
{
    while (!LIST_EMPTY(&scope->tensors))
        tg_release(LIST_FIRST(&scope->tensors));
}

void tg_scope_end(tg_graph *g)
{
    if (!g)
        return;
    if (g->unopened_scopes) {
        g->unopened_scopes--;
    } else if (g->scope->outer) {
        empty(g->scope);
        g->scope = g->scope->outer;
    } else {
        tg_graph_fail(g, TG_ERR_ARG, "scope_end: no scope is open");
    }
}

void tg_scopes_clear(tg_graph *g)
{
    for (tg_scope *scope = g->scope; scope; scope = scope->outer)
        empty(scope);
}
