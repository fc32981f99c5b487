#include "api/gradients/variable.h"

#include "api/check.h"
#include "ir/build.h"
#include "tgraph/gradients.h"
#include "tgraph/tensor.h"

#include <string.h>

tg_value *tg_value_detached(tg_graph *g, tg_value *value)
{
    if (value->kind != TG_VALUE_DATA) {
        const tg_node *param = tg_ir_param(&g->ir, 0, value->type);
        const tg_node *result = tg_ir_unary(&g->ir, TG_OP_DETACH, param);
        return tg_value_pending(&g->values,
                                tg_ir_region(&g->ir, (tg_nodes){&param, 1}, (tg_nodes){&result, 1}),
                                0, &value);
    }
    tg_value *twin = tg_value_new(&g->values, TG_VALUE_DATA, value->type);
    twin->is_trained = value->is_trained;
    if (value->blob)
        tg_value_fill(&g->values, twin, tg_blob_retain(value->blob));
    else
        memcpy(twin->element, value->element, sizeof twin->element);
    return twin;
}

static void claim_value(tg_tensor *x)
{
    x->value->is_tracked = true;
    x->value->owner = x;
    x->value->version = x->version;
    x->value->variable = x->variable;
}

void tg_variable_restart(tg_tensor *x)
{
    tg_handle_bind(x, tg_value_detached(x->graph, x->value));
    x->version++;
    claim_value(x);
}

/* Handles are reused but never freed, so the owner may be read, and its number tells. */
tg_tensor *tg_variable_of(const tg_value *value)
{
    return value->variable && value->owner->variable == value->variable ? value->owner : NULL;
}

bool tg_is_starting_point(const tg_value *value)
{
    const tg_tensor *variable = tg_variable_of(value);
    return value->kind == TG_VALUE_INPUT || (variable && variable->value == value);
}

void tg_drop_stale_tape(tg_graph *g, tg_arena *arena, tg_value *value)
{
    if (!tg_value_sources(value))
        return;
    tg_history history = {.follows = TG_FOLLOW_GRADIENTS};
    tg_history_walk(&history, arena, &g->values, (tg_values){&value, 1});
    bool is_stale = false;
    TG_EACH (source, history.order) {
        if (tg_is_starting_point(*source))
            return;
        is_stale |= (*source)->is_trained && tg_variable_of(*source);
    }
    if (is_stale)
        tg_value_drop_tape(&g->values, value, TG_TAPE_LOST);
}

static void make_variable(void *data)
{
    tg_tensor *x = data;
    tg_graph *g = x->graph;
    tg_handle_check(g, x);
    tg_value *value = tg_handle_value(x);
    tg_check_family(value->type->dtype, TG_INEXACT);
    bool is_unclaimed_input = value->kind == TG_VALUE_INPUT && !value->variable;
    if (value->is_tracked && !is_unclaimed_input)
        return;

    if (!is_unclaimed_input)
        tg_handle_bind(x, tg_value_detached(g, value));
    x->variable = ++g->values.serials;
    claim_value(x);
    x->changed_at = ++g->writes;
    tg_handle_drop(x->base);
    x->base = NULL;
}

tg_tensor *tg_require_grad(tg_tensor *x)
{
    return tg_graph_try(tg_graph_of(x), "require_grad", make_variable, x) ? NULL : x;
}

bool tg_requires_grad(const tg_tensor *x)
{
    if (!x || !x->value)
        return false;
    /* A view catches up with writes only when it is used. */
    while (x->base)
        x = x->base;
    return x->value->is_tracked;
}

typedef struct {
    tg_tensor *x, *result;
} unary_call;

static void detach(void *data)
{
    unary_call *call = data;
    tg_graph *g = call->x->graph;
    tg_handle_check(g, call->x);
    tg_tensor *result = tg_handle_new(g);
    result->value = tg_value_detached(g, tg_handle_value(call->x));
    call->result = result;
}

tg_tensor *tg_detach(tg_tensor *x)
{
    unary_call call = {x};
    tg_graph_try(tg_graph_of(x), "detach", detach, &call);
    return call.result;
}

static void check_variable(const tg_tensor *x)
{
    tg_handle_check(x->graph, x);
    if (!x->variable)
        tg_fail(TG_ERR_ARG, "the tensor is not a variable; make it one with tg_require_grad");
}

static void share_gradient(void *data)
{
    unary_call *call = data;
    check_variable(call->x);
    if (!call->x->gradient)
        return;
    call->result = tg_handle_new(call->x->graph);
    call->result->value = tg_value_retain(call->x->gradient);
}

tg_tensor *tg_grad_of(tg_tensor *variable)
{
    unary_call call = {variable};
    if (tg_graph_try(tg_graph_of(variable), "grad_of", share_gradient, &call) || call.result)
        return call.result;
    return tg_zeros(tg_graph_of(variable), tg_dtype_of(variable), tg_shape_of(variable));
}

static void forget_gradient(void *data)
{
    tg_tensor *x = data;
    check_variable(x);
    tg_value_release(&x->graph->values, x->gradient);
    x->gradient = NULL;
}

tg_status tg_zero_grad(tg_tensor *variable)
{
    return tg_graph_try(tg_graph_of(variable), "zero_grad", forget_gradient, variable);
}
