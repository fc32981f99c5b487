/* All that schedules know of a processor. */
#ifndef TG_IR_TARGET_H
#define TG_IR_TARGET_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    const char *triple, *cpu, *features; /* as LLVM spells them */
    int level; /* of its instructions: 0 is the baseline, and each includes those below it */
    int vector_bytes;
    int vector_registers;
    bool has_fma;
    int64_t l1_bytes, l2_bytes; /* of data, for one core */
} tg_target;

#endif
