#include "network.h"

#include "folder.h"

#include <string.h>

static void expect_in_dump(tg_graph *g, tg_dump_format format, const char *after, const char *part)
{
    char *text = tg_dump(g, format, after, NULL);
    ck_assert_msg(text, "%s", tg_graph_error(g));
    ck_assert_msg(strstr(text, part), "no \"%s\" in:\n%.2000s", part, text);
    free(text);
}

START_TEST(every_stage_can_be_shown)
{
    tg_graph *g = new_network(1);
    int count = 0;
    for (; tg_stage_name(count); count++)
        expect_in_dump(g, TG_DUMP_IR, tg_stage_name(count), "tanh");
    ck_assert_str_eq(tg_stage_name(0), "input");
    ck_assert_str_eq(tg_stage_name(count - 1), "schedule");

    expect_in_dump(g, TG_DUMP_IR, "input", "softmax");
    expect_in_dump(g, TG_DUMP_IR, NULL, "kernel");
    expect_in_dump(g, TG_DUMP_IR, "schedule", "kernel_0");
    expect_in_dump(g, TG_DUMP_LLVM, NULL, "@kernel_0(");
    expect_in_dump(g, TG_DUMP_ASM, NULL, "kernel_0:");
    expect_in_dump(g, TG_DUMP_DOT, NULL, "subgraph cluster_");
    tg_graph_free(g);
}
END_TEST

START_TEST(statistics_count_equal_kernels_once)
{
    tg_graph *g = tg_graph_new(NULL);
    tg_output(g, "u", tg_neg(tg_input(g, "a", TG_F32, TG_SHAPE(100))));
    tg_output(g, "v", tg_neg(tg_input(g, "b", TG_F32, TG_SHAPE(7))));
    tg_output(g, "w", tg_neg(tg_input(g, "c", TG_F32, TG_SHAPE(100))));
    expect_in_dump(g, TG_DUMP_STATS, NULL,
                   "kernels                      3\n"
                   "distinct kernels             2\n"
                   "flops                        207\n");
    tg_graph_free(g);
}
END_TEST

START_TEST(the_signature_gives_the_type_of_each_input_and_output)
{
    tg_graph *g = tg_graph_new(NULL);
    tg_tensor *x = tg_input(g, "x", TG_I32, TG_SHAPE(tg_symbol(g, "n"), 3));
    tg_dim count = tg_computed_length(tg_input(g, "k", TG_I64, TG_SCALAR_SHAPE), "count", 3);
    tg_output(g, "y", tg_narrow(tg_cast(x, TG_F32), 1, 0, count));
    char *text = tg_dump(g, TG_DUMP_SIGNATURE, NULL, NULL);
    ck_assert_pstr_eq(text, "input x: i32[n,3]\ninput k: i64[]\noutput y: f32[n,count]\n");
    free(text);
    tg_graph_free(g);
}
END_TEST

START_TEST(a_name_in_a_picture_stays_text)
{
    tg_graph *g = tg_graph_new(NULL);
    tg_output(g, "y", tg_input(g, "\"];\n\\N &lt;", TG_F32, TG_SHAPE(2)));
    expect_in_dump(g, TG_DUMP_DOT, "input", "[label=\"\\\"]; \\\\N &amp;lt;\\nf32[2]\",");
    tg_graph_free(g);
}
END_TEST

START_TEST(a_picture_has_a_box_for_each_stored_value_and_none_for_weights)
{
    tg_graph *g = tg_graph_new(NULL);
    tg_tensor *x = tg_input(g, "x", TG_F32, TG_SHAPE(8, 32));
    tg_output(g, "y", tg_tanh(tg_matmul(x, tg_transpose(random_weights(g, 16, 32)))));
    expect_in_dump(g, TG_DUMP_DOT, "input",
                   "n2 [label=\"dot_general\\nwith f32[16,32]\\nf32[8,16]\"");
    expect_in_dump(g, TG_DUMP_DOT, NULL,
                   "label=\"kernel_0\";\n  n2 [label=\"dot_general tanh\\nwith f32[");
    expect_in_dump(g, TG_DUMP_DOT, NULL, "];\n  n1 -> n2;\n  n2 -> n3;\n}");
    tg_graph_free(g);
}
END_TEST

START_TEST(changes_list_what_each_pass_removed_and_added)
{
    tg_graph *g = tg_graph_new(NULL);
    tg_output(g, "y", tg_relu(tg_input(g, "x", TG_F32, TG_SHAPE(5))));
    expect_in_dump(g, TG_DUMP_CHANGES, NULL,
                   "lower-modules: from 1 operations to 3\n     -1 relu\n     +1 constant\n");
    expect_in_dump(g, TG_DUMP_CHANGES, NULL, "lower-complex: no change\n");
    expect_in_dump(g, TG_DUMP_CHANGES, "lower-modules", "     -1 relu(f32[5]) -> f32[5]\n");

    char *text = tg_dump(g, TG_DUMP_CHANGES, "fuse", NULL);
    ck_assert_str_eq(text, "fuse: from 4 operations to 5\n     +1 kernel(f32[5])\n");
    free(text);
    tg_graph_free(g);
}
END_TEST

START_TEST(the_environment_asks_for_dumps_of_each_compilation)
{
    setenv("TGRAPH_DUMP", "dumps", true);
    tg_graph *g = new_network(1);
    tg_tensor *x = tg_from_data(g, TG_F32, TG_SHAPE(2), (float[]){4, 9});
    float roots[2];
    for (int run = 0; run < 2; run++)
        ck_assert_int_eq(tg_read(tg_sqrt(x), roots, sizeof roots), TG_OK);
    ck_assert_float_eq(roots[1], 3);
    tg_program_free(compile_or_fail(g, NULL));
    shell("cd dumps && test $(ls | wc -l) = 10 && grep -q sqrt *-001-input.tg && "
          "grep -q kernel *-001-fused.tg && grep -q cluster *-001-fused.dot && "
          "grep -q flops *-001-stats.txt && grep -q -e '-1 softmax' *-002-changes.txt");

    setenv("TGRAPH_DUMP", "none/dumps", true);
    ck_assert_int_eq(tg_realize(tg_exp(x)), TG_ERR_IO);
    ck_assert_ptr_nonnull(strstr(tg_graph_error(g), "none/dumps for TGRAPH_DUMP"));
    unsetenv("TGRAPH_DUMP");
    tg_graph_free(g);
}
END_TEST

START_TEST(a_stage_must_exist_and_suit_the_format)
{
    static const struct {
        tg_dump_format format;
        const char *after, *cause;
    } requests[] = {
        {TG_DUMP_IR, "polish", "the stages are input, "},
        {TG_DUMP_DOT, "schedule", "only the tensor graph"},
        {TG_DUMP_ASM, "input", "only after \"schedule\""},
        {TG_DUMP_CHANGES, "input", "is no pass"},
        {99, NULL, "no dump format 99"},
    };
    tg_graph *g = new_network(1);
    ck_assert_ptr_null(tg_dump(g, requests[_i].format, requests[_i].after, NULL));
    ck_assert_msg(strstr(tg_graph_error(g), requests[_i].cause), "%s", tg_graph_error(g));
    tg_graph_free(g);
}
END_TEST

void add_tests(TCase *tests)
{
    use_folder(tests);
    tcase_add_test(tests, every_stage_can_be_shown);
    tcase_add_test(tests, statistics_count_equal_kernels_once);
    tcase_add_test(tests, the_signature_gives_the_type_of_each_input_and_output);
    tcase_add_test(tests, a_name_in_a_picture_stays_text);
    tcase_add_test(tests, a_picture_has_a_box_for_each_stored_value_and_none_for_weights);
    tcase_add_test(tests, changes_list_what_each_pass_removed_and_added);
    tcase_add_test(tests, the_environment_asks_for_dumps_of_each_compilation);
    tcase_add_loop_test(tests, a_stage_must_exist_and_suit_the_format, 0, 5);
}
