#include "api/timeline.h"

#include "api/code_cache.h"
#include "support/numbers.h"

#include <math.h>
#include <stdlib.h>

enum {
    DEEPEST_INLINED = 8,
    LONGEST_ANCHOR = 4, /* ops, which fill a word */
    OP_BITS = 64 / LONGEST_ANCHOR,
    FEWEST_RECURRENCES = 3,
    COMPILE_COST_SLACK = 3, /* what a narrower cut may cost over the cheapest, as a factor */
    WIDTH_SLACK = 2,        /* and how much wider than the narrowest the usual one may be */
    MERGED_PIECE = 512,     /* events, where the steps differ too much to share code */
    LONGEST_PIECE = 2048,
};

static const tg_node *node_of(const tg_value *value)
{
    return value->prototype->results.at[value->result];
}

static int compare_serials(const void *a, const void *b)
{
    uint64_t first = ((const tg_event *)a)->value->serial;
    uint64_t second = ((const tg_event *)b)->value->serial;
    return (first > second) - (first < second);
}

/* Storing a broadcast would swell it, and storing a form of constants would stop its packing. */
static void find_inlined(tg_arena *arena, const tg_timeline *line)
{
    int *depths = TG_NEW(arena, int, line->events.count);
    bool *is_constant = TG_NEW(arena, bool, line->events.count);
    for (int i = 0; i < line->events.count; i++) {
        tg_event *event = &line->events.at[i];
        const tg_value *value = event->value;
        int depth = 0;
        bool reads_constants = true;
        for (int j = 0; j < value->in_count; j++) {
            const tg_value *operand = value->in[j];
            bool is_pending = operand->kind == TG_VALUE_PENDING;
            reads_constants &=
                is_pending ? is_constant[operand->position] : operand->kind == TG_VALUE_CONSTANT;
            depth = (int)tg_greater(depth, is_pending ? depths[operand->position] : 0);
        }
        const tg_node *node = node_of(value);
        bool is_view =
            value->in_count == 1 && tg_op_is(node->op, TG_VIEW) && node->in[0]->op == TG_OP_PARAM;
        event->is_inlined =
            (reads_constants || is_view) && depth < DEEPEST_INLINED && !event->is_root;
        depths[i] = event->is_inlined ? depth + 1 : 0;
        is_constant[i] = event->is_inlined && reads_constants;
    }
}

static void find_last_readers(const tg_timeline *line)
{
    for (int i = line->events.count - 1; i >= 0; i--) {
        const tg_event *event = &line->events.at[i];
        int reader = event->is_inlined ? event->last_reader : i;
        for (int j = 0; j < event->value->in_count; j++) {
            if (event->value->in[j]->kind != TG_VALUE_PENDING)
                continue;
            tg_event *operand = &line->events.at[event->value->in[j]->position];
            operand->last_reader = (int)tg_greater(operand->last_reader, reader);
        }
    }
}

/* A run of ops, as a place to cut before the last. It ignores shapes, which may vary by step. */
typedef struct {
    uint64_t ops, mask;      /* of the last ops up to that one, packed in a word */
    int count, latest;       /* of its cuts */
    uint64_t hash_at_latest; /* of the calls before that one */
    double widest;           /* the most bytes that are live across one */
    int distinct_steps;      /* between them */
    int64_t compile_cost;    /* the events in those steps, and in the rest after the last */
} anchor;

/* The calls of any range hash in constant time, as a polynomial in HASH_BASE. */
static const uint64_t HASH_BASE = 0x9e3779b97f4a7c15;

static uint64_t hash_of_call(const tg_value *value)
{
    uint64_t hash = (uintptr_t)value->prototype + (uint64_t)value->result;
    for (int i = 0; i < value->in_count; i++)
        if (value->in[i]->kind == TG_VALUE_CONSTANT)
            hash = tg_hash(&value->in[i]->serial, sizeof(uint64_t), hash);
    return hash;
}

/* The results of one call stay together, since an impure one must run only once. */
static bool may_cut_before(const tg_timeline *line, int at)
{
    const tg_value *next = line->events.at[at].value, *last = line->events.at[at - 1].value;
    return next->prototype != last->prototype || next->result <= last->result;
}

typedef struct {
    tg_arena *arena;
    TG_VEC(anchor *) all;
    tg_map by_ops, steps;
    uint64_t *ops;    /* by the event after a cut; 0 where there can be none */
    uint64_t *powers; /* of HASH_BASE */
    uint64_t hash;    /* of the calls so far */
    double live;      /* the bytes that they leave to later ones */
} survey;

static void note_cut(survey *s, int at, uint64_t mask)
{
    uint64_t ops = s->ops[at] & mask;
    anchor *a = tg_map_find(&s->by_ops, &ops, sizeof ops);
    if (!a) {
        a = tg_arena_copy(s->arena, &(anchor){ops, mask}, sizeof *a);
        tg_map_set(s->arena, &s->by_ops, &ops, sizeof ops, a);
        TG_PUSH(s->arena, s->all, a);
    }
    uint64_t step[] = {ops, s->hash - a->hash_at_latest * s->powers[at - a->latest]};
    if (!tg_map_find(&s->steps, step, sizeof step)) {
        tg_map_set(s->arena, &s->steps, step, sizeof step, a);
        a->distinct_steps++;
        a->compile_cost += at - a->latest;
    }
    a->count++;
    a->latest = at;
    a->hash_at_latest = s->hash;
    a->widest = fmax(a->widest, s->live);
}

/* A long anchor tells the start of a step from its inside, and a short one finds it even where
 * steps end in different ways. */
static survey survey_anchors(tg_arena *arena, const tg_timeline *line)
{
    int count = line->events.count;
    survey s = {arena, .ops = TG_NEW(arena, uint64_t, count), TG_NEW(arena, uint64_t, count)};
    double *dying = TG_NEW(arena, double, count);
    uint64_t ops = 0;
    s.powers[0] = 1;
    for (int at = 1; at < count; at++) {
        const tg_event *last = &line->events.at[at - 1];
        double bytes = last->is_inlined ? 0 : (double)tg_value_size(last->value);
        dying[last->last_reader] += bytes;
        s.live += bytes - dying[at - 1];
        s.hash = s.hash * HASH_BASE + hash_of_call(last->value);
        s.powers[at] = s.powers[at - 1] * HASH_BASE;
        ops = ops << OP_BITS | (node_of(line->events.at[at].value)->op + 1);
        if (!may_cut_before(line, at))
            continue;
        s.ops[at] = ops;
        for (int length = 1; length <= LONGEST_ANCHOR && length <= at; length *= 2)
            note_cut(&s, at, UINT64_MAX >> (64 - length * OP_BITS));
    }
    TG_EACH (a, s.all)
        (*a)->compile_cost += count - (*a)->latest;
    return s;
}

/* Of those that leave little to compile, the narrowest, which breaks the least fusion. A tie goes
 * to the longer, and never by where the timeline starts. NULL if nothing recurs. */
static const anchor *best_anchor(const survey *s, uint64_t usual_ops)
{
    int64_t cheapest = INT32_MAX;
    TG_EACH (a, s->all)
        if ((*a)->count >= FEWEST_RECURRENCES)
            cheapest = tg_lesser(cheapest, (*a)->compile_cost);

    const anchor *best = NULL;
    TG_EACH (candidate, s->all) {
        const anchor *a = *candidate;
        if (a->count < FEWEST_RECURRENCES || a->compile_cost > COMPILE_COST_SLACK * cheapest)
            continue;
        if (!best || a->widest < best->widest || (a->widest == best->widest && a->ops > best->ops))
            best = a;
    }

    /* A few steps are little to go by, and the usual anchor's code is there. */
    const anchor *usual = tg_map_find(&s->by_ops, &usual_ops, sizeof usual_ops);
    bool serves = usual && best && usual->compile_cost <= COMPILE_COST_SLACK * cheapest &&
                  usual->widest <= WIDTH_SLACK * best->widest;
    return serves ? usual : best;
}

static void find_cuts(tg_arena *arena, tg_timeline *line, uint64_t *usual_ops)
{
    survey s = survey_anchors(arena, line);
    const anchor *best = best_anchor(&s, *usual_ops);
    *usual_ops = best ? best->ops : *usual_ops;
    int shortest = best && best->distinct_steps > TG_CODE_CACHE_SIZE ? MERGED_PIECE : 1;
    for (int at = 1, first = 0; at < line->events.count; at++) {
        bool is_anchor = best && (s.ops[at] & best->mask) == best->ops;
        if (s.ops[at] && at - first >= (is_anchor ? shortest : LONGEST_PIECE)) {
            TG_PUSH(arena, line->cuts, at);
            first = at;
        }
    }
}

tg_timeline tg_timeline_of(tg_arena *arena, tg_value_pool *pool, tg_values roots,
                           uint64_t *anchor_ops)
{
    tg_history history = {};
    tg_history_walk(&history, arena, pool, roots);
    tg_timeline line = {{TG_NEW(arena, tg_event, history.order.count)}};
    TG_EACH (value, history.order)
        if ((*value)->kind == TG_VALUE_PENDING)
            line.events.at[line.events.count++].value = *value;
    qsort(line.events.at, (size_t)line.events.count, sizeof(tg_event), compare_serials);
    for (int i = 0; i < line.events.count; i++)
        line.events.at[i].value->position = line.events.at[i].last_reader = i;
    TG_EACH (root, roots)
        line.events.at[(*root)->position].is_root = true;

    find_inlined(arena, &line);
    find_last_readers(&line);
    find_cuts(arena, &line, anchor_ops);
    return line;
}
