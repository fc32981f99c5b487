/* From choices to a graph, and to the way in which it is to be tried. */
#ifndef TG_TESTS_RANDOM_GENERATE_H
#define TG_TESTS_RANDOM_GENERATE_H

#include "ir/module.h"
#include "maker.h"

typedef struct {
    tg_module module;
    const data_source *sources; /* by input */
    valuation runs[RUNS];       /* the first meets the module's requirements */
    int target;                 /* for test_target */
    bool as_object;
} random_graph;

/* A plain graph is one that an emulated machine can run. */
random_graph generate_graph(tg_ir *ir, choices *all, bool is_plain);

/* The inputs of one run. */
tg_blob **inputs_of(tg_ir *ir, const random_graph *graph, const valuation *run);

#endif
