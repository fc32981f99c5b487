#include "generate.h"

#include "passes/compiled.h"
#include "support/numbers.h"

enum { MOST_ELEMENTS = 6000, MOST_LARGE_ELEMENTS = 1 << 19, PRODUCTS_PER_ELEMENT = 32 };

static void add_symbol(maker *m, int which, bool needs_bound)
{
    enum { BOUND = 64, USUAL_MOST = 20 };
    tg_range range = {ONE_OF(m, int64_t, 1, 1, 0, 4), BOUND};
    if (chance(m, 40) && !needs_bound)
        range.max = TG_DIM_LIMIT;
    /* In a short range, quotients of an index fold to numbers. */
    if (chance(m, 15) && !m->is_large)
        range.max = range.min + choose(m, 1, 3);
    int64_t most = tg_lesser(range.max, m->is_large ? BOUND : USUAL_MOST);
    for (int run = 0; run < RUNS; run++) {
        m->runs[run].symbols[which] = tg_expr_symbol(m->ir, which ? "m" : "n", range);
        m->runs[run].values[which] = choose(m, range.min, most);
    }
    if (chance(m, 40))
        m->runs[RUNS - 1].values[which] = range.min;
}

static const tg_node *add_first_leaf(maker *m, const tg_node *x)
{
    (void)x;
    tg_dtype dtype = any_dtype(m, TG_ANY);
    tg_shape shape = any_shape(m, ONE_OF(m, int, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 0));
    return chance(m, 5) ? new_leaf(m, dtype, shape) : new_input(m, dtype, shape);
}

static const tg_node *last_value(const maker *m)
{
    return m->values.at[m->values.count - 1];
}

static const tg_node *any_value(maker *m)
{
    return m->values.at[choose(m, 0, m->values.count - 1)];
}

static tg_names numbered(tg_ir *ir, const char *stem, int count)
{
    tg_names names = {};
    for (int i = 0; i < count; i++)
        TG_PUSH(&ir->arena, names, tg_format(&ir->arena, "%s%d", stem, i));
    return names;
}

/* Writing in place comes to this, on lazy tensors too. */
static void add_states(maker *m, tg_module *module)
{
    const tg_region *body = module->body;
    bool *is_taken = TG_NEW(&m->ir->arena, bool, body->params.count);
    for (int output = 0; output < body->results.count - (m->length != NULL); output++)
        for (int input = 0; input < body->params.count; input++) {
            const tg_type *type = body->params.at[input]->type;
            if (is_taken[input] || type != body->results.at[output]->type || !chance(m, 35))
                continue;
            tg_add_state(m->ir, &module->states, (tg_state){input, output}, type, type);
            is_taken[input] = true;
            break;
        }
}

static void finish(maker *m, random_graph *graph)
{
    tg_ir *ir = m->ir;
    if (chance(m, 10))
        grow_by(m, (weighted_step[]){{add_gradient, 1}, {0}}, last_value(m));
    TG_PUSH(&ir->arena, m->outputs, last_value(m));
    while (chance(m, 20))
        TG_PUSH(&ir->arena, m->outputs, any_value(m));
    if (m->length)
        TG_PUSH(&ir->arena, m->outputs, m->length);

    tg_nodes params = {};
    find_params(ir, &params, m->outputs);
    data_source *sources = TG_NEW(&ir->arena, data_source, params.count);
    for (int i = 0; i < params.count; i++)
        sources[i] = m->sources.at[params.at[i]->attrs->param.index];
    graph->sources = sources;
    graph->module =
        tg_module_of(ir, close_over(ir, params, m->outputs), numbered(ir, "x", params.count),
                     numbered(ir, "y", m->outputs.count));
    if (!m->is_plain)
        add_states(m, &graph->module);
    for (int run = 0; run < RUNS; run++)
        graph->runs[run] = m->runs[run];
}

random_graph generate_graph(tg_ir *ir, choices *all, bool is_plain)
{
    TG_EACH (list, *all)
        list->count = 0;
    maker m = {ir, &all->at[OPENING_LIST], .is_plain = is_plain};
    m.is_large = chance(&m, 1) || all->is_large;
    random_graph graph = {.target = (int)choose(&m, 0, TEST_TARGETS - 1)};
    graph.as_object = chance(&m, 2);
    m.target = test_target(ir, graph.target);
    m.most_elements = m.is_large ? MOST_LARGE_ELEMENTS : MOST_ELEMENTS;
    m.most_products = PRODUCTS_PER_ELEMENT * m.most_elements;
    for (int which = 0; which < GIVEN_SYMBOLS && chance(&m, 20); which++)
        add_symbol(&m, which, graph.as_object);

    const tg_node *fallback = input_of(&m, TG_F32, TG_SHAPE(5), plain_data(&m));
    TG_PUSH(&ir->arena, m.values, fallback);
    grow_by(&m, m.is_large ? large_steps : (weighted_step[]){{add_first_leaf, 1}, {0}}, fallback);

    /* A large step is already as much work as several others. */
    for (int list = FIRST_STEP_LIST + 2 * m.is_large; list < all->count; list++) {
        m.choices = &all->at[list];
        grow(&m, chance(&m, 10) ? any_value(&m) : last_value(&m));
    }
    m.choices = &all->at[CLOSING_LIST];
    finish(&m, &graph);
    return graph;
}

tg_blob **inputs_of(tg_ir *ir, const random_graph *graph, const valuation *run)
{
    tg_nodes params = graph->module.body->params;
    tg_blob **inputs = TG_NEW(&ir->arena, tg_blob *, params.count);
    for (int i = 0; i < params.count; i++)
        inputs[i] = make_data(ir, type_in_run(ir, run, params.at[i]->type), graph->sources[i]);
    return inputs;
}
