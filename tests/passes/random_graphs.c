/* Every pass and the generator against the interpreter. RANDOM_GRAPHS=FIRST..END runs other seeds.
 */
#include "folder.h"
#include "graphs.h"
#include "ir/regions.h"
#include "random/generate.h"
#include "random/reference.h"
#include "random/search.h"
#include "support/numbers.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum { SEEDS_PER_TEST = 250, SEEDS_FOR_EVERY_OP = 6000 };

static int64_t first_seed, end_seed;
static char folder_for_failures[PATH_MAX];

START_TEST(compiled_graphs_match_the_interpreter)
{
    int64_t first = first_seed + (int64_t)_i * SEEDS_PER_TEST;
    int64_t end = tg_lesser(first + SEEDS_PER_TEST, end_seed);
    ck_assert_int_eq(search_seeds(first, end, folder_for_failures), 0);
}
END_TEST

static bool ops_seen[TG_OP_COUNT], dtypes_seen[TG_DTYPE_COUNT];

static const tg_region *note_region(void *ir, const tg_region *region)
{
    tg_order order = tg_order_of(ir, region->results);
    TG_EACH (node, order) {
        ops_seen[(*node)->op] = true;
        if ((*node)->type)
            dtypes_seen[(*node)->type->dtype] = true;
    }
    return tg_rewrite_nested(ir, region, note_region, ir);
}

static void note_graph(tg_ir *ir, const void *seed)
{
    choices *all = TG_NEW(&ir->arena, choices, 1);
    draw_choices(all, *(const int *)seed);
    note_region(ir, generate_graph(ir, all, false).module.body);
}

START_TEST(every_op_and_dtype_is_generated)
{
    for (int seed = 0; seed < SEEDS_FOR_EVERY_OP && memchr(ops_seen, false, TG_OP_COUNT); seed++)
        run_in_ir(note_graph, &seed);
    for (tg_op op = 0; op < TG_OP_COUNT; op++)
        ck_assert_msg(ops_seen[op], "no step in tests/random/ makes %s", tg_op_text(op));
    for (tg_dtype dtype = 0; dtype < TG_DTYPE_COUNT; dtype++)
        ck_assert_msg(dtypes_seen[dtype], "no graph has %s", tg_dtype_name(dtype));
}
END_TEST

#define OF_X(body) "input %x: f32[8] " body " output y = %y"

/* The first result is moved by `ulps`, on inputs that are all 1.5. */
static const struct {
    const char *text;
    int ulps;
    bool is_right;
} judgements[] = {
    {OF_X("%y = neg(%x)"), 1, false},
    {OF_X("%y = exp(%x)"), 4, true},
    {OF_X("%y = exp(%x)"), 20, false},
    {OF_X("%y = reduce(%x, combine=add, axes=[0])"), 4, true},
    {OF_X("%y = reduce(%x, combine=add, axes=[0])"), 30, false},
    {OF_X("%y = reduce(%x, combine=maximum, axes=[0])"), 1, false},
    {OF_X("%a = exp(%x) %b = exp(%a) %y = sin(%b)"), 200, true},
    {OF_X("%a = exp(%x) %y = floor(%a)"), 1, false},
};

static void judge(tg_ir *ir, const void *which)
{
    int row = *(const int *)which;
    tg_module module = parse_text(ir, judgements[row].text);
    tg_blob *x = make_data(ir, module.body->params.at[0]->type, (data_source){DATA_PLAIN});
    for (int i = 0; i < 8; i++)
        tg_element_set(TG_F32, x->bytes, i, 1.5);
    reference right = reference_of(ir, &module, &x, NULL);
    int32_t *bits = tg_arena_copy(&ir->arena, right.outputs[0]->bytes, right.outputs[0]->size);
    *bits += judgements[row].ulps;
    check_outputs(&right, (void *[]){bits});
}

START_TEST(the_tolerance_follows_the_conditioning)
{
    ck_assert_int_eq(try_in_ir(judge, &_i).status,
                     judgements[_i].is_right ? TG_OK : TG_ERR_INTERNAL);
}
END_TEST

void add_tests(TCase *tests)
{
    const char *seeds = getenv("RANDOM_GRAPHS");
    char *rest;
    first_seed = strtol(seeds ? seeds : "-50..950", &rest, 10);
    end_seed = strtol(rest + strspn(rest, "."), NULL, 10);
    if (!getcwd(folder_for_failures, sizeof folder_for_failures))
        abort();

    use_folder(tests);
    tcase_add_loop_test(tests, compiled_graphs_match_the_interpreter, 0,
                        (int)tg_ceil_div(end_seed - first_seed, SEEDS_PER_TEST));
    if (seeds)
        return;
    tcase_add_test(tests, every_op_and_dtype_is_generated);
    tcase_add_loop_test(tests, the_tolerance_follows_the_conditioning, 0, TG_COUNT_OF(judgements));
}
