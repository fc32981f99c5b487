/* The host's locale and floating-point mode. */
#include "../../runtime/processor.h"
#include "folder.h"
#include "work.h"

#include <fenv.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>

/* Numerals that round, a denormal, an invalid operation, and a value so large that the compiler
 * folds it by compiled code on several threads. */
static const char model[] = "%a: f32[4] = constant(data=[0.1, 0.7, 1e-39, 0])\n"
                            "%b: f32[4] = constant(data=[3, 1.5, 3, 0])\n"
                            "%small = div(%a, %b)\n"
                            "%i: f32[300000] = iota(axis=0)\n"
                            "%roots = sqrt(%i)\n"
                            "%large = reduce(%roots, combine=add, axes=[0])\n"
                            "output small = %small\n"
                            "output large = %large\n";

/* The folded model as text, and then its values as a lazy graph computes and prints them. */
static char *new_account(void)
{
    tg_graph *g = tg_graph_new(NULL);
    tg_load_text(g, model, strlen(model));
    char *folded = tg_dump(g, TG_DUMP_IR, "fold", NULL), *account;
    const float data[] = {0.1F, 0.7F, 1e-39F, 0};
    tg_tensor *lazy = tg_div(tg_from_data(g, TG_F32, TG_SHAPE(4), data), tg_scalar(g, TG_F32, 0.3));
    const uint32_t *bits = tg_data(lazy);
    const char *printed = tg_to_string(lazy);
    ck_assert_msg(!tg_graph_status(g), "%s", tg_graph_error(g));
    ck_assert(asprintf(&account, "%s%s %x %x %x", folded, printed, bits[0], bits[1], bits[2]) > 0);
    free(folded);
    tg_graph_free(g);
    return account;
}

static void check_accounts(char *found, char *expected)
{
    ck_assert_str_eq(found, expected);
    free(found);
    free(expected);
}

static void flush_denormals(void)
{
#ifdef __x86_64__
    enum { FLUSH = 1 << 15 | 1 << 6 };
#else
    enum { FLUSH = 1 << 24 };
#endif
    tg_set_float_mode(tg_float_mode() | FLUSH);
}

enum { ROUND_UP, ROUND_DOWN, FLUSH_DENORMALS, TRAP, MODE_COUNT };

START_TEST(the_floating_point_mode_changes_no_constant_or_lazy_result)
{
    if (_i == FLUSH_DENORMALS)
        flush_denormals();
    else if (_i == TRAP)
        feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW | FE_UNDERFLOW);
    else
        fesetround(_i == ROUND_UP ? FE_UPWARD : FE_DOWNWARD);
    uint64_t chosen = tg_float_mode();
    char *found = new_account();
    ck_assert_uint_eq(tg_float_mode(), chosen);
    fesetenv(FE_DFL_ENV);
    check_accounts(found, new_account());
}
END_TEST

START_TEST(a_program_runs_in_the_callers_mode_on_every_thread)
{
    enum { COUNT = 1 << 20 };
    static float in[COUNT], out[COUNT];
    for (int i = 0; i < COUNT; i++)
        in[i] = 0x1p-126F;
    tg_graph *g = tg_graph_new(NULL);
    tg_output(g, "y", tg_mul(tg_input(g, "x", TG_F32, TG_SHAPE(COUNT)), tg_scalar(g, TG_F32, 0.5)));
    tg_program *program = tg_graph_into_program(g, NULL, NULL);
    tg_buffer x = {in, TG_F32, TG_SHAPE(COUNT)}, y = {out, TG_F32, TG_SHAPE(COUNT)};
    for (int round = 0; round < 8; round++) {
        bool flushes = round % 2;
        if (flushes)
            flush_denormals();
        ck_assert(!tg_program_run(program, &x, &y, NULL));
        fesetenv(FE_DFL_ENV);
        int zeros = 0;
        for (int i = 0; i < COUNT; i++)
            zeros += out[i] == 0;
        ck_assert_int_eq(zeros, flushes ? COUNT : 0);
    }
    tg_program_free(program);
}
END_TEST

START_TEST(a_decimal_comma_changes_nothing_that_is_read_or_written)
{
    char *expected = new_account();
    shell("localedef -i de_DE -f ISO-8859-1 ./comma");
    ck_assert(!setenv("LOCPATH", ".", 1) && setlocale(LC_ALL, "comma"));
    check_accounts(new_account(), expected);
    char half[8];
    snprintf(half, sizeof half, "%g", 0.5);
    ck_assert_str_eq(half, "0,5");
}
END_TEST

void add_tests(TCase *tests)
{
    use_folder(tests);
    tcase_add_loop_test(tests, the_floating_point_mode_changes_no_constant_or_lazy_result, 0,
                        MODE_COUNT);
    tcase_add_test(tests, a_program_runs_in_the_callers_mode_on_every_thread);
    tcase_add_test(tests, a_decimal_comma_changes_nothing_that_is_read_or_written);
}
