#include "api/pieces.h"

#include "api/run.h"
#include "api/timeline.h"

#include <string.h>

typedef struct {
    tg_graph *graph;
    const tg_history *whole;
    tg_values roots;
    tg_work work;
    tg_arena *arena;
    tg_timeline line;
    tg_run_kind kind;
    int end; /* of the events to compute */

    /* Lists of the events that each event is the last to read, by index + 1. */
    int *first_dying, *next_dying;
    tg_values results;
    tg_history history; /* of those */
} job;

static bool is_stored_across(const tg_event *event, int cut)
{
    return event->is_root || (!event->is_inlined && event->last_reader >= cut);
}

static void run_results(void *data)
{
    job *j = data;
    tg_history_walk(&j->history, j->arena, &j->graph->values, j->results);
    tg_run_history(j->graph, &j->history, j->results, j->kind);
}

static void inherit_failure(tg_value_pool *pool, tg_value *value)
{
    for (int i = 0; i < value->in_count; i++)
        if (value->in[i]->kind == TG_VALUE_FAILED)
            tg_value_fail(pool, value, tg_blob_retain(value->in[i]->blob));
}

/* A range error is traced to its call by halving the piece. */
static void run_piece(job *j, int first, int end)
{
    tg_value_pool *pool = &j->graph->values;
    j->results.count = 0;
    for (int i = first; i < end; i++) {
        const tg_event *event = &j->line.events.at[i];
        if (j->work != TG_WORK_WANTED)
            inherit_failure(pool, event->value);
        if (event->value->kind == TG_VALUE_PENDING && is_stored_across(event, end))
            TG_PUSH(j->arena, j->results, event->value);
    }
    tg_error error;
    if (!j->results.count || !tg_try(&error, run_results, j))
        return;

    tg_run_recover(j->graph);
    if (j->work == TG_WORK_WANTED || error.status != TG_ERR_RANGE)
        tg_fail(error.status, "%s", error.message);
    if (end - first > 1) {
        run_piece(j, first, (first + end) / 2);
        run_piece(j, (first + end) / 2, end);
    } else {
        tg_blob *cause = tg_blob_new(sizeof error);
        memcpy(cause->bytes, &error, sizeof error);
        tg_value_fail(pool, j->results.at[0], cause);
    }
}

static void list_deaths(job *j)
{
    j->first_dying = TG_NEW(j->arena, int, j->line.events.count);
    j->next_dying = TG_NEW(j->arena, int, j->line.events.count);
    for (int i = 0; i < j->end; i++) {
        const tg_event *event = &j->line.events.at[i];
        if (event->is_root)
            continue;
        j->next_dying[i] = j->first_dying[event->last_reader];
        j->first_dying[event->last_reader] = i + 1;
    }
}

static void empty_dead(const job *j, int first, int end)
{
    for (int reader = first; reader < end; reader++)
        for (int dead = j->first_dying[reader]; dead; dead = j->next_dying[dead - 1])
            tg_value_empty(&j->graph->values, j->line.events.at[dead - 1].value);
}

static void undo(void *data)
{
    const job *j = data;
    for (int i = 0; i < j->end; i++)
        tg_value_empty(&j->graph->values, j->line.events.at[i].value);
}

/* Any other history that is being read gives the same bits each time, so it is always compiled. */
static bool is_unread_loop(const job *j)
{
    return j->work == TG_WORK_UNFINISHED || j->line.continues_loop;
}

/* Steps that cannot share code are merged, since each program has a cost of its own to compile. A
 * loop's first step still runs alone, to find out whether the steps have begun to recur. */
static int shortest_piece(const job *j, int first)
{
    enum { MERGED_PIECE = 512 }; /* events */
    bool merges = j->kind == TG_RUN_UNREAD_STEP ? first && tg_steps_keep_changing(j->graph)
                                                : j->line.distinct_steps > TG_CODE_CACHE_SIZE;
    return merges ? MERGED_PIECE : 1;
}

static void run_pieces(tg_arena *arena, void *data)
{
    job *j = data;
    j->arena = arena;
    j->line = tg_timeline_of(arena, j->whole, j->roots, &j->graph->anchor_ops);
    j->kind = is_unread_loop(j) ? TG_RUN_UNREAD_STEP : TG_RUN_PIECE;
    int pieces = j->line.cuts.count + (j->work == TG_WORK_UNFINISHED ? -1 : 1);
    if (pieces < 1)
        return;
    TG_PUSH(arena, j->line.cuts, j->line.events.count);
    j->end = j->line.cuts.at[pieces - 1];
    list_deaths(j);

    tg_arena_defer(arena, undo, j);
    for (int piece = 0, first = 0; piece < pieces; piece++) {
        int cut = j->line.cuts.at[piece];
        if (cut < j->end && cut - first < shortest_piece(j, first))
            continue;
        run_piece(j, first, cut);
        empty_dead(j, first, cut);
        first = cut;
    }
    for (int i = 0; i < j->line.events.count; i++) {
        tg_value *value = j->line.events.at[i].value;
        value->is_in_loop |= i >= j->end && !j->line.events.at[i].is_inlined;
        if (value->kind != TG_VALUE_PENDING)
            tg_value_commit(&j->graph->values, value);
    }
    j->end = 0;
}

void tg_realize_in_pieces(tg_graph *g, const tg_history *history, tg_values roots, tg_work work)
{
    tg_with_scratch(run_pieces, &(job){g, history, roots, work});
}
