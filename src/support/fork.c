#include "support/fork.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum { POLL_MICROSECONDS = 200 };

/* A fork closes it before waiting, or threads that keep compiling could hold it up for ever. */
static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static atomic_int threads_inside;
static thread_local int depth;

static void close_gate(void)
{
    pthread_mutex_lock(&gate);
    while (threads_inside)
        usleep(POLL_MICROSECONDS);
}

static void open_gate(void)
{
    pthread_mutex_unlock(&gate);
}

[[gnu::constructor]] static void watch_forks(void)
{
    pthread_atfork(close_gate, open_gate, open_gate);
}

void tg_delay_forks(void)
{
    if (depth++)
        return;
    pthread_mutex_lock(&gate);
    threads_inside++;
    open_gate();
}

void tg_allow_forks(void)
{
    if (!--depth)
        threads_inside--;
}

static void allow_deferred(void *nothing)
{
    (void)nothing;
    tg_allow_forks();
}

void tg_delay_forks_during(tg_arena *scratch)
{
    tg_delay_forks();
    tg_arena_defer(scratch, allow_deferred, NULL);
}
