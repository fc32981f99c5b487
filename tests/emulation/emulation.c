#include "emulation.h"

#include "api/extract.h"
#include "api/handle.h"
#include "api/object/aot.h"
#include "folder.h"
#include "image.h"
#include "ir/transfer.h"
#include "support/file.h"
#include "support/numbers.h"

#include <stdlib.h>
#include <string.h>

bool is_emulating(void)
{
    return getenv("EMULATION_COMMAND");
}

static const char *in_folder(tg_ir *ir, const char *name)
{
    return tg_format(&ir->arena, "%s/%s", getenv("EMULATION_FOLDER"), name);
}

typedef struct {
    tg_ir *ir;
    const tg_module *module;
    const int64_t *symbols;
} valuation;

static tg_dim value_of(void *data, const tg_atom *symbol)
{
    const valuation *known = data;
    return known->symbols[tg_symbol_number(known->module, symbol->alone)];
}

static tg_dim bounded(void *data, const tg_atom *symbol)
{
    tg_range range = {symbol->range.min,
                      tg_lesser(symbol->range.max, 2 * value_of(data, symbol) + 1)};
    return tg_expr_symbol(((const valuation *)data)->ir, symbol->name, range);
}

static void write_object(valuation *known)
{
    tg_ir *ir = known->ir;
    tg_module module = tg_transfer_module(&(tg_transfer){ir, ir, bounded, known}, known->module);
    ck_assert_int_eq(module.symbols.count, known->module->symbols.count);
    tg_compile_options options = {.target = getenv("EMULATED_TARGET"),
                                  .cpu = getenv("EMULATED_CPU")};
    tg_write_module_object(ir, &module, in_folder(ir, "net.o"), &options, false);
}

static size_t tensor_bytes(valuation *known, int index)
{
    const tg_region *body = known->module->body;
    const tg_node *tensor = index < body->params.count
                                ? body->params.at[index]
                                : body->results.at[index - body->params.count];
    return (size_t)tg_expr_evaluate(known->ir, tg_type_bytes(known->ir, tensor->type), value_of,
                                    known);
}

void emulate_module(tg_ir *ir, const tg_module *module, const int64_t *symbols,
                    void *const *tensors)
{
    valuation known = {ir, module, symbols};
    write_object(&known);

    int input_count = module->input_names.count, count = input_count + module->output_names.count;
    int64_t word_count = module->symbols.count + count;
    int64_t size = (int64_t)sizeof(image) + word_count * (int64_t)sizeof(uint64_t);
    image *run = tg_alloc(&ir->arena, (size_t)size, 1);
    *run = (image){"", module->symbols.count, word_count};
    for (int i = 0; i < module->symbols.count; i++)
        run->words[i] = (uint64_t)symbols[i];

    tg_pieces file = {};
    TG_PUSH(&ir->arena, file, (tg_bytes){run, (size_t)size});
    uint64_t *offsets = run->words + module->symbols.count;
    for (int i = 0; i < count; i++) {
        size_t bytes = tensor_bytes(&known, i);
        if (i >= input_count && bytes)
            memset(tensors[i], 0xff, bytes);
        offsets[i] = (uint64_t)tg_pieces_align(&ir->arena, &file, size, TG_ALIGNMENT);
        TG_PUSH(&ir->arena, file, (tg_bytes){tensors[i], bytes});
        size = (int64_t)(offsets[i] + bytes);
    }
    ck_assert_int_le(size, MOST_IMAGE_BYTES);
    tg_files_write(&(tg_file){in_folder(ir, "image"), file}, 1);

    shell(getenv("EMULATION_COMMAND"));
    const image *done = tg_file_read(&ir->arena, in_folder(ir, "image")).at;
    if (*done->error)
        tg_fail(TG_ERR_RANGE, "%s", done->error);
    for (int i = input_count; i < count; i++)
        if (tensor_bytes(&known, i))
            memcpy(tensors[i], (const char *)done + offsets[i], tensor_bytes(&known, i));
}

typedef struct {
    tg_graph *g;
    const tg_buffer *inputs, *outputs;
    tg_tensor *x;
    void *value_of_x;
    tg_ir ir;
} request;

static void run_graph(void *data)
{
    request *job = data;
    tg_ir *ir = &job->ir;
    tg_module module = tg_extract_program(ir, job->g);
    int64_t *symbols = TG_NEW(&ir->arena, int64_t, module.symbols.count);
    TG_VEC(void *) tensors = {};
    for (int i = 0; i < module.input_names.count; i++) {
        const tg_shape *shape = &module.body->params.at[i]->type->shape;
        for (int axis = 0; axis < shape->count; axis++)
            if (!tg_is_number(shape->at[axis]))
                symbols[tg_symbol_number(&module, shape->at[axis])] = job->inputs[i].shape.at[axis];
        TG_PUSH(&ir->arena, tensors, job->inputs[i].data);
    }
    for (int i = 0; i < module.output_names.count; i++)
        TG_PUSH(&ir->arena, tensors, job->outputs[i].data);
    emulate_module(ir, &module, symbols, tensors.at);
}

tg_status emulate_graph(tg_graph *g, const tg_buffer *inputs, const tg_buffer *outputs)
{
    request job = {g, inputs, outputs};
    tg_status status = tg_graph_try(g, NULL, run_graph, &job);
    tg_ir_free(&job.ir);
    return status;
}

/* Its data stays an argument, as it does when a tensor is realized. */
static void run_tensor(void *data)
{
    request *job = data;
    tg_ir *ir = &job->ir;
    tg_value *root = tg_handle_value(job->x);
    tg_values roots = {&root, 1};
    tg_history history = {};
    tg_history_walk(&history, &ir->arena, &job->g->values, roots);
    tg_module module = tg_extract_history(ir, job->g, &history, roots);

    TG_VEC(void *) tensors = {};
    TG_EACH (value, history.order)
        if ((*value)->kind == TG_VALUE_DATA)
            TG_PUSH(&ir->arena, tensors, (*value)->bytes);
    job->value_of_x = tg_alloc(&ir->arena, tg_value_size(root) + 1, 1);
    TG_PUSH(&ir->arena, tensors, job->value_of_x);
    emulate_module(ir, &module, TG_NEW(&ir->arena, int64_t, module.symbols.count), tensors.at);
}

tg_tensor *emulate_tensor(tg_tensor *x)
{
    request job = {x->graph, .x = x};
    tg_tensor *result = NULL;
    if (!tg_graph_try(job.g, NULL, run_tensor, &job))
        result = tg_from_data(job.g, tg_dtype_of(x), tg_shape_of(x), job.value_of_x);
    tg_ir_free(&job.ir);
    return result;
}
