#include "tensors.h"

#define CHECK_INTS(actual, ...)                                                        \
    do {                                                                               \
        tg_ints given = (actual), wanted = TG_INTS(__VA_ARGS__);                       \
        ck_assert_int_eq(given.count, wanted.count);                                   \
        ck_assert_mem_eq(given.at, wanted.at, (size_t)wanted.count * sizeof(int64_t)); \
    } while (0)

START_TEST(reshapes_follow_the_logical_order)
{
    tg_tensor *x = counting_tensor(TG_I32, TG_SHAPE(2, 3));
    CHECK_TENSOR(tg_reshape(x, TG_SHAPE(-1, 2)), "i32[3,2]", 0, 1, 2, 3, 4, 5);
    CHECK_TENSOR(tg_flatten(tg_transpose(x)), "i32[6]", 0, 3, 1, 4, 2, 5);
    CHECK_TENSOR(tg_flatten(tg_scalar(graph, TG_F32, 4)), "f32[1]", 4);
    ck_assert_str_eq(type_of(tg_reshape(tg_zeros(graph, TG_F32, TG_SHAPE(0, 4)), TG_SHAPE(2, -1))),
                     "f32[2,0]");

    tg_tensor *tall = tg_unsqueeze(tg_unsqueeze(x, -1), 0);
    ck_assert_str_eq(type_of(tall), "i32[1,2,3,1]");
    ck_assert_str_eq(type_of(tg_squeeze(tall)), "i32[2,3]");
    ck_assert_str_eq(type_of(tg_squeeze_axis(tall, -1)), "i32[1,2,3]");
}
END_TEST

START_TEST(permutations_move_axes)
{
    tg_tensor *x = counting_tensor(TG_F32, TG_SHAPE(2, 2, 3));
    CHECK_TENSOR(tg_permute(x, TG_AXES(-1, 0, 1)), "f32[3,2,2]", 0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8,
                 11);
    CHECK_TENSOR(tg_swap_axes(x, 0, -2), "f32[2,2,3]", 0, 1, 2, 6, 7, 8, 3, 4, 5, 9, 10, 11);
}
END_TEST

START_TEST(broadcasts_repeat_elements)
{
    tg_tensor *column = counting_tensor(TG_F32, TG_SHAPE(2, 1)), *row = VECTOR(TG_I8, 7, 8, 9);
    CHECK_TENSOR(tg_broadcast_to(column, TG_SHAPE(1, 2, 2)), "f32[1,2,2]", 0, 0, 1, 1);
    CHECK_TENSOR(tg_broadcast(column, TG_SHAPE(3)), "f32[2,3]", 0, 0, 0, 1, 1, 1);
    CHECK_TENSOR(tg_broadcast_in_dim(column, TG_SHAPE(3, 2), TG_AXES(1, 0)), "f32[3,2]", 0, 1, 0, 1,
                 0, 1);

    tg_tensor *both[] = {column, row};
    ck_assert_int_eq(tg_broadcast_tensors(both, 2, both), TG_OK);
    CHECK_TENSOR(both[0], "f32[2,3]", 0, 0, 0, 1, 1, 1);
    CHECK_TENSOR(both[1], "i8[2,3]", 7, 8, 9, 7, 8, 9);
}
END_TEST

START_TEST(queries_describe_views)
{
    tg_tensor *x = tg_zeros(graph, TG_F32, TG_SHAPE(2, 3, 4)),
              *rolled = tg_permute(x, TG_AXES(2, 0, 1));
    ck_assert_int_eq(tg_element_count(x), 24);
    CHECK_INTS(tg_strides_of(x), 12, 4, 1);
    CHECK_INTS(tg_strides_of(rolled), 1, 12, 4);
    CHECK_INTS(tg_strides_of(tg_reshape(rolled, TG_SHAPE(2, 2, 6))), 2, 1, 4);
    CHECK_INTS(tg_strides_of(tg_reshape(rolled, TG_SHAPE(8, 3))), 3, 1);
    CHECK_INTS(tg_strides_of(tg_squeeze(tg_unsqueeze(rolled, 1))), 1, 12, 4);

    tg_tensor *column = tg_zeros(graph, TG_F32, TG_SHAPE(3, 1));
    CHECK_INTS(tg_strides_of(tg_broadcast_to(column, TG_SHAPE(3, 5))), 1, 0);
    CHECK_INTS(tg_broadcast_strides(column, TG_SHAPE(2, 3, 5)), 0, 1, 0);
    CHECK_INTS(tg_padded_shape(column, 4), 1, 1, 3, 1);
    CHECK_INTS(
        tg_broadcast_shapes(graph, (tg_shape[]){TG_SHAPE(3, 1), TG_SHAPE(0), TG_SHAPE(2, 1, 1)}, 3),
        2, 3, 0);
}
END_TEST

START_TEST(bad_shapes_and_axes_are_named)
{
    tg_tensor *x = tg_zeros(graph, TG_F32, TG_SHAPE(2, 3));
    CHECK_REFUSED(tg_reshape(x, TG_SHAPE(4, -1)), TG_ERR_SHAPE,
                  "reshape(f32[2,3]): 6 elements do not make the shape [4,-1]");
    CHECK_REFUSED(tg_reshape(x, TG_SHAPE(-1, -1)), TG_ERR_SHAPE,
                  "reshape(f32[2,3]): [-1,-1] has more than one -1");
    CHECK_REFUSED(tg_reshape(x, TG_SHAPE(0, -1)), TG_ERR_SHAPE,
                  "reshape(f32[2,3]): -1 is ambiguous beside a length of 0");
    CHECK_REFUSED(tg_reshape(x, TG_SHAPE(-2, -3)), TG_ERR_SHAPE,
                  "reshape(f32[2,3]): f32[-2,-3] has a negative length");
    CHECK_REFUSED(tg_squeeze_axis(x, 1), TG_ERR_SHAPE,
                  "squeeze_axis(f32[2,3]): axis 1 has length 3, not 1");
    CHECK_REFUSED(tg_unsqueeze(x, 3), TG_ERR_ARG,
                  "unsqueeze(f32[2,3]): axis 3 is out of range for rank 3");
    CHECK_REFUSED(tg_permute(x, TG_AXES(0, -2)), TG_ERR_ARG,
                  "permute(f32[2,3]): axis 0 is repeated");
    CHECK_REFUSED(tg_permute(x, TG_AXES(1)), TG_ERR_ARG,
                  "permute(f32[2,3]): [1] is not a permutation of 2 axes");
    CHECK_REFUSED(tg_transpose(tg_flatten(x)), TG_ERR_SHAPE,
                  "transpose(f32[6]): the rank is 1, not 2");
    CHECK_REFUSED(tg_expect_shape(x, TG_SHAPE(3, 2)), TG_ERR_SHAPE,
                  "expect_shape(f32[2,3]): axis 0 is 2 and must equal 3");
    CHECK_REFUSED(
        tg_broadcast_to(x, TG_SHAPE(4, 3)), TG_ERR_SHAPE,
        "broadcast_to(f32[2,3]): [2,3] does not broadcast to [4,3]: axis 0 is 2, not 1 or 4");
    CHECK_REFUSED(tg_broadcast_to(x, TG_SHAPE(3)), TG_ERR_SHAPE,
                  "broadcast_to(f32[2,3]): [2,3] does not broadcast to [3], which has fewer axes");
    CHECK_REFUSED(tg_broadcast_in_dim(x, TG_SHAPE(2, 3), TG_AXES(0)), TG_ERR_ARG,
                  "broadcast_in_dim(f32[2,3]): [0] does not place each of 2 axes");

    ck_assert_int_eq(tg_padded_shape(x, 1).count, 0);
    CHECK_ERROR(TG_ERR_ARG, "padded_shape: the rank 1 is outside 2 to 16");
    ck_assert_int_eq(tg_length(x, -3), 0);
    CHECK_ERROR(TG_ERR_ARG, "length: axis -3 is out of range for rank 2");
}
END_TEST

START_TEST(writes_leave_earlier_results_alone)
{
    tg_tensor *x = VECTOR(TG_F32, 1, 2), *earlier = tg_neg(x), *copy = tg_cast(x, TG_F32);
    tg_mul_scalar_(tg_add_(x, x), 10);
    CHECK_TENSOR(x, "f32[2]", 20, 40);
    CHECK_TENSOR(earlier, "f32[2]", -1, -2);
    CHECK_TENSOR(copy, "f32[2]", 1, 2);
}
END_TEST

START_TEST(views_and_their_base_share_writes)
{
    tg_tensor *base = counting_tensor(TG_F32, TG_SHAPE(2, 3));
    tg_tensor *flat = tg_flatten(base), *shuffled = tg_flatten(tg_transpose(base));
    tg_tensor *turned = tg_broadcast_in_dim(base, TG_SHAPE(3, 1, 2), TG_AXES(2, 0));
    ck_assert_int_eq(tg_realize(flat), TG_OK);

    tg_add_(shuffled, VECTOR(TG_F32, 10, 20, 30, 40, 50, 60));
    CHECK_TENSOR(base, "f32[2,3]", 10, 31, 52, 23, 44, 65);
    CHECK_TENSOR(flat, "f32[6]", 10, 31, 52, 23, 44, 65);
    CHECK_TENSOR(shuffled, "f32[6]", 10, 23, 31, 44, 52, 65);

    tg_release(base);
    tg_assign(turned, counting_tensor(TG_F32, TG_SHAPE(3, 1, 2)));
    CHECK_TENSOR(flat, "f32[6]", 0, 2, 4, 1, 3, 5);
}
END_TEST

START_TEST(operands_are_read_before_the_write)
{
    tg_tensor *x = counting_tensor(TG_I32, TG_SHAPE(2, 2));
    CHECK_TENSOR(tg_add_(x, tg_transpose(x)), "i32[2,2]", 0, 3, 3, 6);
}
END_TEST

START_TEST(refused_writes_change_nothing)
{
    tg_tensor *x = VECTOR(TG_I32, 1, 2), *repeated = tg_broadcast_to(x, TG_SHAPE(3, 2));
    CHECK_REFUSED(tg_neg_(tg_flatten(repeated)), TG_ERR_ARG,
                  "neg_: the destination is a view that repeats [2] over [3,2]");
    CHECK_REFUSED(tg_add_(x, repeated), TG_ERR_SHAPE,
                  "add_(i32[2], i32[3,2]): the shape of the destination cannot become [3,2]");
    CHECK_REFUSED(tg_mul_(x, VECTOR(TG_F32, 1, 2)), TG_ERR_DTYPE,
                  "mul_(i32[2], f32[2]): the dtype of the destination cannot become f32");
    CHECK_REFUSED(tg_exp_(x), TG_ERR_DTYPE, "exp_(i32[2]): not defined on i32");
    CHECK_TENSOR(x, "i32[2]", 1, 2);
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    tcase_add_test(tests, reshapes_follow_the_logical_order);
    tcase_add_test(tests, permutations_move_axes);
    tcase_add_test(tests, broadcasts_repeat_elements);
    tcase_add_test(tests, queries_describe_views);
    tcase_add_test(tests, bad_shapes_and_axes_are_named);
    tcase_add_test(tests, writes_leave_earlier_results_alone);
    tcase_add_test(tests, views_and_their_base_share_writes);
    tcase_add_test(tests, operands_are_read_before_the_write);
    tcase_add_test(tests, refused_writes_change_nothing);
}
