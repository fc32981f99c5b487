/* The random choices of the mutators. Seed them with srandom. */
#ifndef TG_TESTS_FUZZ_CHOICES_H
#define TG_TESTS_FUZZ_CHOICES_H

#include "support/vec.h"

int LLVMFuzzerInitialize(const int *argc, char **const *argv);
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t capacity);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *bytes, size_t size, const uint8_t *donor,
                                 size_t donor_size, uint8_t *result, size_t capacity,
                                 unsigned seed);

typedef TG_VEC(char *) strings;

int below(size_t count);
#define ONE_OF(list) ((list).at[below((size_t)(list).count)])

/* Small, or beside a power of two. */
int64_t awkward_integer(void);
double awkward_real(void);

/* One of `known`, or of the dictionary, which has the names of operations and attributes. */
char *any_word(strings known);

#endif
