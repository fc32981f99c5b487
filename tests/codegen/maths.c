#include "accuracy.h"
#include "harness.h"
#include "ir/element.h"

#include <fenv.h>
#include <math.h>

enum { VARIANTS = 2 * RUNNABLE_TARGETS, LANES = 8 };

static tg_ir ir;

static tg_dtype dtype_of(int variant)
{
    return variant % 2 ? TG_F64 : TG_F32;
}

static const tg_target *target_of(int variant)
{
    return runnable_target(&ir, variant / 2 % RUNNABLE_TARGETS);
}

static map_function *compile(int variant, tg_op op)
{
    return compile_map(&ir, target_of(variant),
                       (map_spec){op, dtype_of(variant), dtype_of(variant), LANES});
}

static double apply(map_function *function, tg_dtype dtype, double x, double y)
{
    double xs[LANES], ys[LANES], results[LANES];
    for (int i = 0; i < LANES; i++) {
        tg_element_set(dtype, xs, i, x);
        tg_element_set(dtype, ys, i, y);
    }
    function((const void *[]){xs, ys}, results, LANES);
    return tg_element_get(dtype, results, 0);
}

START_TEST(functions_stay_within_four_ulp_and_remainders_are_exact)
{
    tg_op op = maths_ops[_i / VARIANTS];
    worst_error worst = sample_error(target_of(_i), op, dtype_of(_i), 100000);
    ck_assert_msg(worst.ulp <= (op == TG_OP_REM ? 0 : 4), "%s(%a, %a) in %s is off by %g ulp",
                  tg_op_text(op), worst.x, worst.y, tg_dtype_name(dtype_of(_i)), worst.ulp);
    tg_ir_free(&ir);
}
END_TEST

START_TEST(familiar_values_are_exact)
{
    static const struct {
        tg_op op;
        double x, y, result;
    } cases[] = {
        {TG_OP_EXP, 0, 0, 1},          {TG_OP_EXP, -1e9, 0, 0},        {TG_OP_EXPM1, -100, 0, -1},
        {TG_OP_COS, 0, 0, 1},          {TG_OP_COS, M_PI, 0, -1},       {TG_OP_SIN, M_PI_2, 0, 1},
        {TG_OP_TANH, 100, 0, 1},       {TG_OP_TANH, -INFINITY, 0, -1}, {TG_OP_ERF, 7, 0, 1},
        {TG_OP_ERF, -INFINITY, 0, -1}, {TG_OP_POW, 2, 10, 1024},       {TG_OP_POW, -2, -3, -0.125},
        {TG_OP_POW, -1, INFINITY, 1},  {TG_OP_POW, 3, 2, 9},           {TG_OP_POW, 10, 3, 1000},
        {TG_OP_POW, 49, 0.5, 7},
    };
    for (int i = 0; i < TG_COUNT_OF(cases); i++) {
        double found = apply(compile(_i, cases[i].op), dtype_of(_i), cases[i].x, cases[i].y);
        ck_assert_msg(found == cases[i].result, "%s(%g, %g) is %a", tg_op_text(cases[i].op),
                      cases[i].x, cases[i].y, found);
    }
    tg_ir_free(&ir);
}
END_TEST

START_TEST(bounded_functions_never_pass_one)
{
    static const struct {
        tg_op op;
        double low, high;
    } peaks[] = {
        {TG_OP_TANH, 6, 21},      {TG_OP_SIGMOID, 12, 45},
        {TG_OP_ERF, 3.3, 6.1},    {TG_OP_SIN, M_PI_2 - 1e-3, M_PI_2 + 1e-3},
        {TG_OP_COS, -1e-3, 1e-3},
    };
    for (int i = 0; i < TG_COUNT_OF(peaks); i++) {
        map_function *function = compile(_i, peaks[i].op);
        double largest = 0;
        for (int trial = 0; trial < 50000; trial++)
            largest = fmax(largest, apply(function, dtype_of(_i),
                                          random_real(peaks[i].low, peaks[i].high), 0));
        ck_assert_msg(largest <= 1, "%s reaches %a", tg_op_text(peaks[i].op), largest);
    }
    tg_ir_free(&ir);
}
END_TEST

START_TEST(powers_of_small_integers_are_exact)
{
    map_function *power = compile(_i, TG_OP_POW);
    for (int base = 2; base < 4096; base++)
        for (int exponent = 1; pow(base, exponent) < 0x1p24; exponent++)
            ck_assert_msg(apply(power, dtype_of(_i), base, exponent) == pow(base, exponent),
                          "%d^%d is inexact", base, exponent);
    tg_ir_free(&ir);
}
END_TEST

/* Underflow is what sends some CPUs into microcode. */
START_TEST(exp_of_a_masked_score_does_not_underflow)
{
    map_function *function = compile(_i, TG_OP_EXP);
    feclearexcept(FE_UNDERFLOW);
    ck_assert(apply(function, dtype_of(_i), -1e4, 0) == 0);
    ck_assert(apply(function, dtype_of(_i), -INFINITY, 0) == 0);
    ck_assert(!fetestexcept(FE_UNDERFLOW));
    tg_ir_free(&ir);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, functions_stay_within_four_ulp_and_remainders_are_exact, 0,
                        MATHS_FUNCTIONS * VARIANTS);
    tcase_add_loop_test(tests, familiar_values_are_exact, 0, VARIANTS);
    tcase_add_loop_test(tests, powers_of_small_integers_are_exact, 0, VARIANTS);
    tcase_add_loop_test(tests, bounded_functions_never_pass_one, 0, VARIANTS);
    tcase_add_loop_test(tests, exp_of_a_masked_score_does_not_underflow, 0, VARIANTS);
}
