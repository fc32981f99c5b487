/* The inside of a tg_tensor: a name for a value, which a write in place binds to another.
 *
 * A view remembers its base and the prototype that leads from there. Writes go to the last base
 * of that chain, and each view catches up when it is next used. */
#ifndef TG_API_HANDLE_H
#define TG_API_HANDLE_H

#include "api/graph.h"

/* What a tensor goes back to if a pending write fails. Both values are references, or NULL. */
typedef struct {
    tg_value *safe;                  /* its latest value that is not in doubt */
    tg_value *superseded;            /* a later one, which its present value may not lead back to */
    uint64_t safe_at, superseded_at; /* the count of writes when it had them */
    bool was_passed; /* a run has computed one of its doubtful values, and did not keep it */
} tg_fallback;

struct tg_tensor {
    tg_graph *graph;
    tg_value *value; /* of the right type always, but read a view's through tg_handle_value */
    int references;  /* its owner and its views */
    tg_scope *scope; /* NULL if it is named, or only its views hold it */
    LIST_ENTRY(tg_tensor) link;
    tg_tensor *older; /* in the list of all */

    tg_tensor *base;
    const tg_region *view;
    uint64_t changed_at, checked_at; /* in the graph's count of writes */
    tg_tensor *heir;                 /* the way back down from tg_handle_lineage */
    uint64_t walk;                   /* the latest walk that met a value written to it */
    LIST_ENTRY(tg_tensor) written;   /* in the graph's list of that name, if `is_listed` */
    bool is_listed;
    tg_fallback fallback;
    uint64_t training_runs; /* those of the graph when it was last assigned */

    uint64_t variable;  /* a number of its own if it is a variable, else 0 */
    uint64_t version;   /* goes up with each write to the variable */
    tg_value *gradient; /* what tg_backward has added up, or NULL */
};

/* A tensor in the innermost scope. It has no value yet: making it first leaves nothing to undo if
 * making the value fails. */
tg_tensor *tg_handle_new(tg_graph *g);

/* Takes the caller's reference to `value`. */
void tg_handle_bind(tg_tensor *x, tg_value *value);

void tg_handle_drop_fallback(tg_tensor *x);

/* Takes `x` out of its scope, until tg_handle_drop. */
void tg_handle_detach(tg_tensor *x);
void tg_handle_drop(tg_tensor *x);

/* Takes `x` out of the graph's list of written tensors, if it is there. */
void tg_handle_unlist(tg_tensor *x);

/* Fails unless `x` is a live tensor of `g`. */
void tg_handle_check(const tg_graph *g, const tg_tensor *x);

/* The graph of the first tensor that is not NULL, or NULL. */
tg_graph *tg_graph_among(tg_tensor *const *tensors, int count);

/* The last base of `x`, or `x` itself. From there `heir` leads through each view to `x`. */
tg_tensor *tg_handle_lineage(tg_tensor *x);

/* The value of `x` after all writes so far. */
tg_value *tg_handle_value(tg_tensor *x);

/* Releases the tensors of every scope. */
void tg_scopes_clear(tg_graph *g);

#endif
