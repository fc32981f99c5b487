/* Type rules, and the means to write one. */
#ifndef TG_IR_INFER_H
#define TG_IR_INFER_H

#include "ir/module.h"

/* An operation that is being checked. */
typedef struct {
    tg_ir *ir;
    tg_op op;
    const tg_attrs *attrs;
    const tg_node *const *in;
    int in_count;
    int result;                    /* of a tuple: the one whose type is wanted */
    tg_requirements *requirements; /* if not NULL, receives what cannot be proven */
} tg_typing;

/* Gives the type of the result, or for a tuple NULL if it has no such result. A rule may assume
 * the input count and the first operand's dtype of its row, and values of their kind in fields. */
typedef const tg_type *tg_type_rule(const tg_typing *t);

#define TG_OP(id, text, inputs, traits, dtypes, attributes, rule, ...) tg_type_rule tg_infer_##rule;
#include "ir/ops.def"

/* Checks what the row of the op says, then applies its rule. */
const tg_type *tg_infer(const tg_typing *t);

tg_typing tg_typing_of(tg_ir *ir, const tg_node *node);

/* Fails with "op(operand types): " and the cause. */
[[noreturn]] void tg_reject(const tg_typing *t, tg_status status, const char *format, ...)
    TG_PRINTF(3, 4);

/* States that low <= high. If that is provably false, it is a TG_ERR_SHAPE at once; if it cannot
 * be proven either way, each run checks it. The message serves both, so word it with "must". Its
 * arguments are evaluated only if it is needed. */
#define TG_REQUIRE_AT_MOST(t, low, high, ...)      \
    do {                                           \
        if (tg_is_in_doubt(t, low, high))          \
            tg_require(t, low, high, __VA_ARGS__); \
    } while (0)

#define TG_REQUIRE_EQUAL(t, a, b, ...)            \
    do {                                          \
        TG_REQUIRE_AT_MOST(t, a, b, __VA_ARGS__); \
        TG_REQUIRE_AT_MOST(t, b, a, __VA_ARGS__); \
    } while (0)

bool tg_is_in_doubt(const tg_typing *t, tg_dim low, tg_dim high);
void tg_require(const tg_typing *t, tg_dim low, tg_dim high, const char *format, ...)
    TG_PRINTF(4, 5);

/* Checks that many rules share. `name` is that of the attribute. */
void tg_check_input_count(const tg_typing *t, int min, int max);
void tg_check_same_dtypes(const tg_typing *t);
void tg_check_axis(const tg_typing *t, const char *name, int64_t axis, int rank);
void tg_check_axes(const tg_typing *t, const char *name, const tg_axes *axes,
                   int rank); /* distinct */
void tg_check_count(const tg_typing *t, const char *name, const tg_ints *list, int count);
void tg_check_rank(const tg_typing *t, int operand, const char *name, int min, int max);

/* Passes if the operand, an optional one, is absent. */
void tg_check_shape(const tg_typing *t, int operand, const char *name, tg_shape shape);

/* Requires `length`, a count of `what`, to be a multiple of `groups`, which is at least 1. */
void tg_check_groups(const tg_typing *t, const char *name, int groups, tg_dim length,
                     const char *what);

/* Also requires each entry to be `least` or more. */
void tg_check_list(const tg_typing *t, const char *name, const tg_ints *list, int count,
                   int64_t least);

/* The dtype of the first operand, with this shape. */
const tg_type *tg_type_with_shape(const tg_typing *t, const tg_shape *shape);

/* How many windows fit in `length`, padding included, on `axis`. Requires at least one. */
tg_dim tg_window_count(const tg_typing *t, int64_t axis, tg_dim length, tg_dim size, int64_t stride,
                       int64_t dilation);

#endif
