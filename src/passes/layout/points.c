#include "passes/layout/points.h"

#include <assert.h>
#include <math.h>

/* Zero, pairs of opposite sign, and infinity. With six, these err half as much as 1 and 2. */
static const double FOUR_POINTS[] = {0, 1, -1}, SIX_POINTS[] = {0, 0.625, -0.625, 1.5, -1.5};

typedef struct {
    int count;
    const tg_node *at[TG_MOST_POINTS];
} slabs;

static const double *finite_points(int count)
{
    assert(count == TG_FEW_POINTS || count == TG_MOST_POINTS);
    return count == TG_FEW_POINTS ? FOUR_POINTS : SIX_POINTS;
}

/* The coefficients, lowest first, of the product of (x - p) over the finite points but one. */
static void vanishing_polynomial(int points, int except, double *coefficients)
{
    for (int i = 0; i < points; i++)
        coefficients[i] = i == 0;
    for (int root = 0; root < points - 1; root++)
        for (int i = points - 1; i >= 0 && root != except; i--)
            coefficients[i] =
                (i ? coefficients[i - 1] : 0) - finite_points(points)[root] * coefficients[i];
}

/* The sum of weights[i] * x[i] over every `step`th i from `first`; NULL if all weights are 0. */
static const tg_node *combination(tg_ir *ir, const slabs *x, const double *weights, int first,
                                  int step)
{
    const tg_node *sum = NULL;
    for (int scaled = 0; scaled < 2; scaled++)
        for (int i = first; i < x->count; i += step) {
            if (weights[i] == 0 || scaled != (weights[i] != 1))
                continue;
            const tg_node *term = x->at[i];
            assert(term);
            if (scaled)
                term = tg_ir_binary(ir, TG_OP_MUL, term, tg_ir_filled(ir, term->type, weights[i]));
            sum = sum ? tg_ir_binary(ir, TG_OP_ADD, sum, term) : term;
        }
    return sum;
}

typedef void row_of_matrix(int points, int point, int length, double *weights);

static void data_row(int points, int point, int length, double *weights)
{
    (void)length;
    vanishing_polynomial(points, point, weights);
}

static void weight_row(int points, int point, int length, double *weights)
{
    const double *at = finite_points(points);
    double scale = 1;
    for (int other = 0; other < points - 1 && point < points - 1; other++)
        scale /= other == point ? 1 : at[point] - at[other];
    for (int tap = 0; tap < length; tap++)
        weights[tap] = point < points - 1 ? scale * pow(at[point], tap) : tap == length - 1;
}

/* The rows of opposite points differ only in the sign of their odd terms. */
static slabs evaluated(tg_ir *ir, const slabs *x, int points, row_of_matrix *row)
{
    slabs values = {points};
    double weights[TG_MOST_POINTS];
    for (int point = 0; point < points; point++) {
        row(points, point, x->count, weights);
        if (point == 0 || point == points - 1) {
            values.at[point] = combination(ir, x, weights, 0, 1);
            continue;
        }
        const tg_node *even = combination(ir, x, weights, 0, 2),
                      *odd = combination(ir, x, weights, 1, 2);
        values.at[point] = tg_ir_binary(ir, TG_OP_ADD, even, odd);
        values.at[++point] = tg_ir_binary(ir, TG_OP_SUB, even, odd);
    }
    return values;
}

static slabs interpolated(tg_ir *ir, const slabs *products, int count)
{
    int points = products->count;
    slabs paired = *products, results = {count};
    for (int point = 1; point < points - 1; point += 2) {
        paired.at[point] =
            tg_ir_binary(ir, TG_OP_ADD, products->at[point], products->at[point + 1]);
        paired.at[point + 1] =
            tg_ir_binary(ir, TG_OP_SUB, products->at[point], products->at[point + 1]);
    }
    for (int power = 0; power < count; power++) {
        double weights[TG_MOST_POINTS] = {power == 0};
        weights[points - 1] = power == count - 1;
        for (int point = 1; point < points - 1; point += 2)
            weights[point + power % 2] = pow(finite_points(points)[point], power);
        results.at[power] = combination(ir, &paired, weights, 0, 1);
    }
    return results;
}

static slabs slabs_of(tg_ir *ir, const tg_node *x, int axis)
{
    slabs parts = {(int)tg_node_length(x, axis)};
    for (int i = 0; i < parts.count; i++)
        parts.at[i] = tg_ir_narrow(ir, x, axis, i, 1);
    return parts;
}

const tg_node *tg_data_at_points(tg_ir *ir, const tg_node *x, int axis)
{
    slabs data = slabs_of(ir, x, axis), values = evaluated(ir, &data, data.count, data_row);
    return tg_ir_concat(ir, values.at, values.count, axis);
}

const tg_node *tg_taps_at_points(tg_ir *ir, const tg_node *x, int axis, int points)
{
    slabs taps = slabs_of(ir, x, axis), values = evaluated(ir, &taps, points, weight_row);
    return tg_ir_concat(ir, values.at, values.count, axis);
}

const tg_node *tg_results_from_points(tg_ir *ir, const tg_node *x, int axis, int count)
{
    slabs products = slabs_of(ir, x, axis), results = interpolated(ir, &products, count);
    return tg_ir_concat(ir, results.at, results.count, axis);
}

const tg_node *tg_results_from_grid(tg_ir *ir, const tg_node *x, const tg_axes *axes,
                                    const tg_ints *counts)
{
    slabs columns = slabs_of(ir, x, (int)axes->at[1]), rows[TG_MOST_POINTS] = {};
    for (int j = 0; j < columns.count; j++) {
        assert(columns.at[j]);
        slabs products = slabs_of(ir, columns.at[j], (int)axes->at[0]);
        slabs column = interpolated(ir, &products, (int)counts->at[0]);
        for (int i = 0; i < counts->at[0]; i++)
            rows[i].at[rows[i].count++] = column.at[i];
    }
    tg_nodes results = {};
    for (int i = 0; i < counts->at[0]; i++) {
        slabs row = interpolated(ir, &rows[i], (int)counts->at[1]);
        TG_EACH (result, row)
            TG_PUSH(&ir->arena, results, *result);
    }
    tg_shape shape = x->type->shape;
    shape.at[axes->at[0]] = counts->at[0];
    shape.at[axes->at[1]] = counts->at[1];
    return tg_ir_reshape(ir, tg_ir_concat(ir, results.at, results.count, (int)axes->at[0]), shape);
}
