/* Splits a unit into parts of about equal cost, and compiles them side by side. */
#include "codegen/emit.h"
#include "ir/loop_walk.h"
#include "support/numbers.h"
#include "tgraph/threads.h"

#include <stdlib.h>
#include <string.h>

/* In instructions: less than this compiles sooner than another thread sets up its LLVM. */
enum { SMALLEST_PART = 300, ROUTINE_COST = 40, COSTLY_OP_COST = 20 };

typedef struct {
    const tg_target *target;
    tg_unit unit;
    int64_t cost;
    tg_arena arena;
    tg_code object;
    tg_error error;
} part;

typedef TG_VEC(part) part_list;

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

static part *cheapest(part_list parts)
{
    part *best = parts.at;
    TG_EACH (each, parts)
        if (each->cost < best->cost)
            best = each;
    return best;
}

static void free_arena(void *arena)
{
    tg_arena_free(arena);
}

static part_list split(tg_arena *arena, const tg_target *target, const tg_unit *unit, int threads)
{
    int count = unit->routines.count;
    costed_routine *routines = TG_NEW(arena, costed_routine, count);
    int64_t total = 0;
    for (int i = 0; i < count; i++) {
        routines[i] = (costed_routine){unit->routines.at[i], cost_of(arena, unit->routines.at[i])};
        total += routines[i].cost;
    }
    qsort(routines, (size_t)count, sizeof *routines, dearest_first);

    int64_t worthwhile = tg_lesser(tg_lesser(threads, count), total / SMALLEST_PART);
    part_list parts = {.count = (int)tg_greater(worthwhile, 1)};
    parts.at = TG_NEW(arena, part, parts.count);
    TG_EACH (each, parts) {
        each->target = target;
        tg_arena_defer(arena, free_arena, &each->arena);
    }
    for (int i = 0; i < count; i++) {
        part *chosen = cheapest(parts);
        TG_PUSH(arena, chosen->unit.routines, routines[i].routine);
        chosen->cost += routines[i].cost;
    }
    return parts;
}

static void compile_part(void *data)
{
    part *self = data;
    self->object = tg_emit_part(&self->arena, self->target, &self->unit);
}

static void try_part(void *parts, int index)
{
    part *self = (part *)parts + index;
    tg_try(&self->error, compile_part, self);
}

static void compile_parts(part_list parts)
{
    tg_threads *threads = tg_threads_new(parts.count);
    if (!threads)
        tg_fail(TG_ERR_MEMORY, "out of memory for a thread pool");
    threads->parallel_for(threads->pool, parts.count, try_part, parts.at);
    tg_threads_free(threads);
    TG_EACH (each, parts)
        if (each->error.status)
            tg_fail(each->error.status, "%s", each->error.message);
}

tg_parts tg_emit_parts(tg_arena *arena, const tg_target *target, const tg_unit *unit, int threads)
{
    part_list parts = split(arena, target, unit, threads);
    compile_parts(parts);
    tg_parts emitted = {0};
    TG_EACH (each, parts)
        TG_PUSH(arena, emitted, (tg_part){each->unit.routines.at[0]->name, each->object});
    return emitted;
}
