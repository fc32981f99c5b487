#include "api/graph.h"

#include "api/backlog.h"
#include "api/compact.h"
#include "api/handle.h"
#include "api/run.h"
#include "api/tuple.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

tg_graph *tg_graph_new(const tg_graph_options *options)
{
    tg_graph *g = calloc(1, sizeof *g);
    if (!g)
        return NULL;
    g->values.arena = &g->arena;
    g->scope = &g->root;
    g->allowed_ir = TG_LEAST_ALLOWED_IR;
    g->allowed_growth = TG_LEAST_ALLOWED_GROWTH;
    if (options && options->threads < 0)
        tg_graph_fail(g, TG_ERR_ARG, "graph_new: the thread count %d is negative",
                      options->threads);
    else if (options)
        g->options = *options;
    return g;
}

static void release_interface(tg_graph *g, const tg_interface *interface)
{
    TG_EACH (named, interface->list) {
        tg_handle_drop(named->tensor);
        tg_value_release(&g->values, named->value);
    }
}

void tg_graph_free(tg_graph *g)
{
    if (!g)
        return;
    g->values.is_closing = true;
    tg_scopes_clear(g);
    TG_EACH (x, g->lasting_tensors)
        tg_handle_drop(*x);
    release_interface(g, &g->inputs);
    release_interface(g, &g->outputs);
    TG_EACH (length, g->lengths)
        tg_value_release(&g->values, *length);
    tg_value_release(&g->values, g->token);
    tg_drop_effects(g, true);
    tg_runner_free(g->runner);
    tg_fold_cache_free(&g->folded);
    tg_arena_free(&g->printed);
    tg_ir_free(&g->ir);
    tg_arena_free(&g->arena);
    free(g);
}

int64_t tg_graph_compilations(const tg_graph *g)
{
    return g ? g->compilations : 0;
}

tg_status tg_graph_status(const tg_graph *g)
{
    return g ? g->error.status : TG_ERR_ARG;
}

const char *tg_graph_error(const tg_graph *g)
{
    if (!g)
        return "the graph is NULL";
    return g->error.status ? g->error.message : NULL;
}

void tg_graph_clear_error(tg_graph *g)
{
    if (!g)
        return;
    g->error.status = TG_OK;
    tg_limit_ir(g); /* which holds the parts of messages */
}

tg_status tg_graph_try(tg_graph *g, const char *call, void (*body)(void *data), void *data)
{
    if (!g || g->error.status)
        return tg_graph_status(g);

    /* Caught aside, because calls that `body` makes may have left an earlier error. */
    tg_error error;
    g->call_depth++;
    tg_status status = tg_try(&error, body, data);
    g->call_depth--;
    if (status)
        tg_graph_fail(g, error.status, "%s%s%s", call ? call : "", call ? ": " : "", error.message);
    return g->error.status;
}

tg_status tg_graph_try_last(tg_graph *g, void (*body)(void *data), void *data, tg_error *error)
{
    tg_status status = tg_graph_try(g, NULL, body, data);
    if (status)
        tg_set_error(error, status, "%s", tg_graph_error(g));
    tg_graph_free(g);
    return status;
}

tg_status tg_graph_fail(tg_graph *g, tg_status status, const char *format, ...)
{
    if (!g || g->error.status)
        return tg_graph_status(g);

    char message[sizeof g->error.message];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    return tg_set_error(&g->error, status, "%s", message);
}
