/* The layers that act differently in training, composed of other calls. */
#include "api/conform.h"
#include "api/handle.h"
#include "tgraph/tgraph.h"

tg_tensor *tg_dropout(tg_tensor *x, tg_tensor *key, double probability)
{
    tg_graph *g = tg_graph_of(x ? x : key);
    if (!(probability >= 0 && probability <= 1))
        tg_graph_fail(g, TG_ERR_ARG, "dropout: the probability is %g but must lie in [0, 1]",
                      probability);
    if (x && !tg_dtype_is(tg_dtype_of(x), TG_FLOAT))
        tg_graph_fail(g, TG_ERR_DTYPE, "dropout: x is %s, not a float",
                      tg_dtype_name(tg_dtype_of(x)));
    tg_scope_begin(g);
    tg_shape shape = tg_shape_of(x);
    tg_tensor *drops = tg_random_bernoulli(key, tg_full(g, TG_F32, shape, probability), shape);
    tg_tensor *kept = tg_mul_scalar(x, probability < 1 ? 1 / (1 - probability) : 0);
    tg_tensor *result = tg_keep(tg_where(drops, tg_zeros(g, tg_dtype_of(x), shape), kept));
    tg_scope_end(g);
    return result;
}

static void move_towards(tg_tensor *running, tg_tensor *current, double share)
{
    tg_tensor *distance = tg_sub(tg_cast(tg_detach(current), tg_dtype_of(running)), running);
    tg_add_(running, tg_mul_scalar(distance, share));
}

static tg_tensor *by_row(tg_tensor *channels, const tg_tensor *rows)
{
    tg_shape column = tg_ints_filled(tg_rank(rows), 1);
    column.at[0] = tg_length(rows, 0);
    return tg_reshape(channels, column);
}

static bool has_channels(const tg_tensor *operand, const tg_tensor *x)
{
    return !operand ||
           (tg_rank(operand) == 1 &&
            tg_may_be_equal(&tg_graph_of(x)->ir, tg_length(operand, 0), tg_length(x, 1)));
}

/* One value has no sample variance. A symbolic count is checked by each run. */
static void require_two_values(void *data)
{
    const tg_tensor *x = data;
    tg_graph *g = tg_graph_of(x);
    tg_shape others = tg_shape_of(x);
    others.at[1] = 1;
    tg_dim spare = tg_expr_sub(&g->ir, tg_expr_product(&g->ir, &others), 2);
    if (tg_expr_at_most(&g->ir, spare, -1))
        tg_fail(TG_ERR_SHAPE, "x is %s, but each channel needs more than one value",
                tg_type_text(&g->ir, x->value->type));
    if (!tg_expr_at_most(&g->ir, 0, spare))
        TG_PUSH(
            &g->arena, g->requirements,
            (tg_requirement){spare, "batch_norm_training: each channel needs more than one value"});
}

/* With the channels first, this is a layer norm. Its sums are the statistics' too, and merge. */
tg_tensor *tg_batch_norm_training(tg_tensor *x, tg_tensor *mean, tg_tensor *variance,
                                  tg_tensor *scale, tg_tensor *bias, double momentum,
                                  double epsilon)
{
    tg_graph *g = tg_graph_of(x);
    if (tg_rank(x) < 2 || !has_channels(mean, x) || !has_channels(variance, x) ||
        !has_channels(scale, x) || !has_channels(bias, x))
        tg_graph_fail(g, TG_ERR_SHAPE,
                      "batch_norm_training: x must be [N, C, ...], and the other operands [C]");
    if (!(momentum >= 0 && momentum <= 1))
        tg_graph_fail(g, TG_ERR_ARG, "batch_norm_training: momentum is %g but must lie in [0, 1]",
                      momentum);
    if (tg_graph_try(g, "batch_norm_training", require_two_values, x))
        return NULL;

    tg_scope_begin(g);
    tg_tensor *rows = tg_swap_axes(x, 0, 1);
    tg_axes within = tg_ints_span(1, tg_rank(x));
    tg_tensor *normal = tg_layer_norm(rows, 1, by_row(scale, rows), by_row(bias, rows), epsilon);
    tg_tensor *result = tg_keep(tg_swap_axes(normal, 0, 1));
    if (mean)
        move_towards(mean, tg_mean(rows, within, TG_DROP_AXES), momentum);
    if (variance)
        move_towards(variance, tg_variance(rows, within, 1, TG_DROP_AXES), momentum);
    tg_scope_end(g);
    return tg_graph_status(g) ? NULL : result;
}
