/* Layers as exporters spell them out, which raise-modules must find, and near misses of those,
 * which it must leave alone. Each part of a form has a small chance of being wrong. */
#include "maker.h"

#include <float.h>
#include <math.h>

static bool slips(maker *m)
{
    return chance(m, 8);
}

static const tg_node *or_other(maker *m, const tg_node *x)
{
    return slips(m) ? partner_for(m, x) : x;
}

static const tg_node *about(maker *m, const tg_node *like, double value)
{
    return number(m->ir, like, slips(m) ? value * ONE_OF(m, double, 2, -1, 1.05, 1.0001) : value);
}

static const tg_node *commuted(maker *m, tg_op op, const tg_node *a, const tg_node *b)
{
    return chance(m, 40) ? tg_ir_binary(m->ir, op, b, a) : tg_ir_binary(m->ir, op, a, b);
}

static const tg_node *scaled_about(maker *m, const tg_node *x, double factor)
{
    if (chance(m, 40))
        return over(m->ir, x, about(m, x, 1 / factor));
    return commuted(m, TG_OP_MUL, x, about(m, x, factor));
}

static const tg_node *add_silu(maker *m, const tg_node *x)
{
    x = in_family(m, x, TG_FLOAT);
    return commuted(m, TG_OP_MUL, x,
                    tg_ir_unary(m->ir, TG_OP_SIGMOID, chance(m, 40) ? partner_for(m, x) : x));
}

static const tg_node *add_gelu(maker *m, const tg_node *x)
{
    tg_ir *ir = m->ir;
    x = in_family(m, x, TG_FLOAT);
    bool is_exact = chance(m, 50);
    const tg_node *gate = or_other(m, x);
    if (!is_exact) {
        const tg_node *cube = chance(m, 50) ? tg_ir_binary(ir, TG_OP_POW, x, about(m, x, 3))
                                            : times(ir, times(ir, x, x), or_other(m, x));
        gate = commuted(m, TG_OP_ADD, gate, scaled_about(m, cube, 0.044715));
    }
    gate = scaled_about(m, gate, is_exact ? M_SQRT1_2 : sqrt(M_2_PI));
    gate = tg_ir_unary(ir, is_exact != slips(m) ? TG_OP_ERF : TG_OP_TANH, gate);

    const tg_node *factors[] = {x, commuted(m, TG_OP_ADD, gate, about(m, x, 1))};
    int64_t halved = choose(m, 0, 2);
    if (halved < 2)
        factors[halved] = scaled_about(m, factors[halved], 0.5);
    const tg_node *y = commuted(m, TG_OP_MUL, factors[0], factors[1]);
    return halved < 2 ? y : scaled_about(m, y, 0.5);
}

/* A slip reduces other axes, or by another op. */
static const tg_node *statistic(maker *m, tg_op combine, const tg_node *x, tg_axes axes)
{
    if (slips(m))
        axes.at[0] = any_axis(m, x);
    return tg_ir_reduce(m->ir, slips(m) ? any_combiner(m, dtype_of(x)) : combine, x, axes);
}

/* A slip lands it on other axes, which lengths that happen to be equal allow. */
static const tg_node *spread(maker *m, const tg_node *row, const tg_node *like, tg_axes reduced)
{
    tg_axes landings = tg_axes_other(&reduced, tg_node_rank(like));
    if (slips(m)) {
        landings = any_order(m, tg_node_rank(like));
        landings.count = tg_node_rank(row);
    } else if (chance(m, 50)) {
        tg_shape kept = shape_of(like);
        TG_EACH (axis, reduced)
            kept.at[*axis] = 1;
        row = tg_ir_reshape(m->ir, row, kept);
        landings = tg_ints_span(0, kept.count);
    }
    return along(m->ir, row, like, landings);
}

static const tg_node *divided(maker *m, const tg_node *x, const tg_node *divisor, tg_axes reduced)
{
    if (!chance(m, 40))
        return over(m->ir, x, spread(m, divisor, x, reduced));
    const tg_node *factor = over(m->ir, about(m, divisor, 1), divisor);
    return commuted(m, TG_OP_MUL, x, spread(m, factor, x, reduced));
}

/* Often with all lengths equal, so that a wrong axis still has the right type. */
static const tg_node *rows_from(maker *m, const tg_node *x)
{
    x = in_family(m, with_rank(m, x, 1, 4), TG_FLOAT);
    if (!chance(m, 40))
        return x;
    int64_t length = choose(m, 2, 5);
    return new_input(m, dtype_of(x), tg_ints_filled((int)choose(m, 2, 3), length));
}

static const tg_node *softmax_along(maker *m, const tg_node *x, int axis, bool takes_logarithm)
{
    tg_ir *ir = m->ir;
    tg_axes axes = TG_AXES(axis);
    const tg_node *peak = statistic(m, TG_OP_MAXIMUM, or_other(m, x), axes);
    const tg_node *below = minus(ir, x, spread(m, peak, x, axes));
    const tg_node *weights = tg_ir_unary(ir, TG_OP_EXP, below);
    const tg_node *total = statistic(m, TG_OP_ADD, or_other(m, weights), axes);
    if (takes_logarithm)
        return minus(ir, below, spread(m, tg_ir_unary(ir, TG_OP_LOG, total), x, axes));
    return divided(m, weights, total, axes);
}

static const tg_node *add_softmax(maker *m, const tg_node *x)
{
    x = rows_from(m, x);
    int axis = any_axis(m, x);
    return softmax_along(m, x, axis, chance(m, 30));
}

static const tg_node *mean_of(maker *m, const tg_node *x, tg_axes axes)
{
    tg_shape lengths = tg_ints_pick(&x->type->shape, &axes);
    int64_t count =
        tg_expr_evaluate(m->ir, tg_expr_product(m->ir, &lengths), value_in_run, m->runs);
    return scaled_about(m, statistic(m, TG_OP_ADD, x, axes), 1 / (double)count);
}

static const tg_node *add_norm(maker *m, const tg_node *x)
{
    tg_ir *ir = m->ir;
    x = rows_from(m, x);
    int first = any_axis(m, x);
    tg_axes axes = slips(m) ? TG_AXES(first) : tg_ints_span(first, tg_node_rank(x));
    if (chance(m, 60))
        x = minus(ir, x, spread(m, mean_of(m, or_other(m, x), axes), x, axes));
    const tg_node *square = chance(m, 50) ? tg_ir_binary(ir, TG_OP_POW, x, about(m, x, 2))
                                          : times(ir, x, or_other(m, x));
    const tg_node *power = mean_of(m, square, axes);
    power = commuted(m, TG_OP_ADD, power, about(m, power, 0.01));
    return divided(m, or_other(m, x), tg_ir_unary(ir, TG_OP_SQRT, power), axes);
}

/* The keys in a query's future, by either convention or by neither. */
static const tg_node *future_of(maker *m, const tg_node *scores)
{
    tg_ir *ir = m->ir;
    tg_axes axes = tg_ints_span(tg_node_rank(scores) - 2, tg_node_rank(scores));
    tg_shape matrix = tg_ints_pick(&scores->type->shape, &axes);
    const tg_node *query = positions(ir, TG_I64, matrix, 0);
    tg_dim lead = chance(m, 40) ? tg_expr_sub(ir, matrix.at[1], matrix.at[0]) : 0;
    if (tg_is_number(lead))
        query = shifted(ir, query, (double)(lead + (slips(m) ? ONE_OF(m, int, 1, -1, 99) : 0)));
    return less(ir, query, positions(ir, TG_I64, matrix, 1));
}

static const tg_node *masked(maker *m, const tg_node *scores, bool adds)
{
    tg_ir *ir = m->ir;
    const tg_node *hidden =
        chance(m, 30) ? new_leaf(m, TG_BOOL, shape_of(scores)) : future_of(m, scores);
    tg_axes axes = tg_ints_span(tg_node_rank(scores) - tg_node_rank(hidden), tg_node_rank(scores));
    double low = ONE_OF(m, double, -INFINITY, -INFINITY, -FLT_MAX, -5);
    if (!adds)
        return tg_ir_select(ir, along(ir, hidden, scores, axes), number(ir, scores, low), scores);
    const tg_type *type = tg_ir_type(ir, dtype_of(scores), &hidden->type->shape);
    const tg_node *bias =
        tg_ir_select(ir, hidden, tg_ir_filled(ir, type, low), tg_ir_filled(ir, type, slips(m)));
    return commuted(m, TG_OP_ADD, scores, along(ir, bias, scores, axes));
}

/* All operands are plain, since a causal form may keep a NaN in a hidden key from its query. */
static const tg_node *add_attention_by_parts(maker *m, const tg_node *x)
{
    tg_ir *ir = m->ir;
    tg_dtype dtype = any_dtype(m, TG_FLOAT);
    tg_shape shape = shape_of(with_rank(m, x, 2, 4));
    int last = shape.count - 1;
    const tg_node *q = input_of(m, dtype, shape, plain_data(m));
    if (chance(m, 50))
        shape.at[last - 1] = any_length(m);
    const tg_node *k = input_of(m, dtype, shape, plain_data(m));
    const tg_node *v = input_of(m, dtype, shape, plain_data(m));

    tg_axes batch = tg_ints_span(0, last - 1);
    tg_dot_attrs dot = {TG_AXES(last), TG_AXES(last), batch, batch};
    if (chance(m, 50)) {
        k = tg_ir_transpose(ir, k, tg_ints_join(&batch, &TG_AXES(last, last - 1)));
        dot.rhs_contract.at[0] = last - 1;
    }
    const tg_node *scores = tg_ir_dot(ir, chance(m, 40) ? scaled_about(m, q, 0.3) : q, k, dot);
    scores = chance(m, 60) ? scaled_about(m, scores, 0.25) : scores;
    scores = chance(m, 35) ? masked(m, scores, false) : scores;
    scores = chance(m, 35) ? masked(m, scores, true) : scores;

    const tg_node *weights = NODE(m, SOFTMAX, &(tg_softmax_attrs){last - slips(m)}, scores);
    if (slips(m))
        TG_PUSH(&ir->arena, m->values, weights);
    if (chance(m, 30))
        weights = tg_ir_select(ir, tg_ir_binary(ir, TG_OP_NE, weights, weights),
                               number(ir, weights, slips(m)), weights);
    return tg_ir_dot(ir, weights, v,
                     (tg_dot_attrs){TG_AXES(last - slips(m)), TG_AXES(last - 1), batch, batch});
}

const weighted_step spelled_steps[] = {
    {add_silu, 1}, {add_gelu, 4}, {add_softmax, 4}, {add_norm, 4}, {add_attention_by_parts, 3}, {0},
};
