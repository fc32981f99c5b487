/* See what the compiler makes of a graph. If the environment variable TGRAPH_DUMP names a folder,
 * each compilation of a program or of lazy tensors writes its dumps there. */
#ifndef TGRAPH_DUMP_H
#define TGRAPH_DUMP_H

#include "tgraph/program.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    TG_DUMP_IR,        /**< The tensor graph as text, or after "schedule" the loop IR. */
    TG_DUMP_DOT,       /**< The tensor graph for Graphviz. */
    TG_DUMP_LLVM,      /**< The LLVM IR of the whole program. */
    TG_DUMP_ASM,       /**< Its assembly. */
    TG_DUMP_STATS,     /**< Kernels, FLOPs, weights, workspace and the time in each pass. */
    TG_DUMP_CHANGES,   /**< The operations that each pass removed and added. With `after`, those of
                            that pass alone, with their types. */
    TG_DUMP_SIGNATURE, /**< The names and types of the inputs and outputs. It compiles nothing. */
} tg_dump_format;

/** The names that tg_dump takes as `after`, in order: "input" for the graph as it was built, each
 *  pass over it, and last "schedule". Returns NULL past the end. */
TG_API const char *tg_stage_name(int index);

/** Compiles the named outputs of `g` as far as the stage `after`, and describes the result.
 *
 *  A NULL `after` means the fused graph for TG_DUMP_IR and TG_DUMP_DOT, and the end for the other
 *  formats. Release the text with free(). Returns NULL on failure, and leaves the cause in
 *  tg_graph_error. */
TG_API TG_NODISCARD char *tg_dump(tg_graph *g, tg_dump_format format, const char *after,
                                  const tg_compile_options *options);

#ifdef __cplusplus
}
#endif

#endif
