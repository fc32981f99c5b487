#include "network.h"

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
    expect_in_dump(g, TG_DUMP_DOT, NULL, "subgraph cluster_0");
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

START_TEST(a_name_in_a_picture_stays_text)
{
    tg_graph *g = tg_graph_new(NULL);
    tg_output(g, "y", tg_input(g, "\"];\n\\N &lt;", TG_F32, TG_SHAPE(2)));
    expect_in_dump(g, TG_DUMP_DOT, "input", "[label=\"\\\"]; \\\\N &amp;lt;\\nf32[2]\",");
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
    tcase_add_test(tests, every_stage_can_be_shown);
    tcase_add_test(tests, statistics_count_equal_kernels_once);
    tcase_add_test(tests, a_name_in_a_picture_stays_text);
    tcase_add_loop_test(tests, a_stage_must_exist_and_suit_the_format, 0, 4);
}
