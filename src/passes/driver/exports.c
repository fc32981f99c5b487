/* PREFIX_args is an array of words: the given symbols, then the inputs, then the outputs. An error
 * code is a tg_fault, or TG_FAULT_COUNT plus the number of a broken condition. */
#include "passes/driver/exports.h"

#include "passes/driver/conditions.h"
#include "passes/driver/worker.h"
#include "support/text.h"

#include <string.h>

typedef struct {
    tg_ir *ir;
    const tg_module *module;
    tg_driver *driver;
    const char *prefix;
    tg_conditions conditions;
} exporter;

#define CHECK "check_dimensions"
#define MESSAGES "messages"
#define MESSAGE_OFFSETS "message_offsets"

static tg_instr *int32(tg_builder *b, int value)
{
    return tg_do_bits(b, TG_SCALAR_OF(TG_I32), (uint64_t)value);
}

static tg_builder begin(exporter *e, const char *name, tg_dtype result)
{
    tg_builder b = tg_begin_routine(e->ir, name, TG_SCALAR_OF(result));
    TG_PUSH(&e->ir->arena, e->driver->unit.routines, b.routine);
    return b;
}

static tg_builder begin_export(exporter *e, const char *suffix, tg_dtype result)
{
    tg_builder b = begin(e, tg_format(&e->ir->arena, "%s_%s", e->prefix, suffix), result);
    b.routine->exported = true;
    return b;
}

static void return_if(tg_builder *b, tg_instr *condition, tg_instr *result)
{
    tg_begin_if(b, condition);
    tg_do_return(b, result);
    tg_end(b);
}

static void build_check(exporter *e)
{
    tg_builder b = begin(e, CHECK, TG_I32);
    tg_bind_symbols(&b, e->module, tg_do_argument(&b, TG_POINTER));
    for (int i = 0; i < e->conditions.count; i++) {
        if (e->conditions.at[i].stage)
            continue;
        tg_instr *margin = tg_do_expr(&b, e->conditions.at[i].at_least_zero);
        return_if(&b, tg_do_binary(&b, TG_OP_LT, margin, tg_do_int(&b, 0)),
                  int32(&b, TG_FAULT_COUNT + i));
    }
    tg_do_return(&b, int32(&b, TG_FAULT_NONE));
}

static tg_instr *call_check(tg_builder *b, tg_instr *args)
{
    return tg_do_call(b, TG_SCALAR_OF(TG_I32), tg_do_address(b, CHECK), &args, 1);
}

static void build_run(exporter *e)
{
    tg_builder b = begin_export(e, "run", TG_I32);
    tg_instr *args = tg_do_argument(&b, TG_POINTER), *workspace = tg_do_argument(&b, TG_POINTER);
    tg_instr *threads = tg_do_argument(&b, TG_POINTER);
    tg_instr *code = call_check(&b, args);
    return_if(&b, tg_do_cast(&b, code, TG_BOOL), code);

    tg_instr *tensors = tg_word_address(&b, args, tg_given_symbol_count(e->module));
    tg_instr *null = tg_do_bits(&b, TG_SCALAR_OF(TG_POINTER), 0);
    tg_instr *arguments[] = {args, tensors, workspace, threads, null, null};
    tg_do_return(&b, tg_do_call(&b, TG_SCALAR_OF(TG_I32), tg_do_address(&b, TG_DRIVER_ENTRY),
                                arguments, TG_COUNT_OF(arguments)));
}

/* Never zero, which neither an array nor an allocation may safely be. */
static tg_dim shared_bytes(tg_ir *ir, const tg_driver *driver)
{
    return tg_expr_max(ir, driver->shared_bytes, TG_ALIGNMENT);
}

int64_t tg_most_workspace_bytes(tg_ir *ir, const tg_driver *driver)
{
    tg_dim bytes = tg_expr_add(ir, shared_bytes(ir, driver), driver->bytes_per_thread);
    return tg_expr_range(ir, bytes).max;
}

static void build_workspace_bytes(exporter *e)
{
    tg_builder b = begin_export(e, "workspace_bytes", TG_I64);
    tg_instr *args = tg_do_argument(&b, TG_POINTER);
    tg_instr *asked = tg_do_cast(&b, tg_do_argument(&b, TG_I32), TG_I64);
    return_if(&b, tg_do_cast(&b, call_check(&b, args), TG_BOOL), tg_do_int(&b, TG_ALIGNMENT));

    tg_bind_symbols(&b, e->module, args);
    tg_instr *threads = tg_do_binary(&b, TG_OP_MAXIMUM, asked, tg_do_int(&b, 1));
    tg_instr *each = tg_do_expr(&b, e->driver->bytes_per_thread);
    tg_instr *shared = tg_do_expr(&b, shared_bytes(e->ir, e->driver));
    tg_do_return(&b, tg_do_mul_add(&b, threads, each, shared));
}

/* Offsets stand in for pointers, which would need relocation. Returns the number of codes; the
 * message after theirs is for any other number. */
static int add_messages(exporter *e)
{
    tg_arena *arena = &e->ir->arena;
    int code_count = TG_FAULT_COUNT + e->conditions.count;
    int64_t *offsets = TG_NEW(arena, int64_t, code_count + 1);
    tg_text text = {arena};
    for (int code = 0; code <= code_count; code++) {
        const char *message = "unknown error code";
        if (code < TG_FAULT_COUNT)
            message = tg_fault_message(code);
        else if (code < code_count)
            message = e->conditions.at[code - TG_FAULT_COUNT].message;
        offsets[code] = (int64_t)text.length;
        tg_text_add(&text, "%s%c", message, '\0');
    }
    tg_unit *unit = &e->driver->unit;
    TG_PUSH(arena, unit->globals, (tg_global){MESSAGES, text.bytes, text.length});
    TG_PUSH(arena, unit->globals,
            (tg_global){MESSAGE_OFFSETS, offsets, (size_t)(code_count + 1) * sizeof *offsets});
    return code_count;
}

static void build_error(exporter *e)
{
    tg_builder b = begin_export(e, "error", TG_POINTER);
    tg_instr *code = tg_do_cast(&b, tg_do_argument(&b, TG_U32), TG_I64);
    tg_instr *entry = tg_do_binary(&b, TG_OP_MINIMUM, code, tg_do_int(&b, add_messages(e)));
    tg_instr *place = tg_do_offset(&b, tg_do_address(&b, MESSAGE_OFFSETS), entry, TG_WORD_BYTES);
    tg_instr *offset = tg_load_word(&b, TG_I64, place, 0);
    tg_do_return(&b, tg_do_offset(&b, tg_do_address(&b, MESSAGES), offset, 1));
}

static void check_function(const tg_unit *unit, const char *name)
{
    if (!*name)
        tg_fail(TG_ERR_ARG, "an object calls a C function by name, but one has none");
    bool is_taken = false;
    TG_EACH (routine, unit->routines)
        is_taken |= !strcmp((*routine)->name, name);
    TG_EACH (global, unit->globals)
        is_taken |= !strcmp(global->name, name);
    if (is_taken)
        tg_fail(TG_ERR_ARG, "the C function %s needs another name: the object uses that one", name);
}

void tg_add_exports(tg_ir *ir, const tg_module *module, tg_driver *driver, const char *prefix)
{
    exporter e = {ir, module, driver, prefix, tg_conditions_of(ir, module)};
    build_check(&e);
    build_run(&e);
    build_workspace_bytes(&e);
    build_error(&e);
    TG_EACH (function, driver->functions)
        check_function(&driver->unit, (*function)->name);
}
