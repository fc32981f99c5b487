/* Losses, optimizers and checkpoints, and what a long loop of steps costs. */
#include "folder.h"
#include "heap.h"
#include "tensors.h"

#include <math.h>
#include <string.h>

START_TEST(cross_entropy_takes_labels_or_probabilities)
{
    tg_tensor *logits = tg_log(TENSOR(TG_F64, TG_SHAPE(2, 3), 1, 1, 2, 0, 3, 1));
    tg_cross_entropy_options each = {TG_LOSS_EACH}, padded = {.skip_negative = true};
    CHECK_CLOSE(tg_cross_entropy(logits, VECTOR(TG_U8, 2, 2), &each), "f64[2]", 1e-12, log(2),
                log(4));
    CHECK_CLOSE(tg_cross_entropy(logits, VECTOR(TG_I64, 0, -100), &padded), "f64[]", 1e-12, log(4));
    tg_tensor *shares = TENSOR(TG_F64, TG_SHAPE(2, 3), 0.5, 0, 0.5, 0, 0, 1);
    CHECK_CLOSE(tg_cross_entropy(logits, shares, &each), "f64[2]", 1e-12, log(8) / 2, log(4));
    CHECK_CLOSE(tg_cross_entropy(tg_log(VECTOR(TG_F64, 1, 3)), tg_integer(graph, TG_I32, 0),
                                 &(tg_cross_entropy_options){.smoothing = 0.5}),
                "f64[]", 1e-12, 0.75 * log(4) + 0.25 * log(4.0 / 3));
    CHECK_RUN_FAILS(tg_cross_entropy(logits, VECTOR(TG_I64, 0, -1), NULL), TG_ERR_RANGE);
    CHECK_RUN_FAILS(tg_cross_entropy(logits, VECTOR(TG_I64, 3, 0), NULL), TG_ERR_RANGE);
}
END_TEST

START_TEST(squared_error_never_broadcasts)
{
    tg_tensor *x = VECTOR(TG_F32, 1, 2);
    CHECK_TENSOR(tg_squared_error(x, VECTOR(TG_F32, 0, 5), TG_LOSS_MEAN), "f32[]", 5);
    CHECK_TENSOR(tg_squared_error(x, VECTOR(TG_F32, 0, 5), TG_LOSS_SUM), "f32[]", 10);
    CHECK_REFUSED(tg_squared_error(x, tg_unsqueeze(x, 1), TG_LOSS_MEAN), TG_ERR_SHAPE,
                  "squared_error(f32[2], f32[2,1]): the target must have the shape [2]");
}
END_TEST

START_TEST(dropout_keeps_the_mean_and_masks_the_gradient_alike)
{
    tg_tensor *key = tg_random_key(graph, 1);
    tg_tensor *x = tg_require_grad(tg_ones(graph, TG_F32, TG_SHAPE(10000)));
    tg_tensor *y = tg_dropout(x, key, 0.75);
    ck_assert_double_eq_tol(tg_item(tg_mean(y, TG_ALL_AXES, TG_DROP_AXES)), 1, 0.06);
    ck_assert_double_eq(tg_item(tg_max(y, TG_ALL_AXES, TG_DROP_AXES)), 4);
    CHECK_NUMBERS(tg_grad(tg_sum(y, TG_ALL_AXES, TG_DROP_AXES), x), numbers_of(y), 0);
    CHECK_TENSOR(tg_dropout(VECTOR(TG_F32, 3, INFINITY), key, 1), "f32[2]", 0, 0);
    CHECK_TENSOR(tg_dropout(VECTOR(TG_F32, 3, 4), key, 0), "f32[2]", 3, 4);
    CHECK_REFUSED(tg_dropout(x, key, 2), TG_ERR_ARG,
                  "dropout: the probability is 2 but must lie in [0, 1]");
}
END_TEST

START_TEST(batch_norm_moves_its_running_statistics)
{
    tg_tensor *mean = VECTOR(TG_F32, 0, 0), *variance = VECTOR(TG_F32, 1, 1);
    tg_tensor *x = tg_require_grad(TENSOR(TG_F32, TG_SHAPE(2, 2), 1, 10, 3, 30));
    tg_tensor *y = tg_batch_norm_training(x, mean, variance, VECTOR(TG_F32, 1, 2), NULL, 0.5, 0);
    CHECK_CLOSE(y, "f32[2,2]", 1e-6, -1, -2, 1, 2);
    CHECK_TENSOR(mean, "f32[2]", 1, 10);
    CHECK_TENSOR(variance, "f32[2]", 1.5, 100.5);
    ck_assert(!tg_requires_grad(mean) && !tg_requires_grad(variance));
}
END_TEST

static tg_tensor *normalize_batch(tg_tensor *x, tg_tensor *variance)
{
    return tg_batch_norm_training(x, NULL, variance, NULL, NULL, 0.1, 1e-5);
}

START_TEST(batch_norm_needs_two_values_a_channel)
{
    tg_tensor *variance = VECTOR(TG_F32, 1, 1);
    CHECK_REFUSED(normalize_batch(tg_ones(graph, TG_F32, TG_SHAPE(1, 2)), variance), TG_ERR_SHAPE,
                  "batch_norm_training: x is f32[1,2], but each channel needs more than one value");
    CHECK_REFUSED(
        normalize_batch(tg_ones(graph, TG_F32, TG_SHAPE(1, 2, 1, 1)), NULL), TG_ERR_SHAPE,
        "batch_norm_training: x is f32[1,2,1,1], but each channel needs more than one value");
    CHECK_TENSOR(variance, "f32[2]", 1, 1);
    CHECK_TENSOR(normalize_batch(tg_ones(graph, TG_F32, TG_SHAPE(1, 1, 2)), NULL), "f32[1,1,2]", 0,
                 0);
}
END_TEST

START_TEST(each_run_checks_that_of_symbolic_lengths)
{
    tg_shape symbolic = TG_SHAPE(tg_symbol(graph, "n"), 1, tg_symbol(graph, "time"));
    tg_output(graph, "y", normalize_batch(tg_input(graph, "x", TG_F32, symbolic), NULL));
    tg_program *program = tg_compile(graph, NULL);
    float x[2] = {}, y[2];
    tg_shape shape = TG_SHAPE(1 + (_i == 1), 1, 1 + (_i == 2));
    tg_error error;
    tg_status status = tg_program_run(program, &(tg_buffer){x, TG_F32, shape},
                                      &(tg_buffer){y, TG_F32, shape}, &error);
    ck_assert_int_eq(status, _i ? TG_OK : TG_ERR_SHAPE);
    ck_assert(_i || strstr(error.message, "each channel needs more than one value"));
    tg_program_free(program);
}
END_TEST

enum { LENGTH = 9 };

/* The loss is half the squared length of "x", so the gradient is x. */
static tg_tensor *bowl(void *optimizer)
{
    tg_tensor *x = tg_optimizer_tensor(optimizer, "x");
    return tg_mul_scalar(tg_sum(tg_square(x), TG_ALL_AXES, TG_DROP_AXES), 0.5);
}

static tg_tensor *twos(tg_optimizer *optimizer, tg_graph *g, tg_dtype dtype)
{
    return tg_parameter(optimizer, "x", tg_full(g, dtype, TG_SHAPE(LENGTH), 2));
}

static double step(tg_optimizer *optimizer, double rate)
{
    return tg_train_step(optimizer, &(tg_objective){bowl, optimizer}, rate);
}

static double first_of(tg_tensor *x)
{
    return numbers_of(x).at[0];
}

START_TEST(sgd_follows_its_rule)
{
    tg_optimizer *optimizer = tg_sgd(graph, &(tg_sgd_options){0.5, 1, .nesterov = _i});
    tg_tensor *x = twos(optimizer, graph, TG_F64);
    double expected = 2, velocity = 0;
    for (int i = 1; i <= 4; i++) {
        ck_assert_double_eq_tol(step(optimizer, 0.1 / i), LENGTH * expected * expected / 2, 1e-12);
        velocity = 0.5 * velocity + 2 * expected;
        expected -= 0.1 / i * (_i ? 2 * expected + 0.5 * velocity : velocity);
    }
    ck_assert_double_eq_tol(first_of(x), expected, 1e-12);
}
END_TEST

START_TEST(adamw_follows_its_rule_in_a_strict_graph_too)
{
    tg_graph *g = tg_graph_new(&(tg_graph_options){.strict = _i});
    tg_optimizer *optimizer = tg_adamw(g, &(tg_adamw_options){.weight_decay = 0.2});
    tg_tensor *x = twos(optimizer, g, TG_F32);
    double expected = 2, mean = 0, square = 0;
    for (int i = 1; i <= 4; i++) {
        step(optimizer, 0.3 / i);
        mean = 0.9 * mean + 0.1 * expected;
        square = 0.999 * square + 0.001 * expected * expected;
        double change = mean / (1 - pow(0.9, i)) / (sqrt(square / (1 - pow(0.999, i))) + 1e-8);
        expected -= 0.3 / i * (0.2 * expected + change);
    }
    ck_assert_pstr_eq(tg_graph_error(g), NULL);
    ck_assert_double_eq_tol(first_of(x), expected, 1e-5);
    tg_graph_free(g);
}
END_TEST

START_TEST(a_step_updates_in_place_unless_an_old_value_is_needed)
{
    tg_optimizer *optimizer = tg_adamw(graph, NULL);
    tg_tensor *x = twos(optimizer, graph, TG_F32);
    tg_tensor *mean = tg_optimizer_tensor(optimizer, "optimizer.x.mean");
    const void *own_memory = tg_data(x), *memory_of_mean = tg_data(mean);
    step(optimizer, 1);
    ck_assert(tg_data(x) == own_memory && tg_data(mean) == memory_of_mean);

    tg_tensor *earlier = _i ? tg_detach(x) : tg_neg(tg_neg(x));
    step(optimizer, 1);
    ck_assert_double_eq_tol(first_of(earlier), 1, 1e-6);
    ck_assert_double_lt(first_of(x), 0.5);
}
END_TEST

START_TEST(borrowed_memory_is_never_a_destination)
{
    alignas(64) const float ones[LENGTH] = {1, 1, 1, 1, 1, 1, 1, 1, 1};
    tg_tensor *x =
        tg_import(graph, TG_F32, TG_SHAPE(LENGTH), ones, &(tg_import_options){.borrow = true});
    ck_assert_ptr_ne(tg_data(tg_add_scalar_(x, 1)), ones);
    ck_assert_double_eq(first_of(x), 2);
}
END_TEST

typedef struct {
    tg_optimizer *optimizer;
    tg_tensor *key, *weights, *bias;
} classifier;

/* Tells which of four noisy numbers is the greatest. */
static tg_tensor *noisy_loss(void *context)
{
    const classifier *c = context;
    tg_tensor *x = tg_random_normal(tg_random_next(c->key), TG_F32, TG_SHAPE(8, 4));
    return tg_cross_entropy(tg_linear(x, c->weights, c->bias), tg_argmax(x, 1, TG_DROP_AXES), NULL);
}

static classifier new_classifier(tg_graph *g)
{
    tg_optimizer *o = tg_adamw(g, NULL);
    return (classifier){o, tg_model_state(o, "key", tg_random_key(g, 7)),
                        tg_parameter(o, "weights", tg_zeros(g, TG_F32, TG_SHAPE(4, 4))),
                        tg_parameter(o, "bias", tg_zeros(g, TG_F32, TG_SHAPE(4)))};
}

static double classifier_step(classifier *c, double rate)
{
    return tg_train_step(c->optimizer, &(tg_objective){noisy_loss, c}, rate);
}

START_TEST(a_long_loop_stops_compiling_and_holds_its_memory)
{
    enum { STEPS = 100000, SETTLED = 100, SLACK_BYTES = 1 << 14, LAST = 1000 };
    classifier c = new_classifier(graph);
    size_t settled_bytes = 0;
    double last_losses = 0;
    for (int i = 0; i < STEPS; i++) {
        double loss = classifier_step(&c, 0.01 * (STEPS - i) / STEPS);
        last_losses += i < STEPS - LAST ? 0 : loss;
        settled_bytes = i == SETTLED ? heap_bytes() : settled_bytes;
    }
    ck_assert_uint_le(heap_bytes(), settled_bytes + SLACK_BYTES);
    ck_assert_int_eq(tg_graph_compilations(graph), 2); /* the initial values, and the step */
    ck_assert_double_lt(last_losses / LAST, 0.1);
}
END_TEST

START_TEST(a_loop_written_with_backward_does_too)
{
    tg_tensor *x = tg_require_grad(counting_tensor(TG_F32, TG_SHAPE(LENGTH)));
    tg_tensor *velocity = counting_tensor(TG_F32, TG_SHAPE(LENGTH));
    size_t settled_bytes = 0;
    for (int i = 0; i < 5000; i++) {
        tg_scope_begin(graph);
        tg_backward(tg_sum(tg_square(tg_sub_scalar(x, 3)), TG_ALL_AXES, TG_DROP_AXES), NULL);
        tg_add_(tg_mul_scalar_(velocity, 0.5), tg_grad_of(x));
        tg_sub_(x, tg_mul_scalar(velocity, 0.1 / (1 + i % 3)));
        tg_zero_grad(x);
        tg_scope_end(graph);
        tg_realize_all((tg_tensor *[]){x, velocity}, 2);
        settled_bytes = i == 100 ? heap_bytes() : settled_bytes;
    }
    ck_assert_uint_le(heap_bytes(), settled_bytes + (1 << 14));
    ck_assert_int_eq(tg_graph_compilations(graph), 1);
    ck_assert_double_eq_tol(first_of(x), 3, 1e-5);
}
END_TEST

START_TEST(training_resumes_from_a_checkpoint_bit_for_bit)
{
    tg_graph *later = tg_graph_new(NULL);
    classifier first = new_classifier(graph), second = new_classifier(later);
    for (int i = 0; i < 3; i++)
        classifier_step(&first, 0.1);
    ck_assert_int_eq(tg_save_checkpoint(first.optimizer, "a.safetensors"), TG_OK);
    ck_assert_int_eq(tg_load_checkpoint(second.optimizer, "a.safetensors"), TG_OK);
    for (int i = 0; i < 3; i++)
        ck_assert_double_eq(classifier_step(&first, 0.1), classifier_step(&second, 0.1));
    tg_graph_free(later);
}
END_TEST

START_TEST(a_checkpoint_that_does_not_fit_changes_nothing)
{
    tg_optimizer *saved = tg_sgd(graph, NULL), *loaded = tg_sgd(graph, NULL);
    tg_parameter(saved, "a", VECTOR(TG_F32, 1));
    tg_parameter(saved, "b", VECTOR(TG_F32, 2));
    tg_tensor *a = tg_parameter(loaded, "a", VECTOR(TG_F32, 3));
    tg_parameter(loaded, "b", VECTOR(TG_F32, 4, 5));
    tg_save_checkpoint(saved, "a.safetensors");
    tg_load_checkpoint(loaded, "a.safetensors");
    CHECK_ERROR(TG_ERR_SHAPE, "load_checkpoint: \"b\" is f32[1] in the file but must be f32[2]");
    CHECK_TENSOR(a, "f32[1]", 3);
}
END_TEST

static tg_tensor *bad_label(void *optimizer)
{
    return tg_cross_entropy(tg_optimizer_tensor(optimizer, "x"), tg_integer(graph, TG_I64, 99),
                            NULL);
}

START_TEST(a_failed_step_leaves_the_parameters)
{
    tg_optimizer *optimizer = tg_sgd(graph, NULL);
    twos(optimizer, graph, TG_F32);
    ck_assert_double_nan(tg_train_step(optimizer, &(tg_objective){bad_label, optimizer}, 1));
    ck_assert_int_eq(tg_graph_status(graph), TG_ERR_RANGE);
    tg_graph_clear_error(graph);
    ck_assert_double_eq(step(optimizer, 1), 2 * LENGTH);
}
END_TEST

static void double_it(tg_tensor **gradients, int count, void *context)
{
    (void)context;
    gradients[count - 1] = tg_mul_scalar(gradients[count - 1], 2);
}

static void misshape_it(tg_tensor **gradients, int count, void *context)
{
    (void)context;
    gradients[count - 1] = tg_unsqueeze(gradients[count - 1], 0);
}

START_TEST(an_objective_may_adjust_the_gradients)
{
    tg_optimizer *optimizer = tg_sgd(graph, NULL);
    tg_tensor *x = twos(optimizer, graph, TG_BF16);
    tg_train_step(optimizer, &(tg_objective){bowl, optimizer, misshape_it}, 0.125);
    CHECK_ERROR(TG_ERR_ARG, "train_step: adjusted gradient 0 lacks the type of its parameter");
    tg_train_step(optimizer, &(tg_objective){bowl, optimizer, double_it}, 0.125);
    ck_assert_double_eq(first_of(x), 1.5);
}
END_TEST

START_TEST(a_recorded_step_updates_the_buffers_of_a_program)
{
    tg_optimizer *optimizer = tg_sgd(graph, NULL);
    tg_tensor *x = tg_parameter(optimizer, "x", VECTOR(TG_F32, 1, 1));
    tg_tensor *rate = tg_input(graph, "rate", TG_F32, TG_SCALAR_SHAPE);
    tg_output(graph, "loss",
              tg_record_train_step(optimizer, &(tg_objective){bowl, optimizer}, rate));
    tg_program *program = tg_compile(graph, NULL);
    ck_assert_msg(program, "%s", tg_graph_error(graph));

    float half = 0.5F, values[] = {4, 8}, loss;
    int64_t steps = 0;
    tg_buffer inputs[] = {{&half}, {&steps, TG_I64}, {values, TG_F32, TG_SHAPE(2)}};
    tg_buffer outputs[] = {inputs[2], inputs[1], {&loss}};
    for (int i = 0; i < 2; i++)
        ck_assert_int_eq(tg_program_run(program, inputs, outputs, NULL), TG_OK);
    ck_assert(steps == 2 && values[0] == 1 && values[1] == 2 && loss == 10);
    CHECK_TENSOR(x, "f32[2]", 1, 1);
    tg_program_free(program);
}
END_TEST

static tg_tensor *late_parameter(void *optimizer)
{
    return tg_parameter(optimizer, "late", VECTOR(TG_F32, 1));
}

START_TEST(bad_optimizers_are_refused)
{
    CHECK_REFUSED(tg_adamw(graph, &(tg_adamw_options){.beta2 = 1}), TG_ERR_ARG,
                  "adamw: beta2 is 1 but must lie in [0, 1)");
    tg_optimizer *optimizer = tg_sgd(graph, NULL);
    ck_assert_double_nan(step(optimizer, 1));
    CHECK_ERROR(TG_ERR_ARG,
                "train_step: the optimizer has no parameter; add one with tg_parameter");
    twos(optimizer, graph, TG_F32);
    CHECK_REFUSED(twos(optimizer, graph, TG_F32), TG_ERR_ARG,
                  "parameter: the optimizer already has a tensor \"x\"");
    CHECK_REFUSED(twos(optimizer, graph, TG_I32), TG_ERR_DTYPE, "parameter: not defined on i32");
    CHECK_REFUSED(tg_optimizer_tensor(optimizer, "y"), TG_ERR_ARG,
                  "optimizer_tensor: there is no tensor \"y\"");
    ck_assert_double_nan(step(NULL, 1));
    step(optimizer, -1);
    CHECK_ERROR(TG_ERR_ARG,
                "train_step: the learning rate is -1 but must be finite and not negative");
    tg_train_step(optimizer, &(tg_objective){late_parameter, optimizer}, 1);
    CHECK_ERROR(TG_ERR_ARG, "parameter: it cannot be called by the objective of a step");
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    use_folder(tests);
    tcase_add_test(tests, cross_entropy_takes_labels_or_probabilities);
    tcase_add_test(tests, squared_error_never_broadcasts);
    tcase_add_test(tests, dropout_keeps_the_mean_and_masks_the_gradient_alike);
    tcase_add_test(tests, batch_norm_moves_its_running_statistics);
    tcase_add_test(tests, batch_norm_needs_two_values_a_channel);
    tcase_add_loop_test(tests, each_run_checks_that_of_symbolic_lengths, 0, 3);
    tcase_add_loop_test(tests, sgd_follows_its_rule, 0, 2);
    tcase_add_loop_test(tests, adamw_follows_its_rule_in_a_strict_graph_too, 0, 2);
    tcase_add_loop_test(tests, a_step_updates_in_place_unless_an_old_value_is_needed, 0, 2);
    tcase_add_test(tests, borrowed_memory_is_never_a_destination);
    tcase_add_test(tests, a_long_loop_stops_compiling_and_holds_its_memory);
    tcase_add_test(tests, a_loop_written_with_backward_does_too);
    tcase_add_test(tests, training_resumes_from_a_checkpoint_bit_for_bit);
    tcase_add_test(tests, a_checkpoint_that_does_not_fit_changes_nothing);
    tcase_add_test(tests, a_failed_step_leaves_the_parameters);
    tcase_add_test(tests, an_objective_may_adjust_the_gradients);
    tcase_add_test(tests, a_recorded_step_updates_the_buffers_of_a_program);
    tcase_add_test(tests, bad_optimizers_are_refused);
}
