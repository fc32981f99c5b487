/* Each way in which a target may multiply bytes: its values here, and its instruction there. */
#include "codegen/codegen.h"
#include "compiled.h"
#include "graphs.h"
#include "passes/driver/driver.h"
#include "passes/pipeline.h"

#include <stdlib.h>

/* Inputs lie in (-4, 4), so these codes reach both ends of their range. */
#define CODES(name, dtype, shape)                                \
    "input %" name "_in: f32" shape "\n"                         \
    "%" name "_twice = add(%" name "_in, %" name "_in)\n"        \
    "%" name "_square = mul(%" name "_twice, %" name "_twice)\n" \
    "%" name "_cube = mul(%" name "_square, %" name "_twice)\n"  \
    "%" name "_codes = cast(%" name "_cube, to=" dtype ")\n"     \
    "%" name " = cast(%" name "_codes, to=i32)\n"

#define CENTRED(name, dtype, shape)                                         \
    CODES(name "_raw", dtype, shape)                                        \
    CODES(name "_zero", dtype, "[]")                                        \
    "%" name "_zeros = broadcast_in_dim(%" name "_zero, shape=" shape ")\n" \
    "%" name " = sub(%" name "_raw, %" name "_zeros)\n"

static const char *const products[] = {
    CENTRED("x", "u8", "[n+12,67]")
        CODES("w", "i8", "[67,40]") "%y = dot_general(%x, %w, lhs_contract=[1], rhs_contract=[0])",
    CENTRED("x", "i8", "[14,n+9]") CENTRED(
        "w", "u8", "[n,n+9]") "%y = dot_general(%x, %w, lhs_contract=[1], rhs_contract=[1])",
    CODES("x", "u8", "[4*n+8]") CODES(
        "w", "i8", "[5,4*n+8]") "%y = dot_general(%x, %w, lhs_contract=[0], rhs_contract=[1])",
    CENTRED("x", "i8", "[1,6,n+3,5]")
        CENTRED("w", "i8", "[20,3,3,3]") "%y = conv(%x, %w, stride=[1,1], dilation=[1,1], "
                                         "before=[1,1], after=[1,1], groups=2)",
};

static const struct {
    const char *triple, *cpu, *more_features;
    int group;
    tg_dtype rows;
    const char *instruction;
} ways[] = {
    {"x86_64", "x86-64", "", 2, TG_I16, "pmaddwd"},
    {"x86_64", "x86-64-v3", ",+avxvnni", 4, TG_U8, "vpdpbusd"},
    {"aarch64", "generic", "", 2, TG_I8, "sadalp"},
    {"aarch64", "generic", ",+dotprod", 4, TG_I8, "sdot"},
    {"x86_64", "sandybridge", "", 2, TG_I16, "vpmaddwd"},
    {"x86_64", "x86-64-v4", "", 2, TG_I16, "vpmaddwd"},
    {"x86_64", "x86-64-v4", ",+avx512vnni", 4, TG_U8, "vpdpbusd"},
};

static tg_module module_of(tg_ir *ir, int product)
{
    return parse_text(ir, tg_format(&ir->arena, "dim n\n%s\noutput y = %%y", products[product]));
}

static const tg_target *multiplying_as(tg_ir *ir, const tg_target *target, int way)
{
    tg_target *changed = tg_arena_copy(&ir->arena, target, sizeof *target);
    changed->byte_products.group = ways[way].group;
    changed->byte_products.rows = ways[way].rows;
    return changed;
}

/* The first ways are all that differ in their layout. */
static void check_values(tg_ir *ir, const void *number)
{
    int product = *(const int *)number / TEST_TARGETS, way = *(const int *)number % TEST_TARGETS;
    const tg_target *target = test_target(ir, (way + product) % TEST_TARGETS);
    tg_module module = module_of(ir, product);
    check_compiled(ir, multiplying_as(ir, target, way), &module, TG_INTS(0, 1, 7, 50));
}

START_TEST(each_way_matches_the_interpreter)
{
    random_seed((uint64_t)_i);
    run_in_ir(check_values, &_i);
}
END_TEST

static void check_instruction(tg_ir *ir, const void *number)
{
    int way = *(const int *)number;
    tg_target target =
        *multiplying_as(ir, tg_find_target(&ir->arena, ways[way].triple, ways[way].cpu), way);
    target.features = tg_format(&ir->arena, "%s%s", target.features, ways[way].more_features);
    tg_module module = module_of(ir, 0);
    module.body = tg_run_pipeline(ir, &target, module.body, (tg_pipeline_options){});
    tg_driver driver = tg_build_driver(ir, &target, &module, (tg_driver_options){.exported = true});
    tg_code code = tg_emit_unit(&ir->arena, &target, &driver.unit, TG_CODE_ASSEMBLY);
    ck_assert_msg(strstr(code.bytes, ways[way].instruction), "no %s", ways[way].instruction);
}

START_TEST(each_way_gets_its_instruction)
{
    run_in_ir(check_instruction, &_i);
}
END_TEST

/* Codes of 255 meet pairs of the extreme weight, whose sum is the first to pass 16 bits. */
static void check_extreme_weights(tg_ir *ir, const void *number)
{
    static const int extremes[] = {64, -64, 65, -65};
    int extreme = extremes[*(const int *)number];
    tg_text weights = {&ir->arena};
    for (int i = 0; i < 18 * 20; i++)
        tg_text_add(&weights, "%s%d", i ? "," : "", i % 20 < 2 ? extreme : i * 7 % 129 - 64);
    tg_module module = parse_text(
        ir,
        tg_format(&ir->arena,
                  "%s%%codes: i8[18,20] = constant(data=[%s]) %%w = cast(%%codes, to=i32)\n"
                  "%%y = dot_general(%%x, %%w, lhs_contract=[1], rhs_contract=[0]) output y = %%y",
                  CENTRED("x", "u8", "[45,18]"), tg_text_string(&weights)));
    tg_target target = *tg_host_target();
    target.byte_products.small_quads = true;
    check_compiled(ir, &target, &module, TG_INTS(0));
    module.body = tg_run_pipeline(ir, &target, module.body, (tg_pipeline_options){});
    ck_assert_int_eq(strstr(module_text(ir, &module), "small=true") != NULL, abs(extreme) == 64);
}

START_TEST(only_small_weights_take_the_instruction_that_saturates)
{
    run_in_ir(check_extreme_weights, &_i);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, only_small_weights_take_the_instruction_that_saturates, 0, 4);
    tcase_add_loop_test(tests, each_way_matches_the_interpreter, 0,
                        TG_COUNT_OF(products) * TEST_TARGETS);
    tcase_add_loop_test(tests, each_way_gets_its_instruction, 0, TG_COUNT_OF(ways));
}
