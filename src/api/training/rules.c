/* The rules by which optimizers update. Half-precision parameters have their moments in f32. */
#include "api/training/optimizer.h"
#include "tgraph/tgraph.h"

#include <math.h>

/* x * scalar, in the dtype of x and whether or not the graph is strict. */
static tg_tensor *times(tg_tensor *x, tg_tensor *scalar)
{
    return tg_mul(x, tg_broadcast_to(tg_cast(scalar, tg_dtype_of(x)), tg_shape_of(x)));
}

static tg_tensor *widened(tg_tensor *x)
{
    return tg_cast(x, tg_working_dtype(tg_dtype_of(x)));
}

static void descend(tg_tensor *parameter, tg_tensor *from, tg_tensor *step)
{
    tg_assign(parameter, tg_cast(tg_sub(from, step), tg_dtype_of(parameter)));
}

static void update_by_sgd(tg_optimizer *o, tg_tensor *const *gradients, tg_tensor *rate)
{
    for (int i = 0; i < o->parameters.count; i++) {
        if (!gradients[i])
            continue;
        tg_tensor *x = widened(o->parameters.at[i]), *slope = widened(gradients[i]);
        tg_tensor *velocity = o->moments.at[i].at[0];
        if (o->sgd.weight_decay)
            slope = tg_add(slope, tg_mul_scalar(x, o->sgd.weight_decay));
        if (velocity) {
            tg_add_(tg_mul_scalar_(velocity, o->sgd.momentum), tg_detach(slope));
            slope = o->sgd.nesterov ? tg_add(slope, tg_mul_scalar(velocity, o->sgd.momentum))
                                    : velocity;
        }
        descend(o->parameters.at[i], x, times(slope, rate));
    }
}

static tg_tensor *blend_in(tg_tensor *average, tg_tensor *sample, double beta)
{
    return tg_add_(tg_mul_scalar_(average, beta), tg_mul_scalar(sample, 1 - beta));
}

/* 1 - beta^steps: the weight of the samples in an average that started at zero. */
static tg_tensor *weight_so_far(tg_tensor *steps, double beta)
{
    steps = tg_cast(steps, TG_F64);
    return tg_scalar_sub(1, tg_pow(tg_scalar_like(steps, beta), steps));
}

/* The factors of the mean and of the root of the square that correct their bias. */
typedef struct {
    tg_tensor *step_size, *spread;
} corrections;

static corrections corrections_at(const tg_adamw_options *adamw, tg_tensor *steps, tg_tensor *rate)
{
    tg_tensor *step_size = tg_div(rate, weight_so_far(steps, adamw->beta1));
    return (corrections){step_size, tg_rsqrt(weight_so_far(steps, adamw->beta2))};
}

static void update_by_adamw(tg_optimizer *o, tg_tensor *const *gradients, tg_tensor *rate)
{
    const tg_adamw_options *adamw = &o->adamw;
    corrections shared = corrections_at(adamw, o->steps, rate);
    tg_tensor *decay = tg_affine(rate, -adamw->weight_decay, 1);
    for (int i = 0; i < o->parameters.count; i++) {
        if (!gradients[i])
            continue;
        const tg_moments *moments = &o->moments.at[i];
        corrections by = moments->steps
                             ? corrections_at(adamw, tg_add_scalar_(moments->steps, 1), rate)
                             : shared;
        tg_tensor *slope = tg_detach(widened(gradients[i]));
        tg_tensor *mean = blend_in(moments->at[0], slope, adamw->beta1);
        tg_tensor *square = blend_in(moments->at[1], tg_square(slope), adamw->beta2);
        tg_tensor *spread = tg_add_scalar(times(tg_sqrt(square), by.spread), adamw->epsilon);
        descend(o->parameters.at[i], times(widened(o->parameters.at[i]), decay),
                tg_div(times(mean, by.step_size), spread));
    }
}

static double or_default(double option, double by_default)
{
    if (option == TG_ZERO)
        return 0;
    return option ? option : by_default;
}

static void check_below(tg_graph *g, const char *call, const char *name, double value, double limit)
{
    if (!(value >= 0 && value < limit))
        tg_graph_fail(g, TG_ERR_ARG, "%s: %s is %g but must lie in [0, %g)", call, name, value,
                      limit);
}

tg_optimizer *tg_sgd(tg_graph *g, const tg_sgd_options *options)
{
    tg_sgd_options sgd = options ? *options : (tg_sgd_options){};
    check_below(g, "sgd", "momentum", sgd.momentum, 1);
    check_below(g, "sgd", "weight_decay", sgd.weight_decay, INFINITY);
    return tg_optimizer_new("sgd", &(tg_optimizer){g, update_by_sgd, sgd.momentum > 0, .sgd = sgd});
}

tg_optimizer *tg_adamw(tg_graph *g, const tg_adamw_options *options)
{
    tg_adamw_options adamw = options ? *options : (tg_adamw_options){};
    adamw.beta1 = or_default(adamw.beta1, 0.9);
    adamw.beta2 = or_default(adamw.beta2, 0.999);
    adamw.epsilon = or_default(adamw.epsilon, 1e-8);
    check_below(g, "adamw", "beta1", adamw.beta1, 1);
    check_below(g, "adamw", "beta2", adamw.beta2, 1);
    check_below(g, "adamw", "epsilon", adamw.epsilon, INFINITY);
    check_below(g, "adamw", "weight_decay", adamw.weight_decay, INFINITY);
    return tg_optimizer_new("adamw", &(tg_optimizer){g, update_by_adamw, 2, true, .adamw = adamw});
}
