/* A program against the interpreter, and the search for the first operation at which they part. */
#include "api/program/program.h"

#include "ir/build.h"
#include "ir/element.h"
#include "ir/transfer.h"
#include "ir/walk.h"
#include "support/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* As a share of the largest finite magnitude. Integers and bools must be equal. */
static const double tolerances[TG_DTYPE_COUNT] = {
    [TG_F16] = 1e-2, [TG_BF16] = 5e-2, [TG_F32] = 1e-4, [TG_F64] = 1e-10};

/* The element that differs most. A complex number counts as its two parts. */
typedef struct {
    bool is_too_large;
    double error;
    int64_t position;
    double got, expected;
} difference;

static double distance(double got, double expected)
{
    if (got == expected || (isnan(got) && isnan(expected)))
        return 0;
    return isfinite(got) && isfinite(expected) ? fabs(got - expected) : INFINITY;
}

static difference difference_of(const tg_buffer *compiled, const tg_buffer *reference)
{
    size_t bytes = tg_buffer_bytes(reference);
    if (!bytes || !memcmp(compiled->data, reference->data, bytes))
        return (difference){};

    tg_dtype dtype = tg_dtype_part(reference->dtype);
    difference worst = {};
    double magnitude = 0;
    for (int64_t i = 0; i < (int64_t)(bytes / tg_dtype_size(dtype)); i++) {
        double got = tg_element_get(dtype, compiled->data, i);
        double expected = tg_element_get(dtype, reference->data, i);
        magnitude = isfinite(expected) ? fmax(magnitude, fabs(expected)) : magnitude;
        if (distance(got, expected) > worst.error)
            worst = (difference){false, distance(got, expected), i, got, expected};
    }
    worst.error = worst.error ? worst.error / magnitude : 0;
    worst.is_too_large = !(worst.error < tolerances[dtype]);
    return worst;
}

static void *owned(tg_arena *arena, void *memory)
{
    if (!memory)
        tg_fail(TG_ERR_MEMORY, "out of memory");
    tg_arena_defer(arena, free, memory);
    return memory;
}

/* A run overwrites its states, so it is given copies. */
static tg_buffer *with_own_states(tg_arena *arena, const tg_signature *signature,
                                  const tg_buffer *inputs)
{
    tg_buffer *copies =
        tg_arena_copy(arena, inputs, (size_t)signature->input_count * sizeof *inputs);
    for (int i = 0; i < signature->input_count; i++)
        if (signature->inputs[i].partner >= 0 && inputs[i].data)
            copies[i].data = tg_arena_copy(arena, inputs[i].data, tg_buffer_bytes(&inputs[i]));
    return copies;
}

/* For each output. */
static difference *differences_of(tg_arena *arena, tg_program *program, const tg_buffer *inputs)
{
    const tg_signature *signature = &program->contract.signature;
    int count = signature->output_count;
    tg_buffer *compiled = TG_NEW(arena, tg_buffer, count);
    tg_buffer *compiled_inputs = with_own_states(arena, signature, inputs);
    tg_error error;
    if (tg_program_produce(program, compiled_inputs, compiled, &error))
        tg_fail(error.status, "%s", error.message);
    for (int i = 0; i < count; i++)
        tg_arena_defer(arena, free, compiled[i].data);

    tg_buffer *reference = tg_arena_copy(arena, compiled, (size_t)count * sizeof *compiled);
    tg_buffer *reference_inputs = with_own_states(arena, signature, inputs);
    for (int i = 0; i < count; i++) {
        int state = signature->outputs[i].partner;
        if (state >= 0)
            compiled[i].data = compiled_inputs[state].data;
        reference[i].data = state >= 0
                                ? reference_inputs[state].data
                                : owned(arena, tg_aligned_alloc(tg_buffer_bytes(&compiled[i])));
    }
    if (tg_program_interpret(program, reference_inputs, reference, &error))
        tg_fail(error.status, "the interpreter: %s", error.message);

    difference *found = TG_NEW(arena, difference, count);
    for (int i = 0; i < count; i++)
        found[i] = difference_of(&compiled[i], &reference[i]);
    return found;
}

static void free_program(void *program)
{
    tg_program_free(program);
}

/* Another program, which lasts as long as `arena`, of a module in the context `ir`. */
static tg_program *compile_anew(tg_arena *arena, tg_threads threads, tg_ir *ir,
                                const tg_module *module)
{
    tg_program *program = tg_program_new(threads);
    tg_arena_defer(arena, free_program, program);
    tg_module copy = tg_transfer_module(&(tg_transfer){&program->ir, ir}, module);
    tg_program_build(program, &copy, false, NULL);
    return program;
}

typedef struct {
    const tg_program_call *call;
    tg_ir *ir;
    tg_module module;
    const tg_node *node;
    difference found;
} probe;

/* Compiles the program anew, with the node as its only output. */
static void run_probe(tg_arena *arena, void *data)
{
    probe *p = data;
    tg_module cut = p->module;
    cut.states = (tg_states){};
    cut.output_names = (tg_names){};
    tg_nodes results = {}, lengths = tg_lengths_of(cut.body);
    for (int i = 0; i <= lengths.count; i++) {
        TG_PUSH(arena, results, i ? lengths.at[i - 1] : p->node);
        TG_PUSH(arena, cut.output_names, "probe");
    }
    cut.body = tg_ir_region(p->ir, cut.body->params, results);

    tg_program *program = compile_anew(arena, p->call->program->threads, p->ir, &cut);
    p->found = differences_of(arena, program, p->call->inputs)[0];
}

static bool is_cleared(void *cleared, const tg_node *node)
{
    return tg_map_get(cleared, node);
}

/* The operations behind `culprit` that may yet be to blame, in order. */
static tg_nodes suspects_behind(tg_ir *ir, const tg_node *culprit, tg_map *cleared)
{
    tg_nodes suspects = {};
    tg_order order = tg_order_within(ir, (tg_nodes){&culprit, 1}, is_cleared, cleared);
    TG_EACH (node, order)
        if (*node != culprit && (*node)->type && (*node)->in_count &&
            (*node)->op != TG_OP_BROADCAST && (*node)->op != TG_OP_LENGTH &&
            !is_cleared(cleared, *node))
            TG_PUSH(&ir->arena, suspects, *node);
    return suspects;
}

/* Bisects, down to an operation that differs although its operands do not. */
static void find_culprit(probe *p)
{
    tg_map cleared = {};
    for (tg_nodes suspects; (suspects = suspects_behind(p->ir, p->node, &cleared)).count;) {
        probe attempt = *p;
        attempt.node = suspects.at[suspects.count / 2];
        tg_with_scratch(run_probe, &attempt);
        if (attempt.found.is_too_large)
            *p = attempt;
        else
            tg_map_put(&p->ir->arena, &cleared, attempt.node, attempt.node);
    }
}

/* By the number that the text form gives it. */
static const char *node_text(tg_ir *ir, const tg_region *body, const tg_node *node)
{
    node = node->op == TG_OP_RESULT ? node->in[0] : node;
    tg_order order = tg_order_of_region(ir, body);
    tg_text text = {&ir->arena};
    tg_text_add(&text, "%%%d = %s(", tg_position(&order, node) - body->params.count,
                tg_op_text(node->op));
    for (int i = 0; i < node->in_count; i++)
        tg_text_add(&text, "%s%s", i ? ", " : "", tg_type_text(ir, node->in[i]->type));
    tg_text_add(&text, ")");
    return tg_text_string(&text);
}

[[noreturn]] static void report(tg_arena *arena, const tg_program_call *call, int output,
                                difference found)
{
    const tg_program *program = call->program;
    probe p = {call, tg_ir_new(arena), .found = found};
    p.module = tg_transfer_module(&(tg_transfer){p.ir, &program->ir}, &program->executable->module);
    p.node = p.module.body->results.at[output];
    find_culprit(&p);
    tg_fail(TG_ERR_INTERNAL,
            "the output '%s' differs from the interpreter's by %.1e of its magnitude; the first "
            "operation that differs is %s, whose element %" PRId64 " is %.9g, not %.9g",
            program->contract.signature.outputs[output].name, found.error,
            node_text(p.ir, p.module.body, p.node), p.found.position, p.found.got,
            p.found.expected);
}

/* By another op on the same operand, so that the nodes keep their numbers. */
static const tg_node *fix_key(void *ir, const tg_node *original, const tg_node *node)
{
    (void)original;
    return node->op == TG_OP_FRESH_KEY ? tg_ir_unary(ir, TG_OP_NOT, node->in[0]) : node;
}

/* The program, or one like it that draws the same random numbers as the interpreter. */
static tg_program *with_fixed_keys(tg_arena *arena, tg_program *program)
{
    if (program->consumes_weights) /* the interpreter will refuse it */
        return program;
    tg_ir *ir = tg_ir_new(arena);
    tg_module module =
        tg_transfer_module(&(tg_transfer){ir, &program->ir}, &program->executable->module);
    const tg_region *body = module.body;
    module.body = tg_rewrite(ir, body, fix_key, ir);
    return module.body == body ? program : compile_anew(arena, program->threads, ir, &module);
}

static void check(tg_arena *arena, const tg_program_call *given)
{
    const tg_program_call *call = &(tg_program_call){with_fixed_keys(arena, given->program),
                                                     given->inputs, .data = given->data};
    const difference *found = differences_of(arena, call->program, call->inputs);
    double *largest = call->data;
    for (int i = 0; i < call->program->contract.signature.output_count; i++)
        *largest = fmax(*largest, found[i].error);
    for (int i = 0; i < call->program->contract.signature.output_count; i++)
        if (found[i].is_too_large)
            report(arena, call, i, found[i]);
}

tg_status tg_program_check(tg_program *program, const tg_buffer *inputs, double *largest_error,
                           tg_error *error)
{
    double largest = 0;
    tg_buffer no_outputs;
    tg_status status =
        tg_program_try((tg_program_call){program, inputs, &no_outputs, &largest}, check, error);
    if (largest_error)
        *largest_error = largest;
    return status;
}
