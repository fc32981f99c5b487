/* The named inputs and outputs of a graph. */
#include "api/check.h"
#include "api/handle.h"
#include "support/text.h"

#include <string.h>

static tg_tensor *find(const tg_interface *interface, const char *name)
{
    return name ? tg_map_find(&interface->tensors, name, strlen(name)) : NULL;
}

static const char *name_at(const tg_interface *interface, int index)
{
    return index >= 0 && index < interface->list.count ? interface->list.at[index].name : NULL;
}

void tg_interface_check(const tg_graph *g, const tg_interface *interface, const char *name)
{
    tg_check_name(name);
    if (find(interface, name))
        tg_fail(TG_ERR_ARG, "there is already an %s \"%s\"",
                interface == &g->inputs ? "input" : "output", name);
}

tg_tensor *tg_interface_add(tg_graph *g, tg_interface *interface, const char *name, tg_value *value)
{
    tg_interface_check(g, interface, name);
    tg_arena *arena = &g->arena;
    tg_named named = {tg_format(arena, "%s", name), tg_handle_new(g), value};
    TG_PUSH(arena, interface->list, named);
    tg_value_retain(value);
    tg_handle_bind(named.tensor, tg_value_retain(value));
    tg_handle_detach(named.tensor);
    tg_map_set(arena, &interface->tensors, name, strlen(name), named.tensor);
    return named.tensor;
}

tg_tensor *tg_declare_input(tg_graph *g, const char *name, const tg_type *type)
{
    tg_tensor *holder = tg_handle_new(g);
    tg_handle_bind(holder, tg_value_new(&g->values, TG_VALUE_INPUT, type));
    tg_tensor *input = tg_interface_add(g, &g->inputs, name, holder->value);
    input->value->name = name_at(&g->inputs, g->inputs.list.count - 1);
    tg_release(holder);
    return input;
}

typedef struct {
    tg_graph *graph;
    const char *name;
    tg_tensor *tensor;
    tg_dtype dtype;
    const tg_shape *shape;
} naming;

static void add_input(void *data)
{
    naming *input = data;
    tg_graph *g = input->graph;
    const tg_type *type = tg_checked_type(&g->ir, input->dtype, input->shape);
    input->tensor = tg_declare_input(g, input->name, type);
}

tg_tensor *tg_input(tg_graph *g, const char *name, tg_dtype dtype, tg_shape shape)
{
    naming input = {g, name, NULL, dtype, &shape};
    tg_graph_try(g, "input", add_input, &input);
    return input.tensor;
}

static void add_output(void *data)
{
    const naming *output = data;
    tg_graph *g = output->graph;
    tg_handle_check(g, output->tensor);
    tg_interface_add(g, &g->outputs, output->name, tg_handle_value(output->tensor));
}

tg_status tg_output(tg_graph *g, const char *name, tg_tensor *x)
{
    return tg_graph_try(g, "output", add_output, &(naming){g, name, x});
}

static tg_tensor *existing(tg_graph *g, const tg_interface *interface, const char *name)
{
    enum { MOST_LISTED = 8 };
    tg_check_name(name);
    tg_tensor *tensor = find(interface, name);
    if (tensor)
        return tensor;
    int count = interface->list.count;
    tg_text names = {&g->ir.arena};
    for (int i = 0; i < count && i < MOST_LISTED; i++)
        tg_text_add(&names, "%s\"%s\"", i ? ", " : "", name_at(interface, i));
    tg_fail(TG_ERR_ARG, "there is no %s \"%s\"; the graph has %s%s",
            interface == &g->inputs ? "input" : "output", name, count ? names.bytes : "none",
            count > MOST_LISTED ? " and more" : "");
}

static int number_of(tg_graph *g, const tg_interface *interface, const char *name)
{
    const tg_tensor *tensor = existing(g, interface, name);
    int number = 0;
    while (interface->list.at[number].tensor != tensor)
        number++;
    return number;
}

typedef struct {
    tg_graph *graph;
    const char *input, *output;
    tg_tensor *next;
} pairing;

static void pair(void *data)
{
    const pairing *names = data;
    tg_graph *g = names->graph;
    tg_state state = {number_of(g, &g->inputs, names->input),
                      number_of(g, &g->outputs, names->output)};
    tg_add_state(&g->ir, &g->states, state, g->inputs.list.at[state.input].value->type,
                 g->outputs.list.at[state.output].value->type);
}

tg_status tg_pair_state(tg_graph *g, const char *input, const char *output)
{
    return tg_graph_try(g, "pair_state", pair, &(pairing){g, input, output});
}

/* Everything is checked before the output is added. */
static void add_state(void *data)
{
    const pairing *call = data;
    tg_graph *g = call->graph;
    tg_state state = {number_of(g, &g->inputs, call->input), g->outputs.list.count};
    tg_handle_check(g, call->next);
    tg_interface_check(g, &g->outputs, call->input);
    tg_value *next = tg_handle_value(call->next);
    tg_add_state(&g->ir, &g->states, state, g->inputs.list.at[state.input].value->type, next->type);
    tg_interface_add(g, &g->outputs, call->input, next);
}

tg_status tg_output_state(tg_graph *g, const char *input, tg_tensor *next)
{
    return tg_graph_try(g, "output_state", add_state, &(pairing){g, input, .next = next});
}

int tg_graph_input_count(const tg_graph *g)
{
    return g ? g->inputs.list.count : 0;
}

int tg_graph_output_count(const tg_graph *g)
{
    return g ? g->outputs.list.count : 0;
}

const char *tg_graph_input_name(const tg_graph *g, int index)
{
    return g ? name_at(&g->inputs, index) : NULL;
}

const char *tg_graph_output_name(const tg_graph *g, int index)
{
    return g ? name_at(&g->outputs, index) : NULL;
}

typedef struct {
    tg_graph *graph;
    const tg_interface *interface;
    const char *name;
    tg_tensor *tensor;
} search;

static void look_up(void *data)
{
    search *wanted = data;
    wanted->tensor = existing(wanted->graph, wanted->interface, wanted->name);
}

tg_tensor *tg_graph_find_input(tg_graph *g, const char *name)
{
    search input = {g, g ? &g->inputs : NULL, name};
    tg_graph_try(g, "find_input", look_up, &input);
    return input.tensor;
}

tg_tensor *tg_graph_find_output(tg_graph *g, const char *name)
{
    search output = {g, g ? &g->outputs : NULL, name};
    tg_graph_try(g, "find_output", look_up, &output);
    return output.tensor;
}
