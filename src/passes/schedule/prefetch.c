/* The tiles that read one panel of a streamed operand each ask for their share of the next, so that
 * memory is kept evenly busy. */
#include "passes/schedule/writer.h"

#include "support/numbers.h"

enum { LINE_BYTES = 64, LEAD_BYTES = 2048 };

/* A core reads memory half again as fast along this many streams as along one. Asking for each
 * slows the products, so there are fewer with more than FEW_ROWS. */
enum { STREAMS = 4, FEW_ROWS = 4, LEAST_STREAM_STEP = 16 };

/* In elements, of which a step reads a panel's `width`. */
typedef struct {
    tg_dim start, depth, step;
    int64_t width;
} panel;

/* Two as a rule, three in a lone panel, or one in an object whose weights are packed for a narrower
 * CPU. */
static int64_t vectors_in_panel(const tg_writer *e)
{
    const tg_node *packed = e->streamed->source;
    int columns = tg_node_rank(packed) - 1 - (e->formula->group > 1);
    tg_dim width = columns >= 0 ? tg_node_length(packed, columns) : 0;
    return width == e->lanes ? 1 : width == 3L * e->lanes ? 3 : 2;
}

static int64_t panel_width(const tg_writer *e)
{
    return vectors_in_panel(e) * e->lanes * e->formula->group;
}

/* The panel that `offset` lies in. False if the operand is not packed. */
static bool find_panel(tg_writer *e, const tg_storage *place, tg_dim offset, panel *found)
{
    tg_ir *ir = e->ir;
    tg_ints index = *e->streamed->index;
    tg_dim depth = 1;
    for (int axis = e->formula->rank; axis < e->formula->axes.count; axis++) {
        depth = tg_expr_mul(ir, depth, e->formula->axes.at[axis].extent);
        TG_EACH (position, index)
            *position = tg_expr_substitute(ir, *position, e->formula->axes.at[axis].variable, 0);
    }
    depth = tg_expr_div(ir, depth, e->formula->group);
    int64_t width = panel_width(e);
    tg_dim start = tg_uniform_part(e, tg_offset_here(e, place, &index));
    tg_dim within = tg_expr_sub(ir, offset, start);
    *found = (panel){start, depth, tg_expr_div(ir, within, width), width};
    return tg_expr_mod(ir, within, width) == 0 &&
           tg_expr_at_most(ir, within, tg_expr_mul(ir, depth, width));
}

static int64_t panels_in_tile(const tg_writer *e)
{
    return tg_ceil_div(e->nest.at[e->nest.vector].copies, vectors_in_panel(e));
}

/* Where the number of rows is not known, a low tile is likely to have all of them. */
static int64_t streams_in_panel(const tg_writer *e)
{
    int64_t rows = e->nest.rows < 0 ? 1 : e->trips[e->nest.rows].count;
    if (tg_is_number(e->row_tiles) && e->row_tiles > 1)
        rows = e->row_tiles * e->nest.at[e->nest.rows].copies;
    int64_t streams = rows <= FEW_ROWS                                      ? STREAMS
                      : rows <= 2L * FEW_ROWS && tg_is_number(e->row_tiles) ? STREAMS / 2
                                                                            : 1;
    int64_t step_bytes = panel_width(e) * (int64_t)tg_dtype_size(e->streamed->dtype);
    return tg_greater(1, tg_lesser(streams / panels_in_tile(e), step_bytes / LEAST_STREAM_STEP));
}

static void ask_for_next_panel(tg_writer *e, const tg_storage *place, const panel *current)
{
    tg_ir *ir = e->ir;
    int64_t size = (int64_t)tg_dtype_size(e->streamed->dtype), streams = streams_in_panel(e);
    tg_dim steps = current->step;
    if (e->row_tiles != 1) {
        tg_dim row = tg_expr_sub(ir, e->trips[e->nest.rows].positions[0], e->first_row);
        tg_dim tile = tg_expr_div(ir, row, e->nest.at[e->nest.rows].copies);
        steps = tg_expr_mul_add(ir, tile, current->depth, steps);
    }
    tg_dim next =
        tg_expr_mul_add(ir, current->depth, panels_in_tile(e) * current->width, current->start);
    int64_t stream_step = current->width * size / streams;
    tg_dim first = tg_expr_mul_add(ir, steps, tg_expr_ceil_div(ir, stream_step, e->row_tiles),
                                   tg_expr_mul(ir, next, size));
    for (int stream = 0; stream < streams; stream++) {
        tg_dim target = tg_expr_mul_add(ir, current->depth, stream * stream_step, first);
        tg_do_prefetch(e->b, tg_do_offset_by_expr(e->b, place->base, target, 1));
    }
}

void tg_emit_prefetches(tg_writer *e)
{
    const tg_storage *place = tg_map_get(e->places, e->streamed->source);
    int64_t size = (int64_t)tg_dtype_size(e->streamed->dtype);
    /* One tile with streams enough of its own just reads ahead in them. */
    bool looks_to_next = e->row_tiles != 1 || streams_in_panel(e) > 1;
    int64_t step = looks_to_next ? vectors_in_panel(e)
                                 : tg_ceil_div(LINE_BYTES, size * e->lanes * e->formula->group);
    for (int64_t copy = 0; copy < e->trips[e->nest.vector].count; copy += step) {
        tg_select_element(e, (int)copy);
        tg_dim offset = tg_uniform_part(e, tg_offset_here(e, place, e->streamed->index));
        panel current;
        if (looks_to_next && find_panel(e, place, offset, &current)) {
            ask_for_next_panel(e, place, &current);
            continue;
        }
        tg_dim ahead = tg_expr_mul_add(e->ir, offset, size, LEAD_BYTES);
        tg_do_prefetch(e->b, tg_do_offset_by_expr(e->b, place->base, ahead, 1));
    }
}
