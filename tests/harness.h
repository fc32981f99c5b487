/* What every test program shares. */
#ifndef TG_TESTS_HARNESS_H
#define TG_TESTS_HARNESS_H

#include <check.h>
#include <stdint.h>

/* Each test file defines this, and adds its tests to `tests`. */
void add_tests(TCase *tests);

/* A generator that starts anew for each test; loop tests seed it with their index. */
void random_seed(uint64_t seed);
int64_t random_int(int64_t min, int64_t max); /* both included */
double random_real(double min, double max);

#endif
