/* From the loop IR to machine code. Failures unwind, and any thread may call any of these. */
#ifndef TG_CODEGEN_CODEGEN_H
#define TG_CODEGEN_CODEGEN_H

#include "ir/loop.h"
#include "ir/target.h"
#include "support/file.h"

/* This machine. The record lives as long as the process. */
const tg_target *tg_host_target(void);

/* A NULL `triple` is the host's. A NULL `cpu` is the architecture's baseline, and "native" is the
 * host's. Fails with TG_ERR_ARG on an unknown triple or CPU. */
const tg_target *tg_find_target(tg_arena *arena, const char *triple, const char *cpu);

typedef TG_VEC(const tg_target *) tg_targets;

/* A target for each CPU in a list with commas, from the highest level to the lowest. A NULL list
 * stands for the architecture's baseline and its common levels. */
tg_targets tg_find_targets(tg_arena *arena, const char *triple, const char *cpu_list);

/* What to report as progress before any of the calls below. */
#define TG_GENERATING_CODE "generating code"

typedef struct {
    unsigned version[3];
    tg_bytes id; /* see tg_build_id */
} tg_llvm_build;

tg_llvm_build tg_this_llvm(void);

typedef enum { TG_CODE_LLVM_IR, TG_CODE_ASSEMBLY, TG_CODE_OBJECT } tg_code_format;

typedef struct {
    const char *bytes; /* text is followed by a NUL */
    size_t size;
} tg_code;

/* The routines of a unit, to read or measure. They refer to its globals without holding them. The
 * result lives as long as `arena`. */
tg_code tg_emit_unit(tg_arena *arena, const tg_target *target, const tg_unit *unit,
                     tg_code_format format);

/* A unit within an object. The others refer to what it does not export as SCOPE.NAME. */
typedef struct {
    const char *scope;
    const tg_target *target;
    tg_unit unit;
} tg_scoped_unit;

typedef struct {
    tg_pieces file;      /* these live as long as the arena and the weights */
    int64_t stack_bytes; /* a bound, if the first unit calls just one of the others at a time */
} tg_object;

/* What lies at TG_WEIGHTS and at TG_TABLES. */
typedef struct {
    tg_pieces weights, tables;
} tg_object_data;

/* Position-independent code for one triple, in which only exported routines are visible.
 * Fails with TG_ERR_UNSUPPORTED if it could not reach all the weights. */
tg_object tg_emit_object(tg_arena *arena, const tg_scoped_unit *units, int count,
                         tg_object_data data);

/* Some of the routines of a unit, as an object for tg_jit_load. */
typedef struct {
    const char *routine; /* the name of any one of them */
    tg_code object;
} tg_part;

typedef TG_VEC(tg_part) tg_parts;

/* Compiles on up to `threads` threads. The result lives as long as `arena` and `unit`. */
tg_parts tg_emit_parts(tg_arena *arena, const tg_target *target, const tg_unit *unit, int threads);

/* Whether TGRAPH_JIT_NAMES asks for gdb, so that code gets the tables by which it walks stacks. */
bool tg_serves_gdb(void);

/* A unit's code, loaded into this process. */
typedef struct tg_jit tg_jit;

/* The parts must be for a target that this machine can run. External names are found among the
 * process's own. The bytes of the globals must outlive the result, which needs nothing else. */
tg_jit *tg_jit_load(tg_parts parts, tg_globals globals);

/* The address of a routine. Fails if there is none of that name. */
void *tg_jit_find(tg_jit *jit, const char *name);

/* Returns the code's memory. Accepts NULL. */
void tg_jit_free(tg_jit *jit);

#endif
