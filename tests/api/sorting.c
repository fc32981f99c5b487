#include "tensors.h"

#include <math.h>

static const tg_dtype ordered_dtypes[] = {TG_F32, TG_F64, TG_F16, TG_BF16, TG_BOOL, TG_I8, TG_I16,
                                          TG_I32, TG_I64, TG_U8,  TG_U16,  TG_U32,  TG_U64};
enum { DTYPES = sizeof ordered_dtypes / sizeof *ordered_dtypes };

START_TEST(nan_is_greatest_and_ties_keep_their_order)
{
    tg_dtype dtype = ordered_dtypes[_i];
    tg_tensor *x = VECTOR(dtype, 0.0, -NAN, INFINITY, -0.0, -INFINITY, NAN, -1, 0.0);
    CHECK_TENSOR(tg_argsort(x, 0, TG_ASCENDING), "i64[8]", 4, 6, 0, 3, 7, 2, 1, 5);
    CHECK_TENSOR(tg_argsort(x, 0, TG_DESCENDING), "i64[8]", 1, 5, 2, 0, 3, 7, 6, 4);
}
END_TEST

START_TEST(the_first_alone_follows_the_same_order)
{
    tg_tensor *x = TENSOR(ordered_dtypes[_i], TG_SHAPE(4, 3), NAN, INFINITY, INFINITY, NAN, NAN,
                          NAN, 1, NAN, -INFINITY, 0.0, -0.0, 0.0),
              *positions;
    ck_assert_ptr_nonnull(tg_top_k(x, 1, 1, TG_ASCENDING, &positions));
    CHECK_TENSOR(positions, "i64[4,1]", 1, 0, 2, 0);
    ck_assert_ptr_nonnull(tg_top_k(x, 1, 1, TG_DESCENDING, &positions));
    CHECK_TENSOR(positions, "i64[4,1]", 0, 0, 1, 0);
}
END_TEST

START_TEST(the_earliest_of_many_ties_fill_up_the_first)
{
    const bool flags[1000] = {[399] = true, [799] = true};
    tg_tensor *x = tg_from_data(graph, TG_BOOL, TG_SHAPE(1000), flags), *positions;
    ck_assert_ptr_nonnull(
        tg_top_k(tg_cast(x, ordered_dtypes[_i]), 4, 0, TG_DESCENDING, &positions));
    CHECK_TENSOR(positions, "i64[4]", 399, 799, 0, 1);
}
END_TEST

START_TEST(integers_are_ordered_over_their_whole_range)
{
    const uint64_t bits[] = {UINT64_MAX, INT64_MAX, 0, (uint64_t)INT64_MIN, INT64_MAX - 1};
    CHECK_TENSOR(tg_argsort(tg_from_data(graph, TG_U64, TG_SHAPE(5), bits), 0, TG_ASCENDING),
                 "i64[5]", 2, 4, 1, 3, 0);
    CHECK_TENSOR(tg_argsort(tg_from_data(graph, TG_I64, TG_SHAPE(5), bits), 0, TG_ASCENDING),
                 "i64[5]", 3, 0, 2, 4, 1);
}
END_TEST

START_TEST(values_come_with_their_positions)
{
    tg_tensor *x = TENSOR(TG_F32, TG_SHAPE(3, 2), 2, 9, 7, 8, 5, 9), *positions;
    CHECK_TENSOR(tg_sort(x, 0, TG_ASCENDING, &positions), "f32[3,2]", 2, 8, 5, 9, 7, 9);
    CHECK_TENSOR(positions, "i64[3,2]", 0, 1, 2, 0, 1, 2);
    CHECK_TENSOR(tg_top_k(x, 2, -2, TG_DESCENDING, &positions), "f32[2,2]", 7, 9, 5, 9);
    CHECK_TENSOR(positions, "i64[2,2]", 1, 0, 2, 2);
    ck_assert_str_eq(type_of(tg_top_k(x, 0, 1, TG_ASCENDING, NULL)), "f32[3,0]");
}
END_TEST

/* Picks the best that is left, again and again. */
static void select_naively(const double *row, int64_t length, double sign, double *positions,
                           int64_t count)
{
    double *taken = new_numbers(length);
    for (int64_t place = 0; place < count; place++) {
        int64_t best = -1;
        for (int64_t i = 0; i < length; i++)
            if (!taken[i] && (best < 0 || sign * row[i] < sign * row[best]))
                best = i;
        taken[best] = 1;
        positions[place] = (double)best;
    }
}

START_TEST(positions_match_a_selection_sort)
{
    static const int64_t lengths[] = {0, 1, 7, 17, 130, 1000};
    random_seed((uint64_t)_i);
    tg_dtype dtype = ordered_dtypes[_i % DTYPES];
    int64_t rows = random_int(1, 3), length = lengths[_i % 6];
    int64_t count = random_int(0, 1) ? length : random_int(0, length) / random_int(1, 9);
    double spread = random_int(0, 1) ? 3 : 5e9, sign = random_int(0, 1) ? 1 : -1;
    tg_tensor *x = random_tensor(dtype, TG_SHAPE(rows, length), -spread, spread), *positions;

    const double *values = numbers_of(x).at;
    double *expected = new_numbers(rows * count);
    for (int64_t row = 0; row < rows; row++)
        select_naively(values + row * length, length, sign, expected + row * count, count);
    ck_assert_ptr_nonnull(
        tg_top_k(x, count, 1, sign > 0 ? TG_ASCENDING : TG_DESCENDING, &positions));
    CHECK_NUMBERS(positions, ((numbers){expected, rows * count}), 0);
}
END_TEST

START_TEST(bad_arguments_are_refused)
{
    tg_tensor *x = VECTOR(TG_F32, 1, 2, 3), *positions = x;
    CHECK_REFUSED(tg_top_k(x, 4, 0, TG_ASCENDING, &positions), TG_ERR_SHAPE,
                  "top_k(f32[3]): the count 4 must not exceed the length 3");
    ck_assert_ptr_null(positions);
    CHECK_REFUSED(tg_top_k(x, -1, 0, TG_ASCENDING, NULL), TG_ERR_SHAPE,
                  "top_k(f32[3]): the count -1 must not be negative");
    CHECK_REFUSED(tg_argsort(x, 0, (tg_direction)2), TG_ERR_ARG,
                  "argsort(f32[3]): 2 is neither TG_ASCENDING nor TG_DESCENDING");
    CHECK_REFUSED(tg_argsort(tg_zeros(graph, TG_U8, TG_SHAPE(INT64_C(1) << 31)), 0, TG_ASCENDING),
                  TG_ERR_SHAPE,
                  "argsort(u8[2147483648]): the sorted axis must be shorter than 2^31");
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    tcase_add_loop_test(tests, nan_is_greatest_and_ties_keep_their_order, 0, 4);
    tcase_add_loop_test(tests, the_first_alone_follows_the_same_order, 0, 4);
    tcase_add_loop_test(tests, the_earliest_of_many_ties_fill_up_the_first, 0, DTYPES);
    tcase_add_test(tests, integers_are_ordered_over_their_whole_range);
    tcase_add_test(tests, values_come_with_their_positions);
    tcase_add_loop_test(tests, positions_match_a_selection_sort, 0, 6 * DTYPES);
    tcase_add_test(tests, bad_arguments_are_refused);
}
