#include "passes/schedule/nest.h"

#include "passes/schedule/indices.h"
#include "passes/schedule/tile_cost.h"
#include "support/numbers.h"

#include <math.h>

/* A larger tile costs compile time, so it has to gain this much. */
static const double WORTHWHILE = 0.985;

/* Work beyond this is worth sharing among cores. */
static const double SHARED_CYCLES = 10000;

enum { UNROLLED_STEPS = 80, SELECTING_AXIS = 8 };

tg_shape tg_loop_shape(const tg_formula *formula, const tg_loop *loop)
{
    tg_shape shape = loop->axes;
    TG_EACH (axis, shape)
        *axis = formula->axes.at[*axis].extent;
    return shape;
}

tg_dim tg_loop_extent(tg_ir *ir, const tg_formula *formula, const tg_loop *loop)
{
    tg_shape shape = tg_loop_shape(formula, loop);
    return tg_expr_product(ir, &shape);
}

tg_axis_set tg_loop_axes(const tg_loop *loop)
{
    return tg_axis_set_of(&loop->axes);
}

static tg_dim with_axes_at(const tg_chooser *c, tg_dim value, const tg_axes *axes,
                           const tg_ints *positions)
{
    for (int i = 0; i < axes->count; i++)
        value = tg_expr_substitute(c->ir, value, c->formula->axes.at[axes->at[i]].variable,
                                   positions->at[i]);
    return value;
}

/* Packing joins an operand's columns before it cuts them into panels. Its index is then a function
 * of their joint position, though the range of a short axis may have hidden that. */
static bool spans_panels(const tg_chooser *c, int expr, const tg_loop *run, tg_dim flat,
                         tg_dim joint)
{
    const tg_term *sum = c->formula->reduction;
    if (!sum || sum->in_count != 2 || expr == c->formula->terms.count || !c->is_inner[expr])
        return false;
    for (int i = run->axes.count - 1; i > 0; i--) {
        const tg_axis *axis = &c->formula->axes.at[run->axes.at[i]];
        flat = tg_expr_div(c->ir, flat, axis->extent);
        if (!tg_expr_uses(c->ir, c->exprs[expr], axis->variable) ||
            tg_expr_uses(c->ir, joint, flat))
            return false;
    }
    return true;
}

/* Whether running off the end of each axis is a step along the one before, for every index. */
static bool are_one_axis(const tg_chooser *c, tg_axes axes)
{
    tg_loop run = {axes};
    tg_shape shape = tg_loop_shape(c->formula, &run);
    if (tg_is_always_empty(c->ir, &shape))
        return false;
    TG_EACH (axis, axes) /* The end of the reduction would start again within a tile. */
        if (tg_expr_uses(c->ir, c->formula->reduction_end, c->formula->axes.at[*axis].variable))
            return false;
    tg_dim flat = tg_expr_index(c->ir, tg_expr_product(c->ir, &shape));
    tg_ints wrapped = tg_unflatten_index(c->ir, &shape, flat);
    tg_ints straight = tg_ints_filled(axes.count, 0);
    straight.at[axes.count - 1] = flat;
    for (int i = 0; i < c->expr_count; i++) {
        tg_dim joint = with_axes_at(c, c->exprs[i], &axes, &wrapped);
        if (joint != with_axes_at(c, c->exprs[i], &axes, &straight) &&
            !spans_panels(c, i, &run, flat, joint))
            return false;
    }
    return true;
}

/* The last axes, which only a contraction's right operand has, if they are one axis all together.
 */
static tg_axis_set joint_columns(const tg_chooser *c)
{
    const tg_term *sum = c->formula->reduction;
    tg_loop run = {};
    for (int axis = 0; sum && sum->in_count == 2 && axis < c->formula->rank; axis++)
        if (sum->in[0]->axes >> axis & 1)
            run.axes.count = 0;
        else if (c->formula->axes.at[axis].extent != 1)
            tg_ints_push(&run.axes, axis);
    return run.axes.count > 2 && are_one_axis(c, run.axes) ? tg_loop_axes(&run) : 0;
}

/* Rows of a contraction need not be evenly spaced: each has a pointer of its own. */
static bool are_rows(const tg_chooser *c, int outer, int inner)
{
    const tg_term *sum = c->formula->reduction;
    tg_axis_set pair = 1U << outer | 1U << inner;
    return sum && sum->in_count == 2 && inner < c->formula->rank && !(sum->in[1]->axes & pair);
}

static tg_nest plain_nest(const tg_chooser *c, bool joining_rows)
{
    const tg_formula *formula = c->formula;
    tg_nest nest = {TG_NEW(&c->ir->arena, tg_loop, formula->axes.count), .vector = -1, .rows = -1};
    tg_axis_set columns = joint_columns(c);
    for (int axis = 0, previous = -1; axis < formula->axes.count - (formula->group > 1); axis++) {
        if (formula->axes.at[axis].extent == 1)
            continue;
        bool joins = previous >= 0 && (previous < formula->rank) == (axis < formula->rank) &&
                     ((joining_rows && are_rows(c, previous, axis)) || columns >> previous & 1 ||
                      are_one_axis(c, TG_AXES(previous, axis)));
        if (!joins) {
            nest.at[nest.count++] = (tg_loop){.copies = 1, .lanes = 1};
            nest.outer_count += axis < formula->rank;
        }
        tg_ints_push(&nest.at[nest.count - 1].axes, axis);
        previous = axis;
    }
    return nest;
}

/* An index that is clamped at the borders is taken as it is in the middle, where it is not. */
static bool is_clamped(const tg_ir *ir, tg_dim value)
{
    tg_expr expr = tg_expr_of(ir, value);
    TG_EACH (monomial, expr)
        if (monomial->factors[0]->kind == TG_ATOM_MINIMUM)
            return true;
    return false;
}

/* For each expression, its step from lane to lane if `loop` had the lanes. */
static const int64_t *lane_strides(const tg_chooser *c, const tg_loop *loop)
{
    tg_ir *ir = c->ir;
    int64_t *strides = TG_NEW(&ir->arena, int64_t, c->expr_count);
    tg_shape shape = tg_loop_shape(c->formula, loop);
    tg_dim lane = tg_expr_index(ir, c->lanes);
    tg_dim vector = tg_expr_index(ir, tg_expr_ceil_div(ir, loop_extent(c, loop), c->lanes));
    tg_ints positions = tg_unflatten_index(ir, &shape, tg_expr_mul_add(ir, vector, c->lanes, lane));
    for (int i = 0; i < c->expr_count; i++) {
        tg_dim value = with_axes_at(c, c->exprs[i], &loop->axes, &positions);
        if (loop->axes.count == 1 && shape.at[0] > 0 && is_clamped(ir, value))
            value = tg_expr_substitute(ir, value, vector, shape.at[0] / c->lanes / 2);
        bool even = tg_expr_stride(ir, value, lane, &strides[i]) && tg_is_number(strides[i]);
        TG_EACH (lookup, c->formula->lookups)
            even = even && !(lookup->term->axes & tg_loop_axes(loop) &&
                             tg_expr_uses(ir, value, lookup->variable));
        strides[i] = even ? strides[i] : TG_SCATTERED;
    }
    return strides;
}

static bool step_fits(const tg_chooser *c, const tg_loop *loop)
{
    tg_dim extent = loop_extent(c, loop);
    return loop->copies == 1 || tg_expr_range(c->ir, extent).max > tg_loop_step(loop) - loop->lanes;
}

static void consider(const tg_chooser *c, tg_nest *nest, const int64_t *strides, tg_nest *best)
{
    double cycles = tg_nest_cycles(c, nest, strides, 0), tiles = 1;
    for (int i = 0; i < nest->outer_count; i++)
        tiles *= trips(c, &nest->at[i]);
    /* A tile is the least that a task can be, and the other cores wait for the last. */
    double time = cycles + (cycles > SHARED_CYCLES ? 2 * cycles / fmax(tiles, 1) : 0);
    if (best->at && time >= best->time * WORTHWHILE)
        return;
    *best = *nest;
    best->at = tg_arena_copy(&c->ir->arena, nest->at, (size_t)nest->count * sizeof *nest->at);
    best->cycles_per_element = cycles;
    best->time = time;
}

static void try_rows(const tg_chooser *c, tg_nest *nest, const int64_t *strides, tg_nest *best)
{
    for (nest->rows = nest->outer_count - 1; nest->rows >= 0; nest->rows--) {
        tg_loop *rows = &nest->at[nest->rows];
        int unit = rows->copies;
        if (nest->rows == nest->vector)
            continue;
        for (rows->copies = 2 * unit;
             rows->copies <= TG_MAX_COPIES && tg_tile_fits(c, nest) && step_fits(c, rows);
             rows->copies += unit)
            consider(c, nest, strides, best);
        rows->copies = unit;
    }
}

/* Powers of two, and three where that is all of a contraction's columns. */
static int next_width(const tg_chooser *c, const tg_nest *nest, const tg_loop *loop)
{
    const tg_term *sum = c->formula->reduction;
    tg_dim extent = loop_extent(c, loop);
    bool has_three = c->reduces && sum->in_count == 2 && nest->vector < nest->outer_count &&
                     tg_is_number(extent) && tg_ceil_div(extent, c->lanes) == 3;
    return loop->copies == 2 && has_three ? 3 : 2 * loop->copies;
}

static void try_tiles(const tg_chooser *c, tg_nest *nest, tg_nest *best)
{
    if (nest->count == 0 || !best->at)
        consider(c, nest, NULL, best);
    for (nest->vector = (c->reduces ? nest->count : nest->outer_count) - 1; nest->vector >= 0;
         nest->vector--) {
        tg_loop *loop = &nest->at[nest->vector];
        if (loop->copies > 1 || loop_extent(c, loop) == 0)
            continue;
        const int64_t *strides = lane_strides(c, loop);
        loop->lanes = c->lanes;
        /* A wider tile comes before a taller one that is no better, since it makes fewer streams.
         */
        for (int taller = 0; taller < 2; taller++) {
            loop->copies = 1;
            do {
                (taller ? try_rows : consider)(c, nest, strides, best);
                loop->copies = next_width(c, nest, loop);
            } while (loop->copies <= TG_MAX_COPIES / 2 && tg_tile_fits(c, nest) &&
                     step_fits(c, loop));
        }
        loop->copies = loop->lanes = 1;
    }
}

/* The period of a condition along an axis, if it is short; else 0. */
static int64_t period_of(const tg_chooser *c, int along, const tg_term *test)
{
    const tg_axis *axis = &c->formula->axes.at[along];
    tg_dim condition = test->value;
    for (int64_t period = 2; period <= SELECTING_AXIS; period++) {
        tg_dim later = tg_expr_add(c->ir, axis->variable, period);
        bool spans_axis = period == axis->extent && test->axes == 1U << along;
        if (spans_axis || tg_expr_substitute(c->ir, condition, axis->variable, later) == condition)
            return period;
    }
    return 0;
}

/* An axis that selects among parts in a short cycle is written out, so that the choice folds. */
static void unroll_selecting_axes(const tg_chooser *c, tg_nest *nest)
{
    for (int i = 0; i < nest->outer_count && !c->reduces; i++) {
        tg_loop *loop = &nest->at[i];
        int conditions[SELECTING_AXIS + 1] = {};
        TG_EACH (entry, c->formula->terms) {
            const tg_term *term = *entry, *test = term->in[0];
            if (term->kind == TG_TERM_APPLY && term->op == TG_OP_SELECT &&
                test->kind == TG_TERM_HOLDS && test->axes & tg_loop_axes(loop) &&
                loop->axes.count == 1)
                conditions[period_of(c, (int)loop->axes.at[0], test)]++;
        }
        for (int period = SELECTING_AXIS; period > 1 && !loop->period; period--)
            if (conditions[period] >= period - 1 &&
                copies_along(nest, UINT32_MAX, true) * period <= TG_SELECTED_COPIES) {
                loop->copies = loop->period = period;
            }
    }
}

/* Writing out a short window lets neighbouring elements share their loads. */
static void unroll_short_reductions(const tg_chooser *c, tg_nest *nest)
{
    int64_t steps = copies_along(nest, UINT32_MAX, true);
    for (int i = nest->count - 1; c->reduces && i >= nest->outer_count && i != nest->vector; i--) {
        tg_dim extent = loop_extent(c, &nest->at[i]);
        if (extent < 2 || extent > TG_UNROLLED_TAPS || steps * extent > UNROLLED_STEPS)
            return;
        nest->at[i].copies = (int)extent;
        steps *= extent;
    }
}

/* As many as one register holds of the widest float, or failing that of the widest integer. */
static int lanes_for(const tg_target *target, const tg_formula *formula)
{
    size_t widest = 1, widest_float = 0;
    TG_EACH (term, formula->terms) {
        size_t size = tg_dtype_size(tg_dtype_part((*term)->dtype));
        widest = size > widest ? size : widest;
        if (tg_dtype_is((*term)->dtype, TG_INEXACT) && size > widest_float)
            widest_float = size;
    }
    /* Narrowing fills a register only from two. */
    size_t result = tg_dtype_size(formula->value->dtype);
    if (!formula->reduction && result < widest_float)
        widest_float = result > 1 && formula->terms.count <= TG_FEW_TERMS ? result : 4;
    return target->vector_bytes / (int)(widest_float ? widest_float : widest);
}

static tg_chooser chooser_for(tg_ir *ir, const tg_target *target, const tg_formula *formula)
{
    int count = formula->terms.count;
    tg_chooser c = {ir,
                    target,
                    formula,
                    TG_NEW(&ir->arena, tg_dim, count + 1),
                    count + 1,
                    TG_NEW(&ir->arena, bool, count),
                    formula->reduction && !formula->shortcut.is_fallback,
                    lanes_for(target, formula)};
    for (int i = 0; i < count; i++) {
        const tg_term *term = formula->terms.at[i];
        c.exprs[i] =
            term->source ? tg_flat_index(ir, &term->source->type->shape, term->index) : term->value;
        if (tg_loads_groups(formula, term))
            c.exprs[i] = tg_expr_div(ir, c.exprs[i], formula->group);
        c.is_inner[i] = term->axes >> formula->rank;
    }
    for (int axis = 0; axis < formula->rank; axis++)
        c.exprs[count] = tg_expr_mul_add(ir, c.exprs[count], formula->axes.at[axis].extent,
                                         formula->axes.at[axis].variable);
    return c;
}

tg_nest tg_choose_nest(tg_ir *ir, const tg_target *target, const tg_formula *formula)
{
    tg_chooser c = chooser_for(ir, target, formula);
    tg_nest best = {}, plain = plain_nest(&c, false);
    unroll_selecting_axes(&c, &plain);
    try_tiles(&c, &plain, &best);
    if (formula->reduction && formula->reduction->in_count == 2) {
        tg_nest joined = plain_nest(&c, true);
        if (joined.count < plain.count)
            try_tiles(&c, &joined, &best);
    }
    if (!tg_is_compact(formula))
        unroll_short_reductions(&c, &best);
    best.cycles_per_element /= fmax(1, tg_likely_elements(ir, &formula->buffer->type->shape));
    return best;
}
