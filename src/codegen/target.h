/* What code generation knows of a target, beyond the record that schedules see. */
#ifndef TG_CODEGEN_TARGET_H
#define TG_CODEGEN_TARGET_H

#include "ir/target.h"
#include "support/arena.h"

#include <llvm-c/TargetMachine.h>

/* The instructions that a target has, where their absence changes what we emit. */
typedef struct {
    bool is_x86;
    bool fma;
    bool rounding;       /* floor, ceil and round */
    bool half_casts;     /* between f16 and f32 */
    bool masked_loads;   /* of 32 and 64 bits a lane */
    bool mask_registers; /* any access may be masked at no cost, and gathers are quick */
} tg_features;

tg_features tg_features_of(const tg_target *target);

/* The arena owns the result. */
LLVMTargetMachineRef tg_create_machine(tg_arena *arena, const tg_target *target);

/* Moves a string of LLVM's into the arena. */
const char *tg_keep_message(tg_arena *arena, char *message);

#endif
