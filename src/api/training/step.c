/* A step of training: the loss, its gradients and the update, run at once or named for a program.
 * Results are listed from the last layer back, so that each cotangent is soon used up. */
#include "api/backlog.h"
#include "api/compact.h"
#include "api/gradients/sweep.h"
#include "api/gradients/variable.h"
#include "api/journal.h"
#include "api/realize.h"
#include "api/training/update.h"
#include "tgraph/tgraph.h"

#include <math.h>

static void check_step(const tg_step *s)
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

static void record_in_scope(void *data)
{
    tg_step *s = data;
    const tg_journal *journal = s->optimizer->graph->journal;
    s->loss = tg_keep(tg_record_update(s, journal->arena));
    /* What the objective wrote must not chain one step's history to the next. */
    for (int i = 0; i < journal->writes.count; i++) {
        tg_tensor *x = journal->writes.at[i].tensor;
        if (!x->variable && tg_requires_grad(x))
            tg_assign(x, tg_detach(x));
    }
}

/* The scope ends before anything runs, so that no temporary holds an old value. */
static const tg_journal *record_step(tg_tape *tape, tg_step *s, const char *call)
{
    tg_optimizer *o = s->optimizer;
    check_step(s);
    const tg_journal *journal = tg_journal_open(o->graph, &tape->arena);
    tg_scope_begin(o->graph);
    o->is_recording = true;
    tg_graph_try(o->graph, call, record_in_scope, s);
    o->is_recording = false;
    tg_scope_end(o->graph);
    tg_journal_close(journal);
    return journal;
}

static bool is_owned(const tg_optimizer *o, const tg_tensor *x)
{
    TG_EACH (own, o->tensors)
        if (*own == x)
            return true;
    return false;
}

static void name_step(tg_tape *tape, void *data)
{
    tg_step *s = data;
    tg_optimizer *o = s->optimizer;
    tg_graph *g = o->graph;
    if (!g->training_runs) {
        g->training_runs = tg_blob_defer(&g->arena, tg_blob_new(sizeof(_Atomic uint64_t)));
        atomic_init((_Atomic uint64_t *)g->training_runs->bytes, 0);
    }
    const tg_journal *journal = record_step(tape, s, "record_train_step");
    for (int i = o->tensors.count - 1; i >= 0; i--)
        tg_output_state(g, o->names.at[i], o->tensors.at[i]);
    o->is_in_program |= !tg_graph_status(g);
    TG_EACH (write, journal->writes)
        if (tg_graph_status(g) || is_owned(o, write->tensor))
            tg_journal_undo(write);
}

tg_tensor *tg_record_train_step(tg_optimizer *optimizer, const tg_objective *objective,
                                tg_tensor *learning_rate)
{
    tg_step s = {optimizer, objective, learning_rate, .is_named = true};
    return tg_with_tape(tg_optimizer_graph(optimizer), "record_train_step", name_step, &s) ? NULL
                                                                                           : s.loss;
}

/* What was written between two steps, such as a moving average of the weights, lets go of the old
 * weights. It runs apart from the step, so that neither is blamed for an error of the other. */
static void settle_earlier_writes(const tg_journal *journal)
{
    tg_graph *g = journal->graph;
    tg_values earlier = {}, initial = {};
    while (!LIST_EMPTY(&g->written)) {
        tg_tensor *x = LIST_FIRST(&g->written);
        tg_handle_unlist(x);
        if (x->changed_at > journal->since)
            continue;
        tg_drop_stale_tape(g, journal->arena, x->value);
        if (x->value->kind == TG_VALUE_PENDING)
            TG_PUSH(journal->arena, earlier, x->value);
    }
    tg_realize_unasked(g, earlier, true);

    /* Initial values are computed apart, so that the first step is the same program as the rest. */
    TG_EACH (write, journal->writes)
        if (write->before->kind == TG_VALUE_PENDING && write->before->references > 1)
            TG_PUSH(journal->arena, initial, write->before);
    tg_realize_unasked(g, initial, false);
}

typedef struct {
    const tg_step *step;
    const tg_journal *journal;
} recorded_step;

/* All that the objective wrote is a result, since it shares the work of the loss. */
static void run_step(void *data)
{
    const recorded_step *recorded = data;
    const tg_optimizer *o = recorded->step->optimizer;
    const tg_journal *journal = recorded->journal;
    settle_earlier_writes(journal);
    tg_tensors results = {};
    TG_PUSH(journal->arena, results, recorded->step->loss);
    for (int i = o->tensors.count - 1; i >= 0; i--)
        TG_PUSH(journal->arena, results, o->tensors.at[i]);
    TG_EACH (write, journal->writes)
        TG_PUSH(journal->arena, results, write->tensor);
    tg_journal_lend(journal);
    tg_realize_for("train_step", results.at, results.count);
}

static void take_step(tg_tape *tape, void *data)
{
    tg_step *s = data;
    const tg_journal *journal = record_step(tape, s, "train_step");
    if (tg_graph_try(tape->graph, "train_step", run_step, &(recorded_step){s, journal}))
        tg_journal_undo_all(journal);
    else
        tg_optimizer_mark_current(s->optimizer);
    TG_EACH (x, s->optimizer->tensors)
        (*x)->value->is_trained = true;
}

double tg_train_step(tg_optimizer *optimizer, const tg_objective *objective, double learning_rate)
{
    tg_graph *g = tg_optimizer_graph(optimizer);
    if (!g)
        return NAN;
    if (!(learning_rate >= 0 && learning_rate < INFINITY))
        tg_graph_fail(g, TG_ERR_ARG,
                      "train_step: the learning rate is %g but must be finite and not negative",
                      learning_rate);
    tg_realize_for("train_step", optimizer->tensors.at, optimizer->tensors.count);
    if (!tg_graph_status(g)) {
        tg_limit_backlog(g);
        tg_limit_ir(g);
    }
    tg_scope_begin(g);
    tg_step s = {optimizer, objective, tg_scalar(g, TG_F64, learning_rate)};
    tg_with_tape(g, "train_step", take_step, &s);
    double loss = tg_item(s.loss);
    tg_scope_end(g);
    return loss;
}
