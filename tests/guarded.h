/* Memory beside a page that cannot be touched, since sanitizers do not see into generated code.
 * It lives as long as the arena. */
#ifndef TG_TESTS_GUARDED_H
#define TG_TESTS_GUARDED_H

#include "support/blob.h"

typedef enum { GUARD_END, GUARD_START } guarded_side;
typedef enum { WRITABLE, READ_ONLY } guarded_access;

/* With every bit set, which as floats are NaNs. */
void *guarded_dirt(tg_arena *arena, size_t size, guarded_side side);

void *guarded_copy(tg_arena *arena, const tg_blob *source, guarded_side side,
                   guarded_access access);

#endif
