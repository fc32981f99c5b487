#include "formats/onnx/operators.h"

#include "formats/onnx/functions.h"
#include "support/text.h"

#include <string.h>

static const tg_onnx_operator *const topics[] = {
    tg_onnx_activation_ops,  tg_onnx_attention_ops, tg_onnx_constant_ops,      tg_onnx_control_ops,
    tg_onnx_elementwise_ops, tg_onnx_index_ops,     tg_onnx_layer_ops,         tg_onnx_loss_ops,
    tg_onnx_matrix_ops,      tg_onnx_pool_ops,      tg_onnx_quantized_ops,     tg_onnx_random_ops,
    tg_onnx_recurrent_ops,   tg_onnx_reduce_ops,    tg_onnx_resize_ops,        tg_onnx_running_ops,
    tg_onnx_sample_ops,      tg_onnx_scatter_ops,   tg_onnx_selection_ops,     tg_onnx_sequence_ops,
    tg_onnx_shape_ops,       tg_onnx_signal_ops,    tg_onnx_trigonometric_ops, tg_onnx_window_ops,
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

const char *tg_onnx_node_label(tg_arena *arena, const TgOnnx__NodeProto *node, size_t index)
{
    const char *name = tg_onnx_text(node->name);
    return *name ? tg_format(arena, "node '%s'", name) : tg_format(arena, "node %zu", index);
}

bool tg_onnx_reads_input(const tg_onnx_node *node, int index)
{
    bool gives_type = node->op->last_input_gives_type && index == node->inputs.count - 1;
    return node->inputs.at[index] && !gives_type;
}

typedef struct {
    const char *name, *first_node;
    long long opset;
    size_t node_count;
} missing_operator;

typedef struct {
    TgOnnx__NodeProto *const *at;
    size_t count;
    int opset;
} node_list;

/* A walk over the graph, the bodies within it, and the functions that they call. */
typedef struct {
    tg_onnx_importer *importer;
    const TgOnnx__ModelProto *model;
    TG_VEC(node_list) lists;
    TG_VEC(missing_operator *) missing;
    tg_map missing_by_name, called;
} survey;

static long long domain_version(const TgOnnx__ModelProto *model, const char *domain)
{
    for (size_t i = 0; i < model->n_opset_import; i++)
        if (strcmp(tg_onnx_text(model->opset_import[i]->domain), domain) == 0)
            return model->opset_import[i]->version;
    return 0;
}

static void note_missing(survey *s, node_list list, size_t index)
{
    tg_arena *arena = s->importer->store.arena;
    const TgOnnx__NodeProto *node = list.at[index];
    bool is_default = tg_onnx_is_default_domain(node->domain);
    const char *name = tg_onnx_text(node->op_type);
    name = is_default ? name : tg_format(arena, "%s.%s", node->domain, name);
    missing_operator *missing = tg_map_find(&s->missing_by_name, name, strlen(name));
    if (!missing) {
        missing = TG_NEW(arena, missing_operator, 1);
        *missing =
            (missing_operator){name, tg_onnx_node_label(arena, node, index),
                               is_default ? list.opset : domain_version(s->model, node->domain)};
        tg_map_set(arena, &s->missing_by_name, name, strlen(name), missing);
        TG_PUSH(arena, s->missing, missing);
    }
    missing->node_count++;
}

static void survey_node(survey *s, node_list list, size_t index)
{
    tg_arena *arena = s->importer->store.arena;
    const TgOnnx__NodeProto *node = list.at[index];
    for (size_t i = 0; i < node->n_attribute; i++) {
        const TgOnnx__GraphProto *body = node->attribute[i]->g;
        if (body)
            TG_PUSH(arena, s->lists, (node_list){body->node, body->n_node, list.opset});
    }
    if (tg_onnx_find_operator(node, list.opset))
        return;
    const tg_onnx_function *function = tg_onnx_find_function(s->importer, node);
    if (!function) {
        note_missing(s, list, index);
    } else if (!tg_map_get(&s->called, function)) {
        tg_map_put(arena, &s->called, function, function);
        TG_PUSH(arena, s->lists,
                (node_list){function->proto->node, function->proto->n_node, function->opset});
    }
}

static void describe_missing(tg_text *text, const missing_operator *missing)
{
    tg_text_add(text, "\n  %s (opset %lld) at %s", missing->name, missing->opset,
                missing->first_node);
    if (missing->node_count > 1)
        tg_text_add(text, " and %zu more", missing->node_count - 1);
}

void tg_onnx_check_operators(tg_onnx_importer *importer, const TgOnnx__ModelProto *model)
{
    tg_arena *arena = importer->store.arena;
    survey s = {importer, model};
    TG_PUSH(arena, s.lists,
            (node_list){model->graph->node, model->graph->n_node, importer->scope.opset});
    for (int list = 0; list < s.lists.count; list++)
        for (size_t i = 0; i < s.lists.at[list].count; i++)
            survey_node(&s, s.lists.at[list], i);
    if (!s.missing.count)
        return;

    /* An error has only so much room, and the names matter more than the places. */
    const size_t room_for_places = sizeof((tg_error *)NULL)->message / 2;
    tg_text text = {arena};
    TG_EACH (missing, s.missing) {
        if (text.length < room_for_places)
            describe_missing(&text, *missing);
        else
            tg_text_add(&text, "\n  %s", (*missing)->name);
    }
    tg_fail(TG_ERR_UNSUPPORTED, "%d %s not supported:%s", s.missing.count,
            s.missing.count == 1 ? "operator is" : "operators are", tg_text_string(&text));
}
