#include "tensors.h"

#include <math.h>
#include <string.h>

static void count_release(void *releases)
{
    ++*(int *)releases;
}

START_TEST(computed_tensors_have_their_values)
{
    CHECK_TENSOR(tg_zeros(graph, TG_BOOL, TG_SHAPE(2)), "bool[2]", 0, 0);
    CHECK_TENSOR(tg_ones(graph, TG_BF16, TG_SHAPE(2)), "bf16[2]", 1, 1);
    CHECK_TENSOR(tg_full(graph, TG_F64, TG_SHAPE(1, 2), 0.1), "f64[1,2]", 0.1, 0.1);
    CHECK_TENSOR(tg_zeros_like(VECTOR(TG_F32, NAN, 2)), "f32[2]", 0, 0);
    CHECK_TENSOR(tg_ones_like(VECTOR(TG_I64, 7)), "i64[1]", 1);
    CHECK_TENSOR(tg_full_like(VECTOR(TG_U8, 1, 2), 9), "u8[2]", 9, 9);
    ck_assert_ptr_null(tg_zeros_like(NULL));
    CHECK_TENSOR(tg_arange(graph, TG_F32, 5, -2, -3), "f32[3]", 5, 2, -1);
    CHECK_TENSOR(tg_iota(graph, TG_U8, TG_SHAPE(2, 2), -2), "u8[2,2]", 0, 0, 1, 1);
    CHECK_TENSOR(tg_from_dim(graph, 7), "i64[]", 7);
    ck_assert_str_eq(type_of(tg_arange(graph, TG_I64, 3, 0, 1)), "i64[0]");
}
END_TEST

START_TEST(integers_do_not_travel_through_doubles)
{
    int64_t odd = INT64_C(9007199254740993), read = 0;
    tg_tensor *x = tg_div_scalar(tg_integer(graph, TG_I64, odd), 1);
    ck_assert_int_eq(tg_read(x, &read, sizeof read), TG_OK);
    ck_assert_int_eq(read, odd);
    CHECK_REFUSED(tg_scalar(graph, TG_I64, (double)odd), TG_ERR_ARG,
                  "scalar: the scalar 9007199254740992 may have been rounded; tg_integer is exact");

    CHECK_TENSOR(tg_integer(graph, TG_I8, -128), "i8[]", -128);
    CHECK_REFUSED(tg_integer(graph, TG_I8, -129), TG_ERR_ARG,
                  "integer: the scalar -129 does not fit i8");
    CHECK_REFUSED(tg_integer(graph, TG_U64, -1), TG_ERR_ARG,
                  "integer: the scalar -1 does not fit u64");
    CHECK_REFUSED(tg_integer(graph, TG_BOOL, 2), TG_ERR_ARG,
                  "integer: the scalar 2 does not fit bool");
}
END_TEST

START_TEST(column_major_data_goes_in_and_out)
{
    const float columns[] = {1, 2, 3, 4, 5, 6};
    float read[6];
    tg_tensor *x = tg_import(graph, TG_F32, TG_SHAPE(2, 3), columns,
                             &(tg_import_options){.column_major = true, .borrow = _i});
    CHECK_TENSOR(x, "f32[2,3]", 1, 3, 5, 2, 4, 6);
    ck_assert_int_eq(tg_read_column_major(x, read, sizeof read), TG_OK);
    ck_assert_mem_eq(read, columns, sizeof read);
}
END_TEST

START_TEST(any_strides_are_copied_or_borrowed)
{
    enum { MIDDLE = 200 };
    static int32_t memory[2 * MIDDLE];
    for (int i = 0; i < 2 * MIDDLE; i++)
        memory[i] = i - MIDDLE;

    random_seed((uint64_t)_i / 2);
    tg_shape shape = TG_SHAPE(random_int(1, 3), random_int(1, 3), random_int(1, 9));
    int64_t strides[] = {random_int(-40, 40), random_int(-9, 9), random_int(-2, 2)};
    int64_t count = shape.at[0] * shape.at[1] * shape.at[2];
    double *offsets = new_numbers(count);
    for (int64_t i = 0; i < count; i++)
        for (int64_t axis = 2, rest = i; axis >= 0; rest /= shape.at[axis--])
            offsets[i] += (double)(rest % shape.at[axis] * strides[axis]);

    tg_import_options options = {.strides = strides, .borrow = _i % 2};
    CHECK_NUMBERS(tg_import(graph, TG_I32, shape, memory + MIDDLE, &options),
                  ((numbers){offsets, count}), 0);
}
END_TEST

START_TEST(borrowed_memory_is_released_after_its_last_use)
{
    const float memory[] = {1, 2, 3};
    int releases = 0;
    tg_import_options options = {.borrow = true, .release = count_release, .owner = &releases};
    tg_tensor *x = tg_import(graph, TG_F32, TG_SHAPE(3), memory, &options), *doubled = tg_add(x, x);
    ck_assert_ptr_eq(tg_data(x), memory);
    tg_release(x);
    ck_assert_int_eq(releases, 0);
    ck_assert_int_eq(tg_realize(doubled), TG_OK);
    ck_assert_int_eq(releases, 1);

    CHECK_REFUSED(tg_import(graph, TG_F32, TG_SHAPE(-3), memory, &options), TG_ERR_SHAPE,
                  "import: f32[-3] has a negative length");
    ck_assert_ptr_null(tg_import(NULL, TG_F32, TG_SHAPE(3), memory, &options));
    ck_assert_int_eq(releases, 3);
}
END_TEST

START_TEST(misaligned_data_and_odd_bools_are_copied)
{
    alignas(float) char bytes[1 + sizeof(float)];
    memcpy(bytes + 1, &(float){2.5F}, sizeof(float));
    const tg_import_options borrow = {.borrow = true};
    ck_assert_float_eq(
        *(const float *)tg_data(tg_import(graph, TG_F32, TG_SHAPE(1), bytes + 1, &borrow)), 2.5F);
    CHECK_TENSOR(
        tg_logical_not(tg_import(graph, TG_BOOL, TG_SHAPE(3), (uint8_t[]){0, 2, 255}, &borrow)),
        "bool[3]", 1, 0, 0);
}
END_TEST

START_TEST(bad_data_and_buffers_are_named)
{
    float memory[2] = {};
    CHECK_REFUSED(tg_from_data(graph, TG_F32, TG_SHAPE(2), NULL), TG_ERR_ARG,
                  "from_data: the data of f32[2] is NULL");
    CHECK_REFUSED(tg_constant(graph, TG_F32, TG_SHAPE(tg_symbol(graph, "n")), memory), TG_ERR_SHAPE,
                  "constant: data cannot have the symbolic shape [n]");
    CHECK_REFUSED(tg_import(graph, TG_F32, TG_SHAPE(2), memory,
                            &(tg_import_options){.strides = (int64_t[]){INT64_MIN}}),
                  TG_ERR_ARG, "import: the stride -9223372036854775808 of axis 0 is too large");
    ck_assert_int_eq(tg_read(tg_from_data(graph, TG_F32, TG_SHAPE(0, 3), NULL), NULL, 0), TG_OK);

    tg_tensor *x = VECTOR(TG_F32, 1, 2, 3);
    ck_assert_int_eq(tg_read(x, memory, sizeof memory), TG_ERR_ARG);
    CHECK_ERROR(TG_ERR_ARG, "read: the tensor has 12 bytes but the buffer has 8");
    ck_assert(isnan(tg_item(x)));
    CHECK_ERROR(TG_ERR_SHAPE, "item: f32[3] is not one element");
}
END_TEST

START_TEST(tensors_print_in_columns)
{
    ck_assert_str_eq(tg_to_string(tg_integer(graph, TG_I64, INT64_MAX)),
                     "i64[] 9223372036854775807");
    ck_assert_str_eq(tg_to_string(VECTOR(TG_BOOL, 1, 1)), "bool[2] [true, true]");
    ck_assert_str_eq(tg_to_string(tg_from_data(graph, TG_C64, TG_SHAPE(1), (float[]){1, -2})),
                     "c64[1] [1-2i]");
    ck_assert_str_eq(tg_to_string(counting_tensor(TG_U8, TG_SHAPE(5, 0))), "u8[5,0] []");
    ck_assert_str_eq(tg_to_string(TENSOR(TG_F32, TG_SHAPE(2, 1, 2), 1, -2.5, -NAN, 40)),
                     "f32[2,1,2]\n[[[   1, -2.5]],\n\n [[ nan,   40]]]");
    ck_assert_str_eq(tg_to_string(counting_tensor(TG_I32, TG_SHAPE(2, 501))),
                     "i32[2,501]\n[[   0,    1,    2, ...,  498,  499,  500],\n [ 501,  502,  503, "
                     "...,  999, 1000, 1001]]");
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    tcase_add_loop_test(tests, column_major_data_goes_in_and_out, 0, 2);
    tcase_add_loop_test(tests, any_strides_are_copied_or_borrowed, 0, 32);
    tcase_add_test(tests, computed_tensors_have_their_values);
    tcase_add_test(tests, integers_do_not_travel_through_doubles);
    tcase_add_test(tests, borrowed_memory_is_released_after_its_last_use);
    tcase_add_test(tests, misaligned_data_and_odd_bools_are_copied);
    tcase_add_test(tests, bad_data_and_buffers_are_named);
    tcase_add_test(tests, tensors_print_in_columns);
}
