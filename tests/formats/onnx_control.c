/* Branches, loops, functions, sequences, and results whose size depends on the data. */
#include "formats/models.h"

#include <stdlib.h>
#include <string.h>

/* An i64 scalar of that value which the import cannot know, since it is drawn at random. */
static void add_unknown(const char *name, const char *value)
{
    add_integers("value", "", value);
    add_node("RandomUniform", "", "draw");
    add_node("CastLike", "draw value", "nothing");
    add_node("Add", "value nothing", name);
}

static bool is_compiled_with(const char *op)
{
    char *text = tg_dump(graph, TG_DUMP_IR, NULL, NULL);
    ck_assert_msg(text, "%s", tg_graph_error(graph));
    bool found = strstr(text, op);
    free(text);
    return found;
}

static void add_if(const char *condition, const char *then_op, const char *else_op)
{
    add_node("If", condition, "y");
    for (int i = 0; i < 2; i++) {
        begin_body();
        add_node(i ? else_op : then_op, "x", "result");
        with_graph(i ? "else_branch" : "then_branch", end_body("", "result"));
    }
}

START_TEST(a_run_chooses_the_branch)
{
    new_model(17);
    add_floats("x", "2", "4 9");
    add_unknown("n", _i ? "1" : "0");
    add_node("Cast", "n", "c");
    with_int("to", ONNX_TYPE(BOOL));
    add_if("c", "Sqrt", "Neg");
    CHECK_TENSOR(import_output("y"), "f32[2]", _i ? 2 : -4, _i ? 3 : -9);
}
END_TEST

START_TEST(a_known_condition_allows_branches_of_other_types)
{
    new_model(17);
    add_input("x", ONNX_TYPE(FLOAT), "n 3");
    add_integers("two", "1", "2");
    add_node("Shape", "x", "shape");
    add_node("Size", "shape", "rank");
    add_node("Equal", "rank two", "c");
    add_if("c", "Transpose", "Shape");
    ck_assert_str_eq(type_of(import_output("y")), "f32[3,n]");
}
END_TEST

/* Doubles x while it is below `limit`, and gives each value that it had. */
static void add_doubling_loop(const char *inputs, const char *condition)
{
    add_floats("limit", "", "20");
    add_node("Loop", inputs, "last all");
    begin_body();
    add_node("Add", "now now", "next");
    add_node("Less", "next limit", "below");
    with_graph("body", end_body("step on now", condition));
}

START_TEST(a_symbolic_count_stays_a_loop)
{
    new_model(17);
    add_input("x", ONNX_TYPE(FLOAT), "");
    add_input("like", ONNX_TYPE(FLOAT), "n");
    add_node("Size", "like", "count");
    add_doubling_loop("count - x", "on next now");
    ck_assert_str_eq(type_of(import_output("all")), "f32[n]");
    ck_assert(is_compiled_with("scan"));
}
END_TEST

START_TEST(a_condition_or_the_count_ends_a_loop)
{
    new_model(17);
    add_floats("x", "", "3");
    add_integers("count", "", _i ? "2" : "9223372036854775807");
    add_node("Cast", "count", "on");
    with_int("to", ONNX_TYPE(BOOL));
    add_doubling_loop("count on x", "below next now");
    add_output("last");
    CHECK_NUMBERS(import_output("all"), _i ? NUMBERS(3, 6) : NUMBERS(3, 6, 12), 0);
    CHECK_TENSOR(tg_graph_find_output(graph, "last"), "f32[]", _i ? 12 : 24);
}
END_TEST

static void add_growing_loop(void)
{
    add_floats("x", "1", "5");
    add_node("Loop", "count - x", "y");
    begin_body();
    add_node("Concat", "now x", "next");
    with_int("axis", 0);
    with_graph("body", end_body("step on now", "on next"));
}

START_TEST(a_loop_whose_shapes_change_is_unrolled)
{
    new_model(17);
    add_integers("count", "", "3");
    add_growing_loop();
    CHECK_TENSOR(import_output("y"), "f32[4]", 5, 5, 5, 5);
}
END_TEST

START_TEST(unrolling_has_a_limit)
{
    new_model(17);
    add_integers("count", "", "1000000000");
    add_growing_loop();
    import_model(NULL);
    CHECK_ERROR(TG_ERR_UNSUPPORTED,
                "Loop (opset 17) at node 0: unrolling over 1024 steps is not supported");
}
END_TEST

START_TEST(a_sequence_grows_in_a_loop)
{
    new_model(17);
    add_floats("x", "3", "1 2 3");
    add_integers("front", "", "0");
    add_node("SplitToSequence", "x", "parts");
    add_node("SequenceLength", "parts", "count");
    add_node("SequenceEmpty", "", "none");
    add_node("Loop", "count - none", "reversed");
    begin_body();
    add_node("SequenceAt", "parts step", "part");
    add_node("SequenceInsert", "now part front", "next");
    with_graph("body", end_body("step on now", "on next"));
    add_node("ConcatFromSequence", "reversed", "y");
    with_int("axis", 0);
    CHECK_TENSOR(import_output("y"), "f32[3]", 3, 2, 1);
}
END_TEST

START_TEST(a_scan_follows_its_axes_and_directions)
{
    new_model(17);
    add_floats("x", "2 3", "1 2 3 4 5 6");
    add_floats("zeros", "2", "");
    add_node("Scan", "zeros x", "total y");
    with_int("num_scan_inputs", 1);
    with_ints("scan_input_axes", "-1");
    with_ints("scan_input_directions", "1");
    with_ints("scan_output_axes", "1");
    begin_body();
    add_node("Add", "sum column", "next");
    with_graph("body", end_body("sum column", "next next"));
    CHECK_TENSOR(import_output("y"), "f32[2,3]", 3, 5, 6, 6, 11, 15);
}
END_TEST

START_TEST(a_function_takes_attributes_and_optional_inputs)
{
    new_model(17);
    begin_body();
    add_node("Clip", "x low", "clipped");
    add_node("CumSum", "clipped axis", "y");
    with_reference("reverse", "backwards");
    end_function("Sums", "x axis low", "y");

    add_floats("x", "3", "-1 2 3");
    add_floats("zero", "", "0");
    add_integers("first", "", "0");
    add_call("Sums", "x first", "forward");
    add_call("Sums", "x first zero", "backward");
    with_int("backwards", 1);
    add_output("forward");
    CHECK_TENSOR(import_output("backward"), "f32[3]", 5, 5, 3);
    CHECK_TENSOR(tg_graph_find_output(graph, "forward"), "f32[3]", -1, 1, 4);
}
END_TEST

START_TEST(a_function_that_calls_itself_is_refused)
{
    new_model(17);
    begin_body();
    add_call("Again", "x", "y");
    end_function("Again", "x", "y");
    add_floats("x", "", "0");
    add_call("Again", "x", "y");
    import_model(NULL);
    CHECK_ERROR(TG_ERR_UNSUPPORTED, "Again (opset 17) at node 0: nesting over 32 bodies and "
                                    "functions is not supported");
}
END_TEST

START_TEST(missing_operators_are_found_in_bodies)
{
    new_model(17);
    add_if("c", "Sqrt", "Teleport");
    import_model(NULL);
    CHECK_ERROR(TG_ERR_UNSUPPORTED,
                "1 operator is not supported:\n  Teleport (opset 17) at node 0");
}
END_TEST

START_TEST(a_length_from_the_data_is_a_symbol_for_later_nodes)
{
    new_model(17);
    add_input("x", ONNX_TYPE(FLOAT), "n 4");
    add_node("NonZero", "x", "places");
    add_node("Shape", "places", "shape");
    add_node("ConstantOfShape", "shape", "y");
    ck_assert_str_eq(type_of(import_output("y")), "f32[2,NonZero_0]");
}
END_TEST

START_TEST(a_run_may_decide_a_range_or_a_slice)
{
    new_model(17);
    add_unknown("n", "5");
    add_integers("one", "", "1");
    add_integers("back", "1", "-2");
    add_integers("far", "1", "-9223372036854775808");
    add_node("Range", "one n one", "range");
    add_node("Sub", "back nothing", "start");
    add_node("Slice", "range start far - back", "y");
    CHECK_NUMBERS(import_output("y"), NUMBERS(3, 1), 0);
}
END_TEST

START_TEST(random_operators_follow_the_key)
{
    double draws[2][2];
    for (int seed = 0; seed < 2; seed++) {
        const char *name = seed ? "second" : "first";
        new_model(17);
        add_node("RandomNormal", "", "a");
        add_node("RandomNormal", "", "b");
        add_node("SequenceConstruct", "a b", "both");
        add_node("ConcatFromSequence", "both", name);
        with_int("axis", 0);
        with_int("new_axis", 1);
        add_output(name);
        import_model(&(tg_onnx_options){.random_key = tg_random_key(graph, (uint64_t)seed)});
        memcpy(draws[seed], numbers_of(tg_graph_find_output(graph, name)).at, sizeof draws[seed]);
    }
    ck_assert_double_ne(draws[0][0], draws[0][1]);
    ck_assert_double_ne(draws[0][0], draws[1][0]);
}
END_TEST

START_TEST(nodes_may_come_in_any_order)
{
    new_model(16);
    add_floats("x", "2", "1 2");
    begin_body();
    add_node("Neg", "inner", "negated");
    add_node("Add", "captured x", "inner");
    TgOnnx__GraphProto *then_branch = end_body("", "negated");
    begin_body();
    TgOnnx__GraphProto *else_branch = end_body("", "x");
    add_node("Add", "chosen x", "y");
    add_node("If", "holds", "chosen");
    with_graph("then_branch", then_branch);
    with_graph("else_branch", else_branch);
    add_node("Cast", "one", "holds");
    with_int("to", ONNX_TYPE(BOOL));
    add_node("Mul", "x x", "captured");
    add_floats("one", "", "1");
    CHECK_TENSOR(import_output("y"), "f32[2]", -1, -4);
}
END_TEST

START_TEST(a_body_reads_an_outer_name_until_it_defines_its_own)
{
    new_model(16);
    add_floats("x", "2", "1 2");
    add_integers("holds", "", "1");
    begin_body();
    if (_i)
        add_node("Identity", "sum", "result");
    add_node("Neg", "x", "negated");
    add_node("Mul", "x x", "x");
    add_node("Add", "x negated", "sum");
    TgOnnx__GraphProto *branch = end_body("", _i ? "result" : "sum");
    add_node("If", "holds", "y");
    with_graph("then_branch", branch);
    with_graph("else_branch", branch);
    CHECK_TENSOR(import_output("y"), "f32[2]", 0, 2);
}
END_TEST

START_TEST(a_cycle_of_nodes_is_refused)
{
    new_model(16);
    add_node("Neg", "b", "a");
    add_node("Neg", "a", "b");
    add_output("a");
    import_model(NULL);
    CHECK_ERROR(TG_ERR_FORMAT, "'a' depends on itself");
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    tcase_add_loop_test(tests, a_run_chooses_the_branch, 0, 2);
    tcase_add_test(tests, a_known_condition_allows_branches_of_other_types);
    tcase_add_test(tests, a_symbolic_count_stays_a_loop);
    tcase_add_loop_test(tests, a_condition_or_the_count_ends_a_loop, 0, 2);
    tcase_add_test(tests, a_loop_whose_shapes_change_is_unrolled);
    tcase_add_test(tests, unrolling_has_a_limit);
    tcase_add_test(tests, a_sequence_grows_in_a_loop);
    tcase_add_test(tests, a_scan_follows_its_axes_and_directions);
    tcase_add_test(tests, a_function_takes_attributes_and_optional_inputs);
    tcase_add_test(tests, a_function_that_calls_itself_is_refused);
    tcase_add_test(tests, missing_operators_are_found_in_bodies);
    tcase_add_test(tests, a_length_from_the_data_is_a_symbol_for_later_nodes);
    tcase_add_test(tests, a_run_may_decide_a_range_or_a_slice);
    tcase_add_test(tests, random_operators_follow_the_key);
    tcase_add_test(tests, nodes_may_come_in_any_order);
    tcase_add_loop_test(tests, a_body_reads_an_outer_name_until_it_defines_its_own, 0, 2);
    tcase_add_test(tests, a_cycle_of_nodes_is_refused);
}
