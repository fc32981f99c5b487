/* Most ops take the batch as one more axis, so products with vectors become products of matrices.
 * Any other runs in a loop over the cases. */
#include "passes/autodiff/batch.h"

#include "ir/formulas.h"
#include "ir/walk.h"

/* A node, and for each operand its stacked form, or NULL if it is the same in all cases. */
typedef struct {
    tg_ir *ir;
    tg_dim count;
    const tg_node *node;
    const tg_node **stacked;
} batching;

static tg_ints after(int64_t first, tg_ints rest)
{
    return tg_ints_join(&TG_INTS(first), &rest);
}

/* -1, which stands for no axis, stays. */
static tg_axes moved_on(tg_axes axes)
{
    TG_EACH (axis, axes)
        *axis += *axis >= 0;
    return axes;
}

const tg_type *tg_batch_type(tg_ir *ir, const tg_type *type, tg_dim count)
{
    tg_shape shape = after(count, type->shape);
    return tg_ir_type(ir, type->dtype, &shape);
}

static const tg_node *repeated(tg_ir *ir, const tg_node *x, tg_dim count)
{
    return tg_ir_broadcast(ir, x, after(count, x->type->shape),
                           tg_ints_span(1, tg_node_rank(x) + 1));
}

static bool only_first_varies(const batching *b)
{
    for (int i = 1; i < b->node->in_count; i++)
        if (b->stacked[i])
            return false;
    return true;
}

/* The attributes for operands with one more axis. False if the op cannot take that. */
static bool widen_attrs(const batching *b, tg_attrs *attrs)
{
    const tg_attrs *old = b->node->attrs;
    switch (b->node->op) {
    case TG_OP_BROADCAST:
        attrs->broadcast = (tg_broadcast_attrs){after(b->count, old->broadcast.shape),
                                                after(0, moved_on(old->broadcast.axes))};
        return true;
    case TG_OP_RESHAPE:
    case TG_OP_REFINE:
        attrs->reshape.shape = after(b->count, old->reshape.shape);
        return true;
    case TG_OP_TRANSPOSE:
        attrs->transpose.order = after(0, moved_on(old->transpose.order));
        return true;
    case TG_OP_SLICE:
        attrs->slice = (tg_slice_attrs){after(b->count, old->slice.shape),
                                        after(0, old->slice.start), after(1, old->slice.step)};
        return true;
    case TG_OP_WINDOW:
        attrs->window = old->window;
        attrs->window.axes = moved_on(old->window.axes);
        return true;
    case TG_OP_CONCAT:
        attrs->concat.axis = old->concat.axis + 1;
        return true;
    case TG_OP_REDUCE:
        attrs->reduce = (tg_reduce_attrs){old->reduce.combine, moved_on(old->reduce.axes)};
        return true;
    case TG_OP_CUMULATIVE:
        attrs->cumulative = old->cumulative;
        attrs->cumulative.axis++;
        return true;
    case TG_OP_GATHER:
        attrs->gather.follows = after(0, moved_on(old->gather.follows));
        return true;
    case TG_OP_SCATTER:
        attrs->scatter =
            (tg_scatter_attrs){after(0, moved_on(old->scatter.follows)), old->scatter.mode};
        return true;
    case TG_OP_CAST:
    case TG_OP_BITCAST:
        attrs->cast = old->cast;
        return true;
    default:
        return tg_op_is(b->node->op, TG_ELEMENTWISE);
    }
}

static const tg_node *on_stacked_operands(const batching *b, const tg_attrs *attrs)
{
    const tg_node *node = b->node;
    for (int i = 0; i < node->in_count; i++)
        if (!b->stacked[i])
            b->stacked[i] = repeated(b->ir, node->in[i], b->count);
    return tg_ir_node(b->ir, node->op, attrs, b->stacked, node->in_count);
}

/* The cases are more rows or columns of the one operand that varies. */
static const tg_node *wider_dot(const batching *b)
{
    const tg_node *lhs = b->node->in[0], *rhs = b->node->in[1];
    tg_dot_attrs dot = b->node->attrs->dot;
    int cases = dot.lhs_batch.count;
    if (b->stacked[0]) {
        lhs = b->stacked[0];
        dot.lhs_batch = moved_on(dot.lhs_batch);
        dot.lhs_contract = moved_on(dot.lhs_contract);
    } else {
        rhs = b->stacked[1];
        dot.rhs_batch = moved_on(dot.rhs_batch);
        dot.rhs_contract = moved_on(dot.rhs_contract);
        cases = tg_node_rank(lhs) - dot.lhs_contract.count;
    }
    const tg_node *product = tg_ir_dot(b->ir, lhs, rhs, dot);
    return tg_ir_transpose(b->ir, product,
                           after(cases, tg_axes_other(&TG_AXES(cases), tg_node_rank(product))));
}

/* The cases are more images. */
static const tg_node *wider_conv(const batching *b)
{
    const tg_node *node = b->node;
    tg_shape images = node->in[0]->type->shape;
    images.at[0] = tg_expr_mul(b->ir, images.at[0], b->count);
    b->stacked[0] = tg_ir_reshape(b->ir, b->stacked[0], images);
    for (int i = 1; i < node->in_count; i++)
        b->stacked[i] = node->in[i];
    return tg_ir_reshape(b->ir, tg_ir_with_inputs(b->ir, node, b->stacked),
                         after(b->count, node->type->shape));
}

/* A scan whose results are those of the node. */
static const tg_node *case_by_case(const batching *b)
{
    tg_ir *ir = b->ir;
    const tg_node *node = b->node;
    const tg_node **inside = TG_NEW(&ir->arena, const tg_node *, node->in_count);
    tg_scan_attrs scan = {b->count};
    tg_nodes operands = {}, params = {}, results = {};
    for (int varies = 1; varies >= 0; varies--) {
        for (int i = 0; i < node->in_count; i++) {
            if ((b->stacked[i] != NULL) != varies)
                continue;
            inside[i] = tg_ir_param(ir, params.count, node->in[i]->type);
            TG_PUSH(&ir->arena, params, inside[i]);
            TG_PUSH(&ir->arena, operands, varies ? b->stacked[i] : node->in[i]);
            scan.sliced += varies;
        }
    }
    const tg_node *one = tg_ir_with_inputs(ir, node, inside);
    for (int i = 0, count = tg_result_count(ir, one); i < count; i++)
        TG_PUSH(&ir->arena, results, one->type ? one : tg_ir_result(ir, one, i));
    scan.body = tg_ir_region(ir, params, results);
    const tg_node *loop = tg_ir_node(ir, TG_OP_SCAN, &scan, operands.at, operands.count);
    return node->type ? tg_ir_result(ir, loop, 0) : loop;
}

static const tg_node *batch_node(const batching *b)
{
    const tg_node *node = b->node;
    tg_attrs attrs;
    if (widen_attrs(b, &attrs))
        return on_stacked_operands(b, &attrs);
    if (node->op == TG_OP_RESULT)
        return tg_ir_with_inputs(b->ir, node, b->stacked);
    if (node->op == TG_OP_DOT && !(b->stacked[0] && b->stacked[1]))
        return wider_dot(b);
    if ((node->op == TG_OP_CONV || node->op == TG_OP_CONV_TRANSPOSE) && only_first_varies(b))
        return wider_conv(b);
    if (node->op == TG_OP_PAD && only_first_varies(b))
        return tg_ir_pad(b->ir, b->stacked[0], node->in[1], after(0, node->attrs->pad.before),
                         after(0, node->attrs->pad.after));
    return case_by_case(b);
}

tg_nodes tg_batched(tg_ir *ir, tg_nodes outputs, int first_param, tg_dim count)
{
    tg_order order = tg_order_of(ir, outputs);
    const tg_node **stacked = TG_NEW(&ir->arena, const tg_node *, order.count);
    for (int i = 0; i < order.count; i++) {
        const tg_node *node = order.at[i];
        if (node->op == TG_OP_PARAM && node->attrs->param.index >= first_param)
            stacked[i] =
                tg_ir_param(ir, node->attrs->param.index, tg_batch_type(ir, node->type, count));

        batching b = {ir, count, node, TG_NEW(&ir->arena, const tg_node *, node->in_count)};
        bool varies = false;
        for (int j = 0; j < node->in_count; j++) {
            b.stacked[j] = stacked[tg_position(&order, node->in[j])];
            varies |= b.stacked[j] != NULL;
        }
        if (varies)
            stacked[i] = batch_node(&b);
    }

    tg_nodes results = {};
    TG_EACH (output, outputs) {
        const tg_node *result = stacked[tg_position(&order, *output)];
        TG_PUSH(&ir->arena, results, result ? result : repeated(ir, *output, count));
    }
    return results;
}
