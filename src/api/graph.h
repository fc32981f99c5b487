/* The inside of a tg_graph, and the boundary at which failures become its error. */
#ifndef TG_API_GRAPH_H
#define TG_API_GRAPH_H

#include "api/value.h"
#include "ir/module.h"
#include "passes/fold_cache.h"
#include "tgraph/graph.h"

#include <sys/queue.h>

typedef struct tg_scope {
    LIST_HEAD(, tg_tensor) tensors;
    struct tg_scope *outer, *inner; /* a closed scope stays linked, to be opened again */
} tg_scope;

typedef struct {
    const char *name;
    tg_tensor *tensor;
    tg_value *value; /* as it was named, whatever is written to the tensor later */
} tg_named;

typedef struct {
    TG_VEC(tg_named) list;
    tg_map tensors; /* by name */
} tg_interface;

/* A result of an impure op that has not run. */
typedef struct {
    tg_value *value;
    bool is_last; /* of that op's */
} tg_effect;

struct tg_graph {
    tg_graph_options options;
    tg_arena arena;    /* all that lasts as long as the graph */
    tg_ir ir;          /* types, lengths and prototypes, which compact.h may move */
    size_t allowed_ir; /* the bytes at which it does */
    int call_depth;    /* of tg_graph_try, under which it never does */
    tg_value_pool values;
    LIST_HEAD(, tg_tensor) spare_tensors;
    tg_tensor *newest_tensor; /* of all, spare ones too */
    tg_scope root, *scope;
    TG_VEC(tg_tensor *) lasting_tensors; /* in no scope, and released with the graph */
    int unopened_scopes; /* that memory did not allow, but that the user will still end */
    uint64_t writes;     /* in place, so far */
    LIST_HEAD(, tg_tensor) written; /* since the last step of training, the latest first */
    struct tg_journal *journal;     /* see journal.h; NULL unless a step is being recorded */
    size_t allowed_growth;          /* of `values`, before backlog.h looks at them */

    tg_interface inputs, outputs;
    tg_map symbols;                  /* by name */
    TG_VEC(tg_dim) declared_symbols; /* those of loaded modules, which may no longer use them */
    tg_requirements requirements;    /* likewise */

    tg_states states;
    tg_blob *training_runs; /* an _Atomic uint64_t that its programs of a step count in, or NULL */
    tg_values lengths;      /* the computed ones, in order */
    tg_map functions;       /* that loaded text may call, by name */

    int body_depth;  /* of the branches and loops being recorded */
    tg_value *token; /* see tuple.h */
    TG_VEC(tg_effect) effects;

    tg_map prototypes; /* of calls that were recorded before */
    tg_map adjoints;   /* of prototypes that were differentiated before */
    const tg_type *scalar_types[TG_DTYPE_COUNT];
    tg_map dim_texts;
    struct tg_runner *runner;
    uint64_t anchor_ops; /* see timeline.h */
    int64_t compilations;
    tg_fold_cache folded; /* for all its code, lazy or in programs */
    bool bounds_work;     /* while a file says what to realize, which might never end */

    /* Reused from call to call, so that none allocates. */
    tg_nodes operand_nodes, params;
    tg_values operand_values, roots;
    tg_history history;
    tg_arena printed;

    tg_error error;
};

/* How often programs that were compiled from a recorded step of training have run. */
static inline uint64_t tg_training_runs(const tg_graph *g)
{
    return g->training_runs ? *(_Atomic uint64_t *)g->training_runs->bytes : 0;
}

/* Fails unless `name` may be added to the inputs or outputs. */
void tg_interface_check(const tg_graph *g, const tg_interface *interface, const char *name);

/* Adds a tensor of `value` to them, after that check. */
tg_tensor *tg_interface_add(tg_graph *g, tg_interface *interface, const char *name,
                            tg_value *value);

/* tg_input and tg_bounded_symbol, for code that unwinds. */
tg_tensor *tg_declare_input(tg_graph *g, const char *name, const tg_type *type);
tg_dim tg_declare_symbol(tg_graph *g, const char *name, tg_range range);

/* Runs `body`, unless `g` is NULL or holds an error. A failure becomes the error of the graph, with
 * "call: " in front unless `call` is NULL. Returns the status of the graph. */
tg_status tg_graph_try(tg_graph *g, const char *call, void (*body)(void *data), void *data);

/* The same as the last thing that is done with `g`, which it frees. A failure goes to `error`. */
tg_status tg_graph_try_last(tg_graph *g, void (*body)(void *data), void *data, tg_error *error);

/* Gives the graph an error, unless it is NULL or holds one. Returns the status of the graph. */
tg_status tg_graph_fail(tg_graph *g, tg_status status, const char *format, ...) TG_PRINTF(3, 4);

#endif
