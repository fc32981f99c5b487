/* Compile a graph ahead of time, to an object file and a header that need nothing else. */
#ifndef TGRAPH_AOT_H
#define TGRAPH_AOT_H

#include "tgraph/program.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Writes the named outputs of `g` to `path`, such as "out/net.o", and declares them in
 *  "out/net.h". The file's name gives the prefix of every symbol: net_run, net_args and so on.
 *
 *  Every symbolic dimension needs an upper bound. No file is replaced until all are written. */
TG_API tg_status tg_write_object(tg_graph *g, const char *path, const tg_compile_options *options);

/** The same, but frees `g`, even on failure, when it fills `error`. Each weight is freed as soon as
 *  it is packed, so this takes about half the memory. */
TG_API tg_status tg_graph_into_object(tg_graph *g, const char *path,
                                      const tg_compile_options *options, tg_error *error);

#ifdef __cplusplus
}
#endif

#endif
