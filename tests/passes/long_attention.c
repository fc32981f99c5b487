/* Attention over many keys: what it stores, and the columns that a causal mask lets it leave out.
 */
#include "codegen/codegen.h"
#include "compiled.h"
#include "graphs.h"
#include "passes/pipeline.h"

typedef struct {
    int heads, shared_heads, depth;
    const char *queries, *keys, *causal;
    const char *mask; /* its dtype, or NULL */
} attention;

static tg_module module_of(tg_ir *ir, const attention *a)
{
    const char *mask = !a->mask ? ""
                                : tg_format(&ir->arena,
                                            "input %%m: %s[%s] %%mask = broadcast_in_dim(%%m, "
                                            "shape=[1,%d,%s,%s], axes=[3])",
                                            a->mask, a->keys, a->heads, a->queries, a->keys);
    const char *keys = tg_format(&ir->arena, "f32[1,%d,%s,%d]", a->shared_heads, a->keys, a->depth);
    return parse_text(
        ir,
        tg_format(&ir->arena,
                  "dim n in 1..100000 input %%q: f32[1,%d,%s,%d] input %%k: %s input %%v: %s %s "
                  "%%y = attention(%%q, %%k, %%v%s, scale=0.1, softcap=0, causal=%s, "
                  "undefined=zero_if_blind) output y = %%y",
                  a->heads, a->queries, a->depth, keys, keys, mask, a->mask ? ", %mask" : "",
                  a->causal));
}

static const attention long_ones[] = {
    {4, 1, 128, "8192", "8192", "top_left"},    {8, 2, 32, "2048", "2048", "top_left", "bool"},
    {8, 2, 128, "2048", "2048", "none", "f32"}, {1, 1, 256, "32768", "32768", "top_left", "f32"},
    {1, 1, 32, "n", "n", "top_left"},           {12, 12, 256, "n", "n", "none", "bool"},
};

static void check_stores(tg_ir *ir, const void *data)
{
    tg_module module = module_of(ir, data);
    tg_dim length = tg_node_length(module.body->params.at[0], 2);
    const tg_region *body =
        tg_run_pipeline(ir, tg_host_target(), module.body, (tg_pipeline_options){});
    tg_order order = tg_order_of(ir, body->results);
    TG_EACH (node, order) {
        int long_axes = 0;
        for (int axis = 0; (*node)->op == TG_OP_RESULT && axis < tg_node_rank(*node); axis++)
            long_axes += tg_node_length(*node, axis) == length;
        ck_assert_int_le(long_axes, 1);
    }
}

START_TEST(no_kernel_stores_the_scores)
{
    run_in_ir(check_stores, &long_ones[_i]);
}
END_TEST

static const attention causal_ones[] = {
    {2, 1, 8, "301", "301", "top_left"},     {1, 1, 17, "211", "403", "bottom_right", "bool"},
    {1, 1, 8, "403", "211", "bottom_right"}, {1, 1, 8, "290", "290", "top_left", "f32"},
    {2, 2, 8, "n", "n", "top_left"},
};

static void check_results(tg_ir *ir, const void *data)
{
    tg_module module = module_of(ir, data);
    for (int target = 0; target < TEST_TARGETS; target++)
        check_compiled(ir, test_target(ir, target), &module, TG_INTS(263));
}

START_TEST(blocks_of_rows_see_all_keys_up_to_their_diagonal)
{
    run_in_ir(check_results, &causal_ones[_i]);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, no_kernel_stores_the_scores, 0, TG_COUNT_OF(long_ones));
    tcase_add_loop_test(tests, blocks_of_rows_see_all_keys_up_to_their_diagonal, 0,
                        TG_COUNT_OF(causal_ones));
}
