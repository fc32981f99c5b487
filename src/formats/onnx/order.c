#include "formats/onnx/order.h"

#include <string.h>

typedef TG_VEC(const char *) names;

typedef struct {
    enum { UNSEEN, WAITING, PLACED } state;
    names needs; /* what it reads, less those already looked at */
} vertex;

static void add_name(tg_arena *arena, tg_map *map, const char *name, const void *item)
{
    if (*name)
        tg_map_set(arena, map, name, strlen(name), item);
}

static void add_needs(tg_onnx_importer *importer, const TgOnnx__NodeProto *node, names *needs);

/* The names that a body reads and does not define. */
/* NOLINTNEXTLINE(misc-no-recursion): the parser bounds how deep bodies nest */
static void add_captures(tg_onnx_importer *importer, const TgOnnx__GraphProto *body, names *needs)
{
    tg_arena *arena = importer->store.arena;
    tg_map own = {};
    names read = {};
    for (size_t i = 0; i < body->n_input; i++)
        add_name(arena, &own, tg_onnx_text(body->input[i]->name), body);
    for (size_t i = 0; i < body->n_initializer; i++)
        add_name(arena, &own, tg_onnx_text(body->initializer[i]->name), body);
    for (size_t i = 0; i < body->n_node; i++) {
        add_needs(importer, body->node[i], &read);
        for (size_t j = 0; j < body->node[i]->n_output; j++)
            add_name(arena, &own, body->node[i]->output[j], body);
    }
    for (size_t i = 0; i < body->n_output; i++)
        TG_PUSH(arena, read, tg_onnx_text(body->output[i]->name));
    TG_EACH (name, read)
        if (!tg_map_find(&own, *name, strlen(*name)))
            TG_PUSH(arena, *needs, *name);
}

/* NOLINTNEXTLINE(misc-no-recursion): the parser bounds how deep bodies nest */
static void add_needs(tg_onnx_importer *importer, const TgOnnx__NodeProto *node, names *needs)
{
    for (size_t i = 0; i < node->n_input; i++)
        TG_PUSH(importer->store.arena, *needs, node->input[i]);
    for (size_t i = 0; i < node->n_attribute; i++)
        if (node->attribute[i]->g)
            add_captures(importer, node->attribute[i]->g, needs);
}

/* A depth-first walk, on a stack of its own, since a chain may be as long as the model. */
static const size_t *sorted(tg_onnx_importer *importer, TgOnnx__NodeProto *const *nodes,
                            size_t count)
{
    tg_arena *arena = importer->store.arena;
    vertex *vertices = TG_NEW(arena, vertex, count);
    tg_map producers = {};
    for (size_t i = 0; i < count; i++) {
        add_needs(importer, nodes[i], &vertices[i].needs);
        for (size_t j = 0; j < nodes[i]->n_output; j++)
            if (!tg_map_find(&producers, nodes[i]->output[j], strlen(nodes[i]->output[j])))
                add_name(arena, &producers, nodes[i]->output[j], &vertices[i]);
    }

    size_t *order = TG_NEW(arena, size_t, count), placed = 0;
    TG_VEC(vertex *) stack = {};
    for (vertex *root = vertices; root < vertices + count; root++) {
        if (root->state == UNSEEN)
            TG_PUSH(arena, stack, root);
        while (stack.count) {
            vertex *top = stack.at[stack.count - 1];
            top->state = top->needs.count ? WAITING : PLACED;
            if (top->state == PLACED) {
                order[placed++] = (size_t)(top - vertices);
                stack.count--;
                continue;
            }
            const char *name = top->needs.at[--top->needs.count];
            vertex *producer = tg_map_find(&producers, name, strlen(name));
            /* A body reads an outer value up to the node that takes over its name. */
            if (!producer || (producer >= top && tg_onnx_find_value(importer, name)))
                continue;
            if (producer->state == WAITING)
                tg_fail(TG_ERR_FORMAT, "'%s' depends on itself", name);
            if (producer->state == UNSEEN)
                TG_PUSH(arena, stack, producer);
        }
    }
    return order;
}

/* A body or function is imported many times, and sorted once. */
const size_t *tg_onnx_order(tg_onnx_importer *importer, TgOnnx__NodeProto *const *nodes,
                            size_t count)
{
    const size_t *order = count ? tg_map_get(&importer->orders, nodes) : NULL;
    if (count && !order) {
        order = sorted(importer, nodes, count);
        tg_map_put(importer->store.arena, &importer->orders, nodes, order);
    }
    return order;
}
