#include "programs.h"

#include <stdlib.h>

static const int64_t sizes[] = {0, 1, 7, 17, 900};
enum { SIZE_COUNT = sizeof sizes / sizeof *sizes, MOST = 1000, WIDTH = 300 };

static tg_tensor *integer(int64_t value)
{
    return tg_integer(graph, TG_I32, value);
}

/* The second length comes from a tensor whose shape is the first. */
START_TEST(lengths_from_the_data_shape_later_stages_and_outputs)
{
    tg_dim n = tg_bounded_symbol(graph, "n", 0, MOST);
    tg_tensor *x = tg_input(graph, "x", TG_F32, TG_SHAPE(n, WIDTH));
    tg_tensor *count = tg_input(graph, "count", TG_I32, TG_SCALAR_SHAPE);
    tg_tensor *head = tg_softmax(tg_narrow(x, 0, 0, tg_computed_length(count, "kept", n)), 1);
    tg_tensor *is_large = tg_gt_scalar(tg_narrow(head, 1, 0, 1), 1.0 / WIDTH);
    tg_dim large = tg_computed_length(tg_sum(is_large, TG_AXES(0, 1), TG_DROP_AXES), "large", MOST);
    tg_output(graph, "head", head);
    tg_output(graph, "ramp", tg_arange(graph, TG_I32, 0, tg_dim_mul(graph, large, 2), 1));
    tg_output(graph, "count", count);

    int64_t kept = sizes[_i], large_count = 0;
    tg_tensor *data = random_tensor(TG_F32, TG_SHAPE(kept + 3, WIDTH), -1, 1);
    numbers expected = numbers_of(tg_softmax(tg_narrow(data, 0, 0, kept), 1));
    for (int64_t row = 0; row < kept; row++)
        large_count += expected.at[row * WIDTH] > 1.0 / WIDTH;
    numbers ramp = numbers_of(counting_tensor(TG_I32, TG_SHAPE(2 * large_count)));
    check_program((program_case){INPUTS(data, integer(kept)),
                                 EXPECTED(expected, ramp, NUMBERS((double)kept)), 1e-6,
                                 TG_INTS(kept + 3)});
}
END_TEST

START_TEST(a_length_that_is_negative_past_its_bound_or_too_long_for_its_use_fails_the_run)
{
    static const int64_t lengths[] = {-1, 10, 5};
    tg_tensor *x = tg_input(graph, "x", TG_F32, TG_SHAPE(4));
    tg_tensor *count = tg_input(graph, "count", TG_I32, TG_SCALAR_SHAPE);
    tg_output(graph, "y", tg_narrow(x, 0, 0, tg_computed_length(count, "kept", 9)));
    check_program((program_case){INPUTS(VECTOR(TG_F32, 1, 2, 3, 4), integer(lengths[_i])),
                                 .status = TG_ERR_RANGE});
}
END_TEST

START_TEST(a_length_with_no_bound_grows_the_workspace_but_makes_no_object)
{
    tg_dim n = tg_computed_length(tg_input(graph, "count", TG_I64, TG_SHAPE(1)), "n", TG_NO_BOUND);
    tg_tensor *ones = tg_ones(graph, TG_F64, TG_SHAPE(n));
    tg_output(graph, "y", tg_sum(tg_cumsum(ones, 0, NULL), TG_AXES(0), TG_DROP_AXES));
    tg_output(graph, "ones", ones);
    tg_program *program = tg_compile(graph, NULL);
    tg_buffer outputs[2];
    tg_error error;
    for (int64_t count = 1; count <= 100000; count *= 10) {
        tg_buffer input = {&count, TG_I64, TG_SHAPE(1)};
        ck_assert_int_eq(tg_program_produce(program, &input, outputs, &error), TG_OK);
        ck_assert_double_eq(*(double *)outputs[0].data, (double)(count * (count + 1)) / 2);
        ck_assert_int_eq(outputs[1].shape.at[0], count);

        outputs[1].shape.at[0]--;
        ck_assert_int_eq(tg_program_run(program, &input, outputs, &error), TG_ERR_SHAPE);
        free(outputs[0].data);
        free(outputs[1].data);
    }
    tg_buffer huge = {&(int64_t){INT64_MAX}, TG_I64, TG_SHAPE(1)};
    ck_assert_int_eq(tg_program_produce(program, &huge, outputs, &error), TG_ERR_RANGE);
    ck_assert_ptr_null(outputs[0].data);
    tg_program_free(program);

    ck_assert_int_eq(tg_write_object(graph, "net.o", NULL), TG_ERR_ARG);
    tg_graph_clear_error(graph);
}
END_TEST

START_TEST(a_lazy_length_is_a_plain_number)
{
    ck_assert_int_eq(tg_computed_length(tg_add(integer(3), integer(4)), "n", TG_NO_BOUND), 7);
    tg_computed_length(integer(7), "n", 6);
    CHECK_ERROR(TG_ERR_RANGE, "computed_length: n is 7, outside 0..6");
    tg_computed_length(VECTOR(TG_F32, 1), "n", 6);
    ck_assert_int_eq(tg_graph_status(graph), TG_ERR_DTYPE);
    tg_graph_clear_error(graph);
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    use_folder(tests);
    tcase_add_loop_test(tests, lengths_from_the_data_shape_later_stages_and_outputs, 0, SIZE_COUNT);
    tcase_add_loop_test(
        tests, a_length_that_is_negative_past_its_bound_or_too_long_for_its_use_fails_the_run, 0,
        3);
    tcase_add_test(tests, a_length_with_no_bound_grows_the_workspace_but_makes_no_object);
    tcase_add_test(tests, a_lazy_length_is_a_plain_number);
}
