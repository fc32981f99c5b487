/* Training loops that gather something on the side, which nobody reads until the end. */
#include "heap.h"
#include "tensors.h"

#include <math.h>

enum { STEPS = 400, SETTLED = 3, SLACK_BYTES = 8 << 20, MOST_LENGTH = 1 << 17 };

static const int lengths[] = {MOST_LENGTH, 30011};

/* The loss is half the mean squared distance of the weights from a batch of ones. */
typedef struct {
    int length;
    bool detaches;
    tg_optimizer *optimizer;
    tg_tensor *weights, *total;
} model;

static model new_model(int variant, bool has_optimizer)
{
    model m = {lengths[variant / 2], variant % 2};
    tg_tensor *zeros = tg_zeros(graph, TG_F32, TG_SHAPE(m.length));
    m.optimizer = has_optimizer ? tg_sgd(graph, NULL) : NULL;
    m.weights = has_optimizer ? tg_parameter(m.optimizer, "w", zeros) : tg_require_grad(zeros);
    return m;
}

static tg_tensor *carried(const model *m, tg_tensor *x)
{
    return m->detaches ? tg_detach(x) : x;
}

static tg_tensor *loss_of(void *context)
{
    static float ones[MOST_LENGTH];
    for (int i = 0; i < MOST_LENGTH && !ones[i]; i++)
        ones[i] = 1;
    const model *m = context;
    tg_tensor *batch = tg_from_data(graph, TG_F32, TG_SHAPE(m->length), ones);
    tg_tensor *loss = tg_mul_scalar(tg_squared_error(m->weights, batch, TG_LOSS_MEAN), 0.5);
    if (m->total)
        tg_add_(m->total, carried(m, loss));
    return loss;
}

/* At this rate the distance shrinks by a hundredth in each step. */
static double rate_for(const model *m)
{
    return 0.01 * m->length;
}

static double loss_at(int step)
{
    return pow(0.99, 2 * step) / 2;
}

static double total_loss(void)
{
    return loss_at(0) * (1 - pow(0.99, 2 * STEPS)) / (1 - 0.99 * 0.99);
}

static double final_average(void)
{
    double average = 0;
    for (int step = 1; step <= STEPS; step++)
        average = 0.995 * average + 0.005 * (1 - pow(0.99, step));
    return average;
}

static void blend(const model *m, tg_tensor *average)
{
    tg_scope_begin(graph);
    tg_add_(tg_mul_scalar_(average, 0.995), tg_mul_scalar(carried(m, m->weights), 0.005));
    tg_scope_end(graph);
}

static void watch_heap(int step)
{
    if (step >= SETTLED)
        heap_growth();
}

START_TEST(a_total_in_the_objective_is_part_of_the_step)
{
    model m = new_model(_i, true);
    m.total = tg_zeros(graph, TG_F32, TG_SCALAR_SHAPE);
    const void *own_memory = tg_data(m.weights);
    for (int step = 0; step < STEPS; step++) {
        tg_train_step(m.optimizer, &(tg_objective){loss_of, &m}, rate_for(&m));
        ck_assert_ptr_eq(tg_data(m.weights), own_memory);
        watch_heap(step);
    }
    ck_assert(is_close(tg_item(m.total), total_loss(), 1e-3));
    ck_assert_uint_le(heap_growth(), 1 << 16);
    ck_assert_int_le(tg_graph_compilations(graph), 4); /* three initial values, and the step */
}
END_TEST

START_TEST(a_moving_average_leaves_the_step_in_place)
{
    model m = new_model(_i, true);
    tg_tensor *average = tg_zeros_like(m.weights);
    const void *own_memory = tg_data(m.weights);
    for (int step = 0; step < STEPS; step++) {
        tg_train_step(m.optimizer, &(tg_objective){loss_of, &m}, rate_for(&m));
        ck_assert_ptr_eq(tg_data(m.weights), own_memory);
        blend(&m, average);
        watch_heap(step);
    }
    ck_assert_uint_le(heap_growth(), 1 << 16);
    ck_assert(is_close(((const float *)tg_data(average))[7], final_average(), 1e-4));
    ck_assert_int_le(tg_graph_compilations(graph), 6);
}
END_TEST

/* The weights are realized in each step, or nothing is. */
START_TEST(a_loop_without_an_optimizer_stays_level)
{
    static tg_tensor *losses[STEPS];
    model m = new_model(_i / 2, false);
    m.total = tg_zeros(graph, TG_F32, TG_SCALAR_SHAPE);
    tg_tensor *average = tg_zeros_like(m.weights);
    tg_realize(m.weights);
    int64_t halfway = 0;
    for (int step = 0; step < STEPS; step++) {
        tg_scope_begin(graph);
        tg_tensor *loss = loss_of(&m);
        losses[step] = tg_keep(carried(&m, loss));
        tg_sub_(m.weights, tg_mul_scalar(tg_grad(loss, m.weights), rate_for(&m)));
        tg_scope_end(graph);
        if (_i % 2)
            tg_realize(m.weights);
        blend(&m, average);
        watch_heap(step);
        halfway = step == STEPS / 2 ? tg_graph_compilations(graph) : halfway;
    }
    ck_assert_uint_le(heap_growth(), 2 * SLACK_BYTES);
    ck_assert_int_le(halfway, 16);
    ck_assert_int_eq(tg_graph_compilations(graph), halfway);
    ck_assert(is_close(tg_item(m.total), total_loss(), 1e-3));
    ck_assert(is_close(((const float *)tg_data(average))[7], final_average(), 1e-4));
    for (int step = 0; step < STEPS; step++)
        ck_assert(is_close(tg_item(losses[step]), loss_at(step), 1e-3));
}
END_TEST

START_TEST(one_model_after_another_takes_the_memory_of_one)
{
    model outlasting = new_model(0, true);
    for (int fold = 0; fold < 30; fold++) {
        tg_scope_begin(graph);
        model m = new_model(0, true);
        tg_train_step(m.optimizer, &(tg_objective){loss_of, &m}, rate_for(&m));
        tg_tensor *trained = tg_detach(m.weights);
        tg_release_optimizer(m.optimizer);
        ck_assert(is_close(((const float *)tg_data(trained))[0], 0.01, 1e-6));
        tg_scope_end(graph);
        watch_heap(fold);
    }
    ck_assert_uint_le(heap_growth(), 1 << 16);
    ck_assert_double_eq(
        tg_train_step(outlasting.optimizer, &(tg_objective){loss_of, &outlasting}, 1), 0.5);
}
END_TEST

START_TEST(a_gradient_through_dropped_history_is_an_error)
{
    model m = new_model(0, true);
    tg_tensor *average = tg_zeros_like(m.weights);
    for (int step = 0; step < 3; step++) {
        tg_train_step(m.optimizer, &(tg_objective){loss_of, &m}, 1);
        blend(&m, average);
    }
    tg_tensor *y = tg_sum(average, TG_ALL_AXES, TG_DROP_AXES);
    ck_assert_float_eq(((const float *)tg_data(tg_grad(y, m.weights)))[0], 0.005F);
    tg_backward(y, NULL);
    CHECK_ERROR(TG_ERR_ARG, "backward: y was computed from earlier values of variables, whose "
                            "history is gone; detach what you carry from one step to the next");
}
END_TEST

START_TEST(backward_may_come_just_after_the_update)
{
    enum { BATCHES = 8 };
    model m = new_model(0, false);
    tg_tensor *total = m.total = tg_zeros(graph, TG_F32, TG_SCALAR_SHAPE);
    tg_scope_begin(graph);
    for (int batch = 0; batch < BATCHES; batch++)
        loss_of(&m);
    tg_add_scalar_(m.weights, 1);
    tg_scope_end(graph);
    ck_assert_int_eq(tg_realize(m.weights), TG_OK);
    m.total = NULL;
    for (int batch = 0; batch < BATCHES; batch++)
        loss_of(&m);
    ck_assert_int_eq(tg_backward(total, NULL), TG_OK);
    ck_assert_float_eq(((const float *)tg_data(tg_grad_of(m.weights)))[0],
                       -BATCHES / (float)m.length);
}
END_TEST

START_TEST(an_error_between_steps_spares_the_steps)
{
    model m = new_model(1, true);
    tg_tensor *watched = VECTOR(TG_F32, 0);
    for (int step = 0; step < 20; step++) {
        double loss = tg_train_step(m.optimizer, &(tg_objective){loss_of, &m}, rate_for(&m));
        ck_assert(is_close(loss, loss_at(step), 1e-3));
        tg_add_(watched,
                tg_take(tg_detach(m.weights), VECTOR(TG_I64, step == 2 ? m.length : 0), 0));
    }
    ck_assert_int_le(tg_graph_compilations(graph), 10);
    ck_assert_int_eq(tg_realize(watched), TG_ERR_RANGE);
    tg_graph_clear_error(graph);
}
END_TEST

static tg_tensor *failing_loss(void *context)
{
    return tg_checked(loss_of(context), VECTOR(TG_BOOL, 0));
}

START_TEST(a_failed_step_adds_nothing_to_a_total)
{
    model m = new_model(_i, true);
    m.total = tg_zeros(graph, TG_F32, TG_SCALAR_SHAPE);
    tg_train_step(m.optimizer, &(tg_objective){loss_of, &m}, 1);
    ck_assert_double_nan(tg_train_step(m.optimizer, &(tg_objective){failing_loss, &m}, 1));
    ck_assert_int_eq(tg_graph_status(graph), TG_ERR_RANGE);
    tg_graph_clear_error(graph);
    ck_assert_double_eq(tg_item(m.total), 0.5);
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    tcase_add_loop_test(tests, a_total_in_the_objective_is_part_of_the_step, 0, 4);
    tcase_add_loop_test(tests, a_moving_average_leaves_the_step_in_place, 0, 4);
    tcase_add_loop_test(tests, a_loop_without_an_optimizer_stays_level, 0, 8);
    tcase_add_test(tests, one_model_after_another_takes_the_memory_of_one);
    tcase_add_test(tests, a_gradient_through_dropped_history_is_an_error);
    tcase_add_test(tests, backward_may_come_just_after_the_update);
    tcase_add_test(tests, an_error_between_steps_spares_the_steps);
    tcase_add_loop_test(tests, a_failed_step_adds_nothing_to_a_total, 0, 2);
}
