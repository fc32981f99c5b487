/* A convolution is a contraction over the taps and channels of a sliding window, which is a view.
 * Channels go last, where a tap's are neighbours in memory and the results' fill the lanes. */
#include "passes/layout/layout.h"

typedef struct {
    tg_ir *ir;
    const tg_conv_attrs *attrs;
    int spatial;
    tg_dim groups, inputs, outputs; /* channels, the last two for each group */
    tg_shape taps;
} convolution;

static tg_axes surrounded(int64_t first, tg_ints middle, int64_t last)
{
    tg_ints list = tg_ints_join(&TG_INTS(first), &middle);
    tg_ints_push(&list, last);
    return list;
}

/* [N, C, in...] as [N, out..., groups, inputs, taps...] */
static const tg_node *windows_of(const convolution *c, const tg_node *x, bool store_padded)
{
    tg_ir *ir = c->ir;
    x = tg_ir_transpose(ir, x, surrounded(0, tg_ints_span(2, 2 + c->spatial), 1));
    const tg_node *padded =
        tg_ir_pad(ir, x, tg_ir_scalar(ir, x->type->dtype, 0), surrounded(0, c->attrs->before, 0),
                  surrounded(0, c->attrs->after, 0));
    if (padded != x && store_padded)
        padded = tg_ir_unary(ir, TG_OP_BUFFER, padded);

    tg_shape grouped = padded->type->shape;
    grouped.at[grouped.count - 1] = c->groups;
    tg_ints_push(&grouped, c->inputs);
    return tg_ir_window(ir, tg_ir_reshape(ir, padded, grouped),
                        (tg_window_attrs){tg_ints_span(1, 1 + c->spatial), c->taps,
                                          c->attrs->stride, c->attrs->dilation});
}

/* [N, out..., groups, outputs] */
static const tg_node *contracted(const tg_layout *layout, const convolution *c, const tg_node *x,
                                 const tg_node *weights, bool weights_are_known)
{
    int n = c->spatial;
    tg_dot_attrs dot = {tg_ints_span(n + 3, 2 * n + 3), tg_ints_span(3, n + 3), TG_AXES(n + 1),
                        TG_AXES(0)};
    tg_ints_push(&dot.lhs_contract, n + 2);
    tg_ints_push(&dot.rhs_contract, 2);
    const tg_node *product =
        tg_packed_dot(layout, windows_of(c, x, true), weights, &dot, weights_are_known);
    tg_axes order = tg_ints_span(1, n + 2);
    return tg_ir_transpose(c->ir, product, tg_ints_join(&order, &TG_AXES(0, n + 2)));
}

/* The same with one input a group: there is nothing to contract but taps, so groups fill the lanes.
 */
static const tg_node *depthwise(const convolution *c, const tg_node *x, const tg_node *weights)
{
    tg_ir *ir = c->ir;
    int n = c->spatial;
    const tg_node *windows = windows_of(c, x, false);
    tg_shape shape = windows->type->shape;
    shape.at[n + 2] = c->outputs;

    tg_axes taps = tg_ints_span(2, n + 2);
    weights = tg_ir_reshape(ir, weights, tg_ints_join(&TG_SHAPE(c->groups, c->outputs), &c->taps));
    weights = tg_stored_in_order(ir, weights, tg_ints_join(&taps, &TG_AXES(0, 1)));
    const tg_node *products = tg_ir_binary(
        ir, TG_OP_MUL, tg_ir_broadcast(ir, windows, shape, tg_ints_span(0, shape.count)),
        tg_ir_broadcast(ir, weights, shape, tg_ints_span(n + 1, shape.count)));
    return tg_ir_reduce(ir, TG_OP_ADD, products, tg_ints_span(n + 3, shape.count));
}

const tg_node *tg_conv_over_windows(const tg_layout *layout, const tg_node *conv)
{
    tg_ir *ir = layout->ir;
    const tg_node *x = conv->in[0], *weights = conv->in[1];
    int n = tg_node_rank(x) - 2;
    tg_axes spatial = tg_ints_span(2, n + 2);
    convolution c = {ir,
                     &conv->attrs->conv,
                     n,
                     conv->attrs->conv.groups,
                     tg_node_length(weights, 1),
                     tg_expr_div(ir, tg_node_length(weights, 0), conv->attrs->conv.groups),
                     tg_ints_pick(&weights->type->shape, &spatial)};
    const tg_node *grouped =
        tg_ir_reshape(ir, weights, tg_ints_join(&TG_SHAPE(c.groups, c.outputs, c.inputs), &c.taps));
    const tg_node *y = c.inputs == 1 && c.groups > 1
                           ? depthwise(&c, x, weights)
                           : contracted(layout, &c, x, grouped, tg_is_known(layout, weights));

    tg_shape joined = y->type->shape;
    joined.count--;
    joined.at[n + 1] = tg_node_length(conv, 1);
    tg_axes positions = tg_ints_span(1, n + 1);
    return tg_ir_transpose(ir, tg_ir_reshape(ir, y, joined),
                           tg_ints_join(&TG_AXES(0, n + 1), &positions));
}
