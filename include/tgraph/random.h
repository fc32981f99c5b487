/* Random numbers, from the counter-based generator Threefry-2x32-20. They are not for secrets.
 *
 * A draw is a pure function of a key and of the row-major position of each element, so it fuses
 * like arithmetic, and gives the same numbers on any number of threads. Two draws from one key are
 * not independent: give each its own, from tg_random_stream or tg_random_next.
 *
 * A key is any u64 scalar. It is data, or an input of a program, so a new one compiles nothing. */
#ifndef TGRAPH_RANDOM_H
#define TGRAPH_RANDOM_H

#include "tgraph/graph.h"

#ifdef __cplusplus
extern "C" {
#endif

/** A key that holds `seed`. */
TG_API TG_NODISCARD tg_tensor *tg_random_key(tg_graph *g, uint64_t seed);

/** An independent key for each value of `number`, an integer scalar such as a count of steps. */
TG_API TG_NODISCARD tg_tensor *tg_random_stream(tg_tensor *key, tg_tensor *number);

/** Gives a fresh key, and advances `key` in place. */
TG_API TG_NODISCARD tg_tensor *tg_random_next(tg_tensor *key);

/** Integers whose every bit is random. */
TG_API TG_NODISCARD tg_tensor *tg_random_bits(tg_tensor *key, tg_dtype dtype, tg_shape shape);

/** Floats, evenly spaced in [0, 1). */
TG_API TG_NODISCARD tg_tensor *tg_random_uniform(tg_tensor *key, tg_dtype dtype, tg_shape shape);

/** Floats of mean 0 and variance 1. */
TG_API TG_NODISCARD tg_tensor *tg_random_normal(tg_tensor *key, tg_dtype dtype, tg_shape shape);

/** Integers in [low, high): 64 random bits scaled to the width, so the bias is below width / 2^64.
 *  TG_ERR_ARG if the range is empty or does not fit `dtype`. */
TG_API TG_NODISCARD tg_tensor *tg_random_integers(tg_tensor *key, tg_dtype dtype, tg_shape shape,
                                                  int64_t low, int64_t high);

/** Bools, each true with its `probability`, a float tensor that broadcasts to `shape`. */
TG_API TG_NODISCARD tg_tensor *tg_random_bernoulli(tg_tensor *key, tg_tensor *probability,
                                                   tg_shape shape);

#ifdef __cplusplus
}
#endif

#endif
