/* Copies the update in runs that are contiguous in the result as well. */
#include "passes/schedule/opaque/generator.h"

#include "passes/schedule/formula.h"
#include "passes/schedule/indices.h"

enum { FIRST_OFFSET = 2, MOST_INLINE_BYTES = 512 };

/* The start with the offsets added. Leaves the routine if one is out of range. */
static tg_ints checked_start(tg_generator *g)
{
    const tg_node *node = g->node;
    const tg_update_slice_attrs *slice = &node->attrs->update_slice;
    tg_ints start = slice->start;
    for (int i = 0; i < slice->moved.count; i++) {
        int64_t axis = slice->moved.at[i];
        tg_dim end = tg_expr_add(g->ir, start.at[axis], tg_node_length(node->in[1], axis));
        tg_dim room = tg_expr_sub(g->ir, tg_node_length(node, axis), end);
        tg_instr *offset =
            tg_do_load(g->b, TG_SCALAR_OF(TG_I64), g->operands[FIRST_OFFSET + i], NULL);
        tg_instr *is_outside = less(g->b, tg_do_cast(g->b, tg_do_expr(g->b, room), TG_U64),
                                    tg_do_cast(g->b, offset, TG_U64));
        tg_fault_if(g, is_outside);

        tg_dim moved = tg_expr_index(g->ir, tg_expr_add(g->ir, room, 1));
        tg_bind(g->b, moved, offset);
        start.at[axis] = tg_expr_add(g->ir, start.at[axis], moved);
    }
    return start;
}

static void copy_run(tg_generator *g, tg_instr *to, tg_instr *from, tg_dim bytes)
{
    tg_builder *b = g->b;
    if (!tg_is_number(bytes) || bytes > MOST_INLINE_BYTES) {
        tg_do_copy(b, to, from, tg_do_expr(b, bytes));
        return;
    }
    for (tg_sweep s = {b, tg_do_int(b, bytes), tg_native_lanes(g, TG_U8)}; tg_sweep_next(&s);)
        store_at(b, to, s.at, load_at(b, TG_U8, s.lanes, from, s.at));
}

void tg_generate_update_slice(tg_generator *g)
{
    tg_ir *ir = g->ir;
    const tg_shape *whole = &g->node->type->shape, *part = &g->node->in[1]->type->shape;
    tg_ints start = checked_start(g);
    if (tg_ints_find(part, 0) >= 0 || g->role == TG_CHECK_ONLY) {
        g->schedule.task_count = g->node->in_count > FIRST_OFFSET;
        return;
    }
    int outer_count = part->count ? part->count - 1 : 0;
    while (outer_count && part->at[outer_count] == whole->at[outer_count])
        outer_count--;
    tg_axes inner = tg_ints_span(outer_count, part->count);
    tg_shape run = tg_ints_pick(part, &inner), space = *part;
    space.count = outer_count;
    tg_ints_push(&space, tg_expr_product(ir, &run));

    int64_t size = (int64_t)tg_dtype_size(g->node->type->dtype);
    tg_share share = tg_share_out(g, space, 1, TG_ALIGNMENT);
    /* An empty update still has its offsets checked. */
    g->schedule.task_count =
        tg_expr_max(ir, g->schedule.task_count, g->node->in_count > FIRST_OFFSET);
    tg_begin_if(g->b, tg_do_cast(g->b, tg_do_expr(g->b, tg_expr_product(ir, part)), TG_BOOL));
    tg_ints position = share.start;
    for (int axis = 0; axis < outer_count; axis++) {
        position.at[axis] = tg_begin_share(g, &share, axis);
        start.at[axis] = tg_expr_add(ir, start.at[axis], position.at[axis]);
    }
    tg_dim target = tg_expr_add(ir, tg_flat_index(ir, whole, &start), position.at[outer_count]);
    tg_instr *in_result = tg_do_offset_by_expr(g->b, g->result, target, size);
    tg_instr *in_update =
        tg_do_offset_by_expr(g->b, g->operands[1], tg_flat_index(ir, &space, &position), size);
    bool saves = g->role == TG_SAVE;
    copy_run(g, saves ? in_update : in_result, saves ? in_result : in_update,
             tg_expr_mul(ir, share.length.at[outer_count], size));
    for (int loop = 0; loop <= outer_count; loop++)
        tg_end(g->b);
}
