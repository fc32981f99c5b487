/* Shape arithmetic folds at import, whether the lengths are numbers or symbols. */
#include "formats/models.h"
#include "ir/type.h"
#include "support/vec.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Defines the scalars "b" and "n" as the first two lengths of the input "x". */
static void new_model_with_lengths(void)
{
    new_model(18);
    add_input("x", ONNX_TYPE(FLOAT), "batch length 6");
    add_integers("zero", "", "0");
    add_integers("one", "", "1");
    add_integers("first", "1", "0");
    add_integers("rest", "1", "-1");
    add_node("Shape", "x", "shape");
    add_node("Gather", "shape zero", "b");
    add_node("Gather", "shape one", "n");
}

static void add_concat(const char *parts, const char *result)
{
    add_node("Concat", parts, result);
    with_int("axis", 0);
}

START_TEST(a_dynamic_axis_without_a_name_is_named_for_its_input)
{
    new_model(18);
    add_input("x", ONNX_TYPE(FLOAT), "? rows ?");
    ck_assert_str_eq(type_of(import_output("x")), "f32[x_0,rows,x_2]");
}
END_TEST

START_TEST(a_reshape_to_gathered_lengths_stays_symbolic)
{
    new_model_with_lengths();
    add_integers("three", "1", "3");
    add_node("Mul", "b n", "rows");
    add_node("Unsqueeze", "rows first", "row_list");
    add_concat("row_list three rest", "target");
    add_node("Reshape", "x target", "y");
    ck_assert_str_eq(type_of(import_output("y")), "f32[batch*length,3,2]");
}
END_TEST

/* How PyTorch exports expand(batch, -1, length). */
START_TEST(comparisons_that_the_bounds_decide_fold_away)
{
    new_model_with_lengths();
    add_floats("column", "1 5 1", "");
    add_integers("ones", "3", "1 1 1");
    add_node("Unsqueeze", "b first", "b_list");
    add_node("Unsqueeze", "n first", "n_list");
    add_concat("b_list rest n_list", "wanted");
    add_node("Mul", "ones rest", "markers");
    add_node("Equal", "wanted markers", "kept");
    add_node("Where", "kept ones wanted", "target");
    add_node("Expand", "column target", "y");
    ck_assert_str_eq(type_of(import_output("y")), "f32[batch,5,length]");
}
END_TEST

START_TEST(an_open_end_of_a_slice_survives_beside_a_symbol)
{
    new_model_with_lengths();
    add_integers("open", "1", "9223372036854775807");
    add_integers("starts", "2", "0 2");
    add_integers("axes", "2", "1 2");
    add_node("Unsqueeze", "n first", "n_list");
    add_concat("n_list open", "ends");
    add_node("Slice", "x starts ends axes", "y");
    ck_assert_str_eq(type_of(import_output("y")), "f32[batch,length,4]");
}
END_TEST

/* How PyTorch exports the shape of x[i, j, k] = y. */
START_TEST(an_empty_slice_of_a_shape_folds)
{
    new_model_with_lengths();
    add_integers("three", "1", "3");
    add_node("Slice", "shape three three", "nothing");
    add_concat("shape nothing", "target");
    add_node("Reshape", "x target", "y");
    ck_assert_str_eq(type_of(import_output("y")), "f32[batch,length,6]");
}
END_TEST

START_TEST(the_last_row_of_a_symbolic_axis_broadcasts)
{
    new_model_with_lengths();
    add_integers("open", "1", "9223372036854775807");
    add_node("Slice", "x rest open first", "last");
    add_node("Sub", "x last", "y");
    import_output("y");
    tg_program *program = tg_compile(graph, NULL);
    float x[12] = {9, [6] = 2}, y[12];
    tg_buffer input = {x, TG_F32, TG_SHAPE(2, 1, 6)}, output = {y, TG_F32, TG_SHAPE(2, 1, 6)};
    ck_assert_int_eq(tg_program_run(program, &input, &output, NULL), TG_OK);
    ck_assert(y[0] == 7 && y[6] == 0);
    tg_program_free(program);
}
END_TEST

static int64_t expected_result(int op, int64_t a, int64_t b)
{
    const int64_t results[] = {a + b,         a - b,         a * b,  a / b,
                               a < b ? a : b, a > b ? a : b, a == b, a<b, a <= b, a> b,
                               a >= b};
    return results[op];
}

static const char *const arithmetic[] = {"Add",         "Sub",     "Mul",           "Div",
                                         "Min",         "Max",     "Equal",         "Less",
                                         "LessOrEqual", "Greater", "GreaterOrEqual"};

/* The length of the output is op(batch - 3, length + 1) + 100, and so must fold. */
START_TEST(folded_arithmetic_agrees_with_c_at_every_size)
{
    new_model_with_lengths();
    add_integers("three", "", "3");
    add_integers("hundred", "", "100");
    add_node("Sub", "b three", "left");
    add_node("Add", "n one", "right");
    add_node(arithmetic[_i], "left right", "result");
    add_node("CastLike", "result hundred", "integer");
    add_node("Add", "integer hundred", "count");
    add_node("Range", "zero count one", "y");
    import_output("y");

    tg_program *program = tg_compile(graph, NULL);
    ck_assert_msg(program, "%s", tg_graph_error(graph));
    for (int64_t batch = 0; batch < 8; batch++) {
        for (int64_t length = 0; length < 4; length++) {
            tg_buffer x = {NULL, TG_F32, TG_SHAPE(batch, length, 6)};
            tg_buffer y;
            ck_assert_int_eq(tg_program_infer(program, &x, &y, NULL, NULL), TG_OK);
            ck_assert_int_eq(y.shape.at[0], expected_result(_i, batch - 3, length + 1) + 100);
        }
    }
    tg_program_free(program);
}
END_TEST

START_TEST(a_shape_may_come_from_any_constant_arithmetic)
{
    new_model(18);
    add_floats("x", "6", "1 2 3 4 5 6");
    add_floats("squares", "2", "9 4");
    add_node("Sqrt", "squares", "roots");
    add_node("Cast", "roots", "target");
    with_int("to", ONNX_TYPE(INT64));
    add_node("Reshape", "x target", "y");
    CHECK_TENSOR(import_output("y"), "f32[3,2]", 1, 2, 3, 4, 5, 6);
}
END_TEST

START_TEST(a_long_chain_of_constants_needs_no_stack)
{
    enum { STEPS = 20000 };
    tg_arena names = {};
    new_model(18);
    add_integers("v0", "1", "0");
    add_integers("one", "1", "1");
    for (int i = 0; i < STEPS; i++)
        add_node("Add", tg_format(&names, "v%d one", i), tg_format(&names, "v%d", i + 1));
    add_node("ConstantOfShape", tg_format(&names, "v%d", STEPS), "y");
    ck_assert_int_eq(tg_length(import_output("y"), 0), STEPS);
    tg_arena_free(&names);
}
END_TEST

START_TEST(a_shape_from_an_input_needs_its_elements)
{
    new_model(18);
    add_input("size", ONNX_TYPE(INT64), "2");
    add_node("Abs", "size", "target");
    add_floats("x", "", "1");
    add_node("Expand", "x target", "y");
    add_output("y");
    tg_onnx_known_input size = {"size", {_i ? (int64_t[]){-2, 5} : NULL, TG_I64, TG_SHAPE(2)}};
    import_model(&(tg_onnx_options){.inputs = &size, .input_count = 1});
    if (_i)
        ck_assert_str_eq(type_of(tg_graph_find_output(graph, "y")), "f32[2,5]");
    else
        CHECK_ERROR(TG_ERR_UNSUPPORTED,
                    "Expand (opset 18) at node 1: the elements of 'target' must be known "
                    "at import, but they depend on input 'size'");
}
END_TEST

typedef struct {
    const char *op, *operand, *rounding;
} scaling;

static const scaling scalings[] = {{"Mul", "1.5", "Floor"},
                                   {"Mul", "0.25", "Ceil"},
                                   {"Div", "3", "Ceil"},
                                   {"Div", "2.5", "Floor"},
                                   {"Div", "7", "Identity"}};

/* The length of the output is int(rounding(op(float(length) - 4, operand))) + 100. */
static void add_scaling(scaling how)
{
    new_model_with_lengths();
    add_floats("four", "", "4");
    add_floats("operand", "", how.operand);
    add_integers("hundred", "", "100");
    add_node("CastLike", "shape four", "reals");
    add_node("Gather", "reals one", "real");
    add_node("Sub", "real four", "shifted");
    add_node(how.op, "shifted operand", "scaled");
    add_node(how.rounding, "scaled", "rounded");
    add_node("CastLike", "rounded one", "integer");
    add_node("Add", "integer hundred", "count");
    add_node("Expand", "one count", "y");
    add_output("y");
}

START_TEST(a_length_that_passes_through_floats_comes_out_as_they_round)
{
    add_scaling(scalings[_i]);
    ck_assert_int_eq(import_model(NULL), TG_OK);
    tg_program *program = tg_compile(graph, NULL);
    ck_assert_msg(program, "%s", tg_graph_error(graph));
    float operand = strtof(scalings[_i].operand, NULL);
    for (int64_t length = 0; length < 50; length++) {
        float shifted = (float)length - 4;
        float scaled = *scalings[_i].op == 'M' ? shifted * operand : shifted / operand;
        char rounding = *scalings[_i].rounding;
        scaled = rounding == 'F' ? floorf(scaled) : scaled;
        scaled = rounding == 'C' ? ceilf(scaled) : scaled;

        tg_buffer x = {NULL, TG_F32, TG_SHAPE(0, length, 6)}, y;
        ck_assert_int_eq(tg_program_infer(program, &x, &y, NULL, NULL), TG_OK);
        ck_assert_int_eq(y.shape.at[0], (int64_t)scaled + 100);
    }
    tg_program_free(program);
}
END_TEST

/* As floats 10 * 0.7 is 7, but as fractions it is just below. */
START_TEST(a_product_that_rounds_is_not_folded)
{
    add_scaling((scaling){"Mul", "0.7", "Floor"});
    import_model(NULL);
    CHECK_ERROR(TG_ERR_UNSUPPORTED,
                "Expand (opset 18) at node 10: the elements of 'count' must be "
                "known at import, but they depend on the symbolic length 'length'");
}
END_TEST

static const struct {
    const char *op, *inputs, *shape;
} meetings[] = {
    {"Mul", "x z", "2 b 1"},         {"Max", "z x z", "2 b 1"},  {"Where", "positive x z", "2 b 1"},
    {"Expand", "x target", "2 b 1"}, {"MatMul", "x z", "b 1 1"}, {"Add", "x z", "2 3 1"},
};

static tg_status run_meeting(tg_program *program, int which, int64_t a, int64_t b, tg_buffer *y)
{
    static float x[] = {1, -2, 3}, z[] = {4, 5, -6, -7, 8, 9};
    bool is_stack = !strcmp(meetings[which].op, "MatMul");
    tg_buffer inputs[] = {{x, TG_F32, is_stack ? TG_SHAPE(a, 1, 1) : TG_SHAPE(a, 1)},
                          {z, TG_F32, is_stack ? TG_SHAPE(b, 1, 1) : TG_SHAPE(2, b, 1)}};
    return tg_program_produce(program, inputs, y, NULL);
}

static tg_program *compile_meeting(int which, const tg_onnx_options *options)
{
    new_model(18);
    add_input("x", ONNX_TYPE(FLOAT), strcmp(meetings[which].op, "MatMul") ? "a 1" : "a 1 1");
    add_input("z", ONNX_TYPE(FLOAT), meetings[which].shape);
    add_node("Shape", "z", "target");
    add_node("Abs", "z", "size");
    add_node("Equal", "z size", "positive");
    add_node(meetings[which].op, meetings[which].inputs, "y");
    add_output("y");
    ck_assert_int_eq(import_model(options), TG_OK);
    tg_program *program = tg_graph_into_program(graph, NULL, NULL);
    graph = tg_graph_new(NULL);
    return program;
}

START_TEST(a_length_of_1_at_run_time_broadcasts_as_a_fixed_one_does)
{
    bool has_b = strchr(meetings[_i].shape, 'b');
    tg_program *symbolic = compile_meeting(_i, NULL);
    tg_buffer got, expected;
    static const int64_t lengths[][2] = {{1, 3}, {3, 3}, {3, 1}, {0, 0}};
    for (int i = 0; i < (has_b ? TG_COUNT_OF(lengths) : 2); i++) {
        int64_t a = lengths[i][0], b = lengths[i][1];
        tg_dimension fixed[] = {{"a", a, a}, {"b", b, b}};
        tg_program *plain = compile_meeting(_i, &(tg_onnx_options){fixed, 1 + has_b});
        ck_assert_int_eq(run_meeting(symbolic, _i, a, b, &got), TG_OK);
        ck_assert_int_eq(run_meeting(plain, _i, a, b, &expected), TG_OK);
        ck_assert(tg_ints_equal(&got.shape, &expected.shape));
        for (int64_t j = 0; j < count_in(got.shape); j++)
            ck_assert_float_eq(((float *)got.data)[j], ((float *)expected.data)[j]);
        free(got.data);
        free(expected.data);
        tg_program_free(plain);
    }
    ck_assert_int_eq(run_meeting(symbolic, _i, 2, 3, &got), TG_ERR_SHAPE);
    ck_assert_int_eq(run_meeting(symbolic, _i, 0, 3, &got), TG_ERR_SHAPE);
    tg_program_free(symbolic);
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    tcase_add_loop_test(tests, a_length_of_1_at_run_time_broadcasts_as_a_fixed_one_does, 0,
                        TG_COUNT_OF(meetings));
    tcase_add_test(tests, a_dynamic_axis_without_a_name_is_named_for_its_input);
    tcase_add_test(tests, a_reshape_to_gathered_lengths_stays_symbolic);
    tcase_add_test(tests, comparisons_that_the_bounds_decide_fold_away);
    tcase_add_test(tests, an_open_end_of_a_slice_survives_beside_a_symbol);
    tcase_add_test(tests, an_empty_slice_of_a_shape_folds);
    tcase_add_test(tests, the_last_row_of_a_symbolic_axis_broadcasts);
    tcase_add_loop_test(tests, folded_arithmetic_agrees_with_c_at_every_size, 0,
                        TG_COUNT_OF(arithmetic));
    tcase_add_test(tests, a_shape_may_come_from_any_constant_arithmetic);
    tcase_add_test(tests, a_long_chain_of_constants_needs_no_stack);
    tcase_add_loop_test(tests, a_shape_from_an_input_needs_its_elements, 0, 2);
    tcase_add_loop_test(tests, a_length_that_passes_through_floats_comes_out_as_they_round, 0,
                        TG_COUNT_OF(scalings));
    tcase_add_test(tests, a_product_that_rounds_is_not_folded);
}
