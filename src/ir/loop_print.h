/* The loop IR as text, for people to read. Nothing parses it. */
#ifndef TG_IR_LOOP_PRINT_H
#define TG_IR_LOOP_PRINT_H

#include "ir/loop.h"

/* One line, such as "%7 = add %5, 1.5 : f32x8". Constants stand in place of their names. */
const char *tg_instr_text(tg_arena *arena, const tg_instr *instr);

/* Leaves out the instructions that nothing uses, and the bytes of globals. */
const char *tg_unit_text(tg_arena *arena, const tg_unit *unit);

#endif
