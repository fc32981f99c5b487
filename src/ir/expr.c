/* Arithmetic on expressions, and what can be proven of them. */
#include "ir/expr.h"

#include "ir/polynomial.h"
#include "support/numbers.h"

const tg_atom *tg_expr_atom(const tg_ir *ir, tg_dim value)
{
    tg_expr expr = tg_expr_of(ir, value);
    return expr.count == 1 && expr.at[0].factors[0]->alone == value ? expr.at[0].factors[0] : NULL;
}

tg_range tg_expr_range(const tg_ir *ir, tg_dim value)
{
    return tg_expr_of(ir, value).range;
}

bool tg_expr_fits_i32(const tg_ir *ir, tg_dim value)
{
    tg_range range = tg_expr_range(ir, value);
    return range.min > INT32_MIN && range.max < INT32_MAX;
}

tg_dim tg_expr_symbol(tg_ir *ir, const char *name, tg_range range)
{
    if (range.min == range.max)
        return range.min;
    range = (tg_range){tg_greater(range.min, -TG_DIM_LIMIT), tg_lesser(range.max, TG_DIM_LIMIT)};
    return tg_atom_expr(ir, (tg_atom){.kind = TG_ATOM_SYMBOL, .name = name, .range = range});
}

tg_dim tg_expr_index(tg_ir *ir, tg_dim extent)
{
    if (extent == 1)
        return 0;
    int64_t longest = tg_expr_range(ir, extent).max;
    tg_range range = {0, longest == TG_DIM_LIMIT ? longest : tg_greater(longest - 1, 0)};
    return tg_atom_expr(ir, (tg_atom){.kind = TG_ATOM_INDEX, .left = extent, .range = range});
}

tg_dim tg_expr_monomial(tg_ir *ir, const tg_monomial *monomial)
{
    tg_sum sum = {};
    tg_sum_add_monomial(ir, &sum, monomial);
    return tg_sum_finish(ir, &sum);
}

tg_dim tg_expr_mul_add(tg_ir *ir, tg_dim a, tg_dim b, tg_dim addend)
{
    if (tg_is_number(a) && tg_is_number(b) && tg_is_number(addend))
        return tg_checked_add(tg_checked_mul(a, b), addend);
    tg_sum sum = {};
    tg_expr factor = tg_expr_of(ir, b);
    tg_sum_add(ir, &sum, 1, addend);
    tg_sum_add(ir, &sum, factor.constant, a);
    TG_EACH (monomial, factor)
        tg_sum_add_product(ir, &sum, monomial, a);
    return tg_sum_finish(ir, &sum);
}

tg_dim tg_expr_add(tg_ir *ir, tg_dim a, tg_dim b)
{
    return tg_expr_mul_add(ir, b, 1, a);
}

tg_dim tg_expr_sub(tg_ir *ir, tg_dim a, tg_dim b)
{
    return tg_expr_mul_add(ir, b, -1, a);
}

tg_dim tg_expr_mul(tg_ir *ir, tg_dim a, tg_dim b)
{
    return tg_expr_mul_add(ir, a, b, 0);
}

tg_dim tg_expr_product(tg_ir *ir, const tg_ints *factors)
{
    TG_EACH (factor, *factors)
        if (*factor == 0)
            return 0;
    tg_dim product = 1;
    TG_EACH (factor, *factors)
        product = tg_expr_mul(ir, product, *factor);
    return product;
}

/* value = divisor * whole + rest, where `whole` takes the terms that divide exactly. */
typedef struct {
    tg_dim whole, rest;
} division;

static division split_by_number(tg_ir *ir, tg_dim value, int64_t divisor)
{
    tg_expr expr = tg_expr_of(ir, value);
    tg_sum whole = {.constant = tg_floor_div(expr.constant, divisor)};
    tg_sum rest = {.constant = expr.constant - whole.constant * divisor};
    TG_EACH (monomial, expr) {
        tg_monomial part;
        if (tg_monomial_divide(monomial, &(tg_monomial){.coefficient = divisor}, &part))
            tg_sum_add_monomial(ir, &whole, &part);
        else
            tg_sum_add_monomial(ir, &rest, monomial);
    }
    return (division){tg_sum_finish(ir, &whole), tg_sum_finish(ir, &rest)};
}

/* Long division by the divisor's leading monomial. */
static division split_by_expr(tg_ir *ir, tg_dim value, tg_dim divisor)
{
    const tg_monomial *leading = tg_expr_of(ir, divisor).at;
    division split = {0, value};
    for (int i = 0; i < tg_expr_of(ir, split.rest).count; i++) {
        tg_monomial part;
        if (!tg_monomial_divide(&tg_expr_of(ir, split.rest).at[i], leading, &part))
            continue;
        tg_dim taken = tg_expr_monomial(ir, &part);
        split.whole = tg_expr_add(ir, split.whole, taken);
        split.rest = tg_expr_sub(ir, split.rest, tg_expr_mul(ir, taken, divisor));
        i = -1;
    }
    return split;
}

static int64_t divide_bound(int64_t bound, int64_t divisor)
{
    return tg_is_number(bound) ? tg_floor_div(bound, divisor) : bound;
}

static tg_range quotient_range(tg_range dividend, tg_range divisor)
{
    int64_t least = tg_greater(divisor.min, 1), most = tg_greater(divisor.max, 1);
    int64_t lowest = dividend.min < 0 ? divide_bound(dividend.min, least)
                                      : tg_floor_div(dividend.min, most) * tg_is_number(most);
    return (tg_range){lowest, divide_bound(dividend.max, dividend.max < 0 ? most : least)};
}

static tg_dim quotient_atom(tg_ir *ir, tg_dim dividend, tg_dim divisor)
{
    tg_range range = quotient_range(tg_expr_range(ir, dividend), tg_expr_range(ir, divisor));
    if (range.min == range.max && tg_is_number(range.min))
        return range.min;
    return tg_atom_expr(
        ir,
        (tg_atom){.kind = TG_ATOM_QUOTIENT, .left = dividend, .right = divisor, .range = range});
}

/* Divides a value of which no term is a multiple of the divisor. */
static tg_dim divide_rest(tg_ir *ir, tg_dim value, int64_t divisor)
{
    tg_expr expr = tg_expr_of(ir, value);

    /* (g * u + v) / (g * k) -> (u + v / g) / k, where v / g is known */
    TG_EACH (monomial, expr) {
        int64_t common = tg_gcd(monomial->coefficient, divisor);
        if (common == 1)
            continue;
        division split = split_by_number(ir, value, common);
        tg_range carry = quotient_range(tg_expr_range(ir, split.rest), (tg_range){common, common});
        if (carry.min == carry.max && tg_is_number(carry.min))
            return tg_expr_div(ir, tg_expr_add(ir, split.whole, carry.min), divisor / common);
    }

    /* (x / c + k) / d -> (x + c * k) / (c * d) */
    const tg_atom *inner = tg_expr_atom(ir, tg_expr_sub(ir, value, expr.constant));
    if (inner && inner->kind == TG_ATOM_QUOTIENT && tg_is_number(inner->right) &&
        inner->right < TG_DIM_LIMIT / 2 / divisor)
        return tg_expr_div(ir, tg_expr_mul_add(ir, inner->right, expr.constant, inner->left),
                           inner->right * divisor);

    return quotient_atom(ir, value, divisor);
}

tg_dim tg_expr_div(tg_ir *ir, tg_dim a, tg_dim b)
{
    if (tg_expr_range(ir, b).max < 1)
        tg_fail(TG_ERR_ARG, "the length %s is divided by %s, which is not positive",
                tg_expr_text(ir, a), tg_expr_text(ir, b));
    if (tg_is_number(a) && tg_is_number(b))
        return tg_floor_div(a, b);
    if (tg_is_number(b)) {
        division split = split_by_number(ir, a, b);
        return tg_expr_add(ir, split.whole, divide_rest(ir, split.rest, b));
    }
    division split = split_by_expr(ir, a, b);
    if (split.rest == 0 || (tg_expr_at_most(ir, 0, split.rest) &&
                            tg_expr_at_most(ir, tg_expr_add(ir, split.rest, 1), b)))
        return split.whole;
    return tg_expr_add(ir, split.whole, quotient_atom(ir, split.rest, b));
}

tg_dim tg_expr_ceil_div(tg_ir *ir, tg_dim a, tg_dim b)
{
    return tg_expr_div(ir, tg_expr_add(ir, a, tg_expr_sub(ir, b, 1)), b);
}

tg_dim tg_expr_mod(tg_ir *ir, tg_dim a, tg_dim b)
{
    return tg_expr_sub(ir, a, tg_expr_mul(ir, tg_expr_div(ir, a, b), b));
}

tg_dim tg_expr_min(tg_ir *ir, tg_dim a, tg_dim b)
{
    if (tg_expr_at_most(ir, a, b))
        return a;
    if (tg_expr_at_most(ir, b, a))
        return b;
    tg_range x = tg_expr_range(ir, a), y = tg_expr_range(ir, b);
    return tg_atom_expr(ir, (tg_atom){.kind = TG_ATOM_MINIMUM,
                                      .left = tg_lesser(a, b),
                                      .right = tg_greater(a, b),
                                      .range = {tg_lesser(x.min, y.min), tg_lesser(x.max, y.max)}});
}

tg_dim tg_expr_max(tg_ir *ir, tg_dim a, tg_dim b)
{
    return tg_expr_sub(ir, 0, tg_expr_min(ir, tg_expr_sub(ir, 0, a), tg_expr_sub(ir, 0, b)));
}

static bool atom_uses(const tg_ir *ir, const tg_atom *atom, tg_dim part)
{
    if (atom->alone == part)
        return true;
    return atom->kind != TG_ATOM_INDEX &&
           (tg_expr_uses(ir, atom->left, part) || tg_expr_uses(ir, atom->right, part));
}

bool tg_expr_uses(const tg_ir *ir, tg_dim value, tg_dim variable)
{
    tg_expr expr = tg_expr_of(ir, value);
    TG_EACH (monomial, expr)
        for (int i = 0; i < monomial->degree; i++)
            if (atom_uses(ir, monomial->factors[i], variable))
                return true;
    return false;
}

/* The sum of the monomials that have `atom` as a factor, each without it. */
static tg_dim multiplier_of(tg_ir *ir, tg_dim value, const tg_atom *atom)
{
    tg_expr expr = tg_expr_of(ir, value);
    tg_sum sum = {};
    TG_EACH (monomial, expr) {
        tg_monomial part;
        if (tg_monomial_divide(monomial, &(tg_monomial){1, 1, {atom}}, &part))
            tg_sum_add_monomial(ir, &sum, &part);
    }
    return tg_sum_finish(ir, &sum);
}

bool tg_expr_stride(tg_ir *ir, tg_dim value, tg_dim variable, tg_dim *stride)
{
    *stride = 0;
    if (!tg_expr_uses(ir, value, variable))
        return true;
    *stride = multiplier_of(ir, value, tg_expr_atom(ir, variable));
    tg_dim rest = tg_expr_sub(ir, value, tg_expr_mul(ir, *stride, variable));
    return !tg_expr_uses(ir, *stride, variable) && !tg_expr_uses(ir, rest, variable);
}

/* The newest atom that is not a symbol: nothing else in the expression is defined by it. */
static const tg_atom *newest_bounded_atom(const tg_expr *expr)
{
    const tg_atom *newest = NULL;
    TG_EACH (monomial, *expr)
        for (int i = 0; i < monomial->degree; i++) {
            const tg_atom *atom = monomial->factors[i];
            if (atom->kind != TG_ATOM_SYMBOL && (!newest || atom->id > newest->id))
                newest = atom;
        }
    return newest;
}

/* Whether a proof can multiply two such expressions without overflow. */
static bool is_modest(const tg_ir *ir, tg_dim value)
{
    enum { LARGEST = 1 << 26 };
    tg_expr expr = tg_expr_of(ir, value);
    bool modest = expr.constant > -LARGEST && expr.constant < LARGEST;
    TG_EACH (monomial, expr)
        modest = modest && monomial->coefficient > -LARGEST && monomial->coefficient < LARGEST &&
                 monomial->degree <= TG_MAX_DEGREE / 2;
    return modest;
}

/* Replaces one atom after another by the bound that makes the value least. */
static bool is_never_negative(tg_ir *ir, tg_dim value, int *budget)
{
    tg_expr expr = tg_expr_of(ir, value);
    if (expr.range.min >= 0 || expr.range.max < 0 || --*budget < 0)
        return expr.range.min >= 0;
    const tg_atom *atom = newest_bounded_atom(&expr);
    if (!atom || !is_modest(ir, value) || !is_modest(ir, atom->left) || !is_modest(ir, atom->right))
        return false;

    tg_dim slope = multiplier_of(ir, value, atom);
    tg_dim rest = tg_expr_sub(ir, value, tg_expr_mul(ir, slope, atom->alone));
    bool rising = tg_expr_range(ir, slope).min >= 0;
    if (!rising && tg_expr_range(ir, slope).max > 0)
        return false;

    if (atom->kind == TG_ATOM_INDEX) {
        tg_dim least = rising ? 0 : tg_expr_sub(ir, atom->left, 1);
        return is_never_negative(ir, tg_expr_mul_add(ir, slope, least, rest), budget);
    }
    if (atom->kind == TG_ATOM_MINIMUM) {
        bool left = is_never_negative(ir, tg_expr_mul_add(ir, slope, atom->left, rest), budget);
        if (left != rising)
            return left;
        return is_never_negative(ir, tg_expr_mul_add(ir, slope, atom->right, rest), budget);
    }
    if (!tg_is_number(atom->right))
        return false;
    /* x - (d - 1) <= d * (x / d) <= x. The value is whole, so d * value > -d is enough. */
    int64_t slack = atom->right - 1;
    tg_dim least = rising ? tg_expr_sub(ir, atom->left, slack) : atom->left;
    tg_dim scaled_rest = tg_expr_mul_add(ir, rest, atom->right, slack);
    return is_never_negative(ir, tg_expr_mul_add(ir, slope, least, scaled_rest), budget);
}

bool tg_expr_at_most(tg_ir *ir, tg_dim a, tg_dim b)
{
    tg_range x = tg_expr_range(ir, a), y = tg_expr_range(ir, b);
    if (a == b || (x.max <= y.min && tg_is_number(x.max) && tg_is_number(y.min)))
        return true;
    int budget = 24;
    return x.min <= y.max && is_never_negative(ir, tg_expr_sub(ir, b, a), &budget);
}
