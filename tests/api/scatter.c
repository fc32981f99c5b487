#include "tensors.h"

#include <math.h>
#include <string.h>

static double combined(tg_scatter_mode mode, double old, double update)
{
    const double results[] = {update, old + update, old * update, fmax(old, update),
                              fmin(old, update)};
    return results[mode];
}

/* Even cases index whole rows, and odd ones single elements. */
START_TEST(updates_apply_in_order)
{
    static const int64_t lengths[] = {0, 1, 7, 17};
    static const tg_dtype dtypes[] = {TG_F32, TG_F64, TG_I64},
                          index_dtypes[] = {TG_I8, TG_I32, TG_I64};
    random_seed((uint64_t)_i);
    tg_scatter_mode mode = (tg_scatter_mode)(_i % 5);
    bool by_rows = _i % 2 == 0;
    int64_t outer = random_int(1, 3), length = lengths[random_int(1, 3)];
    int64_t count = lengths[_i / 10 % 4], inner = lengths[random_int(1, 3)];
    tg_shape shape = TG_SHAPE(outer, count, inner);
    tg_tensor *x = random_tensor(dtypes[_i % 3], TG_SHAPE(outer, length, inner), -3, 3);
    tg_tensor *updates = random_tensor(dtypes[_i % 3], shape, -3, 3);
    tg_tensor *indices =
        random_tensor(index_dtypes[random_int(0, 2)], by_rows ? TG_SHAPE(count) : shape,
                      (double)-length - 0.9, (double)length - 0.1);

    numbers start = numbers_of(x), given = numbers_of(updates), places = numbers_of(indices);
    double *expected =
        memcpy(new_numbers(start.count), start.at, (size_t)start.count * sizeof(double));
    for (int64_t i = 0; i < given.count; i++) {
        int64_t index = ((int64_t)places.at[by_rows ? i / inner % count : i] + length) % length;
        double *element = &expected[(i / inner / count * length + index) * inner + i % inner];
        *element = combined(mode, *element, given.at[i]);
    }
    CHECK_NUMBERS((by_rows ? tg_put : tg_put_along_axis)(x, indices, updates, 1, mode),
                  ((numbers){expected, start.count}), 1e-5);
    CHECK_NUMBERS(x, start, 0);
}
END_TEST

START_TEST(several_indices_and_the_updates_broadcast)
{
    tg_tensor *x = tg_zeros(graph, TG_I32, TG_SHAPE(2, 3));
    tg_tensor *indices[] = {TENSOR(TG_U8, TG_SHAPE(2, 1), 1, 1), VECTOR(TG_I64, -1, 0)};
    CHECK_TENSOR(tg_scatter(x, indices, 2, VECTOR(TG_I32, 5, 7), TG_SCATTER_ADD), "i32[2,3]", 0, 0,
                 0, 14, 0, 10);
    CHECK_TENSOR(tg_scatter(x, indices, 1, tg_scalar(graph, TG_I32, 4), TG_SCATTER_REPLACE),
                 "i32[2,3]", 0, 0, 0, 4, 4, 4);
    CHECK_TENSOR(tg_put_along_axis(x, TENSOR(TG_I64, TG_SHAPE(1, 1), 2),
                                   tg_scalar(graph, TG_I32, 9), 1, TG_SCATTER_MAX),
                 "i32[2,3]", 0, 0, 9, 0, 0, 0);
}
END_TEST

START_TEST(complex_updates_multiply)
{
    tg_tensor *z = tg_complex(VECTOR(TG_F64, 1, 2), VECTOR(TG_F64, 2, -1));
    tg_tensor *products = tg_put(z, VECTOR(TG_I32, 1, 1), z, 0, TG_SCATTER_MUL);
    CHECK_TENSOR(tg_real(products), "f64[2]", 1, 11);
    CHECK_TENSOR(tg_imag(products), "f64[2]", 2, 2);
}
END_TEST

START_TEST(halves_accumulate_in_f32)
{
    tg_tensor *indices = tg_from_data(graph, TG_U8, TG_SHAPE(4), (uint8_t[4]){});
    CHECK_TENSOR(
        tg_put(VECTOR(TG_BF16, 256), indices, VECTOR(TG_BF16, 1, 1, 1, 1), 0, TG_SCATTER_ADD),
        "bf16[1]", 260);
}
END_TEST

START_TEST(an_index_outside_the_axis_fails_the_run)
{
    static const double outside[] = {3, -4, 1e15, -1e15};
    tg_tensor *x = counting_tensor(TG_F32, TG_SHAPE(3, 2)), *one = tg_scalar(graph, TG_F32, 1);
    CHECK_RUN_FAILS(tg_put(x, VECTOR(TG_I64, 0, outside[_i]), one, 0, TG_SCATTER_ADD),
                    TG_ERR_RANGE);
    CHECK_RUN_FAILS(tg_put_along_axis(x, TENSOR(TG_I64, TG_SHAPE(1, 2), 0, outside[_i]), one, 0,
                                      TG_SCATTER_REPLACE),
                    TG_ERR_RANGE);
    CHECK_RUN_FAILS(tg_put(x, tg_cast(VECTOR(TG_I64, -1), TG_U64), one, 0, TG_SCATTER_ADD),
                    TG_ERR_RANGE);
}
END_TEST

START_TEST(gradients_of_simplified_text_count_from_the_end)
{
    const char *text = "input %updates: f32[2]\n"
                       "%x: f32[3] = constant(data=[1, 2, 3])\n"
                       "%i: i8[2] = constant(data=[-1, 1])\n"
                       "%sums = scatter(%x, %updates, %i, follows=[-1], mode=add, from_end=true)\n"
                       "%weighted = mul(%sums, %x)\n"
                       "output y = %weighted";
    ck_assert_int_eq(tg_load_text(graph, text, strlen(text)), TG_OK);
    tg_tensor *total = tg_sum(tg_graph_find_output(graph, "y"), TG_ALL_AXES, TG_DROP_AXES);
    tg_output(graph, "slopes", tg_grad(total, tg_graph_find_input(graph, "updates")));
    tg_program *program = tg_compile(graph, NULL);

    float updates[2] = {}, y[3], slopes[2];
    tg_buffer outputs[] = {{y, TG_F32, TG_SHAPE(3)}, {slopes, TG_F32, TG_SHAPE(2)}};
    ck_assert_int_eq(
        tg_program_run(program, &(tg_buffer){updates, TG_F32, TG_SHAPE(2)}, outputs, NULL), TG_OK);
    ck_assert(slopes[0] == 3 && slopes[1] == 2);
    tg_program_free(program);
}
END_TEST

START_TEST(bad_arguments_are_refused)
{
    tg_tensor *x = VECTOR(TG_F32, 1, 2), *indices = VECTOR(TG_I64, 1, 0);
    CHECK_REFUSED(tg_put(x, indices, indices, 0, TG_SCATTER_ADD), TG_ERR_DTYPE,
                  "put(f32[2], i64[2], i64[2]): the updates are i64, not f32");
    CHECK_REFUSED(tg_put(x, x, x, 0, TG_SCATTER_ADD), TG_ERR_DTYPE,
                  "put(f32[2], f32[2], f32[2]): the indices are f32, not integers");
    CHECK_REFUSED(tg_put(x, indices, x, 0, (tg_scatter_mode)5), TG_ERR_ARG,
                  "put(f32[2], i64[2], f32[2]): 5 is not a tg_scatter_mode");
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    tcase_add_loop_test(tests, updates_apply_in_order, 0, 80);
    tcase_add_test(tests, several_indices_and_the_updates_broadcast);
    tcase_add_test(tests, complex_updates_multiply);
    tcase_add_test(tests, halves_accumulate_in_f32);
    tcase_add_loop_test(tests, an_index_outside_the_axis_fails_the_run, 0, 4);
    tcase_add_test(tests, gradients_of_simplified_text_count_from_the_end);
    tcase_add_test(tests, bad_arguments_are_refused);
}
