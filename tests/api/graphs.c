#include "tensors.h"

#include <limits.h>
#include <math.h>

START_TEST(the_first_error_fails_every_call_until_it_is_cleared)
{
    tg_tensor *x = tg_input(graph, "x", TG_F32, TG_SHAPE(tg_symbol(graph, "batch"), 784));
    tg_tensor *w = tg_zeros(graph, TG_F32, TG_SHAPE(768, 10));
    ck_assert_ptr_null(tg_clamp(x, tg_exp(tg_matmul(x, w)), NULL));
    ck_assert_ptr_null(tg_zeros(graph, TG_F32, TG_SHAPE(1)));
    ck_assert_int_eq(tg_output(graph, "y", x), TG_ERR_SHAPE);
    ck_assert_int_eq(tg_realize(w), TG_ERR_SHAPE);
    ck_assert_int_eq(tg_length(w, 1), 10);
    CHECK_ERROR(
        TG_ERR_SHAPE,
        "matmul(f32[batch,784], f32[768,10]): contracted lhs axis 1 is 784 but rhs axis 0 is 768");
    ck_assert_str_eq(type_of(tg_exp(x)), "f32[batch,784]");
}
END_TEST

START_TEST(null_passes_through_every_kind_of_call)
{
    tg_tensor *parts[] = {NULL};
    ck_assert_ptr_null(
        tg_sum(tg_add_scalar(tg_transpose(tg_exp_(NULL)), 1), TG_ALL_AXES, TG_DROP_AXES));
    ck_assert_ptr_null(tg_pow_scalar(tg_clamp_scalar(tg_apply(NULL, NULL, NULL), 0, 1), 2));
    ck_assert_ptr_null(tg_keep(tg_concat(NULL, 2, 0)));
    ck_assert_ptr_null(tg_gather(NULL, parts, 1));
    ck_assert_ptr_null(tg_full(NULL, TG_F32, TG_SHAPE(1), 0));
    ck_assert_ptr_null(tg_input(NULL, "x", TG_F32, TG_SHAPE(tg_symbol(NULL, "n"))));
    ck_assert_ptr_null(tg_to_string(NULL));
    ck_assert_ptr_null(tg_data(NULL));
    ck_assert(isnan(tg_item(NULL)));
    ck_assert_int_eq(tg_split(NULL, 0, NULL, 1, parts), TG_ERR_ARG);
    ck_assert_int_eq(tg_broadcast_tensors(NULL, 1, parts), TG_ERR_ARG);
    ck_assert_int_eq(tg_read(NULL, NULL, 0), TG_ERR_ARG);
    ck_assert_int_eq(tg_load_text(NULL, "", 0), TG_ERR_ARG);
    ck_assert_int_eq(tg_strides_of(NULL).count + tg_rank(NULL) + tg_element_count(NULL), 0);
    tg_scope_begin(NULL);
    tg_scope_end(NULL);
    tg_graph_free(NULL);
}
END_TEST

START_TEST(foreign_and_released_tensors_are_refused)
{
    tg_graph *other = tg_graph_new(NULL);
    tg_tensor *x = VECTOR(TG_F32, 1), *foreign = tg_scalar(other, TG_F32, 1);
    CHECK_REFUSED(tg_add(NULL, x), TG_ERR_ARG, "add(NULL, f32[1]): a tensor is NULL");
    CHECK_REFUSED(tg_add(x, foreign), TG_ERR_ARG,
                  "add(f32[1], ?): a tensor belongs to another graph");
    ck_assert_int_eq(tg_output(graph, "y", foreign), TG_ERR_ARG);
    CHECK_ERROR(TG_ERR_ARG, "output: a tensor belongs to another graph");
    tg_graph_free(other);

    tg_release(x);
    CHECK_REFUSED(tg_neg(x), TG_ERR_ARG, "neg(?): a tensor was already released");
}
END_TEST

START_TEST(garbage_lists_are_refused)
{
    tg_tensor *x = VECTOR(TG_F32, 1);
    CHECK_REFUSED(tg_reshape(x, (tg_shape){17}), TG_ERR_ARG,
                  "reshape(f32[1]): a list has 17 items, outside 0 to 16");
    CHECK_REFUSED(
        tg_zeros(graph, TG_F32, TG_SHAPE(INT64_MAX)), TG_ERR_ARG,
        "zeros: 9223372036854775807 is too large for a length, and no symbol of this graph");
    CHECK_REFUSED(tg_zeros(graph, TG_F32, TG_SHAPE(1 << 24, 1 << 24)), TG_ERR_ARG,
                  "zeros: f32[16777216,16777216] is too large: a tensor has less than 2^50 bytes");
    CHECK_REFUSED(tg_zeros(graph, (tg_dtype)-1, TG_SHAPE(1)), TG_ERR_ARG,
                  "zeros: -1 is not a dtype");
}
END_TEST

static int64_t any_number(void)
{
    const int64_t odd[] = {INT64_MIN,        INT64_MAX, TG_DIM_LIMIT, TG_DIM_LIMIT - 1,
                           1 - TG_DIM_LIMIT, INT_MIN,   INT_MAX,      tg_symbol(graph, "n")};
    return random_int(0, 3) ? random_int(-2, 3) : odd[random_int(0, 7)];
}

static tg_ints any_list(void)
{
    tg_ints list = {random_int(0, 7) ? (int)random_int(0, 3) : (int)random_int(-1, 17)};
    for (int i = 0; i < TG_MAX_RANK; i++)
        list.at[i] = any_number();
    return list;
}

static tg_tensor *any_call(tg_tensor *x, tg_tensor *y)
{
    int axis = (int)any_number();
    tg_dim a = any_number(), b = any_number(), c = any_number();
    tg_ints p = any_list(), q = any_list();
    switch (random_int(0, 17)) {
    case 0:
        return tg_reshape(x, p);
    case 1:
        return tg_permute(x, p);
    case 2:
        return tg_broadcast_in_dim(x, p, q);
    case 3:
        return tg_unsqueeze(x, axis);
    case 4:
        return tg_slice(x, axis, a, b, c);
    case 5:
        return tg_slice_update(x, axis, a, b, c, y);
    case 6:
        return tg_narrow(x, axis, a, b);
    case 7:
        return tg_tile(x, p);
    case 8:
        return tg_pad(x, p, q, &(tg_pad_options){(tg_pad_mode)a, (double)b});
    case 9:
        return tg_take(x, y, axis);
    case 10:
        return tg_take_along_axis(x, y, axis);
    case 11:
        return tg_variance(x, p, axis, (tg_reduced_axes)a);
    case 12:
        return tg_argmax(x, axis, TG_KEEP_AXES);
    case 13:
        return tg_dot_general(x, y, &(tg_dot_options){p, q});
    case 14:
        return tg_matmul(x, y);
    case 15:
        return tg_stack((tg_tensor *[]){x, y}, 2, axis);
    case 16:
        return tg_add_(x, y);
    default:
        return tg_arange(graph, (tg_dtype)axis, a, b, c);
    }
}

START_TEST(random_arguments_give_a_tensor_or_an_error)
{
    enum { POOL = 16, CALLS = 20000 };
    tg_tensor *pool[POOL];
    for (int i = 0; i < POOL; i++)
        pool[i] = tg_zeros(graph, i % 2 ? TG_F32 : TG_I32, (tg_shape){i % 4, {2, 3, 2}});

    int accepted = 0;
    for (int i = 0; i < CALLS; i++) {
        tg_tensor *result = any_call(pool[random_int(0, POOL - 1)], pool[random_int(0, POOL - 1)]);
        if (!result == !tg_graph_error(graph) || tg_graph_status(graph) == TG_ERR_INTERNAL)
            ck_abort_msg("call %d: %s", i, tg_graph_error(graph));
        tg_graph_clear_error(graph);
        if (result)
            pool[POOL / 2 + accepted++ % (POOL / 2)] = result;
    }
    ck_assert_int_gt(accepted, CALLS / 20);
}
END_TEST

START_TEST(scopes_release_all_but_what_is_kept)
{
    tg_tensor *outer = VECTOR(TG_F32, 1, 2);
    tg_scope_begin(graph);
    tg_scope_begin(graph);
    tg_tensor *dropped = tg_neg(tg_keep(outer)), *kept = tg_keep(tg_flatten(tg_abs(dropped)));
    tg_tensor *input = tg_input(graph, "x", TG_I8, TG_SHAPE(3));
    tg_scope_end(graph);
    ck_assert_int_eq(tg_dtype_of(dropped), TG_DTYPE_COUNT);
    CHECK_TENSOR(kept, "f32[2]", 1, 2);

    tg_scope_end(graph);
    ck_assert_int_eq(tg_dtype_of(kept), TG_DTYPE_COUNT);
    ck_assert_str_eq(type_of(input), "i8[3]");
    CHECK_TENSOR(outer, "f32[2]", 1, 2);
    tg_scope_end(graph);
    CHECK_ERROR(TG_ERR_ARG, "scope_end: no scope is open");
}
END_TEST

START_TEST(inputs_and_outputs_are_listed_and_found)
{
    tg_tensor *x = tg_input(graph, "x", TG_F32, TG_SHAPE(2)), *total = VECTOR(TG_F32, 1, 2);
    ck_assert_int_eq(tg_output(graph, "x", tg_exp(x)), TG_OK);
    ck_assert_int_eq(tg_output(graph, "total", total), TG_OK);
    tg_neg_(total);

    ck_assert_int_eq(tg_graph_input_count(graph), 1);
    ck_assert_int_eq(tg_graph_output_count(graph), 2);
    ck_assert_str_eq(tg_graph_output_name(graph, 1), "total");
    ck_assert_ptr_null(tg_graph_input_name(graph, 1));
    ck_assert_ptr_eq(tg_graph_find_input(graph, "x"), x);
    CHECK_REFUSED(tg_graph_find_input(graph, "total"), TG_ERR_ARG,
                  "find_input: there is no input \"total\"; the graph has \"x\"");
    CHECK_REFUSED(tg_neg(tg_graph_find_output(graph, "sum")), TG_ERR_ARG,
                  "find_output: there is no output \"sum\"; the graph has \"x\", \"total\"");
    CHECK_TENSOR(tg_graph_find_output(graph, "total"), "f32[2]", 1, 2);

    CHECK_REFUSED(tg_input(graph, "x", TG_F32, TG_SHAPE(2)), TG_ERR_ARG,
                  "input: there is already an input \"x\"");
    CHECK_REFUSED(tg_input(graph, "", TG_F32, TG_SHAPE(2)), TG_ERR_ARG, "input: the name is empty");
    CHECK_REFUSED(
        tg_data(tg_exp(x)), TG_ERR_ARG,
        "data: the tensor depends on the input \"x\", which has data only when a program runs");
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    tcase_add_test(tests, the_first_error_fails_every_call_until_it_is_cleared);
    tcase_add_test(tests, null_passes_through_every_kind_of_call);
    tcase_add_test(tests, foreign_and_released_tensors_are_refused);
    tcase_add_test(tests, garbage_lists_are_refused);
    tcase_add_test(tests, random_arguments_give_a_tensor_or_an_error);
    tcase_add_test(tests, scopes_release_all_but_what_is_kept);
    tcase_add_test(tests, inputs_and_outputs_are_listed_and_found);
}
