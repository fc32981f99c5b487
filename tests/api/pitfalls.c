/* Small inputs on which other tensor compilers have gone wrong. Each runs on data, and on
 * constants, which are folded. */
#include "support/vec.h"
#include "tensors.h"

#include <math.h>

enum { AS_DATA, AS_CONSTANTS, FORMS };

/* With these many copies, a few values reach every lane of a vector and a loop's tail. */
static const int64_t copy_counts[] = {1, 67};

static int form;
static int64_t copies;

static void begin_case(int number)
{
    form = number % FORMS;
    copies = copy_counts[number / FORMS];
}

static numbers repeated(numbers values)
{
    double *all = new_numbers(values.count * copies);
    for (int64_t i = 0; i < values.count * copies; i++)
        all[i] = values.at[i % values.count];
    return (numbers){all, values.count * copies};
}

static tg_tensor *in_form(tg_tensor *x)
{
    return form == AS_DATA ? x : tg_constant(graph, tg_dtype_of(x), tg_shape_of(x), tg_data(x));
}

static tg_tensor *operand_of(tg_dtype dtype, numbers values)
{
    return in_form(tensor_of(dtype, TG_SHAPE(values.count * copies), repeated(values)));
}

#define OPERAND(dtype, ...) operand_of(dtype, NUMBERS(__VA_ARGS__))
#define CHECK_EACH(x, ...) CHECK_NUMBERS(x, repeated(NUMBERS(__VA_ARGS__)), 0)

START_TEST(no_algebra_holds_only_for_real_numbers)
{
    begin_case(_i);
    tg_tensor *infinity = OPERAND(TG_F32, INFINITY);
    CHECK_EACH(tg_mul(infinity, in_form(tg_scalar(graph, TG_F32, 0))), NAN);
    CHECK_EACH(tg_sub(infinity, infinity), NAN);
    CHECK_EACH(tg_log(tg_exp(OPERAND(TG_F32, 89))), INFINITY);
    CHECK_EACH(tg_maximum(OPERAND(TG_F32, NAN, 1), OPERAND(TG_F32, 1, NAN)), NAN, NAN);
    CHECK_EACH(tg_relu(OPERAND(TG_F32, NAN)), NAN);
    CHECK_TENSOR(tg_max(OPERAND(TG_F32, NAN, 1), TG_ALL_AXES, TG_DROP_AXES), "f32[]", NAN);
    CHECK_TENSOR(tg_max(OPERAND(TG_F32, 1, NAN), TG_ALL_AXES, TG_DROP_AXES), "f32[]", NAN);
}
END_TEST

START_TEST(saturating_functions_do_not_divide_infinities)
{
    begin_case(_i);
    tg_tensor *gelu = tg_gelu_tanh(OPERAND(TG_F32, 12, -14));
    CHECK_EACH(gelu, 12, 0);
    CHECK_EACH(tg_div(OPERAND(TG_F32, 12, 1), gelu), 1, -INFINITY);
    CHECK_EACH(tg_tanh(OPERAND(TG_F32, 100)), 1);
    CHECK_EACH(tg_softplus(OPERAND(TG_F32, 100)), 100);
}
END_TEST

START_TEST(casts_saturate_and_are_not_skipped)
{
    begin_case(_i);
    CHECK_EACH(tg_cast(tg_cast(OPERAND(TG_F32, -0.2, 0.9, 1.5), TG_I32), TG_BOOL), 0, 0, 1);
    CHECK_EACH(tg_cast(OPERAND(TG_F32, NAN, INFINITY, 3e9), TG_I32), 0, INT32_MAX, INT32_MAX);
}
END_TEST

START_TEST(integer_division_never_traps_or_rounds)
{
    begin_case(_i);
    CHECK_RUN_FAILS(tg_div(OPERAND(TG_I32, 2, 5), OPERAND(TG_I32, 0, 0)), TG_ERR_RANGE);
    CHECK_RUN_FAILS(tg_fmod(OPERAND(TG_I32, 2, 5), OPERAND(TG_I32, 0, 0)), TG_ERR_RANGE);
    CHECK_EACH(tg_div(OPERAND(TG_I32, INT32_MIN), OPERAND(TG_I32, -1)), INT32_MIN);
    CHECK_EACH(tg_fmod(OPERAND(TG_I32, INT32_MIN), OPERAND(TG_I32, -1)), 0);

    tg_tensor *rows = tg_reshape(OPERAND(TG_I64, 0, 1, 2, 3, 4, 5), TG_SHAPE(-1, 3));
    CHECK_EACH(tg_fmod(rows, in_form(VECTOR(TG_I64, 16, 16, 16))), 0, 1, 2, 3, 4, 5);

    tg_tensor *odd = in_form(tg_integer(graph, TG_I64, INT64_C(9007199254740993)));
    CHECK_EACH(tg_sub(tg_div(odd, OPERAND(TG_I64, 1)), OPERAND(TG_I64, 0x1p53)), 1);
}
END_TEST

START_TEST(padding_does_not_pass_through_a_function)
{
    begin_case(_i);
    tg_tensor *rows = tg_exp(tg_reshape(OPERAND(TG_F32, 0, 0), TG_SHAPE(-1, 2)));
    CHECK_EACH(tg_pad2d(rows, 0, 1, 0, 0, 0), 1, 1, 0);
}
END_TEST

START_TEST(a_buffer_is_not_reused_by_what_reads_it_backwards)
{
    begin_case(_i);
    tg_tensor *x = tg_cumsum(OPERAND(TG_F32, 1, 1, 1, 1), 0, NULL);
    double sum = 4 * (double)copies + 1;
    CHECK_EACH(tg_add(x, tg_flip(x, TG_AXES(0))), sum, sum, sum, sum);
    ck_assert_int_eq(tg_realize(x), TG_OK);
    ck_assert_int_eq(tg_realize(tg_add_(x, tg_flip(x, TG_AXES(0)))), TG_OK);
    CHECK_EACH(x, sum, sum, sum, sum);
}
END_TEST

/* A block of a row that is all hidden has no maximum of its own to subtract. */
START_TEST(softmax_survives_a_hidden_start)
{
    begin_case(_i);
    tg_tensor *parts[] = {OPERAND(TG_F32, -INFINITY, -INFINITY), VECTOR(TG_F32, 0, 0)};
    tg_tensor *weights = tg_softmax(tg_concat(parts, 2, 0), 0);
    CHECK_EACH(tg_narrow(weights, 0, 0, 2 * copies), 0, 0);
    CHECK_TENSOR(tg_narrow(weights, 0, -2, 2), "f32[2]", 0.5, 0.5);
}
END_TEST

START_TEST(long_sums_do_not_stall_at_the_end_of_the_significand)
{
    enum { LENGTH = 20000000 };
    int axis = _i % 2;
    bool is_symbolic = _i / 2 % 2, is_product = _i / 4;
    tg_shape shape = TG_SHAPE(2, 2);
    shape.at[axis] = is_symbolic ? tg_symbol(graph, "n") : LENGTH;
    tg_tensor *x = tg_input(graph, "x", TG_F32, shape);
    tg_output(graph, "y",
              is_product ? tg_einsum(axis ? "ij,ij->i" : "ij,ij->j", (tg_tensor *[]){x, x}, 2)
                         : tg_sum(x, TG_AXES(axis), TG_DROP_AXES));
    tg_program *program = tg_compile(graph, NULL);

    float *ones = (float *)new_numbers(LENGTH), sums[2];
    for (int i = 0; i < 2 * LENGTH; i++)
        ones[i] = 1;
    shape.at[axis] = LENGTH;
    ck_assert_int_eq(tg_program_run(program, &(tg_buffer){ones, TG_F32, shape},
                                    &(tg_buffer){sums, TG_F32, TG_SHAPE(2)}, NULL),
                     TG_OK);
    ck_assert_float_eq(sums[0], LENGTH);
    ck_assert_float_eq(sums[1], LENGTH);
    tg_program_free(program);
}
END_TEST

START_TEST(a_product_of_depth_zero_writes_its_zeros)
{
    tg_dim depth = _i ? tg_symbol(graph, "depth") : 0;
    tg_tensor *lhs = tg_input(graph, "lhs", TG_F32, TG_SHAPE(2, depth));
    tg_output(graph, "y", tg_matmul(lhs, tg_input(graph, "rhs", TG_F32, TG_SHAPE(depth, 3))));
    tg_program *program = tg_compile(graph, NULL);

    float nothing, dirty[] = {NAN, NAN, NAN, NAN, NAN, NAN};
    tg_buffer inputs[] = {{&nothing, TG_F32, TG_SHAPE(2, 0)}, {&nothing, TG_F32, TG_SHAPE(0, 3)}};
    ck_assert_int_eq(
        tg_program_run(program, inputs, &(tg_buffer){dirty, TG_F32, TG_SHAPE(2, 3)}, NULL), TG_OK);
    ck_assert_mem_eq(dirty, (float[6]){}, sizeof dirty);
    tg_program_free(program);
}
END_TEST

START_TEST(bad_data_is_found_although_the_result_is_empty)
{
    tg_tensor *empty = tg_input(graph, "x", TG_F32, TG_SHAPE(0));
    tg_tensor *one = tg_input(graph, "one", TG_I64, TG_SCALAR_SHAPE);
    tg_tensor *results[] = {tg_put(empty, one, tg_cast(one, TG_F32), 0, TG_SCATTER_ADD),
                            tg_checked(empty, tg_eq_scalar(one, 0)),
                            tg_dynamic_update_slice(empty, empty, TG_INTS(0), &one)};
    tg_output(graph, "y", results[_i]);
    tg_program *program = tg_compile(graph, NULL);

    float nothing;
    tg_buffer inputs[] = {{&nothing, TG_F32, TG_SHAPE(0)}, {&(int64_t){1}, TG_I64}};
    ck_assert_int_eq(tg_program_run(program, inputs, inputs, NULL), TG_ERR_RANGE);
    ck_assert_int_eq(tg_program_interpret(program, inputs, inputs, NULL), TG_ERR_RANGE);
    tg_program_free(program);
}
END_TEST

/* Each sum has terms of inf and -inf. The weights are many enough to stay bytes in memory. */
START_TEST(an_infinite_scale_does_not_leave_its_sum)
{
    enum { DEPTH = 80 };
    form = AS_CONSTANTS;
    tg_tensor *codes = in_form(random_tensor(TG_I8, TG_SHAPE(DEPTH, DEPTH), -100, 100));
    tg_tensor *weights =
        tg_mul(tg_cast(codes, TG_F32), in_form(tg_scalar(graph, TG_F32, INFINITY)));
    tg_tensor *x = tg_cast(random_tensor(_i ? TG_U8 : TG_F32, TG_SHAPE(DEPTH), 1, 9), TG_F32);
    copies = DEPTH;
    CHECK_EACH(tg_matmul(x, weights), NAN);
}
END_TEST

void add_tests(TCase *tests)
{
    int cases = FORMS * TG_COUNT_OF(copy_counts);
    use_graph(tests);
    tcase_add_loop_test(tests, no_algebra_holds_only_for_real_numbers, 0, cases);
    tcase_add_loop_test(tests, saturating_functions_do_not_divide_infinities, 0, cases);
    tcase_add_loop_test(tests, casts_saturate_and_are_not_skipped, 0, cases);
    tcase_add_loop_test(tests, integer_division_never_traps_or_rounds, 0, cases);
    tcase_add_loop_test(tests, padding_does_not_pass_through_a_function, 0, cases);
    tcase_add_loop_test(tests, a_buffer_is_not_reused_by_what_reads_it_backwards, 0, cases);
    tcase_add_loop_test(tests, softmax_survives_a_hidden_start, 0, cases);
    tcase_add_loop_test(tests, long_sums_do_not_stall_at_the_end_of_the_significand, 0, 8);
    tcase_add_loop_test(tests, a_product_of_depth_zero_writes_its_zeros, 0, 2);
    tcase_add_loop_test(tests, bad_data_is_found_although_the_result_is_empty, 0, 3);
    tcase_add_loop_test(tests, an_infinite_scale_does_not_leave_its_sum, 0, 2);
}
