/* A write in place that fails is taken back, as if it had been refused when it was recorded.
 *
 * A value is in doubt while it may fail and no run has computed it. A tensor with such a value
 * holds a fallback, which a run may still overwrite, since it does so only if it succeeds. */
#ifndef TG_API_FAILED_WRITES_H
#define TG_API_FAILED_WRITES_H

#include "api/handle.h"

/* Before `x`, which is no view, is bound to `next`. */
void tg_keep_fallback(tg_tensor *x, const tg_value *next);

/* The fallback that a tensor holds only until `value` has data, or NULL. */
static inline tg_fallback *tg_fallback_of(const tg_value *value)
{
    tg_tensor *x = value->written_to;
    return x && x->fallback.safe && x->value == value ? &x->fallback : NULL;
}

/* After a run of `history` has succeeded and filled its roots. */
void tg_confirm_writes(const tg_history *history);

/* After a range error in computing `roots`. Writes that succeed on their own stay. `sole` is the
 * tensor that was asked for, or NULL if there were several. */
void tg_undo_failed_writes(tg_graph *g, tg_values roots, const tg_tensor *sole);

#endif
