/* A real model has thousands of nodes, so the picture follows the data alone. A weight is a line in
 * the box that reads it, and a kernel is a cluster with one box for each value that it stores. */
#include "api/dump/draw.h"

#include "api/kernel_summary.h"

#include <string.h>

enum { LINE_LENGTH = 28, MOST_WEIGHTS = 4 };

static const char port_colour[] = "#c9e2f7", heavy_colour[] = "#fde3b4", light_colour[] = "white";

/* What stands for a value: a box, or else the weights that it is made of. */
typedef struct {
    int box; /* counted from 1 */
    const tg_node *weight;
} figure;

typedef TG_VEC(figure) figures;

typedef struct {
    tg_ir *ir;
    tg_text *text;
    tg_text edges; /* kept for the end: an edge inside a cluster would pull both its ends in */
    int box_count;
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

static void add_type(drawing *d, const char *prefix, const tg_type *type)
{
    tg_text_add(d->text, "\\n%s", prefix);
    add_escaped(d->text, tg_type_text(d->ir, type));
}

/* `title` is escaped already. */
static figure draw_box(drawing *d, const char *title, const tg_type *type, const char *colour,
                       figures operands)
{
    int box = ++d->box_count, weight_count = 0;
    tg_text_add(d->text, "  n%d [label=\"%s", box, title);
    TG_EACH (operand, operands) {
        if (operand->box)
            tg_text_add(&d->edges, "  n%d -> n%d;\n", operand->box, box);
        else if (operand->weight && weight_count++ < MOST_WEIGHTS)
            add_type(d, "with ", operand->weight->type);
    }
    if (weight_count > MOST_WEIGHTS)
        tg_text_add(d->text, "\\nand %d more", weight_count - MOST_WEIGHTS);
    if (type)
        add_type(d, "", type);
    tg_text_add(d->text, "\", fillcolor=\"%s\"];\n", colour);
    return (figure){box};
}

static figure draw_port(drawing *d, const char *name, const tg_type *type, figures operands)
{
    tg_text title = {&d->ir->arena};
    add_escaped(&title, name);
    return draw_box(d, tg_text_string(&title), type, port_colour, operands);
}

static bool is_heavy(const tg_node *node)
{
    return !tg_op_is(node->op, TG_LEAF | TG_VIEW | TG_ELEMENTWISE) && node->op != TG_OP_BUFFER &&
           node->op != TG_OP_RESULT;
}

static const char *in_lines(tg_arena *arena, const char *words)
{
    tg_text text = {arena};
    for (size_t column = 0; *words; words++) {
        bool breaks = *words == ' ' && column + strcspn(words + 1, " ") >= LINE_LENGTH;
        tg_text_add(&text, "%s", breaks ? "\\n" : (char[]){*words, '\0'});
        column = breaks ? 0 : column + 1;
    }
    return tg_text_string(&text);
}

static bool is_known(void *known, const tg_node *node)
{
    return tg_map_get(known, node);
}

/* `known` has the figures of the kernel's parameters and earlier stages, and gains this one. */
static figure draw_stage(drawing *d, const tg_node *stage, tg_map *known)
{
    tg_arena *arena = &d->ir->arena;
    if (is_known(known, stage))
        return *(const figure *)tg_map_get(known, stage);
    tg_order order = tg_order_within(d->ir, (tg_nodes){&stage, 1}, is_known, known);
    figures operands = {};
    const char *colour = light_colour;
    TG_EACH (node, order) {
        const figure *operand = tg_map_get(known, *node);
        if (operand)
            TG_PUSH(arena, operands, *operand);
        if (is_heavy(*node))
            colour = heavy_colour;
    }
    const char *title = in_lines(arena, tg_list_operations(d->ir, &order));
    figure box = draw_box(d, title, stage->type, colour, operands);
    tg_map_put(arena, known, stage, tg_arena_copy(arena, &box, sizeof box));
    return box;
}

/* Gives the figures of its results. */
static figure *draw_kernel(drawing *d, const tg_node *kernel, const char *name, figures operands)
{
    tg_arena *arena = &d->ir->arena;
    tg_text_add(d->text, "  subgraph cluster_%d {\n  label=\"%s\";\n", d->box_count,
                name ? name : "");
    const tg_region *body = tg_usual_work(d->ir, kernel);
    tg_map known = {};
    for (int i = 0; i < operands.count; i++)
        tg_map_put(arena, &known, body->params.at[i], &operands.at[i]);
    tg_order order = tg_order_of(d->ir, body->results);
    TG_EACH (node, order)
        if ((*node)->op == TG_OP_BUFFER)
            draw_stage(d, *node, &known);
    figure *results = TG_NEW(arena, figure, body->results.count);
    for (int i = 0; i < body->results.count; i++)
        results[i] = draw_stage(d, body->results.at[i], &known);
    tg_text_add(d->text, "  }\n");
    return results;
}

static figure draw_operation(drawing *d, const tg_node *node, figures operands)
{
    figure folded = {.weight = node->op == TG_OP_CONSTANT && tg_node_rank(node) ? node : NULL};
    bool reads_data = tg_op_is(node->op, TG_OPAQUE);
    TG_EACH (operand, operands) {
        reads_data |= operand->box > 0;
        folded.weight = folded.weight ? folded.weight : operand->weight;
    }
    if (!reads_data)
        return folded;
    return draw_box(d, tg_op_text(node->op), node->type,
                    is_heavy(node) ? heavy_colour : light_colour, operands);
}

void tg_draw_module(tg_text *text, tg_ir *ir, const tg_module *module, const tg_map *kernel_names)
{
    const tg_region *body = module->body;
    drawing d = {ir, text, {&ir->arena}};
    tg_text_add(
        text, "strict digraph {\n"
              "  graph [ranksep=0.2, fontname=\"sans-serif\", fontsize=10, labeljust=l, "
              "style=filled, color=gray90];\n"
              "  node [shape=box, style=\"filled,rounded\", fontname=\"sans-serif\", fontsize=10, "
              "height=0.3];\n"
              "  edge [arrowsize=0.6];\n");

    tg_order order = tg_order_of_region(ir, body);
    figure **drawn = TG_NEW(&ir->arena, figure *, order.count); /* one for each result */
    for (int at = 0; at < order.count; at++) {
        const tg_node *node = order.at[at];
        figures operands = {};
        for (int i = 0; i < node->in_count; i++)
            TG_PUSH(&ir->arena, operands, *drawn[tg_position(&order, node->in[i])]);

        drawn[at] = TG_NEW(&ir->arena, figure, 1);
        if (node->op == TG_OP_PARAM)
            *drawn[at] = draw_port(&d, module->input_names.at[node->attrs->param.index], node->type,
                                   operands);
        else if (node->op == TG_OP_KERNEL)
            drawn[at] = draw_kernel(&d, node, tg_map_get(kernel_names, node), operands);
        else if (node->op == TG_OP_RESULT && node->in[0]->op == TG_OP_KERNEL)
            *drawn[at] = drawn[tg_position(&order, node->in[0])][node->attrs->result.index];
        else
            *drawn[at] = draw_operation(&d, node, operands);
    }
    for (int i = 0; i < body->results.count; i++)
        draw_port(&d, module->output_names.at[i], body->results.at[i]->type,
                  (figures){drawn[tg_position(&order, body->results.at[i])], 1});
    tg_text_add(text, "%s}\n", tg_text_string(&d.edges));
}
