/* Working back from the outputs, a kernel takes in the buffers that only it reads, as far as that
 * is estimated to be quicker than kernels of their own. */
#include "passes/passes.h"

#include "ir/build.h"
#include "ir/walk.h"
#include "passes/bulges.h"
#include "passes/schedule/blocking.h"

#include <math.h>

/* A stage may pay only together with those before it, so growth goes on this far without gain.
 * Compact stages do not count. */
enum { PATIENCE = 3 };

/* Each trial estimates the whole kernel, so trying all of many sources would take their square. */
enum { MOST_TRIALS = 12 };

/* A bulge stays out of memory unless that is estimated to take this many times as long. */
static const double BULGE_SLOWDOWN = 2;

typedef struct {
    const tg_node *kernel;     /* of a buffer: the result of the kernel that computes it */
    tg_nodes sources;          /* of a buffer: the buffers that it reads */
    int readers;               /* that are not in its kernel yet */
    const tg_stage *stages[2]; /* as a kernel's last, and as an earlier one */
    tg_nodes bulge;            /* that ends in it, and that its kernel is to hold */
    const tg_node *outside;    /* what stands for it among the kernels */
} membership;

typedef struct {
    double time;
    int result_axis, *operand_axes; /* along which the cores divide each */
} estimate;

typedef struct {
    tg_ir *ir;
    const tg_target *target;
    tg_order order;
    membership *members; /* by position */
    tg_map estimates;    /* by region, since layers repeat */
    tg_nodes group;      /* the buffers in question, the result first */
} fuser;

static membership *member(const fuser *f, const tg_node *node)
{
    return &f->members[tg_position(&f->order, node)];
}

static bool is_operand(void *data, const tg_node *node)
{
    const fuser *f = data;
    TG_EACH (buffer, f->group)
        if (*buffer == node)
            return false;
    return tg_is_in_memory(node);
}

static const tg_region *outline(fuser *f, tg_nodes group, tg_nodes *operands)
{
    tg_ir *ir = f->ir;
    f->group = group;
    tg_order nodes = tg_order_within(ir, (tg_nodes){group.at, 1, 1}, is_operand, f);
    const tg_node **inside = TG_NEW(&ir->arena, const tg_node *, nodes.count);
    tg_nodes params = {}, in = {};
    for (int i = 0; i < nodes.count; i++) {
        const tg_node *node = nodes.at[i];
        if (is_operand(f, node)) {
            inside[i] = tg_ir_param(ir, params.count, node->type);
            TG_PUSH(&ir->arena, params, inside[i]);
            TG_PUSH(&ir->arena, *operands, node);
            continue;
        }
        in.count = 0;
        for (int j = 0; j < node->in_count; j++)
            TG_PUSH(&ir->arena, in, inside[tg_position(&nodes, node->in[j])]);
        inside[i] = tg_ir_with_inputs(ir, node, in.at);
    }
    return tg_ir_region(ir, params, (tg_nodes){&inside[nodes.count - 1], 1, 1});
}

static bool is_empty(const fuser *f, const tg_node *buffer)
{
    return tg_type_bytes(f->ir, buffer->type) == 0;
}

static const estimate *estimate_anew(fuser *f, tg_nodes group, tg_nodes operands)
{
    tg_arena *arena = &f->ir->arena;
    const tg_stage *at[TG_MAX_STAGES];
    for (int i = 0; i < group.count; i++) {
        const tg_node *buffer = group.at[i];
        const tg_stage **stage =
            &member(f, buffer)->stages[i > 0 && buffer->in[0]->op == TG_OP_RESHAPE];
        if (!*stage)
            *stage = (i ? tg_stage_of : tg_last_stage_of)(f->ir, f->target, buffer);
        at[i] = *stage;
    }
    tg_stages stages = {at, group.count};
    tg_blocking blocking = tg_choose_blocking(f->ir, f->target, stages);
    estimate *e = TG_NEW(arena, estimate, 1);
    *e = (estimate){blocking.time,
                    tg_axis_shared_out(stages, &blocking.blocks, at[0]->formula.buffer),
                    TG_NEW(arena, int, operands.count)};
    for (int i = 0; i < operands.count; i++)
        if (operands.at[i]->op == TG_OP_BUFFER)
            e->operand_axes[i] = tg_axis_shared_out(stages, &blocking.blocks, operands.at[i]);
    return e;
}

static const estimate *estimate_of(fuser *f, tg_nodes group, tg_nodes *operands)
{
    const tg_region *region = outline(f, group, operands);
    const estimate *e = tg_map_get(&f->estimates, region);
    if (!e) {
        e = estimate_anew(f, group, *operands);
        tg_map_put(&f->ir->arena, &f->estimates, region, e);
    }
    return e;
}

/* With the moves between cores of what it reads, taking each source to be a kernel of its own. */
static double time_of(fuser *f, tg_nodes group)
{
    tg_nodes operands = {};
    const estimate *e = estimate_of(f, group, &operands);
    double time = e->time;
    for (int i = 0; i < operands.count; i++) {
        tg_nodes alone = {&operands.at[i], 1, 1};
        if (operands.at[i]->op == TG_OP_BUFFER && !is_empty(f, operands.at[i]) &&
            estimate_of(f, alone, &(tg_nodes){})->result_axis != e->operand_axes[i])
            time += tg_exchange_time(f->ir, f->target, operands.at[i]);
    }
    return time;
}

static double time_alone(fuser *f, const tg_node *buffer)
{
    return time_of(f, (tg_nodes){&buffer, 1, 1});
}

static void count_reads(const fuser *f, const tg_node *reader, int change)
{
    TG_EACH (source, member(f, reader)->sources)
        member(f, *source)->readers += change;
}

/* Every task would compute a lone value anew. If it reduces a symbolic length, the time would then
 * grow with the square of that, which an estimate at one likely length does not show. */
static bool is_dear_to_repeat(const fuser *f, const tg_node *source, const tg_node *root)
{
    if (tg_expr_product(f->ir, &source->type->shape) != 1 ||
        tg_is_number(tg_type_bytes(f->ir, root->type)))
        return false;
    tg_formula formula = tg_formula_of(f->ir, source);
    TG_EACH (axis, formula.axes)
        if (!tg_is_number(axis->extent))
            return true;
    return false;
}

/* Appends the source that adds least to the group's time beyond its own, and gives that excess. */
static double add_best_source(fuser *f, tg_nodes *group, double time_so_far)
{
    tg_nodes larger = {group->at, group->count + 1, group->capacity};
    const tg_node *best = NULL;
    double least = INFINITY;
    int trials = 0;
    TG_EACH (buffer, *group)
        TG_EACH (source, member(f, *buffer)->sources) {
            const membership *m = member(f, *source);
            if (m->readers || m->kernel || m->bulge.count || is_empty(f, *source) ||
                (*source)->attrs->buffer.unfused || is_dear_to_repeat(f, *source, group->at[0]) ||
                ++trials > MOST_TRIALS)
                continue;
            larger.at[group->count] = *source;
            double excess = time_of(f, larger) - time_so_far - time_alone(f, *source);
            if (excess < least) {
                least = excess;
                best = *source;
            }
        }
    if (best)
        group->at[group->count++] = best;
    return least;
}

static tg_nodes grow_group(fuser *f, const tg_node *root)
{
    tg_nodes group = {TG_NEW(&f->ir->arena, const tg_node *, TG_MAX_STAGES), 1, TG_MAX_STAGES};
    group.at[0] = root;
    tg_nodes bulge = member(f, root)->bulge;
    for (; group.count < bulge.count; group.count++)
        group.at[group.count] = bulge.at[group.count];
    int kept = group.count, patience = PATIENCE;
    double excess = 0, least_excess = 0;
    for (int joined = 0; joined < group.count; joined++) {
        member(f, group.at[joined])->kernel = root;
        count_reads(f, group.at[joined], -1);
        if (joined < group.count - 1 || group.count == TG_MAX_STAGES || patience < 0 ||
            is_empty(f, root))
            continue;
        excess += add_best_source(f, &group, time_of(f, group));
        patience -= !group.at[group.count - 1]->attrs->buffer.compact;
        if (excess < least_excess) {
            least_excess = excess;
            patience = PATIENCE;
            kept = group.count;
        }
    }
    for (int i = 0; i < group.count; i++) {
        count_reads(f, group.at[i], 1);
        member(f, group.at[i])->kernel = i < kept ? root : NULL;
    }
    group.count = kept;
    return group;
}

/* Gives what each buffer reads from memory, by position. */
static const tg_nodes *find_readers(fuser *f, tg_nodes results)
{
    tg_nodes *all = TG_NEW(&f->ir->arena, tg_nodes, f->order.count);
    TG_EACH (result, results)
        member(f, *result)->readers++;
    TG_EACH (node, f->order) {
        for (int i = 0; i < (*node)->in_count && tg_op_is((*node)->op, TG_OPAQUE); i++)
            member(f, (*node)->in[i])->readers++;
        if ((*node)->op != TG_OP_BUFFER)
            continue;
        tg_nodes *operands = &all[node - f->order.at];
        outline(f, (tg_nodes){node, 1, 1}, operands);
        TG_EACH (operand, *operands)
            if ((*operand)->op == TG_OP_BUFFER)
                TG_PUSH(&f->ir->arena, member(f, *node)->sources, *operand);
        count_reads(f, *node, 1);
    }
    return all;
}

static void adopt_bulges(fuser *f, const tg_nodes *bulges)
{
    for (int i = 0; i < f->order.count; i++) {
        double apart = 0;
        TG_EACH (buffer, bulges[i])
            apart += time_alone(f, *buffer);
        if (apart > 0 && time_of(f, bulges[i]) < BULGE_SLOWDOWN * apart)
            f->members[i].bulge = bulges[i];
    }
}

static const tg_node *with_operands_outside(fuser *f, tg_op op, const void *attrs,
                                            tg_nodes operands)
{
    const tg_node **in = TG_NEW(&f->ir->arena, const tg_node *, operands.count);
    for (int i = 0; i < operands.count; i++)
        in[i] = member(f, operands.at[i])->outside;
    return tg_ir_node(f->ir, op, attrs, in, operands.count);
}

static const tg_node *among_kernels(fuser *f, const tg_node *node, tg_nodes group)
{
    if (group.count) {
        tg_nodes operands = {};
        tg_call_attrs call = {outline(f, group, &operands)};
        return tg_ir_result(f->ir, with_operands_outside(f, TG_OP_KERNEL, &call, operands), 0);
    }
    if (node->op == TG_OP_BUFFER || !node->in_count || !tg_is_in_memory(node))
        return node;
    return with_operands_outside(f, node->op, node->attrs,
                                 (tg_nodes){(const tg_node **)node->in, node->in_count});
}

const tg_region *tg_fuse(tg_ir *ir, const tg_target *target, const tg_region *body)
{
    fuser f = {ir, target, tg_order_of(ir, body->results)};
    f.members = TG_NEW(&ir->arena, membership, f.order.count);
    tg_nodes *groups = TG_NEW(&ir->arena, tg_nodes, f.order.count);
    const tg_nodes *operands = find_readers(&f, body->results);
    adopt_bulges(&f, tg_find_bulges(ir, &f.order, operands, body->results));
    for (int i = f.order.count - 1; i >= 0; i--)
        if (f.order.at[i]->op == TG_OP_BUFFER && !f.members[i].kernel)
            groups[i] = grow_group(&f, f.order.at[i]);

    for (int i = 0; i < f.order.count; i++)
        f.members[i].outside = among_kernels(&f, f.order.at[i], groups[i]);
    tg_nodes results = {};
    TG_EACH (result, body->results)
        TG_PUSH(&ir->arena, results, member(&f, *result)->outside);
    return tg_ir_region(ir, body->params, results);
}
