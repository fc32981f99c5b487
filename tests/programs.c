#include "programs.h"

#include "api/extract.h"
#include "ir/element.h"
#include "ir/print.h"
#include "passes/object/arguments.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_PORTS = 256, THREADS = 3, DIRT = 0x5a, GUARD = 4096 };

typedef struct {
    const program_case *given;
    const tg_signature *signature;
    tg_buffer inputs[MOST_PORTS], outputs[MOST_PORTS];
} trial;

static tg_buffer buffer_of(tg_tensor *x)
{
    tg_buffer buffer = {NULL, tg_dtype_of(x), tg_shape_of(x)};
    ck_assert_int_eq(tg_buffer_allocate(&buffer, NULL), TG_OK);
    ck_assert_int_eq(tg_read(x, buffer.data, tg_buffer_bytes(&buffer)), TG_OK);
    return buffer;
}

static void refill(trial *t)
{
    for (int i = 0; i < t->signature->input_count; i++) {
        free(t->inputs[i].data);
        t->inputs[i] = buffer_of(t->given->inputs[i]);
    }
    for (int i = 0; i < t->signature->output_count; i++)
        if (t->outputs[i].data)
            memset(t->outputs[i].data, DIRT, tg_buffer_bytes(&t->outputs[i]));
}

static void check_run(trial *t, const char *way, tg_status status, const char *message)
{
    ck_assert_msg(status == t->given->status, "%s: %s", way, status ? message : "no error");
    for (int i = 0; !status && i < t->signature->output_count; i++) {
        int partner = t->signature->outputs[i].partner;
        const tg_buffer *output = partner < 0 ? &t->outputs[i] : &t->inputs[partner];
        numbers expected = t->given->expected[i];
        ck_assert_int_eq(count_in(output->shape), expected.count);
        for (int64_t j = 0; j < expected.count; j++) {
            double found = tg_element_get(output->dtype, output->data, j);
            if (!is_close(found, expected.at[j], t->given->tolerance))
                ck_abort_msg("%s: element %lld of output %s is %.9g, not %.9g", way, (long long)j,
                             t->signature->outputs[i].name, found, expected.at[j]);
        }
    }
    for (int i = 0; i < t->signature->input_count; i++) {
        const void *now = t->inputs[i].data, *before = tg_data(t->given->inputs[i]);
        ck_assert_msg((t->signature->inputs[i].partner >= 0 && !status) ||
                          (now && !memcmp(now, before, tg_buffer_bytes(&t->inputs[i]))),
                      "%s: input %d was written", way, i);
    }
    refill(t);
}

static tg_program *compile(tg_graph *g, tg_compile_options options)
{
    tg_program *program = tg_compile(g, &options);
    ck_assert_msg(program, "%s", tg_graph_error(g));
    return program;
}

static void check_reloaded(trial *t, const tg_threads *pool)
{
    tg_ir ir = {};
    tg_text text = {&ir.arena};
    tg_module module = tg_extract_program(&ir, graph);
    tg_print_module(&text, &ir, &module, (tg_print_options){});
    tg_graph *g = tg_graph_new(NULL);
    for (const tg_c_function *function = t->given->functions; function && function->name;
         function++)
        tg_provide_function(g, *function);
    tg_load_text(g, text.bytes, text.length);
    tg_program *program = compile(g, (tg_compile_options){.pool = pool});
    tg_error error;
    check_run(t, "from text, on threads", tg_program_run(program, t->inputs, t->outputs, &error),
              error.message);
    tg_program_free(program);
    tg_graph_free(g);
    tg_ir_free(&ir);
}

/* Lays out the struct of arguments, and copies the states into their one buffer. */
static void pack_arguments(trial *t, const tg_arguments *layout, intptr_t *args, char *state)
{
    TG_EACH (field, layout->fields) {
        if (field->kind == TG_ARGUMENT_DIMENSION)
            *args++ = t->given->symbols.at[field->index];
        else if (field->kind == TG_ARGUMENT_INPUT)
            *args++ = (intptr_t)t->inputs[field->index].data;
        else if (field->kind == TG_ARGUMENT_STATE)
            *args++ = (intptr_t)state;
        else
            *args++ = field->index < t->signature->output_count
                          ? (intptr_t)t->outputs[field->index].data
                          : 0;
    }
    TG_EACH (field, layout->states) {
        const tg_buffer *input = &t->inputs[field->pair.input];
        ck_assert_ptr_nonnull(input->data);
        memcpy(state + field->offset, input->data, tg_buffer_bytes(input));
    }
}

static void check_object(trial *t, const tg_threads *pool)
{
    ck_assert_msg(!tg_write_object(graph, "net.o", NULL), "%s", tg_graph_error(graph));
    shell("cc -shared -o net.so net.o");
    void *library = dlopen("./net.so", RTLD_NOW);
    ck_assert_msg(library, "%s", dlerror());
    size_t (*workspace_bytes)(const void *, int) = dlsym(library, "net_workspace_bytes");
    int (*run)(const void *, void *, const tg_threads *) = dlsym(library, "net_run");
    const char *(*describe)(int) = dlsym(library, "net_error");

    tg_ir ir = {};
    tg_module module = tg_extract_program(&ir, graph);
    tg_arguments layout = tg_arguments_of(&ir, &module, false);
    intptr_t *args = TG_NEW(&ir.arena, intptr_t, layout.fields.count);
    char *state = tg_alloc(&ir.arena, (size_t)layout.state_bytes, 1);
    ck_assert_int_eq(t->given->symbols.count, t->signature->dimension_count);
    pack_arguments(t, &layout, args, state);

    size_t bytes = workspace_bytes(args, pool->count);
    unsigned char *workspace = aligned_alloc(64, bytes + GUARD), guard[GUARD];
    ck_assert_ptr_nonnull(workspace);
    memset(workspace, DIRT, bytes + GUARD);
    int code = run(args, workspace, pool);
    memset(guard, DIRT, GUARD);
    ck_assert_mem_eq(workspace + bytes, guard, GUARD);
    TG_EACH (field, layout.states) {
        const tg_buffer *input = &t->inputs[field->pair.input];
        memcpy(input->data, state + field->offset, tg_buffer_bytes(input));
    }
    tg_ir_free(&ir);
    check_run(t, "as an object", code ? TG_ERR_RANGE : TG_OK, describe(code));
    free(workspace);
    dlclose(library);
}

/* A failed run hands back no outputs, but the other ways need some. */
static void allocate_outputs(trial *t, tg_program *program)
{
    ck_assert_int_eq(tg_program_infer(program, t->inputs, t->outputs, NULL, NULL), TG_OK);
    for (tg_buffer *output = t->outputs; output < t->outputs + t->signature->output_count;
         output++) {
        for (int axis = 0; axis < output->shape.count; axis++)
            output->shape.at[axis] *= output->shape.at[axis] > 0;
        if (t->signature->outputs[output - t->outputs].partner < 0)
            ck_assert_int_eq(tg_buffer_allocate(output, NULL), TG_OK);
    }
}

void check_program(program_case given)
{
    tg_program *program = compile(graph, (tg_compile_options){.threads = 1});
    trial *t = calloc(1, sizeof *t);
    *t = (trial){&given, tg_program_signature(program)};
    refill(t);
    tg_error error;
    check_run(t, "on one thread", tg_program_produce(program, t->inputs, t->outputs, &error),
              error.message);
    if (given.status)
        allocate_outputs(t, program);
    check_run(t, "interpreted", tg_program_interpret(program, t->inputs, t->outputs, &error),
              error.message);

    tg_threads *pool = tg_threads_new(THREADS);
    check_reloaded(t, pool);
    check_object(t, pool);
    tg_threads_free(pool);
    for (int i = 0; i < MOST_PORTS; i++) {
        free(t->inputs[i].data);
        free(t->outputs[i].data);
    }
    free(t);
    tg_program_free(program);
}

program_cost cost_of_program(tg_tensor *const *inputs)
{
    tg_program *program = compile(graph, (tg_compile_options){.threads = 1});
    tg_buffer *buffers = calloc(2 * (size_t)MOST_PORTS, sizeof *buffers);
    for (int i = 0; i < tg_graph_input_count(graph); i++)
        buffers[i] = (tg_buffer){NULL, tg_dtype_of(inputs[i]), tg_shape_of(inputs[i])};
    program_cost cost = {.kernel_count = tg_program_kernel_count(program)};
    ck_assert_int_eq(
        tg_program_infer(program, buffers, buffers + MOST_PORTS, &cost.workspace_bytes, NULL),
        TG_OK);
    free(buffers);
    tg_program_free(program);
    return cost;
}
