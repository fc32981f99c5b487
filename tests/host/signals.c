/* Signals belong to the host. */
#include "folder.h"
#include "work.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Without SA_RESTART, so that it interrupts system calls. */
static void handle(int signal, void (*handler)(int))
{
    ck_assert(!sigaction(signal, &(struct sigaction){.sa_handler = handler}, NULL));
}

typedef struct {
    void (*handlers[NSIG])(int);
    bool is_blocked[NSIG];
    void *stack;
} signal_state;

static void note_state(signal_state *state)
{
    sigset_t blocked;
    stack_t stack;
    ck_assert(!pthread_sigmask(SIG_SETMASK, NULL, &blocked) && !sigaltstack(NULL, &stack));
    state->stack = stack.ss_sp;
    for (int signal = 1; signal < NSIG; signal++) {
        struct sigaction action = {};
        sigaction(signal, NULL, &action); /* refuses the C library's own */
        state->handlers[signal] = action.sa_handler;
        state->is_blocked[signal] = sigismember(&blocked, signal) == 1;
    }
}

START_TEST(handlers_and_the_mask_stay_as_they_were)
{
    static signal_state before, after;
    note_state(&before);
    ck_assert(computes_lazily(SIDE));
    tg_graph *g = tg_graph_new(NULL);
    tg_output(g, "y", tg_exp(tg_input(g, "x", TG_F32, TG_SHAPE(4))));
    ck_assert(!tg_write_object(g, "net.o", NULL));
    tg_graph_free(g);
    note_state(&after);
    ck_assert_mem_eq(&before, &after, sizeof before);
}
END_TEST

static atomic_int deliveries;

static void count_delivery(int signal)
{
    (void)signal;
    deliveries++;
}

/* The pool starts while the signal is open, and then no thread of the host's accepts it. */
START_TEST(no_thread_of_the_library_takes_a_signal)
{
    handle(SIGUSR1, count_delivery);
    ck_assert(computes_lazily(SIDE));
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, SIGUSR1);
    ck_assert(!pthread_sigmask(SIG_BLOCK, &one, NULL) && !kill(getpid(), SIGUSR1));
    ck_assert(computes_lazily(SIDE + 1));
    ck_assert_int_eq(deliveries, 0);
    ck_assert_int_eq(sigtimedwait(&one, NULL, &(struct timespec){}), SIGUSR1);
}
END_TEST

static atomic_int *protected_page;

static void lift_protection(int signal)
{
    (void)signal;
    mprotect(protected_page, sizeof *protected_page, PROT_READ | PROT_WRITE);
}

/* The first task waits, so the second is on another thread. */
static void write_from_second_task(void *page, int index)
{
    if (index)
        *(atomic_int *)page = 1;
    while (!*(atomic_int *)page)
        usleep(100);
}

/* As a garbage collector watches its heap, and as a crash reporter needs. */
START_TEST(a_fault_on_a_worker_reaches_the_handler)
{
    protected_page =
        mmap(NULL, sizeof *protected_page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    handle(SIGSEGV, lift_protection);
    tg_threads *threads = tg_threads_new(2);
    threads->parallel_for(threads->pool, 2, write_from_second_task, protected_page);
    ck_assert_int_eq(*protected_page, 1);
    tg_threads_free(threads);
}
END_TEST

static atomic_bool stops_interrupting;

static void *interrupt(void *thread)
{
    while (!stops_interrupting) {
        pthread_kill(*(pthread_t *)thread, SIGUSR1);
        usleep(200);
    }
    return NULL;
}

/* The other end of each pipe is late and slow, so both opening and moving bytes have to wait. */
START_TEST(interrupted_system_calls_are_taken_up_again)
{
    enum { COUNT = 1 << 16 };
    ck_assert(!mkfifo("out.npy", S_IRWXU) && !mkfifo("in.npy", S_IRWXU));
    shell("(sleep .05; (sleep .05; cat) <out.npy >kept; "
          "sleep .05; (sleep .05; cat kept) >in.npy) &");
    handle(SIGUSR1, count_delivery);
    pthread_t self = pthread_self(), interrupter;
    ck_assert(!pthread_create(&interrupter, NULL, interrupt, &self));

    tg_buffer saved = {new_ones(COUNT), TG_F32, TG_SHAPE(COUNT)}, loaded = {};
    tg_error error = {};
    bool has_failed = tg_buffer_save_npy(&saved, "out.npy", &error) ||
                      tg_buffer_load_npy(&loaded, "in.npy", &error);
    bool is_right = computes_lazily(SIDE);
    stops_interrupting = true;
    pthread_join(interrupter, NULL);

    ck_assert_msg(!has_failed, "%s", error.message);
    ck_assert(is_right && all_are_one(loaded.data, COUNT));
    ck_assert_int_gt(deliveries, 0);
    free(saved.data);
    free(loaded.data);
}
END_TEST

void add_tests(TCase *tests)
{
    use_folder(tests);
    tcase_add_test(tests, handlers_and_the_mask_stay_as_they_were);
    tcase_add_test(tests, no_thread_of_the_library_takes_a_signal);
    tcase_add_test(tests, a_fault_on_a_worker_reaches_the_handler);
    tcase_add_test(tests, interrupted_system_calls_are_taken_up_again);
}
