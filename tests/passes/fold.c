#include "graphs.h"

#include "ir/build.h"
#include "passes/pipeline.h"

typedef struct {
    const char *statements, *ops;
} example;

static const char prelude[] = "dim n input %x: f32[n,3]\n"
                              "%w: f32[2,3] = constant(data=[1, 2, 3, 4, 5, 6])\n"
                              "%row: f32[3] = constant(data=[1, 4, 9])\n";

static const example examples[] = {
    {"%a = sqrt(%row) %b = neg(%a) %c = broadcast_in_dim(%b, shape=[n,3], axes=[1]) "
     "%y = add(%x, %c)",
     "constant broadcast_in_dim add"},
    {"%a = broadcast_in_dim(%row, shape=[2,3], axes=[1]) %y = mul(%w, %a)", "constant"},
    {"%y = transpose(%w, order=[1,0])", "constant transpose"},
    {"%a = transpose(%w, order=[1,0]) %y = buffer(%a)", "constant"},
    {"%y = concat(%w, %w, axis=0)", "constant"},
    {"%a = broadcast_in_dim(%row, shape=[9000,3], axes=[1]) %y = exp(%a)",
     "constant broadcast_in_dim exp"},
    {"%a = broadcast_in_dim(%row, shape=[9000,3], axes=[1]) %y = buffer(%a)", "constant"},
    {"%i: i32[99,99] = iota(axis=0) %j: i32[99,99] = iota(axis=1) %y = lt(%i, %j)", "iota iota lt"},
    {"%a = size(value=n) %y = neg(%a)", "size neg"},
    {"%a = exp(%row) %y = slice(%a, shape=[1], start=[min(n,2)], step=[1])", "constant slice"},
    {"%y = buffer(%x)", "buffer"},
};

static tg_module parse_example(tg_ir *ir, const char *statements)
{
    return parse_text(ir, tg_format(&ir->arena, "%s%s output y = %%y", prelude, statements));
}

static void check_example(tg_ir *ir, const void *data)
{
    const example *e = data;
    tg_module module = parse_example(ir, e->statements);
    const tg_region *folded = tg_fold_constants(ir, NULL, module.body);
    ck_assert_str_eq(ops_of(ir, folded), e->ops);
    check_same_results(ir, &module, folded, 0, 0);
    check_same_results(ir, &module, folded, 7, 0);
}

START_TEST(constants_fold_unless_that_only_spreads_them_out)
{
    run_in_ir(check_example, &examples[_i]);
}
END_TEST

static void check_huge_temporary(tg_ir *ir, const void *unused)
{
    (void)unused;
    tg_module module =
        parse_example(ir, "%a = broadcast_in_dim(%row, shape=[100000000000,3], axes=[1]) "
                          "%y = reduce(%a, combine=add, axes=[0])");
    ck_assert_ptr_eq(tg_fold_constants(ir, NULL, module.body), module.body);
}

START_TEST(a_small_result_of_huge_work_is_left_to_run_time)
{
    run_in_ir(check_huge_temporary, NULL);
}
END_TEST

static void fold(tg_ir *ir, const void *statements)
{
    tg_fold_constants(ir, NULL, parse_example(ir, statements).body);
}

START_TEST(dividing_constants_by_zero_is_a_range_error)
{
    tg_error error = try_in_ir(fold, "%a: i32[2] = constant(data=[2, 0]) %y = div(%a, %a)");
    ck_assert_int_eq(error.status, TG_ERR_RANGE);
    ck_assert_ptr_nonnull(strstr(error.message, "while folding constants"));
}
END_TEST

static void check_long_chain(tg_ir *ir, const void *count)
{
    const tg_type *type = tg_ir_type(ir, TG_F32, &TG_SHAPE(*(const int *)count));
    const tg_node *sum = tg_ir_iota(ir, type, 0);
    for (int i = 0; i < 100000; i++)
        sum = tg_ir_binary(ir, TG_OP_ADD, sum, tg_ir_filled(ir, type, 1));
    const tg_region *body = tg_ir_region(ir, (tg_nodes){}, (tg_nodes){&sum, 1});
    sum = tg_fold_constants(ir, NULL, tg_simplify(ir, NULL, body))->results.at[0];
    ck_assert_int_eq(sum->op, TG_OP_CONSTANT);
    ck_assert_double_eq(tg_element_get(TG_F32, sum->attrs->constant.data->bytes, 1), 100001);
}

START_TEST(a_long_chain_folds)
{
    run_in_ir(check_long_chain, &(int){2});
    run_in_ir(check_long_chain, &(int){100});
}
END_TEST

static void note_pass(void *data, const char *pass, double seconds, const tg_region *body)
{
    (void)seconds;
    (void)body;
    tg_text_add(data, "%s;", pass);
}

static void stop_after(tg_ir *ir, const void *pass)
{
    tg_text seen = {&ir->arena};
    tg_module module = parse_example(ir, "%a = neg(%x) %y = neg(%a)");
    const tg_region *body = tg_run_pipeline(
        ir, NULL, module.body, (tg_pipeline_options){pass, .verify = true, note_pass, &seen});
    ck_assert_str_eq(strstr(tg_text_string(&seen), "simplify;"), "simplify;");
    ck_assert_str_eq(ops_of(ir, body), "");
}

START_TEST(the_pipeline_stops_after_a_named_pass)
{
    run_in_ir(stop_after, "simplify");
    tg_error error = try_in_ir(stop_after, "polish");
    ck_assert_int_eq(error.status, TG_ERR_ARG);
    ck_assert_ptr_nonnull(strstr(error.message, "simplify"));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, constants_fold_unless_that_only_spreads_them_out, 0,
                        TG_COUNT_OF(examples));
    tcase_add_test(tests, a_small_result_of_huge_work_is_left_to_run_time);
    tcase_add_test(tests, dividing_constants_by_zero_is_a_range_error);
    tcase_add_test(tests, a_long_chain_folds);
    tcase_add_test(tests, the_pipeline_stops_after_a_named_pass);
}
