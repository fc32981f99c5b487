/* Outputs that replace inputs. The interpreter, which overwrites nothing, gives what is expected.
 */
#include "programs.h"

#include <stdio.h>

static const int64_t sizes[] = {0, 1, 7, 17, 300};
enum { SIZE_COUNT = sizeof sizes / sizeof *sizes, MOST_ROWS = 400 };

static tg_tensor *input(const char *name, tg_shape shape)
{
    return tg_input(graph, name, TG_F32, shape);
}

static tg_dim rows(void)
{
    return tg_bounded_symbol(graph, "rows", 0, MOST_ROWS);
}

static tg_tensor *data(tg_shape shape)
{
    return random_tensor(TG_F32, shape, -1, 1);
}

static tg_tensor *plus_mirror(tg_tensor *x)
{
    return tg_add(x, tg_flip(x, TG_AXES(0)));
}

START_TEST(a_state_that_is_read_elsewhere_than_it_is_written_keeps_its_old_value)
{
    tg_output_state(graph, "x", plus_mirror(input("x", TG_SHAPE(rows(), 67))));
    tg_tensor *x = data(TG_SHAPE(sizes[_i], 67));
    check_program((program_case){INPUTS(x), EXPECTED(numbers_of(plus_mirror(x))),
                                 .symbols = TG_INTS(sizes[_i])});
}
END_TEST

START_TEST(states_may_swap_rotate_and_stay)
{
    tg_tensor *a = input("a", TG_SHAPE(17)), *b = input("b", TG_SHAPE(17));
    tg_tensor *c = input("c", TG_SHAPE(17)), *d = input("d", TG_SHAPE(17));
    tg_output_state(graph, "a", b);
    tg_output_state(graph, "b", c);
    tg_output_state(graph, "c", a);
    tg_output_state(graph, "d", d);
    tg_output(graph, "old", a);
    tg_tensor *x[] = {data(TG_SHAPE(17)), data(TG_SHAPE(17)), data(TG_SHAPE(17)),
                      data(TG_SHAPE(17))};
    check_program((program_case){x, EXPECTED(numbers_of(x[1]), numbers_of(x[2]), numbers_of(x[0]),
                                             numbers_of(x[3]), numbers_of(x[0]))});
}
END_TEST

static tg_tensor *descended(tg_tensor *weights, tg_tensor *left, tg_tensor *right)
{
    return tg_sub(tg_mul_scalar(weights, 0.5), tg_matmul(left, right));
}

/* With a symbolic count of rows, the last tile computes its last row several times. */
START_TEST(an_update_in_the_epilogue_of_a_product_is_applied_once)
{
    tg_tensor *w = input("w", TG_SHAPE(rows(), 129));
    tg_tensor *left = input("left", TG_SHAPE(rows(), 40));
    tg_output_state(graph, "w", descended(w, left, input("right", TG_SHAPE(40, 129))));
    tg_tensor *x[] = {data(TG_SHAPE(sizes[_i], 129)), data(TG_SHAPE(sizes[_i], 40)),
                      data(TG_SHAPE(40, 129))};
    check_program((program_case){x, EXPECTED(numbers_of(descended(x[0], x[1], x[2]))), 1e-5,
                                 TG_INTS(sizes[_i])});
    ck_assert_uint_lt(cost_of_program(x).workspace_bytes, 300 * 129 * sizeof(float));
}
END_TEST

START_TEST(readers_of_the_old_value_go_first_so_that_nothing_is_copied)
{
    enum { COUNT = 20, LENGTH = 5000 };
    tg_tensor *states[COUNT], *x[COUNT];
    numbers expected[2 * COUNT];
    char names[2 * COUNT][16];
    for (int i = 0; i < COUNT; i++) {
        snprintf(names[i], sizeof names[i], "state%d", i);
        states[i] = input(names[i], TG_SHAPE(LENGTH));
        x[i] = data(TG_SHAPE(LENGTH));
        tg_output_state(graph, names[i], tg_affine(states[i], 2, 1));
        expected[i] = numbers_of(tg_affine(x[i], 2, 1));
    }
    for (int i = 0; i < COUNT; i++) {
        snprintf(names[COUNT + i], sizeof names[i], "peak%d", i);
        tg_output(graph, names[COUNT + i], tg_max(states[i], TG_AXES(0), TG_DROP_AXES));
        expected[COUNT + i] = numbers_of(tg_max(x[i], TG_AXES(0), TG_DROP_AXES));
    }
    check_program((program_case){x, expected});
    ck_assert_uint_lt(cost_of_program(x).workspace_bytes, LENGTH * sizeof(float));
}
END_TEST

static tg_tensor *random_step(tg_tensor *const *values, int count)
{
    tg_tensor *a = values[random_int(0, count - 1)], *b = values[random_int(0, count - 1)];
    switch (random_int(0, 5)) {
    case 0:
        return tg_add(a, b);
    case 1:
        return tg_sub(a, tg_transpose(b));
    case 2:
        return tg_mul_scalar(tg_matmul(a, b), 0.125);
    case 3:
        return tg_softmax(a, 1);
    default:
        return tg_dynamic_update_slice(a, tg_narrow(b, 0, random_int(0, 3), 2),
                                       TG_INTS(random_int(0, 5), 0), NULL);
    }
}

enum { STATES = 4, STEPS = 9, OUTPUTS = STATES + 1 };

static void random_update(uint64_t seed, tg_tensor **values, tg_tensor **outputs)
{
    random_seed(seed);
    for (int i = STATES; i < STATES + STEPS; i++)
        values[i] = random_step(values, i);
    for (int i = 0; i < OUTPUTS; i++)
        outputs[i] = values[random_int(0, STATES + STEPS - 1)];
}

START_TEST(random_updates_agree_with_the_interpreter)
{
    static const char *const names[] = {"a", "b", "c", "d", "other"};
    tg_tensor *named[STATES + STEPS], *x[STATES + STEPS], *outputs[OUTPUTS], *wanted[OUTPUTS];
    for (int i = 0; i < STATES; i++) {
        named[i] = input(names[i], TG_SHAPE(17, 17));
        x[i] = data(TG_SHAPE(17, 17));
    }
    random_update((uint64_t)_i, named, outputs);
    random_update((uint64_t)_i, x, wanted);
    numbers expected[OUTPUTS];
    for (int i = 0; i < OUTPUTS; i++) {
        (i < STATES ? tg_output_state : tg_output)(graph, names[i], outputs[i]);
        expected[i] = numbers_of(wanted[i]);
    }
    check_program((program_case){x, expected, 1e-4});
}
END_TEST

static void build_cache(void)
{
    tg_tensor *cache = input("cache", TG_SHAPE(3, MOST_ROWS, 40));
    tg_tensor *update = input("update", TG_SHAPE(3, rows(), 40));
    tg_tensor *position = tg_input(graph, "position", TG_I32, TG_SHAPE(1));
    cache = tg_dynamic_update_slice(cache, update, TG_INTS(0, 0, 0), INPUTS(NULL, position, NULL));
    tg_output_state(graph, "cache", cache);
}

START_TEST(a_slice_goes_into_a_cache_with_no_copy)
{
    enum { POSITION = 93 };
    build_cache();
    int64_t count = sizes[_i];
    tg_tensor *x[] = {data(TG_SHAPE(3, MOST_ROWS, 40)), data(TG_SHAPE(3, count, 40)),
                      VECTOR(TG_I32, POSITION)};
    numbers old = numbers_of(x[0]), update = numbers_of(x[1]);
    double *expected = new_numbers(old.count);
    for (int64_t i = 0; i < old.count; i++) {
        int64_t row = i / 40 % MOST_ROWS - POSITION, head = i / 40 / MOST_ROWS;
        expected[i] =
            row >= 0 && row < count ? update.at[(head * count + row) * 40 + i % 40] : old.at[i];
    }
    check_program((program_case){x, EXPECTED({expected, old.count}), .symbols = TG_INTS(count)});
    program_cost cost = cost_of_program(x);
    ck_assert_uint_lt(cost.workspace_bytes, 1024);
    ck_assert_int_le(cost.kernel_count, 3); /* the cast of the position, its check, the write */
}
END_TEST

START_TEST(a_slice_outside_the_cache_is_a_range_error)
{
    static const double positions[] = {-1, MOST_ROWS - 6, MOST_ROWS + 1};
    int64_t count = _i == 2 ? 0 : 7;
    build_cache();
    check_program(
        (program_case){INPUTS(data(TG_SHAPE(3, MOST_ROWS, 40)), data(TG_SHAPE(3, count, 40)),
                              VECTOR(TG_I32, positions[_i])),
                       .symbols = TG_INTS(count), .status = TG_ERR_RANGE});
}
END_TEST

START_TEST(a_lazy_update_leaves_its_operand_alone)
{
    tg_tensor *x = counting_tensor(TG_I16, TG_SHAPE(2, 3));
    tg_tensor *column = TENSOR(TG_I16, TG_SHAPE(2, 1), 8, 9);
    CHECK_TENSOR(tg_dynamic_update_slice(x, column, TG_INTS(0, 1), NULL), "i16[2,3]", 0, 8, 2, 3, 9,
                 5);
    CHECK_TENSOR(tg_dynamic_update_slice(x, column, TG_INTS(0, 1), INPUTS(NULL, VECTOR(TG_U8, 1))),
                 "i16[2,3]", 0, 1, 8, 3, 4, 9);
    CHECK_TENSOR(x, "i16[2,3]", 0, 1, 2, 3, 4, 5);
    CHECK_REFUSED(
        tg_dynamic_update_slice(x, column, TG_INTS(0, 3), NULL), TG_ERR_SHAPE,
        "dynamic_update_slice(i16[2,3], i16[2,1]): the update ends at 4 on axis 1, and must fit "
        "in its length 3");
}
END_TEST

START_TEST(bad_pairs_and_buffers_are_refused)
{
    tg_tensor *x = input("x", TG_SHAPE(2)), *y = input("y", TG_SHAPE(2));
    tg_output_state(graph, "x", tg_narrow(x, 0, 0, 1));
    CHECK_ERROR(TG_ERR_SHAPE, "output_state: a state of f32[2] cannot be replaced by f32[1]");
    tg_output(graph, "sum", tg_add(x, y));
    tg_pair_state(graph, "z", "sum");
    CHECK_ERROR(TG_ERR_ARG, "pair_state: there is no input \"z\"; the graph has \"x\", \"y\"");
    tg_pair_state(graph, "x", "sum");
    tg_pair_state(graph, "y", "sum");
    CHECK_ERROR(TG_ERR_ARG, "pair_state: the output is part of a state already");

    tg_program *program = tg_compile(graph, NULL);
    float memory[6] = {};
    tg_buffer inputs[] = {{memory, TG_F32, TG_SHAPE(2)}, {memory + 1, TG_F32, TG_SHAPE(2)}};
    tg_error error;
    ck_assert_int_eq(tg_program_run(program, inputs, &(tg_buffer){}, &error), TG_ERR_ARG);
    ck_assert_str_eq(error.message, "input y overlaps input x");
    inputs[1].data = memory + 2;
    ck_assert_int_eq(tg_program_run(program, inputs, &(tg_buffer){memory + 4}, &error), TG_ERR_ARG);
    ck_assert_int_eq(tg_program_run(program, inputs, &inputs[0], &error), TG_OK);
    tg_program_free(program);
}
END_TEST

START_TEST(an_empty_update_of_a_symbolic_tensor_compiles)
{
    tg_dim n = tg_symbol(graph, "n");
    tg_tensor *x = tg_input(graph, "x", TG_F32, TG_SHAPE(n, n, n));
    tg_tensor *offsets[] = {tg_input(graph, "at", TG_I64, TG_SCALAR_SHAPE), NULL, NULL};
    tg_tensor *nothing = tg_zeros(graph, TG_F32, TG_SHAPE(2, 0, 2));
    tg_output(graph, "y", tg_dynamic_update_slice(x, nothing, TG_INTS(0, 0, 0), offsets));
    tg_program *program = tg_compile(graph, NULL);
    ck_assert_msg(program, "%s", tg_graph_error(graph));
    tg_program_free(program);
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    tcase_add_test(tests, an_empty_update_of_a_symbolic_tensor_compiles);
    use_folder(tests);
    tcase_add_loop_test(tests,
                        a_state_that_is_read_elsewhere_than_it_is_written_keeps_its_old_value, 0,
                        SIZE_COUNT);
    tcase_add_test(tests, states_may_swap_rotate_and_stay);
    tcase_add_loop_test(tests, an_update_in_the_epilogue_of_a_product_is_applied_once, 0,
                        SIZE_COUNT);
    tcase_add_test(tests, readers_of_the_old_value_go_first_so_that_nothing_is_copied);
    tcase_add_loop_test(tests, random_updates_agree_with_the_interpreter, 0, 12);
    tcase_add_loop_test(tests, a_slice_goes_into_a_cache_with_no_copy, 0, SIZE_COUNT);
    tcase_add_loop_test(tests, a_slice_outside_the_cache_is_a_range_error, 0, 3);
    tcase_add_test(tests, a_lazy_update_leaves_its_operand_alone);
    tcase_add_test(tests, bad_pairs_and_buffers_are_refused);
}
