/* Trying many random graphs, in other processes so that a crash is a failure like any other. */
#ifndef TG_TESTS_RANDOM_SEARCH_H
#define TG_TESTS_RANDOM_SEARCH_H

#include <stdint.h>

/* Tries the seeds from `first` to before `end`, and gives the count that failed. Shrinks each of
 * those, writes it with its inputs to FOLDER/random-graph-SEED/, and says so on standard error. */
int search_seeds(int64_t first, int64_t end, const char *folder);

#endif
