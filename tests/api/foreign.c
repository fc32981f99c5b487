/* The functions here are exported, so that a loaded object finds them by name. */
#include "programs.h"

#include <stdlib.h>

#include <string.h>

static const int64_t sizes[] = {0, 1, 7, 17, 9000};
enum { SIZE_COUNT = sizeof sizes / sizeof *sizes };

/* NOLINTBEGIN(misc-use-internal-linkage): objects call them */
TG_API float cube(float x);
TG_API double blend(double a, double b);
TG_API int8_t spread(const float *x, int64_t count, int8_t shift, float *low, double scale,
                     double *high);
TG_API int32_t next_ticket(int32_t step);
/* NOLINTEND(misc-use-internal-linkage) */

float cube(float x)
{
    return x * x * x;
}

double blend(double a, double b)
{
    return 10 * a + b;
}

int8_t spread(const float *x, int64_t count, int8_t shift, float *low, double scale, double *high)
{
    for (int64_t i = 0; i < count; i++) {
        low[i] = x[i] + (float)shift;
        high[i] = x[i] * scale;
    }
    return (int8_t)(shift - 1);
}

static int32_t ticket;

/* A step of 0 starts again. */
int32_t next_ticket(int32_t step)
{
    ticket = step ? 2 * ticket + step : 0;
    return ticket;
}

static const tg_c_function functions[] = {TG_C_FUNCTION(cube),
                                          TG_C_FUNCTION(blend),
                                          TG_C_FUNCTION(spread),
                                          TG_C_FUNCTION(next_ticket),
                                          {0}};
static const tg_c_kernel cubing = {TG_F32, TG_C_FUNCTION(cube)};
static const tg_c_kernel blending = {TG_F64, TG_C_FUNCTION(blend)};

static tg_tensor *apply_all(tg_tensor *x, tg_tensor *row)
{
    tg_tensor *y = tg_apply_c_binary(tg_apply_c(tg_transpose(x), &cubing), row, &blending);
    return tg_apply_c_scalar_(y, 5, &blending);
}

START_TEST(c_functions_apply_to_each_element)
{
    int64_t count = sizes[_i];
    tg_tensor *x[] = {random_tensor(TG_F32, TG_SHAPE(2, count), -1, 1), VECTOR(TG_F64, 1, 2)};
    const double *values = numbers_of(x[0]).at;
    double *expected = new_numbers(2 * count);
    for (int64_t i = 0; i < 2 * count; i++)
        expected[i] =
            blend(blend(cube((float)values[i % 2 * count + i / 2]), (double)(1 + i % 2)), 5);
    CHECK_NUMBERS(apply_all(x[0], x[1]), ((numbers){expected, 2 * count}), 0);

    tg_tensor *named =
        tg_input(graph, "x", TG_F32, TG_SHAPE(2, tg_bounded_symbol(graph, "n", 0, 9000)));
    tg_output(graph, "y", apply_all(named, tg_input(graph, "row", TG_F64, TG_SHAPE(2))));
    check_program((program_case){x, EXPECTED({expected, 2 * count}), 0, TG_INTS(count), functions});
}
END_TEST

START_TEST(a_call_passes_scalars_and_pointers_as_declared)
{
    bool is_folded = _i;
    tg_tensor *data = VECTOR(TG_F32, 1, 2, 3);
    tg_tensor *named = tg_input(graph, "x", TG_F32, TG_SHAPE(tg_bounded_symbol(graph, "n", 0, 9)));
    tg_tensor *x = tg_flip(is_folded ? data : named, TG_AXES(0));
    tg_c_argument arguments[] = {
        {TG_PASS_INPUT, .tensor = x},
        {TG_PASS_VALUE, .tensor = tg_from_dim(graph, tg_length(x, 0))},
        {TG_PASS_VALUE, .tensor = tg_integer(graph, TG_I8, -2)},
        {TG_PASS_OUTPUT, TG_F32, .shape = tg_shape_of(x)},
        {TG_PASS_VALUE, .tensor = tg_scalar(graph, TG_F64, 0.5)},
        {TG_PASS_OUTPUT, TG_F64, .shape = tg_shape_of(x)},
        {TG_PASS_RETURN, TG_I8},
    };
    tg_call_c(graph, functions[2], arguments, 7, true);
    tg_output(graph, "low", arguments[3].tensor);
    tg_output(graph, "high", arguments[5].tensor);
    tg_output(graph, "returned", arguments[6].tensor);
    check_program((program_case){&data,
                                 EXPECTED(NUMBERS(1, 0, -1), NUMBERS(1.5, 1, 0.5), NUMBERS(-3)), 0,
                                 TG_INTS(3), functions});

    char *folded = tg_dump(graph, TG_DUMP_IR, "fold", NULL);
    ck_assert(!strstr(folded, "call_c") == is_folded);
    free(folded);
}
END_TEST

static tg_tensor *take_ticket(int step)
{
    tg_c_argument arguments[] = {{TG_PASS_VALUE, .tensor = tg_integer(graph, TG_I32, step)},
                                 {TG_PASS_RETURN, TG_I32}};
    tg_call_c(graph, functions[3], arguments, 2, false);
    return arguments[1].tensor;
}

static void take_in_loop(tg_tensor **carried, tg_tensor *const *rows, tg_tensor **outputs,
                         void *context)
{
    (void)carried;
    (void)rows;
    (void)context;
    outputs[0] = take_ticket(1);
}

static void take_in_branch(tg_tensor **results, void *context)
{
    (void)results;
    (void)context;
    take_ticket(5);
}

static void take_none(tg_tensor **results, void *context)
{
    (void)results;
    (void)context;
}

START_TEST(impure_calls_keep_their_order_and_never_merge)
{
    tg_tensor *wanted = tg_input(graph, "wanted", TG_BOOL, TG_SHAPE(1)), *looped;
    take_ticket(0);
    tg_tensor *first = take_ticket(1), *second = take_ticket(1);
    tg_scan(graph, &(tg_scan_arguments){.outputs = &looped, .output_count = 1, .steps = 2},
            take_in_loop, NULL);
    tg_cond(wanted, take_in_branch, take_none, NULL, 0, NULL);
    tg_output(graph, "last", take_ticket(2));
    tg_output(graph, "looped", looped);
    tg_output(graph, "second", second);
    tg_output(graph, "first", first);
    check_program(
        (program_case){INPUTS(VECTOR(TG_BOOL, _i)),
                       EXPECTED(NUMBERS(_i ? 72 : 32), NUMBERS(7, 15), NUMBERS(3), NUMBERS(1)),
                       .functions = functions});
}
END_TEST

START_TEST(a_lazy_impure_call_is_made_once)
{
    take_ticket(0);
    tg_tensor *first = take_ticket(1), *second = take_ticket(1), *third = take_ticket(1);
    ck_assert_double_eq(tg_item(second), 3);
    ck_assert_double_eq(tg_item(first), 1);
    ck_assert_int_eq(ticket, 3);
    ck_assert_double_eq(tg_item(third), 7);
}
END_TEST

START_TEST(a_missing_name_or_address_is_refused_where_it_is_needed)
{
    tg_tensor *x = tg_input(graph, "x", TG_F32, TG_SHAPE(2));
    CHECK_REFUSED(tg_apply_c(x, &blending), TG_ERR_DTYPE,
                  "apply_c(f32[2]): the function takes f64");
    CHECK_REFUSED(
        tg_apply_c(x, &(tg_c_kernel){TG_F32, {NULL, "a b"}}), TG_ERR_ARG,
        "apply_c(f32[2]): the name \"a b\" is not a C identifier of up to 127 characters");
    tg_output(graph, "unnamed", tg_apply_c(x, &(tg_c_kernel){TG_F32, {(tg_c_address)cube}}));
    ck_assert_int_eq(tg_write_object(graph, "net.o", NULL), TG_ERR_ARG);
    CHECK_ERROR(TG_ERR_ARG, "an object calls a C function by name, but one has none");
    tg_output(graph, "named", tg_apply_c(x, &(tg_c_kernel){TG_F32, {NULL, "cube"}}));
    CHECK_REFUSED(tg_compile(graph, NULL), TG_ERR_ARG,
                  "the C function \"cube\" has no address in this process; give it one with "
                  "tg_provide_function, or write an object file");
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    use_folder(tests);
    tcase_add_loop_test(tests, c_functions_apply_to_each_element, 0, SIZE_COUNT);
    tcase_add_loop_test(tests, a_call_passes_scalars_and_pointers_as_declared, 0, 2);
    tcase_add_loop_test(tests, impure_calls_keep_their_order_and_never_merge, 0, 2);
    tcase_add_test(tests, a_lazy_impure_call_is_made_once);
    tcase_add_test(tests, a_missing_name_or_address_is_refused_where_it_is_needed);
}
