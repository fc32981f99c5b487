/* Under emulation/run.sh, the checks that compile run objects on an emulated machine instead. */
#ifndef TG_TESTS_EMULATION_EMULATION_H
#define TG_TESTS_EMULATION_EMULATION_H

#include "ir/module.h"
#include "tgraph/tgraph.h"

bool is_emulating(void);

/* `tensors` points at the inputs, then the outputs. Fails with TG_ERR_RANGE if the run does. */
void emulate_module(tg_ir *ir, const tg_module *module, const int64_t *symbols,
                    void *const *tensors);

/* tg_program_run for a graph whose symbols are all lengths of its inputs. */
tg_status emulate_graph(tg_graph *g, const tg_buffer *inputs, const tg_buffer *outputs);

/* The value of `x` as a new tensor, or NULL on failure. */
tg_tensor *emulate_tensor(tg_tensor *x);

#endif
