/* Operators whose result turns on the last digit or the last bit of an operand. The expected values
 * are those on which PyTorch and ONNX Runtime agree. */
#include "formats/models.h"
#include "support/vec.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const char *text_of(double number)
{
    static char text[32];
    snprintf(text, sizeof text, "%.17g", number);
    return text;
}

/* Starts a model that resizes x, which counts from 0, to y. */
static void resize_positions(int length, const char *scale, const char *size,
                             const char *coordinates)
{
    new_model(19);
    TgOnnx__TensorProto *x = add_floats("x", text_of(length), "");
    for (int i = 0; i < length; i++)
        ((float *)x->raw_data.data)[i] = (float)i;
    if (scale)
        add_floats("scale", "1", scale);
    else
        add_integers("size", "1", size);
    add_node("Resize", scale ? "x - scale" : "x - - size", "y");
    with_text("coordinate_transformation_mode", coordinates);
}

static numbers progression(int64_t count, double start, double step)
{
    double *terms = new_numbers(count);
    for (int64_t i = 0; i < count; i++)
        terms[i] = start + (double)i * step;
    return (numbers){terms, count};
}

static const struct {
    int length, stride;
    const char *scale;
} strides[] = {{30, 3, "0.33333334"},
               {30, 10, "0.1"},
               {30, 5, "0.2"},
               {600, 6, "0.16666667"},
               {999, 9, "0.11111111"}};

START_TEST(a_nearest_resize_by_a_reciprocal_takes_every_nth)
{
    int length = strides[_i].length, stride = strides[_i].stride;
    resize_positions(length, strides[_i].scale, NULL, "asymmetric");
    with_text("nearest_mode", "floor");
    CHECK_NUMBERS(import_output("y"), progression(length / stride, 0, stride), 0);
}
END_TEST

START_TEST(nearest_interpolation_by_a_reciprocal_takes_every_nth)
{
    int length = strides[_i].length, stride = strides[_i].stride, count = length / stride;
    tg_tensor *x = counting_tensor(TG_F32, TG_SHAPE(length));
    for (int in_f32 = 0; in_f32 < 2; in_f32++) {
        double scale = 1.0 / stride;
        tg_interpolate_options options = {TG_RESAMPLE_NEAREST,
                                          .scale = {in_f32 ? (float)scale : scale}};
        CHECK_NUMBERS(tg_interpolate(x, TG_SHAPE(count), &options), progression(count, 0, stride),
                      0);
        options.mode = TG_RESAMPLE_NEAREST_EXACT;
        CHECK_NUMBERS(tg_interpolate(x, TG_SHAPE(count), &options),
                      progression(count, floor(stride / 2.0), stride), 0);
    }
}
END_TEST

START_TEST(a_tie_between_two_pixels_is_a_tie_at_a_rounded_scale)
{
    resize_positions(40, "0.1", NULL, "half_pixel");
    with_text("nearest_mode", _i ? "round_prefer_ceil" : "round_prefer_floor");
    CHECK_NUMBERS(import_output("y"), progression(4, 4 + _i, 10), 0);
}
END_TEST

/* Output 4 lies at 14.5, and in f32 one digit below. */
START_TEST(a_tie_that_f32_misses_by_a_digit_is_a_tie)
{
    resize_positions(30, "0.3", NULL, "half_pixel");
    with_text("nearest_mode", "round_prefer_ceil");
    CHECK_TENSOR(tg_narrow(import_output("y"), 0, 4, 1), "f32[1]", 15);
}
END_TEST

/* Output 135 lies exactly on element 7, but in f32 just before it. */
START_TEST(a_nearest_resize_to_a_size_follows_both_frameworks)
{
    resize_positions(14, NULL, "270", "asymmetric");
    with_text("nearest_mode", "floor");
    CHECK_TENSOR(tg_narrow(import_output("y"), 0, 134, 3), "f32[3]", 6, 6, 7);
}
END_TEST

/* The triangle about element 0 gives i the weight 1 - i / n. */
START_TEST(an_antialiased_resize_to_one_element_is_filtered)
{
    int length = _i % 2 ? 10 : 4;
    resize_positions(length, _i / 2 ? (_i % 2 ? "0.1" : "0.25") : NULL, "1", "pytorch_half_pixel");
    with_text("mode", "linear");
    with_int("antialias", 1);
    with_int("exclude_outside", 1);
    CHECK_CLOSE(import_output("y"), "f32[1]", 1e-6, (length - 1) / 3.0);
}
END_TEST

/* With a = 0 the outer taps weigh nothing, and the inner two follow 3t^2 - 2t^3. */
START_TEST(a_cubic_coefficient_of_zero_is_not_the_default)
{
    resize_positions(2, "4", NULL, "asymmetric");
    with_text("mode", "cubic");
    with_real("cubic_coeff_a", 0);
    CHECK_CLOSE(import_output("y"), "f32[8]", 1e-6, 0, 5.0 / 32, 0.5, 27.0 / 32, 1, 1, 1, 1);
}
END_TEST

START_TEST(attention_with_a_scale_of_zero_takes_the_mean)
{
    new_model(23);
    add_floats("x", "1 1 2 2", "1 2 3 8");
    add_node("Attention", "x x x", "y - - scores");
    with_real("scale", 0);
    add_output("scores");
    CHECK_CLOSE(import_output("y"), "f32[1,1,2,2]", 1e-6, 2, 5, 2, 5);
    CHECK_TENSOR(tg_graph_find_output(graph, "scores"), "f32[1,1,2,2]", 0, 0, 0, 0);
}
END_TEST

/* The output y of a Range on three scalars, which the import knows or else only the run. */
static tg_tensor *range_of(tg_tensor *ends, int element_type, bool is_late)
{
    static const char *const names[] = {"start", "limit", "delta"};
    tg_onnx_known_input inputs[TG_COUNT_OF(names)];
    new_model(13);
    for (int i = 0; i < TG_COUNT_OF(names); i++) {
        tg_tensor *end = tg_reshape(tg_narrow(ends, 0, i, 1), TG_SCALAR_SHAPE);
        add_input(names[i], element_type, "");
        inputs[i] = (tg_onnx_known_input){
            names[i], {(void *)tg_data(end), tg_dtype_of(end)}, is_late ? end : NULL};
    }
    add_node("Range", "start limit delta", "y");
    add_output("y");
    tg_onnx_options options = {.inputs = inputs, .input_count = TG_COUNT_OF(names)};
    ck_assert_msg(import_model(&options) == TG_OK, "%s", tg_graph_error(graph));
    return tg_graph_find_output(graph, "y");
}

START_TEST(a_range_of_floats_is_counted_in_f64)
{
    static const int parts[] = {25, 50, 47}, counts[] = {26, 51, 48};
    int which = _i / 2;
    float step = 1.0F / (float)parts[which];
    CHECK_NUMBERS(range_of(VECTOR(TG_F32, 0, 1, step), ONNX_TYPE(FLOAT), _i % 2),
                  progression(counts[which], 0, step), 1e-7);
}
END_TEST

START_TEST(a_range_may_span_more_than_its_dtype_holds)
{
    static const struct {
        tg_dtype dtype;
        int element_type;
        double unit;
    } kinds[] = {{TG_I16, ONNX_TYPE(INT16), 1e4},
                 {TG_I32, ONNX_TYPE(INT32), 7e8},
                 {TG_I64, ONNX_TYPE(INT64), 0x1p61}};
    double unit = kinds[_i / 4].unit * (_i & 2 ? -1 : 1);
    tg_tensor *ends = VECTOR(kinds[_i / 4].dtype, -3 * unit, 3 * unit, unit);
    CHECK_NUMBERS(range_of(ends, kinds[_i / 4].element_type, _i & 1),
                  progression(6, -3 * unit, unit), 0);
}
END_TEST

START_TEST(a_range_that_steps_away_from_its_limit_is_empty)
{
    tg_tensor *ends = VECTOR(TG_I32, 2e9, -2e9, 1e9);
    ck_assert_str_eq(type_of(range_of(ends, ONNX_TYPE(INT32), _i)), "i32[0]");
}
END_TEST

START_TEST(an_odd_exponent_stays_odd)
{
    static const struct {
        int base_type, exponent_type;
        const char *exponent;
    } cases[] = {{ONNX_TYPE(FLOAT16), ONNX_TYPE(INT32), "2049"},
                 {ONNX_TYPE(BFLOAT16), ONNX_TYPE(INT64), "257"},
                 {ONNX_TYPE(FLOAT16), ONNX_TYPE(FLOAT), "2049"},
                 {ONNX_TYPE(FLOAT), ONNX_TYPE(INT32), "16777217"},
                 {ONNX_TYPE(FLOAT), ONNX_TYPE(DOUBLE), "16777217"},
                 {ONNX_TYPE(INT32), ONNX_TYPE(INT64), "2147483649"}};
    new_model(15);
    add_floats("x", "3", "-1 0 1");
    add_integers("n", "", cases[_i].exponent);
    add_cast("x", "base", cases[_i].base_type);
    add_cast("n", "exponent", cases[_i].exponent_type);
    add_node("Pow", "base exponent", "y");
    CHECK_NUMBERS(import_output("y"), NUMBERS(-1, 0, 1), 0);
}
END_TEST

/* x[-m : : -step] on 4 elements, where m is the length of another input. */
START_TEST(a_backward_slice_from_before_the_start_takes_the_first_element)
{
    int step = 1 + _i;
    new_model(13);
    add_input("other", ONNX_TYPE(FLOAT), "m");
    add_floats("x", "4", "10 11 12 13");
    add_integers("end", "1", "-9223372036854775808");
    add_integers("step", "1", text_of(-step));
    add_node("Shape", "other", "length");
    add_node("Neg", "length", "start");
    add_node("Slice", "x start end - step", "y");
    import_output("y");
    tg_program *program = tg_compile(graph, NULL);
    ck_assert_msg(program, "%s", tg_graph_error(graph));
    for (int m = 0; m < 8; m++) {
        tg_buffer other = {new_numbers(8), TG_F32, TG_SHAPE(m)}, y;
        ck_assert_int_eq(tg_program_produce(program, &other, &y, NULL), TG_OK);
        int first = m && m < 4 ? 4 - m : 0;
        ck_assert_int_eq(y.shape.at[0], first / step + 1);
        for (int i = 0; i < y.shape.at[0]; i++)
            ck_assert_float_eq(((float *)y.data)[i], (float)(10 + first - i * step));
        free(y.data);
    }
    tg_program_free(program);
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    tcase_add_loop_test(tests, a_nearest_resize_by_a_reciprocal_takes_every_nth, 0,
                        TG_COUNT_OF(strides));
    tcase_add_loop_test(tests, nearest_interpolation_by_a_reciprocal_takes_every_nth, 0,
                        TG_COUNT_OF(strides));
    tcase_add_loop_test(tests, a_tie_between_two_pixels_is_a_tie_at_a_rounded_scale, 0, 2);
    tcase_add_test(tests, a_tie_that_f32_misses_by_a_digit_is_a_tie);
    tcase_add_test(tests, a_nearest_resize_to_a_size_follows_both_frameworks);
    tcase_add_loop_test(tests, an_antialiased_resize_to_one_element_is_filtered, 0, 4);
    tcase_add_test(tests, a_cubic_coefficient_of_zero_is_not_the_default);
    tcase_add_test(tests, attention_with_a_scale_of_zero_takes_the_mean);
    tcase_add_loop_test(tests, a_range_of_floats_is_counted_in_f64, 0, 6);
    tcase_add_loop_test(tests, a_range_may_span_more_than_its_dtype_holds, 0, 12);
    tcase_add_loop_test(tests, a_range_that_steps_away_from_its_limit_is_empty, 0, 2);
    tcase_add_loop_test(tests, an_odd_exponent_stays_odd, 0, 6);
    tcase_add_loop_test(tests, a_backward_slice_from_before_the_start_takes_the_first_element, 0,
                        2);
}
