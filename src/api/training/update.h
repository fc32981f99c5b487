/* Recording the loss, its gradients and the update of one step. */
#ifndef TG_API_TRAINING_UPDATE_H
#define TG_API_TRAINING_UPDATE_H

#include "api/training/optimizer.h"

typedef struct {
    tg_optimizer *optimizer;
    const tg_objective *objective;
    tg_tensor *rate;
    bool is_named; /* the optimizer's tensors become states of a program */
    tg_tensor *loss;
} tg_step;

/* Writes the next values of the optimizer's tensors and gives the loss, or NULL with an error in
 * the graph. The graph must have a journal. */
tg_tensor *tg_record_update(const tg_step *step, tg_arena *arena);

#endif
