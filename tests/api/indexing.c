#include "tensors.h"

static const int64_t awkward_sizes[] = {0, 1, 7, 17};

/* The positions that Python's x[start:end:step] visits. */
static numbers visited(int64_t length, int64_t start, int64_t end, int64_t step)
{
    double *positions = new_numbers(length);
    int64_t count = 0;
    start += start < 0 ? length : 0;
    end += end < 0 ? length : 0;
    if (step > 0)
        for (int64_t i = start < 0 ? 0 : start; i < end && i < length; i += step)
            positions[count++] = (double)i;
    else
        for (int64_t i = start >= length ? length - 1 : start; i > end && i >= 0; i += step)
            positions[count++] = (double)i;
    return (numbers){positions, count};
}

START_TEST(slices_read_and_update_what_python_visits)
{
    random_seed((uint64_t)_i);
    int64_t length = awkward_sizes[_i % 4], step = random_int(1, 4) * (_i / 4 % 2 ? -1 : 1);
    int64_t start = random_int(-length - 2, length + 2), end = random_int(-length - 2, length + 2);
    if (_i % 3 == 0)
        end = step > 0 ? TG_END : TG_BEGINNING;
    numbers positions = visited(length, start, end, step);

    tg_tensor *x = counting_tensor(TG_F32, TG_SHAPE(1, length));
    CHECK_NUMBERS(tg_slice(x, -1, start, end, step), positions, 0);

    double *updated = new_numbers(length);
    for (int64_t i = 0; i < length; i++)
        updated[i] = (double)i;
    for (int64_t i = 0; i < positions.count; i++)
        updated[(int64_t)positions.at[i]] = (double)(100 + i);
    tg_tensor *update = tg_arange(graph, TG_F32, 100, 100 + positions.count, 1);
    CHECK_NUMBERS(tg_slice_update(x, 1, start, end, step, update), ((numbers){updated, length}), 0);
}
END_TEST

START_TEST(slices_take_extreme_arguments)
{
    tg_tensor *x = counting_tensor(TG_I32, TG_SHAPE(10));
    CHECK_TENSOR(tg_slice(x, 0, 9, 0, -3), "i32[3]", 9, 6, 3);
    CHECK_TENSOR(tg_slice(x, 0, -1, INT64_MIN, -4), "i32[3]", 9, 5, 1);
    CHECK_TENSOR(tg_slice(x, 0, 2, TG_END, INT64_MAX), "i32[1]", 2);
    CHECK_TENSOR(tg_slice(x, 0, TG_END, 0, INT64_MIN), "i32[1]", 9);
    CHECK_TENSOR(tg_narrow(x, 0, -3, 2), "i32[2]", 7, 8);
    ck_assert_str_eq(type_of(tg_slice(x, 0, 0, 5, -1)), "i32[0]");
}
END_TEST

START_TEST(tensors_join_and_come_apart)
{
    tg_tensor *x = counting_tensor(TG_I32, TG_SHAPE(2, 2)),
              *half = TENSOR(TG_F32, TG_SHAPE(2, 1), 0.5, 1.5);
    tg_tensor *empty = tg_zeros(graph, TG_I32, TG_SHAPE(2, 0)), *parts[2];
    tg_tensor *joined = tg_concat((tg_tensor *[]){x, empty, half, empty, half}, 5, -1);
    CHECK_TENSOR(joined, "f32[2,4]", 0, 1, 0.5, 0.5, 2, 3, 1.5, 1.5);
    CHECK_TENSOR(tg_stack((tg_tensor *[]){x, tg_neg(x)}, 2, -1), "i32[2,2,2]", 0, 0, 1, -1, 2, -2,
                 3, -3);

    ck_assert_int_eq(tg_split(joined, 1, (tg_dim[]){1, 3}, 2, parts), TG_OK);
    CHECK_TENSOR(parts[0], "f32[2,1]", 0, 2);
    CHECK_TENSOR(parts[1], "f32[2,3]", 1, 0.5, 0.5, 3, 1.5, 1.5);
    ck_assert_int_eq(tg_split(x, 0, NULL, 2, parts), TG_OK);
    CHECK_TENSOR(parts[1], "i32[1,2]", 2, 3);
}
END_TEST

START_TEST(flip_and_tile_rearrange)
{
    tg_tensor *x = counting_tensor(TG_F32, TG_SHAPE(2, 2));
    CHECK_TENSOR(tg_flip(x, TG_AXES(-1)), "f32[2,2]", 1, 0, 3, 2);
    CHECK_TENSOR(tg_add(x, tg_flip(x, TG_AXES(0, 1))), "f32[2,2]", 3, 3, 3, 3);
    CHECK_TENSOR(tg_tile(x, TG_INTS(2)), "f32[2,4]", 0, 1, 0, 1, 2, 3, 2, 3);
    CHECK_TENSOR(tg_tile(VECTOR(TG_U8, 4, 5), TG_INTS(2, 2)), "u8[2,4]", 4, 5, 4, 5, 4, 5, 4, 5);
}
END_TEST

START_TEST(padding_fills_mirrors_or_repeats)
{
    tg_tensor *x = VECTOR(TG_F32, 1, 2, 3), *matrix = counting_tensor(TG_I32, TG_SHAPE(2, 2));
    const tg_pad_options reflect = {TG_PAD_REFLECT}, edge = {TG_PAD_EDGE};
    CHECK_TENSOR(tg_pad(tg_exp(VECTOR(TG_F32, 0, 0)), TG_INTS(0), TG_INTS(1), NULL), "f32[3]", 1, 1,
                 0);
    CHECK_TENSOR(tg_pad(x, TG_INTS(1), TG_INTS(2), &(tg_pad_options){.value = -1}), "f32[6]", -1, 1,
                 2, 3, -1, -1);
    CHECK_TENSOR(tg_pad(x, TG_INTS(2), TG_INTS(2), &reflect), "f32[7]", 3, 2, 1, 2, 3, 2, 1);
    CHECK_TENSOR(tg_pad(x, TG_INTS(2), TG_INTS(1), &edge), "f32[6]", 1, 1, 1, 2, 3, 3);
    CHECK_TENSOR(tg_pad2d(matrix, 1, 0, 0, 1, &reflect), "i32[3,3]", 1, 0, 1, 3, 2, 3, 1, 0, 1);
    CHECK_TENSOR(tg_pad_with(matrix, TG_INTS(1), TG_INTS(0), VECTOR(TG_I32, 9)), "i32[2,3]", 9, 0,
                 1, 9, 2, 3);
}
END_TEST

START_TEST(indices_wrap_once_and_are_checked)
{
    tg_tensor *x = VECTOR(TG_F32, 1, 2, 3, 4, 5);
    CHECK_TENSOR(tg_take(x, VECTOR(TG_I8, -1, -3, 0), 0), "f32[3]", 5, 3, 1);
    CHECK_TENSOR(tg_take(x, tg_integer(graph, TG_U16, 1), 0), "f32[]", 2);
    CHECK_RUN_FAILS(tg_take(x, VECTOR(TG_I64, 5), 0), TG_ERR_RANGE);
    CHECK_RUN_FAILS(tg_take(x, VECTOR(TG_I32, -6), 0), TG_ERR_RANGE);
}
END_TEST

START_TEST(indices_pick_along_their_axes)
{
    tg_tensor *x = counting_tensor(TG_F32, TG_SHAPE(2, 3, 2)),
              *matrix = counting_tensor(TG_F32, TG_SHAPE(2, 3));
    tg_tensor *column = TENSOR(TG_I32, TG_SHAPE(2, 1), -1, 0), *row = VECTOR(TG_I64, 0, 2);
    CHECK_TENSOR(tg_take(x, column, 1), "f32[2,2,1,2]", 4, 5, 0, 1, 10, 11, 6, 7);
    CHECK_TENSOR(tg_take_along_axis(matrix, column, 1), "f32[2,1]", 2, 3);
    CHECK_TENSOR(tg_take_along_axis(matrix, column, 0), "f32[2,3]", 3, 4, 5, 0, 1, 2);
    CHECK_TENSOR(tg_gather(x, (tg_tensor *[]){column, row}, 2), "f32[2,2,2]", 6, 7, 10, 11, 0, 1, 4,
                 5);
}
END_TEST

START_TEST(bad_arguments_are_named)
{
    tg_tensor *x = tg_zeros(graph, TG_F32, TG_SHAPE(2, 3)), *index = VECTOR(TG_I32, 0), *parts[2];
    CHECK_REFUSED(tg_slice(x, 0, 0, 1, 0), TG_ERR_ARG, "slice(f32[2,3]): the step is 0");
    CHECK_REFUSED(tg_narrow(x, 1, 2, 2), TG_ERR_SHAPE,
                  "narrow(f32[2,3]): position 3 must lie in axis 1, of length 3");
    CHECK_REFUSED(tg_slice_update(x, 0, 0, 1, 1, index), TG_ERR_DTYPE,
                  "slice_update(f32[2,3], i32[1]): the update has another dtype");
    CHECK_REFUSED(tg_concat((tg_tensor *[]){x, tg_transpose(x)}, 2, 0), TG_ERR_SHAPE,
                  "concat(f32[2,3], f32[3,2]): axis 1 of part 1 is 2, not 3");
    CHECK_REFUSED(tg_stack((tg_tensor *[]){x, index}, 2, 0), TG_ERR_SHAPE,
                  "stack(f32[2,3], i32[1]): part 1 has rank 1, not 2");
    CHECK_REFUSED(tg_tile(x, TG_INTS(-1)), TG_ERR_ARG,
                  "tile(f32[2,3]): [-1] holds a negative count");
    CHECK_REFUSED(tg_take(x, x, 0), TG_ERR_DTYPE,
                  "take(f32[2,3], f32[2,3]): the indices are f32, not integers");
    CHECK_REFUSED(tg_take_along_axis(x, index, 0), TG_ERR_SHAPE,
                  "take_along_axis(f32[2,3], i32[1]): the indices have rank 1, not 2");
    CHECK_REFUSED(tg_gather(x, &index, 0), TG_ERR_ARG,
                  "gather: the indices are not a list of 1 to 16");

    ck_assert_int_eq(tg_split(x, 1, NULL, 2, parts), TG_ERR_SHAPE);
    CHECK_REFUSED(parts[1], TG_ERR_SHAPE,
                  "split(f32[2,3]): 2 equal parts add up to 2, but axis 1 has length 3");

    tg_ints one = TG_INTS(1);
    CHECK_REFUSED(tg_pad(x, TG_INTS(-1), one, NULL), TG_ERR_ARG,
                  "pad(f32[2,3]): the amount -1 is negative");
    CHECK_REFUSED(tg_pad(x, TG_INTS(1, 1, 1), one, NULL), TG_ERR_ARG,
                  "pad(f32[2,3]): 3 amounts are too many for rank 2");
    CHECK_REFUSED(tg_pad(x, TG_INTS(3), one, &(tg_pad_options){TG_PAD_REFLECT}), TG_ERR_ARG,
                  "pad(f32[2,3]): axis 1 of length 3 is too short to reflect by 3");
    CHECK_REFUSED(tg_pad(tg_narrow(x, 1, 0, 0), one, one, &(tg_pad_options){TG_PAD_EDGE}),
                  TG_ERR_ARG, "pad(f32[2,0]): axis 1 is empty, so it has no edge");
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    tcase_add_loop_test(tests, slices_read_and_update_what_python_visits, 0, 48);
    tcase_add_test(tests, slices_take_extreme_arguments);
    tcase_add_test(tests, tensors_join_and_come_apart);
    tcase_add_test(tests, flip_and_tile_rearrange);
    tcase_add_test(tests, padding_fills_mirrors_or_repeats);
    tcase_add_test(tests, indices_wrap_once_and_are_checked);
    tcase_add_test(tests, indices_pick_along_their_axes);
    tcase_add_test(tests, bad_arguments_are_named);
}
