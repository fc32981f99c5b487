#include "passes/plan/checks.h"

#include "ir/build.h"
#include "ir/regions.h"
#include "ir/walk.h"
#include "passes/schedule/faults.h"
#include "passes/schedule/formula.h"

/* Drops the repeats along each axis on which every index, or the divisor, is broadcast. */
static const tg_node *without_repeats(tg_ir *ir, const tg_node *node)
{
    tg_axis_set varying = 0;
    for (int i = 1; i < node->in_count; i++)
        varying |= node->in[i]->op == TG_OP_BROADCAST
                       ? tg_axis_set_of(&node->in[i]->attrs->broadcast.axes)
                       : UINT32_MAX;
    for (int axis = 0; axis < tg_node_rank(node); axis++)
        if (!(varying >> axis & 1))
            node = tg_ir_narrow(ir, node, axis, 0, tg_expr_min(ir, tg_node_length(node, axis), 1));
    return node;
}

/* A fault never depends on the table or the dividend, so real zeros stand for it:
 *     gather(table, broadcast(i))  ->  any(gather(zeros, i) != 0) */
static const tg_node *dry_run_of(tg_ir *ir, const tg_node *faulting)
{
    const tg_node **in = TG_NEW(&ir->arena, const tg_node *, faulting->in_count);
    const tg_type *first = faulting->in[0]->type;
    in[0] = tg_ir_filled(ir, tg_ir_type(ir, tg_dtype_part(first->dtype), &first->shape), 0);
    for (int i = 1; i < faulting->in_count; i++)
        in[i] = faulting->in[i];
    const tg_node *values = without_repeats(ir, tg_ir_with_inputs(ir, faulting, in));
    return tg_ir_reduce(ir, TG_OP_MAXIMUM, tg_ir_with_number(ir, TG_OP_NE, values, 0),
                        tg_ints_span(0, tg_node_rank(values)));
}

/* NULL if that would repeat an earlier stage or a reduction of the kernel. */
static const tg_node *check_kernel(tg_ir *ir, const tg_node *kernel, const tg_node *faulting)
{
    const tg_node *dry_run = dry_run_of(ir, faulting), *result = tg_ir_stored(ir, dry_run);
    tg_region body = {kernel->attrs->call.body->params, {&result, 1}};
    const tg_node **renumbered = TG_NEW(&ir->arena, const tg_node *, body.params.count);
    tg_nodes params = {}, operands = {};
    tg_order order = tg_order_of(ir, (tg_nodes){&dry_run, 1});
    TG_EACH (entry, order) {
        const tg_node *node = *entry;
        if (node->op == TG_OP_BUFFER || (node != dry_run && tg_is_long_reduction(ir, node)))
            return NULL;
        if (node->op != TG_OP_PARAM)
            continue;
        int index = node->attrs->param.index;
        renumbered[index] = tg_ir_param(ir, params.count, node->type);
        TG_PUSH(&ir->arena, params, renumbered[index]);
        TG_PUSH(&ir->arena, operands, kernel->in[index]);
    }
    tg_call_attrs call = {tg_ir_region(ir, params, tg_inline(ir, &body, renumbered))};
    return tg_ir_node(ir, TG_OP_KERNEL, &call, operands.at, operands.count);
}

static tg_checks checks_of_kernel(tg_ir *ir, const tg_node *kernel)
{
    tg_nodes faulting = tg_faulting_nodes(ir, kernel->attrs->call.body);
    tg_checks checks = {faulting.count > 0};
    TG_EACH (node, faulting) {
        const tg_node *check = check_kernel(ir, kernel, *node);
        if (!check)
            return (tg_checks){true};
        TG_PUSH(&ir->arena, checks.early, (tg_early_check){check});
    }
    return checks;
}

/* With placeholders, the updates of many caches at one position share a check. */
static tg_checks checks_of_opaque(tg_ir *ir, const tg_node *step)
{
    int first_read = step->op == TG_OP_CHECK ? 1 : 2;
    const tg_node **in = TG_NEW(&ir->arena, const tg_node *, step->in_count);
    for (int i = 0; i < step->in_count; i++)
        in[i] = i < first_read ? tg_ir_param(ir, i, step->in[i]->type) : step->in[i];
    tg_checks checks = {true};
    TG_PUSH(&ir->arena, checks.early,
            (tg_early_check){tg_ir_with_inputs(ir, step, in), first_read});
    return checks;
}

typedef struct {
    tg_ir *ir;
    bool may_fail;
} search;

/* NOLINTNEXTLINE(misc-no-recursion): only as deep as regions nest */
static const tg_region *search_region(void *data, const tg_region *region)
{
    search *s = data;
    tg_order order = tg_order_of(s->ir, region->results);
    TG_EACH (node, order)
        s->may_fail = s->may_fail || tg_checks_of(s->ir, *node).may_fail;
    return region;
}

/* NOLINTNEXTLINE(misc-no-recursion): only as deep as regions nest */
tg_checks tg_checks_of(tg_ir *ir, const tg_node *step)
{
    if (!step->may_fail)
        return (tg_checks){};
    if (step->op == TG_OP_KERNEL)
        return checks_of_kernel(ir, step);
    if (tg_op_is(step->op, TG_CONTROL)) {
        search s = {ir};
        tg_rewritten_regions(step, search_region, &s);
        return (tg_checks){s.may_fail};
    }
    /* A length may be out of bounds, or leave no memory for the next stage. */
    if (step->op == TG_OP_LENGTH)
        return (tg_checks){true};
    return tg_op_is(step->op, TG_OPAQUE) && tg_checks_data(step) ? checks_of_opaque(ir, step)
                                                                 : (tg_checks){};
}
