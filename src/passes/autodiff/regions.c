/* Gradients of the ops that hold regions. Each region is computed again inside its adjoint, so a
 * branch saves nothing, and a loop only what it carries into each step. */
#include "ir/walk.h"
#include "passes/autodiff/rules.h"

static tg_nodes operands_from(const tg_node *node, int first)
{
    return (tg_nodes){(const tg_node **)node->in + first, node->in_count - first};
}

static void kernel_adjoint(tg_ir *ir, const tg_pulling *pulling)
{
    const tg_node *node = pulling->node;
    const tg_node **pulled =
        tg_pull_back(ir, tg_inline(ir, node->attrs->call.body, node->in), pulling->cotangents,
                     operands_from(node, 0), pulling->wanted);
    for (int i = 0; i < node->in_count; i++)
        pulling->pulled[i] = pulled[i];
}

const tg_gradient_rule tg_gradient_of_kernel = {.joint = kernel_adjoint};

/* A region in the making, and the operands that it will be applied to. */
typedef struct {
    tg_ir *ir;
    tg_nodes operands, params;
} call;

/* The parameter that stands for `operand`, or for a row of it. */
static const tg_node *pass(call *c, const tg_node *operand, const tg_type *type)
{
    const tg_node *param = tg_ir_param(c->ir, c->params.count, type);
    TG_PUSH(&c->ir->arena, c->params, param);
    TG_PUSH(&c->ir->arena, c->operands, operand);
    return param;
}

static const tg_node *or_zeros(tg_ir *ir, const tg_node *cotangent, const tg_node *like)
{
    return cotangent ? cotangent : number(ir, like, 0);
}

static const tg_region *branch_adjoint(const call *c, const tg_region *branch,
                                       const tg_node *const *cotangents, const bool *wanted)
{
    tg_ir *ir = c->ir;
    const tg_node **pulled = tg_pull_back(ir, branch->results, cotangents, branch->params, wanted);
    tg_nodes results = {};
    for (int i = 0; i < branch->params.count; i++)
        if (wanted[i])
            TG_PUSH(&ir->arena, results, or_zeros(ir, pulled[i], branch->params.at[i]));
    return tg_ir_region(ir, c->params, results);
}

static void cond_adjoint(tg_ir *ir, const tg_pulling *pulling)
{
    const tg_node *node = pulling->node;
    const tg_cond_attrs *cond = &node->attrs->cond;
    call c = {ir};
    TG_PUSH(&ir->arena, c.operands, node->in[0]);
    for (int i = 1; i < node->in_count; i++)
        pass(&c, node->in[i], node->in[i]->type);
    const tg_node **cotangents = TG_NEW(&ir->arena, const tg_node *, cond->if_true->results.count);
    for (int i = 0; i < cond->if_true->results.count; i++)
        if (pulling->cotangents[i])
            cotangents[i] = pass(&c, pulling->cotangents[i], pulling->cotangents[i]->type);

    tg_cond_attrs back = {branch_adjoint(&c, cond->if_true, cotangents, pulling->wanted + 1),
                          branch_adjoint(&c, cond->if_false, cotangents, pulling->wanted + 1)};
    const tg_node *tuple = tg_ir_node(ir, TG_OP_COND, &back, c.operands.at, c.operands.count);
    for (int i = 1, next = 0; i < node->in_count; i++)
        if (pulling->wanted[i])
            pulling->pulled[i] = tg_ir_result(ir, tuple, next++);
}

const tg_gradient_rule tg_gradient_of_cond = {.joint = cond_adjoint};

/* The wanted operands, and the carried values that come to depend on them in some step. */
static const bool *active_in_loop(tg_ir *ir, const tg_pulling *pulling)
{
    const tg_scan_attrs *scan = &pulling->node->attrs->scan;
    bool *active = tg_arena_copy(&ir->arena, pulling->wanted, (size_t)pulling->node->in_count);
    for (bool grew = true; grew;) {
        const bool *next = tg_active_outputs(ir, scan->body->results, scan->body->params, active);
        grew = false;
        for (int i = 0; i < scan->carried; i++) {
            grew |= next[i] && !active[i];
            active[i] |= next[i];
        }
    }
    return active;
}

/* The same loop, whose rows are what it carries into each step. */
static const tg_node *recording_of(tg_ir *ir, const tg_node *node)
{
    tg_scan_attrs scan = node->attrs->scan;
    tg_nodes results = {};
    for (int i = 0; i < scan.carried; i++)
        TG_PUSH(&ir->arena, results, scan.body->results.at[i]);
    for (int i = 0; i < scan.carried; i++)
        TG_PUSH(&ir->arena, results, scan.body->params.at[i]);
    scan.body = tg_ir_region(ir, scan.body->params, results);
    return tg_ir_node(ir, TG_OP_SCAN, &scan, node->in, node->in_count);
}

/* The loop that runs the other way. It carries a cotangent for each active operand that is not
 * sliced: that of a carried value is replaced in each step, and any other adds up. */
typedef struct {
    call call;
    const tg_node *forward;
    const bool *active;
    tg_scan_attrs attrs;
    tg_nodes arguments;         /* of the forward body */
    const tg_node **cotangents; /* of its results */
    const tg_node **running;    /* by operand */
} reversal;

static bool is_sliced(const tg_scan_attrs *scan, int operand)
{
    return operand >= scan->carried && operand < scan->carried + scan->sliced;
}

static void pass_operands(reversal *r, const tg_node *const *cotangents)
{
    tg_ir *ir = r->call.ir;
    const tg_node *node = r->forward, *recording = recording_of(ir, node);
    const tg_scan_attrs *scan = &node->attrs->scan;
    for (int i = 0; i < node->in_count; i++) {
        if (!r->active[i] || is_sliced(scan, i))
            continue;
        const tg_node *first = or_zeros(ir, i < scan->carried ? cotangents[i] : NULL, node->in[i]);
        r->running[i] = pass(&r->call, first, first->type);
        if (i < scan->carried)
            r->cotangents[i] = r->running[i];
    }
    r->attrs.carried = r->call.params.count;

    for (int i = scan->carried; i < scan->body->results.count; i++)
        if (cotangents[i])
            r->cotangents[i] = pass(&r->call, cotangents[i], scan->body->results.at[i]->type);
    r->attrs.sliced = r->call.params.count - r->attrs.carried + scan->carried + scan->sliced;
    for (int i = 0; i < node->in_count; i++) {
        const tg_node *operand =
            i < scan->carried ? tg_ir_result(ir, recording, scan->carried + i) : node->in[i];
        TG_PUSH(&ir->arena, r->arguments, pass(&r->call, operand, scan->body->params.at[i]->type));
    }
}

static void scan_adjoint(tg_ir *ir, const tg_pulling *pulling)
{
    const tg_node *node = pulling->node;
    const tg_scan_attrs *scan = &node->attrs->scan;
    reversal r = {
        {ir}, node, active_in_loop(ir, pulling), {scan->steps, .reverse = !scan->reverse}};
    r.cotangents = TG_NEW(&ir->arena, const tg_node *, scan->body->results.count);
    r.running = TG_NEW(&ir->arena, const tg_node *, node->in_count);
    pass_operands(&r, pulling->cotangents);

    const tg_node **pulled = tg_pull_back(ir, tg_inline(ir, scan->body, r.arguments.at),
                                          r.cotangents, r.arguments, r.active);
    tg_nodes results = {};
    int *result_of = TG_NEW(&ir->arena, int, node->in_count);
    for (int rows = 0; rows <= 1; rows++) {
        for (int i = 0; i < node->in_count; i++) {
            if (!r.active[i] || is_sliced(scan, i) != rows)
                continue;
            const tg_node *step = or_zeros(ir, pulled[i], r.arguments.at[i]);
            bool adds_up = i >= scan->carried + scan->sliced;
            result_of[i] = results.count;
            TG_PUSH(&ir->arena, results, adds_up ? plus(ir, r.running[i], step) : step);
        }
    }
    r.attrs.body = tg_ir_region(ir, r.call.params, results);
    const tg_node *tuple =
        tg_ir_node(ir, TG_OP_SCAN, &r.attrs, r.call.operands.at, r.call.operands.count);
    for (int i = 0; i < node->in_count; i++)
        if (pulling->wanted[i])
            pulling->pulled[i] = tg_ir_result(ir, tuple, result_of[i]);
}

const tg_gradient_rule tg_gradient_of_scan = {.joint = scan_adjoint};
