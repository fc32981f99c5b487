#include "tensors.h"

#include <stdlib.h>
#include <string.h>

static const char model[] = "dim n in 1..8\n"
                            "require 3 <= n \"needs three\"\n"
                            "input %x: f32[n]\n"
                            "%root = sqrt(%x)\n"
                            "%sum = reduce(%root, combine=add, axes=[0])\n"
                            "output root = %root\n"
                            "output sum = %sum\n";

static tg_status load(tg_graph *g, const char *text)
{
    return tg_load_text(g, text, strlen(text));
}

/* Runs the output "more" on the first `length` square numbers. */
static tg_status run_more(tg_graph *g, int length, float *more, tg_error *error)
{
    tg_program *program = tg_compile(
        g, &(tg_compile_options){.outputs = (const char *[]){"more"}, .output_count = 1});
    ck_assert_msg(program, "%s", tg_graph_error(g));
    tg_buffer input = {(float[]){1, 4, 9, 16}, TG_F32, TG_SHAPE(length)}, output = {more, TG_F32};
    tg_status status = tg_program_run(program, &input, &output, error);
    tg_program_free(program);
    return status;
}

static void load_and_extend(void)
{
    ck_assert_int_eq(load(graph, model), TG_OK);
    tg_tensor *last =
        tg_take(tg_graph_find_output(graph, "root"), tg_integer(graph, TG_I32, -1), 0);
    ck_assert_int_eq(tg_output(graph, "more", tg_add(tg_graph_find_output(graph, "sum"), last)),
                     TG_OK);
}

START_TEST(loaded_text_is_an_ordinary_graph_with_its_requirements)
{
    load_and_extend();
    ck_assert_int_eq(tg_length(tg_graph_find_input(graph, "x"), 0),
                     tg_bounded_symbol(graph, "n", 1, 8));

    float more = 0;
    tg_error error;
    ck_assert_int_eq(run_more(graph, 4, &more, &error), TG_OK);
    ck_assert_float_eq(more, 14);
    ck_assert_int_eq(run_more(graph, 2, &more, &error), TG_ERR_SHAPE);
    ck_assert_ptr_nonnull(strstr(error.message, "needs three"));
}
END_TEST

START_TEST(text_with_kernels_loads_again)
{
    load_and_extend();
    char *fused = tg_dump(graph, TG_DUMP_IR, "fuse", NULL);
    ck_assert_ptr_nonnull(strstr(fused, "kernel"));

    tg_graph *copy = tg_graph_new(NULL);
    ck_assert_msg(!load(copy, fused), "%s", tg_graph_error(copy));
    float more = 0;
    ck_assert_int_eq(run_more(copy, 3, &more, NULL), TG_OK);
    ck_assert_float_eq(more, 9);
    tg_graph_free(copy);
    free(fused);
}
END_TEST

START_TEST(outputs_of_one_text_are_realized_apart)
{
    load(graph,
         "%c: f32[] = constant(data=4) %a = neg(%c) %b = sqrt(%c) output a = %a output b = %b");
    ck_assert_double_eq(tg_item(tg_graph_find_output(graph, "a")), -4);
    ck_assert_double_eq(tg_item(tg_graph_find_output(graph, "b")), 2);
}
END_TEST

START_TEST(a_refused_text_adds_no_name)
{
    tg_output(graph, "sum", VECTOR(TG_F32, 1));
    ck_assert_int_eq(load(graph, model), TG_ERR_ARG);
    CHECK_ERROR(TG_ERR_ARG, "there is already an output \"sum\"");

    ck_assert_int_eq(load(graph, "input %x: f32[2]\n?"), TG_ERR_FORMAT);
    ck_assert_mem_eq(tg_graph_error(graph), "text:2:1: ", strlen("text:2:1: "));
    tg_graph_clear_error(graph);
    ck_assert_int_eq(tg_load_text_file(graph, "no such folder/model.tg"), TG_ERR_IO);
    tg_graph_clear_error(graph);
    ck_assert_int_eq(tg_graph_input_count(graph), 0);
    ck_assert_int_eq(tg_graph_output_count(graph), 1);
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    tcase_add_test(tests, loaded_text_is_an_ordinary_graph_with_its_requirements);
    tcase_add_test(tests, text_with_kernels_loads_again);
    tcase_add_test(tests, outputs_of_one_text_are_realized_apart);
    tcase_add_test(tests, a_refused_text_adds_no_name);
}
