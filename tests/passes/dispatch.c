/* The compiled dispatch routine, with a leader and a kernel written in C. */
#include "codegen/codegen.h"
#include "harness.h"
#include "passes/driver/worker.h"
#include "tgraph/threads.h"

enum { PHASES = 200, MOST_TASKS = 12, MOST_WORKERS = 5 };

typedef struct phase {
    int64_t task_count;
    int calls[MOST_TASKS]; /* by task */
    const struct phase *previous;
} phase;

typedef void kernel(phase *, const int64_t *symbols, int32_t *fault, void *scratch, int64_t task);

typedef struct {
    intptr_t record[TG_RUN_FIELD_COUNT]; /* first, so that it stands for the whole */
    void (*dispatch)(void *run, kernel *, phase *, int64_t task_count, bool is_large);
    int64_t rows[MOST_WORKERS];
    phase phases[PHASES];
} run;

static bool is_complete(const phase *p)
{
    for (int task = 0; task < MOST_TASKS; task++)
        if (p->calls[task] != (task < p->task_count))
            return false;
    return true;
}

static void count_call(phase *p, const int64_t *symbols, int32_t *fault, void *scratch,
                       int64_t task)
{
    (void)symbols;
    (void)scratch;
    if (p->previous && !is_complete(p->previous))
        *fault = 1;
    p->calls[task]++;
}

static void lead(run *r)
{
    for (int i = 0; i < PHASES; i++)
        r->dispatch(r, count_call, &r->phases[i], r->phases[i].task_count, i % 5);
}

START_TEST(each_task_runs_once_and_after_the_phase_before)
{
    tg_ir ir = {};
    tg_unit unit = {};
    tg_add_worker_routines(&ir, &unit);
    TG_EACH (routine, unit.routines)
        ((tg_routine *)*routine)->exported = true;
    TG_PUSH(&ir.arena, unit.globals, (tg_global){TG_LEAD, (const void *)lead});
    tg_jit *jit = tg_jit_load(tg_emit_parts(&ir.arena, tg_host_target(), &unit, 1), unit.globals);
    tg_threads *threads = tg_threads_new(_i); /* more workers than threads take turns */

    for (int round = 0; round < 50; round++) {
        int worker_count = (int)random_int(1, MOST_WORKERS);
        run r = {{[TG_RUN_WORKER_COUNT] = worker_count,
                  [TG_RUN_ROWS] = (intptr_t)r.rows,
                  [TG_RUN_ROW_BYTES] = sizeof *r.rows},
                 tg_jit_find(jit, TG_DISPATCH)};
        for (int i = 0; i < PHASES; i++)
            r.phases[i] = (phase){random_int(0, MOST_TASKS), {0}, i ? &r.phases[i - 1] : NULL};
        threads->parallel_for(threads->pool, worker_count, tg_jit_find(jit, TG_JOIN), &r);

        intptr_t failures = r.record[TG_RUN_FAULT];
        for (int i = 0; i < PHASES; i++)
            failures += !is_complete(&r.phases[i]);
        ck_assert_int_eq(failures, 0);
    }
    tg_threads_free(threads);
    tg_jit_free(jit);
    tg_ir_free(&ir);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_task_runs_once_and_after_the_phase_before, 1, 4);
}
