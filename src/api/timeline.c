#include "api/timeline.h"

#include "support/numbers.h"

#include <math.h>

enum {
    DEEPEST_INLINED = 8,
    LONGEST_ANCHOR = 4, /* ops, which fill a word */
    OP_BITS = 64 / LONGEST_ANCHOR,
    FEWEST_RECURRENCES = 3,
    COMPILE_COST_SLACK = 3, /* what a narrower cut may cost over the cheapest, as a factor */
    WIDTH_SLACK = 2,        /* and how much wider than the narrowest the usual one may be */
    LONGEST_PIECE = 2048,   /* events */
};

static const tg_node *node_of(const tg_value *value)
{
    return value->prototype->results.at[value->result];
}

typedef struct {
    uint64_t serial;
    tg_value *value;
} call;

/* A radix sort, since qsort took a fifth of the time of a long read. It may move the list. */
static call *sort_by_serial(tg_arena *arena, call *calls, int count)
{
    enum { DIGIT_BITS = 9, RADIX = 1 << DIGIT_BITS };
    uint64_t varying_bits = 0;
    for (int i = 0; i < count; i++)
        varying_bits |= calls[i].serial ^ calls[0].serial;
    call *sorted = TG_NEW(arena, call, count);
    for (int shift = 0; varying_bits; shift += DIGIT_BITS, varying_bits >>= DIGIT_BITS) {
        int starts[RADIX + 1] = {};
        for (int i = 0; i < count; i++)
            starts[(calls[i].serial >> shift) % RADIX + 1]++;
        for (int digit = 1; digit < RADIX; digit++)
            starts[digit] += starts[digit - 1];
        for (int i = 0; i < count; i++)
            sorted[starts[(calls[i].serial >> shift) % RADIX]++] = calls[i];
        call *spare = calls;
        calls = sorted;
        sorted = spare;
    }
    return calls;
}

static tg_timeline list_events(tg_arena *arena, const tg_history *history)
{
    call *calls = TG_NEW(arena, call, history->order.count);
    int count = 0;
    TG_EACH (value, history->order)
        if ((*value)->kind == TG_VALUE_PENDING)
            calls[count++] = (call){(*value)->serial, *value};
    calls = sort_by_serial(arena, calls, count);

    tg_timeline line = {{TG_NEW(arena, tg_event, count), count}};
    for (int i = 0; i < count; i++) {
        line.events.at[i] = (tg_event){calls[i].value, .last_reader = i};
        calls[i].value->position = i;
        line.continues_loop |= calls[i].value->is_in_loop;
    }
    return line;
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
typedef struct anchor {
    uint64_t ops, mask;      /* of the last ops up to that one, packed in a word */
    int count, latest;       /* of its cuts */
    uint64_t hash_at_latest; /* of the calls before that one */
    double widest;           /* the most bytes that are live across one */
    int distinct_steps;      /* between them */
    int64_t compile_cost;    /* the events in those steps, and in the rest after the last */

    /* What followed the last time, which in a loop saves looking up what follows now. */
    struct anchor *next; /* of the same length, at the next place */
    uint64_t last_step;  /* the hash of the step that ended at `latest` */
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

static anchor *find_anchor(survey *s, uint64_t ops, uint64_t mask)
{
    anchor *a = tg_map_find(&s->by_ops, &ops, sizeof ops);
    if (!a) {
        a = tg_arena_copy(s->arena, &(anchor){ops, mask}, sizeof *a);
        tg_map_set(s->arena, &s->by_ops, &ops, sizeof ops, a);
        TG_PUSH(s->arena, s->all, a);
    }
    return a;
}

static anchor *anchor_after(survey *s, anchor *previous, int at, int length)
{
    uint64_t mask = UINT64_MAX >> (64 - length * OP_BITS), ops = s->ops[at] & mask;
    if (!previous)
        return find_anchor(s, ops, mask);
    if (!previous->next || previous->next->ops != ops)
        previous->next = find_anchor(s, ops, mask);
    return previous->next;
}

static void note_cut(survey *s, anchor *a, int at)
{
    uint64_t hash = s->hash - a->hash_at_latest * s->powers[at - a->latest];
    uint64_t step[] = {a->ops, hash};
    bool repeats = a->count && hash == a->last_step;
    if (!repeats && !tg_map_find(&s->steps, step, sizeof step)) {
        tg_map_set(s->arena, &s->steps, step, sizeof step, a);
        a->distinct_steps++;
        a->compile_cost += at - a->latest;
    }
    a->last_step = hash;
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
    anchor *latest[LONGEST_ANCHOR + 1] = {}; /* by length */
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
        for (int length = 1; length <= LONGEST_ANCHOR && length <= at; length *= 2) {
            latest[length] = anchor_after(&s, latest[length], at, length);
            note_cut(&s, latest[length], at);
        }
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
    line->distinct_steps = best ? best->distinct_steps : 0;
    for (int at = 1, first = 0; at < line->events.count; at++) {
        bool is_anchor = best && (s.ops[at] & best->mask) == best->ops;
        if (s.ops[at] && (is_anchor || at - first >= LONGEST_PIECE)) {
            TG_PUSH(arena, line->cuts, at);
            first = at;
        }
    }
}

tg_timeline tg_timeline_of(tg_arena *arena, const tg_history *history, tg_values roots,
                           uint64_t *anchor_ops)
{
    tg_timeline line = list_events(arena, history);
    TG_EACH (root, roots)
        line.events.at[(*root)->position].is_root = true;

    find_inlined(arena, &line);
    find_last_readers(&line);
    find_cuts(arena, &line, anchor_ops);
    return line;
}
