/* How compiled code reaches threads, and a pool that supplies them. The pool is part of libtgraph,
 * and also stands alone as libtgraph-runtime.a for programs that link only compiled objects. */
#ifndef TGRAPH_THREADS_H
#define TGRAPH_THREADS_H

#include "tgraph/base.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The header of every compiled object repeats this definition under the same guard. */
#ifndef TG_THREADS_DEFINED
#define TG_THREADS_DEFINED
/** `parallel_for` calls `task(data, index)` once for each index below `tasks`, in any order, at
 *  once or one at a time, and returns when all have returned. A run asks for `count` tasks. */
typedef struct {
    void (*parallel_for)(void *pool, int tasks, void (*task)(void *data, int index), void *data);
    void *pool;
    int count;
} tg_threads;
#endif

/** The cores in the calling thread's affinity mask, or fewer if its control groups have a quota. */
TG_API int tg_core_count(void);

/** A pool of `count` threads, the caller among them; 0 means tg_core_count.
 *
 *  Threads start at first use, and anew after a fork. They spin briefly when idle, then sleep.
 *  They compute in the caller's floating-point mode, and take no signals but their own faults.
 *  Any thread may call the pool at any time: one that finds it busy runs its own tasks.
 *  Returns NULL if `count` is negative or memory runs out. */
TG_API TG_NODISCARD tg_threads *tg_threads_new(int count);

/** Stops the threads of a pool that is not in use. Accepts NULL. */
TG_API void tg_threads_free(tg_threads *threads);

#ifdef __cplusplus
}
#endif

#endif
