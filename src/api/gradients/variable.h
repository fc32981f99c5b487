/* Variables: the tensors at which histories for gradients start. */
#ifndef TG_API_GRADIENTS_VARIABLE_H
#define TG_API_GRADIENTS_VARIABLE_H

#include "api/handle.h"

/* Cuts the present value of the variable `x` off from its history. */
void tg_variable_restart(tg_tensor *x);

/* The variable that `value` is or was a value of, or NULL if there is none or it was released. */
tg_tensor *tg_variable_of(const tg_value *value);

/* Whether `value` is an input, or the present value of a variable. */
bool tg_is_starting_point(const tg_value *value);

/* Drops the tape of `value` if it leads to parameters that training has since overwritten, and to
 * no starting point. */
void tg_drop_stale_tape(tg_graph *g, tg_arena *arena, tg_value *value);

/* A new reference to an equal value, through which no gradient passes. */
tg_value *tg_value_detached(tg_graph *g, tg_value *value);

#endif
