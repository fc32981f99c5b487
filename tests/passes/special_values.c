/* The float ops that combine elements, with each special value at each position of each operand.
 * tests/codegen/elementwise.c does the same for the elementwise ones. */
#include "compiled.h"
#include "graphs.h"
#include "random/data.h"
#include "random/reference.h"
#include "runs.h"

/* A row has two of the widest vectors and a tail. */
enum { LENGTH = 37 };
static const double specials[] = {NAN, INFINITY, -INFINITY, 0.0, -0.0};

#define OF_MATRIX(text) "input %x: f32[37,37] %y = " text
#define OF_IMAGE(text) "input %x: f32[1,37,37] %y = " text
#define ALONG_BOTH(before, after) OF_MATRIX(before "0" after), OF_MATRIX(before "1" after)
#define WINDOWS "size=[3], stride=[2], dilation=[1], before=[1], after=[1])"
#define TWO_MATRICES "input %w: f32[37,37] input %x: f32[37,37] %y = "

static const char *const graphs[] = {
    ALONG_BOTH("reduce(%x, combine=add, axes=[", "])"),
    ALONG_BOTH("reduce(%x, combine=mul, axes=[", "])"),
    ALONG_BOTH("reduce(%x, combine=maximum, axes=[", "])"),
    ALONG_BOTH("reduce(%x, combine=minimum, axes=[", "])"),
    ALONG_BOTH("cumulative(%x, combine=add, axis=", ")"),
    ALONG_BOTH("cumulative(%x, combine=mul, axis=", ")"),
    ALONG_BOTH("cumulative(%x, combine=maximum, axis=", ")"),
    ALONG_BOTH("cumulative(%x, combine=minimum, axis=", ")"),
    ALONG_BOTH("softmax(%x, axis=", ")"),
    ALONG_BOTH("log_softmax(%x, axis=", ")"),
    OF_MATRIX("layer_norm(%x, first_axis=1, epsilon=1e-5)"),
    OF_MATRIX("rms_norm(%x, first_axis=1, epsilon=1e-5)"),
    OF_MATRIX("argsort(%x, count=37)"),
    OF_MATRIX("argsort(%x, count=2, descending=true)"),
    OF_IMAGE("max_pool(%x, " WINDOWS),
    OF_IMAGE("max_pool_indices(%x, " WINDOWS),
    OF_IMAGE("avg_pool(%x, " WINDOWS),
    TWO_MATRICES "dot_general(%x, %w, lhs_contract=[1], rhs_contract=[0])",
    TWO_MATRICES "dot_general(%x, %w, lhs_contract=[1], rhs_contract=[1], lhs_batch=[0], "
                 "rhs_batch=[0])",
    "input %w: f32[37,37,3] input %x: f32[1,37,37] "
    "%y = conv(%x, %w, stride=[1], dilation=[1], before=[1], after=[1], groups=1)",
    "input %q: f32[1,1,37,37] input %k: f32[1,1,37,37] input %v: f32[1,1,37,37] "
    "%y = attention(%q, %k, %v, scale=0.1, softcap=0, causal=none, undefined=nan)",
};

/* Puts `special` into one operand, at every `spacing`th place of its diagonal. */
static void check_run(tg_ir *ir, const tg_executable *executable, int operand, double special,
                      int first, int spacing)
{
    const tg_module *module = &executable->module;
    tg_blob **inputs = TG_NEW(&ir->arena, tg_blob *, module->body->params.count);
    for (int i = 0; i < module->body->params.count; i++)
        inputs[i] = make_data(ir, module->body->params.at[i]->type, (data_source){DATA_PLAIN, i});
    int64_t taps = (int64_t)(inputs[operand]->size / sizeof(float)) / LENGTH / LENGTH;
    for (int64_t i = first; i < LENGTH; i += spacing)
        tg_element_set(TG_F32, inputs[operand]->bytes, i * (LENGTH + 1) * taps, special);

    guarded_run run = {NULL, inputs};
    run_executable(ir, executable, &run);
    reference right = reference_of(ir, module, inputs, NULL);
    check_outputs(&right, run.outputs);
}

static void check_graph(tg_ir *ir, const void *data)
{
    int number = *(const int *)data;
    tg_module module =
        parse_text(ir, tg_format(&ir->arena, "%s output y = %%y", graphs[number / TEST_TARGETS]));
    tg_executable_options options = {test_target(ir, number % TEST_TARGETS)};
    const tg_executable *executable = tg_executable_new(ir, &module, options);
    /* A product must also show which results a special value does not reach. */
    int spacing = module.body->params.count > 1 ? 3 : 1;
    for (int operand = 0; operand < module.body->params.count; operand++)
        for (int i = 0; i < TG_COUNT_OF(specials) * spacing; i++)
            check_run(ir, executable, operand, specials[i / spacing], i % spacing, spacing);
}

START_TEST(a_special_value_acts_alike_wherever_it_lies)
{
    run_in_ir(check_graph, &_i);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_special_value_acts_alike_wherever_it_lies, 0,
                        TG_COUNT_OF(graphs) * TEST_TARGETS);
}
