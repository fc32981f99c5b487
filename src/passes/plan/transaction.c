/* Makes a run change all of its states or none. The commit stands before the first write to a
 * state, and the checks of all later steps are made ahead of it:
 *
 *     check(labels); commit; w2 -= ...; w1 -= ...; table = scatter(table, ..., labels)
 *
 * Where a check needs the result of such a write, that write comes before the commit, and the
 * elements that it replaces go to an undo log:
 *
 *     save(cache[at]); cache[at] = row; i = argmax(f(cache)); y = gather(table, i); commit
 */
#include "passes/plan/planner.h"

#include "ir/build.h"

static tg_place place_of(const tg_planner *p, const tg_node *value)
{
    return p->places[tg_position(&p->flow.order, value)];
}

void tg_begin_transaction(tg_planner *p)
{
    tg_transaction *t = &p->transaction;
    t->is_saved = TG_NEW(&p->ir->arena, bool, p->flow.region->params.count);
    TG_EACH (step, p->remaining) {
        int at = tg_position(&p->flow.order, *step);
        t->is_open |= p->flow.checks[at].may_fail;
        t->steps_before += p->flow.precedes_commit[at];
    }
    p->plan.commit_step = TG_NO_COMMIT;
}

static void add_early_check(tg_planner *p, tg_early_check check)
{
    tg_arena *arena = &p->ir->arena;
    const tg_node *node = check.node;
    tg_place unused = tg_allocate_place(p, 1);
    tg_step step = {node, .role = node->op == TG_OP_KERNEL ? TG_COMPUTE : TG_CHECK_ONLY};
    for (int i = 0; i < node->in_count; i++)
        TG_PUSH(arena, step.tensors, i < check.first_read ? unused : place_of(p, node->in[i]));
    TG_PUSH(arena, step.tensors, unused);
    TG_PUSH(arena, p->plan.steps, step);
    tg_free_slot(&p->slots, unused);
}

static void check_remaining_steps(tg_planner *p)
{
    tg_map checked = {};
    TG_EACH (step, p->remaining)
        TG_EACH (check, p->flow.checks[tg_position(&p->flow.order, *step)].early)
            if (!tg_map_get(&checked, check->node)) {
                tg_map_put(&p->ir->arena, &checked, check->node, check->node);
                add_early_check(p, *check);
            }
}

static void commit(tg_planner *p)
{
    tg_transaction *t = &p->transaction;
    check_remaining_steps(p);
    p->plan.commit_step = p->plan.steps.count;
    t->is_open = false;
    TG_EACH (place, t->log)
        tg_free_slot(&p->slots, *place);
    TG_EACH (indices, t->held_indices)
        tg_end_use(p, *indices);
}

static tg_place new_log_entry(tg_planner *p, const tg_type *type)
{
    tg_place entry = tg_allocate_place(p, tg_type_bytes(p->ir, type));
    TG_PUSH(&p->ir->arena, p->transaction.log, entry);
    return entry;
}

static void save_whole(tg_planner *p, tg_place state)
{
    const tg_type *type = p->flow.region->params.at[state.at]->type;
    tg_place entry = new_log_entry(p, type);
    TG_PUSH(&p->ir->arena, p->plan.steps, tg_copy_step(p->ir, type, state, entry));
    TG_PUSH(&p->ir->arena, p->transaction.undo, tg_copy_step(p->ir, type, entry, state));
    p->transaction.is_saved[state.at] = true;
}

/* The update of a slice or a scatter, with an entry of the log in place of its updates. */
static tg_step on_log_entry(tg_ir *ir, const tg_step *update, tg_place entry, tg_step_role role)
{
    tg_step step = {update->node, .role = role};
    for (int i = 0; i < update->tensors.count; i++)
        TG_PUSH(&ir->arena, step.tensors, i == 1 ? entry : update->tensors.at[i]);
    return step;
}

static void save_part(tg_planner *p, const tg_step *update)
{
    tg_ir *ir = p->ir;
    tg_transaction *t = &p->transaction;
    const tg_node *node = update->node;
    tg_place entry = new_log_entry(p, node->in[1]->type);
    TG_PUSH(&ir->arena, p->plan.steps, on_log_entry(ir, update, entry, TG_SAVE));
    TG_PUSH(&ir->arena, t->undo, on_log_entry(ir, update, entry, TG_RESTORE));
    for (int i = 2; i < node->in_count; i++) {
        p->flow.order.uses[tg_position(&p->flow.order, node->in[i])]++;
        TG_PUSH(&ir->arena, t->held_indices, node->in[i]);
    }
}

static bool writes_a_part(tg_ir *ir, const tg_node *node)
{
    return (node->op == TG_OP_UPDATE_SLICE || node->op == TG_OP_SCATTER) &&
           !tg_expr_at_most(ir, tg_type_bytes(ir, node->type),
                            tg_type_bytes(ir, node->in[1]->type));
}

void tg_append_step(tg_planner *p, tg_step step)
{
    tg_transaction *t = &p->transaction;
    int result_count = step.node->op == TG_OP_CHECK ? 0 : tg_result_count(p->ir, step.node);
    for (int i = 0; i < result_count && t->is_open; i++) {
        tg_place place = step.tensors.at[step.node->in_count + i];
        if (place.kind != TG_PLACE_ARGUMENT || place.at >= p->flow.region->params.count ||
            t->is_saved[place.at])
            continue;
        if (!t->steps_before)
            commit(p);
        else if (writes_a_part(p->ir, step.node))
            save_part(p, &step);
        else
            save_whole(p, place);
    }
    TG_PUSH(&p->ir->arena, p->plan.steps, step);
}

void tg_finish_step(tg_planner *p)
{
    tg_transaction *t = &p->transaction;
    t->steps_before -= p->flow.precedes_commit[tg_position(&p->flow.order, p->remaining.at[0])];
    p->remaining.at++;
    p->remaining.count--;
    if (t->is_open && !t->steps_before && t->log.count)
        commit(p);
}

void tg_end_stage(tg_planner *p)
{
    tg_steps *undo = &p->transaction.undo;
    tg_plan_stage stage = {p->plan.steps.count};
    while (undo->count)
        TG_PUSH(&p->ir->arena, stage.undo, undo->at[--undo->count]);
    TG_PUSH(&p->ir->arena, p->plan.stages, stage);
}
