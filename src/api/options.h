/* What a tg_compile_options asks for. Failures unwind. */
#ifndef TG_API_OPTIONS_H
#define TG_API_OPTIONS_H

#include "ir/module.h"
#include "ir/target.h"
#include "tgraph/program.h"

/* The defaults in place of NULL. */
const tg_compile_options *tg_options_or_defaults(const tg_compile_options *options);

/* The chosen outputs of the graph, with its dimensions bound. `ir` takes the hook for progress. */
tg_module tg_chosen_module(tg_ir *ir, tg_graph *g, const tg_compile_options *options);

const tg_target *tg_chosen_target(tg_arena *arena, const tg_compile_options *options);

#endif
