/* The writes in place of one step of training, which is undone as a whole if it fails. */
#ifndef TG_API_JOURNAL_H
#define TG_API_JOURNAL_H

#include "api/handle.h"

typedef struct {
    tg_tensor *tensor;
    tg_value *before;
    bool holds_before;
} tg_write;

typedef struct tg_journal {
    tg_graph *graph;
    tg_arena *arena;
    struct tg_journal *outer;
    uint64_t since;          /* in the graph's count of writes */
    TG_VEC(tg_write) writes; /* the first to each tensor that is older than the journal */
} tg_journal;

/* A journal that hears of all writes until it is closed. It holds their tensors and old values
 * until `arena` is freed. */
tg_journal *tg_journal_open(tg_graph *g, tg_arena *arena);
void tg_journal_close(const tg_journal *journal);

/* Enters the present value of `x`, which is about to be written. */
void tg_journal_add(tg_journal *journal, tg_tensor *x);

/* Lets go of the old data that a new value still reads, so that a run may overwrite it. Until that
 * run succeeds, the journal can still be undone. */
void tg_journal_lend(const tg_journal *journal);

/* Gives one tensor, which must not have been lent, or all their old values. */
void tg_journal_undo(const tg_write *write);
void tg_journal_undo_all(const tg_journal *journal);

#endif
