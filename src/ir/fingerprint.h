/* A module as words, equal for two modules only if the same code can serve both. */
#ifndef TG_IR_FINGERPRINT_H
#define TG_IR_FINGERPRINT_H

#include "ir/module.h"
#include "ir/words.h"

/* What code reaches by its address, and knows nothing else of: a large constant or a C function. */
typedef struct {
    const void *address;
    tg_blob *blob; /* NULL for a function */
    int number;
} tg_external;

/* A zeroed one is empty. */
typedef struct {
    TG_VEC(const tg_external *) list; /* by number */
    tg_map by_address;
} tg_externals;

/* Appends to `words`, which name each external by its number. The names of inputs and outputs are
 * left out. */
tg_externals tg_put_fingerprint(tg_words *words, tg_ir *ir, const tg_module *module);

#endif
