/* The compiled dispatch routine, with workers and a kernel written in C. */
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
    void (*dispatch)(intptr_t *worker, kernel *, phase *, int64_t task_count, int64_t number);
    int worker_count;
    int64_t finished, counters[MOST_WORKERS][PHASES];
    phase phases[PHASES];
    int32_t faults[MOST_WORKERS];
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
    *fault |= p->previous && !is_complete(p->previous);
    p->calls[task]++;
}

static void work(void *data, int index)
{
    run *r = data;
    intptr_t worker[TG_FIELD_COUNT] = {
        [TG_FIELD_FINISHED] = (intptr_t)&r->finished,
        [TG_FIELD_WORKER_COUNT] = r->worker_count,
        [TG_FIELD_INDEX] = index,
        [TG_FIELD_COUNTERS] = (intptr_t)r->counters,
    };
    for (int i = 0; i < PHASES; i++)
        r->dispatch(worker, count_call, &r->phases[i], r->phases[i].task_count, i);
    r->faults[index] = (int32_t)worker[TG_FIELD_FAULT];
}

START_TEST(each_task_runs_once_and_after_the_phase_before)
{
    tg_ir ir = {0};
    tg_routine *routine = tg_build_dispatch(&ir, PHASES * sizeof(int64_t));
    routine->exported = true;
    tg_unit unit = {0};
    TG_PUSH(&ir.arena, unit.routines, routine);
    tg_jit *jit = tg_jit_compile(tg_host_target(), &unit, 1);
    tg_threads *threads = tg_pool_new(_i); /* more workers than threads take turns */

    for (int round = 0; round < 50; round++) {
        run r = {tg_jit_find(jit, TG_DISPATCH), (int)random_int(1, MOST_WORKERS)};
        for (int i = 0; i < PHASES; i++)
            r.phases[i] = (phase){random_int(0, MOST_TASKS), {0}, i ? &r.phases[i - 1] : NULL};
        threads->parallel_for(threads->pool, r.worker_count, work, &r);

        int failures = 0;
        for (int i = 0; i < PHASES; i++)
            failures += !is_complete(&r.phases[i]);
        for (int i = 0; i < r.worker_count; i++)
            failures += r.faults[i];
        ck_assert_int_eq(failures, 0);
    }
    tg_pool_free(threads);
    tg_jit_free(jit);
    tg_ir_free(&ir);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_task_runs_once_and_after_the_phase_before, 1, 4);
}
