/* The entry starts the workers, and each worker walks the steps. The workspace holds the plan's
 * tensors, then a row of claim counters for each worker, then each worker's scratch. */
#include "passes/driver/driver.h"

#include "passes/driver/worker.h"
#include "support/numbers.h"

enum {
    /* In cycles. A smaller step loses more to moving its data between cores than it gains. */
    LEAST_SHARED_STEP = 4000,
    /* In cycles, over the shared steps: a run pays about this much to wake a sleeping thread. */
    LEAST_SHARED_RUN = 20000,
    /* LLVM's time grows faster than a routine's length, so long walks become trees of calls. */
    MOST_CALLS = 32,
};

#define WORK "work"

/* One step whose tasks the workers share, or a run of small steps that is a single task. */
typedef struct {
    int first_step, end_step;
    bool shared;
} phase;

typedef struct {
    tg_ir *ir;
    const tg_module *module;
    tg_driver_options options;
    tg_driver driver;
    TG_VEC(phase) phases; /* none if every step is small */
    tg_dim shared_work, scratch_bytes;
    int64_t counter_row_bytes;
    int most_tensors; /* of any step */
    int part_count;
} context;

/* A routine that runs on one worker. */
typedef struct {
    context *c;
    tg_builder b;
    tg_instr *worker;
    tg_instr *table; /* the pointers that the next kernel takes */
} walker;

static void add_routine(context *c, const tg_routine *routine)
{
    TG_PUSH(&c->ir->arena, c->driver.unit.routines, routine);
}

static void schedule_steps(context *c, const tg_target *target)
{
    tg_arena *arena = &c->ir->arena;
    tg_driver *driver = &c->driver;
    tg_map known = {0};
    driver->schedules = TG_NEW(arena, const tg_schedule *, driver->plan.steps.count);
    TG_EACH (step, driver->plan.steps) {
        tg_schedule *schedule = tg_map_get(&known, step->kernel);
        if (!schedule) {
            const char *name = tg_format(arena, "kernel_%d", driver->kernel_count++);
            schedule = TG_NEW(arena, tg_schedule, 1);
            *schedule = tg_schedule_kernel(c->ir, target, c->module, step->kernel, name);
            tg_map_put(arena, &known, step->kernel, schedule);
            add_routine(c, schedule->routine);
            c->scratch_bytes = tg_expr_max(c->ir, c->scratch_bytes, schedule->scratch_bytes);
        }
        driver->schedules[step - driver->plan.steps.at] = schedule;
        c->most_tensors = (int)tg_greater(c->most_tensors, step->tensors.count);
    }
}

static void divide_into_phases(context *c)
{
    tg_ir *ir = c->ir;
    for (int step = 0; step < c->driver.plan.steps.count; step++) {
        const tg_schedule *schedule = c->driver.schedules[step];
        bool shared = !tg_expr_at_most(ir, schedule->task_count, 1) &&
                      !tg_expr_at_most(ir, schedule->work, LEAST_SHARED_STEP);
        if (shared)
            c->shared_work = tg_expr_add(ir, c->shared_work, schedule->work);
        if (shared || !step || c->phases.at[c->phases.count - 1].shared)
            TG_PUSH(&ir->arena, c->phases, (phase){step, step, shared});
        c->phases.at[c->phases.count - 1].end_step++;
    }
    if (tg_expr_at_most(ir, c->shared_work, LEAST_SHARED_RUN))
        c->phases.count = 0;
}

static void size_workspace(context *c)
{
    tg_driver *driver = &c->driver;
    c->counter_row_bytes = tg_round_up(c->phases.count * TG_WORD_BYTES, TG_ALIGNMENT);
    driver->shared_bytes = driver->plan.workspace_bytes;
    if (c->phases.count)
        driver->bytes_per_thread = tg_expr_add(c->ir, c->scratch_bytes, c->counter_row_bytes);
    else
        driver->shared_bytes = tg_expr_add(c->ir, driver->shared_bytes, c->scratch_bytes);
}

static void add_weights(context *c)
{
    tg_arena *arena = &c->ir->arena;
    TG_EACH (blob, c->driver.plan.constants) {
        const char *name = tg_format(arena, "weights_%d", c->driver.unit.globals.count);
        TG_PUSH(arena, c->driver.unit.globals, (tg_global){name, (*blob)->bytes, (*blob)->size});
    }
}

static tg_instr *address_of(walker *w, tg_place place)
{
    tg_builder *b = &w->b;
    if (place.kind == TG_PLACE_CONSTANT)
        return tg_do_address(b, w->c->driver.unit.globals.at[place.at].name);
    if (place.kind == TG_PLACE_ARGUMENT)
        return tg_load_word(b, TG_POINTER, tg_load_word(b, TG_POINTER, w->worker, TG_FIELD_TENSORS),
                            place.at);
    return tg_do_offset(b, tg_load_word(b, TG_POINTER, w->worker, TG_FIELD_WORKSPACE),
                        tg_do_expr(b, place.at), 1);
}

static tg_instr *fill_table(walker *w, int step)
{
    if (!w->table)
        w->table = tg_do_local(&w->b, w->c->most_tensors * TG_WORD_BYTES);
    const tg_step *planned = &w->c->driver.plan.steps.at[step];
    for (int i = 0; i < planned->tensors.count; i++)
        tg_store_word(&w->b, w->table, i, address_of(w, planned->tensors.at[i]));
    return w->table;
}

static void tell_observer(walker *w, int step)
{
    if (!w->c->options.observed)
        return;
    tg_builder *b = &w->b;
    tg_instr *observer = tg_load_word(b, TG_POINTER, w->worker, TG_FIELD_OBSERVER);
    tg_instr *arguments[] = {observer, tg_do_int(b, step)};
    tg_do_call(b, TG_NO_VALUE, tg_load_word(b, TG_POINTER, observer, 0), arguments, 2);
}

/* Writes the code for one step or one phase. */
typedef void visitor(walker *w, int item);

static void walk(walker *w, visitor *visit, int first, int end);

/* The walk as a routine of its own. It has the signature of a kernel, with the worker in place of
 * the tensors, so that it can be the task of a phase. */
static tg_instr *walk_in_routine(walker *caller, visitor *visit, int first, int end)
{
    context *c = caller->c;
    const char *name = tg_format(&c->ir->arena, "steps_%d", c->part_count++);
    walker w = {c, tg_begin_routine(c->ir, name, TG_NO_VALUE)};
    w.worker = tg_do_argument(&w.b, TG_POINTER);
    tg_instr *symbols = tg_do_argument(&w.b, TG_POINTER);
    tg_do_argument(&w.b, TG_POINTER);
    tg_do_argument(&w.b, TG_POINTER);
    tg_do_argument(&w.b, TG_I64);
    tg_bind_symbols(&w.b, c->module, symbols);
    walk(&w, visit, first, end);
    add_routine(c, w.b.routine);
    return tg_do_address(&caller->b, name);
}

static void walk(walker *w, visitor *visit, int first, int end)
{
    int span = 1;
    while (tg_ceil_div(end - first, span) > MOST_CALLS)
        span *= MOST_CALLS;
    for (int item = first; item < end; item += span) {
        if (span == 1) {
            visit(w, item);
        } else {
            tg_instr *part = walk_in_routine(w, visit, item, (int)tg_lesser(item + span, end));
            tg_do_all_tasks(&w->b, w->worker, part, w->worker, tg_do_int(&w->b, 1));
        }
    }
}

static void visit_step_alone(walker *w, int step)
{
    const tg_schedule *schedule = w->c->driver.schedules[step];
    tg_instr *table = fill_table(w, step);
    tg_instr *task_count = tg_do_expr(&w->b, schedule->task_count);
    tg_do_all_tasks(&w->b, w->worker, tg_do_address(&w->b, schedule->routine->name), table,
                    task_count);
    tell_observer(w, step);
}

static void dispatch(walker *w, int number, tg_instr *kernel, tg_instr *tensors, tg_dim task_count)
{
    tg_builder *b = &w->b;
    tg_instr *tasks = tg_do_expr(b, task_count);
    tg_instr *arguments[] = {w->worker, kernel, tensors, tasks, tg_do_int(b, number)};
    tg_do_call(b, TG_NO_VALUE, tg_do_address(b, TG_DISPATCH), arguments, TG_COUNT_OF(arguments));
}

static void visit_phase(walker *w, int number)
{
    phase p = w->c->phases.at[number];
    if (!p.shared) {
        tg_instr *steps = walk_in_routine(w, visit_step_alone, p.first_step, p.end_step);
        dispatch(w, number, steps, w->worker, 1);
        return;
    }
    const tg_schedule *schedule = w->c->driver.schedules[p.first_step];
    tg_instr *table = fill_table(w, p.first_step);
    dispatch(w, number, tg_do_address(&w->b, schedule->routine->name), table, schedule->task_count);
    tell_observer(w, p.first_step);
}

static tg_instr *find_counters(const context *c, tg_builder *b, tg_instr *workspace)
{
    return tg_do_offset(b, workspace, tg_do_expr(b, c->driver.plan.workspace_bytes), 1);
}

static tg_instr *make_worker(const context *c, tg_builder *b, tg_instr *run, tg_instr *index)
{
    tg_instr *worker = tg_do_local(b, TG_FIELD_COUNT * TG_WORD_BYTES);
    for (int field = 0; field < TG_FIELD_COUNT; field++) {
        bool copied = field < TG_SHARED_FIELD_COUNT;
        tg_store_word(b, worker, field,
                      copied ? tg_load_word(b, TG_I64, run, field) : tg_do_int(b, 0));
    }

    tg_instr *counters = find_counters(c, b, tg_load_word(b, TG_POINTER, run, TG_FIELD_WORKSPACE));
    tg_instr *worker_count = tg_load_word(b, TG_I64, run, TG_FIELD_WORKER_COUNT);
    tg_instr *scratches = tg_do_offset(b, counters, worker_count, c->counter_row_bytes);
    tg_instr *own = tg_do_binary(b, TG_OP_MUL, index, tg_do_expr(b, c->scratch_bytes));
    tg_store_word(b, worker, TG_FIELD_INDEX, index);
    tg_store_word(b, worker, TG_FIELD_COUNTERS, counters);
    tg_store_word(b, worker, TG_FIELD_SCRATCH, tg_do_offset(b, scratches, own, 1));
    return tg_do_pin(b, worker);
}

static tg_instr *load_fault(tg_builder *b, tg_instr *record)
{
    return tg_load_word(b, TG_I32, tg_do_pin(b, record), TG_FIELD_FAULT);
}

/* void work(void *run, int index): the task that the parallel-for hook calls. */
static void build_work(context *c)
{
    walker w = {c, tg_begin_routine(c->ir, WORK, TG_NO_VALUE)};
    tg_builder *b = &w.b;
    tg_instr *run = tg_do_argument(b, TG_POINTER);
    tg_instr *index = tg_do_cast(b, tg_do_argument(b, TG_I32), TG_I64);
    tg_bind_symbols(b, c->module, tg_load_word(b, TG_POINTER, run, TG_FIELD_SYMBOLS));
    w.worker = make_worker(c, b, run, index);

    if (c->phases.count)
        walk(&w, visit_phase, 0, c->phases.count);
    else
        walk(&w, visit_step_alone, 0, c->driver.plan.steps.count);

    tg_instr *fault = load_fault(b, w.worker);
    tg_begin_if(b, tg_do_cast(b, fault, TG_BOOL));
    tg_store_word(b, run, TG_FIELD_FAULT, fault);
    tg_end(b);
    add_routine(c, b->routine);
}

static tg_instr *load_hook_field(tg_builder *b, tg_dtype dtype, tg_instr *threads, size_t offset)
{
    return tg_load_word(b, dtype, threads, (int64_t)offset / TG_WORD_BYTES);
}

/* Returns from the entry if the hook has threads and the run is large enough for them. */
static void try_threads(context *c, tg_builder *b, tg_instr *run, tg_instr *workspace,
                        tg_instr *threads)
{
    tg_instr *finished = tg_do_local(b, TG_ALIGNMENT);
    tg_instr *work = tg_do_expr(b, c->shared_work);
    tg_instr *null = tg_do_bits(b, TG_SCALAR_OF(TG_POINTER), 0);
    tg_begin_if(b, tg_do_binary(b, TG_OP_NE, threads, null));
    tg_instr *tasks = load_hook_field(b, TG_I32, threads, offsetof(tg_threads, count));
    tg_instr *worker_count = tg_do_cast(b, tasks, TG_I64);
    tg_instr *has_threads = tg_do_binary(b, TG_OP_LT, tg_do_int(b, 1), worker_count);
    tg_instr *is_large = tg_do_binary(b, TG_OP_LT, tg_do_int(b, LEAST_SHARED_RUN), work);
    tg_begin_if(b, tg_do_binary(b, TG_OP_AND, has_threads, is_large));

    tg_store_word(b, finished, 0, tg_do_int(b, 0));
    tg_store_word(b, run, TG_FIELD_FINISHED, finished);
    tg_store_word(b, run, TG_FIELD_WORKER_COUNT, worker_count);
    tg_instr *row_words = tg_do_int(b, c->counter_row_bytes / TG_WORD_BYTES);
    tg_instr *words = tg_do_binary(b, TG_OP_MUL, worker_count, row_words);
    tg_instr *word = tg_begin_loop(b, tg_do_int(b, 0), words, 1);
    tg_do_store(b, tg_do_offset(b, find_counters(c, b, workspace), word, TG_WORD_BYTES),
                tg_do_int(b, 0), NULL);
    tg_end(b);

    tg_instr *hook = load_hook_field(b, TG_POINTER, threads, offsetof(tg_threads, parallel_for));
    tg_instr *pool = load_hook_field(b, TG_POINTER, threads, offsetof(tg_threads, pool));
    tg_instr *arguments[] = {pool, tasks, tg_do_address(b, WORK), run};
    tg_do_call(b, TG_NO_VALUE, hook, arguments, TG_COUNT_OF(arguments));
    tg_do_return(b, load_fault(b, run));
    tg_end(b);
    tg_end(b);
}

static void build_entry(context *c)
{
    tg_builder builder = tg_begin_routine(c->ir, TG_DRIVER_ENTRY, TG_SCALAR_OF(TG_I32));
    tg_builder *b = &builder;
    b->routine->exported = c->options.exported;
    tg_instr *symbols = tg_do_argument(b, TG_POINTER), *tensors = tg_do_argument(b, TG_POINTER);
    tg_instr *workspace = tg_do_argument(b, TG_POINTER), *threads = tg_do_argument(b, TG_POINTER);
    tg_instr *observer = tg_do_argument(b, TG_POINTER);
    tg_bind_symbols(b, c->module, symbols);

    tg_instr *run = tg_do_local(b, (TG_FIELD_FAULT + 1) * TG_WORD_BYTES);
    tg_store_word(b, run, TG_FIELD_SYMBOLS, symbols);
    tg_store_word(b, run, TG_FIELD_TENSORS, tensors);
    tg_store_word(b, run, TG_FIELD_WORKSPACE, workspace);
    tg_store_word(b, run, TG_FIELD_OBSERVER, observer);
    tg_store_word(b, run, TG_FIELD_WORKER_COUNT, tg_do_int(b, 1));
    tg_store_word(b, run, TG_FIELD_FAULT, tg_do_int(b, TG_FAULT_NONE));
    if (c->phases.count)
        try_threads(c, b, run, workspace, threads);

    tg_instr *arguments[] = {run, tg_do_bits(b, TG_SCALAR_OF(TG_I32), 0)};
    tg_do_call(b, TG_NO_VALUE, tg_do_address(b, WORK), arguments, TG_COUNT_OF(arguments));
    tg_do_return(b, load_fault(b, run));
    add_routine(c, b->routine);
}

tg_driver tg_build_driver(tg_ir *ir, const tg_target *target, const tg_module *fused,
                          tg_driver_options options)
{
    context c = {ir, fused, options, {tg_plan_memory(ir, fused->body)}};
    schedule_steps(&c, target);
    divide_into_phases(&c);
    size_workspace(&c);
    add_weights(&c);

    if (c.phases.count)
        add_routine(&c, tg_build_dispatch(ir, c.counter_row_bytes));
    build_work(&c);
    build_entry(&c);
    return c.driver;
}
