/* Makes the terms of a formula: each once, and integer arithmetic on indices as expressions. */
#ifndef TG_PASSES_SCHEDULE_TERMS_H
#define TG_PASSES_SCHEDULE_TERMS_H

#include "passes/schedule/formula.h"

typedef struct {
    tg_ir *ir;
    tg_formula *formula;
    tg_map terms, indices;
} tg_term_maker;

const tg_term *tg_make_term(tg_term_maker *maker, tg_term term);
const tg_term *tg_make_constant(tg_term_maker *maker, tg_dtype dtype, uint64_t bits);
const tg_term *tg_make_index(tg_term_maker *maker, tg_dtype dtype, tg_dim value);
const tg_term *tg_make_apply(tg_term_maker *maker, tg_op op, tg_dtype dtype,
                             const tg_term *const *in, int count);
const tg_term *tg_make_select(tg_term_maker *maker, const tg_term *condition, const tg_term *a,
                              const tg_term *b);
const tg_term *tg_make_load(tg_term_maker *maker, const tg_node *source, const tg_ints *index,
                            const tg_term *guard);

/* Whether `index` is sure to lie in `source` while each of its variables is within its extent. */
bool tg_is_inside(tg_ir *ir, const tg_node *source, const tg_ints *index);

/* Conditions, for which NULL means always. */
const tg_term *tg_make_at_most(tg_term_maker *maker, tg_dim a, tg_dim b);
const tg_term *tg_make_both(tg_term_maker *maker, const tg_term *a, const tg_term *b);

/* Whether an integer term is an expression over indices and symbols. */
bool tg_term_as_expr(const tg_term *term, tg_dim *value);

#endif
