/* Compiling a random graph, and comparing its runs with the interpreter and with each other. */
#ifndef TG_TESTS_RANDOM_TRIAL_H
#define TG_TESTS_RANDOM_TRIAL_H

#include "generate.h"

/* Fails with the first difference. Writes objects to the current folder. */
void try_graph(tg_ir *ir, const random_graph *graph);

#endif
