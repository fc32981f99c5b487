#include "support/vec.h"
#include "tensors.h"

#include <string.h>

enum { ROOM = 256 };

/* Runs a program of one f64 input and output, on 0, 1, 2, ..., compiled or interpreted. */
static tg_status run(tg_program *program, bool interpret, tg_shape shape, numbers *result,
                     tg_error *error)
{
    double *given = new_numbers(ROOM), *computed = new_numbers(ROOM);
    for (int i = 0; i < ROOM; i++)
        given[i] = i;
    tg_buffer input = {given, TG_F64, shape}, output = {computed};
    tg_status status = tg_program_infer(program, &input, &output, NULL, error);
    if (status)
        return status;
    *result = (numbers){computed, (int64_t)(tg_buffer_bytes(&output) / sizeof(double))};
    ck_assert_int_le(result->count, ROOM);
    return (interpret ? tg_program_interpret : tg_program_run)(program, &input, &output, error);
}

static tg_program *compile(tg_tensor *result)
{
    tg_output(graph, "y", result);
    tg_program *program = tg_compile(graph, NULL);
    ck_assert_msg(program, "%s", tg_graph_error(graph));
    return program;
}

/* `x` has the shape [n, 2]. */
static tg_tensor *formula(int which, tg_tensor *x)
{
    tg_dim n = tg_length(x, 0);
    tg_tensor *zero = tg_scalar_like(x, 0), *halves[2];
    switch (which) {
    case 0:
        return tg_slice(x, 0, 2, -1, 3);
    case 1:
        return tg_slice(x, 0, -2, 3, -2);
    case 2:
        return tg_slice(x, 0, tg_dim_sub(graph, 5, n), TG_END, 1);
    case 3:
        return tg_slice_update(x, 0, 1, TG_END, 2, zero);
    case 4:
        return tg_slice_update(x, 0, -3, 1, -1, zero);
    case 5:
        return tg_transpose(tg_reshape(tg_flip(x, TG_AXES(0)), TG_SHAPE(2, -1)));
    case 6:
        return tg_tile(tg_pad(x, TG_INTS(n, 0), TG_INTS(1, 0), NULL), TG_INTS(2, 1));
    case 7:
        return tg_take(x, tg_arange(graph, TG_I32, -1, tg_dim_sub(graph, -1, n), -2), 0);
    case 8:
        return tg_mul(tg_matmul(tg_transpose(x), x), tg_from_dim(graph, n));
    default:
        tg_split(tg_flatten(x), 0, NULL, 2, halves);
        return tg_stack(halves, 2, -1);
    }
}

START_TEST(one_program_gives_what_each_fixed_length_gives)
{
    tg_program *program =
        compile(formula(_i, tg_input(graph, "x", TG_F64, TG_SHAPE(tg_symbol(graph, "n"), 2))));
    static const int64_t lengths[] = {0, 1, 2, 4, 7, 17};
    for (int i = 0; i < 2 * TG_COUNT_OF(lengths); i++) {
        tg_shape shape = TG_SHAPE(lengths[i / 2], 2);
        numbers expected = numbers_of(formula(_i, counting_tensor(TG_F64, shape))), actual = {};
        tg_error error;
        ck_assert_msg(!run(program, i % 2, shape, &actual, &error), "n = %d: %s", (int)shape.at[0],
                      error.message);
        ck_assert_int_eq(actual.count, expected.count);
        for (int64_t j = 0; j < expected.count; j++)
            ck_assert_double_eq(actual.at[j], expected.at[j]);
    }
    tg_program_free(program);
}
END_TEST

START_TEST(lengths_that_may_be_equal_are_checked_by_each_run)
{
    tg_tensor *x = tg_input(graph, "x", TG_F64,
                            TG_SHAPE(tg_symbol(graph, "rows"), tg_symbol(graph, "columns")));
    tg_tensor *sum = tg_add(x, tg_transpose(x));
    ck_assert_str_eq(type_of(sum), "f64[rows,rows]");
    tg_program *program = compile(sum);
    numbers result = {};
    ck_assert_int_eq(run(program, false, TG_SHAPE(2, 2), &result, NULL), TG_OK);
    ck_assert_double_eq(result.at[1], 3);
    ck_assert_int_eq(run(program, false, TG_SHAPE(2, 3), &result, NULL), TG_ERR_SHAPE);
    tg_program_free(program);
}
END_TEST

START_TEST(lengths_have_arithmetic_and_bounds)
{
    tg_dim n = tg_bounded_symbol(graph, "n", 2, 10), twice = tg_dim_add(graph, n, n);
    ck_assert(!tg_dim_is_number(n) && tg_symbol(graph, "n") == n);
    ck_assert_str_eq(tg_dim_text(graph, twice), "2*n");
    ck_assert_int_eq(tg_dim_div(graph, twice, 2), n);
    ck_assert_int_eq(tg_dim_mod(graph, twice, 2), 0);
    ck_assert_int_eq(tg_dim_ceil_div(graph, 7, 2), 4);
    ck_assert_int_eq(tg_dim_min(graph, n, 10), n);
    ck_assert_int_eq(tg_dim_max(graph, n, 10), 10);
    ck_assert_int_eq(tg_dim_lower_bound(graph, twice), 4);
    ck_assert_int_eq(tg_dim_upper_bound(graph, tg_dim_mul(graph, n, n)), 100);

    tg_tensor *x = tg_zeros(graph, TG_F32, TG_SHAPE(n, tg_symbol(graph, "m"), 12));
    ck_assert_str_eq(type_of(tg_reshape(x, TG_SHAPE(n, -1, 4))), "f32[n,3*m,4]");
    ck_assert_str_eq(type_of(tg_reshape(x, TG_SHAPE(twice, -1))), "f32[2*n,6*m]");
}
END_TEST

START_TEST(bad_lengths_are_named)
{
    tg_dim n = tg_bounded_symbol(graph, "n", 2, 10);
    tg_bounded_symbol(graph, "n", 2, 11);
    CHECK_ERROR(TG_ERR_ARG, "symbol: \"n\" already has other bounds");
    tg_bounded_symbol(graph, "m", 3, 2);
    CHECK_ERROR(TG_ERR_ARG, "symbol: \"m\" cannot be a length from 3 to 2");
    tg_dim_mod(graph, n, 0);
    CHECK_ERROR(TG_ERR_ARG, "dim_mod: the divisor 0 is not known to be positive");

    tg_tensor *x = tg_zeros(graph, TG_F32, TG_SHAPE(n));
    CHECK_REFUSED(tg_add(x, tg_zeros(graph, TG_F32, TG_SHAPE(11))), TG_ERR_SHAPE,
                  "add(f32[n], f32[11]): [n] and [11] do not broadcast: axis -1 is n against 11");
    CHECK_REFUSED(
        tg_data(x), TG_ERR_ARG,
        "data: the tensor depends on the length n, which has a value only when a program runs");
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    tcase_add_loop_test(tests, one_program_gives_what_each_fixed_length_gives, 0, 10);
    tcase_add_test(tests, lengths_that_may_be_equal_are_checked_by_each_run);
    tcase_add_test(tests, lengths_have_arithmetic_and_bounds);
    tcase_add_test(tests, bad_lengths_are_named);
}
