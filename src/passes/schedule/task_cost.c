#include "passes/schedule/task_cost.h"

#include "passes/estimate.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <math.h>

/* Claiming a task is an atomic step, which waits for all the stores of the one before. */
static const double TASK_CYCLES = 400;

/* Bytes a cycle for one core. Tensors above SHARED_CACHE_BYTES come from memory. */
static const double L2_RATE = 48, SHARED_CACHE_RATE = 14, MEMORY_RATE = 6;
static const double SHARED_CACHE_BYTES = 8 << 20;

/* Each run of neighbouring bytes costs this many more, until the prefetcher has found it. */
static const double RUN_BYTES = 160;

/* A tile is this much slower where it starts out of step. */
static const double OUT_OF_STEP = 3, UNFOLDED_BORDERS = 1.5;

/* Each row that a tile lacks still costs this part of one. */
static const double MISSING_ROW = 0.3;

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
static double loop_tiles(const tg_planner *p, const tg_stage *stage, const tg_box *box,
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

static double compute_cycles(const tg_planner *p, const tg_stage *stage, const tg_box *box)
{
    double cycles = stage->nest.cycles_per_element;
    for (int i = 0; i < stage->nest.outer_count; i++) {
        const tg_loop *loop = &stage->nest.at[i];
        cycles *= loop_tiles(p, stage, box, loop) * tg_loop_step(loop) * slowdown(stage, box, loop);
    }
    return cycles;
}

double tg_block_count(const tg_planner *p, const tg_ints *blocks, int axis)
{
    return blocks->at[axis] ? (double)tg_ceil_div(p->lengths.at[axis], blocks->at[axis]) : 1;
}

/* How many tasks in a row make this read at the same place. */
static double tasks_sharing(const tg_planner *p, const tg_ints *blocks, const tg_box *box,
                            const tg_stage *stage, const tg_read *read)
{
    double tasks = 1;
    for (int outer = blocks->count - 1; outer >= 0; outer--) {
        for (int axis = 0; axis < stage->formula.rank; axis++)
            if (read->load->axes >> axis & 1 && box->at[axis].slopes[outer])
                return tasks;
        tasks *= tg_block_count(p, blocks, outer);
    }
    return tasks;
}

/* How often a stage goes through what a read touches: once for each panel of a contraction. */
static double sweeps(const tg_planner *p, const tg_stage *stage, const tg_box *box,
                     const tg_read *read)
{
    const tg_nest *nest = &stage->nest;
    if (nest->vector < 0 || nest->vector >= nest->outer_count ||
        read->load->axes & tg_loop_axes(&nest->at[nest->vector]))
        return 1;
    return ceil(loop_tiles(p, stage, box, &nest->at[nest->vector]));
}

static double rate_for(const tg_planner *p, const tg_node *tensor)
{
    double bytes = tg_likely_elements(p->ir, &tensor->type->shape) *
                   (double)tg_dtype_size(tensor->type->dtype);
    return bytes > SHARED_CACHE_BYTES ? MEMORY_RATE : SHARED_CACHE_RATE;
}

bool tg_is_rare(const tg_stage *stage, const tg_read *read)
{
    return stage->formula.shortcut.is_fallback && read->load->axes >> stage->formula.rank;
}

/* A stage's reads of one source are near each other, so the first stands for all. */
static bool is_first_read_of_source(const tg_stage *stage, const tg_read *read)
{
    for (const tg_read *other = stage->reads.at; other < read; other++)
        if (other->load->source == read->load->source && !tg_is_rare(stage, other))
            return false;
    return !tg_is_rare(stage, read);
}

/* The most that one of the stages before `end` reads of a source. */
static double bytes_read_before(const tg_planner *p, int end, const tg_node *source)
{
    double most = 0;
    for (int i = 0; i < end; i++)
        TG_EACH (read, p->stages.at[i]->reads)
            if (read->load->source == source && !tg_is_rare(p->stages.at[i], read)) {
                most =
                    fmax(most, read_bytes(p->ir, p->stages.at[i], &p->boxes[i], read, RUN_BYTES));
                break;
            }
    return most;
}

/* The bytes that one sweep covers: those for a single position of the loops outside it. */
static double swept_bytes(const tg_planner *p, const tg_stage *stage, const tg_box *box,
                          const tg_read *read, double bytes)
{
    const tg_nest *nest = &stage->nest;
    for (int i = 0; i < nest->vector && i < nest->rows; i++)
        if (read->load->axes & tg_loop_axes(&nest->at[i]))
            bytes /= loop_tiles(p, stage, box, &nest->at[i]);
    return bytes;
}

/* Scratch is written and read once, in whichever cache holds all that is alive at the time. */
static double scratch_cycles(const tg_planner *p, double *peak)
{
    double bytes[TG_MAX_STAGES] = {}, alive[TG_MAX_STAGES] = {}, total = 0;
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

static traffic traffic_of(const tg_planner *p, const tg_ints *blocks)
{
    double cached = (double)p->target->l2_bytes / 2, held = 0;
    traffic always = {scratch_cycles(p, &held)}, shared = {}, unshared = {};
    for (int i = 0; i < p->stages.count; i++) {
        const tg_stage *stage = p->stages.at[i];
        const tg_box *box = &p->boxes[i];
        TG_EACH (read, stage->reads) {
            if (!is_first_read_of_source(stage, read))
                continue;
            /* What another stage reads too is fetched once, if the cache holds it. */
            double bytes = read_bytes(p->ir, stage, box, read, RUN_BYTES);
            bytes -= bytes > cached ? 0 : bytes_read_before(p, i, read->load->source);
            if (bytes <= 0)
                continue;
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

double tg_task_cycles(const tg_planner *p, const tg_ints *blocks)
{
    traffic memory = traffic_of(p, blocks);
    double multiplying = 0, other = 0;
    for (int i = 0; i < p->stages.count; i++)
        *(contracts(p->stages.at[i]) ? &multiplying : &other) +=
            compute_cycles(p, p->stages.at[i], &p->boxes[i]);
    return TASK_CYCLES + memory.exposed + other + hypot(multiplying, memory.hidden) +
           0.2 * memory.hidden;
}
