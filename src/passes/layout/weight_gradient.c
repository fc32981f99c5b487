/* The gradient of a convolution's weights contracts the windows of its input with a cotangent, over
 * the batch and the places. That is a convolution too, with many taps and few results. */
#include "passes/layout/conv.h"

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

/* The dot as a plain sum of products, which copies no data. */
static const tg_node *as_sum(tg_ir *ir, const tg_node *dot, int n)
{
    const tg_node *windows = dot->in[0], *g = dot->in[1];
    tg_shape shape = windows->type->shape;
    tg_ints_push(&shape, tg_node_length(g, n + 2));
    tg_axes own = tg_ints_span(0, n + 2);
    tg_ints_push(&own, shape.count - 1);
    const tg_node *products = tg_ir_binary(
        ir, TG_OP_MUL, tg_ir_broadcast(ir, windows, shape, tg_ints_span(0, shape.count - 1)),
        tg_ir_broadcast(ir, g, shape, own));
    return tg_ir_reduce(ir, TG_OP_ADD, products, tg_ints_span(0, n + 1));
}

const tg_node *tg_quick_weight_gradient(const tg_layout *layout, const tg_node *dot)
{
    const tg_node *window = correlated_window(dot);
    if (!window)
        return NULL;
    tg_ir *ir = layout->ir;
    const tg_window_attrs *slide = &window->attrs->window;
    int n = slide->axes.count;
    tg_conv_attrs attrs = {slide->stride, slide->dilation, tg_ints_filled(n, 0),
                           tg_ints_filled(n, 0), 1};
    tg_convolution c = {.ir = ir,
                        .layout = layout,
                        .attrs = &attrs,
                        .x = without_axis(ir, window->in[0], n + 1),
                        .spatial = n,
                        .groups = 1,
                        .inputs = tg_node_length(window, n + 2),
                        .outputs = tg_node_length(dot->in[1], n + 2),
                        .taps = slide->size,
                        .lengths = tg_ints_pick(&window->type->shape, &slide->axes)};
    const tg_node *fast = tg_winograd_of_weights(&c, without_axis(ir, dot->in[1], n + 1));
    return fast ? tg_repaired(ir, tg_ir_reshape(ir, fast, dot->type->shape), as_sum(ir, dot, n))
                : NULL;
}
