#include "passes/schedule/blocking.h"

#include "passes/estimate.h"
#include "passes/schedule/task_cost.h"
#include "support/numbers.h"

#include <math.h>

/* Starting a kernel, and again sharing it out. */
static const double KERNEL_CYCLES = 1000;

/* What one core writes and another reads moves twice: to the reader, and back for the next run. */
static const double EXCHANGE_RATE = 6;

/* A result of symbolic size is taken to have at least FEW_ELEMENTS. */
static const double FEW_ELEMENTS = 1 << 15, LARGE_ITEM = 1 << 11;

static const tg_loop *loop_over(const tg_nest *nest, int axis)
{
    const tg_loop *loop = nest->at;
    while (tg_ints_find(&loop->axes, axis) < 0)
        loop++;
    return loop;
}

/* A short last block costs only its tiles, unless some stage is the same for all blocks. */
static double filled_blocks(const tg_planner *p, const tg_ints *blocks, int axis)
{
    for (int i = 1; i < p->stages.count; i++) {
        bool moves = false;
        for (int own = 0; own < p->stages.at[i]->formula.rank; own++)
            moves |= p->boxes[i].at[own].slopes[axis] != 0;
        if (!moves)
            return tg_block_count(p, blocks, axis);
    }
    const tg_loop *loop = loop_over(&p->stages.at[0]->nest, axis);
    int64_t width = blocks->at[axis], rest = p->lengths.at[axis] % width;
    int64_t covered = p->lengths.at[axis] - rest;
    if (loop->axes.at[loop->axes.count - 1] == axis)
        rest = tg_lesser(width, tg_round_up(rest, tg_loop_step(loop)));
    return (double)(covered + rest) / (double)width;
}

static tg_blocking estimate(const tg_planner *p, tg_ints blocks)
{
    tg_infer_boxes(p->stages, &blocks, p->boxes);
    double task = tg_task_cycles(p, &blocks), tasks = 1, filled = 1;
    for (int axis = 0; axis < blocks.count; axis++)
        if (blocks.at[axis]) {
            tasks *= tg_block_count(p, &blocks, axis);
            filled *= filled_blocks(p, &blocks, axis);
        }
    /* Sharing out work is not free, and the cores wait about half a task for the last one. At
     * lengths other than the likely ones, the tasks are uneven too. */
    const tg_type *result = p->stages.at[0]->formula.buffer->type;
    double waiting = tg_is_number(tg_type_bytes(p->ir, result)) ? task / 2 : task;
    double shared =
        tasks > 1 ? filled * task / fmin(tasks, p->target->cores) + waiting + KERNEL_CYCLES : task;
    return (tg_blocking){blocks, shared + KERNEL_CYCLES, task};
}

static int64_t least_multiple(int64_t a, int64_t b)
{
    return a / tg_gcd(a, b) * b;
}

/* Tries to halve the outermost axis of `loop` that is still wide, in whole tiles of this stage
 * and, if there are others, in multiples that are likely to suit their tiles too. */
static void try_halving(const tg_planner *p, const tg_ints *blocks, const tg_loop *loop,
                        tg_blocking *best)
{
    int first = 0;
    while (first < loop->axes.count - 1 && blocks->at[loop->axes.at[first]] == 1)
        first++;
    int axis = (int)loop->axes.at[first];
    int64_t width = blocks->at[axis] ? blocks->at[axis] : p->lengths.at[axis], inside = 1;
    for (int i = first + 1; i < loop->axes.count; i++)
        inside *= tg_greater(p->stages.at[0]->formula.axes.at[loop->axes.at[i]].extent, 1);

    int64_t granule = tg_loop_step(loop) / tg_gcd(tg_loop_step(loop), inside);
    int64_t granules[] = {granule, least_multiple(granule, 4), least_multiple(granule, 6), 1};
    bool may_split_tiles = first < loop->axes.count - 1 && width <= granule;
    for (int i = 0; i < TG_COUNT_OF(granules); i++) {
        if (i == 3 ? !may_split_tiles : i > 0 && (p->stages.count == 1 || granules[i] == granule))
            continue;
        tg_ints halved = *blocks;
        halved.at[axis] = tg_round_up(tg_ceil_div(width, 2), granules[i]);
        if (halved.at[axis] >= width)
            continue;
        tg_blocking tried = estimate(p, halved);
        if (tried.time < best->time)
            *best = tried;
    }
}

/* Symbolic axes start out cut into blocks, so that larger inputs give more tasks. A batch of
 * large items goes one by one. The next axis is cut, and after it only the axis of the lanes. */
static tg_ints coarsest_blocks(tg_planner *p)
{
    const tg_nest *nest = &p->stages.at[0]->nest;
    const tg_shape *shape = &p->stages.at[0]->formula.buffer->type->shape;
    tg_ints blocks = tg_ints_filled(shape->count, 0);
    double elements = tg_likely_elements(p->ir, shape);
    bool is_cut = false;
    p->lengths = *shape;
    for (int axis = 0; axis < shape->count; axis++) {
        if (tg_is_number(shape->at[axis]))
            continue;
        double length = tg_likely_length(p->ir, shape->at[axis]);
        const tg_loop *loop = loop_over(nest, axis);
        if (tg_is_batch_size(p->ir, shape->at[axis]) && elements / length >= LARGE_ITEM) {
            blocks.at[axis] = p->lengths.at[axis] = 1;
            continue;
        }
        if (!is_cut && elements < FEW_ELEMENTS)
            length = fmin(length * FEW_ELEMENTS / elements,
                          (double)tg_expr_range(p->ir, shape->at[axis]).max);
        p->lengths.at[axis] = (int64_t)fmax(length, 1);
        if (!is_cut || (loop->lanes > 1 && loop->axes.at[0] == axis))
            blocks.at[axis] = tg_round_up(p->lengths.at[axis], tg_loop_step(loop));
        is_cut = true;
    }
    return blocks;
}

int tg_axis_shared_out(tg_stages stages, const tg_ints *blocks, const tg_node *tensor)
{
    int outermost = 0;
    while (outermost < blocks->count && !blocks->at[outermost])
        outermost++;
    if (outermost == blocks->count)
        return TG_ONE_CORE;
    if (tensor == stages.at[0]->formula.buffer)
        return outermost;

    tg_box boxes[TG_MAX_STAGES], touched;
    tg_infer_boxes(stages, blocks, boxes);
    for (int i = 0; i < stages.count; i++)
        TG_EACH (read, stages.at[i]->reads) {
            if (read->load->source != tensor || tg_is_rare(stages.at[i], read))
                continue;
            tg_box_of_read(stages.at[i], &boxes[i], read, &touched);
            for (int axis = 0; axis < tg_node_rank(tensor); axis++)
                if (touched.at[axis].slopes[outermost])
                    return axis;
        }
    return TG_ALL_CORES;
}

double tg_exchange_time(const tg_ir *ir, const tg_target *target, const tg_node *tensor)
{
    return tg_likely_elements(ir, &tensor->type->shape) *
           (double)tg_dtype_size(tensor->type->dtype) / EXCHANGE_RATE / target->cores;
}

/* The time for the likely result rather than the one that was planned for, so that kernels compare.
 * It is at least that of the part that one task gets. */
static double likely_time(const tg_planner *p, const tg_blocking *plan)
{
    const tg_shape *shape = &p->stages.at[0]->formula.buffer->type->shape;
    double all = plan->time - KERNEL_CYCLES, task = plan->task_cycles;
    for (int axis = 0; axis < shape->count; axis++) {
        tg_dim length = shape->at[axis];
        if (tg_is_number(length))
            continue;
        double likely = tg_is_batch_size(p->ir, length) ? 1 : tg_likely_length(p->ir, length);
        all *= likely / (double)p->lengths.at[axis];
        task *= fmin(1, likely / (double)tg_greater(plan->blocks.at[axis], 1));
    }
    return KERNEL_CYCLES + fmax(all, task);
}

/* A short rest would fetch all of a contraction's weights again for its few rows. It can join the
 * block before if that needs no scratch, and other axes give the cores their tasks. */
static tg_ints slack_of(const tg_planner *p, const tg_ints *blocks)
{
    const tg_shape *shape = &p->stages.at[0]->formula.buffer->type->shape;
    tg_ints slack = tg_ints_filled(shape->count, 0);
    double sure_tasks = 1;
    for (int axis = 0; axis < shape->count; axis++)
        sure_tasks *= tg_is_number(shape->at[axis]) ? tg_block_count(p, blocks, axis) : 1;
    for (int axis = 0; axis < shape->count; axis++)
        if (p->stages.count == 1 && sure_tasks >= p->target->cores &&
            !tg_is_number(shape->at[axis]))
            slack.at[axis] = blocks->at[axis] / 2;
    return slack;
}

tg_blocking tg_choose_blocking(tg_ir *ir, const tg_target *target, tg_stages stages)
{
    tg_box boxes[TG_MAX_STAGES];
    tg_planner p = {ir, target, stages, .boxes = boxes};
    const tg_nest *nest = &stages.at[0]->nest;
    tg_blocking current = estimate(&p, coarsest_blocks(&p)), best = current;
    while (current.time < 2 * best.time) {
        tg_blocking next = {.time = INFINITY};
        for (int i = 0; i < nest->outer_count; i++)
            try_halving(&p, &current.blocks, &nest->at[i], &next);
        current = next;
        if (current.time < best.time)
            best = current;
    }
    best.time = likely_time(&p, &best);
    best.slack = slack_of(&p, &best.blocks);
    return best;
}
