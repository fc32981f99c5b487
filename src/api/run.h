/* Running a history as one program. */
#ifndef TG_API_RUN_H
#define TG_API_RUN_H

#include "api/code_cache.h"

typedef enum {
    TG_RUN_WHOLE, /* Results may take the memory of data that committing the roots will free. */
    TG_RUN_PIECE, /* They may not, since a later piece may fail. */
    TG_RUN_UNREAD_STEP, /* A piece that is interpreted while it is cold: see tiering.h. */
} tg_run_kind;

/* Gives each root its data by tg_value_fill. `history` must be the latest walk, from `roots`. */
void tg_run_history(tg_graph *g, const tg_history *history, tg_values roots, tg_run_kind kind);

/* Whether the latest runs of TG_RUN_UNREAD_STEP were often of steps that it had not seen. */
bool tg_steps_keep_changing(const tg_graph *g);

/* Frees what a failure of tg_run_history left. */
void tg_run_recover(tg_graph *g);

/* tg_code_cache_move_keys on its code. Accepts NULL. */
void tg_runner_move_keys(struct tg_runner *runner, tg_mover *move, void *data);

/* Frees the code and the workspace of a graph. Accepts NULL. */
void tg_runner_free(struct tg_runner *runner);

#endif
