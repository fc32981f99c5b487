/* The library's one pool of threads. */
#ifndef TG_API_CODE_SHARED_POOL_H
#define TG_API_CODE_SHARED_POOL_H

#include "tgraph/threads.h"

/* It has a thread for each core that was allowed at the first call, and lasts as long as the
 * process. Fails with TG_ERR_MEMORY. */
const tg_threads *tg_shared_threads(void);

#endif
