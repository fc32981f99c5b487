#include "passes/schedule/terms.h"

#include <stddef.h>

static tg_axis_set axes_of_expr(const tg_term_maker *maker, tg_dim value)
{
    const tg_formula *formula = maker->formula;
    tg_axis_set axes = 0;
    for (int axis = 0; axis < formula->axes.count; axis++)
        if (tg_expr_uses(maker->ir, value, formula->axes.at[axis].variable))
            axes |= 1U << axis;
    TG_EACH (lookup, formula->lookups)
        if (tg_expr_uses(maker->ir, value, lookup->variable))
            axes |= lookup->term->axes;
    return axes;
}

static tg_axis_set axes_of_term(const tg_term_maker *maker, const tg_term *term)
{
    tg_axis_set axes = axes_of_expr(maker, term->value);
    for (int i = 0; i < term->in_count; i++)
        axes |= term->in[i]->axes;
    if (term->index)
        TG_EACH (position, *term->index)
            axes |= axes_of_expr(maker, *position);
    /* A reduction has an accumulator for each element, whatever its operands vary along. */
    return term->kind == TG_TERM_REDUCE ? (1U << maker->formula->rank) - 1 : axes;
}

const tg_term *tg_make_term(tg_term_maker *maker, tg_term term)
{
    tg_arena *arena = &maker->ir->arena;
    const tg_term *found = tg_map_find(&maker->terms, &term, offsetof(tg_term, axes));
    if (found)
        return found;
    term.axes = axes_of_term(maker, &term);
    term.id = maker->formula->terms.count;
    const tg_term *made = tg_arena_copy(arena, &term, sizeof term);
    tg_map_set(arena, &maker->terms, made, offsetof(tg_term, axes), made);
    TG_PUSH(arena, maker->formula->terms, made);
    return made;
}

const tg_term *tg_make_constant(tg_term_maker *maker, tg_dtype dtype, uint64_t bits)
{
    return tg_make_term(maker, (tg_term){.kind = TG_TERM_CONSTANT, .dtype = dtype, .bits = bits});
}

/* Whether a value is exact in `dtype`, with room to multiply it by another such. */
static bool is_small(const tg_ir *ir, tg_dtype dtype, tg_dim value)
{
    tg_expr expr = tg_expr_of(ir, value);
    bool small = expr.constant > -(1 << 28) && expr.constant < 1 << 28 && expr.depth < 8;
    TG_EACH (monomial, expr)
        small = small && monomial->coefficient > -(1 << 28) && monomial->coefficient < 1 << 28 &&
                monomial->degree <= 2;
    int64_t limit = dtype == TG_I64 ? TG_DIM_LIMIT : INT32_MAX;
    return small && (dtype == TG_I64 || dtype == TG_I32) && expr.range.min > -limit &&
           expr.range.max < limit;
}

const tg_term *tg_make_index(tg_term_maker *maker, tg_dtype dtype, tg_dim value)
{
    return tg_make_term(maker, (tg_term){.kind = TG_TERM_INDEX, .dtype = dtype, .value = value});
}

bool tg_term_as_expr(const tg_term *term, tg_dim *value)
{
    if (term->kind == TG_TERM_INDEX) {
        *value = term->value;
        return true;
    }
    *value = term->dtype == TG_I32 ? (int32_t)term->bits : (int64_t)term->bits;
    return term->kind == TG_TERM_CONSTANT && (term->dtype == TG_I64 || term->dtype == TG_I32) &&
           tg_is_number(*value);
}

const tg_term *tg_make_at_most(tg_term_maker *maker, tg_dim a, tg_dim b)
{
    if (tg_expr_at_most(maker->ir, a, b))
        return NULL;
    tg_dim room = tg_expr_sub(maker->ir, b, a);
    if (tg_expr_at_most(maker->ir, room, -1))
        return tg_make_constant(maker, TG_BOOL, 0);
    return tg_make_term(maker, (tg_term){.kind = TG_TERM_HOLDS, .dtype = TG_BOOL, .value = room});
}

const tg_term *tg_make_both(tg_term_maker *maker, const tg_term *a, const tg_term *b)
{
    if (!a || !b)
        return a ? a : b;
    return tg_make_apply(maker, TG_OP_AND, TG_BOOL, (const tg_term *[]){a, b}, 2);
}

static bool combine_exprs(tg_ir *ir, tg_op op, tg_dim a, tg_dim b, tg_dim *result)
{
    tg_dim (*combine)(tg_ir *, tg_dim, tg_dim) = NULL;
    if (op == TG_OP_ADD || op == TG_OP_SUB)
        combine = op == TG_OP_ADD ? tg_expr_add : tg_expr_sub;
    else if (op == TG_OP_MINIMUM || op == TG_OP_MAXIMUM)
        combine = op == TG_OP_MINIMUM ? tg_expr_min : tg_expr_max;
    else if (op == TG_OP_MUL)
        combine = tg_expr_mul;
    else if ((op == TG_OP_DIV || op == TG_OP_REM) && tg_expr_at_most(ir, 0, a) &&
             tg_expr_at_most(ir, 1, b))
        combine = op == TG_OP_DIV ? tg_expr_div : tg_expr_mod;
    if (combine)
        *result = combine(ir, a, b);
    return combine != NULL;
}

/* Keeps arithmetic on indices symbolic, so that gathers by it are seen to be strided loads. */
static const tg_term *fold_indices(tg_term_maker *maker, tg_op op, tg_dtype dtype,
                                   const tg_term *const *in, int count)
{
    tg_dim values[2] = {0, 0}, result;
    for (int i = 0; i < count; i++)
        if (count > 2 || !tg_term_as_expr(in[i], &values[i]) ||
            !is_small(maker->ir, in[i]->dtype, values[i]))
            return NULL;

    if (op == TG_OP_LT || op == TG_OP_LE) {
        tg_dim least = tg_expr_add(maker->ir, values[0], op == TG_OP_LT);
        const tg_term *holds = tg_make_at_most(maker, least, values[1]);
        return holds ? holds : tg_make_constant(maker, TG_BOOL, 1);
    }
    tg_dim negated = tg_expr_sub(maker->ir, 0, values[0]);
    if (op == TG_OP_CAST || op == TG_OP_NEG)
        result = op == TG_OP_CAST ? values[0] : negated;
    else if (op == TG_OP_ABS)
        result = tg_expr_max(maker->ir, values[0], negated);
    else if (!combine_exprs(maker->ir, op, values[0], values[1], &result))
        return NULL;
    return is_small(maker->ir, dtype, result) ? tg_make_index(maker, dtype, result) : NULL;
}

const tg_term *tg_make_apply(tg_term_maker *maker, tg_op op, tg_dtype dtype,
                             const tg_term *const *in, int count)
{
    if (op == TG_OP_CAST && in[0]->dtype == dtype)
        return in[0];
    const tg_term *folded = fold_indices(maker, op, dtype, in, count);
    if (folded)
        return folded;
    tg_term term = {.kind = TG_TERM_APPLY, .op = op, .dtype = dtype, .in_count = count};
    for (int i = 0; i < count; i++)
        term.in[i] = in[i];
    return tg_make_term(maker, term);
}

const tg_term *tg_make_select(tg_term_maker *maker, const tg_term *condition, const tg_term *a,
                              const tg_term *b)
{
    bool load_gives_b =
        a->kind == TG_TERM_LOAD && a->in[0] == condition && b->kind == TG_TERM_CONSTANT && !b->bits;
    if (!condition || load_gives_b)
        return a;
    if (condition->kind == TG_TERM_CONSTANT)
        return condition->bits ? a : b;
    return tg_make_apply(maker, TG_OP_SELECT, a->dtype, (const tg_term *[]){condition, a, b}, 3);
}

bool tg_is_inside(tg_ir *ir, const tg_node *source, const tg_ints *index)
{
    for (int axis = 0; axis < index->count; axis++)
        if (!tg_expr_at_most(ir, 0, index->at[axis]) ||
            !tg_expr_at_most(ir, tg_expr_add(ir, index->at[axis], 1), tg_node_length(source, axis)))
            return false;
    return true;
}

/* A lookup's variable counts as being below the length, which it is not if that is 0. */
static bool may_look_up_nothing(const tg_term_maker *maker, const tg_ints *index)
{
    TG_EACH (lookup, maker->formula->lookups)
        TG_EACH (position, *index)
            if (tg_expr_uses(maker->ir, *position, lookup->variable) &&
                !tg_expr_at_most(maker->ir, 1, tg_expr_atom(maker->ir, lookup->variable)->left))
                return true;
    return false;
}

const tg_term *tg_make_load(tg_term_maker *maker, const tg_node *source, const tg_ints *index,
                            const tg_term *guard)
{
    tg_ir *ir = maker->ir;
    bool always_inside =
        !guard || (tg_is_inside(ir, source, index) && !may_look_up_nothing(maker, index));

    size_t size = (size_t)index->count * sizeof *index->at;
    const tg_ints *kept = tg_map_find(&maker->indices, index->at, size);
    if (!kept) {
        kept = tg_arena_copy(&ir->arena, index, sizeof *index);
        tg_map_set(&ir->arena, &maker->indices, index->at, size, kept);
    }
    return tg_make_term(maker, (tg_term){.kind = TG_TERM_LOAD,
                                         .dtype = source->type->dtype,
                                         .in_count = !always_inside,
                                         .in = {always_inside ? NULL : guard},
                                         .source = source,
                                         .index = kept});
}
