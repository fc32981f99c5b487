/* A run that fails leaves states, parameters and tensors written in place as they were.
 * check_program compares the states of a failed run with their old bits. */
#include "programs.h"

#include <math.h>

static const int64_t widths[] = {1, 7, 17, 1100};
enum { WIDTH_COUNT = sizeof widths / sizeof *widths, ROWS = 40 };

static tg_tensor *data(tg_shape shape)
{
    return random_tensor(TG_F32, shape, 1, 2);
}

/* Each update takes two states and three indices, of which the last is 0, or else bad. */
typedef void update(tg_tensor **a, tg_tensor **b, tg_tensor *indices);

static tg_tensor *last_of(tg_tensor *indices)
{
    return tg_narrow(indices, 0, 2, 1);
}

/* The indices, but known only once `x` is. */
static tg_tensor *after(tg_tensor *x, tg_tensor *indices)
{
    tg_tensor *zero = tg_lt_scalar(tg_min(x, TG_AXES(0, 1), TG_DROP_AXES), -1e9);
    return tg_add(indices, tg_cast(zero, TG_I64));
}

static tg_tensor *with_row(tg_tensor *x, tg_tensor *source, tg_tensor *at)
{
    tg_tensor *row = tg_neg(tg_narrow(source, 0, 5, 1));
    return tg_dynamic_update_slice(x, row, TG_INTS(0, 0), INPUTS(at, NULL));
}

static tg_tensor *with_rows_added(tg_tensor *x, tg_tensor *indices)
{
    tg_shape shape = TG_SHAPE(3, tg_length(x, 1));
    return tg_scatter(x, &indices, 1, tg_ones(graph, TG_F32, shape), TG_SCATTER_ADD);
}

static void gather_in_the_writing_kernel(tg_tensor **a, tg_tensor **b, tg_tensor *indices)
{
    *a = tg_add(*a, tg_embedding(*b, last_of(indices)));
}

static void scatter_of_which_a_part_is_good(tg_tensor **a, tg_tensor **b, tg_tensor *indices)
{
    *a = tg_affine(*a, 2, 1);
    *b = with_rows_added(*b, indices);
}

static void slices_of_which_the_second_is_bad(tg_tensor **a, tg_tensor **b, tg_tensor *indices)
{
    *a = with_row(*a, *a, tg_narrow(indices, 0, 0, 1));
    *b = with_row(*b, *a, last_of(indices));
}

static void good_slice_of_a_bad_lookup(tg_tensor **a, tg_tensor **b, tg_tensor *indices)
{
    tg_tensor *row = tg_embedding(*b, last_of(indices));
    *a = tg_dynamic_update_slice(*a, row, TG_INTS(0, 0), INPUTS(tg_narrow(indices, 0, 0, 1), NULL));
}

static void lookup_after_slices(tg_tensor **a, tg_tensor **b, tg_tensor *indices)
{
    *a = with_row(*a, *b, tg_narrow(indices, 0, 0, 1));
    *a = with_row(*a, *a, tg_narrow(indices, 0, 1, 1));
    *b = with_row(*b, *a, last_of(after(*a, indices)));
}

static void lookup_after_a_scatter(tg_tensor **a, tg_tensor **b, tg_tensor *indices)
{
    *a = with_rows_added(*a, tg_minimum_scalar(indices, 1));
    *b = with_rows_added(*b, after(*a, indices));
}

static void bad_scatter_before_a_lookup(tg_tensor **a, tg_tensor **b, tg_tensor *indices)
{
    *a = with_rows_added(*a, indices);
    *b = with_rows_added(*b, after(*a, tg_minimum_scalar(indices, 1)));
}

static void division(tg_tensor **a, tg_tensor **b, tg_tensor *indices)
{
    tg_tensor *divisor = tg_cast(tg_eq_scalar(last_of(indices), 0), TG_I32);
    *a = tg_affine(*a, 2, 1);
    *b = tg_cast(tg_remainder(tg_cast(*b, TG_I32), divisor), TG_F32);
}

static void power(tg_tensor **a, tg_tensor **b, tg_tensor *indices)
{
    *a = tg_cast(tg_pow(tg_cast(*a, TG_I64), tg_neg(last_of(indices))), TG_F32);
    *b = tg_affine(*b, 2, 1);
}

static void check_of_a_new_value(tg_tensor **a, tg_tensor **b, tg_tensor *indices)
{
    *a = tg_add(tg_affine(*a, 2, 1), tg_cast(last_of(indices), TG_F32));
    *a = tg_checked(*a, tg_lt_scalar(*a, ROWS));
    *b = tg_affine(*b, 2, 1);
}

static void add_row(tg_tensor **carried, tg_tensor *const *rows, tg_tensor **outputs, void *table)
{
    (void)outputs;
    carried[0] = tg_add(carried[0], tg_embedding(table, rows[0]));
}

static void lookup_in_a_loop(tg_tensor **a, tg_tensor **b, tg_tensor *indices)
{
    tg_scan_arguments loop = {
        .carried = a, .carried_count = 1, .inputs = &indices, .input_count = 1};
    tg_scan(graph, &loop, add_row, *b);
    *b = tg_affine(*b, 2, 1);
}

typedef struct {
    tg_tensor *x, *indices;
} rows_to_add;

static void add_rows(tg_tensor **results, void *context)
{
    const rows_to_add *rows = context;
    results[0] = with_rows_added(rows->x, rows->indices);
}

static void negate(tg_tensor **results, void *context)
{
    results[0] = tg_neg(((const rows_to_add *)context)->x);
}

static void scatter_in_a_branch(tg_tensor **a, tg_tensor **b, tg_tensor *indices)
{
    *a = tg_affine(*a, 2, 1);
    tg_tensor *is_taken = tg_gt_scalar(tg_sum(indices, TG_AXES(0), TG_DROP_AXES), 0);
    tg_cond(is_taken, add_rows, negate, &(rows_to_add){*b, indices}, 1, b);
}

static tg_tensor *has_trips_left(tg_tensor *const *carried, void *indices)
{
    (void)indices;
    return tg_lt_scalar(carried[1], 3);
}

static void write_next_row(tg_tensor **carried, void *indices)
{
    carried[0] = with_row(carried[0], carried[0], tg_take(indices, carried[1], 0));
    carried[1] = tg_add_scalar(carried[1], 1);
}

static void slices_in_a_while(tg_tensor **a, tg_tensor **b, tg_tensor *indices)
{
    tg_tensor *carried[] = {*a, tg_integer(graph, TG_I64, 0)};
    tg_while(carried, 2, has_trips_left, write_next_row, indices);
    *a = carried[0];
    *b = tg_affine(*b, 2, 1);
}

static bool fill(float *x, int64_t count, int64_t index)
{
    for (int64_t i = 0; i < count; i++)
        x[i] = (float)i;
    return index < ROWS;
}

/* Fails, if `index` is bad, after the function has written its result. */
static tg_tensor *filled_by_c(tg_shape shape, tg_tensor *index, bool pure)
{
    tg_c_argument arguments[] = {
        {TG_PASS_OUTPUT, TG_F32, .shape = shape},
        {TG_PASS_VALUE, .tensor = tg_integer(graph, TG_I64, count_in(shape))},
        {TG_PASS_VALUE, .tensor = tg_reshape(index, TG_SCALAR_SHAPE)},
        {TG_PASS_RETURN, TG_BOOL},
    };
    tg_call_c(graph, (tg_c_function)TG_C_FUNCTION(fill), arguments, 4, pure);
    return tg_checked(arguments[0].tensor, arguments[3].tensor);
}

static update *const updates[] = {
    gather_in_the_writing_kernel,
    scatter_of_which_a_part_is_good,
    slices_of_which_the_second_is_bad,
    good_slice_of_a_bad_lookup,
    lookup_after_slices,
    lookup_after_a_scatter,
    bad_scatter_before_a_lookup,
    division,
    power,
    check_of_a_new_value,
    lookup_in_a_loop,
    scatter_in_a_branch,
    slices_in_a_while,
};
enum { UPDATE_COUNT = sizeof updates / sizeof *updates };

/* Each update meets a narrow state and a wider one. */
static tg_shape shape_in_case(int number)
{
    return TG_SHAPE(ROWS,
                    widths[number < UPDATE_COUNT ? number % (WIDTH_COUNT - 1) : WIDTH_COUNT - 1]);
}

static void name_update(update *apply, tg_shape shape)
{
    tg_tensor *a = tg_input(graph, "a", TG_F32, shape), *b = tg_input(graph, "b", TG_F32, shape);
    apply(&a, &b, tg_input(graph, "indices", TG_I64, TG_SHAPE(3)));
    tg_output_state(graph, "a", a);
    tg_output_state(graph, "b", b);
}

START_TEST(a_failed_run_leaves_its_states_and_a_good_one_updates_them)
{
    update *apply = updates[_i % UPDATE_COUNT];
    tg_shape shape = shape_in_case(_i);
    name_update(apply, shape);
    tg_tensor *a = data(shape), *b = data(shape), *good = VECTOR(TG_I64, 3, 3, 0);
    check_program((program_case){INPUTS(a, b, VECTOR(TG_I64, 3, 3, ROWS)), .status = TG_ERR_RANGE});
    tg_tensor *new_a = a, *new_b = b;
    apply(&new_a, &new_b, good);
    check_program(
        (program_case){INPUTS(a, b, good), EXPECTED(numbers_of(new_a), numbers_of(new_b)), 1e-6});
}
END_TEST

START_TEST(a_length_out_of_bounds_undoes_the_stages_before_it)
{
    tg_shape shape = TG_SHAPE(ROWS, 17);
    tg_tensor *a = tg_input(graph, "a", TG_F32, shape), *b = tg_input(graph, "b", TG_F32, shape);
    tg_tensor *counts = tg_input(graph, "counts", TG_I64, TG_SHAPE(3));
    a = with_row(a, b, tg_narrow(counts, 0, 0, 1));
    tg_dim first = tg_computed_length(tg_narrow(after(a, counts), 0, 1, 1), "first", 8);
    b = tg_add(b, tg_sum(tg_narrow(a, 0, 0, first), TG_AXES(0), TG_DROP_AXES));
    tg_dim second = tg_computed_length(last_of(after(b, counts)), "second", 8);
    tg_output_state(graph, "a", a);
    tg_output_state(graph, "b", b);
    tg_output(graph, "sum", tg_sum(tg_narrow(b, 0, 0, second), TG_AXES(0), TG_DROP_AXES));
    tg_tensor *given = _i ? VECTOR(TG_I64, 1, 2, 9) : VECTOR(TG_I64, 1, 9, 2);
    check_program((program_case){INPUTS(data(shape), data(shape), given), .status = TG_ERR_RANGE});
}
END_TEST

static tg_buffer buffer_of(tg_tensor *x)
{
    tg_buffer buffer = {new_numbers(count_in(tg_shape_of(x))), tg_dtype_of(x), tg_shape_of(x)};
    ck_assert_int_eq(tg_read(x, buffer.data, tg_buffer_bytes(&buffer)), TG_OK);
    return buffer;
}

/* The program has a state and one other input. */
static void check_state_outlasts(tg_status failure, tg_tensor *state, tg_tensor *input)
{
    tg_program *program = tg_compile(graph, NULL);
    ck_assert_msg(program, "%s", tg_graph_error(graph));
    tg_buffer inputs[] = {buffer_of(state), buffer_of(input)}, outputs[2];
    tg_error error = {};
    tg_status status = tg_program_produce(program, inputs, outputs, &error);
    ck_assert_msg(status == failure, "%s", status ? error.message : "no error");
    ck_assert_mem_eq(inputs[0].data, tg_data(state), tg_buffer_bytes(inputs));
    tg_program_free(program);
}

START_TEST(a_c_function_that_reports_a_failure_leaves_the_state)
{
    tg_shape shape = TG_SHAPE(ROWS, 17);
    tg_input(graph, "a", TG_F32, shape);
    tg_output_state(graph, "a", filled_by_c(shape, tg_input(graph, "i", TG_I64, TG_SHAPE(1)), _i));
    check_state_outlasts(TG_ERR_RANGE, data(shape), VECTOR(TG_I64, ROWS));
}
END_TEST

/* AddressSanitizer would end the process where the C library refuses a request. */
/* NOLINTBEGIN(bugprone-reserved-identifier,misc-use-internal-linkage) */
const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "allocator_may_return_null=1";
}
/* NOLINTEND(bugprone-reserved-identifier,misc-use-internal-linkage) */

START_TEST(no_memory_for_a_later_stage_leaves_the_state)
{
    tg_shape shape = TG_SHAPE(ROWS, 17);
    tg_tensor *a = tg_input(graph, "a", TG_F32, shape);
    tg_tensor *count = tg_input(graph, "count", TG_I64, TG_SHAPE(1));
    a = with_row(a, a, tg_minimum_scalar(count, 1));
    tg_dim length = tg_computed_length(after(a, count), "length", 1LL << 40);
    tg_output_state(graph, "a", a);
    tg_output(graph, "ones", tg_ones(graph, TG_F32, TG_SHAPE(length, 128)));
    check_state_outlasts(TG_ERR_MEMORY, data(shape), VECTOR(TG_I64, 0x1p40));
}
END_TEST

START_TEST(no_state_is_copied_unless_a_check_needs_all_of_its_new_value)
{
    tg_shape shape = TG_SHAPE(ROWS, 1100);
    name_update(updates[_i], shape);
    program_cost cost = cost_of_program(INPUTS(data(shape), data(shape), VECTOR(TG_I64, 3, 3, 0)));
    ck_assert_uint_lt(cost.workspace_bytes, sizeof(float) * ROWS * 1100 / 2);
}
END_TEST

static void check_same(tg_tensor *x, numbers expected)
{
    numbers found = numbers_of(x);
    ck_assert_int_eq(found.count, expected.count);
    ck_assert_mem_eq(found.at, expected.at, (size_t)found.count * sizeof *found.at);
}

static void check_range_error(tg_tensor *x)
{
    ck_assert_int_eq(tg_realize(x), TG_ERR_RANGE);
    tg_graph_clear_error(graph);
}

static void write_rows(tg_tensor *x, double last)
{
    tg_scope_begin(graph);
    tg_assign(x, with_rows_added(x, VECTOR(TG_I64, 3, 4, last)));
    tg_scope_end(graph);
}

START_TEST(a_lazy_write_that_fails_is_taken_back)
{
    tg_tensor *x = data(TG_SHAPE(ROWS, widths[_i])), *view = tg_transpose(x);
    numbers old = numbers_of(x), old_view = numbers_of(view);
    const void *memory = tg_data(x);
    write_rows(x, ROWS);
    check_range_error(x);
    check_same(x, old);
    check_same(view, old_view);

    tg_release(view);
    write_rows(x, 0);
    ck_assert_ptr_eq(tg_data(x), memory);
}
END_TEST

START_TEST(a_write_that_does_not_read_the_old_value_is_taken_back)
{
    tg_tensor *x = _i ? tg_ones(graph, TG_F32, TG_SHAPE(2, 3))
                      : TENSOR(TG_F32, TG_SHAPE(2, 3), 1, 1, 1, 1, 1, 1);
    tg_assign(x, tg_embedding(data(TG_SHAPE(5, 3)), VECTOR(TG_I64, 0, 5)));
    tg_mul_scalar_(x, 2);
    check_range_error(tg_sum(x, TG_AXES(0), TG_DROP_AXES));
    CHECK_TENSOR(x, "f32[2,3]", 1, 1, 1, 1, 1, 1);
}
END_TEST

START_TEST(writes_before_and_beside_a_failed_one_stay)
{
    tg_shape shape = TG_SHAPE(ROWS, 7);
    tg_tensor *x = data(shape), *y = data(shape), *good = VECTOR(TG_I64, 3, 4, 0);
    numbers x_after = numbers_of(with_rows_added(with_rows_added(x, good), good));
    numbers y_after = numbers_of(with_rows_added(y, good));
    write_rows(x, 0);
    write_rows(y, 0);
    write_rows(x, 0);
    write_rows(x, ROWS);
    write_rows(x, 0);
    check_range_error(tg_add(x, y));
    check_same(x, x_after);
    check_same(y, y_after);
}
END_TEST

static void look_up_into(tg_tensor *x, tg_tensor *table, double index)
{
    tg_scope_begin(graph);
    tg_assign(x, tg_embedding(table, VECTOR(TG_I64, index)));
    tg_scope_end(graph);
}

/* The earlier writes are never read, or are computed only on the way to a sum. */
START_TEST(a_failed_write_gives_back_the_one_that_it_replaced)
{
    tg_tensor *table = counting_tensor(TG_F32, TG_SHAPE(5, 2));
    tg_tensor *x = tg_zeros(graph, TG_F32, TG_SHAPE(1, 2));
    for (int row = 0; row <= _i / 2; row++) {
        look_up_into(x, table, row);
        if (_i % 2)
            ck_assert_double_eq(tg_item(tg_sum(x, TG_ALL_AXES, TG_DROP_AXES)), 4 * row + 1);
    }
    look_up_into(x, table, 5);
    tg_neg_(x);
    check_range_error(x);
    int last_row = _i / 2;
    CHECK_TENSOR(x, "f32[1,2]", 2 * last_row, 2 * last_row + 1);
}
END_TEST

/* Long enough to be computed unasked, in pieces. */
START_TEST(a_bad_write_in_a_long_unread_loop_keeps_those_before_it)
{
    enum { STEPS = 12000 };
    const int bad_step = (int[]){1, STEPS / 2 + 1, STEPS - 3}[_i];
    tg_tensor *counts = tg_zeros(graph, TG_F32, TG_SHAPE(ROWS, 1));
    for (int step = 0; step < STEPS; step++)
        write_rows(counts, step == bad_step ? ROWS : 0);
    check_range_error(counts);
    CHECK_TENSOR(tg_narrow(counts, 0, 0, 2), "f32[2,1]", bad_step, 0);
}
END_TEST

START_TEST(a_variable_is_one_still_after_a_failed_write)
{
    tg_tensor *x = VECTOR(TG_F32, 1, 2);
    if (_i)
        tg_require_grad(x);
    tg_add_(x, tg_take(VECTOR(TG_F32, 5), VECTOR(TG_I64, 0, 1), 0));
    check_range_error(tg_require_grad(x));
    tg_backward(tg_sum(tg_square(x), TG_ALL_AXES, TG_DROP_AXES), NULL);
    CHECK_TENSOR(tg_grad_of(x), "f32[2]", 2, 4);
}
END_TEST

START_TEST(a_write_from_a_failing_c_function_is_taken_back)
{
    tg_tensor *x = VECTOR(TG_F32, 5, 6);
    tg_assign(x, filled_by_c(TG_SHAPE(2), VECTOR(TG_I64, ROWS), _i));
    check_range_error(x);
    CHECK_TENSOR(x, "f32[2]", 5, 6);
}
END_TEST

START_TEST(an_impure_call_on_bad_data_does_not_hold_up_later_ones)
{
    tg_tensor *indices = VECTOR(TG_I64, 0);
    check_range_error(filled_by_c(TG_SHAPE(2), tg_take(indices, VECTOR(TG_I64, 1), 0), false));
    tg_tensor *later = filled_by_c(TG_SHAPE(2), indices, false);
    ck_assert_int_eq(tg_realize(later), TG_OK);
    CHECK_TENSOR(later, "f32[2]", 0, 1);
}
END_TEST

/* Only the sum is read in each step. */
START_TEST(writes_that_may_fail_keep_a_cache_in_its_memory)
{
    tg_tensor *cache = data(TG_SHAPE(ROWS, 17)), *hidden = data(TG_SHAPE(1, 17));
    const void *memory = NULL;
    for (int step = 0; step < 8; step++) {
        tg_scope_begin(graph);
        tg_tensor *at = VECTOR(TG_I64, step);
        tg_assign(cache, with_row(cache, cache, at));
        tg_assign(hidden, tg_embedding(cache, at));
        tg_tensor *sum = tg_keep(tg_sum(hidden, TG_ALL_AXES, TG_DROP_AXES));
        tg_scope_end(graph);
        ck_assert_int_eq(tg_realize_all(INPUTS(sum, cache), 2), TG_OK);
        tg_release(sum);
        if (step > 2)
            ck_assert_ptr_eq(tg_data(cache), memory);
        memory = tg_data(cache);
    }
}
END_TEST

typedef struct {
    tg_tensor *table, *weights, *tokens, *labels;
} model;

static tg_tensor *loss_of(void *context)
{
    const model *m = context;
    return tg_cross_entropy(tg_matmul(tg_embedding(m->table, m->tokens), m->weights), m->labels,
                            NULL);
}

/* 100 steps, a bad one if `bad_token` is not negative, and one more. */
static numbers weights_after_training(int64_t width, double bad_token, double bad_label)
{
    random_seed(1);
    tg_optimizer *o = tg_adamw(graph, NULL);
    model m = {tg_parameter(o, "table", data(TG_SHAPE(9, width))),
               tg_parameter(o, "weights", data(TG_SHAPE(width, 5))), VECTOR(TG_I64, 1, 8, 2),
               VECTOR(TG_I64, 0, 4, 2)};
    model bad = {m.table, m.weights, VECTOR(TG_I64, 1, 8, bad_token),
                 VECTOR(TG_I64, 0, 4, bad_label)};
    for (int step = 0; step < 100; step++)
        tg_train_step(o, &(tg_objective){loss_of, &m}, 1e-3);
    if (bad_token >= 0) {
        ck_assert(isnan(tg_train_step(o, &(tg_objective){loss_of, &bad}, 1e-3)));
        ck_assert_int_eq(tg_graph_status(graph), TG_ERR_RANGE);
        tg_graph_clear_error(graph);
        ck_assert_int_eq(tg_save_checkpoint(o, "model.safetensors"), TG_OK);
    }
    tg_train_step(o, &(tg_objective){loss_of, &m}, 1e-3);
    return numbers_of(tg_matmul(m.table, m.weights));
}

START_TEST(training_goes_on_after_a_bad_batch_as_if_it_had_not_come)
{
    numbers expected = weights_after_training(widths[_i], -1, 0);
    numbers found = _i % 2 ? weights_after_training(widths[_i], 2, -100)
                           : weights_after_training(widths[_i], 9, 2);
    ck_assert_mem_eq(found.at, expected.at, (size_t)found.count * sizeof *found.at);
}
END_TEST

void add_tests(TCase *tests)
{
    enum { UPDATES_WITH_NO_COPY = 9 };
    use_graph(tests);
    use_folder(tests);
    tcase_add_loop_test(tests, a_failed_run_leaves_its_states_and_a_good_one_updates_them, 0,
                        2 * UPDATE_COUNT);
    tcase_add_loop_test(tests, a_length_out_of_bounds_undoes_the_stages_before_it, 0, 2);
    tcase_add_loop_test(tests, a_c_function_that_reports_a_failure_leaves_the_state, 0, 2);
    tcase_add_test(tests, no_memory_for_a_later_stage_leaves_the_state);
    tcase_add_loop_test(tests, no_state_is_copied_unless_a_check_needs_all_of_its_new_value, 0,
                        UPDATES_WITH_NO_COPY);
    tcase_add_loop_test(tests, a_lazy_write_that_fails_is_taken_back, 0, WIDTH_COUNT);
    tcase_add_loop_test(tests, a_write_that_does_not_read_the_old_value_is_taken_back, 0, 2);
    tcase_add_test(tests, writes_before_and_beside_a_failed_one_stay);
    tcase_add_loop_test(tests, a_failed_write_gives_back_the_one_that_it_replaced, 0, 8);
    tcase_add_loop_test(tests, a_bad_write_in_a_long_unread_loop_keeps_those_before_it, 0, 3);
    tcase_add_loop_test(tests, a_variable_is_one_still_after_a_failed_write, 0, 2);
    tcase_add_loop_test(tests, a_write_from_a_failing_c_function_is_taken_back, 0, 2);
    tcase_add_test(tests, an_impure_call_on_bad_data_does_not_hold_up_later_ones);
    tcase_add_test(tests, writes_that_may_fail_keep_a_cache_in_its_memory);
    tcase_add_loop_test(tests, training_goes_on_after_a_bad_batch_as_if_it_had_not_come, 0,
                        WIDTH_COUNT);
}
