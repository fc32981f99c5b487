/* Large constants of which a run reads only the entries that it looks up, such as embeddings. */
#ifndef TG_PASSES_OBJECT_TABLES_H
#define TG_PASSES_OBJECT_TABLES_H

#include "ir/graph.h"
#include "passes/driver/weights.h"

/* Those of a folded region, as a block of their own. */
tg_weights tg_tables_of(tg_ir *ir, const tg_region *folded);

#endif
