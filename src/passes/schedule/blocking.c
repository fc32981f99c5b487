#include "passes/schedule/blocking.h"

#include "passes/estimate.h"
#include "support/numbers.h"

#include <math.h>

/* Code is made before the number of threads is known, so this plans for a few. */
static const double CORES = 4;

static const double TASK_CYCLES = 150, KERNEL_CYCLES = 1000;

/* Bytes a cycle for one core. Tensors above SHARED_CACHE_BYTES come from memory. */
static const double L2_RATE = 48, SHARED_CACHE_RATE = 14, MEMORY_RATE = 6;
static const double SHARED_CACHE_BYTES = 8 << 20;

/* Each run of neighbouring bytes costs this many more, until the prefetcher has found it. */
static const double RUN_BYTES = 160;

/* A contraction that loads its vectors lane by lane is this much slower. */
static const double GATHERING = 3;

/* A result of symbolic size is taken to have at least FEW_ELEMENTS. */
static const double FEW_ELEMENTS = 1 << 15, LARGE_ITEM = 1 << 11;

typedef struct {
    tg_ir *ir;
    const tg_target *target;
    tg_stages stages;
    tg_ints lengths; /* of the result, with a guess for each symbolic one */
    tg_box *boxes;
} planner;

static double width_of(const tg_ir *ir, const tg_interval *part, tg_dim length)
{
    return part->width ? (double)part->width : tg_likely_length(ir, length);
}

static double box_bytes(const tg_ir *ir, const tg_type *type, const tg_box *box, double per_run)
{
    double run = (double)tg_dtype_size(type->dtype), runs = 1;
    bool unbroken = true;
    for (int axis = type->shape.count - 1; axis >= 0; axis--) {
        *(unbroken ? &run : &runs) *= width_of(ir, &box->at[axis], type->shape.at[axis]);
        unbroken = unbroken && !box->at[axis].width;
    }
    return runs * run + (runs - 1) * per_run;
}

/* A read touches no more than its box, and no more than an element for each time it is made. */
static double read_bytes(const tg_ir *ir, const tg_stage *stage, const tg_box *box,
                         const tg_read *read, double per_run)
{
    const tg_formula *formula = &stage->formula;
    double accessed = (double)tg_dtype_size(read->load->dtype);
    for (int axis = 0; axis < formula->axes.count; axis++) {
        tg_dim extent = formula->axes.at[axis].extent;
        if (read->load->axes >> axis & 1)
            accessed *= axis < formula->rank ? width_of(ir, &box->at[axis], extent)
                                             : tg_likely_length(ir, extent);
    }
    tg_box touched;
    tg_box_of_read(stage, box, read, &touched);
    const tg_type *type = read->load->source->type;
    double dense = box_bytes(ir, type, &touched, 0);
    return fmin(1, accessed / fmax(dense, 1)) * box_bytes(ir, type, &touched, per_run);
}

double tg_bytes_of_read(const tg_ir *ir, const tg_stage *stage, const tg_box *box,
                        const tg_read *read)
{
    return read_bytes(ir, stage, box, read, 0);
}

/* A tile that the box cuts short counts in full. */
static double loop_tiles(const planner *p, const tg_stage *stage, const tg_box *box,
                         const tg_loop *loop)
{
    double runs = 1, run = 1;
    int start = tg_run_start(loop, box);
    for (int i = 0; i < loop->axes.count; i++) {
        int64_t axis = loop->axes.at[i];
        *(i < start ? &runs : &run) *=
            width_of(p->ir, &box->at[axis], stage->formula.axes.at[axis].extent);
    }
    run /= tg_loop_step(loop);
    return runs * (box->at[loop->axes.at[start]].width ? ceil(run) : run);
}

/* Whether the box starts a contraction's vectors between those of a packed operand. */
static bool straddles_panels(const tg_stage *stage, const tg_box *box)
{
    const tg_nest *nest = &stage->nest;
    if (nest->vector < 0 || nest->vector >= nest->outer_count)
        return false;
    const tg_loop *loop = &nest->at[nest->vector];
    int64_t stride = 1, starts = 0;
    for (int i = loop->axes.count - 1; i >= 0; i--) {
        const tg_interval *part = &box->at[loop->axes.at[i]];
        int64_t start = i < tg_run_start(loop, box) ? 1 : part->offset;
        for (int axis = 0; axis < TG_MAX_RANK; axis++)
            start |= part->slopes[axis];
        starts |= start * stride;
        stride *= tg_greater(stage->formula.axes.at[loop->axes.at[i]].extent, 1);
    }
    TG_EACH (read, stage->reads) {
        const tg_term *load = read->load;
        bool is_inner = load->axes >> stage->formula.rank && load->axes & tg_loop_axes(loop);
        for (int axis = 0; is_inner && axis < load->index->count; axis++)
            if (read->index[axis].divisor > 1 && starts % loop->lanes)
                return true;
    }
    return false;
}

static double compute_cycles(const planner *p, const tg_stage *stage, const tg_box *box)
{
    double cycles = stage->nest.cycles_per_element * (straddles_panels(stage, box) ? GATHERING : 1);
    for (int i = 0; i < stage->nest.outer_count; i++)
        cycles *= loop_tiles(p, stage, box, &stage->nest.at[i]) * tg_loop_step(&stage->nest.at[i]);
    return cycles;
}

static double block_count(const planner *p, const tg_ints *blocks, int axis)
{
    return blocks->at[axis] ? (double)tg_ceil_div(p->lengths.at[axis], blocks->at[axis]) : 1;
}

/* How many tasks in a row make this read at the same place. */
static double tasks_sharing(const planner *p, const tg_ints *blocks, const tg_box *box,
                            const tg_stage *stage, const tg_read *read)
{
    double tasks = 1;
    for (int outer = blocks->count - 1; outer >= 0; outer--) {
        for (int axis = 0; axis < stage->formula.rank; axis++)
            if (read->load->axes >> axis & 1 && box->at[axis].slopes[outer])
                return tasks;
        tasks *= block_count(p, blocks, outer);
    }
    return tasks;
}

/* How often a stage goes through what a read touches: once for each panel of a contraction. */
static double sweeps(const planner *p, const tg_stage *stage, const tg_box *box,
                     const tg_read *read)
{
    const tg_nest *nest = &stage->nest;
    if (nest->vector < 0 || nest->vector >= nest->outer_count ||
        read->load->axes & tg_loop_axes(&nest->at[nest->vector]))
        return 1;
    return ceil(loop_tiles(p, stage, box, &nest->at[nest->vector]));
}

static double rate_for(const planner *p, const tg_node *tensor)
{
    double bytes = tg_likely_elements(p->ir, &tensor->type->shape) *
                   (double)tg_dtype_size(tensor->type->dtype);
    return bytes > SHARED_CACHE_BYTES ? MEMORY_RATE : SHARED_CACHE_RATE;
}

static bool is_rare(const tg_stage *stage, const tg_read *read)
{
    return stage->formula.shortcut.is_repair && read->load->axes >> stage->formula.rank;
}

static bool is_first_read_of_source(tg_stages stages, const tg_read *read)
{
    TG_EACH (stage, stages)
        TG_EACH (other, (*stage)->reads)
            if (other->load->source == read->load->source && !is_rare(*stage, other))
                return other == read;
    return false;
}

/* The bytes that one sweep covers: those for a single position of the loops outside it. */
static double swept_bytes(const planner *p, const tg_stage *stage, const tg_box *box,
                          const tg_read *read, double bytes)
{
    const tg_nest *nest = &stage->nest;
    for (int i = 0; i < nest->vector && i < nest->rows; i++)
        if (read->load->axes & tg_loop_axes(&nest->at[i]))
            bytes /= loop_tiles(p, stage, box, &nest->at[i]);
    return bytes;
}

/* Scratch is written and read once, in whichever cache holds all that is alive at the time. */
static double scratch_cycles(const planner *p, double *peak)
{
    double bytes[TG_MAX_STAGES] = {0}, alive[TG_MAX_STAGES] = {0}, total = 0;
    for (int i = 1; i < p->stages.count; i++) {
        bytes[i] = box_bytes(p->ir, p->stages.at[i]->formula.buffer->type, &p->boxes[i], 0);
        total += bytes[i];
        for (int during = tg_last_reader(p->stages, i); during <= i; during++) {
            alive[during] += bytes[i];
            *peak = fmax(*peak, alive[during]);
        }
    }
    if (*peak <= (double)p->target->l1_bytes / 2)
        return 0;
    double spilled = fmin(1, fmax(0, 2 * *peak / (double)p->target->l2_bytes - 1));
    double rate = *peak > SHARED_CACHE_BYTES ? MEMORY_RATE : SHARED_CACHE_RATE;
    return 2 * total * ((1 - spilled) / L2_RATE + spilled / rate);
}

/* A contraction fetches its operands while it multiplies, so `hidden` cycles are not all lost. */
typedef struct {
    double exposed, hidden;
} traffic;

static traffic traffic_of(const planner *p, const tg_ints *blocks)
{
    double cached = (double)p->target->l2_bytes / 2, held = 0;
    traffic always = {scratch_cycles(p, &held)}, shared = {0}, unshared = {0};
    for (int i = 0; i < p->stages.count; i++) {
        const tg_stage *stage = p->stages.at[i];
        const tg_box *box = &p->boxes[i];
        TG_EACH (read, stage->reads) {
            if (!is_first_read_of_source(p->stages, read))
                continue;
            double bytes = read_bytes(p->ir, stage, box, read, RUN_BYTES);
            if (swept_bytes(p, stage, box, read, bytes) > cached)
                always.exposed += (sweeps(p, stage, box, read) - 1) * bytes / SHARED_CACHE_RATE;
            if (tg_find_stage(p->stages, read->load->source) >= 0)
                continue;
            double cycles = bytes / rate_for(p, read->load->source);
            double sharing = bytes > cached ? 1 : tasks_sharing(p, blocks, box, stage, read);
            bool is_hidden =
                read->load->axes >> stage->formula.rank && stage->formula.reduction->in_count == 2;
            held += bytes;
            *(is_hidden ? &shared.hidden : &shared.exposed) += cycles / sharing;
            *(is_hidden ? &unshared.hidden : &unshared.exposed) += cycles;
        }
    }
    const tg_node *result = p->stages.at[0]->formula.buffer;
    always.exposed += box_bytes(p->ir, result->type, p->boxes, RUN_BYTES) / rate_for(p, result);
    traffic loads = held <= 1.5 * cached ? shared : unshared;
    return (traffic){always.exposed + loads.exposed, loads.hidden};
}

/* A short last block costs less than the others, unless some stage is the same for all. */
static double filled_blocks(const planner *p, const tg_ints *blocks, int axis)
{
    for (int i = 1; i < p->stages.count; i++) {
        bool moves = false;
        for (int own = 0; own < p->stages.at[i]->formula.rank; own++)
            moves |= p->boxes[i].at[own].slopes[axis] != 0;
        if (!moves)
            return block_count(p, blocks, axis);
    }
    return (double)p->lengths.at[axis] / (double)blocks->at[axis];
}

static tg_blocking estimate(const planner *p, tg_ints blocks)
{
    tg_infer_boxes(p->stages, &blocks, p->boxes);
    traffic memory = traffic_of(p, &blocks);
    double compute = 0, tasks = 1, filled = 1;
    for (int i = 0; i < p->stages.count; i++)
        compute += compute_cycles(p, p->stages.at[i], &p->boxes[i]);
    double task =
        TASK_CYCLES + memory.exposed + hypot(compute, memory.hidden) + 0.2 * memory.hidden;
    for (int axis = 0; axis < blocks.count; axis++)
        if (blocks.at[axis]) {
            tasks *= block_count(p, &blocks, axis);
            filled *= filled_blocks(p, &blocks, axis);
        }
    /* Sharing out work is not free, and the cores wait about half a task for the last one. */
    double shared =
        tasks > 1 ? filled * task / fmin(tasks, CORES) + task / 2 + KERNEL_CYCLES : task;
    return (tg_blocking){blocks, shared + KERNEL_CYCLES, task};
}

static int64_t least_multiple(int64_t a, int64_t b)
{
    return a / tg_gcd(a, b) * b;
}

/* Tries to halve the outermost axis of `loop` that is still wide, in whole tiles of this stage
 * and, if there are others, in multiples that are likely to suit their tiles too. */
static void try_halving(const planner *p, const tg_ints *blocks, const tg_loop *loop,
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

static const tg_loop *loop_over(const tg_nest *nest, int axis)
{
    const tg_loop *loop = nest->at;
    while (tg_ints_find(&loop->axes, axis) < 0)
        loop++;
    return loop;
}

/* Symbolic axes start out cut into blocks, so that larger inputs give more tasks. A batch of
 * large items goes one by one. The next axis is cut, and after it only the axis of the lanes. */
static tg_ints coarsest_blocks(planner *p)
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

tg_blocking tg_choose_blocking(tg_ir *ir, const tg_target *target, tg_stages stages)
{
    tg_box boxes[TG_MAX_STAGES];
    planner p = {ir, target, stages, .boxes = boxes};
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
    return best;
}
