/* For the tests of objects, which work in a fresh folder with the system's compilers and linkers.
 */
#ifndef TG_TESTS_API_OBJECTS_H
#define TG_TESTS_API_OBJECTS_H

#include "folder.h"
#include "network.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#define STRICTLY "-Wall -Wextra -Wpedantic -Werror "

static const tg_compile_options bounded = {&(tg_dimension){"rows", 1, MOST_ROWS}, 1};

static inline void write_object(tg_graph *g, const char *path, const tg_compile_options *options)
{
    ck_assert_msg(!tg_write_object(g, path, options), "%s", tg_graph_error(g));
}

static inline void *load_object(tg_graph *g, const tg_compile_options *options)
{
    write_object(g, "net.o", options);
    shell("cc -shared -o net.so net.o -Wl,--fatal-warnings,-z,text,-z,defs");
    void *library = dlopen("./net.so", RTLD_NOW);
    ck_assert_ptr_nonnull(library);
    return library;
}

/* The workspace starts dirty, and what follows it must stay as it was. */
static inline int run_guarded(void *library, const void *args, const tg_threads *threads)
{
    enum { GUARD = 4096, DIRT = 0xff };
    size_t (*workspace_bytes)(const void *, int) = dlsym(library, "net_workspace_bytes");
    int (*run)(const void *, void *, const tg_threads *) = dlsym(library, "net_run");
    size_t bytes = workspace_bytes(args, threads ? threads->count : 1);
    unsigned char *workspace = aligned_alloc(64, bytes + GUARD), guard[GUARD];
    ck_assert_ptr_nonnull(workspace);
    memset(workspace, DIRT, bytes + GUARD);
    int code = run(args, workspace, threads);
    ck_assert_mem_eq(workspace + bytes, memset(guard, DIRT, GUARD), GUARD);
    free(workspace);
    return code;
}

static inline const char *message_of_run(void *library, const void *args)
{
    const char *(*error)(int) = dlsym(library, "net_error");
    return error(run_guarded(library, args, NULL));
}

/* Builds the source with net.o and any more of `flags`, and requires it to succeed. */
static inline void run_program(const char *source, const char *flags)
{
    char command[256];
    write_text("main.c", source);
    snprintf(command, sizeof command,
             "cc -static " STRICTLY "main.c net.o %s -Wl,--fatal-warnings && ./a.out", flags);
    shell(command);
}

#endif
