/* The parts that turn the loop IR into LLVM IR, from the largest to the smallest. */
#ifndef TG_CODEGEN_EMIT_H
#define TG_CODEGEN_EMIT_H

#include "codegen/codegen.h"
#include "codegen/values.h"

/* tg_emit_unit for a part of a unit, whose other parts may refer to any of its routines. */
tg_code tg_emit_part(tg_arena *arena, const tg_target *target, const tg_unit *part);

/* An error or warning from LLVM fails tg_finish_module, unless `claims` takes it. */
typedef struct tg_diagnostics {
    bool (*claims)(void *data, const char *message); /* may be NULL, and must not unwind */
    void *data;
    tg_error complaint;
} tg_diagnostics;

/* An empty module, which lives as long as `arena`. */
tg_emitter tg_begin_module(tg_arena *arena, const tg_target *target, LLVMTargetMachineRef machine);
tg_code tg_finish_module(tg_arena *arena, tg_emitter *e, LLVMTargetMachineRef machine,
                         tg_code_format format);

/* For code that will run in this process. Does nothing in a build without that sanitizer. */
void tg_show_to_thread_sanitizer(tg_emitter *e, LLVMTargetMachineRef machine);

const char *tg_scoped_name(const tg_emitter *e, const char *name);

/* A function for the emitter's target. */
tg_value tg_add_function(tg_emitter *e, const char *name, LLVMTypeRef signature);
void tg_set_option(tg_emitter *e, tg_value function, const char *key, const char *setting);

tg_value tg_declare_routine(tg_emitter *e, const tg_routine *routine);
void tg_define_routine(tg_emitter *e, const tg_routine *routine);

/* Defines those of the routines that loop.h promises which the module refers to, and on Windows
 * the one that touches each page of a large frame. */
void tg_define_processor_routines(tg_emitter *e);
#define TG_PROBE_STACK "tg.probe_stack"

/* `dtype` is that of the last operand. Casts have their own function. */
tg_value tg_emit_elementwise(tg_emitter *e, tg_op op, tg_dtype dtype, const tg_value *in,
                             int count);
tg_value tg_emit_complex(tg_emitter *e, tg_op op, tg_dtype dtype, const tg_value *in);
tg_value tg_emit_mul_add(tg_emitter *e, tg_dtype dtype, const tg_value *in);
tg_value tg_emit_dot_add(tg_emitter *e, tg_dtype x_dtype, tg_dtype y_dtype, bool small,
                         const tg_value *in);
tg_value tg_emit_cast(tg_emitter *e, tg_value x, tg_dtype from, tg_dtype to);

static inline bool is_half(tg_dtype dtype)
{
    return dtype == TG_F16 || dtype == TG_BF16;
}

static inline bool is_complex(tg_dtype dtype)
{
    return dtype == TG_C64 || dtype == TG_C128;
}

/* A place in memory: `type.lanes` elements in a row, or with `elements` those that it numbers. */
typedef struct {
    tg_value_type type;
    tg_value pointer;
    tg_value elements; /* may be NULL */
    tg_value mask;     /* may be NULL */
} tg_access;

tg_value tg_emit_read(tg_emitter *e, tg_access access);
void tg_emit_write(tg_emitter *e, tg_access access, tg_value x);
void tg_emit_prefetch(tg_emitter *e, tg_value pointer);
tg_value tg_emit_local(tg_emitter *e, int64_t bytes);
void tg_emit_await(tg_emitter *e, tg_value pointer, tg_value least, bool is_signed);

#endif
