#include "passes/estimate.h"

#include <math.h>

static const double LIKELY_SYMBOL = 192;

void tg_note_batch_symbols(tg_ir *ir, const tg_region *body)
{
    TG_EACH (param, body->params) {
        const tg_shape *shape = &(*param)->type->shape;
        const tg_atom *symbol = shape->count > 1 ? tg_expr_atom(ir, shape->at[0]) : NULL;
        bool holds_tokens = tg_dtype_is((*param)->type->dtype, TG_INTEGER);
        if (symbol && (shape->count > 2 || holds_tokens) && shape->at[1] != shape->at[0])
            tg_map_put(&ir->arena, &ir->batch_symbols, symbol, symbol);
    }
}

bool tg_is_batch_size(const tg_ir *ir, tg_dim length)
{
    return tg_map_get(&ir->batch_symbols, tg_expr_atom(ir, length)) != NULL;
}

static double value_at(const tg_ir *ir, tg_dim value, double symbol);

static double atom_at(const tg_ir *ir, const tg_atom *atom, double symbol)
{
    if (atom->kind == TG_ATOM_QUOTIENT)
        return floor(value_at(ir, atom->left, symbol) / fmax(1, value_at(ir, atom->right, symbol)));
    if (atom->kind == TG_ATOM_MINIMUM)
        return fmin(value_at(ir, atom->left, symbol), value_at(ir, atom->right, symbol));
    double likely = tg_is_batch_size(ir, atom->alone) ? 1 : symbol;
    return fmax((double)atom->range.min, fmin(likely, (double)atom->range.max));
}

static double value_at(const tg_ir *ir, tg_dim value, double symbol)
{
    tg_expr expr = tg_expr_of(ir, value);
    double sum = (double)expr.constant;
    TG_EACH (monomial, expr) {
        double product = (double)monomial->coefficient;
        for (int i = 0; i < monomial->degree; i++)
            product *= atom_at(ir, monomial->factors[i], symbol);
        sum += product;
    }
    return sum;
}

double tg_likely_length(const tg_ir *ir, tg_dim length)
{
    return tg_is_number(length) ? (double)length : fmax(2, value_at(ir, length, LIKELY_SYMBOL));
}

double tg_likely_elements(const tg_ir *ir, const tg_shape *shape)
{
    double elements = 1;
    TG_EACH (length, *shape)
        elements *= tg_likely_length(ir, *length);
    return elements;
}

double tg_elements_at(const tg_ir *ir, const tg_shape *shape, double symbol)
{
    double elements = 1;
    TG_EACH (length, *shape)
        elements *= value_at(ir, *length, symbol);
    return elements;
}
