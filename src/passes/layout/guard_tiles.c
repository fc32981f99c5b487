/* The image is cut into cells so small that every window holds a whole one, and a tile is
 * uneven if one of its cells has a small part of their energy. With 3 taps and a padding of 1:
 *
 *     pixels   -1  0  1  2  3  4  5  6  7  8  9
 *     cells       [ a ] [ b ] [ c ] [ d ] [ e ]
 *     tile 0   [---------------]                  its windows hold a, a, b and b; it meets a to c
 *     tile 1               [---------------]      its windows hold c, c, d and d; it meets b to e
 */
#include "passes/layout/guard_formulas.h"

#include "passes/estimate.h"
#include "passes/schedule/formula.h"
#include "support/numbers.h"

#include <math.h>

/* A cell may have this part of its tile's mean energy, which is 1/16 of the amplitude. */
static const double FAINTEST = 0x1p-8;

/* An element x of a channel whose weights have the norm n has the size |x| * (n * GAIN + FLOOR),
 * and its square as energy. Rounding errors add up as squares do, so one large element counts for
 * more than many small ones. The FLOOR puts any element that could overflow a transform above
 * HUGE_ENERGY. Below TINY_ENERGY, squares may have underflowed. */
static const double GAIN = 0x1p12, FLOOR = 0x1p-30, HUGE_ENERGY = 0x1p104, TINY_ENERGY = 0x1p-100;

/* Where fewer elements than this carry a cell, as in one-hot data, all the weights that meet them
 * may be small by chance. The square of the total size over the energy counts them: it is 2 for the
 * sizes 1, 1 and 0.0001. */
static const double FEWEST_TERMS = 3;

typedef struct {
    int64_t size;  /* in pixels */
    int64_t shift; /* the pixels of padding in the first */
} cell_axis;

/* Whether each window holds all that one cell has of the image, also where padding cuts it short.
 */
static bool fits_in_windows(const tg_convolution *c, int i, cell_axis cell)
{
    tg_ir *ir = c->ir;
    int64_t taps = c->taps.at[i];
    tg_dim last_size = tg_expr_add(
        ir,
        tg_expr_mod(ir, tg_expr_add(ir, tg_node_length(c->x, 1 + i), cell.shift - 1), cell.size),
        1);
    return 2 * cell.size - 1 <= taps &&
           tg_expr_at_most(ir, c->attrs->before.at[i], taps - cell.size + cell.shift) &&
           tg_expr_at_most(ir, tg_expr_add(ir, c->attrs->after.at[i], last_size), taps);
}

/* Larger cells are cheaper, and less often faint by chance. Those without padding are cheapest. */
static cell_axis cells_along(const tg_convolution *c, int i, int64_t tile_step)
{
    bool has_choice = tg_is_number(c->attrs->before.at[i]) && c->attrs->dilation.at[i] == 1;
    for (cell_axis cell = {tile_step}; cell.size > 1 && has_choice; cell.size--)
        for (cell.shift = 0; cell.shift < cell.size && tile_step % cell.size == 0; cell.shift++)
            if (fits_in_windows(c, i, cell))
                return cell;
    return (cell_axis){1, 0};
}

/* `count` windows along each spatial axis, the first from position `start` on. */
typedef struct {
    tg_window_attrs window;
    tg_ints start;
    tg_shape count;
} sliding;

static void add_axis(sliding *s, tg_dim start, tg_dim count, int64_t size, int64_t stride,
                     int64_t dilation)
{
    tg_ints_push(&s->window.axes, 1 + s->count.count);
    tg_ints_push(&s->window.size, size);
    tg_ints_push(&s->window.stride, stride);
    tg_ints_push(&s->window.dilation, dilation);
    tg_ints_push(&s->start, start);
    tg_ints_push(&s->count, count);
}

static const tg_node *padded_for(tg_ir *ir, const sliding *s, const tg_node *x, double padding)
{
    tg_ints before = tg_ints_filled(tg_node_rank(x), 0), after = before;
    for (int i = 0; i < s->count.count; i++) {
        tg_dim last = tg_expr_mul_add(ir, tg_expr_sub(ir, s->count.at[i], 1),
                                      s->window.stride.at[i], s->start.at[i]);
        tg_dim end =
            tg_expr_add(ir, last, (s->window.size.at[i] - 1) * s->window.dilation.at[i] + 1);
        before.at[1 + i] = tg_expr_sub(ir, 0, s->start.at[i]);
        after.at[1 + i] = tg_expr_max(ir, tg_expr_sub(ir, end, tg_node_length(x, 1 + i)), 0);
    }
    return tg_ir_pad(ir, x, tg_ir_scalar(ir, TG_F32, padding), before, after);
}

static const tg_node *windows_of(tg_ir *ir, const sliding *s, const tg_node *padded)
{
    const tg_node *x = tg_ir_window(ir, padded, s->window);
    for (int i = 0; i < s->count.count; i++)
        x = tg_ir_narrow(ir, x, 1 + i, 0, s->count.at[i]);
    return x;
}

/* [N, cells..., pixels of a cell..., C] */
static const tg_node *in_cells(const tg_convolution *c, const cell_axis *cells)
{
    tg_ir *ir = c->ir;
    int n = c->spatial;
    sliding s = {};
    for (int i = 0; i < n; i++) {
        tg_dim pixels =
            tg_expr_max(ir, tg_expr_add(ir, tg_node_length(c->x, 1 + i), cells[i].shift), 1);
        add_axis(&s, -cells[i].shift, tg_expr_ceil_div(ir, pixels, cells[i].size), cells[i].size,
                 cells[i].size, 1);
    }
    const tg_node *x = windows_of(ir, &s, padded_for(ir, &s, c->x, 0));
    tg_axes order = tg_axes_other(&TG_AXES(n + 1), 2 * n + 2);
    tg_ints_push(&order, n + 1);
    return tg_ir_transpose(ir, x, order);
}

/* [C] */
static const tg_node *gains_of(const tg_convolution *c)
{
    tg_ir *ir = c->ir;
    const tg_node *norms = tg_channel_norms(c);
    const tg_node *gains = shifted(ir, scaled(ir, norms, GAIN), FLOOR);
    if (!c->weights_are_known)
        gains = tg_ir_select(ir, along(ir, tg_has_irregular_filter(c), gains, TG_NO_INTS),
                             number(ir, gains, NAN), gains);
    return unfused(ir, gains);
}

/* [N, cells...]. It is NaN for a cell that is not empty, yet too sparse or too faint to judge. */
static const tg_node *energies_of(const tg_convolution *c, const cell_axis *cells)
{
    tg_ir *ir = c->ir;
    const tg_node *x = in_cells(c, cells);
    int outer = c->spatial + 1, rank = tg_node_rank(x);
    const tg_node *gains = along(ir, gains_of(c), x, TG_AXES(rank - 1));
    const tg_node *size = times(ir, size_of(ir, x), gains);
    const tg_node *terms[] = {times(ir, size, size), size};

    /* One reduction gives both sums, so that x is read once. */
    tg_shape stacked = tg_ints_join(&TG_SHAPE(1), &x->type->shape);
    for (int i = 0; i < 2; i++)
        terms[i] = tg_ir_reshape(ir, terms[i], stacked);
    const tg_node *sums = compact(ir, tg_ir_reduce(ir, TG_OP_ADD, tg_ir_concat(ir, terms, 2, 0),
                                                   tg_ints_span(outer + 1, rank + 1)));
    tg_axes cell_axes = tg_ints_span(0, outer);
    tg_shape shape = tg_ints_pick(&x->type->shape, &cell_axes);
    const tg_node *energy = tg_ir_reshape(ir, tg_ir_narrow(ir, sums, 0, 0, 1), shape);
    const tg_node *total = tg_ir_reshape(ir, tg_ir_narrow(ir, sums, 0, 1, 1), shape);

    double fewest = fmin(FEWEST_TERMS, (double)c->inputs / 2);
    const tg_node *is_unsure =
        either(ir, less(ir, times(ir, total, total), scaled(ir, energy, fewest)),
               less(ir, energy, number(ir, energy, TINY_ENERGY)));
    is_unsure = both(ir, is_unsure, less(ir, number(ir, total, 0), total));
    return tg_ir_select(ir, is_unsure, number(ir, energy, NAN), energy);
}

/* Reduces the axes from `first` on. Two short ones go apart, so that they need no loop, and so no
 * stage of their own. */
static const tg_node *over_cells(tg_ir *ir, tg_op combine, const tg_node *x, int first)
{
    int last = tg_node_rank(x) - 1;
    if (last > first + 1 ||
        tg_greater(tg_node_length(x, first), tg_node_length(x, last)) > TG_SHORT_REDUCTION)
        return compact(ir, tg_ir_reduce(ir, combine, x, tg_ints_span(first, last + 1)));
    for (int axis = last; axis >= first; axis--)
        x = tg_ir_reduce(ir, combine, x, TG_AXES(axis));
    return x;
}

static const tg_node *with_bits_as(tg_ir *ir, const tg_node *x, tg_dtype dtype)
{
    return tg_ir_node(ir, TG_OP_BITCAST, &(tg_cast_attrs){dtype}, &x, 1);
}

const tg_node *tg_uneven_tiles(const tg_convolution *c, const tg_winograd_tiles *tiles)
{
    tg_ir *ir = c->ir;
    int n = c->spatial;
    cell_axis cells[TG_MAX_RANK];
    sliding s = {};
    for (int i = 0; i < n; i++) {
        int64_t step = tiles->results.at[i] * c->attrs->stride.at[i],
                dilation = c->attrs->dilation.at[i];
        cells[i] = cells_along(c, i, step);
        int64_t size = cells[i].size;
        tg_dim first_pixel = tg_expr_sub(ir, cells[i].shift, c->attrs->before.at[i]);
        int64_t offset = tg_expr_mod(ir, first_pixel, size);
        /* The last tile may meet one cell, in which a lone pixel would pass, unless it looks back.
         */
        int64_t back = i == n - 1 && !offset && dilation == 1;
        add_axis(&s, tg_expr_sub(ir, tg_expr_div(ir, first_pixel, size), back),
                 tg_expr_ceil_div(ir, c->lengths.at[i], tiles->results.at[i]),
                 tg_ceil_div(offset + tiles->reach.at[i], size) + back, step / size, dilation);
    }
    /* Cells outside the image hold -0. It adds nothing, and as an unsigned integer it is greater
     * than any energy. */
    const tg_node *energies = padded_for(ir, &s, energies_of(c, cells), -0.0);
    energies = windows_of(ir, &s, compact(ir, energies));
    const tg_node *total = over_cells(ir, TG_OP_ADD, energies, n + 1);
    const tg_node *least = over_cells(ir, TG_OP_MINIMUM, with_bits_as(ir, energies, TG_U32), n + 1);
    const tg_node *allowed = scaled(ir, with_bits_as(ir, least, TG_F32),
                                    tg_likely_elements(ir, &s.window.size) / FAINTEST);
    return compact(ir,
                   not_at_most(ir, total, minimum(ir, allowed, number(ir, total, HUGE_ENERGY))));
}
