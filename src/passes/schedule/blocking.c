#include "passes/schedule/blocking.h"

#include "passes/estimate.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <math.h>

/* Claiming a task is an atomic step, which waits for all the stores of the one before. */
static const double TASK_CYCLES = 400, KERNEL_CYCLES = 1000;

/* Bytes a cycle for one core. Tensors above SHARED_CACHE_BYTES come from memory. */
static const double L2_RATE = 48, SHARED_CACHE_RATE = 14, MEMORY_RATE = 6;
static const double SHARED_CACHE_BYTES = 8 << 20;

/* What one core writes and another reads moves twice: to the reader, and back for the next run. */
static const double EXCHANGE_RATE = 6;

/* Each run of neighbouring bytes costs this many more, until the prefetcher has found it. */
static const double RUN_BYTES = 160;

/* A tile is this much slower where it starts out of step. */
static const double OUT_OF_STEP = 3, UNFOLDED_BORDERS = 1.5;

/* Each row that a tile lacks still costs this part of one. */
static const double MISSING_ROW = 0.3;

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

/* A tile that the box cuts short counts in full, unless the tiles are evened out. */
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
    double tiles = run / tg_loop_step(loop), whole = ceil(tiles);
    if (!box->at[loop->axes.at[start]].width)
        return runs * tiles;
    if (!tg_evens_rows(&stage->nest, &stage->formula, loop))
        return runs * whole;
    tiles = fmax(tiles, whole * TG_LOWEST_TILE / loop->copies);
    return runs * (tiles + MISSING_ROW * (whole - tiles));
}

/* A number that divides the first position of every run that a box has along a loop. */
static int64_t alignment(const tg_stage *stage, const tg_box *box, const tg_loop *loop)
{
    int64_t stride = 1, common = 0;
    for (int i = loop->axes.count - 1; i >= 0; i--) {
        const tg_interval *part = &box->at[loop->axes.at[i]];
        int64_t start = i < tg_run_start(loop, box) ? 1 : imaxabs(part->offset);
        for (int axis = 0; axis < TG_MAX_RANK; axis++)
            start = tg_gcd(start, imaxabs(part->slopes[axis]));
        common = tg_gcd(common, start * stride);
        stride *= tg_greater(stage->formula.axes.at[loop->axes.at[i]].extent, 1);
    }
    return common;
}

static bool reads_panels(const tg_stage *stage, const tg_loop *loop)
{
    TG_EACH (read, stage->reads) {
        const tg_term *load = read->load;
        bool is_inner = load->axes >> stage->formula.rank && load->axes & tg_loop_axes(loop);
        for (int axis = 0; is_inner && axis < load->index->count; axis++)
            if (read->index[axis].divisor > 1)
                return true;
    }
    return false;
}

static bool has_borders(const tg_stage *stage, const tg_loop *loop)
{
    TG_EACH (term, stage->formula.terms)
        if ((*term)->kind == TG_TERM_HOLDS && (*term)->axes >> stage->formula.rank &&
            (*term)->axes & tg_loop_axes(loop))
            return !stage->formula.shortcut.select;
    return false;
}

/* Tiles may start within the period of a loop that selects, whose copies then each compute all
 * parts; between the vectors of a packed operand, which then loads lane by lane; or anywhere in a
 * row of windows, each of which must then look for the border. */
static double slowdown(const tg_stage *stage, const tg_box *box, const tg_loop *loop)
{
    int64_t start = tg_loop_step(loop) > 1 ? alignment(stage, box, loop) : 0;
    if (loop->period ? start % loop->period : start % loop->lanes && reads_panels(stage, loop))
        return OUT_OF_STEP;
    return start % tg_loop_step(loop) && has_borders(stage, loop) ? UNFOLDED_BORDERS : 1;
}

static double compute_cycles(const planner *p, const tg_stage *stage, const tg_box *box)
{
    double cycles = stage->nest.cycles_per_element;
    for (int i = 0; i < stage->nest.outer_count; i++) {
        const tg_loop *loop = &stage->nest.at[i];
        cycles *= loop_tiles(p, stage, box, loop) * tg_loop_step(loop) * slowdown(stage, box, loop);
    }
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

static bool contracts(const tg_stage *stage)
{
    return stage->formula.reduction && stage->formula.reduction->in_count == 2;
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
            bool is_hidden = read->load->axes >> stage->formula.rank && contracts(stage);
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

static const tg_loop *loop_over(const tg_nest *nest, int axis)
{
    const tg_loop *loop = nest->at;
    while (tg_ints_find(&loop->axes, axis) < 0)
        loop++;
    return loop;
}

/* A short last block costs only its tiles, unless some stage is the same for all blocks. */
static double filled_blocks(const planner *p, const tg_ints *blocks, int axis)
{
    for (int i = 1; i < p->stages.count; i++) {
        bool moves = false;
        for (int own = 0; own < p->stages.at[i]->formula.rank; own++)
            moves |= p->boxes[i].at[own].slopes[axis] != 0;
        if (!moves)
            return block_count(p, blocks, axis);
    }
    const tg_loop *loop = loop_over(&p->stages.at[0]->nest, axis);
    int64_t width = blocks->at[axis], rest = p->lengths.at[axis] % width;
    int64_t covered = p->lengths.at[axis] - rest;
    if (loop->axes.at[loop->axes.count - 1] == axis)
        rest = tg_lesser(width, tg_round_up(rest, tg_loop_step(loop)));
    return (double)(covered + rest) / (double)width;
}

static tg_blocking estimate(const planner *p, tg_ints blocks)
{
    tg_infer_boxes(p->stages, &blocks, p->boxes);
    traffic memory = traffic_of(p, &blocks);
    double multiplying = 0, other = 0, tasks = 1, filled = 1;
    for (int i = 0; i < p->stages.count; i++)
        *(contracts(p->stages.at[i]) ? &multiplying : &other) +=
            compute_cycles(p, p->stages.at[i], &p->boxes[i]);
    double task = TASK_CYCLES + memory.exposed + other + hypot(multiplying, memory.hidden) +
                  0.2 * memory.hidden;
    for (int axis = 0; axis < blocks.count; axis++)
        if (blocks.at[axis]) {
            tasks *= block_count(p, &blocks, axis);
            filled *= filled_blocks(p, &blocks, axis);
        }
    /* Sharing out work is not free, and the cores wait about half a task for the last one. */
    double shared =
        tasks > 1 ? filled * task / fmin(tasks, p->target->cores) + task / 2 + KERNEL_CYCLES : task;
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
            if (read->load->source != tensor || is_rare(stages.at[i], read))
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
