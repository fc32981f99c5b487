/* Updates that differ along an axis which the target follows cannot collide, so tasks divide those
 * axes alone. Each walks the others in order, and the result does not depend on the threads. */
#include "passes/schedule/opaque/generator.h"

#include "passes/schedule/formula.h"
#include "passes/schedule/indices.h"

enum {
    FIRST_INDEX = 2, /* among the operands */
    ELEMENT_CYCLES = 3,
    ROW_TASKS = 8,
    LEAST_ROW_BYTES = 256, /* of a task: narrower strips waste what the prefetcher brings */
    WIDE_ROW_BYTES = 2048, /* the same, where a row still gives two tasks */
};

static const tg_shape *shape_of(const tg_generator *g, int operand)
{
    return &g->node->in[operand]->type->shape;
}

/* Where an operand holds its element for the update at `position`. */
static tg_instr *address_in(tg_generator *g, int operand, tg_ints position)
{
    const tg_type *type = g->node->in[operand]->type;
    for (int axis = 0; axis < position.count; axis++)
        if (type->shape.at[axis] == 1)
            position.at[axis] = 0;
    return tg_do_offset_by_expr(g->b, g->operands[operand],
                                tg_flat_index(g->ir, &type->shape, &position),
                                (int64_t)tg_dtype_size(type->dtype));
}

/* Ends the task if the index is outside [0, length). */
static tg_dim checked_index(tg_generator *g, int operand, const tg_ints *position, tg_dim length)
{
    tg_builder *b = g->b;
    tg_dtype dtype = g->node->in[operand]->type->dtype;
    tg_instr *given = tg_do_load(b, TG_SCALAR_OF(dtype), address_in(g, operand, *position), NULL);
    tg_instr *index = tg_do_cast(b, given, TG_I64), *end = tg_do_expr(b, length);
    if (g->node->attrs->scatter.from_end && tg_dtype_is(dtype, TG_SIGNED))
        index = tg_do_select(b, less(b, index, tg_do_int(b, 0)), plus(b, index, end), index);

    tg_fault_if(g, at_most(b, tg_do_cast(b, end, TG_U64), tg_do_cast(b, index, TG_U64)));

    tg_dim variable = tg_expr_index(g->ir, tg_expr_max(g->ir, length, 1));
    tg_bind(b, variable, index);
    return variable;
}

static tg_instr *target_of(tg_generator *g, const tg_ints *position)
{
    const tg_shape *shape = shape_of(g, 0);
    tg_ints index = g->node->attrs->scatter.follows;
    int operand = FIRST_INDEX;
    for (int axis = 0; axis < index.count; axis++)
        index.at[axis] = index.at[axis] < 0 ? checked_index(g, operand++, position, shape->at[axis])
                                            : position->at[index.at[axis]];
    return tg_do_offset_by_expr(g->b, g->result, tg_flat_index(g->ir, shape, &index),
                                (int64_t)tg_dtype_size(g->node->type->dtype));
}

static void apply(tg_generator *g, tg_instr *target, tg_instr *updates, tg_instr *at, int count)
{
    tg_builder *b = g->b;
    tg_dtype dtype = g->node->type->dtype;
    tg_scatter_mode mode = g->node->attrs->scatter.mode;
    if (g->role == TG_SAVE) {
        tg_do_store(b, element_at(b, dtype, updates, at), load_at(b, dtype, count, target, at),
                    NULL);
        return;
    }
    tg_instr *value = load_at(b, dtype, count, updates, at);
    if (mode != TG_SCATTER_REPLACE && g->role != TG_RESTORE)
        value = tg_combine(b, tg_scatter_combiner(mode), dtype,
                           load_at(b, dtype, count, tg_do_pin(b, target), at), value);
    tg_do_store(b, element_at(b, dtype, target, at), value, NULL);
}

/* Both apply `count` updates from `position` along the last axis. */
static void apply_row(tg_generator *g, const tg_ints *position, tg_dim count)
{
    tg_instr *updates = address_in(g, 1, *position), *target = target_of(g, position);
    int lanes = 2 * tg_native_lanes(g, g->node->type->dtype);
    for (tg_sweep s = {g->b, tg_do_expr(g->b, count), lanes}; tg_sweep_next(&s);)
        apply(g, target, updates, s.at, s.lanes);
}

static void apply_singly(tg_generator *g, tg_ints position, tg_dim count)
{
    tg_dim *last = &position.at[position.count - 1], first = *last;
    for (tg_sweep s = {g->b, tg_do_expr(g->b, count), TG_BATCH}; tg_sweep_next(&s);) {
        tg_dim step = tg_expr_index(g->ir, count);
        tg_bind(g->b, step, s.at);
        tg_instr *targets[TG_BATCH], *updates[TG_BATCH];
        for (int i = 0; i < s.lanes; i++) {
            *last = tg_expr_add(g->ir, first, tg_expr_add(g->ir, step, i));
            targets[i] = target_of(g, &position);
            updates[i] = address_in(g, 1, position);
        }
        for (int i = 0; i < s.lanes; i++)
            apply(g, targets[i], updates[i], tg_do_int(g->b, 0), 1);
    }
}

/* Whether the last axis of the updates runs along the last axis of the target, and nowhere else. */
static bool has_whole_rows(const tg_generator *g)
{
    const tg_axes *follows = &g->node->attrs->scatter.follows;
    int last = shape_of(g, 1)->count - 1;
    if (last < 0 || tg_ints_find(follows, last) != follows->count - 1)
        return false;
    for (int i = FIRST_INDEX; i < g->node->in_count; i++)
        if (shape_of(g, i)->at[last] != 1)
            return false;
    return true;
}

static tg_share share_updates(tg_generator *g)
{
    tg_ir *ir = g->ir;
    const tg_shape *shape = shape_of(g, 1);
    const tg_axes *follows = &g->node->attrs->scatter.follows;
    tg_axes colliding = tg_axes_other(follows, shape->count);
    tg_shape space = *shape, repeats = tg_ints_pick(shape, &colliding);
    TG_EACH (axis, colliding)
        space.at[*axis] = tg_expr_min(ir, shape->at[*axis], 1);

    bool shares_rows = tg_ints_find(follows, shape->count - 1) >= 0 && shape->count;
    int64_t size = (int64_t)tg_dtype_size(g->node->type->dtype);
    bool is_wide = shares_rows &&
                   tg_expr_at_most(ir, 3L * WIDE_ROW_BYTES / 2 / size, shape->at[shape->count - 1]);
    int64_t granule = (is_wide ? WIDE_ROW_BYTES : LEAST_ROW_BYTES) / size;
    tg_dim cycles =
        tg_expr_mul(ir, tg_expr_product(ir, &repeats), has_whole_rows(g) ? 1 : ELEMENT_CYCLES);
    tg_share share = tg_share_out(g, space, cycles, shares_rows ? granule : 1);
    TG_EACH (axis, colliding) {
        share.start.at[*axis] = 0;
        share.length.at[*axis] = shape->at[*axis];
    }
    return share;
}

/* Long rows of a matrix are better divided by where they go, so that no two cores write parts of
 * one row. Each task then reads all the indices, so there are only a few. */
static bool scatters_long_rows(const tg_generator *g)
{
    const tg_type *type = g->node->type;
    return type->shape.count == 2 && g->node->attrs->scatter.follows.at[0] < 0 &&
           has_whole_rows(g) && type->shape.at[0] >= ROW_TASKS &&
           type->shape.at[1] >= WIDE_ROW_BYTES / (int64_t)tg_dtype_size(type->dtype);
}

static void scatter_by_destination(tg_generator *g)
{
    tg_ir *ir = g->ir;
    tg_dim rows = g->node->type->shape.at[0];
    tg_dim cycles = tg_expr_ceil_div(ir, tg_expr_product(ir, shape_of(g, 1)), rows);
    tg_share mine = tg_share_out(g, TG_SHAPE(rows), cycles, tg_expr_ceil_div(ir, rows, ROW_TASKS));
    tg_share all = {tg_ints_filled(shape_of(g, 1)->count, 0), *shape_of(g, 1)};
    tg_ints position = all.start;
    int last = position.count - 1;
    for (int axis = 0; axis < last; axis++)
        position.at[axis] = tg_begin_share(g, &all, axis);

    tg_dim row = tg_expr_sub(ir, checked_index(g, FIRST_INDEX, &position, rows), mine.start.at[0]);
    tg_begin_if(g->b, less(g->b, tg_do_cast(g->b, tg_do_expr(g->b, row), TG_U64),
                           tg_do_cast(g->b, tg_do_expr(g->b, mine.length.at[0]), TG_U64)));
    apply_row(g, &position, all.length.at[last]);
    for (int block = 0; block <= last; block++)
        tg_end(g->b);
}

/* Visits each index once, not for each update that it is stretched over. */
static void check_indices(tg_generator *g)
{
    const tg_axes *follows = &g->node->attrs->scatter.follows;
    g->schedule.task_count = 1;
    for (int axis = 0, operand = FIRST_INDEX; axis < follows->count; axis++) {
        if (follows->at[axis] >= 0)
            continue;
        tg_share all = {tg_ints_filled(shape_of(g, 1)->count, 0), *shape_of(g, operand)};
        tg_ints position = all.start;
        for (int i = 0; i < position.count; i++) {
            all.length.at[i] = tg_expr_min(g->ir, all.length.at[i], shape_of(g, 1)->at[i]);
            position.at[i] = tg_begin_share(g, &all, i);
        }
        checked_index(g, operand++, &position, shape_of(g, 0)->at[axis]);
        for (int i = 0; i < position.count; i++)
            tg_end(g->b);
    }
}

/* The result starts as the first operand, whose memory it has taken over. */
void tg_generate_scatter(tg_generator *g)
{
    if (g->role == TG_CHECK_ONLY) {
        check_indices(g);
        return;
    }
    if (scatters_long_rows(g)) {
        scatter_by_destination(g);
        return;
    }
    tg_share share = share_updates(g);
    tg_ints position = share.start;
    int last = position.count - 1;
    for (int axis = 0; axis < last; axis++)
        position.at[axis] = tg_begin_share(g, &share, axis);
    if (last < 0)
        apply_row(g, &position, 1);
    else if (has_whole_rows(g))
        apply_row(g, &position, share.length.at[last]);
    else
        apply_singly(g, position, share.length.at[last]);
    for (int axis = 0; axis < last; axis++)
        tg_end(g->b);
}
