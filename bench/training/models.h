/* The models of the training benchmark. torch_models.py has their twins, and names the tensors. */
#ifndef MODELS_H
#define MODELS_H

#include <tgraph/tgraph.h>

typedef tg_tensor *model_logits(const tg_optimizer *model, tg_tensor *inputs);

/* NULL if there is no such model. */
model_logits *model_named(const char *name);

#endif
