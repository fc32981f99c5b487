/* Regions, checks, computed lengths, C functions and gradients. */
#include "maker.h"

#include "ir/fields.h"
#include "passes/autodiff/autodiff.h"

#include <assert.h>

enum { DEEPEST = 2, LONGEST_COMPUTED = 20 };

#define EXPORTED __attribute__((visibility("default")))
/* NOLINTBEGIN(misc-use-internal-linkage): objects find these two by name */
EXPORTED float random_graph_blend(float a, float b);
EXPORTED int64_t random_graph_reverse(const int32_t *x, int64_t count, int32_t *y);
/* NOLINTEND(misc-use-internal-linkage) */

float random_graph_blend(float a, float b)
{
    return a > b ? a : -b;
}

int64_t random_graph_reverse(const int32_t *x, int64_t count, int32_t *y)
{
    for (int64_t i = 0; i < count; i++)
        y[i] = x[count - 1 - i];
    return count;
}

#define FUNCTION(name) tg_function_of((tg_c_address)(name), #name)

/* A branch or loop that is being put together. */
typedef struct {
    tg_nodes operands, params;
} passing;

static const tg_node *pass(maker *m, passing *p, const tg_node *operand, const tg_type *type)
{
    TG_PUSH(&m->ir->arena, p->operands, operand);
    TG_PUSH(&m->ir->arena, p->params, new_placeholder(m, type));
    return p->params.at[p->params.count - 1];
}

/* The inputs that a region has made for itself are passed to it too. */
static void capture(maker *m, passing *p, tg_nodes results)
{
    int first = p->params.count;
    find_params(m->ir, &p->params, results);
    for (int i = first; i < p->params.count; i++)
        TG_PUSH(&m->ir->arena, p->operands, p->params.at[i]);
}

/* A value of the type of `x` that grows from it, and sees only the region's parameters. */
static const tg_node *next_value(maker *m, const passing *p, const tg_node *x)
{
    if (m->depth == DEEPEST)
        tg_fail(TG_ERR_UNSUPPORTED, "too deep");
    tg_nodes outer = m->values;
    m->values = (tg_nodes){};
    TG_EACH (param, p->params)
        TG_PUSH(&m->ir->arena, m->values, *param);
    m->depth++;
    const tg_node *y = chance(m, 80) ? grow(m, x) : partner_for(m, x);
    y = tg_ir_cast(m->ir, y, dtype_of(x));
    if (y->type != x->type) {
        const tg_node *all =
            tg_ir_reduce(m->ir, any_combiner(m, dtype_of(y)), y, tg_ints_span(0, tg_node_rank(y)));
        y = tg_ir_binary(m->ir, dtype_of(x) == TG_BOOL ? TG_OP_XOR : TG_OP_ADD, x,
                         along(m->ir, all, x, TG_NO_INTS));
    }
    m->depth--;
    m->values = outer;
    return y;
}

/* The others become values that later steps and the outputs may read. */
static const tg_node *one_result(maker *m, tg_op op, const void *attrs, tg_nodes operands)
{
    tg_nodes results =
        tg_ir_results(m->ir, tg_ir_node(m->ir, op, attrs, operands.at, operands.count));
    TG_EACH (result, results)
        TG_PUSH(&m->ir->arena, m->values, *result);
    return results.at[choose(m, 0, results.count - 1)];
}

/* Passes x and perhaps another of its type. */
static passing carrying(maker *m, const tg_node *x)
{
    passing p = {};
    pass(m, &p, x, x->type);
    if (chance(m, 35))
        pass(m, &p, partner_for(m, x), x->type);
    return p;
}

static tg_nodes next_values(maker *m, const passing *p, int count)
{
    tg_nodes results = {};
    for (int i = 0; i < count; i++) {
        const tg_node *y = next_value(m, p, p->params.at[i]);
        TG_PUSH(&m->ir->arena, results, y);
    }
    return results;
}

static const tg_node *add_cond(maker *m, const tg_node *x)
{
    tg_ir *ir = m->ir;
    passing p = carrying(m, x);
    int count = p.params.count;
    tg_nodes if_true = next_values(m, &p, count), if_false = next_values(m, &p, count);
    capture(m, &p, if_true);
    capture(m, &p, if_false);
    tg_nodes operands = {};
    TG_PUSH(&ir->arena, operands, new_leaf(m, TG_BOOL, TG_SCALAR_SHAPE));
    TG_EACH (operand, p.operands)
        TG_PUSH(&ir->arena, operands, *operand);
    tg_cond_attrs cond = {close_over(ir, p.params, if_true), close_over(ir, p.params, if_false)};
    return one_result(m, TG_OP_COND, &cond, operands);
}

static const tg_node *add_while(maker *m, const tg_node *x)
{
    tg_ir *ir = m->ir;
    passing p = carrying(m, x);
    tg_nodes next = next_values(m, &p, p.params.count);
    /* It counts down, and stays out of the reach of the steps. */
    const tg_node *trips =
        input_of(m, TG_I32, TG_SCALAR_SHAPE, (data_source){DATA_UNIFORM, choose(m, 0, 3)});
    const tg_node *left = pass(m, &p, trips, trips->type);
    TG_PUSH(&ir->arena, next, shifted(ir, left, -1));
    capture(m, &p, next);
    const tg_node *goes_on = less(ir, number(ir, left, 0), left);
    tg_loop_attrs loop = {close_over(ir, p.params, (tg_nodes){&goes_on, 1}),
                          close_over(ir, p.params, next)};
    return one_result(m, TG_OP_WHILE, &loop, p.operands);
}

static const tg_node *add_scan(maker *m, const tg_node *x)
{
    tg_ir *ir = m->ir;
    x = with_rank(m, x, 1, 4);
    tg_axes rest = tg_ints_span(1, tg_node_rank(x));
    const tg_node *first = new_leaf(m, dtype_of(x), tg_ints_pick(&x->type->shape, &rest));
    passing p = carrying(m, first);
    tg_scan_attrs scan = {tg_node_length(x, 0), p.params.count, 1, chance(m, 30)};
    const tg_node *row = pass(m, &p, x, first->type);
    if (chance(m, 30))
        pass(m, &p, new_weights(m, dtype_of(first), shape_of(first)), first->type);

    tg_nodes results = next_values(m, &p, scan.carried);
    assert(results.at);
    if (dtype_of(x) != TG_BOOL && chance(m, 70))
        results.at[0] = plus(ir, results.at[0], row);
    const tg_node *stacked = ONE_OF(m, const tg_node *, results.at[0], p.params.at[0], row);
    TG_PUSH(&ir->arena, results, stacked);
    capture(m, &p, results);
    scan.body = close_over(ir, p.params, results);
    return one_result(m, TG_OP_SCAN, &scan, p.operands);
}

/* As text from a later pass has them. */
static const tg_node *add_kernel(maker *m, const tg_node *x)
{
    passing p = carrying(m, tg_ir_stored(m->ir, x));
    const tg_node *y = tg_ir_select(m->ir, new_leaf(m, TG_BOOL, shape_of(x)), p.params.at[0],
                                    p.params.at[p.params.count - 1]);
    capture(m, &p, (tg_nodes){&y, 1});
    tg_call_attrs call = {close_over(m->ir, p.params, (tg_nodes){&y, 1})};
    return one_result(m, TG_OP_KERNEL, &call, p.operands);
}

/* One that fails is an output, so that no pass may drop it. */
static const tg_node *add_check(maker *m, const tg_node *x)
{
    bool fails = !m->depth && chance(m, 20);
    const tg_node *holds =
        input_of(m, TG_BOOL, TG_SCALAR_SHAPE, (data_source){DATA_UNIFORM, !fails});
    x = NODE(m, CHECK, NULL, x, holds);
    if (fails)
        TG_PUSH(&m->ir->arena, m->outputs, x);
    return x;
}

/* Only the fact that two keys differ is the same in every run. */
static const tg_node *add_fresh_keys(maker *m, const tg_node *x)
{
    const tg_node *first = NODE(m, FRESH_KEY, NULL, tg_ir_scalar(m->ir, TG_U64, 0));
    const tg_node *second = NODE(m, FRESH_KEY, NULL, tg_ir_scalar(m->ir, TG_U64, 1));
    return NODE(m, CHECK, NULL, x, NODE(m, NE, NULL, first, second));
}

static const tg_node *add_computed_length(maker *m, const tg_node *x)
{
    tg_ir *ir = m->ir;
    if (m->depth || m->length || m->is_plain)
        return x;
    int axis = any_axis(m, x);
    tg_dim found = tg_expr_symbol(ir, "found", (tg_range){0, LONGEST_COMPUTED});
    int64_t value = choose(m, 0, 5);
    const tg_node *counts = input_of(m, TG_I64, TG_SHAPE(3), (data_source){DATA_UNIFORM, value});
    m->length = NODE(m, LENGTH, (&(tg_length_attrs){found, TG_NO_BOUND}),
                     tg_ir_reduce(ir, TG_OP_MAXIMUM, counts, TG_AXES(0)));
    for (int run = 0; run < RUNS; run++) {
        m->runs[run].symbols[COMPUTED_SYMBOL] = found;
        m->runs[run].values[COMPUTED_SYMBOL] = value;
    }
    return tg_ir_narrow(ir, x, axis, 0, found);
}

static const tg_node *add_apply_c(maker *m, const tg_node *x)
{
    if (m->is_plain)
        return x;
    x = tg_ir_cast(m->ir, x, TG_F32);
    tg_function blend = FUNCTION(random_graph_blend);
    const tg_node *other = chance(m, 30) ? new_leaf(m, TG_F32, TG_SCALAR_SHAPE) : partner_for(m, x);
    return NODE(m, APPLY_C, (&(tg_apply_c_attrs){blend, blend, blend}), x, other);
}

static const tg_node *add_call_c(maker *m, const tg_node *x)
{
    tg_ir *ir = m->ir;
    if (m->is_plain)
        return x;
    x = tg_ir_cast(ir, x, TG_I32);
    const tg_node *count = tg_ir_size(ir, tg_expr_product(ir, &x->type->shape));
    const tg_node *declared[] = {tg_ir_param(ir, 0, x->type), tg_ir_param(ir, 1, count->type),
                                 tg_ir_param(ir, 2, x->type), tg_ir_param(ir, 3, count->type)};
    tg_call_c_attrs call = {
        FUNCTION(random_graph_reverse),
        TG_INTS(TG_PASS_INPUT, TG_PASS_VALUE, TG_PASS_OUTPUT, TG_PASS_RETURN), chance(m, 30),
        tg_ir_region(ir, (tg_nodes){declared, TG_COUNT_OF(declared)}, (tg_nodes){})};
    const tg_node *in[] = {x, count, tg_ir_scalar(ir, TG_TOKEN_DTYPE, 0)};
    return one_result(m, TG_OP_CALL_C, &call, (tg_nodes){in, 2 + call.impure});
}

const tg_node *add_gradient(maker *m, const tg_node *x)
{
    tg_ir *ir = m->ir;
    tg_nodes inputs = {};
    find_params(ir, &inputs, (tg_nodes){&x, 1});
    bool *wanted = TG_NEW(&ir->arena, bool, inputs.count);
    for (int i = 0; i < inputs.count; i++)
        wanted[i] = !chance(m, 25);
    const tg_node *cotangent = partner_for(m, x);
    const tg_node **gradients = tg_pull_back(ir, (tg_nodes){&x, 1}, &cotangent, inputs, wanted);
    const tg_node *chosen = x;
    for (int i = 0; i < inputs.count; i++) {
        if (!gradients[i])
            continue;
        TG_PUSH(&ir->arena, m->values, gradients[i]);
        chosen = chosen == x || chance(m, 50) ? gradients[i] : chosen;
    }
    return chosen;
}

const weighted_step control_steps[] = {
    {add_cond, 5},
    {add_while, 4},
    {add_scan, 6},
    {add_kernel, 1},
    {add_gradient, 3},
    {add_check, 1},
    {add_computed_length, 4},
    {add_apply_c, 1},
    {add_call_c, 1},
    {add_fresh_keys, 1},
    {0},
};
