/* The named tensors of an optimizer, and their checkpoints. */
#include "api/training/optimizer.h"

#include "api/check.h"
#include "api/gradients/sweep.h"
#include "tgraph/tgraph.h"

#include <string.h>

typedef struct {
    tg_optimizer *optimizer;
    const char *name;
    tg_tensor *tensor; /* the initial value, then the optimizer's own */
} addition;

/* The calls of the API that these bodies make leave their error in the graph. */
static tg_tensor *sound(tg_graph *g, tg_tensor *x)
{
    if (g->error.status)
        tg_fail(g->error.status, "%s", g->error.message);
    return x;
}

static void check_free(const tg_optimizer *o, const char *name)
{
    if (tg_map_find(&o->by_name, name, strlen(name)))
        tg_fail(TG_ERR_ARG, "the optimizer already has a tensor \"%s\"", name);
}

static tg_tensor *add_tensor(tg_optimizer *o, const char *name, tg_tensor *initial)
{
    tg_graph *g = o->graph;
    tg_arena *arena = &g->ir.arena;
    tg_optimizer_check_idle(o);
    check_free(o, name);
    tg_handle_check(g, initial);
    if (!tg_is_number(tg_element_count(initial)))
        tg_fail(TG_ERR_SHAPE, "%s has a symbolic length",
                tg_type_text(&g->ir, initial->value->type));

    tg_tensor *x = sound(g, tg_detach(initial));
    tg_handle_detach(x);
    TG_PUSH(arena, g->lasting_tensors, x);
    TG_PUSH(arena, o->names, tg_format(arena, "%s", name));
    TG_PUSH(arena, o->tensors, x);
    tg_map_set(arena, &o->by_name, name, strlen(name), x);
    return x;
}

static tg_tensor *add_zeros(tg_optimizer *o, const char *name, tg_dtype dtype, tg_shape shape)
{
    tg_tensor *zeros = sound(o->graph, tg_zeros(o->graph, dtype, shape));
    tg_tensor *x = add_tensor(o, name, zeros);
    tg_release(zeros);
    return x;
}

static void create(void *data)
{
    tg_optimizer **o = (tg_optimizer **)data;
    *o = tg_arena_copy(&(*o)->graph->ir.arena, *o, sizeof **o);
    (*o)->steps = add_zeros(*o, "optimizer.steps", TG_I64, TG_SCALAR_SHAPE);
}

tg_optimizer *tg_optimizer_new(const char *call, const tg_optimizer *settings)
{
    tg_optimizer *o = (tg_optimizer *)settings;
    return tg_graph_try(settings->graph, call, create, (void *)&o) ? NULL : o;
}

static void add_state(void *data)
{
    addition *a = data;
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
    tg_arena *arena = &o->graph->ir.arena;
    tg_handle_check(o->graph, a->tensor);
    tg_check_family(tg_dtype_of(a->tensor), TG_FLOAT);
    add_state(a);

    tg_tensor *x = sound(o->graph, tg_require_grad(a->tensor));
    tg_moments moments = {0};
    for (int i = 0; i < TG_MOST_MOMENTS && i < o->moment_count; i++)
        moments.at[i] = add_zeros(o, tg_format(arena, "optimizer.%s.%s", a->name, suffixes[i]),
                                  tg_working_dtype(tg_dtype_of(x)), tg_shape_of(x));
    TG_PUSH(arena, o->moments, moments);
    TG_PUSH(arena, o->parameters, x);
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

tg_status tg_save_checkpoint(tg_optimizer *optimizer, const char *path)
{
    if (!optimizer)
        return TG_ERR_ARG;
    return tg_save_safetensors(optimizer->graph, path, optimizer->names.at, optimizer->tensors.at,
                               optimizer->tensors.count);
}

static tg_tensor *read_tensor(const tg_safetensors *file, const char *name, const tg_tensor *like)
{
    tg_graph *g = like->graph;
    tg_tensor *saved = tg_safetensors_tensor(file, name);
    if (!saved)
        return NULL;
    const tg_type *found = saved->value->type, *wanted = like->value->type;
    if (found != wanted)
        tg_graph_fail(g, found->dtype == wanted->dtype ? TG_ERR_SHAPE : TG_ERR_DTYPE,
                      "load_checkpoint: \"%s\" is %s in the file but must be %s", name,
                      tg_type_text(&g->ir, found), tg_type_text(&g->ir, wanted));
    return saved;
}

typedef struct {
    tg_optimizer *optimizer;
    const char *path;
} loading;

static void load(tg_tape *tape, void *data)
{
    const loading *job = data;
    const tg_optimizer *o = job->optimizer;
    const tg_safetensors *file = tg_open_safetensors(o->graph, job->path, NULL);
    tg_tensor **read = TG_NEW(&tape->arena, tg_tensor *, o->tensors.count);
    for (int i = 0; i < o->tensors.count; i++)
        read[i] = sound(o->graph, read_tensor(file, o->names.at[i], o->tensors.at[i]));
    for (int i = 0; i < o->tensors.count; i++)
        tg_assign(o->tensors.at[i], read[i]);
}

tg_status tg_load_checkpoint(tg_optimizer *optimizer, const char *path)
{
    tg_graph *g = tg_optimizer_graph(optimizer);
    tg_scope_begin(g);
    tg_status status = tg_with_tape(g, "load_checkpoint", load, &(loading){optimizer, path});
    tg_scope_end(g);
    return status;
}
