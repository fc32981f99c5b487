/* The normal form behind expr.h: sums under construction, and the interning of atoms and sums. */
#ifndef TG_IR_POLYNOMIAL_H
#define TG_IR_POLYNOMIAL_H

#include "ir/expr.h"

/* A zeroed sum is 0. Its monomials stay sorted, those of the highest degree first. */
typedef struct {
    int64_t constant;
    int count, capacity;
    tg_monomial *spilled;
    tg_monomial first[8];
} tg_sum;

/* Fail with TG_ERR_ARG unless the result is a plain number. */
int64_t tg_checked_add(int64_t a, int64_t b);
int64_t tg_checked_mul(int64_t a, int64_t b);

/* A monomial of degree 0 is a constant. */
void tg_sum_add_monomial(tg_ir *ir, tg_sum *sum, const tg_monomial *monomial);
void tg_sum_add_product(tg_ir *ir, tg_sum *sum, const tg_monomial *factor, tg_dim value);
void tg_sum_add(tg_ir *ir, tg_sum *sum, int64_t factor, tg_dim value);
tg_dim tg_sum_finish(tg_ir *ir, tg_sum *sum);

/* Whether `divisor` divides `monomial` exactly. */
bool tg_monomial_divide(const tg_monomial *monomial, const tg_monomial *divisor,
                        tg_monomial *quotient);

/* The expression that is this atom alone. Indices are always new; other atoms are interned. */
tg_dim tg_atom_expr(tg_ir *ir, tg_atom atom);

#endif
