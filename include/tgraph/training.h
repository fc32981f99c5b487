/* Losses, the layers that act differently in training, optimizers and checkpoints. */
#ifndef TGRAPH_TRAINING_H
#define TGRAPH_TRAINING_H

#include "tgraph/program.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Losses */

typedef enum { TG_LOSS_MEAN, TG_LOSS_SUM, TG_LOSS_EACH } tg_loss_reduction;

/** (prediction - target)^2, of floats of one shape. */
TG_API TG_NODISCARD tg_tensor *tg_squared_error(tg_tensor *prediction, tg_tensor *target,
                                                tg_loss_reduction reduction);

typedef struct {
    tg_loss_reduction reduction;
    double smoothing;   /**< The share of each target that is spread over all classes. */
    bool skip_negative; /**< A negative label marks padding, which has no loss and no count. */
} tg_cross_entropy_options;

/** -sum(target * log_softmax(logits)) over the last axis of `logits` [..., C]. `targets` holds
 *  integer labels [...] or probabilities [..., C]. A label outside 0..C-1 is TG_ERR_RANGE. */
TG_API TG_NODISCARD tg_tensor *tg_cross_entropy(tg_tensor *logits, tg_tensor *targets,
                                                const tg_cross_entropy_options *options);

/* Layers */

/** Zeroes each element with `probability`, in [0, 1], and divides the rest by 1 - probability.
 *  Give each call a fresh `key`, such as from tg_random_next. */
TG_API TG_NODISCARD tg_tensor *tg_dropout(tg_tensor *x, tg_tensor *key, double probability);

/** tg_batch_norm by the statistics of x [N, C, ...] itself. `mean` and `variance`, which are
 *  optional, move in place towards those by the share `momentum`, usually 0.1. Fewer than two
 *  values a channel are TG_ERR_SHAPE, for symbolic lengths in each run. */
TG_API TG_NODISCARD tg_tensor *tg_batch_norm_training(tg_tensor *x, tg_tensor *mean,
                                                      tg_tensor *variance, tg_tensor *scale,
                                                      tg_tensor *bias, double momentum,
                                                      double epsilon);

/* Optimizers. Each holds named tensors: parameters, other states of the model, and its own, which
 * are "optimizer.steps" and, for a parameter NAME, "optimizer.NAME.mean" and ".square". AdamW adds
 * "optimizer.NAME.steps" once that parameter has missed a step, or if it joined after one. An
 * optimizer belongs to its graph, which keeps any error. The rules are PyTorch's. */

typedef struct tg_optimizer tg_optimizer;

typedef struct {
    double momentum;
    double weight_decay; /**< Times the parameter, is added to its gradient. */
    bool nesterov;
} tg_sgd_options;

/** For a beta or an epsilon of 0, write TG_ZERO. */
typedef struct {
    double beta1, beta2; /**< By default 0.9 and 0.999. */
    double epsilon;      /**< By default 1e-8. */
    double weight_decay; /**< By default none, which is Adam. */
} tg_adamw_options;

/** An optimizer with no parameters yet. */
TG_API TG_NODISCARD tg_optimizer *tg_sgd(tg_graph *g, const tg_sgd_options *options);
TG_API TG_NODISCARD tg_optimizer *tg_adamw(tg_graph *g, const tg_adamw_options *options);

/** Releases an optimizer and all its tensors ahead of their graph. Results computed from them, such
 *  as by tg_detach, stay valid. Accepts NULL. */
TG_API void tg_release_optimizer(tg_optimizer *optimizer);

/** A variable that starts as `initial`, a float tensor of plain lengths, and that each step
 *  updates. It lasts as long as the optimizer. TG_ERR_ARG if the name is taken. */
TG_API tg_tensor *tg_parameter(tg_optimizer *optimizer, const char *name, tg_tensor *initial);

/** The same for a tensor that the objective itself writes to, such as a running mean or a key. */
TG_API tg_tensor *tg_model_state(tg_optimizer *optimizer, const char *name, tg_tensor *initial);

/** The tensor of that name. TG_ERR_ARG if there is none. */
TG_API tg_tensor *tg_optimizer_tensor(const tg_optimizer *optimizer, const char *name);

/** What a step minimizes. The callbacks record tensor calls, in a scope of their own. */
typedef struct {
    tg_tensor *(*loss)(void *context); /**< Gives one float, from the parameters. */
    void *context;
    /** Optional. May replace the gradients, which are in the order of the parameters, for example
     *  to clip them or to sum them over processes. A parameter that the loss does not reach gets
     *  zeros, and is updated only if it comes back with something else. */
    void (*adjust)(tg_tensor **gradients, int count, void *context);
} tg_objective;

/** Computes the loss, its gradients and the update as one compiled program, and gives the loss, or
 *  NaN on failure. Later steps with the same calls compile nothing, whatever their data and rate.
 *  A parameter that the loss does not reach stays as it is, and so do its moments. Whatever the
 *  objective writes in place is computed with the step, and is detached.
 *
 *  The optimizer's tensors are updated in their own memory, unless a tensor that you still hold
 *  needs an old value. After a failure they are as they were. */
TG_API double tg_train_step(tg_optimizer *optimizer, const tg_objective *objective,
                            double learning_rate);

/** Records a step for tg_compile or tg_write_object, and gives the loss. Each tensor of the
 *  optimizer becomes a state of the program, under its name, and itself keeps its value.
 *  `learning_rate` is a float scalar, such as a named input. */
TG_API TG_NODISCARD tg_tensor *tg_record_train_step(tg_optimizer *optimizer,
                                                    const tg_objective *objective,
                                                    tg_tensor *learning_rate);

/** Copy all the optimizer's tensors to or from the states of such a program, or on failure none.
 *  `inputs` are its buffers, as for tg_program_run; only those of these states are touched. The
 *  optimizer may be any that has the same tensors. */
TG_API tg_status tg_copy_to_states(tg_optimizer *optimizer, const tg_program *program,
                                   const tg_buffer *inputs);
TG_API tg_status tg_copy_from_states(tg_optimizer *optimizer, const tg_program *program,
                                     const tg_buffer *inputs);

/** Writes all the optimizer's tensors as a safetensors file, which is replaced whole or not at
 *  all. TG_ERR_ARG if a program of its step has run since they were last copied or written. */
TG_API tg_status tg_save_checkpoint(tg_optimizer *optimizer, const char *path);

/** Reads them all back, or on failure none. The file must hold each in its dtype and shape. */
TG_API tg_status tg_load_checkpoint(tg_optimizer *optimizer, const char *path);

#ifdef __cplusplus
}
#endif

#endif
