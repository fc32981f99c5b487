/* The rules of the raise-modules pass, and the matchers that they share. */
#ifndef TG_PASSES_RAISE_RAISE_H
#define TG_PASSES_RAISE_RAISE_H

#include "ir/build.h"
#include "passes/constants.h"

typedef struct {
    tg_ir *ir;
    tg_constants constants;
    tg_map uses;  /* from each softmax to an int */
    tg_map masks; /* the pattern of each, since layers share them */
} tg_raiser;

/* Gives the module op that `node`, a float, spells out, or NULL. Its operands are raised already.
 * The two may round differently. */
typedef const tg_node *tg_raising(tg_raiser *r, const tg_node *node);

tg_raising tg_raise_silu, tg_raise_gelu, tg_raise_softmax, tg_raise_log_softmax, tg_raise_norm,
    tg_raise_attention;

/* Whether every element is one known number. */
bool tg_match_number(tg_raiser *r, const tg_node *node, double *value);

/* Whether `value` is `exact` but for a few roundings to the dtype of `like`. */
bool tg_is_about(const tg_node *like, double value, double exact);

/* scale * x + shift */
typedef struct {
    const tg_node *x;
    double scale, shift;
} tg_affine;

/* Looks through one sum with, product with or division by a number. False if there is none. */
bool tg_peel_affine(tg_raiser *r, tg_affine *affine);

/* Looks through the products with numbers and divisions by them. The shift is 0. */
tg_affine tg_match_scaled(tg_raiser *r, const tg_node *node);

#endif
