/* The loops of a reduction, with an accumulator in a register for each element of the tile. */
#include "passes/schedule/writer.h"

#include "ir/build.h"
#include "support/numbers.h"

#include <string.h>

/* A float accumulator takes at most about this many steps before it is added to a total. */
enum { SUM_BLOCK = 512, PRODUCT_SUM_BLOCK = 8192 };

enum { FEW_VECTORS = 2, SPLIT_SLOTS = 4, LEAST_SPLIT_DEPTH = 16 };

typedef struct {
    tg_writer *e;
    const tg_term *term;
    int slots; /* accumulators for each element */
    int count;
    tg_instr *identity;
    int blocked_loop; /* or -1 */
    int64_t block_trips;
    int slot_loop;       /* whose copies take the slots in turn */
    bool is_on_diagonal; /* so that some elements of the tile must leave out a step */
} reducer;

static void emit_loop(const reducer *r, int loop, tg_instr **sums);

static tg_instr **new_sums(const reducer *r)
{
    tg_instr **sums = TG_NEW(&r->e->ir->arena, tg_instr *, r->count);
    for (int i = 0; i < r->count; i++)
        sums[i] = r->identity;
    return sums;
}

static bool has_lanes_inside(const tg_writer *e)
{
    return e->nest.vector >= e->nest.outer_count;
}

static tg_instr *factor_groups(tg_writer *e, const tg_term *load)
{
    return tg_do_split(e->b, tg_do_splat(e->b, tg_emit_term(e, load), e->lanes), load->dtype);
}

static tg_instr *with_next_step(tg_writer *e, const tg_term *reduction, tg_instr *sum)
{
    if (e->formula->group > 1) {
        tg_instr *rows = factor_groups(e, reduction->in[0]);
        return tg_do_dot_add(e->b, rows, factor_groups(e, reduction->in[1]), sum,
                             e->formula->is_small);
    }
    tg_instr *x = tg_emit_term(e, reduction->in[0]);
    return reduction->in_count == 2 ? tg_do_mul_add(e->b, x, tg_emit_term(e, reduction->in[1]), sum)
                                    : tg_do_binary(e->b, reduction->op, sum, x);
}

/* The order of a step's elements. The shorter side of a tile turns fastest, since its operands stay
 * in registers. */
static int nth_element(const reducer *r, int n)
{
    const tg_writer *e = r->e;
    if (e->nest.vector < 0 || has_lanes_inside(e))
        return n;
    int vectors = e->trips[e->nest.vector].count, rows = r->count / vectors;
    return rows < vectors ? n % rows * vectors + n / rows : n;
}

/* The lanes of the current element that take this step. */
static tg_instr *takes_step(const reducer *r)
{
    tg_writer *e = r->e;
    tg_instr *takes = has_lanes_inside(e) ? tg_live_mask(e) : tg_emit_holds(e, 0);
    if (!r->is_on_diagonal)
        return takes;
    tg_dim step = e->formula->axes.at[e->formula->rank].variable;
    tg_dim room = tg_expr_here(e, tg_expr_sub(e->ir, e->formula->diagonal.at[0], step));
    return has_lanes_inside(e) ? tg_do_binary(e->b, TG_OP_AND, takes, tg_emit_holds(e, room))
                               : tg_emit_holds(e, room);
}

static void accumulate(const reducer *r, tg_instr **sums)
{
    tg_writer *e = r->e;
    int slot = r->slots > 1 ? e->trips[r->slot_loop].current : 0;
    if (e->streamed)
        tg_emit_prefetches(e);
    for (int n = 0; n < r->count / r->slots; n++) {
        int element = nth_element(r, n);
        tg_select_element(e, element);
        tg_instr **sum = &sums[element * r->slots + slot], *next = with_next_step(e, r->term, *sum);
        *sum = tg_do_select(e->b, takes_step(r), next, *sum);
    }
    tg_report_faults(e);
}

static void emit_trip(const reducer *r, int loop, tg_instr **sums)
{
    for (int copy = 0; copy < r->e->trips[loop].count; copy++) {
        tg_select_copy(r->e, loop, copy);
        emit_loop(r, loop + 1, sums);
    }
}

typedef struct {
    tg_dim index;
    tg_instr **carries;
} open_loop;

static open_loop open_carrying(const reducer *r, tg_dim limit, tg_dim from, tg_dim to,
                               tg_instr **sums)
{
    open_loop open = {tg_open_loop(r->e, limit == 1 ? 2 : limit, from, to), new_sums(r)};
    for (int i = 0; i < r->count; i++)
        sums[i] = open.carries[i] = tg_do_carry(r->e->b, sums[i]);
    return open;
}

static void close_carrying(const reducer *r, open_loop open, tg_instr **sums)
{
    for (int i = 0; i < r->count; i++)
        tg_set_next(r->e->b, open.carries[i], sums[i]);
    tg_end(r->e->b);
    for (int i = 0; i < r->count; i++)
        sums[i] = tg_do_final(r->e->b, open.carries[i]);
}

static void emit_whole_trips(const reducer *r, int loop, tg_dim limit, tg_dim from, tg_dim to,
                             tg_instr **sums)
{
    int step = tg_loop_step(&r->e->nest.at[loop]);
    if (limit == 1) {
        tg_set_trip(r->e, loop, 0, step);
        emit_trip(r, loop, sums);
    } else if (limit != 0) {
        open_loop open = open_carrying(r, limit, from, to, sums);
        tg_set_trip(r->e, loop, tg_expr_mul(r->e->ir, open.index, step), step);
        emit_trip(r, loop, sums);
        close_carrying(r, open, sums);
    }
}

static void emit_blocked_trips(const reducer *r, int loop, tg_dim trips, tg_dim needed,
                               tg_instr **totals)
{
    tg_ir *ir = r->e->ir;
    tg_dim blocks = tg_expr_ceil_div(ir, trips, r->block_trips);
    open_loop open =
        open_carrying(r, blocks, 0, tg_expr_ceil_div(ir, needed, r->block_trips), totals);
    tg_dim from = tg_expr_mul(ir, open.index, r->block_trips);
    tg_instr **sums = new_sums(r);
    emit_whole_trips(r, loop, trips, from,
                     tg_expr_min(ir, tg_expr_add(ir, from, r->block_trips), needed), sums);
    for (int i = 0; i < r->count; i++)
        totals[i] = tg_do_binary(r->e->b, TG_OP_ADD, totals[i], sums[i]);
    close_carrying(r, open, totals);
}

static void emit_rest(const reducer *r, int loop, tg_dim first, tg_dim end, tg_instr **sums)
{
    tg_writer *e = r->e;
    tg_dim rest = tg_expr_sub(e->ir, end, first);
    if (tg_is_number(rest)) {
        tg_set_trip(e, loop, first, rest);
        emit_trip(r, loop, sums);
        return;
    }
    open_loop open =
        open_carrying(r, e->nest.at[loop].copies, 0, tg_expr_ceil_div(e->ir, rest, e->lanes), sums);
    tg_set_partial_trip(e, loop, tg_expr_mul_add(e->ir, open.index, e->lanes, first), end);
    emit_trip(r, loop, sums);
    close_carrying(r, open, sums);
}

static void emit_loop(const reducer *r, int loop, tg_instr **sums)
{
    tg_writer *e = r->e;
    if (loop == e->nest.count) {
        accumulate(r, sums);
        return;
    }
    int step = tg_loop_step(&e->nest.at[loop]);
    tg_dim extent = tg_loop_extent(e->ir, e->formula, &e->nest.at[loop]);
    tg_dim trips = tg_expr_div(e->ir, extent, step);
    tg_dim needed = trips, end = e->formula->reduction_end;
    tg_dim rest_start = tg_expr_mul(e->ir, trips, step);
    if (end) {
        end = tg_greatest_in_tile(e, end);
        needed = tg_expr_min(e->ir, trips, tg_expr_ceil_div(e->ir, end, step));
        if (loop == e->nest.vector && rest_start != extent)
            extent = tg_expr_max(e->ir, rest_start, tg_expr_min(e->ir, extent, end));
    }
    /* All elements take the trips before the tile's least end. */
    reducer common = *r;
    common.is_on_diagonal &= !end;
    tg_dim shared = needed;
    if (r->is_on_diagonal && end) {
        tg_dim negated = tg_greatest_in_tile(e, tg_expr_sub(e->ir, 0, e->formula->reduction_end));
        shared = tg_expr_div(e->ir, tg_expr_max(e->ir, tg_expr_sub(e->ir, 0, negated), 0), step);
        shared = trips == 1 ? 0 : tg_expr_min(e->ir, shared, trips);
    }
    if (loop == r->blocked_loop)
        emit_blocked_trips(&common, loop, trips, shared, sums);
    else if (shared != 0)
        emit_whole_trips(&common, loop, trips, 0, shared, sums);
    if (shared != needed || (trips == 1 && shared == 0))
        emit_whole_trips(r, loop, trips, shared, needed, sums);
    emit_rest(r, loop, rest_start, extent, sums);
}

/* The innermost loop at which an accumulator could pass its limit of steps. */
static void choose_blocked_loop(reducer *r)
{
    const tg_writer *e = r->e;
    if (r->term->op != TG_OP_ADD || !tg_dtype_is(r->term->dtype, TG_FLOAT))
        return;
    int64_t allowed = r->term->in_count == 2 ? PRODUCT_SUM_BLOCK : SUM_BLOCK;
    for (int loop = e->nest.count - 1; loop >= e->nest.outer_count; loop--) {
        tg_dim extent = tg_loop_extent(e->ir, e->formula, &e->nest.at[loop]);
        int64_t trips = tg_expr_range(e->ir, extent).max / tg_loop_step(&e->nest.at[loop]);
        if (trips > allowed) {
            r->blocked_loop = loop;
            r->block_trips = allowed;
            return;
        }
        allowed /= tg_greater(trips, 1);
    }
}

static tg_instr *identity_of(tg_writer *e, const tg_term *term)
{
    const tg_blob *data = tg_ir_identity(e->ir, term->op, term->dtype)->attrs->constant.data;
    uint64_t bits = 0;
    memcpy(&bits, data->bytes, tg_dtype_size(tg_dtype_part(term->dtype)));
    return tg_do_bits(e->b, (tg_value_type){term->dtype, e->lanes}, bits);
}

/* One row by few columns has too few accumulators to hide their latency, so the steps of its
 * innermost loop take several in turn. Gives that loop, or -1. */
static int split_lone_row(tg_writer *e)
{
    tg_nest *nest = &e->nest;
    if (e->formula->reduction->in_count != 2 || nest->outer_count != 1 || nest->vector != 0 ||
        nest->count == 1 || nest->at[0].copies > FEW_VECTORS || e->formula->diagonal.count)
        return -1;
    tg_loop *depth = &nest->at[nest->count - 1];
    tg_dim steps = tg_loop_extent(e->ir, e->formula, depth);
    if (!tg_is_number(steps) || steps < LEAST_SPLIT_DEPTH)
        return -1;
    depth->copies = SPLIT_SLOTS;
    return nest->count - 1;
}

void tg_emit_reduction(tg_writer *e)
{
    const tg_term *term = e->formula->reduction;
    int slot_loop = has_lanes_inside(e) ? e->nest.vector : split_lone_row(e);
    int slots = slot_loop < 0 ? 1 : e->nest.at[slot_loop].copies;
    reducer r = {e,
                 term,
                 slots,
                 slots * tg_tile_elements(e),
                 identity_of(e, term),
                 -1,
                 .slot_loop = slot_loop};
    /* A product beyond the diagonal has a factor of 0, but the other may be infinite. */
    r.is_on_diagonal = e->formula->diagonal.count;
    choose_blocked_loop(&r);
    if (e->formula->group > 1)
        e->axis_values[e->formula->axes.count - 1] = 0;
    tg_instr **sums = new_sums(&r);
    emit_loop(&r, e->nest.outer_count, sums);

    for (int element = 0; element < r.count / slots; element++) {
        tg_select_element(e, element);
        for (int half = slots / 2; half > 0; half /= 2)
            for (int i = 0; i < half; i++)
                sums[i] = tg_do_binary(e->b, term->op, sums[i], sums[i + half]);
        tg_define_term(e, term,
                       has_lanes_inside(e) ? tg_emit_across_lanes(e, term->op, *sums) : *sums);
        sums += slots;
    }
}
