/* Models that would take too long to import. */
#include "folder.h"
#include "formats/models.h"

#include <stdio.h>
#include <string.h>

static void check_refused(const char *cause)
{
    ck_assert_int_eq(import_model(NULL), TG_ERR_UNSUPPORTED);
    ck_assert_msg(strstr(tg_graph_error(graph), cause), "%s", tg_graph_error(graph));
    tg_graph_clear_error(graph);
}

static const char too_expanded[] = "functions and sequences than the limit of 262144";
static const char too_many_steps[] = "computing it from constants takes more steps than the limit";

START_TEST(a_file_past_the_size_of_protobuf_is_refused_unread)
{
    shell("truncate -s 2G model.onnx");
    tg_load_onnx_file(graph, "model.onnx", NULL);
    CHECK_ERROR(TG_ERR_UNSUPPORTED, "model.onnx: there are more bytes in a protobuf message than "
                                    "the limit of 2147483647");
}
END_TEST

START_TEST(functions_that_double_at_each_level_are_refused)
{
    enum { LEVELS = 30 };
    static char names[LEVELS][sizeof "F00"];
    new_model(17);
    for (int level = 0; level < LEVELS; level++) {
        snprintf(names[level], sizeof names[level], "F%02u", (unsigned)level % LEVELS);
        begin_body();
        if (level) {
            add_call(names[level - 1], "x", "half");
            add_call(names[level - 1], "half", "y");
        }
        end_function(names[level], "x", level ? "y" : "x");
    }
    add_floats("x", "", "0");
    add_call(names[LEVELS - 1], "x", "y");
    check_refused(too_expanded);
}
END_TEST

START_TEST(copies_of_a_long_sequence_count_as_nodes)
{
    new_model(17);
    add_input("x", ONNX_TYPE(FLOAT), "30000");
    add_integers("count", "", "1000");
    add_node("SplitToSequence", "x", "parts");
    add_node("Loop", "count - parts", "y");
    begin_body();
    add_node("SequenceErase", "now", "next");
    with_graph("body", end_body("step on now", "on next"));
    check_refused(too_expanded);
}
END_TEST

START_TEST(the_parts_of_all_splits_count_as_nodes)
{
    new_model(17);
    add_input("x", ONNX_TYPE(FLOAT), "2000");
    add_node("SplitToSequence", "x", "rows");
    add_node("SequenceMap", "rows", "y");
    begin_body();
    add_node("SplitToSequence", "x", "parts");
    with_graph("body", end_body("row", "row"));
    check_refused(too_expanded);
}
END_TEST

START_TEST(a_sequence_has_a_limit_on_its_parts)
{
    new_model(17);
    add_input("x", ONNX_TYPE(FLOAT), "65537");
    add_node("SplitToSequence", "x", "parts");
    check_refused("a sequence of 65537 parts is not supported");
}
END_TEST

static void add_ones(const char *name, const char *count)
{
    add_integers("one", "1", "1");
    add_integers("count", "1", count);
    add_node("Expand", "one count", name);
}

START_TEST(an_operand_that_shapes_its_node_is_short)
{
    new_model(17);
    add_ones("ones", "1048577");
    add_node("ConstantOfShape", "ones", "y");
    check_refused("'ones' has 1048577 elements, above the limit of 1048576");
}
END_TEST

START_TEST(a_shape_that_is_dear_to_compute_is_refused)
{
    new_model(17);
    add_ones("ones", "1000000000000");
    add_node("ReduceMax", "ones", "shape");
    add_node("ConstantOfShape", "shape", "y");
    check_refused(too_many_steps);
}
END_TEST

START_TEST(counting_the_rows_of_an_endless_loop_ends)
{
    new_model(17);
    add_floats("x", "", "1");
    add_node("Equal", "x x", "true");
    add_node("Loop", "- true", "rows");
    begin_body();
    with_graph("body", end_body("step on", "on x"));
    check_refused("unrolling over 1024 steps"); /* which is tried last */
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    use_folder(tests);
    tcase_add_test(tests, a_file_past_the_size_of_protobuf_is_refused_unread);
    tcase_add_test(tests, functions_that_double_at_each_level_are_refused);
    tcase_add_test(tests, copies_of_a_long_sequence_count_as_nodes);
    tcase_add_test(tests, the_parts_of_all_splits_count_as_nodes);
    tcase_add_test(tests, a_sequence_has_a_limit_on_its_parts);
    tcase_add_test(tests, an_operand_that_shapes_its_node_is_short);
    tcase_add_test(tests, a_shape_that_is_dear_to_compute_is_refused);
    tcase_add_test(tests, counting_the_rows_of_an_endless_loop_ends);
}
