/* The operand is seen as [outer, length, inner]. With an inner axis, vectors lie across it; without
 * one, each vector is scanned in registers, and only its total waits for the vector before. */
#include "passes/schedule/opaque/generator.h"

#include "ir/build.h"
#include "support/numbers.h"

#include <string.h>

enum {
    SHORT_RUN = 7,       /* for which shuffles cost more than they save */
    MOST_COLUMNS = 1024, /* whose totals stay in the first cache */
    LEAST_COLUMNS = 128, /* of a task */
};

typedef struct {
    tg_generator *g;
    tg_builder *b;
    const tg_cumulative_attrs *how;
    tg_dtype dtype, wide; /* in memory, and of the totals */
    tg_dim outer, length, inner;
} scanner;

static tg_dtype dtype_of_totals(tg_op combine, tg_dtype dtype)
{
    if (tg_dtype_is(dtype, TG_COMPLEX))
        return TG_C128;
    bool rounds = tg_dtype_is(dtype, TG_FLOAT) && (combine == TG_OP_ADD || combine == TG_OP_MUL);
    return rounds ? TG_F64 : dtype == TG_BOOL ? TG_U8 : tg_working_dtype(dtype);
}

static tg_instr *identity_of(const scanner *s, tg_op combine)
{
    tg_dtype part = tg_dtype_part(s->dtype);
    uint64_t bits = 0;
    memcpy(&bits, tg_ir_identity(s->g->ir, combine, part)->attrs->constant.data->bytes,
           tg_dtype_size(part));
    return tg_do_cast(s->b, tg_do_bits(s->b, TG_SCALAR_OF(part), bits), tg_dtype_part(s->wide));
}

static tg_instr *identities(const scanner *s, int count)
{
    tg_instr *real = identity_of(s, s->how->combine);
    if (s->wide != TG_C128)
        return tg_do_splat(s->b, real, count);
    int *picks = TG_NEW(&s->g->ir->arena, int, 2 * count);
    for (int i = 0; i < 2 * count; i++)
        picks[i] = i % 2;
    return tg_do_shuffle(s->b, real, identity_of(s, TG_OP_ADD), picks, 2 * count);
}

static tg_instr *combined(const scanner *s, tg_instr *earlier, tg_instr *later)
{
    return tg_combine(s->b, s->how->combine, s->dtype, earlier, later);
}

static tg_instr *read_elements(const scanner *s, tg_instr *at, int lanes)
{
    return tg_do_cast(s->b, load_at(s->b, s->dtype, lanes, s->g->operands[0], at),
                      tg_dtype_part(s->wide));
}

static void write_totals(const scanner *s, tg_dtype dtype, tg_instr *array, tg_instr *at,
                         tg_instr *totals)
{
    tg_do_store(s->b, element_at(s->b, dtype, array, at),
                tg_do_cast(s->b, totals, tg_dtype_part(dtype)), NULL);
}

/* The first position of the `count` that come `step` positions into the run. */
static tg_instr *position_of(const scanner *s, tg_instr *step, int count)
{
    tg_dim last = tg_expr_sub(s->g->ir, s->length, count);
    return s->how->reverse ? minus(s->b, tg_do_expr(s->b, last), step) : step;
}

/* Each lane moved `distance` on in the direction of the run, with the identity behind. */
static tg_instr *delayed(const scanner *s, tg_instr *x, int distance)
{
    int lanes = x->type.lanes, *picks = TG_NEW(&s->g->ir->arena, int, lanes);
    for (int i = 0; i < lanes; i++) {
        int from = s->how->reverse ? i + distance : i - distance;
        picks[i] = from >= 0 && from < lanes ? from : lanes + i;
    }
    /* -0 adds nothing either. With 0, LLVM would pick AVX-512's expand, which on AMD waits for
     * whatever its register held before. */
    tg_instr *behind = identities(s, lanes);
    if (s->how->combine == TG_OP_ADD && s->wide == TG_F64)
        behind = tg_do_unary(s->b, TG_OP_NEG, behind);
    return tg_do_shuffle(s->b, x, behind, picks, lanes);
}

/* A partial product could overflow where no running product does, unless it has range to spare. */
static int lanes_along(const scanner *s)
{
    if (s->wide == TG_C128 || tg_expr_at_most(s->g->ir, s->length, SHORT_RUN))
        return 1;
    if (s->how->combine != TG_OP_MUL || s->wide != TG_F64)
        return tg_native_lanes(s->g, s->wide);
    return s->dtype == TG_F64 ? 1 : (int)tg_lesser(tg_native_lanes(s->g, s->wide), 4);
}

static void scan_row(const scanner *s, tg_instr *start)
{
    tg_builder *b = s->b;
    for (tg_sweep w = {b, tg_do_expr(b, s->length), lanes_along(s), identities(s, 1)};
         tg_sweep_next(&w);) {
        tg_instr *at = plus(b, start, position_of(s, w.at, w.lanes));
        tg_instr *x = read_elements(s, at, w.lanes);
        for (int distance = 1; distance < w.lanes; distance *= 2)
            x = combined(s, delayed(s, x, distance), x);
        tg_instr *total =
            w.lanes > 1 ? tg_pick_lanes(b, x, s->how->reverse ? 0 : w.lanes - 1, 0, 1) : x;
        tg_instr *results = w.carry;
        if (!s->how->exclusive || w.lanes > 1)
            results = combined(s, w.carry, s->how->exclusive ? delayed(s, x, 1) : x);
        write_totals(s, s->dtype, s->g->result, at, results);
        w.carry = combined(s, w.carry, total);
    }
}

static tg_instr *begin_row(const scanner *s, tg_instr *start)
{
    tg_instr *row = position_of(s, count_to(s->b, tg_do_expr(s->b, s->length), 1), 1);
    return tg_do_mul_add(s->b, row, tg_do_expr(s->b, s->inner), start);
}

/* Gives the totals after `count` neighbouring elements. */
static tg_instr *advance(const scanner *s, tg_instr *before, tg_instr *at, int count)
{
    tg_instr *after = combined(s, before, read_elements(s, at, count));
    write_totals(s, s->dtype, s->g->result, at, s->how->exclusive ? before : after);
    return after;
}

static void scan_columns_in_registers(const scanner *s, tg_instr *start, int count)
{
    tg_instr *first = identities(s, count), *at = begin_row(s, start);
    tg_instr *totals = tg_do_carry(s->b, first);
    tg_set_next(s->b, totals, advance(s, totals, at, count));
    tg_end(s->b);
}

static void scan_columns(const scanner *s, tg_instr *start, tg_instr *count, tg_instr *scratch)
{
    tg_builder *b = s->b;
    int lanes = 2 * tg_native_lanes(s->g, s->wide);
    write_totals(s, s->wide, scratch, count_to(b, count, lanes), identities(s, lanes));
    tg_end(b);

    tg_instr *first = begin_row(s, start), *totals = tg_do_pin(b, scratch);
    for (tg_sweep w = {b, count, lanes}; tg_sweep_next(&w);) {
        tg_instr *before = load_at(b, s->wide, w.lanes, totals, w.at);
        write_totals(s, s->wide, totals, w.at, advance(s, before, plus(b, first, w.at), w.lanes));
    }
    tg_end(b);
}

static void scan_strips(const scanner *s, tg_instr *start, tg_dim columns)
{
    tg_builder *b = s->b;
    tg_instr *scratch = tg_reserve_scratch(s->g, MOST_COLUMNS, (int64_t)tg_dtype_size(s->wide));
    tg_instr *count = tg_do_expr(b, columns);
    if (tg_expr_at_most(s->g->ir, columns, MOST_COLUMNS)) {
        scan_columns(s, start, count, scratch);
        return;
    }
    tg_instr *done = count_to(b, count, MOST_COLUMNS);
    tg_instr *width = minimum(b, minus(b, count, done), tg_do_int(b, MOST_COLUMNS));
    scan_columns(s, plus(b, start, done), width, scratch);
    tg_end(b);
}

static tg_dim product_of_axes(tg_ir *ir, const tg_shape *shape, tg_axes axes)
{
    tg_shape lengths = tg_ints_pick(shape, &axes);
    return tg_expr_product(ir, &lengths);
}

void tg_generate_cumulative(tg_generator *g)
{
    tg_ir *ir = g->ir;
    const tg_shape *shape = &g->node->type->shape;
    scanner s = {g, g->b, &g->node->attrs->cumulative, g->node->type->dtype};
    s.wide = dtype_of_totals(s.how->combine, s.dtype);
    s.outer = product_of_axes(ir, shape, tg_ints_span(0, s.how->axis));
    s.length = shape->at[s.how->axis];
    s.inner = product_of_axes(ir, shape, tg_ints_span(s.how->axis + 1, shape->count));

    tg_share share = tg_share_out(g, TG_SHAPE(s.outer, s.inner), s.length, LEAST_COLUMNS);
    tg_dim slab = tg_expr_mul(ir, tg_begin_share(g, &share, 0), s.length);
    tg_instr *start = tg_do_expr(g->b, tg_expr_mul_add(ir, slab, s.inner, share.start.at[1]));
    if (s.inner == 1)
        scan_row(&s, start);
    else if (tg_is_number(s.inner) &&
             s.inner <= g->target->vector_registers / 2 * tg_native_lanes(g, s.wide))
        scan_columns_in_registers(&s, start, (int)s.inner);
    else
        scan_strips(&s, start, share.length.at[1]);
    tg_end(g->b);
}
