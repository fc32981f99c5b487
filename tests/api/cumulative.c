#include "tensors.h"

#include <math.h>

static double sum(double a, double b)
{
    return a + b;
}

static double product(double a, double b)
{
    return a * b;
}

static const struct {
    tg_tensor *(*call)(tg_tensor *, int, const tg_cumulative_options *);
    double (*combine)(double, double);
    double identity;
} kinds[] = {{tg_cumsum, sum, 0},
             {tg_cumprod, product, 1},
             {tg_cummax, fmax, -INFINITY},
             {tg_cummin, fmin, INFINITY}};

START_TEST(running_reductions_match_naive_loops)
{
    static const int64_t lengths[] = {0, 1, 7, 17};
    static const tg_dtype dtypes[] = {TG_F32, TG_F64, TG_F16};
    random_seed((uint64_t)_i);
    int64_t outer = random_int(1, 3), length = lengths[_i / 4 % 4];
    int64_t inner = random_int(0, 1) ? 1 : lengths[random_int(0, 3)],
            count = outer * length * inner;
    tg_cumulative_options options = {random_int(0, 1), random_int(0, 1)};
    tg_dtype dtype = dtypes[_i % 3];
    tg_tensor *x = random_tensor(dtype, TG_SHAPE(outer, length, inner), -2, 2);

    const double *values = numbers_of(x).at;
    double *expected = new_numbers(count);
    for (int64_t i = 0; i < count; i++) {
        int64_t own = i / inner % length;
        expected[i] = kinds[_i % 4].identity;
        for (int64_t other = 0; other < length; other++)
            if (other == own ? !options.exclusive : (other > own) == options.reverse)
                expected[i] = kinds[_i % 4].combine(expected[i], values[i + (other - own) * inner]);
    }
    CHECK_NUMBERS(kinds[_i % 4].call(x, -2, &options), ((numbers){expected, count}),
                  dtype == TG_F16   ? 1e-3
                  : dtype == TG_F32 ? 2e-7
                                    : 1e-14);
}
END_TEST

START_TEST(integer_sums_widen_and_extremes_do_not)
{
    CHECK_TENSOR(tg_cumsum(VECTOR(TG_I8, 100, 100, -1), 0, NULL), "i64[3]", 100, 200, 199);
    CHECK_TENSOR(tg_cumsum(VECTOR(TG_BOOL, 1, 0, 1), 0, NULL), "i64[3]", 1, 1, 2);
    CHECK_TENSOR(tg_cummin(VECTOR(TG_BOOL, 1, 0, 1), 0, NULL), "bool[3]", 1, 0, 0);
    CHECK_TENSOR(tg_cummax(VECTOR(TG_I8, -5, 3, 1), 0, &(tg_cumulative_options){.exclusive = true}),
                 "i8[3]", -128, -5, 3);
}
END_TEST

START_TEST(complex_numbers_run_along_either_axis)
{
    tg_tensor *z = tg_complex(TENSOR(TG_F32, TG_SHAPE(2, 2), 1, 0, 2, 3),
                              TENSOR(TG_F32, TG_SHAPE(2, 2), 2, 1, -1, 1));
    CHECK_TENSOR(tg_imag(tg_cumsum(z, 1, NULL)), "f32[2,2]", 2, 3, -1, 0);
    CHECK_TENSOR(tg_real(tg_cumprod(z, 1, NULL)), "f32[2,2]", 1, -2, 2, 7);
    CHECK_TENSOR(tg_imag(tg_cumprod(z, 0, NULL)), "f32[2,2]", 2, 1, 3, 3);
}
END_TEST

START_TEST(nan_reaches_only_what_follows)
{
    tg_tensor *x = VECTOR(TG_F32, 1, 1, NAN, 1, 1);
    CHECK_TENSOR(tg_cumsum(x, 0, NULL), "f32[5]", 1, 2, NAN, NAN, NAN);
    CHECK_TENSOR(tg_cummax(x, 0, &(tg_cumulative_options){.reverse = true}), "f32[5]", NAN, NAN,
                 NAN, 1, 1);
}
END_TEST

START_TEST(partial_products_do_not_overflow)
{
    CHECK_TENSOR(tg_cumprod(VECTOR(TG_F32, 0, 1e38, 1e38, 1e38), 0, NULL), "f32[4]", 0, 0, 0, 0);
    CHECK_TENSOR(tg_cumprod(VECTOR(TG_F64, 0, 1e300, 1e300, 1e300), 0, NULL), "f64[4]", 0, 0, 0, 0);
}
END_TEST

START_TEST(small_terms_are_not_lost_in_a_large_sum)
{
    int64_t inner = 1 + _i;
    tg_tensor *parts[] = {tg_full(graph, TG_F32, TG_SHAPE(1, inner), 0x1p30),
                          tg_ones(graph, TG_F32, TG_SHAPE(1024, inner))};
    tg_tensor *sums = tg_cumsum(tg_concat(parts, 2, 0), 0, NULL);
    CHECK_TENSOR(tg_narrow(tg_narrow(sums, 0, 1024, 1), 1, 0, 1), "f32[1,1]", 0x1p30 + 1024);
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    tcase_add_loop_test(tests, running_reductions_match_naive_loops, 0, 96);
    tcase_add_test(tests, integer_sums_widen_and_extremes_do_not);
    tcase_add_test(tests, complex_numbers_run_along_either_axis);
    tcase_add_test(tests, nan_reaches_only_what_follows);
    tcase_add_test(tests, partial_products_do_not_overflow);
    tcase_add_loop_test(tests, small_terms_are_not_lost_in_a_large_sum, 0, 2);
}
