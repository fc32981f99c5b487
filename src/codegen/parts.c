/* Splits a unit into parts, and compiles them side by side. The cost of a routine is only a guess,
 * so threads take one part after another, and parts get smaller towards the end. */
#include "codegen/emit.h"
#include "ir/loop_walk.h"
#include "support/numbers.h"
#include "tgraph/threads.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* In instructions. */
enum {
    ROUTINE_COST = 40,
    COSTLY_OP_COST = 20,
    WORTH_A_THREAD = 300, /* less compiles sooner than another thread sets up its LLVM */
    SMALL_PART = 2000, /* below this, evening out gains less than the set-up of more parts costs */
};

typedef struct {
    tg_unit unit;
    int64_t cost;
    tg_arena arena;
    tg_code object;
    tg_error error;
} part;

typedef struct {
    const tg_target *target;
    TG_VEC(part) parts;
    atomic_int taken;
} queue;

typedef struct {
    const tg_routine *routine;
    int64_t cost;
} costed_routine;

static int64_t cost_of(tg_arena *arena, const tg_routine *routine)
{
    tg_instr_list instrs = tg_list_used_instrs(arena, routine);
    int64_t cost = ROUTINE_COST + instrs.count;
    TG_EACH (instr, instrs)
        if ((*instr)->kind == TG_DO_ELEMENTWISE && tg_op_is((*instr)->op, TG_COSTLY))
            cost += COSTLY_OP_COST;
    return cost;
}

static int dearest_first(const void *a, const void *b)
{
    const costed_routine *x = a, *y = b;
    if (x->cost != y->cost)
        return x->cost > y->cost ? -1 : 1;
    return strcmp(x->routine->name, y->routine->name);
}

/* Gives the number of threads that are worth starting. */
static int split(tg_arena *arena, queue *q, const tg_unit *unit, int threads)
{
    int count = unit->routines.count;
    costed_routine *routines = TG_NEW(arena, costed_routine, count);
    int64_t left = 0;
    for (int i = 0; i < count; i++) {
        routines[i] = (costed_routine){unit->routines.at[i], cost_of(arena, unit->routines.at[i])};
        left += routines[i].cost;
    }
    qsort(routines, (size_t)count, sizeof *routines, dearest_first);

    int64_t sharers = tg_greater(tg_lesser(threads, left / WORTH_A_THREAD), 1);
    int64_t least = sharers == 1 ? left : tg_lesser(tg_ceil_div(left, sharers), SMALL_PART);
    for (int i = 0; i < count;) {
        part next = {};
        for (; i < count && next.cost < tg_greater(left / (2 * sharers), least); i++) {
            TG_PUSH(arena, next.unit.routines, routines[i].routine);
            next.cost += routines[i].cost;
        }
        left -= next.cost;
        TG_PUSH(arena, q->parts, next);
    }
    return (int)tg_lesser(sharers, q->parts.count);
}

typedef struct {
    const tg_target *target;
    part *part;
} turn;

static void compile_part(void *data)
{
    const turn *t = data;
    t->part->object = tg_emit_part(&t->part->arena, t->target, &t->part->unit);
}

static void take_parts(void *data, int thread)
{
    (void)thread;
    queue *q = data;
    for (int i; (i = q->taken++) < q->parts.count;)
        tg_try(&q->parts.at[i].error, compile_part, &(turn){q->target, &q->parts.at[i]});
}

static void free_arena(void *arena)
{
    tg_arena_free(arena);
}

tg_parts tg_emit_parts(tg_arena *arena, const tg_target *target, const tg_unit *unit, int threads)
{
    queue q = {target};
    int sharers = split(arena, &q, unit, threads);
    TG_EACH (each, q.parts)
        tg_arena_defer(arena, free_arena, &each->arena);
    tg_threads *pool = tg_threads_new(sharers);
    if (!pool)
        tg_fail(TG_ERR_MEMORY, "out of memory for a thread pool");
    pool->parallel_for(pool->pool, sharers, take_parts, &q);
    tg_threads_free(pool);

    tg_parts emitted = {};
    TG_EACH (each, q.parts) {
        if (each->error.status)
            tg_fail(each->error.status, "%s", each->error.message);
        TG_PUSH(arena, emitted, (tg_part){each->unit.routines.at[0]->name, each->object});
    }
    return emitted;
}
