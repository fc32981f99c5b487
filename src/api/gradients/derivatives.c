/* The calls that take derivatives, each spelled in one or more sweeps. */
#include "api/conform.h"
#include "api/gradients/sweep.h"
#include "api/gradients/variable.h"
#include "ir/build.h"
#include "passes/autodiff/autodiff.h"
#include "passes/autodiff/batch.h"
#include "tgraph/gradients.h"
#include "tgraph/tensor.h"

typedef struct {
    tg_tensor *const *at;
    int count;
} tensors;

typedef struct {
    tensors ys, xs;
    tg_tensor *const *seeds; /* cotangents or tangents */
    tg_tensor **results;
    int order; /* of a Jacobian */
} request;

static tg_values values_of(tg_tape *tape, tensors list)
{
    if (!list.at || list.count < 1)
        tg_fail(TG_ERR_ARG, "a list of tensors is empty");
    tg_values values = {};
    for (int i = 0; i < list.count; i++) {
        tg_handle_check(tape->graph, list.at[i]);
        tg_value *value = tg_handle_value(list.at[i]);
        if (!tg_is_differentiable(value->type))
            tg_fail(TG_ERR_DTYPE, "%s has no gradient",
                    tg_type_text(&tape->graph->ir, value->type));
        TG_PUSH(&tape->arena, values, value);
    }
    return values;
}

static tg_values inputs_of(tg_tape *tape, tensors xs)
{
    tg_values values = values_of(tape, xs);
    TG_EACH (value, values)
        if (!(*value)->is_tracked)
            tg_fail(TG_ERR_ARG, "x, of %s, does not require a gradient; see tg_require_grad",
                    tg_type_text(&tape->graph->ir, (*value)->type));
    return values;
}

static tg_value *unit_seed(tg_tape *tape, const tg_type *type)
{
    tg_ir *ir = &tape->graph->ir;
    if (tg_expr_product(ir, &type->shape) != 1)
        tg_fail(TG_ERR_SHAPE, "y is %s, not one element", tg_type_text(ir, type));
    if (!tg_dtype_is(type->dtype, TG_FLOAT))
        tg_fail(TG_ERR_DTYPE, "y is %s, not real", tg_type_text(ir, type));
    return tg_tape_filled(tape, type, 1);
}

static tg_value *fitted_seed(tg_tape *tape, tg_tensor *seed, const tg_type *type)
{
    tg_ir *ir = &tape->graph->ir;
    tg_handle_check(tape->graph, seed);
    tg_value *value = tg_handle_value(seed);
    const tg_type *given = value->type;
    bool fits = given->shape.count == type->shape.count;
    for (int i = 0; fits && i < type->shape.count; i++)
        fits = tg_may_be_equal(ir, given->shape.at[i], type->shape.at[i]);
    if (!fits || given->dtype != type->dtype)
        tg_fail(fits ? TG_ERR_DTYPE : TG_ERR_SHAPE, "%s is given as the direction of %s",
                tg_type_text(ir, given), tg_type_text(ir, type));
    return tg_tape_apply(tape, tg_refined(ir, tg_ir_param(ir, 0, given), &type->shape),
                         (tg_values){&value, 1});
}

static tg_value **seeds_for(tg_tape *tape, tg_values values, tg_tensor *const *given)
{
    tg_value **seeds = TG_NEW(&tape->arena, tg_value *, values.count);
    for (int i = 0; i < values.count; i++)
        seeds[i] = given ? fitted_seed(tape, given[i], values.at[i]->type)
                         : unit_seed(tape, values.at[i]->type);
    return seeds;
}

/* Forward mode: the inputs of `sweep` are those that have the seeds. A reverse sweep is linear in
 * its cotangents, so a sweep back through it gives the tangents, and reads none of its values. */
static tg_sweep_result sweep_forward(tg_tape *tape, tg_sweep_request sweep)
{
    tg_values probes = {};
    TG_EACH (y, sweep.outputs) {
        TG_PUSH(&tape->arena, probes, tg_tape_filled(tape, (*y)->type, 0));
        probes.at[probes.count - 1]->is_tracked = true;
    }
    tg_sweep_result reverse =
        tg_sweep_back(tape, (tg_sweep_request){sweep.outputs, probes.at, sweep.inputs});

    tg_values reached = {}, tangents = {};
    for (int i = 0; i < sweep.inputs.count; i++) {
        if (!reverse.cotangents[i])
            continue;
        TG_PUSH(&tape->arena, reached, reverse.cotangents[i]);
        TG_PUSH(&tape->arena, tangents, sweep.cotangents[i]);
    }
    tg_sweep_request again = {reached, tangents.at, probes, sweep.is_batched, sweep.cases};
    return (tg_sweep_result){tg_sweep_back(tape, again).cotangents, reverse.is_connected};
}

static void check_connected(bool is_connected)
{
    if (!is_connected)
        tg_fail(TG_ERR_ARG, "y was not computed from the present value of x, after x came to "
                            "require a gradient");
}

/* Even a derivative that is constant counts as computed from `source`, so that it has one too. */
static tg_tensor *derived_tensor(tg_tape *tape, tg_value *value, tg_value *source)
{
    tg_ir *ir = &tape->graph->ir;
    const tg_node *param = tg_ir_param(ir, 0, value->type);
    const tg_node *same =
        tg_ir_node(ir, TG_OP_REFINE, &(tg_reshape_attrs){value->type->shape}, &param, 1);
    value = tg_tape_apply(tape, same, (tg_values){(tg_value *[]){value, source}, 2});
    tg_tensor *x = tg_handle_new(tape->graph);
    x->value = tg_value_retain(value);
    return x;
}

static void hand_over(tg_tape *tape, tg_sweep_result swept, tg_values like, tg_tensor **results)
{
    check_connected(swept.is_connected);
    for (int i = 0; i < like.count; i++) {
        tg_value *value = swept.cotangents[i];
        value = value ? value : tg_tape_filled(tape, like.at[i]->type, 0);
        results[i] = derived_tensor(tape, value, like.at[i]);
    }
}

static void vjp(tg_tape *tape, void *data)
{
    const request *r = data;
    tg_values ys = values_of(tape, r->ys), xs = inputs_of(tape, r->xs);
    tg_sweep_request sweep = {ys, seeds_for(tape, ys, r->seeds), xs};
    hand_over(tape, tg_sweep_back(tape, sweep), xs, r->results);
}

static void jvp(tg_tape *tape, void *data)
{
    const request *r = data;
    tg_values ys = values_of(tape, r->ys), xs = inputs_of(tape, r->xs);
    if (!r->seeds)
        tg_fail(TG_ERR_ARG, "the list of tangents is NULL");
    tg_sweep_request sweep = {ys, seeds_for(tape, xs, r->seeds), xs};
    hand_over(tape, sweep_forward(tape, sweep), ys, r->results);
}

/* Each tensor of `type` that has a single 1, in row-major order. */
static tg_value *basis_of(tg_tape *tape, const tg_type *type, tg_dim count)
{
    tg_ir *ir = &tape->graph->ir;
    const tg_type *square = tg_ir_type(ir, tg_position_dtype(ir, count), &TG_SHAPE(count, count));
    const tg_node *diagonal =
        tg_ir_binary(ir, TG_OP_EQ, tg_ir_iota(ir, square, 0), tg_ir_iota(ir, square, 1));
    const tg_node *basis = tg_ir_reshape(ir, tg_ir_cast(ir, diagonal, type->dtype),
                                         tg_batch_type(ir, type, count)->shape);
    return tg_tape_apply(tape, basis, (tg_values){});
}

static tg_value *jacobian_of(tg_tape *tape, tg_value *y, tg_value *x, bool *is_connected)
{
    tg_ir *ir = &tape->graph->ir;
    tg_dim rows = tg_expr_product(ir, &y->type->shape);
    tg_dim columns = tg_expr_product(ir, &x->type->shape);
    bool forward = !tg_expr_at_most(ir, rows, columns) && tg_is_number(columns);
    tg_value *basis = basis_of(tape, (forward ? x : y)->type, forward ? columns : rows);
    tg_sweep_request sweep = {{&y, 1}, &basis, {&x, 1}, true, forward ? columns : rows};
    tg_sweep_result swept = forward ? sweep_forward(tape, sweep) : tg_sweep_back(tape, sweep);
    *is_connected |= swept.is_connected;

    tg_shape shape = tg_ints_join(&y->type->shape, &x->type->shape);
    if (!swept.cotangents[0])
        return tg_tape_filled(tape, tg_ir_type(ir, x->type->dtype, &shape), 0);
    const tg_node *matrix = tg_ir_param(ir, 0, swept.cotangents[0]->type);
    if (forward) {
        tg_axes order = tg_ints_span(1, tg_node_rank(matrix));
        tg_ints_push(&order, 0);
        matrix = tg_ir_cast(ir, tg_ir_transpose(ir, matrix, order), x->type->dtype);
    }
    return tg_tape_apply(tape, tg_ir_reshape(ir, matrix, shape), (tg_values){swept.cotangents, 1});
}

static void jacobian(tg_tape *tape, void *data)
{
    const request *r = data;
    tg_value *y = values_of(tape, r->ys).at[0], *x = inputs_of(tape, r->xs).at[0];
    if (!tg_dtype_is(y->type->dtype, TG_FLOAT) || !tg_dtype_is(x->type->dtype, TG_FLOAT))
        tg_fail(TG_ERR_DTYPE, "y and x must be real");
    bool is_connected = false;
    for (int i = 0; i < r->order; i++)
        y = jacobian_of(tape, y, x, &is_connected);
    check_connected(is_connected);
    r->results[0] = derived_tensor(tape, y, x);
}

static tg_status differentiate(const char *name, void (*body)(tg_tape *, void *), request r,
                               int result_count)
{
    tg_graph *g = tg_graph_among(r.ys.at, r.ys.count);
    g = g ? g : tg_graph_among(r.xs.at, r.xs.count);
    if (!r.results)
        return tg_graph_fail(g, TG_ERR_ARG, "%s: the list of results is NULL", name);
    tg_status status = tg_with_tape(g, name, body, &r);
    for (int i = 0; status && i < result_count; i++)
        r.results[i] = NULL;
    return status;
}

tg_status tg_vjp(tg_tensor *const *ys, tg_tensor *const *cotangents, int y_count,
                 tg_tensor *const *xs, int x_count, tg_tensor **results)
{
    return differentiate("vjp", vjp, (request){{ys, y_count}, {xs, x_count}, cotangents, results},
                         x_count);
}

tg_status tg_jvp(tg_tensor *const *xs, tg_tensor *const *tangents, int x_count,
                 tg_tensor *const *ys, int y_count, tg_tensor **results)
{
    return differentiate("jvp", jvp, (request){{ys, y_count}, {xs, x_count}, tangents, results},
                         y_count);
}

static tg_tensor *derivative(const char *name, void (*body)(tg_tape *, void *), int order,
                             tg_tensor *y, tg_tensor *x)
{
    tg_tensor *result;
    differentiate(name, body, (request){{&y, 1}, {&x, 1}, NULL, &result, order}, 1);
    return result;
}

tg_tensor *tg_grad(tg_tensor *y, tg_tensor *x)
{
    return derivative("grad", vjp, 1, y, x);
}

tg_tensor *tg_jacobian(tg_tensor *y, tg_tensor *x)
{
    return derivative("jacobian", jacobian, 1, y, x);
}

tg_tensor *tg_hessian(tg_tensor *y, tg_tensor *x)
{
    return derivative("hessian", jacobian, 2, y, x);
}

static void backward(tg_tape *tape, void *data)
{
    const request *r = data;
    tg_graph *g = tape->graph;
    tg_values ys = values_of(tape, r->ys), variables = {};
    tg_value **seeds = seeds_for(tape, ys, r->seeds);
    tg_history history = {.follows = TG_FOLLOW_GRADIENTS};
    tg_history_walk(&history, &tape->arena, &g->values, ys);
    tg_refuse_lost_tape(&history, 0);
    TG_EACH (value, history.order)
        if (tg_variable_of(*value))
            TG_PUSH(&tape->arena, variables, *value);

    tg_sweep_result swept = tg_sweep_back(tape, (tg_sweep_request){ys, seeds, variables});
    if (!swept.is_connected)
        tg_fail(TG_ERR_ARG, "y depends on no variable; see tg_require_grad");
    for (int i = 0; i < variables.count; i++) {
        if (!swept.cotangents[i])
            continue;
        tg_tensor *x = tg_variable_of(variables.at[i]);
        tg_value *sum = tg_value_detached(g, tg_tape_sum(tape, x->gradient, swept.cotangents[i]));
        tg_value_release(&g->values, x->gradient);
        x->gradient = sum;
    }
}

tg_status tg_backward(tg_tensor *y, tg_tensor *upstream)
{
    return tg_with_tape(tg_graph_of(y), "backward", backward,
                        &(request){{&y, 1}, .seeds = upstream ? &upstream : NULL});
}
