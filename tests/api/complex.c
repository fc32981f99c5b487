/* Complex numbers, compiled and interpreted, against C's own. */
#include "tensors.h"

#include "ir/type.h"
#include "support/vec.h"

#include <complex.h>
#include <float.h>
#include <math.h>

typedef long double complex wide;
enum { COUNT = 67 };
static const tg_dtype dtypes[] = {TG_C64, TG_C128};

static tg_tensor *complex_data(tg_dtype dtype, tg_shape shape, const double complex *values)
{
    tg_tensor *z = tg_cast(tg_from_data(graph, TG_C128, shape, values), dtype);
    ck_assert_int_eq(tg_realize(z), TG_OK);
    return z;
}

#define COMPLEX_VECTOR(dtype, ...)                                                \
    complex_data(dtype, TG_SHAPE(TG_COUNT_OF(((double complex[]){__VA_ARGS__}))), \
                 (double complex[]){__VA_ARGS__})

static wide element(tg_tensor *z, int64_t i)
{
    const void *data = tg_data(z);
    ck_assert_msg(data, "%s", tg_graph_error(graph));
    return tg_dtype_of(z) == TG_C64 ? ((const float complex *)data)[i]
                                    : ((const double complex *)data)[i];
}

/* Of every size from 2^-12 to 8, and in every direction. */
static tg_tensor *random_complex(tg_dtype dtype, tg_shape shape)
{
    double complex *values = (double complex *)new_numbers(2 * count_in(shape));
    for (int64_t i = 0; i < count_in(shape); i++)
        values[i] = exp2(random_real(-12, 3)) * cexp(I * random_real(-M_PI, M_PI));
    return complex_data(dtype, shape, values);
}

static void check_element(tg_tensor *z, int64_t i, wide expected, double roundings)
{
    wide found = element(z, i);
    double epsilon = tg_dtype_of(z) == TG_C64 ? FLT_EPSILON : DBL_EPSILON;
    ck_assert_msg(cabsl(found - expected) <= roundings * epsilon * cabsl(expected),
                  "element %d is %.17Lg%+.17Lgi, not %.17Lg%+.17Lgi", (int)i, creall(found),
                  cimagl(found), creall(expected), cimagl(expected));
}

/* Both parts of each element, by both ways of computing. */
#define CHECK_PARTS(z, tolerance, ...)                                                            \
    CHECK_NUMBERS(tg_stack((tg_tensor *[]){tg_real(z), tg_imag(z)}, 2, -1), NUMBERS(__VA_ARGS__), \
                  tolerance)

static wide wide_expm1(wide z)
{
    return 2 * cexpl(z / 2) * csinhl(z / 2);
}

static wide wide_log1p(wide z)
{
    return 2 * catanhl(z / (2 + z));
}

static wide wide_rsqrt(wide z)
{
    return 1 / csqrtl(z);
}

static wide wide_sign(wide z)
{
    return z / cabsl(z);
}

static const struct {
    tg_tensor *(*call)(tg_tensor *z);
    wide (*reference)(wide z);
} functions[] = {
    {tg_exp, cexpl},   {tg_expm1, wide_expm1}, {tg_log, clogl},      {tg_log1p, wide_log1p},
    {tg_sqrt, csqrtl}, {tg_rsqrt, wide_rsqrt}, {tg_sin, csinl},      {tg_cos, ccosl},
    {tg_tanh, ctanhl}, {tg_conj, conjl},       {tg_sign, wide_sign},
};

START_TEST(functions_are_accurate_relative_to_the_modulus)
{
    tg_tensor *z = random_complex(dtypes[_i % 2], TG_SHAPE(COUNT));
    tg_tensor *result = functions[_i / 2].call(z);
    for (int i = 0; i < COUNT; i++)
        check_element(result, i, functions[_i / 2].reference(element(z, i)), 8);
}
END_TEST

START_TEST(arithmetic_is_that_of_c)
{
    tg_tensor *z = random_complex(dtypes[_i], TG_SHAPE(COUNT));
    tg_tensor *w = random_complex(dtypes[_i], TG_SHAPE(COUNT));
    tg_tensor *results[] = {tg_sub(z, w), tg_mul(z, w), tg_div(z, w), tg_pow(z, w),
                            tg_pow_scalar(z, -5)};
    for (int i = 0; i < COUNT; i++) {
        wide a = element(z, i), b = element(w, i);
        check_element(results[0], i, a - b, 1);
        check_element(results[1], i, a * b, 2);
        check_element(results[2], i, a / b, 4);
        check_element(results[3], i, cpowl(a, b), 8 * (double)(1 + cabsl(b * clogl(a))));
        check_element(results[4], i, cpowl(a, -5), 12);
    }
}
END_TEST

START_TEST(extreme_sizes_neither_overflow_nor_vanish)
{
    double large = _i ? 0x1p1020 : 0x1p124, small = _i ? 0x1p-1070 : 0x1p-146;
    tg_tensor *z = COMPLEX_VECTOR(dtypes[_i], large * (3 + 4 * I), small * (3 + 4 * I));
    CHECK_NUMBERS(tg_div(tg_abs(z), tg_real(z)), NUMBERS(5.0 / 3, 5.0 / 3), 1e-7);
    CHECK_PARTS(tg_sign(z), 1e-7, 0.6, 0.8, 0.6, 0.8);
    tg_tensor *root = tg_sqrt(z), *logarithm = tg_log(z);
    for (int i = 0; i < 2; i++) {
        check_element(root, i, csqrtl(element(z, i)), 4);
        check_element(logarithm, i, clogl(element(z, i)), 4);
    }
    CHECK_PARTS(tg_narrow(tg_div(z, tg_conj(z)), 0, 0, 1), 1e-6, -0.28, 0.96);
    CHECK_PARTS(tg_tanh(COMPLEX_VECTOR(dtypes[_i], 1e4 + I, -1e4)), 1e-7, 1, 0, -1, 0);
    CHECK_PARTS(tg_exp(COMPLEX_VECTOR(dtypes[_i], 1e4, -1e4)), 0, INFINITY, 0, 0, 0);
}
END_TEST

START_TEST(a_signed_zero_picks_its_side_of_a_branch_cut)
{
    tg_tensor *z = COMPLEX_VECTOR(dtypes[_i], -4, conj(-4), 0);
    CHECK_PARTS(tg_sqrt(z), 0, 0, 2, 0, -2, 0, 0);
    CHECK_PARTS(tg_log(z), 1e-7, log(4), M_PI, log(4), -M_PI, -INFINITY, 0);
    CHECK_NUMBERS(tg_angle(z), NUMBERS(M_PI, -M_PI, 0), 1e-7);
    tg_tensor *zero = COMPLEX_VECTOR(dtypes[_i], 0, 0);
    CHECK_PARTS(tg_pow(zero, COMPLEX_VECTOR(dtypes[_i], 0, 2.5)), 0, 1, 0, 0, 0);
    CHECK_PARTS(tg_sign(zero), 0, 0, 0, 0, 0);
}
END_TEST

START_TEST(casts_and_comparisons_see_both_parts)
{
    tg_tensor *z = COMPLEX_VECTOR(dtypes[_i], 2.5 + I, I, 0);
    CHECK_TENSOR(tg_cast(z, TG_BOOL), "bool[3]", 1, 1, 0);
    CHECK_TENSOR(tg_cast(z, TG_I8), "i8[3]", 2, 0, 0);
    CHECK_TENSOR(tg_eq(z, tg_complex_scalar(graph, dtypes[_i], 0, 1)), "bool[3]", 0, 1, 0);
    CHECK_TENSOR(tg_ne_scalar(z, 0), "bool[3]", 1, 1, 0);
    CHECK_PARTS(tg_add(z, tg_arange(graph, TG_I32, 0, 3, 1)), 0, 2.5, 1, 1, 1, 2, 0);
    CHECK_PARTS(tg_iota(graph, dtypes[_i], TG_SHAPE(2), 0), 0, 0, 0, 1, 0);
    check_element(tg_ones(graph, dtypes[_i], TG_SHAPE(COUNT)), COUNT - 1, 1, 0);
}
END_TEST

START_TEST(elements_move_whole)
{
    tg_tensor *z = random_complex(dtypes[_i], TG_SHAPE(7, 17));
    tg_tensor *padded =
        tg_pad(tg_transpose(z), TG_INTS(1), TG_INTS(0), &(tg_pad_options){.value = 3});
    tg_tensor *taken = tg_take(tg_conj(z), VECTOR(TG_I64, 16, 0), 1);
    for (int row = 0; row < 7; row++) {
        check_element(taken, 2L * row, conjl(element(z, row * 17 + 16)), 0);
        for (int column = 0; column < 17; column++) {
            check_element(padded, 8L * column, 3, 0);
            check_element(padded, 8 * column + 1 + row, element(z, row * 17 + column), 0);
        }
    }
}
END_TEST

START_TEST(sums_and_products_match_plain_loops)
{
    enum { ROWS = 13, DEPTH = 19, COLUMNS = 17 };
    tg_tensor *z = tg_exp(tg_mul_scalar(random_complex(dtypes[_i], TG_SHAPE(ROWS, DEPTH)), 0.02));
    tg_tensor *w = tg_add_scalar(random_complex(dtypes[_i], TG_SHAPE(DEPTH, COLUMNS)), 9);
    tg_tensor *sums = tg_sum(z, TG_AXES(1), TG_DROP_AXES), *matrix = tg_matmul(z, w);
    tg_tensor *products = tg_product(z, TG_AXES(1), TG_DROP_AXES);
    for (int row = 0; row < ROWS; row++) {
        wide sum = 0, product = 1, dots[COLUMNS] = {};
        for (int k = 0; k < DEPTH; k++) {
            wide factor = element(z, row * DEPTH + k);
            sum += factor;
            product *= factor;
            for (int column = 0; column < COLUMNS; column++)
                dots[column] += factor * element(w, k * COLUMNS + column);
        }
        check_element(sums, row, sum, DEPTH);
        check_element(products, row, product, 2 * DEPTH);
        for (int column = 0; column < COLUMNS; column++)
            check_element(matrix, row * COLUMNS + column, dots[column], DEPTH);
    }
}
END_TEST

/* Either operand may be the smaller one, by a little or by far. */
START_TEST(batched_products_of_any_proportions_match_plain_loops)
{
    enum { BATCH = 2, DEPTH = 5 };
    static const int sizes[][2] = {{9, 7}, {7, 9}, {14, 3}, {3, 14}};
    int rows = sizes[_i][0], columns = sizes[_i][1];
    tg_tensor *z = random_complex(TG_C128, TG_SHAPE(DEPTH, BATCH, rows));
    tg_tensor *w = random_complex(TG_C128, TG_SHAPE(columns, DEPTH, BATCH));
    tg_tensor *y =
        tg_dot_general(z, w, &(tg_dot_options){TG_AXES(0), TG_AXES(1), TG_AXES(1), TG_AXES(2)});
    for (int i = 0; i < BATCH * rows * columns; i++) {
        int item = i / columns / rows, row = i / columns % rows, column = i % columns;
        wide sum = 0;
        for (int k = 0; k < DEPTH; k++)
            sum += element(z, (k * BATCH + item) * rows + row) *
                   element(w, (column * DEPTH + k) * BATCH + item);
        check_element(y, i, sum, 2 * DEPTH);
    }
}
END_TEST

START_TEST(what_complex_numbers_lack_is_refused)
{
    tg_tensor *z = COMPLEX_VECTOR(TG_C64, I), *half = VECTOR(TG_F16, 1);
    CHECK_REFUSED(tg_lt(z, z), TG_ERR_DTYPE, "lt(c64[1], c64[1]): not defined on c64");
    CHECK_REFUSED(tg_complex(half, half), TG_ERR_DTYPE,
                  "complex(f16[1], f16[1]): no complex dtype has parts of f16");
    CHECK_REFUSED(tg_complex_scalar(graph, TG_F32, 1, 2), TG_ERR_DTYPE,
                  "complex_scalar: f32 is not complex");
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    tcase_add_loop_test(tests, functions_are_accurate_relative_to_the_modulus, 0,
                        2 * TG_COUNT_OF(functions));
    tcase_add_loop_test(tests, arithmetic_is_that_of_c, 0, 2);
    tcase_add_loop_test(tests, extreme_sizes_neither_overflow_nor_vanish, 0, 2);
    tcase_add_loop_test(tests, a_signed_zero_picks_its_side_of_a_branch_cut, 0, 2);
    tcase_add_loop_test(tests, casts_and_comparisons_see_both_parts, 0, 2);
    tcase_add_loop_test(tests, elements_move_whole, 0, 2);
    tcase_add_loop_test(tests, sums_and_products_match_plain_loops, 0, 2);
    tcase_add_loop_test(tests, batched_products_of_any_proportions_match_plain_loops, 0, 4);
    tcase_add_test(tests, what_complex_numbers_lack_is_refused);
}
