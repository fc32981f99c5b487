/* The limits of docs/guarantees.md, other than those on files and on nesting. */
#include "support/limits.h"
#include "ir/build.h"
#include "ir/loop_build.h"
#include "ir/walk.h"
#include "support/text.h"
#include "tensors.h"

#include <stdlib.h>
#include <string.h>

static tg_arena arena;
static tg_text text = {&arena};

static void forget_text(void)
{
    tg_arena_free(&arena);
    text = (tg_text){&arena};
}

/* `format` may use the number of each repeat as %1$d. */
static void repeat(int count, const char *format)
{
    for (int i = 0; i < count; i++)
        tg_text_add(&text, format, i);
}

static void check_refusal(tg_status status, const char *message, const char *cause)
{
    ck_assert_int_eq(status, TG_ERR_UNSUPPORTED);
    ck_assert_msg(strstr(message, cause), "%s", message);
}

static void check_graph_refused(const char *cause)
{
    check_refusal(tg_graph_status(graph), tg_graph_error(graph), cause);
    tg_graph_clear_error(graph);
}

static void check_text_refused(const char *cause)
{
    tg_load_text(graph, text.bytes, text.length);
    check_graph_refused(cause);
}

static void check_work_refused(void (*work)(tg_arena *scratch, void *unused), const char *cause)
{
    tg_error error;
    check_refusal(tg_try_in_arena(&error, work, NULL), error.message, cause);
}

static const char too_many_nodes[] = "there are more nodes in one graph than the limit of 1048576";

START_TEST(a_program_with_too_long_a_history_is_refused)
{
    tg_tensor *start = tg_input(graph, "start", TG_F32, TG_SHAPE(2)), *x = tg_neg(start);
    for (int i = 0; i < TG_MAX_NODES; i++)
        tg_mul_(x, start);
    tg_output(graph, "x", x);
    ck_assert_ptr_null(tg_compile(graph, NULL));
    check_graph_refused(too_many_nodes);
    CHECK_TENSOR(tg_neg(VECTOR(TG_F32, 1, 2)), "f32[2]", -1, -2);
}
END_TEST

static const tg_node *negate_without_end(void *ir, const tg_node *original, const tg_node *node)
{
    for (int i = 0; original->in_count && i < TG_MAX_NODES / 8; i++)
        node = tg_ir_unary(ir, TG_OP_NEG, node);
    return node;
}

static void expand_each_node(tg_arena *scratch, void *unused)
{
    (void)unused;
    tg_ir *ir = tg_ir_new(scratch);
    const tg_node *x = tg_ir_param(ir, 0, tg_ir_type(ir, TG_F32, &TG_SCALAR_SHAPE)), *y = x;
    for (int i = 0; i < 1000; i++)
        y = tg_ir_unary(ir, TG_OP_ABS, y);
    tg_rewrite(ir, tg_ir_region(ir, (tg_nodes){&x, 1}, (tg_nodes){&y, 1}), negate_without_end, ir);
}

START_TEST(a_pass_stops_once_it_has_made_too_many_nodes)
{
    check_work_refused(expand_each_node, too_many_nodes);
}
END_TEST

static void write_long_routine(tg_arena *scratch, void *unused)
{
    (void)unused;
    tg_builder b = tg_begin_routine(tg_ir_new(scratch), "long", TG_NO_VALUE);
    tg_instr *x = tg_do_argument(&b, TG_F32);
    for (int i = 0; i < TG_MAX_INSTRUCTIONS; i++)
        x = tg_do_unary(&b, TG_OP_SQRT, x);
}

START_TEST(a_long_routine_never_reaches_llvm)
{
    check_work_refused(write_long_routine, "instructions in one routine than the limit of 262144");
}
END_TEST

START_TEST(dimensions_have_a_limit)
{
    repeat(TG_MAX_DIMENSIONS, "dim n%1$d\n");
    repeat(1, "input %%x: f32[n0] output y = %%x\n");
    ck_assert_int_eq(tg_load_text(graph, text.bytes, text.length), TG_OK);
    repeat(1, "dim last\n");
    check_text_refused("symbolic dimensions than the limit of 1024");
}
END_TEST

START_TEST(a_length_in_text_has_few_terms)
{
    repeat(TG_MAX_TEXT_TERMS + 1, "dim n%1$d\n");
    repeat(1, "input %%x: f32[1");
    repeat(TG_MAX_TEXT_TERMS + 1, "+n%1$d");
    check_text_refused("a length has more than 128 terms");
}
END_TEST

START_TEST(an_expression_has_a_bounded_degree_depth_and_size)
{
    tg_dim n = tg_symbol(graph, "n"), m = tg_symbol(graph, "m"), power = 1, deep = n, wide = n;
    for (int i = 0; i <= TG_MAX_DEGREE; i++)
        power = tg_dim_mul(graph, power, n);
    check_graph_refused("a product of more than 8 symbolic lengths");
    for (int i = 0; i <= TG_MAX_EXPR_DEPTH; i++)
        deep = tg_dim_div(graph, tg_dim_add(graph, deep, n), m);
    check_graph_refused("nested more than 48 deep");
    for (int i = 0; i < TG_MAX_EXPR_DEPTH / 2; i++)
        wide = tg_dim_add(graph, tg_dim_div(graph, wide, m), tg_dim_div(graph, m, wide));
    check_graph_refused("more than 50000 terms");
}
END_TEST

START_TEST(a_body_has_a_limit_on_its_values)
{
    repeat(1, "input %%x: f32[] %%loop = scan(%%x, carried=1, sliced=0, steps=1, body={\n"
              "input %%a: f32[]\n");
    repeat(TG_MAX_BODY_VALUES, "output %%a\n");
    repeat(1, "})");
    check_text_refused("arguments and results of a body than the limit of 8192");
}
END_TEST

START_TEST(text_has_a_limit_on_inputs_times_outputs)
{
    repeat(8193, "input %%x%1$d: f32[] output y%1$d = %%x%1$d\n");
    check_text_refused("pairs of an input and an output than the limit of 67108864");
}
END_TEST

START_TEST(interpolation_has_a_limit_on_its_lengths)
{
    tg_tensor *x = tg_zeros(graph, TG_F32, TG_SHAPE(1 << 25));
    CHECK_REFUSED(tg_interpolate(x, TG_SHAPE(1 << 26), NULL), TG_ERR_SHAPE,
                  "interpolate(f32[33554432]): the product of the lengths before and after must be "
                  "at most 2^50");
}
END_TEST

START_TEST(a_c_function_takes_few_arguments)
{
    tg_c_argument arguments[TG_MAX_RANK + 1] = {};
    tg_call_c(graph, (tg_c_function)TG_C_FUNCTION(abort), arguments, TG_COUNT_OF(arguments), true);
    CHECK_ERROR(TG_ERR_ARG, "call_c: it takes a list of 0 to 16 arguments, not 17");
}
END_TEST

/* A few bytes that would take hours to fold, or more memory than there is. */
static const struct {
    const char *text, *remaining_op;
} dear_constants[] = {
    {"%a: f32[2048,2048] = iota(axis=0) "
     "%b = dot_general(%a, %a, lhs_contract=[1], rhs_contract=[1])",
     "dot_general"},
    {"%a: f32[1048576,1048576] = iota(axis=0) %b = buffer(%a)", "iota"},
};

START_TEST(constants_that_are_dear_to_fold_are_left_to_the_run)
{
    tg_text_add(&text, "%s %%y = reduce(%%b, combine=add, axes=[0,1]) output y = %%y",
                dear_constants[_i].text);
    tg_load_text(graph, text.bytes, text.length);
    char *folded = tg_dump(graph, TG_DUMP_IR, "fold", NULL);
    ck_assert_msg(folded, "%s", tg_graph_error(graph));
    ck_assert_ptr_nonnull(strstr(folded, dear_constants[_i].remaining_op));
    free(folded);
}
END_TEST

void add_tests(TCase *tests)
{
    use_graph(tests);
    tcase_add_checked_fixture(tests, NULL, forget_text);
    tcase_add_test(tests, a_program_with_too_long_a_history_is_refused);
    tcase_add_test(tests, a_pass_stops_once_it_has_made_too_many_nodes);
    tcase_add_test(tests, a_long_routine_never_reaches_llvm);
    tcase_add_test(tests, dimensions_have_a_limit);
    tcase_add_test(tests, a_length_in_text_has_few_terms);
    tcase_add_test(tests, an_expression_has_a_bounded_degree_depth_and_size);
    tcase_add_test(tests, a_body_has_a_limit_on_its_values);
    tcase_add_test(tests, text_has_a_limit_on_inputs_times_outputs);
    tcase_add_test(tests, interpolation_has_a_limit_on_its_lengths);
    tcase_add_test(tests, a_c_function_takes_few_arguments);
    tcase_add_loop_test(tests, constants_that_are_dear_to_fold_are_left_to_the_run, 0,
                        TG_COUNT_OF(dear_constants));
}
