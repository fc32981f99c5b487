/* The leader's walk over the steps of a plan. */
#include "passes/driver/context.h"

#include "ir/build.h"
#include "ir/regions.h"
#include "support/numbers.h"

enum {
    /* In cycles. A smaller step loses more to moving its data between cores than it gains. */
    LEAST_SHARED_STEP = 4000,
    /* LLVM's time grows faster than a routine's length, so long walks become trees of calls. */
    MOST_CALLS = 32,
};

tg_leader tg_begin_leader(tg_driver_context *c, const char *stem)
{
    const char *name = tg_format(&c->ir->arena, "%s_%d", stem, c->routine_count++);
    tg_leader l = {c, tg_begin_routine(c->ir, name, TG_NO_VALUE)};
    l.run = tg_do_argument(&l.b, TG_POINTER);
    l.tensors = tg_do_argument(&l.b, TG_POINTER);
    l.workspaces = tg_do_argument(&l.b, TG_POINTER);
    tg_bind_symbols(&l.b, c->module, tg_load_word(&l.b, TG_POINTER, l.run, TG_RUN_SYMBOLS));
    TG_PUSH(&c->ir->arena, c->driver.unit.routines, l.b.routine);
    return l;
}

void tg_call_leader(tg_builder *b, const tg_routine *routine, tg_instr *run, tg_instr *tensors,
                    tg_instr *workspaces)
{
    tg_instr *arguments[] = {run, tensors, workspaces};
    tg_do_call(b, TG_NO_VALUE, tg_do_address(b, routine->name), arguments, TG_COUNT_OF(arguments));
}

static const tg_node *on_parameters(tg_ir *ir, const tg_node *node)
{
    const tg_node **in = TG_NEW(&ir->arena, const tg_node *, node->in_count);
    for (int i = 0; i < node->in_count; i++)
        in[i] = tg_ir_param(ir, i, node->in[i]->type);
    return tg_ir_with_inputs(ir, node, in);
}

/* An object leaves the name to the linker. In this process, where names may be missing or clash,
 * each address gets a symbol of its own. */
static const char *symbol_of(tg_driver_context *c, const tg_function *function)
{
    tg_arena *arena = &c->ir->arena;
    TG_PUSH(arena, c->driver.functions, function);
    if (*function->name && !c->options.in_process)
        return tg_format(arena, TG_C_SYMBOL "%s", function->name);
    const char *symbol = tg_format(arena, "function_%d", c->driver.functions.count);
    if (c->options.in_process)
        TG_PUSH(arena, c->driver.unit.globals,
                (tg_global){symbol, (const void *)tg_address_of(function)});
    return symbol;
}

static tg_schedule schedule_node(tg_driver_context *c, const tg_node *node, tg_step_role role)
{
    const char *name = tg_format(&c->ir->arena, "kernel_%d", c->driver.kernel_count++);
    if (node->op == TG_OP_KERNEL)
        return tg_schedule_kernel(c->ir, c->target, c->module, &c->driver.faults,
                                  node->attrs->call.body, name);
    const tg_function *function = tg_function_called(node);
    return tg_schedule_opaque(c->ir, c->target, c->module, &c->driver.faults, node, role, name,
                              function ? symbol_of(c, function) : NULL);
}

static const tg_schedule *find_schedule(tg_driver_context *c, const tg_step *step)
{
    tg_arena *arena = &c->ir->arena;
    const tg_node *node = on_parameters(c->ir, step->node);
    tg_schedule *schedule = tg_map_get(&c->schedules[step->role], node);
    if (!schedule) {
        schedule = TG_NEW(arena, tg_schedule, 1);
        *schedule = schedule_node(c, node, step->role);
        tg_map_put(arena, &c->schedules[step->role], node, schedule);
        TG_PUSH(arena, c->driver.unit.routines, schedule->routine);
    }
    return schedule;
}

static tg_instr *address_of_constant(tg_leader *l, int64_t number)
{
    tg_builder *b = &l->b;
    const tg_driver *driver = &l->c->driver;
    tg_weights *weights = l->c->options.weights;
    if (!weights)
        return tg_do_address(b, driver->unit.globals.at[number].name);
    const tg_blob *blob = driver->plan.constants.at[number];
    const int64_t *in_tables = tg_map_get(&l->c->options.tables->offsets, blob);
    if (in_tables)
        return tg_do_offset(b, tg_do_address(b, TG_TABLES), tg_do_int(b, *in_tables), 1);
    int64_t offset = tg_weights_offset(&b->ir->arena, weights, blob);
    return tg_do_offset(b, tg_load_word(b, TG_POINTER, l->run, TG_RUN_WEIGHTS),
                        tg_do_int(b, offset), 1);
}

static tg_instr *address_of(tg_leader *l, tg_place place)
{
    tg_builder *b = &l->b;
    if (place.kind == TG_PLACE_CONSTANT)
        return address_of_constant(l, place.at);
    return tg_do_offset(b, tg_load_word(b, TG_POINTER, l->workspaces, place.stage),
                        tg_do_expr(b, place.at), 1);
}

static void fill_table(tg_leader *l, const tg_step *step, tg_instr *table)
{
    tg_word_moves arguments = {};
    for (int i = 0; i < step->tensors.count; i++) {
        tg_place place = step->tensors.at[i];
        if (place.kind == TG_PLACE_ARGUMENT)
            TG_PUSH(&l->c->ir->arena, arguments, (tg_word_move){i, (int32_t)place.at});
        else
            tg_store_word(&l->b, table, i, address_of(l, place));
    }
    tg_move_words(&l->b, &l->c->driver.unit, table, l->tensors, arguments);
}

static void call_kernel(tg_leader *l, const tg_schedule *schedule, tg_instr *table)
{
    tg_driver_context *c = l->c;
    tg_builder *b = &l->b;
    tg_instr *kernel = tg_do_address(b, schedule->routine->name);
    tg_instr *task_count = tg_do_expr(b, schedule->task_count);
    c->scratch_bytes = tg_expr_max(c->ir, c->scratch_bytes, schedule->scratch_bytes);
    if (tg_expr_at_most(c->ir, schedule->task_count, 1) ||
        tg_expr_at_most(c->ir, schedule->work, LEAST_SHARED_STEP)) {
        tg_do_all_tasks(b, l->run, kernel, table, task_count);
        return;
    }
    c->dispatches = true;
    c->shared_work = tg_expr_add(c->ir, c->shared_work, schedule->work);
    tg_instr *is_large =
        tg_do_binary(b, TG_OP_LT, tg_do_int(b, LEAST_SHARED_STEP), tg_do_expr(b, schedule->work));
    tg_instr *arguments[] = {l->run, kernel, table, task_count, is_large};
    tg_do_call(b, TG_NO_VALUE, tg_do_address(b, TG_DISPATCH), arguments, TG_COUNT_OF(arguments));
}

/* NOLINTNEXTLINE(misc-no-recursion): only as deep as regions nest */
static const tg_schedule *call_step(tg_leader *l, const tg_step *step, tg_instr *table)
{
    fill_table(l, step, table);
    if (!tg_op_is(step->node->op, TG_CONTROL)) {
        const tg_schedule *schedule = find_schedule(l->c, step);
        call_kernel(l, schedule, table);
        return schedule;
    }
    tg_schedule schedule = {tg_build_control(l->c, step), .task_count = 1};
    tg_call_leader(&l->b, schedule.routine, l->run, table, l->workspaces);
    return tg_arena_copy(&l->c->ir->arena, &schedule, sizeof schedule);
}

static void tell_observer(tg_leader *l, int step)
{
    tg_builder *b = &l->b;
    tg_instr *observer = tg_load_word(b, TG_POINTER, l->run, TG_RUN_OBSERVER);
    tg_instr *arguments[] = {observer, tg_do_int(b, step)};
    tg_do_call(b, TG_NO_VALUE, tg_load_word(b, TG_POINTER, observer, 0), arguments, 2);
}

/* NOLINTNEXTLINE(misc-no-recursion): only as deep as regions nest */
static void call_steps(tg_leader *l, const tg_steps *steps, int first, int end)
{
    tg_driver *driver = &l->c->driver;
    int64_t most_tensors = 1;
    for (int step = first; step < end; step++)
        most_tensors = tg_greater(most_tensors, steps->at[step].tensors.count);
    tg_instr *table = tg_do_local(&l->b, most_tensors * TG_WORD_BYTES);

    for (int step = first; step < end; step++) {
        const tg_schedule *schedule = call_step(l, &steps->at[step], table);
        if (steps != &driver->plan.steps)
            continue;
        driver->schedules[step] = schedule;
        tg_report_progress(l->c->ir, "scheduling kernels", step + 1, steps->count);
        if (l->c->options.observed)
            tell_observer(l, step);
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree of calls, or as regions nest */
const tg_routine *tg_build_steps(tg_driver_context *c, const tg_steps *steps, int first, int end)
{
    tg_leader l = tg_begin_leader(c, "steps");
    int span = 1;
    while (tg_ceil_div(end - first, span) > MOST_CALLS)
        span *= MOST_CALLS;
    if (span == 1)
        call_steps(&l, steps, first, end);
    for (int step = first; span > 1 && step < end; step += span) {
        const tg_routine *part = tg_build_steps(c, steps, step, (int)tg_lesser(step + span, end));
        tg_call_leader(&l.b, part, l.run, l.tensors, l.workspaces);
    }
    return l.b.routine;
}
