#include "passes/schedule/writer.h"

#include "passes/schedule/indices.h"
#include "support/numbers.h"

void tg_select_copy(tg_writer *e, int loop, int copy)
{
    const tg_loop *selected = &e->nest.at[loop];
    tg_trip *trip = &e->trips[loop];
    tg_dim position = trip->positions[copy];
    trip->current = copy;
    if (loop == e->nest.vector) {
        position = tg_expr_add(e->ir, position, e->lane);
        e->live = trip->live[copy];
    }
    tg_shape shape = tg_loop_shape(e->formula, selected);
    tg_ints index = tg_unflatten_index(e->ir, &shape, position);
    for (int i = 0; i < index.count; i++)
        e->axis_values[selected->axes.at[i]] = index.at[i];
}

static int select_digit(tg_writer *e, int loop, int number)
{
    const tg_trip *trip = &e->trips[loop];
    if (trip->current != number % trip->count)
        tg_select_copy(e, loop, number % trip->count);
    return number / trip->count;
}

/* The vector loop turns fastest, so that a row's broadcast is needed only briefly. */
void tg_select_element(tg_writer *e, int element)
{
    int vector = e->nest.vector;
    if (vector >= 0 && vector < e->nest.outer_count)
        element = select_digit(e, vector, element);
    for (int loop = e->nest.outer_count - 1; loop >= 0; loop--)
        if (loop != vector)
            element = select_digit(e, loop, element);
}

int tg_tile_elements(const tg_writer *e)
{
    int elements = 1;
    for (int loop = 0; loop < e->nest.outer_count; loop++)
        elements *= e->trips[loop].count;
    return elements;
}

static int depth_of_trip(const tg_writer *e, tg_dim first)
{
    return tg_expr_uses(e->ir, first, e->newest_index) ? e->b->block->depth : 0;
}

void tg_set_trip(tg_writer *e, int loop, tg_dim first, int64_t length)
{
    int64_t lanes = e->nest.at[loop].lanes;
    tg_trip *trip = &e->trips[loop];
    trip->count = (int)tg_ceil_div(length, lanes);
    trip->current = -1;
    trip->depth = depth_of_trip(e, first);
    for (int copy = 0; copy < trip->count; copy++) {
        trip->positions[copy] = tg_expr_add(e->ir, first, copy * lanes);
        trip->live[copy] = tg_lesser(lanes, length - copy * lanes);
    }
}

void tg_set_partial_trip(tg_writer *e, int loop, tg_dim first, tg_dim end)
{
    e->trips[loop] =
        (tg_trip){1, -1, {first}, {tg_expr_sub(e->ir, end, first)}, depth_of_trip(e, first)};
}

tg_dim tg_open_loop(tg_writer *e, tg_dim limit, tg_dim from, tg_dim to)
{
    /* An `if`, because loads that do not use the index would be lifted out of a loop. */
    if (limit == 1) {
        tg_instr *runs = tg_do_binary(e->b, TG_OP_LT, tg_do_expr(e->b, from), tg_do_expr(e->b, to));
        tg_begin_if(e->b, runs);
        return 0;
    }
    tg_instr *loop = tg_begin_loop(e->b, tg_do_expr(e->b, from), tg_do_expr(e->b, to), 1);
    e->newest_index = tg_expr_index(e->ir, limit);
    tg_bind(e->b, e->newest_index, loop);
    return e->newest_index;
}
