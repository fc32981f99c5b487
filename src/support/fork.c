#include "support/fork.h"

#include <pthread.h>

/* A fork is the writer. It goes first, or threads that keep compiling could hold it up for ever. */
static pthread_rwlock_t gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static _Thread_local int depth;

static void close_gate(void)
{
    pthread_rwlock_wrlock(&gate);
}

static void open_gate(void)
{
    pthread_rwlock_unlock(&gate);
}

/* The child's copy belongs to a thread of the parent, and others may be waiting for it. */
static void replace_gate(void)
{
    gate = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(close_gate, open_gate, replace_gate);
}

void tg_delay_forks(void)
{
    if (!depth++)
        pthread_rwlock_rdlock(&gate);
}

void tg_allow_forks(void)
{
    if (!--depth)
        open_gate();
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
