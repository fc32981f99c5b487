/* Every pass and the generator against the interpreter. RANDOM_GRAPHS=FIRST..END runs other seeds.
 */
#include "compiled.h"
#include "graphs.h"
#include "random_graph.h"

#include <stdlib.h>

static void check_random_graph(tg_ir *ir, const void *seed)
{
    tg_module module = random_module(ir);
    check_compiled(ir, test_target(ir, *(const int *)seed % TEST_TARGETS), &module,
                   TG_INTS(1, random_int(2, 17), random_int(18, RANDOM_SYMBOL_MAX)));
}

START_TEST(compiled_graphs_match_the_interpreter)
{
    random_seed((uint64_t)_i);
    run_in_ir(check_random_graph, &_i);
}
END_TEST

void add_tests(TCase *tests)
{
    const char *seeds = getenv("RANDOM_GRAPHS");
    char *rest;
    long first = strtol(seeds ? seeds : "0..400", &rest, 10);
    long end = strtol(rest + strspn(rest, "."), NULL, 10);
    tcase_add_loop_test(tests, compiled_graphs_match_the_interpreter, (int)first, (int)end);
}
