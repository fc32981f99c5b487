#include "passes/schedule/shortcut.h"

/* Whether it holds somewhere in a tile if and only if it does at a corner. */
static bool is_diagonal(const tg_ir *ir, const tg_formula *formula, const tg_term *test)
{
    return test->kind == TG_TERM_HOLDS && __builtin_popcount(test->axes) > 1 &&
           !(test->axes >> formula->rank) && !formula->lookups.count &&
           tg_expr_of(ir, test->value).depth == 1;
}

static bool is_dear(const tg_term *term)
{
    return term->kind == TG_TERM_REDUCE ||
           (term->kind == TG_TERM_APPLY && tg_op_is(term->op, TG_COSTLY));
}

/* Whether taking the cheap side of `shortcut` spares the reduction, and hides no fault. */
static bool may_skip_dear_side(tg_ir *ir, const tg_formula *formula, const tg_shortcut *shortcut)
{
    bool *needed = TG_NEW(&ir->arena, bool, formula->terms.count);
    needed[formula->value->id] = true;
    TG_EACH (lookup, formula->lookups)
        needed[lookup->term->id] = true;
    for (int id = formula->terms.count - 1; id >= 0; id--) {
        const tg_term *term = formula->terms.at[id];
        for (int i = 0; needed[id] && i < term->in_count; i++)
            needed[term->in[i]->id] |= term != shortcut->select || i != shortcut->dear;
    }
    TG_EACH (term, formula->terms)
        if ((*term)->kind == (needed[(*term)->id] ? TG_TERM_REDUCE : TG_TERM_CHECK))
            return false;
    return true;
}

static tg_shortcut last_mask(tg_ir *ir, const tg_formula *formula)
{
    bool *dear = TG_NEW(&ir->arena, bool, formula->terms.count);
    tg_shortcut last = {};
    TG_EACH (entry, formula->terms) {
        const tg_term *term = *entry;
        if (term->kind == TG_TERM_CHECK)
            return (tg_shortcut){}; /* bad data is a fault even where it is masked */
        dear[term->id] = is_dear(term);
        for (int i = 0; i < term->in_count; i++)
            dear[term->id] |= dear[term->in[i]->id];
        if (term->kind == TG_TERM_APPLY && term->op == TG_OP_SELECT &&
            is_diagonal(ir, formula, term->in[0]) && dear[term->in[1]->id] != dear[term->in[2]->id])
            last = (tg_shortcut){term, dear[term->in[1]->id] ? 1 : 2};
    }
    return last;
}

tg_shortcut tg_find_shortcut(tg_ir *ir, const tg_formula *formula)
{
    tg_shortcut found = formula->shortcut.select ? formula->shortcut : last_mask(ir, formula);
    bool is_outer = found.select && !(found.select->axes >> formula->rank);
    return is_outer && may_skip_dear_side(ir, formula, &found) ? found : (tg_shortcut){};
}
