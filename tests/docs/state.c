/* The fragment of docs/aot.md that runs an object with a state. */
#include "harness.h"
#include "net.h"

START_TEST(a_run_updates_the_state)
{
    static _Alignas(64) char workspace[NET_WORKSPACE_BYTES];
    float in[] = {1, 2}, out[2];
    int count = 2;
#include "aot.state.inc"
    ck_assert_int_eq(code, 0);
    ck_assert_float_eq(out[1], 2);
    ck_assert_int_eq(net_run(&args, workspace, NULL), 0);
    ck_assert_float_eq(out[1], 5);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_run_updates_the_state);
}
