/* Checks the rules of the loop IR. */
#ifndef TG_IR_LOOP_VERIFY_H
#define TG_IR_LOOP_VERIFY_H

#include "ir/loop.h"

/* Fails with TG_ERR_INTERNAL, naming the first instruction that has a wrong type or place, or an
 * operand that is out of scope. */
void tg_verify_routine(tg_arena *arena, const tg_routine *routine);

#endif
