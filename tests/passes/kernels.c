/* What fuses, and the schedules that small random graphs do not reach. */
#include "codegen/codegen.h"
#include "compiled.h"
#include "graphs.h"
#include "passes/pipeline.h"
#include "passes/schedule/blocking.h"

typedef struct {
    const char *text;
    int kernels; /* 0 where the number depends on the target */
} example;

static const example examples[] = {
    {"input %x: f32[300,1000] %y = softmax(%x, axis=1) output y = %y", 1},
    {"input %x: f32[33,70] input %r: f32[33,70] %s = add(%x, %r) %m = reduce(%s, combine=add, "
     "axes=[1]) %b = broadcast_in_dim(%m, shape=[33,70], axes=[0]) %t = tanh(%b) "
     "%y = add(%s, %t) output y = %y",
     1},
    {"input %q: f32[1,4,150,16] input %k: f32[1,2,170,16] input %v: f32[1,2,170,24] "
     "%y = attention(%q, %k, %v, scale=0.1, softcap=0, causal=bottom_right, "
     "undefined=zero_if_blind) output y = %y"},
    {"dim n in 1..200 input %q: f32[2,2,n,16] input %k: f32[2,2,n,16] input %v: f32[2,2,n,16] "
     "%y = attention(%q, %k, %v, scale=0.1, softcap=0, causal=top_left, undefined=zero_if_blind) "
     "output y = %y"},
    /* Blocks of every width are transposed in registers, with ragged ends both ways. */
    {"input %x: f32[3,43,77] %y = transpose(%x, order=[0,2,1]) output y = %y", 1},
    {"input %x: f64[29,37] %y = transpose(%x, order=[1,0]) output y = %y", 1},
    {"dim n in 1..200 input %x: u8[45,n] %y = transpose(%x, order=[1,0]) output y = %y", 1},
    /* In one kernel, each task would go through all of x for its maximum. */
    {"dim n in 1..100000 input %x: f32[n,64] input %w: f32[64,16] %m = reduce(%x, combine=maximum, "
     "axes=[0,1]) %b = broadcast_in_dim(%m, shape=[n,16], axes=[]) %p = dot_general(%x, %w, "
     "lhs_contract=[1], rhs_contract=[0]) %y = div(%p, %b) output y = %y",
     2},
    /* Heads and rows run on in memory, but the diagonal starts again with each head. */
    {"input %q: f32[4,17,9,1] input %k: f32[4,17,9,1] input %v: f32[4,17,9,1] "
     "%y = attention(%q, %k, %v, scale=0, softcap=0, causal=top_left, undefined=zero_if_blind) "
     "output y = %y"},
    {"input %q: f32[2,16,9,1] input %k: f32[2,1,9,1] input %v: f32[2,1,9,1] "
     "%y = attention(%q, %k, %v, scale=0, softcap=0, causal=top_left, undefined=zero_if_blind) "
     "output y = %y"},
    {"input %x: f32[40009,7] %y = reduce(%x, combine=maximum, axes=[0]) output y = %y"},
    {"input %x: i32[3,50000] %y = reduce(%x, combine=add, axes=[0,1]) output y = %y"},
    {"dim n in 1..200 input %x: f32[43,600] input %u: f32[n,600] input %i: i64[n] "
     "%j: i64[n] = iota(axis=0) %k = add(%i, %j) %a = abs(%k) %l = size(value=43) "
     "%ls = broadcast_in_dim(%l, shape=[n]) %r = rem(%a, %ls) "
     "%rows = broadcast_in_dim(%r, shape=[n,600], axes=[0]) "
     "%y = scatter(%x, %u, %rows, follows=[-1,1], mode=add) output y = %y"},
    {"input %x: f64[2,16,3,7,9] input %w: f64[16,5,2,2,2] %y = conv_transpose(%x, %w, "
     "stride=[2,2,2], dilation=[1,1,1], before=[0,0,0], after=[0,0,0], output_padding=[0,0,0], "
     "groups=1) output y = %y"},
    {"input %a: f64[13,2400] input %b: f64[2400,9] "
     "%y = dot_general(%a, %b, lhs_contract=[1], rhs_contract=[0]) output y = %y"},
    {"input %a: f64[3,5,4,7] input %b: f64[4,7,6,11] "
     "%p = dot_general(%a, %b, lhs_contract=[2,3], rhs_contract=[0,1]) "
     "%y = transpose(%p, order=[0,2,1,3]) output y = %y"},
    {"dim n in 1..200 input %a: f64[9,n,2,3] input %b: f64[9,2,67] "
     "%y = dot_general(%a, %b, lhs_contract=[0,2], rhs_contract=[0,1]) output y = %y"},
    {"input %a: i32[70,600] input %b: i32[600,90] "
     "%y = dot_general(%a, %b, lhs_contract=[1], rhs_contract=[0]) output y = %y"},
    {"input %x: f32[1,20,45,45] %low: f32[] = constant(data=-inf) "
     "%p = pad(%x, %low, before=[0,0,1,1], after=[0,0,1,1]) "
     "%w = window(%p, axes=[2,3], size=[3,3], stride=[2,2], dilation=[1,1]) "
     "%y = reduce(%w, combine=maximum, axes=[4,5]) output y = %y",
     1},
};

/* This CPU with set figures, so that the estimates choose alike on every machine. */
static const tg_target *set_target(tg_ir *ir)
{
    tg_target *target = tg_arena_copy(&ir->arena, tg_host_target(), sizeof *target);
    target->vector_bytes = 32;
    target->vector_registers = 16;
    target->l1_bytes = 32 << 10;
    target->l2_bytes = 512 << 10;
    target->cores = 2;
    return target;
}

static tg_nodes results_after(tg_ir *ir, const tg_target *target, const tg_module *module,
                              const char *pass)
{
    return tg_run_pipeline(ir, target, module->body, (tg_pipeline_options){.stop_after = pass})
        ->results;
}

static const tg_node *last_buffer(tg_ir *ir, const tg_target *target, const tg_module *module)
{
    return results_after(ir, target, module, "place-buffers").at[0];
}

static int count_of(tg_ir *ir, const tg_module *module, const char *after, tg_op op)
{
    tg_order order = tg_order_of(ir, results_after(ir, set_target(ir), module, after));
    int count = 0;
    TG_EACH (node, order)
        count += (*node)->op == op;
    return count;
}

static void check_example(tg_ir *ir, const void *data)
{
    const example *given = data;
    tg_module module = parse_text(ir, given->text);
    if (given->kernels)
        ck_assert_int_eq(count_of(ir, &module, "fuse", TG_OP_KERNEL), given->kernels);
    for (int target = 0; target < TEST_TARGETS; target++)
        check_compiled(ir, test_target(ir, target), &module, TG_INTS(1, 7, 133));
}

START_TEST(large_kernels_match_the_interpreter)
{
    run_in_ir(check_example, &examples[_i]);
}
END_TEST

/* Fused with the transpose, the product would load its packed operand lane by lane. */
static void check_parted_columns(tg_ir *ir, const void *data)
{
    int run = *(const int *)data;
    tg_module module =
        parse_text(ir, tg_format(&ir->arena,
                                 "input %%a: f32[40,30] input %%b: f32[30,5,%d] "
                                 "%%p = dot_general(%%a, %%b, lhs_contract=[1], rhs_contract=[0]) "
                                 "%%y = transpose(%%p, order=[1,0,2]) output y = %%y",
                                 run));
    ck_assert_int_eq(count_of(ir, &module, "place-buffers", TG_OP_BUFFER), run % 2 ? 3 : 2);
}

START_TEST(a_product_is_stored_before_a_transpose_parts_its_vectors)
{
    run_in_ir(check_parted_columns, &(int){31 + _i});
}
END_TEST

/* Inside a reduction's loop, each element would have to choose its part. */
static void check_reduced_parts(tg_ir *ir, const void *data)
{
    int axis = *(const int *)data;
    tg_module module = parse_text(
        ir, tg_format(&ir->arena,
                      "input %%a: f32[40,40] input %%b: f32[40,40] %%c = concat(%%a, %%b, axis=%d) "
                      "%%y = reduce(%%c, combine=add, axes=[1]) output y = %%y",
                      axis));
    ck_assert_int_eq(count_of(ir, &module, "place-buffers", TG_OP_BUFFER), axis == 1 ? 2 : 1);
}

START_TEST(a_concatenation_is_stored_before_a_reduction_crosses_its_parts)
{
    run_in_ir(check_reduced_parts, &_i);
}
END_TEST

static void check_prime_depth(tg_ir *ir, const void *unused)
{
    (void)unused;
    tg_module module = parse_text(ir, "input %a: f32[12,17592186044399] %y = dot_general(%a, %a, "
                                      "lhs_contract=[1], rhs_contract=[1]) output y = %y");
    ck_assert_int_eq(count_of(ir, &module, "layout", TG_OP_REDUCE), 0);
}

START_TEST(the_search_for_slabs_of_a_vast_depth_ends)
{
    run_in_ir(check_prime_depth, NULL);
}
END_TEST

static void check_many_phases(tg_ir *ir, const void *unused)
{
    (void)unused;
    tg_module module = parse_text(
        ir, "input %x: f32[1,4,3,3] input %w: f32[4,3,20,25] %y = conv_transpose(%x, %w, "
            "stride=[14,18], dilation=[5,5], before=[5,3], after=[5,3], output_padding=[14,14], "
            "groups=2) output y = %y");
    ck_assert_int_eq(count_of(ir, &module, "lower-modules", TG_OP_CONV), 4);
    check_compiled(ir, tg_host_target(), &module, TG_INTS(1));
}

START_TEST(the_code_of_a_transposed_convolution_does_not_grow_with_its_strides)
{
    run_in_ir(check_many_phases, NULL);
}
END_TEST

/* In loops of their own, short axes would fill no vector. */
static void check_joint_columns(tg_ir *ir, const void *columns)
{
    tg_module module = parse_text(
        ir,
        tg_format(&ir->arena,
                  "input %%a: f64[40,30] input %%b: f64[30,%s] "
                  "%%y = dot_general(%%a, %%b, lhs_contract=[1], rhs_contract=[0]) output y = %%y",
                  (const char *)columns));
    const tg_node *buffer = last_buffer(ir, tg_host_target(), &module);
    ck_assert_int_eq(tg_stage_of(ir, tg_host_target(), buffer)->nest.outer_count, 2);
    for (int target = 0; target < TEST_TARGETS; target++)
        check_compiled(ir, test_target(ir, target), &module, TG_INTS(1));
}

START_TEST(short_axes_of_packed_columns_share_a_loop)
{
    const char *columns[] = {"7,3", "19,2", "3,5,2"};
    run_in_ir(check_joint_columns, columns[_i]);
}
END_TEST

static tg_blocking blocking_of(tg_ir *ir, const tg_module *module)
{
    const tg_stage *stage =
        tg_stage_of(ir, set_target(ir), last_buffer(ir, set_target(ir), module));
    return tg_choose_blocking(ir, set_target(ir), (tg_stages){&stage, 1});
}

/* Or fusing it would seem to gain enough to pay for any loss. */
static void check_time_of_small_result(tg_ir *ir, const void *unused)
{
    (void)unused;
#define ROW_SUMS(rows) \
    "input %x: f32[" rows ",384] %y = reduce(%x, combine=add, axes=[1]) output y = %y"
    tg_module fixed = parse_text(ir, ROW_SUMS("192"));
    tg_module symbolic = parse_text(ir, "dim n in 1..100000 " ROW_SUMS("n"));
    ck_assert_double_lt(blocking_of(ir, &symbolic).time, 2 * blocking_of(ir, &fixed).time);
}

START_TEST(a_small_symbolic_result_is_estimated_at_its_likely_size)
{
    run_in_ir(check_time_of_small_result, NULL);
}
END_TEST

/* So a kernel computes no other row, as when a classifier takes the first token. */
static void check_first_row(tg_ir *ir, const void *unused)
{
    (void)unused;
    tg_module module =
        parse_text(ir, "dim n in 0..100 input %x: f32[n,8] %zero: i64[] = constant(data=0) "
                       "%i = broadcast_in_dim(%zero, shape=[8]) %y = gather(%x, %i, "
                       "follows=[-1,0]) output y = %y");
    ck_assert_int_eq(tg_formula_of(ir, last_buffer(ir, set_target(ir), &module)).lookups.count, 0);
    check_compiled(ir, set_target(ir), &module, TG_INTS(1, 9));
}

START_TEST(the_first_of_perhaps_no_rows_needs_no_lookup)
{
    run_in_ir(check_first_row, NULL);
}
END_TEST

static void check_rests(tg_ir *ir, const void *unused)
{
    (void)unused;
    tg_module module = parse_text(
        ir, "dim n in 0..1000 input %a: f32[n,160] %i: f32[160,1024] = iota(axis=1) %b = sin(%i) "
            "%y = dot_general(%a, %b, lhs_contract=[1], rhs_contract=[0]) output y = %y");
    tg_blocking blocking = blocking_of(ir, &module);
    int64_t block = blocking.blocks.at[0], slack = blocking.slack.at[0];
    ck_assert_int_gt(slack, 0);
    check_compiled(
        ir, set_target(ir), &module,
        TG_INTS(0, 1, slack, block, block + 1, block + slack, block + slack + 1, 2 * block + 1));
}

START_TEST(the_last_block_takes_a_short_rest)
{
    run_in_ir(check_rests, NULL);
}
END_TEST

typedef struct {
    const char *x, *weights, *attributes;
} convolution;

static const convolution convolutions[] = {
    {"1,32,22,19", "40,32,3,3", "stride=[1,1], dilation=[1,1], before=[1,1], after=[1,0]"},
    {"2,48,n,n", "32,48,3,2", "stride=[1,1], dilation=[1,1], before=[1,1], after=[1,0]"},
    {"1,64,90", "64,64,3", "stride=[1], dilation=[1], before=[0], after=[2]"},
    {"1,32,12,14", "32,32,5,5", "stride=[1,1], dilation=[1,1], before=[2,2], after=[2,2]"},
    {"1,32,7,8,9", "32,32,3,1,3",
     "stride=[1,1,1], dilation=[1,1,1], before=[1,0,1], after=[1,0,1]"},
    {"1,32,29,34", "48,32,5,5", "stride=[2,2], dilation=[1,1], before=[2,2], after=[2,1]"},
    {"1,32,n,n", "32,32,5,7", "stride=[2,2], dilation=[1,1], before=[2,3], after=[2,3]"},
    {"1,3,61,50", "64,3,7,7", "stride=[2,2], dilation=[1,1], before=[3,3], after=[3,3]"},
    {"1,48,9,17", "48,48,1,7", "stride=[1,1], dilation=[1,1], before=[0,3], after=[0,3]"},
    {"1,40,200", "32,40,11", "stride=[3], dilation=[1], before=[4], after=[0]"},
    {"1,32,14,20", "32,32,3,3", "stride=[1,1], dilation=[2,1], before=[2,1], after=[2,1]"},
};

/* A few inputs are NaN or infinite, so results show whether those spread. */
static void check_winograd(tg_ir *ir, const void *data)
{
    const convolution *conv = data;
    const char *text = tg_format(
        &ir->arena,
        "dim n in 1..200 input %%x: f32[%s] %%i: f32[%s] = iota(axis=0) %%j: f32[%s] = "
        "iota(axis=1) "
        "%%k: f32[%s] = iota(axis=2) %%m = add(%%i, %%j) %%mj = mul(%%m, %%j) "
        "%%phase = add(%%mj, %%k) %%s = cos(%%phase) "
        "%%c: f32[] = constant(data=0.02) %%cb = broadcast_in_dim(%%c, shape=[%s]) "
        "%%w = mul(%%s, %%cb) %%y = conv(%%x, %%w, %s, groups=1) output y = %%y",
        conv->x, conv->weights, conv->weights, conv->weights, conv->weights, conv->attributes);
    tg_module module = parse_text(ir, text);
    ck_assert_int_eq(count_of(ir, &module, "fold", TG_OP_FALLBACK), 1);
    check_compiled_with_specials(ir, set_target(ir), &module, TG_INTS(1, 7, 18));
    check_compiled_with_specials(ir, tg_host_target(), &module, TG_INTS(18));
}

START_TEST(winograd_matches_the_direct_form_and_spreads_no_nan)
{
    run_in_ir(check_winograd, &convolutions[_i]);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, large_kernels_match_the_interpreter, 0, TG_COUNT_OF(examples));
    tcase_add_loop_test(tests, a_product_is_stored_before_a_transpose_parts_its_vectors, 0, 2);
    tcase_add_loop_test(tests, a_concatenation_is_stored_before_a_reduction_crosses_its_parts, 0,
                        2);
    tcase_add_test(tests, the_search_for_slabs_of_a_vast_depth_ends);
    tcase_add_test(tests, the_code_of_a_transposed_convolution_does_not_grow_with_its_strides);
    tcase_add_loop_test(tests, short_axes_of_packed_columns_share_a_loop, 0, 3);
    tcase_add_test(tests, a_small_symbolic_result_is_estimated_at_its_likely_size);
    tcase_add_test(tests, the_first_of_perhaps_no_rows_needs_no_lookup);
    tcase_add_test(tests, the_last_block_takes_a_short_rest);
    tcase_add_loop_test(tests, winograd_matches_the_direct_form_and_spreads_no_nan, 0,
                        TG_COUNT_OF(convolutions));
}
