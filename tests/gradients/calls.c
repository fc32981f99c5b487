/* What the calls of gradients.h promise, and the conventions at kinks. */
#include "tensors.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define VARIABLE(...) tg_require_grad(VECTOR(TG_F32, __VA_ARGS__))

static tg_tensor *total(tg_tensor *x)
{
    return tg_sum(x, TG_ALL_AXES, TG_DROP_AXES);
}

#define CHECK_SLOPES(y, x, ...) CHECK_NUMBERS(tg_grad(total(y), x), NUMBERS(__VA_ARGS__), 1e-6)

START_TEST(backward_adds_up_in_variables)
{
    tg_tensor *x = VARIABLE(1, 2), *unused = VARIABLE(5);
    tg_backward(total(tg_square(x)), NULL);
    tg_backward(tg_mul_scalar(x, 3), VECTOR(TG_F32, 1, 10));
    CHECK_TENSOR(tg_grad_of(x), "f32[2]", 5, 34);
    CHECK_TENSOR(tg_grad_of(unused), "f32[1]", 0);
    ck_assert(!tg_requires_grad(tg_grad_of(x)));
    tg_zero_grad(x);
    CHECK_TENSOR(tg_grad_of(x), "f32[2]", 0, 0);
}
END_TEST

START_TEST(only_floats_computed_from_variables_require_gradients)
{
    tg_tensor *x = VARIABLE(1, 2), *plain = VECTOR(TG_F32, 3, 4);
    ck_assert(tg_requires_grad(x) && tg_requires_grad(tg_add(plain, x)));
    ck_assert(!tg_requires_grad(plain) && !tg_requires_grad(tg_lt(x, plain)));
    ck_assert(!tg_requires_grad(tg_detach(tg_exp(x))) && !tg_requires_grad(NULL));
    CHECK_SLOPES(tg_mul(x, tg_detach(x)), x, 1, 2);
}
END_TEST

START_TEST(reading_a_tensor_keeps_its_history)
{
    tg_tensor *x = VARIABLE(1, 2), *hidden = tg_square(x);
    tg_realize(hidden);
    tg_tensor *y = total(tg_mul(hidden, x));
    ck_assert_double_eq(tg_item(y), 9);
    tg_release(hidden);
    CHECK_TENSOR(tg_grad(y, x), "f32[2]", 3, 12);
}
END_TEST

START_TEST(a_write_restarts_a_variable)
{
    tg_tensor *x = VARIABLE(1, 2), *old = total(tg_square(x));
    tg_mul_scalar_(x, 3);
    CHECK_SLOPES(tg_square(x), x, 6, 12);
    tg_backward(old, NULL);
    CHECK_TENSOR(tg_grad_of(x), "f32[2]", 2, 4);
    CHECK_REFUSED(tg_grad(old, x), TG_ERR_ARG,
                  "grad: y was not computed from the present value of x, after x came to require "
                  "a gradient");
}
END_TEST

START_TEST(a_view_can_become_a_variable)
{
    tg_tensor *base = VECTOR(TG_F32, 1, 2), *x = tg_require_grad(tg_unsqueeze(base, 0));
    tg_add_scalar_(base, 10);
    CHECK_SLOPES(tg_square(x), x, 2, 4);
}
END_TEST

START_TEST(a_released_variable_gives_nothing_to_its_successor)
{
    tg_tensor *kept = VARIABLE(2), *gone = VARIABLE(3), *y = tg_mul(kept, gone);
    tg_release(gone);
    tg_tensor *successor = VARIABLE(4);
    tg_backward(y, NULL);
    CHECK_TENSOR(tg_grad_of(kept), "f32[1]", 3);
    CHECK_TENSOR(tg_grad_of(successor), "f32[1]", 0);
}
END_TEST

START_TEST(derivatives_nest_to_any_order)
{
    tg_tensor *x = tg_require_grad(tg_scalar(graph, TG_F64, 2)), *y = tg_pow_scalar(x, 5);
    const double expected[] = {80, 160, 240, 240, 120, 0, 0};
    for (int order = 0; order < 7; order++) {
        tg_tensor *one = tg_scalar_like(x, 1), *lower = y;
        if (order % 2)
            tg_jvp(&x, &one, 1, &lower, 1, &y);
        else
            y = tg_grad(lower, x);
        CHECK_TENSOR(y, "f64[]", expected[order]);
    }
    CHECK_TENSOR(tg_grad(tg_grad(tg_add_scalar(x, 1), x), x), "f64[]", 0);
}
END_TEST

START_TEST(hessians_have_the_axes_of_y_then_twice_those_of_x)
{
    tg_tensor *x = VARIABLE(2, 3), *a = tg_narrow(x, 0, 0, 1), *b = tg_narrow(x, 0, 1, 1);
    tg_tensor *y = tg_concat((tg_tensor *[]){tg_mul(tg_square(a), b), b, tg_square(b)}, 3, 0);
    CHECK_TENSOR(tg_jacobian(y, x), "f32[3,2]", 12, 4, 0, 1, 0, 6);
    CHECK_TENSOR(tg_hessian(y, x), "f32[3,2,2]", 6, 4, 4, 0, 0, 0, 0, 0, 0, 0, 0, 2);
    CHECK_TENSOR(tg_hessian(total(x), x), "f32[2,2]", 0, 0, 0, 0);
}
END_TEST

START_TEST(kinks_follow_the_conventions)
{
    tg_tensor *x = VARIABLE(-1, 0, 1);
    CHECK_SLOPES(tg_abs(x), x, -1, 0, 1);
    CHECK_SLOPES(tg_relu(x), x, 0, 0, 1);
    CHECK_SLOPES(tg_leaky_relu(x, 0.25), x, 0.25, 0.25, 1);
    CHECK_SLOPES(tg_sign(x), x, 0, 0, 0);
    CHECK_SLOPES(tg_pow_scalar(x, 0), x, 0, 0, 0);
    CHECK_SLOPES(tg_pow(tg_scalar_like(x, 0), tg_abs(x)), x, 0, 0, 0);
    CHECK_SLOPES(tg_maximum_scalar(x, 0), x, 0, 0.5, 1);
    CHECK_SLOPES(tg_minimum_scalar(x, 0), x, 1, 0.5, 0);
    CHECK_SLOPES(tg_clamp_scalar(x, 0, 1), x, 0, 1, 1);
    CHECK_SLOPES(tg_clamp_scalar(x, -1, 0), x, 1, 1, 0);
    CHECK_SLOPES(tg_max(tg_square(x), TG_ALL_AXES, TG_DROP_AXES), x, -1, 0, 1);
}
END_TEST

START_TEST(max_pool_sends_the_gradient_to_the_reported_index)
{
    tg_tensor *x = VARIABLE(-INFINITY, 2, 2, NAN, NAN, -INFINITY);
    tg_tensor *y = tg_max_pool(tg_reshape(x, TG_SHAPE(1, 1, 6)), TG_INTS(2),
                               &(tg_pool_options){.padding = TG_INTS(3)});
    CHECK_SLOPES(y, x, 1, 1, 0, 0, 1, 1);
}
END_TEST

START_TEST(saturated_activations_have_finite_gradients)
{
    tg_tensor *x = VARIABLE(-1e30, -200, 200, 1e30);
    CHECK_SLOPES(tg_sigmoid(x), x, 0, 0, 0, 0);
    CHECK_SLOPES(tg_tanh(x), x, 0, 0, 0, 0);
    CHECK_SLOPES(tg_silu(x), x, 0, 0, 1, 1);
    CHECK_SLOPES(tg_gelu(x), x, 0, 0, 1, 1);
    CHECK_SLOPES(tg_gelu_tanh(x), x, 0, 0, 1, 1);
    CHECK_SLOPES(tg_softplus(x), x, 0, 0, 1, 1);
    CHECK_SLOPES(tg_elu(x, 1), x, 0, 0, 1, 1);
    CHECK_SLOPES(tg_narrow(tg_log_softmax(x, 0), 0, 0, 1), x, 1, 0, 0, -1);
}
END_TEST

START_TEST(a_gradient_has_the_dtype_of_its_variable)
{
    tg_tensor *x = tg_require_grad(VECTOR(TG_BF16, 0.5));
    tg_tensor *copies = tg_broadcast_to(tg_sigmoid(tg_sub_scalar(x, 0.5)), TG_SHAPE(4096));
    CHECK_TENSOR(tg_grad(total(tg_cast(copies, TG_F64)), x), "bf16[1]", 1024);
}
END_TEST

START_TEST(programs_differentiate_over_symbolic_lengths)
{
    tg_tensor *x = tg_input(graph, "x", TG_F32, TG_SHAPE(1, 1, tg_symbol(graph, "n")));
    tg_tensor *weights = TENSOR(TG_F32, TG_SHAPE(1, 1, 2), 1, 10);
    tg_tensor *y = tg_conv(x, weights, NULL, &(tg_conv_options){TG_INTS(2)});
    y = tg_slice(tg_avg_pool(y, TG_INTS(2), &(tg_pool_options){TG_INTS(1)}), 2, 0, TG_END, 2);
    tg_output(graph, "slopes", tg_grad(total(y), x));
    tg_program *program = tg_compile(graph, NULL);
    ck_assert_msg(program, "%s", tg_graph_error(graph));

    const float expected[7] = {0.5F, 5, 0.5F, 5};
    float input[7] = {}, slopes[7] = {};
    for (int n = 4; n <= 7; n++) {
        tg_buffer in = {input, TG_F32, TG_SHAPE(1, 1, n)}, out = {slopes, TG_F32, in.shape};
        ck_assert_int_eq(tg_program_run(program, &in, &out, NULL), TG_OK);
        for (int i = 0; i < n; i++)
            ck_assert_float_eq(slopes[i], expected[i]);
    }
    tg_program_free(program);
}
END_TEST

/* The scores that the labels pick are computed inside the loop that sums them for the smoothing. */
START_TEST(a_smoothed_cross_entropy_takes_a_symbolic_number_of_classes)
{
    enum { ROWS = 33, CLASSES = 5 };
    tg_shape shape = TG_SHAPE(tg_symbol(graph, "rows"), 2, tg_symbol(graph, "classes"));
    tg_dtype dtype = _i ? TG_F64 : TG_F32;
    tg_tensor *logits = tg_input(graph, "logits", dtype, shape);
    tg_tensor *labels = random_tensor(TG_I64, TG_SHAPE(ROWS, 2), 0, CLASSES - 1);
    tg_tensor *given = tg_require_grad(random_tensor(dtype, TG_SHAPE(ROWS, 2, CLASSES), -1, 1));
    tg_cross_entropy_options smoothed = {.smoothing = 0.1};
    tg_output(graph, "slopes", tg_grad(tg_cross_entropy(logits, labels, &smoothed), logits));
    tg_program *program = tg_compile(graph, NULL);
    ck_assert_msg(program, "%s", tg_graph_error(graph));

    tg_buffer in = {(void *)tg_data(given), dtype, tg_shape_of(given)}, out;
    ck_assert_int_eq(tg_program_produce(program, &in, &out, NULL), TG_OK);
    CHECK_NUMBERS(tg_from_data(graph, dtype, out.shape, out.data),
                  numbers_of(tg_grad(tg_cross_entropy(given, labels, &smoothed), given)), 1e-6);
    free(out.data);
    tg_program_free(program);
}
END_TEST

/* y = 2abc + 3d, where the first `_i` of a, b and c are 0. */
START_TEST(a_scatter_that_multiplies_has_exact_derivatives_at_zeros)
{
    double a = _i > 0 ? 0 : 4, b = _i > 1 ? 0 : 5, c = _i > 2 ? 0 : 6;
    tg_tensor *updates = VARIABLE(a, 7, b, c), *indices = VECTOR(TG_I64, 1, 0, -1, 1);
    tg_tensor *y = total(tg_put(VECTOR(TG_F32, 3, 2), indices, updates, 0, TG_SCATTER_MUL));
    tg_tensor *by_a = tg_narrow(tg_grad(y, updates), 0, 0, 1);
    CHECK_SLOPES(y, updates, 2 * b * c, 3, 2 * a * c, 2 * a * b);
    CHECK_SLOPES(by_a, updates, 0, 0, 2 * c, 2 * b);
    CHECK_SLOPES(tg_narrow(tg_grad(total(by_a), updates), 0, 2, 1), updates, 0, 0, 0, 2);
}
END_TEST

START_TEST(a_factor_has_its_slope_though_the_product_leaves_the_range)
{
    tg_tensor *updates = VARIABLE(0x1p100, 0x1p90, 0x1p-100, 0x1p-90);
    tg_tensor *y =
        tg_put(VECTOR(TG_F32, 1, 1), VECTOR(TG_I64, 0, 0, 1, 1), updates, 0, TG_SCATTER_MUL);
    CHECK_TENSOR(tg_grad(total(y), updates), "f32[4]", 0x1p90, 0x1p100, 0x1p-90, 0x1p-100);
}
END_TEST

/* Large enough for the compiler to take Winograd's form and to pack both operands. */
START_TEST(weight_gradients_of_wide_convolutions_match_the_interpreter)
{
    static const struct {
        int64_t rows, columns, stride;
    } kernels[] = {{3, 3, 1}, {1, 3, 1}, {2, 5, 1}, {3, 3, 2}};
    tg_shape shape = TG_SHAPE(2, 32, 11, 14);
    numbers pixels = numbers_of(random_tensor(TG_F32, shape, -1, 1));
    ((double *)pixels.at)[0] = INFINITY;
    tg_tensor *weights = tg_require_grad(
        tg_zeros(graph, TG_F32, TG_SHAPE(64, 32, kernels[_i].rows, kernels[_i].columns)));
    tg_tensor *y = tg_conv(tensor_of(TG_F32, shape, pixels), weights, NULL,
                           &(tg_conv_options){TG_INTS(kernels[_i].stride), .padding = TG_INTS(1)});
    tg_tensor *cotangent = random_tensor(TG_F32, tg_shape_of(y), -1, 1), *gradient;
    tg_vjp(&y, &cotangent, 1, &weights, 1, &gradient);
    CHECK_NUMBERS(gradient, numbers_of(gradient), 1e-4);
}
END_TEST

START_TEST(a_long_chain_needs_no_deep_stack)
{
    tg_graph *g = tg_graph_new(&(tg_graph_options){.interpret = true});
    tg_tensor *x = tg_require_grad(tg_scalar(g, TG_F64, 1)), *y = x;
    for (int i = 0; i < 30000; i++)
        y = tg_add(y, x);
    ck_assert_double_eq(tg_item(tg_grad(y, x)), 30001);
    tg_graph_free(g);
}
END_TEST

START_TEST(bad_requests_are_refused)
{
    tg_tensor *x = VARIABLE(1, 2), *plain = VECTOR(TG_F32, 3), *result = x;
    CHECK_REFUSED(tg_require_grad(VECTOR(TG_I32, 1)), TG_ERR_DTYPE,
                  "require_grad: not defined on i32");
    CHECK_REFUSED(tg_grad(x, x), TG_ERR_SHAPE, "grad: y is f32[2], not one element");
    CHECK_REFUSED(tg_grad(plain, plain), TG_ERR_ARG,
                  "grad: x, of f32[1], does not require a gradient; see tg_require_grad");
    CHECK_REFUSED(tg_grad_of(plain), TG_ERR_ARG,
                  "grad_of: the tensor is not a variable; make it one with tg_require_grad");
    CHECK_REFUSED(tg_jacobian(tg_lt(x, x), x), TG_ERR_DTYPE, "jacobian: bool[2] has no gradient");
    tg_backward(plain, NULL);
    CHECK_ERROR(TG_ERR_ARG, "backward: y depends on no variable; see tg_require_grad");
    tg_backward(x, plain);
    CHECK_ERROR(TG_ERR_SHAPE, "backward: f32[1] is given as the direction of f32[2]");
    tg_jvp(&x, NULL, 1, &x, 1, &result);
    CHECK_REFUSED(result, TG_ERR_ARG, "jvp: the list of tangents is NULL");
}
END_TEST

static float cube(float x)
{
    return x * x * x;
}

static float slope_of_cube(float x)
{
    return 3 * x * x;
}

static float first(float a, float b)
{
    (void)b;
    return a;
}

static float second(float a, float b)
{
    (void)a;
    return b;
}

static float product(float a, float b)
{
    return a * b;
}

START_TEST(c_functions_bring_their_derivatives)
{
    tg_c_kernel unary = {TG_F32, TG_C_FUNCTION(cube), {TG_C_FUNCTION(slope_of_cube)}};
    tg_c_kernel binary = {
        TG_F32, TG_C_FUNCTION(product), {TG_C_FUNCTION(second), TG_C_FUNCTION(first)}};
    tg_tensor *x = VARIABLE(1, 2), *factor = tg_require_grad(tg_scalar(graph, TG_F32, 5));
    CHECK_SLOPES(tg_apply_c(x, &unary), x, 3, 12);
    CHECK_SLOPES(tg_apply_c_binary(x, factor, &binary), x, 5, 5);
    CHECK_SLOPES(tg_apply_c_binary(x, factor, &binary), factor, 3);
    CHECK_REFUSED(tg_hessian(tg_apply_c(x, &unary), x), TG_ERR_ARG,
                  "hessian: the C function slope_of_cube has no derivative by its first argument");
}
END_TEST

START_TEST(loaded_text_is_differentiated_through_its_kernels)
{
    tg_graph *source = tg_graph_new(NULL);
    tg_tensor *x = tg_input(source, "x", TG_F32, TG_SHAPE(2));
    tg_output(source, "y", total(tg_pow_scalar(tg_relu(x), 3)));
    char *text = tg_dump(source, TG_DUMP_IR, _i ? "fuse" : "input", NULL);
    tg_load_text(graph, text, strlen(text));
    tg_output(graph, "slopes",
              tg_grad(tg_graph_find_output(graph, "y"), tg_graph_find_input(graph, "x")));
    tg_program *program =
        tg_compile(graph, &(tg_compile_options){.outputs = (const char *[]){"slopes"}, 1});
    ck_assert_msg(program, "%s", tg_graph_error(graph));

    float slopes[2];
    tg_buffer in = {(float[]){-1, 2}, TG_F32, TG_SHAPE(2)}, out = {slopes, TG_F32, in.shape};
    ck_assert_int_eq(tg_program_run(program, &in, &out, NULL), TG_OK);
    ck_assert(slopes[0] == 0 && slopes[1] == 12);
    tg_program_free(program);
    free(text);
    tg_graph_free(source);
}
END_TEST

static tg_tensor *is_small(tg_tensor *const *carried, void *context)
{
    (void)context;
    return tg_lt_scalar(carried[0], 10);
}

static void doubling(tg_tensor **carried, void *context)
{
    (void)context;
    carried[0] = tg_mul_scalar(carried[0], 2);
}

START_TEST(an_op_without_a_gradient_is_named)
{
    tg_tensor *x = tg_require_grad(VECTOR(TG_F16, 1));
    CHECK_REFUSED(tg_grad(tg_bitcast(x, TG_BF16), x), TG_ERR_UNSUPPORTED,
                  "grad: bitcast has no gradient");
    tg_tensor *y = x;
    tg_while(&y, 1, is_small, doubling, NULL);
    CHECK_REFUSED(tg_grad(y, x), TG_ERR_UNSUPPORTED, "grad: while has no gradient");
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    tcase_add_test(tests, backward_adds_up_in_variables);
    tcase_add_test(tests, only_floats_computed_from_variables_require_gradients);
    tcase_add_test(tests, reading_a_tensor_keeps_its_history);
    tcase_add_test(tests, a_write_restarts_a_variable);
    tcase_add_test(tests, a_view_can_become_a_variable);
    tcase_add_test(tests, a_released_variable_gives_nothing_to_its_successor);
    tcase_add_test(tests, derivatives_nest_to_any_order);
    tcase_add_test(tests, hessians_have_the_axes_of_y_then_twice_those_of_x);
    tcase_add_test(tests, kinks_follow_the_conventions);
    tcase_add_test(tests, max_pool_sends_the_gradient_to_the_reported_index);
    tcase_add_test(tests, saturated_activations_have_finite_gradients);
    tcase_add_test(tests, a_gradient_has_the_dtype_of_its_variable);
    tcase_add_test(tests, programs_differentiate_over_symbolic_lengths);
    tcase_add_loop_test(tests, a_smoothed_cross_entropy_takes_a_symbolic_number_of_classes, 0, 2);
    tcase_add_loop_test(tests, a_scatter_that_multiplies_has_exact_derivatives_at_zeros, 0, 4);
    tcase_add_test(tests, a_factor_has_its_slope_though_the_product_leaves_the_range);
    tcase_add_loop_test(tests, weight_gradients_of_wide_convolutions_match_the_interpreter, 0, 4);
    tcase_add_test(tests, a_long_chain_needs_no_deep_stack);
    tcase_add_test(tests, bad_requests_are_refused);
    tcase_add_test(tests, c_functions_bring_their_derivatives);
    tcase_add_loop_test(tests, loaded_text_is_differentiated_through_its_kernels, 0, 2);
    tcase_add_test(tests, an_op_without_a_gradient_is_named);
}
