/* The entry starts the workers, and their leader runs one stage after another. The workspace of a
 * stage holds the plan's tensors, then a row for each worker. A fault is looked for only between
 * stages and at the plan's commit; until then, steps go on with data that means nothing. */
#include "passes/driver/driver.h"

#include "passes/driver/conditions.h"
#include "passes/driver/context.h"

static void add_weights(tg_driver_context *c)
{
    tg_arena *arena = &c->ir->arena;
    TG_EACH (blob, c->driver.plan.constants) {
        const char *name = tg_format(arena, "weights_%d", c->driver.unit.globals.count);
        TG_PUSH(arena, c->driver.unit.globals, (tg_global){name, (*blob)->bytes, (*blob)->size});
    }
}

static void fail_if(tg_leader *l, tg_instr *condition, int code)
{
    tg_begin_if(&l->b, condition);
    tg_store_word(&l->b, l->run, TG_RUN_FAULT, tg_do_int(&l->b, code));
    tg_do_return(&l->b, NULL);
    tg_end(&l->b);
}

static void check_conditions(tg_leader *l, int stage)
{
    tg_builder *b = &l->b;
    tg_conditions conditions = tg_conditions_of(b->ir, l->c->module);
    for (int i = 0; i < conditions.count; i++) {
        const tg_condition *condition = &conditions.at[i];
        if (condition->stage == stage)
            fail_if(
                l,
                tg_do_binary(b, TG_OP_LT, tg_do_expr(b, condition->at_least_zero), tg_do_int(b, 0)),
                TG_FIRST_CONDITION + i);
    }
}

static tg_instr *find_workspace(tg_leader *l, int stage)
{
    tg_builder *b = &l->b;
    if (!stage)
        return tg_load_word(b, TG_POINTER, l->run, TG_RUN_WORKSPACE);
    if (!l->c->options.in_process) {
        tg_instr *bytes =
            tg_do_binary(b, TG_OP_MUL, tg_load_word(b, TG_I64, l->run, TG_RUN_ROW_BYTES),
                         tg_load_word(b, TG_I64, l->run, TG_RUN_WORKER_COUNT));
        return tg_do_offset(b, tg_load_word(b, TG_POINTER, l->run, TG_RUN_ROWS), bytes, 1);
    }
    tg_instr *supplier = tg_load_word(b, TG_POINTER, l->run, TG_RUN_SUPPLIER);
    tg_instr *arguments[] = {supplier, tg_do_int(b, stage)};
    tg_instr *workspace =
        tg_do_call(b, TG_SCALAR_OF(TG_POINTER), tg_load_word(b, TG_POINTER, supplier, 0), arguments,
                   TG_COUNT_OF(arguments));
    fail_if(l, tg_do_binary(b, TG_OP_EQ, workspace, tg_do_bits(b, workspace->type, 0)),
            TG_FAULT_MEMORY);
    return workspace;
}

static void return_on_fault(tg_builder *b, tg_instr *run)
{
    tg_begin_if(b, tg_do_cast(b, tg_load_fault(b, run), TG_BOOL));
    tg_do_return(b, NULL);
    tg_end(b);
}

static const tg_routine *build_stage(tg_driver_context *c, int stage)
{
    const tg_plan *plan = &c->driver.plan;
    tg_dim work_before = c->shared_work;
    c->scratch_bytes = 0;
    int first = stage ? plan->stages.at[stage - 1].end_step : 0;
    int end = plan->stages.at[stage].end_step;
    bool commits = stage == plan->stages.count - 1 && plan->commit_step != TG_NO_COMMIT;
    const tg_routine *steps =
        tg_build_steps(c, &plan->steps, first, commits ? plan->commit_step : end);
    const tg_routine *committed =
        commits ? tg_build_steps(c, &plan->steps, plan->commit_step, end) : NULL;
    /* The entry chooses threads before it knows any computed length. */
    if (tg_lengths_needed(c->ir, c->module->body, c->shared_work))
        c->shared_work = tg_expr_add(c->ir, work_before, TG_LEAST_SHARED_RUN + 1);

    tg_stage_size *size = &c->driver.stage_sizes[stage];
    size->shared_bytes = plan->stages.at[stage].workspace_bytes;
    size->bytes_per_thread = tg_expr_add(c->ir, c->scratch_bytes, TG_ALIGNMENT);

    tg_leader l = tg_begin_leader(c, "stage");
    tg_builder *b = &l.b;
    if (stage) {
        return_on_fault(b, l.run);
        check_conditions(&l, stage);
    }
    tg_instr *workspace = find_workspace(&l, stage);
    tg_store_word(b, l.workspaces, stage, workspace);
    tg_store_word(b, l.run, TG_RUN_ROWS,
                  tg_do_offset(b, workspace, tg_do_expr(b, size->shared_bytes), 1));
    tg_store_word(b, l.run, TG_RUN_ROW_BYTES, tg_do_expr(b, size->bytes_per_thread));
    tg_call_leader(b, steps, l.run, l.tensors, l.workspaces);
    if (committed) {
        return_on_fault(b, l.run);
        tg_call_leader(b, committed, l.run, l.tensors, l.workspaces);
    }
    return b->routine;
}

static tg_instr *is_set(tg_builder *b, tg_instr *pointer)
{
    return tg_do_binary(b, TG_OP_NE, pointer, tg_do_bits(b, pointer->type, 0));
}

/* After a fault, undoes the stages that began, which are those that have a workspace. */
static void roll_back(tg_leader *l)
{
    tg_driver_context *c = l->c;
    tg_builder *b = &l->b;
    tg_dim work = c->shared_work; /* a failure is no reason to wake threads */
    for (int stage = c->driver.plan.stages.count - 1; stage >= 0; stage--) {
        const tg_steps *undo = &c->driver.plan.stages.at[stage].undo;
        if (!undo->count)
            continue;
        tg_instr *began =
            is_set(b, tg_load_word(b, TG_POINTER, tg_do_pin(b, l->workspaces), stage));
        tg_instr *failed = tg_do_cast(b, tg_load_fault(b, l->run), TG_BOOL);
        tg_begin_if(b, tg_do_binary(b, TG_OP_AND, began, failed));
        tg_call_leader(b, tg_build_steps(c, undo, 0, undo->count), l->run, l->tensors,
                       l->workspaces);
        tg_end(b);
    }
    c->shared_work = work;
}

static void build_lead(tg_driver_context *c)
{
    tg_leader l = {c, tg_begin_routine(c->ir, TG_LEAD, TG_NO_VALUE)};
    tg_builder *b = &l.b;
    int stage_count = c->driver.plan.stages.count;
    l.run = tg_do_argument(b, TG_POINTER);
    l.tensors = tg_load_word(b, TG_POINTER, l.run, TG_RUN_TENSORS);
    l.workspaces = tg_do_local(b, (int64_t)stage_count * TG_WORD_BYTES);
    for (int stage = 0; stage < stage_count; stage++) {
        tg_store_word(b, l.workspaces, stage, tg_do_bits(b, TG_SCALAR_OF(TG_POINTER), 0));
        tg_call_leader(b, build_stage(c, stage), l.run, l.tensors, l.workspaces);
    }
    roll_back(&l);
    TG_PUSH(&c->ir->arena, c->driver.unit.routines, b->routine);
}

static bool uses_threads(const tg_driver_context *c)
{
    return !tg_expr_at_most(c->ir, c->shared_work, TG_LEAST_SHARED_RUN);
}

/* Leaves out a length that has no bound, which only a dump allows. */
static tg_dim plus_most(tg_ir *ir, tg_dim total, tg_dim bytes)
{
    int64_t most = tg_expr_range(ir, bytes).max;
    return tg_is_number(most) ? tg_expr_add(ir, total, most) : total;
}

static void size_workspace(tg_driver_context *c)
{
    tg_driver *driver = &c->driver;
    for (int stage = 0; stage < driver->plan.stages.count && !uses_threads(c); stage++) {
        tg_stage_size *size = &driver->stage_sizes[stage];
        *size = (tg_stage_size){tg_expr_add(c->ir, size->shared_bytes, size->bytes_per_thread)};
    }
    driver->shared_bytes = driver->stage_sizes[0].shared_bytes;
    driver->bytes_per_thread = driver->stage_sizes[0].bytes_per_thread;
    for (int stage = 1; stage < driver->plan.stages.count && !c->options.in_process; stage++) {
        const tg_stage_size *size = &driver->stage_sizes[stage];
        driver->shared_bytes = plus_most(c->ir, driver->shared_bytes, size->shared_bytes);
        driver->bytes_per_thread =
            plus_most(c->ir, driver->bytes_per_thread, size->bytes_per_thread);
    }
}

static tg_instr *load_hook_field(tg_builder *b, tg_dtype dtype, tg_instr *threads, size_t offset)
{
    return tg_load_word(b, dtype, threads, (int64_t)offset / TG_WORD_BYTES);
}

/* Returns from the entry if the hook has threads and the run is large enough for them. */
static void try_threads(tg_driver_context *c, tg_builder *b, tg_instr *run, tg_instr *threads)
{
    tg_instr *work = tg_do_expr(b, c->shared_work);
    tg_begin_if(b, is_set(b, threads));
    tg_instr *tasks = load_hook_field(b, TG_I32, threads, offsetof(tg_threads, count));
    tg_instr *worker_count = tg_do_cast(b, tasks, TG_I64);
    tg_instr *has_threads = tg_do_binary(b, TG_OP_LT, tg_do_int(b, 1), worker_count);
    tg_instr *is_large = tg_do_binary(b, TG_OP_LT, tg_do_int(b, TG_LEAST_SHARED_RUN), work);
    tg_begin_if(b, tg_do_binary(b, TG_OP_AND, has_threads, is_large));

    tg_store_word(b, run, TG_RUN_WORKER_COUNT, worker_count);
    tg_store_word(b, run, TG_RUN_GATE, tg_do_int(b, 0));
    tg_store_word(b, run, TG_RUN_ARRIVALS, tg_do_int(b, 0));
    tg_instr *hook = load_hook_field(b, TG_POINTER, threads, offsetof(tg_threads, parallel_for));
    tg_instr *pool = load_hook_field(b, TG_POINTER, threads, offsetof(tg_threads, pool));
    tg_instr *arguments[] = {pool, tasks, tg_do_address(b, TG_JOIN), run};
    tg_do_call(b, TG_NO_VALUE, hook, arguments, TG_COUNT_OF(arguments));
    tg_do_return(b, tg_load_fault(b, run));
    tg_end(b);
    tg_end(b);
}

/* The caller's symbols, with room after them for the lengths that the run computes. */
static tg_instr *all_symbols(const tg_module *module, tg_builder *b, tg_instr *given)
{
    int given_count = tg_given_symbol_count(module);
    if (given_count == module->symbols.count)
        return given;
    tg_instr *all = tg_do_local(b, (int64_t)module->symbols.count * TG_WORD_BYTES);
    for (int i = 0; i < module->symbols.count; i++)
        tg_store_word(b, all, i,
                      i < given_count ? tg_load_word(b, TG_I64, given, i) : tg_do_int(b, 0));
    return tg_do_pin(b, all);
}

static void build_entry(tg_driver_context *c)
{
    tg_builder builder = tg_begin_routine(c->ir, TG_DRIVER_ENTRY, TG_SCALAR_OF(TG_I32));
    tg_builder *b = &builder;
    b->routine->exported = c->options.exported;
    tg_instr *given = tg_do_argument(b, TG_POINTER), *tensors = tg_do_argument(b, TG_POINTER);
    tg_instr *workspace = tg_do_argument(b, TG_POINTER), *threads = tg_do_argument(b, TG_POINTER);
    tg_instr *observer = tg_do_argument(b, TG_POINTER), *supplier = tg_do_argument(b, TG_POINTER);
    tg_instr *symbols = all_symbols(c->module, b, given);
    tg_bind_symbols(b, c->module, symbols);

    tg_instr *run = tg_do_local(b, TG_RUN_FIELD_COUNT * TG_WORD_BYTES);
    tg_store_word(b, run, TG_RUN_SYMBOLS, symbols);
    tg_store_word(b, run, TG_RUN_TENSORS, tensors);
    tg_store_word(b, run, TG_RUN_WORKSPACE, workspace);
    tg_store_word(b, run, TG_RUN_OBSERVER, observer);
    tg_store_word(b, run, TG_RUN_SUPPLIER, supplier);
    tg_store_word(b, run, TG_RUN_WORKER_COUNT, tg_do_int(b, 1));
    tg_store_word(b, run, TG_RUN_FAULT, tg_do_int(b, TG_FAULT_NONE));
    if (uses_threads(c))
        try_threads(c, b, run, threads);

    tg_do_call(b, TG_NO_VALUE, tg_do_address(b, TG_LEAD), &run, 1);
    tg_do_return(b, tg_load_fault(b, run));
    TG_PUSH(&c->ir->arena, c->driver.unit.routines, b->routine);
}

tg_driver tg_build_driver(tg_ir *ir, const tg_target *target, const tg_module *fused,
                          tg_driver_options options)
{
    tg_driver_context c = {ir, target, fused, options,
                           .driver = {tg_plan_memory(ir, fused->body, fused->states)}};
    c.driver.schedules = TG_NEW(&ir->arena, const tg_schedule *, c.driver.plan.steps.count);
    c.driver.stage_sizes = TG_NEW(&ir->arena, tg_stage_size, c.driver.plan.stages.count);
    c.driver.faults = options.faults ? *options.faults : tg_faults_of(ir, fused);
    if (!options.weights)
        add_weights(&c);
    build_lead(&c);
    size_workspace(&c);
    if (c.dispatches)
        tg_add_worker_routines(ir, &c.driver.unit);
    build_entry(&c);
    return c.driver;
}
