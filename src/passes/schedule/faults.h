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

/* The nodes of a kernel for which its code may report a fault. */
tg_nodes tg_faulting_nodes(tg_ir *ir, const tg_region *kernel);

/* What the routine of a scatter or of a slice's update does. Each makes the same checks in the same
 * order, so on bad data all of them reach the same elements. */
typedef enum {
    TG_COMPUTE,
    TG_CHECK_ONLY, /* touches neither the result nor the updates; also for `check` */
    TG_SAVE,       /* copies the elements that it would change into the updates */
    TG_RESTORE,    /* copies them back */
    TG_ROLE_COUNT,
} tg_step_role;

#endif
