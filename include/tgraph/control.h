/* Branches and loops that are part of the graph, and so run inside the compiled code.
 *
 * Each body is a callback that runs once, at the call, and records ordinary tensor calls. It may
 * read any tensor of the graph, but must not write to one from outside, and what it makes is
 * released when it returns. Its arguments have no data, so nothing computed from them can be read.
 * A result left NULL fails the call. Bodies nest up to TG_MAX_NESTING deep.
 *
 * The calls fill their lists of results, with NULL on failure. */
#ifndef TGRAPH_CONTROL_H
#define TGRAPH_CONTROL_H

#include "tgraph/graph.h"

#ifdef __cplusplus
extern "C" {
#endif

#define TG_MAX_NESTING 16

typedef void tg_branch(tg_tensor **results, void *context);

/** The `count` results of one of two branches, which give the same dtypes and shapes.
 *  `condition` is one bool. What the other branch records does not run, and so raises no error. */
TG_API tg_status tg_cond(tg_tensor *condition, tg_branch *if_true, tg_branch *if_false,
                         void *context, int count, tg_tensor **results);

/** Gives one bool. */
typedef tg_tensor *tg_while_condition(tg_tensor *const *carried, void *context);

/** Replaces any entries of `carried` by their next values, of the same dtype and shape. */
typedef void tg_while_body(tg_tensor **carried, void *context);

/** Applies `body` to the `count` tensors of `carried` for as long as `condition` holds, and
 *  replaces the entries by the final values. The tensors that were there are unchanged. */
TG_API tg_status tg_while(tg_tensor **carried, int count, tg_while_condition *condition,
                          tg_while_body *body, void *context);

/** One step: reads a row of each input, updates `carried` as a tg_while_body does, and fills
 *  `outputs` with a row of each output. */
typedef void tg_scan_body(tg_tensor **carried, tg_tensor *const *rows, tg_tensor **outputs,
                          void *context);

typedef struct {
    tg_tensor **carried;      /**< The first values, which are replaced by the final ones. */
    tg_tensor *const *inputs; /**< Their first axes have one length: the number of steps. */
    tg_tensor **outputs;      /**< Receives the rows of all steps, stacked along a first axis. */
    int carried_count, input_count, output_count;
    tg_dim steps; /**< Needed only if there are no inputs. It may be symbolic. */
    bool reverse; /**< Visits the rows of the inputs and outputs from last to first. */
} tg_scan_arguments;

/** Applies `body` once for each row of the inputs. */
TG_API tg_status tg_scan(tg_graph *g, const tg_scan_arguments *arguments, tg_scan_body *body,
                         void *context);

/** `x`, but computing it gives TG_ERR_RANGE unless all the bools of `condition` are true. */
TG_API TG_NODISCARD tg_tensor *tg_checked(tg_tensor *x, tg_tensor *condition);

#ifdef __cplusplus
}
#endif

#endif
