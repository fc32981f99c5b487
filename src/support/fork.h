/* A child of fork has only the thread that forked, so a lock that another thread held at that
 * moment stays locked for ever. LLVM has locks of its own, and does not look after them. */
#ifndef TG_SUPPORT_FORK_H
#define TG_SUPPORT_FORK_H

#include "support/arena.h"

/* Makes fork wait until the matching tg_allow_forks on this thread. These nest. In between, run no
 * code of the host's, and wait for no thread that may itself delay forks. */
void tg_delay_forks(void);
void tg_allow_forks(void);

/* The same until this thread frees `scratch`. */
void tg_delay_forks_during(tg_arena *scratch);

#endif
