#include "formats/onnx/operators.h"

#include "support/text.h"

#include <string.h>

static const tg_onnx_operator *const topics[] = {
    tg_onnx_constant_ops, tg_onnx_shape_ops,      tg_onnx_index_ops,
    tg_onnx_layer_ops,    tg_onnx_window_ops,     tg_onnx_elementwise_ops,
    tg_onnx_reduce_ops,   tg_onnx_activation_ops, tg_onnx_resize_ops,
};

bool tg_onnx_is_default_domain(const char *domain)
{
    return !domain || !*domain || strcmp(domain, "ai.onnx") == 0;
}

const tg_onnx_operator *tg_onnx_find_operator(const TgOnnx__NodeProto *node, int opset)
{
    if (!node->op_type || !tg_onnx_is_default_domain(node->domain))
        return NULL;
    for (int i = 0; i < TG_COUNT_OF(topics); i++)
        for (const tg_onnx_operator *op = topics[i]; op->name; op++)
            if (op->since <= opset && strcmp(op->name, node->op_type) == 0)
                return op;
    return NULL;
}

const char *tg_onnx_node_label(tg_arena *arena, const TgOnnx__GraphProto *graph, size_t index)
{
    const char *name = tg_onnx_text(graph->node[index]->name);
    return *name ? tg_format(arena, "node '%s'", name) : tg_format(arena, "node %zu", index);
}

bool tg_onnx_reads_input(const tg_onnx_node *node, int index)
{
    bool gives_type = node->op->last_input_gives_type && index == node->inputs.count - 1;
    return node->inputs.at[index] && !gives_type;
}

typedef struct {
    const char *name;
    size_t first_node, node_count;
} missing_operator;

static long long domain_version(const TgOnnx__ModelProto *model, const char *domain)
{
    for (size_t i = 0; i < model->n_opset_import; i++)
        if (strcmp(tg_onnx_text(model->opset_import[i]->domain), domain) == 0)
            return model->opset_import[i]->version;
    return 0;
}

static void describe_missing(tg_text *text, const TgOnnx__ModelProto *model, int opset,
                             const missing_operator *missing)
{
    const char *domain = model->graph->node[missing->first_node]->domain;
    tg_text_add(text, "\n  %s (opset %lld) at %s", missing->name,
                tg_onnx_is_default_domain(domain) ? opset : domain_version(model, domain),
                tg_onnx_node_label(text->arena, model->graph, missing->first_node));
    if (missing->node_count > 1)
        tg_text_add(text, " and %zu more", missing->node_count - 1);
}

void tg_onnx_check_operators(tg_arena *arena, const TgOnnx__ModelProto *model, int opset)
{
    TG_VEC(missing_operator *) all = {0};
    tg_map by_name = {0};
    for (size_t i = 0; i < model->graph->n_node; i++) {
        const TgOnnx__NodeProto *node = model->graph->node[i];
        if (tg_onnx_find_operator(node, opset))
            continue;
        const char *name = tg_onnx_text(node->op_type);
        if (!tg_onnx_is_default_domain(node->domain))
            name = tg_format(arena, "%s.%s", node->domain, name);
        missing_operator *missing = tg_map_find(&by_name, name, strlen(name));
        if (!missing) {
            missing = tg_arena_copy(arena, &(missing_operator){name, i}, sizeof *missing);
            tg_map_set(arena, &by_name, name, strlen(name), missing);
            TG_PUSH(arena, all, missing);
        }
        missing->node_count++;
    }
    if (!all.count)
        return;

    /* An error has only so much room, and the names matter more than the places. */
    const size_t room_for_places = sizeof((tg_error *)NULL)->message / 2;
    tg_text text = {arena};
    TG_EACH (missing, all) {
        if (text.length < room_for_places)
            describe_missing(&text, model, opset, *missing);
        else
            tg_text_add(&text, "\n  %s", (*missing)->name);
    }
    tg_fail(TG_ERR_UNSUPPORTED, "%d %s not supported:%s", all.count,
            all.count == 1 ? "operator is" : "operators are", tg_text_string(&text));
}
