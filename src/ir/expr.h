/* Integer expressions: the lengths of axes and the arithmetic of indices.
 *
 * A tg_dim is a plain number or the handle of an interned polynomial over atoms. An atom is a
 * variable, a floor quotient or a minimum. There is no remainder: a % b is a - b * (a / b), so
 * an index that one reshape takes apart and another puts together cancels by itself. */
#ifndef TG_IR_EXPR_H
#define TG_IR_EXPR_H

#include "ir/context.h"

/* Inclusive bounds. One that reaches +-TG_DIM_LIMIT stands for no bound. */
typedef struct {
    int64_t min, max;
} tg_range;

typedef enum {
    TG_ATOM_SYMBOL,   /* a named length, fixed during a run */
    TG_ATOM_INDEX,    /* a position in [0, left) */
    TG_ATOM_QUOTIENT, /* floor(left / right), with right > 0 */
    TG_ATOM_MINIMUM,  /* min(left, right) */
} tg_atom_kind;

typedef struct {
    tg_atom_kind kind;
    int id;
    const char *name;
    tg_dim left, right;
    tg_range range;
    tg_dim alone; /* the expression that is just this atom */
} tg_atom;

enum { TG_MAX_DEGREE = 8 };

typedef struct {
    int64_t coefficient;
    int degree;
    const tg_atom *factors[TG_MAX_DEGREE]; /* by id, and NULL past the degree */
} tg_monomial;

typedef struct tg_expr {
    int64_t constant;
    int count;
    const tg_monomial *at;
    tg_range range;
    int depth, size; /* of the expression written out as a tree */
    tg_dim handle;
} tg_expr;

static inline bool tg_is_number(tg_dim value)
{
    return value > -TG_DIM_LIMIT && value < TG_DIM_LIMIT;
}

/* Whether a value from outside is a plain number or a handle of this context. */
bool tg_expr_is_valid(const tg_ir *ir, tg_dim value);

/* A plain number gives a polynomial with no monomials. */
tg_expr tg_expr_of(const tg_ir *ir, tg_dim value);

/* The atom, if the expression is nothing more; else NULL. */
const tg_atom *tg_expr_atom(const tg_ir *ir, tg_dim value);

/* The same name and range give the same symbol. A range of one value gives that number. */
tg_dim tg_expr_symbol(tg_ir *ir, const char *name, tg_range range);

/* A new variable in [0, extent), or 0 if the extent is 1. */
tg_dim tg_expr_index(tg_ir *ir, tg_dim extent);

/* All fail with TG_ERR_ARG on overflow. Division rounds down, and needs a positive divisor. */
tg_dim tg_expr_add(tg_ir *ir, tg_dim a, tg_dim b);
tg_dim tg_expr_sub(tg_ir *ir, tg_dim a, tg_dim b);
tg_dim tg_expr_mul(tg_ir *ir, tg_dim a, tg_dim b);
tg_dim tg_expr_div(tg_ir *ir, tg_dim a, tg_dim b);
tg_dim tg_expr_ceil_div(tg_ir *ir, tg_dim a, tg_dim b);
tg_dim tg_expr_mod(tg_ir *ir, tg_dim a, tg_dim b);
tg_dim tg_expr_min(tg_ir *ir, tg_dim a, tg_dim b);
tg_dim tg_expr_max(tg_ir *ir, tg_dim a, tg_dim b);
tg_dim tg_expr_mul_add(tg_ir *ir, tg_dim a, tg_dim b, tg_dim addend);
tg_dim tg_expr_product(tg_ir *ir, const tg_ints *factors);
tg_dim tg_expr_monomial(tg_ir *ir, const tg_monomial *monomial);

tg_range tg_expr_range(const tg_ir *ir, tg_dim value);
bool tg_expr_fits_i32(const tg_ir *ir, tg_dim value);

/* True if a <= b is proven. False proves nothing. */
bool tg_expr_at_most(tg_ir *ir, tg_dim a, tg_dim b);

/* Whether `variable`, a symbol or an index, occurs in `value`. */
bool tg_expr_uses(const tg_ir *ir, tg_dim value, tg_dim variable);

/* Whether value = stride * variable + rest, with the variable in neither part. */
bool tg_expr_stride(tg_ir *ir, tg_dim value, tg_dim variable, tg_dim *stride);

/* Rebuilds an expression of `from` in `to`, which may be the same context, with each symbol and
 * index replaced by what `replace` gives for it. */
typedef tg_dim tg_replace_variable(void *data, const tg_atom *variable);
tg_dim tg_expr_map(tg_ir *to, const tg_ir *from, tg_dim value, tg_replace_variable *replace,
                   void *data);

tg_dim tg_expr_substitute(tg_ir *ir, tg_dim value, tg_dim variable, tg_dim replacement);

/* The number that results when `replace` gives a number for each variable. Changes nothing, so
 * threads may share the context. Fails on overflow. Division by zero gives 0. */
int64_t tg_expr_evaluate(const tg_ir *ir, tg_dim value, tg_replace_variable *replace, void *data);

/* Such as "2*batch+min(length,512)/4". The slash rounds down. */
const char *tg_expr_text(tg_ir *ir, tg_dim value);

#endif
