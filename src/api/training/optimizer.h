/* The inside of a tg_optimizer. It lies in its graph's arena. */
#ifndef TG_API_TRAINING_OPTIMIZER_H
#define TG_API_TRAINING_OPTIMIZER_H

#include "api/handle.h"
#include "tgraph/training.h"

enum { TG_MOST_MOMENTS = 2 };

#define TG_STEPS_NAME "optimizer.steps"

/* The running averages of a parameter's gradient and of its square, as far as the rule has them. */
typedef struct {
    tg_tensor *at[TG_MOST_MOMENTS];
    tg_tensor *steps; /* that they have seen; NULL while that is every step of the optimizer */
    const char *steps_name;
} tg_moments;

typedef TG_VEC(tg_tensor *) tg_tensors;

/* Writes the next values of the parameters whose gradient is not NULL, and of their moments.
 * `rate` is an f64 scalar. */
typedef void tg_update_rule(tg_optimizer *optimizer, tg_tensor *const *gradients, tg_tensor *rate);

struct tg_optimizer {
    tg_graph *graph;
    tg_update_rule *update;
    int moment_count;
    bool counts_steps; /* the rule asks how many the moments have seen */
    union {
        tg_sgd_options sgd;
        tg_adamw_options adamw;
    };

    tg_arena arena;     /* of its lists and names */
    tg_tensors tensors; /* all of them */
    tg_names names;
    tg_map by_name;

    bool is_recording;  /* a step, whose callbacks are running */
    bool is_in_program; /* by tg_record_train_step */
    tg_tensor *steps;   /* i64, counting the one that is being recorded */
    tg_tensors parameters;
    TG_VEC(tg_moments) moments; /* by parameter */
};

/* A copy of `settings` that has its own state and no parameters, or NULL on failure. */
tg_optimizer *tg_optimizer_new(const char *call, const tg_optimizer *settings);

/* Gives a parameter a count of steps of its own, which starts as `steps`. */
tg_tensor *tg_optimizer_count_apart(tg_optimizer *optimizer, int parameter, tg_tensor *steps);

/* Notes that no run of a program so far has left its tensors behind. */
void tg_optimizer_mark_current(const tg_optimizer *optimizer);

/* `x`, from a call of the API, unless that left an error in the graph, which then unwinds. */
static inline tg_tensor *tg_sound(const tg_graph *g, tg_tensor *x)
{
    if (g->error.status)
        tg_fail(g->error.status, "%s", g->error.message);
    return x;
}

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
