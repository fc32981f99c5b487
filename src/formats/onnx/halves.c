#include "formats/onnx/halves.h"

#include "formats/onnx/nodes.h"
#include "formats/onnx/operators.h"
#include "formats/onnx/order.h"

#include <string.h>

static bool is_half(tg_dtype dtype)
{
    return tg_working_dtype(dtype) != dtype;
}

tg_tensor *tg_onnx_carried(const tg_onnx_value *value)
{
    return value->unrounded ? value->unrounded : tg_onnx_tensor_of(value);
}

void tg_onnx_set_carried(tg_onnx_value *value, tg_tensor *carried, tg_dtype dtype)
{
    bool is_computed_half = carried && is_half(dtype) && tg_dtype_of(carried) == TG_F32;
    value->unrounded = is_computed_half ? carried : NULL;
    value->tensor = is_computed_half ? tg_cast(carried, dtype) : carried;
}

void tg_onnx_note_cast(tg_onnx_node *node, tg_dtype dtype)
{
    tg_onnx_value *input = node->inputs.at[0], *output = node->outputs.at[0];
    tg_dtype source = tg_dtype_of(input->tensor);
    /* Weights that a model casts are rounded, and so take half the room. */
    bool is_weight = input->is_constant && !input->producer && tg_dtype_is(source, TG_FLOAT);
    if (is_half(dtype) && !is_weight)
        output->uncast = source == dtype ? input->uncast : input;
}

static bool only_moves(const tg_onnx_operator *op)
{
    return op->halves == TG_HALVES_MOVED || op->fold == TG_FOLD_MOVE ||
           op->fold == TG_FOLD_MOVE_ALL;
}

/* A cache is what joins computed rows to stored ones on its way out of the graph. The new rows are
 * rounded, as the next run will see them, in place of widening all the old ones. */
static bool reads_rounded(const tg_onnx_node *node)
{
    if (!only_moves(node->op))
        return node->op->halves == TG_HALVES_ROUNDED;
    bool has_computed = false, has_stored = false;
    TG_EACH (input, node->inputs) {
        if (!*input || !is_half(tg_dtype_of((*input)->tensor)))
            continue;
        has_computed |= (*input)->unrounded != NULL;
        has_stored |= !(*input)->unrounded && !(*input)->is_constant;
    }
    return !has_computed || (has_stored && node->is_outgoing);
}

void tg_onnx_prepare_operands(tg_onnx_node *node)
{
    if (node->op->halves == TG_HALVES_CARRIED)
        return;
    bool rounds = reads_rounded(node);
    for (int i = 0; i < node->inputs.count; i++) {
        if (!tg_onnx_reads_input(node, i))
            continue;
        tg_dtype dtype = tg_dtype_of(node->inputs.at[i]->tensor);
        if (!is_half(dtype))
            continue;
        const tg_onnx_value *uncast = node->inputs.at[i]->uncast;
        if (uncast && !rounds && !only_moves(node->op))
            node->operands[i] =
                node->g == node->importer->scratch ? uncast->shadow : tg_onnx_carried(uncast);
        node->operands[i] = tg_cast(node->operands[i], rounds ? dtype : TG_F32);
    }
}

static void add_outgoing(tg_onnx_importer *importer, const char *name)
{
    if (*name)
        tg_map_set(importer->store.arena, &importer->scope.outgoing, name, strlen(name), name);
}

void tg_onnx_find_outgoing(tg_onnx_importer *importer, const TgOnnx__GraphProto *graph)
{
    const size_t *order = tg_onnx_order(importer, graph->node, graph->n_node);
    for (size_t i = 0; i < graph->n_output; i++)
        add_outgoing(importer, tg_onnx_text(graph->output[i]->name));
    for (size_t left = graph->n_node; left > 0; left--) {
        const TgOnnx__NodeProto *node = graph->node[order[left - 1]];
        if (!tg_onnx_is_outgoing(importer, node))
            continue;
        const tg_onnx_operator *op = tg_onnx_find_operator(node, importer->scope.opset);
        for (size_t i = 0; op && only_moves(op) && i < node->n_input; i++)
            add_outgoing(importer, node->input[i]);
    }
}

bool tg_onnx_is_outgoing(const tg_onnx_importer *importer, const TgOnnx__NodeProto *node)
{
    for (size_t i = 0; i < node->n_output; i++)
        if (tg_map_find(&importer->scope.outgoing, node->output[i], strlen(node->output[i])))
            return true;
    return false;
}
