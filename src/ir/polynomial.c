#include "ir/polynomial.h"

#include "support/limits.h"
#include "support/numbers.h"

#include <stdckdint.h>
#include <string.h>

/* Handles lie far apart among the most negative numbers, so that neither INT64_MIN nor the
 * result of C arithmetic on a handle passes for one. */
#define FIRST_HANDLE (INT64_MIN / 2 + 0x2f6e2b1)
#define HANDLE_SPACING INT64_C(1000000007)

bool tg_expr_is_valid(const tg_ir *ir, tg_dim value)
{
    if (tg_is_number(value))
        return true;
    return value >= FIRST_HANDLE && value < 0 && (value - FIRST_HANDLE) % HANDLE_SPACING == 0 &&
           (value - FIRST_HANDLE) / HANDLE_SPACING < ir->exprs.count;
}

tg_expr tg_expr_of(const tg_ir *ir, tg_dim value)
{
    if (tg_is_number(value))
        return (tg_expr){.constant = value, .range = {value, value}, .handle = value};
    if (!tg_expr_is_valid(ir, value))
        tg_fail(TG_ERR_ARG, "%lld is too large for a length", (long long)value);
    return *ir->exprs.at[(value - FIRST_HANDLE) / HANDLE_SPACING];
}

int64_t tg_checked_add(int64_t a, int64_t b)
{
    int64_t sum;
    if (ckd_add(&sum, a, b) || !tg_is_number(sum))
        tg_fail(TG_ERR_ARG, "the size %lld + %lld overflows", (long long)a, (long long)b);
    return sum;
}

int64_t tg_checked_mul(int64_t a, int64_t b)
{
    int64_t product;
    if (ckd_mul(&product, a, b) || !tg_is_number(product))
        tg_fail(TG_ERR_ARG, "the size %lld * %lld overflows", (long long)a, (long long)b);
    return product;
}

static int compare_monomials(const tg_monomial *a, const tg_monomial *b)
{
    if (a->degree != b->degree)
        return b->degree - a->degree;
    for (int i = 0; i < a->degree; i++)
        if (a->factors[i] != b->factors[i])
            return a->factors[i]->id - b->factors[i]->id;
    return 0;
}

static tg_monomial multiply_monomials(const tg_monomial *a, const tg_monomial *b)
{
    if (a->degree + b->degree > TG_MAX_DEGREE)
        tg_fail(TG_ERR_UNSUPPORTED, "a size is a product of more than %d symbolic lengths",
                TG_MAX_DEGREE);
    tg_monomial product = {.coefficient = tg_checked_mul(a->coefficient, b->coefficient)};
    for (int i = 0, j = 0; i < a->degree || j < b->degree;) {
        bool from_a = j == b->degree || (i < a->degree && a->factors[i]->id < b->factors[j]->id);
        product.factors[product.degree++] = from_a ? a->factors[i++] : b->factors[j++];
    }
    return product;
}

bool tg_monomial_divide(const tg_monomial *monomial, const tg_monomial *divisor,
                        tg_monomial *quotient)
{
    *quotient = (tg_monomial){.coefficient = monomial->coefficient / divisor->coefficient};
    int matched = 0;
    for (int i = 0; i < monomial->degree; i++) {
        if (matched < divisor->degree && monomial->factors[i] == divisor->factors[matched])
            matched++;
        else
            quotient->factors[quotient->degree++] = monomial->factors[i];
    }
    return matched == divisor->degree && monomial->coefficient % divisor->coefficient == 0;
}

static tg_monomial *monomials_of(tg_sum *sum)
{
    return sum->spilled ? sum->spilled : sum->first;
}

void tg_sum_add_monomial(tg_ir *ir, tg_sum *sum, const tg_monomial *monomial)
{
    if (!monomial->degree || !monomial->coefficient) {
        sum->constant = tg_checked_add(sum->constant, monomial->coefficient);
        return;
    }
    if (sum->count == tg_greater(sum->capacity, TG_COUNT_OF(sum->first))) {
        sum->capacity = sum->count;
        sum->spilled = tg_vec_grow(&ir->arena, monomials_of(sum), &sum->capacity, sizeof *monomial);
    }

    tg_monomial *at = monomials_of(sum);
    int i = sum->count;
    while (i > 0 && compare_monomials(&at[i - 1], monomial) >= 0)
        i--;
    if (i == sum->count || compare_monomials(&at[i], monomial)) {
        memmove(at + i + 1, at + i, (size_t)(sum->count++ - i) * sizeof *at);
        at[i] = *monomial;
        return;
    }
    at[i].coefficient = tg_checked_add(at[i].coefficient, monomial->coefficient);
    if (!at[i].coefficient)
        memmove(at + i, at + i + 1, (size_t)(--sum->count - i) * sizeof *at);
}

void tg_sum_add_product(tg_ir *ir, tg_sum *sum, const tg_monomial *factor, tg_dim value)
{
    tg_expr expr = tg_expr_of(ir, value);
    for (int i = 0; i <= expr.count; i++) {
        tg_monomial constant = {.coefficient = expr.constant};
        tg_monomial product = multiply_monomials(factor, i < expr.count ? &expr.at[i] : &constant);
        tg_sum_add_monomial(ir, sum, &product);
    }
}

void tg_sum_add(tg_ir *ir, tg_sum *sum, int64_t factor, tg_dim value)
{
    tg_expr expr = tg_expr_of(ir, value);
    if (!factor)
        return;
    TG_EACH (monomial, expr) {
        tg_monomial scaled = *monomial;
        scaled.coefficient = tg_checked_mul(factor, monomial->coefficient);
        tg_sum_add_monomial(ir, sum, &scaled);
    }
    sum->constant = tg_checked_add(sum->constant, tg_checked_mul(factor, expr.constant));
}

static int64_t saturate(__int128 bound)
{
    return bound >= TG_DIM_LIMIT    ? TG_DIM_LIMIT
           : bound <= -TG_DIM_LIMIT ? -TG_DIM_LIMIT
                                    : (int64_t)bound;
}

static tg_range multiply_ranges(tg_range a, tg_range b)
{
    int64_t corners[] = {saturate((__int128)a.min * b.min), saturate((__int128)a.min * b.max),
                         saturate((__int128)a.max * b.min), saturate((__int128)a.max * b.max)};
    tg_range range = {corners[0], corners[0]};
    for (int i = 1; i < TG_COUNT_OF(corners); i++)
        range = (tg_range){tg_lesser(range.min, corners[i]), tg_greater(range.max, corners[i])};
    return range;
}

static tg_range add_ranges(tg_range a, tg_range b)
{
    bool no_min = a.min == -TG_DIM_LIMIT || b.min == -TG_DIM_LIMIT;
    bool no_max = a.max == TG_DIM_LIMIT || b.max == TG_DIM_LIMIT;
    return (tg_range){no_min ? -TG_DIM_LIMIT : saturate((__int128)a.min + b.min),
                      no_max ? TG_DIM_LIMIT : saturate((__int128)a.max + b.max)};
}

static void measure(const tg_ir *ir, tg_expr *expr)
{
    expr->range = (tg_range){expr->constant, expr->constant};
    TG_EACH (monomial, *expr) {
        tg_range range = {monomial->coefficient, monomial->coefficient};
        for (int i = 0; i < monomial->degree; i++) {
            const tg_atom *atom = monomial->factors[i];
            tg_expr left = tg_expr_of(ir, atom->left), right = tg_expr_of(ir, atom->right);
            range = multiply_ranges(range, atom->range);
            expr->depth = (int)tg_greater(expr->depth, 1 + tg_greater(left.depth, right.depth));
            expr->size += 1 + left.size + right.size;
            if (expr->depth > TG_MAX_EXPR_DEPTH || expr->size > TG_MAX_EXPR_SIZE)
                tg_fail(TG_ERR_UNSUPPORTED,
                        "an expression over symbolic lengths is nested more than %d deep or has "
                        "more than %d terms",
                        TG_MAX_EXPR_DEPTH, TG_MAX_EXPR_SIZE);
        }
        expr->range = add_ranges(expr->range, range);
    }
}

static bool same_expr(const void *item, const void *key)
{
    const tg_expr *a = item, *b = key;
    if (a->constant != b->constant || a->count != b->count)
        return false;
    for (int i = 0; i < a->count; i++)
        if (a->at[i].coefficient != b->at[i].coefficient || compare_monomials(&a->at[i], &b->at[i]))
            return false;
    return true;
}

tg_dim tg_sum_finish(tg_ir *ir, tg_sum *sum)
{
    if (!sum->count)
        return sum->constant;
    tg_expr expr = {.constant = sum->constant, .count = sum->count, .at = monomials_of(sum)};
    uint64_t hash = (uint64_t)expr.constant;
    TG_EACH (monomial, expr) {
        hash = tg_hash(&monomial->coefficient, sizeof monomial->coefficient, hash);
        hash = tg_hash((const void *)monomial->factors, sizeof monomial->factors, hash);
    }
    const tg_expr *found = tg_table_find(&ir->expr_table, hash, same_expr, &expr);
    if (found)
        return found->handle;

    measure(ir, &expr);
    expr.at = tg_arena_copy(&ir->expr_arena, expr.at, (size_t)expr.count * sizeof *expr.at);
    expr.handle = FIRST_HANDLE + ir->exprs.count * HANDLE_SPACING;
    tg_expr *kept = tg_arena_copy(&ir->expr_arena, &expr, sizeof expr);
    TG_PUSH(&ir->expr_arena, ir->exprs, kept);
    tg_table_add(&ir->expr_arena, &ir->expr_table, hash, kept);
    return expr.handle;
}

static bool same_atom(const void *item, const void *key)
{
    const tg_atom *a = item, *b = key;
    return a->kind == b->kind && a->left == b->left && a->right == b->right &&
           a->range.min == b->range.min && a->range.max == b->range.max &&
           (!a->name || !strcmp(a->name, b->name));
}

tg_dim tg_atom_expr(tg_ir *ir, tg_atom atom)
{
    int64_t numbers[] = {atom.kind, atom.left, atom.right, atom.range.min, atom.range.max};
    size_t name_size = atom.name ? strlen(atom.name) + 1 : 0;
    uint64_t hash = tg_hash(numbers, sizeof numbers, tg_hash(atom.name, name_size, 0));
    const tg_atom *found = tg_table_find(&ir->atom_table, hash, same_atom, &atom);
    if (found)
        return found->alone;

    atom.id = ir->atom_count++;
    if (atom.name)
        atom.name = tg_arena_copy(&ir->expr_arena, atom.name, name_size);
    tg_atom *kept = tg_arena_copy(&ir->expr_arena, &atom, sizeof atom);
    kept->alone = tg_expr_monomial(ir, &(tg_monomial){1, 1, {kept}});
    if (atom.kind != TG_ATOM_INDEX)
        tg_table_add(&ir->expr_arena, &ir->atom_table, hash, kept);
    return kept->alone;
}
