/* Differentiating values. Each prototype on the way gets an adjoint prototype, which is made once
 * and kept, so a step of a loop only records more values. */
#ifndef TG_API_GRADIENTS_SWEEP_H
#define TG_API_GRADIENTS_SWEEP_H

#include "api/graph.h"

/* The memory and the references to values that one call of the API needs. */
typedef struct {
    tg_graph *graph;
    tg_arena arena;
    tg_values held;
} tg_tape;

/* tg_graph_try with a tape that is emptied however `body` ends. */
tg_status tg_with_tape(tg_graph *g, const char *call, void (*body)(tg_tape *tape, void *data),
                       void *data);

/* The values that these calls give belong to the tape. */

/* `node`, a function of param{index = i} for each operand. */
tg_value *tg_tape_apply(tg_tape *tape, const tg_node *node, tg_values operands);
tg_value *tg_tape_filled(tg_tape *tape, const tg_type *type, double number);
tg_value *tg_tape_sum(tg_tape *tape, tg_value *a, tg_value *b); /* `a` may be NULL */

typedef struct {
    tg_values outputs;
    tg_value *const *cotangents; /* by output; NULL leaves one out */
    tg_values inputs;
    bool is_batched; /* each cotangent has a first axis of `cases` more */
    tg_dim cases;
} tg_sweep_request;

typedef struct {
    tg_value **cotangents; /* by input; NULL for zero */
    bool is_connected;     /* some output was computed from some input */
} tg_sweep_result;

/* Fails if a value in `history` with a serial past `since` has lost its tape. */
void tg_refuse_lost_tape(const tg_history *history, uint64_t since);

/* Leaves the history of the outputs, as gradients follow it, as the latest walk. */
tg_sweep_result tg_sweep_back(tg_tape *tape, tg_sweep_request request);

#endif
