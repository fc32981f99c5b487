/* The fragment of docs/aot.md that reads a file of weights. It runs in that file's folder. */
#include "harness.h"
#include "net.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

static net_args args;

#undef fail /* Check's */
#define fail() false

static bool read_weights(void)
{
#include "aot.weights-in-a-file.inc"
    return true;
}

START_TEST(an_object_runs_on_weights_from_a_file)
{
    static _Alignas(64) char workspace[NET_WORKSPACE_BYTES];
    float pixels[] = {1, 10}, scores[2];
    args = (net_args){.image = pixels, .logits = scores};
    ck_assert(read_weights());
    ck_assert_int_eq(net_run(&args, workspace, NULL), 0);
    ck_assert_float_eq(scores[1], 42);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, an_object_runs_on_weights_from_a_file);
}
