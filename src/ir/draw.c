#include "ir/draw.h"

#include "ir/walk.h"

typedef struct {
    tg_ir *ir;
    tg_text *text;
    tg_text edges; /* kept for the end: an edge inside a cluster would pull both its ends in */
    int shape_count, cluster_count;
} drawing;

static void add_escaped(tg_text *text, const char *label)
{
    for (const char *at = label; *at; at++) {
        if (*at == '"' || *at == '\\')
            tg_text_add(text, "\\%c", *at);
        else if (*at == '&')
            tg_text_add(text, "&amp;");
        else
            tg_text_add(text, "%c", (unsigned char)*at < ' ' ? ' ' : *at);
    }
}

static int draw_shape(drawing *d, const char *title, const tg_type *type, const char *style)
{
    tg_text_add(d->text, "  n%d [label=\"", d->shape_count);
    add_escaped(d->text, title);
    tg_text_add(d->text, "\\n");
    add_escaped(d->text, type ? tg_type_text(d->ir, type) : "");
    tg_text_add(d->text, "\", %s];\n", style);
    return d->shape_count++;
}

static void draw_edge(drawing *d, int from, int to)
{
    tg_text_add(&d->edges, "  n%d -> n%d;\n", from, to);
}

static int draw_operation(drawing *d, const tg_node *node, const int *operands)
{
    const char *style = "fillcolor=\"#fde3b4\"";
    if (tg_op_is(node->op, TG_LEAF | TG_VIEW))
        style = "fillcolor=white, color=gray60, fontcolor=gray35";
    else if (tg_op_is(node->op, TG_ELEMENTWISE))
        style = "fillcolor=white";
    int shape = draw_shape(d, tg_op_text(node->op), node->type, style);
    for (int i = 0; i < node->in_count; i++)
        draw_edge(d, operands[i], shape);
    return shape;
}

static int *draw_region(drawing *d, const tg_region *region, const int *arguments);

static int *draw_kernel(drawing *d, const tg_region *kernel, const int *operands)
{
    tg_text_add(d->text, "  subgraph cluster_%d {\n  style=filled; color=gray92;\n",
                d->cluster_count++);
    int *results = draw_region(d, kernel, operands);
    tg_text_add(d->text, "  }\n");
    return results;
}

/* Takes the shapes that stand for the parameters, and gives those of the results. */
static int *draw_region(drawing *d, const tg_region *region, const int *arguments)
{
    tg_arena *arena = &d->ir->arena;
    tg_order order = tg_order_of(d->ir, region->results);
    int *shapes = TG_NEW(arena, int, order.count);
    int **tuples = TG_NEW(arena, int *, order.count);
    for (int at = 0; at < order.count; at++) {
        const tg_node *node = order.at[at];
        int *operands = TG_NEW(arena, int, node->in_count);
        for (int i = 0; i < node->in_count; i++)
            operands[i] = shapes[tg_position(&order, node->in[i])];

        if (node->op == TG_OP_PARAM)
            shapes[at] = arguments[node->attrs->param.index];
        else if (node->op == TG_OP_KERNEL)
            tuples[at] = draw_kernel(d, node->attrs->call.body, operands);
        else if (node->op == TG_OP_RESULT && node->in[0]->op == TG_OP_KERNEL)
            shapes[at] = tuples[tg_position(&order, node->in[0])][node->attrs->result.index];
        else
            shapes[at] = draw_operation(d, node, operands);
    }
    int *results = TG_NEW(arena, int, region->results.count);
    for (int i = 0; i < region->results.count; i++)
        results[i] = shapes[tg_position(&order, region->results.at[i])];
    return results;
}

void tg_draw_module(tg_text *text, tg_ir *ir, const tg_module *module)
{
    static const char port_style[] = "fillcolor=\"#c9e2f7\"";
    const tg_region *body = module->body;
    drawing d = {ir, text, {&ir->arena}};
    tg_text_add(text, "digraph {\n  ranksep=0.25;\n  node [shape=box, style=\"filled,rounded\", "
                      "fontname=\"sans-serif\", fontsize=10, height=0.3];\n");

    int *inputs = TG_NEW(&ir->arena, int, body->params.count);
    for (int i = 0; i < body->params.count; i++)
        inputs[i] = draw_shape(&d, module->input_names.at[i], body->params.at[i]->type, port_style);
    const int *results = draw_region(&d, body, inputs);
    for (int i = 0; i < body->results.count; i++)
        draw_edge(
            &d, results[i],
            draw_shape(&d, module->output_names.at[i], body->results.at[i]->type, port_style));
    tg_text_add(text, "%s}\n", tg_text_string(&d.edges));
}
