/* Checks the named outputs of `graph` in every way that it can run: by the interpreter, compiled
 * for one thread and for several, read back from its text, and as an object file. */
#ifndef TG_TESTS_PROGRAMS_H
#define TG_TESTS_PROGRAMS_H

#include "folder.h"
#include "tensors.h"

typedef struct {
    tg_tensor *const *inputs; /* data, in the order of the graph's inputs */
    const numbers *expected;  /* by output */
    double tolerance;
    tg_ints symbols;                /* the values of the given dimensions, which need bounds */
    const tg_c_function *functions; /* those that it calls, ended by one with no name */
    tg_status status;               /* that every run must end with */
} program_case;

#define INPUTS(...) ((tg_tensor *const[]){__VA_ARGS__})
#define EXPECTED(...) ((const numbers[]){__VA_ARGS__})

/* Needs use_graph and use_folder. */
void check_program(program_case given);

/* The workspace and the kernel calls of a run on these inputs. */
typedef struct {
    size_t workspace_bytes;
    int kernel_count;
} program_cost;

program_cost cost_of_program(tg_tensor *const *inputs);

#endif
