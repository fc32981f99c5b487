/* Running a history as one program. */
#ifndef TG_API_RUN_H
#define TG_API_RUN_H

#include "api/code_cache.h"

/* Gives each root its data by tg_value_fill. `history` must be the latest walk, from `roots`.
 * With `may_overwrite`, results may take the memory of data that committing the roots will free. */
void tg_run_history(tg_graph *g, const tg_history *history, tg_values roots, bool may_overwrite);

/* Frees what a failure of tg_run_history left. */
void tg_run_recover(tg_graph *g);

/* tg_code_cache_move_keys on its code. Accepts NULL. */
void tg_runner_move_keys(struct tg_runner *runner, tg_mover *move, void *data);

/* Frees the code and the workspace of a graph. Accepts NULL. */
void tg_runner_free(struct tg_runner *runner);

#endif
