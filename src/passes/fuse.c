/* Working back from the outputs, a buffer joins the kernel that holds all of its readers if that
 * is estimated to be quicker than a kernel of its own. */
#include "passes/passes.h"

#include "ir/build.h"
#include "ir/walk.h"
#include "passes/schedule/blocking.h"

typedef struct {
    const tg_node *root;
    tg_stages stages; /* none if the root has no elements */
    double time;
} group;

typedef struct {
    group *home;
    group *reader; /* one of the groups that read it */
    bool read_elsewhere;
    const tg_node *outside; /* what stands for it among the kernels */
} membership;

typedef struct {
    tg_ir *ir;
    const tg_target *target;
    tg_order order;
    membership *members; /* by position */
    const group *current;
} fuser;

static membership *member(const fuser *f, const tg_node *node)
{
    return &f->members[tg_position(&f->order, node)];
}

static bool is_operand(void *data, const tg_node *node)
{
    const fuser *f = data;
    return tg_is_in_memory(node) && member(f, node)->home != f->current;
}

static tg_order nodes_behind(fuser *f, const group *g, const tg_node *buffer)
{
    f->current = g;
    return tg_order_within(f->ir, (tg_nodes){&buffer, 1, 1}, is_operand, f);
}

static bool loads(const group *g, const tg_node *buffer)
{
    TG_EACH (stage, g->stages)
        TG_EACH (read, (*stage)->reads)
            if (read->load->source == buffer)
                return true;
    return false;
}

static bool try_joining(fuser *f, group *reader, const group *alone)
{
    if (reader->stages.count == TG_MAX_STAGES || !loads(reader, alone->root))
        return false;
    TG_PUSH(&f->ir->arena, reader->stages, alone->stages.at[0]);
    double together = tg_choose_blocking(f->ir, f->target, reader->stages).time;
    if (together >= reader->time + alone->time) {
        reader->stages.count--;
        return false;
    }
    reader->time = together;
    return true;
}

static void assign_group(fuser *f, const tg_node *buffer)
{
    group *alone = TG_NEW(&f->ir->arena, group, 1);
    alone->root = buffer;
    if (tg_type_bytes(f->ir, buffer->type) != 0) {
        TG_PUSH(&f->ir->arena, alone->stages, tg_stage_of(f->ir, f->target, buffer));
        alone->time = tg_choose_blocking(f->ir, f->target, alone->stages).time;
    }
    membership *m = member(f, buffer);
    m->home =
        m->reader && !m->read_elsewhere && try_joining(f, m->reader, alone) ? m->reader : alone;

    tg_order nodes = nodes_behind(f, m->home, buffer);
    TG_EACH (node, nodes) {
        if (!is_operand(f, *node))
            continue;
        membership *operand = member(f, *node);
        operand->read_elsewhere |= operand->reader && operand->reader != m->home;
        operand->reader = m->home;
    }
}

static const tg_node *outline(fuser *f, const group *g)
{
    tg_ir *ir = f->ir;
    tg_order nodes = nodes_behind(f, g, g->root);
    const tg_node **inside = TG_NEW(&ir->arena, const tg_node *, nodes.count);
    tg_nodes operands = {0}, params = {0};
    for (int i = 0; i < nodes.count; i++) {
        const tg_node *node = nodes.at[i];
        if (is_operand(f, node)) {
            inside[i] = tg_ir_param(ir, params.count, node->type);
            TG_PUSH(&ir->arena, params, inside[i]);
            TG_PUSH(&ir->arena, operands, member(f, node)->outside);
            continue;
        }
        const tg_node **in = TG_NEW(&ir->arena, const tg_node *, node->in_count);
        for (int j = 0; j < node->in_count; j++)
            in[j] = inside[tg_position(&nodes, node->in[j])];
        inside[i] = tg_ir_with_inputs(ir, node, in);
    }
    tg_call_attrs call = {tg_ir_region(ir, params, (tg_nodes){&inside[nodes.count - 1], 1, 1})};
    return tg_ir_result(ir, tg_ir_node(ir, TG_OP_KERNEL, &call, operands.at, operands.count), 0);
}

static const tg_node *among_kernels(fuser *f, const tg_node *node)
{
    const group *home = member(f, node)->home;
    if (home)
        return home->root == node ? outline(f, home) : NULL;
    if (!tg_is_in_memory(node))
        return node;
    const tg_node **in = TG_NEW(&f->ir->arena, const tg_node *, node->in_count);
    for (int i = 0; i < node->in_count; i++)
        in[i] = member(f, node->in[i])->outside;
    return tg_ir_with_inputs(f->ir, node, in);
}

const tg_region *tg_fuse(tg_ir *ir, const tg_target *target, const tg_region *body)
{
    fuser f = {ir, target, tg_order_of(ir, body->results)};
    f.members = TG_NEW(&ir->arena, membership, f.order.count);
    TG_EACH (result, body->results)
        member(&f, *result)->read_elsewhere = true;
    for (int i = f.order.count - 1; i >= 0; i--) {
        const tg_node *node = f.order.at[i];
        if (node->op == TG_OP_BUFFER)
            assign_group(&f, node);
        for (int j = 0; j < node->in_count && tg_op_is(node->op, TG_OPAQUE); j++)
            member(&f, node->in[j])->read_elsewhere = true;
    }

    for (int i = 0; i < f.order.count; i++)
        f.members[i].outside = among_kernels(&f, f.order.at[i]);
    tg_nodes results = {0};
    TG_EACH (result, body->results)
        TG_PUSH(&ir->arena, results, member(&f, *result)->outside);
    return tg_ir_region(ir, body->params, results);
}
