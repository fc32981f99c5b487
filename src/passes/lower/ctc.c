/* The forward recursion of CTC in log space, as a scan over the frames. The states of a sample are
 * its labels with a blank before, between and after them. */
#include "passes/lower/lower.h"

#include <math.h>

/* Where all terms are -inf, the result is too and the gradient is zero. */
static const tg_node *log_sum_exp(tg_ir *ir, const tg_node *const *terms, int count)
{
    const tg_node *peak = terms[0], *never = number(ir, peak, -INFINITY), *sum = NULL;
    for (int i = 1; i < count; i++)
        peak = maximum(ir, peak, terms[i]);
    const tg_node *is_empty = equal(ir, peak, never);
    peak = tg_ir_select(ir, is_empty, number(ir, peak, 0), peak);
    for (int i = 0; i < count; i++) {
        const tg_node *term = tg_ir_unary(ir, TG_OP_EXP, minus(ir, terms[i], peak));
        sum = sum ? plus(ir, sum, term) : term;
    }
    sum = tg_ir_select(ir, is_empty, number(ir, sum, 1), sum);
    return tg_ir_select(ir, is_empty, never, plus(ir, tg_ir_unary(ir, TG_OP_LOG, sum), peak));
}

static const tg_node *padded(tg_ir *ir, const tg_node *x, double value, int before, int after)
{
    const tg_node *fill = tg_ir_scalar(ir, x->type->dtype, value);
    return tg_ir_pad_axis(ir, x, fill, tg_node_rank(x) - 1, before, after);
}

/* x[n, state - distance] */
static const tg_node *earlier(tg_ir *ir, const tg_node *x, int distance, double otherwise)
{
    return tg_ir_narrow(ir, padded(ir, x, otherwise, distance, 0), 1, 0, tg_node_length(x, 1));
}

static const tg_node *all_of(tg_ir *ir, const tg_node *x)
{
    return tg_ir_reduce(ir, TG_OP_MINIMUM, x, tg_ints_span(0, tg_node_rank(x)));
}

static const tg_node *all_below(tg_ir *ir, const tg_node *x, tg_dim end)
{
    return all_of(ir, both(ir, less(ir, number(ir, x, -1), x), less(ir, x, length_as(ir, x, end))));
}

/* Whether each position along `axis` of a matrix is below its sample's length. */
static const tg_node *is_within(tg_ir *ir, tg_shape shape, int axis, const tg_node *lengths)
{
    const tg_node *position = positions(ir, TG_I64, shape, axis);
    return less(ir, position, along(ir, lengths, position, TG_AXES(1 - axis)));
}

/* The class of each state, [N, 2 S + 1], once all the integers are checked. */
static const tg_node *state_classes(tg_ir *ir, const tg_node *node, const tg_node *frame_counts,
                                    const tg_node *label_counts)
{
    const tg_node *scores = node->in[0], *labels = tg_ir_cast(ir, node->in[1], TG_I64);
    tg_dim batch = tg_node_length(labels, 0), most = tg_node_length(labels, 1);
    int blank = node->attrs->ctc.blank;
    const tg_node *is_used = is_within(ir, labels->type->shape, 1, label_counts);
    const tg_node *blanks = number(ir, labels, blank);
    const tg_node *is_bad = both(ir, is_used, equal(ir, labels, blanks));
    labels = tg_ir_select(ir, is_used, labels, blanks);

    const tg_node *is_sound = all_of(ir, tg_ir_unary(ir, TG_OP_NOT, is_bad));
    is_sound = both(ir, is_sound, all_below(ir, labels, tg_node_length(scores, 2)));
    is_sound = both(ir, is_sound, all_below(ir, label_counts, tg_expr_add(ir, most, 1)));
    is_sound = both(ir, is_sound,
                    all_below(ir, frame_counts, tg_expr_add(ir, tg_node_length(scores, 0), 1)));

    const tg_node *pairs =
        padded(ir, tg_ir_reshape(ir, labels, TG_SHAPE(batch, most, 1)), blank, 1, 0);
    pairs = tg_ir_reshape(ir, pairs, TG_SHAPE(batch, tg_expr_mul(ir, most, 2)));
    return tg_ir_binary(ir, TG_OP_CHECK, padded(ir, pairs, blank, 0, 1), is_sound);
}

/* From the totals so far, a frame's scores, which samples have that frame, and the classes. A state
 * is reached from itself, from the one before, or across a blank from a different label. */
static const tg_region *one_frame(tg_ir *ir, const tg_type *totals, const tg_type *classes)
{
    const tg_type *flags = tg_ir_type(ir, TG_BOOL, &TG_SHAPE(totals->shape.at[0]));
    const tg_node *in[] = {tg_ir_param(ir, 0, totals), tg_ir_param(ir, 1, totals),
                           tg_ir_param(ir, 2, flags), tg_ir_param(ir, 3, classes)};
    const tg_node *total = in[0], *is_repeat = equal(ir, in[3], earlier(ir, in[3], 2, -1));
    const tg_node *ways[] = {total, earlier(ir, total, 1, -INFINITY),
                             tg_ir_select(ir, is_repeat, number(ir, total, -INFINITY),
                                          earlier(ir, total, 2, -INFINITY))};
    const tg_node *next = plus(ir, log_sum_exp(ir, ways, TG_COUNT_OF(ways)), in[1]);
    next = tg_ir_select(ir, along(ir, in[2], total, TG_AXES(0)), next, total);
    return tg_ir_region(ir, (tg_nodes){in, TG_COUNT_OF(in)}, (tg_nodes){&next, 1});
}

/* totals[n, states[n]], or -inf if that state is negative. */
static const tg_node *total_at(tg_ir *ir, const tg_node *totals, const tg_node *states)
{
    const tg_node *state = positions(ir, TG_I64, totals->type->shape, 1);
    const tg_node *is_it = equal(ir, state, along(ir, states, state, TG_AXES(0)));
    const tg_node *total = tg_ir_reduce(
        ir, TG_OP_ADD, tg_ir_select(ir, is_it, totals, number(ir, totals, 0)), TG_AXES(1));
    return tg_ir_select(ir, less(ir, states, number(ir, states, 0)), number(ir, total, -INFINITY),
                        total);
}

const tg_node *tg_lower_ctc_loss(tg_ir *ir, const tg_node *node)
{
    const tg_node *frame_counts = tg_ir_cast(ir, node->in[2], TG_I64);
    const tg_node *label_counts = tg_ir_cast(ir, node->in[3], TG_I64);
    const tg_node *classes = state_classes(ir, node, frame_counts, label_counts);
    tg_dim frames = tg_node_length(node->in[0], 0);
    tg_shape states = classes->type->shape, all = tg_ints_join(&TG_SHAPE(frames), &states);

    const tg_node *has_frame = is_within(ir, TG_SHAPE(frames, states.at[0]), 0, frame_counts);
    const tg_node *picked[] = {node->in[0], tg_ir_broadcast(ir, classes, all, TG_AXES(1, 2))};
    const tg_node *scores =
        tg_ir_node(ir, TG_OP_GATHER, &(tg_gather_attrs){TG_AXES(0, 1, -1)}, picked, 2);
    scores = tg_ir_select(ir, along(ir, has_frame, scores, TG_AXES(0, 1)), scores,
                          number(ir, scores, 0));

    const tg_type *type = tg_ir_type(ir, scores->type->dtype, &states);
    const tg_node *is_first = equal(ir, positions(ir, TG_I64, states, 1), number(ir, classes, 0));
    const tg_node *in[] = {
        tg_ir_select(ir, is_first, tg_ir_filled(ir, type, 0), tg_ir_filled(ir, type, -INFINITY)),
        scores, has_frame, classes};
    tg_scan_attrs scan = {frames, .carried = 1, .sliced = 2,
                          .body = one_frame(ir, type, classes->type)};
    const tg_node *totals = tg_ir_result(ir, tg_ir_node(ir, TG_OP_SCAN, &scan, in, 4), 0);

    const tg_node *last = scaled(ir, label_counts, 2);
    const tg_node *ends[] = {total_at(ir, totals, last),
                             total_at(ir, totals, shifted(ir, last, -1))};
    const tg_node *zero = number(ir, ends[0], 0), *loss = minus(ir, zero, log_sum_exp(ir, ends, 2));
    if (!node->attrs->ctc.zero_infinity)
        return loss;
    return tg_ir_select(ir, equal(ir, loss, number(ir, loss, INFINITY)), zero, loss);
}
