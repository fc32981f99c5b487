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
    bool byte_dots;      /* sums of four products of bytes */
    int integer_vector_bytes;
} tg_features;

tg_features tg_features_of(const tg_target *target);

enum { TG_X86_BASELINE, TG_X86_V2, TG_X86_AVX, TG_X86_V3, TG_X86_V4 };

/* The CPU, by its name in LLVM, whose instructions the target may use beside its features. */
const char *tg_instructions_of(const tg_target *target);

typedef enum { TG_ELF, TG_MACH_O, TG_COFF } tg_object_format;

tg_object_format tg_format_of(const tg_target *target);

void tg_register_back_ends(void); /* while forks are delayed */

/* The arena owns the result, and delays forks until this thread frees it. */
LLVMTargetMachineRef tg_create_machine(tg_arena *arena, const tg_target *target);

/* Moves a string of LLVM's into the arena. */
const char *tg_keep_message(tg_arena *arena, char *message);

#endif
