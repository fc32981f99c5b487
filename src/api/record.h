/* Recording a call of the API.
 *
 * A call is described by a builder, which checks the arguments and spells the operation in IR, on
 * parameters that have the types of the operands. That region is the call's prototype. It is
 * interned, so calls with one signature share it. Recording may move it and all types (compact.h).
 *
 *     tg_tensor *tg_elu(tg_tensor *x, double alpha)
 *     {
 *         return TG_RECORD("elu", tg_build_op, TG_OPERANDS(x), .op = TG_OP_ELU,
 *                          .args = &(tg_negative_side_attrs){alpha});
 *     }
 */
#ifndef TG_API_RECORD_H
#define TG_API_RECORD_H

#include "api/graph.h"

typedef struct tg_call tg_call;

/* in[i] stands for operand i, or is NULL if that is absent; the builder may overwrite the list.
 * It fails with the cause alone: the name of the call and its operand types are put in front. It
 * calls nothing of the API, and returns a tensor, so for a tuple one of its results. */
typedef const tg_node *tg_call_builder(tg_ir *ir, const tg_node **in, const tg_call *call);

struct tg_call {
    const char *name; /* as the user knows it, without "tg_" */
    tg_call_builder *build;
    tg_tensor *const *operands;
    int count;
    int optional;     /* how many of the last operands may be NULL */
    tg_op op;         /* for a builder that serves several */
    const void *args; /* all else that the builder reads; with none, it runs once a signature */
    tg_graph *graph;  /* for a call without operands; else tg_record finds it */
    bool is_view;     /* the result shares writes with the only operand */
    bool has_scalars; /* operands of rank 0 stretch even in a strict graph */
};

/* A tensor in the innermost scope, or NULL with the error in the graph. Never unwinds. */
tg_tensor *tg_record(tg_call *call);

#define TG_RECORD(name, build, ...) tg_record(&(tg_call){name, build, __VA_ARGS__})
#define TG_OPERANDS(...)                      \
    .operands = (tg_tensor *[]){__VA_ARGS__}, \
    .count = (int)(sizeof((tg_tensor *[]){__VA_ARGS__}) / sizeof(tg_tensor *))

/* A message without the op and operands that a type rule puts in front, which mean nothing to the
 * user. */
const char *tg_cause_in(const char *message, tg_op op);

/* Applies call->op, with call->args as its attributes, to the operands that are present. */
tg_call_builder tg_build_op;

/* The same with `count` scalars in the dtype of the one tensor, as the operands after it. */
tg_tensor *tg_record_with_scalars(tg_call *call, const double *scalars, int count);

/* tg_scalar_like for an operand of the call `name`. The caller releases it after recording. */
tg_tensor *tg_scalar_operand(const char *name, tg_tensor *like, double value);

#endif
