/* The fragments of docs/aot.md that run a plain object. */
#include "harness.h"
#include "net.h"

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <tgraph/threads.h>

static const float pixels[] = {1, 10};
static float scores[2];

static void check_scores(int code)
{
    ck_assert_int_eq(code, 0);
    ck_assert_float_eq(scores[0], 31);
    ck_assert_float_eq(scores[1], 42);
}

START_TEST(an_object_runs_on_the_calling_thread)
{
#include "aot.ahead-of-time.inc"
    check_scores(code);
}
END_TEST

START_TEST(an_object_runs_on_the_pool)
{
    net_args args = {.batch = 1, .image = pixels, .logits = scores};
#include "aot.threads.inc"
    check_scores(code);
    free(workspace);
    tg_threads_free(threads);
}
END_TEST

#include "aot.threads.2.functions.inc"

static void note_task(void *ran, int index)
{
    ((int *)ran)[index]++;
}

START_TEST(openmp_runs_each_task_once)
{
#include "aot.threads.2.inc"
    int ran[3] = {0};
    threads.parallel_for(threads.pool, 3, note_task, ran);
    ck_assert(ran[0] == 1 && ran[1] == 1 && ran[2] == 1);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, an_object_runs_on_the_calling_thread);
    tcase_add_test(tests, an_object_runs_on_the_pool);
    tcase_add_test(tests, openmp_runs_each_task_once);
}
