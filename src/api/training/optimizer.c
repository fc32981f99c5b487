/* The named tensors of an optimizer. */
#include "api/training/optimizer.h"

#include "api/check.h"
#include "tgraph/tgraph.h"

#include <string.h>

typedef struct {
    tg_optimizer *optimizer;
    const char *name;
    tg_tensor *tensor; /* the initial value, then the optimizer's own */
} addition;

static void check_free(const tg_optimizer *o, const char *name)
{
    if (tg_map_find(&o->by_name, name, strlen(name)))
        tg_fail(TG_ERR_ARG, "the optimizer already has a tensor \"%s\"", name);
}

static tg_tensor *add_tensor(tg_optimizer *o, const char *name, tg_tensor *initial)
{
    tg_graph *g = o->graph;
    tg_arena *arena = &o->arena;
    check_free(o, name);
    tg_handle_check(g, initial);
    if (!tg_is_number(tg_element_count(initial)))
        tg_fail(TG_ERR_SHAPE, "%s has a symbolic length",
                tg_type_text(&g->ir, initial->value->type));

    tg_tensor *x = tg_sound(g, tg_detach(initial));
    tg_handle_detach(x);
    x->training_runs = tg_training_runs(g);
    TG_PUSH(&g->arena, g->lasting_tensors, x);
    TG_PUSH(arena, o->names, tg_format(arena, "%s", name));
    TG_PUSH(arena, o->tensors, x);
    tg_map_set(arena, &o->by_name, name, strlen(name), x);
    return x;
}

static tg_tensor *add_zeros(tg_optimizer *o, const char *name, tg_dtype dtype, tg_shape shape)
{
    tg_tensor *zeros = tg_sound(o->graph, tg_zeros(o->graph, dtype, shape));
    tg_tensor *x = add_tensor(o, name, zeros);
    tg_release(zeros);
    return x;
}

static void free_arena(void *optimizer)
{
    tg_arena_free(&((tg_optimizer *)optimizer)->arena);
}

static void create(void *data)
{
    tg_optimizer **o = (tg_optimizer **)data;
    *o = tg_arena_copy(&(*o)->graph->arena, *o, sizeof **o);
    tg_arena_defer(&(*o)->graph->arena, free_arena, *o);
    (*o)->steps = add_zeros(*o, TG_STEPS_NAME, TG_I64, TG_SCALAR_SHAPE);
}

tg_optimizer *tg_optimizer_new(const char *call, const tg_optimizer *settings)
{
    tg_optimizer *o = (tg_optimizer *)settings;
    return tg_graph_try(settings->graph, call, create, (void *)&o) ? NULL : o;
}

void tg_release_optimizer(tg_optimizer *optimizer)
{
    tg_graph *g = tg_optimizer_graph(optimizer);
    if (!g)
        return;
    if (optimizer->is_recording) {
        tg_graph_fail(g, TG_ERR_ARG,
                      "release_optimizer: it cannot be called by the objective of a step");
        return;
    }
    uint64_t walk = ++g->values.walks;
    TG_EACH (x, optimizer->tensors)
        (*x)->walk = walk;
    int kept = 0;
    TG_EACH (x, g->lasting_tensors) {
        if ((*x)->walk == walk)
            tg_handle_drop(*x);
        else
            g->lasting_tensors.at[kept++] = *x;
    }
    g->lasting_tensors.count = kept;
    tg_arena_free(&optimizer->arena);
    *optimizer = (tg_optimizer){};
}

static void add_state(void *data)
{
    addition *a = data;
    tg_optimizer_check_idle(a->optimizer);
    tg_check_name(a->name);
    if (!strncmp(a->name, "optimizer.", strlen("optimizer.")))
        tg_fail(TG_ERR_ARG, "the name \"%s\" is kept for the optimizer's own tensors", a->name);
    a->tensor = add_tensor(a->optimizer, a->name, a->tensor);
}

static void add_parameter(void *data)
{
    static const char *const suffixes[TG_MOST_MOMENTS] = {"mean", "square"};
    addition *a = data;
    tg_optimizer *o = a->optimizer;
    tg_arena *arena = &o->arena;
    tg_handle_check(o->graph, a->tensor);
    tg_check_family(tg_dtype_of(a->tensor), TG_FLOAT);
    add_state(a);

    tg_tensor *x = tg_sound(o->graph, tg_require_grad(a->tensor));
    tg_moments moments = {.steps_name = tg_format(arena, "optimizer.%s.steps", a->name)};
    for (int i = 0; i < TG_MOST_MOMENTS && i < o->moment_count; i++)
        moments.at[i] = add_zeros(o, tg_format(arena, "optimizer.%s.%s", a->name, suffixes[i]),
                                  tg_working_dtype(tg_dtype_of(x)), tg_shape_of(x));
    bool joins_late = o->counts_steps && o->steps->value->written_to;
    if (joins_late)
        moments.steps = add_zeros(o, moments.steps_name, TG_I64, TG_SCALAR_SHAPE);
    TG_PUSH(arena, o->moments, moments);
    TG_PUSH(arena, o->parameters, x);
}

tg_tensor *tg_optimizer_count_apart(tg_optimizer *optimizer, int parameter, tg_tensor *steps)
{
    tg_moments *moments = &optimizer->moments.at[parameter];
    return moments->steps = add_tensor(optimizer, moments->steps_name, steps);
}

void tg_optimizer_mark_current(const tg_optimizer *optimizer)
{
    TG_EACH (x, optimizer->tensors)
        (*x)->training_runs = tg_training_runs(optimizer->graph);
}

tg_tensor *tg_parameter(tg_optimizer *optimizer, const char *name, tg_tensor *initial)
{
    addition a = {optimizer, name, initial};
    return tg_graph_try(tg_optimizer_graph(optimizer), "parameter", add_parameter, &a) ? NULL
                                                                                       : a.tensor;
}

tg_tensor *tg_model_state(tg_optimizer *optimizer, const char *name, tg_tensor *initial)
{
    addition a = {optimizer, name, initial};
    return tg_graph_try(tg_optimizer_graph(optimizer), "model_state", add_state, &a) ? NULL
                                                                                     : a.tensor;
}

tg_tensor *tg_optimizer_tensor(const tg_optimizer *optimizer, const char *name)
{
    tg_tensor *x = optimizer && name ? tg_map_find(&optimizer->by_name, name, strlen(name)) : NULL;
    if (!x)
        tg_graph_fail(tg_optimizer_graph(optimizer), TG_ERR_ARG,
                      "optimizer_tensor: there is no tensor \"%s\"", name ? name : "(NULL)");
    return x;
}
