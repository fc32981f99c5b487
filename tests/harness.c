#include "harness.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

enum { TIMEOUT_SECONDS = 120, OPEN_FOLDERS = 4 };

void random_seed(uint64_t seed)
{
    srandom((unsigned)seed + 1);
}

int64_t random_int(int64_t min, int64_t max)
{
    uint64_t bits = (uint64_t)random() << 33 ^ (uint64_t)random() << 16 ^ (uint64_t)random();
    uint64_t count = (uint64_t)max - (uint64_t)min + 1;
    return (int64_t)((uint64_t)min + (count ? bits % count : bits));
}

double random_real(double min, double max)
{
    return min + (max - min) * 0x1p-53 * (double)random_int(0, (INT64_C(1) << 53) - 1);
}

static void start_test(void)
{
    random_seed(0);
}

static int remove_file(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

int main(int argc, char **argv)
{
    /* The tests of a program share a cache, so a key that leaves something out shows in any. */
    char cache[] = P_tmpdir "/tgraph-cache-XXXXXX";
    if (!mkdtemp(cache) || setenv("TGRAPH_CACHE_DIR", cache, 1)) {
        perror(cache);
        return EXIT_FAILURE;
    }

    TCase *tests = tcase_create("all");
    tcase_set_timeout(tests, TIMEOUT_SECONDS);
    tcase_add_checked_fixture(tests, start_test, NULL);
    add_tests(tests);

    Suite *suite = suite_create(argc ? argv[0] : "tests");
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    nftw(cache, remove_file, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
