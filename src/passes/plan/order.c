/* Of the steps whose operands are ready, the most urgent runs next, and among equals the first. */
#include "passes/plan/order.h"

#include "ir/build.h"

int tg_overwritten_operand(const tg_node *step, int result)
{
    if (step->op == TG_OP_WHILE || (step->op == TG_OP_SCAN && result < step->attrs->scan.carried))
        return result;
    return tg_op_is(step->op, TG_OVERWRITES) && !result ? 0 : -1;
}

static bool is_step(const tg_node *node)
{
    return node->op == TG_OP_KERNEL || tg_op_is(node->op, TG_OPAQUE);
}

/* What is overwritten to make an output may as well be computed in the output's buffer. */
static void pass_homes_back(tg_flow *flow, int position)
{
    const tg_node *step = flow->order.at[position];
    for (int i = 0; i < flow->results[position].count; i++) {
        int heir = tg_position(&flow->order, flow->results[position].at[i]);
        int operand = tg_overwritten_operand(step, i);
        if (heir < 0 || operand < 0)
            continue;
        tg_destiny *destiny = &flow->destinies[tg_position(&flow->order, step->in[operand])];
        if (destiny->home < 0)
            destiny->home = flow->destinies[heir].home;
    }
}

tg_flow tg_flow_of(tg_ir *ir, const tg_region *fused, tg_states states)
{
    tg_flow flow = {ir, fused, tg_order_of(ir, tg_lengths_first(ir, fused))};
    flow.results = TG_NEW(&ir->arena, tg_nodes, flow.order.count);
    flow.destinies = TG_NEW(&ir->arena, tg_destiny, flow.order.count);
    flow.is_state = TG_NEW(&ir->arena, bool, fused->params.count);
    flow.checks = TG_NEW(&ir->arena, tg_checks, flow.order.count);
    flow.precedes_commit = TG_NEW(&ir->arena, bool, flow.order.count);
    for (int at = 0; at < flow.order.count; at++) {
        flow.destinies[at] = (tg_destiny){-1, -1};
        if (is_step(flow.order.at[at]))
            flow.results[at] = tg_ir_results(ir, flow.order.at[at]);
    }
    for (int i = 0; i < fused->results.count; i++)
        flow.destinies[tg_position(&flow.order, fused->results.at[i])] =
            (tg_destiny){i, fused->params.count + i};
    TG_EACH (state, states) {
        flow.is_state[state->input] = true;
        int at = tg_position(&flow.order, fused->results.at[state->output]);
        flow.destinies[at].home = state->input;
    }
    for (int at = flow.order.count - 1; at >= 0; at--)
        pass_homes_back(&flow, at);
    return flow;
}

static void need_before_commit(tg_flow *flow, const tg_node *reader, int first_operand)
{
    for (int i = first_operand; i < reader->in_count; i++)
        flow->precedes_commit[tg_position(&flow->order, reader->in[i])] = true;
}

void tg_find_checks(tg_flow *flow)
{
    for (int at = flow->order.count - 1; at >= 0; at--) {
        const tg_node *node = flow->order.at[at];
        tg_checks checks = flow->checks[at] = tg_checks_of(flow->ir, node);
        TG_EACH (check, checks.early)
            need_before_commit(flow, check->node, check->first_read);
        flow->precedes_commit[at] |= checks.may_fail && !checks.early.count;
        if (flow->precedes_commit[at])
            need_before_commit(flow, node, 0);
    }
}

typedef enum {
    FREES_MEMORY,
    PRECEDES_COMMIT, /* updates of states wait for it, and hold their operands meanwhile */
    ORDINARY,
    WOULD_COPY, /* others have yet to read what it wants to overwrite */
    ENDS_STAGE,
    URGENCY_COUNT
} urgency;

typedef struct {
    TG_VEC(int) readers; /* distinct */
    int unread;          /* how many of them have yet to run */
    int last_reader;     /* the xor of those, so with one left, that one */
    int missing;         /* distinct operands that are not computed yet */
    int stage;
    bool done;
} entry;

typedef struct {
    const tg_flow *flow;
    entry *entries;        /* by position */
    TG_VEC(int64_t) ready; /* a heap of ranks, where a step may also stand under earlier ones */
} sorter;

static void heap_push(sorter *s, int64_t rank)
{
    TG_PUSH(&s->flow->ir->arena, s->ready, rank);
    int at = s->ready.count - 1;
    for (; at && s->ready.at[(at - 1) / 2] > rank; at = (at - 1) / 2)
        s->ready.at[at] = s->ready.at[(at - 1) / 2];
    s->ready.at[at] = rank;
}

static int64_t heap_pop(sorter *s)
{
    int64_t *heap = s->ready.at, least = heap[0], moved = heap[--s->ready.count];
    int at = 0;
    for (int child = 1; child < s->ready.count; at = child, child = 2 * at + 1) {
        child += child + 1 < s->ready.count && heap[child + 1] < heap[child];
        if (moved <= heap[child])
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
    return least;
}

/* Whether steps other than `step` have yet to read a value whose memory could be reused. */
static bool is_still_wanted(const sorter *s, const tg_node *value, int step)
{
    int at = tg_position(&s->flow->order, value);
    if (at < 0 || value->op == TG_OP_CONSTANT || s->flow->destinies[at].output >= 0 ||
        (value->op == TG_OP_PARAM && !s->flow->is_state[value->attrs->param.index]))
        return false;
    const entry *e = &s->entries[at];
    return e->unread > 1 || (e->unread == 1 && e->last_reader != step);
}

static urgency urgency_of(const sorter *s, int position)
{
    const tg_flow *flow = s->flow;
    const tg_node *step = flow->order.at[position];
    if (step->op == TG_OP_LENGTH)
        return ENDS_STAGE;

    tg_dim taken = 0;
    for (int i = 0; i < flow->results[position].count; i++) {
        const tg_node *result = flow->results[position].at[i];
        int at = tg_position(&flow->order, result), operand = tg_overwritten_operand(step, i);
        int home = at < 0 ? -1 : flow->destinies[at].home;
        if ((operand >= 0 && is_still_wanted(s, step->in[operand], position)) ||
            (home >= 0 && home < flow->region->params.count &&
             is_still_wanted(s, flow->region->params.at[home], position)))
            return WOULD_COPY;
        if (home < 0)
            taken = tg_expr_add(flow->ir, taken, tg_type_bytes(flow->ir, result->type));
    }
    for (int i = 0; i < step->in_count; i++) {
        int at = tg_position(&flow->order, step->in[i]);
        if (!tg_op_is(step->in[i]->op, TG_LEAF) && flow->destinies[at].home < 0 &&
            s->entries[at].unread == 1 &&
            tg_expr_at_most(flow->ir, taken, tg_type_bytes(flow->ir, step->in[i]->type)))
            return FREES_MEMORY;
    }
    return flow->precedes_commit[position] ? PRECEDES_COMMIT : ORDINARY;
}

static void offer(sorter *s, int position)
{
    const entry *e = &s->entries[position];
    if (e->missing || e->done || !s->flow->results[position].count)
        return;
    int64_t tier = (int64_t)e->stage * URGENCY_COUNT + urgency_of(s, position);
    heap_push(s, tier * s->flow->order.count + position);
}

static void link_readers(sorter *s)
{
    const tg_order *order = &s->flow->order;
    for (int at = 0, stage = 0; at < order->count; at++) {
        const tg_node *node = order->at[at];
        s->entries[at].stage = stage;
        stage += node->op == TG_OP_LENGTH;
        for (int i = 0; i < node->in_count && is_step(node); i++) {
            entry *operand = &s->entries[tg_position(order, node->in[i])];
            if (operand->unread && operand->readers.at[operand->unread - 1] == at)
                continue;
            TG_PUSH(&s->flow->ir->arena, operand->readers, at);
            operand->unread++;
            operand->last_reader ^= at;
            s->entries[at].missing += !tg_op_is(node->in[i]->op, TG_LEAF);
        }
    }
}

/* The step whose result is to replace a state, which need not be among the state's readers. */
static int *writers_of_states(const tg_flow *flow)
{
    int *writers = TG_NEW(&flow->ir->arena, int, flow->order.count);
    for (int at = flow->order.count - 1; at >= 0; at--) {
        const tg_node *node = flow->order.at[at];
        int home = flow->destinies[at].home;
        if (home < 0 || home >= flow->region->params.count || tg_op_is(node->op, TG_LEAF))
            continue;
        int state = tg_position(&flow->order, flow->region->params.at[home]);
        if (state >= 0)
            writers[state] = node->op == TG_OP_RESULT ? tg_position(&flow->order, node->in[0]) : at;
    }
    return writers;
}

static void finish_step(sorter *s, int position, const int *writers, int *read_by)
{
    const tg_order *order = &s->flow->order;
    const tg_node *step = order->at[position];
    s->entries[position].done = true;
    for (int i = 0; i < step->in_count; i++) {
        int at = tg_position(order, step->in[i]);
        entry *operand = &s->entries[at];
        if (read_by[at] == position + 1)
            continue;
        read_by[at] = position + 1;
        operand->last_reader ^= position;
        if (--operand->unread <= 1)
            offer(s, operand->unread ? operand->last_reader : writers[at]);
    }
    TG_EACH (result, s->flow->results[position]) {
        int at = tg_position(order, *result);
        for (int i = 0; at >= 0 && i < s->entries[at].readers.count; i++) {
            int reader = s->entries[at].readers.at[i];
            s->entries[reader].missing--;
            offer(s, reader);
        }
    }
}

static bool writes_state(const tg_flow *flow, int position)
{
    TG_EACH (result, flow->results[position]) {
        int at = tg_position(&flow->order, *result), home = at < 0 ? -1 : flow->destinies[at].home;
        if (home >= 0 && home < flow->region->params.count)
            return true;
    }
    return false;
}

tg_nodes tg_order_steps(const tg_flow *flow)
{
    tg_arena *arena = &flow->ir->arena;
    sorter s = {flow, TG_NEW(arena, entry, flow->order.count)};
    const int *writers = writers_of_states(flow);
    int *read_by = TG_NEW(arena, int, flow->order.count); /* 1 + the latest reader */
    link_readers(&s);
    int before_commit = 0;
    for (int at = 0; at < flow->order.count; at++) {
        before_commit += flow->precedes_commit[at] && is_step(flow->order.at[at]);
        offer(&s, at);
    }

    tg_nodes steps = {};
    TG_VEC(int) waiting = {}; /* for the commit */
    while (s.ready.count) {
        int position = (int)(heap_pop(&s) % flow->order.count);
        if (s.entries[position].done)
            continue;
        if (before_commit && !flow->precedes_commit[position] && writes_state(flow, position)) {
            TG_PUSH(arena, waiting, position);
            continue;
        }
        TG_PUSH(arena, steps, flow->order.at[position]);
        finish_step(&s, position, writers, read_by);
        before_commit -= flow->precedes_commit[position];
        while (!before_commit && waiting.count)
            offer(&s, waiting.at[--waiting.count]);
    }
    return steps;
}
