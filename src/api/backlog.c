#include "api/backlog.h"

#include "api/gradients/variable.h"
#include "api/pieces.h"
#include "api/run.h"
#include "support/numbers.h"

#include <math.h>

/* In bytes. A history is worth realizing if it retains twice its result and SMALL_HISTORY more. */
enum { SMALL_HISTORY = 512, SMALLEST_BACKLOG = TG_LEAST_ALLOWED_GROWTH / 2 };

typedef struct {
    int reads;              /* by other values of the walk */
    bool is_blocked;        /* it cannot be computed unasked */
    bool is_differentiable; /* by something that the user still holds */
    bool reaches_variable;  /* by way of any of its values, past ones too */
    bool is_pinned;         /* it stays, whatever is realized */
    bool is_backlog;
    double retained, largest; /* the bytes that only its history keeps, and its largest blob */
} account;

typedef struct {
    tg_graph *graph;
    tg_history history;
    account *of; /* by position */
    int64_t visits;
} census;

static bool keeps_tape(const account *a)
{
    return a->is_pinned && a->is_differentiable;
}

static int operand_count(const tg_value *value)
{
    return value->in_count + value->kept_count;
}

static bool is_symbolic(const tg_value *value)
{
    TG_EACH (length, value->type->shape)
        if (!tg_is_number(*length))
            return true;
    return value->kind == TG_VALUE_PENDING &&
           value->prototype->results.at[value->result]->op == TG_OP_SIZE;
}

/* Inputs and symbols have no values yet, a program would draw its own fresh keys, and an impure
 * call is made only when it is needed. */
static void take_census(census *c, tg_arena *arena, tg_values roots)
{
    tg_graph *g = c->graph;
    tg_history_walk(&c->history, arena, &g->values, roots);
    c->of = TG_NEW(arena, account, c->history.order.count);
    TG_EACH (effect, g->effects)
        if (effect->value->walk == g->values.walks)
            c->of[effect->value->position].is_blocked = true;
    for (int i = 0; i < c->history.order.count; i++) {
        const tg_value *value = c->history.order.at[i];
        c->of[i].is_blocked |=
            value->kind == TG_VALUE_INPUT || value->is_fresh_key || is_symbolic(value);
        for (int j = 0; j < value->in_count; j++)
            c->of[i].is_blocked |= c->of[value->in[j]->position].is_blocked;
    }
}

static void add_tensor(census *c, tg_arena *arena, tg_values *roots, const tg_tensor *x)
{
    c->visits++;
    if (x->value && operand_count(x->value))
        TG_PUSH(arena, *roots, x->value);
    if (x->gradient)
        TG_PUSH(arena, *roots, x->gradient);
}

static tg_values values_of_tensors(census *c, tg_arena *arena)
{
    tg_graph *g = c->graph;
    tg_values roots = {};
    uint64_t walk = ++g->values.walks;
    for (const tg_scope *scope = g->scope; scope; scope = scope->outer) {
        tg_tensor *owned;
        LIST_FOREACH(owned, &scope->tensors, link)
        for (tg_tensor *x = owned; x && x->walk != walk; x = x->base) {
            x->walk = walk;
            add_tensor(c, arena, &roots, x);
        }
    }
    TG_EACH (x, g->lasting_tensors)
        add_tensor(c, arena, &roots, *x);
    return roots;
}

/* tg_backward may come a little after an update, which may itself take several writes. */
static bool is_recent_variable(const tg_value *value)
{
    enum { RECENT_WRITES = 4 };
    const tg_tensor *variable = tg_variable_of(value);
    return variable && variable->version - value->version <= RECENT_WRITES;
}

/* A value is pinned by a reference from outside the walk, or by a pinned one that may be
 * differentiated, and so would keep its operands if it were realized. */
static void find_pinned(const census *c)
{
    const tg_values *order = &c->history.order;
    TG_EACH (value, *order)
        for (int j = 0; j < operand_count(*value); j++)
            c->of[(*value)->in[j]->position].reads++;
    for (int i = 0; i < order->count; i++) {
        const tg_value *value = order->at[i];
        account *a = &c->of[i];
        a->is_pinned = value->references > a->reads;
        a->reaches_variable = tg_variable_of(value) || value->tape == TG_TAPE_LOST;
        for (int j = 0; j < tg_value_sources(value); j++) {
            const account *source = &c->of[value->in[j]->position];
            a->is_differentiable |= source->is_differentiable || is_recent_variable(value->in[j]) ||
                                    (source->is_pinned && value->in[j]->is_tracked);
            a->reaches_variable |= source->reaches_variable;
        }
    }
    for (int i = order->count - 1; i >= 0; i--)
        if (keeps_tape(&c->of[i]))
            for (int j = 0; j < operand_count(order->at[i]); j++)
                c->of[order->at[i]->in[j]->position].is_pinned = true;
}

/* A value that is not pinned charges what it keeps to its readers in equal shares, so no byte is
 * counted twice. Tells whether the backlog is more than one large operand. */
static bool find_backlog(const census *c)
{
    double total = 0, largest = 0;
    for (int i = 0; i < c->history.order.count; i++) {
        const tg_value *value = c->history.order.at[i];
        account *a = &c->of[i];
        for (int j = 0; j < operand_count(value); j++) {
            const tg_value *operand = value->in[j];
            const account *kept = &c->of[operand->position];
            if (kept->is_pinned)
                continue;
            double data =
                operand->blob ? (double)operand->blob->size / operand->blob->references : 0;
            a->retained += (sizeof *operand + data + kept->retained) / operand->references;
            a->largest = fmax(a->largest, fmax(data, kept->largest));
        }
        if (!a->is_pinned || a->is_blocked || a->is_differentiable)
            continue;
        double result = value->kind == TG_VALUE_PENDING ? (double)tg_value_size(value) : 0;
        a->is_backlog = a->retained > 2 * result + SMALL_HISTORY;
        total += a->is_backlog ? a->retained : 0;
        largest = fmax(largest, a->is_backlog ? a->largest : 0);
    }
    return total - largest >= SMALLEST_BACKLOG;
}

/* A gradient passes only through values that are both pinned and differentiable. The rest of the
 * backlog, such as the steps behind a tg_detach, need not keep operands once it is computed. */
static void drop_tapes(const census *c)
{
    const tg_values *order = &c->history.order;
    for (int i = order->count - 1; i >= 0; i--) {
        for (int j = 0; c->of[i].is_backlog && j < operand_count(order->at[i]); j++) {
            account *operand = &c->of[order->at[i]->in[j]->position];
            operand->is_backlog |= !operand->is_pinned;
        }
    }
    for (int i = 0; i < order->count; i++) {
        const account *a = &c->of[i];
        if (a->is_backlog && !keeps_tape(a) && tg_value_sources(order->at[i]))
            tg_value_drop_tape(&c->graph->values, order->at[i],
                               a->reaches_variable ? TG_TAPE_LOST : TG_TAPE_UNUSED);
    }
}

static void realize_in_pieces(tg_graph *g, tg_arena *arena, tg_values roots, tg_work work)
{
    tg_history history = {};
    tg_history_walk(&history, arena, &g->values, roots);
    tg_realize_in_pieces(g, &history, roots, work);
}

static void reduce(tg_arena *arena, void *data)
{
    census *c = data;
    take_census(c, arena, values_of_tensors(c, arena));
    c->visits += c->history.order.count;
    find_pinned(c);
    if (!find_backlog(c))
        return;

    tg_values roots = {};
    for (int i = 0; i < c->history.order.count; i++)
        if (c->of[i].is_backlog && c->history.order.at[i]->kind == TG_VALUE_PENDING)
            TG_PUSH(arena, roots, c->history.order.at[i]);
    drop_tapes(c);
    if (roots.count)
        realize_in_pieces(c->graph, arena, roots, TG_WORK_UNFINISHED);
}

void tg_reduce_backlog(tg_graph *g)
{
    if (g->body_depth || g->journal || g->bounds_work)
        return;
    census c = {g, {.follows = TG_FOLLOW_ALL}};
    tg_try_in_arena(NULL, reduce, &c);
    g->values.growth = 0;
    /* In proportion to the census, so that recording stays linear in a graph that only grows. */
    g->allowed_growth =
        (size_t)tg_greater(TG_LEAST_ALLOWED_GROWTH, c.visits * (int64_t)sizeof(tg_value) / 2);
}

typedef struct {
    census census;
    tg_values values;
    bool only_readers;
    tg_values roots;
} selection;

static void run_selection(void *data)
{
    selection *s = data;
    tg_graph *g = s->census.graph;
    tg_history_walk(&g->history, &g->arena, &g->values, s->roots);
    tg_run_history(g, &g->history, s->roots, TG_RUN_WHOLE);
    TG_EACH (value, s->roots)
        tg_value_commit(&g->values, *value);
}

static void realize_selection(tg_arena *arena, void *data)
{
    selection *s = data;
    census *c = &s->census;
    take_census(c, arena, s->values);
    bool *reads = TG_NEW(arena, bool, c->history.order.count);
    for (int i = 0; i < c->history.order.count; i++) {
        const tg_value *value = c->history.order.at[i];
        reads[i] = value->is_trained || !s->only_readers;
        for (int j = 0; j < value->in_count; j++)
            reads[i] |= reads[value->in[j]->position];
    }
    TG_EACH (value, s->values) {
        int at = (*value)->position;
        if (reads[at] && !c->of[at].is_blocked && (*value)->kind == TG_VALUE_PENDING)
            TG_PUSH(arena, s->roots, *value);
        reads[at] = false; /* two tensors may have one value */
    }
    if (!s->roots.count)
        return;
    if (c->history.order.count > TG_LONGEST_PROGRAM || tg_try(NULL, run_selection, s)) {
        tg_run_recover(c->graph);
        realize_in_pieces(c->graph, arena, s->roots, TG_WORK_UNASKED);
    }
}

void tg_realize_unasked(tg_graph *g, tg_values values, bool only_readers)
{
    if (values.count)
        tg_try_in_arena(NULL, realize_selection, &(selection){{g}, values, only_readers});
}
