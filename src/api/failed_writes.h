/* A write in place that fails is taken back, as if it had been refused when it was recorded.
 *
 * While the value of a tensor is pending and may fail, the tensor holds on to the last one that
 * could not. A run may still overwrite that value, since it does so only if it succeeds. */
#ifndef TG_API_FAILED_WRITES_H
#define TG_API_FAILED_WRITES_H

#include "api/handle.h"

/* Before `x`, which is no view, is bound to `next`. */
void tg_keep_old_value(tg_tensor *x, const tg_value *next);

/* The tensor that holds an old value only until `value` is computed, or NULL. */
tg_tensor *tg_tensor_awaiting(const tg_value *value);

/* After a range error in computing `roots`. Writes that succeed on their own stay. */
void tg_undo_failed_writes(tg_graph *g, tg_values roots);

#endif
