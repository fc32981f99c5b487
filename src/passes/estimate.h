/* Guesses at sizes, for choices that affect speed alone. */
#ifndef TG_PASSES_ESTIMATE_H
#define TG_PASSES_ESTIMATE_H

#include "ir/graph.h"

/* Takes the symbol that leads an input of images or sequences to be a batch size. */
void tg_note_batch_symbols(tg_ir *ir, const tg_region *body);
bool tg_is_batch_size(const tg_ir *ir, tg_dim length);

/* A plain number is itself, a batch is small, and any other symbol is a moderate length. */
double tg_likely_length(const tg_ir *ir, tg_dim length);
double tg_likely_elements(const tg_ir *ir, const tg_shape *shape);

/* The same if each symbol but a batch size is as near to `symbol` as it can be. */
double tg_elements_at(const tg_ir *ir, const tg_shape *shape, double symbol);

#endif
