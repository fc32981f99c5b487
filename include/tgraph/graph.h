/* Graphs: the owners of tensors, errors, names and compiled code.
 *
 * These rules hold for every call of the library.
 * - A call on tensors records an operation and returns at once. Nothing runs until a result is
 *   realized or read, or the graph is compiled, or the unread steps of a loop pile up.
 * - A tensor belongs to the innermost scope that was open when it was made, or else to its graph.
 * - A call that fails returns NULL, and so does a call on NULL, so calls nest and are checked once.
 *   The graph keeps the first error, and every call fails until that is cleared.
 *   A call that has no graph to report to fills its last argument, a tg_error that may be NULL.
 * - What a call acts on comes first, a count follows its list, and lists of results come last.
 * - Options are a struct in which zero is the default, and a NULL pointer to it is all defaults.
 * - Arguments are not needed after the call, and a const pointer that is returned stays its
 *   owner's, unless the call says otherwise. What a tg_X_new makes, tg_X_free frees.
 * - Use a graph and its tensors from one thread at a time. */
#ifndef TGRAPH_GRAPH_H
#define TGRAPH_GRAPH_H

#include "tgraph/base.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tg_graph tg_graph;
typedef struct tg_tensor tg_tensor;

typedef struct {
    int threads;    /**< How many threads compute a result. 0 uses all the allowed cores. */
    bool strict;    /**< Makes implicit broadcasting and promotion errors. */
    bool interpret; /**< Realizes tensors by the slow reference interpreter, compiling nothing. */
} tg_graph_options;

/** An empty graph, or NULL if memory ran out. Bad options become the graph's error. */
TG_API TG_NODISCARD tg_graph *tg_graph_new(const tg_graph_options *options);

/** Frees the graph with all its tensors. Programs compiled from it live on. Accepts NULL. */
TG_API void tg_graph_free(tg_graph *g);

/** How many times realizing a tensor found no compiled code for it, and ran the compiler. */
TG_API int64_t tg_graph_compilations(const tg_graph *g);

/* Errors */

/** The kind of the first error, or TG_OK. A NULL graph gives TG_ERR_ARG. */
TG_API tg_status tg_graph_status(const tg_graph *g);

/** The message of the first error, or NULL if there is none. Valid until the error is cleared. */
TG_API const char *tg_graph_error(const tg_graph *g);

/** Lets calls succeed again. Tensors made before the error are intact. */
TG_API void tg_graph_clear_error(tg_graph *g);

/* Scopes. These calls also work while the graph holds an error. */

/** Opens a scope, which owns the tensors made from now on. Scopes nest. */
TG_API void tg_scope_begin(tg_graph *g);

/** Releases the tensors of the innermost scope and closes it. TG_ERR_ARG if none is open. */
TG_API void tg_scope_end(tg_graph *g);

/** Moves `x` from the innermost scope to the one around it, and returns it. A tensor that
 *  belongs further out stays there. */
TG_API tg_tensor *tg_keep(tg_tensor *x);

/** Releases `x` ahead of its scope. Results computed from it stay valid. Accepts NULL. */
TG_API void tg_release(tg_tensor *x);

/* Named inputs and outputs: the interface of a compiled program. Their tensors last as long as the
 * graph, whatever the scope. Names are copied, and may be any text that is not empty. */

/** A tensor whose data each run of a program supplies. Its lengths may be symbolic.
 *  Nothing that depends on it can be realized. TG_ERR_ARG if an input already has the name. */
TG_API tg_tensor *tg_input(tg_graph *g, const char *name, tg_dtype dtype, tg_shape shape);

/** Names the present value of `x` as a result. TG_ERR_ARG if an output already has the name. */
TG_API tg_status tg_output(tg_graph *g, const char *name, tg_tensor *x);

/** Makes an output the next value of an input, both given by name: a run updates the input's buffer
 *  in place. They have one dtype and shape, and neither is in another such pair. */
TG_API tg_status tg_pair_state(tg_graph *g, const char *input, const char *output);

/** tg_output under the name of an input, paired with that input. */
TG_API tg_status tg_output_state(tg_graph *g, const char *input, tg_tensor *next);

/** Inputs and outputs are numbered in the order that they were named. */
TG_API int tg_graph_input_count(const tg_graph *g);
TG_API int tg_graph_output_count(const tg_graph *g);

/** The name at `index`, or NULL if there is none. */
TG_API const char *tg_graph_input_name(const tg_graph *g, int index);
TG_API const char *tg_graph_output_name(const tg_graph *g, int index);

/** The tensor of that name. If there is none, TG_ERR_ARG lists the names. */
TG_API tg_tensor *tg_graph_find_input(tg_graph *g, const char *name);
TG_API tg_tensor *tg_graph_find_output(tg_graph *g, const char *name);

/* IR text */

/** Adds the inputs, outputs, symbols and requirements of a module in text form to the graph.
 *  TG_ERR_FORMAT gives the line and column of a fault; TG_ERR_ARG tells of a name already used. */
TG_API tg_status tg_load_text(tg_graph *g, const char *text, size_t size);

/** The same from a file, or TG_ERR_IO. */
TG_API tg_status tg_load_text_file(tg_graph *g, const char *path);

#ifdef __cplusplus
}
#endif

#endif
