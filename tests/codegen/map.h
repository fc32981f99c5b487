/* Compiles one elementwise op into a loop over arrays, for tests and benchmarks. */
#ifndef TG_TESTS_CODEGEN_MAP_H
#define TG_TESTS_CODEGEN_MAP_H

#include "codegen/codegen.h"
#include "ir/loop_build.h"

typedef struct {
    tg_op op;
    tg_dtype operands, result; /* the condition of a select is a bool regardless */
    int lanes;
    const void *constant; /* if not NULL, the element that stands for the last operand */
} map_spec;

/* `count` is rounded up to a multiple of the lanes. */
typedef void map_function(const void *const *in, void *out, int64_t count);

tg_routine *build_map(tg_ir *ir, map_spec spec, const char *name);

typedef TG_VEC(map_spec) map_list;

/* Each op that takes `dtype`, to each dtype that it can give. */
void add_every_op(tg_ir *ir, map_list *specs, tg_dtype dtype, int lanes);
tg_unit build_maps(tg_ir *ir, map_list specs);

/* The code lives as long as `ir`. */
tg_jit *load_unit(tg_ir *ir, const tg_target *target, const tg_unit *unit);
void *load_routine(tg_ir *ir, const tg_target *target, tg_routine *routine);
map_function *compile_map(tg_ir *ir, const tg_target *target, map_spec spec);

/* Between them, these two take both sides of most choices that depend on the target. */
enum { BASELINE, HOST, RUNNABLE_TARGETS };
const tg_target *runnable_target(tg_ir *ir, int which);

#endif
