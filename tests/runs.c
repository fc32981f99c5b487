#include "runs.h"

#include "api/object/aot.h"
#include "emulation/emulation.h"
#include "passes/object/arguments.h"
#include "support/numbers.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const tg_module *module;
    const int64_t *symbols;
} valuation;

static tg_dim value_of(void *data, const tg_atom *symbol)
{
    const valuation *known = data;
    return known->symbols[tg_symbol_number(known->module, symbol->alone)];
}

/* Symbols that break a requirement may make a length negative. */
static size_t output_bytes(tg_ir *ir, const tg_module *module, const guarded_run *run, int output)
{
    tg_dim bytes = tg_type_bytes(ir, module->body->results.at[output]->type);
    int64_t value = tg_expr_evaluate(ir, bytes, value_of, &(valuation){module, run->symbols});
    return (size_t)tg_greater(value, 0);
}

/* The inputs, then the outputs. */
static void **make_tensors(tg_ir *ir, const tg_module *module, guarded_run *run)
{
    int input_count = module->input_names.count, output_count = module->output_names.count;
    void **tensors = TG_NEW(&ir->arena, void *, input_count + output_count);
    run->outputs = tensors + input_count;
    TG_EACH (state, module->states)
        tensors[state->input] = run->outputs[state->output] =
            guarded_copy(&ir->arena, run->inputs[state->input], run->side, WRITABLE);
    for (int i = 0; i < input_count; i++)
        if (!tensors[i])
            tensors[i] = guarded_copy(&ir->arena, run->inputs[i], run->side, READ_ONLY);
    for (int i = 0; i < output_count; i++)
        if (!run->outputs[i])
            run->outputs[i] = guarded_dirt(&ir->arena, output_bytes(ir, module, run, i), run->side);
    return tensors;
}

static void *make_workspace(tg_ir *ir, size_t bytes, guarded_side side)
{
    return guarded_dirt(&ir->arena, (size_t)tg_round_up((int64_t)bytes, TG_ALIGNMENT), side);
}

static void free_workspace(void *workspace)
{
    tg_workspace_free(workspace);
}

static void dirty_stage(void *data, int stage)
{
    const tg_workspace *workspace = data;
    while (stage--)
        workspace = workspace->next;
    memset(workspace->blob->bytes, 0xff, workspace->blob->size);
}

void run_executable(tg_ir *ir, const tg_executable *executable, guarded_run *run)
{
    const tg_module *module = &executable->module;
    void **tensors = make_tensors(ir, module, run);
    int64_t *symbols = TG_NEW(&ir->arena, int64_t, module->symbols.count);
    int given = tg_given_symbol_count(module),
        first = module->output_names.count - module->symbols.count;
    for (int i = 0; i < module->symbols.count; i++) {
        if (i < given)
            symbols[i] = run->symbols[i];
        else
            run->outputs[first + i] = &symbols[i];
    }

    tg_executable_check(executable, symbols);
    size_t bytes = tg_executable_workspace_bytes(executable, symbols, run->threads);
    tg_workspace *workspace = TG_NEW(&ir->arena, tg_workspace, 1);
    workspace->blob = tg_blob_wrap(make_workspace(ir, bytes, run->side), bytes, NULL, NULL);
    tg_arena_defer(&ir->arena, free_workspace, workspace);
    tg_executable_run(executable, &(tg_run){symbols, tensors, run->threads, workspace,
                                            .begin_stage = dirty_stage, .data = workspace});
}

void run_emulated(tg_ir *ir, const tg_module *module, guarded_run *run)
{
    emulate_module(ir, module, run->symbols, make_tensors(ir, module, run));
}

struct loaded_object {
    const tg_module *module;
    void *library;
};

static void unload(void *library)
{
    dlclose(library);
}

const loaded_object *load_module_object(tg_ir *ir, const tg_module *module, const char *cpu)
{
    tg_write_module_object(ir, module, "net.o", &(tg_compile_options){.cpu = cpu}, false);
    /* NOLINTNEXTLINE(bugprone-command-processor): a fixed command */
    if (system("ld -shared -o net.so net.o"))
        tg_fail(TG_ERR_INTERNAL, "the object does not link");
    loaded_object object = {module, dlopen("./net.so", RTLD_NOW)};
    if (!object.library)
        tg_fail(TG_ERR_INTERNAL, "%s", dlerror());
    tg_arena_defer(&ir->arena, unload, object.library);
    return tg_arena_copy(&ir->arena, &object, sizeof object);
}

static intptr_t argument(const tg_argument *field, const guarded_run *run, void *const *tensors,
                         const char *states)
{
    switch (field->kind) {
    case TG_ARGUMENT_DIMENSION:
        return run->symbols[field->index];
    case TG_ARGUMENT_INPUT:
        return (intptr_t)tensors[field->index];
    case TG_ARGUMENT_STATE:
        return (intptr_t)states;
    default:
        return (intptr_t)run->outputs[field->index];
    }
}

void run_object(tg_ir *ir, const loaded_object *object, guarded_run *run)
{
    size_t (*workspace_bytes)(const void *, int) = dlsym(object->library, "net_workspace_bytes");
    int (*entry)(const void *, void *, const tg_threads *) = dlsym(object->library, "net_run");
    const char *(*describe)(int) = dlsym(object->library, "net_error");

    void **tensors = make_tensors(ir, object->module, run);
    tg_arguments layout = tg_arguments_of(ir, object->module, false);
    char *states = guarded_dirt(&ir->arena, (size_t)layout.state_bytes, run->side);
    TG_EACH (field, layout.states) {
        const tg_blob *first = run->inputs[field->pair.input];
        run->outputs[field->pair.output] =
            memcpy(states + field->offset, first->bytes, first->size);
    }
    intptr_t *args = TG_NEW(&ir->arena, intptr_t, layout.fields.count);
    for (int i = 0; i < layout.fields.count; i++)
        args[i] = argument(&layout.fields.at[i], run, tensors, states);

    size_t bytes = workspace_bytes(args, run->threads ? run->threads->count : 1);
    int code = entry(args, make_workspace(ir, bytes, run->side), run->threads);
    if (code)
        tg_fail(TG_ERR_RANGE, "%s", describe(code));
}
