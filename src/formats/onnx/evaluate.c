/* Computing values at import, in the scratch graph. */
#include "formats/onnx/halves.h"
#include "formats/onnx/operators.h"
#include "support/limits.h"

#include <inttypes.h>

static void release_blob(void *blob)
{
    tg_blob_release(blob);
}

void tg_onnx_set_constant(tg_onnx_importer *importer, tg_onnx_value *value, tg_onnx_array array)
{
    const tg_buffer *buffer = &array.buffer;
    tg_import_options options = {.constant = true};
    if (array.blob) {
        options.borrow = true;
        options.release = release_blob;
        options.owner = tg_blob_retain(array.blob);
    }
    value->tensor =
        tg_import(importer->graph, buffer->dtype, buffer->shape, buffer->data, &options);
    value->elements = *buffer;
    value->producer = NULL;
    value->obstacle = NULL;
    value->is_constant = true;
    tg_raise_graph_error(importer->graph);
}

void tg_onnx_record(tg_onnx_node *node, tg_graph *g)
{
    node->g = g;
    tg_onnx_prepare_operands(node);
    node->results[0] = node->op->record(node);
    tg_raise_graph_error(g);
}

/* Records the producer of `value` in the scratch graph, or else lists what it waits for. */
static void try_shadow(tg_onnx_importer *importer, tg_onnx_value *value, tg_onnx_values *pending)
{
    tg_onnx_node *node = value->producer;
    if (!node) {
        const tg_buffer *buffer = &value->elements;
        value->shadow = tg_import(importer->scratch, buffer->dtype, buffer->shape, buffer->data,
                                  &(tg_import_options){.borrow = true});
        tg_raise_graph_error(importer->scratch);
        return;
    }

    int waiting = pending->count;
    for (int i = 0; i < node->inputs.count; i++) {
        tg_onnx_value *input = tg_onnx_reads_input(node, i) ? node->inputs.at[i] : NULL;
        node->operands[i] = input ? input->shadow : NULL;
        if (input && !input->shadow)
            TG_PUSH(importer->store.arena, *pending, input);
    }
    if (pending->count > waiting)
        return;
    tg_onnx_record(node, importer->scratch);
    for (int i = 0; i < node->outputs.count; i++)
        if (node->outputs.at[i])
            node->outputs.at[i]->shadow = node->results[i];
}

tg_tensor *tg_onnx_shadow(tg_onnx_importer *importer, tg_onnx_value *value)
{
    tg_onnx_values pending = {};
    if (!value->shadow)
        TG_PUSH(importer->store.arena, pending, value);
    while (pending.count) {
        tg_onnx_value *top = pending.at[pending.count - 1];
        if (!top->shadow) {
            try_shadow(importer, top, &pending);
            continue;
        }
        pending.count--;
        /* Or else each step of a loop would count again from the first. */
        if (tg_element_count(top->shadow) <= TG_ONNX_MAX_TRACKED)
            tg_realize(top->shadow);
    }
    return value->shadow;
}

const void *tg_onnx_elements(tg_onnx_importer *importer, tg_onnx_value *value, tg_dtype dtype)
{
    if (value->obstacle)
        tg_fail(TG_ERR_UNSUPPORTED,
                "the elements of '%s' must be known at import, but they depend on %s", value->name,
                value->obstacle);
    tg_dim count = tg_element_count(value->tensor);
    if (count > TG_MAX_ONNX_KNOWN_ELEMENTS)
        tg_fail(TG_ERR_UNSUPPORTED, "'%s' has %" PRId64 " elements, above the limit of %d",
                value->name, count, TG_MAX_ONNX_KNOWN_ELEMENTS);
    const void *elements = tg_data(tg_cast(tg_onnx_shadow(importer, value), dtype));
    tg_raise_graph_error(importer->scratch);
    return elements;
}

tg_onnx_list tg_onnx_saturate(tg_arena *arena, const int64_t *numbers, size_t count)
{
    int64_t *saturated = TG_NEW(arena, int64_t, count);
    for (size_t i = 0; i < count; i++) {
        int64_t end = numbers[i] < 0 ? INT64_MIN : INT64_MAX;
        saturated[i] = tg_dim_is_number(numbers[i]) ? numbers[i] : end;
    }
    return (tg_onnx_list){saturated, (int)count};
}

tg_onnx_list tg_onnx_dims(tg_onnx_importer *importer, tg_onnx_value *value)
{
    tg_dim count = tg_element_count(value->tensor);
    if (value->dims)
        return (tg_onnx_list){value->dims, (int)count};
    const int64_t *numbers = tg_onnx_elements(importer, value, TG_I64);
    return tg_onnx_saturate(importer->store.arena, numbers, (size_t)count);
}
