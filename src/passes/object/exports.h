/* The functions that an object file shows to its user. docs/aot.md describes them. */
#ifndef TG_PASSES_OBJECT_EXPORTS_H
#define TG_PASSES_OBJECT_EXPORTS_H

#include "passes/driver/driver.h"
#include "passes/object/arguments.h"

/* The code for one CPU. Its routines go by the CPU's name, a dot, and their own. */
typedef struct {
    const tg_target *target;
    tg_driver driver;
} tg_variant;

/* What an object holds. */
typedef struct {
    const tg_module *module;
    const char *prefix;
    tg_arguments arguments;
    TG_VEC(tg_variant) variants;           /* from the highest level to the lowest */
    const tg_weights_header *weights_file; /* NULL if the weights are inside */
    tg_faults faults;                      /* of all the variants */
    bool flushes_denormals;
} tg_object_contents;

/* PREFIX_run and the rest, for the baseline CPU. */
tg_unit tg_build_exports(tg_ir *ir, const tg_object_contents *object);

/* The most that PREFIX_workspace_bytes gives for one thread. Fails if that is too large. */
int64_t tg_most_workspace_bytes(tg_ir *ir, const tg_object_contents *object);

#endif
