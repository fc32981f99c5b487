/* Measures the inline maths functions against the C library's at a higher precision. */
#ifndef TG_TESTS_CODEGEN_ACCURACY_H
#define TG_TESTS_CODEGEN_ACCURACY_H

#include "map.h"

enum { MATHS_FUNCTIONS = 13 };
extern const tg_op maths_ops[MATHS_FUNCTIONS];

/* A wrong NaN, or a zero of the wrong sign, counts as infinitely many ulp. */
typedef struct {
    double ulp, x, y;
} worst_error;

/* Tries every pair of special values, then about `count` seeded arguments of every size, more of
 * them where the algorithms are weakest. */
worst_error sample_error(const tg_target *target, tg_op op, tg_dtype dtype, int64_t count);

/* Tries every `stride`th f32 on a function of one argument. */
worst_error scan_error(const tg_target *target, tg_op op, int stride);

#endif
