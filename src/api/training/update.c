#include "api/training/update.h"

#include "api/journal.h"
#include "tgraph/tgraph.h"

static void become_input(const tg_optimizer *o, int tensor)
{
    tg_tensor *x = o->tensors.at[tensor];
    tg_assign(x, tg_input(o->graph, o->names.at[tensor], tg_dtype_of(x), tg_shape_of(x)));
}

/* The zero gradients of the parameters that the sweep, which is the latest walk, did not come to,
 * and NULL for the rest. */
static tg_tensor **find_unreached(const tg_optimizer *o, tg_arena *arena,
                                  tg_tensor *const *gradients)
{
    tg_tensor **zeros = TG_NEW(arena, tg_tensor *, o->parameters.count);
    for (int i = 0; i < o->parameters.count; i++)
        if (o->parameters.at[i]->value->walk != o->graph->values.walks)
            zeros[i] = gradients[i];
    return zeros;
}

static void adjust(const tg_step *s, tg_tensor **gradients)
{
    const tg_optimizer *o = s->optimizer;
    s->objective->adjust(gradients, o->parameters.count, s->objective->context);
    for (int i = 0; i < o->parameters.count; i++)
        if (!gradients[i] || !gradients[i]->value ||
            gradients[i]->value->type != o->parameters.at[i]->value->type)
            tg_graph_fail(o->graph, TG_ERR_ARG,
                          "train_step: adjusted gradient %d lacks the type of its parameter", i);
}

/* A write that stands only where a scalar holds. */
typedef struct {
    tg_tensor *tensor, *before, *condition;
} conditional_write;

typedef TG_VEC(conditional_write) conditional_writes;

/* Clipping leaves the zeros of an unreached parameter zeros, but a sum over processes may not. */
static void update_unless_zero(const tg_optimizer *o, tg_arena *arena, conditional_writes *writes,
                               int parameter, tg_tensor *gradient)
{
    const tg_moments *moments = &o->moments.at[parameter];
    tg_tensor *condition = tg_any(gradient, TG_ALL_AXES, TG_DROP_AXES);
    tg_tensor *all[] = {o->parameters.at[parameter], moments->steps, moments->at[0],
                        moments->at[1]};
    for (int i = 0; i < TG_COUNT_OF(all); i++)
        if (all[i])
            TG_PUSH(arena, *writes, (conditional_write){all[i], tg_detach(all[i]), condition});
}

static void count_apart(const tg_step *s, int parameter, tg_tensor *steps_before)
{
    tg_optimizer *o = s->optimizer;
    if (!o->counts_steps || o->moments.at[parameter].steps)
        return;
    tg_journal_add(o->graph->journal, tg_optimizer_count_apart(o, parameter, steps_before));
    if (s->is_named)
        become_input(o, o->tensors.count - 1);
}

tg_tensor *tg_record_update(const tg_step *s, tg_arena *arena)
{
    tg_optimizer *o = s->optimizer;
    tg_graph *g = o->graph;
    int count = o->parameters.count;
    tg_tensor *steps_before = tg_detach(o->steps);
    for (int i = 0; s->is_named && i < o->tensors.count; i++)
        become_input(o, i);
    if (tg_graph_status(g))
        return NULL;

    tg_tensor *loss = s->objective->loss(s->objective->context);
    if (!loss)
        tg_graph_fail(g, TG_ERR_ARG, "train_step: the objective gave no loss");
    tg_tensor **gradients = TG_NEW(arena, tg_tensor *, count);
    if (tg_vjp(&loss, NULL, 1, o->parameters.at, count, gradients))
        return NULL;
    tg_tensor **zeros = find_unreached(o, arena, gradients);
    uint64_t before_adjusting = g->writes;
    if (s->objective->adjust)
        adjust(s, gradients);
    if (tg_graph_status(g))
        return NULL;

    conditional_writes writes = {};
    for (int i = 0; i < count; i++) {
        if (!zeros[i])
            continue;
        count_apart(s, i, steps_before);
        if (gradients[i] != zeros[i] || zeros[i]->changed_at > before_adjusting) {
            update_unless_zero(o, arena, &writes, i, gradients[i]);
        } else {
            gradients[i] = NULL;
            tg_assign(o->parameters.at[i], o->parameters.at[i]); /* a new start, as for the rest */
        }
    }
    tg_add_scalar_(o->steps, 1);
    o->update(o, gradients, tg_cast(s->rate, TG_F64));
    TG_EACH (write, writes)
        tg_assign(write->tensor,
                  tg_where(tg_broadcast_to(write->condition, tg_shape_of(write->tensor)),
                           write->tensor, write->before));
    return tg_detach(loss);
}
