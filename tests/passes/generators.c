/* The generators of scatter, cumulative and argsort against the interpreter: on each target, with
 * plain and symbolic lengths, and between guard pages. */
#include "compiled.h"
#include "graphs.h"
#include "passes/pipeline.h"

/* Inputs lie in (-4, 4). */
#define WRAPPED(input, shape, length)                     \
    "input %" input ": i64" shape "\n"                    \
    "%zero: i64[] = constant(data=0)\n"                   \
    "%zeros = broadcast_in_dim(%zero, shape=" shape ")\n" \
    "%end = size(value=" length ")\n"                     \
    "%ends = broadcast_in_dim(%end, shape=" shape ")\n"   \
    "%negative = lt(%" input ", %zeros)\n"                \
    "%from_end = add(%" input ", %ends)\n"                \
    "%wrapped = select(%negative, %from_end, %" input ")\n"

#define ROW_SCATTER                                                                        \
    "input %x: f32[n+4,n]\n input %u: f32[17,n]\n" WRAPPED(                                \
        "i", "[17]", "n+4") "%rows = broadcast_in_dim(%wrapped, shape=[17,n], axes=[0])\n" \
                            "%y = scatter(%x, %u, %rows, follows=[-1,1], mode=add)"

static const struct {
    const char *text; /* computes %y, with the length n */
    tg_ints lengths;
} cases[] = {
    {ROW_SCATTER, {5, {0, 1, 7, 17, 700}}},
    {"input %x: i16[n,4,5]\n input %u: i16[n,n]\n input %i: i8[n,n]\n input %j: i32[1,n]\n"
     "%y = scatter(%x, %u, %i, %j, follows=[0,-1,-1], mode=replace, from_end=true)",
     {5, {0, 1, 7, 17, 300}}},
    {"input %x: f64[4,n,n]\n input %u: f64[9,n]\n input %i: i64[9,1]\n"
     "%y = scatter(%x, %u, %i, follows=[-1,1,1], mode=maximum, from_end=true)",
     {4, {0, 1, 7, 17}}},
    {"input %x: bool[4,n]\n input %u: bool[40,n]\n input %i: i64[40,n]\n"
     "%y = scatter(%x, %u, %i, follows=[-1,1], mode=minimum, from_end=true)",
     {4, {0, 1, 17, 1000}}},
    {"input %x: f32[n,n]\n %y = cumulative(%x, combine=add, axis=1, reverse=true)",
     {5, {0, 1, 7, 17, 300}}},
    {"input %x: i8[3,n]\n %y = cumulative(%x, combine=maximum, axis=1, exclusive=true)",
     {5, {0, 1, 7, 17, 301}}},
    {"input %x: f64[2,3,n]\n %y = cumulative(%x, combine=mul, axis=1, exclusive=true)",
     {5, {0, 1, 7, 17, 40001}}},
    {"input %x: f32[n,n]\n %y = argsort(%x, count=n)", {5, {0, 1, 7, 17, 131}}},
    {"input %x: f32[n]\n %y = argsort(%x, count=n, descending=true)", {3, {17, 5000, 20001}}},
    {"input %x: f64[n]\n %y = argsort(%x, count=n)", {3, {7, 200, 20001}}},
    {"input %x: bool[n]\n %y = argsort(%x, count=n)", {3, {7, 200, 20001}}},
    {"input %x: f32[3,n+5]\n %y = argsort(%x, count=5, descending=true)", {5, {0, 1, 7, 17, 9001}}},
    {"input %x: bool[3,n+1]\n %y = argsort(%x, count=1)", {4, {0, 1, 17, 9001}}},
    {"input %x: u64[3,n+1]\n %y = argsort(%x, count=1, descending=true)", {4, {0, 1, 17, 9001}}},
    {"input %x: u32[3,n+5]\n %y = argsort(%x, count=5)", {3, {0, 17, 9001}}},
    {"input %x: i64[2,n]\n %y = argsort(%x, count=n/7)", {5, {0, 1, 7, 17, 3001}}},
    {"input %x: f32[n+9]\n %y = argsort(%x, count=9)", {2, {17, 140001}}},
    {"input %x: i8[n+9]\n %y = argsort(%x, count=9, descending=true)", {2, {17, 140001}}},
};

static tg_module module_of(tg_ir *ir, const char *range, const char *text)
{
    return parse_text(ir, tg_format(&ir->arena, "dim n%s\n%s\noutput y = %%y", range, text));
}

static void check_case(tg_ir *ir, const void *number)
{
    int which = *(const int *)number / TEST_TARGETS;
    const tg_target *target = test_target(ir, *(const int *)number % TEST_TARGETS);
    tg_module symbolic = module_of(ir, "", cases[which].text);
    check_prints_as_written(ir, module_text(ir, &symbolic));
    check_compiled(ir, target, &symbolic, cases[which].lengths);
    TG_EACH (length, cases[which].lengths) {
        const char *range = tg_format(&ir->arena, " in %d..%d", (int)*length, (int)*length);
        tg_module plain = module_of(ir, range, cases[which].text);
        check_compiled(ir, target, &plain, TG_INTS(*length));
    }
}

START_TEST(generated_code_matches_the_interpreter)
{
    random_seed((uint64_t)_i);
    run_in_ir(check_case, &_i);
}
END_TEST

static void check_row_scatter(tg_ir *ir, const void *range)
{
    tg_module module = module_of(ir, range, ROW_SCATTER);
    const tg_region *body = tg_run_pipeline(ir, test_target(ir, 0), module.body,
                                            (tg_pipeline_options){.stop_after = "simplify"});
    const tg_node *scatter = body->results.at[0];
    ck_assert(scatter->attrs->scatter.from_end);
    ck_assert_str_eq(tg_type_text(ir, scatter->in[2]->type), "i64[17,1]");
}

START_TEST(a_scatter_of_rows_reads_one_index_for_each)
{
    run_in_ir(check_row_scatter, _i ? " in 9..9" : "");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, generated_code_matches_the_interpreter, 0,
                        TG_COUNT_OF(cases) * TEST_TARGETS);
    tcase_add_loop_test(tests, a_scatter_of_rows_reads_one_index_for_each, 0, 2);
}
