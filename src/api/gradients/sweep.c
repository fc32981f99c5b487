#include "api/gradients/sweep.h"

#include "api/gradients/variable.h"
#include "ir/build.h"
#include "passes/autodiff/autodiff.h"
#include "passes/autodiff/batch.h"

typedef struct {
    tg_tape tape;
    void (*body)(tg_tape *tape, void *data);
    void *data;
} taping;

static void run_body(void *data)
{
    taping *job = data;
    job->body(&job->tape, job->data);
}

tg_status tg_with_tape(tg_graph *g, const char *call, void (*body)(tg_tape *tape, void *data),
                       void *data)
{
    taping job = {{g}, body, data};
    tg_status status = tg_graph_try(g, call, run_body, &job);
    TG_EACH (value, job.tape.held)
        tg_value_release(&g->values, *value);
    tg_arena_free(&job.tape.arena);
    return status;
}

static tg_value *hold(tg_tape *tape, const tg_region *prototype, int result,
                      tg_value *const *operands)
{
    TG_PUSH(&tape->arena, tape->held, NULL);
    tg_value **place = &tape->held.at[tape->held.count - 1];
    return *place = tg_value_pending(&tape->graph->values, prototype, result, operands);
}

tg_value *tg_tape_apply(tg_tape *tape, const tg_node *node, tg_values operands)
{
    tg_ir *ir = &tape->graph->ir;
    tg_nodes params = {};
    TG_EACH (operand, operands)
        TG_PUSH(&tape->arena, params, tg_ir_param(ir, params.count, (*operand)->type));
    return hold(tape, tg_ir_region(ir, params, (tg_nodes){&node, 1}), 0, operands.at);
}

tg_value *tg_tape_filled(tg_tape *tape, const tg_type *type, double number)
{
    return tg_tape_apply(tape, tg_ir_filled(&tape->graph->ir, type, number), (tg_values){});
}

tg_value *tg_tape_sum(tg_tape *tape, tg_value *a, tg_value *b)
{
    if (!a)
        return b;
    tg_ir *ir = &tape->graph->ir;
    const tg_node *sum =
        tg_ir_binary(ir, TG_OP_ADD, tg_ir_param(ir, 0, a->type), tg_ir_param(ir, 1, b->type));
    return tg_tape_apply(tape, sum, (tg_values){(tg_value *[]){a, b}, 2});
}

/* From the operands of a call and the cotangents of its results, to those of some operands. */
typedef struct {
    const tg_region *prototype;
    int *operand_of; /* by result */
} adjoint;

/* All that an adjoint depends on. It has no padding. */
typedef struct {
    const tg_region *forward;
    int64_t is_batched, cases;
    bool flags[]; /* whether each operand is wanted, then whether each result has a cotangent */
} adjoint_key;

static adjoint *make_adjoint(tg_ir *ir, const adjoint_key *key)
{
    const tg_region *forward = key->forward;
    int operands = forward->params.count;
    tg_nodes params = {}, results = {};
    TG_EACH (param, forward->params)
        TG_PUSH(&ir->arena, params, *param);
    const tg_node **cotangents = TG_NEW(&ir->arena, const tg_node *, forward->results.count);
    for (int i = 0; i < forward->results.count; i++) {
        if (!key->flags[operands + i])
            continue;
        const tg_type *type = forward->results.at[i]->type;
        cotangents[i] = tg_ir_param(ir, params.count, type);
        type = key->is_batched ? tg_batch_type(ir, type, key->cases) : type;
        TG_PUSH(&ir->arena, params, tg_ir_param(ir, params.count, type));
    }

    const tg_node **pulled =
        tg_pull_back(ir, forward->results, cotangents, forward->params, key->flags);
    adjoint *made = TG_NEW(&ir->arena, adjoint, 1);
    made->operand_of = TG_NEW(&ir->arena, int, operands);
    for (int i = 0; i < operands; i++) {
        if (!pulled[i])
            continue;
        made->operand_of[results.count] = i;
        TG_PUSH(&ir->arena, results, pulled[i]);
    }
    if (key->is_batched)
        results = tg_batched(ir, results, operands, key->cases);
    made->prototype = tg_ir_region(ir, params, results);
    return made;
}

/* The results of one call share their cotangents, so that a loop is reversed once for them all. */
typedef struct {
    tg_value **cotangents; /* by result */
    const tg_value *first; /* in the history, and so the last that the sweep comes to */
} call;

typedef struct {
    bool is_active;
    tg_value *cotangent;
    call *call; /* NULL unless it passes its cotangent on */
} progress;

typedef struct {
    tg_tape *tape;
    const tg_sweep_request *request;
    tg_history history;
    progress *of; /* by position */
    tg_map calls; /* those with several results, by prototype and operands */
} sweep;

static call *call_of(sweep *s, const tg_value *value)
{
    tg_arena *arena = &s->tape->arena;
    int results = value->prototype->results.count, count = tg_value_sources(value);
    const void **key = TG_NEW(arena, const void *, count + 1);
    size_t key_size = (size_t)(count + 1) * sizeof *key;
    for (int i = 0; i < count; i++)
        key[i] = value->in[i];
    key[count] = value->prototype;

    call *found = results > 1 ? tg_map_find(&s->calls, (const void *)key, key_size) : NULL;
    if (!found) {
        found = TG_NEW(arena, call, 1);
        *found = (call){TG_NEW(arena, tg_value *, results), value};
        if (results > 1)
            tg_map_set(arena, &s->calls, (const void *)key, key_size, found);
    }
    return found;
}

static void find_active(sweep *s)
{
    TG_EACH (input, s->request->inputs)
        if ((*input)->walk == s->tape->graph->values.walks)
            s->of[(*input)->position].is_active = true;
    for (int i = 0; i < s->history.order.count; i++) {
        const tg_value *value = s->history.order.at[i];
        for (int j = 0; j < tg_value_sources(value) && !s->of[i].call; j++)
            if (s->of[value->in[j]->position].is_active)
                s->of[i] = (progress){true, NULL, call_of(s, value)};
    }
}

static void add_cotangent(const sweep *s, const tg_value *value, tg_value *cotangent)
{
    progress *p = &s->of[value->position];
    if (cotangent && p->is_active)
        p->cotangent = tg_tape_sum(s->tape, p->cotangent, cotangent);
}

static const adjoint *adjoint_of(const sweep *s, const call *c)
{
    tg_graph *g = s->tape->graph;
    const tg_region *forward = c->first->prototype;
    int operands = forward->params.count;
    size_t size = sizeof(adjoint_key) + (size_t)(operands + forward->results.count);
    adjoint_key *key = tg_alloc(&s->tape->arena, 1, size);
    *key = (adjoint_key){forward, s->request->is_batched, s->request->cases};
    for (int i = 0; i < operands; i++)
        key->flags[i] = s->of[c->first->in[i]->position].is_active;
    for (int i = 0; i < forward->results.count; i++)
        key->flags[operands + i] = c->cotangents[i] != NULL;

    const adjoint *found = tg_map_find(&g->adjoints, key, size);
    if (!found) {
        found = make_adjoint(&g->ir, key);
        tg_map_set(&g->ir.arena, &g->adjoints, key, size, found);
    }
    return found;
}

static void pass_back(const sweep *s, const call *c)
{
    const tg_region *forward = c->first->prototype;
    tg_values operands = {};
    for (int i = 0; i < forward->params.count; i++)
        TG_PUSH(&s->tape->arena, operands, c->first->in[i]);
    for (int i = 0; i < forward->results.count; i++)
        if (c->cotangents[i])
            TG_PUSH(&s->tape->arena, operands, c->cotangents[i]);
    if (operands.count == forward->params.count)
        return;

    const adjoint *back = adjoint_of(s, c);
    for (int i = 0; i < back->prototype->results.count; i++)
        add_cotangent(s, c->first->in[back->operand_of[i]],
                      hold(s->tape, back->prototype, i, operands.at));
}

void tg_refuse_lost_tape(const tg_history *history, uint64_t since)
{
    TG_EACH (value, history->order)
        if ((*value)->tape == TG_TAPE_LOST && (*value)->serial > since)
            tg_fail(TG_ERR_ARG,
                    "y was computed from earlier values of variables, whose history is gone; "
                    "detach what you carry from one step to the next");
}

/* A lost tape led to no starting point, but may have led to any other input that is older. */
static void check_tape(const sweep *s)
{
    uint64_t oldest = UINT64_MAX;
    TG_EACH (input, s->request->inputs)
        if (!tg_is_starting_point(*input) && (*input)->serial < oldest)
            oldest = (*input)->serial;
    if (oldest != UINT64_MAX)
        tg_refuse_lost_tape(&s->history, oldest);
}

tg_sweep_result tg_sweep_back(tg_tape *tape, tg_sweep_request request)
{
    tg_value_pool *pool = &tape->graph->values;
    sweep s = {tape, &request, {.follows = TG_FOLLOW_GRADIENTS}};
    tg_history_walk(&s.history, &tape->arena, pool, request.outputs);
    s.of = TG_NEW(&tape->arena, progress, s.history.order.count);
    check_tape(&s);
    find_active(&s);

    tg_sweep_result result = {TG_NEW(&tape->arena, tg_value *, request.inputs.count)};
    for (int i = 0; i < request.outputs.count; i++) {
        result.is_connected |= s.of[request.outputs.at[i]->position].is_active;
        add_cotangent(&s, request.outputs.at[i], request.cotangents[i]);
    }
    for (int i = s.history.order.count - 1; i >= 0; i--) {
        const tg_value *value = s.history.order.at[i];
        const progress *p = &s.of[i];
        if (p->call && p->cotangent) {
            tg_value **shared = &p->call->cotangents[value->result];
            *shared = tg_tape_sum(tape, *shared, p->cotangent);
        }
        if (p->call && p->call->first == value)
            pass_back(&s, p->call);
    }
    for (int i = 0; i < request.inputs.count; i++)
        if (request.inputs.at[i]->walk == pool->walks)
            result.cotangents[i] = s.of[request.inputs.at[i]->position].cotangent;
    return result;
}
