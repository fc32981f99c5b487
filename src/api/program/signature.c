/* Nothing here allocates or changes the IR once the contract is made, so runs may share it. */
#include "api/program/signature.h"

#include "support/numbers.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static tg_port *ports_of(tg_ir *ir, tg_nodes nodes, tg_names names)
{
    tg_port *ports = TG_NEW(&ir->arena, tg_port, nodes.count);
    for (int i = 0; i < nodes.count; i++) {
        const tg_type *type = nodes.at[i]->type;
        ports[i] = (tg_port){names.at[i], tg_type_text(ir, type), type->dtype, type->shape, -1};
        TG_EACH (length, ports[i].shape)
            *length = tg_is_number(*length) ? *length : -1;
    }
    return ports;
}

static const tg_dimension *dimensions_of(tg_ir *ir, const tg_module *module)
{
    tg_dimension *dimensions = TG_NEW(&ir->arena, tg_dimension, module->symbols.count);
    for (int i = 0; i < module->symbols.count; i++) {
        const tg_atom *symbol = tg_expr_atom(ir, module->symbols.at[i]);
        dimensions[i] = (tg_dimension){symbol->name, symbol->range.min, symbol->range.max};
    }
    return dimensions;
}

/* Completes `reading` if `length` is linear in its one unknown symbol. */
static bool solve(tg_ir *ir, const tg_module *module, const bool *known, tg_dim length,
                  tg_reading *reading)
{
    int unknowns = 0;
    for (int i = 0; i < module->symbols.count; i++)
        if (!known[i] && tg_expr_uses(ir, length, module->symbols.at[i])) {
            reading->symbol = i;
            unknowns++;
        }
    if (unknowns != 1)
        return false;
    tg_dim symbol = module->symbols.at[reading->symbol];
    if (!tg_expr_stride(ir, length, symbol, &reading->stride) || !tg_is_number(reading->stride))
        return false;
    reading->rest = tg_expr_mul_add(ir, symbol, -reading->stride, length);
    return true;
}

static void add_readings(tg_ir *ir, const tg_module *module, bool *known, tg_contract *contract)
{
    for (int input = 0; input < module->body->params.count; input++) {
        const tg_shape *shape = &module->body->params.at[input]->type->shape;
        for (int axis = 0; axis < shape->count; axis++) {
            tg_reading reading = {.input = input, .axis = axis};
            if (solve(ir, module, known, shape->at[axis], &reading)) {
                known[reading.symbol] = true;
                TG_PUSH(&ir->arena, contract->readings, reading);
            }
        }
    }
}

static int *stages_of_outputs(tg_ir *ir, const tg_region *body)
{
    int *stages = TG_NEW(&ir->arena, int, body->results.count);
    for (int i = 0; i < body->results.count; i++)
        TG_EACH (length, body->results.at[i]->type->shape)
            stages[i] = (int)tg_greater(stages[i], tg_lengths_needed(ir, body, *length));
    return stages;
}

tg_contract tg_contract_of(tg_ir *ir, const tg_module *module)
{
    const tg_region *body = module->body;
    tg_port *inputs = ports_of(ir, body->params, module->input_names);
    tg_port *outputs = ports_of(ir, body->results, module->output_names);
    TG_EACH (state, module->states) {
        inputs[state->input].partner = state->output;
        outputs[state->output].partner = state->input;
    }
    tg_contract contract = {{inputs, outputs, dimensions_of(ir, module), body->params.count,
                             body->results.count - tg_lengths_of(body).count,
                             tg_given_symbol_count(module)},
                            .output_stages = stages_of_outputs(ir, body)};
    bool *known = TG_NEW(&ir->arena, bool, module->symbols.count);
    for (int before = -1; before < contract.readings.count;) {
        before = contract.readings.count;
        add_readings(ir, module, known, &contract);
    }
    for (int i = 0; i < contract.signature.dimension_count; i++)
        if (!known[i])
            tg_fail(TG_ERR_ARG,
                    "dimension %s does not follow from the shapes of the inputs, so it "
                    "needs a value",
                    contract.signature.dimensions[i].name);
    return contract;
}

size_t tg_buffer_bytes(const tg_buffer *buffer)
{
    size_t bytes = tg_dtype_size(buffer->dtype);
    TG_EACH (length, buffer->shape)
        bytes *= (size_t)*length;
    return bytes;
}

typedef struct {
    char at[16 + 21 * TG_MAX_RANK];
} type_text;

static type_text text_of(const tg_buffer *buffer)
{
    type_text text;
    int end = snprintf(text.at, sizeof text.at, "%s[", tg_dtype_name(buffer->dtype));
    for (int axis = 0; axis < buffer->shape.count; axis++)
        end += snprintf(text.at + end, sizeof text.at - (size_t)end, "%s%" PRId64, axis ? "," : "",
                        buffer->shape.at[axis]);
    snprintf(text.at + end, sizeof text.at - (size_t)end, "]");
    return text;
}

/* One input or output, as the caller gave it. */
typedef struct {
    const char *role;
    const tg_port *port;
    const tg_buffer *buffer;
} argument;

/* Inputs come first, then outputs. */
static argument argument_at(const tg_signature *signature, const tg_buffer *inputs,
                            const tg_buffer *outputs, int index)
{
    if (index < signature->input_count)
        return (argument){"input", &signature->inputs[index], &inputs[index]};
    index -= signature->input_count;
    return (argument){"output", &signature->outputs[index], &outputs[index]};
}

[[noreturn]] static void fail_mismatch(tg_status status, argument given)
{
    tg_fail(status, "%s %s is %s but must be %s", given.role, given.port->name,
            text_of(given.buffer).at, given.port->type);
}

/* All that can be checked without the symbols. */
static void check_form(argument given)
{
    const tg_buffer *buffer = given.buffer;
    if (!tg_dtype_name(buffer->dtype) || buffer->shape.count < 0 ||
        buffer->shape.count > TG_MAX_RANK)
        tg_fail(TG_ERR_ARG, "%s %s has dtype number %d and rank %d but must be %s", given.role,
                given.port->name, (int)buffer->dtype, buffer->shape.count, given.port->type);
    if (buffer->dtype != given.port->dtype)
        fail_mismatch(TG_ERR_DTYPE, given);
    if (buffer->shape.count != given.port->shape.count)
        fail_mismatch(TG_ERR_SHAPE, given);
    for (int axis = 0; axis < buffer->shape.count; axis++) {
        int64_t length = buffer->shape.at[axis], fixed = given.port->shape.at[axis];
        if (length < 0 || length >= TG_DIM_LIMIT || (fixed >= 0 && length != fixed))
            fail_mismatch(TG_ERR_SHAPE, given);
    }
}

static tg_buffer evaluate_type(const tg_executable *executable, const int64_t *symbols,
                               const tg_type *type, int stage)
{
    tg_buffer buffer = {NULL, type->dtype, type->shape};
    double bytes = (double)tg_dtype_size(type->dtype);
    TG_EACH (length, buffer.shape) {
        bool is_known =
            tg_lengths_needed(executable->ir, executable->module.body, *length) <= stage;
        *length = is_known ? tg_executable_evaluate(executable, symbols, *length) : -1;
        bytes *= (double)*length;
    }
    if (bytes >= (double)TG_DIM_LIMIT)
        tg_fail(TG_ERR_SHAPE, "a tensor of %s is too large", text_of(&buffer).at);
    return buffer;
}

static void check_lengths(argument given, const tg_buffer *expected)
{
    if (!tg_ints_equal(&given.buffer->shape, &expected->shape))
        tg_fail(TG_ERR_SHAPE, "%s %s is %s but must be %s, which here is %s", given.role,
                given.port->name, text_of(given.buffer).at, given.port->type, text_of(expected).at);
}

void tg_accept_inputs(const tg_contract *contract, const tg_executable *executable,
                      const tg_buffer *inputs, int64_t *symbols)
{
    const tg_signature *signature = &contract->signature;
    if (!signature->input_count)
        return;
    if (!inputs)
        tg_fail(TG_ERR_ARG, "the list of inputs is NULL");
    for (int i = 0; i < signature->input_count; i++)
        check_form(argument_at(signature, inputs, NULL, i));
    if (!signature->dimension_count)
        return;

    TG_EACH (reading, contract->readings) {
        int64_t length = inputs[reading->input].shape.at[reading->axis];
        int64_t rest = tg_executable_evaluate(executable, symbols, reading->rest);
        symbols[reading->symbol] = (length - rest) / reading->stride;
    }
    for (int i = 0; i < signature->input_count; i++) {
        const tg_type *type = executable->module.body->params.at[i]->type;
        tg_buffer expected = evaluate_type(executable, symbols, type, 0);
        check_lengths(argument_at(signature, inputs, NULL, i), &expected);
    }
    tg_executable_check(executable, symbols);
}

tg_buffer tg_expected_output(const tg_executable *executable, const int64_t *symbols, int index,
                             int stage)
{
    const tg_type *type = executable->module.body->results.at[index]->type;
    return evaluate_type(executable, symbols, type, stage);
}

void tg_accept_output_shapes(const tg_contract *contract, const tg_executable *executable,
                             const int64_t *symbols, const tg_buffer *outputs, int stage)
{
    const tg_signature *signature = &contract->signature;
    for (int i = 0; executable->module.symbols.count && i < signature->output_count; i++) {
        if (contract->output_stages[i] != stage || signature->outputs[i].partner >= 0)
            continue;
        tg_buffer expected = tg_expected_output(executable, symbols, i, stage);
        check_lengths((argument){"output", &signature->outputs[i], &outputs[i]}, &expected);
    }
}

static void check_data(argument given)
{
    tg_dtype dtype = given.buffer->dtype;
    size_t alignment = tg_dtype_size(tg_dtype_part(dtype));
    if (!given.buffer->data && tg_buffer_bytes(given.buffer))
        tg_fail(TG_ERR_ARG, "the data of %s %s is NULL", given.role, given.port->name);
    if ((uintptr_t)given.buffer->data & (alignment - 1))
        tg_fail(TG_ERR_ARG, "the data of %s %s is not aligned to %zu bytes", given.role,
                given.port->name, alignment);
}

static int by_start(const void *left, const void *right)
{
    const tg_extent *a = left, *b = right;
    return a->start != b->start ? (a->start > b->start) - (a->start < b->start)
                                : a->argument - b->argument;
}

/* Runs usually pass the same buffers again, which are then in order already. */
static void sort_extents(const tg_signature *signature, const tg_buffer *inputs,
                         const tg_buffer *outputs, tg_extent *extents, int count)
{
    bool is_sorted = true;
    for (int i = 0; i < count; i++) {
        int number = extents[i].argument;
        bool is_output = number >= signature->input_count;
        extents[i] = (tg_extent){.argument = number};
        if (!is_output ||
            (outputs && signature->outputs[number - signature->input_count].partner < 0)) {
            const tg_buffer *buffer = argument_at(signature, inputs, outputs, number).buffer;
            extents[i].start = (uintptr_t)buffer->data;
            extents[i].end = extents[i].start + tg_buffer_bytes(buffer);
        }
        is_sorted &= !i || extents[i - 1].start <= extents[i].start;
    }
    if (!is_sorted)
        qsort(extents, (size_t)count, sizeof *extents, by_start);
}

static void check_overlaps(const tg_signature *signature, const tg_buffer *inputs,
                           const tg_buffer *outputs, tg_extent *extents)
{
    int count = signature->input_count + signature->output_count;
    sort_extents(signature, inputs, outputs, extents, count);
    tg_extent furthest = {}, furthest_written = {};
    for (const tg_extent *extent = extents; extent < extents + count; extent++) {
        if (extent->start == extent->end)
            continue;
        bool is_written = extent->argument >= signature->input_count ||
                          signature->inputs[extent->argument].partner >= 0;
        const tg_extent *rival = is_written ? &furthest : &furthest_written;
        if (extent->start < rival->end) {
            argument a = argument_at(signature, inputs, outputs,
                                     (int)tg_greater(extent->argument, rival->argument));
            argument b = argument_at(signature, inputs, outputs,
                                     (int)tg_lesser(extent->argument, rival->argument));
            tg_fail(TG_ERR_ARG, "%s %s overlaps %s %s", a.role, a.port->name, b.role, b.port->name);
        }
        if (extent->end > furthest.end)
            furthest = *extent;
        if (is_written)
            furthest_written = *extent;
    }
}

static void *accept_output(argument given, const tg_buffer *inputs)
{
    if (given.port->partner < 0) {
        check_form(given);
        check_data(given);
        return given.buffer->data;
    }
    void *state = inputs[given.port->partner].data;
    if (given.buffer->data && given.buffer->data != state)
        tg_fail(TG_ERR_ARG, "output %s is a state, so its data must be NULL or that of its input",
                given.port->name);
    return state;
}

void tg_accept_data(const tg_contract *contract, const tg_buffer *inputs, const tg_buffer *outputs,
                    void **tensors, tg_extent *extents)
{
    const tg_signature *signature = &contract->signature;
    for (int i = 0; i < signature->input_count; i++) {
        check_data(argument_at(signature, inputs, NULL, i));
        tensors[i] = inputs[i].data;
    }
    for (int i = signature->input_count;
         outputs && i < signature->input_count + signature->output_count; i++)
        tensors[i] = accept_output(argument_at(signature, inputs, outputs, i), inputs);
    check_overlaps(signature, inputs, outputs, extents);
}
