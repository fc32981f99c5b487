#include "api/code/shared_pool.h"

#include "support/error.h"

#include <dlfcn.h>
#include <stdatomic.h>

static tg_threads *_Atomic shared;

/* The pool's threads sleep in our code, so dlclose must leave it mapped, whether it is libtgraph.so
 * or a plug-in with the static library in it. Stopping them in a destructor instead would pull the
 * pool from under a run that is still going at exit. */
static void stay_loaded(void)
{
    Dl_info self;
    if (dladdr((const void *)&shared, &self) &&
        !dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE))
        (void)dlerror(); /* we are part of the program itself, and the host should see no error */
}

const tg_threads *tg_shared_threads(void)
{
    if (shared)
        return shared;
    tg_threads *fresh = tg_threads_new(0);
    if (!fresh)
        tg_fail(TG_ERR_MEMORY, "out of memory for the thread pool");
    stay_loaded();
    if (!atomic_compare_exchange_strong(&shared, &(tg_threads *){NULL}, fresh))
        tg_threads_free(fresh);
    return shared;
}
