/* A result goes to its home among the caller's buffers if that is vacant, or is being vacated by
 * this very step in a way that is safe. Copies make up for the cases that are neither. */
#include "passes/plan/plan.h"

#include "ir/build.h"
#include "passes/plan/planner.h"
#include "passes/schedule/schedule.h"

static tg_plan plan_region(tg_ir *ir, tg_planner *outermost, const tg_region *fused,
                           tg_states states);

static int position(const tg_planner *p, const tg_node *node)
{
    return tg_position(&p->flow.order, node);
}

static tg_place argument(int number)
{
    return (tg_place){TG_PLACE_ARGUMENT, number};
}

static bool same_place(tg_place a, tg_place b)
{
    return a.kind == b.kind && a.at == b.at;
}

tg_place tg_allocate_place(tg_planner *p, tg_dim bytes)
{
    return tg_take_slot(&p->slots, bytes, p->plan.stages.count);
}

tg_step tg_copy_step(tg_ir *ir, const tg_type *type, tg_place from, tg_place to)
{
    tg_update_slice_attrs everything = {tg_ints_filled(type->shape.count, 0)};
    const tg_node *in[] = {tg_ir_param(ir, 0, type), tg_ir_param(ir, 1, type)};
    tg_step step = {tg_ir_node(ir, TG_OP_UPDATE_SLICE, &everything, in, TG_COUNT_OF(in))};
    TG_PUSH(&ir->arena, step.tensors, to);
    TG_PUSH(&ir->arena, step.tensors, from);
    TG_PUSH(&ir->arena, step.tensors, to);
    return step;
}

/* The operand that `value` is, if that is its last use of all. Otherwise -1. */
static int dying_operand(const tg_planner *p, const tg_node *step, const tg_node *value)
{
    if (p->flow.order.uses[position(p, value)] != 1)
        return -1;
    for (int i = 0; i < step->in_count; i++)
        if (step->in[i] == value)
            return i;
    return -1;
}

static bool may_move_in(tg_planner *p, const tg_node *step, int result, int home)
{
    const tg_node *tenant = p->tenants[home];
    if (!tenant)
        return true;
    int operand = position(p, tenant) < 0 ? -1 : dying_operand(p, step, tenant);
    if (operand < 0)
        return false;
    if (step->op == TG_OP_KERNEL)
        return tg_kernel_may_overwrite(p->ir, step->attrs->call.body, operand);
    return operand == tg_overwritten_operand(step, result);
}

static bool may_inherit(const tg_planner *p, const tg_node *step, const tg_node *operand,
                        tg_destiny heir)
{
    tg_place place = p->places[position(p, operand)];
    if (dying_operand(p, step, operand) < 0 || (p->is_loop_body && heir.output >= 0))
        return false;
    bool is_state = place.kind == TG_PLACE_ARGUMENT && place.at < p->flow.region->params.count &&
                    p->flow.is_state[place.at];
    return place.kind == TG_PLACE_WORKSPACE || (is_state && heir.home < 0);
}

static tg_place choose_place(tg_planner *p, const tg_node *step, int number, const tg_node *result)
{
    int at = position(p, result), overwritten = tg_overwritten_operand(step, number);
    tg_destiny destiny = at < 0 ? (tg_destiny){-1, -1} : p->flow.destinies[at];
    if (destiny.home >= 0 && may_move_in(p, step, number, destiny.home))
        return argument(destiny.home);
    if (overwritten >= 0 && may_inherit(p, step, step->in[overwritten], destiny))
        return p->places[position(p, step->in[overwritten])];

    if (p->is_loop_body && destiny.output >= 0)
        return argument(p->flow.region->params.count + destiny.output);
    return tg_allocate_place(p, tg_type_bytes(p->ir, result->type));
}

static tg_place place_result(tg_planner *p, const tg_node *step, int number, const tg_node *result)
{
    tg_place place = choose_place(p, step, number, result);
    for (int i = 0; i < step->in_count; i++)
        p->bequeathed[position(p, step->in[i])] |=
            same_place(p->places[position(p, step->in[i])], place);
    if (place.kind == TG_PLACE_ARGUMENT)
        p->tenants[place.at] = result;
    if (position(p, result) >= 0)
        p->places[position(p, result)] = place;

    int overwritten = tg_overwritten_operand(step, number);
    tg_place source = overwritten < 0 ? place : p->places[position(p, step->in[overwritten])];
    if (!same_place(source, place))
        tg_append_step(p, tg_copy_step(p->ir, result->type, source, place));
    return place;
}

static void release(tg_planner *p, tg_place place)
{
    if (place.kind == TG_PLACE_ARGUMENT)
        p->tenants[place.at] = NULL;
    tg_free_slot(&p->slots, place);
}

void tg_end_use(tg_planner *p, const tg_node *value)
{
    int at = position(p, value);
    if (--p->flow.order.uses[at] == 0 && !p->bequeathed[at])
        release(p, p->places[at]);
}

static const tg_plan *plan_nested(tg_planner *p, const tg_region *region, int carried_count)
{
    tg_states states = {};
    for (int i = 0; i < carried_count; i++)
        TG_PUSH(&p->ir->arena, states, (tg_state){i, i});
    tg_plan plan = plan_region(p->ir, p->outermost, region, states);
    return tg_arena_copy(&p->ir->arena, &plan, sizeof plan);
}

static void plan_regions(tg_planner *p, tg_step *step)
{
    const tg_node *node = step->node;
    int carried = 0, last = 1;
    if (node->op == TG_OP_COND) {
        step->regions[0] = plan_nested(p, node->attrs->cond.if_true, 0);
        step->regions[1] = plan_nested(p, node->attrs->cond.if_false, 0);
    } else if (node->op == TG_OP_WHILE) {
        carried = node->attrs->loop.body->results.count;
        step->regions[0] = plan_nested(p, node->attrs->loop.condition, 0);
        step->regions[1] = plan_nested(p, node->attrs->loop.body, carried);
    } else {
        carried = node->attrs->scan.carried;
        last = 0;
        step->regions[0] = plan_nested(p, node->attrs->scan.body, carried);
    }
    tg_dim bytes = tg_expr_max(p->ir, step->regions[0]->stages.at[0].workspace_bytes,
                               step->regions[last]->stages.at[0].workspace_bytes);
    TG_PUSH(&p->ir->arena, step->tensors, tg_allocate_place(p, bytes));
    for (int i = 0; i < carried; i++)
        if (!step->regions[last]->in_place[i])
            TG_PUSH(&p->ir->arena, step->tensors,
                    tg_allocate_place(p, tg_type_bytes(p->ir, node->in[i]->type)));
}

static bool copies_onto_itself(const tg_step *step)
{
    if (step->node->op != TG_OP_KERNEL || step->tensors.count != 2)
        return false;
    const tg_node *result = step->node->attrs->call.body->results.at[0];
    return result->in[0]->op == TG_OP_PARAM && same_place(step->tensors.at[0], step->tensors.at[1]);
}

/* Operands are released only after the results have their places, so that they do not overlap by
 * chance. */
static void add_step(tg_planner *p, const tg_node *node)
{
    tg_arena *arena = &p->ir->arena;
    tg_nodes results = p->flow.results[position(p, node)];
    tg_step step = {node};
    for (int i = 0; i < node->in_count; i++)
        TG_PUSH(arena, step.tensors, p->places[position(p, node->in[i])]);
    for (int i = 0; i < results.count; i++) {
        tg_place place = place_result(p, node, i, results.at[i]);
        TG_PUSH(arena, step.tensors, place);
    }
    if (tg_op_is(node->op, TG_CONTROL))
        plan_regions(p, &step);
    if (!copies_onto_itself(&step))
        tg_append_step(p, step);

    TG_EACH (place, step.tensors) {
        int64_t result = place - step.tensors.at - node->in_count;
        if (result >= results.count || (result >= 0 && position(p, results.at[result]) < 0))
            release(p, *place);
    }
    for (int i = 0; i < node->in_count; i++)
        tg_end_use(p, node->in[i]);
}

static tg_place place_constant(tg_planner *p, const tg_blob *data)
{
    tg_arena *arena = &p->ir->arena;
    tg_place *place = tg_map_get(&p->constant_places, data);
    if (!place) {
        place = TG_NEW(arena, tg_place, 1);
        *place = (tg_place){TG_PLACE_CONSTANT, p->plan.constants.count};
        TG_PUSH(arena, p->plan.constants, data);
        tg_map_put(arena, &p->constant_places, data, place);
    }
    return *place;
}

static void place_leaves(tg_planner *p)
{
    for (int at = 0; at < p->flow.order.count; at++) {
        const tg_node *node = p->flow.order.at[at];
        if (node->op == TG_OP_CONSTANT)
            p->places[at] = place_constant(p->outermost, node->attrs->constant.data);
        if (node->op == TG_OP_PARAM) {
            p->places[at] = argument(node->attrs->param.index);
            p->tenants[node->attrs->param.index] = node;
        }
    }
}

/* By now every home is vacant, since no output ever lies in that of another. */
static void bring_outputs_home(tg_planner *p)
{
    const tg_region *region = p->flow.region;
    p->plan.in_place = TG_NEW(&p->ir->arena, bool, region->results.count);
    for (int i = 0; i < region->results.count; i++) {
        int at = position(p, region->results.at[i]);
        if (p->places[at].kind == TG_PLACE_WORKSPACE) {
            tg_place home = argument(p->flow.destinies[at].home);
            tg_append_step(p,
                           tg_copy_step(p->ir, region->results.at[i]->type, p->places[at], home));
            p->places[at] = home;
        }
        p->plan.in_place[i] = p->places[at].at < region->params.count;
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): only as deep as regions nest */
static tg_plan plan_region(tg_ir *ir, tg_planner *outermost, const tg_region *fused,
                           tg_states states)
{
    tg_planner p = {ir, outermost, tg_flow_of(ir, fused, states), .slots = {ir},
                    .is_loop_body = outermost && states.count};
    if (!outermost)
        p.outermost = &p;
    p.places = TG_NEW(&ir->arena, tg_place, p.flow.order.count);
    p.bequeathed = TG_NEW(&ir->arena, bool, p.flow.order.count);
    p.tenants = TG_NEW(&ir->arena, const tg_node *, fused->params.count + fused->results.count);
    place_leaves(&p);

    if (!outermost && states.count)
        tg_find_checks(&p.flow);
    p.remaining = tg_order_steps(&p.flow);
    for (tg_begin_transaction(&p); p.remaining.count; tg_finish_step(&p)) {
        add_step(&p, p.remaining.at[0]);
        if (p.remaining.at[0]->op == TG_OP_LENGTH)
            tg_end_stage(&p);
    }
    bring_outputs_home(&p);
    tg_end_stage(&p);
    tg_lay_out_slots(&p.slots, &p.plan);
    return p.plan;
}

tg_plan tg_plan_memory(tg_ir *ir, const tg_region *fused, tg_states states)
{
    return plan_region(ir, NULL, fused, states);
}
