/* Corners of the operators that ONNX's own tests leave out, and that runtimes have got wrong. */
#include "formats/models.h"
#include "support/vec.h"

#include <float.h>
#include <math.h>

START_TEST(softmax_merges_the_axes_before_opset_13)
{
    new_model(_i ? 13 : 11);
    add_floats("x", "1 2 2", "");
    add_node("Softmax", "x", "y");
    double share = _i ? 0.5 : 0.25;
    CHECK_TENSOR(import_output("y"), "f32[1,2,2]", share, share, share, share);
}
END_TEST

static tg_tensor *slice_digits(const char *start, const char *end, const char *step)
{
    new_model(13);
    add_floats("x", "10", "0 1 2 3 4 5 6 7 8 9");
    add_integers("start", "1", start);
    add_integers("end", "1", end);
    add_integers("step", "1", step);
    add_node("Slice", "x start end - step", start);
    return import_output(start);
}

START_TEST(slices_run_backwards)
{
    CHECK_TENSOR(slice_digits("9", "0", "-3"), "f32[3]", 9, 6, 3);
    CHECK_TENSOR(slice_digits("99", "-9223372036854775808", "-4"), "f32[3]", 9, 5, 1);
    ck_assert_str_eq(type_of(slice_digits("0", "5", "-1")), "f32[0]");
}
END_TEST

START_TEST(zeros_from_pad_take_part_in_a_maximum)
{
    new_model(13);
    add_floats("x", "1 1 4", "-1 -2 -3 -4");
    add_integers("pads", "6", "0 0 1 0 0 1");
    add_node("Pad", "x pads", "padded");
    add_node("MaxPool", "padded", "y");
    with_ints("kernel_shape", "2");
    with_ints("strides", "2");
    CHECK_TENSOR(import_output("y"), "f32[1,1,3]", 0, -2, 0);
}
END_TEST

START_TEST(an_imported_model_is_differentiated_by_its_input)
{
    new_model(13);
    add_input("x", ONNX_TYPE(FLOAT), "1 2");
    add_floats("w", "2 2", "1 -1 2 -3");
    add_node("MatMul", "x w", "product");
    add_node("Relu", "product", "y");
    tg_tensor *y = tg_square(import_output("y"));
    tg_output(graph, "jacobian", tg_jacobian(y, tg_graph_find_input(graph, "x")));
    tg_compile_options options = {.outputs = (const char *[]){"jacobian"}, .output_count = 1};
    tg_program *program = tg_compile(graph, &options);
    ck_assert_msg(program, "%s", tg_graph_error(graph));

    float found[4];
    tg_buffer in = {(float[]){1, 2}, TG_F32, TG_SHAPE(1, 2)};
    tg_buffer out = {found, TG_F32, TG_SHAPE(1, 2, 1, 2)};
    ck_assert_int_eq(tg_program_run(program, &in, &out, NULL), TG_OK);
    ck_assert(found[0] == 10 && found[1] == 20 && found[2] == 0 && found[3] == 0);
    tg_program_free(program);
}
END_TEST

START_TEST(negative_pads_cut)
{
    new_model(19);
    add_floats("x", "4", "1 2 3 4");
    add_integers("pads", "2", "-1 4");
    add_node("Pad", "x pads", "y");
    with_text("mode", "wrap");
    CHECK_TENSOR(import_output("y"), "f32[7]", 2, 3, 4, 2, 3, 4, 2);
}
END_TEST

START_TEST(a_cut_may_reach_into_the_padding)
{
    new_model(19);
    add_floats("x", "3", "1 2 3");
    add_integers("pads", "2", "-4 3");
    add_node("Pad", "x pads", "y");
    CHECK_TENSOR(import_output("y"), "f32[2]", 0, 0);
}
END_TEST

START_TEST(gemm_takes_a_vector_from_opset_29)
{
    new_model(29);
    add_floats("a", "2", "1 2");
    add_floats("b", "2 2", "1 2 3 4");
    add_node("Gemm", "a b a", "y");
    with_int("transA", 1);
    CHECK_TENSOR(import_output("y"), "f32[2]", 8, 12);
}
END_TEST

START_TEST(the_norm_of_halves_does_not_overflow_on_the_way)
{
    new_model(13);
    add_floats("wide", "2", "300 400");
    add_node("Cast", "wide", "x");
    with_int("to", ONNX_TYPE(FLOAT16));
    add_node("ReduceL2", "x", "y");
    CHECK_TENSOR(import_output("y"), "f16[1]", 500);
}
END_TEST

START_TEST(ceil_mode_drops_a_window_that_starts_in_the_padding)
{
    new_model(13);
    add_floats("x", "1 1 5", "1 2 3 4 5");
    add_node("MaxPool", "x", "y");
    with_ints("kernel_shape", "2");
    with_ints("strides", "2");
    with_ints("pads", "1 1");
    with_int("ceil_mode", 1);
    CHECK_TENSOR(import_output("y"), "f32[1,1,3]", 1, 3, 5);
}
END_TEST

START_TEST(a_dilated_mean_that_counts_taps_past_the_padding_is_refused)
{
    new_model(19);
    add_floats("x", _i ? "1 1 6" : "1 1 5", "1 2 3 4 5");
    add_node("AveragePool", "x", "y");
    with_ints("kernel_shape", "2");
    with_ints("strides", "2");
    with_ints("dilations", "2");
    with_int("ceil_mode", 1);
    with_int("count_include_pad", 1);
    if (_i) {
        ck_assert_int_eq(import_model(NULL), TG_ERR_UNSUPPORTED);
        tg_graph_clear_error(graph);
    } else {
        CHECK_TENSOR(import_output("y"), "f32[1,1,2]", 2, 4);
    }
}
END_TEST

START_TEST(indices_of_maxima_count_through_all_planes)
{
    new_model(13);
    add_floats("x", "2 2 2", "1 0 0 1 1 0 0 1");
    add_node("MaxPool", "x", "y indices");
    with_ints("kernel_shape", "2");
    CHECK_TENSOR(import_output("indices"), "i64[2,2,1]", 0, 3, 4, 7);
}
END_TEST

START_TEST(nearest_resizing_rounds_as_it_is_told)
{
    new_model(13);
    add_floats("x", "1 1 4", "1 2 3 4");
    add_floats("scales", "3", "1 1 2");
    add_node("Resize", "x - scales", "y");
    with_text("nearest_mode", _i ? "ceil" : "floor");
    if (_i)
        CHECK_TENSOR(import_output("y"), "f32[1,1,8]", 1, 2, 2, 3, 3, 4, 4, 4);
    else
        CHECK_TENSOR(import_output("y"), "f32[1,1,8]", 1, 1, 1, 2, 2, 3, 3, 4);
}
END_TEST

START_TEST(resizing_leaves_other_axes_unblended)
{
    new_model(13);
    add_floats("x", "2 2", "nan 1 nan 3");
    add_floats("scales", "2", "1.5 1");
    add_node("Resize", "x - scales", "y");
    with_text("mode", "linear");
    CHECK_CLOSE(import_output("y"), "f32[3,2]", 1e-6, NAN, 1, NAN, 2, NAN, 3);
}
END_TEST

START_TEST(the_options_of_a_transposed_convolution_combine)
{
    new_model(13);
    add_floats("x", "1 1 3", "1 1 1");
    add_node("ConvTranspose", "x x", "y");
    with_ints("strides", "2");
    with_ints("dilations", "2");
    with_ints("pads", "1 1");
    with_ints("output_padding", "1");
    CHECK_TENSOR(import_output("y"), "f32[1,1,8]", 0, 2, 0, 3, 0, 2, 0, 1);
}
END_TEST

START_TEST(a_stride_of_zero_is_not_taken_for_the_default)
{
    new_model(13);
    add_floats("x", "1 1 3", "1 1 1");
    add_node("Conv", "x x", "y");
    with_ints("strides", "0");
    ck_assert_int_eq(import_model(NULL), TG_ERR_ARG);
    tg_graph_clear_error(graph);
}
END_TEST

START_TEST(log_sum_exp_neither_overflows_nor_makes_nan)
{
    new_model(13);
    add_floats("x", "3 2", "100 100 -inf -inf inf 0");
    add_node("ReduceLogSumExp", "x", "y");
    with_ints("axes", "1");
    CHECK_CLOSE(import_output("y"), "f32[3,1]", 1e-6, 100.693147, -INFINITY, INFINITY);
}
END_TEST

static const struct {
    const char *op;
    double (*exact)(double);
} functions[] = {{"Asin", asin}, {"Acos", acos},   {"Atan", atan},   {"Sinh", sinh},
                 {"Cosh", cosh}, {"Asinh", asinh}, {"Acosh", acosh}, {"Atanh", atanh}};

/* Every magnitude, both sides of 1, and the edge of overflow, with both signs. */
static void fill_with_whole_range(float *x, int count)
{
    static const float edges[] = {0, 1, INFINITY, NAN, FLT_MAX, 89.4F, 89.5F, 80, 0x1p28F};
    for (int i = 0; i < count; i++) {
        double near_one = 1 + ldexp(random_real(-1, 1), -(i % 24));
        double size = i % 5 ? exp2(i % 3 ? random_real(-8, 8) : random_real(-126, 128)) : near_one;
        size = i / 2 < TG_COUNT_OF(edges) ? edges[i / 2] : size;
        x[i] = (float)(i % 2 ? -size : size);
    }
}

START_TEST(inverse_and_hyperbolic_functions_are_within_4_ulp)
{
    enum { COUNT = 8192 };
    new_model(22);
    float *x = (float *)add_floats("x", "8192", "")->raw_data.data;
    fill_with_whole_range(x, COUNT);
    add_node(functions[_i].op, "x", "y");
    const float *y = tg_data(import_output("y"));
    for (int i = 0; i < COUNT; i++) {
        double exact = functions[_i].exact(x[i]);
        float rounded = (float)exact, ulp = nextafterf(fabsf(rounded), INFINITY) - fabsf(rounded);
        bool is_near = (y[i] == rounded || fabs(y[i] - exact) <= 4 * ulp) &&
                       !signbit(y[i]) == !signbit(rounded);
        ck_assert_msg(isnan(exact) ? isnan(y[i]) : is_near, "%s(%a) is %a, not %a",
                      functions[_i].op, x[i], y[i], exact);
    }
}
END_TEST

START_TEST(log_softmax_keeps_the_doubt_of_a_confident_row)
{
    new_model(13);
    add_floats("x", "3", "0 -20 -20");
    add_node("LogSoftmax", "x", "y");
    CHECK_CLOSE(tg_mul_scalar(tg_narrow(import_output("y"), 0, 0, 1), exp(20)), "f32[1]", 1e-6, -2);
}
END_TEST

/* Lengths of one stage, of several, and with a large prime. */
START_TEST(a_fourier_transform_agrees_with_its_definition)
{
    static const char *const shapes[] = {"1 1 2", "1 30 2", "1 1080 2", "1 148 2"};
    new_model(17);
    const TgOnnx__TensorProto *signal = add_random_floats("x", shapes[_i], -1, 1);
    const float *x = (const float *)signal->raw_data.data;
    int64_t length = signal->dims[1];
    double *expected = new_numbers(2 * length);
    for (int64_t k = 0; k < length; k++) {
        for (int64_t j = 0; j < length; j++) {
            double angle = -2 * M_PI * (double)(j * k % length) / (double)length;
            expected[2 * k] += x[2 * j] * cos(angle) - x[2 * j + 1] * sin(angle);
            expected[2 * k + 1] += x[2 * j] * sin(angle) + x[2 * j + 1] * cos(angle);
        }
    }
    add_node("DFT", "x", "y");
    CHECK_NUMBERS(import_output("y"), ((numbers){expected, 2 * length}), 1e-6);
}
END_TEST

/* The first output weighs its elements by 3, 3 and 1. */
START_TEST(antialiasing_widens_the_filter)
{
    new_model(19);
    add_floats("x", "4", "0 7 14 21");
    add_integers("sizes", "1", "2");
    add_node("Resize", "x - - sizes", "y");
    with_text("mode", "linear");
    with_int("antialias", 1);
    with_int("exclude_outside", 1);
    CHECK_CLOSE(import_output("y"), "f32[2]", 1e-6, 5, 16);
}
END_TEST

START_TEST(a_window_of_attention_counts_from_the_end_of_the_past)
{
    new_model(25);
    add_floats("zeros", "1 1 2 1", "");
    add_floats("past", "1 1 2 1", "1 2");
    add_floats("values", "1 1 2 1", "4 8");
    add_node("Attention", "zeros zeros values - zeros past", "y");
    with_int("is_causal", 1);
    with_int("left_window_size", 1);
    CHECK_TENSOR(import_output("y"), "f32[1,1,2,1]", 3, 6);
}
END_TEST

START_TEST(a_rotation_pairs_halves_or_neighbours)
{
    new_model(23);
    add_floats("x", "1 1 1 4", "1 2 3 4");
    add_floats("cosines", "1 1 2", "0 1");
    add_floats("sines", "1 1 2", "1 0");
    add_node("RotaryEmbedding", "x cosines sines", "y");
    with_int("interleaved", _i);
    CHECK_NUMBERS(import_output("y"), _i ? NUMBERS(-2, 1, 3, 4) : NUMBERS(-3, 2, 1, 4), 0);
}
END_TEST

/* With both weights 1, and values so small that tanh keeps them, the state is a running sum. */
START_TEST(a_backward_recurrence_starts_at_the_end_of_each_sample)
{
    new_model(14);
    add_floats("x", "3 2 1", "1 10 2 20 3 30");
    add_floats("one", "1 1 1", "1");
    add_integers("lengths", "2", "3 2");
    add_node("Div", "x scale", "small");
    add_floats("scale", "", "1e6");
    add_node("RNN", "small one one - lengths", "states");
    with_text("direction", "reverse");
    add_node("Mul", "states scale", "y");
    CHECK_CLOSE(import_output("y"), "f32[3,1,2,1]", 1e-5, 6, 30, 5, 20, 3, 0);
}
END_TEST

/* The total is odd and above 2^24, so no one sum in f32 could hold it. */
START_TEST(a_long_integer_product_is_exact)
{
    new_model(17);
    add_integers("depth", "2", _i ? "1 521" : "1 771");
    add_integers("most", "", "255");
    add_node("Expand", "most depth", "wide");
    add_node("Cast", "wide", "a");
    with_int("to", ONNX_TYPE(UINT8));
    add_node("Transpose", "a", "b");
    add_node("MatMulInteger", "a b", "y");
    CHECK_TENSOR(import_output("y"), "i32[1,1]", 255.0 * 255 * (_i ? 521 : 771));
}
END_TEST

/* The logits are many rows of log(1) and log(3), and the chances of 1/2 and 3/4. */
static const struct {
    const char *op, *inputs;
    double mean, variance;
} distributions[] = {
    {"RandomUniformLike", "logits", 0.5, 1.0 / 12},
    {"RandomNormalLike", "logits", 0, 1},
    {"Bernoulli", "chances", 0.625, 0.625 * 0.375},
    {"Multinomial", "logits", 0.75, 0.75 * 0.25},
    {"Dropout", "chances ratio training", 0.625, (0.25 + 0.5625) / 2 / 0.75 - 0.625 * 0.625},
};

START_TEST(random_operators_have_their_distributions)
{
    new_model(22);
    add_floats("row", "2", "0 1.0986123");
    add_integers("shape", "2", "50000 2");
    add_floats("ratio", "", "0.25");
    add_node("Equal", "ratio ratio", "training");
    add_node("Expand", "row shape", "logits");
    add_node("Sigmoid", "logits", "chances");
    add_node(distributions[_i].op, distributions[_i].inputs, "y");
    tg_tensor *y = tg_cast(import_output("y"), TG_F64);
    CHECK_CLOSE(tg_mean(y, TG_ALL_AXES, TG_DROP_AXES), "f64[]", 0.012, distributions[_i].mean);
    CHECK_CLOSE(tg_variance(y, TG_ALL_AXES, 0, TG_DROP_AXES), "f64[]", 0.012,
                distributions[_i].variance);
}
END_TEST

START_TEST(the_highest_opset_of_the_default_domain_holds)
{
    TgOnnx__ModelProto *model = new_model(11);
    TgOnnx__OperatorSetIdProto newer = *model->opset_import[0], *imports[2];
    newer.version = 13;
    newer.domain = _i / 2 ? "ai.onnx" : "";
    imports[_i % 2] = model->opset_import[0];
    imports[1 - _i % 2] = &newer;
    model->opset_import = imports;
    model->n_opset_import = 2;
    add_floats("x", "1 2 2", "");
    add_node("Softmax", "x", "y");
    CHECK_TENSOR(import_output("y"), "f32[1,2,2]", 0.5, 0.5, 0.5, 0.5);
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    tcase_add_test(tests, antialiasing_widens_the_filter);
    tcase_add_test(tests, a_window_of_attention_counts_from_the_end_of_the_past);
    tcase_add_loop_test(tests, a_rotation_pairs_halves_or_neighbours, 0, 2);
    tcase_add_test(tests, a_backward_recurrence_starts_at_the_end_of_each_sample);
    tcase_add_loop_test(tests, a_long_integer_product_is_exact, 0, 2);
    tcase_add_loop_test(tests, random_operators_have_their_distributions, 0,
                        TG_COUNT_OF(distributions));
    tcase_add_loop_test(tests, inverse_and_hyperbolic_functions_are_within_4_ulp, 0,
                        TG_COUNT_OF(functions));
    tcase_add_test(tests, log_softmax_keeps_the_doubt_of_a_confident_row);
    tcase_add_loop_test(tests, a_fourier_transform_agrees_with_its_definition, 0, 4);
    tcase_add_loop_test(tests, softmax_merges_the_axes_before_opset_13, 0, 2);
    tcase_add_test(tests, slices_run_backwards);
    tcase_add_test(tests, zeros_from_pad_take_part_in_a_maximum);
    tcase_add_test(tests, an_imported_model_is_differentiated_by_its_input);
    tcase_add_test(tests, negative_pads_cut);
    tcase_add_test(tests, a_cut_may_reach_into_the_padding);
    tcase_add_test(tests, gemm_takes_a_vector_from_opset_29);
    tcase_add_test(tests, the_norm_of_halves_does_not_overflow_on_the_way);
    tcase_add_test(tests, ceil_mode_drops_a_window_that_starts_in_the_padding);
    tcase_add_loop_test(tests, a_dilated_mean_that_counts_taps_past_the_padding_is_refused, 0, 2);
    tcase_add_test(tests, indices_of_maxima_count_through_all_planes);
    tcase_add_loop_test(tests, nearest_resizing_rounds_as_it_is_told, 0, 2);
    tcase_add_test(tests, resizing_leaves_other_axes_unblended);
    tcase_add_test(tests, the_options_of_a_transposed_convolution_combine);
    tcase_add_test(tests, a_stride_of_zero_is_not_taken_for_the_default);
    tcase_add_test(tests, log_sum_exp_neither_overflows_nor_makes_nan);
    tcase_add_loop_test(tests, the_highest_opset_of_the_default_domain_holds, 0, 4);
}
