/* All that schedules know of a processor. Each field is part of the key of cached code, which
 * api/code/image.c spells. */
#ifndef TG_IR_TARGET_H
#define TG_IR_TARGET_H

#include "tgraph/base.h"

#include <stdint.h>

typedef struct {
    const char *triple, *cpu, *features; /* as LLVM spells them */
    int level; /* of its instructions: 0 is the baseline, and each includes those below it */
    int vector_bytes;
    int vector_registers;
    bool has_fma;
    struct {
        int group;        /* neighbours along the depth whose products one instruction sums */
        tg_dtype rows;    /* what it takes beside weights of i8 */
        bool small_quads; /* it is quicker on groups of four and rows of u8, if the weights are
                             small */
    } byte_products;
    int64_t l1_bytes, l2_bytes; /* of data, for one core */
    int cores; /* that tasks are planned for, since the number of threads is known only later */
} tg_target;

#endif
