#include "passes/schedule/schedule.h"

#include "ir/walk.h"
#include "passes/schedule/blocking.h"
#include "passes/schedule/emitter.h"

#include <math.h>

typedef struct {
    tg_ir *ir;
    const tg_target *target;
    tg_builder b;
    tg_instr *tensors, *symbols, *fault, *scratch, *task;
    tg_map places;
    tg_ints block_numbers; /* of this task, by axis of the result */
    tg_dim scratch_bytes;
} scheduler;

static void declare_arguments(scheduler *s, const tg_module *module)
{
    s->tensors = tg_do_argument(&s->b, TG_POINTER);
    s->symbols = tg_do_argument(&s->b, TG_POINTER);
    s->fault = tg_do_argument(&s->b, TG_POINTER);
    s->scratch = tg_do_argument(&s->b, TG_POINTER);
    s->task = tg_do_argument(&s->b, TG_I64);
    for (int i = 0; i < module->symbols.count; i++) {
        tg_instr *slot = tg_do_offset(&s->b, s->symbols, tg_do_int(&s->b, i), sizeof(int64_t));
        tg_bind(&s->b, module->symbols.at[i], tg_do_load(&s->b, TG_SCALAR_OF(TG_I64), slot, NULL));
    }
}

static tg_place *add_place(scheduler *s, const tg_node *node, tg_instr *base)
{
    tg_place *place = TG_NEW(&s->ir->arena, tg_place, 1);
    *place = (tg_place){base, node->type->shape, tg_ints_filled(tg_node_rank(node), 0)};
    tg_map_put(&s->ir->arena, &s->places, node, place);
    return place;
}

static void place_tensor(scheduler *s, const tg_node *node, int index)
{
    tg_instr *slot = tg_do_offset(&s->b, s->tensors, tg_do_int(&s->b, index), sizeof(void *));
    add_place(s, node, tg_do_load(&s->b, TG_SCALAR_OF(TG_POINTER), slot, NULL));
}

static tg_place *place_in_scratch(scheduler *s, const tg_node *buffer, const tg_box *box,
                                  const tg_ints *origin)
{
    tg_place *place =
        add_place(s, buffer, tg_do_offset_by_expr(&s->b, s->scratch, s->scratch_bytes, 1));
    place->origin = *origin;
    for (int axis = 0; axis < origin->count; axis++)
        if (box->at[axis].width)
            place->shape.at[axis] = box->at[axis].width;
    tg_dim bytes = tg_type_bytes(s->ir, tg_ir_type(s->ir, buffer->type->dtype, &place->shape));
    s->scratch_bytes = tg_expr_mul_add(s->ir, tg_expr_ceil_div(s->ir, bytes, TG_ALIGNMENT),
                                       TG_ALIGNMENT, s->scratch_bytes);
    return place;
}

/* Tasks count through the blocks in the order of memory. Gives their number. */
static tg_dim number_blocks(scheduler *s, const tg_shape *shape, const tg_ints *blocks)
{
    tg_shape counts = *shape;
    for (int axis = 0; axis < shape->count; axis++)
        counts.at[axis] =
            blocks->at[axis] ? tg_expr_ceil_div(s->ir, shape->at[axis], blocks->at[axis]) : 1;
    tg_dim task_count = tg_expr_product(s->ir, &counts), task = tg_expr_index(s->ir, task_count);
    tg_bind(&s->b, task, s->task);

    tg_ints numbers = tg_unflatten_index(s->ir, &counts, task);
    s->block_numbers = counts;
    for (int axis = 0; axis < shape->count; axis++) {
        s->block_numbers.at[axis] = tg_expr_index(s->ir, counts.at[axis]);
        tg_bind(&s->b, s->block_numbers.at[axis], tg_do_expr(&s->b, numbers.at[axis]));
    }
    return task_count;
}

static tg_ints origin_of(const scheduler *s, const tg_box *box, int rank)
{
    tg_ints origin = {.count = rank};
    for (int axis = 0; axis < rank; axis++) {
        origin.at[axis] = box->at[axis].offset;
        for (int i = 0; i < s->block_numbers.count; i++)
            origin.at[axis] = tg_expr_mul_add(s->ir, s->block_numbers.at[i],
                                              box->at[axis].slopes[i], origin.at[axis]);
    }
    return origin;
}

static void emit_stages(scheduler *s, tg_stages stages, const tg_ints *blocks)
{
    tg_box *boxes = TG_NEW(&s->ir->arena, tg_box, stages.count);
    tg_infer_boxes(stages, blocks, boxes);
    for (int i = stages.count - 1; i >= 0; i--) {
        const tg_formula *formula = &stages.at[i]->formula;
        tg_ints origin = origin_of(s, &boxes[i], formula->rank);
        tg_place *place = i ? place_in_scratch(s, formula->buffer, &boxes[i], &origin) : NULL;

        tg_emitter *e = TG_NEW(&s->ir->arena, tg_emitter, 1);
        e->ir = s->ir;
        e->b = &s->b;
        e->target = s->target;
        e->places = &s->places;
        e->fault = s->fault;
        tg_emit_stage(e, stages.at[i], &boxes[i], &origin);
        if (place)
            place->base = tg_do_pin(&s->b, place->base);
    }
}

static tg_stages stages_of(tg_ir *ir, const tg_target *target, const tg_region *kernel)
{
    tg_order order = tg_order_of(ir, kernel->results);
    tg_stages stages = {0};
    for (int i = order.count - 1; i >= 0; i--)
        if (order.at[i]->op == TG_OP_BUFFER)
            TG_PUSH(&ir->arena, stages, tg_stage_of(ir, target, order.at[i]));
    return stages;
}

tg_schedule tg_schedule_kernel(tg_ir *ir, const tg_target *target, const tg_module *module,
                               const tg_region *kernel, const char *name)
{
    scheduler s = {ir, target, tg_begin_routine(ir, name, TG_NO_VALUE)};
    declare_arguments(&s, module);
    const tg_node *result = kernel->results.at[0];
    if (tg_type_bytes(ir, result->type) == 0)
        return (tg_schedule){s.b.routine};

    for (int i = 0; i < kernel->params.count; i++)
        place_tensor(&s, kernel->params.at[i], i);
    place_tensor(&s, result, kernel->params.count);

    tg_stages stages = stages_of(ir, target, kernel);
    tg_blocking blocking = tg_choose_blocking(ir, target, stages);
    tg_dim task_count = number_blocks(&s, &result->type->shape, &blocking.blocks);
    emit_stages(&s, stages, &blocking.blocks);
    tg_dim work = tg_expr_mul(ir, task_count, (int64_t)fmin(blocking.task_cycles, INT32_MAX));
    return (tg_schedule){s.b.routine, task_count, s.scratch_bytes, work};
}
