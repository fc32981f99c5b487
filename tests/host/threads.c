/* The host's threads, and its forks. */
#include "support/fork.h"
#include "work.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREAD_COUNT = 4 };

/* Threads that repeat a job until they are stopped. */
typedef struct crew {
    bool (*job)(struct crew *self, int round);
    tg_program *program;
    pthread_t threads[THREAD_COUNT];
    atomic_int rounds_begun, failures;
    atomic_bool stops;
} crew;

static bool compile(crew *self, int round)
{
    (void)self;
    return computes_lazily(SIDE + round % 64);
}

static bool run(crew *self, int round)
{
    (void)round;
    return runs_right(self->program);
}

static void *repeat(void *data)
{
    crew *self = data;
    do
        self->failures += !self->job(self, self->rounds_begun++);
    while (!self->stops);
    return NULL;
}

static void start(crew *c)
{
    for (int i = 0; i < THREAD_COUNT; i++)
        ck_assert(!pthread_create(&c->threads[i], NULL, repeat, c));
}

static void await_rounds(const crew *c, int count)
{
    for (int end = c->rounds_begun + count; c->rounds_begun < end;)
        usleep(500);
}

static void stop(crew *c)
{
    c->stops = true;
    for (int i = 0; i < THREAD_COUNT; i++)
        pthread_join(c->threads[i], NULL);
    ck_assert_int_eq(c->failures, 0);
}

/* They also race to be the first use of the library in the process. */
START_TEST(separate_graphs_work_on_separate_threads)
{
    crew compilers = {compile};
    start(&compilers);
    await_rounds(&compilers, 4 * THREAD_COUNT);
    stop(&compilers);
}
END_TEST

/* At _exit, ThreadSanitizer would blame the child for not joining the parent's threads. */
static void end_child(int status)
{
    syscall(SYS_exit_group, status);
}

/* The child compiles, runs and frees. The alarm ends one that waits for a lock. */
static void fork_and_work(tg_program *program)
{
    pid_t child = fork();
    ck_assert_int_ge(child, 0);
    if (!child) {
        signal(SIGALRM, SIG_DFL);
        alarm(100);
        bool is_right = runs_right(program) && computes_lazily(SIDE - 1);
        tg_program_free(program);
        end_child(!is_right);
    }
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
}

START_TEST(parent_and_child_go_on_after_a_fork)
{
    tg_program *program = new_squaring_program();
    ck_assert(runs_right(program));
    fork_and_work(program);
    ck_assert(runs_right(program) && computes_lazily(SIDE));
    tg_program_free(program);
}
END_TEST

START_TEST(a_fork_may_come_while_other_threads_compile_or_run)
{
    crew others = {_i ? run : compile, new_squaring_program()};
    start(&others);
    for (int i = 0; i < 4; i++) {
        await_rounds(&others, 1);
        fork_and_work(others.program);
    }
    stop(&others);
    tg_program_free(others.program);
}
END_TEST

static atomic_bool is_inside, has_left;

static void *stay_a_while(void *nothing)
{
    tg_delay_forks();
    is_inside = true;
    usleep(20000);
    tg_delay_forks(); /* by now behind a fork that waits */
    tg_allow_forks();
    has_left = true;
    tg_allow_forks();
    return nothing;
}

/* LLVM holds its locks too briefly for the test above to be sure of meeting one. */
START_TEST(a_fork_waits_for_a_thread_that_delays_it)
{
    pthread_t thread;
    ck_assert(!pthread_create(&thread, NULL, stay_a_while, NULL));
    while (!is_inside)
        usleep(100);
    pid_t child = fork();
    if (!child)
        end_child(!has_left);
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
    pthread_join(thread, NULL);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, separate_graphs_work_on_separate_threads);
    tcase_add_test(tests, parent_and_child_go_on_after_a_fork);
    tcase_add_loop_test(tests, a_fork_may_come_while_other_threads_compile_or_run, 0, 2);
    tcase_add_test(tests, a_fork_waits_for_a_thread_that_delays_it);
}
