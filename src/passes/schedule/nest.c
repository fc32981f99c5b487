#include "passes/schedule/nest.h"

#include "passes/estimate.h"
#include "support/numbers.h"

#include <math.h>

/* Cycles, for a core that starts two loads and two vector operations in each. */
static const double LOAD_CYCLES = 0.5, STORE_CYCLES = 1, CHEAP_CYCLES = 0.5, COSTLY_CYCLES = 6;
static const double ACCUMULATE_LATENCY = 4, MATHS_LATENCY = 26, TRIP_CYCLES = 0.5,
                    HORIZONTAL_CYCLES = 4;

/* Several rows at a time stream through the caches this much more slowly than one. */
static const double INTERLEAVED_ROWS = 1.3;

/* A larger tile costs compile time, so it has to gain this much. */
static const double WORTHWHILE = 0.985;

/* Work beyond this is worth sharing among cores. */
static const double SHARED_CYCLES = 10000;

enum {
    TILE_TERMS = 160,
    FEW_TERMS = 4,
    UNROLLED_STEPS = 80,
    UNROLLED_TAPS = 7,
    SELECTING_AXIS = 8,
    SELECTED_COPIES = 32,
    DISTANT_STRIDE = 256
};

#define SCATTERED INT64_MAX

typedef struct {
    tg_ir *ir;
    const tg_target *target;
    const tg_formula *formula;
    tg_dim *exprs; /* by term, then for the store: the offset or value that indices go into */
    int expr_count;
    bool *is_inner; /* by term: whether the reduction repeats it */
    bool reduces;   /* as a rule, not only to repair */
    int lanes;
} chooser;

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
    tg_axis_set axes = 0;
    TG_EACH (axis, loop->axes)
        axes |= 1U << *axis;
    return axes;
}

static tg_dim loop_extent(const chooser *c, const tg_loop *loop)
{
    return tg_loop_extent(c->ir, c->formula, loop);
}

static tg_dim with_axes_at(const chooser *c, tg_dim value, const tg_axes *axes,
                           const tg_ints *positions)
{
    for (int i = 0; i < axes->count; i++)
        value = tg_expr_substitute(c->ir, value, c->formula->axes.at[axes->at[i]].variable,
                                   positions->at[i]);
    return value;
}

/* Packing joins an operand's columns before it cuts them into panels. Its index is then a function
 * of their joint position, though the range of a short axis may have hidden that. */
static bool spans_panels(const chooser *c, int expr, const tg_loop *run, tg_dim flat, tg_dim joint)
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
static bool are_one_axis(const chooser *c, tg_axes axes)
{
    tg_loop run = {axes};
    tg_shape shape = tg_loop_shape(c->formula, &run);
    if (tg_ints_find(&shape, 0) >= 0)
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
static tg_axis_set joint_columns(const chooser *c)
{
    const tg_term *sum = c->formula->reduction;
    tg_loop run = {0};
    for (int axis = 0; sum && sum->in_count == 2 && axis < c->formula->rank; axis++)
        if (sum->in[0]->axes >> axis & 1)
            run.axes.count = 0;
        else if (c->formula->axes.at[axis].extent != 1)
            tg_ints_push(&run.axes, axis);
    return run.axes.count > 2 && are_one_axis(c, run.axes) ? tg_loop_axes(&run) : 0;
}

/* Rows of a contraction need not be evenly spaced: each has a pointer of its own. */
static bool are_rows(const chooser *c, int outer, int inner)
{
    const tg_term *sum = c->formula->reduction;
    tg_axis_set pair = 1U << outer | 1U << inner;
    return sum && sum->in_count == 2 && inner < c->formula->rank && !(sum->in[1]->axes & pair);
}

static tg_nest plain_nest(const chooser *c, bool joining_rows)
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
static const int64_t *lane_strides(const chooser *c, const tg_loop *loop)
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
        strides[i] = even ? strides[i] : SCATTERED;
    }
    return strides;
}

static double load_cycles(const chooser *c, int64_t stride)
{
    if (stride >= -1 && stride <= 1)
        return LOAD_CYCLES * (stride < 0 ? 2 : 1);
    return stride > 0 && stride <= TG_SHUFFLED_STRIDE ? 1.25 * (double)stride : c->lanes;
}

/* Conditions on positions are taken to fold away, unless they differ from lane to lane. */
static double arithmetic_cycles(const tg_term *term, int64_t stride)
{
    if (stride == SCATTERED || (term->kind == TG_TERM_APPLY && tg_op_is(term->op, TG_COSTLY)))
        return COSTLY_CYCLES;
    if (term->kind == TG_TERM_APPLY)
        return term->in[0]->kind == TG_TERM_HOLDS || term->op == TG_OP_AND ? CHEAP_CYCLES / 4
                                                                           : CHEAP_CYCLES;
    return stride || term->kind == TG_TERM_CHECK ? CHEAP_CYCLES : 0;
}

static double store_cycles(const chooser *c, const tg_nest *nest, int64_t stride)
{
    if (stride == 1 || nest->vector < 0 || nest->vector >= nest->outer_count)
        return STORE_CYCLES;
    int last = nest->outer_count - 1, neighbours = nest->vector == last ? 1 : nest->at[last].copies;
    /* Lines that are far apart are likely to evict each other before the next tile adds to them. */
    double stores = (double)tg_ceil_div(neighbours, 4) + (stride >= DISTANT_STRIDE ? 2 : 0);
    return 1.25 * c->lanes * stores / neighbours;
}

typedef struct {
    double memory, arithmetic;
} pressure;

static double cycles_under(pressure p, double latency)
{
    return fmax(fmax(p.memory, p.arithmetic), latency) + 0.1 * (p.memory + p.arithmetic) +
           TRIP_CYCLES;
}

/* Along a loop that selects, each copy has other terms, so as a rule a term stands once. */
static int copies_along(const tg_nest *nest, tg_axis_set axes, bool selected_too)
{
    int copies = 1;
    TG_EACH (loop, *nest)
        if (loop->copies > 1 && tg_loop_axes(loop) & axes)
            copies *= loop->copies / (selected_too || !loop->period ? 1 : loop->period);
    return copies;
}

static double trips(const chooser *c, const tg_loop *loop)
{
    return ceil(tg_likely_length(c->ir, loop_extent(c, loop)) / tg_loop_step(loop));
}

/* The part of a load's copies that neighbouring rows do not share, once a window is written out. */
static double unshared_part(const chooser *c, const tg_nest *nest, const tg_term *load)
{
    if (nest->rows < 0 || !c->is_inner[load->id] || nest->vector == nest->count - 1)
        return 1;
    const tg_loop *rows = &nest->at[nest->rows], *taps = &nest->at[nest->count - 1];
    const tg_axis *row = &c->formula->axes.at[rows->axes.at[0]],
                  *tap = &c->formula->axes.at[taps->axes.at[0]];
    tg_dim row_stride, tap_stride;
    if (rows->axes.count > 1 || taps->axes.count > 1 || tap->extent < 2 ||
        tap->extent > UNROLLED_TAPS ||
        !tg_expr_stride(c->ir, c->exprs[load->id], row->variable, &row_stride) ||
        !tg_expr_stride(c->ir, c->exprs[load->id], tap->variable, &tap_stride) || row_stride <= 0 ||
        tap_stride <= 0 || row_stride % tap_stride)
        return 1;
    int64_t distinct = (rows->copies - 1) * (row_stride / tap_stride) + tap->extent;
    return fmin(1, (double)distinct / (double)(rows->copies * tap->extent));
}

/* Where a tile has one row, each further row reads the vectors of a large operand from afar. */
static bool is_read_again(const chooser *c, const tg_nest *nest, const tg_term *load)
{
    const tg_term *sum = c->formula->reduction;
    if (nest->rows >= 0 || nest->vector < 0 || !c->is_inner[load->id] || sum->in_count != 2 ||
        !(load->axes & tg_loop_axes(&nest->at[nest->vector])) ||
        tg_type_bytes(c->ir, load->source->type) <= c->target->l2_bytes)
        return false;
    for (int i = 0; i < nest->outer_count; i++)
        if (!(load->axes & tg_loop_axes(&nest->at[i])))
            return true;
    return false;
}

/* A product that is summed costs nothing more, and nor does what only guards the taps. */
static bool is_absorbed(const chooser *c, const tg_term *term)
{
    const tg_term *sum = c->formula->reduction;
    if (!c->is_inner[term->id] || term->kind != TG_TERM_APPLY)
        return false;
    if (term->op == TG_OP_AND)
        return term->in[1]->kind == TG_TERM_HOLDS || term->in[1]->op == TG_OP_AND;
    return term->op == TG_OP_MUL && c->target->has_fma && sum->op == TG_OP_ADD &&
           sum->in_count == 1 && sum->in[0] == term && tg_dtype_is(term->dtype, TG_FLOAT);
}

static double tile_cycles(const chooser *c, const tg_nest *nest, const int64_t *strides)
{
    const tg_formula *formula = c->formula;
    int elements = copies_along(nest, (1U << formula->rank) - 1, true);
    pressure inner = {0}, outer = {0};
    double chain = 0;
    outer.memory = elements * store_cycles(c, nest, strides ? strides[c->expr_count - 1] : 1);
    TG_EACH (entry, formula->terms) {
        const tg_term *term = *entry;
        pressure *p = c->is_inner[term->id] ? &inner : &outer;
        /* Sharing a mask among heads would gain little, and tie them into one task. */
        bool is_mask = term->kind == TG_TERM_HOLDS && formula->shortcut.select &&
                       term == formula->shortcut.select->in[0];
        int copies = is_mask ? elements : copies_along(nest, term->axes, false);
        int64_t stride = strides ? strides[term->id] : 0;
        if (term->kind == TG_TERM_LOAD)
            p->memory += copies * load_cycles(c, stride) * unshared_part(c, nest, term) *
                         (is_read_again(c, nest, term) ? 2 : 1);
        else if (!is_absorbed(c, term))
            p->arithmetic += copies * arithmetic_cycles(term, stride);
        if (p == &outer && term->in_count == 1 && arithmetic_cycles(term, 0) == COSTLY_CYCLES)
            chain += MATHS_LATENCY;
    }
    if (!c->reduces) {
        bool interleaves_rows = nest->rows >= 0 && (!strides || strides[c->expr_count - 1] == 1);
        outer.memory *= interleaves_rows ? INTERLEAVED_ROWS : 1;
        return cycles_under(outer, chain);
    }

    double steps = 1;
    for (int i = nest->outer_count; i < nest->count; i++)
        steps *= trips(c, &nest->at[i]);
    int accumulators = copies_along(nest, UINT32_MAX, true);
    inner.arithmetic += accumulators * CHEAP_CYCLES;
    if (nest->vector >= nest->outer_count)
        outer.arithmetic += elements * HORIZONTAL_CYCLES + accumulators * CHEAP_CYCLES;
    return cycles_under(outer, chain) + steps * cycles_under(inner, ACCUMULATE_LATENCY);
}

/* The rest of a loop of known length gets a smaller tile of its own. */
static double nest_cycles(const chooser *c, tg_nest *nest, const int64_t *strides, int level)
{
    if (level == nest->outer_count)
        return tile_cycles(c, nest, strides);
    tg_loop *loop = &nest->at[level];
    tg_dim extent = loop_extent(c, loop);
    int64_t rest = tg_is_number(extent) ? extent % tg_loop_step(loop) : 0;
    double cycles = (trips(c, loop) - (rest > 0)) * nest_cycles(c, nest, strides, level + 1);
    if (rest) {
        int copies = loop->copies;
        loop->copies = (int)tg_ceil_div(rest, loop->lanes);
        cycles += nest_cycles(c, nest, strides, level + 1);
        loop->copies = copies;
    }
    return cycles;
}

/* Neighbouring rows of a window keep about one load each in registers until the next tap. */
static bool holds_window(const chooser *c, const tg_nest *nest)
{
    TG_EACH (term, c->formula->terms)
        if ((*term)->kind == TG_TERM_LOAD && unshared_part(c, nest, *term) < 1)
            return true;
    return false;
}

/* A step keeps its vectors in registers, or its rows if those are fewer and all that there are. */
static int held_operands(const chooser *c, const tg_nest *nest)
{
    if (nest->rows < 0 || nest->vector < 0)
        return 1;
    if (holds_window(c, nest))
        return copies_along(nest, UINT32_MAX, false);
    const tg_loop *rows = &nest->at[nest->rows];
    int vectors = nest->at[nest->vector].copies;
    return loop_extent(c, rows) == rows->copies && rows->copies < vectors ? rows->copies : vectors;
}

static bool tile_fits(const chooser *c, const tg_nest *nest)
{
    int copies = copies_along(nest, UINT32_MAX, false);
    int64_t bytes = (int64_t)tg_dtype_size(c->formula->value->dtype) * c->lanes * copies;
    if (!c->reduces)
        return copies <= 8 && bytes <= 8L * c->target->vector_bytes &&
               copies * c->formula->terms.count <= (copies <= 4 ? 3 : 1) * TILE_TERMS &&
               copies_along(nest, UINT32_MAX, true) <= SELECTED_COPIES;
    /* More rows than the first cache has ways evict each other at some strides. */
    if (nest->rows >= 0 && nest->at[nest->rows].copies > c->target->vector_registers / 2)
        return false;
    /* One more operand passes through a register, and so does any product. */
    bool holds_product = !c->target->has_fma || c->formula->group > 1;
    return copies + held_operands(c, nest) + 1 + holds_product <= c->target->vector_registers &&
           copies * c->formula->terms.count <= 8 * TILE_TERMS;
}

static bool step_fits(const chooser *c, const tg_loop *loop)
{
    tg_dim extent = loop_extent(c, loop);
    return loop->copies == 1 || tg_expr_range(c->ir, extent).max > tg_loop_step(loop) - loop->lanes;
}

static void consider(const chooser *c, tg_nest *nest, const int64_t *strides, tg_nest *best)
{
    double cycles = nest_cycles(c, nest, strides, 0), tiles = 1;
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

static void try_rows(const chooser *c, tg_nest *nest, const int64_t *strides, tg_nest *best)
{
    for (nest->rows = nest->outer_count - 1; nest->rows >= 0; nest->rows--) {
        tg_loop *rows = &nest->at[nest->rows];
        int unit = rows->copies;
        if (nest->rows == nest->vector)
            continue;
        for (rows->copies = 2 * unit;
             rows->copies <= TG_MAX_COPIES && tile_fits(c, nest) && step_fits(c, rows);
             rows->copies += unit)
            consider(c, nest, strides, best);
        rows->copies = unit;
    }
}

static void try_tiles(const chooser *c, tg_nest *nest, tg_nest *best)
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
                loop->copies *= 2;
            } while (loop->copies <= TG_MAX_COPIES / 2 && tile_fits(c, nest) && step_fits(c, loop));
        }
        loop->copies = loop->lanes = 1;
    }
}

/* The period of a condition along an axis, if it is short; else 0. */
static int64_t period_of(const chooser *c, int along, const tg_term *test)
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
static void unroll_selecting_axes(const chooser *c, tg_nest *nest)
{
    for (int i = 0; i < nest->outer_count && !c->reduces; i++) {
        tg_loop *loop = &nest->at[i];
        int conditions[SELECTING_AXIS + 1] = {0};
        TG_EACH (entry, c->formula->terms) {
            const tg_term *term = *entry, *test = term->in[0];
            if (term->kind == TG_TERM_APPLY && term->op == TG_OP_SELECT &&
                test->kind == TG_TERM_HOLDS && test->axes & tg_loop_axes(loop) &&
                loop->axes.count == 1)
                conditions[period_of(c, (int)loop->axes.at[0], test)]++;
        }
        for (int period = SELECTING_AXIS; period > 1 && !loop->period; period--)
            if (conditions[period] >= period - 1 &&
                copies_along(nest, UINT32_MAX, true) * period <= SELECTED_COPIES) {
                loop->copies = loop->period = period;
            }
    }
}

/* Writing out a short window lets neighbouring elements share their loads. */
static void unroll_short_reductions(const chooser *c, tg_nest *nest)
{
    int64_t steps = copies_along(nest, UINT32_MAX, true);
    for (int i = nest->count - 1; c->reduces && i >= nest->outer_count && i != nest->vector; i--) {
        tg_dim extent = loop_extent(c, &nest->at[i]);
        if (extent < 2 || extent > UNROLLED_TAPS || steps * extent > UNROLLED_STEPS)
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
        widest_float = result > 1 && formula->terms.count <= FEW_TERMS ? result : 4;
    return target->vector_bytes / (int)(widest_float ? widest_float : widest);
}

static chooser chooser_for(tg_ir *ir, const tg_target *target, const tg_formula *formula)
{
    int count = formula->terms.count;
    chooser c = {ir,
                 target,
                 formula,
                 TG_NEW(&ir->arena, tg_dim, count + 1),
                 count + 1,
                 TG_NEW(&ir->arena, bool, count),
                 formula->reduction && !formula->shortcut.is_repair,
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
    chooser c = chooser_for(ir, target, formula);
    tg_nest best = {0}, plain = plain_nest(&c, false);
    unroll_selecting_axes(&c, &plain);
    try_tiles(&c, &plain, &best);
    if (formula->reduction && formula->reduction->in_count == 2) {
        tg_nest joined = plain_nest(&c, true);
        if (joined.count < plain.count)
            try_tiles(&c, &joined, &best);
    }
    unroll_short_reductions(&c, &best);
    best.cycles_per_element /= fmax(1, tg_likely_elements(ir, &formula->buffer->type->shape));
    return best;
}
