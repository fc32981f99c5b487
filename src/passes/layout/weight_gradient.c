/* The gradient of a convolution's weights contracts the windows of its input with a cotangent, over
 * the batch and the places. That is a convolution too, with many taps and few results. */
#include "passes/layout/guard.h"

static bool is_span(const tg_axes *axes, int first, int end)
{
    tg_axes span = tg_ints_span(first, end);
    return tg_ints_equal(axes, &span);
}

/* The window, if the dot takes [N, out..., 1, taps..., C] and [N, out..., 1, O] to
 * [1, taps..., C, O]. */
static const tg_node *correlated_window(const tg_node *node)
{
    const tg_dot_attrs *dot = &node->attrs->dot;
    const tg_node *lhs = node->in[0], *rhs = node->in[1];
    if (lhs->op != TG_OP_TRANSPOSE || lhs->in[0]->op != TG_OP_WINDOW)
        return NULL;
    const tg_axes *slid = &lhs->in[0]->attrs->window.axes;
    int n = slid->count;
    if (tg_node_rank(lhs) != 2 * n + 3 || tg_node_rank(rhs) != n + 3)
        return NULL;
    tg_axes order = tg_axes_other(&TG_AXES(n + 2), 2 * n + 3);
    tg_ints_push(&order, n + 2);
    bool matches = is_span(slid, 1, n + 1) && tg_ints_equal(&lhs->attrs->transpose.order, &order) &&
                   is_span(&dot->lhs_contract, 0, n + 1) && is_span(&dot->rhs_contract, 0, n + 1) &&
                   is_span(&dot->lhs_batch, n + 1, n + 2) &&
                   is_span(&dot->rhs_batch, n + 1, n + 2) && tg_node_length(lhs, n + 1) == 1 &&
                   !dot->diagonal.count;
    return matches ? lhs->in[0] : NULL;
}

static const tg_node *without_axis(tg_ir *ir, const tg_node *x, int axis)
{
    tg_axes others = tg_axes_other(&TG_AXES(axis), tg_node_rank(x));
    return tg_ir_reshape(ir, x, tg_ints_pick(&x->type->shape, &others));
}

static tg_convolution convolution_of(const tg_layout *layout, const tg_node *dot,
                                     const tg_conv_attrs *attrs)
{
    const tg_node *window = correlated_window(dot);
    const tg_window_attrs *slide = &window->attrs->window;
    int n = slide->axes.count;
    return (tg_convolution){.ir = layout->ir,
                            .layout = layout,
                            .attrs = attrs,
                            .x = without_axis(layout->ir, window->in[0], n + 1),
                            .spatial = n,
                            .groups = 1,
                            .inputs = tg_node_length(window, n + 2),
                            .outputs = tg_node_length(dot->in[1], n + 2),
                            .taps = slide->size,
                            .lengths = tg_ints_pick(&window->type->shape, &slide->axes)};
}

/* A branch takes its operands from memory, so these views are better made within it. */
static bool is_made_in_branch(const tg_node *x)
{
    return x->op == TG_OP_RESHAPE || (x->op == TG_OP_PAD && x->in[1]->op == TG_OP_CONSTANT);
}

/* x, with parameter `index` in place of the value beneath its views. The first `depth` of them
 * may be of any kind. */
/* NOLINTNEXTLINE(misc-no-recursion): simplify has merged runs of views */
static const tg_node *on_parameter(tg_ir *ir, const tg_node *x, int depth, int index,
                                   const tg_node **operand)
{
    enum { MOST_VIEWS = 4 };
    if (depth <= 0 && (depth < -MOST_VIEWS || !is_made_in_branch(x))) {
        *operand = x;
        return tg_ir_param(ir, index, x->type);
    }
    const tg_node *in[] = {on_parameter(ir, x->in[0], depth - 1, index, operand),
                           x->in[x->in_count - 1]};
    return tg_ir_with_inputs(ir, x, in);
}

/* One element that needs the direct form needs all of both operands, and as a rule many do. So a
 * branch chooses for the whole gradient, and the direct form keeps its own tiles and packing. */
const tg_node *tg_quick_weight_gradient(const tg_layout *layout, const tg_node *dot)
{
    const tg_node *window = correlated_window(dot);
    if (!window || (tg_is_known(layout, dot->in[0]) && tg_is_known(layout, dot->in[1])))
        return NULL;
    tg_ir *ir = layout->ir;
    const tg_window_attrs *slide = &window->attrs->window;
    int n = slide->axes.count;
    tg_conv_attrs attrs = {slide->stride, slide->dilation, tg_ints_filled(n, 0),
                           tg_ints_filled(n, 0), 1};

    const tg_node *in[3];
    const tg_node *sides[] = {on_parameter(ir, dot->in[0], 2, 0, &in[1]),
                              on_parameter(ir, dot->in[1], 0, 1, &in[2])};
    const tg_node *within = tg_ir_with_inputs(ir, dot, sides);
    tg_convolution outer = convolution_of(layout, dot, &attrs),
                   inner = convolution_of(layout, within, &attrs);
    const tg_node *fast = tg_winograd_of_weights(&inner, without_axis(ir, sides[1], n + 1));
    in[0] = fast ? tg_has_sparse_weight_gradient(&outer, without_axis(ir, dot->in[0], n + 1),
                                                 without_axis(ir, dot->in[1], n + 1))
                 : NULL;
    if (!in[0])
        return NULL;

    const tg_node *params[] = {tg_ir_param(ir, 0, in[1]->type), tg_ir_param(ir, 1, in[2]->type)};
    const tg_node *forms[] = {tg_dot_in_slabs(layout, within),
                              tg_ir_reshape(ir, fast, dot->type->shape)};
    /* An optimizer reads the gradient several times, beside tensors that lie as the weights do. */
    tg_axes taps = tg_ints_span(1, n + 1), order = tg_ints_join(&TG_AXES(0, n + 2, n + 1), &taps);
    for (int i = 0; i < 2; i++)
        forms[i] = tg_ir_transpose(ir, tg_ir_stored(ir, forms[i]), order);
    tg_cond_attrs branches = {
        tg_ir_region(ir, (tg_nodes){params, 2, 2}, (tg_nodes){&forms[0], 1, 1}),
        tg_ir_region(ir, (tg_nodes){params, 2, 2}, (tg_nodes){&forms[1], 1, 1})};
    return tg_ir_transpose(ir, tg_ir_result(ir, tg_ir_node(ir, TG_OP_COND, &branches, in, 3), 0),
                           tg_axes_inverse(&order));
}
