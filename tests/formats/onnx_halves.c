/* Halves between the nodes of a model: computed in f32, and stored as they are. The expected values
 * are those of ONNX Runtime's CPU kernels. */
#include "formats/models.h"
#include "support/vec.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *text_of(const char *format, const char *word)
{
    static char text[64];
    snprintf(text, sizeof text, format, word);
    return text;
}

/* An initializer of floats, in another dtype. */
static void retype(TgOnnx__TensorProto *tensor, tg_dtype dtype)
{
    int64_t count = (int64_t)(tensor->raw_data.len / sizeof(float));
    tg_tensor *x =
        tg_cast(tg_from_data(graph, TG_F32, TG_SHAPE(count), tensor->raw_data.data), dtype);
    tensor->raw_data.len = (size_t)count * tg_dtype_size(dtype);
    memcpy(tensor->raw_data.data, tg_data(x), tensor->raw_data.len);
    tensor->data_type = dtype == TG_F16 ? ONNX_TYPE(FLOAT16) : ONNX_TYPE(BFLOAT16);
}

static void add_halves(const char *name, const char *shape, const char *values)
{
    retype(add_floats(name, shape, values), TG_F16);
}

/* Starts a model with `squares` of 90000 and 4, the first of which is too large for f16. */
static void add_squares(int opset)
{
    new_model(opset);
    add_halves("x", "2", "300 2");
    add_node("Mul", "x x", "squares");
}

START_TEST(a_norm_that_is_spelled_out_does_not_overflow)
{
    new_model(13);
    add_halves("x", _i ? "1 2 1" : "2", "180 240");
    add_node("Mul", "x x", "squares");
    add_node("ReduceSum", "squares", "sum");
    add_node("Sqrt", "sum", "norm");
    add_node("Div", "x norm", "y");
    CHECK_CLOSE(import_output("y"), _i ? "f16[1,2,1]" : "f16[2]", 3e-4, 0.6, 0.8);
}
END_TEST

/* As a converter leaves the norm of a language model, whose widening cast now goes nowhere. */
START_TEST(a_converted_rms_norm_takes_large_activations)
{
    static const char *const widths[] = {"1", "7", "64", "577"};
    int width = (int)strtol(widths[_i], NULL, 10);
    new_model(17);
    add_input("x", ONNX_TYPE(FLOAT16), text_of("rows %s", widths[_i]));
    add_halves("two", "", "2");
    add_halves("epsilon", "", "1e-5");
    add_node("Pow", "x two", "squares");
    add_cast("squares", "cast", ONNX_TYPE(FLOAT16));
    add_node("ReduceMean", "cast", "mean");
    with_ints("axes", "-1");
    add_node("Add", "mean epsilon", "variance");
    add_node("Sqrt", "variance", "deviation");
    add_node("Reciprocal", "deviation", "scale");
    add_node("Mul", "x scale", "y");
    add_output("y");

    tg_tensor *x = random_tensor(TG_F16, TG_SHAPE(3, width), -25000, 25000);
    tg_onnx_known_input fed = {"x", .tensor = x};
    ck_assert_int_eq(import_model(&(tg_onnx_options){.inputs = &fed, .input_count = 1}), TG_OK);
    CHECK_NUMBERS(tg_graph_find_output(graph, "y"),
                  numbers_of(tg_rms_norm(tg_cast(x, TG_F64), -1, NULL, 1e-5)), 1e-3);
}
END_TEST

START_TEST(small_terms_survive_between_nodes)
{
    tg_dtype dtype = _i ? TG_BF16 : TG_F16;
    new_model(14);
    retype(add_floats("x", "3", "0.25 0.5 -1"), dtype);
    retype(add_floats("large", "", "8192"), dtype);
    add_node("Add", "x large", "sum");
    add_node("Sub", "sum large", "y");
    CHECK_TENSOR(import_output("y"), _i ? "bf16[3]" : "f16[3]", 0.25, 0.5, -1);
}
END_TEST

START_TEST(batch_norm_keeps_its_statistics_in_f32)
{
    new_model(15);
    add_halves("x", "1 1 1", "1000");
    add_floats("one", "1", "1");
    add_floats("zero", "1", "0");
    add_floats("variance", "1", "1e5");
    add_node("BatchNormalization", "x one zero zero variance", "y");
    CHECK_CLOSE(import_output("y"), "f16[1,1,1]", 5e-4, 3.1623);
}
END_TEST

START_TEST(rms_norm_keeps_its_scale_in_f32)
{
    new_model(23);
    add_halves("x", "2", "3 -3");
    add_floats("scale", "2", "1e5 2e5");
    add_node("RMSNormalization", "x scale", "y");
    CHECK_CLOSE(import_output("y"), "f32[2]", 1e-5, 1e5, -2e5);
}
END_TEST

START_TEST(sums_within_an_operator_do_not_overflow)
{
    new_model(13);
    add_halves("x", "2", "60000 60000");
    add_halves("w", "2 1", "1 1");
    add_node("Mean", "x x x", "mean");
    add_output("mean");
    add_node("MatMul", "x w", "product");
    add_node("Div", "product x", "ratio");
    add_output("ratio");
    add_node("LpNormalization", "x", "y");
    with_int("p", 1);
    CHECK_TENSOR(import_output("y"), "f16[2]", 0.5, 0.5);
    CHECK_TENSOR(tg_graph_find_output(graph, "mean"), "f16[2]", 60000, 60000);
    CHECK_TENSOR(tg_graph_find_output(graph, "ratio"), "f16[2]", 2, 2);
}
END_TEST

START_TEST(moving_a_computed_half_does_not_round_it)
{
    add_squares(13);
    add_integers("picks", "2", "0 2");
    add_node("Concat", "squares x", "joined");
    with_int("axis", 0);
    add_node("Gather", "joined picks", "picked");
    add_node("SplitToSequence", "picked", "parts");
    add_node("ConcatFromSequence", "parts", "whole");
    with_int("axis", 0);
    add_node("Sqrt", "whole", "y");
    CHECK_CLOSE(import_output("y"), "f16[2]", 5e-4, 300, 17.32);
}
END_TEST

START_TEST(an_output_is_rounded_but_its_readers_are_not)
{
    add_squares(13);
    add_output("squares");
    add_node("Sqrt", "squares", "y");
    CHECK_TENSOR(import_output("y"), "f16[2]", 300, 2);
    CHECK_TENSOR(tg_graph_find_output(graph, "squares"), "f16[2]", INFINITY, 4);
}
END_TEST

START_TEST(a_cast_to_a_half_and_straight_back_rounds)
{
    add_squares(13);
    add_cast("squares", "wide", ONNX_TYPE(FLOAT));
    add_output("wide");
    add_cast("wide", "narrow", ONNX_TYPE(FLOAT16));
    add_cast("narrow", "y", ONNX_TYPE(FLOAT));
    CHECK_TENSOR(import_output("y"), "f32[2]", INFINITY, 4);
    CHECK_TENSOR(tg_graph_find_output(graph, "wide"), "f32[2]", 90000, 4);
}
END_TEST

/* A converter keeps Max in f32, as it does Min, CumSum, Range and others. */
START_TEST(a_norm_survives_the_casts_around_an_operator_in_f32)
{
    new_model(13);
    add_halves("x", "2", "180 240");
    add_floats("epsilon", "", "1e-12");
    add_node("Mul", "x x", "squares");
    add_node("ReduceSum", "squares", "sum");
    add_cast("sum", "wide", ONNX_TYPE(FLOAT));
    add_node("Max", "wide epsilon", "bounded");
    add_cast("bounded", "narrow", ONNX_TYPE(FLOAT16));
    add_cast("narrow", "again", ONNX_TYPE(FLOAT16));
    add_node("Sqrt", _i ? "again" : "narrow", "norm");
    add_node("Div", "x norm", "y");
    CHECK_CLOSE(import_output("y"), "f16[2]", 3e-4, 0.6, 0.8);
}
END_TEST

START_TEST(positions_that_are_cast_to_halves_stay_apart)
{
    new_model(13);
    add_integers("positions", "3", "2049 4099 70000");
    add_halves("first", "", "2048");
    add_cast("positions", "halves", ONNX_TYPE(FLOAT16));
    add_node("Sub", "halves first", "offsets");
    add_cast("offsets", "y", ONNX_TYPE(INT64));
    add_node("Slice", "y start end", "shape");
    add_integers("start", "1", "0");
    add_integers("end", "1", "2");
    add_node("ConstantOfShape", "shape", "table");
    add_output("table");
    CHECK_TENSOR(import_output("y"), "i64[3]", 1, 2051, 67952);
    ck_assert_str_eq(type_of(tg_graph_find_output(graph, "table")), "f32[1,2051]");
}
END_TEST

START_TEST(weights_that_a_model_casts_are_rounded)
{
    new_model(13);
    add_floats("w", "", "2049");
    add_halves("x", "", "2048");
    add_cast("w", "half", ONNX_TYPE(FLOAT16));
    add_node("Sub", "half x", "y");
    CHECK_TENSOR(import_output("y"), "f16[]", 0);
}
END_TEST

START_TEST(a_uniform_draw_may_span_more_than_a_half_holds)
{
    new_model(13);
    add_halves("x", "100", "");
    add_node("RandomUniformLike", "x", "draws");
    with_real("low", -6e4F);
    with_real("high", 6e4F);
    add_node("Abs", "draws", "sizes");
    add_node("ReduceMax", "sizes", "y");
    double largest = numbers_of(import_output("y")).at[0];
    ck_assert_msg(largest > 3e4 && largest <= 6e4, "%g", largest);
}
END_TEST

START_TEST(a_bit_cast_sees_the_bits_of_the_half)
{
    add_squares(26);
    add_node("BitCast", "squares", "y");
    with_int("to", ONNX_TYPE(UINT16));
    CHECK_TENSOR(import_output("y"), "u16[2]", 0x7c00, 0x4400);
}
END_TEST

START_TEST(a_shape_is_computed_as_the_run_would)
{
    add_squares(13);
    add_halves("divisors", "2", "30000 2");
    add_node("Div", "squares divisors", "quotients");
    add_cast("quotients", "shape", ONNX_TYPE(INT64));
    add_node("ConstantOfShape", "shape", "y");
    ck_assert_str_eq(type_of(import_output("y")), "f32[3,2]");
}
END_TEST

START_TEST(outputs_have_the_dtypes_of_the_model)
{
    new_model(17);
    add_halves("x", "2 2", "1 0 0 1");
    add_halves("depth", "", "2");
    add_floats("values", "2", "0 1e5");
    add_node("LayerNormalization", "x x", "y mean");
    add_node("EyeLike", "y", "eye");
    with_int("dtype", ONNX_TYPE(FLOAT));
    add_node("RandomNormalLike", "y", "noise");
    add_node("Bernoulli", "x", "coins");
    with_int("dtype", ONNX_TYPE(FLOAT));
    add_node("OneHot", "x depth values", "hot");
    static const char *const types[][2] = {{"y", "f16[2,2]"},     {"mean", "f32[2,1]"},
                                           {"eye", "f32[2,2]"},   {"noise", "f16[2,2]"},
                                           {"coins", "f32[2,2]"}, {"hot", "f32[2,2,2]"}};
    for (int i = 0; i < TG_COUNT_OF(types); i++)
        add_output(types[i][0]);
    ck_assert_msg(import_model(NULL) == TG_OK, "%s", tg_graph_error(graph));
    for (int i = 0; i < TG_COUNT_OF(types); i++)
        ck_assert_str_eq(type_of(tg_graph_find_output(graph, types[i][0])), types[i][1]);
}
END_TEST

/* The figure after `label` in the statistics of the compiled graph. */
static long statistic(const char *label)
{
    char *text = tg_dump(graph, TG_DUMP_STATS, NULL, NULL);
    ck_assert_msg(text, "%s", tg_graph_error(graph));
    const char *line = strstr(text, label);
    ck_assert_ptr_nonnull(line);
    long figure = strtol(line + strlen(label), NULL, 10);
    free(text);
    return figure;
}

START_TEST(weights_stay_halves_in_memory)
{
    enum { ELEMENTS = 512 * 256 };
    new_model(13);
    add_input("ids", ONNX_TYPE(INT64), "4");
    retype(add_random_floats("table", "512 256", -1, 1), _i ? TG_BF16 : TG_F16);
    retype(add_random_floats("w", "512 256", -1, 1), _i ? TG_BF16 : TG_F16);
    add_node("Gather", "table ids", "x");
    add_node("Transpose", "w", "columns");
    add_node("MatMul", "x columns", "y");
    import_output("y");
    ck_assert_int_lt(statistic("weight bytes"), 2L * ELEMENTS * 2 * 9 / 8);
}
END_TEST

START_TEST(a_cache_is_not_copied_in_f32)
{
    enum { ELEMENTS = 4096 * 64 };
    new_model(23);
    add_input("x", ONNX_TYPE(FLOAT16), "1 1 1 64");
    add_input("past", ONNX_TYPE(FLOAT16), "1 1 4096 64");
    add_node("Tanh", "x", "row");
    if (_i) {
        add_node("Attention", "x row row - past past", "y joined");
    } else {
        add_node("Concat", "past row", "joined");
        with_int("axis", 2);
        add_node("Softmax", "x", "query");
        add_node("Transpose", "joined", "keys");
        with_ints("perm", "0 1 3 2");
        add_node("MatMul", "query keys", "y");
    }
    add_node("Identity", "joined", "present");
    add_output("present");
    import_output("y");
    ck_assert_str_eq(type_of(tg_graph_find_output(graph, "present")), "f16[1,1,4097,64]");
    ck_assert_int_lt(statistic("workspace bytes"), ELEMENTS);
}
END_TEST

START_TEST(scores_are_not_copied_in_f32_to_be_ranked)
{
    enum { ROWS = 64, WIDTH = 4096 };
    new_model(13);
    add_input("scores", ONNX_TYPE(FLOAT16), "64 4096");
    add_integers("k", "1", "5");
    add_node("TopK", "scores k", "y positions");
    ck_assert_str_eq(type_of(import_output("y")), "f16[64,5]");
    ck_assert_int_lt(statistic("workspace bytes"), (long)ROWS * WIDTH);
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    tcase_add_loop_test(tests, a_norm_that_is_spelled_out_does_not_overflow, 0, 2);
    tcase_add_loop_test(tests, a_converted_rms_norm_takes_large_activations, 0, 4);
    tcase_add_loop_test(tests, small_terms_survive_between_nodes, 0, 2);
    tcase_add_test(tests, batch_norm_keeps_its_statistics_in_f32);
    tcase_add_test(tests, rms_norm_keeps_its_scale_in_f32);
    tcase_add_test(tests, sums_within_an_operator_do_not_overflow);
    tcase_add_test(tests, moving_a_computed_half_does_not_round_it);
    tcase_add_test(tests, an_output_is_rounded_but_its_readers_are_not);
    tcase_add_test(tests, a_cast_to_a_half_and_straight_back_rounds);
    tcase_add_loop_test(tests, a_norm_survives_the_casts_around_an_operator_in_f32, 0, 2);
    tcase_add_test(tests, positions_that_are_cast_to_halves_stay_apart);
    tcase_add_test(tests, weights_that_a_model_casts_are_rounded);
    tcase_add_test(tests, a_uniform_draw_may_span_more_than_a_half_holds);
    tcase_add_test(tests, a_bit_cast_sees_the_bits_of_the_half);
    tcase_add_test(tests, a_shape_is_computed_as_the_run_would);
    tcase_add_test(tests, outputs_have_the_dtypes_of_the_model);
    tcase_add_loop_test(tests, weights_stay_halves_in_memory, 0, 2);
    tcase_add_loop_test(tests, a_cache_is_not_copied_in_f32, 0, 2);
    tcase_add_test(tests, scores_are_not_copied_in_f32_to_be_ranked);
}
