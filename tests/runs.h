/* Running a module as code in this process, as an object, or on an emulated machine. Each buffer
 * lies beside a guard page, inputs cannot be written, and outputs and workspaces start dirty.
 * Failures unwind. */
#ifndef TG_TESTS_RUNS_H
#define TG_TESTS_RUNS_H

#include "api/code/executable.h"
#include "guarded.h"

typedef struct {
    const int64_t *symbols; /* with the values that computed lengths should get, to size outputs */
    tg_blob *const *inputs;
    const tg_threads *threads;
    guarded_side side;
    void **outputs; /* set by the run, even if it fails */
} guarded_run;

void run_executable(tg_ir *ir, const tg_executable *executable, guarded_run *run);
void run_emulated(tg_ir *ir, const tg_module *module, guarded_run *run);

typedef struct loaded_object loaded_object;

/* Writes net.o to the current folder, links it and loads it for as long as `ir` lives. */
const loaded_object *load_module_object(tg_ir *ir, const tg_module *module, const char *cpu);
void run_object(tg_ir *ir, const loaded_object *object, guarded_run *run);

#endif
