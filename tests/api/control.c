#include "programs.h"

#include <math.h>

static const int64_t sizes[] = {0, 1, 7, 17};
enum { SIZE_COUNT = sizeof sizes / sizeof *sizes };

static tg_tensor *integer(int64_t value)
{
    return tg_integer(graph, TG_I64, value);
}

static void divide(tg_tensor **results, void *operands)
{
    tg_tensor **x = operands;
    results[0] = tg_div(x[0], x[1]);
    results[1] = x[1];
}

static void negate(tg_tensor **results, void *operands)
{
    results[0] = results[1] = tg_neg(*(tg_tensor **)operands);
}

static void divide_unless_by_zero(tg_tensor **x, tg_tensor **results)
{
    tg_cond(tg_all(tg_ne_scalar(x[1], 0), TG_AXES(0), TG_KEEP_AXES), divide, negate, x, 2, results);
}

START_TEST(only_the_chosen_branch_runs)
{
    tg_dim n = tg_bounded_symbol(graph, "n", 0, 9);
    tg_tensor *named[] = {tg_input(graph, "a", TG_I32, TG_SHAPE(n)),
                          tg_input(graph, "b", TG_I32, TG_SHAPE(n))};
    tg_tensor *x[] = {VECTOR(TG_I32, 8, 9), VECTOR(TG_I32, 2, 3 * _i)}, *results[2];
    const numbers *expected =
        _i ? EXPECTED(NUMBERS(4, 3), NUMBERS(2, 3)) : EXPECTED(NUMBERS(-8, -9), NUMBERS(-8, -9));
    divide_unless_by_zero(x, results);
    CHECK_NUMBERS(results[0], expected[0], 0);

    divide_unless_by_zero(named, results);
    tg_output(graph, "first", results[0]);
    tg_output(graph, "second", results[1]);
    check_program((program_case){x, expected, .symbols = TG_INTS(2)});
}
END_TEST

static tg_tensor *below_limit(tg_tensor *const *carried, void *limit)
{
    return tg_lt(carried[0], limit);
}

/* The counter is updated in place, a and b alternate between buffers, and the list takes a slice.
 */
static void fibonacci_step(tg_tensor **carried, void *limit)
{
    (void)limit;
    tg_tensor *a = carried[1], *b = carried[2];
    carried[3] = tg_dynamic_update_slice(carried[3], tg_unsqueeze(a, 0), TG_INTS(0), &carried[0]);
    carried[2] = tg_add(a, b);
    carried[1] = b;
    tg_add_scalar_(carried[0], 1);
}

enum { LISTED = 18 };

static tg_tensor *fibonacci(tg_tensor *limit, tg_tensor **list)
{
    tg_tensor *carried[] = {integer(0), integer(0), integer(1),
                            tg_zeros(graph, TG_I64, TG_SHAPE(LISTED))};
    tg_while(carried, 4, below_limit, fibonacci_step, limit);
    *list = carried[3];
    return carried[1];
}

START_TEST(a_while_loop_runs_as_long_as_its_condition_holds)
{
    double *listed = new_numbers(LISTED), a = 0, b = 1;
    for (int64_t i = 0; i < sizes[_i]; i++) {
        listed[i] = a;
        b += a;
        a = b - a;
    }
    tg_tensor *list;
    CHECK_TENSOR(fibonacci(integer(sizes[_i]), &list), "i64[]", a);
    tg_output(graph, "last", fibonacci(tg_input(graph, "limit", TG_I64, TG_SCALAR_SHAPE), &list));
    tg_output(graph, "list", list);
    check_program(
        (program_case){INPUTS(integer(sizes[_i])), EXPECTED(NUMBERS(a), {listed, LISTED})});
}
END_TEST

START_TEST(a_fault_ends_a_while_loop)
{
    tg_tensor *list;
    fibonacci(tg_input(graph, "limit", TG_I64, TG_SCALAR_SHAPE), &list);
    tg_output(graph, "list", list);
    check_program((program_case){INPUTS(integer(INT64_MAX)), .status = TG_ERR_RANGE});
}
END_TEST

static void recur(tg_tensor **carried, tg_tensor *const *rows, tg_tensor **outputs, void *weights)
{
    carried[0] = tg_tanh(tg_add(tg_matmul(carried[0], tg_transpose(weights)), rows[0]));
    outputs[0] = carried[0];
}

static tg_tensor *recurrence(tg_tensor **state, tg_tensor *x, tg_tensor *weights, bool reverse)
{
    tg_tensor *all;
    tg_scan(graph, &(tg_scan_arguments){state, &x, &all, 1, 1, 1, .reverse = reverse}, recur,
            weights);
    return all;
}

/* The wide case is large enough for threads to share each step. */
START_TEST(a_scan_matches_a_plain_recurrence)
{
    int64_t steps = sizes[_i % SIZE_COUNT], width = _i / SIZE_COUNT ? 200 : 7, size = 7 * width;
    bool reverse = _i % 3 == 0, has_constant_weights = _i % 2;
    tg_tensor *x[] = {random_tensor(TG_F32, TG_SHAPE(7, width), -1, 1),
                      random_tensor(TG_F32, TG_SHAPE(steps, 7, width), -1, 1),
                      random_tensor(TG_F32, TG_SHAPE(width, width), -0.1, 0.1)};
    const double *state = numbers_of(x[0]).at, *rows = numbers_of(x[1]).at;
    const double *weights = numbers_of(x[2]).at;
    double *all = new_numbers(steps * size);
    for (int64_t step = 0; step < steps; step++) {
        int64_t row = (reverse ? steps - 1 - step : step) * size;
        for (int64_t i = 0; i < size; i++) {
            double sum = rows[row + i];
            for (int64_t k = 0; k < width; k++)
                sum += state[i / width * width + k] * weights[i % width * width + k];
            all[row + i] = tanh(sum);
        }
        state = all + row;
    }
    tg_tensor *carried = x[0];
    CHECK_NUMBERS(recurrence(&carried, x[1], x[2], reverse), ((numbers){all, steps * size}), 1e-5);

    carried = tg_input(graph, "state", TG_F32, TG_SHAPE(7, width));
    tg_tensor *inputs =
        tg_input(graph, "x", TG_F32, TG_SHAPE(tg_bounded_symbol(graph, "steps", 0, 99), 7, width));
    tg_tensor *w = has_constant_weights ? x[2] : tg_input(graph, "w", TG_F32, tg_shape_of(x[2]));
    tg_output(graph, "all", recurrence(&carried, inputs, w, reverse));
    tg_output_state(graph, "state", carried);
    check_program(
        (program_case){x, EXPECTED({all, steps * size}, {state, size}), 1e-5, TG_INTS(steps)});
}
END_TEST

typedef struct {
    int depth;
    tg_tensor *increment;
} nesting;

static void nest(tg_tensor **carried, tg_tensor *const *rows, tg_tensor **outputs, void *context)
{
    (void)rows;
    (void)outputs;
    nesting inner = *(const nesting *)context;
    if (inner.depth-- == 0)
        carried[0] = tg_add(carried[0], inner.increment);
    else
        tg_scan(graph,
                &(tg_scan_arguments){carried, .carried_count = 1, .steps = 1 + inner.depth % 2},
                nest, &inner);
}

START_TEST(loops_nest_up_to_the_limit_and_capture_from_any_depth)
{
    tg_tensor *total = integer(1), *increment = tg_input(graph, "by", TG_I64, TG_SCALAR_SHAPE);
    nest(&total, NULL, NULL, &(nesting){TG_MAX_NESTING, increment});
    tg_output(graph, "total", total);
    check_program((program_case){INPUTS(integer(3)), EXPECTED(NUMBERS(1 + 3 * 256))});

    nest(&total, NULL, NULL, &(nesting){TG_MAX_NESTING + 1, increment});
    CHECK_REFUSED(total, TG_ERR_UNSUPPORTED, "scan: bodies nest more than 16 deep");
}
END_TEST

static void shorten(tg_tensor **carried, void *context)
{
    (void)context;
    carried[0] = tg_unsqueeze(carried[0], 0);
}

static void write_outside(tg_tensor **carried, void *outside)
{
    tg_add_(outside, carried[0]);
}

static void give_nothing(tg_tensor **results, void *context)
{
    (void)results;
    (void)context;
}

START_TEST(bad_bodies_are_refused)
{
    tg_tensor *carried = integer(0), *outside = integer(0);
    tg_while(&carried, 1, below_limit, shorten, outside);
    CHECK_REFUSED(carried, TG_ERR_SHAPE,
                  "while: the next carried value 0 is i64[1] but must be i64[]");
    tg_cond(VECTOR(TG_BOOL, 1), give_nothing, give_nothing, NULL, 1, &carried);
    CHECK_REFUSED(carried, TG_ERR_ARG, "cond: a callback left its result 0 NULL");
    tg_cond(outside, give_nothing, give_nothing, NULL, 1, &carried);
    CHECK_REFUSED(carried, TG_ERR_DTYPE, "cond(i64[]): a condition must be bool");

    carried = integer(0);
    tg_while(&carried, 1, below_limit, write_outside, outside);
    tg_output(graph, "outside", outside);
    CHECK_REFUSED(tg_compile(graph, NULL), TG_ERR_ARG,
                  "the tensor depends on an argument of the body of a branch or loop, which has no "
                  "value outside it");
}
END_TEST

START_TEST(a_check_fails_unless_every_condition_holds)
{
    tg_tensor *x = tg_input(graph, "x", TG_F32, TG_SHAPE(3));
    tg_output(graph, "y", tg_checked(x, tg_gt_scalar(x, 0)));
    check_program((program_case){INPUTS(VECTOR(TG_F32, 1, _i, 3)), EXPECTED(NUMBERS(1, 1, 3)),
                                 .status = _i ? TG_OK : TG_ERR_RANGE});
}
END_TEST

static void add_pair(tg_tensor **carried, tg_tensor *const *rows, tg_tensor **outputs,
                     void *context)
{
    (void)rows, (void)outputs, (void)context;
    carried[0] = tg_add(carried[0], VECTOR(TG_F32, 1, 2));
}

START_TEST(a_carried_length_may_meet_a_plain_number)
{
    tg_tensor *x = tg_input(graph, "x", TG_F32, TG_SHAPE(tg_symbol(graph, "n")));
    tg_scan(graph, &(tg_scan_arguments){.carried = &x, .carried_count = 1, .steps = 3}, add_pair,
            NULL);
    tg_output(graph, "y", x);
    tg_program *program = tg_compile(graph, NULL);
    float in[3] = {}, out[3];
    for (int n = 3; n >= 2; n--) {
        tg_status status = tg_program_run(program, &(tg_buffer){in, TG_F32, TG_SHAPE(n)},
                                          &(tg_buffer){out, TG_F32, TG_SHAPE(n)}, NULL);
        ck_assert_int_eq(status, n == 2 ? TG_OK : TG_ERR_SHAPE);
    }
    ck_assert_float_eq(out[1], 6);
    tg_program_free(program);
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    tcase_add_test(tests, a_carried_length_may_meet_a_plain_number);
    use_folder(tests);
    tcase_add_loop_test(tests, only_the_chosen_branch_runs, 0, 2);
    tcase_add_loop_test(tests, a_while_loop_runs_as_long_as_its_condition_holds, 0, SIZE_COUNT);
    tcase_add_test(tests, a_fault_ends_a_while_loop);
    tcase_add_loop_test(tests, a_scan_matches_a_plain_recurrence, 0, 2 * SIZE_COUNT);
    tcase_add_test(tests, loops_nest_up_to_the_limit_and_capture_from_any_depth);
    tcase_add_test(tests, bad_bodies_are_refused);
    tcase_add_loop_test(tests, a_check_fails_unless_every_condition_holds, 0, 2);
}
