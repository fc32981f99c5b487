/* The fragment of docs/aot.md that maps a file of weights. It runs in that file's folder. */
#include "harness.h"
#include "net.h"

#include <fcntl.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <unistd.h>

static net_args args;

#undef fail /* Check's */
#define fail() false

static bool map_weights(void)
{
#include "aot.weights-in-a-file.inc"
    return !close(file);
}

START_TEST(an_object_runs_on_mapped_weights)
{
    static _Alignas(64) char workspace[NET_WORKSPACE_BYTES];
    float pixels[] = {1, 10}, scores[2];
    args = (net_args){.image = pixels, .logits = scores};
    ck_assert(map_weights());
    ck_assert_int_eq(net_run(&args, workspace, NULL), 0);
    ck_assert_float_eq(scores[1], 42);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, an_object_runs_on_mapped_weights);
}
