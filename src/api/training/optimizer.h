/* The inside of a tg_optimizer. It lies in its graph's arena. */
#ifndef TG_API_TRAINING_OPTIMIZER_H
#define TG_API_TRAINING_OPTIMIZER_H

#include "api/handle.h"
#include "tgraph/training.h"

enum { TG_MOST_MOMENTS = 2 };

/* The running averages of a parameter's gradient and of its square, as far as the rule has them. */
typedef struct {
    tg_tensor *at[TG_MOST_MOMENTS];
} tg_moments;

typedef TG_VEC(tg_tensor *) tg_tensors;

/* Writes the next values of all parameters and moments. `rate` is an f64 scalar. */
typedef void tg_update_rule(tg_optimizer *optimizer, tg_tensor *const *gradients, tg_tensor *rate);

struct tg_optimizer {
    tg_graph *graph;
    tg_update_rule *update;
    int moment_count;
    union {
        tg_sgd_options sgd;
        tg_adamw_options adamw;
    };

    tg_tensors tensors; /* all of them */
    tg_names names;
    tg_map by_name;

    bool is_recording; /* a step, whose callbacks are running */
    tg_tensor *steps;  /* i64, counting the one that is being recorded */
    tg_tensors parameters;
    TG_VEC(tg_moments) moments; /* by parameter */
};

/* A copy of `settings` that has its own state and no parameters, or NULL on failure. */
tg_optimizer *tg_optimizer_new(const char *call, const tg_optimizer *settings);

static inline void tg_optimizer_check_idle(const tg_optimizer *optimizer)
{
    if (optimizer->is_recording)
        tg_fail(TG_ERR_ARG, "it cannot be called by the objective of a step");
}

static inline tg_graph *tg_optimizer_graph(const tg_optimizer *optimizer)
{
    return optimizer ? optimizer->graph : NULL;
}

#endif
