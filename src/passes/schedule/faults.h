/* The codes with which a run ends, and what each one means. */
#ifndef TG_PASSES_SCHEDULE_FAULTS_H
#define TG_PASSES_SCHEDULE_FAULTS_H

#include "ir/module.h"

/* A code for each condition on the symbols follows, then those of operations that met bad data. */
enum { TG_FAULT_NONE, TG_FAULT_MEMORY, TG_FIRST_CONDITION };

typedef struct {
    tg_names messages; /* by code */
    tg_map codes;      /* by message, an int */
} tg_faults;

/* What a kernel reports when `culprit` meets bad data. It still stays within its buffers. */
int tg_fault_code(tg_ir *ir, tg_faults *faults, const tg_node *culprit);

#endif
