#include "api/conform.h"

#include "ir/build.h"
#include "support/numbers.h"

bool tg_may_be_equal(tg_ir *ir, tg_dim a, tg_dim b)
{
    tg_range difference = tg_expr_range(ir, tg_expr_sub(ir, a, b));
    return difference.min <= 0 && difference.max >= 0;
}

static int complexity(const tg_ir *ir, tg_dim length)
{
    if (tg_is_number(length))
        return 0;
    const tg_atom *atom = tg_expr_atom(ir, length);
    return atom && atom->kind == TG_ATOM_SYMBOL ? 1 : 2;
}

tg_dim tg_plainer_length(const tg_ir *ir, tg_dim a, tg_dim b)
{
    int order = complexity(ir, a) - complexity(ir, b);
    if (order)
        return order < 0 ? a : b;
    /* Not by operand position, so that every meeting of these two ends in the same spelling. */
    return tg_lesser(a, b);
}

const tg_node *tg_refined(tg_ir *ir, const tg_node *x, const tg_shape *shape)
{
    if (tg_ints_equal(&x->type->shape, shape))
        return x;
    return tg_ir_node(ir, TG_OP_REFINE, &(tg_reshape_attrs){*shape}, &x, 1);
}

const tg_node *tg_refined_axis(tg_ir *ir, const tg_node *x, int axis, tg_dim length)
{
    tg_shape shape = x->type->shape;
    shape.at[axis] = length;
    return tg_refined(ir, x, &shape);
}

/* A length that cannot pass 1, such as that of x[-1:], is taken to be 1, which each run checks. */
static bool stretches_to(tg_ir *ir, tg_dim length, tg_dim other)
{
    if (tg_is_number(length))
        return length == 1;
    return tg_expr_at_most(ir, length, 1) && !tg_expr_at_most(ir, other, 1);
}

tg_shape tg_common_shape(tg_ir *ir, const tg_shape *a, const tg_shape *b)
{
    tg_shape common = a->count >= b->count ? *a : *b;
    for (int back = 1; back <= a->count && back <= b->count; back++) {
        tg_dim left = a->at[a->count - back], right = b->at[b->count - back];
        tg_dim *length = &common.at[common.count - back];
        if (stretches_to(ir, left, right))
            *length = right;
        else if (stretches_to(ir, right, left))
            *length = left;
        else if (tg_may_be_equal(ir, left, right))
            *length = tg_plainer_length(ir, left, right);
        else
            tg_fail(TG_ERR_SHAPE, "%s and %s do not broadcast: axis -%d is %s against %s",
                    tg_ints_text(ir, a), tg_ints_text(ir, b), back, tg_expr_text(ir, left),
                    tg_expr_text(ir, right));
    }
    return common;
}

const tg_node *tg_stretched_along(tg_ir *ir, const tg_node *x, const tg_shape *shape,
                                  const tg_axes *axes)
{
    tg_shape kept = x->type->shape;
    for (int i = 0; i < kept.count; i++) {
        tg_dim wanted = shape->at[axes->at[i]];
        if (stretches_to(ir, kept.at[i], wanted)) {
            kept.at[i] = 1;
            continue;
        }
        if (!tg_may_be_equal(ir, kept.at[i], wanted))
            tg_fail(TG_ERR_SHAPE, "%s does not broadcast to %s: axis %d is %s, not %s",
                    tg_ints_text(ir, &x->type->shape), tg_ints_text(ir, shape), i,
                    tg_expr_text(ir, kept.at[i]),
                    wanted == 1 ? "1" : tg_format(&ir->arena, "1 or %s", tg_expr_text(ir, wanted)));
        kept.at[i] = wanted;
    }
    return tg_ir_broadcast(ir, tg_refined(ir, x, &kept), *shape, *axes);
}

const tg_node *tg_stretched(tg_ir *ir, const tg_node *x, const tg_shape *shape)
{
    if (tg_node_rank(x) > shape->count)
        tg_fail(TG_ERR_SHAPE, "%s does not broadcast to %s, which has fewer axes",
                tg_ints_text(ir, &x->type->shape), tg_ints_text(ir, shape));
    tg_axes last = tg_ints_span(shape->count - tg_node_rank(x), shape->count);
    return tg_stretched_along(ir, x, shape, &last);
}

void tg_refuse_if_strict(const tg_call *call, const char *what)
{
    if (call->graph->options.strict)
        tg_fail(TG_ERR_SHAPE, "a strict graph does not allow implicit %s", what);
}

bool tg_would_stretch(const tg_shape *from, const tg_shape *to)
{
    bool stretches = from->count != to->count;
    for (int i = 0; !stretches && i < from->count; i++)
        stretches = from->at[i] == 1 && to->at[i] != 1;
    return stretches;
}

void tg_stretch_all(tg_ir *ir, const tg_node **nodes, int count, const tg_call *call)
{
    tg_shape common = {};
    for (int i = 0; i < count; i++)
        if (nodes[i])
            common = tg_common_shape(ir, &common, &nodes[i]->type->shape);

    for (int i = 0; i < count; i++) {
        if (!nodes[i])
            continue;
        bool is_scalar = call->has_scalars && tg_node_rank(nodes[i]) == 0;
        if (!is_scalar && tg_would_stretch(&nodes[i]->type->shape, &common))
            tg_refuse_if_strict(call, "broadcasting");
        nodes[i] = tg_stretched(ir, nodes[i], &common);
    }
}

/* A dtype of a lower level gives way to any of a higher one. */
static int level(tg_dtype dtype)
{
    if (tg_dtype_is(dtype, TG_INEXACT))
        return 2;
    return tg_dtype_is(dtype, TG_INTEGER);
}

/* The bytes of a number, or of each part of a complex one. */
static size_t precision(tg_dtype dtype)
{
    return tg_dtype_size(tg_dtype_part(dtype));
}

/* For dtypes of one level. */
static bool holds(tg_dtype wide, tg_dtype narrow)
{
    if (tg_dtype_is(wide, TG_UNSIGNED) && tg_dtype_is(narrow, TG_SIGNED))
        return false;
    if (tg_dtype_is(wide, TG_COMPLEX))
        return precision(wide) >= precision(narrow);
    return wide == narrow ||
           (!tg_dtype_is(narrow, TG_COMPLEX) && precision(wide) > precision(narrow));
}

static tg_dtype promoted(tg_dtype a, tg_dtype b)
{
    if (level(a) != level(b))
        return level(a) > level(b) ? a : b;
    if (holds(a, b) || holds(b, a))
        return holds(a, b) ? a : b;

    static const tg_dtype meeting_points[] = {TG_I16, TG_I32, TG_I64, TG_F32, TG_C128};
    for (int i = 0; i < TG_COUNT_OF(meeting_points); i++) {
        tg_dtype dtype = meeting_points[i];
        if (level(dtype) == level(a) && holds(dtype, a) && holds(dtype, b))
            return dtype;
    }
    tg_fail(TG_ERR_DTYPE, "no dtype holds both %s and %s", tg_dtype_name(a), tg_dtype_name(b));
}

bool tg_converts_safely(tg_dtype from, tg_dtype to)
{
    if (level(from) == level(to))
        return holds(to, from);
    /* NumPy lets 64-bit integers into f64, although that rounds. */
    return from == TG_BOOL ||
           (level(from) < level(to) && (precision(to) > precision(from) || precision(to) == 8));
}

void tg_promote_all(tg_ir *ir, const tg_node **nodes, int count, const tg_call *call)
{
    tg_dtype common = TG_BOOL;
    for (int i = 0; i < count; i++)
        if (nodes[i])
            common = promoted(common, nodes[i]->type->dtype);

    for (int i = 0; i < count; i++) {
        if (!nodes[i] || nodes[i]->type->dtype == common)
            continue;
        if (call->graph->options.strict)
            tg_fail(TG_ERR_DTYPE, "a strict graph does not promote %s to %s",
                    tg_dtype_name(nodes[i]->type->dtype), tg_dtype_name(common));
        nodes[i] = tg_ir_cast(ir, nodes[i], common);
    }
}
