#include "passes/schedule/schedule.h"

#include "ir/walk.h"
#include "passes/schedule/blocking.h"
#include "passes/schedule/diagonal.h"
#include "passes/schedule/indices.h"
#include "passes/schedule/writer.h"

#include <math.h>

typedef struct {
    tg_ir *ir;
    const tg_target *target;
    tg_builder b;
    tg_instr *tensors, *symbols, *fault, *scratch, *task;
    tg_map places;
    tg_ints block_numbers, overruns; /* of this task, by axis of the result */
    tg_dim scratch_bytes;
    tg_faults *faults;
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

static tg_storage *add_place(scheduler *s, const tg_node *node, tg_instr *base)
{
    tg_storage *place = TG_NEW(&s->ir->arena, tg_storage, 1);
    *place = (tg_storage){base, node->type->shape, tg_ints_filled(tg_node_rank(node), 0)};
    tg_map_put(&s->ir->arena, &s->places, node, place);
    return place;
}

static void place_tensor(scheduler *s, const tg_node *node, int index)
{
    tg_instr *slot = tg_do_offset(&s->b, s->tensors, tg_do_int(&s->b, index), sizeof(void *));
    add_place(s, node, tg_do_load(&s->b, TG_SCALAR_OF(TG_POINTER), slot, NULL));
}

static tg_shape shape_of_box(const tg_node *buffer, const tg_box *box)
{
    tg_shape shape = buffer->type->shape;
    for (int axis = 0; axis < shape.count; axis++)
        if (box->at[axis].width)
            shape.at[axis] = box->at[axis].width;
    return shape;
}

/* Each stage takes the first slot of scratch that nothing still needs. Gives their offsets. */
static const tg_dim *lay_out_scratch(scheduler *s, tg_stages stages, const tg_box *boxes)
{
    tg_ir *ir = s->ir;
    tg_dim lines[TG_MAX_STAGES] = {}, *offsets = TG_NEW(&ir->arena, tg_dim, stages.count);
    int slots[TG_MAX_STAGES] = {}, needed_until[TG_MAX_STAGES], slot_count = 0;
    for (int i = stages.count - 1; i > 0; i--) {
        while (slots[i] < slot_count && needed_until[slots[i]] <= i)
            slots[i]++;
        slot_count += slots[i] == slot_count;
        needed_until[slots[i]] = tg_last_reader(stages, i);
        const tg_node *buffer = stages.at[i]->formula.buffer;
        tg_shape shape = shape_of_box(buffer, &boxes[i]);
        tg_dim bytes = tg_type_bytes(ir, tg_ir_type(ir, buffer->type->dtype, &shape));
        lines[slots[i]] =
            tg_expr_max(ir, lines[slots[i]], tg_expr_ceil_div(ir, bytes, TG_ALIGNMENT));
    }
    for (int slot = 0; slot < slot_count; slot++) {
        for (int i = 1; i < stages.count; i++)
            offsets[i] = slots[i] == slot ? s->scratch_bytes : offsets[i];
        s->scratch_bytes = tg_expr_mul_add(ir, lines[slot], TG_ALIGNMENT, s->scratch_bytes);
    }
    return offsets;
}

static tg_dim count_blocks(tg_ir *ir, tg_dim length, int64_t block, int64_t slack)
{
    if (slack)
        length = tg_expr_max(ir, tg_expr_sub(ir, length, slack), tg_expr_min(ir, length, 1));
    return block ? tg_expr_ceil_div(ir, length, block) : 1;
}

static tg_dim bound_index(scheduler *s, tg_dim limit, tg_instr *value)
{
    tg_dim index = tg_expr_index(s->ir, limit);
    tg_bind(&s->b, index, value);
    return index;
}

/* Tasks count through the blocks in the order of memory. Gives their number. */
static tg_dim number_blocks(scheduler *s, const tg_shape *shape, const tg_blocking *blocking)
{
    tg_builder *b = &s->b;
    tg_shape counts = *shape;
    for (int axis = 0; axis < shape->count; axis++)
        counts.at[axis] = count_blocks(s->ir, shape->at[axis], blocking->blocks.at[axis],
                                       blocking->slack.at[axis]);
    tg_dim task_count = tg_expr_product(s->ir, &counts);
    tg_ints numbers = tg_unflatten_index(s->ir, &counts, bound_index(s, task_count, s->task));

    s->block_numbers = s->overruns = tg_ints_filled(shape->count, 0);
    for (int axis = 0; axis < shape->count; axis++) {
        tg_instr *number = tg_do_expr(b, numbers.at[axis]);
        s->block_numbers.at[axis] = bound_index(s, counts.at[axis], number);
        int64_t slack = blocking->slack.at[axis];
        if (!slack)
            continue;
        tg_instr *last = tg_do_expr(b, tg_expr_sub(s->ir, counts.at[axis], 1));
        s->overruns.at[axis] = bound_index(s, slack + 1,
                                           tg_do_select(b, tg_do_binary(b, TG_OP_EQ, number, last),
                                                        tg_do_int(b, slack), tg_do_int(b, 0)));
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
    const tg_dim *offsets = lay_out_scratch(s, stages, boxes);
    tg_ints origins[TG_MAX_STAGES];
    for (int i = 0; i < stages.count; i++)
        origins[i] = origin_of(s, &boxes[i], stages.at[i]->formula.rank);
    tg_dim limits[TG_MAX_STAGES];
    tg_find_column_limits(s->ir, stages, boxes, origins, limits);
    for (int i = stages.count - 1; i >= 0; i--) {
        const tg_formula *formula = &stages.at[i]->formula;
        tg_storage *place = NULL;
        if (i > 0) {
            place = add_place(s, formula->buffer,
                              tg_do_offset_by_expr(&s->b, s->scratch, offsets[i], 1));
            place->shape = shape_of_box(formula->buffer, &boxes[i]);
            place->origin = origins[i];
        }

        tg_writer *e = TG_NEW(&s->ir->arena, tg_writer, 1);
        e->ir = s->ir;
        e->b = &s->b;
        e->target = s->target;
        e->places = &s->places;
        e->fault = s->fault;
        e->faults = s->faults;
        e->column_limit = limits[i];
        e->overruns = s->overruns;
        tg_emit_stage(e, stages.at[i], &boxes[i], &origins[i]);
        if (place)
            place->base = tg_do_pin(&s->b, place->base);
    }
}

/* A compact stage has too little work to hide its loads behind. So it runs as late as it can, when
 * other stages have brought its operands into the cache. */
static void add_earlier_stage(tg_ir *ir, tg_stages *stages, const tg_stage *stage)
{
    TG_PUSH(&ir->arena, *stages, stage);
    for (int i = stages->count - 1;
         i > 1 && tg_is_compact(&stage->formula) && !tg_stage_reads(stages->at[i - 1], stage);
         i--) {
        stages->at[i] = stages->at[i - 1];
        stages->at[i - 1] = stage;
    }
}

static tg_stages stages_of(tg_ir *ir, const tg_target *target, const tg_region *kernel)
{
    tg_order order = tg_order_of(ir, kernel->results);
    tg_stages stages = {};
    TG_PUSH(&ir->arena, stages, tg_last_stage_of(ir, target, kernel->results.at[0]));
    for (int i = order.count - 2; i >= 0; i--)
        if (order.at[i]->op == TG_OP_BUFFER)
            add_earlier_stage(ir, &stages, tg_stage_of(ir, target, order.at[i]));
    return stages;
}

tg_schedule tg_schedule_kernel(tg_ir *ir, const tg_target *target, const tg_module *module,
                               tg_faults *faults, const tg_region *kernel, const char *name)
{
    scheduler s = {ir, target, tg_begin_routine(ir, name, TG_NO_VALUE), .faults = faults};
    declare_arguments(&s, module);
    const tg_node *result = kernel->results.at[0];
    if (tg_type_bytes(ir, result->type) == 0)
        return (tg_schedule){s.b.routine};

    for (int i = 0; i < kernel->params.count; i++)
        place_tensor(&s, kernel->params.at[i], i);
    tg_stages stages = stages_of(ir, target, kernel);
    result = stages.at[0]->formula.buffer;
    place_tensor(&s, result, kernel->params.count);
    tg_blocking blocking = tg_choose_blocking(ir, target, stages);
    tg_dim task_count = number_blocks(&s, &result->type->shape, &blocking);
    emit_stages(&s, stages, &blocking.blocks);
    tg_dim work = tg_expr_mul(ir, task_count, (int64_t)fmin(blocking.task_cycles, INT32_MAX));
    return (tg_schedule){s.b.routine, task_count, s.scratch_bytes, work};
}
