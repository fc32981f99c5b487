#include "support/vec.h"
#include "tensors.h"

#include <math.h>

static const int64_t awkward_sizes[] = {0, 1, 7, 17};

static double square(double x)
{
    return x * x;
}
static double reciprocal(double x)
{
    return 1 / x;
}
static double rsqrt(double x)
{
    return 1 / sqrt(x);
}
static double negative(double x)
{
    return -x;
}
static double sign(double x)
{
    return isnan(x) ? x : (x > 0) - (x < 0);
}

static const struct {
    tg_tensor *(*call)(tg_tensor *x);
    tg_tensor *(*in_place)(tg_tensor *x);
    double (*expected)(double x);
} functions[] = {
    {tg_neg, tg_neg_, negative},
    {tg_abs, tg_abs_, fabs},
    {tg_sign, tg_sign_, sign},
    {tg_exp, tg_exp_, exp},
    {tg_expm1, tg_expm1_, expm1},
    {tg_log, tg_log_, log},
    {tg_log1p, tg_log1p_, log1p},
    {tg_sin, tg_sin_, sin},
    {tg_cos, tg_cos_, cos},
    {tg_tanh, tg_tanh_, tanh},
    {tg_erf, tg_erf_, erf},
    {tg_sqrt, tg_sqrt_, sqrt},
    {tg_floor, tg_floor_, floor},
    {tg_ceil, tg_ceil_, ceil},
    {tg_round, tg_round_, rint},
    {tg_square, tg_square_, square},
    {tg_reciprocal, tg_reciprocal_, reciprocal},
    {tg_rsqrt, tg_rsqrt_, rsqrt},
};

START_TEST(functions_agree_with_the_c_library)
{
    numbers given = NUMBERS(-7.25, -2.5, -1, -0.5, -0.0, 0, 0.125, 0.5, 1, 1.5, 2.5, 3, 9.75, 20,
                            NAN, INFINITY, -INFINITY);
    double *expected = new_numbers(given.count);
    for (int i = 0; i < given.count; i++)
        expected[i] = functions[_i].expected(given.at[i]);

    tg_tensor *x = tensor_of(TG_F32, TG_SHAPE(given.count), given);
    CHECK_NUMBERS(functions[_i].call(x), ((numbers){expected, given.count}), 5e-7);
    ck_assert_ptr_eq(functions[_i].in_place(x), x);
    CHECK_NUMBERS(x, ((numbers){expected, given.count}), 5e-7);
}
END_TEST

START_TEST(activations_work_in_place)
{
    static tg_tensor *(*const forms[][2])(tg_tensor *) = {{tg_relu, tg_relu_},
                                                          {tg_sigmoid, tg_sigmoid_},
                                                          {tg_silu, tg_silu_},
                                                          {tg_gelu, tg_gelu_},
                                                          {tg_gelu_tanh, tg_gelu_tanh_}};
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++) {
        tg_tensor *x = VECTOR(TG_F32, -2, 0.5);
        numbers expected = numbers_of(forms[i][0](x));
        ck_assert_ptr_eq(forms[i][1](x), x);
        CHECK_NUMBERS(x, expected, 5e-7);
    }
    tg_tensor *x = VECTOR(TG_F32, -2, 0.5);
    tg_leaky_relu_(x, 0.25);
    CHECK_TENSOR(x, "f32[2]", -0.5, 0.5);
}
END_TEST

START_TEST(operands_broadcast_from_the_right)
{
    int64_t rows = awkward_sizes[_i / 4], columns = awkward_sizes[_i % 4];
    tg_tensor *a = random_tensor(TG_F32, TG_SHAPE(2, rows, 1), -4, 4);
    tg_tensor *b = random_tensor(TG_F32, TG_SHAPE(columns), -4, 4);
    numbers left = numbers_of(a), right = numbers_of(b);
    int64_t count = left.count * columns;
    double *expected = new_numbers(count);
    for (int64_t i = 0; i < count; i++)
        expected[i] = (float)(left.at[i / columns] - right.at[i % columns]);

    tg_tensor *difference = tg_sub(a, b);
    ck_assert_int_eq(tg_length(difference, 1), rows);
    ck_assert_int_eq(tg_length(difference, -1), columns);
    CHECK_NUMBERS(difference, ((numbers){expected, count}), 0);
}
END_TEST

START_TEST(arithmetic_has_tensor_and_scalar_forms)
{
    tg_tensor *x = VECTOR(TG_F32, -2, 1, 4), *y = VECTOR(TG_F32, 2, NAN, 0.5);
    CHECK_TENSOR(tg_add(x, y), "f32[3]", 0, NAN, 4.5);
    CHECK_TENSOR(tg_mul(x, y), "f32[3]", -4, NAN, 2);
    CHECK_TENSOR(tg_div(x, y), "f32[3]", -1, NAN, 8);
    CHECK_CLOSE(tg_pow(x, y), "f32[3]", 5e-7, 4, 1, 2);
    CHECK_TENSOR(tg_maximum(x, y), "f32[3]", 2, NAN, 4);
    CHECK_TENSOR(tg_minimum(y, x), "f32[3]", -2, NAN, 0.5);

    CHECK_TENSOR(tg_add_scalar(x, 0.5), "f32[3]", -1.5, 1.5, 4.5);
    CHECK_TENSOR(tg_sub_scalar(x, 1), "f32[3]", -3, 0, 3);
    CHECK_TENSOR(tg_mul_scalar(x, 3), "f32[3]", -6, 3, 12);
    CHECK_TENSOR(tg_div_scalar(x, 4), "f32[3]", -0.5, 0.25, 1);
    CHECK_TENSOR(tg_maximum_scalar(x, 0), "f32[3]", 0, 1, 4);
    CHECK_TENSOR(tg_minimum_scalar(x, 0), "f32[3]", -2, 0, 0);
    CHECK_TENSOR(tg_scalar_sub(1, x), "f32[3]", 3, 0, -3);
    CHECK_TENSOR(tg_scalar_div(2, x), "f32[3]", -1, 2, 0.5);
    CHECK_TENSOR(tg_affine(x, 2, -1), "f32[3]", -5, 1, 7);
    CHECK_CLOSE(tg_pow_scalar(x, 3), "f32[3]", 5e-7, -8, 1, 64);
    CHECK_CLOSE(tg_pow_scalar(x, 1.5), "f32[3]", 5e-7, NAN, 1, 8);
}
END_TEST

START_TEST(integers_wrap_and_divide_toward_zero)
{
    tg_tensor *a = VECTOR(TG_I32, 7, -7, 7, -7, 6, INT32_MIN),
              *b = VECTOR(TG_I32, 2, 2, -2, -2, -3, -1);
    CHECK_TENSOR(tg_div(a, b), "i32[6]", 3, -3, -3, 3, -2, INT32_MIN);
    CHECK_TENSOR(tg_fmod(a, b), "i32[6]", 1, -1, 1, -1, 0, 0);
    CHECK_TENSOR(tg_remainder(a, b), "i32[6]", 1, 1, -1, -1, 0, 0);
    CHECK_TENSOR(tg_sign(a), "i32[6]", 1, -1, 1, -1, 1, -1);
    CHECK_TENSOR(tg_sign(VECTOR(TG_U8, 0, 200)), "u8[2]", 0, 1);
    CHECK_TENSOR(tg_add_scalar(VECTOR(TG_U8, 1, 200), 100), "u8[2]", 101, 44);
    CHECK_TENSOR(tg_pow_scalar(VECTOR(TG_I64, 0, -3), 0), "i64[2]", 1, 1);
    CHECK_TENSOR(tg_remainder(VECTOR(TG_F64, 5.5, -5.5), VECTOR(TG_F64, -2, 2)), "f64[2]", -0.5,
                 0.5);

    CHECK_RUN_FAILS(tg_div_scalar(a, 0), TG_ERR_RANGE);
    CHECK_RUN_FAILS(tg_pow(a, b), TG_ERR_RANGE);
    CHECK_REFUSED(tg_pow_scalar(a, -20), TG_ERR_ARG,
                  "pow_scalar(i32[6]): the exponent -20 of an integer is negative");
}
END_TEST

START_TEST(only_ne_holds_for_nan)
{
    tg_tensor *x = VECTOR(TG_F32, 1, 2, 3, NAN), *two = tg_scalar_like(x, 2);
    CHECK_TENSOR(tg_eq(x, two), "bool[4]", 0, 1, 0, 0);
    CHECK_TENSOR(tg_ne(x, two), "bool[4]", 1, 0, 1, 1);
    CHECK_TENSOR(tg_lt(x, two), "bool[4]", 1, 0, 0, 0);
    CHECK_TENSOR(tg_le_scalar(x, 2), "bool[4]", 1, 1, 0, 0);
    CHECK_TENSOR(tg_gt_scalar(x, 2), "bool[4]", 0, 0, 1, 0);
    CHECK_TENSOR(tg_ge(x, two), "bool[4]", 0, 1, 1, 0);
    CHECK_TENSOR(tg_where(tg_eq(x, x), x, VECTOR(TG_I8, -1)), "f32[4]", 1, 2, 3, -1);
}
END_TEST

START_TEST(clamp_takes_either_bound)
{
    tg_tensor *x = VECTOR(TG_F32, -5, 0, 5, NAN), *one = tg_scalar_like(x, 1);
    CHECK_TENSOR(tg_clamp(x, one, NULL), "f32[4]", 1, 1, 5, NAN);
    CHECK_TENSOR(tg_clamp(x, NULL, one), "f32[4]", -5, 0, 1, NAN);
    CHECK_TENSOR(tg_clamp(x, NULL, NULL), "f32[4]", -5, 0, 5, NAN);
    CHECK_TENSOR(tg_clamp_scalar(x, 3, 2), "f32[4]", 2, 2, 2, NAN);
    CHECK_TENSOR(tg_clamp_scalar(VECTOR(TG_I16, -5, 5), -INFINITY, 2), "i16[2]", -5, 2);
}
END_TEST

START_TEST(logic_sees_truth_and_bitwise_calls_see_bits)
{
    tg_tensor *a = VECTOR(TG_I8, 0, 0, 6, -8), *b = VECTOR(TG_I8, 0, 3, 1, 2);
    CHECK_TENSOR(tg_logical_and(a, b), "bool[4]", 0, 0, 1, 1);
    CHECK_TENSOR(tg_logical_or(a, b), "bool[4]", 0, 1, 1, 1);
    CHECK_TENSOR(tg_logical_xor(a, b), "bool[4]", 0, 1, 0, 0);
    CHECK_TENSOR(tg_logical_not(VECTOR(TG_F32, 0, 0.5, NAN)), "bool[3]", 1, 0, 0);
    CHECK_TENSOR(tg_bitwise_and(a, b), "i8[4]", 0, 0, 0, 0);
    CHECK_TENSOR(tg_bitwise_or(a, b), "i8[4]", 0, 3, 7, -6);
    CHECK_TENSOR(tg_bitwise_xor(a, tg_scalar_like(a, 2)), "i8[4]", 2, 2, 4, -6);
    CHECK_TENSOR(tg_bitwise_not(a), "i8[4]", -1, -1, -7, 7);
    CHECK_TENSOR(tg_shift_left(a, b), "i8[4]", 0, 0, 12, -32);
    CHECK_TENSOR(tg_shift_right(a, b), "i8[4]", 0, 0, 3, -2);
}
END_TEST

START_TEST(casts_lose_what_they_must)
{
    CHECK_TENSOR(tg_cast(VECTOR(TG_F32, 1.2, -2.8, NAN, 3e9), TG_I32), "i32[4]", 1, -2, 0,
                 INT32_MAX);
    CHECK_TENSOR(tg_cast(tg_cast(VECTOR(TG_F32, -0.2, 0.9, 1.5), TG_I32), TG_BOOL), "bool[3]", 0, 0,
                 1);
    CHECK_TENSOR(tg_cast(VECTOR(TG_I32, 257, -1), TG_U8), "u8[2]", 1, 255);
    CHECK_TENSOR(tg_bitcast(VECTOR(TG_F32, 1), TG_U32), "u32[1]", 0x3f800000);
}
END_TEST

static tg_tensor *one_of(tg_dtype dtype)
{
    return tg_zeros(graph, dtype, TG_SHAPE(1));
}

START_TEST(convert_allows_what_numpy_calls_safe)
{
    /* Rows and columns in the order of tg_dtype. */
    static const char *const safe[TG_DTYPE_COUNT] = {
        "xx...........xx", ".x............x", "xxx..........xx", "xx.x.........xx",
        "xxxxxxxxxxxxxxx", "xxxx.xxxx....xx", "xx....xxx....xx", ".x.....xx.....x",
        ".x......x.....x", "xxxx..xxxxxxxxx", "xx.....xx.xxxxx", ".x......x..xx.x",
        ".x..........x.x", ".............xx", "..............x",
    };
    for (tg_dtype from = 0; from < TG_DTYPE_COUNT; from++) {
        for (tg_dtype to = 0; to < TG_DTYPE_COUNT; to++) {
            bool is_safe = safe[from][to] == 'x';
            ck_assert_msg(tg_dtype_of(tg_convert(one_of(from), to)) ==
                              (is_safe ? to : TG_DTYPE_COUNT),
                          "%s to %s", tg_dtype_name(from), tg_dtype_name(to));
            ck_assert_int_eq(tg_graph_status(graph), is_safe ? TG_OK : TG_ERR_DTYPE);
            tg_graph_clear_error(graph);
        }
    }
}
END_TEST

START_TEST(dtypes_promote_as_in_pytorch)
{
    static const tg_dtype rows[][3] = {
        {TG_BOOL, TG_U8, TG_U8},  {TG_I64, TG_F32, TG_F32},   {TG_I64, TG_F16, TG_F16},
        {TG_U8, TG_I8, TG_I16},   {TG_U16, TG_I8, TG_I32},    {TG_U32, TG_I32, TG_I64},
        {TG_U8, TG_I32, TG_I32},  {TG_U8, TG_U64, TG_U64},    {TG_F16, TG_BF16, TG_F32},
        {TG_F32, TG_F64, TG_F64}, {TG_F64, TG_C64, TG_C128},  {TG_F32, TG_C64, TG_C64},
        {TG_I64, TG_C64, TG_C64}, {TG_C64, TG_C128, TG_C128},
    };
    for (int i = 0; i < TG_COUNT_OF(rows); i++) {
        ck_assert_int_eq(tg_dtype_of(tg_add(one_of(rows[i][0]), one_of(rows[i][1]))), rows[i][2]);
        ck_assert_int_eq(tg_dtype_of(tg_add(one_of(rows[i][1]), one_of(rows[i][0]))), rows[i][2]);
    }
    CHECK_TENSOR(tg_lt(VECTOR(TG_I8, -1), VECTOR(TG_U8, 255)), "bool[1]", 1);
}
END_TEST

START_TEST(errors_name_the_call_the_operands_and_the_cause)
{
    tg_tensor *x = counting_tensor(TG_F32, TG_SHAPE(2, 3)), *truth = one_of(TG_BOOL),
              *small = one_of(TG_I8);
    CHECK_REFUSED(tg_gt(x, VECTOR(TG_F32, 1, 2)), TG_ERR_SHAPE,
                  "gt(f32[2,3], f32[2]): [2,3] and [2] do not broadcast: axis -1 is 3 against 2");
    CHECK_REFUSED(tg_add(truth, truth), TG_ERR_DTYPE, "add(bool[1], bool[1]): not defined on bool");
    CHECK_REFUSED(tg_maximum(truth, truth), TG_ERR_DTYPE,
                  "maximum(bool[1], bool[1]): not defined on bool");
    CHECK_REFUSED(tg_rsqrt(small), TG_ERR_DTYPE, "rsqrt(i8[1]): not defined on i8");
    CHECK_REFUSED(tg_add(small, one_of(TG_U64)), TG_ERR_DTYPE,
                  "add(i8[1], u64[1]): no dtype holds both i8 and u64");
    CHECK_REFUSED(tg_where(x, x, x), TG_ERR_DTYPE,
                  "where(f32[2,3], f32[2,3], f32[2,3]): the condition is f32, not bool");
    CHECK_REFUSED(tg_cast(x, (tg_dtype)99), TG_ERR_ARG, "cast(f32[2,3]): 99 is not a dtype");
    CHECK_REFUSED(tg_mul_scalar(small, 0.5), TG_ERR_DTYPE,
                  "mul_scalar: the scalar 0.5 is not an integer, as i8 needs");
    CHECK_REFUSED(tg_add_scalar(small, 128), TG_ERR_ARG,
                  "add_scalar: the scalar 128 does not fit i8");
}
END_TEST

START_TEST(strict_graphs_refuse_what_is_implicit)
{
    tg_graph_free(graph);
    graph = tg_graph_new(&(tg_graph_options){.strict = true});
    tg_tensor *x = VECTOR(TG_F32, 1, 2);
    CHECK_TENSOR(tg_add_scalar(tg_add(x, x), 1), "f32[2]", 3, 5);
    CHECK_REFUSED(tg_add(x, tg_scalar_like(x, 1)), TG_ERR_SHAPE,
                  "add(f32[2], f32[]): a strict graph does not allow implicit broadcasting");
    CHECK_REFUSED(tg_add(x, VECTOR(TG_I32, 1, 2)), TG_ERR_DTYPE,
                  "add(f32[2], i32[2]): a strict graph does not promote i32 to f32");
}
END_TEST

static tg_tensor *cube(tg_tensor *x, void *calls)
{
    ++*(int *)calls;
    return tg_mul_(x, tg_square(x));
}

static tg_tensor *distance(tg_tensor *a, tg_tensor *b, void *context)
{
    (void)context;
    ck_assert_str_eq(type_of(a), type_of(b));
    return tg_abs(tg_sub(a, b));
}

static tg_tensor *captured(tg_tensor *x, void *tensor)
{
    (void)x;
    return tensor;
}

START_TEST(callbacks_build_expressions)
{
    tg_tensor *x = VECTOR(TG_F32, -2, 3);
    int calls = 0;
    CHECK_TENSOR(tg_apply(x, cube, &calls), "f32[2]", -8, 27);
    ck_assert_int_eq(calls, 1);
    CHECK_TENSOR(tg_apply_binary(x, TENSOR(TG_I8, TG_SHAPE(2, 1), 0, 1), distance, NULL),
                 "f32[2,2]", 2, 3, 3, 2);
    CHECK_TENSOR(tg_apply_scalar_(x, 4, distance, NULL), "f32[2]", 6, 1);

    CHECK_REFUSED(tg_apply(x, NULL, NULL), TG_ERR_ARG, "apply: the function is NULL");
    CHECK_REFUSED(tg_apply(x, captured, NULL), TG_ERR_ARG, "apply(NULL): a tensor is NULL");
    CHECK_REFUSED(tg_apply(x, captured, one_of(TG_F32)), TG_ERR_SHAPE,
                  "apply(f32[1]): the function returned this for operands of shape [2]");
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    tcase_add_test(tests, activations_work_in_place);
    tcase_add_loop_test(tests, functions_agree_with_the_c_library, 0, TG_COUNT_OF(functions));
    tcase_add_loop_test(tests, operands_broadcast_from_the_right, 0, 16);
    tcase_add_test(tests, arithmetic_has_tensor_and_scalar_forms);
    tcase_add_test(tests, integers_wrap_and_divide_toward_zero);
    tcase_add_test(tests, only_ne_holds_for_nan);
    tcase_add_test(tests, clamp_takes_either_bound);
    tcase_add_test(tests, logic_sees_truth_and_bitwise_calls_see_bits);
    tcase_add_test(tests, casts_lose_what_they_must);
    tcase_add_test(tests, convert_allows_what_numpy_calls_safe);
    tcase_add_test(tests, dtypes_promote_as_in_pytorch);
    tcase_add_test(tests, errors_name_the_call_the_operands_and_the_cause);
    tcase_add_test(tests, strict_graphs_refuse_what_is_implicit);
    tcase_add_test(tests, callbacks_build_expressions);
}
