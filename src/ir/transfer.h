/* Rebuilding the IR of one context in another, with symbols replaced. Where numbers replace
 * them, this is specialization. */
#ifndef TG_IR_TRANSFER_H
#define TG_IR_TRANSFER_H

#include "ir/module.h"

/* `from` is only read, so threads may share it. It may be the same context as `to`. It is NULL if
 * `to` has taken over its expressions, so that lengths stay as they are. */
typedef struct {
    tg_ir *to;
    const tg_ir *from;
    tg_replace_variable *replace; /* gives a length of `to`; NULL keeps every symbol */
    void *data;
    const tg_map *functions; /* if not NULL, a tg_function for some names that lack an address */
} tg_transfer;

/* All fail if a type rule does not hold for the new lengths. */
tg_dim tg_transfer_dim(const tg_transfer *transfer, tg_dim value);
const tg_type *tg_transfer_type(const tg_transfer *transfer, const tg_type *type);

const tg_region *tg_transfer_region(const tg_transfer *transfer, const tg_region *region);

/* Also fails if a replacement is outside its symbol's range, or breaks a requirement. The symbols
 * that remain keep their order. */
tg_module tg_transfer_module(const tg_transfer *transfer, const tg_module *module);

#endif
