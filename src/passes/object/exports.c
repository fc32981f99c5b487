/* An error code is one of the drivers', or one of the further ones that these routines add. */
#include "passes/object/exports.h"

#include "passes/driver/conditions.h"
#include "passes/driver/worker.h"
#include "passes/object/denormals.h"
#include "support/text.h"

#include <string.h>

typedef struct {
    tg_ir *ir;
    const tg_object_contents *object;
    tg_conditions conditions;
    tg_names messages; /* by code */
    tg_unit unit;
} exporter;

#define CHECK "check_dimensions"
#define MESSAGES "messages"
#define MESSAGE_OFFSETS "message_offsets"

static tg_instr *int32(tg_builder *b, int value)
{
    return tg_do_bits(b, TG_SCALAR_OF(TG_I32), (uint64_t)value);
}

static tg_instr *null(tg_builder *b)
{
    return tg_do_bits(b, TG_SCALAR_OF(TG_POINTER), 0);
}

static tg_builder begin(exporter *e, const char *name, tg_value_type result)
{
    tg_builder b = tg_begin_routine(e->ir, name, result);
    TG_PUSH(&e->ir->arena, e->unit.routines, b.routine);
    return b;
}

static tg_builder begin_export(exporter *e, const char *suffix, tg_value_type result)
{
    tg_builder b = begin(e, tg_format(&e->ir->arena, "%s_%s", e->object->prefix, suffix), result);
    b.routine->exported = true;
    return b;
}

static void return_if(tg_builder *b, tg_instr *condition, tg_instr *result)
{
    tg_begin_if(b, condition);
    tg_do_return(b, result);
    tg_end(b);
}

/* Gives the message a new code. */
static void fail_if(exporter *e, tg_builder *b, tg_instr *condition, const char *message)
{
    return_if(b, condition, int32(b, e->messages.count));
    TG_PUSH(&e->ir->arena, e->messages, message);
}

/* The dimensions come first among the arguments. */
static void bind_dimensions(exporter *e, tg_builder *b, tg_instr *args)
{
    const tg_module *module = e->object->module;
    for (int i = 0; i < tg_given_symbol_count(module); i++)
        tg_bind(b, module->symbols.at[i], tg_load_word(b, TG_I64, args, i));
}

static void build_check(exporter *e)
{
    tg_builder b = begin(e, CHECK, TG_SCALAR_OF(TG_I32));
    bind_dimensions(e, &b, tg_do_argument(&b, TG_POINTER));
    for (int i = 0; i < e->conditions.count; i++) {
        if (e->conditions.at[i].stage)
            continue;
        tg_instr *margin = tg_do_expr(&b, e->conditions.at[i].at_least_zero);
        return_if(&b, tg_do_binary(&b, TG_OP_LT, margin, tg_do_int(&b, 0)),
                  int32(&b, TG_FIRST_CONDITION + i));
    }
    tg_do_return(&b, int32(&b, TG_FAULT_NONE));
}

static tg_instr *call_check(tg_builder *b, tg_instr *args)
{
    return tg_do_call(b, TG_SCALAR_OF(TG_I32), tg_do_address(b, CHECK), &args, 1);
}

static tg_instr *choose_entry(exporter *e, tg_builder *b)
{
    tg_instr *level = NULL, *entry = NULL;
    for (int i = e->object->variants.count - 1; i >= 0; i--) {
        const tg_target *target = e->object->variants.at[i].target;
        if (target->level && !level)
            level = tg_do_call(b, TG_SCALAR_OF(TG_I32), tg_do_address(b, TG_CPU_LEVEL), NULL, 0);
        tg_instr *lacks = level ? tg_do_binary(b, TG_OP_LT, level, int32(b, target->level)) : NULL;
        if (lacks && !entry)
            fail_if(
                e, b, lacks,
                tg_format(&e->ir->arena, "this processor lacks instructions of %s", target->cpu));
        tg_instr *own =
            tg_do_address(b, tg_format(&e->ir->arena, "%s.%s", target->cpu, TG_DRIVER_ENTRY));
        entry = entry ? tg_do_select(b, lacks, entry, own) : own;
    }
    return entry;
}

static tg_instr *header_differs(exporter *e, tg_builder *b, tg_instr *file, size_t offset)
{
    int64_t expected;
    memcpy(&expected, (const char *)e->object->weights_file + offset, sizeof expected);
    tg_instr *found = tg_load_word(b, TG_I64, file, (int64_t)offset / TG_WORD_BYTES);
    return tg_do_binary(b, TG_OP_NE, found, tg_do_int(b, expected));
}

/* Gives the block that follows the header. */
static tg_instr *check_weights(exporter *e, tg_builder *b, tg_instr *file)
{
    fail_if(e, b, tg_do_binary(b, TG_OP_EQ, file, null(b)), "the weights are NULL");
    file = tg_do_pin(b, file);
    fail_if(e, b, header_differs(e, b, file, offsetof(tg_weights_header, magic)),
            "the weights are not a file of tgraph's");
    fail_if(e, b, header_differs(e, b, file, offsetof(tg_weights_header, version)),
            "the file of weights has another version of the format");
    tg_instr *other_size = header_differs(e, b, file, offsetof(tg_weights_header, size));
    tg_instr *other_hash = header_differs(e, b, file, offsetof(tg_weights_header, hash));
    fail_if(e, b, tg_do_binary(b, TG_OP_OR, other_size, other_hash),
            "the file of weights was not written with this object");
    return tg_do_offset(b, file, tg_do_int(b, sizeof(tg_weights_header)), 1);
}

/* What the driver's entry takes. */
typedef struct {
    tg_instr *tensors, *weights;
} unpacked;

static void unpack_state(exporter *e, tg_builder *b, tg_instr *state, tg_instr *tensors)
{
    fail_if(e, b, tg_do_binary(b, TG_OP_EQ, state, null(b)), "the state is NULL");
    TG_EACH (field, e->object->arguments.states) {
        tg_instr *place = tg_do_offset(b, state, tg_do_int(b, field->offset), 1);
        tg_store_word(b, tensors, field->pair.input, place);
        tg_store_word(b, tensors, e->object->module->input_names.count + field->pair.output, place);
    }
}

static unpacked unpack(exporter *e, tg_builder *b, tg_instr *args)
{
    const tg_module *module = e->object->module;
    int input_count = module->input_names.count;
    int64_t tensor_count = input_count + module->output_names.count;
    unpacked run = {tg_do_local(b, (tensor_count + 1) * TG_WORD_BYTES),
                    tg_do_address(b, TG_WEIGHTS)};
    tg_instr *unwanted_length = tg_word_address(b, run.tensors, tensor_count);

    tg_word_moves moves = {};
    TG_EACH (field, e->object->arguments.fields) {
        int position = (int)(field - e->object->arguments.fields.at);
        tg_instr *word = tg_load_word(b, TG_POINTER, args, position);
        switch (field->kind) {
        case TG_ARGUMENT_DIMENSION:
            break;
        case TG_ARGUMENT_INPUT:
            TG_PUSH(&e->ir->arena, moves, (tg_word_move){field->index, position});
            break;
        case TG_ARGUMENT_OUTPUT:
            TG_PUSH(&e->ir->arena, moves, (tg_word_move){input_count + field->index, position});
            break;
        case TG_ARGUMENT_LENGTH:
            word = tg_do_select(b, tg_do_binary(b, TG_OP_EQ, word, null(b)), unwanted_length, word);
            tg_store_word(b, run.tensors, input_count + field->index, word);
            break;
        case TG_ARGUMENT_STATE:
            unpack_state(e, b, word, run.tensors);
            break;
        case TG_ARGUMENT_WEIGHTS:
            run.weights = check_weights(e, b, word);
            break;
        }
    }
    tg_move_words(b, &e->unit, run.tensors, args, moves);
    return run;
}

static void build_run(exporter *e)
{
    tg_builder builder = begin_export(e, "run", TG_SCALAR_OF(TG_I32)), *b = &builder;
    tg_instr *args = tg_do_argument(b, TG_POINTER), *workspace = tg_do_argument(b, TG_POINTER);
    tg_flushing flushing = {.threads = tg_do_argument(b, TG_POINTER)};
    tg_instr *code = call_check(b, args);
    return_if(b, tg_do_cast(b, code, TG_BOOL), code);
    fail_if(e, b, tg_do_binary(b, TG_OP_EQ, workspace, null(b)), "the workspace is NULL");
    tg_instr *entry = choose_entry(e, b);
    unpacked run = unpack(e, b, args);

    if (e->object->flushes_denormals)
        flushing = tg_begin_flushing(b, &e->unit, flushing.threads);
    tg_instr *arguments[] = {args, run.tensors, workspace, flushing.threads, null(b), run.weights};
    code = tg_do_call(b, TG_SCALAR_OF(TG_I32), entry, arguments, TG_COUNT_OF(arguments));
    if (e->object->flushes_denormals)
        tg_end_flushing(b, flushing);
    tg_do_return(b, code);
}

/* Enough for any variant, and never zero, which neither an array nor an allocation may be. */
static tg_stage_size workspace_size(tg_ir *ir, const tg_object_contents *object)
{
    tg_stage_size size = {TG_ALIGNMENT};
    TG_EACH (variant, object->variants) {
        const tg_driver *driver = &variant->driver;
        size.shared_bytes = tg_expr_max(ir, size.shared_bytes, driver->shared_bytes);
        size.bytes_per_thread = tg_expr_max(ir, size.bytes_per_thread, driver->bytes_per_thread);
    }
    return size;
}

int64_t tg_most_workspace_bytes(tg_ir *ir, const tg_object_contents *object)
{
    tg_stage_size size = workspace_size(ir, object);
    int64_t most = tg_expr_range(ir, tg_expr_add(ir, size.shared_bytes, size.bytes_per_thread)).max;
    if (!tg_is_number(most))
        tg_fail(TG_ERR_ARG, "at the upper bounds of the dimensions the workspace is too large");
    return most;
}

static void build_workspace_bytes(exporter *e)
{
    tg_builder b = begin_export(e, "workspace_bytes", TG_SCALAR_OF(TG_I64));
    tg_instr *args = tg_do_argument(&b, TG_POINTER);
    tg_instr *asked = tg_do_cast(&b, tg_do_argument(&b, TG_I32), TG_I64);
    return_if(&b, tg_do_cast(&b, call_check(&b, args), TG_BOOL), tg_do_int(&b, TG_ALIGNMENT));

    bind_dimensions(e, &b, args);
    tg_stage_size size = workspace_size(e->ir, e->object);
    tg_instr *threads = tg_do_binary(&b, TG_OP_MAXIMUM, asked, tg_do_int(&b, 1));
    tg_instr *each = tg_do_expr(&b, size.bytes_per_thread);
    tg_do_return(&b, tg_do_mul_add(&b, threads, each, tg_do_expr(&b, size.shared_bytes)));
}

static void build_reset(exporter *e)
{
    tg_builder b = begin_export(e, "reset", TG_NO_VALUE);
    tg_instr *state = tg_do_argument(&b, TG_POINTER);
    tg_instr *end = tg_do_int(&b, e->object->arguments.state_bytes);
    tg_instr *line = tg_begin_loop(&b, tg_do_int(&b, 0), end, TG_ALIGNMENT);
    tg_do_store(&b, tg_do_offset(&b, state, line, 1),
                tg_do_bits(&b, (tg_value_type){TG_U8, TG_ALIGNMENT}, 0), NULL);
    tg_end(&b);
}

/* Offsets stand in for pointers, which would need relocation. */
static void add_messages(exporter *e)
{
    tg_arena *arena = &e->ir->arena;
    int64_t *offsets = TG_NEW(arena, int64_t, e->messages.count);
    tg_text text = {arena};
    for (int code = 0; code < e->messages.count; code++) {
        offsets[code] = (int64_t)text.length;
        tg_text_add(&text, "%s%c", e->messages.at[code], '\0');
    }
    TG_PUSH(arena, e->unit.globals, (tg_global){MESSAGES, text.bytes, text.length});
    TG_PUSH(arena, e->unit.globals,
            (tg_global){MESSAGE_OFFSETS, offsets, (size_t)e->messages.count * sizeof *offsets});
}

static void build_error(exporter *e)
{
    int unknown = e->messages.count;
    TG_PUSH(&e->ir->arena, e->messages, "unknown error code");
    add_messages(e);

    tg_builder b = begin_export(e, "error", TG_SCALAR_OF(TG_POINTER));
    tg_instr *code = tg_do_cast(&b, tg_do_argument(&b, TG_U32), TG_I64);
    tg_instr *entry = tg_do_binary(&b, TG_OP_MINIMUM, code, tg_do_int(&b, unknown));
    tg_instr *place = tg_do_offset(&b, tg_do_address(&b, MESSAGE_OFFSETS), entry, TG_WORD_BYTES);
    tg_instr *offset = tg_load_word(&b, TG_I64, place, 0);
    tg_do_return(&b, tg_do_offset(&b, tg_do_address(&b, MESSAGES), offset, 1));
}

static void check_function(const tg_unit *exports, const char *name)
{
    if (!*name)
        tg_fail(TG_ERR_ARG, "an object calls a C function by name, but one has none");
    TG_EACH (routine, exports->routines)
        if ((*routine)->exported && !strcmp((*routine)->name, name))
            tg_fail(TG_ERR_ARG, "the C function %s needs another name: the object exports that one",
                    name);
}

tg_unit tg_build_exports(tg_ir *ir, const tg_object_contents *object)
{
    exporter e = {ir, object, tg_conditions_of(ir, object->module)};
    TG_EACH (message, object->faults.messages)
        TG_PUSH(&ir->arena, e.messages, *message);

    build_check(&e);
    build_run(&e);
    build_workspace_bytes(&e);
    if (object->arguments.states.count)
        build_reset(&e);
    build_error(&e);
    TG_EACH (function, object->variants.at[0].driver.functions)
        check_function(&e.unit, (*function)->name);
    return e.unit;
}
