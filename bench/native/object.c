/* The contender net.o, on the pool of libtgraph-runtime.a. */
#include "contender.h"
#include "net.h"
#include "tgraph/threads.h"

#include <string.h>

static net_args args;
static tg_threads *pool;
static void *workspace;

void prepare(const char *model, const tensor *tensors, int count, int threads)
{
    (void)model;
    if (sizeof args != (size_t)count * sizeof(void *))
        fail("the model takes other arguments");
    for (int i = 0; i < count; i++)
        memcpy((char *)&args + (size_t)i * sizeof(void *), (const void *)&tensors[i].data,
               sizeof(void *));
    pool = tg_threads_new(threads);
    workspace = allocate(net_workspace_bytes(&args, threads));
}

void run(void)
{
    int code = net_run(&args, workspace, pool);
    if (code)
        fail(net_error(code));
}
