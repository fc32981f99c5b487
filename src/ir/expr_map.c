/* Turning an expression into something else: another expression, a number, or text. */
#include "ir/expr.h"

#include "ir/polynomial.h"
#include "support/numbers.h"
#include "support/text.h"

#include <stdlib.h>
#include <string.h>

static bool is_variable(const tg_atom *atom)
{
    return atom->kind == TG_ATOM_SYMBOL || atom->kind == TG_ATOM_INDEX;
}

static tg_dim map_atom(tg_ir *to, const tg_ir *from, const tg_atom *atom,
                       tg_replace_variable *replace, void *data)
{
    if (is_variable(atom))
        return replace(data, atom);
    tg_dim left = tg_expr_map(to, from, atom->left, replace, data);
    tg_dim right = tg_expr_map(to, from, atom->right, replace, data);
    if (to == from && left == atom->left && right == atom->right)
        return atom->alone;
    if (atom->kind == TG_ATOM_MINIMUM)
        return tg_expr_min(to, left, right);
    return tg_expr_range(to, right).max > 0 ? tg_expr_div(to, left, right) : 0;
}

tg_dim tg_expr_map(tg_ir *to, const tg_ir *from, tg_dim value, tg_replace_variable *replace,
                   void *data)
{
    if (tg_is_number(value))
        return value;
    tg_expr expr = tg_expr_of(from, value);
    tg_sum sum = {.constant = expr.constant};
    TG_EACH (monomial, expr) {
        tg_dim product = map_atom(to, from, monomial->factors[0], replace, data);
        for (int i = 1; i < monomial->degree; i++)
            product =
                tg_expr_mul(to, product, map_atom(to, from, monomial->factors[i], replace, data));
        tg_sum_add(to, &sum, monomial->coefficient, product);
    }
    return tg_sum_finish(to, &sum);
}

typedef struct {
    tg_dim variable, replacement;
} substitution;

static tg_dim substitute(void *data, const tg_atom *variable)
{
    const substitution *s = data;
    return variable->alone == s->variable ? s->replacement : variable->alone;
}

tg_dim tg_expr_substitute(tg_ir *ir, tg_dim value, tg_dim variable, tg_dim replacement)
{
    return tg_expr_map(ir, ir, value, substitute, &(substitution){variable, replacement});
}

static int64_t evaluate_atom(const tg_ir *ir, const tg_atom *atom, tg_replace_variable *replace,
                             void *data)
{
    if (is_variable(atom))
        return replace(data, atom);
    int64_t left = tg_expr_evaluate(ir, atom->left, replace, data);
    int64_t right = tg_expr_evaluate(ir, atom->right, replace, data);
    if (atom->kind == TG_ATOM_MINIMUM)
        return tg_lesser(left, right);
    return right > 0 ? tg_floor_div(left, right) : 0;
}

int64_t tg_expr_evaluate(const tg_ir *ir, tg_dim value, tg_replace_variable *replace, void *data)
{
    if (tg_is_number(value))
        return value;
    tg_expr expr = tg_expr_of(ir, value);
    int64_t sum = expr.constant;
    TG_EACH (monomial, expr) {
        int64_t product = monomial->coefficient;
        for (int i = 0; i < monomial->degree; i++)
            product =
                tg_checked_mul(product, evaluate_atom(ir, monomial->factors[i], replace, data));
        sum = tg_checked_add(sum, product);
    }
    return sum;
}

static const char *operand_text(tg_ir *ir, tg_dim value)
{
    const tg_atom *atom = tg_expr_atom(ir, value);
    bool bare = atom ? atom->kind != TG_ATOM_QUOTIENT : value >= 0;
    return bare ? tg_expr_text(ir, value) : tg_format(&ir->arena, "(%s)", tg_expr_text(ir, value));
}

/* Operands, factors and terms are ordered by their text, so that the text does not depend on
 * the order in which a context met them. */
static const char *extremum_text(tg_ir *ir, const char *function, tg_dim a, tg_dim b)
{
    const char *left = tg_expr_text(ir, a), *right = tg_expr_text(ir, b);
    bool in_order = tg_is_number(b) || (!tg_is_number(a) && strcmp(left, right) < 0);
    return tg_format(&ir->arena, "%s(%s,%s)", function, in_order ? left : right,
                     in_order ? right : left);
}

static const char *atom_text(tg_ir *ir, const tg_atom *atom)
{
    switch (atom->kind) {
    case TG_ATOM_SYMBOL:
        return atom->name;
    case TG_ATOM_INDEX:
        return tg_format(&ir->arena, "i%d", atom->id);
    case TG_ATOM_QUOTIENT:
        return tg_format(&ir->arena, "%s/%s", operand_text(ir, atom->left),
                         operand_text(ir, atom->right));
    default:
        return extremum_text(ir, "min", atom->left, atom->right);
    }
}

typedef struct {
    const char *text;
    int64_t coefficient;
} spelled_term;

static int compare_terms(const void *a, const void *b)
{
    const spelled_term *left = a, *right = b;
    int by_sign = (left->coefficient < 0) - (right->coefficient < 0);
    return by_sign ? by_sign : strcmp(left->text, right->text);
}

static spelled_term spell_monomial(tg_ir *ir, const tg_monomial *monomial)
{
    const tg_atom *first = monomial->factors[0];
    int64_t coefficient = monomial->coefficient;
    if (monomial->degree == 1 && coefficient < 0 && first->kind == TG_ATOM_MINIMUM)
        return (spelled_term){extremum_text(ir, "max", tg_expr_sub(ir, 0, first->left),
                                            tg_expr_sub(ir, 0, first->right)),
                              -coefficient};
    if (monomial->degree == 1 && coefficient == 1)
        return (spelled_term){atom_text(ir, first), 1};

    spelled_term factors[TG_MAX_DEGREE] = {};
    for (int i = 0; i < monomial->degree; i++)
        factors[i].text = operand_text(ir, monomial->factors[i]->alone);
    qsort(factors, (size_t)monomial->degree, sizeof *factors, compare_terms);
    tg_text text = {&ir->arena};
    for (int i = 0; i < monomial->degree; i++)
        tg_text_add(&text, "%s%s", i ? "*" : "", factors[i].text);
    return (spelled_term){tg_text_string(&text), coefficient};
}

const char *tg_expr_text(tg_ir *ir, tg_dim value)
{
    if (tg_is_number(value) || !tg_expr_is_valid(ir, value))
        return tg_format(&ir->arena, "%lld", (long long)value);
    tg_expr expr = tg_expr_of(ir, value);
    spelled_term *terms = TG_NEW(&ir->arena, spelled_term, expr.count);
    for (int i = 0; i < expr.count; i++)
        terms[i] = spell_monomial(ir, &expr.at[i]);
    qsort(terms, (size_t)expr.count, sizeof *terms, compare_terms);

    tg_text text = {&ir->arena};
    for (int i = 0; i < expr.count; i++) {
        long long size = llabs(terms[i].coefficient);
        if (i || terms[i].coefficient < 0)
            tg_text_add(&text, "%c", terms[i].coefficient < 0 ? '-' : '+');
        if (size != 1)
            tg_text_add(&text, "%lld*", size);
        tg_text_add(&text, "%s", terms[i].text);
    }
    if (expr.constant)
        tg_text_add(&text, "%+lld", (long long)expr.constant);
    return tg_text_string(&text);
}
