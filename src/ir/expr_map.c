/* Turning an expression into something else: another expression, a number, or text. */
#include "ir/expr.h"

#include "ir/polynomial.h"
#include "support/numbers.h"
#include "support/text.h"

#include <stdlib.h>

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
        return tg_format(&ir->arena, "min(%s,%s)", tg_expr_text(ir, atom->left),
                         tg_expr_text(ir, atom->right));
    }
}

static void add_monomial_text(tg_ir *ir, tg_text *text, const tg_monomial *monomial)
{
    long long size = llabs(monomial->coefficient);
    const tg_atom *first = monomial->factors[0];
    bool negative = monomial->coefficient < 0;
    bool is_maximum = negative && monomial->degree == 1 && first->kind == TG_ATOM_MINIMUM;

    tg_text_add(text, "%s", negative && !is_maximum ? "-" : text->length ? "+" : "");
    if (size != 1)
        tg_text_add(text, "%lld*", size);
    if (is_maximum)
        tg_text_add(text, "max(%s,%s)", tg_expr_text(ir, tg_expr_sub(ir, 0, first->left)),
                    tg_expr_text(ir, tg_expr_sub(ir, 0, first->right)));
    else if (monomial->coefficient == 1 && monomial->degree == 1)
        tg_text_add(text, "%s", atom_text(ir, first));
    else
        for (int i = 0; i < monomial->degree; i++)
            tg_text_add(text, "%s%s", i ? "*" : "", operand_text(ir, monomial->factors[i]->alone));
}

const char *tg_expr_text(tg_ir *ir, tg_dim value)
{
    if (tg_is_number(value) || !tg_expr_is_valid(ir, value))
        return tg_format(&ir->arena, "%lld", (long long)value);
    tg_expr expr = tg_expr_of(ir, value);
    tg_text text = {&ir->arena};
    TG_EACH (monomial, expr)
        add_monomial_text(ir, &text, monomial);
    if (expr.constant)
        tg_text_add(&text, "%+lld", (long long)expr.constant);
    return tg_text_string(&text);
}
