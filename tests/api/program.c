#include "network.h"

#include <pthread.h>
#include <string.h>

static void expect_failure(tg_program *program, const tg_buffer *inputs, const tg_buffer *outputs,
                           tg_status status, const char *message)
{
    tg_error error = {};
    ck_assert_int_eq(tg_program_run(program, inputs, outputs, &error), status);
    ck_assert_str_eq(error.message, message);
}

static void expect_refusal(tg_graph *g, tg_compile_options options, const char *message)
{
    ck_assert_ptr_null(tg_compile(g, &options));
    ck_assert_str_eq(tg_graph_error(g), message);
    tg_graph_clear_error(g);
}

START_TEST(one_program_serves_every_size_after_its_graph_is_gone)
{
    tg_graph *g = new_network(2);
    tg_program *program = compile_or_fail(g, NULL);
    tg_graph_free(g);

    float *x = random_floats(MOST_ROWS * WIDTH);
    tg_ints sizes = TG_INTS(1, 7, 0, MOST_ROWS, 17);
    for (int i = 0; i < sizes.count; i++) {
        float *compiled = network_output(tg_program_run, program, x, sizes.at[i]);
        float *expected = network_output(tg_program_interpret, program, x, sizes.at[i]);
        ck_assert_double_le(largest_difference(compiled, expected, sizes.at[i] * WIDTH), 1e-5);
        free(compiled);
        free(expected);
    }
    free(x);
    tg_program_free(program);
}
END_TEST

/* Deep enough for the driver to split its walk into several routines. */
START_TEST(threads_do_not_change_a_bit)
{
    tg_graph *g = new_network(48);
    float *x = random_floats(MOST_ROWS * WIDTH);
    tg_program *serial = compile_or_fail(g, &(tg_compile_options){.threads = 1});
    ck_assert_int_gt(tg_program_kernel_count(serial), 32);
    float *expected = network_output(tg_program_run, serial, x, MOST_ROWS);

    int calls = 0;
    tg_threads *five = tg_threads_new(5), reverse = {run_in_reverse, &calls, 3};
    tg_compile_options choices[] = {
        {.pool = five, .threads = 2}, {.pool = five}, {.pool = &reverse}};
    tg_program *program = compile_or_fail(g, &choices[_i]);
    for (int round = 0; round < 5; round++) {
        float *y = network_output(tg_program_run, program, x, MOST_ROWS);
        ck_assert_mem_eq(y, expected, sizeof(float[MOST_ROWS][WIDTH]));
        free(y);
    }
    ck_assert_int_eq(calls, choices[_i].pool == &reverse ? 5 : 0);

    free(x);
    free(expected);
    tg_program_free(serial);
    tg_program_free(program);
    tg_threads_free(five);
    tg_graph_free(g);
}
END_TEST

START_TEST(a_small_run_stays_on_the_calling_thread)
{
    tg_graph *g = tg_graph_new(NULL);
    tg_output(g, "y", tg_exp(tg_input(g, "x", TG_F32, TG_SHAPE(tg_symbol(g, "rows"), WIDTH))));
    int calls = 0;
    tg_threads reverse = {run_in_reverse, &calls, 2};
    tg_program *program = compile_or_fail(g, &(tg_compile_options){.pool = &reverse});

    float *x = random_floats(10000 * WIDTH);
    free(network_output(tg_program_run, program, x, 1));
    ck_assert_int_eq(calls, 0);
    free(network_output(tg_program_run, program, x, 10000));
    ck_assert_int_eq(calls, 1);
    free(x);
    tg_program_free(program);
    tg_graph_free(g);
}
END_TEST

typedef struct {
    tg_program *program;
    float *x, *expected;
    int64_t rows;
    int mismatches;
} caller;

static void *run_many_times(void *data)
{
    caller *c = data;
    for (int round = 0; round < 20; round++) {
        float *y = network_output(tg_program_run, c->program, c->x, c->rows);
        c->mismatches += largest_difference(y, c->expected, c->rows * WIDTH) != 0;
        free(y);
    }
    return NULL;
}

START_TEST(many_threads_run_one_program_at_once)
{
    enum { CALLERS = 4 };
    tg_graph *g = new_network(2);
    tg_program *program = compile_or_fail(g, NULL);
    caller callers[CALLERS];
    pthread_t threads[CALLERS];
    for (int i = 0; i < CALLERS; i++) {
        int64_t rows = random_int(1, MOST_ROWS);
        float *x = random_floats(rows * WIDTH);
        callers[i] = (caller){program, x, network_output(tg_program_run, program, x, rows), rows};
    }
    for (int i = 0; i < CALLERS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, run_many_times, &callers[i]), 0);
    for (int i = 0; i < CALLERS; i++) {
        pthread_join(threads[i], NULL);
        ck_assert_int_eq(callers[i].mismatches, 0);
        free(callers[i].x);
        free(callers[i].expected);
    }
    tg_program_free(program);
    tg_graph_free(g);
}
END_TEST

START_TEST(dimensions_follow_from_the_inputs)
{
    tg_graph *g = tg_graph_new(NULL);
    tg_dim past = tg_symbol(g, "past"), fresh = tg_bounded_symbol(g, "fresh", 1, 4);
    tg_dim total = tg_dim_add(g, tg_dim_mul(g, 2, past), fresh);
    tg_tensor *all = tg_input(g, "all", TG_I32, TG_SHAPE(total));
    tg_input(g, "last", TG_I32, TG_SHAPE(fresh));
    tg_output(g, "head", tg_narrow(all, 0, 0, past));
    tg_program *program = compile_or_fail(g, NULL);

    const tg_signature *signature = tg_program_signature(program);
    ck_assert_int_eq(signature->dimension_count, 2);
    ck_assert_str_eq(signature->outputs[0].type, "i32[past]");
    ck_assert_int_eq(signature->outputs[0].shape.at[0], -1);

    int32_t data[] = {1, 2, 3, 4, 5, 6, 7, 8, 9}, head[3];
    tg_buffer inputs[] = {{data, TG_I32, TG_SHAPE(8)}, {data, TG_I32, TG_SHAPE(2)}};
    tg_buffer output = {head};
    ck_assert_int_eq(tg_program_infer(program, inputs, &output, NULL, NULL), TG_OK);
    ck_assert_uint_eq(tg_buffer_bytes(&output), sizeof head);
    ck_assert_int_eq(tg_program_run(program, inputs, &output, NULL), TG_OK);
    ck_assert_mem_eq(head, data, sizeof head);

    inputs[0].shape.at[0] = 9;
    expect_failure(program, inputs, &output, TG_ERR_SHAPE,
                   "input all is i32[9] but must be i32[fresh+2*past], which here is i32[8]");
    inputs[1].shape.at[0] = 5;
    expect_failure(program, inputs, &output, TG_ERR_SHAPE,
                   "dimension fresh must be at most 4, but fresh is 5");
    tg_program_free(program);
    tg_graph_free(g);
}
END_TEST

START_TEST(a_bad_buffer_is_named_with_what_was_expected)
{
    tg_graph *g = tg_graph_new(NULL);
    tg_tensor *x = tg_input(g, "x", TG_F32, TG_SHAPE(tg_symbol(g, "n"), 2));
    tg_output(g, "y", tg_neg(x));
    tg_program *program = compile_or_fail(g, NULL);

    float data[13] = {};
    tg_buffer input = {data, TG_F32, TG_SHAPE(3, 2)}, output = {data + 6, TG_F32, TG_SHAPE(3, 2)};
    ck_assert_int_eq(tg_program_run(program, &input, &output, NULL), TG_OK);
    expect_failure(program, &(tg_buffer){data, TG_I32, input.shape}, &output, TG_ERR_DTYPE,
                   "input x is i32[3,2] but must be f32[n,2]");
    expect_failure(program, &(tg_buffer){data, TG_F32, TG_SHAPE(6)}, &output, TG_ERR_SHAPE,
                   "input x is f32[6] but must be f32[n,2]");
    expect_failure(program, &(tg_buffer){data, TG_F32, TG_SHAPE(-1, 2)}, &output, TG_ERR_SHAPE,
                   "input x is f32[-1,2] but must be f32[n,2]");
    expect_failure(program, &input, &(tg_buffer){data + 6, TG_F32, TG_SHAPE(2, 2)}, TG_ERR_SHAPE,
                   "output y is f32[2,2] but must be f32[n,2], which here is f32[3,2]");
    expect_failure(program, &(tg_buffer){NULL, TG_F32, input.shape}, &output, TG_ERR_ARG,
                   "the data of input x is NULL");
    expect_failure(program, &input, &(tg_buffer){(char *)data + 25, TG_F32, input.shape},
                   TG_ERR_ARG, "the data of output y is not aligned to 4 bytes");
    expect_failure(program, &input, &(tg_buffer){data + 5, TG_F32, input.shape}, TG_ERR_ARG,
                   "output y overlaps input x");
    expect_failure(program, NULL, &output, TG_ERR_ARG, "the list of inputs is NULL");
    expect_failure(NULL, &input, &output, TG_ERR_ARG, "the program is NULL");
    tg_program_free(program);
    tg_graph_free(g);
}
END_TEST

START_TEST(a_broken_requirement_names_its_operation)
{
    tg_graph *g = tg_graph_new(NULL);
    tg_output(g, "y", tg_narrow(tg_input(g, "x", TG_F32, TG_SHAPE(tg_symbol(g, "n"))), 0, 1, 3));
    tg_program *program = compile_or_fail(g, NULL);

    float x[3] = {}, y[3];
    tg_buffer input = {x, TG_F32, TG_SHAPE(3)}, output = {y, TG_F32, TG_SHAPE(3)};
    tg_error error;
    ck_assert_int_eq(tg_program_run(program, &input, &output, &error), TG_ERR_SHAPE);
    ck_assert_msg(strstr(error.message, "slice") && strstr(error.message, "but n is 3"), "%s",
                  error.message);
    tg_program_free(program);
    tg_graph_free(g);
}
END_TEST

START_TEST(bad_data_in_any_task_is_a_range_error)
{
    enum { COUNT = 200000 };
    tg_graph *g = tg_graph_new(NULL);
    tg_tensor *x = tg_input(g, "x", TG_I32, TG_SHAPE(COUNT));
    tg_output(g, "y", tg_div(x, x));
    tg_threads *pool = tg_threads_new(3);
    tg_program *program = compile_or_fail(g, &(tg_compile_options){.pool = pool});

    static int32_t data[COUNT], quotients[COUNT];
    memset(data, 1, sizeof data);
    tg_buffer input = {data, TG_I32, TG_SHAPE(COUNT)}, output = {quotients, TG_I32, input.shape};
    for (int at = COUNT - 1; at > 0; at /= 2) {
        data[at] = 0;
        expect_failure(program, &input, &output, TG_ERR_RANGE,
                       "div of i32[200000]: an integer is divided by zero");
        data[at] = 1;
        ck_assert_int_eq(tg_program_run(program, &input, &output, NULL), TG_OK);
    }
    tg_program_free(program);
    tg_threads_free(pool);
    tg_graph_free(g);
}
END_TEST

START_TEST(options_bind_dimensions_and_choose_outputs)
{
    tg_graph *g = tg_graph_new(NULL);
    tg_tensor *x = tg_input(g, "x", TG_F32, TG_SHAPE(tg_bounded_symbol(g, "n", 1, 9)));
    tg_output(g, "same", x);
    tg_output(g, "doubled", tg_add(x, x));
    tg_output(g, "again", x);
    tg_program *program =
        compile_or_fail(g, &(tg_compile_options){&(tg_dimension){"n", 2, 2}, 1,
                                                 (const char *[]){"again", "same"}, 2});

    const tg_signature *signature = tg_program_signature(program);
    ck_assert(signature->dimension_count == 0 && signature->output_count == 2);
    ck_assert_str_eq(signature->outputs[0].name, "again");
    float data[] = {1, 2, 0, 0, 0, 0};
    tg_buffer buffers[3];
    for (int i = 0; i < 3; i++)
        buffers[i] = (tg_buffer){data + 2 * i, TG_F32, TG_SHAPE(2)};
    ck_assert_int_eq(tg_program_run(program, buffers, buffers + 1, NULL), TG_OK);
    ck_assert_double_eq(largest_difference(data, (float[]){1, 2, 1, 2, 1, 2}, 6), 0);

    expect_refusal(g, (tg_compile_options){&(tg_dimension){"m", 1, 1}, 1},
                   "there is no dimension \"m\"; the graph has n");
    expect_refusal(g, (tg_compile_options){&(tg_dimension){"n", 10, 20}, 1},
                   "dimension n cannot be 10..20: it is at least 1 and at most 9");
    expect_refusal(g, (tg_compile_options){&(tg_dimension){"n", 3, 2}, 1},
                   "the bounds 3..2 of dimension n are reversed");
    expect_refusal(g, (tg_compile_options){NULL, 0, (const char *[]){"same", "same"}, 2},
                   "the output same is given twice");
    expect_refusal(g, (tg_compile_options){.threads = -1}, "the thread count -1 is negative");
    tg_output(g, "zeros", tg_zeros(g, TG_F32, TG_SHAPE(tg_symbol(g, "free"))));
    expect_refusal(
        g, (tg_compile_options){},
        "dimension free does not follow from the shapes of the inputs, so it needs a value");
    tg_program_free(program);
    tg_graph_free(g);
}
END_TEST

START_TEST(outputs_may_be_constant_or_empty)
{
    tg_graph *g = tg_graph_new(NULL);
    tg_output(g, "constant", tg_constant(g, TG_F32, TG_SHAPE(2), (float[]){3, 4}));
    tg_output(g, "empty", tg_zeros(g, TG_F32, TG_SHAPE(0, 5)));
    tg_program *program = compile_or_fail(g, NULL);

    float data[2] = {};
    tg_buffer outputs[] = {{data, TG_F32, TG_SHAPE(2)}, {NULL, TG_F32, TG_SHAPE(0, 5)}};
    runner *run = _i ? tg_program_interpret : tg_program_run;
    ck_assert_int_eq(run(program, NULL, outputs, NULL), TG_OK);
    ck_assert(data[0] == 3 && data[1] == 4);
    tg_program_free(program);
    tg_graph_free(g);
}
END_TEST

START_TEST(a_profile_lists_each_kernel_call)
{
    tg_graph *g = tg_graph_new(NULL);
    tg_tensor *x = tg_input(g, "x", TG_F32, TG_SHAPE(tg_symbol(g, "rows"), WIDTH));
    tg_output(g, "y", tg_matmul(x, tg_transpose(tg_matmul(tg_transpose(x), x))));
    tg_program *program = compile_or_fail(g, &(tg_compile_options){.profile = true});

    float *data = random_floats(2 * MOST_ROWS * WIDTH);
    tg_buffer input = rows_of(data, MOST_ROWS),
              output = rows_of(data + MOST_ROWS * WIDTH, MOST_ROWS);
    tg_kernel_profile kernels[8];
    ck_assert_int_le(tg_program_kernel_count(program), 8);
    ck_assert_int_eq(tg_program_profile(program, &input, &output, 3, kernels, NULL), TG_OK);
    double product_flops = 0;
    for (int i = 0; i < tg_program_kernel_count(program); i++) {
        ck_assert(kernels[i].tasks >= 1 && kernels[i].bytes > 0);
        product_flops += strstr(kernels[i].operations, "dot_general") ? kernels[i].flops : 0;
    }
    ck_assert_double_ge(product_flops, 4.0 * MOST_ROWS * WIDTH * WIDTH);
    ck_assert_int_eq(tg_program_run(program, &input, &output, NULL), TG_OK);
    tg_program_free(program);

    program = compile_or_fail(g, NULL);
    ck_assert_int_eq(tg_program_profile(program, &input, &output, 3, kernels, NULL), TG_ERR_ARG);
    free(data);
    tg_program_free(program);
    tg_graph_free(g);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, one_program_serves_every_size_after_its_graph_is_gone);
    tcase_add_loop_test(tests, threads_do_not_change_a_bit, 0, 3);
    tcase_add_test(tests, a_small_run_stays_on_the_calling_thread);
    tcase_add_test(tests, many_threads_run_one_program_at_once);
    tcase_add_test(tests, dimensions_follow_from_the_inputs);
    tcase_add_test(tests, a_bad_buffer_is_named_with_what_was_expected);
    tcase_add_test(tests, a_broken_requirement_names_its_operation);
    tcase_add_test(tests, bad_data_in_any_task_is_a_range_error);
    tcase_add_test(tests, options_bind_dimensions_and_choose_outputs);
    tcase_add_loop_test(tests, outputs_may_be_constant_or_empty, 0, 2);
    tcase_add_test(tests, a_profile_lists_each_kernel_call);
}
