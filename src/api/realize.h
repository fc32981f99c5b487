/* Computing pending values. */
#ifndef TG_API_REALIZE_H
#define TG_API_REALIZE_H

#include "api/graph.h"

/* tg_realize_all, with errors that name `call`. */
tg_status tg_realize_for(const char *call, tg_tensor *const *tensors, int count);

#endif
