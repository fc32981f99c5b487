/* The loop IR's verifier, and the printer that its messages quote. */
#include "ir/loop_verify.h"

#include "harness.h"
#include "ir/loop_build.h"
#include "ir/loop_print.h"

#include <string.h>

static tg_ir ir;

typedef struct {
    tg_builder b;
    tg_instr *pointer, *counter, *sum, *loaded;
} example;

/* Leaves its loop open. */
static example begin_sum(void)
{
    example e = {tg_begin_routine(&ir, "sum", TG_SCALAR_OF(TG_F32))};
    tg_builder *b = &e.b;
    tg_value_type vector = {TG_F32, 4};
    e.pointer = tg_do_argument(b, TG_POINTER);
    tg_instr *start = tg_do_int(b, -4);
    e.counter = tg_begin_loop(b, start, tg_do_int(b, 64), 4);
    e.sum = tg_do_carry(b, tg_do_bits(b, vector, 0x3fc00000));
    e.loaded = tg_do_load(b, vector, tg_do_offset(b, e.pointer, e.counter, 4), NULL);
    tg_set_next(b, e.sum, tg_do_binary(b, TG_OP_ADD, e.sum, e.loaded));
    return e;
}

static void end_sum(example *e)
{
    tg_end(&e->b);
    tg_instr *sums = tg_do_final(&e->b, e->sum);
    tg_do_return(&e->b, tg_do_shuffle(&e->b, sums, sums, (int[]){2}, 1));
}

static void verify(tg_arena *arena, void *routine)
{
    tg_verify_routine(arena, routine);
}

static void expect_fault(example *e, const char *words)
{
    tg_error error;
    ck_assert_int_eq(tg_try_in_arena(&error, verify, e->b.routine), TG_ERR_INTERNAL);
    ck_assert_msg(strstr(error.message, words), "%s", error.message);
    tg_ir_free(&ir);
}

START_TEST(a_sound_routine_verifies_and_prints_without_its_unused_parts)
{
    example e = begin_sum();
    tg_do_unary(&e.b, TG_OP_EXP, e.loaded);
    end_sum(&e);
    ck_assert_int_eq(tg_try_in_arena(NULL, verify, e.b.routine), TG_OK);

    tg_unit unit = {};
    TG_PUSH(&ir.arena, unit.globals, (tg_global){"weights", "abc", 3});
    TG_PUSH(&ir.arena, unit.routines, e.b.routine);
    ck_assert_str_eq(tg_unit_text(&ir.arena, &unit), "global @weights : 3 bytes\n"
                                                     "\n"
                                                     "routine @sum(ptr) -> f32 {\n"
                                                     "  %0 = argument 0 : ptr\n"
                                                     "  %3 = loop -4, 64 step 4 : i64 {\n"
                                                     "    %5 = carry 1.5, %8 : f32x4\n"
                                                     "    %6 = offset %0, %3 * 4 : ptr\n"
                                                     "    %7 = load %6 : f32x4\n"
                                                     "    %8 = add %5, %7 : f32x4\n"
                                                     "  }\n"
                                                     "  %10 = final %5 : f32x4\n"
                                                     "  %11 = shuffle %10, %10 [2] : f32\n"
                                                     "  return %11\n"
                                                     "}\n");
    tg_ir_free(&ir);
}
END_TEST

START_TEST(a_value_cannot_outlive_its_block)
{
    example e = begin_sum();
    end_sum(&e);
    tg_do_store(&e.b, e.pointer, _i ? e.counter : e.loaded, NULL);
    expect_fault(&e, "has an operand from a block that has ended");
}
END_TEST

START_TEST(operands_must_agree_in_type)
{
    example e = begin_sum();
    tg_do_binary(&e.b, TG_OP_MUL, e.loaded, e.counter);
    end_sum(&e);
    expect_fault(&e, "`%10 = mul %7, %9 : f32x4` has an operand of the wrong type");
}
END_TEST

START_TEST(an_op_must_be_defined_on_its_dtype)
{
    example e = begin_sum();
    tg_do_unary(&e.b, TG_OP_SQRT, e.counter);
    end_sum(&e);
    expect_fault(&e, "is not defined on its operands");
}
END_TEST

START_TEST(a_final_must_follow_its_loop)
{
    example e = begin_sum();
    tg_do_final(&e.b, e.sum);
    end_sum(&e);
    expect_fault(&e, "does not follow the loop of a carry");
}
END_TEST

START_TEST(a_break_needs_a_loop)
{
    example e = begin_sum();
    end_sum(&e);
    tg_do_break_if(&e.b, tg_do_bits(&e.b, TG_SCALAR_OF(TG_BOOL), 1));
    expect_fault(&e, "is outside any loop");
}
END_TEST

START_TEST(a_result_must_be_returned)
{
    example e = begin_sum();
    tg_end(&e.b);
    expect_fault(&e, "routine sum may end without its result");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_sound_routine_verifies_and_prints_without_its_unused_parts);
    tcase_add_loop_test(tests, a_value_cannot_outlive_its_block, 0, 2);
    tcase_add_test(tests, operands_must_agree_in_type);
    tcase_add_test(tests, an_op_must_be_defined_on_its_dtype);
    tcase_add_test(tests, a_final_must_follow_its_loop);
    tcase_add_test(tests, a_break_needs_a_loop);
    tcase_add_test(tests, a_result_must_be_returned);
}
