/* The thread pool. Each thread has a seat on a cache line of its own, where the caller offers it a
 * fixed share of the tasks, so a task stays with the same thread from run to run. The caller takes
 * back an offer that nobody has accepted, and so never waits for a thread to wake or start. */
#include "processor.h"
#include "tgraph/threads.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

enum {
    CACHE_LINE = 64,
    SPIN_NANOSECONDS = 200000, /* bridges the gap between one run and the next */
    SPINS_PER_CLOCK_READING = 64,
};

typedef enum { IDLE, ASLEEP, OFFERED, WORKING, DISMISSED } seat_state;

/* The tasks first, first + stride, ... below end. */
typedef struct {
    void (*task)(void *data, int index);
    void *data;
    int first, stride, end;
} share;

typedef struct {
    alignas(CACHE_LINE) _Atomic seat_state state;
    share offer;
    uint64_t float_mode; /* the caller's, so that no result depends on who computes it */
    bool has_thread;
    pthread_t thread;
    sem_t wake;
    bool is_steered;
    cpu_set_t allowed; /* what `steer` took from the thread */
} seat;

/* Threads and claims do not survive a fork, so both record the generation that made them. */
typedef struct {
    tg_threads hook;
    atomic_uint claimed_in;
    unsigned started_in;
    seat seats[]; /* one for each thread but the caller */
} pool;

static unsigned generation = 1;

static void count_fork(void)
{
    generation++;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, count_fork);
}

static int64_t nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* Spins for a short while, and tells whether the seat left `state`. */
static bool soon_leaves(seat *s, seat_state state)
{
    for (int64_t deadline = 0;;) {
        for (int i = 0; i < SPINS_PER_CLOCK_READING; i++) {
            if (atomic_load(&s->state) != state)
                return true;
            tg_relax();
        }
        if (!deadline)
            deadline = nanoseconds() + SPIN_NANOSECONDS;
        else if (nanoseconds() > deadline)
            return false;
    }
}

static bool change_state(seat *s, seat_state from, seat_state to)
{
    return atomic_compare_exchange_strong(&s->state, &from, to);
}

static void run_share(share work)
{
    for (int64_t index = work.first; index < work.end; index += work.stride)
        work.task(work.data, (int)index);
}

/* Linux likes to wake a thread on the core that woke it, where the two would take turns until the
 * next balancing. So the thread is kept off this core until it runs. */
static void steer(seat *s)
{
    int here = sched_getcpu();
    if (here < 0 || pthread_getaffinity_np(s->thread, sizeof s->allowed, &s->allowed))
        return;
    cpu_set_t others = s->allowed;
    CPU_CLR(here, &others);
    s->is_steered =
        CPU_COUNT(&others) && !pthread_setaffinity_np(s->thread, sizeof others, &others);
}

static void sleep_until_woken(seat *s)
{
    while (sem_wait(&s->wake) && errno == EINTR) {
    }
    if (s->is_steered)
        pthread_setaffinity_np(pthread_self(), sizeof s->allowed, &s->allowed);
    s->is_steered = false;
}

static void *serve(void *data)
{
    seat *s = data;
    sleep_until_woken(s);
    while (atomic_load(&s->state) != DISMISSED) {
        if (!soon_leaves(s, IDLE) && change_state(s, IDLE, ASLEEP))
            sleep_until_woken(s);
        if (change_state(s, OFFERED, WORKING)) {
            if (s->float_mode != tg_float_mode())
                tg_set_float_mode(s->float_mode);
            run_share(s->offer);
            atomic_store_explicit(&s->state, IDLE, memory_order_release);
        }
    }
    return NULL;
}

static void announce(seat *s, seat_state state)
{
    if (atomic_exchange(&s->state, state) != ASLEEP || !s->has_thread)
        return;
    steer(s);
    sem_post(&s->wake);
}

/* All but those that a thread causes itself: blocked, these would end the process without a word
 * to the host's handler. */
static sigset_t signals_from_outside(void)
{
    static const int faults[] = {SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
    sigset_t signals;
    sigfillset(&signals);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&signals, faults[i]);
    return signals;
}

/* The threads block signals, so the host's handlers run on the host's threads. A seat whose thread
 * could not start stays empty, and its offers fall back to the caller. */
static void start_threads(pool *p)
{
    sigset_t blocked = signals_from_outside(), before;
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    for (seat *s = p->seats; s < p->seats + p->hook.count - 1; s++) {
        atomic_store(&s->state, ASLEEP);
        s->is_steered = false;
        sem_init(&s->wake, 0, 0);
        s->has_thread = !pthread_create(&s->thread, NULL, serve, s);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    p->started_in = generation;
}

static void collect(seat *s)
{
    if (change_state(s, OFFERED, IDLE))
        run_share(s->offer);
    else
        while (!soon_leaves(s, WORKING))
            sched_yield();
}

static void parallel_for(void *self, int tasks, void (*task)(void *data, int index), void *data)
{
    pool *p = self;
    int sharers = tasks < p->hook.count ? tasks : p->hook.count;
    if (sharers < 2 || atomic_exchange(&p->claimed_in, generation) == generation) {
        run_share((share){task, data, 0, 1, tasks});
        return;
    }
    if (p->started_in != generation)
        start_threads(p);

    for (int i = 1; i < sharers; i++) {
        p->seats[i - 1].offer = (share){task, data, i, sharers, tasks};
        p->seats[i - 1].float_mode = tg_float_mode();
        announce(&p->seats[i - 1], OFFERED);
    }
    run_share((share){task, data, 0, sharers, tasks});
    for (int i = 1; i < sharers; i++)
        collect(&p->seats[i - 1]);
    atomic_store_explicit(&p->claimed_in, 0, memory_order_release);
}

tg_threads *tg_threads_new(int count)
{
    if (count < 0)
        return NULL;
    count = count ? count : tg_core_count();
    pool *p = aligned_alloc(alignof(pool), sizeof(pool) + (size_t)(count - 1) * sizeof(seat));
    if (!p)
        return NULL;
    *p = (pool){.hook = {parallel_for, p, count}};
    return &p->hook;
}

void tg_threads_free(tg_threads *threads)
{
    if (!threads)
        return;
    pool *p = threads->pool;
    int started = p->started_in == generation ? p->hook.count - 1 : 0;
    for (seat *s = p->seats; s < p->seats + started; s++) {
        announce(s, DISMISSED);
        if (s->has_thread)
            pthread_join(s->thread, NULL);
        sem_destroy(&s->wake);
    }
    free(p);
}
