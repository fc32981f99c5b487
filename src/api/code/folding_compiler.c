#include "api/code/folding_compiler.h"

#include "api/code/executable.h"
#include "ir/transfer.h"

/* Each has a context of its own, so that all compile at once. */
typedef struct {
    const tg_ir *source;
    const tg_region *region;
    const tg_threads *threads;
    tg_workspace *workspace; /* shared, since they run one at a time */
    tg_ir *ir;

    const tg_executable *executable;
    tg_error error;
} code;

static tg_names unnamed(tg_ir *ir, int count)
{
    tg_names names = {};
    while (names.count < count)
        TG_PUSH(&ir->arena, names, "");
    return names;
}

static void compile_one(void *data)
{
    code *c = data;
    tg_ir *ir = c->ir;
    const tg_region *body = tg_transfer_region(&(tg_transfer){ir, c->source}, c->region);
    tg_module module =
        tg_module_of(ir, body, unnamed(ir, body->params.count), unnamed(ir, body->results.count));
    c->executable = tg_executable_new(ir, &module, (tg_executable_options){});
}

static void try_to_compile(void *codes, int index)
{
    code *c = ((code **)codes)[index];
    tg_try(&c->error, compile_one, c);
}

static void free_pool(void *pool)
{
    tg_threads_free(pool);
}

static void free_workspace(void *workspace)
{
    tg_workspace_free(workspace);
}

/* The pool is a temporary one, since a host with threads of its own wants no others left behind. */
static void *const *compile(tg_arena *arena, const tg_ir *ir, const tg_region *const *regions,
                            int count)
{
    tg_threads *threads = tg_threads_new(0);
    if (!threads)
        tg_fail(TG_ERR_MEMORY, "out of memory for a thread pool");
    tg_arena_defer(arena, free_pool, threads);
    tg_workspace *workspace = TG_NEW(arena, tg_workspace, 1);
    tg_arena_defer(arena, free_workspace, workspace);

    code **codes = TG_NEW(arena, code *, count);
    for (int i = 0; i < count; i++) {
        code c = {ir, regions[i], threads, workspace, tg_ir_new(arena)};
        codes[i] = tg_arena_copy(arena, &c, sizeof c);
    }
    threads->parallel_for(threads->pool, count, try_to_compile, (void *)codes);
    for (int i = 0; i < count; i++)
        if (codes[i]->error.status)
            tg_fail(codes[i]->error.status, "%s", codes[i]->error.message);
    return (void *const *)codes;
}

static void run(void *compiled, void *const *tensors)
{
    const code *c = compiled;
    tg_executable_run(c->executable, &(tg_run){NULL, tensors, c->threads, c->workspace});
}

const tg_compiler tg_folding_compiler = {compile, run};
