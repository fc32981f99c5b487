#include "passes/schedule/tile_cost.h"

#include "support/numbers.h"

/* Cycles, for a core that starts two loads and two vector operations in each. */
static const double LOAD_CYCLES = 0.5, STORE_CYCLES = 1, CHEAP_CYCLES = 0.5, COSTLY_CYCLES = 6;
static const double ACCUMULATE_LATENCY = 4, MATHS_LATENCY = 26, TRIP_CYCLES = 0.5,
                    HORIZONTAL_CYCLES = 4;

/* Several rows at a time stream through the caches this much more slowly than one. */
static const double INTERLEAVED_ROWS = 1.3;

enum { COMPACT_ACCUMULATORS = 8, TILE_TERMS = 160, DISTANT_STRIDE = 256 };

static double load_cycles(const tg_chooser *c, int64_t stride)
{
    if (stride >= -1 && stride <= 1)
        return LOAD_CYCLES * (stride < 0 ? 2 : 1);
    return stride > 0 && stride <= TG_SHUFFLED_STRIDE ? 1.25 * (double)stride : c->lanes;
}

/* Conditions on positions are taken to fold away, unless they differ from lane to lane. */
static double arithmetic_cycles(const tg_term *term, int64_t stride)
{
    if (stride == TG_SCATTERED || (term->kind == TG_TERM_APPLY && tg_op_is(term->op, TG_COSTLY)))
        return COSTLY_CYCLES;
    if (term->kind == TG_TERM_APPLY)
        return term->in[0]->kind == TG_TERM_HOLDS || term->op == TG_OP_AND ? CHEAP_CYCLES / 4
                                                                           : CHEAP_CYCLES;
    return stride || term->kind == TG_TERM_CHECK ? CHEAP_CYCLES : 0;
}

static double store_cycles(const tg_chooser *c, const tg_nest *nest, int64_t stride)
{
    if (stride == 1 || nest->vector < 0 || nest->vector >= nest->outer_count)
        return STORE_CYCLES;
    int last = nest->outer_count - 1, neighbours = nest->vector == last ? 1 : nest->at[last].copies;
    /* The wider a transposed block, the fewer stores an element needs, but the more shuffles. */
    int64_t run = tg_lesser(c->lanes, neighbours);
    double stores = (double)tg_ceil_div(neighbours, run) * (run <= 4 ? 1 : run <= 8 ? 1.5 : 2.5);
    /* Lines that are far apart are likely to evict each other before the next tile adds to them. */
    stores += stride >= DISTANT_STRIDE ? 2 : 0;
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

/* The part of a load's copies that neighbouring rows do not share, once a window is written out. */
static double unshared_part(const tg_chooser *c, const tg_nest *nest, const tg_term *load)
{
    if (nest->rows < 0 || !c->is_inner[load->id] || nest->vector == nest->count - 1)
        return 1;
    const tg_loop *rows = &nest->at[nest->rows], *taps = &nest->at[nest->count - 1];
    const tg_axis *row = &c->formula->axes.at[rows->axes.at[0]],
                  *tap = &c->formula->axes.at[taps->axes.at[0]];
    tg_dim row_stride, tap_stride;
    if (rows->axes.count > 1 || taps->axes.count > 1 || tap->extent < 2 ||
        tap->extent > TG_UNROLLED_TAPS ||
        !tg_expr_stride(c->ir, c->exprs[load->id], row->variable, &row_stride) ||
        !tg_expr_stride(c->ir, c->exprs[load->id], tap->variable, &tap_stride) || row_stride <= 0 ||
        tap_stride <= 0 || row_stride % tap_stride)
        return 1;
    int64_t distinct = (rows->copies - 1) * (row_stride / tap_stride) + tap->extent;
    return fmin(1, (double)distinct / (double)(rows->copies * tap->extent));
}

/* Where a tile has one row, each further row reads the vectors of a large operand from afar. */
static bool is_read_again(const tg_chooser *c, const tg_nest *nest, const tg_term *load)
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
static bool is_absorbed(const tg_chooser *c, const tg_term *term)
{
    const tg_term *sum = c->formula->reduction;
    if (!c->is_inner[term->id] || term->kind != TG_TERM_APPLY)
        return false;
    if (term->op == TG_OP_AND)
        return term->in[1]->kind == TG_TERM_HOLDS || term->in[1]->op == TG_OP_AND;
    return term->op == TG_OP_MUL && c->target->has_fma && sum->op == TG_OP_ADD &&
           sum->in_count == 1 && sum->in[0] == term && tg_dtype_is(term->dtype, TG_FLOAT);
}

static double tile_cycles(const tg_chooser *c, const tg_nest *nest, const int64_t *strides)
{
    const tg_formula *formula = c->formula;
    int elements = copies_along(nest, (1U << formula->rank) - 1, true);
    pressure inner = {}, outer = {};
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
double tg_nest_cycles(const tg_chooser *c, tg_nest *nest, const int64_t *strides, int level)
{
    if (level == nest->outer_count)
        return tile_cycles(c, nest, strides);
    tg_loop *loop = &nest->at[level];
    tg_dim extent = loop_extent(c, loop);
    int64_t rest = tg_is_number(extent) ? extent % tg_loop_step(loop) : 0;
    double cycles = (trips(c, loop) - (rest > 0)) * tg_nest_cycles(c, nest, strides, level + 1);
    if (rest) {
        int copies = loop->copies;
        loop->copies = (int)tg_ceil_div(rest, loop->lanes);
        cycles += tg_nest_cycles(c, nest, strides, level + 1);
        loop->copies = copies;
    }
    return cycles;
}

/* Neighbouring rows of a window keep about one load each in registers until the next tap. */
static bool holds_window(const tg_chooser *c, const tg_nest *nest)
{
    TG_EACH (term, c->formula->terms)
        if ((*term)->kind == TG_TERM_LOAD && unshared_part(c, nest, *term) < 1)
            return true;
    return false;
}

/* A step keeps its vectors in registers, or its rows if those are fewer and all that there are. */
static int held_operands(const tg_chooser *c, const tg_nest *nest)
{
    if (nest->rows < 0 || nest->vector < 0)
        return 1;
    if (holds_window(c, nest))
        return copies_along(nest, UINT32_MAX, false);
    const tg_loop *rows = &nest->at[nest->rows];
    int vectors = nest->at[nest->vector].copies;
    return loop_extent(c, rows) == rows->copies && rows->copies < vectors ? rows->copies : vectors;
}

/* Whether the tile does little but transpose a block that is at most square. */
static bool only_transposes(const tg_chooser *c, const tg_nest *nest, int copies)
{
    return c->formula->terms.count <= TG_FEW_TERMS && nest->rows == nest->outer_count - 1 &&
           nest->vector >= 0 && nest->at[nest->rows].copies == copies && copies <= c->lanes;
}

/* A tile stores nothing until it has all its results. Where a loop that selects gives several for
 * each vector, as a transform does, more vectors would push the operands out of the registers. */
static bool crowds_registers(const tg_chooser *c, const tg_nest *nest, int copies)
{
    int results = copies_along(nest, UINT32_MAX, true);
    return !c->formula->reduction && nest->vector == nest->outer_count - 1 && copies > 1 &&
           results > copies && 2 * results > c->target->vector_registers;
}

bool tg_tile_fits(const tg_chooser *c, const tg_nest *nest)
{
    int copies = copies_along(nest, UINT32_MAX, false);
    int64_t bytes = (int64_t)tg_dtype_size(c->formula->value->dtype) * c->lanes * copies;
    if (tg_is_compact(c->formula))
        return copies <= (c->reduces ? COMPACT_ACCUMULATORS : 1);
    if (!c->reduces && copies > 8 && only_transposes(c, nest, copies))
        return 2 * bytes <= (int64_t)c->target->vector_registers * c->target->vector_bytes;
    if (!c->reduces)
        return !crowds_registers(c, nest, copies) && copies <= 8 &&
               bytes <= 8L * c->target->vector_bytes &&
               copies * c->formula->terms.count <= (copies <= 4 ? 3 : 1) * TILE_TERMS &&
               copies_along(nest, UINT32_MAX, true) <= TG_SELECTED_COPIES;
    /* More rows than the first cache has ways evict each other at some strides. */
    if (nest->rows >= 0 && nest->at[nest->rows].copies > c->target->vector_registers / 2)
        return false;
    /* One more operand passes through a register, and so does any product. */
    bool holds_product = !c->target->has_fma || c->formula->group > 1;
    return copies + held_operands(c, nest) + 1 + holds_product <= c->target->vector_registers &&
           copies * c->formula->terms.count <= 8 * TILE_TERMS;
}
