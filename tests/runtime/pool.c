#include "folder.h"
#include "tgraph/threads.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MOST_TASKS = 23 };

static void count_call(void *data, int index)
{
    ((int *)data)[index]++;
}

static bool runs_each_task_once(const tg_threads *threads, int tasks)
{
    int calls[MOST_TASKS + 1] = {};
    threads->parallel_for(threads->pool, tasks, count_call, calls);
    for (int i = 0; i <= MOST_TASKS; i++)
        if (calls[i] != (i < tasks))
            return false;
    return true;
}

static void *call_many_times(void *threads)
{
    for (int round = 0; round < 2000; round++)
        if (!runs_each_task_once(threads, round % (MOST_TASKS + 1)))
            return NULL;
    return threads;
}

/* Returns only once every task has begun, which takes a thread for each. */
static void meet(void *absent, int index)
{
    (void)index;
    atomic_fetch_sub((atomic_int *)absent, 1);
    while (atomic_load((atomic_int *)absent))
        sched_yield();
}

static int absent_after_meeting(const tg_threads *threads)
{
    atomic_int absent = threads->count;
    threads->parallel_for(threads->pool, threads->count, meet, &absent);
    return absent;
}

START_TEST(every_task_runs_once)
{
    tg_threads *threads = tg_threads_new(_i);
    ck_assert_int_eq(threads->count, _i ? _i : tg_core_count());
    ck_assert_ptr_nonnull(call_many_times(threads));
    tg_threads_free(threads);
}
END_TEST

START_TEST(callers_may_share_a_pool)
{
    tg_threads *threads = tg_threads_new(3);
    pthread_t callers[4];
    for (int i = 0; i < 4; i++)
        ck_assert_int_eq(pthread_create(&callers[i], NULL, call_many_times, threads), 0);
    for (int i = 0; i < 4; i++) {
        void *succeeded;
        pthread_join(callers[i], &succeeded);
        ck_assert_ptr_nonnull(succeeded);
    }
    tg_threads_free(threads);
}
END_TEST

static void call_pool_again(void *threads, int index)
{
    ck_assert(runs_each_task_once(threads, 5 + index));
}

START_TEST(a_task_may_call_its_own_pool)
{
    tg_threads *threads = tg_threads_new(2);
    threads->parallel_for(threads->pool, 4, call_pool_again, threads);
    tg_threads_free(threads);
}
END_TEST

START_TEST(sleeping_threads_wake)
{
    tg_threads *threads = tg_threads_new(4);
    for (int round = 0; round < 3; round++) {
        ck_assert_int_eq(absent_after_meeting(threads), 0);
        usleep(20000);
    }
    tg_threads_free(threads);
}
END_TEST

/* What the second of two tasks learns about its thread. */
typedef struct {
    atomic_int absent;
    pid_t id;
    clockid_t clock;
    cpu_set_t allowed;
} worker;

static void introduce(void *data, int index)
{
    worker *w = data;
    if (index) {
        w->id = gettid();
        pthread_getcpuclockid(pthread_self(), &w->clock);
        sched_getaffinity(0, sizeof w->allowed, &w->allowed);
    }
    meet(&w->absent, index);
}

START_TEST(an_idle_thread_sleeps)
{
    tg_threads *threads = tg_threads_new(2);
    worker w = {2};
    threads->parallel_for(threads->pool, 2, introduce, &w);
    char await_sleep[128];
    snprintf(await_sleep, sizeof await_sleep,
             "sleep .02; until grep -q sleeping /proc/%d/status; do sleep .02; done", w.id);
    shell(await_sleep);

    struct timespec before, after;
    ck_assert(!clock_gettime(w.clock, &before) && !usleep(50000) &&
              !clock_gettime(w.clock, &after));
    ck_assert_mem_eq(&before, &after, sizeof before);
    tg_threads_free(threads);
}
END_TEST

static void stay_on_this_core(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ck_assert_int_eq(sched_setaffinity(0, sizeof one, &one), 0);
}

START_TEST(threads_have_the_affinity_of_the_caller)
{
    if (_i)
        stay_on_this_core();
    cpu_set_t allowed;
    ck_assert_int_eq(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    tg_threads *threads = tg_threads_new(2);
    for (int round = 0; round < 3; round++) {
        worker w = {2};
        threads->parallel_for(threads->pool, 2, introduce, &w);
        ck_assert(CPU_EQUAL(&w.allowed, &allowed));
        usleep(5000);
    }
    tg_threads_free(threads);
}
END_TEST

START_TEST(a_forked_child_gets_threads_of_its_own)
{
    tg_threads *threads = tg_threads_new(3);
    ck_assert_int_eq(absent_after_meeting(threads), 0);
    pid_t child = fork();
    int absent = absent_after_meeting(threads);
    tg_threads_free(threads);
    if (!child)
        _exit(absent);

    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
}
END_TEST

START_TEST(the_core_count_follows_the_affinity_mask)
{
    stay_on_this_core();
    ck_assert_int_eq(tg_core_count(), 1);
}
END_TEST

START_TEST(a_negative_count_is_refused)
{
    ck_assert_ptr_null(tg_threads_new(-1));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_task_runs_once, 0, 6);
    tcase_add_test(tests, callers_may_share_a_pool);
    tcase_add_test(tests, a_task_may_call_its_own_pool);
    tcase_add_test(tests, sleeping_threads_wake);
    tcase_add_test(tests, an_idle_thread_sleeps);
    tcase_add_loop_test(tests, threads_have_the_affinity_of_the_caller, 0, 2);
    tcase_add_test(tests, a_forked_child_gets_threads_of_its_own);
    tcase_add_test(tests, the_core_count_follows_the_affinity_mask);
    tcase_add_test(tests, a_negative_count_is_refused);
}
