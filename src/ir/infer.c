#include "ir/infer.h"

#include "support/text.h"

#include <stdarg.h>
#include <stdio.h>

enum { MOST_OPERANDS_SHOWN = 8, LONGEST_CAUSE = 1024 };

static TG_PRINTF(2, 0) const char *describe(const tg_typing *t, const char *format, va_list args)
{
    char cause[LONGEST_CAUSE];
    vsnprintf(cause, sizeof cause, format, args);

    tg_text text = {&t->ir->arena};
    tg_text_add(&text, "%s(", tg_op_text(t->op));
    for (int i = 0; i < t->in_count && i < MOST_OPERANDS_SHOWN; i++)
        tg_text_add(&text, "%s%s", i ? ", " : "",
                    t->in[i]->type ? tg_type_text(t->ir, t->in[i]->type) : "tuple");
    tg_text_add(&text, "%s): %s", t->in_count > MOST_OPERANDS_SHOWN ? ", ..." : "", cause);
    return tg_text_string(&text);
}

void tg_reject(const tg_typing *t, tg_status status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *message = describe(t, format, args);
    va_end(args);
    tg_fail(status, "%s", message);
}

static bool provably_above(tg_ir *ir, tg_dim low, tg_dim high)
{
    return tg_expr_at_most(ir, tg_expr_sub(ir, high, low), -1);
}

bool tg_is_in_doubt(const tg_typing *t, tg_dim low, tg_dim high)
{
    if (low == high)
        return false;
    return t->requirements ? !tg_expr_at_most(t->ir, low, high) : provably_above(t->ir, low, high);
}

void tg_require(const tg_typing *t, tg_dim low, tg_dim high, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *message = describe(t, format, args);
    va_end(args);
    if (provably_above(t->ir, low, high))
        tg_fail(TG_ERR_SHAPE, "%s", message);
    if (t->requirements)
        TG_PUSH(&t->ir->arena, *t->requirements,
                (tg_requirement){tg_expr_sub(t->ir, high, low), message});
}

void tg_check_input_count(const tg_typing *t, int min, int max)
{
    if (t->in_count >= min && t->in_count <= max)
        return;
    int bound = t->in_count < min ? min : max;
    const char *side = t->in_count < min ? "at least " : "at most ";
    tg_reject(t, TG_ERR_ARG, "takes %s%d operand%s", min == max ? "" : side, bound,
              bound == 1 ? "" : "s");
}

void tg_check_same_dtypes(const tg_typing *t)
{
    for (int i = 1; i < t->in_count; i++)
        if (t->in[i]->type->dtype != t->in[0]->type->dtype)
            tg_reject(t, TG_ERR_DTYPE, "the dtypes %s and %s differ",
                      tg_dtype_name(t->in[0]->type->dtype), tg_dtype_name(t->in[i]->type->dtype));
}

void tg_check_axis(const tg_typing *t, const char *name, int64_t axis, int rank)
{
    if (axis < 0 || axis >= rank)
        tg_reject(t, TG_ERR_ARG, "%s names axis %lld, but the rank is %d", name, (long long)axis,
                  rank);
}

void tg_check_axes(const tg_typing *t, const char *name, const tg_axes *axes, int rank)
{
    for (int i = 0; i < axes->count; i++) {
        tg_check_axis(t, name, axes->at[i], rank);
        if (tg_ints_find(axes, axes->at[i]) != i)
            tg_reject(t, TG_ERR_ARG, "%s names axis %d twice", name, (int)axes->at[i]);
    }
}

void tg_check_count(const tg_typing *t, const char *name, const tg_ints *list, int count)
{
    if (list->count != count)
        tg_reject(t, TG_ERR_ARG, "%s is %s but must have %d %s", name, tg_ints_text(t->ir, list),
                  count, count == 1 ? "entry" : "entries");
}

void tg_check_rank(const tg_typing *t, int operand, const char *name, int min, int max)
{
    int rank = tg_node_rank(t->in[operand]);
    if (rank < min || rank > max)
        tg_reject(t, TG_ERR_SHAPE, "%s has rank %d but must have rank %d%s", name, rank,
                  rank < min ? min : max,
                  min == max   ? ""
                  : rank < min ? " or more"
                               : " or less");
}

void tg_check_shape(const tg_typing *t, int operand, const char *name, tg_shape shape)
{
    if (operand < t->in_count && !tg_ints_equal(&t->in[operand]->type->shape, &shape))
        tg_reject(t, TG_ERR_SHAPE, "%s is %s but must be %s", name,
                  tg_ints_text(t->ir, &t->in[operand]->type->shape), tg_ints_text(t->ir, &shape));
}

void tg_check_groups(const tg_typing *t, const char *name, int groups, tg_dim length,
                     const char *what)
{
    if (groups < 1)
        tg_reject(t, TG_ERR_ARG, "%s is %d but must be at least 1", name, groups);
    tg_dim rest = tg_expr_mod(t->ir, length, groups);
    TG_REQUIRE_AT_MOST(t, rest, 0, "%s %s must divide into %d groups", tg_expr_text(t->ir, length),
                       what, groups);
}

void tg_check_list(const tg_typing *t, const char *name, const tg_ints *list, int count,
                   int64_t least)
{
    tg_check_count(t, name, list, count);
    TG_EACH (value, *list) {
        if (!tg_is_in_doubt(t, least, *value))
            continue;
        const char *cause = tg_format(&t->ir->arena, "each entry of %s %s must be at least %lld",
                                      name, tg_ints_text(t->ir, list), (long long)least);
        if (tg_is_number(*value))
            tg_reject(t, TG_ERR_ARG, "%s", cause);
        tg_require(t, least, *value, "%s", cause);
    }
}

const tg_type *tg_type_with_shape(const tg_typing *t, const tg_shape *shape)
{
    return tg_ir_type(t->ir, t->in[0]->type->dtype, shape);
}

tg_dim tg_window_count(const tg_typing *t, int64_t axis, tg_dim length, tg_dim size, int64_t stride,
                       int64_t dilation)
{
    tg_ir *ir = t->ir;
    TG_REQUIRE_AT_MOST(t, 1, size, "the window on axis %d has %s taps but must have at least 1",
                       (int)axis, tg_expr_text(ir, size));
    tg_dim span = tg_expr_mul_add(ir, tg_expr_sub(ir, size, 1), dilation, 1);
    TG_REQUIRE_AT_MOST(t, span, length, "a window that spans %s must fit in axis %d, of length %s",
                       tg_expr_text(ir, span), (int)axis, tg_expr_text(ir, length));
    return tg_expr_add(ir, tg_expr_div(ir, tg_expr_sub(ir, length, span), stride), 1);
}

static void check_row(const tg_typing *t)
{
    int count = tg_op_input_count(t->op);
    if (count >= 0)
        tg_check_input_count(t, count, count);
    if (t->op == TG_OP_RESULT)
        return;
    for (int i = 0; i < t->in_count; i++)
        if (!t->in[i]->type)
            tg_reject(t, TG_ERR_ARG, "operand %d is a tuple, not one of its results", i);
    if (t->in_count && !tg_dtype_is(t->in[0]->type->dtype, tg_op_dtypes(t->op)))
        tg_reject(t, TG_ERR_DTYPE, "not defined on %s", tg_dtype_name(t->in[0]->type->dtype));
}

const tg_type *tg_infer(const tg_typing *t)
{
    static tg_type_rule *const rules[] = {
#define TG_OP(id, text, inputs, traits, dtypes, attributes, rule, ...) tg_infer_##rule,
#include "ir/ops.def"
    };
    check_row(t);
    const tg_type *type = rules[t->op](t);
    if (!type || tg_op_is(t->op, TG_ELEMENTWISE))
        return type;
    TG_EACH (length, type->shape)
        TG_REQUIRE_AT_MOST(t, 0, *length, "the length %s must not be negative",
                           tg_expr_text(t->ir, *length));
    return type;
}

tg_typing tg_typing_of(tg_ir *ir, const tg_node *node)
{
    return (tg_typing){ir, node->op, node->attrs, node->in, node->in_count};
}
