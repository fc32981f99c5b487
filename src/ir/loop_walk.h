/* A routine's instructions in the order that they are written: each loop or `if` before its body.
 * The depth of an instruction's home tells where bodies end. */
#ifndef TG_IR_LOOP_WALK_H
#define TG_IR_LOOP_WALK_H

#include "ir/loop.h"

typedef TG_VEC(const tg_instr *) tg_instr_list;

tg_instr_list tg_list_instrs(tg_arena *arena, const tg_routine *routine);

/* Only those with an effect, and those whose values they need. */
tg_instr_list tg_list_used_instrs(tg_arena *arena, const tg_routine *routine);

#endif
