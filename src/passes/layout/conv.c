/* A convolution is a contraction over the taps and channels of a sliding window, which is a view.
 * Channels go last, where a tap's are neighbours in memory and the results' fill the lanes. */
#include "passes/layout/conv.h"

#include "passes/estimate.h"
#include "passes/layout/guard.h"

enum { MANY_POSITIONS = 128 };

static tg_axes surrounded(int64_t first, tg_ints middle, int64_t last)
{
    tg_ints list = tg_ints_join(&TG_INTS(first), &middle);
    tg_ints_push(&list, last);
    return list;
}

/* [N, out..., groups, inputs, taps...] */
static const tg_node *windows_of(const tg_convolution *c, bool store_padded)
{
    tg_ir *ir = c->ir;
    const tg_node *padded =
        tg_ir_pad(ir, c->x, tg_ir_scalar(ir, c->x->type->dtype, 0),
                  surrounded(0, c->attrs->before, 0), surrounded(0, c->attrs->after, 0));
    if (padded != c->x && store_padded)
        padded = tg_ir_stored(ir, padded);

    tg_shape grouped = padded->type->shape;
    grouped.at[grouped.count - 1] = c->groups;
    tg_ints_push(&grouped, c->inputs);
    return tg_ir_window(ir, tg_ir_reshape(ir, padded, grouped),
                        (tg_window_attrs){tg_ints_span(1, 1 + c->spatial), c->taps,
                                          c->attrs->stride, c->attrs->dilation});
}

/* [groups, outputs, inputs, taps...] */
static const tg_node *grouped_weights(const tg_convolution *c)
{
    return tg_ir_reshape(c->ir, c->weights,
                         tg_ints_join(&TG_SHAPE(c->groups, c->outputs, c->inputs), &c->taps));
}

/* [N, out..., groups, outputs] */
static const tg_node *as_contraction(const tg_convolution *c)
{
    int n = c->spatial;
    tg_dot_attrs dot = {tg_ints_span(n + 3, 2 * n + 3), tg_ints_span(3, n + 3), TG_AXES(n + 1),
                        TG_AXES(0)};
    tg_ints_push(&dot.lhs_contract, n + 2);
    tg_ints_push(&dot.rhs_contract, 2);
    const tg_node *windows = windows_of(c, true), *weights = grouped_weights(c);
    const tg_node *product =
        tg_integer_dot(c->layout, tg_ir_dot(c->ir, windows, weights, dot), c->weights_are_known);
    if (!product)
        product = tg_packed_dot(c->layout, windows, weights, &dot, c->weights_are_known);
    tg_axes order = tg_ints_span(1, n + 2);
    return tg_ir_transpose(c->ir, product, tg_ints_join(&order, &TG_AXES(0, n + 2)));
}

const tg_node *tg_weights_by_tap(const tg_convolution *c)
{
    tg_axes taps = tg_ints_span(3, c->spatial + 3);
    return tg_ir_stored(
        c->ir, tg_ir_transpose(c->ir, grouped_weights(c), tg_ints_join(&taps, &TG_AXES(2, 0, 1))));
}

const tg_node *tg_conv_as_sum(const tg_convolution *c)
{
    tg_ir *ir = c->ir;
    int n = c->spatial;
    const tg_node *windows = windows_of(c, false);
    tg_axes leading = tg_ints_span(0, n + 2), taps = tg_ints_span(n + 3, 2 * n + 3);
    tg_shape shape = tg_ints_pick(&windows->type->shape, &leading);
    tg_ints_push(&shape, c->outputs);
    shape = tg_ints_join(&shape, &c->taps);
    tg_ints_push(&shape, c->inputs); /* innermost, so that a tap looks for the border once */

    tg_axes summed = tg_ints_join(&TG_AXES(2 * n + 3), &taps),
            weight_axes = tg_ints_join(&taps, &TG_AXES(2 * n + 3, n + 1, n + 2));
    const tg_node *products = tg_ir_binary(
        ir, TG_OP_MUL, tg_ir_broadcast(ir, windows, shape, tg_ints_join(&leading, &summed)),
        tg_ir_broadcast(ir, tg_weights_by_tap(c), shape, weight_axes));
    return tg_ir_reduce(ir, TG_OP_ADD, products, tg_ints_span(n + 3, 2 * n + 4));
}

/* [N, out..., O], or NULL where Winograd's form would be no quicker. */
static const tg_node *by_winograd(const tg_convolution *c)
{
    tg_ir *ir = c->ir;
    const tg_node *fast = tg_winograd(c);
    if (!fast || !c->weights_are_known)
        return fast;
    /* Folding decides this, and only the form that it takes has its weights packed. */
    tg_shape shape = fast->type->shape;
    return tg_ir_fallback(ir, tg_ir_broadcast(ir, tg_has_irregular_filter(c), shape, TG_NO_INTS),
                          tg_ir_reshape(ir, as_contraction(c), shape), fast);
}

static bool is_pointwise(const tg_convolution *c)
{
    tg_ints ones = tg_ints_filled(c->spatial, 1), zeros = tg_ints_filled(c->spatial, 0);
    return c->groups == 1 && tg_ints_equal(&c->taps, &ones) &&
           tg_ints_equal(&c->attrs->stride, &ones) && tg_ints_equal(&c->attrs->before, &zeros) &&
           tg_ints_equal(&c->attrs->after, &zeros);
}

/* A plain product with the positions in the lanes, which leaves the channels first. */
static const tg_node *channels_mixed(const tg_convolution *c, const tg_node *x)
{
    const tg_node *weights = tg_ir_reshape(c->ir, c->weights, TG_SHAPE(c->outputs, c->inputs));
    if (c->weights->op != TG_OP_PARAM)
        weights = tg_ir_stored(c->ir, weights);
    weights = tg_ir_broadcast(c->ir, weights, TG_SHAPE(tg_node_length(x, 0), c->outputs, c->inputs),
                              TG_AXES(1, 2));
    return tg_packed_dot(c->layout, weights, x,
                         &(tg_dot_attrs){TG_AXES(2), TG_AXES(1), TG_AXES(0), TG_AXES(0)}, false);
}

const tg_node *tg_conv_over_windows(const tg_layout *layout, const tg_node *conv)
{
    tg_ir *ir = layout->ir;
    const tg_node *weights = conv->in[1];
    int n = tg_node_rank(conv) - 2;
    tg_axes spatial = tg_ints_span(2, n + 2), channels_last = surrounded(0, spatial, 1);
    tg_convolution c = {.ir = ir,
                        .layout = layout,
                        .attrs = &conv->attrs->conv,
                        .x = tg_ir_transpose(ir, conv->in[0], channels_last),
                        .weights = weights,
                        .weights_are_known = tg_is_known(layout, weights),
                        .spatial = n,
                        .groups = conv->attrs->conv.groups,
                        .inputs = tg_node_length(weights, 1),
                        .outputs =
                            tg_expr_div(ir, tg_node_length(weights, 0), conv->attrs->conv.groups),
                        .taps = tg_ints_pick(&weights->type->shape, &spatial),
                        .lengths = tg_ints_pick(&conv->type->shape, &spatial)};

    /* An input lies with its channels first. Where they are many, a tile would touch a line for
     * each. */
    if (conv->in[0]->op == TG_OP_PARAM && is_pointwise(&c) && c.inputs >= TG_MANY_CHANNELS &&
        tg_likely_elements(ir, &c.lengths) >= MANY_POSITIONS)
        return channels_mixed(&c, conv->in[0]);

    /* With one input a group there is little to contract, so the groups fill the lanes. */
    const tg_node *y = c.inputs == 1 && c.groups > 1 ? tg_conv_as_sum(&c) : by_winograd(&c);
    y = tg_ir_reshape(ir, y ? y : as_contraction(&c),
                      tg_ints_pick(&conv->type->shape, &channels_last));
    return tg_ir_transpose(ir, y, tg_axes_inverse(&channels_last));
}
