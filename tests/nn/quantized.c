/* Products of quantized operands against the interpreter, with codes from their whole range. */
#include "tensors.h"

#include "support/vec.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    tg_dtype dtype;
    enum { NO_ZERO, ONE_ZERO, ZERO_BY_CHANNEL } zero;
    bool is_constant;
} coding;

static const struct {
    coding x, weights;
    tg_dtype sums;
} codings[] = {
    {{TG_U8, ONE_ZERO}, {TG_I8, NO_ZERO, true}, TG_I32},
    {{TG_I8, ONE_ZERO}, {TG_U8, ZERO_BY_CHANNEL, true}, TG_F32},
    {{TG_U8, ZERO_BY_CHANNEL}, {TG_U8, ONE_ZERO}, TG_I64},
    {{TG_I8, NO_ZERO, true}, {TG_I8, ZERO_BY_CHANNEL}, TG_I32},
    {{TG_I8}, {TG_I8, NO_ZERO, true}, TG_I8},
    {{TG_U8}, {TG_U8}, TG_U8},
};

static tg_tensor *random_codes(coding form, tg_shape shape)
{
    double least = form.dtype == TG_I8 ? INT8_MIN : 0;
    tg_tensor *codes = random_tensor(form.dtype, shape, least, least + UINT8_MAX);
    return form.is_constant ? tg_constant(graph, form.dtype, shape, tg_data(codes)) : codes;
}

static tg_tensor *decoded(coding form, tg_dtype dtype, tg_shape shape, int channel_axis)
{
    tg_shape channels = shape;
    for (int axis = 0; axis < shape.count; axis++)
        if (axis != channel_axis || form.zero != ZERO_BY_CHANNEL)
            channels.at[axis] = 1;
    tg_tensor *x = tg_cast(random_codes(form, shape), dtype);
    if (form.zero != NO_ZERO)
        x = tg_sub(x, tg_cast(random_codes(form, channels), dtype));
    /* Whole scales leave the operands exact. */
    return dtype == TG_F32 ? tg_mul(x, tg_round(random_tensor(dtype, channels, 1, 9))) : x;
}

static const struct {
    int64_t rows, depth, columns;
} sizes[] = {{1, 301, 75}, {29, 64, 33}, {13, 135, 3}};

START_TEST(matrix_products_are_exact)
{
    int size = _i % TG_COUNT_OF(sizes), which = _i / TG_COUNT_OF(sizes);
    int64_t rows = sizes[size].rows, depth = sizes[size].depth, columns = sizes[size].columns;
    tg_dtype dtype = codings[which].sums;
    tg_tensor *x = decoded(codings[which].x, dtype, TG_SHAPE(2, rows, depth), 1);
    tg_tensor *weights =
        which % 2
            ? tg_transpose(decoded(codings[which].weights, dtype, TG_SHAPE(columns, depth), 0))
            : decoded(codings[which].weights, dtype, TG_SHAPE(depth, columns), 1);
    tg_tensor *y = tg_matmul(x, weights);
    CHECK_NUMBERS(y, numbers_of(y), dtype == TG_F32 ? 2e-7 : 0);
}
END_TEST

START_TEST(convolutions_are_exact_and_pad_with_the_zero_point)
{
    int groups = 1 + _i % 2, which = _i / 2;
    tg_dtype dtype = codings[which].sums;
    tg_tensor *x = decoded(codings[which].x, dtype, TG_SHAPE(2, 5L * groups, 9, 8), 0);
    tg_tensor *weights = decoded(codings[which].weights, dtype, TG_SHAPE(22, 5, 3, 3), 0);
    tg_conv_options options = {.stride = TG_INTS(2, 1), .padding = TG_INTS(1), .groups = groups};
    tg_tensor *y = tg_conv(x, weights, NULL, &options);
    CHECK_NUMBERS(y, numbers_of(y), dtype == TG_F32 ? 2e-7 : 0);
}
END_TEST

static tg_tensor *product_of_extremes(tg_dtype dtype, int64_t depth)
{
    tg_shape shapes[] = {TG_SHAPE(12, depth), TG_SHAPE(depth, 16)};
    tg_tensor *x = random_tensor(TG_U8, shapes[0], UINT8_MAX, UINT8_MAX);
    tg_tensor *weights = random_tensor(TG_I8, shapes[1], INT8_MIN, INT8_MIN);
    return tg_max(tg_matmul(tg_cast(x, dtype), tg_cast(weights, dtype)), TG_ALL_AXES, TG_DROP_AXES);
}

START_TEST(the_largest_products_neither_saturate_nor_overflow)
{
    CHECK_TENSOR(product_of_extremes(TG_I32, 1000), "i32[]", -32640e3);
    CHECK_TENSOR(product_of_extremes(TG_I64, 70000), "i64[]", -32640 * 7e4);
}
END_TEST

START_TEST(what_is_no_zero_point_is_subtracted_as_it_is)
{
    coding form = {TG_U8};
    tg_tensor *x = decoded(form, TG_F64, TG_SHAPE(13, 40), 0);
    tg_tensor *subtrahends[] = {tg_scalar(graph, TG_F64, 127.5), tg_scalar(graph, TG_F64, 1e5),
                                decoded(form, TG_F64, TG_SHAPE(40), 0)};
    tg_tensor *y = tg_matmul(tg_sub(x, subtrahends[_i]), decoded(form, TG_F64, TG_SHAPE(40, 9), 0));
    CHECK_NUMBERS(y, numbers_of(y), 0);
}
END_TEST

START_TEST(weights_stay_bytes_on_either_side)
{
    enum { LENGTH = 128 };
    tg_shape shape = TG_SHAPE(LENGTH, LENGTH);
    tg_tensor *x = tg_cast(tg_input(graph, "x", TG_U8, shape), TG_I32);
    tg_tensor *weights = decoded((coding){TG_U8, ONE_ZERO, true}, TG_I32, shape, 0);
    tg_output(graph, "y", _i ? tg_matmul(weights, x) : tg_matmul(x, weights));
    static const char label[] = "weight bytes";
    char *stats = tg_dump(graph, TG_DUMP_STATS, NULL, NULL);
    ck_assert_int_lt(strtol(strstr(stats, label) + strlen(label), NULL, 10),
                     count_in(shape) * 9 / 8);
    free(stats);
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    tcase_add_loop_test(tests, matrix_products_are_exact, 0,
                        TG_COUNT_OF(codings) * TG_COUNT_OF(sizes));
    tcase_add_loop_test(tests, convolutions_are_exact_and_pad_with_the_zero_point, 0,
                        2 * TG_COUNT_OF(codings));
    tcase_add_test(tests, the_largest_products_neither_saturate_nor_overflow);
    tcase_add_loop_test(tests, what_is_no_zero_point_is_subtracted_as_it_is, 0, 3);
    tcase_add_loop_test(tests, weights_stay_bytes_on_either_side, 0, 2);
}
