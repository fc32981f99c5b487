/* Loops whose work nobody reads until the end. */
#include "api/graph.h"
#include "api/tiering.h"
#include "heap.h"
#include "tensors.h"

#include <math.h>
#include <stdlib.h>

enum { LONG_LOOP = 250000, SLACK_BYTES = 8 << 20, FEW_COMPILATIONS = 8 };

/* With the compiler started, so that its own memory does not count. */
static void start_counting(void)
{
    ck_assert_double_eq(tg_item(tg_neg(tg_scalar(graph, TG_F32, 1))), -1);
    heap_growth();
}

static tg_tensor *total_of(tg_tensor *x)
{
    return tg_sum(x, TG_ALL_AXES, TG_DROP_AXES);
}

static tg_tensor *fresh_data(int length, double value)
{
    float *elements = malloc((size_t)length * sizeof *elements);
    for (int i = 0; i < length; i++)
        elements[i] = (float)value;
    tg_tensor *x = tg_from_data(graph, TG_F32, TG_SHAPE(length), elements);
    free(elements);
    return x;
}

typedef enum { BY_ASSIGNING, IN_PLACE, BY_REBINDING, WAY_COUNT } way;

static tg_tensor *carry(way how, bool has_scope, tg_tensor *x, tg_tensor *step)
{
    if (how == BY_ASSIGNING)
        return tg_assign(x, tg_add(x, step));
    if (how == IN_PLACE)
        return tg_add_(x, step);
    tg_tensor *next = tg_keep(tg_add(x, step));
    if (has_scope)
        tg_release(x);
    return next;
}

/* Two states that feed each other. */
START_TEST(a_long_loop_is_read_at_its_end)
{
    way how = _i % WAY_COUNT;
    bool has_scope = _i >= WAY_COUNT;
    tg_tensor *x = VECTOR(TG_F64, 1, 2, 3), *v = VECTOR(TG_F64, 0, 0, 0);
    double place = 1, speed = 0;
    /* Steps that are never released are slow to hold, so one way stands for all at full length. */
    int steps = has_scope || how == BY_REBINDING ? LONG_LOOP : LONG_LOOP / 10;
    start_counting();
    for (int step = 0; step < steps; step++) {
        if (has_scope)
            tg_scope_begin(graph);
        v = carry(how, has_scope, v, tg_mul_scalar(x, -0x1p-10));
        x = carry(how, has_scope, x, tg_mul_scalar(v, 0x1p-8));
        speed -= place * 0x1p-10;
        place += speed * 0x1p-8;
        if (has_scope)
            tg_scope_end(graph);
        if (step % 1000 == 0)
            heap_growth();
    }
    ck_assert_double_eq_tol(tg_item(total_of(x)), 6 * place, 1e-9);
    ck_assert_double_eq_tol(tg_item(total_of(v)), 6 * speed, 1e-9);
    ck_assert_int_le(tg_graph_compilations(graph),
                     has_scope ? FEW_COMPILATIONS : 2 * FEW_COMPILATIONS);
    if (has_scope)
        ck_assert_uint_le(heap_growth(), SLACK_BYTES);
}
END_TEST

START_TEST(steps_that_are_never_released_hold_no_elements)
{
    enum { LENGTH = 1 << 12, STEPS = 100000, BYTES_A_STEP = 1 << 10 };
    tg_tensor *x = fresh_data(LENGTH, 0), *first = NULL;
    start_counting();
    for (int step = 0; step < STEPS; step++) {
        x = tg_add_scalar(x, 1);
        first = first ? first : x;
    }
    ck_assert_double_eq(((const float *)tg_data(x))[LENGTH - 1], STEPS);
    ck_assert_double_eq(((const float *)tg_data(first))[0], 1);
    ck_assert_uint_le(heap_growth(), (size_t)STEPS * BYTES_A_STEP);
    ck_assert_int_le(tg_graph_compilations(graph), FEW_COMPILATIONS);
}
END_TEST

static const struct {
    int length, steps;
} batches[] = {{100, 40000}, {1 << 14, 2000}, {300001, 100}, {1 << 22, 30}};

START_TEST(a_total_over_fresh_data_lets_go_of_it)
{
    int length = batches[_i].length, steps = batches[_i].steps;
    tg_tensor *total = tg_zeros(graph, TG_F64, TG_SCALAR_SHAPE);
    start_counting();
    for (int step = 0; step < steps; step++) {
        tg_scope_begin(graph);
        tg_tensor *most =
            tg_max(tg_square(fresh_data(length, step % 7)), TG_ALL_AXES, TG_DROP_AXES);
        tg_add_(total, tg_cast(most, TG_F64));
        tg_scope_end(graph);
        heap_growth();
    }
    double expected = 0;
    for (int step = 0; step < steps; step++)
        expected += (step % 7) * (step % 7);
    ck_assert_double_eq(tg_item(total), expected);
    ck_assert_uint_le(heap_growth(), SLACK_BYTES + 5 * sizeof(float) * (size_t)length);
    ck_assert_int_le(tg_graph_compilations(graph), FEW_COMPILATIONS);
}
END_TEST

START_TEST(kept_metrics_let_go_of_their_batches)
{
    enum { STEPS = 600 };
    int length = _i ? 100003 : 1 << 14;
    static tg_tensor *least[STEPS], *most[STEPS];
    start_counting();
    for (int step = 0; step < STEPS; step++) {
        tg_scope_begin(graph);
        tg_tensor *x = tg_add_scalar(fresh_data(length, step), 1);
        least[step] = tg_keep(tg_min(tg_neg(x), TG_ALL_AXES, TG_DROP_AXES));
        most[step] = tg_keep(tg_max(x, TG_ALL_AXES, TG_DROP_AXES));
        tg_scope_end(graph);
        heap_growth();
    }
    for (int step = 0; step < STEPS; step++)
        ck_assert(tg_item(least[step]) == -1 - step && tg_item(most[step]) == 1 + step);
    ck_assert_uint_le(heap_growth(), SLACK_BYTES);
    ck_assert_int_le(tg_graph_compilations(graph), FEW_COMPILATIONS);
}
END_TEST

START_TEST(steps_that_differ_share_their_code)
{
    tg_tensor *x = VECTOR(TG_F64, 0, 0);
    double expected = 0;
    start_counting();
    for (int step = 0; step < LONG_LOOP; step++) {
        tg_scope_begin(graph);
        tg_add_scalar_(tg_mul_scalar_(x, 0.5), step % 5);
        expected = expected / 2 + step % 5;
        if (random_int(0, 2) == 0) {
            tg_neg_(x);
            expected = -expected;
        }
        tg_scope_end(graph);
        if (step % 1000 == 0)
            heap_growth();
    }
    ck_assert_double_eq(tg_item(total_of(x)), 2 * expected);
    ck_assert_uint_le(heap_growth(), SLACK_BYTES);
    ck_assert_int_le(tg_graph_compilations(graph), FEW_COMPILATIONS);
}
END_TEST

static void add_batch(tg_tensor *total, int length)
{
    tg_scope_begin(graph);
    tg_add_(total, tg_cast(total_of(tg_square(fresh_data(length, 2))), TG_F64));
    tg_scope_end(graph);
}

/* More sizes than the code cache holds, in turn and at random, then sizes that never recur. */
START_TEST(steps_of_many_shapes_are_not_compiled_one_by_one)
{
    enum { STEPS = 1500, SIZES = 300, SHORTEST = 3000 };
    tg_tensor *total = tg_zeros(graph, TG_F64, TG_SCALAR_SHAPE);
    double expected = 0;
    start_counting();
    for (int step = 0; step < STEPS; step++) {
        int lengths[] = {step % SIZES, (int)random_int(0, SIZES - 1), step};
        add_batch(total, SHORTEST + lengths[_i]);
        expected += 4 * (SHORTEST + lengths[_i]);
        heap_growth();
    }
    ck_assert_double_eq(tg_item(total), expected);
    ck_assert_uint_le(heap_growth(), 2 * SLACK_BYTES);
    ck_assert_int_le(tg_graph_compilations(graph), TG_EAGER_COMPILATIONS + FEW_COMPILATIONS);
}
END_TEST

/* Its steps soon copy too much for the interpreter. */
START_TEST(a_growing_concat_compiles_many_steps_as_one)
{
    enum { STEPS = 600, BATCH = 4096, ROW = 512 };
    tg_tensor *rows = fresh_data(ROW, 0);
    for (int step = 1; step < STEPS; step++) {
        tg_scope_begin(graph);
        tg_tensor *batch = tg_reshape(fresh_data(BATCH, step), TG_SHAPE(BATCH / ROW, ROW));
        tg_tensor *parts[] = {rows, tg_max(batch, TG_AXES(0), TG_DROP_AXES)};
        rows = tg_keep(tg_concat(parts, 2, 0));
        tg_scope_end(graph);
        tg_release(parts[0]);
    }
    const float *elements = tg_data(rows);
    for (int step = 0; step < STEPS; step++)
        ck_assert_double_eq(elements[(ptrdiff_t)step * ROW], step);
    ck_assert_int_gt(tg_graph_compilations(graph), TG_EAGER_COMPILATIONS);
    ck_assert_int_le(tg_graph_compilations(graph), TG_EAGER_COMPILATIONS + FEW_COMPILATIONS);
}
END_TEST

START_TEST(shapes_that_settle_are_compiled_once_each)
{
    enum { CHANGING_STEPS = 500, SETTLED_STEPS = 3000, SIZES = 5, SHORTEST = 3000 };
    tg_tensor *total = tg_zeros(graph, TG_F64, TG_SCALAR_SHAPE);
    for (int step = 0; step < CHANGING_STEPS; step++)
        add_batch(total, SHORTEST + SIZES + step);
    int64_t before = tg_graph_compilations(graph);
    for (int step = 0; step < SETTLED_STEPS; step++)
        add_batch(total, SHORTEST + (int)random_int(0, SIZES - 1));
    ck_assert_int_eq(tg_graph_compilations(graph) - before, SIZES);
}
END_TEST

START_TEST(an_error_in_a_cold_step_waits_for_its_readers)
{
    enum { STEPS = 1000, BAD_STEP = 555, SHORTEST = 3000 };
    tg_tensor *total = VECTOR(TG_F32, 0);
    for (int step = 0; step < STEPS; step++) {
        tg_scope_begin(graph);
        int64_t index = step == BAD_STEP ? SHORTEST + step : 0;
        tg_tensor *indices = tg_from_data(graph, TG_I64, TG_SHAPE(1), &index);
        tg_add_(total, tg_take(fresh_data(SHORTEST + step, 1), indices, 0));
        tg_scope_end(graph);
    }
    ck_assert_pstr_eq(tg_graph_error(graph), NULL);
    ck_assert_double_nan(tg_item(total));
    ck_assert_int_eq(tg_graph_status(graph), TG_ERR_RANGE);
    tg_graph_clear_error(graph);
    ck_assert_double_eq(tg_item(total), BAD_STEP);
}
END_TEST

START_TEST(an_error_in_unasked_work_waits_for_its_readers)
{
    enum { STEPS = 100000, BAD_STEP = 777 };
    graph->options.interpret = _i;
    tg_tensor *table = VECTOR(TG_F64, 1, 2, 3);
    tg_tensor *spoiled = VECTOR(TG_F64, 0), *sound = VECTOR(TG_F64, 0);
    start_counting();
    for (int step = 0; step < STEPS; step++) {
        tg_scope_begin(graph);
        int64_t index = step == BAD_STEP ? 3 : 1;
        tg_tensor *indices = tg_from_data(graph, TG_I64, TG_SHAPE(1), &index);
        tg_add_(spoiled, tg_take(table, indices, 0));
        tg_add_(sound, tg_cast(indices, TG_F64));
        tg_scope_end(graph);
    }
    ck_assert_pstr_eq(tg_graph_error(graph), NULL);
    ck_assert_uint_le(heap_growth(), SLACK_BYTES);
    ck_assert_double_eq(tg_item(sound), STEPS + 2);
    ck_assert_double_nan(tg_item(spoiled));
    ck_assert_int_eq(tg_graph_status(graph), TG_ERR_RANGE);
    tg_graph_clear_error(graph);
    ck_assert_double_eq(tg_item(spoiled), 2 * BAD_STEP);
    ck_assert_double_eq(tg_item(tg_assign(spoiled, sound)), STEPS + 2);
}
END_TEST

static int calls;

static double count_call(double x)
{
    calls++;
    return x + 1;
}

START_TEST(impure_calls_wait_until_they_are_needed)
{
    enum { STEPS = 40000 };
    tg_tensor *x = tg_scalar(graph, TG_F64, 0);
    for (int step = 0; step < STEPS; step++) {
        tg_scope_begin(graph);
        tg_c_argument arguments[] = {{TG_PASS_VALUE, .tensor = tg_add_scalar(x, 1)},
                                     {TG_PASS_RETURN, TG_F64}};
        tg_call_c(graph, (tg_c_function)TG_C_FUNCTION(count_call), arguments, 2, false);
        tg_assign(x, arguments[1].tensor);
        tg_scope_end(graph);
    }
    ck_assert_int_eq(calls, 0);
    ck_assert_double_eq(tg_item(x), 2 * STEPS);
    ck_assert_int_eq(calls, STEPS);
}
END_TEST

START_TEST(a_long_history_keeps_its_gradient)
{
    enum { STEPS = 30000 };
    tg_tensor *rate = tg_require_grad(VECTOR(TG_F64, 1.0001)), *x = VECTOR(TG_F64, 1);
    for (int step = 0; step < STEPS; step++)
        tg_mul_(x, rate);
    ck_assert_int_eq(tg_graph_compilations(graph), 0);
    ck_assert(is_close(tg_item(tg_grad(x, rate)), STEPS * pow(1.0001, STEPS - 1), 1e-9));
    ck_assert_int_le(tg_graph_compilations(graph), 2 * FEW_COMPILATIONS);
}
END_TEST

/* The cut between two steps may fall on a value that requires a gradient. */
START_TEST(a_detached_state_lets_go_of_its_steps)
{
    enum { STEPS = 600 };
    int length = _i ? 30011 : 1 << 14;
    tg_tensor *rate = tg_require_grad(fresh_data(length, -1)), *x = fresh_data(length, 0);
    double expected = 0;
    start_counting();
    for (int step = 0; step < STEPS; step++) {
        tg_scope_begin(graph);
        tg_assign(x, tg_detach(tg_abs(tg_add(tg_mul(x, rate), fresh_data(length, step % 7)))));
        expected = fabs(step % 7 - expected);
        tg_scope_end(graph);
        heap_growth();
    }
    ck_assert_uint_le(heap_growth(), SLACK_BYTES);
    tg_tensor *slope = tg_grad(total_of(tg_mul(tg_add_scalar(x, 1), rate)), rate);
    ck_assert_double_eq(((const float *)tg_data(slope))[length - 1], expected + 1);
}
END_TEST

START_TEST(a_graph_for_a_program_runs_nothing)
{
    tg_tensor *x = tg_input(graph, "x", TG_F32, TG_SHAPE(1 << 16));
    for (int layer = 0; layer < 200; layer++) {
        tg_scope_begin(graph);
        tg_add_(x, tg_mul_scalar(fresh_data(1 << 16, layer), 2));
        tg_scope_end(graph);
    }
    ck_assert_int_eq(tg_graph_compilations(graph), 0);
}
END_TEST

START_TEST(a_deep_model_on_a_large_input_is_one_program)
{
    enum { LENGTH = 1 << 20, LAYERS = 300 };
    for (int call = 0; call < 4; call++) {
        tg_scope_begin(graph);
        tg_scope_begin(graph);
        tg_tensor *x = tg_keep(total_of(fresh_data(LENGTH, call)));
        tg_scope_end(graph);
        for (int layer = 0; layer < LAYERS; layer++)
            tg_relu_(tg_add_scalar_(x, 1));
        ck_assert_double_eq(tg_item(x), call * LENGTH + LAYERS);
        tg_scope_end(graph);
    }
    ck_assert_int_eq(tg_graph_compilations(graph), 1);
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    tcase_add_loop_test(tests, a_long_loop_is_read_at_its_end, 0, 2 * WAY_COUNT);
    tcase_add_test(tests, steps_that_are_never_released_hold_no_elements);
    tcase_add_loop_test(tests, a_total_over_fresh_data_lets_go_of_it, 0, 4);
    tcase_add_loop_test(tests, kept_metrics_let_go_of_their_batches, 0, 2);
    tcase_add_test(tests, steps_that_differ_share_their_code);
    tcase_add_loop_test(tests, steps_of_many_shapes_are_not_compiled_one_by_one, 0, 3);
    tcase_add_test(tests, a_growing_concat_compiles_many_steps_as_one);
    tcase_add_test(tests, shapes_that_settle_are_compiled_once_each);
    tcase_add_test(tests, an_error_in_a_cold_step_waits_for_its_readers);
    tcase_add_loop_test(tests, an_error_in_unasked_work_waits_for_its_readers, 0, 2);
    tcase_add_test(tests, impure_calls_wait_until_they_are_needed);
    tcase_add_test(tests, a_long_history_keeps_its_gradient);
    tcase_add_loop_test(tests, a_detached_state_lets_go_of_its_steps, 0, 2);
    tcase_add_test(tests, a_graph_for_a_program_runs_nothing);
    tcase_add_test(tests, a_deep_model_on_a_large_input_is_one_program);
}
