/* A small convolutional network for images of 28 by 28. */
#ifndef NETWORK_H
#define NETWORK_H

#include <tgraph/tgraph.h>

/* Adds its parameters, drawn with `key`, to the optimizer. */
void network_create(tg_optimizer *model, tg_tensor *key);

/* f32 [N, 1, 28, 28] gives the logits [N, 10]. */
tg_tensor *network_logits(const tg_optimizer *model, tg_tensor *images);

#endif
