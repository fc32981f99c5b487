#include "api/check.h"
#include "api/nn/fit.h"
#include "ir/formulas.h"
#include "tgraph/training.h"

#include <math.h>

static const tg_node *widened(tg_ir *ir, const tg_node *x)
{
    tg_check_family(x->type->dtype, TG_FLOAT);
    return tg_ir_widened(ir, x);
}

static const tg_node *fitted(tg_ir *ir, const tg_node *target, tg_shape shape)
{
    tg_fit_shape(ir, &target, shape);
    if (!tg_ints_equal(&target->type->shape, &shape))
        tg_fail(TG_ERR_SHAPE, "the target must have the shape %s", tg_ints_text(ir, &shape));
    return target;
}

/* `counts` is 1 for each loss that a mean counts, or NULL if all do. */
static const tg_node *reduced(tg_ir *ir, const tg_node *losses, const tg_node *counts,
                              tg_loss_reduction reduction)
{
    tg_axes all = tg_ints_span(0, tg_node_rank(losses));
    const tg_node *sum = tg_ir_reduce(ir, TG_OP_ADD, losses, all);
    switch (reduction) {
    case TG_LOSS_MEAN:
        return counts ? over(ir, sum, tg_ir_reduce(ir, TG_OP_ADD, counts, all))
                      : mean_over(ir, losses, all);
    case TG_LOSS_SUM:
        return sum;
    case TG_LOSS_EACH:
        return losses;
    }
    tg_fail(TG_ERR_ARG, "%d is not a tg_loss_reduction", (int)reduction);
}

static const tg_node *build_squared_error(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    const tg_node *target = widened(ir, fitted(ir, in[1], in[0]->type->shape));
    const tg_node *error = minus(ir, widened(ir, in[0]), target);
    const tg_node *loss =
        reduced(ir, times(ir, error, error), NULL, *(const tg_loss_reduction *)call->args);
    return tg_ir_cast(ir, loss, in[0]->type->dtype);
}

tg_tensor *tg_squared_error(tg_tensor *prediction, tg_tensor *target, tg_loss_reduction reduction)
{
    return TG_RECORD("squared_error", build_squared_error, TG_OPERANDS(prediction, target),
                     .args = &reduction);
}

static const tg_node *at_labels(tg_ir *ir, const tg_node *scores, const tg_node *labels)
{
    tg_gather_attrs gather = {tg_ints_span(0, tg_node_rank(labels))};
    tg_ints_push(&gather.follows, -1);
    return tg_ir_node(ir, TG_OP_GATHER, &gather, (const tg_node *[]){scores, labels}, 2);
}

/* A class that is ruled out by a logit of -inf costs nothing if its probability is 0. */
static const tg_node *expected_score(tg_ir *ir, const tg_node *scores, const tg_node *targets)
{
    const tg_node *weights = widened(ir, fitted(ir, targets, scores->type->shape));
    const tg_node *zero = number(ir, scores, 0);
    const tg_node *is_moot =
        both(ir, equal(ir, weights, zero), equal(ir, scores, number(ir, scores, -INFINITY)));
    const tg_node *terms = times(ir, weights, tg_ir_select(ir, is_moot, zero, scores));
    return tg_ir_reduce(ir, TG_OP_ADD, terms, TG_AXES(tg_node_rank(scores) - 1));
}

static const tg_node *build_cross_entropy(tg_ir *ir, const tg_node **in, const tg_call *call)
{
    const tg_cross_entropy_options *options = call->args;
    if (!(options->smoothing >= 0 && options->smoothing <= 1))
        tg_fail(TG_ERR_ARG, "smoothing is %g but must lie in [0, 1]", options->smoothing);
    const tg_node *logits = widened(ir, in[0]), *score, *counts = NULL, *is_padding = NULL;
    int last = tg_checked_axis(-1, tg_node_rank(logits));
    const tg_node *scores =
        tg_ir_node(ir, TG_OP_LOG_SOFTMAX, &(tg_softmax_attrs){last}, &logits, 1);

    if (tg_dtype_is(in[1]->type->dtype, TG_INTEGER)) {
        tg_axes rows = tg_ints_span(0, last);
        const tg_node *labels = fitted(ir, in[1], tg_ints_pick(&logits->type->shape, &rows));
        if (options->skip_negative) {
            is_padding = less(ir, labels, number(ir, labels, 0));
            counts = tg_ir_cast(ir, tg_ir_unary(ir, TG_OP_NOT, is_padding), scores->type->dtype);
            labels = maximum(ir, labels, number(ir, labels, 0));
        }
        score = at_labels(ir, scores, labels);
    } else {
        score = expected_score(ir, scores, in[1]);
    }
    if (options->smoothing)
        score = plus(ir, scaled(ir, score, 1 - options->smoothing),
                     scaled(ir, mean_over(ir, scores, TG_AXES(last)), options->smoothing));

    const tg_node *losses = tg_ir_unary(ir, TG_OP_NEG, score);
    if (is_padding)
        losses = tg_ir_select(ir, is_padding, number(ir, losses, 0), losses);
    return tg_ir_cast(ir, reduced(ir, losses, counts, options->reduction), in[0]->type->dtype);
}

tg_tensor *tg_cross_entropy(tg_tensor *logits, tg_tensor *targets,
                            const tg_cross_entropy_options *options)
{
    static const tg_cross_entropy_options defaults;
    return TG_RECORD("cross_entropy", build_cross_entropy, TG_OPERANDS(logits, targets),
                     .args = options ? options : &defaults);
}
