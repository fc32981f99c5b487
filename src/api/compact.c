#include "api/compact.h"

#include "api/handle.h"
#include "api/run.h"
#include "ir/transfer.h"

/* The context may grow to this multiple of what is in use. That leaves room for the temporaries of
 * making it all again, adjoints above all. */
enum { GROWTH_FACTOR = 4 };

typedef struct {
    tg_graph *graph;
    tg_ir fresh;
    tg_arena *scratch;
    tg_map copies;
    bool is_copied; /* all of it, so that pointers may now change, which cannot fail */
    size_t visits;
} compaction;

static const void *moved(void *data, const void *old, bool is_type)
{
    compaction *c = data;
    const void *copy = tg_map_get(&c->copies, old);
    if (!copy) {
        tg_transfer transfer = {&c->fresh};
        copy = is_type ? (const void *)tg_transfer_type(&transfer, old)
                       : (const void *)tg_transfer_region(&transfer, old);
        tg_map_put(c->scratch, &c->copies, old, copy);
    }
    return c->is_copied ? copy : old;
}

static void visit_all(compaction *c)
{
    tg_graph *g = c->graph;
    for (tg_value *value = g->values.newest; value; value = value->older, c->visits++) {
        if (!value->references)
            continue;
        value->type = moved(c, value->type, true);
        if (value->kind == TG_VALUE_PENDING || value->kept_count)
            value->prototype = moved(c, value->prototype, false);
    }
    for (tg_tensor *x = g->newest_tensor; x; x = x->older, c->visits++)
        if (x->base)
            x->view = moved(c, x->view, false);
    tg_runner_move_keys(g->runner, moved, c);
}

static tg_states copy_states(tg_arena *arena, tg_states states)
{
    tg_states copy = {};
    TG_EACH (state, states)
        TG_PUSH(arena, copy, *state);
    return copy;
}

static tg_requirements copy_requirements(tg_arena *arena, tg_requirements requirements)
{
    tg_requirements copy = {};
    TG_EACH (old, requirements)
        TG_PUSH(arena, copy,
                (tg_requirement){old->at_least_zero, tg_format(arena, "%s", old->message)});
    return copy;
}

static void compact(tg_arena *scratch, void *data)
{
    compaction *c = data;
    tg_graph *g = c->graph;
    c->scratch = scratch;
    tg_states states = copy_states(&c->fresh.arena, g->states);
    tg_requirements requirements = copy_requirements(&c->fresh.arena, g->requirements);
    visit_all(c);
    c->is_copied = true;
    visit_all(c);
    g->states = states;
    g->requirements = requirements;

    tg_ir old = g->ir;
    g->ir = c->fresh;
    c->fresh = old;
    g->prototypes = g->adjoints = (tg_map){};
    for (int dtype = 0; dtype < TG_DTYPE_COUNT; dtype++)
        g->scalar_types[dtype] = NULL;
}

/* The user holds symbolic lengths by their handles, so all of them move as they are. */
void tg_compact_ir(tg_graph *g)
{
    compaction c = {g};
    tg_ir_swap_exprs(&c.fresh, &g->ir);
    if (g->bounds_work || tg_try_in_arena(NULL, compact, &c))
        tg_ir_swap_exprs(&c.fresh, &g->ir);
    tg_ir_free(&c.fresh);
    g->allowed_ir = TG_LEAST_ALLOWED_IR + GROWTH_FACTOR * (g->ir.arena.total + c.visits);
}
