/* The loops over a stage's box. */
#include "passes/schedule/writer.h"

#include "passes/estimate.h"
#include "passes/schedule/task_cost.h"
#include "support/numbers.h"

/* Loops are cut into segments while all the versions of the tile have about this many terms. */
enum { MAX_CUTS = 40, CLAMP_DEPTH = 4, SEGMENTED_TERMS = 3000 };

/* The positions that a loop visits. Where they are `aligned`, its tiles are those of the whole
 * axis, so that the segments between `cuts`, and the rest, lie at known positions. */
typedef struct {
    tg_dim extent, start, end; /* the last two may overhang */
    bool aligned;
    int cut_count;
    int64_t cuts[MAX_CUTS]; /* in tiles */
} span;

typedef struct {
    tg_writer *e;
    span spans[TG_MAX_RANK];
    int order[TG_MAX_RANK];
} walker;

static void emit_level(const walker *w, int level);

/* Tiles `from` up to `to`, of the `limit` that follow the position `first`. */
static void emit_tiles(const walker *w, int level, tg_dim first, tg_dim limit, tg_dim from,
                       tg_dim to, int64_t length)
{
    tg_writer *e = w->e;
    if (tg_expr_at_most(e->ir, to, from) || !length)
        return;
    bool just_once = limit == 1 && from == 0 && to == 1;
    tg_dim index = just_once ? 0 : tg_open_loop(e, limit, from, to);
    tg_set_trip(e, w->order[level], tg_expr_mul_add(e->ir, index, length, first), length);
    emit_level(w, level + 1);
    if (!just_once)
        tg_end(e->b);
}

static void emit_segment(const walker *w, int level, int64_t first_tile, int64_t tiles,
                         int64_t length)
{
    tg_ir *ir = w->e->ir;
    const span *s = &w->spans[w->order[level]];
    int step = tg_loop_step(&w->e->nest.at[w->order[level]]);
    tg_dim from = tg_expr_sub(ir, tg_expr_div(ir, s->start, step), first_tile);
    tg_dim to = tg_expr_sub(ir, tg_expr_ceil_div(ir, s->end, step), first_tile);
    emit_tiles(w, level, first_tile * step, tiles, tg_expr_max(ir, from, 0),
               tg_expr_min(ir, to, tiles), length);
}

static void emit_aligned(const walker *w, int level, const span *s, int step)
{
    int64_t tile = 0, tiles = s->extent / step;
    for (int i = 0; i <= s->cut_count; i++) {
        int64_t next = i < s->cut_count ? s->cuts[i] : tiles;
        emit_segment(w, level, tile, next - tile, step);
        tile = next;
    }
    emit_segment(w, level, tiles, 1, s->extent % step);
}

/* The last tile repeats its last row, which stores the same values again. */
static void emit_clamped_tiles(const walker *w, int level, tg_dim start, tg_dim end, tg_dim tiles,
                               int rows)
{
    tg_writer *e = w->e;
    tg_dim index = tg_open_loop(e, tiles, 0, tiles);
    tg_set_trip(e, w->order[level], tg_expr_mul_add(e->ir, index, rows, start), rows);
    tg_trip *trip = &e->trips[w->order[level]];
    for (int copy = 1; copy < rows; copy++)
        trip->positions[copy] =
            tg_expr_min(e->ir, trip->positions[copy], tg_expr_sub(e->ir, end, 1));
    emit_level(w, level + 1);
    tg_end(e->b);
}

/* A tall tile of a contraction leaves a short rest to a lower one. */
static void emit_unknown_rows(const walker *w, int level, tg_dim start, tg_dim end, int rows)
{
    tg_writer *e = w->e;
    tg_ir *ir = e->ir;
    int lower = tg_evens_rows(&e->nest, e->formula, &e->nest.at[w->order[level]])
                    ? (int)tg_greater(TG_LOWEST_TILE, rows / 2)
                    : 0;
    tg_dim length = tg_expr_sub(ir, end, start);
    tg_dim tiles = tg_expr_ceil_div(ir, tg_expr_sub(ir, length, lower), rows);
    emit_clamped_tiles(w, level, start, end, tiles, rows);
    if (!lower)
        return;
    start = tg_expr_mul_add(ir, tiles, rows, start);
    tg_begin_if(e->b, tg_emit_holds(e, tg_expr_sub(ir, tg_expr_sub(ir, end, start), 1)));
    emit_clamped_tiles(w, level, start, end, 1, lower);
    tg_end(e->b);
}

/* A box of 21 rows is quicker as 5, 4, 4, 4 and 4 than as 5, 5, 5, 5 and 1. Gives whether it can go
 * so.
 */
static bool emit_even_rows(const walker *w, int level, tg_dim start, int64_t length)
{
    const tg_writer *e = w->e;
    const tg_loop *rows = &e->nest.at[w->order[level]];
    int64_t tiles = tg_ceil_div(length, rows->copies), tall = length - tiles * (rows->copies - 1);
    if (!tg_evens_rows(&e->nest, e->formula, rows) || rows->period || tall < 0)
        return false;
    emit_tiles(w, level, start, tall, 0, tall, rows->copies);
    start = tg_expr_add(e->ir, start, tall * rows->copies);
    emit_tiles(w, level, start, tiles - tall, 0, tiles - tall, rows->copies - 1);
    return true;
}

static void emit_one_by_one(const walker *w, int level, tg_dim start, tg_dim end)
{
    tg_writer *e = w->e;
    int loop = w->order[level], lanes = e->nest.at[loop].lanes;
    tg_dim vectors = tg_expr_ceil_div(e->ir, tg_expr_sub(e->ir, end, start), lanes);
    tg_dim index = tg_open_loop(e, e->nest.at[loop].copies, 0, vectors);
    tg_set_partial_trip(e, loop, tg_expr_mul_add(e->ir, index, lanes, start), end);
    emit_level(w, level + 1);
    tg_end(e->b);
}

static void emit_level(const walker *w, int level)
{
    tg_writer *e = w->e;
    tg_ir *ir = e->ir;
    if (level == e->nest.outer_count) {
        tg_emit_tile(e);
        return;
    }
    int loop = w->order[level], step = tg_loop_step(&e->nest.at[loop]);
    const span *s = &w->spans[loop];
    if (s->aligned) {
        emit_aligned(w, level, s, step);
        return;
    }

    tg_dim start = tg_expr_max(ir, s->start, 0);
    tg_dim end = tg_expr_max(ir, tg_expr_min(ir, s->end, s->extent), start);
    tg_dim length = tg_expr_sub(ir, end, start), tiles = tg_expr_div(ir, length, step);
    if (!tg_is_number(length) && loop != e->nest.vector && !e->nest.at[loop].period && step > 1) {
        emit_unknown_rows(w, level, start, end, step);
        return;
    }
    if (tg_is_number(length) && emit_even_rows(w, level, start, length))
        return;
    emit_tiles(w, level, start, tiles, 0, tiles, step);
    tg_dim rest_start = tg_expr_mul_add(ir, tiles, step, start);
    tg_dim rest = tg_expr_sub(ir, end, rest_start);
    if (tg_is_number(rest))
        emit_tiles(w, level, rest_start, 1, 0, 1, rest);
    else
        emit_one_by_one(w, level, rest_start, end);
}

static span span_of(const tg_writer *e, const tg_loop *loop, const tg_box *box,
                    const tg_ints *origin)
{
    tg_ir *ir = e->ir;
    tg_shape inside = tg_loop_shape(e->formula, loop);
    span s = {.extent = tg_expr_product(ir, &inside)};
    int64_t axis = loop->axes.at[0], width = box->at[axis].width, step = tg_loop_step(loop);
    inside.at[0] = 1;
    tg_dim stride = tg_expr_product(ir, &inside);
    s.start = tg_expr_mul(ir, origin->at[axis], stride);
    tg_dim reach = tg_expr_add(ir, width, e->overruns.at[axis]);
    s.end = width ? tg_expr_mul_add(ir, reach, stride, s.start) : s.extent;
    s.aligned = tg_is_number(s.extent) && tg_expr_mod(ir, s.start, step) == 0 &&
                (!width || tg_expr_mod(ir, s.end, step) == 0);
    if (e->column_limit && axis == e->formula->rank - 1)
        s.end = tg_expr_min(ir, s.end,
                            tg_expr_mul(ir, tg_expr_ceil_div(ir, e->column_limit, step), step));
    return s;
}

static void add_cut(span *s, int64_t tile, int64_t tiles)
{
    int i = 0;
    while (i < s->cut_count && s->cuts[i] < tile)
        i++;
    if (tile <= 0 || tile >= tiles || s->cut_count == MAX_CUTS ||
        (i < s->cut_count && s->cuts[i] == tile))
        return;
    for (int j = s->cut_count++; j > i; j--)
        s->cuts[j] = s->cuts[j - 1];
    s->cuts[i] = tile;
}

typedef struct {
    tg_ir *ir;
    span *span;
    tg_dim variable;
    int64_t step;
} cutter;

/* Cuts where `room` starts to change its sign and where it has settled. Gives whether it does. */
static bool cut_around(const cutter *c, tg_dim room)
{
    tg_dim slope;
    if (!tg_expr_stride(c->ir, room, c->variable, &slope) || !tg_is_number(slope) || !slope)
        return false;
    tg_range rest = tg_expr_range(c->ir, tg_expr_substitute(c->ir, room, c->variable, 0));
    int64_t changes =
        slope > 0 ? tg_ceil_div(-rest.max, slope) : tg_floor_div(rest.min, -slope) + 1;
    int64_t settled =
        slope > 0 ? tg_ceil_div(-rest.min, slope) : tg_floor_div(rest.max, -slope) + 1;
    add_cut(c->span, tg_floor_div(changes, c->step), c->span->extent / c->step);
    add_cut(c->span, tg_ceil_div(settled, c->step), c->span->extent / c->step);
    return true;
}

/* Cuts where `room`, with each minimum in it taken either way, changes its sign. */
static void cut_around_each_way(const cutter *c, tg_dim room, bool has_sign, int depth)
{
    tg_expr expr = tg_expr_of(c->ir, room);
    if (depth > CLAMP_DEPTH || (has_sign && cut_around(c, room)))
        return;
    TG_EACH (monomial, expr) {
        const tg_atom *atom = monomial->factors[0];
        if (atom->kind != TG_ATOM_MINIMUM || monomial->degree > 1)
            continue;
        cut_around_each_way(c, tg_expr_sub(c->ir, atom->left, atom->right), true, depth + 1);
        tg_dim rest = tg_expr_mul_add(c->ir, atom->alone, -monomial->coefficient, room);
        cut_around_each_way(c, tg_expr_mul_add(c->ir, atom->left, monomial->coefficient, rest),
                            has_sign, depth + 1);
        cut_around_each_way(c, tg_expr_mul_add(c->ir, atom->right, monomial->coefficient, rest),
                            has_sign, depth + 1);
        return;
    }
}

/* In most segments, conditions on this loop alone fold away: the borders of a pad, the parts of a
 * concatenation, the clamping of an index. */
static void find_cuts(const tg_writer *e, const tg_loop *loop, span *s)
{
    const tg_formula *formula = e->formula;
    cutter c = {e->ir, s, formula->axes.at[loop->axes.at[0]].variable, tg_loop_step(loop)};
    TG_EACH (entry, formula->terms) {
        const tg_term *term = *entry;
        if (formula->shortcut.is_fallback && term->axes >> formula->rank)
            continue; /* it runs too seldom to be worth more versions of the tile */
        if (term->kind == TG_TERM_HOLDS &&
            (term->axes & ((1U << formula->rank) - 1)) == tg_loop_axes(loop))
            cut_around(&c, term->value);
        for (int axis = 0; term->index && loop->lanes > 1 && axis < term->index->count; axis++)
            cut_around_each_way(&c, term->index->at[axis], false, 0);
    }
}

static void cut_into_segments(walker *w)
{
    const tg_writer *e = w->e;
    int64_t size = e->formula->terms.count;
    TG_EACH (loop, e->nest)
        size *= loop->copies / tg_greater(loop->period, 1);
    size /= 3; /* most terms of a guarded tile are conditions */
    for (int i = e->nest.outer_count - 1; i >= 0; i--) {
        span *s = &w->spans[i];
        if (!s->aligned || e->nest.at[i].axes.count > 1)
            continue;
        find_cuts(e, &e->nest.at[i], s);
        if (size * (s->cut_count + 1) > SEGMENTED_TERMS)
            s->cut_count = 0;
        size *= s->cut_count + 1;
    }
}

/* Where the box breaks a loop into several runs, its outer axes get loops of their own. */
static tg_nest nest_within(tg_ir *ir, const tg_nest *whole, const tg_box *box)
{
    tg_nest nest = {TG_NEW(&ir->arena, tg_loop, TG_MAX_LOOPS), .vector = -1, .rows = -1};
    for (int i = 0; i < whole->count; i++) {
        tg_loop loop = whole->at[i];
        while (i < whole->outer_count && tg_run_start(&loop, box) > 0) {
            nest.at[nest.count++] = (tg_loop){TG_AXES(loop.axes.at[0]), 1, 1};
            tg_axes inner = tg_ints_span(1, loop.axes.count);
            loop.axes = tg_ints_pick(&loop.axes, &inner);
        }
        nest.vector = i == whole->vector ? nest.count : nest.vector;
        nest.rows = i == whole->rows ? nest.count : nest.rows;
        nest.at[nest.count++] = loop;
        nest.outer_count = i < whole->outer_count ? nest.count : nest.outer_count;
    }
    return nest;
}

/* 14 rows are quicker as 5, 5 and 4 than as 6, 6 and 2. */
static void even_out_rows(tg_writer *e, const tg_box *box)
{
    tg_loop *rows = &e->nest.at[tg_greater(e->nest.rows, 0)];
    if (!tg_evens_rows(&e->nest, e->formula, rows) || !box->at[rows->axes.at[0]].width)
        return;
    tg_shape shape = tg_loop_shape(e->formula, rows);
    shape.at[0] = box->at[rows->axes.at[0]].width;
    tg_dim length = tg_expr_product(e->ir, &shape);
    if (tg_is_number(length) && length > 0)
        rows->copies = (int)tg_ceil_div(length, tg_ceil_div(length, rows->copies));
}

/* Whether the vectors that all rows share are too many to stay in the first cache. */
static bool has_large_panels(const tg_writer *e, const tg_stage *stage, const tg_box *box)
{
    const tg_nest *nest = &e->nest;
    if (nest->rows < 0 || nest->rows > nest->vector || nest->vector >= nest->outer_count)
        return false;
    double bytes = 0;
    TG_EACH (read, stage->reads)
        if (read->load->axes >> e->formula->rank &&
            !(read->load->axes & tg_loop_axes(&nest->at[nest->rows])))
            bytes += tg_bytes_of_read(e->ir, stage, box, read);
    return bytes > (double)e->target->l1_bytes / 2;
}

/* The order of memory, except that a large panel is used by all rows before the next is. */
static void order_loops(walker *w, const tg_stage *stage, const tg_box *box)
{
    const tg_nest *nest = &w->e->nest;
    for (int i = 0; i < nest->outer_count; i++)
        w->order[i] = i;
    if (!has_large_panels(w->e, stage, box))
        return;
    for (int i = nest->vector; i > nest->rows; i--)
        w->order[i] = i - 1;
    w->order[nest->rows] = nest->vector;
}

static void find_streamed_load(const walker *w, const tg_stage *stage)
{
    tg_writer *e = w->e;
    const tg_nest *nest = &e->nest;
    const tg_term *product = e->formula->reduction;
    if (!product || product->in_count != 2 || nest->vector < 0 || nest->vector >= nest->outer_count)
        return;
    tg_axis_set columns = tg_loop_axes(&nest->at[nest->vector]);
    tg_axis_set rows = nest->rows < 0 ? 0 : tg_loop_axes(&nest->at[nest->rows]);
    TG_EACH (read, stage->reads) {
        const tg_term *load = read->load;
        const tg_storage *place = tg_map_get(e->places, load->source);
        double bytes =
            tg_likely_elements(e->ir, &place->shape) * (double)tg_dtype_size(load->dtype);
        if (load->axes >> e->formula->rank && load->axes & columns && !(load->axes & rows) &&
            bytes > (double)e->target->l2_bytes / 4)
            e->streamed = load;
    }
    e->row_tiles = 1;
    if (nest->rows >= 0) {
        const span *s = &w->spans[nest->rows];
        tg_dim end = tg_is_number(s->extent) ? s->end : tg_expr_min(e->ir, s->end, s->extent);
        tg_dim length = tg_expr_max(e->ir, tg_expr_sub(e->ir, end, s->start), 1);
        e->first_row = s->start;
        e->row_tiles = tg_expr_ceil_div(e->ir, length, nest->at[nest->rows].copies);
    }
}

void tg_emit_stage(tg_writer *e, const tg_stage *stage, const tg_box *box, const tg_ints *origin)
{
    e->formula = &stage->formula;
    e->nest = nest_within(e->ir, &stage->nest, box);
    even_out_rows(e, box);
    e->live = e->lanes = e->nest.vector < 0 ? 1 : e->nest.at[e->nest.vector].lanes;
    e->lane = tg_expr_index(e->ir, e->lanes);
    if (e->lanes > 1) {
        tg_bind(e->b, e->lane, tg_do_lanes(e->b, (tg_value_type){TG_I32, e->lanes}));
        TG_PUSH(&e->ir->arena, e->varying, e->lane);
    }

    walker *w = TG_NEW(&e->ir->arena, walker, 1);
    w->e = e;
    for (int i = 0; i < e->nest.outer_count; i++)
        w->spans[i] = span_of(e, &e->nest.at[i], box, origin);
    if (!tg_is_compact(e->formula) || e->formula->reduction)
        cut_into_segments(w);
    order_loops(w, stage, box);
    find_streamed_load(w, stage);
    emit_level(w, 0);
}
