#include "tensors.h"

#include <math.h>

static const int64_t awkward_sizes[] = {0, 1, 7, 17};

START_TEST(reductions_agree_with_loops)
{
    int64_t length = awkward_sizes[_i / 4], width = awkward_sizes[_i % 4];
    tg_tensor *x = random_tensor(TG_F32, TG_SHAPE(length, width), -2, 2);
    const double *at = numbers_of(x).at;
    double *sum = new_numbers(width), *most = new_numbers(width), *variance = new_numbers(width);
    for (int64_t j = 0; j < width; j++) {
        most[j] = -INFINITY;
        for (int64_t i = 0; i < length; i++) {
            sum[j] += at[i * width + j];
            most[j] = fmax(most[j], at[i * width + j]);
        }
        for (int64_t i = 0; i < length; i++)
            variance[j] += pow(at[i * width + j] - sum[j] / (double)length, 2);
        variance[j] /= (double)length;
    }
    CHECK_NUMBERS(tg_sum(x, TG_AXES(0), TG_DROP_AXES), ((numbers){sum, width}), 1e-5);
    CHECK_NUMBERS(tg_max(tg_transpose(x), TG_AXES(-1), TG_KEEP_AXES), ((numbers){most, width}), 0);
    CHECK_NUMBERS(tg_variance(x, TG_AXES(0), 0, TG_DROP_AXES), ((numbers){variance, width}), 1e-5);
}
END_TEST

START_TEST(axes_are_dropped_or_kept)
{
    tg_tensor *x = counting_tensor(TG_F32, TG_SHAPE(2, 1, 3));
    CHECK_TENSOR(tg_sum(x, TG_ALL_AXES, TG_DROP_AXES), "f32[]", 15);
    CHECK_TENSOR(tg_sum(x, TG_NO_INTS, TG_DROP_AXES), "f32[2,1,3]", 0, 1, 2, 3, 4, 5);
    CHECK_CLOSE(tg_mean(x, TG_AXES(-1, 1), TG_KEEP_AXES), "f32[2,1,1]", 1e-7, 1, 4);
    CHECK_TENSOR(tg_min(x, TG_AXES(0), TG_KEEP_AXES), "f32[1,1,3]", 0, 1, 2);
    CHECK_TENSOR(tg_product(x, TG_AXES(0), TG_DROP_AXES), "f32[1,3]", 0, 4, 10);
    CHECK_TENSOR(tg_sum_flagged(x, (bool[]){true, false}, 2), "f32[1,3]", 3, 5, 7);
    CHECK_TENSOR(tg_any(x, TG_AXES(1, 2), TG_DROP_AXES), "bool[2]", 1, 1);
    CHECK_TENSOR(tg_all(x, TG_AXES(1, 2), TG_DROP_AXES), "bool[2]", 0, 1);
}
END_TEST

START_TEST(sums_are_wide_and_variance_does_not_cancel)
{
    CHECK_TENSOR(tg_sum(VECTOR(TG_U8, 200, 200), TG_ALL_AXES, TG_DROP_AXES), "i64[]", 400);
    CHECK_TENSOR(tg_sum(VECTOR(TG_BOOL, 1, 0, 1), TG_ALL_AXES, TG_DROP_AXES), "i64[]", 2);
    CHECK_TENSOR(tg_sum(VECTOR(TG_F16, 2048, 1, 1, 1, 1), TG_ALL_AXES, TG_DROP_AXES), "f16[]",
                 2052);
    CHECK_CLOSE(
        tg_variance(VECTOR(TG_F32, 40000, 40001, 40002, 40003), TG_ALL_AXES, 1, TG_DROP_AXES),
        "f32[]", 1e-6, 5.0 / 3);
}
END_TEST

START_TEST(the_first_extreme_or_nan_is_found)
{
    tg_tensor *x = TENSOR(TG_F32, TG_SHAPE(3, 4), 1, 5, 5, 1, 9, 0, NAN, NAN, -INFINITY, -INFINITY,
                          -INFINITY, -INFINITY);
    CHECK_TENSOR(tg_argmax(x, 1, TG_DROP_AXES), "i64[3]", 1, 2, 0);
    CHECK_TENSOR(tg_argmin(x, -1, TG_KEEP_AXES), "i64[3,1]", 0, 2, 0);
    CHECK_TENSOR(tg_max(x, TG_AXES(1), TG_DROP_AXES), "f32[3]", 5, NAN, -INFINITY);
    CHECK_TENSOR(tg_argmin(VECTOR(TG_U8, 200, 3, 3), 0, TG_DROP_AXES), "i64[]", 1);
}
END_TEST

START_TEST(stacks_of_matrices_broadcast)
{
    random_seed((uint64_t)_i);
    int64_t m = awkward_sizes[random_int(_i % 2, 3)], k = awkward_sizes[_i % 4],
            n = awkward_sizes[random_int(1, 3)];
    bool is_stacked = _i / 4 % 2;
    int64_t rhs_count = is_stacked ? 3 : 1, count = 2 * rhs_count * m * n;
    tg_tensor *lhs = random_tensor(TG_F32, TG_SHAPE(2, 1, m, k), -1, 1);
    tg_tensor *rhs = random_tensor(TG_F32, is_stacked ? TG_SHAPE(3, k, n) : TG_SHAPE(k, n), -1, 1);
    const double *a = numbers_of(lhs).at, *b = numbers_of(rhs).at;
    double *expected = new_numbers(count);
    for (int64_t at = 0; at < count; at++) {
        int64_t j = at % n, i = at / n % m, matrix = at / n / m;
        for (int64_t t = 0; t < k; t++)
            expected[at] +=
                a[(matrix / rhs_count * m + i) * k + t] * b[(matrix % rhs_count * k + t) * n + j];
    }
    CHECK_NUMBERS(tg_matmul(lhs, rhs), ((numbers){expected, count}), 1e-5);
}
END_TEST

START_TEST(vectors_lose_their_axis_in_a_product)
{
    tg_tensor *v = VECTOR(TG_I32, 1, 10), *stack = counting_tensor(TG_F32, TG_SHAPE(2, 2, 2));
    CHECK_TENSOR(tg_matmul(v, v), "i32[]", 101);
    CHECK_TENSOR(tg_matmul(stack, v), "f32[2,2]", 10, 32, 54, 76);
    CHECK_TENSOR(tg_matmul(v, stack), "f32[2,2]", 20, 31, 64, 75);
}
END_TEST

START_TEST(dot_general_puts_batch_axes_first)
{
    tg_tensor *lhs = counting_tensor(TG_F64, TG_SHAPE(3, 2)),
              *rhs = counting_tensor(TG_F64, TG_SHAPE(2, 2, 3));
    tg_dot_options axes = {.lhs_contract = TG_AXES(0),
                           .rhs_contract = TG_AXES(-1),
                           .lhs_batch = TG_AXES(1),
                           .rhs_batch = TG_AXES(1)};
    CHECK_TENSOR(tg_dot_general(lhs, rhs, &axes), "f64[2,2]", 10, 46, 40, 94);
    CHECK_TENSOR(tg_dot_general(VECTOR(TG_F32, 1, 2), VECTOR(TG_F32, 3, 4), NULL), "f32[2,2]", 3, 4,
                 6, 8);
}
END_TEST

START_TEST(bad_arguments_are_named)
{
    tg_tensor *x = tg_zeros(graph, TG_I32, TG_SHAPE(2, 3));
    CHECK_REFUSED(tg_sum(x, TG_AXES(1, -1), TG_DROP_AXES), TG_ERR_ARG,
                  "sum(i32[2,3]): axis 1 is repeated");
    CHECK_REFUSED(tg_sum(x, TG_AXES(0), (tg_reduced_axes)2), TG_ERR_ARG,
                  "sum(i32[2,3]): 2 is neither TG_DROP_AXES nor TG_KEEP_AXES");
    CHECK_REFUSED(tg_sum_flagged(x, (bool[3]){}, 3), TG_ERR_ARG,
                  "sum_flagged: 3 flags do not fit rank 2");
    CHECK_REFUSED(tg_mean(x, TG_ALL_AXES, TG_DROP_AXES), TG_ERR_DTYPE,
                  "mean(i32[2,3]): not defined on i32");
    CHECK_REFUSED(tg_argmax(tg_narrow(x, 0, 0, 0), 0, TG_DROP_AXES), TG_ERR_SHAPE,
                  "argmax(i32[0,3]): axis 0 is empty");
    CHECK_REFUSED(tg_matmul(x, x), TG_ERR_SHAPE,
                  "matmul(i32[2,3], i32[2,3]): contracted lhs axis 1 is 3 but rhs axis 0 is 2");
    CHECK_REFUSED(tg_matmul(x, tg_scalar_like(x, 1)), TG_ERR_SHAPE,
                  "matmul(i32[2,3], i32[]): rhs has rank 0");
    CHECK_REFUSED(tg_dot_general(x, x, &(tg_dot_options){.lhs_batch = TG_AXES(0)}), TG_ERR_ARG,
                  "dot_general(i32[2,3], i32[2,3]): lhs has 1 batch axes but rhs has 0");
    CHECK_REFUSED(
        tg_dot_general(x, x, &(tg_dot_options){TG_AXES(0), TG_AXES(0), TG_AXES(0), TG_AXES(1)}),
        TG_ERR_ARG,
        "dot_general(i32[2,3], i32[2,3]): lhs axis 0 is both contracted and a batch axis");
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    tcase_add_loop_test(tests, reductions_agree_with_loops, 0, 16);
    tcase_add_loop_test(tests, stacks_of_matrices_broadcast, 0, 16);
    tcase_add_test(tests, axes_are_dropped_or_kept);
    tcase_add_test(tests, sums_are_wide_and_variance_does_not_cancel);
    tcase_add_test(tests, the_first_extreme_or_nan_is_found);
    tcase_add_test(tests, vectors_lose_their_axis_in_a_product);
    tcase_add_test(tests, dot_general_puts_batch_axes_first);
    tcase_add_test(tests, bad_arguments_are_named);
}
