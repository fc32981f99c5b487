/* Tap t of input i reaches the output at i * stride + t * dilation. The taps for which that has one
 * remainder by the stride are a family. With its taps reversed, a family is an ordinary convolution
 * of stride 1, so nothing is multiplied by a zero between inputs. Families with as many taps read
 * the same windows, and are the output channels of one convolution. */
#include "passes/lower/lower.h"
#include "support/numbers.h"

/* Family r has the taps r + q * period.
 * Its window j gives the output at j * stride + r * dilation. */
typedef struct {
    int64_t stride, dilation, taps;
    int64_t period, families;
    int64_t longer;  /* how many of the first families have a tap more than the rest */
    int64_t spacing; /* of the inputs in a window */
    int64_t first_window, padding_after;
    bool longer_last; /* the result starts just past them, so they start one window later */
} axis_plan;

static axis_plan plan_axis(const tg_node *node, int i)
{
    const tg_conv_transpose_attrs *conv = &node->attrs->conv_transpose;
    int64_t stride = conv->stride.at[i], dilation = conv->dilation.at[i];
    int64_t common = tg_gcd(stride, dilation), before = conv->before.at[i];
    axis_plan p = {stride, dilation, tg_node_length(node->in[1], 2 + i), stride / common};
    p.families = tg_lesser(p.period, p.taps);
    p.longer = p.taps % p.families;
    p.spacing = dilation / common;
    p.longer_last = dilation == 1 && p.longer && p.longer == before % stride;

    int64_t cropped_windows = before / stride - (p.families - 1) * dilation / stride;
    int64_t shorter_reach = (p.taps / p.families - 1) * p.spacing;
    p.first_window = tg_lesser(tg_greater(cropped_windows, 0), shorter_reach);
    int64_t growth = (p.taps - 1) * dilation + conv->output_padding.at[i] - conv->after.at[i];
    p.padding_after = tg_greater(growth - p.longer_last * p.longer, 0) / stride;
    return p;
}

static tg_shape lengths_of(const tg_node *node, int first, int count)
{
    tg_axes axes = tg_ints_span(first, first + count);
    return tg_ints_pick(&node->type->shape, &axes);
}

/* [C, O / groups, families..., taps...] as [groups * families... * O / groups, C / groups,
 * taps...], with the taps reversed. */
static const tg_node *families_as_outputs(tg_ir *ir, const tg_node *weight, int groups)
{
    int n = tg_node_rank(weight) / 2 - 1;
    tg_dim inputs = tg_expr_div(ir, tg_node_length(weight, 0), groups);
    tg_shape rest = lengths_of(weight, 1, 1 + 2 * n), taps = lengths_of(weight, 2 + n, n);
    weight = tg_ir_reshape(ir, weight, tg_ints_join(&TG_SHAPE(groups, inputs), &rest));

    tg_axes family_axes = tg_ints_span(3, 3 + n), tap_axes = tg_ints_span(3 + n, 3 + 2 * n);
    tg_axes outer = tg_ints_join(&TG_AXES(0), &family_axes);
    tg_axes inner = tg_ints_join(&TG_AXES(2, 1), &tap_axes);
    weight = tg_ir_transpose(ir, weight, tg_ints_join(&outer, &inner));

    tg_shape outputs = lengths_of(weight, 0, 2 + n);
    tg_slice_attrs reversed = {
        tg_ints_join(&TG_SHAPE(tg_expr_product(ir, &outputs), inputs), &taps), TG_INTS(0, 0),
        TG_INTS(1, 1)};
    TG_EACH (count, taps) {
        tg_ints_push(&reversed.start, *count - 1);
        tg_ints_push(&reversed.step, -1);
    }
    return tg_ir_slice(ir, tg_ir_reshape(ir, weight, reversed.shape), reversed);
}

/* Gives [N, O, windows, families, windows, families...]. */
static const tg_node *convolve_families(tg_ir *ir, const tg_node *node, const tg_node *weight,
                                        const tg_conv_attrs *conv)
{
    const tg_node *in[] = {node->in[0], families_as_outputs(ir, weight, conv->groups)};
    const tg_node *y = tg_ir_node(ir, TG_OP_CONV, conv, in, 2);

    int n = conv->stride.count;
    tg_shape families = lengths_of(weight, 2, n), joined = lengths_of(node, 0, 2);
    tg_shape split = tg_ints_join(&TG_SHAPE(joined.at[0], conv->groups), &families);
    tg_ints_push(&split, tg_node_length(weight, 1));
    tg_axes order = TG_AXES(0, 1, 2 + n);
    for (int i = 0; i < n; i++) {
        order = tg_ints_join(&order, &TG_AXES(split.count, 2 + i));
        tg_ints_push(&split, tg_node_length(y, 2 + i));
        joined = tg_ints_join(&joined, &TG_SHAPE(tg_node_length(y, 2 + i), families.at[i]));
    }
    return tg_ir_reshape(ir, tg_ir_transpose(ir, tg_ir_reshape(ir, y, split), order), joined);
}

/* The longer families of each axis from i on get convolutions of their own. To fill up the others
 * with zero taps would turn an infinite input into NaN where it does not reach. */
static const tg_node *convolve_from_axis(tg_ir *ir, const tg_node *node, const tg_node *weight,
                                         tg_conv_attrs conv, int i)
{
    if (i == conv.stride.count)
        return convolve_families(ir, node, weight, &conv);
    axis_plan p = plan_axis(node, i);
    const tg_node *parts[2];
    int count = p.longer ? 2 : 1;
    for (int part = 0; part < count; part++) {
        bool is_longer = p.longer && part == p.longer_last, is_late = is_longer && p.longer_last;
        int64_t first = is_longer ? 0 : p.longer, end = is_longer ? p.longer : p.families;
        int64_t taps = p.taps / p.families + is_longer;
        const tg_node *chosen =
            tg_ir_narrow(ir, weight, 2 + i, first, end - first + (taps - 1) * p.period);
        tg_window_attrs by_family = {TG_AXES(2 + i), TG_INTS(taps), TG_INTS(1), TG_INTS(p.period)};
        conv.dilation.at[i] = p.spacing;
        conv.before.at[i] = (taps - 1) * p.spacing - p.first_window - is_late;
        conv.after.at[i] = p.padding_after + is_late;
        parts[part] =
            convolve_from_axis(ir, node, tg_ir_window(ir, chosen, by_family), conv, i + 1);
    }
    return tg_ir_concat(ir, parts, count, 3 + 2 * i);
}

/* For each remainder by the stride, the family that reaches it, or -1. */
static const tg_node *family_of_each_remainder(tg_ir *ir, const axis_plan *p)
{
    const tg_node *families = positions(ir, TG_I64, TG_SHAPE(p->families), 0);
    const tg_node *reached = scaled(ir, families, (double)(p->dilation % p->stride));
    const tg_node *in[] = {tg_ir_filled(ir, tg_ir_type(ir, TG_I64, &TG_SHAPE(p->stride)), -1),
                           families, tg_ir_with_number(ir, TG_OP_REM, reached, (double)p->stride)};
    return tg_ir_node(ir, TG_OP_SCATTER, &(tg_scatter_attrs){TG_AXES(-1), TG_SCATTER_REPLACE}, in,
                      3);
}

/* Turns `axis` and the next, of windows and families, into the quotient and the remainder of the
 * output's position by the stride. */
static const tg_node *in_output_order(tg_ir *ir, const tg_node *y, int axis, const axis_plan *p)
{
    if (p->dilation == 1 || p->families == 1)
        return tg_ir_pad_zeros(ir, y, axis + 1, 0, p->stride - p->families);

    const tg_node *family = family_of_each_remainder(ir, p);
    const tg_node *lag = over(ir, times(ir, family, length_as(ir, family, p->dilation)),
                              length_as(ir, family, p->stride));
    tg_shape shape = y->type->shape;
    shape.at[axis + 1] = p->stride;
    const tg_node *quotient = positions(ir, TG_I64, shape, axis), *zero = number(ir, quotient, 0);
    const tg_node *window = minus(ir, quotient, along(ir, lag, quotient, TG_AXES(axis + 1)));
    family = along(ir, family, quotient, TG_AXES(axis + 1));
    const tg_node *is_unreached = less(ir, minimum(ir, window, family), zero);

    tg_gather_attrs gather = {tg_ints_span(0, shape.count)};
    gather.follows.at[axis] = gather.follows.at[axis + 1] = -1;
    const tg_node *in[] = {y, tg_ir_select(ir, is_unreached, zero, window),
                           maximum(ir, family, zero)};
    y = tg_ir_node(ir, TG_OP_GATHER, &gather, in, 3);
    return tg_ir_select(ir, is_unreached, number(ir, y, 0), y);
}

const tg_node *tg_lower_conv_transpose(tg_ir *ir, const tg_node *node)
{
    const tg_conv_transpose_attrs *transposed = &node->attrs->conv_transpose;
    int n = transposed->stride.count;
    tg_ints ones = tg_ints_filled(n, 1);
    tg_conv_attrs conv = {ones, ones, ones, ones, transposed->groups};
    const tg_node *y = convolve_from_axis(ir, node, node->in[1], conv, 0);

    tg_shape uncropped = node->type->shape;
    tg_slice_attrs wanted = {uncropped, tg_ints_filled(2 + n, 0), tg_ints_filled(2 + n, 1)};
    for (int i = 0; i < n; i++) {
        axis_plan p = plan_axis(node, i);
        y = in_output_order(ir, y, 2 + 2 * i, &p);
        uncropped.at[2 + i] = tg_expr_mul(ir, tg_node_length(y, 2 + 2 * i), p.stride);
        wanted.start.at[2 + i] =
            transposed->before.at[i] - p.first_window * p.stride - p.longer_last * p.longer;
    }
    y = tg_ir_reshape(ir, biased(ir, y, operand(node, 2), 1), uncropped);
    return tg_ir_slice(ir, y, wanted);
}
