/* The workspace is a row of slots, each holding one value at a time and as large as its largest.
 * Slots are only compared, never split, so symbolic sizes need no more care than plain ones. */
#include "passes/plan_memory.h"

#include "ir/walk.h"

#include <assert.h>
#include <string.h>

enum {
    SEARCH_DEPTH = 32, /* free slots that are looked at, which keeps planning linear */
    MOST_WASTE = 4,    /* a small value must not tie up a slot that a large one will want */
};

typedef struct {
    tg_ir *ir;
    tg_order order;
    tg_plan plan;
    int *outputs;     /* by position: 1 + the number of the output that the node is, or 0 */
    tg_place *places; /* by position. Until the end, `at` in the workspace is a slot's number. */
    int **results;    /* by a kernel's position: the position of each result, or 0 if unused */
    TG_VEC(tg_dim) slot_bytes;
    TG_VEC(int) free_slots; /* the most recently freed last */
} planner;

/* The warmest free slot that fits, else the largest that can grow to fit, else -1. */
static int choose_free_slot(const planner *p, tg_dim bytes)
{
    tg_ir *ir = p->ir;
    tg_dim roomiest = tg_expr_mul_add(ir, bytes, MOST_WASTE, TG_ALIGNMENT);
    int to_grow = -1;
    tg_dim largest = 0;
    for (int i = p->free_slots.count - 1; i >= 0 && i >= p->free_slots.count - SEARCH_DEPTH; i--) {
        tg_dim size = p->slot_bytes.at[p->free_slots.at[i]];
        if (tg_expr_at_most(ir, bytes, size)) {
            if (tg_expr_at_most(ir, size, roomiest))
                return i;
        } else if (tg_expr_at_most(ir, size, bytes) &&
                   (to_grow < 0 || !tg_expr_at_most(ir, size, largest))) {
            to_grow = i;
            largest = size;
        }
    }
    return to_grow;
}

static tg_place allocate(planner *p, tg_dim bytes)
{
    int chosen = choose_free_slot(p, bytes);
    if (chosen < 0) {
        TG_PUSH(&p->ir->arena, p->slot_bytes, bytes);
        return (tg_place){TG_PLACE_WORKSPACE, p->slot_bytes.count - 1};
    }
    int *entry = &p->free_slots.at[chosen], slot = *entry;
    memmove(entry, entry + 1, (size_t)(--p->free_slots.count - chosen) * sizeof *entry);
    if (!tg_expr_at_most(p->ir, bytes, p->slot_bytes.at[slot]))
        p->slot_bytes.at[slot] = bytes;
    return (tg_place){TG_PLACE_WORKSPACE, slot};
}

static void release(planner *p, tg_place place)
{
    if (place.kind == TG_PLACE_WORKSPACE)
        TG_PUSH(&p->ir->arena, p->free_slots, (int)place.at);
}

static tg_place place_result(planner *p, int position, const tg_type *type)
{
    if (position && p->outputs[position])
        return (tg_place){TG_PLACE_ARGUMENT, p->outputs[position] - 1};
    return allocate(p, tg_type_bytes(p->ir, type));
}

/* Operands are released only after the results have their places, so the two never overlap. */
static void add_step(planner *p, const tg_node *call, const int *results)
{
    tg_arena *arena = &p->ir->arena;
    tg_step step = {call->attrs->call.body};
    for (int i = 0; i < call->in_count; i++)
        TG_PUSH(arena, step.tensors, p->places[tg_position(&p->order, call->in[i])]);
    for (int i = 0; i < step.kernel->results.count; i++) {
        tg_place place = place_result(p, results[i], step.kernel->results.at[i]->type);
        TG_PUSH(arena, step.tensors, place);
    }

    for (int i = 0; i < step.kernel->results.count; i++) {
        if (results[i])
            p->places[results[i]] = step.tensors.at[call->in_count + i];
        else
            release(p, step.tensors.at[call->in_count + i]);
    }
    for (int i = 0; i < call->in_count; i++)
        if (--p->order.uses[tg_position(&p->order, call->in[i])] == 0)
            release(p, step.tensors.at[i]);
    TG_PUSH(arena, p->plan.steps, step);
}

static void find_results(planner *p, const tg_region *fused)
{
    for (int at = 0; at < p->order.count; at++) {
        const tg_node *node = p->order.at[at];
        if (node->op == TG_OP_KERNEL)
            p->results[at] = TG_NEW(&p->ir->arena, int, node->attrs->call.body->results.count);
        else if (node->op == TG_OP_RESULT)
            p->results[tg_position(&p->order, node->in[0])][node->attrs->result.index] = at;
    }
    for (int i = 0; i < fused->results.count; i++) {
        int at = tg_position(&p->order, fused->results.at[i]);
        assert(p->order.at[at]->op == TG_OP_RESULT && !p->outputs[at]);
        p->outputs[at] = 1 + fused->params.count + i;
    }
}

static void lay_out_slots(planner *p)
{
    tg_ir *ir = p->ir;
    tg_dim *offsets = TG_NEW(&ir->arena, tg_dim, p->slot_bytes.count), end = 0;
    for (int slot = 0; slot < p->slot_bytes.count; slot++) {
        offsets[slot] = end;
        tg_dim lines = tg_expr_ceil_div(ir, p->slot_bytes.at[slot], TG_ALIGNMENT);
        end = tg_expr_mul_add(ir, lines, TG_ALIGNMENT, end);
    }
    p->plan.workspace_bytes = end;

    TG_EACH (step, p->plan.steps)
        TG_EACH (place, step->tensors)
            if (place->kind == TG_PLACE_WORKSPACE)
                place->at = offsets[place->at];
}

tg_plan tg_plan_memory(tg_ir *ir, const tg_region *fused)
{
    planner p = {ir, tg_order_of(ir, fused->results)};
    p.outputs = TG_NEW(&ir->arena, int, p.order.count);
    p.places = TG_NEW(&ir->arena, tg_place, p.order.count);
    p.results = TG_NEW(&ir->arena, int *, p.order.count);
    find_results(&p, fused);

    for (int at = 0; at < p.order.count; at++) {
        const tg_node *node = p.order.at[at];
        if (node->op == TG_OP_PARAM) {
            p.places[at] = (tg_place){TG_PLACE_ARGUMENT, node->attrs->param.index};
        } else if (node->op == TG_OP_CONSTANT) {
            p.places[at] = (tg_place){TG_PLACE_CONSTANT, p.plan.constants.count};
            TG_PUSH(&ir->arena, p.plan.constants, node->attrs->constant.data);
        } else if (node->op == TG_OP_KERNEL) {
            add_step(&p, node, p.results[at]);
        } else {
            assert(node->op == TG_OP_RESULT);
        }
    }
    lay_out_slots(&p);
    return p.plan;
}
