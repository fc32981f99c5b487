/* Maths functions that a module holds once and calls. A copy for each register of each version of a
 * tile would take most of LLVM's time. */
#ifndef TG_CODEGEN_SHARED_MATHS_H
#define TG_CODEGEN_SHARED_MATHS_H

#include "codegen/values.h"
#include "ir/loop_walk.h"

/* How often a routine has each function. */
typedef struct {
    int by_op[TG_OP_COUNT];
} tg_maths_uses;

tg_maths_uses tg_count_maths(tg_instr_list instrs);

/* A call that gives the same bits as `instr` would inline, or NULL if it had better be inline. */
tg_value tg_call_shared_maths(tg_emitter *e, const tg_maths_uses *uses, const tg_instr *instr,
                              tg_value *in);

#endif
