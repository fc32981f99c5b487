/* The limits on what tgraph takes, beyond those in the public headers. Each lies above real use,
 * and docs/guarantees.md states it. */
#ifndef TG_SUPPORT_LIMITS_H
#define TG_SUPPORT_LIMITS_H

#include "support/error.h"

#include <inttypes.h>

enum {
    TG_MAX_NODES = 1 << 20,        /* of a graph, at any stage of compiling it */
    TG_MAX_BODY_VALUES = 1 << 13,  /* arguments and results; each result refers to each argument */
    TG_MAX_PHASES = 1 << 14,       /* of a transposed convolution, which computes whole strides */
    TG_MAX_INSTRUCTIONS = 1 << 18, /* of a routine, since LLVM's time grows faster than they do */

    /* Of the bytes of a tensor. Schedules multiply sizes by small factors without a check. */
    TG_MAX_TENSOR_BITS = 50,

    /* Symbolic lengths. These bound the recursion over an expression, and its time. */
    TG_MAX_DIMENSIONS = 1 << 10, /* of a program; each routine may read them all */
    TG_MAX_EXPR_DEPTH = 48,
    TG_MAX_EXPR_SIZE = 50000,

    /* Computing on constants, in the steps of tg_interpreter_steps. */
    TG_FREE_STEPS = 1 << 26,
    TG_STEPS_PER_STORED_ELEMENT = 1 << 12,

    TG_MAX_TEXT_NESTING = 64,
    TG_MAX_TEXT_TERMS = 128,     /* sums and products take time quadratic in their terms */
    TG_MAX_TEXT_PORTS = 1 << 26, /* inputs times outputs, since each output refers to each input */

    TG_MAX_ONNX_BYTES = INT32_MAX, /* as in protobuf; protobuf-c keeps lengths in 32 bits */
    /* Functions may call themselves, or each other so often that a small file never ends. */
    TG_MAX_ONNX_NESTING = 32,
    TG_MAX_ONNX_EXPANDED_NODES = 1 << 18,
    TG_MAX_ONNX_UNROLLED_STEPS = 1 << 10,
    TG_MAX_ONNX_PARTS = 1 << 16,
    TG_MAX_ONNX_KNOWN_ELEMENTS = 1 << 20, /* of an operand that shapes its node */
    TG_MAX_ONNX_STACK_BYTES = 96 << 10,   /* about 100 nested messages, as protobuf itself allows */
    TG_MAX_ONNX_UNPACKED_GROWTH = 256,    /* above what two bytes of an empty message unpack to */

    TG_MAX_SAFETENSORS_HEADER = 100 * 1000 * 1000, /* the format's own limit */
};

/* `what` is a plural, such as "nodes in one graph". */
static inline void tg_check_limit(int64_t count, int64_t limit, const char *what)
{
    if (count > limit)
        tg_fail(TG_ERR_UNSUPPORTED, "there are more %s than the limit of %" PRId64, what, limit);
}

static inline void tg_check_node_count(int64_t count)
{
    tg_check_limit(count, TG_MAX_NODES, "nodes in one graph");
}

/* The work that is in proportion to so many stored elements. */
static inline double tg_allowed_steps(double stored)
{
    return TG_FREE_STEPS + TG_STEPS_PER_STORED_ELEMENT * stored;
}

#endif
