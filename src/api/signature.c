/* Nothing here allocates or changes the IR once the contract is made, so runs may share it. */
#include "api/signature.h"

#include <inttypes.h>
#include <stdio.h>

static const tg_port *ports_of(tg_ir *ir, tg_nodes nodes, tg_names names)
{
    tg_port *ports = TG_NEW(&ir->arena, tg_port, nodes.count);
    for (int i = 0; i < nodes.count; i++) {
        const tg_type *type = nodes.at[i]->type;
        ports[i] = (tg_port){names.at[i], tg_type_text(ir, type), type->dtype, type->shape};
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

tg_contract tg_contract_of(tg_ir *ir, const tg_module *module)
{
    const tg_region *body = module->body;
    tg_contract contract = {{ports_of(ir, body->params, module->input_names),
                             ports_of(ir, body->results, module->output_names),
                             dimensions_of(ir, module), body->params.count, body->results.count,
                             module->symbols.count}};
    bool *known = TG_NEW(&ir->arena, bool, module->symbols.count);
    for (int before = -1; before < contract.readings.count;) {
        before = contract.readings.count;
        add_readings(ir, module, known, &contract);
    }
    for (int i = 0; i < module->symbols.count; i++)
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

static _Noreturn void fail_mismatch(tg_status status, argument given)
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
                               const tg_type *type)
{
    tg_buffer buffer = {NULL, type->dtype, type->shape};
    double bytes = (double)tg_dtype_size(type->dtype);
    TG_EACH (length, buffer.shape) {
        *length = tg_executable_evaluate(executable, symbols, *length);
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
        tg_buffer expected = evaluate_type(executable, symbols, type);
        check_lengths(argument_at(signature, inputs, NULL, i), &expected);
    }
    tg_executable_check(executable, symbols);
}

tg_buffer tg_expected_output(const tg_executable *executable, const int64_t *symbols, int index)
{
    return evaluate_type(executable, symbols, executable->module.body->results.at[index]->type);
}

static void check_data(argument given)
{
    tg_dtype dtype = given.buffer->dtype;
    size_t alignment = tg_dtype_size(dtype) / (tg_dtype_is(dtype, TG_COMPLEX) ? 2 : 1);
    if (!given.buffer->data && tg_buffer_bytes(given.buffer))
        tg_fail(TG_ERR_ARG, "the data of %s %s is NULL", given.role, given.port->name);
    if ((uintptr_t)given.buffer->data & (alignment - 1))
        tg_fail(TG_ERR_ARG, "the data of %s %s is not aligned to %zu bytes", given.role,
                given.port->name, alignment);
}

static bool overlap(const tg_buffer *a, const tg_buffer *b)
{
    uintptr_t start_a = (uintptr_t)a->data, start_b = (uintptr_t)b->data;
    const tg_buffer *lower = start_a < start_b ? a : b, *upper = lower == a ? b : a;
    return (uintptr_t)upper->data - (uintptr_t)lower->data < tg_buffer_bytes(lower) &&
           tg_buffer_bytes(upper);
}

void tg_accept_data(const tg_contract *contract, const tg_executable *executable,
                    const int64_t *symbols, const tg_buffer *inputs, const tg_buffer *outputs,
                    void **tensors)
{
    const tg_signature *signature = &contract->signature;
    int first_output = signature->input_count;
    for (int i = 0; i < first_output + signature->output_count; i++) {
        argument given = argument_at(signature, inputs, outputs, i);
        tensors[i] = given.buffer->data;
        if (i >= first_output)
            check_form(given);
        if (i >= first_output && signature->dimension_count) {
            tg_buffer expected = tg_expected_output(executable, symbols, i - first_output);
            check_lengths(given, &expected);
        }
        check_data(given);
        for (int j = 0; i >= first_output && j < i; j++) {
            argument other = argument_at(signature, inputs, outputs, j);
            if (overlap(given.buffer, other.buffer))
                tg_fail(TG_ERR_ARG, "output %s overlaps %s %s", given.port->name, other.role,
                        other.port->name);
        }
    }
}
