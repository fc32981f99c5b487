/* A step of training: the loss, its gradients and the update, run at once or named for a program.
 * Results are listed from the last layer back, so that each cotangent is soon used up. */
#include "api/gradients/sweep.h"
#include "api/realize.h"
#include "api/training/optimizer.h"
#include "tgraph/tgraph.h"

#include <math.h>

typedef struct {
    tg_optimizer *optimizer;
    const tg_objective *objective;
    tg_tensor *rate;
    bool is_named; /* the optimizer's tensors become states of a program */
    tg_tensor *loss;
} step;

/* What the objective wrote to a state of the model must not chain one step's history to the next.
 */
static void cut_histories(const tg_optimizer *o)
{
    TG_EACH (x, o->tensors)
        if (!(*x)->variable && tg_requires_grad(*x))
            tg_assign(*x, tg_detach(*x));
}

static tg_tensor *record_update(const step *s, tg_tensor **gradients)
{
    tg_optimizer *o = s->optimizer;
    const tg_objective *objective = s->objective;
    tg_tensor *loss = objective->loss(objective->context);
    if (!loss)
        tg_graph_fail(o->graph, TG_ERR_ARG, "train_step: the objective gave no loss");
    if (tg_vjp(&loss, NULL, 1, o->parameters.at, o->parameters.count, gradients))
        return NULL;
    if (objective->adjust)
        objective->adjust(gradients, o->parameters.count, objective->context);
    for (int i = 0; i < o->parameters.count; i++)
        if (!gradients[i] || !gradients[i]->value ||
            gradients[i]->value->type != o->parameters.at[i]->value->type)
            tg_graph_fail(o->graph, TG_ERR_ARG,
                          "train_step: adjusted gradient %d lacks the type of its parameter", i);
    if (tg_graph_status(o->graph))
        return NULL;

    tg_add_scalar_(o->steps, 1);
    o->update(o, gradients, tg_cast(s->rate, TG_F64));
    cut_histories(o);
    return tg_detach(loss);
}

static void rebind(tg_tensor *x, tg_value *value)
{
    tg_handle_bind(x, tg_value_retain(value));
    x->changed_at = ++x->graph->writes;
}

static void check_step(const step *s)
{
    const tg_optimizer *o = s->optimizer;
    tg_optimizer_check_idle(o);
    if (!s->objective || !s->objective->loss)
        tg_fail(TG_ERR_ARG, "the objective is NULL");
    if (!o->parameters.count)
        tg_fail(TG_ERR_ARG, "the optimizer has no parameter; add one with tg_parameter");
    tg_handle_check(o->graph, s->rate);
    if (tg_rank(s->rate) || !tg_dtype_is(tg_dtype_of(s->rate), TG_FLOAT))
        tg_fail(TG_ERR_ARG, "the learning rate is %s, not a float scalar",
                tg_type_text(&o->graph->ir, s->rate->value->type));
}

/* The scope and the tape end before anything runs, so that no temporary holds an old value. */
static void record_step(tg_tape *tape, void *data)
{
    step *s = data;
    tg_optimizer *o = s->optimizer;
    tg_graph *g = o->graph;
    check_step(s);
    int count = o->tensors.count;
    tg_tensor **gradients = TG_NEW(&tape->arena, tg_tensor *, o->parameters.count);
    for (int i = 0; i < count; i++) {
        TG_PUSH(&tape->arena, tape->held, o->tensors.at[i]->value);
        tg_value_retain(o->tensors.at[i]->value);
    }

    tg_scope_begin(g);
    for (int i = 0; s->is_named && i < count; i++) {
        tg_tensor *x = o->tensors.at[i];
        tg_assign(x, tg_input(g, o->names.at[i], tg_dtype_of(x), tg_shape_of(x)));
    }
    o->is_recording = true;
    s->loss = tg_graph_status(g) ? NULL : tg_keep(record_update(s, gradients));
    o->is_recording = false;
    for (int i = count - 1; s->is_named && i >= 0; i--)
        tg_output_state(g, o->names.at[i], o->tensors.at[i]);
    tg_scope_end(g);
    for (int i = 0; (s->is_named || tg_graph_status(g)) && i < count; i++)
        rebind(o->tensors.at[i], tape->held.at[i]);
}

tg_tensor *tg_record_train_step(tg_optimizer *optimizer, const tg_objective *objective,
                                tg_tensor *learning_rate)
{
    step s = {optimizer, objective, learning_rate, .is_named = true};
    return tg_with_tape(tg_optimizer_graph(optimizer), "record_train_step", record_step, &s)
               ? NULL
               : s.loss;
}

static void run_step(tg_tape *tape, void *data)
{
    const step *s = data;
    tg_tensors results = {0};
    TG_PUSH(&tape->arena, results, s->loss);
    for (int i = s->optimizer->tensors.count - 1; i >= 0; i--)
        TG_PUSH(&tape->arena, results, s->optimizer->tensors.at[i]);
    tg_realize_for("train_step", results.at, results.count);
}

double tg_train_step(tg_optimizer *optimizer, const tg_objective *objective, double learning_rate)
{
    if (!optimizer)
        return NAN;
    tg_graph *g = optimizer->graph;
    if (!(learning_rate >= 0 && learning_rate < INFINITY))
        tg_graph_fail(g, TG_ERR_ARG,
                      "train_step: the learning rate is %g but must be finite and not negative",
                      learning_rate);
    /* Initial values are computed apart, so that the first step is the same program as the rest. */
    tg_realize_for("train_step", optimizer->tensors.at, optimizer->tensors.count);
    tg_scope_begin(g);
    step s = {optimizer, objective, tg_scalar(g, TG_F64, learning_rate)};
    tg_with_tape(g, "train_step", record_step, &s);
    tg_with_tape(g, "train_step", run_step, &s);
    double loss = tg_item(s.loss);
    tg_scope_end(g);
    return loss;
}
