/* Loads and stores of vectors, however their lanes lie in memory. */
#include "passes/schedule/writer.h"

#include "passes/schedule/indices.h"
#include "passes/schedule/terms.h"
#include "support/numbers.h"

enum { MAX_LANES = 64, QUAD = 4 };

tg_dim tg_offset_here(tg_writer *e, const tg_storage *place, const tg_ints *index)
{
    tg_ints relative = *index;
    for (int axis = 0; axis < index->count; axis++)
        relative.at[axis] = tg_expr_sub(e->ir, index->at[axis], place->origin.at[axis]);
    return tg_expr_here(e, tg_flat_index(e->ir, &place->shape, &relative));
}

/* An offset as where lane 0 is, and how far the others are from it. */
typedef struct {
    const tg_storage *place;
    tg_dtype dtype;
    tg_dim first, spread;
    int64_t stride; /* 0 unless the lanes are evenly spaced */
} access;

static access access_at(tg_writer *e, const tg_storage *place, tg_dtype dtype, tg_dim offset)
{
    access a = {place, dtype, tg_uniform_part(e, offset)};
    a.spread = tg_expr_sub(e->ir, offset, a.first);
    tg_expr spread = tg_expr_of(e->ir, a.spread);
    if (spread.count == 1 && a.spread == tg_expr_mul(e->ir, e->lane, spread.at[0].coefficient))
        a.stride = spread.at[0].coefficient;
    return a;
}

static tg_instr *address(tg_writer *e, const access *a, tg_dim beyond_first)
{
    return tg_do_offset_by_expr(e->b, a->place->base, tg_expr_add(e->ir, a->first, beyond_first),
                                (int64_t)tg_dtype_size(a->dtype));
}

static tg_instr *lane_offsets(tg_writer *e, const access *a)
{
    tg_range range = tg_expr_range(e->ir, a->spread);
    bool narrow = range.min >= INT32_MIN && range.max <= INT32_MAX;
    return tg_do_splat(
        e->b, narrow ? tg_do_narrow_expr(e->b, a->spread) : tg_do_expr(e->b, a->spread), e->lanes);
}

static tg_instr *shuffled_mask(tg_writer *e, tg_instr *mask, const int *picks)
{
    if (mask->type.lanes == 1)
        return mask;
    return tg_do_shuffle(e->b, mask, tg_do_bits(e->b, mask->type, 0), picks, e->lanes);
}

static tg_instr *load_reversed(tg_writer *e, const access *a, tg_instr *mask)
{
    int picks[MAX_LANES];
    for (int lane = 0; lane < e->lanes; lane++)
        picks[lane] = e->lanes - 1 - lane;
    tg_instr *loaded = tg_do_load(e->b, (tg_value_type){a->dtype, e->lanes},
                                  address(e, a, 1 - e->lanes), shuffled_mask(e, mask, picks));
    return tg_do_shuffle(e->b, loaded, loaded, picks, e->lanes);
}

/* Whole vectors that span the wanted lanes, the last ending on the last of them. */
static tg_instr *load_spaced(tg_writer *e, const access *a, tg_instr *mask)
{
    int lanes = e->lanes, stride = (int)a->stride;
    tg_instr *merged = NULL;
    for (int part = 0; part < stride; part++) {
        int start = (int)tg_lesser((int64_t)part * lanes, (int64_t)(lanes - 1) * (stride - 1));
        int wanted[MAX_LANES], picks[MAX_LANES];
        for (int i = 0; i < lanes; i++) {
            int position = i * stride - start;
            wanted[i] = (start + i) % stride ? lanes : (start + i) / stride;
            picks[i] = position < 0 || position >= lanes ? i : lanes + position;
        }
        tg_instr *loaded = tg_do_load(e->b, (tg_value_type){a->dtype, lanes}, address(e, a, start),
                                      shuffled_mask(e, mask, wanted));
        merged = tg_do_shuffle(e->b, merged ? merged : loaded, loaded, picks, lanes);
    }
    return merged;
}

/* Lanes past the end of a loop may load anything, as long as it is there to be loaded. */
static tg_instr *dead_lanes_mask(tg_writer *e, const access *a, tg_dim offset)
{
    tg_dim last = tg_expr_sub(e->ir, tg_expr_product(e->ir, &a->place->shape), 1);
    if (e->live != e->lanes && tg_expr_at_most(e->ir, 0, offset) &&
        tg_expr_at_most(e->ir, offset, last))
        return tg_emit_holds(e, 0);
    return tg_live_mask(e);
}

static tg_instr *load_at(tg_writer *e, const tg_term *load, const tg_ints *index, tg_instr *mask)
{
    const tg_storage *place = tg_map_get(e->places, load->source);
    tg_dim offset = tg_offset_here(e, place, index);
    access a = access_at(e, place, load->dtype, offset);
    if (tg_loads_groups(e->formula, load)) {
        bool is_short = tg_dtype_size(load->dtype) * (size_t)e->formula->group == sizeof(uint16_t);
        a = access_at(e, place, is_short ? TG_U16 : TG_U32,
                      tg_expr_div(e->ir, offset, e->formula->group));
    }
    if (a.spread == 0 && mask->type.lanes == 1)
        return tg_do_load(e->b, TG_SCALAR_OF(a.dtype), address(e, &a, 0), mask);

    tg_instr *live = dead_lanes_mask(e, &a, offset);
    if (!tg_instr_is_int(live, 1))
        mask = tg_do_binary(e->b, TG_OP_AND, mask, live);
    if (a.stride == 1)
        return tg_do_load(e->b, (tg_value_type){a.dtype, e->lanes}, address(e, &a, 0), mask);
    if (a.stride == -1)
        return load_reversed(e, &a, mask);
    if (a.stride > 1 && a.stride <= tg_lesser(TG_SHUFFLED_STRIDE, e->lanes))
        return load_spaced(e, &a, mask);
    return tg_do_gather(e->b, a.dtype, address(e, &a, 0), lane_offsets(e, &a), mask);
}

/* Moves `index` into the source along the axes on which all lanes move alike, and gives whether it
 * is then sure to be inside. A box needs no such care, since its memory includes what overhangs. */
static bool move_inside(tg_writer *e, const tg_node *source, tg_ints *index)
{
    tg_ir *ir = e->ir;
    const tg_storage *place = tg_map_get(e->places, source);
    bool is_inside = true;
    for (int axis = 0; axis < index->count; axis++) {
        tg_dim last = tg_expr_sub(ir, tg_node_length(source, axis), 1), *at = &index->at[axis];
        if (place->origin.at[axis] != 0 || place->shape.at[axis] != tg_node_length(source, axis) ||
            (tg_expr_at_most(ir, 0, *at) && tg_expr_at_most(ir, *at, last)))
            continue;
        tg_dim here = tg_expr_here(e, *at);
        bool is_uniform = tg_uniform_part(e, here) == here;
        if (is_uniform)
            *at = tg_expr_max(ir, tg_expr_min(ir, *at, last), 0);
        is_inside &= is_uniform && tg_expr_at_most(ir, 0, last);
    }
    return is_inside;
}

static tg_instr *guarded_load(tg_writer *e, const tg_term *load)
{
    tg_instr *always = tg_emit_holds(e, 0), *zero = tg_do_bits(e->b, TG_SCALAR_OF(load->dtype), 0);
    tg_instr *mask = load->in_count ? tg_emit_term(e, load->in[0]) : always;
    if (tg_instr_is_int(mask, 0))
        return zero;
    tg_ints index = *load->index;
    /* Lanes that are masked off take hundreds of cycles on a page that is not in memory. */
    if (mask->type.lanes > 1) {
        move_inside(e, load->source, &index);
        return load_at(e, load, &index, mask);
    }
    /* A window's taps share their row, and clearing a vector is cheaper than diverting its load. */
    if (mask != always && load->axes >> e->formula->rank && move_inside(e, load->source, &index))
        return tg_do_select(e->b, mask, load_at(e, load, &index, always), zero);
    return load_at(e, load, load->index, mask);
}

/* An index such as i / 2 may not change over a short loop. Its element need not exist unless that
 * loop runs, so the load stays inside. If i has vanished altogether, any empty axis may be its. */
static int least_depth(const tg_writer *e, const tg_term *load)
{
    int64_t depth = e->b->load_depth;
    for (int i = 0; i < e->nest.count; i++) {
        const tg_loop *loop = &e->nest.at[i];
        if (e->trips[i].depth > depth &&
            (load->axes & tg_loop_axes(loop) ||
             (!tg_expr_at_most(e->ir, 1, tg_loop_extent(e->ir, e->formula, loop)) &&
              !tg_is_inside(e->ir, load->source, load->index))))
            depth = e->trips[i].depth;
    }
    return (int)depth;
}

tg_instr *tg_emit_load(tg_writer *e, const tg_term *load)
{
    int outer_depth = e->b->load_depth;
    e->b->load_depth = least_depth(e, load);
    tg_instr *loaded = guarded_load(e, load);
    e->b->load_depth = outer_depth;
    return loaded;
}

typedef struct {
    access to;
    tg_instr *value;
    int live;
} pending_store;

typedef TG_VEC(pending_store) pending_stores;

/* Within each four lanes, takes `run` lanes of x, then of y, and so on, from lane `from`. */
static tg_instr *zip(tg_writer *e, tg_instr *x, tg_instr *y, int run, int from)
{
    int picks[MAX_LANES];
    for (int lane = 0; lane < e->lanes; lane++) {
        int i = lane % QUAD;
        picks[lane] = lane - i + from + (i / run % 2) * e->lanes + (run == 1 ? i / 2 : i % 2);
    }
    return tg_do_shuffle(e->b, x, y, picks, e->lanes);
}

/* Takes every other block of `run` lanes from x and from y in turn, starting with block `from`. */
static tg_instr *zip_blocks(tg_writer *e, tg_instr *x, tg_instr *y, int run, int from)
{
    int picks[MAX_LANES];
    for (int lane = 0; lane < e->lanes; lane++)
        picks[lane] = lane + (from - lane / run % 2) * run + lane / run % 2 * e->lanes;
    return tg_do_shuffle(e->b, x, y, picks, e->lanes);
}

/* A vector whose block of `run` lanes around `lane` holds that lane of each of `count` values. */
static tg_instr *transposed(tg_writer *e, tg_instr *const *values, int count, int run, int lane)
{
    int half = run / 2;
    if (run == 1)
        return values[0];
    tg_instr *front = transposed(e, values, (int)tg_lesser(count, half), half, lane);
    tg_instr *back = count > half ? transposed(e, values + half, count - half, half, lane) : front;
    if (run > QUAD)
        return zip_blocks(e, front, back, half, lane / half % 2);
    return zip(e, front, back, half, run == QUAD ? lane % 2 * 2 : lane % QUAD / 2 * 2);
}

/* Vectors whose lanes are neighbours of each other in memory are transposed. */
static void store_by_lanes(tg_writer *e, const pending_store *first, tg_instr *const *values,
                           int count)
{
    int run = count == 1 ? 1 : QUAD;
    while (run < count)
        run *= 2;
    for (int lane = 0; lane < first->live; lane++) {
        tg_instr *all = transposed(e, values, count, run, lane);
        tg_dim beyond = tg_expr_substitute(e->ir, first->to.spread, e->lane, lane);
        tg_do_store(e->b, address(e, &first->to, beyond),
                    tg_take_lanes(e, all, lane - lane % run, count), NULL);
    }
}

static void store_scattered(tg_writer *e, pending_stores stores)
{
    TG_EACH (first, stores) {
        tg_instr *values[TG_MAX_COPIES] = {first->value};
        int count = 1;
        if (!first->value)
            continue;
        for (pending_store *next = first + 1; next < stores.at + stores.count; next++)
            if (count < tg_lesser(e->lanes, TG_MAX_COPIES) && e->lanes >= QUAD && next->value &&
                next->live == first->live && next->to.spread == first->to.spread &&
                next->to.first == tg_expr_add(e->ir, first->to.first, count)) {
                values[count++] = next->value;
                next->value = NULL;
            }
        store_by_lanes(e, first, values, count);
    }
}

/* Stores at the current element, or adds to `scattered`, whose stores may then be combined. */
static void store_here(tg_writer *e, tg_instr *value, pending_stores *scattered)
{
    const tg_formula *formula = e->formula;
    const tg_storage *place = tg_map_get(e->places, formula->buffer);
    tg_ints index = {.count = formula->rank};
    for (int axis = 0; axis < formula->rank; axis++)
        index.at[axis] = formula->axes.at[axis].variable;
    access to = access_at(e, place, value->type.dtype, tg_offset_here(e, place, &index));
    if (e->nest.vector < 0 || e->nest.vector >= e->nest.outer_count) {
        tg_do_store(e->b, address(e, &to, 0), value, NULL);
        return;
    }
    value = tg_do_splat(e->b, value, e->lanes);
    if (!tg_is_number(e->live) && to.stride == 1)
        tg_do_store(e->b, address(e, &to, 0), value, tg_live_mask(e));
    else if (!tg_is_number(e->live))
        tg_do_scatter(e->b, address(e, &to, 0), lane_offsets(e, &to), value, tg_live_mask(e));
    else if (to.stride == 1)
        tg_do_store(e->b, address(e, &to, 0), tg_take_lanes(e, value, 0, (int)e->live), NULL);
    else
        TG_PUSH(&e->ir->arena, *scattered, (pending_store){to, value, (int)e->live});
}

void tg_emit_stores(tg_writer *e, tg_instr *const *values)
{
    pending_stores scattered = {};
    for (int element = 0; element < tg_tile_elements(e); element++) {
        tg_select_element(e, element);
        store_here(e, values[element], &scattered);
    }
    store_scattered(e, scattered);
}
